//! Sources built from other sources or from slices: tuples, `enumerate`, `chunks` and `chunks_mut`.

#![allow(unsafe_code)]

use std::ops::Range;

use super::source::{IndexedItems, MutSliceItems, Source};

macro_rules! impl_zip {
    ($($source:ident $field:tt),+) => {
        impl<$($source: Source),+> Source for ($($source,)+) {
            type Item = ($($source::Item,)+);
            type Items = ($($source::Items,)+);

            fn into_items(self) -> Self::Items {
                ($(self.$field.into_items(),)+)
            }
        }

        impl<$($source: IndexedItems),+> IndexedItems for ($($source,)+) {
            type Item = ($($source::Item,)+);

            fn len(&self) -> usize {
                usize::MAX$(.min(self.$field.len()))+
            }

            #[inline]
            unsafe fn take(&self, index: usize) -> Self::Item {
                // SAFETY: `index` is below the shortest length, and the members are taken only through the tuple.
                unsafe { ($(self.$field.take(index),)+) }
            }

            fn mark_taken(&self, indexes: Range<usize>) {
                $(self.$field.mark_taken(indexes.clone());)+
            }
        }
    };
}

impl_zip!(A 0, B 1);
impl_zip!(A 0, B 1, C 2);
impl_zip!(A 0, B 1, C 2, D 3);
impl_zip!(A 0, B 1, C 2, D 3, E 4);
impl_zip!(A 0, B 1, C 2, D 3, E 4, F 5);
impl_zip!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
impl_zip!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);

/// Pairs each item of `source` with its index.
///
/// ```
/// let labels = forseti::map(forseti::enumerate(&["a", "b"]), |(index, name)| format!("{index}{name}"));
/// assert_eq!(labels, ["0a", "1b"]);
/// ```
pub fn enumerate<S: Source>(source: S) -> Enumerate<S> {
    Enumerate(source)
}

/// The source that [`enumerate`] returns.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Enumerate<S>(S);

impl<S: Source> Source for Enumerate<S> {
    type Item = (usize, S::Item);
    type Items = <(Range<usize>, S) as Source>::Items;

    fn into_items(self) -> Self::Items {
        (0..usize::MAX, self.0).into_items()
    }
}

/// Splits `slice` into chunks of `chunk_len` items. The last chunk may be shorter.
///
/// ```
/// let sums = forseti::map(forseti::chunks(&[1, 2, 3, 4, 5], 2), |chunk| chunk.iter().sum::<i32>());
/// assert_eq!(sums, [3, 7, 5]);
/// ```
///
/// # Panics
/// If `chunk_len` is 0.
#[track_caller]
pub fn chunks<T: Sync>(slice: &[T], chunk_len: usize) -> Chunks<'_, T> {
    Chunks { slice, bounds: ChunkBounds::new(slice.len(), chunk_len) }
}

/// Splits `slice` into mutable chunks of `chunk_len` items. The last chunk may be shorter.
///
/// ```
/// let mut pixels = vec![0; 6];
/// forseti::for_each(forseti::enumerate(forseti::chunks_mut(&mut pixels, 3)), |(y, row)| row.fill(y));
/// assert_eq!(pixels, [0, 0, 0, 1, 1, 1]);
/// ```
///
/// # Panics
/// If `chunk_len` is 0.
#[track_caller]
pub fn chunks_mut<T: Send>(slice: &mut [T], chunk_len: usize) -> ChunksMut<'_, T> {
    ChunksMut { bounds: ChunkBounds::new(slice.len(), chunk_len), slice: MutSliceItems::new(slice) }
}

/// The source that [`chunks`] returns.
#[must_use]
pub struct Chunks<'a, T> {
    slice: &'a [T],
    bounds: ChunkBounds,
}

/// The source that [`chunks_mut`] returns.
#[must_use]
pub struct ChunksMut<'a, T> {
    slice: MutSliceItems<'a, T>,
    bounds: ChunkBounds,
}

impl<'a, T: Sync> Source for Chunks<'a, T> {
    type Item = &'a [T];
    type Items = Self;

    fn into_items(self) -> Self {
        self
    }
}

impl<'a, T: Send> Source for ChunksMut<'a, T> {
    type Item = &'a mut [T];
    type Items = Self;

    fn into_items(self) -> Self {
        self
    }
}

impl<'a, T: Sync> IndexedItems for Chunks<'a, T> {
    type Item = &'a [T];

    fn len(&self) -> usize {
        self.bounds.count_chunks()
    }

    #[inline]
    unsafe fn take(&self, index: usize) -> &'a [T] {
        &self.slice[self.bounds.get_range(index)]
    }
}

impl<'a, T: Send> IndexedItems for ChunksMut<'a, T> {
    type Item = &'a mut [T];

    fn len(&self) -> usize {
        self.bounds.count_chunks()
    }

    #[inline]
    unsafe fn take(&self, index: usize) -> &'a mut [T] {
        // SAFETY: chunks are in bounds and disjoint, and each is taken once.
        unsafe { self.slice.take_subslice(self.bounds.get_range(index)) }
    }
}

/// The division of `0..item_count` into consecutive chunks.
#[derive(Clone, Copy)]
pub(super) struct ChunkBounds {
    item_count: usize,
    chunk_len: usize,
}

impl ChunkBounds {
    #[track_caller]
    pub(super) fn new(item_count: usize, chunk_len: usize) -> ChunkBounds {
        assert!(chunk_len > 0, "chunk_len must be at least 1, got 0");
        ChunkBounds { item_count, chunk_len }
    }

    pub(super) fn count_chunks(self) -> usize {
        self.item_count.div_ceil(self.chunk_len)
    }

    /// Returns the item indexes of a chunk. `chunk_index` must be below `count_chunks()`.
    #[inline]
    pub(super) fn get_range(self, chunk_index: usize) -> Range<usize> {
        let start = chunk_index * self.chunk_len;
        start..start + self.chunk_len.min(self.item_count - start)
    }
}
