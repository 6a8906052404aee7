//! Feeds a run: releases the grains of an input's sources, and routes each claim back to its source.
//!
//! ```text
//! source.produce_grains -> window -> (coalescer) -> run -> worker -> source.read_claim -> window
//! ```
//!
//! Each source has its own range of 2^40 grain numbers, so grain order is input order even while several streams of
//! unknown size are being read. A source that is *metered* goes through the [`InputWindow`], on a producer thread:
//! every stream, and in some [modes](ReleaseMode) every source. There is a producer for each worker, so several
//! compressed files are decoded at once. Other sources are released in full before the run starts.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::AcqRel, Ordering::Relaxed};
use std::{panic, thread};

use crossbeam::queue::SegQueue;
use parking_lot::Mutex;

use super::budget::MemoryReservation;
use super::coalescer::BlockCoalescer;
use super::instance::Engine;
use super::job::{SharedValues, Worker};
use super::tasks::{TaskQueue, WorkWithTasks};
use super::window::InputWindow;
use crate::input::{BatchFn, GrainError, GrainSink, InputPlan, LayoutFn, PlanOptions, ReadCursor, Task};
use crate::runtime::{Run, Work, set_thread_affinity};
use crate::{Error, Input, Result};

const SOURCE_BITS: u32 = 40;

/// Above this many files, they are probed in parallel.
const MAX_SERIAL_PROBE_COUNT: usize = 8;

/// How a run's input is released.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum ReleaseMode {
    /// Files at once, and streams a block at a time.
    Immediate,
    /// Files at once, and streams in long segments.
    Coalesced,
    /// Files in very long segments, so that results that wait in temporary files for their turn stay in the page cache.
    /// It replaces `Coalesced` if the input has no stream and exceeds this mode's window.
    CoalescedFiles,
    /// Everything through the window, which advances as results are consumed.
    Ordered,
}

impl ReleaseMode {
    fn get_window_size(self, worker: &Worker<'_>) -> u64 {
        const COALESCED_SIZE_PER_WORKER: u64 = 128 << 20;
        let memory_share = (worker.memory as u64 / 8).max(1 << 20) * worker.count as u64;
        // The immediate window is large enough to cover a short stall, and small enough to stay in the cache.
        let (size_per_worker, min_size) = match self {
            ReleaseMode::Immediate => (2 << 20, 8 << 20),
            ReleaseMode::Coalesced => (COALESCED_SIZE_PER_WORKER, 0),
            // Files take no memory while they are in the window.
            ReleaseMode::CoalescedFiles => return memory_share.max(COALESCED_SIZE_PER_WORKER * worker.count as u64),
            ReleaseMode::Ordered => (4 << 20, 32 << 20),
        };
        (size_per_worker * worker.count as u64).max(min_size).min(memory_share)
    }

    fn is_coalesced(self) -> bool {
        matches!(self, ReleaseMode::Coalesced | ReleaseMode::CoalescedFiles)
    }
}

/// Returns the index of the source that holds `grain`.
fn get_source_index(grain: u64) -> usize {
    (grain >> SOURCE_BITS) as usize
}

fn get_first_grain(source_index: usize) -> u64 {
    (source_index as u64) << SOURCE_BITS
}

pub(super) struct InputDispatcher<'a> {
    engine: &'a Engine,
    memory: MemoryReservation<'a>,
    plan: InputPlan<'a>,
    mode: ReleaseMode,
    pub(super) run: Run<'a>,
    pub(super) window: InputWindow,
    coalescer: Option<BlockCoalescer>,
    tasks: TaskQueue,
    /// The indexes of the metered sources, and how many of them a producer has taken.
    metered_sources: Vec<usize>,
    taken_source_count: AtomicUsize,
    /// The unused grain numbers after each source that was released in full.
    pub(super) gaps: SegQueue<Range<u64>>,
    earliest_error: Mutex<Option<GrainError>>,
    shared_values: SharedValues,
}

