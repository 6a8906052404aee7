//! Collects one result per item by writing it directly to its index in the output vector.

#![allow(unsafe_code)]

use super::owned::OwnedRange;
use super::source::IndexedItems;
use super::work::{Folder, StateInit};
use crate::engine::instance::Engine;

/// The start of the output vector's allocation.
struct OutputPointer<U>(*mut U);

// SAFETY: each result is written by one thread and then owned by the caller, which amounts to sending it.
unsafe impl<U: Send> Sync for OutputPointer<U> {}

impl<U> OutputPointer<U> {
    /// # Safety
    /// `index` is at most the vector's capacity, and the vector outlives the returned range.
    unsafe fn create_empty_range(&self, index: usize) -> OwnedRange<U> {
        // SAFETY: guaranteed by the caller. An empty range owns no values.
        unsafe { OwnedRange::new(self.0.add(index), 0) }
    }
}

impl Engine {
    /// Maps `items` into `output`, which must be empty and have capacity for all of them.
    pub(super) fn collect_into<I: IndexedItems, S, U: Send, E: Send>(
        &self,
        mut output: Vec<U>,
        items: I,
        state_init: StateInit<'_, S>,
        map: impl Fn(&mut S, I::Item) -> Result<U, E> + Sync,
    ) -> Result<Vec<U>, E> {
        let item_count = items.len();
        assert!(output.is_empty() && output.capacity() >= item_count, "output has no capacity for {item_count} items");
        let pointer = OutputPointer(output.as_mut_ptr());
        // SAFETY: `index` is at most `item_count`, and `fold_items` drops or returns every range.
        let init = |index| unsafe { pointer.create_empty_range(index) };
        let step = move |state: &mut S, mut results: OwnedRange<U>, item| {
            let result = match map(state, item) {
                Ok(result) => result,
                Err(error) => {
                    // If a result's destructor panicked during the return, `error` would leak.
                    drop(results);
                    return Err(error);
                }
            };
            // SAFETY: `results` starts at the index of its first item and gets one result for each consecutive item,
            // so it ends at the index of `item`, which is in bounds and taken only once.
            unsafe { results.push(result) };
            Ok(results)
        };
        let folder = Folder { state_init, init: &init, step };
        let result_count = self.fold_items(items, &folder, OwnedRange::append)?.release();
        assert_eq!(result_count, item_count, "the run ended before every item was mapped");
        // SAFETY: a range of `item_count` results within the first `item_count` elements covers all of them.
        unsafe { output.set_len(item_count) };
        Ok(output)
    }
}
