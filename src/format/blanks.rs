//! Fields between runs of spaces and tabs, as in awk. By number, a line is read only up to the last requested field.

use super::bits::{clear_lowest_bit, mask_low_bits, shift_forward};
use super::column_batch::{Column, ColumnBatch, ColumnSelectors};
use crate::Error;
use crate::scan::simd::{Kernel, Simd, SimdLevel};
use crate::scan::{Span, runs};

pub(super) const BLANKS: [u8; 2] = *b" \t";

/// The width that each row must have, so that a name cannot read another column.
#[derive(Clone, Copy, Debug)]
pub(super) struct RequiredWidth {
    pub(super) column_count: usize,
    /// Whether the last column takes the rest of the line, as the `COMMAND` of `ps` does.
    pub(super) has_open_last_column: bool,
}

#[derive(Clone, Debug)]
pub(super) struct BlankSplitter {
    selectors: ColumnSelectors<usize>,
    required_width: Option<RequiredWidth>,
    /// How many fields of each line are read.
    field_count: usize,
    /// The offsets at which the fields of the current line start and end.
    edges: Vec<u32>,
    /// For each line, the bits at which fields start and end in its first 64 bytes.
    edge_masks: Vec<u64>,
}

impl BlankSplitter {
    /// Each of `selectors` is a field index, from 0.
    pub(super) fn new(selectors: ColumnSelectors<usize>, required_width: Option<RequiredWidth>) -> BlankSplitter {
        let last_index = selectors.iter().map(|&(_, index)| index).max().unwrap_or(0);
        let field_count = required_width.map_or(last_index, |width| width.column_count) + 1;
        BlankSplitter { selectors, required_width, field_count, edges: Vec::new(), edge_masks: Vec::new() }
    }

    pub(super) fn split(&mut self, text: &[u8], lines: &[Span], rows: &mut ColumnBatch) {
        SimdLevel::get_active().run(SplitAtBlanks { splitter: self, text, lines, rows });
    }
}

struct SplitAtBlanks<'a> {
    splitter: &'a mut BlankSplitter,
    text: &'a [u8],
    lines: &'a [Span],
    rows: &'a mut ColumnBatch,
}

impl Kernel for SplitAtBlanks<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let SplitAtBlanks { splitter, text, lines, rows } = self;
        let BlankSplitter { selectors, required_width, field_count, edges, edge_masks } = splitter;
        if required_width.is_none() && find_edge_masks(simd, text, lines, *field_count, edge_masks) {
            rows.records.extend_from_slice(lines);
            for &(column_index, field_index) in selectors.iter() {
                fill_column(lines, edge_masks, field_index, &mut rows.columns[column_index]);
            }
            return;
        }
        for &line in lines {
            let mut fields = split_words(simd, text, line, *field_count, edges);
            if fields.is_empty() {
                continue;
            }
            if let Some(width) = *required_width
                && fields.len() != width.column_count
            {
                if fields.len() < width.column_count || !width.has_open_last_column {
                    rows.malformed.push((line, build_width_error(line.of(text), width.column_count)));
                    continue;
                }
                fields = &mut fields[..width.column_count];
                fields[width.column_count - 1].end = line.start + line.of(text).trim_ascii_end().len() as u32;
            }
            rows.records.push(line);
            for &(column_index, field_index) in selectors.iter() {
                rows.columns[column_index].push(fields.get(field_index).copied());
            }
        }
    }
}

#[cold]
fn build_width_error(line: &[u8], column_count: usize) -> Error {
    let field_count = line.split(|byte| BLANKS.contains(byte)).filter(|word| !word.is_empty()).count();
    Error::input(format_args!(
        "the row has {field_count} blank-separated fields and the header has {column_count}, so a name may read another column"
    ))
    .with_hint("specify the separator with `delimiter`, select fields by number, or skip such rows with `skip_bad`")
}

/// Computes the edge mask of each line. Returns false unless each has `field_count` fields in its first 64 bytes.
#[inline(always)]
fn find_edge_masks<S: Simd>(simd: S, text: &[u8], lines: &[Span], field_count: usize, masks: &mut Vec<u64>) -> bool {
    masks.resize(lines.len(), 0);
    for (line, mask) in lines.iter().zip(masks) {
        let block = runs::load_block(simd, text, line.start as usize);
        let filled = !simd.equal_any(block, BLANKS) & mask_low_bits(line.len());
        *mask = filled ^ (filled << 1);
        if (mask.count_ones() as usize) / 2 < field_count {
            return false;
        }
    }
    true
}

#[inline(always)]
fn fill_column(lines: &[Span], edge_masks: &[u64], field_index: usize, column: &mut Column) {
    column.is_seen |= !lines.is_empty();
    column.spans.extend_from_slice(lines);
    for (cell, mut edges) in column.spans.iter_mut().zip(edge_masks.iter().copied()) {
        for _ in 0..2 * field_index {
            edges = clear_lowest_bit(edges);
        }
        let (start, end) = (edges.trailing_zeros(), clear_lowest_bit(edges).trailing_zeros());
        *cell = Span { start: cell.start + start, end: cell.start + end };
    }
}

/// Returns the first `max_count` runs of non-blank bytes in `span`. They are stored in `edges`.
#[inline(always)]
pub(super) fn split_words<'a, S: Simd>(
    simd: S,
    text: &[u8],
    span: Span,
    max_count: usize,
    edges: &'a mut Vec<u32>,
) -> &'a mut [Span] {
    let (mut offset, end) = (span.start as usize, span.end as usize);
    let (mut edge_count, mut carry) = (0, 0);
    while offset <= end && edge_count / 2 < max_count {
        let filled = !simd.equal_any(runs::load_block(simd, text, offset), BLANKS) & mask_low_bits(end - offset);
        let mask = filled ^ shift_forward(filled, &mut carry);
        if edges.len() < edge_count + 64 {
            edges.resize(edge_count + 64, 0);
        }
        simd.list_bits(mask, offset as u32, edges[edge_count..].first_chunk_mut().expect("`edges` was resized"));
        edge_count += mask.count_ones() as usize;
        offset += 64;
    }
    runs::view_as_spans(&mut edges[..2 * max_count.min(edge_count / 2)])
}
