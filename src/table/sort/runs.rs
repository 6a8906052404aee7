//! Merges sorted runs from disk.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::buffer::PART_SIZE;
use super::part::Part;
use crate::Result;
use crate::table::bytes::load_digit;
use crate::table::record::Record;
use crate::table::spool::Spool;

/// A position in a run.
#[derive(Debug)]
struct RunCursor {
    run: Spool,
    page: Vec<u8>,
    next_page_index: usize,
    offset: usize,
}

impl RunCursor {
    fn get_record(&self) -> Record<'_> {
        Record::parse(&self.page[self.offset..]).expect("a page holds whole records")
    }

    /// Reads the next page if the current one is exhausted. Returns the first digit of the current key, if any.
    fn load_record(&mut self) -> Result<Option<u128>> {
        if self.offset == self.page.len() {
            if !self.run.read_page(self.next_page_index, &mut self.page)? {
                return Ok(None);
            }
            (self.next_page_index, self.offset) = (self.next_page_index + 1, 0);
        }
        let record = self.get_record();
        Ok(Some(load_digit(record.padded_key(), 0, record.key_len())))
    }
}

/// A cursor in a max-heap, where the smallest key is the greatest item.
#[derive(Debug)]
struct HeapItem {
    digit: u128,
    cursor: Box<RunCursor>,
}

impl Ord for HeapItem {
    #[inline]
    fn cmp(&self, other: &HeapItem) -> Ordering {
        other.digit.cmp(&self.digit).then_with(|| other.cursor.get_record().key().cmp(self.cursor.get_record().key()))
    }
}

impl PartialOrd for HeapItem {
    #[inline]
    fn partial_cmp(&self, other: &HeapItem) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for HeapItem {
    fn eq(&self, other: &HeapItem) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for HeapItem {}

/// A k-way merge, which holds one page of each run.
#[derive(Debug)]
pub(super) struct RunMerger {
    heap: BinaryHeap<HeapItem>,
    remaining_count: usize,
}

impl RunMerger {
    /// A merge that ends after `limit` records.
    pub(super) fn new(runs: impl IntoIterator<Item = Spool>, limit: usize) -> Result<RunMerger> {
        let mut heap = BinaryHeap::new();
        for run in runs {
            let mut cursor = Box::new(RunCursor { run, page: Vec::new(), next_page_index: 0, offset: 0 });
            heap.extend(cursor.load_record()?.map(|digit| HeapItem { digit, cursor }));
        }
        Ok(RunMerger { heap, remaining_count: limit })
    }

    pub(super) fn is_finished(&self) -> bool {
        self.heap.is_empty() || self.remaining_count == 0
    }

    /// Replaces `part` by the next records.
    pub(super) fn load_part(&mut self, part: &mut Part) -> Result<()> {
        part.clear();
        while part.get_size() < PART_SIZE
            && self.remaining_count > 0
            && let Some(mut smallest) = self.heap.peek_mut()
        {
            let record = smallest.cursor.get_record();
            part.push(record);
            smallest.cursor.offset += record.len();
            self.remaining_count -= 1;
            match smallest.cursor.load_record()? {
                Some(digit) => smallest.digit = digit,
                None => _ = PeekMut::pop(smallest),
            }
        }
        Ok(())
    }
}
