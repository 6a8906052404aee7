//! The state machine that owns every grain that no worker has claimed.
//!
//! A released grain is in exactly one state: unassigned, queued, in a slot, claimed, or abandoned. A policy only returns
//! grain counts, which are clamped here, so a faulty policy can waste time but cannot lose work, repeat it or hang a run.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Range;
use std::sync::Arc;

use super::round::{DispatchMode, Load, Policy, Round, count_grains};
use super::segment::{Segment, SegmentSet};
use super::slot::{Lease, Slot};
use super::time::Seconds;
use super::trace::{Cut, ProcessedSegment, Trace, WorkerTrace};
use super::worker_state::WorkerScheduleState;

/// Splits are listed in advance, so the split size grows to keep their number within this limit.
const MAX_SPLIT_COUNT: u64 = 1 << 20;
/// A worker is a straggler if its rate is below this fraction of an idle worker's.
const STRAGGLER_RATE_FRACTION: f64 = 0.7;

/// The settings that are fixed for a run.
#[derive(Clone)]
pub(crate) struct CoordinatorConfig {
    pub(crate) policy: Arc<dyn Policy>,
    /// The policy's dispatch mode. It is queried once, so that the coordinator and its driver agree.
    pub(crate) dispatch_mode: DispatchMode,
    /// The number of workers.
    pub(crate) workers: usize,
    /// The number of bytes in a grain, which policies need to convert their sizes.
    pub(crate) grain: u64,
    /// Whether to record each segment and cut. Without them, an endless stream runs in bounded memory.
    pub(crate) records_trace: bool,
}

/// Assigns grains to workers. The caller supplies the time, and a lock if there are threads.
pub(crate) struct Coordinator {
    config: CoordinatorConfig,
    slots: Arc<[Slot]>,
    workers: Vec<WorkerScheduleState>,
    /// The number of workers whose `is_absent` is set.
    absent_count: usize,
    unassigned: SegmentSet,
    /// For [`DispatchMode::Splits`]: the length and start of each unassigned split.
    splits: BinaryHeap<(u64, Reverse<u64>)>,
    released: SegmentSet,
    /// The grains that were processed or abandoned. At the end it must equal `released`.
    completed: SegmentSet,
    is_input_closed: bool,
    stop_limit: u64,
    handover_cost: Seconds,
    trace: Trace,
}

impl Coordinator {
    pub(crate) fn new(config: CoordinatorConfig) -> Coordinator {
        let traced_count = if config.records_trace { config.workers } else { 0 };
        Coordinator {
            slots: (0..config.workers).map(|_| Slot::default()).collect(),
            workers: (0..config.workers).map(|_| WorkerScheduleState::default()).collect(),
            absent_count: 0,
            unassigned: SegmentSet::default(),
            splits: BinaryHeap::new(),
            released: SegmentSet::default(),
            completed: SegmentSet::default(),
            is_input_closed: false,
            stop_limit: u64::MAX,
            handover_cost: 0.0,
            trace: Trace {
                grain: config.grain,
                workers: vec![WorkerTrace::default(); traced_count],
                ..Trace::default()
            },
            config,
        }
    }

    /// Returns the slots, from which workers claim without a lock.
    pub(crate) fn get_slots(&self) -> Arc<[Slot]> {
        Arc::clone(&self.slots)
    }

    /// Adds input: a file, or a block of a stream. Ranges may arrive in any order, and with gaps between them.
    pub(crate) fn release_grains(&mut self, grains: Range<u64>) {
        if let DispatchMode::Splits { size } = self.config.dispatch_mode {
            let size = count_grains(size, self.config.grain).max((grains.end - grains.start) / MAX_SPLIT_COUNT);
            let mut start = grains.start;
            while start < grains.end {
                let len = if grains.end - start > size.saturating_add(size / 10) { size } else { grains.end - start };
                self.splits.push((len, Reverse(start)));
                start += len;
            }
        }
        self.released.insert(Segment::new(grains.clone()));
        self.unassigned.insert(Segment::new(grains));
        self.unassigned.move_tail(self.stop_limit, &mut self.completed);
    }

