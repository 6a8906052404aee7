//! An ordered map into a serial consumer, through a sliding window.

#![allow(unsafe_code)]

use std::convert::Infallible;
use std::ops::Range;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::item_range::{ItemRange, LoopSelector};
use super::source::{IndexedItems, Source};
use crate::engine::instance::Engine;
use crate::engine::reorder::ReorderBuffer;
use crate::runtime::{Claim, Run, Work};

/// The window holds the items that take this long to map and consume, within the limits on its length.
const WINDOW_TIME: Duration = Duration::from_millis(4);
const MIN_WINDOW_LEN_PER_WORKER: usize = 16;
const MAX_WINDOW_LEN_PER_WORKER: usize = 1 << 16;

impl Engine {
    /// Maps in parallel, and passes the results to `consume` in order, on the calling thread.
    ///
    /// Memory is bounded: a few milliseconds' worth of results wait for `consume`, and at most 65,536 per worker. An
    /// error from `consume` stops the call.
    ///
    /// ```
    /// use std::io::Write;
    ///
    /// let mut output = Vec::new();
    /// forseti::map_stream(1..=4, |n| n * n, |square| writeln!(output, "{square}"))?;
    /// assert_eq!(output, b"1\n4\n9\n16\n");
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn map_stream<S: Source, U: Send, E>(
        &self,
        source: S,
        map: impl Fn(S::Item) -> U + Sync,
        consume: impl FnMut(U) -> Result<(), E>,
    ) -> Result<(), E> {
        let (items, run) = (source.into_items(), self.start_run(1));
        let step = move |results: &mut Vec<U>, (), item| {
            results.push(map(item));
            Ok::<(), Infallible>(())
        };
        let map_claim = |claim: Claim<'_>, results: &mut Vec<U>| {
            let grains = claim.get_range();
            // SAFETY: this function owns `items` and starts one run. `claim` is the exclusive right to its grains, and
            // only those without a result are claimed again.
            let mut range = unsafe { ItemRange::new(&items, grains.start as usize..grains.end as usize) };
            let Ok(()) = LoopSelector::default().fold_range(&mut range, claim.get_preempt_flag(), results, (), &step);
        };
        run.set_total_size(items.len() as u64);
        let window = SlidingWindow::new(self.get_worker_count(), MAX_WINDOW_LEN_PER_WORKER);
        let result = window.run(&run, &map_claim, |_| ItemSupply { item_count: items.len(), is_final: true }, consume);
        // If an item's destructor panicked during the return, `result` would leak.
        drop(items);
        result
    }
}

/// How many items a stream has had so far.
pub(super) struct ItemSupply {
    pub(super) item_count: usize,
    /// Whether no more items will come.
    pub(super) is_final: bool,
}

/// Appends one result for each of a claim's first grains: at least one, and all of them unless it is preempted.
type MapClaimFn<'a, U> = dyn Fn(Claim<'_>, &mut Vec<U>) + Sync + 'a;

/// The back-pressure of a stream: only the items within `len` of the consumer's position may be mapped.
pub(super) struct SlidingWindow {
    worker_count: usize,
    max_len: usize,
    len: usize,
    consumed_count: usize,
    released_count: usize,
}

impl SlidingWindow {
    pub(super) fn new(worker_count: usize, max_len_per_worker: usize) -> SlidingWindow {
        let (len, max_len) = (worker_count * MIN_WINDOW_LEN_PER_WORKER, worker_count * max_len_per_worker);
        SlidingWindow { worker_count, max_len, len, consumed_count: 0, released_count: 0 }
    }

    /// Executes `run`, and passes its results to `consume` in order, until the items end or `consume` fails.
    ///
    /// `poll_supply` is called with the window's item indexes, whenever it may have moved and after each wake-up.
    pub(super) fn run<U: Send, E>(
        mut self,
        run: &Run<'_>,
        map_claim: &MapClaimFn<'_, U>,
        mut poll_supply: impl FnMut(Range<usize>) -> ItemSupply,
        mut consume: impl FnMut(U) -> Result<(), E>,
    ) -> Result<(), E> {
        let work = StreamWork { run, map_claim, mapped: Mutex::default() };
        let (mut result, mut is_stopped) = (Ok(()), false);
        run.execute_uncancellable(&work, &mut || {
            while !is_stopped {
                let supply = poll_supply(self.get_range());
                if result.is_err() || supply.is_final && self.consumed_count == supply.item_count {
                    is_stopped = true;
                    run.stop_at(0);
                    break;
                }
                self.release_items(run, supply.item_count);
                let Some(MappedClaim { results, map_time }) = work.mapped.lock().pop_ready() else { break };
                let (result_count, start_time) = (results.len(), Instant::now());
                result = results.into_iter().try_for_each(&mut consume);
                self.advance(result_count, start_time.elapsed() + map_time / self.worker_count as u32);
            }
        });
        drop(work);
        run.merge_on_caller(|| result)
    }

    fn get_range(&self) -> Range<usize> {
        self.consumed_count..self.consumed_count.saturating_add(self.len)
    }

    /// Releases the items that have entered the window. Sliding by half a window at a time keeps the segments long.
    fn release_items(&mut self, run: &Run<'_>, item_count: usize) {
        let end = self.get_range().end.min(item_count);
        if end > self.released_count && (end - self.released_count >= self.len / 2 || end == item_count) {
            run.release_grains(self.released_count as u64..end as u64);
            self.released_count = end;
        }
    }

    /// Moves the window past `result_count` items that took `elapsed`, and resizes it for their rate.
    fn advance(&mut self, result_count: usize, elapsed: Duration) {
        self.consumed_count += result_count;
        let target_len = (result_count as f64 * WINDOW_TIME.div_duration_f64(elapsed)) as usize;
        // At most doubling keeps a few cheap items from opening the window on many large ones.
        self.len = target_len.clamp(self.worker_count * MIN_WINDOW_LEN_PER_WORKER, self.max_len.min(2 * self.len));
    }
}

struct MappedClaim<U> {
    results: Vec<U>,
    map_time: Duration,
}

struct StreamWork<'a, U> {
    run: &'a Run<'a>,
    map_claim: &'a MapClaimFn<'a, U>,
    mapped: Mutex<ReorderBuffer<MappedClaim<U>>>,
}

impl<U: Send> Work for StreamWork<'_, U> {
    type State = ();

    fn start(&self, _worker_index: usize) {}

    fn process(&self, (): &mut (), claim: Claim<'_>) -> u64 {
        let (grains, start_time) = (claim.get_range(), Instant::now());
        let mut results = Vec::with_capacity((grains.end - grains.start) as usize);
        (self.map_claim)(claim, &mut results);
        let end = grains.start + results.len() as u64;
        self.mapped.lock().insert(grains.start..end, MappedClaim { results, map_time: start_time.elapsed() });
        self.run.wake_coordinator();
        end
    }
}
