//! The sink that keeps the first record with each key.
//!
//! Workers parse records and hash their keys. One thread then probes a hash set in input order, which decides at once
//! whether a record is the first. When the set reaches its share of the memory budget it is frozen, and the records
//! that it does not contain are decided by an external sort instead.

mod chunk;
mod output;
mod overflow;

use std::io::Write;

use self::chunk::{KeyedChunk, KeyedChunkBuilder};
use self::output::{CopyingChunkBuilder, RetainedRecords};
use self::overflow::Overflow;
use super::fields::Fields;
use super::options::Options;
use super::ordered::stream_chunks;
use super::plan::Columns;
use super::shared_header::SharedHeader;
use super::summary::ReadSummary;
use crate::format::Field;
use crate::table::{Budget, KeySet};
use crate::{Engine, Input, Result};

/// Prints the first record with each key, unchanged, in input order and under the input's header.
///
/// ```
/// use forseti::fields::{Field, Options};
/// use forseti::query::Dedup;
/// use forseti::{Engine, Input};
///
/// let input = Input::bytes("a.csv", "city,temp\nOslo,4\nRome,18\nOslo,6\n");
/// let mut out = Vec::new();
/// Dedup::new(Field::list("city")?, Options::default())?.run(Engine::global(), &input, &mut out)?;
/// assert_eq!(out, b"city,temp\nOslo,4\nRome,18\n");
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dedup {
    fields: Fields,
}

impl Dedup {
    /// With no `keys`, the key is the whole record without its terminator. Otherwise every record whose key fields are
    /// all empty or absent is kept. The fields of an empty list, and of a line that no pattern matches, are absent.
    pub fn new(keys: Vec<Field>, mut options: Options) -> Result<Dedup> {
        (options.format.whole_records, options.format.retains_empty_lists) = (true, true);
        options.steps.splits.iter_mut().for_each(|split| split.retains_empty_lists = true);
        Ok(Dedup { fields: Fields::with_columns(Columns { keys, ..Columns::default() }, options)? })
    }

    /// The fields that are read.
    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    /// Writes the records to `out`, once the whole input has been read without an error.
    pub fn run(&self, engine: &Engine, input: &Input, out: &mut dyn Write) -> Result<ReadSummary> {
        let worker = engine.get_worker(0);
        let budget = Budget { memory: worker.memory.saturating_mul(worker.count), temp_dir: worker.temp_dir.into() };
        let header = SharedHeader::new(&self.fields, input);
        let builder = KeyedChunkBuilder { key_field_count: self.fields.columns().keys.len() };
        let retained_records = RetainedRecords::new(&budget);
        let mut filter =
            FirstRecordFilter { budget, seen_keys: KeySet::new(), overflow: None, keyless_record_count: 0 };
        let mut summary = stream_chunks(
            engine,
            input,
            &self.fields,
            |head| header.layout(head),
            &CopyingChunkBuilder { inner: builder, retained_records: &retained_records },
            |chunk| filter.add(chunk, &retained_records),
        )?;
        summary.keyless_record_count = filter.keyless_record_count;

        let FirstRecordFilter { seen_keys, overflow, .. } = filter;
        drop(seen_keys);
        let mut output = retained_records.into_spool()?;
        let overflow = overflow.map(|overflow| engine.install(|| overflow.sort())).transpose()?;
        out.write_all(&header.get_line())?;
        output.drain_to(out)?;
        overflow.map_or(Ok(()), |overflow| engine.enter(|| overflow.write_first_records(out)))?;
        Ok(summary)
    }
}

/// The serial stage, which receives the chunks in input order.
struct FirstRecordFilter {
    budget: Budget,
    seen_keys: KeySet,
    /// Present once `seen_keys` is frozen.
    overflow: Option<Overflow>,
    keyless_record_count: u64,
}

impl FirstRecordFilter {
    /// Adds the first records of `chunk` to `retained_records`, or the candidates to `overflow` if there is one.
    fn add(&mut self, chunk: KeyedChunk, retained_records: &RetainedRecords) -> Result<()> {
        let (seen_keys, keyless_rows) = (&mut self.seen_keys, chunk.list_keyless_rows());
        self.keyless_record_count += keyless_rows.len() as u64;
        if let Some(overflow) = &mut self.overflow {
            let mut unseen_rows = seen_keys.find_absent(&chunk.text, &chunk.keys, &chunk.hashes);
            return overflow.add(&chunk, &mut unseen_rows, keyless_rows);
        }
        let mut unseen_rows = seen_keys.insert(&chunk.text, &chunk.keys, &chunk.hashes);
        if !keyless_rows.is_empty() {
            unseen_rows.extend(keyless_rows);
            unseen_rows.sort_unstable();
        }
        unseen_rows.dedup_by_key(|row| chunk.records[*row as usize]);
        // The set's next growth may double it.
        if seen_keys.get_memory_usage() > self.budget.memory / 4 {
            self.overflow = Some(Overflow::new(&self.budget.divide(3)));
        }
        if unseen_rows.is_empty() { Ok(()) } else { retained_records.push(chunk, unseen_rows) }
    }
}
