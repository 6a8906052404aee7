//! A count for each group.

use super::batch::NumberBatch;
use super::layout::NumberAccumulator;
use crate::table::{Accumulator, Value, read_varint, write_varint};

/// A count for each group, which takes no memory while all are zero.
#[derive(Debug, Default)]
pub(crate) struct Counter {
    /// Only as long as the last group with a count requires.
    counts: Vec<u64>,
}

/// Counts the rows that have no number in a field. The others are the group's remaining rows, so a field that is always
/// present costs nothing to count.
pub(crate) type MissingCount = Counter;

impl Counter {
    pub(crate) fn get_count(&self, group: usize) -> u64 {
        self.counts.get(group).copied().unwrap_or(0)
    }

    #[inline]
    pub(crate) fn add(&mut self, group: usize, count: u64) {
        if group >= self.counts.len() {
            if count == 0 {
                return;
            }
            self.counts.resize(group + 1, 0);
        }
        self.counts[group].merge(&count);
    }
}

impl NumberAccumulator for MissingCount {
    fn update(&mut self, numbers: &NumberBatch<'_>) {
        numbers.missing.iter().for_each(|&group| self.add(group as usize, 1));
    }
}

impl Accumulator for Counter {
    fn create_empty(&self) -> Box<dyn Accumulator> {
        Box::new(Counter::default())
    }

    fn resize(&mut self, group_count: usize) {
        self.counts.truncate(group_count);
    }

    fn merge(&mut self, groups: &[u32], source: &dyn Accumulator, source_groups: &[u32]) {
        let source: &Counter = source.downcast();
        if !source.counts.is_empty() {
            for (&group, &source_group) in groups.iter().zip(source_groups) {
                self.add(group as usize, source.get_count(source_group as usize));
            }
        }
    }

    fn serialize(&self, group: usize, out: &mut Vec<u8>) {
        write_varint(self.get_count(group), out);
    }

    fn merge_serialized(&mut self, group: usize, bytes: &mut &[u8]) -> Option<()> {
        read_varint(bytes).map(|count| self.add(group, count))
    }

    fn get_memory_usage(&self) -> usize {
        size_of_val(&self.counts[..])
    }
}
