//! Hundreds of rows, stored by column.

use std::collections::BTreeSet;

use crate::scan::Span;
use crate::{Error, Result};

/// A batch is passed on when it has this many rows, even in the middle of a record.
const MAX_ROW_COUNT: usize = 1 << 16;

/// For each column that a splitter fills, its index in [`ColumnBatch::columns`] and what it selects from a record.
pub(super) type ColumnSelectors<T> = Vec<(usize, T)>;

/// Receives a batch that is full.
pub(super) type FlushFn<'a> = &'a mut dyn FnMut(&mut ColumnBatch) -> Result<()>;

/// The requested fields of some consecutive records. Spans index the `input` slice that comes with the batch.
#[derive(Debug, Default)]
pub(crate) struct ColumnBatch {
    /// The offset of `input` in [`Batch::bytes`](crate::Batch::bytes).
    pub(crate) offset: usize,
    /// For each row, its record without the terminator. The rows of one record are adjacent.
    pub(crate) records: Vec<Span>,
    /// Whether the last record has more rows in the next batch. A record is split only past 65,536 rows.
    pub(crate) is_last_record_incomplete: bool,
    /// One column per requested field. Only those that `canonical` names are filled.
    pub(crate) columns: Vec<Column>,
    /// For each requested field, the first one that reads the same source column of this file.
    pub(crate) canonical: Vec<usize>,
    /// The malformed records, in input order. They have no rows.
    pub(crate) malformed: Vec<(Span, Error)>,
    /// An error that neither skipping nor a filter excuses. It follows every row and malformed record of the batch.
    pub(crate) fatal: Option<(Span, Error)>,
    /// Whether the parser has read any well-formed record so far, even one that has no rows.
    pub(super) has_records: bool,
    /// Whether it has read a well-formed record that has no rows because its list is empty or absent.
    pub(crate) has_empty_list_record: bool,
    /// How many repeated headers the parser has skipped so far.
    pub(super) repeated_header_count: u64,
}

impl ColumnBatch {
    pub(super) fn new(column_count: usize) -> ColumnBatch {
        ColumnBatch { columns: vec![Column::default(); column_count], ..ColumnBatch::default() }
    }

    /// Returns the column of the requested field with index `field_index`.
    #[inline]
    pub(crate) fn get_column(&self, field_index: usize) -> &Column {
        &self.columns[self.canonical[field_index]]
    }

    /// Extends `record` over its terminator, if it has one: an LF with any CRs before it, or a lone CR.
    #[inline]
    pub(crate) fn include_terminator(input: &[u8], record: Span) -> Span {
        let rest = &input[record.end as usize..];
        let cr_count = rest.iter().take_while(|&&byte| byte == b'\r').count();
        let terminator_len = if rest.get(cr_count) == Some(&b'\n') { cr_count + 1 } else { cr_count.min(1) };
        Span { start: record.start, end: record.end + terminator_len as u32 }
    }

    /// Clears everything of the previous batch but its rows, which a splitter may prefer to overwrite.
    pub(super) fn reset(&mut self) {
        self.malformed.clear();
        (self.fatal, self.is_last_record_incomplete) = (None, false);
        for column in &mut self.columns {
            column.buffer.clear();
            column.has_escapes = false;
        }
    }

    /// Starts a row of `record`, in a format whose records may have any number of rows. Flushes a full batch first.
    #[inline(always)]
    pub(super) fn start_row(&mut self, record: Span, flush: FlushFn<'_>) -> Result<()> {
        if self.records.len() >= MAX_ROW_COUNT {
            self.flush_before(record, flush)?;
        }
        self.records.push(record);
        Ok(())
    }

    /// Passes on the rows, of which there must be some, and removes them. The next row may belong to `record`.
    #[cold]
    pub(super) fn flush_before(&mut self, record: Span, flush: FlushFn<'_>) -> Result<()> {
        (self.has_records, self.is_last_record_incomplete) = (true, self.records.last() == Some(&record));
        flush(self)?;
        self.reset();
        self.clear_rows();
        Ok(())
    }

    /// Removes the rows of the last record, of which `row_count` were started, and marks it as malformed.
    #[cold]
    pub(super) fn reject_record(&mut self, record: Span, row_count: usize, error: Error) {
        let Some(kept_count) = self.records.len().checked_sub(row_count) else {
            // Some of its rows have been flushed.
            self.fatal = Some((record, error.with_hint("a record with this many rows cannot be skipped")));
            return self.clear_rows();
        };
        self.records.truncate(kept_count);
        self.columns.iter_mut().for_each(|column| column.spans.truncate(kept_count));
        self.malformed.push((record, error));
    }

