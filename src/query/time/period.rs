//! Rounds times down to periods of local time.
//!
//! Periods are aligned in local time, so a day starts at local midnight and may last 23 or 25 hours. An hour that
//! occurs twice, when clocks are set back, is two periods with different offsets.

use std::io::Write;
use std::num::NonZeroI64;
use std::ops::Range;

use jiff::civil::{self, Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::syntax::TimeSyntax;
use crate::scan::Decimal;

const SECOND_NANOS: i128 = 1_000_000_000;
const DAY_NANOS: i128 = 86_400 * SECOND_NANOS;
const UNIT_SECONDS: [(&str, i128); 5] = [("s", 1), ("m", 60), ("h", 3600), ("d", 86_400), ("w", 7 * 86_400)];
const UNIT_MONTHS: [(&str, i128); 2] = [("mo", 1), ("y", 12)];
const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
/// The Monday from which weeks are counted.
const WEEK_EPOCH: DateTime = civil::datetime(1969, 12, 29, 0, 0, 0, 0);
/// A longer period is rejected, since its boundaries would be out of range.
const MAX_YEARS: i128 = 1000;

/// The width of a time bucket.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(in crate::query) enum Period {
    /// A fixed duration of local time.
    Nanoseconds(i128),
    Months(NonZeroI64),
}

impl Period {
    /// `count` times `unit`, if that is a positive whole number of nanoseconds or of months.
    pub(in crate::query) fn new(count: &Decimal, unit: &str) -> Option<Period> {
        let multiply = |factor: i128, max: i128| {
            let product = i128::try_from(&count.units).ok()?.checked_mul(factor)?;
            let divisor = 10_i128.checked_pow(count.scale)?;
            (product % divisor == 0).then_some(product / divisor).filter(|value| (1..=max).contains(value))
        };
        let find_factor = |units: &[(&str, i128)]| units.iter().find(|(name, _)| *name == unit).map(|unit| unit.1);
        match find_factor(&UNIT_SECONDS) {
            Some(seconds) => multiply(seconds * SECOND_NANOS, MAX_YEARS * 366 * DAY_NANOS).map(Period::Nanoseconds),
            None => NonZeroI64::new(multiply(find_factor(&UNIT_MONTHS)?, MAX_YEARS * 12)? as i64).map(Period::Months),
        }
    }

    /// Whether each period starts at midnight, and is therefore printed as a date.
    fn is_whole_days(self) -> bool {
        !matches!(self, Period::Nanoseconds(nanos) if nanos % DAY_NANOS != 0)
    }

    /// The period that contains the local time `local`.
    fn find_local_range(self, local: DateTime) -> Option<Range<DateTime>> {
        match self {
            Period::Nanoseconds(nanos) => {
                let epoch = if nanos % (7 * DAY_NANOS) == 0 { WEEK_EPOCH } else { EPOCH };
                let elapsed = SignedDuration::from_nanos_i128(local.duration_since(epoch).as_nanos().rem_euclid(nanos));
                let start = local.checked_sub(elapsed).ok()?;
                Some(start..start.checked_add(SignedDuration::from_nanos_i128(nanos)).unwrap_or(DateTime::MAX))
            }
            Period::Months(months) => {
                let get_month_start = |index: i64| {
                    let date = Date::new(index.div_euclid(12).try_into().ok()?, index.rem_euclid(12) as i8 + 1, 1);
                    Some(date.ok()?.to_datetime(Time::midnight()))
                };
                let index = 12 * i64::from(local.year()) + i64::from(local.month()) - 1;
                let first_index = index - index.rem_euclid(months.get());
                Some(
                    get_month_start(first_index)?..get_month_start(first_index + months.get()).unwrap_or(DateTime::MAX),
                )
            }
        }
    }

