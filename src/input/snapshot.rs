//! Detects any change to a file other than an append.
//!
//! Log rotation truncates a file and lets it grow again. Its size and modification time can then look like those of an
//! append, so its first and last bytes are compared as well.

use std::fs::{File, Metadata};
use std::hash::{DefaultHasher, Hasher};
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use crate::os::read::{FileId, read_at};
use crate::{Error, Result};

/// The number of bytes at each end of a file that are compared.
const COMPARED_SIZE: usize = 4096;

/// A write updates the modification time before the size. A file whose time alone has changed is given this long to
/// grow, since its writer may be descheduled between the two updates.
const APPEND_TIMEOUT: Duration = Duration::from_millis(500);
const APPEND_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// The state of a regular file when it was first opened.
pub(super) struct FileSnapshot {
    pub(super) id: FileId,
    pub(super) size: u64,
    modified: Option<SystemTime>,
    ends_hash: OnceLock<u64>,
}

impl FileSnapshot {
    pub(super) fn new(metadata: &Metadata) -> FileSnapshot {
        let (size, modified) = (metadata.len(), metadata.modified().ok());
        FileSnapshot { id: metadata.into(), size, modified, ends_hash: OnceLock::new() }
    }

    /// Records both ends of the file. Returns false if it is shorter than its stated size, as the files in `/sys` are.
    pub(super) fn record_ends(&self, file: &File) -> io::Result<bool> {
        Ok(self.hash_ends(file)?.map(|hash| self.ends_hash.set(hash)).is_some())
    }

    fn hash_ends(&self, file: &File) -> io::Result<Option<u64>> {
        let buffer = &mut [0; COMPARED_SIZE][..self.size.min(COMPARED_SIZE as u64) as usize];
        let mut hasher = DefaultHasher::new();
        for offset in [0, self.size - buffer.len() as u64] {
            if read_at(file, buffer, offset)? < buffer.len() {
                return Ok(None);
            }
            hasher.write(buffer);
        }
        Ok(Some(hasher.finish()))
    }

    /// Fails if `file` has been replaced, truncated or rewritten since the snapshot.
    pub(super) fn verify(&self, file: &File) -> Result<()> {
        // An empty file has no content to lose, and the files in `/proc` keep neither their times nor their IDs.
        if self.size == 0 {
            return Ok(());
        }
        let mut metadata = file.metadata()?;
        let mut deadline = None;
        while metadata.len() == self.size && metadata.modified().ok() != self.modified {
            if Instant::now() > *deadline.get_or_insert_with(|| Instant::now() + APPEND_TIMEOUT) {
                return Err(build_change_error("rewritten"));
            }
            thread::sleep(APPEND_POLL_INTERVAL);
            metadata = file.metadata()?;
        }
        check_not_replaced_or_truncated(self.id, self.size, &metadata)?;
        match self.ends_hash.get() {
            Some(&hash) if metadata.len() > self.size && self.hash_ends(file)? != Some(hash) => {
                Err(build_change_error("rewritten"))
            }
            _ => Ok(()),
        }
    }
}

/// Fails unless `metadata` describes the file `expected_id`, with at least `min_size` bytes.
pub(super) fn check_not_replaced_or_truncated(expected_id: FileId, min_size: u64, metadata: &Metadata) -> Result<()> {
    if min_size > 0 && FileId::from(metadata) != expected_id {
        Err(build_change_error("replaced"))
    } else if metadata.len() < min_size {
        Err(build_change_error("truncated"))
    } else {
        Ok(())
    }
}

pub(super) fn build_change_error(change: &str) -> Error {
    Error::input(format!("the file was {change} while it was being read"))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn verify_accepts_an_append_whose_time_changes_before_its_size() {
        let file = tempfile::tempfile().unwrap();
        (&file).write_all(b"first\n").unwrap();
        let snapshot = FileSnapshot::new(&file.metadata().unwrap());
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(Duration::from_millis(10));
                (&file).write_all(b"second\n").unwrap();
            });
            snapshot.verify(&file).unwrap();
        });
    }
}
