//! The source for a pipe, or for a compressed or transcoded file, whose grains appear as its blocks are decoded.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::cursor::{InFlightBlock, ReadCursor};
use super::interface::{BatchFn, GrainError, GrainSink, RecordSource, SourceContext};
use crate::input::codec::TaskScheduler;
use crate::input::line_count::add_earlier_lines;
use crate::input::shard::Share;
use crate::input::stream::{BlockReader, SkippedMembers, StreamContext, count_skipped_lines};
use crate::{Error, Result};

pub(in crate::input) struct SequentialSource<'a> {
    context: Arc<SourceContext<'a>>,
    file_index: usize,
    /// The part of the file to read, or `None` for all of it.
    share: Option<Share>,
    /// It is locked once per block and worker, not per claim.
    blocks: Mutex<BlockList>,
    skipped_members: OnceLock<SkippedMembers>,
}

/// The blocks in flight, and the number of lines in the completed blocks between them.
#[derive(Default)]
struct BlockList {
    /// The lines before the first block in flight.
    leading_line_count: u64,
    /// By first grain, each block and the lines between it and the next block in flight.
    entries: BTreeMap<u64, (Arc<InFlightBlock>, u64)>,
}

impl BlockList {
    /// Removes the block that starts at `first_grain`, which has `line_count` lines.
    fn remove_block(&mut self, first_grain: u64, line_count: u64) {
        let (_, following_count) = self.entries.remove(&first_grain).expect("a block is removed once");
        let previous = self.entries.range_mut(..first_grain).next_back();
        *previous.map_or(&mut self.leading_line_count, |(_, (_, count))| count) += line_count + following_count;
    }

    /// Returns the number of lines in the blocks that start before `grain`.
    fn count_lines_before(&self, grain: u64) -> u64 {
        let counts = self.entries.range(..grain).map(|(_, (entry, count))| entry.block.count_lines() + count);
        self.leading_line_count + counts.sum::<u64>()
    }
}

impl<'a> SequentialSource<'a> {
    pub(in crate::input) fn new(context: Arc<SourceContext<'a>>, file_index: usize, share: Option<Share>) -> Self {
        SequentialSource { context, file_index, share, blocks: Mutex::default(), skipped_members: OnceLock::new() }
    }

    fn get_stream_context<'s>(&'s self, scheduler: Option<TaskScheduler<'s>>) -> StreamContext<'s> {
        let SourceContext { input, buffer_pool, .. } = &*self.context;
        StreamContext { input, file_index: self.file_index, buffer_pool, scheduler }
    }

    fn submit_blocks(&self, sink: &dyn GrainSink) -> Result<()> {
        let should_continue = || sink.should_continue();
        let submit = &|task| sink.submit_task(task);
        let scheduler = TaskScheduler { budget: &self.context.task_budget, file_index: self.file_index, submit };
        let (context, share) = (self.get_stream_context(Some(scheduler)), self.share.as_ref());
        let Some(mut reader) = BlockReader::open(context, self.context.layout, share, &should_continue)? else {
            return Ok(());
        };
        if let Some(skipped_members) = reader.skipped_members.take() {
            self.skipped_members.get_or_init(|| skipped_members);
        }
        let mut next_grain = 0;
        while sink.should_continue()
            && let Some(mut block) = reader.read_block()?
        {
            block.buffer.shrink_if_short();
            let grain_count = (block.buffer.get_text().len() as u64).div_ceil(self.context.grain_size);
            let grains = next_grain..next_grain + grain_count;
            let block = InFlightBlock { block, grains, remaining_grain_count: grain_count.into() };
            self.blocks.lock().entries.insert(next_grain, (Arc::new(block), 0));
            next_grain += grain_count;
            sink.submit_grains(grain_count);
        }
        Ok(())
    }

    /// Returns the block that holds a claimed `grain`.
    fn get_block(&self, cursor: &mut ReadCursor, grain: u64) -> Arc<InFlightBlock> {
        let cached = cursor.block.as_ref().filter(|(file_index, _)| *file_index == self.file_index);
        cached.and_then(|(_, block)| block.upgrade()).filter(|block| block.grains.contains(&grain)).unwrap_or_else(
            || {
                let blocks = self.blocks.lock();
                let (_, (block, _)) = blocks.entries.range(..=grain).next_back().expect("a claimed grain has a block");
                cursor.block = Some((self.file_index, Arc::downgrade(block)));
                Arc::clone(block)
            },
        )
    }
}

impl RecordSource for SequentialSource<'_> {
    fn get_size(&self) -> Option<(u64, u64)> {
        None
    }

    fn produce_grains(&self, sink: &dyn GrainSink) -> Result<()> {
        match self.submit_blocks(sink) {
            Err(error) if sink.should_continue() => {
                let error = add_earlier_lines(error, || Ok(self.blocks.lock().count_lines_before(u64::MAX)))?;
                self.context.input.handle_file_error(self.file_index, error)
            }
            _ => Ok(()),
        }
    }

    fn read_claim(&self, cursor: &mut ReadCursor, claim: Range<u64>, on_batch: BatchFn<'_>) -> Result<(), GrainError> {
        let mut grain = claim.start;
        while grain < claim.end {
            let InFlightBlock { block, grains, remaining_grain_count } = &*self.get_block(cursor, grain);
            let end = claim.end.min(grains.end);
            let range = self.context.get_byte_range(&block.get_range(), grain - grains.start..end - grains.start);
            let count_earlier_lines = || self.blocks.lock().count_lines_before(grains.start);
            let result = cursor.position.read_block(self.context.input, block, count_earlier_lines, range, on_batch);
            result.map_err(|error| GrainError { grain, error })?;
            if remaining_grain_count.fetch_sub(end - grain, Relaxed) == end - grain {
                let line_count = block.count_lines();
                self.blocks.lock().remove_block(grains.start, line_count);
            }
            grain = end;
        }
        Ok(())
    }

    fn locate_error(&self, GrainError { error, .. }: GrainError) -> Result<Error> {
        match self.skipped_members.get() {
            Some(skipped) => add_earlier_lines(error, || count_skipped_lines(self.get_stream_context(None), skipped)),
            None => Ok(error),
        }
    }
}
