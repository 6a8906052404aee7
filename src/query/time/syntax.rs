//! The time zone and the optional pattern with which times are parsed and printed.

use std::io::Write;
use std::ops::RangeInclusive;

use jiff::civil::Time;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::parse::{TimeLiteral, parse_iso, parse_offset, parse_unix, parse_web_log};
use crate::scan::{Decimal, NumberSyntax};
use crate::{Error, Result};

/// How times are parsed and printed. The default is UTC, with no pattern.
///
/// ISO 8601 and the web log's format are always recognized, and Unix time is unless there is a pattern.
///
/// ```
/// let syntax = forseti::query::TimeSyntax::default().with_zone("Europe/Oslo")?.with_pattern("%m/%d/%Y %H:%M")?;
/// assert_eq!(syntax.parse(b"03/01/2024 11:00"), syntax.parse(b"2024-03-01T10:00:00Z"));
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct TimeSyntax {
    zone: TimeZone,
    pattern: Option<String>,
}

impl Default for TimeSyntax {
    fn default() -> TimeSyntax {
        TimeSyntax { zone: TimeZone::UTC, pattern: None }
    }
}

impl TimeSyntax {
    /// Sets the zone of times that have no offset, of day boundaries and of output: an IANA name or an offset.
    pub fn with_zone(self, name: &str) -> Result<TimeSyntax> {
        let zone = match parse_offset(name.as_bytes()) {
            Some(offset) => TimeZone::fixed(offset),
            None if ["UTC", "Etc/UTC", "Z"].iter().any(|utc| utc.eq_ignore_ascii_case(name)) => TimeZone::UTC,
            None => TimeZone::get(name).map_err(|_| {
                Error::setting(format_args!(
                    "unknown time zone {name:?}; expected an IANA name such as Europe/Oslo, or an offset such as +02:00"
                ))
            })?,
        };
        Ok(TimeSyntax { zone, ..self })
    }

    /// Sets a `strptime` pattern, which is tried before the standard formats. Fails if it cannot determine a date.
    pub fn with_pattern(self, pattern: &str) -> Result<TimeSyntax> {
        let sample = Timestamp::constant(1_709_287_679, 123_000_000).to_zoned_datetime(TimeZone::UTC);
        strtime::format(pattern, &sample).and_then(|text| parse_with_pattern(pattern, text.as_bytes())).map_err(
            |error| {
                Error::setting(format_args!(
                    "invalid time format {pattern:?}: {error}; expected a pattern such as '%m/%d/%Y %H:%M:%S'"
                ))
            },
        )?;
        Ok(TimeSyntax { pattern: Some(pattern.to_owned()), ..self })
    }

    /// The zone, as [`with_zone`](TimeSyntax::with_zone) takes it.
    pub fn format_zone(&self) -> String {
        let format_offset = || Timestamp::UNIX_EPOCH.to_zoned_datetime(self.zone.clone()).strftime("%:z").to_string();
        self.zone.iana_name().map_or_else(format_offset, str::to_owned)
    }

    /// The `strptime` pattern, if there is one.
    pub fn pattern(&self) -> Option<&str> {
        self.pattern.as_deref()
    }

    /// The same zone with no pattern, for parsing times that were printed by [`write`](TimeSyntax::write).
    pub(in crate::query) fn without_pattern(&self) -> TimeSyntax {
        TimeSyntax { zone: self.zone.clone(), pattern: None }
    }

    pub(super) fn zone(&self) -> &TimeZone {
        &self.zone
    }

    /// The time in `cell`, ignoring outer spaces. A local time that occurs twice is its first occurrence.
    #[inline]
    pub fn parse(&self, cell: &[u8]) -> Option<Timestamp> {
        let cell = cell.trim_ascii();
        let custom = self.pattern.as_ref().and_then(|pattern| parse_with_pattern(pattern, cell).ok()?);
        match custom.or_else(|| parse_iso(cell)).or_else(|| parse_web_log(cell)) {
            Some(literal) => self.resolve(literal),
            // With a pattern such as `%Y%m%d%H`, a number that does not fit it is invalid, and not a Unix time.
            None if self.pattern.is_some() => None,
            // Some loggers write seconds as a float with an exponent.
            None => parse_unix(cell)
                .or_else(|| parse_unix(Decimal::parse(cell, NumberSyntax::default())?.to_string().as_bytes())),
        }
    }

    /// The instants that an ISO 8601 value denotes: one for a time, and the whole day for a date.
    pub(in crate::query) fn parse_iso_range(&self, text: &[u8]) -> Option<RangeInclusive<Timestamp>> {
        let literal = parse_iso(text)?;
        let start = self.resolve(literal)?;
        let TimeLiteral::Date(date) = literal else { return Some(start..=start) };
        let next_day = self.resolve(TimeLiteral::Date(date.tomorrow().ok()?))?;
        Some(start..=next_day - SignedDuration::from_nanos(1))
    }

    #[inline]
    fn resolve(&self, literal: TimeLiteral) -> Option<Timestamp> {
        match literal {
            TimeLiteral::Date(date) => self.zone.to_timestamp(date.to_datetime(Time::midnight())).ok(),
            TimeLiteral::Local(local) => self.zone.to_timestamp(local).ok(),
            TimeLiteral::Instant(instant) => Some(instant),
        }
    }

    /// Appends `time` as RFC 3339, with the zone's offset or `Z`, and with a fraction only if it has one.
    pub fn write(&self, time: Timestamp, out: &mut Vec<u8>) {
        match self.zone.to_fixed_offset() {
            Ok(Offset::UTC) => write!(out, "{time}"),
            _ => write!(out, "{}", time.display_with_offset(self.zone.to_offset(time))),
        }
        .expect("writing to a Vec cannot fail");
    }
}

