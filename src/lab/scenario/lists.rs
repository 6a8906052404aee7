//! Speeds and links as comma-separated lists, in which `2x4` is four entries of 2.

use super::values::{MAX_WORKER_COUNT, parse_rate};
use crate::{Error, Result};

/// Parses relative speeds, one per worker.
///
/// ```
/// assert_eq!(forseti::lab::parse_speeds("1,2.5x2")?, [1.0, 2.5, 2.5]);
/// # Ok::<(), forseti::Error>(())
/// ```
pub fn parse_speeds(text: &str) -> Result<Vec<f64>> {
    let syntax = "speeds above zero, such as 1,2,3 or 0.5,1 or 1x4,2x4 (four workers each of speeds 1 and 2)";
    parse_list(text, syntax, |entry| entry.parse().ok().filter(|speed: &f64| speed.is_finite() && *speed > 0.0))
}

/// Parses link rates in bytes per second, one per worker.
pub fn parse_links(text: &str) -> Result<Vec<f64>> {
    parse_list(text, "bytes per second, such as 10M,500K or 10Mx4,1Mx4 (four workers with each rate)", parse_rate)
}

fn parse_list(text: &str, syntax: &str, parse_value: impl Fn(&str) -> Option<f64>) -> Result<Vec<f64>> {
    let mut list = Vec::new();
    for entry in text.split(',') {
        let (value, count) = entry.split_once(['x', 'X', '×']).unwrap_or((entry, "1"));
        let (Some(value), Ok(count @ 1..)) = (parse_value(value.trim()), count.trim().parse::<usize>()) else {
            return Err(Error::setting(format!("invalid entry {entry:?}; expected {syntax}")));
        };
        if count > MAX_WORKER_COUNT - list.len() {
            return Err(Error::setting(format!("a list can have at most {MAX_WORKER_COUNT} workers")));
        }
        list.extend(std::iter::repeat_n(value, count));
    }
    Ok(list)
}