    /// Declares that no more grains will be released.
    pub(crate) fn close_input(&mut self) {
        self.is_input_closed = true;
    }

    pub(crate) fn is_input_closed(&self) -> bool {
        self.is_input_closed
    }

    /// Abandons the unclaimed grains at or above `limit`. Every grain below it is still processed.
    pub(crate) fn stop_at(&mut self, limit: u64) {
        self.stop_limit = self.stop_limit.min(limit);
        self.unassigned.move_tail(self.stop_limit, &mut self.completed);
        for (state, slot) in self.workers.iter_mut().zip(self.slots.iter()) {
            state.cut_from_limit(slot, self.stop_limit, &mut self.completed);
        }
    }

    /// Declares that `worker` may never join. Until it does, any drained worker takes over its queue.
    pub(crate) fn mark_not_started(&mut self, worker: usize) {
        self.absent_count += usize::from(!std::mem::replace(&mut self.workers[worker].is_absent, true));
    }

    /// Sets the time that a worker loses by starting a segment that does not follow its previous one.
    pub(crate) fn set_handover_cost(&mut self, handover_cost: Seconds) {
        self.handover_cost = handover_cost;
    }

    /// Installs the next segment of a worker that has processed its whole slot. If there is none,
    /// [`rebalance`](Self::rebalance) may assign one.
    pub(crate) fn install_next_segment(&mut self, worker: usize, now: Seconds) -> Option<Lease> {
        let (state, slot) = (&mut self.workers[worker], &self.slots[worker]);
        state.sample_rate(slot, now);
        state.estimator.record_heartbeat(self.handover_cost);
        self.absent_count -= usize::from(std::mem::take(&mut state.is_absent));
        if let Some(segment) = state.complete_segment(slot, now) {
            self.record_processed(worker, segment);
        }
        if self.workers[worker].queue.is_empty() {
            self.refill_queue(worker);
        }
        self.workers[worker].install_segment(&self.slots[worker], now, self.handover_cost)
    }

    /// Returns the last `grain_count` grains of the worker's claim, which it has not started, to its slot.
    pub(crate) fn return_unstarted(&mut self, worker: usize, grain_count: u64) {
        self.slots[worker].unclaim_grains(grain_count);
        self.workers[worker].cut_from_limit(&self.slots[worker], self.stop_limit, &mut self.completed);
    }

    /// Takes the first unassigned grains for an external scheduler, which must
    /// [record](Self::record_processed) all of them.
    pub(crate) fn take_unassigned(&mut self) -> Option<Range<u64>> {
        self.unassigned.take_first(u64::from(u32::MAX)).map(|segment| segment.get_range())
    }

    /// Adds a processed segment to the completed set and to the trace.
    pub(crate) fn record_processed(&mut self, worker: usize, segment: ProcessedSegment) {
        self.completed.insert(Segment::new(segment.grains.clone()));
        if self.config.records_trace && !segment.grains.is_empty() {
            self.trace.workers[worker].segments.push(segment);
        }
    }

    /// Samples every worker's progress. Periodic calls keep the rates recent.
    pub(crate) fn sample_rates(&mut self, now: Seconds) {
        for (state, slot) in self.workers.iter_mut().zip(self.slots.iter()) {
            state.sample_rate(slot, now);
        }
    }

    /// Returns whether a round could move work: some worker is drained, and unclaimed grains remain.
    pub(crate) fn needs_rebalance(&self) -> bool {
        self.config.dispatch_mode == DispatchMode::Planned
            && self.count_unclaimed_per_worker().any(|count| count == 0)
            && self.has_unclaimed()
    }

    /// Runs a round: gets each worker's share from the policy, cuts the workers above theirs, and fills those below.
    pub(crate) fn rebalance(&mut self, now: Seconds) {
        self.sample_rates(now);
        self.run_round(now, |policy, round, shares| policy.plan(round, shares));
        // A policy may withhold grains, but not while every worker is idle.
        if self.workers.iter().all(WorkerScheduleState::is_idle) {
            self.unassigned.move_tail(0, &mut self.workers[0].queue);
        }
    }

