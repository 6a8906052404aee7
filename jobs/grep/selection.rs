//! Selects the lines of one batch, and extracts those that may be printed.
//!
//! A worker cannot see the neighbouring batches, so it also extracts the lines at both ends of its batch that could be
//! their context. The printer discards the ones that are not.

use std::ops::Range;

use bstr::ByteSlice;
use forseti::scan::{Span, count_lines};
use forseti::{Batch, Result};

use super::matcher::Matcher;
use super::options::{GrepOptions, OutputMode};

/// What a worker extracted from one batch.
#[derive(Default)]
pub(super) struct BatchResult {
    pub(super) file_index: usize,
    /// The batch's offset in its file.
    offset: u64,
    pub(super) selected_count: u64,
    /// The number of lines in the batch, if lines are numbered and the file continues.
    pub(super) line_count: u64,
    /// The extracted lines, concatenated. Without entries, it is the text to print.
    pub(super) text: Vec<u8>,
    /// One for each line of `text`, if [`GrepOptions::needs_line_entries`].
    entries: Vec<LineEntry>,
    /// The matches of all the entries, each relative to its line.
    matches: Vec<Span>,
}

struct LineEntry {
    is_selected: bool,
    /// The line's index in the batch, if lines are numbered.
    index: u32,
    /// The line's range in the batch.
    span: Span,
    match_count: u32,
}

/// A line of a file, with its terminator if it has one.
#[derive(Clone, Copy)]
pub(super) struct ExtractedLine<'a> {
    pub(super) is_selected: bool,
    pub(super) number: u64,
    pub(super) offset: u64,
    pub(super) text: &'a [u8],
    pub(super) matches: &'a [Span],
}

impl ExtractedLine<'_> {
    pub(super) fn get_end_offset(&self) -> u64 {
        self.offset + self.text.len() as u64
    }
}

impl BatchResult {
    /// Creates a result with no lines.
    pub(super) fn new(batch: &Batch<'_>) -> BatchResult {
        BatchResult { file_index: batch.file(), offset: batch.offset(), ..BatchResult::default() }
    }

    pub(super) fn get_heap_size(&self) -> usize {
        self.text.capacity()
            + self.entries.capacity() * size_of::<LineEntry>()
            + self.matches.capacity() * size_of::<Span>()
    }

    /// Iterates over the entries. `preceding_line_count` is the number of lines in the file before this batch.
    pub(super) fn iter_lines(&self, preceding_line_count: u64) -> impl Iterator<Item = ExtractedLine<'_>> {
        let (mut remaining_text, mut remaining_matches) = (&self.text[..], &self.matches[..]);
        self.entries.iter().map(move |entry| {
            let (text, matches);
            (text, remaining_text) = remaining_text.split_at(entry.span.len());
            (matches, remaining_matches) = remaining_matches.split_at(entry.match_count as usize);
            ExtractedLine {
                is_selected: entry.is_selected,
                number: preceding_line_count + u64::from(entry.index) + 1,
                offset: self.offset + u64::from(entry.span.start),
                text,
                matches,
            }
        })
    }
}

/// A worker's state.
pub(super) struct LineSelector<'a> {
    matcher: Matcher,
    options: &'a GrepOptions,
    /// The selected lines of the current batch. Under `invert`, a range can hold several lines.
    selected_ranges: Vec<Range<usize>>,
}

