//! The unit of input that a job receives.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::layout::{FooterRule, Records};
use crate::Error;

/// What all batches of one file have in common.
#[derive(Debug)]
pub(super) struct FileInfo {
    pub(super) file_index: usize,
    pub(super) header: Box<[u8]>,
    pub(super) records: Records,
    pub(super) value: Option<Arc<dyn Any + Send + Sync>>,
    pub(super) footer: Option<FooterRule>,
}

/// One or more whole records from one file, with their terminators.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) offset: u64,
    pub(super) ends_file: bool,
    pub(super) path: &'a Path,
    pub(super) info: &'a FileInfo,
    pub(super) result_size: &'a AtomicUsize,
}

impl<'a> Batch<'a> {
    /// Every record starts within this many bytes of its batch's start, so only the last one can be longer. A batch is
    /// therefore small enough to be in the cache when the job reads it.
    pub const SIZE: usize = 256 << 10;

    /// Returns the records.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Returns the offset of the first record in the file's decoded text.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Returns whether this is known to be the file's last batch. A stream may end after its last batch is processed.
    pub fn ends_file(&self) -> bool {
        self.ends_file
    }

    /// Returns the file's index in the input, from 0.
    pub fn file(&self) -> usize {
        self.info.file_index
    }

    /// Returns the file's name.
    pub fn path(&self) -> &'a Path {
        self.path
    }

    /// Returns the file's header, as the job's [`Layout`](super::Layout) delimited it.
    pub fn header(&self) -> &'a [u8] {
        &self.info.header
    }

    /// Returns the value that the job attached to this file's [`Layout`](super::Layout), if it has type `T`.
    pub fn get_layout_value<T: Any>(&self) -> Option<&'a T> {
        self.info.value.as_deref()?.downcast_ref()
    }

    /// Returns the file's type of record.
    pub fn records(&self) -> Records {
        self.info.records
    }

    /// Attributes `error` to the record at `index` of [`bytes`](Batch::bytes), so that it names the file and line.
    pub fn locate_error(&self, index: usize, error: Error) -> Error {
        error.in_file(self.path).at_offset(self.offset + index.min(self.bytes.len()) as u64)
    }

    /// Tells [`Engine::stream`](crate::Engine::stream) the size in bytes of this batch's result. The default is the
    /// size of the batch. Smaller results let the workers run further ahead of the consumer.
    pub fn set_result_size(&self, size: usize) {
        self.result_size.store(size, Ordering::Relaxed);
    }

    pub(crate) fn get_result_size(&self) -> usize {
        self.result_size.load(Ordering::Relaxed)
    }
}
