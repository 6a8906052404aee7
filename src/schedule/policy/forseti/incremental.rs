//! Rebalancing for expensive handovers.
//!
//! Moving every worker to its share at once splits the tails into many segments, each of which costs a handover, and it
//! commits to rates that may change before those segments start. Here a worker receives one contiguous tail at a time,
//! from the worker that would finish last.
//!
//! One tail seldom brings both workers to `tau`, so one of them needs another handover later. A handover costs a slow
//! worker fewer grains than a fast one. A faster recipient therefore takes its whole share, even if the donor is left
//! with less than its own and must then take a tail itself.

use std::collections::BinaryHeap;

use crate::schedule::round::{Load, Round};
use crate::schedule::time::Seconds;

/// A recipient with this multiple of the donor's rate is faster by more than drift explains.
const MIN_FASTER_RATIO: f64 = 1.5;
/// Cores seldom differ by more than this factor, so a higher ratio of rates indicates that the input's cost varies.
const MAX_RATE_RATIO: f64 = 6.0;
/// A recent rate that differs from the worker's mean rate by this factor also indicates that the input's cost varies.
const MIN_RATE_CHANGE_FACTOR: f64 = 1.75;
/// Once this many workers have had such a change, no recent rate is taken as a measure of a worker's speed.
const MIN_WIDESPREAD_CHANGE_COUNT: usize = 3;
/// A cut must shorten the donor's time by this fraction of a handover, to allow for errors in the rates.
const MIN_GAIN_FRACTION: f64 = 0.05;
/// A tail is reserved only if the recipient's deficit is this multiple of the donor's excess: about two tails or more.
const MIN_RESERVED_DEFICIT_RATIO: f64 = 1.75;
/// A tail is reserved only by rates that were measured for the duration of this many handovers.
const MIN_MEASURED_HANDOVERS: f64 = 4.0;

/// The values that determine the size of each tail in one round.
pub(super) struct TailPlanner<'a> {
    round: &'a Round<'a>,
    tau: Seconds,
    /// The number of workers whose rate has changed by `MIN_RATE_CHANGE_FACTOR`.
    rate_change_count: usize,
}

