//! How the cost of a rebalance round grows with the number of workers: `cargo bench --bench rebalance`.

use std::time::Duration;

fn main() {
    println!("workers  round (us)  ns / (n log2 n)");
    for worker_count in (1..=10).map(|power| 1_usize << power) {
        let mut times: Vec<Duration> = (0..201).map(|_| forseti::lab::time_round(worker_count)).collect();
        times.sort();
        let nanos = times[times.len() / 2].as_nanos() as f64;
        println!(
            "{worker_count:>7}  {:>10.1}  {:>15.1}",
            nanos / 1e3,
            nanos / (worker_count as f64 * (worker_count as f64).log2())
        );
    }
}
