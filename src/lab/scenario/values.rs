//! The value types of a scenario file. Each is validated during deserialization, so an error has a line number.

use std::str::FromStr;

use serde::Deserialize;

use crate::runtime::Placement;
use crate::schedule::Seconds;
use crate::units::{parse_seconds, parse_size};

pub(in crate::lab) const MAX_WORKER_COUNT: usize = Placement::MAX_WORKERS;

/// A value before validation: `2.5`, or `"250ms"`.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, or a number and its unit in quotes")]
enum RawValue {
    Number(f64),
    Text(String),
}

/// Defines a newtype that `$parse` builds from text. `$syntax` describes the valid values.
macro_rules! define_value {
    ($name:ident($inner:ty), $syntax:literal, $parse:expr) => {
        #[doc = $syntax]
        #[derive(Clone, Copy, Debug, Deserialize)]
        #[serde(try_from = "RawValue")]
        pub(in crate::lab) struct $name(pub(in crate::lab) $inner);

        impl $name {
            pub(super) fn parse(text: &str) -> Result<$name, String> {
                $parse(text).map($name).ok_or_else(|| format!("expected {}, got {text:?}", $syntax))
            }
        }

        impl TryFrom<RawValue> for $name {
            type Error = String;

            fn try_from(value: RawValue) -> Result<$name, String> {
                match value {
                    RawValue::Number(number) => $name::parse(&number.to_string()),
                    RawValue::Text(text) => $name::parse(&text),
                }
            }
        }
    };
}

define_value!(VersionValue(()), "version 1, the only supported one", |text| parse_in_range(text, 1, 1).map(drop));
define_value!(CountValue(usize), "an integer from 1 to 4096", |text| parse_in_range(text, 1, MAX_WORKER_COUNT));
define_value!(FractionValue(f64), "a fraction from 0 to 1", |text| parse_in_range(text, 0.0, 1.0));
define_value!(FactorValue(f64), "a number from 0.000001 to 1000000", |text| parse_in_range(text, 1e-6, 1e6));
define_value!(NonNegativeValue(f64), "a number from 0 to 1000000", |text| parse_in_range(text, 0.0, 1e6));
define_value!(RateValue(f64), "bytes per second, such as \"10M\"", parse_rate);
define_value!(SizeValue(u64), "a size, such as \"512M\" or \"10G\"", |text| {
    parse_size(text).ok().filter(|&size| size > 0)
});
define_value!(TimeValue(Seconds), "a time, such as \"250ms\", \"15s\" or \"2min\"", |text| {
    parse_seconds(text).ok().filter(|&time| time < 1e9)
});

/// Parses `10M` or `10MB/s` as bytes per second.
pub(super) fn parse_rate(text: &str) -> Option<f64> {
    parse_size(text.trim().trim_end_matches("/s")).ok().filter(|&bytes| bytes > 0).map(|bytes| bytes as f64)
}

fn parse_in_range<T: FromStr + PartialOrd>(text: &str, min: T, max: T) -> Option<T> {
    text.trim().parse().ok().filter(|value| (min..=max).contains(value))
}
