//! The loops over the items of one claim.
//!
//! A claim is sized for the items before it, so it may turn out to hold very expensive ones. The worker therefore polls
//! its preempt flag every [`POLL_INTERVAL`] items, and returns the rest of the claim when another worker is idle. But a
//! loop that polls cannot be vectorized, which makes the cheapest closures several times slower.
//!
//! So there are two loops, and [`LoopSelector`] times both on a few items. It selects the block loop, which polls only
//! between blocks, if that is clearly faster. That indicates a vectorized closure, whose items cannot differ in cost.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::source::IndexedItems;

/// The number of items between two polls in the polling loop. That many expensive items can delay a handover.
const POLL_INTERVAL: usize = 4;
/// The block loop divides a claim into this many blocks, unless they would be shorter than [`MIN_BLOCK_LEN`].
const BLOCKS_PER_CLAIM: usize = 32;
const MIN_BLOCK_LEN: usize = 256;
/// A timing sample is a sixteenth of its claim, up to this many items. Shorter ones measure mostly the clock.
const MAX_SAMPLE_LEN: usize = 1024;
/// Each loop's time is the minimum of this many samples, which discards page faults and interrupts.
const SAMPLE_COUNT: usize = 4;
/// The block loop is selected if the polling loop takes more than this multiple of its time.
const MIN_BLOCK_SPEEDUP: f64 = 1.4;
/// Claims are sized by time, so the items of a shorter claim are too expensive for the loop to matter.
const MIN_SAMPLED_CLAIM_LEN: usize = 4096;
/// The loops are timed in the first two long claims, while claims still grow, and then once in this many.
const CLAIMS_PER_SELECTION: u64 = 16;

/// One step of a fallible fold, with a mutable worker state `S`.
pub(super) trait FoldStep<S, A, T, E>: Fn(&mut S, A, T) -> Result<A, E> {}

impl<S, A, T, E, F: Fn(&mut S, A, T) -> Result<A, E>> FoldStep<S, A, T, E> for F {}

/// The exclusive right to take a range of items, in order.
pub(super) struct ItemRange<'a, I: IndexedItems> {
    items: &'a I,
    start: usize,
    remaining: Range<usize>,
}

impl<'a, I: IndexedItems> ItemRange<'a, I> {
    /// # Safety
    /// No item at `indexes` has been taken, and no other `ItemRange` contains one. The range must not be leaked.
    pub(super) unsafe fn new(items: &'a I, indexes: Range<usize>) -> ItemRange<'a, I> {
        let len = items.len();
        assert!(indexes.start <= indexes.end && indexes.end <= len, "{indexes:?} is out of bounds for {len} items");
        ItemRange { items, start: indexes.start, remaining: indexes }
    }

    /// Returns the index of the next item. After an error, the item before it is the one that failed.
    pub(super) fn get_position(&self) -> usize {
        self.remaining.start
    }

    pub(super) fn is_empty(&self) -> bool {
        self.remaining.is_empty()
    }

    /// Folds up to `max_len` items without polling.
    #[inline]
    pub(super) fn fold_block<S, A, E>(
        &mut self,
        max_len: usize,
        state: &mut S,
        accumulator: A,
        step: &impl FoldStep<S, A, I::Item, E>,
    ) -> Result<A, E> {
        let end = self.remaining.start + self.remaining.len().min(max_len);
        // SAFETY: this range has the exclusive right to the items from its position up to `end`.
        unsafe { run_block_loop(self.items, &mut self.remaining.start, end, state, accumulator, step) }
    }

    /// Folds up to `max_len` items, but stops early, after at least one, once `preempt_flag` is set.
    #[inline]
    fn fold_polling<S, A, E>(
        &mut self,
        max_len: usize,
        preempt_flag: &AtomicBool,
        state: &mut S,
        accumulator: A,
        step: &impl FoldStep<S, A, I::Item, E>,
    ) -> Result<A, E> {
        let end = self.remaining.start + self.remaining.len().min(max_len);
        // SAFETY: this range has the exclusive right to the items from its position up to `end`.
        unsafe { run_polling_loop(self.items, &mut self.remaining.start, end, preempt_flag, state, accumulator, step) }
    }
}

impl<I: IndexedItems> Drop for ItemRange<'_, I> {
    fn drop(&mut self) {
        self.items.mark_taken(self.start..self.remaining.start);
    }
}