    pub(super) fn clear_rows(&mut self) {
        self.records.clear();
        self.columns.iter_mut().for_each(|column| column.spans.clear());
    }

    /// Keeps the rows whose record passes `predicate`, which is called once per record.
    pub(crate) fn retain_records(&mut self, mut predicate: impl FnMut(Span) -> bool) {
        let mut previous = None;
        let mut evaluate = |record: Span| match previous {
            Some((start, is_retained)) if start == record.start => is_retained,
            _ => previous.insert((record.start, predicate(record))).1,
        };
        let mask: Vec<bool> = self.records.iter().map(|&record| evaluate(record)).collect();
        for spans in self.columns.iter_mut().map(|column| &mut column.spans).chain([&mut self.records]) {
            let mut mask = mask.iter();
            spans.retain(|_| mask.next() == Some(&true));
        }
    }
}

/// A position along the nested lists of a JSON path. Positions compare from the root inwards.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct ListDepth {
    /// The number of lists of which an element was reached.
    pub(super) level: usize,
    /// Whether the next list was found there. If no position lies deeper, every such list is empty.
    pub(super) has_list: bool,
}

/// One field of each row.
#[derive(Clone, Debug, Default)]
pub(crate) struct Column {
    /// The cells, as spans of [`get_text`](Column::get_text). An absent cell is [`Column::ABSENT`].
    pub(crate) spans: Vec<Span>,
    /// The text of the cells after a [`rewrite`](Column::rewrite). While it is empty, `spans` index the input.
    pub(crate) buffer: Vec<u8>,
    /// The previous `buffer`, kept for its capacity.
    spare_buffer: Vec<u8>,
    /// Whether some cell may be a JSON string whose escapes are still to be decoded.
    pub(super) has_escapes: bool,
    /// Whether any record of the current file had this field.
    pub(super) is_seen: bool,
    /// How far any record of the current file has led along the lists in the field's path.
    pub(super) list_depth: ListDepth,
    /// What the user may have meant, while no record has had the field.
    pub(super) suggestions: BTreeSet<String>,
}

impl Column {
    /// The span of an absent cell. It reads as empty text, and no empty cell has it.
    pub(crate) const ABSENT: Span = Span { start: 0, end: 0 };

    /// Cells start at this offset of `buffer`, so that none can equal [`Column::ABSENT`].
    const BUFFER_START: usize = 1;

    /// Returns the bytes that `spans` index.
    #[inline]
    pub(crate) fn get_text<'a>(&'a self, input: &'a [u8]) -> &'a [u8] {
        if self.buffer.is_empty() { input } else { &self.buffer }
    }

    /// Replaces each cell that is not absent by what `write(row_index, cell, output)` appends to `output`. A cell
    /// that repeats for the elements of a list is written once.
    #[inline]
    pub(crate) fn rewrite(&mut self, input: &[u8], mut write: impl FnMut(usize, &[u8], &mut Vec<u8>)) {
        let Column { spans, buffer, spare_buffer: output, .. } = self;
        let text = if buffer.is_empty() { input } else { &buffer[..] };
        output.clear();
        output.resize(Column::BUFFER_START, 0);
        let (mut previous_source, mut start) = (Column::ABSENT, 0);
        for (row_index, span) in spans.iter_mut().enumerate().filter(|(_, span)| **span != Column::ABSENT) {
            if std::mem::replace(&mut previous_source, *span) != *span {
                start = output.len();
                write(row_index, span.of(text), output);
            }
            *span = Span::new(start, output.len());
        }
        std::mem::swap(buffer, output);
    }

    /// Makes `buffer` long enough for `len` bytes of cells, and returns the offset for the first of them.
    pub(super) fn allocate_buffer(&mut self, len: usize) -> usize {
        self.buffer.resize(Column::BUFFER_START + len, 0);
        Column::BUFFER_START
    }

    /// Appends a cell, or an absent one for `None`.
    #[inline(always)]
    pub(super) fn push(&mut self, cell: Option<Span>) {
        self.is_seen |= cell.is_some();
        self.spans.push(cell.map_or(Column::ABSENT, Column::mark_present));
    }

    /// Appends `cells`, none of which ends at offset 0.
    #[inline(always)]
    pub(super) fn extend(&mut self, cells: impl Iterator<Item = Span>) {
        self.spans.extend(cells);
        self.is_seen |= !self.spans.is_empty();
    }

    /// Moves an empty cell at offset 0 to offset 1, where it cannot be mistaken for an absent one.
    #[inline(always)]
    pub(crate) fn mark_present(cell: Span) -> Span {
        if cell.end == 0 { Span { start: 1, end: 1 } } else { cell }
    }
}
