//! Turns boundaries into rows. If all rows have the same width, a column is every n-th boundary. Otherwise, or if any
//! row needs a check, the rows are visited one by one.

use std::sync::Arc;

use bstr::ByteSlice;

use super::boundaries::{ScanSummary, is_row_end, scan_boundaries};
use super::unquote::unquote_column;
use crate::Error;
use crate::format::column_batch::{Column, ColumnBatch, ColumnSelectors};
use crate::format::field::{MAX_COLUMN_COUNT, build_column_limit_error};
use crate::format::header::Header;
use crate::format::lines::{is_blank, is_end_padding, strip_byte_order_mark};
use crate::format::offsets::OffsetList;
use crate::format::quoting::QuotedCell;
use crate::scan::csv::CsvDialect;
use crate::scan::simd::{Kernel, Simd, SimdLevel};
use crate::scan::{Span, iter_unrolled};

#[derive(Clone, Debug)]
pub(in crate::format) struct SeparatedSplitter {
    dialect: CsvDialect,
    selectors: ColumnSelectors<usize>,
    header: Option<Arc<Header>>,
    boundaries: OffsetList,
    /// Whether the next row of the current batch follows a CR.
    follows_cr: bool,
}

/// One row, as the boundaries before, between and after its cells.
struct SeparatedRow<'a> {
    text: &'a [u8],
    boundaries: &'a [u32],
    record: Span,
    follows_cr: bool,
}

impl SeparatedRow<'_> {
    #[inline]
    fn get_width(&self) -> usize {
        self.boundaries.len() - 1
    }

    #[inline]
    fn get_cell(&self, index: usize) -> Option<Span> {
        let &[before, after] = self.boundaries.get(index..)?.first_chunk()?;
        Some(Span { start: before.wrapping_add(1).max(self.record.start), end: after.min(self.record.end) })
    }

    /// Iterates over the cells from `first_index` on, as written.
    #[inline]
    fn iter_cells(&self, first_index: usize) -> impl Iterator<Item = &[u8]> {
        (first_index..).map_while(|index| self.get_cell(index)).map(|cell| cell.of(self.text))
    }

    fn is_beside_lone_cr(&self) -> bool {
        let rest = &self.text[self.record.end as usize..];
        self.follows_cr
            || rest.starts_with(b"\r") && rest.iter().find(|&&byte| byte != b'\r').is_some_and(|&byte| byte != b'\n')
    }
}

impl SeparatedSplitter {
    /// Each of `selectors` is a cell index, from 0.
    pub(in crate::format) fn new(
        dialect: CsvDialect,
        selectors: ColumnSelectors<usize>,
        header: Option<Arc<Header>>,
    ) -> SeparatedSplitter {
        SeparatedSplitter { dialect, selectors, header, boundaries: OffsetList::default(), follows_cr: false }
    }

    /// Splits the first rows of `text`, and returns the number of bytes that they cover.
    pub(in crate::format) fn split(&mut self, text: &[u8], rows: &mut ColumnBatch) -> usize {
        let summary = scan_boundaries(text, self.dialect, &mut self.boundaries);
        if summary.row_count == 0 {
            rows.clear_rows();
            rows.fatal = Some((Span::default(), build_column_limit_error()));
            return text.len();
        }
        if !self.split_uniform_rows(text, summary, rows) {
            rows.clear_rows();
            self.split_each_row(text, summary, rows);
        }
        if self.header.as_ref().is_some_and(|header| header.has_spaced_separators) {
            for &(column_index, _) in &self.selectors {
                for cell in &mut rows.columns[column_index].spans {
                    cell.start += cell.of(text).iter().take_while(|&&byte| byte == b' ').count() as u32;
                }
            }
        }
        if summary.has_quotes {
            for &(column_index, _) in &self.selectors {
                unquote_column(text, self.dialect, summary, &mut rows.columns[column_index]);
            }
        }
        let len = self.boundaries.get_end().min(text.len());
        self.follows_cr = len < text.len() && text[len - 1] == b'\r';
        len
    }

