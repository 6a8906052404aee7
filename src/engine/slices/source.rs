//! What can be mapped or folded: anything whose items can be taken by index, in any order.

#![allow(unsafe_code)]

use std::convert::identity;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

/// The items of a parallel call.
///
/// | source | item |
/// |---|---|
/// | `&[T]`, `&Vec<T>`, `&[T; N]`, `&Box<[T]>`, `&Arc<[T]>` | `&T` |
/// | `&mut [T]`, `&mut Vec<T>`, `&mut [T; N]`, `&mut Box<[T]>` | `&mut T` |
/// | `Vec<T>` | `T` |
/// | `a..b` and `a..=b` of integers | the integer |
/// | a tuple of up to eight sources | a tuple of their items, up to the end of the shortest |
/// | [`enumerate(source)`](crate::enumerate) | `(usize, item)` |
/// | [`chunks`](crate::chunks), [`chunks_mut`](crate::chunks_mut) | `&[T]`, `&mut [T]` |
///
/// A range of more than `usize::MAX` integers, such as `0..=u64::MAX`, panics. An iterator is not a source; use
/// [`map_iter`](crate::map_iter) for one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a source of items for a parallel call",
    label = "expected a slice, a `Vec`, a range of integers, or a tuple of those",
    note = "pass the collection itself: `&items` for `items.iter()`, `&mut items` for `items.iter_mut()`, \
            `(&a, &b)` for `zip`, or use `forseti::enumerate`, `forseti::chunks` or `forseti::chunks_mut`",
    note = "for any other iterator, call `forseti::map_iter`, or collect it into a `Vec` first"
)]
pub trait Source {
    /// The argument of the closure.
    type Item;

    #[doc(hidden)]
    type Items: IndexedItems<Item = Self::Item>;

    #[doc(hidden)]
    fn into_items(self) -> Self::Items;
}

/// Items that threads take by index. The trait cannot be named outside the crate, which seals [`Source`].
pub trait IndexedItems: Sync {
    type Item;

    /// Returns the number of items, which never changes.
    fn len(&self) -> usize;

    /// # Safety
    /// `index` is below `len()` and has not been taken. It is passed to `mark_taken` before `self` is dropped.
    unsafe fn take(&self, index: usize) -> Self::Item;

    /// Records that the items at `indexes` were taken, so that dropping `self` does not drop them again.
    fn mark_taken(&self, _indexes: Range<usize>) {}
}

impl<'a, T: Sync> IndexedItems for &'a [T] {
    type Item = &'a T;

    fn len(&self) -> usize {
        <[T]>::len(self)
    }

    #[inline]
    unsafe fn take(&self, index: usize) -> &'a T {
        // SAFETY: the caller guarantees that `index` is in bounds.
        unsafe { self.get_unchecked(index) }
    }
}

/// A mutable slice whose items are borrowed individually.
pub struct MutSliceItems<'a, T> {
    slice: *mut [T],
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: each item is accessed by one thread only, which amounts to sending it there.
unsafe impl<T: Send> Sync for MutSliceItems<'_, T> {}

impl<'a, T> MutSliceItems<'a, T> {
    pub(super) fn new(slice: &'a mut [T]) -> Self {
        MutSliceItems { slice, borrow: PhantomData }
    }

    /// # Safety
    /// `indexes` is in bounds, and none of them has been taken.
    #[inline]
    pub(super) unsafe fn take_subslice(&self, indexes: Range<usize>) -> &'a mut [T] {
        // SAFETY: the caller guarantees that the range is in bounds and that no other reference to it exists.
        unsafe { std::slice::from_raw_parts_mut(self.slice.cast::<T>().add(indexes.start), indexes.len()) }
    }
}

impl<'a, T: Send> IndexedItems for MutSliceItems<'a, T> {
    type Item = &'a mut T;

    fn len(&self) -> usize {
        self.slice.len()
    }

    #[inline]
    unsafe fn take(&self, index: usize) -> &'a mut T {
        // SAFETY: `index` is in bounds and taken only once, so no other reference to the item exists.
        unsafe { &mut *self.slice.cast::<T>().add(index) }
    }
}

macro_rules! impl_slice_sources {
    ($bound:ident, $item:ty, $items:ty, $convert:path: $($source:ty $(where $len:ident)?),+) => {$(
        impl<'a, T: $bound $(, const $len: usize)?> Source for $source {
            type Item = $item;
            type Items = $items;

            fn into_items(self) -> $items {
                $convert(self)
            }
        }
    )+};
}

impl_slice_sources!(Sync, &'a T, &'a [T], identity::<&[T]>:
    &'a [T], &'a Vec<T>, &'a [T; N] where N, &'a Box<[T]>, &'a Arc<[T]>, &'a &[T], &'a &Vec<T>);
impl_slice_sources!(Send, &'a mut T, MutSliceItems<'a, T>, MutSliceItems::new:
    &'a mut [T], &'a mut Vec<T>, &'a mut [T; N] where N, &'a mut Box<[T]>);
