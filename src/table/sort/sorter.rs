//! Collects one worker's records for a sort.

use std::sync::Arc;

use parking_lot::Mutex;

use super::buffer::{Chunk, PartitionedChunks, choose_splitters};
use super::part::Part;
use super::runs::RunMerger;
use super::sorted::{PartSource, Sorted};
use crate::Result;
use crate::runtime::{get_current_worker_count, map_parts};
use crate::table::budget::Budget;
use crate::table::record::{Record, RecordHeader};
use crate::table::spool::{SpillFiles, Spool};

/// Records are staged in pages of about this size. One record of each page is sampled.
const PAGE_SIZE: usize = 16 << 10;

/// The bytes that sorting needs for each record, besides the record itself.
const RECORD_OVERHEAD: usize = 10;

/// The number of runs that one worker merges at once.
const MERGE_FAN_IN: usize = 64;

/// One worker's part of an external sort of records by their key bytes. It spills to disk past its [`Budget`].
///
/// ```
/// use forseti::table::{Budget, Sorter};
///
/// let mut sorter = Sorter::new(Budget::default());
/// for (key, payload) in [("b", "2"), ("c", "3"), ("a", "1")] {
///     sorter.push(key.as_bytes(), payload.as_bytes())?;
/// }
/// let mut payloads: Vec<u8> = Vec::new();
/// Sorter::merge(vec![sorter])?.for_each(|record| Ok(payloads.extend(record.payload())))?;
/// assert_eq!(payloads, *b"123");
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Debug)]
pub struct Sorter {
    page: Vec<u8>,
    page_record_count: usize,
    chunks: Vec<Chunk>,
    /// The size and the number of the records in `chunks`.
    buffered_size: usize,
    buffered_count: usize,
    runs: Vec<Spool>,
    memory: usize,
    files: Arc<SpillFiles>,
    limit: usize,
    /// A key that at least `limit` records do not exceed.
    max_key: Option<Vec<u8>>,
}

impl Sorter {
    /// An empty sorter. In a job, pass the [`Worker`](crate::Worker).
    pub fn new(budget: impl Into<Budget>) -> Sorter {
        let budget = budget.into();
        let (memory, files) = (budget.get_memory(), SpillFiles::new(&budget.temp_dir));
        let (page, chunks, runs) = Default::default();
        Sorter {
            page,
            page_record_count: 0,
            chunks,
            buffered_size: 0,
            buffered_count: 0,
            runs,
            memory,
            files,
            limit: usize::MAX,
            max_key: None,
        }
    }

    /// Keeps only the first `limit` records in key order, in memory proportional to that.
    #[must_use]
    pub fn with_limit(self, limit: Option<usize>) -> Sorter {
        Sorter { limit: limit.unwrap_or(usize::MAX), ..self }
    }

    /// Adds a record. Fails only if spilling does.
    #[inline]
    pub fn push(&mut self, key: &[u8], payload: &[u8]) -> Result<()> {
        self.push_with(|page| page.extend_from_slice(key), |page| page.extend_from_slice(payload))
    }

    /// Adds a record whose key and payload the closures append. `write_payload` is skipped if the limit excludes the key.
    #[inline]
    pub fn push_with(
        &mut self,
        write_key: impl FnOnce(&mut Vec<u8>),
        write_payload: impl FnOnce(&mut Vec<u8>),
    ) -> Result<()> {
        let header = RecordHeader::reserve(&mut self.page);
        write_key(&mut self.page);
        let key = header.get_body(&self.page);
        if self.max_key.as_deref().is_some_and(|max_key| key > max_key) {
            header.discard(&mut self.page);
            return Ok(());
        }
        let key_len = key.len();
        write_payload(&mut self.page);
        header.finish(key_len, &mut self.page);
        self.page_record_count += 1;
        if self.page.len() >= PAGE_SIZE { self.enforce_limits() } else { Ok(()) }
    }

    #[inline(never)]
    fn enforce_limits(&mut self) -> Result<()> {
        self.store_page();
        if self.buffered_size + RECORD_OVERHEAD * self.buffered_count > self.memory / 4 * 3 {
            self.spill_run()?;
        } else if self.buffered_count / 2 > self.limit {
            self.drop_excess()?;
        }
        Ok(())
    }

