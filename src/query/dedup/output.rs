//! Collects the retained records. Workers do the copying, which would otherwise be a third of the serial stage.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::chunk::{KeyedChunk, KeyedChunkBuilder};
use crate::query::ordered::ChunkBuilder;
use crate::query::rows::Rows;
use crate::table::{Budget, SpillFiles, Spool};
use crate::{Batch, Result};

/// The most bytes of chunks that wait for a worker.
const MAX_BACKLOG_SIZE: usize = 32 << 20;

/// The retained records, in input order.
pub(super) struct RetainedRecords {
    backlog: Mutex<Backlog>,
    max_backlog_size: usize,
    /// The records so far, and a buffer for those of one chunk. Its lock keeps the chunks in order.
    output: Mutex<(Spool, Vec<u8>)>,
}

/// Chunks, each with its retained rows, that are not yet copied.
#[derive(Default)]
struct Backlog {
    chunks: VecDeque<(KeyedChunk, Vec<u32>)>,
    size: usize,
}

impl RetainedRecords {
    pub(super) fn new(budget: &Budget) -> RetainedRecords {
        RetainedRecords {
            backlog: Mutex::default(),
            max_backlog_size: MAX_BACKLOG_SIZE.min(budget.memory / 16),
            output: Mutex::new((Spool::new(&SpillFiles::new(&budget.temp_dir), budget.memory / 8), Vec::new())),
        }
    }

    /// Adds the records at `rows` of `chunk`.
    pub(super) fn push(&self, chunk: KeyedChunk, rows: Vec<u32>) -> Result<()> {
        let mut backlog = self.backlog.lock();
        backlog.size += chunk.get_size();
        backlog.chunks.push_back((chunk, rows));
        let is_full = backlog.size > self.max_backlog_size;
        drop(backlog);
        if is_full { self.copy_backlog(&mut self.output.lock()) } else { Ok(()) }
    }

    pub(super) fn into_spool(self) -> Result<Spool> {
        self.copy_backlog(&mut self.output.lock())?;
        Ok(self.output.into_inner().0)
    }

    fn copy_backlog(&self, (spool, text): &mut (Spool, Vec<u8>)) -> Result<()> {
        while let Some((chunk, rows)) = self.pop_chunk() {
            text.clear();
            rows.into_iter().for_each(|row| chunk.append_record(row, text));
            spool.push(text)?;
        }
        Ok(())
    }

    fn pop_chunk(&self) -> Option<(KeyedChunk, Vec<u32>)> {
        let mut backlog = self.backlog.lock();
        backlog.chunks.pop_front().inspect(|(chunk, _)| backlog.size -= chunk.get_size())
    }
}

/// A [`KeyedChunkBuilder`] whose workers also copy the retained records of earlier chunks.
pub(super) struct CopyingChunkBuilder<'a> {
    pub(super) inner: KeyedChunkBuilder,
    pub(super) retained_records: &'a RetainedRecords,
}

impl ChunkBuilder for CopyingChunkBuilder<'_> {
    type Chunk = KeyedChunk;

    fn start_chunk(&self, batch: &Batch<'_>) -> KeyedChunk {
        self.inner.start_chunk(batch)
    }

    fn add_rows(&self, chunk: &mut KeyedChunk, rows: &Rows<'_>) -> Result<()> {
        if let Some(mut output) = self.retained_records.output.try_lock() {
            self.retained_records.copy_backlog(&mut output)?;
        }
        self.inner.add_rows(chunk, rows)
    }

    fn get_size(&self, chunk: &KeyedChunk) -> usize {
        chunk.get_size()
    }
}
