//! A loom model of the wake-up protocol.
//!
//! It runs the real [`RunState`] and [`Dispatcher`] with loom's mutexes, atomics and `Notify` (for thread parking), connected as in
//! `SharedRunState::update_state` and the pool's thread loop. No wait has a timeout, so loom reports a lost wake-up as a
//! deadlock.

use loom::sync::atomic::AtomicBool;
use loom::sync::atomic::Ordering::AcqRel;
use loom::sync::{Arc, Mutex, Notify};
use loom::thread::{self, JoinHandle};

use super::clock::Clock;
use super::pool::dispatcher::{Dispatcher, Request};
use super::run_state::{RunState, WorkerAction};
use crate::schedule::{CoordinatorConfig, policy};

/// A pool and its runs. A task is the index of a run.
struct PoolModel {
    runs: Vec<Mutex<RunState>>,
    dispatcher: Mutex<Dispatcher<usize>>,
    is_notified: Vec<AtomicBool>,
    parkers: Vec<Notify>,
    is_shut_down: AtomicBool,
    coordinator_parker: Notify,
    clock: Clock,
}

impl PoolModel {
    fn start(run_count: usize, worker_count: usize) -> (Arc<PoolModel>, Vec<JoinHandle<()>>) {
        // Loom needs a deterministic model, and this policy does not depend on the clock.
        let policy = policy::parse("chunks:size=1").unwrap();
        let dispatch_mode = policy.get_dispatch_mode();
        let config = CoordinatorConfig { policy, dispatch_mode, workers: worker_count, grain: 1, records_trace: false };
        let model = Arc::new(PoolModel {
            runs: (0..run_count).map(|_| Mutex::new(RunState::new(config.clone()))).collect(),
            dispatcher: Mutex::new(Dispatcher::new(worker_count)),
            is_notified: (0..worker_count).map(|_| AtomicBool::new(false)).collect(),
            parkers: (0..worker_count).map(|_| Notify::new()).collect(),
            is_shut_down: AtomicBool::new(false),
            coordinator_parker: Notify::new(),
            clock: Clock::start(),
        });
        let spawn_thread = |index| {
            let model = Arc::clone(&model);
            thread::spawn(move || model.run_thread(index))
        };
        let handles: Vec<_> = (0..worker_count).map(spawn_thread).collect();
        (0..run_count).for_each(|run| model.update_state(run, RunState::start_with_idle_workers));
        (model, handles)
    }

    fn update_state<R>(&self, run: usize, update: impl FnOnce(&mut RunState) -> R) -> R {
        let mut state = self.runs[run].lock().unwrap();
        let result = update(&mut state);
        let (wakeups, is_finished) = (state.take_wakeups(), state.is_finished());
        drop(state);
        if is_finished {
            self.coordinator_parker.notify();
            return result;
        }
        for worker in wakeups {
            let thread = self.dispatcher.lock().unwrap().submit_request(Request { task: run, worker, min_thread: 0 });
            thread.into_iter().for_each(|thread| self.wake_thread(thread));
        }
        result
    }

    fn wake_thread(&self, thread: usize) {
        self.is_notified[thread].swap(true, AcqRel);
        self.parkers[thread].notify();
    }

    fn run_thread(&self, thread: usize) {
        let accept_offer = || self.dispatcher.lock().unwrap().accept_offer(thread);
        while !self.is_shut_down.fetch_or(false, AcqRel) {
            while !self.is_notified[thread].swap(false, AcqRel) {
                self.parkers[thread].wait();
            }
            while let Some(request) = accept_offer() {
                self.run_until_idle(request.task, request.worker);
                self.dispatcher.lock().unwrap().release_thread(thread);
            }
        }
    }

    fn run_until_idle(&self, run: usize, worker: usize) {
        let acquire_segment = |state: &mut RunState| {
            let slots = state.coordinator.get_slots();
            state.acquire_segment(worker, self.clock, |lease| slots[worker].claim_grains(lease, 1).unwrap())
        };
        while let WorkerAction::Process(..) = self.update_state(run, acquire_segment) {}
    }

    fn release_grain(&self, run: usize, grain: u64) {
        self.update_state(run, |state| state.release_grains(grain..grain + 1, self.clock));
    }

    /// Closes the input of `run`, waits until it is finished, and checks that each grain was processed once.
    fn finish_run(&self, run: usize) {
        self.update_state(run, |state| state.coordinator.close_input());
        while !self.runs[run].lock().unwrap().is_finished() {
            self.coordinator_parker.wait();
        }
        self.runs[run].lock().unwrap().coordinator.take_trace(0.0);
        self.dispatcher.lock().unwrap().withdraw_requests(&run);
    }
}

/// Runs `scenario` on the coordinator thread under every schedule with up to `max_preemptions` preemptions.
fn check_model(max_preemptions: usize, run_count: usize, worker_count: usize, scenario: fn(&PoolModel)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(max_preemptions);
    builder.check(move || {
        let (model, handles) = PoolModel::start(run_count, worker_count);
        scenario(&model);
        model.is_shut_down.swap(true, AcqRel);
        (0..worker_count).for_each(|thread| model.wake_thread(thread));
        handles.into_iter().for_each(|handle| handle.join().unwrap());
    });
}

#[test]
fn grain_released_while_the_worker_becomes_idle_is_processed() {
    check_model(2, 1, 1, |model| {
        model.release_grain(0, 0);
        model.release_grain(0, 1);
        model.finish_run(0);
    });
}

#[test]
fn run_whose_requests_are_in_the_backlog_gets_a_thread() {
    check_model(1, 2, 2, |model| {
        model.release_grain(0, 0);
        model.release_grain(1, 0);
        model.finish_run(0);
        model.finish_run(1);
    });
}