    /// Appends the start of the period that contains `time`. Returns a range of instants that includes `time` and lies
    /// within that period: all of it, unless the zone's offset changes inside.
    pub(in crate::query) fn write_start(
        self,
        time: Timestamp,
        syntax: &TimeSyntax,
        out: &mut Vec<u8>,
    ) -> Option<Range<Timestamp>> {
        let zone = syntax.zone();
        let offset = zone.to_offset(time);
        let local = self.find_local_range(offset.to_datetime(time))?;
        let (start, end) =
            (offset.to_timestamp(local.start).ok()?, offset.to_timestamp(local.end).unwrap_or(Timestamp::MAX));
        if self.is_whole_days() {
            write!(out, "{}", local.start.date()).expect("writing to a Vec cannot fail");
        } else {
            syntax.write(resolve_start(zone, local.start, offset)?, out);
        }
        let mut transitions = zone.following(start).map(|transition| transition.timestamp()).take_while(|at| *at < end);
        let mut range = start..end;
        while let Some(transition) = transitions.next().filter(|_| range.end == end) {
            *if transition <= time { &mut range.start } else { &mut range.end } = transition;
        }
        Some(range)
    }
}

/// The instant at which a period with the local start time `local` begins, for a member whose offset is `offset`.
fn resolve_start(zone: &TimeZone, local: DateTime, offset: Offset) -> Option<Timestamp> {
    match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset.to_timestamp(local).ok(),
        AmbiguousOffset::Fold { .. } => offset.to_timestamp(local).ok(),
        // The clocks skipped `local`, so the period begins at the transition.
        AmbiguousOffset::Gap { after, .. } => Some(zone.following(after.to_timestamp(local).ok()?).next()?.timestamp()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_down(count: i128, unit: &str, zone: &str, time: Timestamp) -> (String, Range<Timestamp>) {
        let (syntax, mut out) = (TimeSyntax::default().with_zone(zone).unwrap(), Vec::new());
        let range = Period::new(&Decimal::new(count, 0), unit).unwrap().write_start(time, &syntax, &mut out).unwrap();
        (String::from_utf8(out).unwrap(), range)
    }

    #[test]
    fn periods_are_aligned_in_local_time() {
        for (count, unit, zone, time, expected) in [
            (5, "m", "UTC", "1969-12-31T23:59:59.5Z", "1969-12-31T23:55:00Z"),
            (1, "h", "Asia/Kolkata", "2024-03-01T10:07Z", "2024-03-01T15:00:00+05:30"),
            (24, "h", "+09:00", "2024-03-01T15:00Z", "2024-03-02"),
            (1, "w", "UTC", "2024-03-03T23:59Z", "2024-02-26"),
            (3, "mo", "UTC", "2024-06-30T23:59Z", "2024-04-01"),
            (10, "y", "UTC", "2024-06-30T23:59Z", "2020-01-01"),
            (1, "h", "Europe/Oslo", "2024-10-27T00:30Z", "2024-10-27T02:00:00+02:00"),
            (1, "h", "Europe/Oslo", "2024-10-27T01:30Z", "2024-10-27T02:00:00+01:00"),
            (6, "h", "Europe/Oslo", "2024-10-27T04:30Z", "2024-10-27T00:00:00+02:00"),
            (2, "h", "Europe/Oslo", "2024-03-31T01:30Z", "2024-03-31T03:00:00+02:00"),
        ] {
            assert_eq!(round_down(count, unit, zone, time.parse().unwrap()).0, expected, "{count}{unit} {zone} {time}");
        }
    }

    #[test]
    fn returned_range_contains_time_and_lies_in_one_period() {
        let mut rng = fastrand::Rng::with_seed(1);
        let transitions = ["2024-03-31T01:00Z", "2024-10-27T01:00Z"].map(|text| text.parse::<Timestamp>().unwrap());
        for _ in 0..1000 {
            let time = rng.choice(transitions).unwrap() + SignedDuration::from_mins(15 * rng.i64(-12..12));
            let (count, unit) = rng.choice([(45, "m"), (1, "h"), (2, "h"), (7, "h"), (1, "d"), (1, "y")]).unwrap();
            let (start, range) = round_down(count, unit, "Europe/Oslo", time);
            assert!(range.contains(&time), "{count}{unit} {time}: {range:?}");
            for member in [range.start, range.end - SignedDuration::from_nanos(1)] {
                assert_eq!(round_down(count, unit, "Europe/Oslo", member).0, start, "{count}{unit} {time} {member}");
            }
        }
    }
}
