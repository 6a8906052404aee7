//! Parsers for sizes, durations and lists of CPUs.

use std::collections::HashSet;

use crate::{Error, Result};

/// Parses `4096`, `64K`, `1.5M` or `2GiB` as bytes, in powers of 1024.
///
/// ```
/// assert_eq!(forseti::units::parse_size("1.5K")?, 1536);
/// # Ok::<(), forseti::Error>(())
/// ```
pub fn parse_size(text: &str) -> Result<u64> {
    let create_error = || Error::setting(format!("{text:?} is not a size, such as 4096, 64K, 1.5M or 2G"));
    let (number, unit) = split_unit(text).ok_or_else(create_error)?;
    let prefix = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(&unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix).ok_or_else(create_error)?;
    let bytes = number * 1024_f64.powi(power as i32);
    if bytes < u64::MAX as f64 { Ok(bytes as u64) } else { Err(create_error()) }
}

/// Formats a size so that [`parse_size`] reads it back: `128M`, `1000`.
pub(crate) fn format_size(bytes: u64) -> String {
    let power = if bytes == 0 { 0 } else { (bytes.trailing_zeros() / 10).min(4) };
    format!("{}{}", bytes >> (10 * power), ["", "K", "M", "G", "T"][power as usize])
}

/// Parses `15s`, `250ms`, `40us` or `2min` as seconds. A bare number is seconds.
pub(crate) fn parse_seconds(text: &str) -> Result<f64> {
    let create_error = || Error::setting(format!("{text:?} is not a time, such as 40us, 250ms, 15s or 2min"));
    let (number, unit) = split_unit(text).ok_or_else(create_error)?;
    match unit.as_str() {
        "us" | "µs" => Ok(number / 1e6),
        "ms" => Ok(number / 1e3),
        "" | "s" => Ok(number),
        "min" => Ok(number * 60.0),
        _ => Err(create_error()),
    }
}

/// Parses CPU numbers and ranges, in the order given and without repeats.
///
/// ```
/// assert_eq!(forseti::units::parse_cpus("6,0-2,1")?, [6, 0, 1, 2]);
/// # Ok::<(), forseti::Error>(())
/// ```
pub fn parse_cpus(text: &str) -> Result<Vec<usize>> {
    let mut cpus = Vec::new();
    let mut seen = HashSet::new();
    for part in text.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        match (first.trim().parse::<u16>(), last.trim().parse::<u16>()) {
            (Ok(first), Ok(last)) if first <= last => {
                cpus.extend((first..=last).map(usize::from).filter(|&cpu| seen.insert(cpu)));
            }
            _ => return Err(Error::setting("expected CPU numbers and ranges, such as 0-3,6")),
        }
    }
    Ok(cpus)
}

fn split_unit(text: &str) -> Option<(f64, String)> {
    let text = text.trim();
    let number_len = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let number = text[..number_len].parse().ok().filter(|number: &f64| number.is_finite())?;
    Some((number, text[number_len..].trim_start().to_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_size_uses_powers_of_1024() {
        for (text, bytes) in [("1", 1), ("4K", 4096), ("4 kb", 4096), ("0.5M", 524_288), ("10GiB", 10_737_418_240)] {
            assert_eq!(parse_size(text).unwrap(), bytes);
            assert_eq!(parse_size(&format_size(bytes)).unwrap(), bytes);
        }
        for text in ["", "K", "-1", "1X", "1e3", "1,5M", "99999999999T"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn parse_seconds_converts_units() {
        for (text, seconds) in [("15s", 15.0), ("250ms", 0.25), ("2min", 120.0), ("3", 3.0), ("500us", 0.0005)] {
            assert_eq!(parse_seconds(text).unwrap(), seconds);
        }
        assert!(parse_seconds("soon").is_err());
    }
}
