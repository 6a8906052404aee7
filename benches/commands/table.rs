//! The Markdown table of results: a line for each row, and a column of ratios for each size.

use std::collections::BTreeMap;

use crate::results::{PeerComparison, RowSummary};

/// Formats `rows`. A cell with fewer than `expected_round_count` rounds says how many it has.
pub fn format_table(rows: &[RowSummary<'_>], expected_round_count: usize) -> String {
    let comparisons = rows.iter().flat_map(|row| &row.comparisons);
    let sizes: BTreeMap<_, _> = comparisons.map(|comparison| (comparison.size, comparison.size_label)).collect();
    let Some((&max_size, max_size_label)) = sizes.last_key_value() else { return String::new() };
    let size_labels = Vec::from_iter(sizes.values().copied()).join(" | ");
    let mut table = format!("| row | {size_labels} | time at {max_size_label} | best peer at {max_size_label} |\n");
    table += &format!("|---{}|---|\n", "|--:".repeat(sizes.len() + 1));
    for row in rows {
        let find_comparison = |size| row.comparisons.iter().find(|comparison| comparison.size == size);
        let format_cell =
            |&size| find_comparison(size).map(|comparison| format_ratios(comparison, expected_round_count));
        let mut cells: Vec<_> = sizes.keys().map(|size| format_cell(size).unwrap_or_default()).collect();
        cells.extend(find_comparison(max_size).map_or_else(Default::default, |comparison| {
            [format_seconds(comparison.command_seconds), comparison.peer.candidate.to_owned()]
        }));
        table += &format!("| {} | {} |\n", row.name, cells.join(" | "));
    }
    table
}

/// Formats the command's ratio and then the library's.
fn format_ratios(comparison: &PeerComparison<'_>, expected_round_count: usize) -> String {
    let bound_prefix = if comparison.peer.timed_out { ">" } else { "" };
    let ratios = [Some(comparison.command_ratio), comparison.library_ratio].into_iter().flatten();
    let count_decimals = |ratio| match ratio {
        ..0.095 => 2,
        ..9.95 => 1,
        _ => 0,
    };
    let ratios: Vec<_> = ratios.map(|ratio| format!("{bound_prefix}{ratio:.*}", count_decimals(ratio))).collect();
    match comparison.peer.seconds.count {
        count if count < expected_round_count => format!("{} (n={count})", ratios.join(" / ")),
        _ => ratios.join(" / "),
    }
}

fn format_seconds(seconds: f64) -> String {
    match seconds {
        ..0.01 => format!("{:.1} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{seconds:.1} s"),
    }
}
