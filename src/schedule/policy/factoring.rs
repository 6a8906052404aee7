//! Weighted factoring: the input is assigned in batches of half of the remainder, each divided by measured rate.

use std::fmt;

use crate::schedule::round::{Policy, Round};

/// Gives a drained worker its rate's fraction of the current batch. It never cuts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Factoring;

impl Policy for Factoring {
    fn plan(&self, round: &Round<'_>, shares: &mut [u64]) {
        let total_rate: f64 = round.workers.iter().map(|load| load.rate).sum();
        let assigned_count: u64 = round.workers.iter().map(|load| load.finished + load.claimed + load.unclaimed).sum();
        let (total_count, mut remaining) = (assigned_count + round.unassigned, round.unassigned);
        for worker in round.dry_workers() {
            // Batch k holds 1 / 2^(k + 1) of the input, and begins when 1 / 2^k remains.
            let Some(ratio) = total_count.checked_div(remaining) else { return };
            let batch_size = (total_count >> ratio.ilog2()) as f64 / 2.0;
            shares[worker] = ((batch_size * round.workers[worker].rate / total_rate).ceil() as u64).min(remaining);
            remaining -= shares[worker];
        }
    }
}

impl fmt::Display for Factoring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("factoring")
    }
}