    /// Splits rows that all have one width and need no check. Returns false for any others.
    fn split_uniform_rows(&self, text: &[u8], summary: ScanSummary, rows: &mut ColumnBatch) -> bool {
        let cell_count = self.boundaries.as_slice().len() - 1;
        let width = self.header.as_ref().map_or(cell_count / summary.row_count, |header| header.get_width());
        if summary.is_irregular || width * summary.row_count != cell_count || !(2..=MAX_COLUMN_COUNT).contains(&width) {
            return false;
        }
        self.boundaries.gather_spans(width, 0, width, &mut rows.records);
        // The length of the longest row of empty cells, with its CR.
        let empty_len = if summary.has_quotes { 3 * width } else { width };
        let separator = self.dialect.separator;
        let may_be_empty = |record: &Span| {
            record.len() <= empty_len
                && record.of(text).iter().all(|&byte| byte == separator || b"\"\r".contains(&byte))
        };
        let (is_ragged, min_len) = SimdLevel::get_active().run(CheckRows { text, separator, records: &rows.records });
        if is_ragged || min_len <= empty_len && rows.records.iter().any(may_be_empty) {
            return false;
        }
        if summary.has_rare_bytes {
            rows.records.iter_mut().for_each(|record| *record = strip_cr(text, *record));
        }
        if self
            .header
            .as_ref()
            .is_some_and(|header| header.has_skippable_records(text, &rows.records, summary.has_quotes))
        {
            return false;
        }
        for &(column_index, cell_index) in &self.selectors {
            let column = &mut rows.columns[column_index];
            if cell_index >= width {
                column.spans.clear();
                column.spans.resize(summary.row_count, Column::ABSENT);
                continue;
            }
            column.is_seen = true;
            self.boundaries.gather_spans(width, cell_index, cell_index + 1, &mut column.spans);
            if cell_index == width - 1 && summary.has_rare_bytes {
                column.spans.iter_mut().zip(&rows.records).for_each(|(cell, record)| cell.end = record.end);
            }
            column.spans[0] = Column::mark_present(column.spans[0]);
        }
        true
    }

    fn split_each_row(&self, text: &[u8], summary: ScanSummary, rows: &mut ColumnBatch) {
        let (mut remaining, mut follows_cr) = (self.boundaries.as_slice(), self.follows_cr);
        while rows.fatal.is_none()
            && let Some(last_index) =
                remaining[1..].iter().position(|&end| is_row_end(text, end, self.dialect.separator))
        {
            let boundaries = &remaining[..last_index + 2];
            remaining = &remaining[last_index + 1..];
            let record = Span { start: boundaries[0].wrapping_add(1), end: remaining[0] };
            let record = strip_byte_order_mark(text, strip_cr(text, record));
            let row = SeparatedRow { text, boundaries, record, follows_cr };
            follows_cr = text.get(remaining[0] as usize) == Some(&b'\r');
            if self.is_empty_row(&row)
                || self.header.as_ref().is_some_and(|header| header.skip_record(text, record, rows))
            {
                continue;
            }
            match summary.is_irregular.then(|| self.check_quotes(&row)).flatten() {
                _ if row.get_width() > MAX_COLUMN_COUNT => rows.fatal = Some((record, build_column_limit_error())),
                Some(QuoteError::Runaway(error)) => rows.fatal = Some((record, error)),
                Some(QuoteError::InRow(error)) => rows.malformed.push((record, error)),
                None => match self.check_width(&row) {
                    Some(error) => rows.malformed.push((record, error)),
                    None => {
                        rows.records.push(record);
                        // The cells that a short row lacks under a header are empty.
                        let header_width = self.header.as_ref().map_or(0, |header| header.get_width());
                        let empty_cell = Span { start: record.end, end: record.end };
                        for &(column_index, cell_index) in &self.selectors {
                            let cell = row.get_cell(cell_index).or((cell_index < header_width).then_some(empty_cell));
                            rows.columns[column_index].push(cell);
                        }
                    }
                },
            }
        }
    }

    #[inline]
    fn is_empty_cell(&self, cell: &[u8]) -> bool {
        cell.is_empty() || self.dialect.has_quoting && cell == b"\"\""
    }

    #[inline]
    fn is_empty_row(&self, row: &SeparatedRow<'_>) -> bool {
        let record = row.record.of(row.text);
        if row.get_width() == 1 && self.header.as_ref().is_none_or(|header| header.get_width() == 1) {
            // `""` is how a file of one column writes an empty cell.
            return is_blank(record) || is_end_padding(record);
        }
        row.iter_cells(0).all(|cell| self.is_empty_cell(cell))
            || row.get_width() == 1 && (is_blank(record) || is_end_padding(record))
    }

