//! Coalesces a stream's blocks into long segments, for a job with a handover cost.
//!
//! Blocks that are released one at a time go to the workers in turn. As in Nagle's algorithm, they are therefore held
//! while earlier ones are being processed, and briefly after that if more keep arriving. A slow stream is hardly
//! delayed, and the slower the job, the longer the segments.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::runtime::Run;

/// Pending grains are flushed to idle workers when no block has arrived for `COALESCE_IDLE_TIMEOUT`, or the oldest
/// block has been pending for `MAX_COALESCE_DELAY`.
const COALESCE_IDLE_TIMEOUT: Duration = Duration::from_millis(20);
const MAX_COALESCE_DELAY: Duration = Duration::from_millis(250);

pub(super) struct BlockCoalescer {
    /// This many pending grains are flushed even if the workers are busy.
    max_pending_count: u64,
    /// The grains that have been flushed and not yet processed.
    unprocessed_count: AtomicU64,
    state: Mutex<CoalescerState>,
}

#[derive(Default)]
struct CoalescerState {
    pending: Vec<Range<u64>>,
    pending_count: u64,
    /// When the first and the last pending block arrived.
    arrival_times: Option<(Instant, Instant)>,
}

impl BlockCoalescer {
    pub(super) fn new(max_pending_count: u64) -> BlockCoalescer {
        BlockCoalescer { max_pending_count, unprocessed_count: AtomicU64::new(0), state: Mutex::default() }
    }

    /// Releases `grains` to `run`, now or at a later flush.
    pub(super) fn add_grains(&self, run: &Run<'_>, grains: Range<u64>) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        state.pending_count += grains.end - grains.start;
        state.pending.push(grains);
        state.arrival_times.get_or_insert((now, now)).1 = now;
        if state.pending_count >= self.max_pending_count {
            self.flush_state(run, &mut state);
        }
    }

    pub(super) fn mark_processed(&self, grain_count: u64) {
        self.unprocessed_count.fetch_sub(grain_count, Relaxed);
    }

    /// Flushes if the workers are idle and a timeout has expired. It must be called periodically.
    pub(super) fn flush_if_due(&self, run: &Run<'_>) {
        let mut state = self.state.lock();
        let is_due = state.arrival_times.is_some_and(|(first, last)| {
            first.elapsed() >= MAX_COALESCE_DELAY || last.elapsed() >= COALESCE_IDLE_TIMEOUT
        });
        if is_due && self.unprocessed_count.load(Relaxed) == 0 {
            self.flush_state(run, &mut state);
        }
    }

    pub(super) fn flush_pending(&self, run: &Run<'_>) {
        self.flush_state(run, &mut self.state.lock());
    }

    fn flush_state(&self, run: &Run<'_>, state: &mut CoalescerState) {
        let CoalescerState { mut pending, pending_count, .. } = std::mem::take(state);
        self.unprocessed_count.fetch_add(pending_count, Relaxed);
        // Adjacent blocks are released as one range, or a waiting worker would be assigned the first block alone.
        pending.sort_unstable_by_key(|grains| grains.start);
        for adjacent in pending.chunk_by(|a, b| a.end == b.start) {
            run.release_grains(adjacent[0].start..adjacent[adjacent.len() - 1].end);
        }
    }
}
