//! Parsers for the time formats that need no pattern: ISO 8601, the web log's, and Unix time.
//!
//! They accept fixed-width fields only, which rejects ambiguous dates and is several times faster than `strptime`.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;

const MONTH_NAMES: [[u8; 3]; 12] =
    [*b"Jan", *b"Feb", *b"Mar", *b"Apr", *b"May", *b"Jun", *b"Jul", *b"Aug", *b"Sep", *b"Oct", *b"Nov", *b"Dec"];

/// A time as it is written, before a time zone is applied.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum TimeLiteral {
    Date(Date),
    Local(DateTime),
    Instant(Timestamp),
}

/// Parses `2024-03-01`, `2024/03/01 10:07` or `2024-03-01T10:07:59,5+01:00`.
#[inline]
pub(super) fn parse_iso(text: &[u8]) -> Option<TimeLiteral> {
    let &[y0, y1, y2, y3, separator @ (b'-' | b'/'), m0, m1, second_separator, d0, d1, ref rest @ ..] = text else {
        return None;
    };
    let date = Date::new(parse_year([y0, y1, y2, y3])?, parse_pair(m0, m1)?, parse_pair(d0, d1)?).ok()?;
    match rest {
        _ if separator != second_separator => None,
        [] => Some(TimeLiteral::Date(date)),
        [b'T' | b't' | b' ', time @ ..] => parse_time_of_day(date, time),
        _ => None,
    }
}

/// Whether `cell`, which has no [`Timestamp`], starts with a date at the end of their range, such as `9999-12-31`.
/// Databases use that date for "never".
pub(in crate::query) fn is_past_max_time(cell: &[u8]) -> bool {
    let date = cell.trim_ascii().first_chunk::<10>().and_then(|date| parse_iso(date));
    matches!(date, Some(TimeLiteral::Date(date)) if date >= Offset::UTC.to_datetime(Timestamp::MAX).date())
}

/// Parses `17/May/2015:10:05:03 +0000`.
#[inline]
pub(super) fn parse_web_log(text: &[u8]) -> Option<TimeLiteral> {
    let &[d0, d1, b'/', m0, m1, m2, b'/', y0, y1, y2, y3, b':', ref time @ ..] = text else { return None };
    let month = MONTH_NAMES.iter().position(|name| *name == [m0, m1, m2])? + 1;
    parse_time_of_day(Date::new(parse_year([y0, y1, y2, y3])?, month as i8, parse_pair(d0, d1)?).ok()?, time)
}

/// Parses a Unix time, whose magnitude gives its unit. Numbers that may be compact dates, such as `20240301` and
/// `20240301100759`, are rejected.
#[inline]
pub(super) fn parse_unix(text: &[u8]) -> Option<Timestamp> {
    let (digit_count, whole) = crate::scan::parse_leading_integer(text);
    let (fraction, []) = parse_fraction(&text[digit_count..]) else { return None };
    let whole = whole?;
    let (units_per_second, unit_nanos) = match whole.checked_ilog10()? + 1 {
        ..=8 | 14 => return None,
        9..=11 => return Timestamp::new(whole as i64, fraction).ok(),
        12..=13 => (1_000, 1_000_000),
        15..=17 => (1_000_000, 1_000),
        18.. => (1_000_000_000, 1),
    };
    let nanos = (whole % units_per_second) as i32 * unit_nanos + fraction / units_per_second as i32;
    Timestamp::new((whole / units_per_second) as i64, nanos).ok()
}

/// Parses `+01`, `-0530` or `+05:30`.
#[inline]
pub(super) fn parse_offset(text: &[u8]) -> Option<Offset> {
    let &[sign @ (b'+' | b'-'), h0, h1, ref rest @ ..] = text else { return None };
    let minutes = match *rest {
        [] => 0,
        [m0, m1] | [b':', m0, m1] => parse_pair(m0, m1).filter(|minutes| *minutes < 60)?,
        _ => return None,
    };
    let seconds = 3600 * i32::from(parse_pair(h0, h1)?) + 60 * i32::from(minutes);
    Offset::from_seconds(if sign == b'-' { -seconds } else { seconds }).ok()
}

/// Parses `10:07`, with optional seconds, fraction and offset.
#[inline]
fn parse_time_of_day(date: Date, text: &[u8]) -> Option<TimeLiteral> {
    let &[h0, h1, b':', m0, m1, ref rest @ ..] = text else { return None };
    let (second, (nanos, suffix)) = match *rest {
        [b':', s0, s1, ref rest @ ..] => (parse_pair(s0, s1)?, parse_fraction(rest)),
        _ => (0, (0, rest)),
    };
    // A leap second counts as the second before it.
    let second = if second == 60 { 59 } else { second };
    let local = date.to_datetime(Time::new(parse_pair(h0, h1)?, parse_pair(m0, m1)?, second, nanos).ok()?);
    let offset = match suffix.strip_prefix(b" ").unwrap_or(suffix) {
        [] => return Some(TimeLiteral::Local(local)),
        b"Z" | b"z" | b"UTC" | b"+0000 UTC" => Offset::UTC,
        offset => parse_offset(offset)?,
    };
    offset.to_timestamp(local).ok().map(TimeLiteral::Instant)
}

/// A leading `.5` or `,5` in billionths, truncated, and the rest of `text`.
#[inline]
fn parse_fraction(text: &[u8]) -> (i32, &[u8]) {
    let [b'.' | b',', b'0'..=b'9', ..] = text else { return (0, text) };
    let (digits, rest) = text[1..].split_at(text[1..].iter().take_while(|byte| byte.is_ascii_digit()).count());
    let padded = digits.iter().chain(std::iter::repeat(&b'0')).take(9);
    (padded.fold(0, |nanos, digit| 10 * nanos + i32::from(digit - b'0')), rest)
}

#[inline]
fn parse_year([y0, y1, y2, y3]: [u8; 4]) -> Option<i16> {
    Some(100 * i16::from(parse_pair(y0, y1)?) + i16::from(parse_pair(y2, y3)?))
}

#[inline]
fn parse_pair(tens: u8, ones: u8) -> Option<i8> {
    (tens.is_ascii_digit() & ones.is_ascii_digit()).then(|| (10 * (tens - b'0') + (ones - b'0')) as i8)
}
