//! Guided self-scheduling, as in OpenMP: segments shrink with the remaining work.

use std::fmt;

use crate::schedule::round::{Policy, Round};

/// Each request takes `ceil(remaining / workers)`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Guided;

impl Policy for Guided {
    fn plan(&self, round: &Round<'_>, shares: &mut [u64]) {
        let mut remaining = round.unassigned;
        for worker in round.dry_workers() {
            shares[worker] = remaining.div_ceil(round.workers.len() as u64);
            remaining -= shares[worker];
        }
    }
}

impl fmt::Display for Guided {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("guided")
    }
}
