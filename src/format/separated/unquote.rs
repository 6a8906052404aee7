//! Replaces the quoted cells of a column by their text.

use super::boundaries::ScanSummary;
use crate::format::bits::{clear_lowest_bit, mask_low_bits};
use crate::format::column_batch::Column;
use crate::format::quoting::QuotedCell;
use crate::scan::Span;
use crate::scan::csv::CsvDialect;
use crate::scan::simd::{Kernel, Simd, SimdLevel};

pub(super) fn unquote_column(text: &[u8], dialect: CsvDialect, summary: ScanSummary, column: &mut Column) {
    if summary.has_unusual_quotes || summary.is_irregular {
        if column.spans.iter().any(|cell| cell.of(text).contains(&b'"')) {
            column.rewrite(text, |_, cell, output| match QuotedCell::parse(cell, dialect) {
                Some(quoted) => quoted.append_text(output),
                None => output.extend_from_slice(cell),
            });
        }
        return;
    }
    let mut has_quoted_cells = false;
    for cell in &mut column.spans {
        let is_quoted = (text.get(cell.start as usize) == Some(&b'"')) & (cell.len() >= 2);
        *cell = Span { start: cell.start + u32::from(is_quoted), end: cell.end - u32::from(is_quoted) };
        has_quoted_cells |= is_quoted;
    }
    if has_quoted_cells && summary.has_doubled_quotes {
        SimdLevel::get_active().run(CollapseQuotes { text, column });
    }
}

/// Moves a column, in whose cells every quote is doubled, into its own buffer with single quotes.
struct CollapseQuotes<'a> {
    text: &'a [u8],
    column: &'a mut Column,
}

impl Kernel for CollapseQuotes<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let CollapseQuotes { text, column } = self;
        let mut len = column.allocate_buffer(column.spans.iter().map(|cell| cell.len()).sum::<usize>() + 2 * 64);
        let Column { spans, buffer, .. } = column;
        for cell in spans.iter_mut().filter(|cell| **cell != Column::ABSENT) {
            let start = len;
            match text[cell.start as usize..].first_chunk::<128>() {
                // Copies of a fixed length are faster, and what lies past the cell is overwritten later.
                Some(input) if cell.len() <= 64 => {
                    let output = buffer[start..].first_chunk_mut::<128>().expect("the buffer is padded");
                    let block = input.first_chunk::<64>().expect("a block is shorter");
                    output[..64].copy_from_slice(block);
                    let (mut quotes, mut removed_count) =
                        (simd.equal(simd.load(block), b'"') & mask_low_bits(cell.len()), 0);
                    while quotes != 0 {
                        let bit = quotes.trailing_zeros() as usize;
                        output[bit - removed_count..][..64].copy_from_slice(&input[bit + 1..][..64]);
                        (quotes, removed_count) = (clear_lowest_bit(clear_lowest_bit(quotes)), removed_count + 1);
                    }
                    len += cell.len() - removed_count;
                }
                _ => len += collapse_quotes(cell.of(text), &mut buffer[start..]),
            }
            *cell = Span::new(start, len);
        }
    }
}

/// Copies `contents` without the first quote of each pair, and returns the length of the result.
fn collapse_quotes(contents: &[u8], output: &mut [u8]) -> usize {
    let (mut start, mut len) = (0, 0);
    for end in memchr::memchr_iter(b'"', contents).step_by(2).chain([contents.len()]) {
        output[len..len + end - start].copy_from_slice(&contents[start..end]);
        (start, len) = (end + 1, len + end - start);
    }
    len
}
