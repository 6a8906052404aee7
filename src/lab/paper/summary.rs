//! The report of the published experiments.

use super::claims::check_claims;
use super::experiments::{ASSUMPTIONS, Experiment, POLICIES, run_forseti_experiments, run_icmr_experiment};
use crate::Result;
use crate::lab::display::{format_count, format_seconds};
use crate::lab::machine::Machine;
use crate::lab::provenance::RunProvenance;
use crate::lab::report::{BarChart, BarGroup, CsvCell, CsvTable, Report, TextTable, draw_bar_charts};

/// The paper reports means of this many runs.
const PAPER_RUN_COUNT: usize = 20;

/// Simulates every published experiment `run_count` times, or 20, and checks each claim against the mean times.
pub fn simulate_paper(run_count: Option<usize>, seed: u64) -> Result<Report> {
    let run_count = run_count.unwrap_or(PAPER_RUN_COUNT).max(1);
    let mut experiments = run_forseti_experiments(run_count, seed)?;
    let icmr = run_icmr_experiment(run_count, seed)?;
    let tables =
        vec![build_time_table(&experiments), build_published_table(&experiments), check_claims(&experiments, &icmr)];
    experiments.push(icmr);

    let title =
        format!("Simulated: the published experiments, means of {} from seed {seed}", format_count(run_count, "run"));
    let mut provenance = RunProvenance::new(None, &Machine::default(), run_count, 0);
    provenance.seed = seed;
    Ok(Report {
        tables,
        notes: ASSUMPTIONS.map(String::from).to_vec(),
        svg: draw_experiments(&title, &experiments),
        csv: build_csv(&experiments),
        json: Report::build_json("simulated_experiments", &experiments, &provenance),
        title,
    })
}

fn build_time_table(experiments: &[Experiment]) -> TextTable {
    let mut table = TextTable::new(["series", "job", "set-up"].into_iter().chain(POLICIES.map(|(label, _)| label)));
    for Experiment { series, job, description, times, .. } in experiments {
        let labels = [series.to_string(), job.to_string(), description.clone()];
        table.push_row(labels.into_iter().chain(times.iter().map(|&(_, time)| format_seconds(time))));
    }
    table
}

fn build_published_table(experiments: &[Experiment]) -> TextTable {
    let mut table =
        TextTable::new(["job", "set-up", "published rounds", "simulated rounds", "published time", "simulated map"]);
    for Experiment { description, published, round_count, times, .. } in experiments {
        if let Some((job, published_round_count, published_time)) = *published {
            table.push_row([
                job.to_owned(),
                description.clone(),
                published_round_count.to_string(),
                format!("{round_count:.1}"),
                format!("{published_time} s"),
                format_seconds(times[0].1),
            ]);
        }
    }
    table
}

fn build_csv(experiments: &[Experiment]) -> CsvTable {
    let mut rows = Vec::new();
    for Experiment { series, job, description, times, samples, .. } in experiments {
        for ((policy, _), samples) in times.iter().zip(samples) {
            let labels = [*series, job, description, policy].map(|text| CsvCell::Text(text.to_owned()));
            let runs = samples.iter().enumerate();
            rows.extend(runs.map(|(index, &time)| [&labels[..], &[index as f64, time].map(CsvCell::Number)].concat()));
        }
    }
    CsvTable { header: vec!["series", "job", "set_up", "policy", "run", "time"], rows }
}

fn draw_experiments(title: &str, experiments: &[Experiment]) -> String {
    let charts = experiments.chunk_by(|a, b| a.series == b.series).map(|series| {
        let groups = series.iter().map(|experiment| BarGroup {
            label: format!("{}, {}", experiment.job, experiment.description),
            bars: &experiment.times,
        });
        BarChart { heading: series[0].series, groups: groups.collect() }
    });
    draw_bar_charts(title, &Vec::from_iter(charts))
}