impl<'a> InputDispatcher<'a> {
    pub(super) fn new(engine: &'a Engine, input: &'a Input, layout: LayoutFn<'a>, mode: ReleaseMode) -> Result<Self> {
        let memory = engine.reserve_memory();
        let worker = memory.get_worker(0);
        let options = PlanOptions {
            grain_size: engine.get_grain_size(),
            worker_count: worker.count,
            decoder_count: worker.count.min(engine.get_cpus().len().max(2)),
            memory_per_worker: worker.memory,
            probes_in_parallel: worker.count > 1 && input.names().len() > MAX_SERIAL_PROBE_COUNT,
        };
        let create_plan = || Ok(InputPlan::new(input, layout, &options));
        let mut plan = if options.probes_in_parallel { engine.install(create_plan) } else { create_plan() }?;

        let run = engine.start_run(match plan.get_size() {
            // Small files leave most of their grains empty, which progress and reports must not count as bytes.
            Some((size, grain_count)) if size / plan.grain_size + 1 < grain_count => size.div_ceil(grain_count).max(1),
            _ => plan.grain_size,
        });
        if let Some((size, _)) = plan.get_size() {
            run.set_total_size(size);
        }
        let is_large = |(size, _)| worker.count > 1 && size > ReleaseMode::CoalescedFiles.get_window_size(&worker);
        let mode = match mode {
            ReleaseMode::Coalesced if plan.get_size().is_some_and(is_large) => ReleaseMode::CoalescedFiles,
            mode => mode,
        };
        let (source_count, window_size) = (plan.sources.len(), mode.get_window_size(&worker));
        let metered_sources = Vec::from_iter((0..source_count).filter(|index| is_metered(&plan, mode, *index)));
        let plan_error = plan.error.take().map(|error| GrainError { grain: get_first_grain(source_count), error });
        Ok(InputDispatcher {
            engine,
            memory,
            mode,
            run,
            window: InputWindow::new(window_size, source_count, &metered_sources),
            coalescer: mode.is_coalesced().then(|| BlockCoalescer::new(window_size / 2 / plan.grain_size)),
            tasks: TaskQueue::new(get_first_grain(source_count + 1)),
            plan,
            metered_sources,
            taken_source_count: AtomicUsize::new(0),
            gaps: SegQueue::new(),
            earliest_error: Mutex::new(plan_error),
            shared_values: SharedValues::default(),
        })
    }

    /// Returns the description of worker `index` that a job's state is created from.
    pub(super) fn get_worker(&self, index: usize) -> Worker<'_> {
        self.memory.get_worker(index).with_shared_values(&self.shared_values)
    }

    /// Feeds the run and executes `work` until it ends. Calls `on_poll` on this thread, periodically and at the end.
    pub(super) fn execute<W: Work<State: Send>>(&self, work: &W, on_poll: &mut dyn FnMut()) -> Result<Vec<W::State>> {
        for index in (0..self.plan.sources.len()).filter(|index| !is_metered(&self.plan, self.mode, *index)) {
            self.produce_source(index);
        }
        // Files that cannot fill the window need no thread to wait for capacity.
        if self.plan.get_size().is_some_and(|(_, count)| count * self.plan.grain_size < self.window.get_size()) {
            self.produce_metered_sources();
        }
        let remaining_count = self.metered_sources.len().saturating_sub(self.taken_source_count.load(Relaxed));
        let producer_count = remaining_count.min(self.engine.get_worker_count());
        // This thread counts as a producer, so that the input is closed even if there are no others.
        let active_count = AtomicUsize::new(producer_count + 1);
        let finish_producer = || {
            if active_count.fetch_sub(1, AcqRel) == 1 {
                self.run.close_input();
            }
        };
        let run_producer = || {
            let guard = StopRunOnDrop(self);
            set_thread_affinity(self.engine.get_cpus());
            self.produce_metered_sources();
            std::mem::forget(guard);
            finish_producer();
        };
        thread::scope(|scope| {
            let guard = StopRunOnDrop(self);
            let spawn = |_| thread::Builder::new().name("forseti-reader".into()).spawn_scoped(scope, run_producer);
            let producers: Vec<_> =
                (0..producer_count).map(spawn).collect::<Result<_, _>>().map_err(Error::thread_spawn)?;
            finish_producer();
            let states = self.run.execute_as_coordinator(&WorkWithTasks { work, queue: &self.tasks }, &mut || {
                if let Some(coalescer) = &self.coalescer {
                    coalescer.flush_if_due(&self.run);
                }
                on_poll();
            });
            drop(guard);
            for producer in producers {
                producer.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
            }
            states
        })
    }

    /// Produces, in order, the metered sources that no other thread takes first.
    fn produce_metered_sources(&self) {
        while let Some(&index) = self.metered_sources.get(self.taken_source_count.fetch_add(1, Relaxed)) {
            self.produce_source(index);
            if let Some(coalescer) = &self.coalescer {
                coalescer.flush_pending(&self.run);
            }
            self.window.close_source(index);
        }
    }

    fn produce_source(&self, source_index: usize) {
        let sink = SourceSink { dispatcher: self, source_index, next_grain: get_first_grain(source_index).into() };
        if !sink.should_continue() {
            return;
        }
        let result = self.plan.sources[source_index].produce_grains(&sink);
        let grain = sink.next_grain.load(Relaxed);
        match result {
            Ok(()) if sink.should_continue() => self.gaps.push(grain..get_first_grain(source_index + 1)),
            Ok(()) => {}
            Err(error) => self.record_error(GrainError { grain, error }),
        }
    }

    /// Passes the records of `claim` to `on_batch`. The caller should [record](Self::record_error) an error.
    pub(super) fn read_claim(
        &self,
        cursor: &mut ReadCursor,
        claim: Range<u64>,
        on_batch: BatchFn<'_>,
    ) -> Result<(), GrainError> {
        let source_index = get_source_index(claim.start);
        let first_grain = get_first_grain(source_index);
        // A job with a handover cost may start a process at any claim, and that would inherit the scheduling policy.
        if !self.mode.is_coalesced() && !self.is_rereadable(claim.start) {
            cursor.enable_batch_scheduling();
        }
        self.plan.sources[source_index]
            .read_claim(cursor, claim.start - first_grain..claim.end - first_grain, on_batch)
            .map_err(|GrainError { grain, error }| GrainError { grain: first_grain + grain, error })
    }

    /// Returns whether `grain` can be read more than once.
    pub(super) fn is_rereadable(&self, grain: u64) -> bool {
        self.plan.sources[get_source_index(grain)].get_size().is_some()
    }

    /// Returns the window capacity of a processed `claim`, except for the `result_size` bytes of its results.
    pub(super) fn complete_claim(&self, claim: &Range<u64>, result_size: u64) {
        let (source_index, grain_count) = (get_source_index(claim.start), claim.end - claim.start);
        if is_metered(&self.plan, self.mode, source_index) {
            if let Some(coalescer) = &self.coalescer {
                coalescer.mark_processed(grain_count);
            }
            self.window.release_capacity(source_index, grain_count * self.plan.grain_size, result_size);
        }
    }

    /// Returns the window capacity of the consumed results of the claim that starts at `grain`.
    pub(super) fn release_results(&self, grain: u64, result_size: u64) {
        self.window.release_capacity(get_source_index(grain), result_size, 0);
    }

    /// Stops the run at the grain of `error`, which becomes the run's error unless there is an earlier one.
    pub(super) fn record_error(&self, error: GrainError) {
        let grain = error.grain;
        let mut earliest = self.earliest_error.lock();
        if earliest.as_ref().is_none_or(|earliest| grain < earliest.grain) {
            *earliest = Some(error);
        }
        drop(earliest);
        self.stop_at(grain);
    }

    pub(super) fn stop_at(&self, grain: u64) {
        self.run.stop_at(grain);
        self.tasks.close();
        self.window.wake_producers();
    }

    /// Fails if a file has changed during the run.
    pub(super) fn verify_files(&self) -> Result<()> {
        self.plan.sources.iter().try_for_each(|source| source.verify_files())
    }

    /// Returns the run's outcome. A changed file comes before the earliest error, since it can be that error's cause.
    pub(super) fn check_errors(&self) -> Result<()> {
        self.verify_files()?;
        let Some(GrainError { grain, error }) = self.earliest_error.lock().take() else { return Ok(()) };
        let source_index = get_source_index(grain);
        Err(match self.plan.sources.get(source_index) {
            Some(source) => source.locate_error(GrainError { grain: grain - get_first_grain(source_index), error })?,
            None => error,
        })
    }
}

