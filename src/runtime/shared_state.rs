//! What the threads of one run share: the [`RunState`] behind its lock, and the signals between the threads.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use crossbeam::utils::CachePadded;
use parking_lot::Mutex;

use super::clock::Clock;
use super::pool::TaskHandle;
use super::run_state::{RunState, WorkerAction, WorkerStatus};
use crate::schedule::{CoordinatorConfig, Seconds, Slot};

/// The maximum time between two polls of the coordinator thread.
pub(super) const COORDINATOR_POLL_INTERVAL: Seconds = 0.01;
/// The minimum time before a round is retried for an idle worker.
const MIN_RETRY_DELAY: Seconds = 100e-6;
/// The minimum time between two rounds that preempt every claim.
const MIN_PREEMPT_INTERVAL: Seconds = 500e-6;

/// Returns how long to wait before retrying something that has failed for `elapsed`: an exponential backoff.
pub(super) fn compute_retry_delay(elapsed: Seconds) -> Duration {
    Duration::from_secs_f64((elapsed / 4.0).clamp(MIN_RETRY_DELAY, COORDINATOR_POLL_INTERVAL))
}

/// A flag that one thread parks on and others set.
#[derive(Default)]
pub(super) struct Signal {
    is_set: AtomicBool,
    thread: OnceLock<Thread>,
}

impl Signal {
    /// Makes the calling thread the one that `notify` unparks.
    pub(super) fn register_thread(&self) {
        self.thread.get_or_init(thread::current);
    }

    pub(super) fn notify(&self) {
        if !self.is_set.swap(true, AcqRel) {
            self.thread.get().map(Thread::unpark);
        }
    }

    pub(super) fn is_set(&self) -> bool {
        self.is_set.load(Relaxed)
    }

    pub(super) fn clear(&self) {
        self.is_set.swap(false, AcqRel);
    }

    /// Parks until the flag is set, for at most `timeout`, and clears it. It may return early.
    pub(super) fn wait_for(&self, timeout: Duration) {
        if !self.is_set() {
            thread::park_timeout(timeout);
        }
        self.clear();
    }
}

/// What other threads read and write of one worker, without the lock.
#[derive(Default)]
pub(super) struct WorkerSignals {
    /// Asks the worker to return the unstarted grains of its claim.
    pub(super) preempt_flag: AtomicBool,
    /// Wakes the worker if it waits inside the run.
    pub(super) wakeup: Signal,
    /// One more than the index of the pool thread that last ran as this worker, or 0.
    pool_thread: AtomicUsize,
}

impl WorkerSignals {
    pub(super) fn get_pool_thread(&self) -> Option<usize> {
        self.pool_thread.load(Relaxed).checked_sub(1)
    }

    pub(super) fn set_pool_thread(&self, thread: Option<usize>) {
        self.pool_thread.store(thread.map_or(0, |thread| thread + 1), Relaxed);
    }
}

/// The coordinator thread's view of the run.
pub(super) struct CoordinatorStatus {
    pub(super) is_finished: bool,
    /// Whether a worker is drained while unclaimed grains remain.
    pub(super) needs_retry: bool,
    pub(super) are_all_idle: bool,
}

pub(super) struct SharedRunState {
    pub(super) clock: Clock,
    pub(super) slots: Arc<[Slot]>,
    pub(super) workers: Box<[CachePadded<WorkerSignals>]>,
    pub(super) coordinator_wakeup: Signal,
    /// In a run with a coordinator thread, the task through which idle workers are requested from the pool.
    pub(super) task: OnceLock<TaskHandle>,
    /// Whether the coordinator thread retries rounds on a short timer, and so need not be woken for a drained worker.
    is_retry_scheduled: AtomicBool,
    state: Mutex<RunState>,
    /// A copy of the coordinator's stop limit, to read without the lock.
    stop_limit: AtomicU64,
    /// The bits of the time at which a round last preempted the claims.
    preempt_time_bits: AtomicU64,
}

impl SharedRunState {
    pub(super) fn new(config: CoordinatorConfig) -> SharedRunState {
        let workers = (0..config.workers).map(|_| CachePadded::default()).collect();
        let state = RunState::new(config);
        SharedRunState {
            clock: Clock::start(),
            slots: state.coordinator.get_slots(),
            workers,
            coordinator_wakeup: Signal::default(),
            task: OnceLock::new(),
            is_retry_scheduled: AtomicBool::new(false),
            state: Mutex::new(state),
            stop_limit: AtomicU64::new(u64::MAX),
            preempt_time_bits: AtomicU64::new(0),
        }
    }

    /// Calls `update` under the lock, and then wakes the threads that the change concerns.
    pub(super) fn update_state<R>(&self, update: impl FnOnce(&mut RunState) -> R) -> R {
        let mut state = self.state.lock();
        let (old_round_count, old_idle_count) = (state.round_count, state.count_idle());
        let result = update(&mut state);
        let (wakeups, is_finished) = (state.take_wakeups(), state.is_finished());
        let has_rebalanced = state.round_count > old_round_count;
        let needs_coordinator = is_finished
            || state.count_idle() > old_idle_count && (state.are_all_idle() || self.needs_retry_timer(&state));
        drop(state);

        // The unstarted grains of a long claim should be reassigned before the other workers are drained too.
        if has_rebalanced {
            self.preempt_claims_if_due();
        }
        for worker in wakeups {
            match self.task.get() {
                None => self.workers[worker].wakeup.notify(),
                Some(task) if is_finished || task.request_worker(worker) => {}
                Some(_) => self.coordinator_wakeup.notify(),
            }
        }
        if needs_coordinator {
            self.coordinator_wakeup.notify();
        }
        result
    }