    /// Samples the rates, and runs a round of [`Policy::plan_ahead`] if no worker is drained. That round gives no work
    /// to an idle worker, so nobody needs waking.
    pub(crate) fn plan_ahead(&mut self, now: Seconds) {
        self.sample_rates(now);
        if self.config.dispatch_mode == DispatchMode::Planned
            && self.is_input_closed
            && self.count_unclaimed_per_worker().all(|count| count > 0)
        {
            self.run_round(now, |policy, round, shares| policy.plan_ahead(round, shares));
        }
    }

    /// Returns whether [`install_next_segment`](Self::install_next_segment) would succeed for `worker` without a round.
    pub(crate) fn has_work_for(&self, worker: usize) -> bool {
        !self.workers[worker].queue.is_empty()
            || self.config.dispatch_mode != DispatchMode::Planned && !self.unassigned.is_empty()
    }

    /// Returns whether any released grain is neither claimed nor abandoned.
    pub(crate) fn has_unclaimed(&self) -> bool {
        !self.unassigned.is_empty() || self.count_unclaimed_per_worker().any(|count| count > 0)
    }

    /// Returns the workers that are clearly slower than `idle_worker` and hold the last claims of the run.
    pub(crate) fn find_stragglers(&mut self, idle_worker: usize, now: Seconds) -> Vec<usize> {
        if !self.is_input_closed || self.has_unclaimed() {
            return Vec::new();
        }
        self.sample_rates(now);
        let loads = self.get_loads();
        let max_rate = loads[idle_worker].rate * STRAGGLER_RATE_FRACTION;
        (0..loads.len()).filter(|&worker| loads[worker].claimed > 0 && loads[worker].rate < max_rate).collect()
    }

    /// Returns the worker that has processed the most grains.
    pub(crate) fn find_fastest_worker(&self) -> usize {
        (0..self.slots.len()).max_by_key(|&worker| self.slots[worker].count_finished()).unwrap_or(0)
    }

    /// Returns whether the input is closed and every grain is processed or abandoned.
    pub(crate) fn is_finished(&self) -> bool {
        (self.is_input_closed || self.stop_limit == 0) && self.completed.len() >= self.released.len()
    }

    /// Returns the trace of a [finished](Self::is_finished) run.
    ///
    /// # Panics
    /// If the processed and abandoned grains are not exactly the released grains.
    pub(crate) fn take_trace(&mut self, now: Seconds) -> Trace {
        assert_eq!(self.completed, self.released, "the completed grains differ from the released grains");
        let policy = if self.config.records_trace { self.config.policy.to_string() } else { String::new() };
        Trace { policy, map_time: now, ..std::mem::take(&mut self.trace) }
    }

    fn count_unclaimed_per_worker(&self) -> impl Iterator<Item = u64> {
        self.workers.iter().zip(self.slots.iter()).map(|(state, slot)| state.count_unclaimed(slot))
    }

    /// Fills the worker's empty queue if that is possible without a round.
    fn refill_queue(&mut self, worker: usize) {
        let segment = match self.config.dispatch_mode {
            DispatchMode::Cursor { size } => self.unassigned.take_first(count_grains(size, self.config.grain)),
            DispatchMode::Splits { .. } => std::iter::from_fn(|| self.splits.pop())
                .find_map(|(len, Reverse(start))| self.unassigned.take_at(start, len)),
            DispatchMode::Planned | DispatchMode::Rayon => None,
        };
        if let Some(segment) = segment {
            self.workers[worker].queue.insert(segment);
        } else if self.absent_count > 0
            && let Some(absent) = self.workers.iter_mut().find(|state| state.is_absent && !state.is_idle())
        {
            self.workers[worker].queue = std::mem::take(&mut absent.queue);
        }
    }

    fn get_loads(&self) -> Vec<Load> {
        let measured_rates = || self.workers.iter().filter_map(|state| state.estimator.get_rate());
        let mean_rate = match measured_rates().count() {
            0 => 1.0,
            count => measured_rates().sum::<f64>() / count as f64,
        };
        self.workers
            .iter()
            .zip(self.slots.iter())
            .map(|(state, slot)| state.get_load(slot, mean_rate, self.handover_cost))
            .collect()
    }

