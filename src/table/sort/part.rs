//! One part of a sort: records that are copied together, so that they can be sorted within the cache.

use crate::scan::prefetch;
use crate::table::bytes::{get_common_prefix_len, load_digit};
use crate::table::record::Record;

/// The bytes of a key that one round of the sort compares.
const DIGIT_LEN: usize = 11;

/// Up to this many tied keys are compared whole, which is faster than another round.
const MAX_COMPARED_COUNT: usize = 3;

/// A page of records, and their order.
#[derive(Debug, Default)]
pub(super) struct Part {
    page: Vec<u8>,
    /// The offset of each record, in key order after [`sort`](Part::sort) and otherwise as they were pushed.
    offsets: Vec<usize>,
    /// From the top bits down: a digit of a record's key, how many bytes of the key remained, and the record's index.
    items: Vec<u128>,
}

impl Part {
    pub(super) fn clear(&mut self) {
        self.page.clear();
        self.offsets.clear();
    }

    pub(super) fn get_size(&self) -> usize {
        self.page.len()
    }

    #[inline(always)]
    pub(super) fn push(&mut self, record: Record<'_>) {
        self.offsets.push(self.page.len());
        record.append_to(&mut self.page);
    }

    /// Keeps only the first `len` records.
    pub(super) fn truncate(&mut self, len: usize) {
        self.offsets.truncate(len);
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        const PREFETCH_DISTANCE: usize = 4;
        self.offsets.iter().enumerate().map(|(index, &offset)| {
            prefetch(self.page.as_ptr().wrapping_add(*self.offsets.get(index + PREFETCH_DISTANCE).unwrap_or(&0)));
            self.parse_record(offset)
        })
    }

    #[inline(always)]
    fn get_record(&self, item: u128) -> Record<'_> {
        self.parse_record(self.offsets[item as u32 as usize])
    }

    #[inline(always)]
    fn parse_record(&self, offset: usize) -> Record<'_> {
        Record::parse(&self.page[offset..]).expect("a record starts at each offset")
    }

    /// Sorts the records by key.
    ///
    /// Comparing keys through pointers is slow, so it sorts items instead. Those that tie are sorted again, from the
    /// first byte at which any of their keys differ.
    pub(super) fn sort(&mut self) {
        let mut all_items = std::mem::take(&mut self.items);
        all_items.clear();
        all_items.extend((0..self.offsets.len()).map(|index| index as u128));
        let mut unsorted = vec![(0..all_items.len(), 0)];
        while let Some((range, depth)) = unsorted.pop() {
            let mut start = range.start;
            let items = &mut all_items[range];
            let depth = depth + self.get_shared_len(items, depth);
            items.iter_mut().for_each(|item| *item = self.build_item(*item, depth));
            items.sort_unstable();
            for tied in items.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
                let have_ended = usize::from((tied[0] >> 32) as u8) <= DIGIT_LEN;
                match tied.len() {
                    _ if have_ended => {}
                    1 => {}
                    ..=MAX_COMPARED_COUNT => tied.sort_unstable_by_key(|&item| &self.get_record(item).key()[depth..]),
                    len => unsorted.push((start..start + len, depth + DIGIT_LEN)),
                }
                start += tied.len();
            }
        }
        all_items.iter_mut().for_each(|item| *item = self.offsets[*item as u32 as usize] as u128);
        self.offsets.iter_mut().zip(&all_items).for_each(|(offset, &item)| *offset = item as usize);
        self.items = all_items;
    }

    /// Returns how many bytes from `depth` the keys of all `items` share, or less if that is too few to skip.
    ///
    /// It compares twice as far in each round, so that one key that differs early spares the others a long comparison.
    fn get_shared_len(&self, items: &[u128], depth: usize) -> usize {
        let (mut shared_len, mut window) = (0, 128);
        loop {
            let mut keys = items.iter().map(|&item| &self.get_record(item).key()[depth + shared_len..]);
            let first = keys.next().unwrap_or_default();
            let narrow = |len: usize, key| Some(get_common_prefix_len(&first[..len], key)).filter(|&len| len >= 8);
            let len = keys.try_fold(first.len().min(window), narrow).unwrap_or(0);
            shared_len += len;
            if len < window {
                return shared_len;
            }
            window *= 2;
        }
    }

    #[inline(always)]
    fn build_item(&self, item: u128, depth: usize) -> u128 {
        let record = self.get_record(item);
        let remaining_len = (record.key_len() - depth).min(DIGIT_LEN + 1);
        let digit = load_digit(record.padded_key(), depth, remaining_len.min(DIGIT_LEN));
        digit | u128::from((remaining_len as u64) << 32 | u64::from(item as u32))
    }
}
