//! The report of a comparison.

use super::document::{CsvCell, CsvTable, Report, TextTable};
use super::timeline::draw_timelines;
use crate::lab::comparison::{PolicyComparison, PolicyResult, Verdict};
use crate::lab::display::{MISSING, format_optional, format_percent, format_seconds};
use crate::lab::statistics::{PairedRatio, SampleStats};

/// The columns of [`build_run_rows`].
pub(super) const RUN_COLUMNS: [&str; 10] =
    ["policy", "run", "time", "map_time", "gap", "idle", "rounds", "cuts", "cpu_time", "energy"];

impl Report {
    /// The table of policies, and the timeline of each one's median run.
    pub fn from_comparison(comparison: &PolicyComparison) -> Report {
        let PolicyComparison { title, rows, provenance, .. } = comparison;
        let runs: Vec<_> = rows.iter().map(|row| (row.name.as_str(), &row.median_run)).collect();
        let policy_rows = rows.iter().filter(|row| !row.is_fast_only);
        let axis_end = policy_rows.map(|row| row.median_run.get_end_time()).fold(0.0, f64::max);
        let mut notes = comparison.notes.clone();
        notes.push(match provenance.run_count {
            1 => "One run gives no interval, and so no verdict.".to_owned(),
            _ => "A ratio is the geometric mean over paired runs, with its 95% confidence interval.".to_owned(),
        });
        Report {
            title: title.clone(),
            tables: vec![build_policy_table(comparison)],
            notes,
            svg: draw_timelines(title, &runs, axis_end),
            csv: CsvTable { header: RUN_COLUMNS.to_vec(), rows: build_run_rows(comparison) },
            json: Report::build_json("comparison", comparison, provenance),
        }
    }
}

fn build_policy_table(comparison: &PolicyComparison) -> TextTable {
    let has_energy = comparison.rows.iter().any(|row| row.energy.is_some());
    let header = ["policy", "time", "spread", "map", "of ideal", "gap", "idle", "rounds", "cuts", "cpu"];
    let mut table =
        TextTable::new(header.into_iter().chain(has_energy.then_some("energy")).chain(["against the best"]));
    for row in &comparison.rows {
        let cells = [
            row.name.clone(),
            format_seconds(row.time.median),
            format_percent((row.time.max - row.time.min) / 2.0 / row.time.median),
            format_seconds(row.map_time.median),
            format_optional(comparison.ideal_time, |ideal_time| format_percent(ideal_time / row.map_time.median)),
            format_seconds(row.finish_gap.median),
            format_percent(row.idle_fraction.median),
            format!("{:.0}", row.round_count.median),
            format!("{:.0}", row.cut_count.median),
            format_optional(row.cpu_time.as_ref(), |cpu_time| format_seconds(cpu_time.median)),
        ];
        let energy = row.energy.as_ref().map(|energy| format!("{:.2} J", energy.median));
        table.push_row(cells.into_iter().chain(energy).chain([format_verdict(row)]));
    }
    table
}

fn format_verdict(row: &PolicyResult) -> String {
    let Some((verdict, PairedRatio { mean, interval })) = row.verdict.zip(row.ratio) else { return MISSING.to_owned() };
    let ratio = match (mean, interval.low, interval.high) {
        (1.0, 1.0, 1.0) => "lowest mean".to_owned(),
        (mean, low, high) => format!("{mean:.2}x ({low:.2} to {high:.2})"),
    };
    match verdict {
        Verdict::Best => "best".to_owned(),
        Verdict::Tie => format!("tie, {ratio}"),
        Verdict::Unclear => format!("unclear, {ratio}"),
        Verdict::Slower => format!("slower, {ratio}"),
    }
}

/// One CSV row for each run of each policy.
pub(super) fn build_run_rows(comparison: &PolicyComparison) -> Vec<Vec<CsvCell>> {
    let build_row = |row: &PolicyResult, run_index: usize| {
        let get_cell = |metric: Option<&SampleStats>| CsvCell::from(metric.map(|metric| metric.samples[run_index]));
        let metrics = [&row.time, &row.map_time, &row.finish_gap, &row.idle_fraction, &row.round_count, &row.cut_count];
        let metrics = metrics.map(Some).into_iter().chain([row.cpu_time.as_ref(), row.energy.as_ref()]);
        [CsvCell::Text(row.name.clone()), CsvCell::Number(run_index as f64)]
            .into_iter()
            .chain(metrics.map(get_cell))
            .collect()
    };
    let rows = comparison.rows.iter();
    rows.flat_map(|row| (0..row.time.samples.len()).map(move |run_index| build_row(row, run_index))).collect()
}
