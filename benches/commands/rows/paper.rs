//! The paper's jobs, each against its rayon baseline.

use std::fmt::Write;

use forseti::lab::generate::Rng;

use super::words::KJV;
use crate::benchmark::Benchmark;
use crate::candidate::{FILE, SELF};
use crate::dataset::Dataset;
use crate::output_check::OutputCheck;

const RATINGS: Dataset = Dataset::Generated("ratings.txt", &["ratings"]);
const EDGES: Dataset = Dataset::Generated("edges.txt", &["edges"]);
const CENTROIDS: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/centroids.txt");

pub fn list_benchmarks() -> Vec<Benchmark> {
    write_centroids().expect("the target directory is writable");
    let jobs: [(&str, Dataset, &[&str]); 6] = [
        ("wordmean", KJV, &[]),
        ("termvector", KJV, &[]),
        ("histogram-ratings", RATINGS, &[]),
        ("classification", RATINGS, &["--centroids", CENTROIDS]),
        ("kmeans", RATINGS, &["--centroids", CENTROIDS, "--iterations=1"]),
        ("adjacency-list", EDGES, &[]),
    ];
    let build_benchmark = |(job, dataset, options): (&str, Dataset, &[&str])| -> Benchmark {
        let benchmark = Benchmark::new(job, dataset, &[&[job, FILE], options].concat());
        benchmark.with_peer("rayon", OutputCheck::Exact, &[SELF, "--rayon-paper-job", job, FILE, CENTROIDS])
    };
    jobs.map(build_benchmark).into()
}

/// Writes 16 centroids, each rated by a tenth of the generator's users.
fn write_centroids() -> std::io::Result<()> {
    let mut rng = Rng::with_seed(1);
    let mut text = String::new();
    for movie in 1..=16 {
        let rating = |block_index: u32| format!("{}_{}", block_index * 10 + rng.u32(1..=10), rng.u8(1..=5));
        let ratings: Vec<String> = (0..10_000).map(rating).collect();
        writeln!(text, "0 0 {movie} {} {}", ratings.len(), ratings.join(",")).expect("a String takes any text");
    }
    std::fs::create_dir_all(env!("CARGO_TARGET_TMPDIR"))?;
    std::fs::write(CENTROIDS, text)
}
