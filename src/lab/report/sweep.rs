//! The report of a sweep.

use serde_json::json;

use super::comparison::{RUN_COLUMNS, build_run_rows};
use super::document::{CsvCell, CsvTable, Report, TextTable};
use super::lines::{LineSeries, draw_line_chart};
use crate::lab::comparison::{FAST_ONLY_NAME, PolicyComparison};
use crate::lab::display::{format_count, format_optional, format_seconds};
use crate::lab::sweep::Sweep;

impl Report {
    /// The table and the line chart of each policy's mean time at each point of `sweep`.
    ///
    /// # Panics
    /// Unless `comparisons` has one entry per point, each with the same policies.
    pub fn from_sweep(sweep: &Sweep, comparisons: &[PolicyComparison]) -> Report {
        assert_eq!(comparisons.len(), sweep.points.len(), "a sweep needs one comparison per point");
        let first = &comparisons[0];
        let policy_rows = first.rows.iter().filter(|row| !row.is_fast_only).enumerate();
        let series: Vec<_> = policy_rows
            .map(|(index, row)| LineSeries {
                name: &row.name,
                times: comparisons.iter().map(|comparison| &comparison.rows[index].time).collect(),
            })
            .collect();

        let run_count = first.provenance.run_count;
        let means =
            format!("Means of {}", format_count(run_count, if first.is_simulated { "simulated run" } else { "run" }));
        let caption = format!("{means}{}.", if run_count > 1 { ", with 95% confidence intervals" } else { "" });
        let mut notes = vec![format!("{means} for each {}.", sweep.key.get_axis_title())];
        let mut csv = CsvTable { header: [&[sweep.key.get_name()][..], &RUN_COLUMNS].concat(), rows: Vec::new() };
        let mut json_points = Vec::new();
        for (point, comparison) in sweep.points.iter().zip(comparisons) {
            if !comparison.is_simulated {
                notes.push(format!("{}: {}", point.label, comparison.notes.join(" ")));
            }
            let rows = build_run_rows(comparison).into_iter();
            csv.rows.extend(rows.map(|row| [vec![CsvCell::Number(point.value)], row].concat()));
            json_points.push(json!({
                "label": point.label,
                "value": point.value,
                "comparison": comparison,
                "notes": comparison.notes,
                "provenance": comparison.provenance,
            }));
        }
        let data = json!({ "key": sweep.key.get_name(), "points": json_points });
        Report {
            title: first.title.clone(),
            tables: vec![build_sweep_table(sweep, &series, comparisons)],
            notes,
            svg: draw_line_chart(&first.title, sweep, &series, &caption),
            csv,
            json: Report::build_json("sweep", &data, &first.provenance),
        }
    }
}

fn build_sweep_table(sweep: &Sweep, series: &[LineSeries<'_>], comparisons: &[PolicyComparison]) -> TextTable {
    let mut table = TextTable::new(["policy"].into_iter().chain(sweep.points.iter().map(|point| point.label.as_str())));
    for LineSeries { name, times } in series {
        table.push_row([name.to_string()].into_iter().chain(times.iter().map(|time| format_seconds(time.mean))));
    }
    let fast_rows =
        Vec::from_iter(comparisons.iter().map(|comparison| comparison.rows.iter().find(|row| row.is_fast_only)));
    if fast_rows.iter().any(Option::is_some) {
        let cells = fast_rows.into_iter().map(|row| format_optional(row, |row| format_seconds(row.time.mean)));
        table.push_row([FAST_ONLY_NAME.to_owned()].into_iter().chain(cells));
    }
    table
}
