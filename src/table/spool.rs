//! Bytes that are kept for later: in memory while they are few, and then in temporary files that have no name.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::os::pages::{LargeVec, append_slice, new_large_vec};
use crate::{Error, ErrorKind, Result};

/// A file takes no more pages past this size, so that its space can be freed while a run continues.
const MAX_FILE_SIZE: u64 = 256 << 20;

/// The temporary files behind some [`Spool`]s, which share them since there may be more spools than descriptors.
#[derive(Debug)]
pub struct SpillFiles {
    directory: PathBuf,
    /// The file that is being filled, and its length.
    current: Mutex<(Weak<Mutex<File>>, u64)>,
}

/// The location of a page. A file is closed, and so deleted, when its last page is dropped.
#[derive(Debug)]
struct Extent {
    file: Arc<Mutex<File>>,
    offset: u64,
    len: usize,
}

impl SpillFiles {
    /// Files will be created in `directory` when they are first needed.
    pub fn new(directory: &Path) -> Arc<SpillFiles> {
        Arc::new(SpillFiles { directory: directory.to_owned(), current: Mutex::default() })
    }

    fn allocate_extent(&self, len: usize) -> io::Result<Extent> {
        let mut current = self.current.lock();
        let (file, offset) = match current.0.upgrade() {
            Some(file) if current.1 < MAX_FILE_SIZE => (file, current.1),
            _ => (Arc::new(Mutex::new(tempfile::tempfile_in(&self.directory)?)), 0),
        };
        *current = (Arc::downgrade(&file), offset + len as u64);
        Ok(Extent { file, offset, len })
    }

    fn write_page(&self, page: &[u8]) -> Result<Extent> {
        let extent = self.allocate_extent(page.len()).map_err(|error| self.wrap_error(&error))?;
        self.access_extent(&extent, |file| file.write_all(page))?;
        Ok(extent)
    }

    fn access_extent(&self, extent: &Extent, access: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        let mut file = extent.file.lock();
        file.seek(SeekFrom::Start(extent.offset))
            .and_then(|_| access(&mut file))
            .map_err(|error| self.wrap_error(&error))
    }

    fn wrap_error(&self, error: &io::Error) -> Error {
        Error::new(ErrorKind::Io(error.kind()), format!("cannot spill to a temporary file: {error}"))
            .in_file(&self.directory)
            .with_hint("`temp_dir` selects another directory")
    }
}

/// An append-only sequence of bytes, which is read back a page at a time. A page holds whole pushes.
///
/// ```
/// use forseti::table::{SpillFiles, Spool};
///
/// let mut spool = Spool::new(&SpillFiles::new(&std::env::temp_dir()), 4);
/// for word in ["to be ", "or"] {
///     spool.push(word.as_bytes())?;
/// }
/// let mut out = Vec::new();
/// spool.drain_to(&mut out)?;
/// assert_eq!(out, b"to be or");
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Debug)]
pub struct Spool {
    files: Arc<SpillFiles>,
    extents: Vec<Extent>,
    /// The last page, which is not yet on disk.
    buffer: LargeVec<u8>,
    page_size: usize,
}

impl Spool {
    /// An empty spool that keeps less than `page_size` bytes in memory.
    pub fn new(files: &Arc<SpillFiles>, page_size: usize) -> Spool {
        Spool { files: Arc::clone(files), extents: Vec::new(), buffer: new_large_vec(), page_size }
    }

    /// Returns whether it holds no bytes.
    pub fn is_empty(&self) -> bool {
        self.extents.is_empty() && self.buffer.is_empty()
    }

    /// Appends `bytes`.
    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        if self.buffer.len() + bytes.len() >= self.page_size {
            self.write_buffer()?;
        }
        if bytes.len() >= self.page_size {
            self.extents.push(self.files.write_page(bytes)?);
        } else {
            append_slice(&mut self.buffer, bytes);
        }
        Ok(())
    }

    /// Moves the bytes that are in memory to disk, and frees that memory.
    pub fn release_memory(&mut self) -> Result<()> {
        self.write_buffer()?;
        self.buffer = new_large_vec();
        Ok(())
    }

    /// Moves all bytes of `other` to the end of this spool.
    pub(super) fn append(&mut self, other: &mut Spool) -> Result<()> {
        self.write_buffer()?;
        other.release_memory()?;
        self.extents.append(&mut other.extents);
        Ok(())
    }

    fn write_buffer(&mut self) -> Result<()> {
        if !self.buffer.is_empty() {
            self.extents.push(self.files.write_page(&self.buffer)?);
            self.buffer.clear();
        }
        Ok(())
    }

    /// Replaces `page` by the page at `index`. Returns `false`, and leaves `page` empty, past the last one.
    pub(super) fn read_page(&self, index: usize, page: &mut Vec<u8>) -> Result<bool> {
        match self.extents.get(index) {
            Some(extent) => {
                page.resize(extent.len, 0);
                self.files.access_extent(extent, |file| file.read_exact(page))?;
            }
            None if index == self.extents.len() => self.buffer[..].clone_into(page),
            None => page.clear(),
        }
        Ok(!page.is_empty())
    }

    /// Writes all bytes to `out`, and leaves the spool empty.
    pub fn drain_to(&mut self, out: &mut dyn Write) -> Result<()> {
        let mut page = Vec::new();
        for extent in self.extents.drain(..) {
            page.resize(extent.len, 0);
            self.files.access_extent(&extent, |file| file.read_exact(&mut page))?;
            out.write_all(&page)?;
        }
        out.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}
