//! The rows, in a file for each area.

mod csv_peers;
mod fields;
mod grep;
mod input;
mod paper;
mod pipe;
mod queries;
mod words;

use crate::benchmark::Benchmark;

pub fn list_benchmarks() -> Vec<Benchmark> {
    let mut benchmarks = Vec::new();
    benchmarks.extend(words::list_benchmarks());
    benchmarks.extend(fields::list_benchmarks());
    benchmarks.extend(queries::list_benchmarks());
    benchmarks.extend(input::list_benchmarks());
    benchmarks.extend(grep::list_benchmarks());
    benchmarks.extend(pipe::list_benchmarks());
    benchmarks.extend(paper::list_benchmarks());
    benchmarks
}
