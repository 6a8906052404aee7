//! Parses and formats a policy's `KEY=VALUE` settings.

use std::fmt;

use crate::schedule::time::Seconds;
use crate::units::{parse_seconds, parse_size};
use crate::{Error, Result};

/// The unparsed settings. A policy takes each one that it supports, and any other is an error.
pub(super) struct PolicySettings<'a> {
    policy: &'a str,
    pairs: Vec<(&'a str, &'a str)>,
    /// The syntax of each supported setting, such as `split=SIZE`.
    supported: Vec<String>,
}

impl<'a> PolicySettings<'a> {
    pub(super) fn new(policy: &'a str, text: &'a str) -> PolicySettings<'a> {
        let pairs = text
            .split_terminator(',')
            .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
            .map(|(key, value)| (key.trim(), value.trim()))
            .collect();
        PolicySettings { policy, pairs, supported: Vec::new() }
    }

    pub(super) fn take_size(&mut self, key: &str) -> Result<Option<u64>> {
        self.take_value(key, "SIZE (such as 64K or 128M)", |text| parse_size(text).ok().filter(|&size| size > 0))
    }

    pub(super) fn take_seconds(&mut self, key: &str) -> Result<Option<Seconds>> {
        self.take_value(key, "TIME (such as 250ms or 15s)", |text| parse_seconds(text).ok())
    }

    pub(super) fn take_fraction(&mut self, key: &str) -> Result<Option<f64>> {
        self.take_value(key, "FRACTION (0 to 1)", |text| text.parse().ok().filter(|x| (0.0..=1.0).contains(x)))
    }

    /// Reads the value of `key`, if it is given. `syntax` describes a valid value.
    pub(super) fn take_value<T>(
        &mut self,
        key: &str,
        syntax: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        self.supported.push(format!("{key}={syntax}"));
        let policy = self.policy;
        let pair = self.pairs.extract_if(.., |pair| pair.0 == key).last();
        pair.map(|(_, value)| {
            parse(value).ok_or_else(|| Error::setting(format!("{policy} takes {key}={syntax}, not {value:?}")))
        })
        .transpose()
    }

    pub(super) fn check_all_taken(self) -> Result<()> {
        let Some((key, _)) = self.pairs.first() else { return Ok(()) };
        let supported = if self.supported.is_empty() { "none".to_owned() } else { self.supported.join(", ") };
        Err(Error::setting(format!("{} has no setting {key:?}; it takes {supported}", self.policy)))
    }
}

/// Writes a policy in the syntax that `parse` accepts. A setting at its default is `None`.
pub(super) fn write_policy(f: &mut fmt::Formatter<'_>, name: &str, settings: &[(&str, Option<String>)]) -> fmt::Result {
    f.write_str(name)?;
    let mut separator = ':';
    for (key, value) in settings {
        if let Some(value) = value {
            write!(f, "{}{key}={value}", std::mem::replace(&mut separator, ','))?;
        }
    }
    Ok(())
}
