//! An open file, or bytes in memory, that can be read at any offset.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use super::snapshot::FileSnapshot;
use crate::Result;
use crate::os::read::read_at;

/// The stored bytes of an input file.
pub(super) enum Storage {
    /// The bytes of `file` from `start` to the size in its `snapshot`.
    File {
        file: File,
        start: u64,
        snapshot: Arc<FileSnapshot>,
    },
    Memory(Arc<Vec<u8>>),
}

impl Storage {
    pub(super) fn get_size(&self) -> u64 {
        match self {
            Storage::File { start, snapshot, .. } => snapshot.size - start,
            Storage::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// Reads at `offset`, but not past [`get_size`](Storage::get_size).
    pub(super) fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let size = self.get_size().saturating_sub(offset).min(buffer.len() as u64) as usize;
        match self {
            _ if size == 0 => Ok(0),
            Storage::File { file, start, .. } => read_at(file, &mut buffer[..size], start + offset),
            Storage::Memory(bytes) => (&bytes[offset as usize..]).read(buffer),
        }
    }

    /// Returns a reader of the bytes from `offset` on.
    pub(super) fn read_from(self: &Arc<Storage>, offset: u64) -> StorageReader {
        StorageReader { storage: Arc::clone(self), offset }
    }

    /// Fails if the file has changed other than by an append.
    pub(super) fn verify(&self) -> Result<()> {
        match self {
            Storage::File { file, snapshot, .. } => snapshot.verify(file),
            Storage::Memory(_) => Ok(()),
        }
    }
}

/// Reads a [`Storage`] sequentially.
pub(super) struct StorageReader {
    storage: Arc<Storage>,
    offset: u64,
}

impl Read for StorageReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.storage.read_at(buffer, self.offset).inspect(|size| self.offset += *size as u64)
    }
}
