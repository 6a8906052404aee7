//! A parameter and the values for which a comparison is repeated.

use std::str::FromStr;

use super::scenario::{MAX_WORKER_COUNT, Scenario};
use crate::units::{parse_seconds, parse_size};
use crate::{Error, Result};

const MAX_POINT_COUNT: usize = 256;
const MAX_SPEED_RATIO: f64 = 10_000.0;

/// The parameter that a [`Sweep`] varies.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum SweepKey {
    /// The speed of the fastest worker divided by that of the slowest. The fastest keeps its speed.
    Ratio,
    /// The number of workers. Each kind of worker keeps its proportion.
    Workers,
    /// The handover cost of every job.
    Handover,
    /// The input size of every job.
    Size,
}

/// One value of a [`Sweep`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SweepPoint {
    /// The value as it was typed, such as `50ms`. A ratio is written `1:4`.
    pub label: String,
    /// The value as a ratio, a count, seconds or bytes.
    pub value: f64,
}

/// A parameter with several values, parsed from `KEY=VALUES`.
///
/// ```
/// let sweep: forseti::lab::Sweep = "ratio=1..3,8".parse()?;
/// let labels: Vec<&str> = sweep.points.iter().map(|point| point.label.as_str()).collect();
/// assert_eq!(labels, ["1:1", "1:2", "1:3", "1:8"]);
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sweep {
    /// The parameter.
    pub key: SweepKey,
    /// Its distinct values, in ascending order.
    pub points: Vec<SweepPoint>,
}

impl SweepKey {
    const ALL: [SweepKey; 4] = [SweepKey::Ratio, SweepKey::Workers, SweepKey::Handover, SweepKey::Size];

    /// The `KEY` of `KEY=VALUES`.
    pub fn get_name(self) -> &'static str {
        match self {
            SweepKey::Ratio => "ratio",
            SweepKey::Workers => "workers",
            SweepKey::Handover => "handover",
            SweepKey::Size => "size",
        }
    }

    pub(super) fn get_axis_title(self) -> &'static str {
        match self {
            SweepKey::Ratio => "speed ratio of the slowest worker to the fastest",
            SweepKey::Workers => "worker count",
            SweepKey::Handover => "handover cost",
            SweepKey::Size => "input size",
        }
    }

    fn parse_point(self, text: &str) -> Result<SweepPoint> {
        let (value, syntax) = match self {
            SweepKey::Ratio => (
                text.strip_prefix("1:")
                    .unwrap_or(text)
                    .parse()
                    .ok()
                    .filter(|ratio| (1.0..=MAX_SPEED_RATIO).contains(ratio)),
                format!("ratios from 1 to {MAX_SPEED_RATIO}, such as 1,2.5,4 or 1..8"),
            ),
            SweepKey::Workers => (
                text.parse().ok().filter(|count| (1..=MAX_WORKER_COUNT).contains(count)).map(|count| count as f64),
                format!("counts from 1 to {MAX_WORKER_COUNT}, such as 2,4,8 or 1..16"),
            ),
            SweepKey::Handover => {
                (parse_seconds(text).ok().filter(|&time| time < 1e9), "times, such as 0,10ms,1s".to_owned())
            }
            SweepKey::Size => (
                parse_size(text).ok().filter(|&size| size > 0).map(|size| size as f64),
                "sizes, such as 100M,1G".to_owned(),
            ),
        };
        let value =
            value.ok_or_else(|| Error::setting(format!("invalid {} {text:?}; expected {syntax}", self.get_name())))?;
        Ok(SweepPoint { label: if self == SweepKey::Ratio { format!("1:{value}") } else { text.to_owned() }, value })
    }
}

impl Sweep {
    /// Returns `scenario` with the parameter set to the value of `point`.
    pub fn apply_point(&self, point: &SweepPoint, scenario: &Scenario) -> Result<Scenario> {
        let mut scenario = scenario.clone();
        match self.key {
            SweepKey::Ratio => scenario.set_speed_ratio(point.value)?,
            SweepKey::Workers => scenario.set_worker_count(point.value as usize),
            SweepKey::Handover => scenario.jobs.iter_mut().for_each(|job| job.handover_cost.0 = point.value),
            SweepKey::Size => scenario.jobs.iter_mut().for_each(|job| job.size.0 = point.value as u64),
        }
        Ok(scenario)
    }
}

impl FromStr for Sweep {
    type Err = Error;

    fn from_str(text: &str) -> Result<Sweep> {
        let (name, values) = text.split_once('=').unwrap_or((text, ""));
        let Some(key) = SweepKey::ALL.into_iter().find(|key| key.get_name() == name.trim()) else {
            let names = SweepKey::ALL.map(SweepKey::get_name).join(", ");
            return Err(Error::setting(format!(
                "unknown sweep key {name:?}; expected one of {names}, as in ratio=1..8"
            )));
        };
        let mut points = Vec::new();
        for entry in values.split(',').map(str::trim) {
            let bounds = entry.split_once("..").map(|(first, last)| (first.parse::<u16>(), last.parse::<u16>()));
            let texts = match bounds {
                Some((Ok(first), Ok(last))) if first <= last => (first..=last).map(|value| value.to_string()).collect(),
                _ => vec![entry.to_owned()],
            };
            if points.len() + texts.len() > MAX_POINT_COUNT {
                return Err(Error::setting(format!("a sweep can have at most {MAX_POINT_COUNT} values")));
            }
            for text in texts {
                points.push(key.parse_point(&text)?);
            }
        }
        points.sort_by(|a, b| a.value.total_cmp(&b.value));
        points.dedup_by_key(|point| point.value);
        Ok(Sweep { key, points })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_swept_speeds(speeds: &[f64], sweep: &str) -> Vec<f64> {
        let sweep: Sweep = sweep.parse().unwrap();
        let scenario = sweep.apply_point(&sweep.points[0], &Scenario::from_speeds(speeds).unwrap()).unwrap();
        scenario.build_machine(0).get_initial_speeds().iter().map(|speed| (speed * 1e9).round() / 1e9).collect()
    }

    #[test]
    fn ratio_keeps_fastest_speed_and_relative_positions() {
        assert_eq!(get_swept_speeds(&[1.0, 2.0, 4.0], "ratio=1:16"), [0.25, 1.0, 4.0]);
        assert_eq!(get_swept_speeds(&[1.0, 2.0, 4.0], "ratio=1"), [4.0; 3]);
        assert_eq!(get_swept_speeds(&[2.0; 5], "ratio=4"), [2.0, 2.0, 2.0, 0.5, 0.5]);
    }

    #[test]
    fn worker_count_keeps_proportions() {
        assert_eq!(get_swept_speeds(&[3.0, 1.0, 1.0], "workers=6"), [3.0, 3.0, 1.0, 1.0, 1.0, 1.0]);
        assert_eq!(get_swept_speeds(&[3.0, 3.0, 1.0, 1.0], "workers=2"), [3.0, 1.0]);
    }

    #[test]
    fn invalid_sweep_error_names_expected_syntax() {
        for (text, expected) in [
            ("speed=1", "ratio, workers"),
            ("ratio", "1..8"),
            ("ratio=0.5", "from 1"),
            ("ratio=nan", "from 1"),
            ("workers=8..2", "1..16"),
            ("workers=1..999", "256"),
            ("handover=soon", "10ms"),
            ("size=0", "100M"),
        ] {
            let message = text.parse::<Sweep>().unwrap_err().to_string();
            assert!(message.contains(expected), "{text}: {message}");
        }
    }
}
