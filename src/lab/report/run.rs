//! The report of a single run.

use super::document::{CsvCell, CsvTable, Report, TextTable};
use super::timeline::draw_timelines;
use crate::Engine;
use crate::lab::display::{format_bytes, format_count, format_optional, format_percent, format_rate, format_seconds};
use crate::lab::live::describe_oversubscription;
use crate::lab::provenance::RunProvenance;
use crate::lab::run::RunReport;
use crate::lab::scenario::Scenario;
use crate::schedule::Trace;

impl Report {
    /// Each worker's metrics and timeline in one job on `engine`. `traces` are what the engine's
    /// [observer](Engine::with_observer) received, and `scenario` is the source of its speeds, if any.
    pub fn from_traces(title: &str, traces: &[Trace], engine: &Engine, scenario: Option<&Scenario>) -> Report {
        let machine = scenario.map(|scenario| scenario.build_machine(0)).unwrap_or_default();
        let mut run = RunReport::from_traces(traces);
        run.sample_speeds(&machine.speeds, 0.0);
        let busy_times = run.workers.iter().map(|worker| worker.get_map_time() + worker.get_merge_time());
        run.energy = machine.estimate_energy(run.time, busy_times.enumerate());
        Report {
            title: title.to_owned(),
            tables: vec![build_worker_table(&run)],
            notes: describe_run(&run, engine),
            svg: draw_timelines(title, &[(&run.policy, &run)], run.get_end_time()),
            csv: build_worker_csv(&run),
            json: Report::build_json("run", &run, &RunProvenance::new(scenario, &machine, 1, run.count_bytes())),
        }
    }
}

fn build_worker_table(run: &RunReport) -> TextTable {
    let mut table =
        TextTable::new(["worker", "cpu", "input", "share", "rate", "busy", "idle", "segments", "cuts", "merge"]);
    let total_bytes = run.count_bytes().max(1) as f64;
    for (index, worker) in run.workers.iter().enumerate() {
        table.push_row([
            index.to_string(),
            format_optional(worker.cpu, |cpu| cpu.to_string()),
            format_bytes(worker.count_bytes() as f64),
            format_percent(worker.count_bytes() as f64 / total_bytes),
            format_optional(worker.get_rate(), format_rate),
            format_seconds(worker.get_map_time()),
            format_seconds((run.map_time - worker.get_map_time()).max(0.0)),
            worker.segments.len().to_string(),
            worker.cuts.len().to_string(),
            format_seconds(worker.get_merge_time()),
        ]);
    }
    table
}

fn build_worker_csv(run: &RunReport) -> CsvTable {
    let header = vec!["worker", "cpu", "bytes", "rate", "busy", "idle", "segments", "cuts", "merge"];
    let rows = run.workers.iter().enumerate().map(|(index, worker)| {
        vec![
            CsvCell::Number(index as f64),
            worker.cpu.map(|cpu| cpu as f64).into(),
            CsvCell::Number(worker.count_bytes() as f64),
            worker.get_rate().into(),
            CsvCell::Number(worker.get_map_time()),
            CsvCell::Number((run.map_time - worker.get_map_time()).max(0.0)),
            CsvCell::Number(worker.segments.len() as f64),
            CsvCell::Number(worker.cuts.len() as f64),
            CsvCell::Number(worker.get_merge_time()),
        ]
    });
    CsvTable { header, rows: rows.collect() }
}

fn describe_run(run: &RunReport, engine: &Engine) -> Vec<String> {
    let (workers, pinning) = (format_count(run.workers.len(), "worker"), run.describe_pinning(engine.is_pinned()));
    let [map_time, merge_time, finish_gap] =
        [run.map_time, (run.get_end_time() - run.map_time).max(0.0), run.finish_gap].map(format_seconds);
    let mut notes = vec![
        format!("Policy {}, with {workers}, {pinning}.", run.policy),
        format!("Map {map_time}, merge {merge_time}, first to last finisher {finish_gap}, rounds {}.", run.round_count),
    ];
    notes.extend(describe_oversubscription(engine, 1));
    if let Some(time) = run.coordinator_time.filter(|_| run.map_time > 0.0) {
        notes.push(format!("The coordinator used {} of a core.", format_percent(time / run.map_time)));
    }
    notes.extend(run.energy.map(|energy| format!("The modelled energy is {energy:.2} J.")));
    notes
}