impl<'a> TailPlanner<'a> {
    pub(super) fn new(round: &'a Round<'a>, tau: Seconds) -> TailPlanner<'a> {
        let has_changed =
            |load: &&Load| load.rate.max(load.mean_rate) > MIN_RATE_CHANGE_FACTOR * load.rate.min(load.mean_rate);
        TailPlanner { round, tau, rate_change_count: round.workers.iter().filter(has_changed).count() }
    }

    /// Gives a tail to each drained worker.
    pub(super) fn assign_tails(&self, shares: &mut [u64]) {
        self.move_tails(self.round.dry_workers().collect(), Self::compute_tail, shares);
    }

    /// Queues a tail for each busy worker that would otherwise need several.
    ///
    /// By the time that a fast worker is drained, the slow ones have too little left to give it its share in one tail.
    /// Cutting them earlier moves handovers from the fast worker to them.
    pub(super) fn reserve_tails(&self, shares: &mut [u64]) {
        if self.rate_change_count == 0 {
            let has_deficit = |&worker: &usize| self.compute_deficit(&self.round.workers[worker]) > 0.0;
            self.move_tails((0..shares.len()).filter(has_deficit).collect(), Self::compute_reserved_tail, shares);
        }
    }

    /// Gives each of `recipients`, fastest first, `compute_size(donor, recipient)` grains of the last worker to finish.
    fn move_tails(&self, mut recipients: Vec<usize>, compute_size: fn(&Self, &Load, &Load) -> f64, shares: &mut [u64]) {
        let loads = self.round.workers;
        // The bits of non-negative floats have the same order as the floats.
        let create_entry = |worker: usize, unclaimed: u64| {
            let load = Load { unclaimed, ..loads[worker] };
            (unclaimed as f64 >= self.compute_min_tail(&load)).then(|| (load.estimate_time_left().to_bits(), worker))
        };
        let mut donors: BinaryHeap<_> =
            (0..loads.len()).filter_map(|worker| create_entry(worker, shares[worker])).collect();
        recipients.sort_by(|&a, &b| loads[b].rate.total_cmp(&loads[a].rate));
        for recipient in recipients {
            let Some(&(_, donor)) = donors.peek() else { break };
            let donor_load = Load { unclaimed: shares[donor], ..loads[donor] };
            // Rounding up must not make the recipient finish later than the donor would have.
            let max_tail = (self.compute_lead_time(&donor_load, &loads[recipient]) * loads[recipient].rate).floor();
            let tail = compute_size(self, &donor_load, &loads[recipient]).round().min(max_tail);
            if tail >= self.compute_min_tail(&donor_load) {
                let tail = (tail as u64).min(shares[donor]);
                shares[donor] -= tail;
                shares[recipient] += tail;
                donors.pop();
                donors.extend(create_entry(donor, shares[donor]));
            }
        }
    }

    fn compute_tail(&self, donor: &Load, recipient: &Load) -> f64 {
        let rate_ratio = recipient.rate / donor.rate;
        // The tail with which both finish together, if the recipient is `speed_ratio` times as fast on those grains.
        let compute_balanced_tail = |speed_ratio: f64| {
            self.compute_lead_time(donor, recipient) * donor.rate * speed_ratio / (1.0 + speed_ratio)
        };
        if self.rate_change_count > 0 || rate_ratio > MAX_RATE_RATIO {
            // The rates may reflect the input rather than the workers, so the donor keeps at least its share. The
            // square root is the geometric mean of the ratio of the mean rates and that of equal workers.
            let is_widespread = self.rate_change_count >= MIN_WIDESPREAD_CHANGE_COUNT;
            let speed_ratio = if is_widespread { (recipient.mean_rate / donor.mean_rate).sqrt() } else { rate_ratio };
            return compute_balanced_tail(speed_ratio.min(MAX_RATE_RATIO)).min(self.compute_excess(donor));
        }
        let (deficit, balanced_tail) = (self.compute_deficit(recipient), compute_balanced_tail(rate_ratio));
        if rate_ratio > MIN_FASTER_RATIO && deficit > balanced_tail {
            deficit
        } else {
            // Among many recipients, every deficit can be below the minimum tail although a cut would gain much.
            deficit.max(self.compute_min_tail(donor)).min(balanced_tail)
        }
    }

    fn compute_reserved_tail(&self, donor: &Load, recipient: &Load) -> f64 {
        let handover_cost = self.round.handover_cost;
        let is_measured = |load: &Load| load.finished as f64 / load.mean_rate >= MIN_MEASURED_HANDOVERS * handover_cost;
        let (deficit, excess) = (self.compute_deficit(recipient), self.compute_excess(donor));
        let is_faster = (MIN_FASTER_RATIO..=MAX_RATE_RATIO).contains(&(recipient.rate / donor.rate));
        let is_donor_late = donor.delay == 0.0 && excess > donor.rate * handover_cost;
        let saves_handover = is_faster && is_donor_late && deficit > MIN_RESERVED_DEFICIT_RATIO * excess;
        if saves_handover && is_measured(donor) && is_measured(recipient) { deficit } else { 0.0 }
    }

    /// Returns the number of grains that `recipient` could process after a handover and before `tau`.
    fn compute_deficit(&self, recipient: &Load) -> f64 {
        (self.tau - recipient.estimate_time_left() - self.round.handover_cost) * recipient.rate
    }

    /// Returns the number of grains that `donor` would process after `tau`.
    fn compute_excess(&self, donor: &Load) -> f64 {
        (donor.estimate_time_left() - self.tau) * donor.rate
    }

    /// Returns how long before the end of `donor` the `recipient` could start on a tail.
    fn compute_lead_time(&self, donor: &Load, recipient: &Load) -> Seconds {
        donor.estimate_time_left() - recipient.estimate_time_left() - self.round.handover_cost
    }

    /// Returns the fewest grains that are worth cutting from `donor`, which is at least 1.
    fn compute_min_tail(&self, donor: &Load) -> f64 {
        (MIN_GAIN_FRACTION * self.round.handover_cost * donor.rate).floor() + 1.0
    }
}
