//! One run from start to finish, in either of two modes.
//!
//! Over files, the calling thread is the coordinator and pool threads are the workers
//! ([`Run::execute_as_coordinator`]). Over a slice, which may take only microseconds, the calling thread is a worker and
//! pool threads join it if they arrive in time ([`Run::execute_as_worker`]).

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::clock::Clock;
use super::context::MergeContext;
use super::hooks::{Hooks, Progress};
use super::instance::{RayonReservation, Runtime};
use super::pool::{Pool, TaskHandle};
use super::run_state::RunState;
use super::shared_state::{COORDINATOR_POLL_INTERVAL, SharedRunState, compute_retry_delay};
use super::work::Work;
use super::worker::{PollFn, WorkerLoop};
use crate::Result;
use crate::os::clock::read_thread_usage;
use crate::schedule::policy::Forseti;
use crate::schedule::{CoordinatorConfig, DispatchMode, Policy, Seconds, Slot, Trace};

/// The minimum time between two progress reports.
const PROGRESS_INTERVAL: Seconds = 0.05;
/// How many helpers each worker of a slice run requests as it joins. The wake-ups spread as a tree, so a short call
/// ends before it has woken every thread.
const HELPER_FAN_OUT: usize = 2;

static NO_HOOKS: Hooks = Hooks { cancel_tokens: Vec::new(), on_progress: None, observer: None };

