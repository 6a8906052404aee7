//! The buckets of one width: where each starts, how it is printed, and how they are ordered.

use std::fmt;
use std::str::FromStr;

use dashu_int::ops::RemEuclid;

use crate::query::time::{Period, TimeSyntax};
use crate::scan::{Decimal, NumberSyntax};
use crate::{Error, Result};

/// The largest number of buckets that [`BucketScale::list_keys`] returns.
const MAX_BUCKET_COUNT: usize = 1_000_000;

#[derive(Clone, Debug)]
pub(super) enum BucketWidth {
    Number(Decimal),
    Time(Period),
}

/// The width of a [`Bucket`](super::Bucket) and the time zone, which together define its keys.
///
/// It is displayed as, and parsed from, the width and optionally the zone: `0.25` or `1h Europe/Oslo`.
#[derive(Clone, Debug)]
pub struct BucketScale {
    width_text: String,
    pub(super) width: BucketWidth,
    pub(super) times: TimeSyntax,
}

impl BucketScale {
    pub(super) fn new(width_text: &str, times: TimeSyntax) -> Result<BucketScale> {
        let count_text = width_text.trim_end_matches(char::is_alphabetic);
        let count = Decimal::parse(count_text.as_bytes(), NumberSyntax::default());
        let width = match (count.filter(|count| count.units > 0.into()), &width_text[count_text.len()..]) {
            (count, "") => count.map(BucketWidth::Number),
            (count, unit) => count.and_then(|count| Period::new(&count, unit)).map(BucketWidth::Time),
        };
        let width = width.ok_or_else(|| {
            Error::setting(format_args!(
                "invalid width {width_text:?}; expected a positive number such as 100 or 0.25 or, for times, one with \
                 the unit s, m, h, d, w, mo or y, such as 15m"
            ))
        })?;
        Ok(BucketScale { width_text: width_text.to_owned(), width, times })
    }

    /// A number that orders the bucket with this key among the others, or `None` for the empty key.
    pub fn parse_key(&self, key: &[u8]) -> Option<Decimal> {
        match self.width {
            BucketWidth::Number(_) => Decimal::parse(key, NumberSyntax::default()),
            BucketWidth::Time(_) => Some(Decimal::new(self.times.parse(key)?.as_nanosecond(), 0)),
        }
    }

    /// The keys of all buckets from `first_key` to `last_key`, inclusive and in order. Fails past a million.
    pub fn list_keys(&self, first_key: &[u8], last_key: &[u8]) -> Result<Vec<Vec<u8>>> {
        let keys: Option<Vec<Vec<u8>>> = match &self.width {
            BucketWidth::Number(width) => self.list_number_keys(width, first_key, last_key),
            BucketWidth::Time(period) => self.list_time_keys(*period, first_key, last_key),
        };
        let [first, last] = [first_key, last_key].map(String::from_utf8_lossy);
        keys.ok_or_else(|| {
            Error::input(format_args!(
                "there are more than {MAX_BUCKET_COUNT} buckets of width {} from {first} to {last}",
                self.width_text
            ))
            .with_hint("`fill` needs a wider `bucket`, or a `where` test that narrows the range")
        })
    }

    fn list_number_keys(&self, width: &Decimal, first_key: &[u8], last_key: &[u8]) -> Option<Vec<Vec<u8>>> {
        let [first, last] = [self.parse_key(first_key)?, self.parse_key(last_key)?].map(|key| round_down(key, width));
        let ([first_units, last_units], _) = Decimal::aligned([first, last]);
        let count = usize::try_from((last_units - &first_units) / &width.units + 1).ok()?;
        let format_key = |index: usize| {
            Decimal { units: &first_units + &width.units * index, scale: width.scale }.to_string().into_bytes()
        };
        (count <= MAX_BUCKET_COUNT).then(|| (0..count).map(format_key).collect())
    }

    fn list_time_keys(&self, period: Period, first_key: &[u8], last_key: &[u8]) -> Option<Vec<Vec<u8>>> {
        let (mut time, last_time) = (self.times.parse(first_key)?, self.times.parse(last_key)?);
        let (mut keys, mut previous_start) = (Vec::new(), None);
        while time <= last_time && keys.len() <= MAX_BUCKET_COUNT {
            let mut key = Vec::new();
            time = period.write_start(time, &self.times, &mut key)?.end;
            // A change of the zone's offset divides a period into several ranges.
            let start = self.times.parse(&key);
            if start > previous_start {
                previous_start = start;
                keys.push(key);
            }
        }
        (keys.len() <= MAX_BUCKET_COUNT).then_some(keys)
    }
}

/// The largest multiple of `width` that is not above `number`, at the scale of `width`.
pub(super) fn round_down(number: Decimal, width: &Decimal) -> Decimal {
    let ([units, width_units], _) = Decimal::aligned([number, width.clone()]);
    let remainder = (&units).rem_euclid(&width_units);
    Decimal { units: (units - remainder) / width_units * &width.units, scale: width.scale }
}

impl fmt::Display for BucketScale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.width {
            BucketWidth::Number(_) => f.write_str(&self.width_text),
            BucketWidth::Time(_) => write!(f, "{} {}", self.width_text, self.times.format_zone()),
        }
    }
}

impl FromStr for BucketScale {
    type Err = Error;

    fn from_str(text: &str) -> Result<BucketScale> {
        let (width_text, zone) = text.split_once(' ').unwrap_or((text, "UTC"));
        BucketScale::new(width_text, TimeSyntax::default().with_zone(zone)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_keys(scale: &str, first_key: &str, last_key: &str) -> Result<String> {
        let keys = scale.parse::<BucketScale>()?.list_keys(first_key.as_bytes(), last_key.as_bytes())?;
        Ok(String::from_utf8(keys.join(&b' ')).unwrap())
    }

    #[test]
    fn list_keys_includes_both_ends() {
        assert_eq!(list_keys("2.5", "-5", "2.5").unwrap(), "-5 -2.5 0 2.5");
        assert_eq!(list_keys("1mo", "2023-12-01", "2024-02-01").unwrap(), "2023-12-01 2024-01-01 2024-02-01");
        assert_eq!(
            list_keys("1d Europe/Oslo", "2024-10-26", "2024-10-28").unwrap(),
            "2024-10-26 2024-10-27 2024-10-28"
        );
        assert_eq!(
            list_keys("1h Europe/Oslo", "2024-10-27T01:00:00+02:00", "2024-10-27T03:00:00+01:00").unwrap(),
            "2024-10-27T01:00:00+02:00 2024-10-27T02:00:00+02:00 2024-10-27T02:00:00+01:00 2024-10-27T03:00:00+01:00"
        );
    }

    #[test]
    fn list_keys_fails_past_the_limit() {
        assert!(list_keys("1", "0", "1000000").unwrap_err().to_string().contains("more than 1000000"));
    }

    #[test]
    fn invalid_widths_are_rejected() {
        for width in ["0", "-1", "h", "1hour", "500ms", "1M", "1.5mo", "0d"] {
            assert!(width.parse::<BucketScale>().is_err(), "{width}");
        }
    }
}
