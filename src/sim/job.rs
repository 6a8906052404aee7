//! One simulated job: a real coordinator, and modelled workers that claim from it as threads would.
//!
//! The cluster passes its own time, named `cluster_time`. The coordinator's `now` counts from the job's arrival.

use std::ops::Range;
use std::sync::Arc;

use super::model::JobModel;
use super::policy::SimulatedPolicy;
use super::speculation::{AttemptResult, Speculator};
use crate::schedule::{ClaimSizer, Coordinator, CoordinatorConfig, Lease, Seconds, Slot, Trace};

/// Bounds the error of rounding shares to whole grains.
const MIN_GRAINS_PER_WORKER: u64 = 4096;
/// The number of claims that a worker makes in an ideal run. It bounds the time that a cut cannot reach.
const CLAIMS_PER_WORKER: f64 = 160.0;

/// The result of one job. Times count from its arrival.
pub(crate) struct JobOutcome {
    pub(crate) trace: Trace,
    /// Both attempts at each task that was executed speculatively.
    pub(crate) attempts: Vec<AttemptResult>,
    /// The time for which each worker occupied its core in the map phase.
    pub(crate) core_times: Vec<Seconds>,
}

/// Grains that a worker has claimed and not finished.
#[derive(Clone, Debug)]
struct PendingClaim {
    grains: Range<u64>,
    /// The startup or handover cost that precedes the grains.
    overhead: Seconds,
    /// The cluster time at which the core started on the claim.
    start_time: Option<Seconds>,
}

/// The state of one worker in one job.
#[derive(Clone, Debug)]
struct SimulatedWorker {
    lease: Option<Lease>,
    claim: Option<PendingClaim>,
    sizer: ClaimSizer,
    /// The end of the last finished claim.
    position: Option<u64>,
    core_time: Seconds,
    /// Whether another job has exclusive use of the core.
    is_blocked: bool,
}

impl SimulatedWorker {
    /// Removes the claim, whether finished or cancelled, and accounts for its time on the core.
    fn take_claim(&mut self, cluster_time: Seconds) -> Option<Range<u64>> {
        let claim = self.claim.take()?;
        self.core_time += claim.start_time.map_or(0.0, |start_time| cluster_time - start_time);
        Some(claim.grains)
    }
}

pub(super) struct SimulatedJob<'a> {
    model: &'a JobModel<'a>,
    policy: &'a SimulatedPolicy,
    coordinator: Coordinator,
    slots: Arc<[Slot]>,
    workers: Vec<SimulatedWorker>,
    grain_count: u64,
    claim_time: Seconds,
    speculator: Option<Speculator>,
    /// Set when the job finishes.
    trace: Option<Trace>,
    /// The workers whose claims have changed since the cluster last dispatched them.
    pub(super) dirty_workers: Vec<usize>,
}