impl<'a> LineSelector<'a> {
    pub(super) fn new(matcher: Matcher, options: &'a GrepOptions) -> LineSelector<'a> {
        LineSelector { matcher, options, selected_ranges: Vec::new() }
    }

    pub(super) fn search_batch(&mut self, batch: &Batch<'_>) -> Result<BatchResult> {
        let LineSelector { matcher, options, selected_ranges } = self;
        let text = batch.bytes();
        let max_count = if options.invert { u64::MAX } else { options.get_selection_limit() };
        matcher.find_lines(text, max_count.try_into().unwrap_or(usize::MAX), selected_ranges)?;
        let mut result = BatchResult { selected_count: selected_ranges.len() as u64, ..BatchResult::new(batch) };
        if options.invert {
            let line_count = count_lines(text) + u64::from(text.last().is_some_and(|&byte| byte != b'\n'));
            result.selected_count = line_count - result.selected_count;
        }
        if !options.prints_lines() && !options.needs_line_entries() {
            return Ok(result);
        }

        if options.output_mode == OutputMode::Matches && !options.needs_line_entries() {
            // The lines that `invert` selects have no matches.
            if !options.invert {
                extract_matches(matcher, text, selected_ranges, &mut result.text);
            }
            return Ok(result);
        }

        if options.invert {
            complement_ranges(selected_ranges, text.len());
        }
        result.text.reserve_exact(selected_ranges.iter().map(Range::len).sum());
        if options.needs_line_entries() {
            result.entries.reserve_exact(result.selected_count as usize);
            LineExtractor { matcher, options, text, result: &mut result, counted_len: 0 }
                .extract_lines(batch, selected_ranges);
        } else {
            for adjacent in selected_ranges.chunk_by(|a, b| a.end == b.start) {
                result.text.extend_from_slice(&text[adjacent[0].start..adjacent[adjacent.len() - 1].end]);
            }
        }
        Ok(result)
    }
}

/// Appends each match in the `lines` of `text` to `output`, followed by a line feed.
fn extract_matches(matcher: &mut Matcher, text: &[u8], lines: &[Range<usize>], output: &mut Vec<u8>) {
    let mut matches = Vec::new();
    for line in lines.iter().map(|range| &text[range.clone()]) {
        matcher.find_matches(line, &mut matches);
        for span in matches.drain(..) {
            output.extend_from_slice(span.of(line));
            output.push(b'\n');
        }
    }
}

/// Replaces the sorted `ranges` with the non-empty ranges between them, within `0..len`.
fn complement_ranges(ranges: &mut Vec<Range<usize>>, len: usize) {
    ranges.push(len..len);
    let mut previous_end = 0;
    ranges.retain_mut(|range| {
        *range = std::mem::replace(&mut previous_end, range.end)..range.start;
        range.start < range.end
    });
}

/// Adds lines of `text` to `result`, in order, with an entry for each.
struct LineExtractor<'a> {
    matcher: &'a mut Matcher,
    options: &'a GrepOptions,
    text: &'a [u8],
    result: &'a mut BatchResult,
    /// The length of the prefix of `text` whose lines are included in `result.line_count`.
    counted_len: usize,
}

impl LineExtractor<'_> {
    fn extract_lines(mut self, batch: &Batch<'_>, selected_ranges: &[Range<usize>]) {
        let GrepOptions { before_context, after_context, invert, .. } = *self.options;
        let mut gap_start = 0;
        let mut after_count = if batch.offset() == 0 { 0 } else { after_context };
        for range in selected_ranges {
            if self.options.has_context() {
                self.add_context(gap_start..range.start, after_count, before_context);
            }
            if invert {
                self.add_lines(range.clone(), true)
            } else {
                self.add_line(range.clone(), true)
            }
            (gap_start, after_count) = (range.end, after_context);
        }
        self.add_context(gap_start..self.text.len(), after_count, if batch.ends_file() { 0 } else { before_context });
        if !batch.ends_file() {
            self.count_lines_before(self.text.len());
        }
    }

    /// Adds the first `first_count` and the last `last_count` lines of `gap`, which contains no selected line.
    fn add_context(&mut self, gap: Range<usize>, first_count: usize, last_count: usize) {
        let head_len: usize = self.text[gap.clone()].lines_with_terminator().take(first_count).map(<[u8]>::len).sum();
        let rest = &self.text[gap.start + head_len..gap.end];
        let tail_len: usize = rest.lines_with_terminator().rev().take(last_count).map(<[u8]>::len).sum();
        self.add_lines(gap.start..gap.start + head_len, false);
        self.add_lines(gap.end - tail_len..gap.end, false);
    }

    fn add_lines(&mut self, range: Range<usize>, is_selected: bool) {
        let mut start = range.start;
        for line in self.text[range].lines_with_terminator() {
            self.add_line(start..start + line.len(), is_selected);
            start += line.len();
        }
    }

    #[inline]
    fn add_line(&mut self, range: Range<usize>, is_selected: bool) {
        self.count_lines_before(range.start);
        let (line, result) = (&self.text[range.clone()], &mut *self.result);
        let previous_match_count = result.matches.len();
        if self.options.needs_match_ranges() && is_selected != self.options.invert {
            self.matcher.find_matches(line, &mut result.matches);
        }
        let match_count = (result.matches.len() - previous_match_count) as u32;
        self.counted_len = range.end;
        result.entries.push(LineEntry {
            is_selected,
            index: result.line_count as u32,
            span: range.into(),
            match_count,
        });
        result.text.extend_from_slice(line);
        result.line_count += 1;
    }

    #[inline]
    fn count_lines_before(&mut self, offset: usize) {
        if self.options.line_numbers && offset > self.counted_len {
            self.result.line_count += count_lines(&self.text[self.counted_len..offset]);
        }
    }
}