// The two loops are separate functions that take `items`, `position` and `step` as reference parameters, because only
// parameters tell LLVM that a write to an item changes none of them. For the same reason, the callers' closures capture
// the user's closure by value.

/// # Safety
/// The caller may take the items at `*position..end`.
#[inline(never)]
unsafe fn run_block_loop<I: IndexedItems, S, A, E>(
    items: &I,
    position: &mut usize,
    end: usize,
    state: &mut S,
    mut accumulator: A,
    step: &impl FoldStep<S, A, I::Item, E>,
) -> Result<A, E> {
    for index in *position..end {
        *position = index + 1;
        // SAFETY: `index` is in the caller's range, and `position` has moved past it, even if `step` panics.
        accumulator = step(state, accumulator, unsafe { items.take(index) })?;
    }
    Ok(accumulator)
}

/// # Safety
/// The caller may take the items at `*position..end`.
#[inline(never)]
unsafe fn run_polling_loop<I: IndexedItems, S, A, E>(
    items: &I,
    position: &mut usize,
    end: usize,
    preempt_flag: &AtomicBool,
    state: &mut S,
    mut accumulator: A,
    step: &impl FoldStep<S, A, I::Item, E>,
) -> Result<A, E> {
    while end - *position >= POLL_INTERVAL {
        for _ in 0..POLL_INTERVAL {
            *position += 1;
            // SAFETY: the index is in the caller's range, and `position` has moved past it, even if `step` panics.
            accumulator = step(state, accumulator, unsafe { items.take(*position - 1) })?;
        }
        if preempt_flag.load(Relaxed) {
            return Ok(accumulator);
        }
    }
    // SAFETY: guaranteed by the caller.
    unsafe { run_block_loop(items, position, end, state, accumulator, step) }
}

/// One worker's choice between the polling loop and the block loop.
#[derive(Default)]
pub(super) struct LoopSelector {
    use_block_loop: bool,
    long_claim_count: u64,
}

impl LoopSelector {
    /// Folds the items of `range` until they end, one fails, or `preempt_flag` is set. It folds at least one.
    pub(super) fn fold_range<I: IndexedItems, S, A, E>(
        &mut self,
        range: &mut ItemRange<'_, I>,
        preempt_flag: &AtomicBool,
        state: &mut S,
        mut accumulator: A,
        step: &impl FoldStep<S, A, I::Item, E>,
    ) -> Result<A, E> {
        let claim_len = range.remaining.len();
        if claim_len >= MIN_SAMPLED_CLAIM_LEN {
            self.long_claim_count += 1;
            if self.long_claim_count <= 2 || self.long_claim_count.is_multiple_of(CLAIMS_PER_SELECTION) {
                accumulator = self.select_loop(range, preempt_flag, state, accumulator, step)?;
                if preempt_flag.load(Relaxed) {
                    return Ok(accumulator);
                }
            }
        }
        if !self.use_block_loop {
            return range.fold_polling(claim_len, preempt_flag, state, accumulator, step);
        }
        let block_len = (claim_len / BLOCKS_PER_CLAIM).max(1).next_multiple_of(MIN_BLOCK_LEN);
        loop {
            accumulator = range.fold_block(block_len, state, accumulator, step)?;
            if range.is_empty() || preempt_flag.load(Relaxed) {
                return Ok(accumulator);
            }
        }
    }

    /// Folds the first items of `range` with each loop alternately, and selects one by their times.
    fn select_loop<I: IndexedItems, S, A, E>(
        &mut self,
        range: &mut ItemRange<'_, I>,
        preempt_flag: &AtomicBool,
        state: &mut S,
        mut accumulator: A,
        step: &impl FoldStep<S, A, I::Item, E>,
    ) -> Result<A, E> {
        let sample_len = MAX_SAMPLE_LEN.min(range.remaining.len() / 16);
        let (mut polling_time, mut block_time) = (Duration::MAX, Duration::MAX);
        for _ in 0..SAMPLE_COUNT {
            let polling_start = Instant::now();
            accumulator = range.fold_polling(sample_len, preempt_flag, state, accumulator, step)?;
            if preempt_flag.load(Relaxed) {
                return Ok(accumulator);
            }
            let block_start = Instant::now();
            accumulator = range.fold_block(sample_len, state, accumulator, step)?;
            block_time = block_time.min(block_start.elapsed());
            polling_time = polling_time.min(block_start - polling_start);
        }
        self.use_block_loop = polling_time > block_time.mul_f64(MIN_BLOCK_SPEEDUP);
        Ok(accumulator)
    }
}
