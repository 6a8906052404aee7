//! The coordinator's record of one worker.

use std::ops::Range;

use super::rate::{RateEstimator, WorkerPhase};
use super::round::Load;
use super::segment::{Segment, SegmentSet};
use super::slot::{Lease, Slot};
use super::time::Seconds;
use super::trace::ProcessedSegment;

/// A worker's queue, the segment in its slot, and its rate.
#[derive(Debug, Default)]
pub(super) struct WorkerScheduleState {
    pub(super) queue: SegmentSet,
    pub(super) estimator: RateEstimator,
    /// Whether no thread has joined as this worker yet. None may ever do so.
    pub(super) is_absent: bool,
    /// The installed segment, and the time at which it was installed.
    installed: Option<(Lease, Seconds)>,
    /// The number of grains in the completed segments.
    completed_count: u64,
    /// The end of the latest completed segment.
    completed_end: Option<u64>,
}

impl WorkerScheduleState {
    /// Returns whether the worker has no segment installed or queued.
    pub(super) fn is_idle(&self) -> bool {
        self.installed.is_none() && self.queue.is_empty()
    }

    /// Counts the unclaimed grains in the slot and the queue.
    pub(super) fn count_unclaimed(&self, slot: &Slot) -> u64 {
        slot.count_unclaimed() + self.queue.len()
    }

    /// Returns the grain that follows this worker's last one.
    pub(super) fn get_end(&self, slot: &Slot) -> Option<u64> {
        self.queue.get_end().or(self.get_installed_range(slot).map(|grains| grains.end)).or(self.completed_end)
    }

    pub(super) fn sample_rate(&mut self, slot: &Slot, now: Seconds) {
        let phase = match (self.is_absent, self.is_idle()) {
            (true, _) => WorkerPhase::NotStarted,
            (false, true) => WorkerPhase::Idle,
            (false, false) => WorkerPhase::Busy,
        };
        self.estimator.record_sample(now, slot.count_finished(), phase);
    }

    /// Returns a policy's view of this worker. `default_rate` is used until its own rate is measured.
    pub(super) fn get_load(&self, slot: &Slot, default_rate: f64, handover_cost: Seconds) -> Load {
        let offsets = slot.get_unclaimed_offsets();
        let started_count = self.installed.map_or(0, |_| offsets.start);
        let finished = slot.count_finished();
        let claimed = (self.completed_count + started_count).saturating_sub(finished);
        let rate = self.estimator.get_rate().unwrap_or(default_rate).min(self.estimator.get_max_rate(claimed));
        Load {
            rate,
            mean_rate: self.estimator.get_mean_rate().unwrap_or(rate),
            finished,
            delay: self.estimator.get_handover_time_left() + handover_cost * self.count_queued_handovers(slot) as f64,
            claimed,
            unclaimed: offsets.end - offsets.start + self.queue.len(),
            queued: self.queue.len(),
            progress: self.installed.map(|_| started_count as f64 / offsets.end.max(1) as f64),
        }
    }

    /// Moves the first queued segment into the empty slot.
    pub(super) fn install_segment(&mut self, slot: &Slot, now: Seconds, handover_cost: Seconds) -> Option<Lease> {
        let segment = self.queue.take_first(<Slot>::CAPACITY)?;
        if self.completed_end.is_some_and(|end| end != segment.get_range().start) {
            self.estimator.record_handover(handover_cost);
        }
        let lease = slot.install_segment(segment);
        self.installed = Some((lease, now));
        Some(lease)
    }

    /// Completes the installed segment, of which the worker has processed every grain that was not cut.
    pub(super) fn complete_segment(&mut self, slot: &Slot, now: Seconds) -> Option<ProcessedSegment> {
        let grains = self.get_installed_range(slot)?;
        assert_eq!(slot.count_unclaimed(), 0, "a worker requested a segment while its slot had unclaimed grains");
        self.completed_count += grains.end - grains.start;
        self.completed_end = Some(grains.end);
        self.installed.take().map(|(_, start_time)| ProcessedSegment { grains, time: start_time..now })
    }

    /// Moves up to `max_count` unclaimed grains, those that the worker would reach last, to `target`. Returns their count.
    pub(super) fn cut_unclaimed(&mut self, slot: &Slot, max_count: u64, target: &mut SegmentSet) -> u64 {
        let mut remaining = max_count;
        while let Some(segment) = self.queue.take_last(remaining).or_else(|| self.cut_slot(slot, remaining)) {
            remaining -= segment.len();
            target.insert(segment);
        }
        max_count - remaining
    }

    /// Moves every unclaimed grain at or above `limit` to `target`.
    pub(super) fn cut_from_limit(&mut self, slot: &Slot, limit: u64, target: &mut SegmentSet) {
        self.queue.move_tail(limit, target);
        let excess = self.get_installed_range(slot).map_or(0, |grains| grains.end.saturating_sub(limit));
        if let Some(segment) = self.cut_slot(slot, excess) {
            target.insert(segment);
        }
    }

    /// Counts the queued segments that do not follow the worker's previous grains.
    fn count_queued_handovers(&self, slot: &Slot) -> usize {
        let previous_end = self.get_installed_range(slot).map(|grains| grains.end).or(self.completed_end);
        let mut ranges = self.queue.iter_ranges();
        ranges.next().map_or(0, |first| usize::from(previous_end.is_some_and(|end| end != first.start))) + ranges.len()
    }

    fn cut_slot(&self, slot: &Slot, max_count: u64) -> Option<Segment> {
        slot.cut_tail(self.installed?.0, max_count)
    }

    /// Returns the installed segment without the grains that were cut from it.
    fn get_installed_range(&self, slot: &Slot) -> Option<Range<u64>> {
        Some(self.installed?.0.resolve_offsets(0..slot.get_unclaimed_offsets().end))
    }
}