fn is_metered(plan: &InputPlan<'_>, mode: ReleaseMode, source_index: usize) -> bool {
    matches!(mode, ReleaseMode::Ordered | ReleaseMode::CoalescedFiles)
        || plan.sources[source_index].get_size().is_none()
}

/// Numbers the grains of one source, and releases them to the run.
struct SourceSink<'d, 'a> {
    dispatcher: &'d InputDispatcher<'a>,
    source_index: usize,
    next_grain: AtomicU64,
}

impl SourceSink<'_, '_> {
    fn take_grains(&self, grain_count: u64) -> Range<u64> {
        let start = self.next_grain.fetch_add(grain_count, Relaxed);
        start..start + grain_count
    }
}

impl GrainSink for SourceSink<'_, '_> {
    fn submit_grains(&self, mut grain_count: u64) {
        let InputDispatcher { plan, mode, run, window, coalescer, .. } = self.dispatcher;
        if !is_metered(plan, *mode, self.source_index) {
            return run.release_grains(self.take_grains(grain_count));
        }
        // A step holds at least a whole block, which is a little larger than 1 MiB.
        let max_step_count = window.get_step_size().max(2 << 20).div_ceil(plan.grain_size);
        while grain_count > 0 {
            let step_count = grain_count.min(max_step_count);
            if !window.acquire_capacity(self.source_index, step_count * plan.grain_size, || self.should_continue()) {
                return;
            }
            match coalescer {
                Some(coalescer) => coalescer.add_grains(run, self.take_grains(step_count)),
                None => run.release_grains(self.take_grains(step_count)),
            }
            grain_count -= step_count;
        }
    }

    fn submit_task(&self, task: Task) {
        self.dispatcher.tasks.submit_task(&self.dispatcher.run, task);
    }

    fn should_continue(&self) -> bool {
        self.next_grain.load(Relaxed) < self.dispatcher.run.get_stop_limit()
    }
}

/// Stops the run, so that no thread waits for one that has returned or panicked.
struct StopRunOnDrop<'d, 'a>(&'d InputDispatcher<'a>);

impl Drop for StopRunOnDrop<'_, '_> {
    fn drop(&mut self) {
        self.0.stop_at(0);
    }
}
