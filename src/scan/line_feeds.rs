//! Counts lines, and finds the line that contains an offset.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};

/// Counts the line feeds in `text`.
#[inline]
pub fn count_lines(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}

/// Returns the range of the line that contains `offset`, including its line feed.
#[inline]
pub fn find_line_range(text: &[u8], offset: usize) -> Range<usize> {
    find_line_start(text, offset)..find_line_end(text, offset)
}

#[inline]
pub(super) fn find_line_start(text: &[u8], offset: usize) -> usize {
    memrchr(b'\n', &text[..offset]).map_or(0, |line_feed| line_feed + 1)
}

#[inline]
pub(super) fn find_line_end(text: &[u8], offset: usize) -> usize {
    memchr(b'\n', &text[offset..]).map_or(text.len(), |line_feed| offset + line_feed + 1)
}
