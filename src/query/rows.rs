//! The output of the record pipeline.

use jiff::Timestamp;

use super::plan::Plan;
use crate::format::ColumnBatch;
use crate::input::Records;
use crate::scan::{Numbers, Span};
use crate::{Batch, Error};

/// The rows of some consecutive records, a column at a time. An absent field is empty.
///
/// Indexes count from 0 within the corresponding list of [`Columns`](crate::fields::Columns).
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    pub(super) plan: &'a Plan,
    pub(super) batch: &'a Batch<'a>,
    pub(super) input: &'a [u8],
    pub(super) cells: &'a ColumnBatch,
    pub(super) keys: (&'a [u8], &'a [Span]),
    pub(super) numbers: &'a [Numbers],
    pub(super) times: &'a [Vec<Option<Timestamp>>],
}

impl<'a> Rows<'a> {
    /// The number of rows, which is at least 1.
    pub fn count(&self) -> usize {
        self.cells.records.len()
    }

    /// Each row's key fields joined into one key for a [`Table`](crate::table::Table), or else its whole record.
    pub fn keys(&self) -> (&'a [u8], &'a [Span]) {
        self.keys
    }

    /// The cells of one key field, unquoted and unescaped but not lowercased. With no key fields, the records.
    pub fn column(&self, key_index: usize) -> impl ExactSizeIterator<Item = &'a [u8]> + use<'a> {
        let (text, spans) = match &self.plan.key_indexes[..] {
            [] => self.records(),
            indexes => self.get_cells(indexes[key_index]),
        };
        spans.iter().map(move |span| span.of(text))
    }

    /// A column for each number field.
    pub fn numbers(&self) -> &'a [Numbers] {
        self.numbers
    }

    /// A column for each time field, with `None` for a missing value.
    pub fn times(&self) -> &'a [Vec<Option<Timestamp>>] {
        self.times
    }

    /// The cells of one text field, as spans of the bytes that come with them.
    pub fn get_texts(&self, text_index: usize) -> (&'a [u8], &'a [Span]) {
        self.get_cells(self.plan.text_indexes[text_index])
    }

    /// Each row's record, without its terminator. The rows of one record are adjacent.
    pub fn records(&self) -> (&'a [u8], &'a [Span]) {
        (self.input, &self.cells.records)
    }

    /// The batch that the rows come from.
    pub fn batch(&self) -> &'a Batch<'a> {
        self.batch
    }

    /// The offset of a row's record in [`Batch::bytes`].
    pub fn offset(&self, row: usize) -> usize {
        self.cells.offset + self.cells.records[row].start as usize
    }

    /// The file index and the offset in that file of a row's record. Positions compare in input order.
    #[inline]
    pub fn get_position(&self, row: usize) -> (usize, u64) {
        (self.batch.file(), self.batch.offset() + self.offset(row) as u64)
    }

    /// Adds the file and line of a row's record to `error`.
    pub fn locate_error(&self, row: usize, error: Error) -> Error {
        self.batch.locate_error(self.offset(row), error)
    }

    fn get_cells(&self, field_index: usize) -> (&'a [u8], &'a [Span]) {
        let column = self.cells.get_column(field_index);
        (column.get_text(self.input), &column.spans)
    }
}

/// Appends `record` unchanged, with its terminator or, if it has none, an LF. `records` is its file's type of record.
#[inline]
pub(super) fn append_record(input: &[u8], record: Span, records: Records, out: &mut Vec<u8>) {
    let mut terminated = ColumnBatch::include_terminator(input, record);
    if matches!(records, Records::Csv(dialect) if dialect.splits_at_cr) {
        // A batch may end inside a CRLF, so only the first byte of a terminator is present under every schedule.
        terminated.end = terminated.end.min(record.end + 1);
    }
    out.extend_from_slice(terminated.of(input));
    out.extend((terminated == record).then_some(b'\n'));
}

pub(super) const ENCODED_POSITION_LEN: usize = 12;

/// Encodes a [position](Rows::get_position) so that positions compare as their bytes do.
pub(super) fn encode_position((file_index, offset): (usize, u64)) -> [u8; ENCODED_POSITION_LEN] {
    let bytes = ((file_index as u128) << u64::BITS | u128::from(offset)).to_be_bytes();
    *bytes.last_chunk().expect("a u128 has 16 bytes")
}
