//! An ordered, bounded map over any iterator.
//!
//! The iterator may block, and results must still reach the consumer meanwhile. So the calling thread only moves items
//! into a queue, and a second thread coordinates the run and calls the consumer.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::stream::{ItemSupply, SlidingWindow};
use crate::engine::instance::Engine;
use crate::runtime::{Claim, Run};

/// Lower than for `map_stream`, because the queued items occupy memory too, and their size is unknown.
const MAX_WINDOW_LEN_PER_WORKER: usize = 1024;

impl Engine {
    /// Maps the items of any iterator in parallel, and passes the results to `consume` in order.
    ///
    /// The iterator runs on the calling thread, so it need not be [`Send`]. It is at most 1,024 items per worker ahead
    /// of `consume`, and fewer if items are slow. `consume` runs on another thread, so that it gets each result promptly
    /// even while the iterator blocks, as a channel does.
    ///
    /// ```
    /// let mut lengths = Vec::new();
    /// forseti::map_iter("one three".split(' '), str::len, |len| lengths.push(len));
    /// assert_eq!(lengths, [3, 5]);
    /// ```
    pub fn map_iter<I: IntoIterator<Item: Send>, U: Send>(
        &self,
        items: I,
        map: impl Fn(I::Item) -> U + Sync,
        mut consume: impl FnMut(U) + Send,
    ) {
        let Ok(()) = self.try_map_iter(items, map, |result| {
            consume(result);
            Ok::<(), Infallible>(())
        });
    }

    /// [`map_iter`](Self::map_iter) with a consumer that can fail. The call then returns the error as soon as the
    /// iterator's current `next` has returned.
    ///
    /// ```
    /// let result = forseti::try_map_iter(1.., |n: u64| n * n, |square| if square < 50 { Ok(()) } else { Err(square) });
    /// assert_eq!(result, Err(64));
    /// ```
    pub fn try_map_iter<I: IntoIterator<Item: Send>, U: Send, E: Send>(
        &self,
        items: I,
        map: impl Fn(I::Item) -> U + Sync,
        consume: impl FnMut(U) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        if self.get_worker_count() == 1 {
            return items.into_iter().map(map).try_for_each(consume);
        }
        let (queue, run) = (ItemQueue::new(), self.start_run(1));
        let coordinate = || {
            let _close_guard = CloseQueueOnDrop { queue: &queue, run: &run };
            let map_claim = |claim: Claim<'_>, results: &mut Vec<U>| queue.map_claim(&claim, &map, results);
            let window = SlidingWindow::new(self.get_worker_count(), MAX_WINDOW_LEN_PER_WORKER);
            window.run(&run, &map_claim, |indexes| queue.poll_supply(indexes), consume)
        };
        std::thread::scope(|scope| {
            let coordinator = scope.spawn(coordinate);
            let close_guard = CloseQueueOnDrop { queue: &queue, run: &run };
            queue.fill(items.into_iter(), &run);
            drop(close_guard);
            coordinator.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload))
        })
    }
}

/// The items that the iterator has produced and no worker has mapped. An item's grain is its index in the iterator.
struct ItemQueue<T> {
    state: Mutex<ItemQueueState<T>>,
    capacity_available: Condvar,
}

struct ItemQueueState<T> {
    /// The items from `first_index` on. One that a worker has taken is `None`.
    items: VecDeque<Option<T>>,
    first_index: usize,
    /// The producer waits when it has produced this many items.
    window_end: usize,
    /// Whether the coordinator has seen every item, so that the next one must wake it.
    needs_wake: bool,
    is_closed: bool,
}

impl<T> ItemQueueState<T> {
    fn count_produced(&self) -> usize {
        self.first_index + self.items.len()
    }
}

impl<T> ItemQueue<T> {
    fn new() -> ItemQueue<T> {
        let state = ItemQueueState {
            items: VecDeque::new(),
            first_index: 0,
            window_end: 1,
            needs_wake: true,
            is_closed: false,
        };
        ItemQueue { state: Mutex::new(state), capacity_available: Condvar::new() }
    }

    /// Moves `items` into the queue until they end or it is closed.
    fn fill(&self, items: impl Iterator<Item = T>, run: &Run<'_>) {
        for item in items {
            let mut state = self.state.lock();
            state.items.push_back(Some(item));
            if std::mem::take(&mut state.needs_wake) {
                MutexGuard::unlocked(&mut state, || run.wake_coordinator());
            }
            while state.count_produced() >= state.window_end && !state.is_closed {
                self.capacity_available.wait(&mut state);
            }
            if state.is_closed {
                return;
            }
        }
    }

    /// Removes the entries before `window`, lets the producer run up to its end, and returns how far it has got.
    fn poll_supply(&self, window: Range<usize>) -> ItemSupply {
        let mut state = self.state.lock();
        let consumed_count = window.start - state.first_index;
        state.items.drain(..consumed_count);
        (state.first_index, state.window_end, state.needs_wake) = (window.start, window.end, true);
        // Refilling half a window at a time saves wake-ups.
        if state.count_produced() <= window.start.midpoint(window.end) {
            self.capacity_available.notify_one();
        }
        ItemSupply { item_count: state.count_produced(), is_final: state.is_closed }
    }

    /// Maps the items of `claim` into `results`. If it is preempted, the unmapped items go back into the queue.
    fn map_claim<U>(&self, claim: &Claim<'_>, map: impl Fn(T) -> U, results: &mut Vec<U>) {
        let (start, end) = (claim.get_range().start as usize, claim.get_range().end as usize);
        let mut state = self.state.lock();
        let offsets = start - state.first_index..end - state.first_index;
        let mut items = state.items.range_mut(offsets).filter_map(Option::take).collect::<Vec<_>>().into_iter();
        drop(state);

        for item in items.by_ref() {
            results.push(map(item));
            if claim.get_preempt_flag().load(Relaxed) {
                break;
            }
        }
        if items.len() > 0 {
            let mut state = self.state.lock();
            let offset = start + results.len() - state.first_index;
            state.items.range_mut(offset..).zip(items).for_each(|(entry, item)| *entry = Some(item));
        }
    }
}

/// Closes the queue when either thread finishes or panics, and wakes the other.
struct CloseQueueOnDrop<'a, T> {
    queue: &'a ItemQueue<T>,
    run: &'a Run<'a>,
}

impl<T> Drop for CloseQueueOnDrop<'_, T> {
    fn drop(&mut self) {
        self.queue.state.lock().is_closed = true;
        self.queue.capacity_available.notify_one();
        self.run.wake_coordinator();
    }
}
