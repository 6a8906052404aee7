//! Formats quantities for tables, notes and charts.

use crate::schedule::Seconds;

/// The cell of a value that is unknown or undefined.
pub(super) const MISSING: &str = "-";

pub(super) fn format_seconds(time: Seconds) -> String {
    match time {
        ..0.1 => format!("{:.1} ms", time * 1e3),
        ..10.0 => format!("{time:.3} s"),
        _ => format!("{time:.1} s"),
    }
}

pub(super) fn format_bytes(byte_count: f64) -> String {
    let power = ((byte_count.max(1.0).log2() / 10.0) as usize).min(4);
    format!("{:.1} {}", byte_count / 1024_f64.powi(power as i32), ["B", "KiB", "MiB", "GiB", "TiB"][power])
}

pub(super) fn format_rate(bytes_per_second: f64) -> String {
    format!("{}/s", format_bytes(bytes_per_second))
}

pub(super) fn format_percent(fraction: f64) -> String {
    format!("{:.1}%", fraction * 100.0)
}

pub(super) fn format_optional<T>(value: Option<T>, format: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| MISSING.to_owned(), format)
}

/// Formats `1 run` or `2 runs`.
pub(super) fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