/// Returns `None` for a year of one or two digits under `%Y`, which was probably abbreviated.
fn parse_with_pattern(pattern: &str, text: &[u8]) -> Result<Option<TimeLiteral>, jiff::Error> {
    let mut parts = BrokenDownTime::parse(pattern, text)?;
    if parts.year().is_some_and(|year| year < 100) {
        return Ok(None);
    }
    if parts.month().is_some() && parts.day().is_none() {
        parts.set_day(Some(1))?;
    }
    let literal = if parts.timestamp().is_some() || parts.offset().is_some() {
        parts.to_timestamp().map(TimeLiteral::Instant)
    } else if parts.iana_time_zone().is_some() {
        parts.to_zoned_datetime().map(|zoned| TimeLiteral::Instant(zoned.timestamp()))
    } else {
        parts.to_datetime().map(TimeLiteral::Local)
    };
    literal.map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normalize(syntax: &TimeSyntax, cell: &str) -> Option<String> {
        let mut out = Vec::new();
        syntax.write(syntax.parse(cell.as_bytes())?, &mut out);
        Some(String::from_utf8(out).unwrap())
    }

    #[test]
    fn standard_formats_need_no_pattern() {
        for (cell, expected) in [
            ("2024-03-01", "2024-03-01T00:00:00Z"),
            (" 2024/03/01 10:07 ", "2024-03-01T10:07:00Z"),
            ("2024-03-01 11:07:59,250+01", "2024-03-01T10:07:59.25Z"),
            ("2024-03-01 10:07:59.1234567891 UTC", "2024-03-01T10:07:59.123456789Z"),
            ("2016-12-31T23:59:60Z", "2016-12-31T23:59:59Z"),
            ("01/Mar/2024:04:37:59 -0530", "2024-03-01T10:07:59Z"),
            ("1709287679.5", "2024-03-01T10:07:59.5Z"),
            ("1.7092876795e+09", "2024-03-01T10:07:59.5Z"),
            ("1709287679001.5", "2024-03-01T10:07:59.0015Z"),
            ("1709287679000001", "2024-03-01T10:07:59.000001Z"),
            ("1709287679000000001", "2024-03-01T10:07:59.000000001Z"),
        ] {
            assert_eq!(normalize(&TimeSyntax::default(), cell).as_deref(), Some(expected), "{cell}");
        }
    }

    #[test]
    fn ambiguous_and_invalid_times_are_rejected() {
        let cells = ["03/01/2024", "20240301", "20240301100759", "2024-02-30", "2024-03/01", "2024-03-01 10:07 CET"];
        for cell in cells.into_iter().chain(["2024-03-01T24:01", "-1709287679", "10:07:59", "0", ""]) {
            assert_eq!(normalize(&TimeSyntax::default(), cell), None, "{cell}");
        }
    }

    #[test]
    fn zone_applies_to_local_times_and_to_output() {
        let oslo = TimeSyntax::default().with_zone("Europe/Oslo").unwrap();
        assert_eq!(normalize(&oslo, "2024-07-01 12:00").unwrap(), "2024-07-01T12:00:00+02:00");
        assert_eq!(normalize(&oslo, "2024-01-01T12:00Z").unwrap(), "2024-01-01T13:00:00+01:00");
        for name in ["Europe/Oslo", "-05:30", "UTC"] {
            assert_eq!(TimeSyntax::default().with_zone(name).unwrap().format_zone(), name);
        }
    }

    #[test]
    fn cell_that_does_not_fit_the_pattern_is_rejected() {
        for (pattern, cell) in [("%Y%m%d%H", "2024033124"), ("%m/%d/%Y", "1/2/24")] {
            assert_eq!(normalize(&TimeSyntax::default().with_pattern(pattern).unwrap(), cell), None, "{cell}");
        }
    }

    #[test]
    fn pattern_without_a_year_is_rejected() {
        assert!(TimeSyntax::default().with_pattern("%b %d %H:%M:%S").unwrap_err().to_string().contains("year"));
        assert!(TimeSyntax::default().with_pattern("YYYY-MM-DD").is_err());
    }

    fn generate_rfc_3339(rng: &mut fastrand::Rng) -> Vec<u8> {
        let time = Timestamp::new(rng.i64(-4_000_000_000..8_000_000_000), rng.i32(0..2) * rng.i32(0..999_999_999));
        let offset = Offset::from_seconds(900 * rng.i32(-48..56)).unwrap();
        time.unwrap().display_with_offset(offset).to_string().into_bytes()
    }

    #[test]
    fn rfc_3339_times_agree_with_jiff() {
        let mut rng = fastrand::Rng::with_seed(1);
        for text in (0..2000).map(|_| generate_rfc_3339(&mut rng)) {
            assert_eq!(TimeSyntax::default().parse(&text), str::from_utf8(&text).unwrap().parse().ok());
        }
    }

    #[test]
    fn any_time_that_jiff_also_accepts_has_the_same_value() {
        let generate = |rng: &mut fastrand::Rng| {
            let mut text = generate_rfc_3339(rng);
            let index = rng.usize(..text.len());
            text[index] = crate::fuzz::choose_one(rng, b"0369:-+., TZ");
            text
        };
        crate::fuzz::check_property(3000, generate, |_, text| {
            let expected = str::from_utf8(text).ok().and_then(|text| text.parse::<Timestamp>().ok());
            if let (Some(actual), Some(expected)) = (TimeSyntax::default().parse(text), expected) {
                assert_eq!(actual, expected);
            }
        });
    }
}
