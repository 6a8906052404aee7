//! [`Input`]: a list of files, and the settings for reading them.

use std::fmt;
use std::fs::Metadata;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::codec::Encoding;
use super::file::InputFile;
use super::layout::Records;
use super::listing::{ListOptions, Listing};
use super::pipe::UnopenedStream;
use super::shard::Shard;
use super::signature::{ContentType, SIGNATURE_SIZE, has_compressed_extension};
use super::storage::Storage;
use crate::{Error, Result};

/// Files, directories and readers, with the settings for reading them.
///
/// Compressed data and byte-order marks are detected by content. A file is read to the size that it had when it was
/// first opened, so every run over it sees the same records; one that is truncated, rewritten or replaced meanwhile is
/// an error. A pipe or reader can be used by one run only.
///
/// ```
/// # fn main() -> forseti::Result<()> {
/// let input = forseti::Input::paths(["Cargo.toml", "src"])?.max_record(1 << 20);
/// assert!(input.names().any(|name| name.ends_with("lib.rs")));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Input {
    pub(super) listing: Arc<Listing>,
    pub(super) encoding: Option<Encoding>,
    pub(super) max_record: u64,
    pub(super) shard: Shard,
    pub(super) allows_relative_offsets: bool,
    pub(super) is_mapping_allowed: bool,
    pub(super) on_lone_crs: Option<Arc<LoneCrListener>>,
    pub(super) on_file_error: Option<Arc<FileErrorHandler>>,
}

type LoneCrListener = dyn Fn(&Path, Records) + Send + Sync;
type FileErrorHandler = dyn Fn(usize, Error) + Send + Sync;

impl Input {
    /// The default limit on the size of a record: 256 MiB.
    pub const MAX_RECORD: u64 = 256 << 20;

    /// Lists files and directories, in the order given; `-` is standard input.
    ///
    /// A directory expands to the regular files beneath it, sorted by path, except for
    /// [hidden entries](Input::get_hidden_entries) and [links, pipes and devices](Input::passed_over). A pipe that is
    /// named twice is read once. Large directories are listed in parallel, on the current rayon pool; see
    /// [`Engine::install`](crate::Engine::install).
    pub fn paths<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> Result<Input> {
        Input::paths_with(paths, &ListOptions::default())
    }

