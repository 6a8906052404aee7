//! Work stealing on ranges, regardless of rates.

use std::collections::BinaryHeap;
use std::fmt;

use super::share;
use crate::schedule::round::{Policy, Round};

/// Starts with equal shares. Each drained worker then takes half of the longest remainder.
#[derive(Clone, Copy, Debug, Default)]
pub struct StealHalf;

impl Policy for StealHalf {
    fn plan(&self, round: &Round<'_>, shares: &mut [u64]) {
        if round.unassigned > 0 {
            return share::assign_equal_shares(round.unassigned, shares);
        }
        let mut longest: BinaryHeap<_> = shares.iter().copied().zip(0..).collect();
        for thief in round.dry_workers() {
            let Some((remainder, victim)) = longest.pop() else { return };
            // An odd grain goes to the thief only if the thief is idle.
            let half = (remainder + u64::from(round.workers[thief].claimed == 0)) / 2;
            shares[victim] -= half;
            shares[thief] += half;
            longest.extend([(shares[victim], victim), (shares[thief], thief)]);
        }
    }
}

impl fmt::Display for StealHalf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("steal-half")
    }
}
