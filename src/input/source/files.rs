//! The source for consecutive files whose grains can all be read at once.

use std::ops::Range;
use std::sync::Arc;

use super::cursor::{ReadCursor, RecordPosition};
use super::interface::{BatchFn, GrainError, GrainSink, RecordSource, SourceContext};
use super::plain::PlainFile;
use crate::input::line_count::add_earlier_lines;
use crate::input::stream::{BlockReader, StreamContext};
use crate::{Error, Result};

/// How one file of a [`FileGroup`] is read.
pub(in crate::input) enum FileAccess<'a> {
    /// The worker that claims the first grain opens the file, and decodes and processes all of it.
    Whole { size: u64 },
    /// Each worker processes the records that start in its claims.
    Split(Box<PlainFile<'a>>),
}

struct GroupEntry<'a> {
    file_index: usize,
    grains: Range<u64>,
    access: FileAccess<'a>,
}

/// Small files and plain files. Each starts at a new grain.
pub(in crate::input) struct FileGroup<'a> {
    context: Arc<SourceContext<'a>>,
    entries: Vec<GroupEntry<'a>>,
    size: u64,
    grain_count: u64,
}

impl<'a> FileGroup<'a> {
    pub(in crate::input) fn new(context: Arc<SourceContext<'a>>) -> FileGroup<'a> {
        FileGroup { context, entries: Vec::new(), size: 0, grain_count: 0 }
    }

    pub(in crate::input) fn add_file(&mut self, file_index: usize, access: FileAccess<'a>) {
        let size = match &access {
            FileAccess::Whole { size } => *size,
            FileAccess::Split(plain) => plain.get_size(),
        };
        let grains = self.grain_count..self.grain_count + size.div_ceil(self.context.grain_size).max(1);
        (self.size, self.grain_count) = (self.size + size, grains.end);
        self.entries.push(GroupEntry { file_index, grains, access });
    }

    /// Returns the entries from the one that holds `grain` on.
    fn get_entries_from(&self, grain: u64) -> &[GroupEntry<'a>] {
        &self.entries[self.entries.partition_point(|entry| entry.grains.end <= grain)..]
    }

    fn read_whole_file(&self, cursor: &ReadCursor, file_index: usize, on_batch: BatchFn<'_>) -> Result<()> {
        let SourceContext { input, layout, .. } = *self.context;
        let context = StreamContext { input, file_index, buffer_pool: &cursor.buffer_pool, scheduler: None };
        let mut reader = match BlockReader::open(context, layout, None, &|| true) {
            Ok(reader) => reader,
            Err(error) => return input.handle_file_error(file_index, error),
        };
        let mut line_count = 0;
        while let Some(result) = reader.as_mut().and_then(|reader| reader.read_block().transpose()) {
            let block = match result {
                Ok(block) => block,
                Err(error) => return input.handle_file_error(file_index, add_earlier_lines(error, || Ok(line_count))?),
            };
            RecordPosition::default().read_block(input, &block, || line_count, block.get_range(), on_batch)?;
            line_count += if block.ends_file { 0 } else { block.count_lines() };
        }
        Ok(())
    }
}

impl RecordSource for FileGroup<'_> {
    fn get_size(&self) -> Option<(u64, u64)> {
        Some((self.size, self.grain_count))
    }

    fn produce_grains(&self, sink: &dyn GrainSink) -> Result<()> {
        sink.submit_grains(self.grain_count);
        Ok(())
    }

    fn read_claim(&self, cursor: &mut ReadCursor, claim: Range<u64>, on_batch: BatchFn<'_>) -> Result<(), GrainError> {
        for entry in self.get_entries_from(claim.start).iter().take_while(|entry| entry.grains.start < claim.end) {
            let (first_grain, grain) = (entry.grains.start, claim.start.max(entry.grains.start));
            let result = match &entry.access {
                FileAccess::Split(plain) => {
                    plain.read_grains(&self.context, cursor, grain - first_grain..claim.end - first_grain, on_batch)
                }
                FileAccess::Whole { .. } if grain == first_grain => {
                    self.read_whole_file(cursor, entry.file_index, on_batch)
                }
                FileAccess::Whole { .. } => Ok(()),
            };
            result.map_err(|error| GrainError { grain, error })?;
        }
        Ok(())
    }

    fn verify_files(&self) -> Result<()> {
        self.entries.iter().try_for_each(|entry| match &entry.access {
            FileAccess::Split(plain) => plain.verify(),
            FileAccess::Whole { .. } => Ok(()),
        })
    }

    fn locate_error(&self, GrainError { grain, error }: GrainError) -> Result<Error> {
        match (self.get_entries_from(grain).first(), error.offset()) {
            (Some(GroupEntry { file_index, access: FileAccess::Split(plain), .. }), Some(offset)) => {
                let name = self.context.input.get_file(*file_index).get_name();
                Ok(error.in_file(name).at_line(plain.find_line(&self.context, offset)?))
            }
            _ => Ok(error),
        }
    }
}
