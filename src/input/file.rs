//! One file, pipe or reader of an input, and how it is opened.

use std::fs::{self, File, Metadata};
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::buffer::{ByteStream, ReaderStream};
use super::pipe::{ShouldContinueFn, UnopenedStream};
use super::snapshot::{FileSnapshot, check_not_replaced_or_truncated};
use super::storage::Storage;
use crate::os::read::{FileId, get_regular_file_metadata};
use crate::{Error, ErrorKind, Result};

/// One entry of an input's list of files.
pub(super) struct InputFile {
    name: Box<Path>,
    origin: Origin,
}

enum Origin {
    /// A regular file, which is opened only when needed, since there may be very many. Its size is final only once it
    /// has been opened, because NFS revalidates its cached attributes on open.
    Path { id: FileId, listed_size: u64, snapshot: OnceLock<Arc<FileSnapshot>> },
    /// A regular file on standard input, or bytes in memory.
    Open(Arc<Storage>),
    /// A pipe, device or reader.
    OneShot(Mutex<Option<UnopenedStream>>),
    /// A path that could not be listed.
    Unreadable(Arc<io::Error>),
}

/// A file's stored bytes, ready to be read from the start.
pub(super) struct OpenedStream<'a> {
    pub(super) stream: Box<dyn ByteStream + 'a>,
    /// The same bytes, if they can also be read at any offset.
    pub(super) storage: Option<Arc<Storage>>,
}

impl InputFile {
    pub(super) fn from_path(path: PathBuf, metadata: &Metadata) -> InputFile {
        let origin = Origin::Path { id: metadata.into(), listed_size: metadata.len(), snapshot: OnceLock::new() };
        InputFile { name: path.into(), origin }
    }

    pub(super) fn from_stream(name: PathBuf, stream: UnopenedStream) -> InputFile {
        InputFile { name: name.into(), origin: Origin::OneShot(Mutex::new(Some(stream))) }
    }

    pub(super) fn from_bytes(name: PathBuf, bytes: Vec<u8>) -> InputFile {
        InputFile { name: name.into(), origin: Origin::Open(Arc::new(Storage::Memory(bytes.into()))) }
    }

    pub(super) fn from_error(path: PathBuf, error: io::Error) -> InputFile {
        InputFile { name: path.into(), origin: Origin::Unreadable(error.into()) }
    }

    /// Takes an open `file`, such as standard input, from its current offset.
    pub(super) fn from_descriptor(name: PathBuf, mut file: File) -> io::Result<InputFile> {
        let Some(metadata) = get_regular_file_metadata(&file).filter(|metadata| metadata.len() > 0) else {
            return Ok(InputFile::from_stream(name, UnopenedStream::File(file)));
        };
        // The offset is shared with the shell, whose next command expects these bytes to have been consumed.
        let start = file.stream_position()?.min(metadata.len());
        file.seek(SeekFrom::Start(metadata.len()))?;
        let storage = Storage::File { file, start, snapshot: FileSnapshot::new(&metadata).into() };
        Ok(InputFile { name: name.into(), origin: Origin::Open(storage.into()) })
    }

    pub(super) fn get_name(&self) -> &Path {
        &self.name
    }

    /// Returns the stored size, or `None` for a stream that can be read only once.
    pub(super) fn get_size(&self) -> Option<u64> {
        match &self.origin {
            Origin::Path { listed_size, snapshot, .. } => Some(snapshot.get().map_or(*listed_size, |open| open.size)),
            Origin::Open(storage) => Some(storage.get_size()),
            Origin::OneShot(_) => None,
            Origin::Unreadable(_) => Some(0),
        }
    }

    /// Returns whether this is the regular file that `metadata` describes.
    pub(super) fn is_same_file(&self, metadata: &Metadata) -> bool {
        match (&self.origin, self.get_open_storage()) {
            (Origin::Path { id, .. }, _) => *id == metadata.into(),
            (_, Some(Storage::File { snapshot, .. })) => snapshot.id == metadata.into(),
            _ => false,
        }
    }

    /// Returns the storage of a file that was already open when it was listed.
    pub(super) fn get_open_storage(&self) -> Option<&Storage> {
        if let Origin::Open(storage) = &self.origin { Some(storage) } else { None }
    }

    /// Opens the file for random access. Returns `None` for a stream that can be read only once.
    pub(super) fn open_storage(&self) -> Result<Option<Arc<Storage>>> {
        let (id, listed_size, snapshot) = match &self.origin {
            Origin::Path { id, listed_size, snapshot } => (*id, *listed_size, snapshot),
            Origin::Open(storage) => return Ok(Some(Arc::clone(storage))),
            Origin::OneShot(_) => return Ok(None),
            Origin::Unreadable(error) => return Err(Error::new(ErrorKind::Io(error.kind()), Arc::clone(error))),
        };
        let file = File::open(&self.name)?;
        let snapshot = if let Some(snapshot) = snapshot.get() {
            snapshot.verify(&file)?;
            snapshot
        } else {
            let metadata = file.metadata()?;
            check_not_replaced_or_truncated(id, listed_size, &metadata)?;
            snapshot.get_or_init(|| FileSnapshot::new(&metadata).into())
        };
        Ok(Some(Arc::new(Storage::File { file, start: 0, snapshot: Arc::clone(snapshot) })))
    }

    /// Opens the file for sequential access.
    pub(super) fn open_stream<'a>(&self, should_continue: ShouldContinueFn<'a>) -> Result<OpenedStream<'a>> {
        let storage = self.open_storage()?;
        match (storage.as_deref(), &self.origin) {
            // The files in `/proc` have a stated size of 0.
            (Some(Storage::File { file, snapshot, .. }), _) if snapshot.size == 0 => {
                let stream = Box::new(ReaderStream { reader: file.try_clone()?, can_block: false });
                Ok(OpenedStream { stream, storage: None })
            }
            (_, Origin::OneShot(stream)) => match stream.lock().take() {
                Some(stream) => Ok(OpenedStream { stream: stream.open(should_continue)?, storage: None }),
                None => Err(Error::input("this is a stream, which can be read only once; save it to a file")),
            },
            _ => {
                let reader = storage.as_ref().expect("only a one-shot stream has no storage").read_from(0);
                Ok(OpenedStream { stream: Box::new(ReaderStream { reader, can_block: false }), storage })
            }
        }
    }

    /// Fails if the file has changed other than by an append. A file that was only renamed, as in log rotation, passes.
    pub(super) fn verify(&self) -> Result<()> {
        let result = match &self.origin {
            Origin::Path { .. } if fs::metadata(&self.name).is_ok_and(|metadata| self.is_same_file(&metadata)) => {
                self.open_storage().map(drop)
            }
            Origin::Open(storage) => storage.verify(),
            _ => Ok(()),
        };
        result.map_err(|error| error.in_file(self.get_name()))
    }
}