    fn run_round(&mut self, now: Seconds, plan: fn(&dyn Policy, &Round<'_>, &mut [u64])) {
        let loads = self.get_loads();
        let mut shares: Vec<_> = loads.iter().map(|load| load.unclaimed).collect();
        let round = Round {
            workers: &loads,
            unassigned: self.unassigned.len(),
            grain: self.config.grain,
            handover_cost: self.handover_cost,
        };
        plan(&*self.config.policy, &round, &mut shares);
        let has_cut = self.cut_to_shares(&loads, &shares, now);
        self.trace.rounds += u64::from(has_cut);
        self.fill_to_shares(&loads, &shares, has_cut);
    }

    /// Cuts each worker that is above its share, and returns whether any grain was cut.
    fn cut_to_shares(&mut self, loads: &[Load], shares: &[u64], now: Seconds) -> bool {
        let old_unassigned_count = self.unassigned.len();
        for (worker, state) in self.workers.iter_mut().enumerate() {
            // The owner keeps claiming meanwhile, so the cut may return fewer grains than this.
            let excess = loads[worker].unclaimed.saturating_sub(shares[worker]);
            let grains = state.cut_unclaimed(&self.slots[worker], excess, &mut self.unassigned);
            if self.config.records_trace && grains > 0 {
                self.trace.cuts.push(Cut { time: now, worker, grains });
            }
        }
        self.unassigned.len() > old_unassigned_count
    }

    fn fill_to_shares(&mut self, loads: &[Load], shares: &[u64], has_cut: bool) {
        let mut deficits: Vec<_> =
            shares.iter().zip(loads).map(|(share, load)| share.saturating_sub(load.unclaimed)).collect();
        for (worker, deficit) in deficits.iter_mut().enumerate() {
            *deficit -= self.extend_contiguously(worker, *deficit);
        }
        if has_cut && self.unassigned.iter_ranges().len() > 1 {
            return self.fill_by_best_fit(loads, &deficits);
        }
        for (state, mut deficit) in self.workers.iter_mut().zip(deficits) {
            while let Some(segment) = self.unassigned.take_first(deficit) {
                deficit -= segment.len();
                state.queue.insert(segment);
            }
        }
    }

    /// Assigns up to `max_count` grains that follow the worker's own, and so cost no handover. Returns their count.
    fn extend_contiguously(&mut self, worker: usize, max_count: u64) -> u64 {
        let state = &mut self.workers[worker];
        let end = state.get_end(&self.slots[worker]);
        let Some(segment) = end.and_then(|end| self.unassigned.take_at(end, max_count)) else { return 0 };
        let grain_count = segment.len();
        state.queue.insert(segment);
        grain_count
    }

    /// Fills the largest deficit first, each from the smallest segment that covers it, because every further segment
    /// costs its worker a handover. A remainder that takes less time than that goes to the worker whose grains it follows.
    fn fill_by_best_fit(&mut self, loads: &[Load], deficits: &[u64]) {
        let mut segments: BTreeSet<_> =
            self.unassigned.iter_ranges().map(|grains| (grains.end - grains.start, grains.start)).collect();
        let mut recipients: Vec<_> = deficits.iter().copied().enumerate().filter(|&(_, deficit)| deficit > 0).collect();
        recipients.sort_by_key(|&(_, deficit)| Reverse(deficit));
        let mut skipped_count = 0;
        for (worker, mut deficit) in recipients {
            while let Some(&(len, start)) = segments.range((deficit, 0)..).next().or(segments.last())
                && let Some(segment) = self.unassigned.take_at(start, deficit)
            {
                segments.remove(&(len, start));
                segments.extend((segment.len() < len).then(|| (len - segment.len(), start + segment.len())));
                deficit -= segment.len();
                self.workers[worker].queue.insert(segment);
                if (deficit as f64) < loads[worker].rate * self.handover_cost {
                    skipped_count = deficit.saturating_add(skipped_count);
                    break;
                }
            }
        }
        for worker in 0..loads.len() {
            skipped_count -= self.extend_contiguously(worker, skipped_count);
        }
    }
}