/// A run in progress. Other threads may share it, to release input or to stop it.
pub(crate) struct Run<'a> {
    runtime: &'a Arc<Runtime>,
    hooks: &'a Hooks,
    shared: SharedRunState,
    /// The time axis of artificial speeds. A merge continues that of its map phase.
    throttle_clock: Clock,
    /// The threads of the `rayon` policy, if that is the policy of this run.
    rayon_reservation: Option<RayonReservation<'a>>,
    grain_size: u64,
    /// The size of the input, or `u64::MAX` while that is unknown.
    total_size: AtomicU64,
    trace: Mutex<Trace>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(
        runtime: &'a Arc<Runtime>,
        hooks: &'a Hooks,
        policy: Arc<dyn Policy>,
        grain_size: u64,
    ) -> Run<'a> {
        Run::with_tracing(runtime, hooks, policy, grain_size, hooks.observer.is_some())
    }

    /// Creates a run over the parts of a merge. Its policy is fixed, so that all policies share the same merge.
    pub(super) fn new_for_parts(context: &'a MergeContext) -> Run<'a> {
        let policy = Arc::new(Forseti::default());
        let run = Run::with_tracing(&context.runtime, &NO_HOOKS, policy, 1, context.trace.is_some());
        Run { throttle_clock: context.clock, ..run }
    }

    fn with_tracing(
        runtime: &'a Arc<Runtime>,
        hooks: &'a Hooks,
        mut policy: Arc<dyn Policy>,
        grain_size: u64,
        records_trace: bool,
    ) -> Run<'a> {
        let mut dispatch_mode = policy.get_dispatch_mode();
        let mut rayon_reservation = None;
        if dispatch_mode == DispatchMode::Rayon {
            rayon_reservation = runtime.reserve_rayon_scheduler();
            // A nested run would block the threads that it waits for, so it uses the default policy.
            if rayon_reservation.is_none() {
                (policy, dispatch_mode) = (Arc::new(Forseti::default()), DispatchMode::Planned);
            }
        }
        let workers = runtime.placement.worker_count;
        let shared =
            SharedRunState::new(CoordinatorConfig { policy, dispatch_mode, workers, grain: grain_size, records_trace });
        Run {
            runtime,
            hooks,
            throttle_clock: shared.clock,
            shared,
            rayon_reservation,
            grain_size,
            total_size: AtomicU64::new(u64::MAX),
            trace: Mutex::default(),
        }
    }

    /// Makes more grains available to the workers: a file, or a block of a stream.
    pub(crate) fn release_grains(&self, grains: Range<u64>) {
        self.shared.release_grains(grains);
        if self.shared.task.get().is_none() {
            // Without pool threads to request, the coordinator thread must act on the new grains itself.
            self.wake_coordinator();
        }
    }

    /// Declares that no more grains will be released.
    pub(crate) fn close_input(&self) {
        self.shared.update_state(|state| state.coordinator.close_input());
    }

    /// Processes every grain below `limit`, and abandons the rest. A limit of 0 also closes the input.
    pub(crate) fn stop_at(&self, limit: u64) {
        self.shared.stop_at(limit);
    }

    /// Returns the lowest limit that was passed to [`stop_at`](Self::stop_at), or `u64::MAX`.
    pub(crate) fn get_stop_limit(&self) -> u64 {
        self.shared.get_stop_limit()
    }

    /// Has the coordinator thread call its `on_poll` callback soon.
    pub(crate) fn wake_coordinator(&self) {
        self.shared.coordinator_wakeup.notify();
    }

    /// Sets the size of the whole input, for progress reports.
    pub(crate) fn set_total_size(&self, total_size: u64) {
        self.total_size.store(total_size, Relaxed);
    }

    /// Runs the coordinator until every grain is processed or abandoned, and returns the state of every worker.
    ///
    /// It calls `on_poll`, outside any lock, after each [`wake_coordinator`](Self::wake_coordinator), every few
    /// milliseconds, and once at the end. If the pool has no thread for a worker, this thread substitutes for it and
    /// calls `on_poll` between claims. A worker's panic resumes here.
    pub(crate) fn execute_as_coordinator<W>(&self, work: &W, on_poll: &mut PollFn<'_>) -> Result<Vec<W::State>>
    where
        W: Work<State: Send>,
    {
        self.execute_cancellable(work, self.hooks, on_poll)
    }

    /// Like [`execute_as_coordinator`](Self::execute_as_coordinator), for a caller that cannot return this crate's
    /// errors. The run cannot be cancelled, and it panics if the pool cannot start.
    pub(crate) fn execute_uncancellable<W>(&self, work: &W, on_poll: &mut PollFn<'_>) -> Vec<W::State>
    where
        W: Work<State: Send>,
    {
        self.execute_cancellable(work, &NO_HOOKS, on_poll).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Processes the grains `0..grain_count` on this thread and on the pool threads that arrive in time.
    ///
    /// Each state is created, used and passed to `finish` on one thread. Returns the results of `finish`.
    pub(crate) fn execute_as_worker<W: Work, O: Send>(
        &self,
        work: &W,
        grain_count: u64,
        finish: impl Fn(W::State) -> O + Sync,
    ) -> Vec<O> {
        self.execute_with_worker_limit(work, grain_count, usize::MAX, finish)
    }

    /// Runs `merge` on the pool, and passes the run's trace to the observer.
    pub(crate) fn merge_on_pool<R: Send>(&self, merge: impl FnOnce() -> Result<R> + Send) -> Result<R> {
        let trace = self.hooks.observer.is_some().then(|| std::mem::take(&mut *self.trace.lock()));
        let context = MergeContext::new(self.runtime, self.hooks, self.shared.clock, trace);
        self.merge_on_caller(|| {
            let result = context.run_on_pool(merge);
            *self.trace.lock() = context.take_trace().unwrap_or_default();
            result
        })
    }

    /// Runs `merge` on this thread, and passes the run's trace to the observer.
    pub(crate) fn merge_on_caller<R>(&self, merge: impl FnOnce() -> R) -> R {
        let result = merge();
        if let Some(observer) = &self.hooks.observer {
            let trace = std::mem::take(&mut *self.trace.lock());
            observer(Trace { merge_time: self.shared.clock.get_time() - trace.map_time, ..trace });
        }
        result
    }

    /// Like [`execute_as_worker`](Self::execute_as_worker), with at most `max_workers` workers.
    pub(super) fn execute_with_worker_limit<W: Work, O: Send>(
        &self,
        work: &W,
        grain_count: u64,
        max_workers: usize,
        finish: impl Fn(W::State) -> O + Sync,
    ) -> Vec<O> {
        let worker_count = self.shared.slots.len();
        let max_workers = max_workers.min(worker_count).min(grain_count.try_into().unwrap_or(usize::MAX));
        // If the pool cannot start, the caller works alone.
        let pool = if max_workers > 1 { self.runtime.get_pool().ok() } else { None };
        let caller = self.runtime.get_current_thread().unwrap_or(0);
        self.set_total_size(grain_count);
        self.shared.update_state(|state| {
            state.coordinator.release_grains(0..grain_count);
            state.coordinator.close_input();
            if self.rayon_reservation.is_none() {
                state.start_with_caller(caller);
            }
        });
        if let Some(reservation) = &self.rayon_reservation {
            let mut last_report_time = 0.0;
            let on_poll = &mut || self.report_progress_if_due(&mut last_report_time);
            let outputs =
                self.execute_with_rayon(reservation, work, |worker| worker.into_state().map(&finish), on_poll);
            return outputs.unwrap_or_else(|error| panic!("{error}"));
        }

        let (outputs, task, next_offset) = (Mutex::new(Vec::new()), OnceLock::<TaskHandle>::new(), AtomicUsize::new(1));
        let run_worker = |index| {
            if let Some(task) = task.get() {
                let first = next_offset.fetch_add(HELPER_FAN_OUT, Relaxed);
                for offset in first..max_workers.min(first + HELPER_FAN_OUT) {
                    task.request_worker((caller + offset) % worker_count);
                }
            }
            let (mut worker, mut last_report_time) = (self.create_worker(work, pool, index), 0.0);
            let on_poll = &mut || {
                if index == caller {
                    self.report_progress_if_due(&mut last_report_time);
                }
            };
            self.shared.abort_on_panic(|| worker.run_until_finished(index != caller, on_poll));
            let output = worker.into_state().map(&finish);
            outputs.lock().extend(output);
        };
        match pool {
            Some(pool) => pool.open_task(true, &run_worker, |handle| {
                task.get_or_init(|| handle);
                run_worker(caller);
            }),
            None => run_worker(caller),
        }
        self.finish_map_phase();
        outputs.into_inner()
    }

    /// Appends this run's segments to the merge segments of `trace`, whose times are those of `throttle_clock`.
    pub(super) fn add_merge_segments(&self, trace: &mut Trace) {
        let offset = self.throttle_clock.get_offset_of(self.shared.clock);
        for (target, source) in trace.workers.iter_mut().zip(std::mem::take(&mut self.trace.lock().workers)) {
            target.cpu = target.cpu.or(source.cpu);
            for mut segment in source.segments {
                segment.time = segment.time.start + offset..segment.time.end + offset;
                target.merge_segments.push(segment);
            }
        }
    }

    fn create_worker<'w, W: Work>(&'w self, work: &'w W, pool: Option<&'w Pool>, index: usize) -> WorkerLoop<'w, W> {
        let throttle = self.runtime.throttles.create_throttle(index, self.throttle_clock);
        WorkerLoop::new(&self.shared, work, pool, index, throttle)
    }

    fn execute_cancellable<W>(&self, work: &W, hooks: &Hooks, on_poll: &mut PollFn<'_>) -> Result<Vec<W::State>>
    where
        W: Work<State: Send>,
    {
        let (mut cancellation, mut last_report_time) = (Ok(()), 0.0);
        let on_poll = &mut || {
            if cancellation.is_ok() {
                cancellation = hooks.check_cancelled().inspect_err(|_| self.stop_at(0));
            }
            if cancellation.is_ok() {
                on_poll();
                self.report_progress_if_due(&mut last_report_time);
            }
        };
        let states = match &self.rayon_reservation {
            Some(reservation) => {
                self.execute_with_rayon(reservation, work, |worker| Some(worker.into_ensured_state()), on_poll)
            }
            None => self.execute_with_pool(work, on_poll),
        };
        let states = states.inspect_err(|_| self.stop_at(0))?;
        cancellation.map(|()| states)
    }

    fn execute_with_pool<W>(&self, work: &W, on_poll: &mut PollFn<'_>) -> Result<Vec<W::State>>
    where
        W: Work<State: Send>,
    {
        let shared = &self.shared;
        let pool = (!self.runtime.placement.is_inline).then(|| self.runtime.get_pool()).transpose()?;
        let workers: Vec<_> =
            (0..shared.slots.len()).map(|index| Mutex::new(self.create_worker(work, pool, index))).collect();
        let run_worker = |index: usize, on_poll: &mut PollFn<'_>| {
            shared.abort_on_panic(|| workers[index].lock().run_until_idle(on_poll));
        };
        let start_usage = read_thread_usage();
        let mut coordinate = || shared.abort_on_panic(|| self.run_coordinator(work, pool, &run_worker, on_poll));
        match pool {
            Some(pool) => pool.open_task(false, &|index| run_worker(index, &mut || ()), |task| {
                shared.task.get_or_init(|| task);
                coordinate();
            }),
            None => coordinate(),
        }
        self.finish_map_phase();
        if let Some(pool) = pool {
            let cpu_time = read_thread_usage().zip(start_usage).map(|(end, start)| end.cpu_time - start.cpu_time);
            self.trace.lock().coordinator_time = cpu_time.map(|time| time.as_secs_f64());
            let fastest = shared.read_state(|state| state.coordinator.find_fastest_worker());
            pool.set_fastest_thread(shared.workers[fastest].get_pool_thread().unwrap_or(fastest));
        }
        Ok(workers.into_iter().map(|worker| worker.into_inner().into_ensured_state()).collect())
    }

    /// The coordinator thread's loop.
    fn run_coordinator<W: Work>(
        &self,
        work: &W,
        pool: Option<&Pool>,
        run_worker: &dyn Fn(usize, &mut PollFn<'_>),
        on_poll: &mut PollFn<'_>,
    ) {
        let shared = &self.shared;
        shared.coordinator_wakeup.register_thread();
        on_poll();
        shared.update_state(RunState::start_with_idle_workers);
        let (mut retry_since, mut last_rayon_poll_time, mut was_pool_full) = (None, 0.0, true);
        loop {
            let status = shared.run_coordinator_step(work.handover_cost());
            if status.is_finished {
                return on_poll();
            }
            // A thread can be busy for just a moment, so after the start the pool must be seen full twice in a row.
            let is_pool_full = shared.task.get().is_some_and(TaskHandle::has_waiting_request);
            let unserved_worker = match shared.task.get() {
                Some(task) if is_pool_full && was_pool_full => task.take_waiting_request(),
                Some(_) => None,
                None => (!status.are_all_idle).then_some(0),
            };
            was_pool_full = is_pool_full;

            let now = shared.clock.get_time();
            retry_since = (status.needs_retry || is_pool_full).then(|| retry_since.unwrap_or(now));
            match unserved_worker {
                Some(worker) => run_worker(worker, on_poll),
                None => {
                    let timeout = compute_retry_delay(retry_since.map_or(Seconds::INFINITY, |since| now - since));
                    shared.coordinator_wakeup.wait_for(timeout);
                }
            }
            if let Some(pool) = pool.filter(|_| !status.are_all_idle)
                && now - last_rayon_poll_time > COORDINATOR_POLL_INTERVAL
            {
                last_rayon_poll_time = now;
                pool.poll_rayon_jobs();
            }
            on_poll();
        }
    }

    fn execute_with_rayon<W: Work, O: Send>(
        &self,
        reservation: &RayonReservation<'_>,
        work: &W,
        finish: impl Fn(WorkerLoop<'_, W>) -> Option<O> + Sync,
        on_poll: &mut PollFn<'_>,
    ) -> Result<Vec<O>> {
        let scheduler = reservation.get_scheduler()?;
        let create_worker = |index| self.create_worker(work, None, index);
        let outputs = scheduler.execute(&self.shared, create_worker, finish, on_poll);
        self.finish_map_phase();
        for (index, worker) in self.trace.lock().workers.iter_mut().enumerate() {
            worker.cpu = scheduler.get_pinned_cpu(index);
        }
        Ok(outputs)
    }

    /// Checks that every grain was processed or abandoned, stores the trace, and reports the final progress.
    fn finish_map_phase(&self) {
        let shared = &self.shared;
        let mut trace = shared.update_state(|state| state.coordinator.take_trace(shared.clock.get_time()));
        for (index, (worker, signals)) in trace.workers.iter_mut().zip(&shared.workers).enumerate() {
            // A worker that never joined a run over files is reported with the CPU that it would have had.
            let thread =
                signals.get_pool_thread().or(shared.task.get().filter(|_| worker.segments.is_empty()).map(|_| index));
            worker.cpu = thread.and_then(|thread| self.runtime.get_pool().ok()?.get_pinned_cpu(thread));
        }
        *self.trace.lock() = trace;
        if let Some(on_progress) = &self.hooks.on_progress {
            on_progress(self.get_progress());
        }
    }

    fn report_progress_if_due(&self, last_report_time: &mut Seconds) {
        if let Some(on_progress) = &self.hooks.on_progress
            && self.shared.clock.get_time() - *last_report_time >= PROGRESS_INTERVAL
        {
            *last_report_time = self.shared.clock.get_time();
            on_progress(self.get_progress());
        }
    }

    fn get_progress(&self) -> Progress {
        let total_size = self.total_size.load(Relaxed);
        let grain_count: u64 = self.shared.slots.iter().map(Slot::count_finished).sum();
        let done = grain_count.saturating_mul(self.grain_size).min(total_size);
        Progress { done, total: (total_size < u64::MAX).then_some(total_size) }
    }
}
