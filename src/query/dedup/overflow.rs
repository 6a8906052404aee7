//! Finds the first record with each key by sorting, for the records whose keys do not fit in memory.
//!
//! One sort groups the (key, position) pairs by key, which gives each key's first position. A second sort orders the
//! records by position, together with a marker for each of those positions. A record is kept if it has a marker.

use std::io::Write;

use super::chunk::KeyedChunk;
use crate::Result;
use crate::query::rows::{ENCODED_POSITION_LEN, encode_position};
use crate::table::{Budget, Sorted, Sorter, write_bytes};

/// The byte after the position in a key of the second sort. A marker precedes its record.
const MARKER_TAG: u8 = 0;
const RECORD_TAG: u8 = 1;

pub(super) struct Overflow {
    by_key: Sorter,
    by_position: Sorter,
}

impl Overflow {
    pub(super) fn new(budget: &Budget) -> Overflow {
        Overflow { by_key: Sorter::new(budget.divide(2)), by_position: Sorter::new(budget.divide(2)) }
    }

    /// Adds the `candidate_rows` of `chunk`, and the `kept_rows`, whose records are kept whatever their keys.
    pub(super) fn add(&mut self, chunk: &KeyedChunk, candidate_rows: &mut Vec<u32>, kept_rows: Vec<u32>) -> Result<()> {
        let get_position = |row: u32| encode_position(chunk.get_position(row));
        for &row in &*candidate_rows {
            let write_key = |out: &mut Vec<u8>| {
                // Keys need only be grouped, and the hash spares the sort most comparisons of their bytes.
                out.extend(chunk.hashes[row as usize].to_be_bytes());
                write_bytes(chunk.keys[row as usize].of(&chunk.text), out);
                out.extend(get_position(row));
            };
            self.by_key.push_with(write_key, |_| ())?;
        }
        kept_rows.iter().try_for_each(|&row| push_marker(&mut self.by_position, &get_position(row)))?;
        candidate_rows.extend(kept_rows);
        candidate_rows.sort_unstable();
        candidate_rows.dedup_by_key(|row| chunk.records[*row as usize]);
        candidate_rows.iter().try_for_each(|&row| {
            let write_key = |out: &mut Vec<u8>| out.extend(get_position(row).into_iter().chain([RECORD_TAG]));
            self.by_position.push_with(write_key, |out| chunk.append_record(row, out))
        })
    }

    pub(super) fn sort(mut self) -> Result<MarkedRecords> {
        let mut previous_key = Vec::new();
        Sorter::merge(vec![self.by_key])?.for_each(|entry| {
            let (key, position) = entry.key().split_at(entry.key().len() - ENCODED_POSITION_LEN);
            if key == previous_key {
                return Ok(());
            }
            key.clone_into(&mut previous_key);
            push_marker(&mut self.by_position, position)
        })?;
        Sorter::merge(vec![self.by_position]).map(MarkedRecords)
    }
}

fn push_marker(by_position: &mut Sorter, position: &[u8]) -> Result<()> {
    by_position.push_with(|out| out.extend(position.iter().chain([&MARKER_TAG])), |_| ())
}

/// The records and the markers, in input order.
pub(super) struct MarkedRecords(Sorted);

impl MarkedRecords {
    pub(super) fn write_first_records(self, out: &mut dyn Write) -> Result<()> {
        let mut is_marked = false;
        self.0.for_each(|entry| {
            let follows_marker = std::mem::replace(&mut is_marked, entry.key()[ENCODED_POSITION_LEN] == MARKER_TAG);
            if follows_marker {
                out.write_all(entry.payload())?;
            }
            Ok(())
        })
    }
}