impl<'a> SimulatedJob<'a> {
    pub(super) fn new(model: &'a JobModel<'a>, worker_count: usize, policy: &'a SimulatedPolicy) -> SimulatedJob<'a> {
        let file_count = model.file_count;
        let grain =
            1 << (model.input_bytes / (MIN_GRAINS_PER_WORKER * file_count.max(worker_count as u64))).max(1).ilog2();
        let grain_count = model.input_bytes.div_ceil(grain);
        let mut coordinator = Coordinator::new(CoordinatorConfig {
            policy: Arc::clone(&policy.base),
            dispatch_mode: policy.base.get_dispatch_mode(),
            workers: worker_count,
            grain,
            records_trace: true,
        });
        for file in 0..file_count {
            coordinator.release_grains(grain_count * file / file_count..grain_count * (file + 1) / file_count);
        }
        coordinator.close_input();
        let claim_time = model.ideal_time / CLAIMS_PER_WORKER;
        let sizer = ClaimSizer::new(claim_time);
        let worker =
            SimulatedWorker { lease: None, claim: None, sizer, position: None, core_time: 0.0, is_blocked: false };
        SimulatedJob {
            model,
            policy,
            slots: coordinator.get_slots(),
            coordinator,
            workers: vec![worker; worker_count],
            grain_count,
            claim_time,
            speculator: policy.speculation.map(|rule| Speculator::new(rule, worker_count, grain_count)),
            trace: None,
            dirty_workers: Vec::new(),
        }
    }

    pub(super) fn has_claim(&self, worker: usize) -> bool {
        self.workers[worker].claim.is_some()
    }

    pub(super) fn is_executing(&self, worker: usize) -> bool {
        self.workers[worker].claim.as_ref().is_some_and(|claim| claim.start_time.is_some())
    }

    pub(super) fn is_running(&self, cluster_time: Seconds) -> bool {
        self.model.arrival_time <= cluster_time && self.trace.is_none()
    }

    /// Sets whether another job has exclusive use of the worker's core. Returns whether this unblocked the worker.
    pub(super) fn set_blocked(&mut self, worker: usize, is_blocked: bool) -> bool {
        if is_blocked {
            self.coordinator.mark_not_started(worker);
        }
        std::mem::replace(&mut self.workers[worker].is_blocked, is_blocked) && !is_blocked
    }

    /// Starts the worker's pending claim, and returns the cluster time at which it ends.
    pub(super) fn start_claim(&mut self, worker: usize, cluster_time: Seconds) -> Seconds {
        let SimulatedWorker { claim, sizer, .. } = &mut self.workers[worker];
        let PendingClaim { grains, overhead, start_time } = claim.as_mut().expect("the worker has a claim");
        let [from, to] = [grains.start, grains.end].map(|grain| grain as f64 / self.grain_count as f64);
        let work_start = cluster_time + *overhead;
        let end_time = (self.model.compute_finish_time)(worker, work_start, from..to);
        sizer.record_claim(grains.end - grains.start, end_time - work_start);
        *start_time = Some(cluster_time);
        end_time
    }

    pub(super) fn finish_claim(&mut self, worker: usize, cluster_time: Seconds) {
        let now = cluster_time - self.model.arrival_time;
        let state = &mut self.workers[worker];
        let grains = state.take_claim(cluster_time).expect("the worker has a claim");
        state.position = Some(grains.end);
        if state.lease.is_some() {
            self.slots[worker].add_finished(grains.end - grains.start);
        }
        let loser = self.speculator.as_mut().and_then(|speculator| speculator.record_progress(worker, grains.end, now));
        if let Some(loser) = loser {
            // The coordinator does not know of copies, so a cancelled original must appear to have finished.
            if let Some(lease) = self.workers[loser].lease {
                self.slots[loser].claim_grains(lease, u64::MAX);
            }
            self.workers[loser].take_claim(cluster_time);
            self.assign_next_claim(loser, now);
        }
        self.assign_next_claim(worker, now);
        if !self.has_claim(worker) {
            self.poll_coordinator(cluster_time);
        }
    }

    /// Handles the coordinator's timer, and returns the delay until the next tick unless the job has finished.
    /// `slowdown` is the number of jobs that share each core.
    pub(super) fn handle_tick(&mut self, cluster_time: Seconds, slowdown: usize) -> Option<Seconds> {
        // A live run measures the handover cost in wall time, which includes the time slices of other jobs.
        let startup_cost = f64::from(self.policy.starts_task_per_segment) * self.model.startup_cost;
        let handover_cost = (startup_cost + self.model.handover_cost) * slowdown as f64;
        self.coordinator.set_handover_cost(handover_cost);
        let now = cluster_time - self.model.arrival_time;
        if handover_cost > 0.0 {
            self.coordinator.plan_ahead(now)
        } else {
            self.coordinator.sample_rates(now)
        }
        self.poll_coordinator(cluster_time);
        if let Some(speculator) = &mut self.speculator {
            for (worker, grains) in speculator.start_copies(now, |worker| !self.workers[worker].is_blocked) {
                self.begin_segment(worker, grains.start..grains.start + 1);
            }
        }
        // The interval grows with the elapsed time, so a long stall takes a logarithmic number of ticks. The last term
        // keeps it above the resolution of a float.
        self.trace.is_none().then_some(self.claim_time.max(now / CLAIMS_PER_WORKER).max(cluster_time * 1e-12))
    }

    /// Runs a rebalance round if one is needed, assigns work to idle workers, and detects the end of the job.
    pub(super) fn poll_coordinator(&mut self, cluster_time: Seconds) {
        if !self.is_running(cluster_time) || self.workers.iter().all(|state| state.is_blocked) {
            return;
        }
        let now = cluster_time - self.model.arrival_time;
        if self.coordinator.needs_rebalance() {
            self.coordinator.rebalance(now);
        }
        // An idle worker takes over the queue of a blocked one.
        let has_blocked_queue = (0..self.workers.len())
            .any(|worker| self.workers[worker].is_blocked && self.coordinator.has_work_for(worker));
        for worker in 0..self.workers.len() {
            let is_idle = !self.has_claim(worker) && !self.workers[worker].is_blocked;
            if is_idle && (has_blocked_queue || self.coordinator.has_work_for(worker)) {
                self.assign_next_claim(worker, now);
            }
        }
        if self.coordinator.is_finished() {
            self.trace = Some(self.coordinator.take_trace(now));
        }
    }

    pub(super) fn into_outcome(self) -> JobOutcome {
        let mut trace = self.trace.expect("the event queue is empty only when every job has finished");
        trace.policy = self.policy.to_string();
        trace.merge_time = self.model.merge_time;
        JobOutcome {
            trace,
            attempts: self.speculator.map_or_else(Vec::new, Speculator::into_results),
            core_times: self.workers.iter().map(|state| state.core_time).collect(),
        }
    }

    /// Takes the worker's next claim from its speculative copy, its slot, or a new segment, if there is one.
    fn assign_next_claim(&mut self, worker: usize, now: Seconds) {
        self.dirty_workers.push(worker);
        let (state, slot) = (&mut self.workers[worker], &self.slots[worker]);
        let claim_from_slot = |state: &SimulatedWorker| {
            slot.claim_grains(state.lease?, state.sizer.get_claim_size(slot.count_unclaimed()))
        };
        let next_grains = match self.speculator.as_ref().and_then(|speculator| speculator.get_copy_remainder(worker)) {
            Some(Range { start, end }) => Some(start..end.min(start + state.sizer.get_claim_size(end - start))),
            None => claim_from_slot(state),
        };
        if let Some(grains) = next_grains {
            state.claim = Some(PendingClaim { grains, overhead: 0.0, start_time: None });
            return;
        }
        state.lease = self.coordinator.install_next_segment(worker, now);
        let segment_len = slot.count_unclaimed();
        if let Some(grains) = claim_from_slot(state) {
            if let Some(speculator) = &mut self.speculator {
                speculator.register_task(worker, grains.start..grains.start + segment_len, now);
            }
            self.begin_segment(worker, grains);
        }
    }

    /// Gives the worker the first claim of a segment, with the startup and handover costs that apply.
    fn begin_segment(&mut self, worker: usize, grains: Range<u64>) {
        let state = &mut self.workers[worker];
        let starts_task = self.policy.starts_task_per_segment || state.position.is_none();
        let is_handover = state.position.is_some_and(|position| position != grains.start);
        let overhead =
            f64::from(starts_task) * self.model.startup_cost + f64::from(is_handover) * self.model.handover_cost;
        state.claim = Some(PendingClaim { grains, overhead, start_time: None });
        self.dirty_workers.push(worker);
    }
}