    /// Like [`paths`](Input::paths), with `options` that select the files.
    pub fn paths_with<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>, options: &ListOptions) -> Result<Input> {
        let paths = Vec::from_iter(paths.into_iter().map(|path| path.as_ref().to_owned()));
        Listing::new(&paths, options).map(Input::from_listing)
    }

    /// Reads from `reader`. Records are processed as they arrive, and a run that stops does not wait for more.
    pub fn reader(name: impl Into<PathBuf>, reader: impl Read + Send + 'static) -> Input {
        Input::from_file(InputFile::from_stream(name.into(), UnopenedStream::Reader(Box::new(reader))))
    }

    /// Uses `bytes` as the content of a file.
    pub fn bytes(name: impl Into<PathBuf>, bytes: impl Into<Vec<u8>>) -> Input {
        Input::from_file(InputFile::from_bytes(name.into(), bytes.into()))
    }

    fn from_file(file: InputFile) -> Input {
        Input::from_listing(Listing { files: vec![file], ..Listing::default() })
    }

    fn from_listing(listing: Listing) -> Input {
        Input {
            listing: listing.into(),
            encoding: None,
            max_record: Input::MAX_RECORD,
            shard: Shard::ALL,
            allows_relative_offsets: false,
            is_mapping_allowed: false,
            on_lone_crs: None,
            on_file_error: None,
        }
    }

    /// Transcodes to UTF-8 from the encoding with this [label], except in files that have a byte-order mark. A byte
    /// sequence that is invalid in the encoding is an error.
    ///
    /// [label]: https://encoding.spec.whatwg.org/#names-and-labels
    pub fn encoding(self, label: &str) -> Result<Input> {
        Ok(Input { encoding: Encoding::from_label(label)?, ..self })
    }

    /// Rejects a record of more than `size` bytes, not counting its terminator. The limit is at most 2 GiB, since
    /// offsets within a batch have 32 bits.
    #[must_use]
    pub fn max_record(self, size: u64) -> Input {
        Input { max_record: size.clamp(1, 2 << 30), ..self }
    }

    /// Processes only one part of the input.
    #[must_use]
    pub fn shard(self, shard: Shard) -> Input {
        Input { shard, ..self }
    }

    /// Sets whether a [shard](Input::shard) of a compressed file may skip the blocks before its own without decoding
    /// them. [`Batch::offset`](super::Batch::offset) then omits the size of those blocks.
    #[must_use]
    pub fn allow_relative_offsets(self, allows_relative_offsets: bool) -> Input {
        Input { allows_relative_offsets, ..self }
    }

    /// Calls `listener` with the name and record type of each file whose lines appear to end in CR alone, as on classic
    /// Mac OS. A CR does not end a line, so such a file is one line.
    #[must_use]
    pub fn on_lone_crs(self, listener: impl Fn(&Path, Records) + Send + Sync + 'static) -> Input {
        Input { on_lone_crs: Some(Arc::new(listener)), ..self }
    }

    /// Continues with the next file when one cannot be opened, read or decoded, after calling `handler` with its index
    /// and the error. The call is made on any thread, before a result of a later file is consumed.
    #[must_use]
    pub fn on_file_error(self, handler: impl Fn(usize, Error) + Send + Sync + 'static) -> Input {
        Input { on_file_error: Some(Arc::new(handler)), ..self }
    }

    /// Returns the name of each file, indexed by [`Batch::file`](super::Batch::file).
    pub fn names(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.listing.files.iter().map(InputFile::get_name)
    }

    /// Returns the stored size of each file, or `None` for a pipe or reader.
    pub fn get_file_sizes(&self) -> impl ExactSizeIterator<Item = Option<u64>> {
        self.listing.files.iter().map(InputFile::get_size)
    }

    /// Returns the part of the input that a run processes, which is 1 of 1 by default.
    pub fn get_shard(&self) -> Shard {
        self.shard
    }

    /// Returns the links, pipes and devices that were skipped in directories. A link often refers to a file that is
    /// also listed, which would then be counted twice.
    pub fn passed_over(&self) -> &[PathBuf] {
        &self.listing.special_entries
    }

    /// Returns the entries of directories that were skipped because their names begin with a dot.
    pub fn get_hidden_entries(&self) -> &[PathBuf] {
        &self.listing.hidden_entries
    }

    /// Returns whether more than one run can use this input, which is so unless it has a pipe or reader.
    pub fn is_repeatable(&self) -> bool {
        self.get_file_sizes().all(|size| size.is_some())
    }

    /// Returns the name under which this input lists the regular file that `metadata` describes.
    pub fn name_of(&self, metadata: &Metadata) -> Option<&Path> {
        self.listing.files.iter().find(|file| file.is_same_file(metadata)).map(InputFile::get_name)
    }

    /// Fails, naming the file, if one has been truncated or rewritten. Every run makes this check itself.
    pub fn verify(&self) -> Result<()> {
        self.listing.files.iter().try_for_each(InputFile::verify)
    }

    /// Moves the file offset of standard input to `text_offset`, so that the next program reads from there. Does
    /// nothing unless file `file_index` is standard input, redirected from a file that needs no decoding.
    pub fn seek_stdin(&self, file_index: usize, text_offset: u64) -> Result<()> {
        let Some(storage @ Storage::File { file, start, .. }) = self.get_file(file_index).get_open_storage() else {
            return Ok(());
        };
        if let Some(bom_size) = self.find_text_start(storage) {
            (&*file).seek(SeekFrom::Start(start + bom_size + text_offset))?;
        }
        Ok(())
    }

    /// Returns the size of the text of file `file_index`, if the file can be opened and needs no decoding.
    pub fn find_text_size(&self, file_index: usize) -> Option<u64> {
        let file = self.get_file(file_index);
        let storage = file.open_storage().ok()??;
        // The files in `/proc` and `/sys` have no byte at the end of their stated size.
        let has_stated_size = storage.read_at(&mut [0], storage.get_size().checked_sub(1)?).ok()? == 1;
        let bom_size = self.find_text_start(&storage)?;
        (has_stated_size && !has_compressed_extension(file.get_name())).then(|| storage.get_size() - bom_size)
    }

    /// Returns the size of the byte-order mark, if `storage` holds text that needs no decoding.
    fn find_text_start(&self, storage: &Storage) -> Option<u64> {
        let mut head = [0; SIGNATURE_SIZE];
        let head_size = storage.read_at(&mut head, 0).ok()?;
        match ContentType::detect(&head[..head_size], self.encoding.is_some()).ok()? {
            ContentType::Text { bom_size } => Some(bom_size as u64),
            _ => None,
        }
    }

    pub(crate) fn get_file_size(&self, file_index: usize) -> Option<u64> {
        self.get_file(file_index).get_size()
    }

    pub(super) fn get_file(&self, file_index: usize) -> &InputFile {
        &self.listing.files[file_index]
    }

    /// Adds the file's name to `error`, and passes it to the handler if there is one. Otherwise it is returned.
    pub(super) fn handle_file_error(&self, file_index: usize, error: Error) -> Result<()> {
        let error = error.in_file(self.get_file(file_index).get_name());
        match &self.on_file_error {
            Some(handler) => handler(file_index, error),
            None => return Err(error),
        }
        Ok(())
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("names", &Vec::from_iter(self.names())).finish_non_exhaustive()
    }
}
