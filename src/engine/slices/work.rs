//! The ordered fold behind the calls over a source.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::Range;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::adapters::ChunkBounds;
use super::item_range::{FoldStep, ItemRange, LoopSelector};
use super::source::IndexedItems;
use crate::engine::instance::Engine;
use crate::runtime::{Claim, Run, Work};

/// While every worker is busy, a thread starts at most one run in this interval. A run costs about a hundredth of it.
const MIN_RUN_INTERVAL: Duration = Duration::from_micros(200);
/// The maximum number of items that a call without a run folds between two checks for an idle worker.
const MAX_SERIAL_BLOCK_LEN: usize = 4096;

thread_local! {
    /// When this thread last started a run although every worker was busy.
    static LAST_BUSY_RUN_START: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// How a worker gets the state that it passes to each step.
pub(super) enum StateInit<'a, S> {
    /// The function has no effects, so it may be called any number of times.
    Trivial(fn() -> S),
    /// The user's function, which is called at most once per worker.
    PerWorker(&'a (dyn Fn() -> S + Sync)),
}

/// For a call without a worker state.
pub(super) const NO_STATE: StateInit<'static, ()> = StateInit::Trivial(|| ());

/// The functions that fold consecutive items into one accumulator.
pub(super) struct Folder<'a, S, A, F> {
    pub(super) state_init: StateInit<'a, S>,
    /// Creates the accumulator whose first item has the given index.
    pub(super) init: &'a (dyn Fn(usize) -> A + Sync),
    pub(super) step: F,
}

impl Engine {
    /// Folds ranges of `items` into accumulators, and merges those in input order.
    pub(super) fn fold_items<I: IndexedItems, S, A: Send, E: Send>(
        &self,
        items: I,
        folder: &Folder<'_, S, A, impl FoldStep<S, A, I::Item, E> + Sync>,
        merge: impl FnMut(A, A) -> A,
    ) -> Result<A, E> {
        // SAFETY: this function owns `items`, and folds them once.
        let result = unsafe { self.fold_indexes(&items, 0..items.len(), folder, merge) };
        // If an item's destructor panicked during the return, `result` would leak.
        drop(items);
        result
    }

    /// Calls `visit` on `items` until it fails, and returns the error of the lowest index.
    ///
    /// The work after that index is wasted, so this starts one run after another, each on a window of the next items.
    /// All workers then search near the start, however many items there are.
    pub(super) fn search_items<I: IndexedItems, E: Send>(
        &self,
        items: I,
        visit: impl Fn(I::Item) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        /// A window grows fast until it takes this long, which makes the cost of its run negligible.
        const MIN_WINDOW_TIME: Duration = Duration::from_micros(100);
        const FIRST_WINDOW_LEN_PER_WORKER: usize = 16;

        let folder = Folder { state_init: NO_STATE, init: &|_| (), step: move |_: &mut (), (), item| visit(item) };
        let (mut start, mut window_len) = (0, FIRST_WINDOW_LEN_PER_WORKER * self.get_worker_count());
        let mut result = Ok(());
        while result.is_ok() && start < items.len() {
            let (end, start_time) = (start + window_len.min(items.len() - start), Instant::now());
            // SAFETY: this function owns `items`, and the windows are disjoint.
            result = unsafe { self.fold_indexes(&items, start..end, &folder, |(), ()| ()) };
            let is_short = start_time.elapsed() < MIN_WINDOW_TIME;
            window_len = if is_short { window_len.saturating_mul(4) } else { window_len.max(end / 4) };
            start = end;
        }
        drop(items);
        result
    }

    /// Folds each chunk of `items` on one worker, and returns the accumulators in order.
    pub(super) fn fold_chunks<I: IndexedItems, A: Send>(
        &self,
        items: I,
        chunk_len: usize,
        init: impl Fn() -> A + Sync,
        fold: impl Fn(A, I::Item) -> A + Sync,
    ) -> Vec<A> {
        let bounds = ChunkBounds::new(items.len(), chunk_len);
        let step = move |_: &mut (), accumulator, item| Ok::<A, std::convert::Infallible>(fold(accumulator, item));
        self.map(0..bounds.count_chunks(), |chunk_index| {
            // SAFETY: this function owns `items`, the chunks are disjoint, and `map` passes each index once.
            let mut chunk = unsafe { ItemRange::new(&items, bounds.get_range(chunk_index)) };
            let Ok(accumulator) = chunk.fold_block(chunk_len, &mut (), init(), &step);
            accumulator
        })
    }

