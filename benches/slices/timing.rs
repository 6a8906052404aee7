//! Interleaved timing of calls within one process.

use std::hint::black_box;
use std::time::{Duration, Instant};

const ROUND_COUNT: usize = 7;
/// A short call is repeated for this long, and its mean time is one sample.
const MIN_SAMPLE_TIME: Duration = Duration::from_millis(20);
/// A candidate whose first sample exceeds this many seconds is too slow for more rounds to matter.
const MAX_REPEATED_SECONDS: f64 = 0.4;

/// Returns the mean seconds per call, after a pause in which the previous candidate's threads go to sleep.
pub fn measure_seconds<T>(mut call: impl FnMut() -> T) -> f64 {
    std::thread::sleep(Duration::from_millis(2));
    let (start, mut call_count) = (Instant::now(), 0);
    while start.elapsed() < MIN_SAMPLE_TIME {
        black_box(call());
        call_count += 1;
    }
    start.elapsed().as_secs_f64() / f64::from(call_count)
}

/// Returns the median seconds of `call(index)` for each candidate index. Each round starts with the next candidate.
pub fn measure_candidates<T>(candidate_count: usize, mut call: impl FnMut(usize) -> T) -> Vec<f64> {
    let mut samples = vec![Vec::new(); candidate_count];
    for round in 0..ROUND_COUNT {
        for index in (round..round + candidate_count).map(|turn| turn % candidate_count) {
            if samples[index].first().is_none_or(|&seconds| seconds < MAX_REPEATED_SECONDS) {
                samples[index].push(measure_seconds(|| call(index)));
            }
        }
    }
    let find_median = |mut samples: Vec<f64>| {
        samples.sort_by(f64::total_cmp);
        samples[samples.len() / 2]
    };
    samples.into_iter().map(find_median).collect()
}

pub fn print_row(name: &str, cells: impl IntoIterator<Item = impl std::fmt::Display>) {
    println!("{name:<26}{}", cells.into_iter().map(|cell| format!("{cell:>17.2}")).collect::<String>());
}

pub fn print_header(suite: &str, columns: &[&str]) {
    println!("{suite:<26}{}", columns.iter().map(|column| format!("{column:>17}")).collect::<String>());
}
