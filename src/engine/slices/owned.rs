//! A `Vec` as a source: its items are moved out, and those that no worker took are dropped however the call ends.

#![allow(unsafe_code)]

use std::mem::needs_drop;
use std::ops::Range;
use std::ptr::slice_from_raw_parts_mut;

use parking_lot::Mutex;

use super::source::{IndexedItems, Source};

/// How many of the latest ranges `mark_taken` tries to extend. Other workers' ranges come between one worker's.
const MAX_COALESCE_DISTANCE: usize = 8;

/// A vector whose items are moved out individually.
pub struct OwnedItems<T> {
    items: *mut [T],
    /// Disjoint ranges, in no order. Inline interior mutability would make the item loops reload `items` per item.
    taken: Box<Mutex<Vec<Range<usize>>>>,
    /// Has length 0, so it frees the allocation and drops no item.
    _allocation: Vec<T>,
}

// SAFETY: each item is accessed by one thread only, which amounts to sending it there.
unsafe impl<T: Send> Sync for OwnedItems<T> {}

impl<T: Send> Source for Vec<T> {
    type Item = T;
    type Items = OwnedItems<T>;

    fn into_items(mut self) -> OwnedItems<T> {
        let items = slice_from_raw_parts_mut(self.as_mut_ptr(), self.len());
        // SAFETY: shortening the vector only gives up ownership of its items, which `items` takes over.
        unsafe { self.set_len(0) };
        OwnedItems { items, taken: Box::default(), _allocation: self }
    }
}

impl<T: Send> IndexedItems for OwnedItems<T> {
    type Item = T;

    fn len(&self) -> usize {
        self.items.len()
    }

    #[inline]
    unsafe fn take(&self, index: usize) -> T {
        // SAFETY: `index` is in bounds, and its item has not been moved out.
        unsafe { self.items.cast::<T>().add(index).read() }
    }

    fn mark_taken(&self, indexes: Range<usize>) {
        if needs_drop::<T>() && !indexes.is_empty() {
            let mut taken = self.taken.lock();
            match taken.iter_mut().rev().take(MAX_COALESCE_DISTANCE).find(|range| range.end == indexes.start) {
                Some(range) => range.end = indexes.end,
                None => taken.push(indexes),
            }
        }
    }
}

impl<T> Drop for OwnedItems<T> {
    fn drop(&mut self) {
        if !needs_drop::<T>() {
            return;
        }
        let (first_item, len) = (self.items.cast::<T>(), self.items.len());
        let taken = self.taken.get_mut();
        taken.sort_unstable_by_key(|range| range.start);
        taken.push(len..len);
        let gap_starts = std::iter::once(0).chain(taken.iter().map(|range| range.end));
        let gaps = gap_starts.zip(&*taken).filter(|(start, next)| *start < next.start);
        // SAFETY: `taken` is complete, so the gaps between its ranges are exactly the items that were not moved out.
        let gaps = gaps.map(|(start, next)| unsafe { OwnedRange::new(first_item.add(start), next.start - start) });
        // A vector goes on dropping its elements after one of them has panicked.
        drop(gaps.collect::<Vec<_>>());
    }
}

/// Consecutive values that are owned without their allocation. Dropping the range drops them in place.
pub(super) struct OwnedRange<T> {
    start: *mut T,
    len: usize,
}

// SAFETY: the range owns its values.
unsafe impl<T: Send> Send for OwnedRange<T> {}

impl<T> OwnedRange<T> {
    /// # Safety
    /// The `len` values at `start` are initialized and have no other owner, and their allocation outlives the range.
    pub(super) unsafe fn new(start: *mut T, len: usize) -> OwnedRange<T> {
        OwnedRange { start, len }
    }

    /// # Safety
    /// The element after the range is within the allocation, and nothing else accesses or owns it.
    #[inline]
    pub(super) unsafe fn push(&mut self, value: T) {
        // SAFETY: guaranteed by the caller.
        unsafe { self.start.add(self.len).write(value) };
        self.len += 1;
    }

    /// Takes over the values of `next`, which must start where this range ends.
    pub(super) fn append(mut self, next: OwnedRange<T>) -> OwnedRange<T> {
        assert_eq!(self.start.wrapping_add(self.len), next.start, "the ranges are not adjacent");
        self.len += next.release();
        self
    }

    /// Gives up ownership of the values without dropping them, and returns their number.
    pub(super) fn release(self) -> usize {
        std::mem::ManuallyDrop::new(self).len
    }
}

impl<T> Drop for OwnedRange<T> {
    fn drop(&mut self) {
        // SAFETY: the range owns `len` initialized values.
        unsafe { slice_from_raw_parts_mut(self.start, self.len).drop_in_place() };
    }
}
