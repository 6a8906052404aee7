//! The state behind a run's lock: the coordinator, and which workers have a thread.
//!
//! A worker becomes idle and is woken under the same lock that assigns its work. An operation that can assign work is
//! followed by [`RunState::take_wakeups`] in the same critical section, so a worker with queued work is never left
//! idle. Each idle worker is listed once, and workers without work are not woken.

use std::ops::Range;

use super::clock::Clock;
use crate::schedule::{Coordinator, CoordinatorConfig, Lease, Seconds};

/// Rounds that take longer than this are spaced out, because each of many workers can trigger one.
const MAX_UNLIMITED_ROUND_TIME: Seconds = 20e-6;
/// The pause after such a round, as a multiple of its duration.
const ROUND_PAUSE_FACTOR: f64 = 4.0;
/// A round that took longer than this was probably descheduled.
const MAX_ROUND_TIME: Seconds = 1e-3;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum WorkerStatus {
    /// No thread has joined as this worker, and none will be requested when it is assigned work.
    Absent,
    /// The worker has no work. It must be woken when it is assigned some.
    Idle,
    /// The worker has been woken, and has not yet asked for a segment.
    Woken,
    Working,
}

/// The result of asking for a segment.
#[derive(Debug)]
pub(super) enum WorkerAction {
    /// Process this first claim, and then claim more with the lease.
    Process(Lease, Range<u64>),
    /// There is no work now.
    Wait,
    /// The run is finished.
    Exit,
}

pub(super) struct RunState {
    pub(super) coordinator: Coordinator,
    statuses: Vec<WorkerStatus>,
    idle_count: usize,
    /// Whether execution has begun. Rounds wait for it, so that the first one sees every file.
    is_started: bool,
    /// Whether a thread has panicked, so that its claim will never be finished.
    pub(super) is_aborted: bool,
    /// Whether a round or a release may have assigned work since the last `take_wakeups`.
    has_new_work: bool,
    /// The latest handover cost that the work reported.
    pub(super) work_handover_cost: Seconds,
    /// The duration of the fastest round, which is the engine's own part of the handover cost.
    min_round_time: Option<Seconds>,
    next_round_time: Seconds,
    pub(super) round_count: u64,
}

impl RunState {
    pub(super) fn new(config: CoordinatorConfig) -> RunState {
        RunState {
            statuses: vec![WorkerStatus::Absent; config.workers],
            coordinator: Coordinator::new(config),
            idle_count: 0,
            is_started: false,
            is_aborted: false,
            has_new_work: false,
            work_handover_cost: 0.0,
            min_round_time: None,
            next_round_time: 0.0,
            round_count: 0,
        }
    }

    /// Begins a run in which every worker is woken when it is assigned work.
    pub(super) fn start_with_idle_workers(&mut self) {
        self.statuses.fill(WorkerStatus::Idle);
        (self.idle_count, self.is_started, self.has_new_work) = (self.statuses.len(), true, true);
    }

    /// Begins a run in which any worker other than `caller` may never join.
    pub(super) fn start_with_caller(&mut self, caller: usize) {
        (0..self.statuses.len()).filter(|&worker| worker != caller).for_each(|worker| {
            self.coordinator.mark_not_started(worker);
        });
        self.is_started = true;
    }

    pub(super) fn get_status(&self, worker: usize) -> WorkerStatus {
        self.statuses[worker]
    }

    pub(super) fn count_idle(&self) -> usize {
        self.idle_count
    }

    pub(super) fn are_all_idle(&self) -> bool {
        self.idle_count == self.statuses.len()
    }

    pub(super) fn is_finished(&self) -> bool {
        self.is_aborted || self.coordinator.is_finished()
    }

    pub(super) fn release_grains(&mut self, grains: Range<u64>, clock: Clock) {
        self.coordinator.release_grains(grains);
        self.has_new_work = true;
        self.rebalance_if_needed(clock);
    }

    /// Installs the next segment of `worker`, whose slot is empty, and calls `claim` to make the first claim on it.
    ///
    /// If no segment is queued, the worker runs the round itself, because the coordinator thread may be starved or
    /// blocked on output. Claiming under the lock keeps a policy from moving work forever while none is processed.
    pub(super) fn acquire_segment(
        &mut self,
        worker: usize,
        clock: Clock,
        claim: impl FnOnce(Lease) -> Range<u64>,
    ) -> WorkerAction {
        let mut lease = self.coordinator.install_next_segment(worker, clock.get_time());
        if lease.is_none() && self.rebalance_if_needed(clock) {
            lease = self.coordinator.install_next_segment(worker, clock.get_time());
        }
        let (status, action) = match lease {
            Some(lease) => (WorkerStatus::Working, WorkerAction::Process(lease, claim(lease))),
            None if self.is_finished() => (WorkerStatus::Absent, WorkerAction::Exit),
            None => (WorkerStatus::Idle, WorkerAction::Wait),
        };
        self.set_status(worker, status);
        action
    }

    /// Runs a rebalance round if one could move work, and returns whether it did so.
    pub(super) fn rebalance_if_needed(&mut self, clock: Clock) -> bool {
        if !self.is_started || self.is_aborted || !self.coordinator.needs_rebalance() {
            return false;
        }
        let start = clock.get_time();
        if start < self.next_round_time && self.idle_count + 1 < self.statuses.len() && self.round_count > 1 {
            return false;
        }
        self.update_handover_cost();
        self.coordinator.rebalance(start);
        let duration = clock.get_time() - start;
        self.min_round_time = Some(duration.min(self.min_round_time.unwrap_or(MAX_ROUND_TIME)));
        if duration > MAX_UNLIMITED_ROUND_TIME {
            self.next_round_time = start + duration + ROUND_PAUSE_FACTOR * duration.min(MAX_ROUND_TIME);
        }
        self.round_count += 1;
        self.has_new_work = true;
        true
    }

    /// Samples the rates. If the work has a handover cost, the policy may also cut before a worker is drained.
    pub(super) fn plan_ahead(&mut self, clock: Clock) {
        if self.work_handover_cost > 0.0 {
            self.update_handover_cost();
            self.coordinator.plan_ahead(clock.get_time());
        } else {
            self.coordinator.sample_rates(clock.get_time());
        }
    }

    /// Returns the idle workers that have work, or all of them once the run is finished. The caller must wake them.
    pub(super) fn take_wakeups(&mut self) -> Vec<usize> {
        let is_finished = self.is_finished();
        if !(std::mem::take(&mut self.has_new_work) || is_finished) || self.idle_count == 0 {
            return Vec::new();
        }
        let workers: Vec<_> = (0..self.statuses.len())
            .filter(|&worker| self.statuses[worker] == WorkerStatus::Idle)
            .filter(|&worker| is_finished || self.coordinator.has_work_for(worker))
            .collect();
        workers.iter().for_each(|&worker| self.set_status(worker, WorkerStatus::Woken));
        workers
    }

    fn update_handover_cost(&mut self) {
        self.coordinator.set_handover_cost(self.work_handover_cost + self.min_round_time.unwrap_or(0.0));
    }

    fn set_status(&mut self, worker: usize, status: WorkerStatus) {
        self.idle_count -= usize::from(self.statuses[worker] == WorkerStatus::Idle);
        self.idle_count += usize::from(status == WorkerStatus::Idle);
        self.statuses[worker] = status;
    }
}
