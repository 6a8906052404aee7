//! Ranges of integers as sources.

#![allow(unsafe_code)]

use std::ops::{Range, RangeInclusive};

use super::source::{IndexedItems, Source};

/// A type whose ranges are sources.
pub trait Integer: Copy + PartialOrd + Sync {
    fn to_i128(self) -> i128;

    /// Wraps, because a signed range can be longer than its type's maximum.
    fn add_offset(self, offset: usize) -> Self;
}

macro_rules! impl_integer {
    ($($integer:ty),+) => {$(
        impl Integer for $integer {
            fn to_i128(self) -> i128 {
                self as i128
            }

            #[inline]
            fn add_offset(self, offset: usize) -> Self {
                self.wrapping_add(offset as Self)
            }
        }
    )+};
}

impl_integer!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

/// Consecutive integers.
pub struct IntegerItems<T> {
    start: T,
    len: usize,
}

impl<T: Integer> IntegerItems<T> {
    fn new(start: T, end: i128) -> IntegerItems<T> {
        let len = (end - start.to_i128()).max(0);
        let len = len.try_into().unwrap_or_else(|_| panic!("the range has {len} items, more than usize::MAX"));
        IntegerItems { start, len }
    }
}

impl<T: Integer> IndexedItems for IntegerItems<T> {
    type Item = T;

    fn len(&self) -> usize {
        self.len
    }

    #[inline]
    unsafe fn take(&self, index: usize) -> T {
        self.start.add_offset(index)
    }
}

impl<T: Integer> Source for Range<T> {
    type Item = T;
    type Items = IntegerItems<T>;

    fn into_items(self) -> IntegerItems<T> {
        IntegerItems::new(self.start, self.end.to_i128())
    }
}

impl<T: Integer> Source for RangeInclusive<T> {
    type Item = T;
    type Items = IntegerItems<T>;

    fn into_items(self) -> IntegerItems<T> {
        let end = if self.is_empty() { self.start().to_i128() } else { self.end().to_i128() + 1 };
        IntegerItems::new(*self.start(), end)
    }
}
