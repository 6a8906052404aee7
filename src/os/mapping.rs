//! Read-only file mappings, and the advice that keeps them from staying resident.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;

use memmap2::{Mmap, MmapOptions};

/// The start of a file, mapped for reading.
pub struct FileMapping(Mmap);

impl FileMapping {
    /// Maps the first `size` bytes of `file`.
    ///
    /// # Safety
    ///
    /// Those bytes must not be overwritten or truncated while the mapping exists.
    pub unsafe fn new(file: &File, size: usize) -> io::Result<FileMapping> {
        // SAFETY: the caller guarantees that the mapped bytes do not change.
        unsafe { MmapOptions::new().len(size).map(file) }.map(FileMapping)
    }

    /// Returns the mapped bytes.
    pub fn get_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Removes the pages of `range` from the process's resident set. They stay in the page cache.
    pub fn release_pages(&self, range: Range<usize>) {
        let size = range.end.min(self.0.len()).saturating_sub(range.start);
        if size > 0 {
            // SAFETY: the mapping is shared and read-only, so a page that is accessed again has the same bytes.
            #[cfg(unix)]
            let _ = unsafe { self.0.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, range.start, size) };
        }
    }
}
