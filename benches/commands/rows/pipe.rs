//! `pipe` against GNU parallel.

use std::sync::atomic::{AtomicU64, Ordering};

use forseti::lab::generate::Rng;

use super::words::KJV;
use crate::benchmark::Benchmark;
use crate::candidate::FILE;
use crate::dataset::Dataset;
use crate::output_check::OutputCheck;

const UNEVEN: Dataset = Dataset::Records("uneven.txt", append_uneven_line);
const FILTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/slow_filter.py");

pub fn list_benchmarks() -> Vec<Benchmark> {
    let filter = ["python3", "-E", FILTER];
    vec![
        build_benchmark("uneven pipe", UNEVEN, &filter, &["1M", "2M", "4M", "8M", "-1"]).with_peer(
            "serial",
            OutputCheck::Exact,
            &["sh", "-c", r#"python3 -E "$1" < "$0""#, FILE, FILTER],
        ),
        build_benchmark("pipe cat", KJV, &["cat"], &["1M", "64M", "-1"]),
        Benchmark::new("pipe --unordered", KJV, &["pipe", "--unordered", FILE, "--", "sed", "-n", "/zz/p"]).with_peer(
            "parallel --block -1",
            OutputCheck::UnorderedLines,
            &["parallel", "--will-cite", "--pipepart", "-a", FILE, "--block", "-1", "sed", "-n", "/zz/p"],
        ),
    ]
}

/// GNU parallel's default block is 1M, and -1 gives each job one block.
fn build_benchmark(name: &str, dataset: Dataset, command: &[&str], blocks: &[&str]) -> Benchmark {
    let mut benchmark = Benchmark::new(name, dataset, &[&["pipe", FILE, "--"], command].concat());
    for block in blocks {
        let parallel = ["parallel", "--will-cite", "-q", "-k", "--pipepart", "-a", FILE, "--block", block];
        benchmark = benchmark.with_peer(
            &format!("parallel --block {block}"),
            OutputCheck::Exact,
            &[&parallel, command].concat(),
        );
    }
    benchmark
}

/// Lines of 80 bytes. The first 50,000 are costly, and the rest nearly free. Meant for `--size 32M`.
fn append_uneven_line(rng: &mut Rng, out: &mut Vec<u8>) {
    static LINE_COUNT: AtomicU64 = AtomicU64::new(0);
    let iteration_count = if LINE_COUNT.fetch_add(1, Ordering::Relaxed) < 50_000 { b"1500 " } else { b"0001 " };
    out.extend(iteration_count.iter().copied().chain((0..74).map(|_| rng.lowercase() as u8)).chain([b'\n']));
}
