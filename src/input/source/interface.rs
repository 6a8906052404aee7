//! The trait that every source of records implements.

use std::ops::Range;

use super::cursor::ReadCursor;
use crate::input::buffer::BufferPool;
use crate::input::codec::{Task, TaskBudget};
use crate::input::file_set::Input;
use crate::input::head::LayoutFn;
use crate::{Batch, Error, Result};

/// Processes one batch.
pub(crate) type BatchFn<'a> = &'a mut dyn FnMut(&Batch<'_>) -> Result<()>;

/// An error, and the grain at which it occurred.
pub(crate) struct GrainError {
    pub(crate) grain: u64,
    pub(crate) error: Error,
}

/// Consecutive files of an input, as a sequence of grains numbered from 0.
pub(crate) trait RecordSource: Send + Sync {
    /// Returns the size in bytes and in grains, if all grains can be read at once.
    fn get_size(&self) -> Option<(u64, u64)>;

    /// Makes the grains readable and submits them to `sink`, in order, until the source ends or the run stops.
    fn produce_grains(&self, sink: &dyn GrainSink) -> Result<()>;

    /// Passes the records that start in `claim` to `on_batch`, in order. Each submitted grain is claimed once.
    fn read_claim(&self, cursor: &mut ReadCursor, claim: Range<u64>, on_batch: BatchFn<'_>) -> Result<(), GrainError>;

    /// Fails if a file has changed during the run.
    fn verify_files(&self) -> Result<()> {
        Ok(())
    }

    /// Completes the file name and line number of the run's earliest error, which may mean reading the file again.
    fn locate_error(&self, error: GrainError) -> Result<Error>;
}

/// Receives the grains of one source.
pub(crate) trait GrainSink: Sync {
    /// Offers the next `grain_count` grains to the workers. Blocks while too much input is in flight.
    fn submit_grains(&self, grain_count: u64);

    /// Has a worker run `task`. Once the run is stopping, `task` may be dropped instead.
    fn submit_task(&self, task: Task);

    /// Returns whether the run needs further grains.
    fn should_continue(&self) -> bool;
}

/// What the sources of one run share.
pub(in crate::input) struct SourceContext<'a> {
    pub(in crate::input) input: &'a Input,
    pub(in crate::input) layout: LayoutFn<'a>,
    pub(in crate::input) grain_size: u64,
    pub(in crate::input) buffer_pool: BufferPool,
    pub(in crate::input) task_budget: TaskBudget,
}

impl SourceContext<'_> {
    /// Returns the part of `bytes` that `grains` cover, counting grains from the start of `bytes`.
    pub(super) fn get_byte_range(&self, bytes: &Range<u64>, grains: Range<u64>) -> Range<u64> {
        let get_offset = |grain: u64| bytes.end.min(bytes.start + grain * self.grain_size);
        get_offset(grains.start)..get_offset(grains.end)
    }
}