    /// # Safety
    /// No item at `indexes` has been taken, and nothing else takes one during the call.
    unsafe fn fold_indexes<I: IndexedItems, S, A: Send, E: Send>(
        &self,
        items: &I,
        mut indexes: Range<usize>,
        folder: &Folder<'_, S, A, impl FoldStep<S, A, I::Item, E> + Sync>,
        merge: impl FnMut(A, A) -> A,
    ) -> Result<A, E> {
        let mut prefix = None;
        if let StateInit::Trivial(create_state) = folder.state_init
            && self.can_defer_run()
        {
            // SAFETY: guaranteed by the caller. The run below gets only the items that this range does not take.
            let mut range = unsafe { ItemRange::new(items, indexes.clone()) };
            let (mut accumulator, mut block_len) = ((folder.init)(indexes.start), 2);
            loop {
                accumulator = range.fold_block(block_len, &mut create_state(), accumulator, &folder.step)?;
                if range.is_empty() {
                    return Ok(accumulator);
                } else if self.has_idle_worker() {
                    break;
                }
                block_len = MAX_SERIAL_BLOCK_LEN.min(2 * block_len);
            }
            (prefix, indexes.start) = (Some(accumulator), range.get_position());
        }

        let run = self.start_run(1);
        let work = SliceWork { run: &run, items, first_index: indexes.start, folder, first_error: Mutex::new(None) };
        let parts = run.execute_as_worker(&work, indexes.len() as u64, |worker| worker.parts);
        let first_error = work.first_error.into_inner();
        run.merge_on_caller(|| {
            let mut parts: Vec<_> = parts.into_iter().flatten().collect();
            if let Some((_, error)) = first_error {
                // If an accumulator's destructor panicked during the return, `error` would leak.
                drop((prefix, parts));
                return Err(error);
            }
            parts.sort_unstable_by_key(|part| part.indexes.start);
            let accumulators = prefix.into_iter().chain(parts.into_iter().map(|part| part.accumulator));
            Ok(accumulators.reduce(merge).unwrap_or_else(|| (folder.init)(indexes.start)))
        })
    }

    /// Returns whether a call should start as a serial loop, and create a run only when a worker becomes idle.
    ///
    /// This makes short nested calls cheap. A serial loop cannot share its items while it is inside one, so a thread
    /// defers only the calls that closely follow another: those are short, or the earlier run would not have ended.
    fn can_defer_run(&self) -> bool {
        if self.has_idle_worker() || self.has_hooks() {
            return false;
        }
        let now = Instant::now();
        let is_recent = LAST_BUSY_RUN_START.get().is_some_and(|start| now - start < MIN_RUN_INTERVAL);
        if !is_recent {
            LAST_BUSY_RUN_START.set(Some(now));
        }
        is_recent
    }
}

/// The accumulator of consecutive items.
struct FoldedPart<A> {
    indexes: Range<usize>,
    accumulator: A,
}

/// One worker's part of a [`SliceWork`].
struct SliceWorkerState<S, A> {
    state: S,
    parts: Vec<FoldedPart<A>>,
    loop_selector: LoopSelector,
}

/// Folds the items from `first_index` on, for exactly one run. Grain 0 is the item at `first_index`.
struct SliceWork<'a, I, S, A, E, F> {
    run: &'a Run<'a>,
    items: &'a I,
    first_index: usize,
    folder: &'a Folder<'a, S, A, F>,
    /// The error of the lowest grain so far, with that grain.
    first_error: Mutex<Option<(u64, E)>>,
}

impl<I: IndexedItems, S, A, E: Send, F: FoldStep<S, A, I::Item, E> + Sync> Work for SliceWork<'_, I, S, A, E, F> {
    type State = SliceWorkerState<S, A>;

    fn start(&self, _worker_index: usize) -> Self::State {
        let state = match self.folder.state_init {
            StateInit::Trivial(create_state) => create_state(),
            StateInit::PerWorker(create_state) => create_state(),
        };
        SliceWorkerState { state, parts: Vec::new(), loop_selector: LoopSelector::default() }
    }

    fn process(&self, worker: &mut Self::State, claim: Claim<'_>) -> u64 {
        let grains = claim.get_range();
        let indexes = self.first_index + grains.start as usize..self.first_index + grains.end as usize;
        // A zero-sized accumulator has no order to preserve, so each worker needs only one.
        let (start, accumulator) = worker
            .parts
            .pop_if(|part| part.indexes.end == indexes.start || size_of::<A>() == 0)
            .map_or_else(|| (indexes.start, (self.folder.init)(indexes.start)), |p| (p.indexes.start, p.accumulator));

        // SAFETY: `claim` is the exclusive right to its grains, and only those past the returned end are claimed again.
        let mut range = unsafe { ItemRange::new(self.items, indexes) };
        let SliceWorkerState { state, parts, loop_selector } = worker;
        let result =
            loop_selector.fold_range(&mut range, claim.get_preempt_flag(), state, accumulator, &self.folder.step);
        let end_grain = (range.get_position() - self.first_index) as u64;
        match result {
            Ok(accumulator) => {
                parts.push(FoldedPart { indexes: start..range.get_position(), accumulator });
                end_grain
            }
            Err(error) => {
                let failed_grain = end_grain - 1;
                self.run.stop_at(failed_grain);
                let mut first_error = self.first_error.lock();
                if first_error.as_ref().is_none_or(|(grain, _)| failed_grain < *grain) {
                    *first_error = Some((failed_grain, error));
                }
                grains.end
            }
        }
    }
}
