//! Benchmarks whole commands against their peers. `docs/benchmarks.md` explains how to run it and how to add a row.

mod benchmark;
mod candidate;
mod chart;
mod dataset;
mod engines;
mod error;
mod library;
mod library_grep;
mod output_check;
mod rayon_paper_jobs;
mod rayon_word_count;
mod results;
mod rounds;
mod rows;
mod settings;
#[allow(dead_code, reason = "the chart needs only some of the library's private primitives")]
#[path = "../../src/lab/report/svg.rs"]
mod svg;
mod table;
mod timeout;

use std::process::ExitCode;

use clap::Parser;

use crate::benchmark::Benchmark;
use crate::error::Result;
use crate::results::ResultLog;
use crate::rounds::RoundRunner;
use crate::settings::Settings;

fn main() -> ExitCode {
    // Some candidates are this program run again, and their time must not include parsing `Settings`.
    let args: Vec<String> = std::env::args().skip(1).collect();
    let result = match args.first().map(String::as_str) {
        Some("--library") if args.get(1).is_some_and(|job| job == "grep") => library_grep::run(&args[1..]),
        Some("--library") => library::run(&args),
        Some("--rayon-word-count") => rayon_word_count::run(&args[1..]),
        Some("--rayon-paper-job") => rayon_paper_jobs::run(&args[1..]),
        _ => run_harness(&Settings::parse()),
    };
    if let Err(error) = result {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run_harness(settings: &Settings) -> Result<()> {
    let mut benchmarks = rows::list_benchmarks();
    benchmarks.retain(|benchmark| settings.selects_row(&benchmark.name));
    if benchmarks.is_empty() {
        return Err(format!("no row name contains any of {:?}; --list prints the names", settings.rows).into());
    }
    let log = ResultLog::open(settings.log.as_deref())?;
    let row_names = benchmarks.iter().map(|benchmark| benchmark.name.as_str());
    if settings.table {
        print!("{}", table::format_table(&log.summarize_rows(row_names), settings.runs));
    } else if settings.chart {
        print!("{}", chart::draw_chart(&log.summarize_rows(row_names)));
    } else if settings.list || !settings.bench && settings.rows.is_empty() {
        benchmarks.iter().for_each(|benchmark| println!("{benchmark}"));
    } else if settings.prepare {
        benchmarks.iter().try_for_each(|benchmark| benchmark.prepare_inputs(settings).map(drop))?;
    } else {
        run_benchmarks(benchmarks, settings, log)?;
    }
    Ok(())
}

/// Runs the rows that share an input in succession. A row that fails does not stop the others.
fn run_benchmarks(mut benchmarks: Vec<Benchmark>, settings: &Settings, log: ResultLog) -> Result<()> {
    let (mut runner, mut failed_rows) = (RoundRunner::new(settings, log), Vec::new());
    benchmarks.sort_by_key(|benchmark| benchmark.dataset.get_name());
    for same_dataset in benchmarks.chunk_by(|a, b| a.dataset.get_name() == b.dataset.get_name()) {
        for benchmark in same_dataset {
            if let Err(error) = runner.run_benchmark(benchmark) {
                eprintln!("error: {}: {error}", benchmark.name);
                failed_rows.push(&benchmark.name);
            }
        }
        same_dataset[0].dataset.remove_if_large(settings)?;
    }
    if failed_rows.is_empty() { Ok(()) } else { Err(format!("these rows failed: {failed_rows:?}").into()) }
}