    /// Calls `read` under the lock.
    pub(super) fn read_state<R>(&self, read: impl FnOnce(&RunState) -> R) -> R {
        read(&self.state.lock())
    }

    pub(super) fn stop_at(&self, limit: u64) {
        self.stop_limit.fetch_min(limit, Relaxed);
        self.update_state(|state| state.coordinator.stop_at(limit));
        self.preempt_claims();
    }

    pub(super) fn get_stop_limit(&self) -> u64 {
        self.stop_limit.load(Relaxed)
    }

    /// Calls `body`, and aborts the run if it panics. The other threads would otherwise wait for this one forever.
    pub(super) fn abort_on_panic<R>(&self, body: impl FnOnce() -> R) -> R {
        let guard = StopRunIfPanic(self);
        let result = body();
        std::mem::forget(guard);
        result
    }

    /// Has the coordinator thread run a round for `worker`, which is on its last claim, while it processes that claim.
    pub(super) fn request_next_segment(&self, worker: usize) {
        let needs_round = |state: &RunState| {
            let coordinator = &state.coordinator;
            coordinator.is_input_closed() && !coordinator.has_work_for(worker) && coordinator.needs_rebalance()
        };
        if !self.coordinator_wakeup.is_set() && self.read_state(needs_round) {
            self.coordinator_wakeup.notify();
        }
    }

    /// Installs the next segment of `worker`, and claims `get_claim_size(segment_len)` grains of it.
    pub(super) fn acquire_segment(
        &self,
        worker: usize,
        handover_cost: Duration,
        get_claim_size: impl Fn(u64) -> u64,
    ) -> WorkerAction {
        let slot = &self.slots[worker];
        let claim =
            |lease| slot.claim_grains(lease, get_claim_size(slot.count_unclaimed())).expect("segments are not empty");
        let action = self.update_state(|state| {
            state.work_handover_cost = handover_cost.as_secs_f64();
            state.acquire_segment(worker, self.clock, claim)
        });
        self.workers[worker].preempt_flag.store(false, Relaxed);
        action
    }

    /// Returns the last `grain_count` grains of a preempted claim to the slot, and offers them to drained workers.
    pub(super) fn return_unstarted(&self, worker: usize, grain_count: u64) {
        self.workers[worker].preempt_flag.store(false, Relaxed);
        self.update_state(|state| {
            state.coordinator.return_unstarted(worker, grain_count);
            state.rebalance_if_needed(self.clock);
        });
    }

    /// One step of the coordinator thread: samples the rates, and runs a round if one could move work.
    pub(super) fn run_coordinator_step(&self, handover_cost: Duration) -> CoordinatorStatus {
        self.update_state(|state| {
            state.work_handover_cost = handover_cost.as_secs_f64();
            if !state.rebalance_if_needed(self.clock) {
                state.plan_ahead(self.clock);
            }
            let needs_retry = state.coordinator.needs_rebalance();
            self.is_retry_scheduled.store(needs_retry, Relaxed);
            CoordinatorStatus { is_finished: state.is_finished(), needs_retry, are_all_idle: state.are_all_idle() }
        })
    }

    /// Returns the pool threads of the slow workers that are on their last claims while `worker` is idle.
    pub(super) fn find_straggler_threads(&self, worker: usize) -> Vec<usize> {
        self.update_state(|state| {
            let stragglers = state.coordinator.find_stragglers(worker, self.clock.get_time());
            stragglers
                .into_iter()
                .filter(|&straggler| state.get_status(straggler) == WorkerStatus::Working)
                .filter_map(|straggler| self.workers[straggler].get_pool_thread())
                .collect()
        })
    }

    pub(super) fn release_grains(&self, grains: Range<u64>) {
        self.update_state(|state| state.release_grains(grains, self.clock));
    }

    pub(super) fn preempt_claims(&self) {
        for worker in self.workers.iter().filter(|worker| !worker.preempt_flag.load(Relaxed)) {
            worker.preempt_flag.store(true, Relaxed);
        }
    }

    fn preempt_claims_if_due(&self) {
        let now = self.clock.get_time();
        if now - Seconds::from_bits(self.preempt_time_bits.load(Relaxed)) > MIN_PREEMPT_INTERVAL {
            self.preempt_time_bits.store(now.to_bits(), Relaxed);
            self.preempt_claims();
        }
    }

    fn needs_retry_timer(&self, state: &RunState) -> bool {
        self.task.get().is_some() && !self.is_retry_scheduled.load(Relaxed) && state.coordinator.needs_rebalance()
    }
}

/// Aborts the run when it is dropped, which [`SharedRunState::abort_on_panic`] allows only during a panic.
struct StopRunIfPanic<'a>(&'a SharedRunState);

impl Drop for StopRunIfPanic<'_> {
    fn drop(&mut self) {
        self.0.state.lock().is_aborted = true;
        self.0.stop_at(0);
    }
}
