//! The rules of the Forseti paper, which limit rebalancing by progress and by remaining time.

use super::proportional::RebalanceGroup;
use crate::schedule::round::{Load, Round};
use crate::schedule::time::Seconds;

/// The settings of [`Forseti`](super::Forseti), of which at least one threshold is set.
pub(super) struct Thresholds {
    pub(super) split: Option<u64>,
    pub(super) omega: Option<f64>,
    pub(super) sigma: Option<f64>,
    pub(super) epsilon: Option<Seconds>,
}

impl Thresholds {
    /// Redistributes running work if the thresholds allow it, and otherwise gives each drained worker one waiting split.
    pub(super) fn plan_round(&self, round: &Round<'_>, shares: &mut [u64]) {
        let old_shares = shares.to_vec();
        self.redistribute_running_work(round, shares);
        if round.dry_workers().any(|worker| shares[worker] > 0) {
            return;
        }
        shares.copy_from_slice(&old_shares);
        // Without a split size, the waiting grains are divided equally.
        let compute_equal_share = || round.unassigned.div_ceil(round.dry_workers().count().max(1) as u64);
        let split_size = self.split.map_or_else(compute_equal_share, |split| round.count_grains(split));
        round.dry_workers().for_each(|worker| shares[worker] = split_size);
    }

    fn redistribute_running_work(&self, round: &Round<'_>, shares: &mut [u64]) {
        // Protected grains count as claimed, since neither can move.
        let protected_counts: Vec<_> = round.workers.iter().map(|load| self.count_protected(load)).collect();
        let members = self.select_members(round).into_iter().map(|worker| {
            let (load, count) = (round.workers[worker], protected_counts[worker]);
            (worker, Load { claimed: load.claimed + count, unclaimed: load.unclaimed - count, ..load })
        });
        if let Some(group) =
            RebalanceGroup::new(members, 0, round.handover_cost).and_then(RebalanceGroup::exclude_balanced_workers)
        {
            shares.iter_mut().zip(&protected_counts).for_each(|(share, count)| *share -= count);
            group.assign_shares(shares);
            shares.iter_mut().zip(protected_counts).for_each(|(share, count)| *share += count);
        }
    }

    /// Returns the busy workers that are not past sigma, and as many drained workers as keep `tau` above epsilon.
    ///
    /// In the paper each finisher starts a round of its own, and one that stops is not counted in later rounds.
    fn select_members(&self, round: &Round<'_>) -> Vec<usize> {
        let loads = round.workers;
        let is_eligible = |&worker: &usize| loads[worker].unclaimed > 0 && !self.is_past_sigma(&loads[worker]);
        let mut members: Vec<_> = (0..loads.len()).filter(is_eligible).collect();
        let grain_count: u64 = members.iter().map(|&worker| loads[worker].claimed + loads[worker].unclaimed).sum();
        let mut total_rate: f64 = members.iter().map(|&worker| loads[worker].rate).sum();
        members.extend(round.dry_workers().take_while(|&worker| {
            total_rate += loads[worker].rate;
            self.epsilon.is_none_or(|epsilon| grain_count as f64 / total_rate > epsilon)
        }));
        members
    }

    /// Returns the grains that a worker keeps whatever its share: those of its current segment, if it is below omega.
    fn count_protected(&self, load: &Load) -> u64 {
        let is_below_omega = load.progress.zip(self.omega).is_some_and(|(progress, omega)| progress < omega);
        if is_below_omega && !self.is_past_sigma(load) { load.unclaimed - load.queued } else { 0 }
    }

    /// Returns whether a worker is so far through its current segment that it neither gives nor receives grains.
    fn is_past_sigma(&self, load: &Load) -> bool {
        load.unclaimed > 0 && load.progress.zip(self.sigma).is_some_and(|(progress, sigma)| progress > sigma)
    }
}
