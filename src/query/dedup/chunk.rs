//! One batch's records with their keys and hashes, which a worker prepares for the serial stage.

use crate::input::Records;
use crate::query::row_runs::{find_row_runs, gather_first_spans};
use crate::query::rows::{Rows, append_record};
use crate::scan::Span;
use crate::table::KeySet;
use crate::{Batch, Error, Result};

/// The limit on the total size of one record's keys, as a multiple of its length and in further bytes. A field that
/// repeats beside a list is a part of each element's key, and a chunk holds the keys of a whole batch.
const MAX_KEY_SIZE_RATIO: usize = 64;
const MAX_KEY_SIZE_EXCESS: usize = 16 << 20;

#[derive(Debug, Default)]
pub(super) struct KeyedChunk {
    /// The batch's bytes, followed by the keys that are not a part of them.
    pub(super) text: Vec<u8>,
    batch_len: usize,
    record_type: Records,
    /// The file index and the offset of the batch.
    position: (usize, u64),
    /// For each row, its record and its key as spans of `text`, and the key's hash.
    pub(super) records: Vec<Span>,
    pub(super) keys: Vec<Span>,
    pub(super) hashes: Vec<u32>,
    /// The length of a key whose fields are all empty, if the key consists of fields.
    empty_key_len: Option<usize>,
    /// The total size of the keys of the last record.
    record_key_size: usize,
}

impl KeyedChunk {
    /// Fails with the index of the first row, from `first_row` on, that takes its record's keys past their limit.
    fn check_key_sizes(&mut self, first_row: usize) -> Result<(), usize> {
        for row in first_row..self.records.len() {
            let is_same_record = row > 0 && self.records[row - 1] == self.records[row];
            self.record_key_size = self.keys[row].len() + if is_same_record { self.record_key_size } else { 0 };
            if self.record_key_size > MAX_KEY_SIZE_RATIO * self.records[row].len() + MAX_KEY_SIZE_EXCESS {
                return Err(row - first_row);
            }
        }
        Ok(())
    }

    /// The first row of each record whose key fields are all empty.
    pub(super) fn list_keyless_rows(&self) -> Vec<u32> {
        let Some(empty_key_len) = self.empty_key_len else { return Vec::new() };
        let (mut rows, mut first_row) = (Vec::new(), 0);
        for record_rows in self.records.chunk_by(Span::eq) {
            let keys = &self.keys[first_row..][..record_rows.len()];
            rows.extend(keys.iter().all(|key| key.len() == empty_key_len).then_some(first_row as u32));
            first_row += record_rows.len();
        }
        rows
    }

    #[inline]
    pub(super) fn append_record(&self, row: u32, out: &mut Vec<u8>) {
        append_record(&self.text[..self.batch_len], self.records[row as usize], self.record_type, out);
    }

    /// The bytes that it holds.
    pub(super) fn get_size(&self) -> usize {
        self.text.len() + self.keys.len() * (2 * size_of::<Span>() + size_of::<u32>())
    }

    /// The file index and the offset of a row's record.
    pub(super) fn get_position(&self, row: u32) -> (usize, u64) {
        (self.position.0, self.position.1 + u64::from(self.records[row as usize].start))
    }
}

pub(super) struct KeyedChunkBuilder {
    pub(super) key_field_count: usize,
}

impl KeyedChunkBuilder {
    pub(super) fn start_chunk(&self, batch: &Batch<'_>) -> KeyedChunk {
        KeyedChunk {
            text: batch.bytes().to_vec(),
            batch_len: batch.bytes().len(),
            record_type: batch.records(),
            position: (batch.file(), batch.offset()),
            // Fields are joined by one byte.
            empty_key_len: self.key_field_count.checked_sub(1),
            ..KeyedChunk::default()
        }
    }

    pub(super) fn add_rows(&self, chunk: &mut KeyedChunk, rows: &Rows<'_>) -> Result<()> {
        let ((input, mut records), (key_text, mut keys)) = (rows.records(), rows.keys());
        let first_rows: (Vec<Span>, Vec<Span>);
        // The rows of a record that share a key are hashed once.
        let runs = rows.plan.has_repeated_cells.then(|| find_row_runs(&[keys, records])).flatten();
        if let Some(runs) = &runs {
            first_rows = (gather_first_spans(records, runs), gather_first_spans(keys, runs));
            (records, keys) = (&first_rows.0, &first_rows.1);
        }
        let shift =
            |offset: usize| move |span: &Span| Span::new(offset + span.start as usize, offset + span.end as usize);
        let input_offset = rows.offset(0) - records[0].start as usize;
        let first_row = chunk.records.len();
        chunk.records.extend(records.iter().map(shift(input_offset)));
        if std::ptr::eq(key_text, input) {
            chunk.keys.extend(keys.iter().map(shift(input_offset)));
        } else {
            // The rows may be a small part of those that `key_text` was built for.
            let filled_keys = || keys.iter().filter(|key| !key.is_empty());
            let start = filled_keys().map(|key| key.start).min().unwrap_or(0);
            let end = filled_keys().map(|key| key.end).max().unwrap_or(0);
            let offset = chunk.text.len();
            if offset + (end - start) as usize > u32::MAX as usize {
                return Err(rows.locate_error(0, Error::input("the keys of the record exceed 4 GiB")));
            }
            let relocate = |position: u32| offset + (position.clamp(start, end) - start) as usize;
            chunk.keys.extend(keys.iter().map(|key| Span::new(relocate(key.start), relocate(key.end))));
            chunk.text.extend_from_slice(Span { start, end }.of(key_text));
        }
        KeySet::hash_keys(key_text, keys, &mut chunk.hashes);
        let has_copied_keys = self.key_field_count > 1 || rows.plan.options.lowercase;
        if !(has_copied_keys && rows.plan.has_repeated_cells) {
            return Ok(());
        }
        chunk.check_key_sizes(first_row).map_err(|index| {
            let row = runs.map_or(index, |runs| runs[index].start);
            let error = Error::input(format_args!(
                "a field repeats beside a list, and makes the record's keys more than {MAX_KEY_SIZE_RATIO} times as long as it"
            ));
            rows.locate_error(row, error.with_hint("leave the field out of `fields`, or shorten it with `sub`"))
        })
    }
}