    /// Finds a quote that never closes, or text after a closing quote that shows the cells to be divided wrongly.
    fn check_quotes(&self, row: &SeparatedRow<'_>) -> Option<QuoteError> {
        let mut cells = row.iter_cells(0).filter_map(|cell| QuotedCell::parse(cell, self.dialect));
        let has_escaped_quote = |cell: &QuotedCell<'_>| {
            self.dialect.escape.is_none() && (cell.contents.ends_with(b"\\") || cell.contents.contains_str("\\\""))
        };
        let has_boundary = |cell: &QuotedCell<'_>| cell.contents.iter().any(|&byte| self.dialect.is_boundary(byte));
        let is_invalid = |cell: &QuotedCell<'_>| {
            !cell.is_well_formed() && (cell.suffix.is_none() || has_boundary(cell) || has_escaped_quote(cell))
        };
        let spans_lines = |cell: &QuotedCell<'_>| {
            let contents = if cell.suffix.is_none() { cell.contents.trim_ascii_end() } else { cell.contents };
            contents.find_byteset(b"\r\n").is_some()
        };
        let first_invalid = cells.find(is_invalid)?;
        let runaway = std::iter::once(first_invalid).chain(cells).filter(is_invalid).find(spans_lines);
        let cell = runaway.unwrap_or(first_invalid);
        let cause =
            if cell.suffix.is_none() { "a quote is never closed" } else { "text follows a cell's closing quote" };
        let error = match runaway {
            Some(_) => Error::input(format_args!(
                "{cause}, and the cell spans lines, so the lines after it cannot be read or skipped as records"
            )),
            None => Error::input(cause),
        };
        let error = match (has_escaped_quote(&cell) || has_escaped_quote(&first_invalid), runaway) {
            (true, _) => error.with_hint("if the file writes a quote as \\\", specify `escape` '\\'"),
            (false, Some(_)) => error.with_hint("close or double the stray quote"),
            (false, None) => error,
        };
        Some(if runaway.is_some() { QuoteError::Runaway(error) } else { QuoteError::InRow(error) })
    }

    /// Checks a row against the width of the header.
    #[inline]
    fn check_width(&self, row: &SeparatedRow<'_>) -> Option<Error> {
        let (width, header_width) = (row.get_width(), self.header.as_ref()?.get_width());
        if width == header_width {
            return None;
        }
        let build_error = |cause: &str| {
            Error::input(format_args!("the row has {width} cells, but the header has {header_width}{cause}"))
        };
        if !self.dialect.has_quoting && row.iter_cells(0).any(|cell| cell.starts_with(b"\"") || cell.ends_with(b"\"")) {
            Some(build_error(", and a cell is quoted").with_hint("`csv` reads quoted cells"))
        } else if !row.iter_cells(header_width).all(|cell| self.is_empty_cell(cell.trim_ascii())) {
            Some(build_error("").with_hint(
                "if the header lacks a column, as with R's row names, select by number with `no_header` `skip_lines` 1; \
                 `skip_bad` skips such rows",
            ))
        } else if width < header_width && !self.dialect.splits_at_cr && row.is_beside_lone_cr() {
            Some(build_error(", and a CR without an LF ends or precedes it"))
        } else {
            None
        }
    }
}

/// Finds whether any of the presumed `records` ends at a separator, and the length of the shortest.
struct CheckRows<'a> {
    text: &'a [u8],
    separator: u8,
    records: &'a [Span],
}

impl Kernel for CheckRows<'_> {
    type Output = (bool, usize);

    #[inline(always)]
    fn run<S: Simd>(self, _simd: S) -> (bool, usize) {
        let CheckRows { text, separator, records } = self;
        let mut is_ragged = false;
        // The last boundary of a scan always ends a row, and only it can lie at the end of the text.
        iter_unrolled(&records[..records.len() - 1]).for_each(|record| {
            if text[record.end as usize] == separator {
                std::hint::cold_path();
                is_ragged = true;
            }
        });
        (is_ragged, records.iter().fold(u32::MAX, |min_len, record| min_len.min(record.len() as u32)) as usize)
    }
}

enum QuoteError {
    /// The error is confined to one line.
    InRow(Error),
    /// The cell spans lines, and may have swallowed any number of rows.
    Runaway(Error),
}

/// Removes the CR of a CRLF from the end of `record`.
#[inline(always)]
fn strip_cr(text: &[u8], record: Span) -> Span {
    let end = record.end as usize;
    let has_cr = matches!(text.get(end.wrapping_sub(1)..end + 1), Some(b"\r\n")) & !record.is_empty();
    Span { start: record.start, end: record.end - u32::from(has_cr) }
}
