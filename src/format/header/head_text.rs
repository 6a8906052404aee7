//! The start of a file, for decisions that are pure functions of it.

use std::cell::Cell;
use std::ops::Range;

use bstr::ByteSlice;

use crate::Result;
use crate::format::lines::{is_blank, is_end_padding};
use crate::input::Head;

/// A prefix of a file that is read as if it were the whole file, and that records whether its end was reached.
#[derive(Debug)]
pub(in crate::format) struct HeadText<'a> {
    pub(in crate::format) bytes: &'a [u8],
    is_exhausted: Cell<bool>,
}

/// Calls `decide` with ever longer prefixes of `head`, until its result cannot depend on the rest of the file.
pub(in crate::format) fn inspect_head<T>(
    head: &mut dyn Head,
    decide: impl Fn(&HeadText<'_>) -> Result<T>,
) -> Result<T> {
    // Below this length a pipe is never asked for more than one further byte, because it may be slow to yield more.
    const MIN_GROWTH_LEN: usize = 64 << 10;
    let mut required_len = 1;
    loop {
        let text = HeadText::new(head.peek(required_len)?);
        let (result, len) = (decide(&text), text.bytes.len());
        if !text.is_exhausted() || len < required_len {
            return result;
        }
        required_len = len + if len < MIN_GROWTH_LEN { 1 } else { len / 4 };
    }
}

impl<'a> HeadText<'a> {
    pub(in crate::format) fn new(bytes: &'a [u8]) -> HeadText<'a> {
        HeadText { bytes, is_exhausted: Cell::new(false) }
    }

    /// Whether some result so far could change if the text were longer.
    pub(in crate::format) fn is_exhausted(&self) -> bool {
        self.is_exhausted.get()
    }

    pub(in crate::format) fn get_byte(&self, offset: usize) -> Option<u8> {
        self.is_exhausted.set(self.is_exhausted() || offset >= self.bytes.len());
        self.bytes.get(offset).copied()
    }

    /// Returns the offset of the first of `byteset` from `start` on, or else the end of the text or `limit`.
    pub(in crate::format) fn find_byteset(&self, start: usize, limit: usize, byteset: &[u8]) -> usize {
        let end = limit.min(self.bytes.len());
        let offset = self.bytes[start..end].find_byteset(byteset).map_or(end, |index| start + index);
        if offset < limit {
            self.get_byte(offset);
        }
        offset
    }

    /// Returns the offset after the terminator at `offset`: an LF with up to two CRs before it, or a lone CR.
    pub(super) fn skip_terminator(&self, offset: usize) -> usize {
        let cr_count = (0..2).take_while(|index| self.get_byte(offset + index) == Some(b'\r')).count();
        offset + if self.get_byte(offset + cr_count) == Some(b'\n') { cr_count + 1 } else { cr_count.min(1) }
    }

    /// Iterates over the lines from `start` on. Each is its text and its range, which includes the terminator.
    pub(in crate::format) fn iter_lines(&self, mut start: usize) -> impl Iterator<Item = (&'a [u8], Range<usize>)> {
        std::iter::from_fn(move || {
            self.get_byte(start)?;
            let (line_start, end) = (start, self.find_byteset(start, usize::MAX, b"\r\n"));
            start = self.skip_terminator(end);
            Some((&self.bytes[line_start..end], line_start..start))
        })
    }

    /// [`iter_lines`](HeadText::iter_lines) without the blank ones.
    pub(in crate::format) fn iter_filled_lines(&self, start: usize) -> impl Iterator<Item = (&'a [u8], Range<usize>)> {
        self.iter_lines(start).filter(|(line, _)| !is_blank(line) && !is_end_padding(line))
    }

    /// Returns the offset after the first `line_count` lines.
    pub(in crate::format) fn skip_lines(&self, line_count: usize) -> usize {
        self.iter_lines(0).take(line_count).last().map_or(0, |(_, range)| range.end)
    }

    /// Returns the number of lines that start before `offset`.
    pub(in crate::format) fn count_lines_before(&self, offset: usize) -> usize {
        HeadText::new(&self.bytes[..offset]).iter_lines(0).count()
    }
}
