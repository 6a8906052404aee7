//! A compact byte range, for words, lines and keys.

use std::ops::Range;

/// A range of bytes, half the size of a `Range<usize>`, because scanners produce billions of them.
///
/// The offsets are 32 bits wide, so spans are passed together with the slice that they index.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[repr(C)]
pub struct Span {
    /// The offset of the first byte.
    pub start: u32,
    /// The offset after the last byte.
    pub end: u32,
}

impl Span {
    /// Creates the span `start..end`.
    ///
    /// # Panics
    /// If `end` is 4 GiB or more.
    #[inline]
    pub fn new(start: usize, end: usize) -> Span {
        debug_assert!(start <= end);
        Span { start: start as u32, end: u32::try_from(end).expect("a span ends within 4 GiB") }
    }

    /// Returns the length in bytes.
    #[inline]
    pub fn len(self) -> usize {
        self.end.wrapping_sub(self.start) as usize
    }

    /// Returns whether the length is 0.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// Returns the bytes of `text` in this span.
    #[inline]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end as usize]
    }
}

impl From<Range<usize>> for Span {
    #[inline]
    fn from(range: Range<usize>) -> Span {
        Span::new(range.start, range.end)
    }
}
