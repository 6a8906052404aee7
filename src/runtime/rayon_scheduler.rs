//! The `rayon` policy: rayon's parallel iterator distributes the grains, and the coordinator only records them.
//!
//! The policy is a baseline for what a Rust program would otherwise use, so it runs on a stock rayon pool, with rayon's
//! own idle loop. An engine starts that pool only if a run selects this policy.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::placement::Placement;
use super::pool::build_rayon_pool;
use super::shared_state::{SharedRunState, compute_retry_delay};
use super::work::Work;
use super::worker::{PollFn, WorkerLoop};
use crate::Result;
use crate::schedule::{ProcessedSegment, Seconds};

/// A stock rayon pool whose threads are placed as the engine's workers are.
pub(super) struct RayonScheduler {
    pool: ThreadPool,
    pinned_cpus: Arc<[OnceLock<usize>]>,
}

impl RayonScheduler {
    pub(super) fn start(placement: &Placement, stack_size: Option<usize>) -> Result<RayonScheduler> {
        let pinned_cpus: Arc<[_]> = (0..placement.worker_count).map(|_| OnceLock::new()).collect();
        let on_start = {
            let (placement, pinned_cpus) = (placement.clone(), Arc::clone(&pinned_cpus));
            move |thread| {
                if let Some(cpu) = placement.apply_worker_affinity(thread) {
                    pinned_cpus[thread].get_or_init(|| cpu);
                }
            }
        };
        let (pool, _) = build_rayon_pool(placement.worker_count, stack_size, on_start)?;
        Ok(RayonScheduler { pool, pinned_cpus })
    }

    pub(super) fn get_pinned_cpu(&self, worker: usize) -> Option<usize> {
        self.pinned_cpus[worker].get().copied()
    }

    /// Processes all released grains until the run is finished, and passes each worker to `finish` on its own thread.
    pub(super) fn execute<'a, W: Work + 'a, O: Send>(
        &self,
        shared: &SharedRunState,
        create_worker: impl Fn(usize) -> WorkerLoop<'a, W> + Sync,
        finish: impl Fn(WorkerLoop<'a, W>) -> Option<O> + Sync,
        on_poll: &mut PollFn<'_>,
    ) -> Vec<O> {
        let workers = PerThread::new(&self.pool);
        let deferred_ranges = Mutex::new(Vec::new());
        let create_leaf = || Leaf::new(shared, &workers, &deferred_ranges);
        let process_range = |grains: Range<u64>| {
            (0..(grains.end - grains.start) as usize)
                .into_par_iter()
                .fold(create_leaf, |leaf, offset| leaf.push_grain(grains.start + offset as u64))
                .for_each(Leaf::finish);
        };
        let coordinate = || {
            self.pool.broadcast(|context| workers.get_own().replace(Some(create_worker(context.index()))).is_none());
            shared.coordinator_wakeup.register_thread();
            self.pool.in_place_scope(|scope| {
                shared.abort_on_panic(|| {
                    on_poll();
                    while !shared.read_state(|state| state.is_finished()) {
                        let take_range = || shared.update_state(|state| state.coordinator.take_unassigned());
                        let deferred = std::mem::take(&mut *deferred_ranges.lock());
                        for grains in std::iter::from_fn(take_range).chain(deferred) {
                            scope.spawn(|_| process_range(grains));
                        }
                        shared.coordinator_wakeup.wait_for(compute_retry_delay(Seconds::INFINITY));
                        on_poll();
                    }
                    on_poll();
                });
            });
        };
        // The states must be dropped on their own threads even after a panic.
        let outcome = catch_unwind(AssertUnwindSafe(coordinate));
        let is_complete = outcome.is_ok();
        let outputs = self.pool.broadcast(|_| workers.get_own().take().filter(|_| is_complete).and_then(&finish));
        outcome.unwrap_or_else(|payload| resume_unwind(payload));
        outputs.into_iter().flatten().collect()
    }
}

/// A value for each thread of a pool, which only that thread can access.
struct PerThread<'a, T> {
    pool: &'a ThreadPool,
    values: Vec<RefCell<Option<T>>>,
}

// SAFETY: `get_own` gives each cell to one thread only, and `execute` empties every cell on that thread.
unsafe impl<T> Sync for PerThread<'_, T> {}

impl<'a, T> PerThread<'a, T> {
    fn new(pool: &'a ThreadPool) -> Self {
        PerThread { pool, values: (0..pool.current_num_threads()).map(|_| RefCell::new(None)).collect() }
    }

    fn get_own_index(&self) -> usize {
        self.pool.current_thread_index().expect("the caller is a thread of the pool")
    }

    fn get_own(&self) -> &RefCell<Option<T>> {
        &self.values[self.get_own_index()]
    }
}

/// One leaf of rayon's recursive splitting. It batches grains into claims, so that the work is as efficient as under
/// any other policy.
struct Leaf<'a, 'w, W: Work> {
    shared: &'a SharedRunState,
    workers: &'a PerThread<'a, WorkerLoop<'w, W>>,
    /// Grains that a thread stole while its worker was in use, which happens if the work itself calls rayon.
    deferred_ranges: &'a Mutex<Vec<Range<u64>>>,
    start_time: Seconds,
    grains: Range<u64>,
    processed_count: u64,
    claim_size: u64,
}

impl<'a, 'w, W: Work> Leaf<'a, 'w, W> {
    fn new(
        shared: &'a SharedRunState,
        workers: &'a PerThread<'a, WorkerLoop<'w, W>>,
        deferred_ranges: &'a Mutex<Vec<Range<u64>>>,
    ) -> Self {
        let start_time = shared.clock.get_time();
        Leaf { shared, workers, deferred_ranges, start_time, grains: 0..0, processed_count: 0, claim_size: 1 }
    }

    fn push_grain(mut self, grain: u64) -> Self {
        self.grains = if self.grains.is_empty() { grain } else { self.grains.start }..grain + 1;
        if self.grains.end - self.grains.start - self.processed_count >= self.claim_size {
            self.process_pending();
        }
        self
    }

    /// Processes the pending grains. Returns `false` if this thread's worker is in use further up its stack.
    fn process_pending(&mut self) -> bool {
        let Ok(mut worker) = self.workers.get_own().try_borrow_mut() else { return false };
        let worker = worker.as_mut().expect("every thread has a worker");
        if self.processed_count == 0 {
            worker.reset_throttle();
        }
        self.shared.abort_on_panic(|| worker.process_range(self.grains.start + self.processed_count..self.grains.end));
        (self.processed_count, self.claim_size) =
            (self.grains.end - self.grains.start, worker.get_claim_size(u64::MAX));
        true
    }

    fn finish(mut self) {
        if self.process_pending() {
            let segment = ProcessedSegment { grains: self.grains, time: self.start_time..self.shared.clock.get_time() };
            self.shared.update_state(|state| state.coordinator.record_processed(self.workers.get_own_index(), segment));
        } else {
            self.deferred_ranges.lock().push(self.grains);
            self.shared.coordinator_wakeup.notify();
        }
    }
}
