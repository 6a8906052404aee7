//! Ranges of grains that cannot be copied, so that each grain has one owner.

use std::collections::VecDeque;
use std::ops::Range;

/// The right to process a range of grains. It can be moved, split and joined, but not cloned.
#[derive(Debug, Eq, PartialEq)]
#[must_use = "a dropped segment is lost work"]
pub(super) struct Segment(Range<u64>);

impl Segment {
    /// Creates a segment. Only newly released input and grains that leave a slot may become one.
    pub(super) fn new(grains: Range<u64>) -> Segment {
        Segment(grains)
    }

    pub(super) fn get_range(&self) -> Range<u64> {
        self.0.clone()
    }

    pub(super) fn len(&self) -> u64 {
        self.0.end - self.0.start
    }

    /// Takes the grains at or above `at`, if there are any.
    fn split_off(&mut self, at: u64) -> Segment {
        let at = at.clamp(self.0.start, self.0.end);
        Segment(at..std::mem::replace(&mut self.0.end, at))
    }
}

/// Disjoint segments in ascending order, with adjacent ones merged.
#[derive(Debug, Default, Eq, PartialEq)]
pub(super) struct SegmentSet {
    sorted: VecDeque<Segment>,
    len: u64,
}

impl SegmentSet {
    /// Returns the number of grains.
    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(super) fn iter_ranges(&self) -> impl ExactSizeIterator<Item = Range<u64>> {
        self.sorted.iter().map(Segment::get_range)
    }

    /// Returns the grain after the highest one.
    pub(super) fn get_end(&self) -> Option<u64> {
        self.sorted.back().map(|last| last.0.end)
    }

    /// # Panics
    /// If any of the grains is already in the set, which would mean that it was assigned twice.
    pub(super) fn insert(&mut self, segment: Segment) {
        let Range { mut start, mut end } = segment.0;
        if start == end {
            return;
        }
        self.len += end - start;
        let index = self.find_first_ending_after(start);
        if let Some(next) = self.sorted.get(index) {
            assert!(end <= next.0.start, "grains {start}..{end} overlap {next:?}");
            if end == next.0.start {
                end = next.0.end;
                self.sorted.remove(index);
            }
        }
        if index > 0 && self.sorted[index - 1].0.end == start {
            start = self.sorted[index - 1].0.start;
            self.sorted[index - 1] = Segment(start..end);
        } else {
            self.sorted.insert(index, Segment(start..end));
        }
    }

    /// Takes up to `max_count` grains from the front of the first segment.
    pub(super) fn take_first(&mut self, max_count: u64) -> Option<Segment> {
        self.take_at(self.sorted.front()?.0.start, max_count)
    }

    /// Takes up to `max_count` grains from the back of the last segment.
    pub(super) fn take_last(&mut self, max_count: u64) -> Option<Segment> {
        let last = self.sorted.back()?;
        self.take_at(last.0.end - max_count.min(last.len()), max_count)
    }

    /// Takes up to `max_count` consecutive grains, if the first of them is `start`.
    pub(super) fn take_at(&mut self, start: u64, max_count: u64) -> Option<Segment> {
        let index = self.find_first_ending_after(start);
        let containing = self.sorted.get_mut(index).filter(|containing| containing.0.start <= start)?;
        if max_count == 0 {
            return None;
        }
        let mut taken = containing.split_off(start);
        let rest = taken.split_off(start.saturating_add(max_count));
        match (containing.len(), rest.len()) {
            (0, 0) => drop(self.sorted.remove(index)),
            (0, _) => *containing = rest,
            (_, 0) => {}
            (_, _) => self.sorted.insert(index + 1, rest),
        }
        self.len -= taken.len();
        Some(taken)
    }

    /// Moves every grain at or above `limit` to `other`.
    pub(super) fn move_tail(&mut self, limit: u64, other: &mut SegmentSet) {
        while let Some(segment) = self.get_end().and_then(|end| self.take_last(end.saturating_sub(limit))) {
            other.insert(segment);
        }
    }

    fn find_first_ending_after(&self, grain: u64) -> usize {
        self.sorted.partition_point(|segment| segment.0.end <= grain)
    }
}
