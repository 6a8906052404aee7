//! Restores input order to results that workers produce in any order.

use std::collections::BTreeMap;
use std::ops::Range;

/// Holds the results of disjoint ranges, and returns each one once every earlier range, from 0, has been returned.
pub(super) struct ReorderBuffer<T> {
    /// The end of each range and its result, by the start of the range.
    pending: BTreeMap<u64, (u64, T)>,
    /// The start of the next range to return.
    next_start: u64,
}

impl<T> Default for ReorderBuffer<T> {
    fn default() -> ReorderBuffer<T> {
        ReorderBuffer { pending: BTreeMap::new(), next_start: 0 }
    }
}

impl<T> ReorderBuffer<T> {
    /// Adds the result of `range`, which must not be empty.
    pub(super) fn insert(&mut self, range: Range<u64>, result: T) {
        debug_assert!(self.next_start <= range.start && !range.is_empty(), "invalid range {range:?}");
        self.pending.insert(range.start, (range.end, result));
    }

    /// Removes the next result in order, if it has been inserted.
    pub(super) fn pop_ready(&mut self) -> Option<T> {
        let (end, result) = self.pending.remove(&self.next_start)?;
        self.next_start = end;
        Some(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pop_ready_returns_results_in_order_and_stops_at_a_gap() {
        let mut buffer = ReorderBuffer::default();
        buffer.insert(7..9, 'c');
        buffer.insert(0..3, 'a');
        assert_eq!([buffer.pop_ready(), buffer.pop_ready()], [Some('a'), None]);
        buffer.insert(3..7, 'b');
        assert_eq!([buffer.pop_ready(), buffer.pop_ready(), buffer.pop_ready()], [Some('b'), Some('c'), None]);
    }
}
