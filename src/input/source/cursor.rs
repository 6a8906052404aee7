//! A worker's position in the input, and the conversion of a byte range to batches.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use super::view::{OpenFile, ViewCache};
use crate::input::batch::FileInfo;
use crate::input::buffer::BufferPool;
use crate::input::file_set::Input;
use crate::input::record_splitter::{RecordSplitter, TextRanges};
use crate::input::stream::Block;
use crate::os::priority::BatchScheduling;
use crate::{Batch, Result};

/// What a worker keeps from one claim to the next, so that consecutive claims take no lock.
#[derive(Default)]
pub(crate) struct ReadCursor {
    pub(super) position: RecordPosition,
    /// The plain file that it last read, with its index.
    pub(super) open_file: Option<(usize, Arc<OpenFile>)>,
    pub(super) view_cache: ViewCache,
    /// The block that it last read, with its file's index.
    pub(super) block: Option<(usize, Weak<InFlightBlock>)>,
    /// Buffers for small files, which stay in this worker's cache.
    pub(super) buffer_pool: BufferPool,
    batch_scheduling: Option<BatchScheduling>,
}

impl ReadCursor {
    pub(crate) fn new(worker_index: usize) -> ReadCursor {
        ReadCursor { view_cache: ViewCache::for_worker(worker_index), ..ReadCursor::default() }
    }

    /// Keeps this worker from preempting the thread or process that produces a stream, until the cursor is dropped. The
    /// producer is usually the bottleneck, and a worker on another core can take the grains meanwhile.
    pub(crate) fn enable_batch_scheduling(&mut self) {
        self.batch_scheduling.get_or_insert_with(BatchScheduling::enable);
    }
}

/// A block whose grains have been submitted and not all processed.
pub(super) struct InFlightBlock {
    pub(super) block: Block,
    pub(super) grains: Range<u64>,
    pub(super) remaining_grain_count: AtomicU64,
}

/// Where a worker's last range ended.
#[derive(Default)]
pub(super) struct RecordPosition {
    file_index: usize,
    offset: u64,
    /// The first record start at or after `offset`, if it is known.
    next_record: Option<u64>,
}

/// A text, and how it is split into records.
pub(super) struct RecordText<'a> {
    pub(super) text: &'a mut dyn TextRanges,
    pub(super) splitter: &'a RecordSplitter,
    pub(super) info: &'a FileInfo,
    /// Whether the text's end is the end of the file.
    pub(super) ends_file: bool,
}

impl RecordPosition {
    /// Passes the records of `source` that start in `range` to `on_batch`, and moves to the end of `range`.
    pub(super) fn read_range(
        &mut self,
        input: &Input,
        source: RecordText<'_>,
        range: Range<u64>,
        on_batch: &mut dyn FnMut(&Batch<'_>) -> Result<()>,
    ) -> Result<()> {
        let RecordText { text, splitter, info, ends_file } = source;
        let is_contiguous = (self.file_index, self.offset) == (info.file_index, range.start);
        let next_record = self.next_record.filter(|_| is_contiguous);
        *self = RecordPosition { file_index: info.file_index, offset: range.end, next_record };
        let path = input.get_file(info.file_index).get_name();
        splitter.split_range(text, range, &mut self.next_record, &mut |offset, bytes, is_last| {
            let ends_file = ends_file && is_last;
            on_batch(&Batch { bytes, offset, ends_file, path, info, result_size: &AtomicUsize::new(bytes.len()) })
        })
    }

    /// Does the same for a `block`. A stream cannot be read again, so an error's line is counted immediately,
    /// after the lines of the earlier blocks, which `count_earlier_lines` returns.
    pub(super) fn read_block(
        &mut self,
        input: &Input,
        block: &Block,
        count_earlier_lines: impl FnOnce() -> u64,
        range: Range<u64>,
        on_batch: &mut dyn FnMut(&Batch<'_>) -> Result<()>,
    ) -> Result<()> {
        let Block { splitter, info, ends_file, .. } = block;
        let source = RecordText { text: &mut { block }, splitter, info, ends_file: *ends_file };
        self.read_range(input, source, range, on_batch).map_err(|error| match error.offset() {
            Some(offset) => error
                .in_file(input.get_file(info.file_index).get_name())
                .at_line(count_earlier_lines() + block.find_line(offset)),
            None => error,
        })
    }
}