    /// Moves the staged page into a chunk.
    fn store_page(&mut self) {
        if self.page.is_empty() {
            return;
        }
        if self.chunks.last().is_none_or(|chunk| chunk.get_spare_capacity() < self.page.len()) {
            // Small chunks balance a small sort, and large ones keep the part indexes of a large sort short.
            let capacity = (self.buffered_size / 2).clamp(1 << 16, 2 << 20).max(self.buffered_size / 32).min(1 << 30);
            self.chunks
                .push(Chunk::with_capacity(capacity.next_power_of_two().min(self.memory / 8).max(self.page.len())));
        }
        self.chunks.last_mut().expect("a chunk has capacity").push_page(&self.page, self.page_record_count);
        self.buffered_count += std::mem::take(&mut self.page_record_count);
        self.buffered_size += self.page.len();
        self.page.clear();
    }

    /// Removes the buffered records, and calls `visit` with the first `limit` of them in order.
    fn drain_sorted(&mut self, mut visit: impl FnMut(&mut Sorter, Record<'_>) -> Result<()>) -> Result<()> {
        let chunks = std::mem::take(&mut self.chunks);
        (self.buffered_size, self.buffered_count) = (0, 0);
        let splitters = choose_splitters(&chunks, 1);
        let indexes = chunks.iter().map(|chunk| chunk.index_by_part(&splitters)).collect();
        let chunks = PartitionedChunks::new(chunks, indexes, self.limit);
        let (mut part, mut count) = (Part::default(), 0);
        for part_index in 0..chunks.get_part_count() {
            chunks.load_part(part_index, &mut part);
            for record in part.iter() {
                count += 1;
                if count == self.limit {
                    self.max_key = Some(record.key().to_vec());
                }
                visit(self, record)?;
            }
        }
        Ok(())
    }

    fn drop_excess(&mut self) -> Result<()> {
        self.drain_sorted(|sorter, record| {
            record.append_to(&mut sorter.page);
            sorter.page_record_count += 1;
            if sorter.page.len() >= PAGE_SIZE {
                sorter.store_page();
            }
            Ok(())
        })
    }

    fn create_run(&self) -> Spool {
        Spool::new(&self.files, (self.memory / 4 / MERGE_FAN_IN).clamp(4 << 10, 128 << 10))
    }

    fn spill_run(&mut self) -> Result<()> {
        let mut run = self.create_run();
        self.drain_sorted(|_, record| run.push(record.as_bytes()))?;
        run.release_memory()?;
        self.runs.push(run);
        Ok(())
    }

    /// Merges runs, the oldest and so the shortest first, until at most [`MERGE_FAN_IN`] remain.
    fn reduce_runs(&mut self) -> Result<()> {
        let mut part = Part::default();
        while self.runs.len() > MERGE_FAN_IN {
            let run_count = MERGE_FAN_IN.min(self.runs.len() - MERGE_FAN_IN + 1);
            let mut merger = RunMerger::new(self.runs.drain(..run_count), self.limit)?;
            let mut run = self.create_run();
            while !merger.is_finished() {
                merger.load_part(&mut part)?;
                part.iter().try_for_each(|record| run.push(record.as_bytes()))?;
            }
            run.release_memory()?;
            self.runs.push(run);
        }
        Ok(())
    }

    /// Combines the workers' sorters, which must have the same limit, in parallel on the current engine.
    pub fn merge(mut sorters: Vec<Sorter>) -> Result<Sorted> {
        sorters.iter_mut().for_each(Sorter::store_page);
        let limit = sorters.first().map_or(0, |sorter| sorter.limit);
        let memory = sorters.iter().map(|sorter| sorter.memory).fold(0, usize::saturating_add);
        if sorters.iter().any(|sorter| !sorter.runs.is_empty()) {
            let sorters: Vec<_> = sorters.into_iter().map(Mutex::new).collect();
            map_parts(
                sorters.len(),
                usize::MAX,
                || (),
                |(), index| {
                    let mut sorter = sorters[index].lock();
                    sorter.spill_run().and_then(|()| sorter.reduce_runs())
                },
            )?;
            let merger = RunMerger::new(sorters.into_iter().flat_map(|sorter| sorter.into_inner().runs), limit)?;
            return Ok(Sorted::new(PartSource::Disk(Mutex::new((merger, 0))), memory / 2));
        }
        let chunks: Vec<_> = sorters.into_iter().flat_map(|sorter| sorter.chunks).collect();
        let splitters = choose_splitters(&chunks, 16 * get_current_worker_count());
        let indexes =
            map_parts(chunks.len(), usize::MAX, || (), |(), index| Ok(chunks[index].index_by_part(&splitters)))?;
        Ok(Sorted::new(PartSource::Memory(PartitionedChunks::new(chunks, indexes, limit)), memory / 4))
    }
}
