//! The paper's equations, `tau = sum(D_n) / sum(R_n)` and `B_n = R_n * tau`, with two corrections.
//!
//! Claimed grains cannot move, and a worker that takes more than it has loses a handover. [`compute_share`] is `B_n` with
//! both corrections, and `compute_finish_time` finds the `tau` at which the shares add up to `sum(D_n)`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::schedule::round::Load;
use crate::schedule::time::Seconds;

/// The workers that a round rebalances, and the time at which all of them could finish.
pub(super) struct RebalanceGroup {
    /// Each worker's index and load.
    members: Vec<(usize, Load)>,
    /// The grains that the members receive in addition to their own.
    extra_count: u64,
    handover_cost: Seconds,
    pub(super) tau: Seconds,
}

impl RebalanceGroup {
    /// Returns `None` if there are no members or no grains to distribute.
    pub(super) fn new(
        members: impl IntoIterator<Item = (usize, Load)>,
        extra_count: u64,
        handover_cost: Seconds,
    ) -> Option<RebalanceGroup> {
        let mut group = RebalanceGroup { members: Vec::from_iter(members), extra_count, handover_cost, tau: 0.0 };
        if group.members.is_empty() || group.count_movable() == 0 {
            return None;
        }
        group.tau = group.compute_finish_time();
        Some(group)
    }

    /// Removes the busy workers that would finish close to `tau`, since the little that they would give or take costs a
    /// whole handover.
    pub(super) fn exclude_balanced_workers(mut self) -> Option<RebalanceGroup> {
        let (old_len, tau, margin) = (self.members.len(), self.tau, 2.0 * self.handover_cost);
        self.members.retain(|(_, load)| load.unclaimed == 0 || (load.estimate_time_left() - tau).abs() >= margin);
        if self.members.len() == old_len {
            return Some(self);
        }
        RebalanceGroup::new(self.members, self.extra_count, self.handover_cost)
    }

    /// Sets each member's share: `B_n` rounded down, with each remaining grain going to whoever would finish it first.
    pub(super) fn assign_shares(&self, shares: &mut [u64]) {
        // The bits of non-negative floats have the same order as the floats.
        let create_entry = |member: usize, share: u64| {
            let load = &self.members[member].1;
            let delay = load.delay + if share < load.unclaimed { 0.0 } else { self.handover_cost };
            Reverse(((delay + (load.claimed as f64 + share as f64 + 1.0) / load.rate).to_bits(), member))
        };
        let (mut remaining, mut next_finishers) = (self.count_movable(), BinaryHeap::new());
        for (member, (worker, load)) in self.members.iter().enumerate() {
            shares[*worker] = compute_share(load, self.tau, self.handover_cost) as u64;
            remaining = remaining.saturating_sub(shares[*worker]);
            next_finishers.push(create_entry(member, shares[*worker]));
        }
        for _ in 0..remaining {
            let Some(Reverse((_, member))) = next_finishers.pop() else { break };
            let share = &mut shares[self.members[member].0];
            *share += 1;
            next_finishers.push(create_entry(member, *share));
        }
    }

    /// Returns `sum(D_n)`.
    fn count_movable(&self) -> u64 {
        self.extra_count + self.iter_loads().map(|load| load.unclaimed).sum::<u64>()
    }

    /// Returns `tau`: the latest time at which the shares add up to no more than the movable grains.
    fn compute_finish_time(&self) -> Seconds {
        let movable_count = self.count_movable() as f64;
        let claimed_count: u64 = self.iter_loads().map(|load| load.claimed).sum();
        let total_rate: f64 = self.iter_loads().map(|load| load.rate).sum();
        let max_delay = self.iter_loads().map(|load| load.delay).fold(0.0, f64::max) + self.handover_cost;
        let (mut low, mut high) = (0.0, (movable_count + claimed_count as f64) / total_rate + max_delay);
        // Bisect until the interval is worth less than a grain, or the floats run out of precision.
        for _ in 0..f64::MANTISSA_DIGITS {
            if (high - low) * total_rate < 0.5 {
                break;
            }
            let tau = low.midpoint(high);
            let total_share: f64 = self.iter_loads().map(|load| compute_share(load, tau, self.handover_cost)).sum();
            if total_share > movable_count { high = tau } else { low = tau }
        }
        low
    }

    fn iter_loads(&self) -> impl Iterator<Item = &Load> {
        self.members.iter().map(|(_, load)| load)
    }
}

/// Returns `B_n`: the number of unclaimed grains that a worker can finish by `tau`.
fn compute_share(load: &Load, tau: Seconds, handover_cost: Seconds) -> f64 {
    let share = load.rate * (tau - load.delay) - load.claimed as f64;
    share.clamp(0.0, load.unclaimed as f64).max(share - load.rate * handover_cost)
}
