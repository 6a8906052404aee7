//! Expands paths to a list of files.
//!
//! Looking up a small file's size takes a third as long as processing it, so long lists are looked up in parallel.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, FileType, Metadata};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use rayon::prelude::*;

use super::file::InputFile;
use super::pipe::UnopenedStream;
use crate::os::read::{FileId, open_stdin};
use crate::{Error, Result};

/// The number of entries from which a list is looked up in parallel.
const PARALLEL_LISTING_THRESHOLD: usize = 256;

const STDIN_NAME: &str = "(standard input)";

/// Selects the files that [`Input::paths_with`](super::Input::paths_with) lists.
///
/// ```
/// use forseti::Input;
/// use forseti::input::ListOptions;
///
/// let options = ListOptions::default().with_filter(|entry| entry.is_directory || entry.path.ends_with("lib.rs"));
/// assert_eq!(Input::paths_with(["src"], &options)?.names().len(), 1);
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct ListOptions {
    includes_hidden: bool,
    defers_errors: bool,
    defaults_to_current_directory: bool,
    filters: Vec<Arc<FilterFn>>,
}

type FilterFn = dyn Fn(&PathEntry<'_>) -> bool + Send + Sync;

/// A file or directory that a filter accepts or rejects.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PathEntry<'a> {
    /// The path, as the input would name it.
    pub path: &'a Path,
    /// The part of `path` below the directory that was named, or all of a named path.
    pub relative_path: &'a Path,
    /// Whether it is a directory. Rejecting one rejects everything in it.
    pub is_directory: bool,
    /// Whether the caller named it, as opposed to it being found in a directory.
    pub is_named: bool,
}

impl ListOptions {
    /// Sets whether to list the entries of a directory whose names begin with a dot. The default is to skip them.
    #[must_use]
    pub fn include_hidden(self, includes_hidden: bool) -> ListOptions {
        ListOptions { includes_hidden, ..self }
    }

    /// Sets whether a path that cannot be listed is kept as a file, whose error is raised when a run reaches it. By
    /// default the listing fails. See [`Input::on_file_error`](super::Input::on_file_error).
    #[must_use]
    pub fn defer_errors(self, defers_errors: bool) -> ListOptions {
        ListOptions { defers_errors, ..self }
    }

    /// Sets whether an empty list of paths means the current directory, whose files are then named without `./`.
    #[must_use]
    pub fn default_to_current_directory(self, defaults_to_current_directory: bool) -> ListOptions {
        ListOptions { defaults_to_current_directory, ..self }
    }

    /// Returns the value set by [`default_to_current_directory`](ListOptions::default_to_current_directory).
    pub fn defaults_to_current_directory(&self) -> bool {
        self.defaults_to_current_directory
    }

    /// Adds a filter. A file or directory is listed only if every filter returns true.
    #[must_use]
    pub fn with_filter(mut self, filter: impl Fn(&PathEntry<'_>) -> bool + Send + Sync + 'static) -> ListOptions {
        self.filters.push(Arc::new(filter));
        self
    }

    /// Applies the filters to `path`, which was found under `root`, or was named if that is `None`.
    fn accepts_path(&self, path: &Path, root: Option<&Path>, is_directory: bool) -> bool {
        self.filters.iter().all(|filter| {
            let relative_path = root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path);
            filter(&PathEntry { path, relative_path, is_directory, is_named: root.is_none() })
        })
    }

    /// Looks up a path that the caller named. A link is followed, and a pipe is read.
    fn look_up_named(&self, path: &Path) -> Node {
        if path.as_os_str() == "-" {
            return Node::Stdin;
        }
        match fs::metadata(path) {
            Ok(metadata) if !self.accepts_path(path, None, metadata.is_dir()) => Node::Rejected,
            Ok(metadata) if metadata.is_dir() => Node::Directory(path.into(), Vec::new()),
            Ok(metadata) if !metadata.is_file() => Node::Stream(path.into(), (&metadata).into()),
            result => Node::from_file(path.into(), result),
        }
    }

    /// Looks up an entry of a directory under `root`.
    fn look_up_entry(&self, root: &Path, directory: &Path, (name, file_type): &(OsString, FileType)) -> Node {
        let mut path = PathBuf::with_capacity(directory.as_os_str().len() + 1 + name.len());
        path.extend([directory.as_os_str(), name]);
        if !self.accepts_path(&path, Some(root), file_type.is_dir()) {
            Node::Rejected
        } else if !self.includes_hidden && name.as_encoded_bytes().starts_with(b".") {
            Node::Hidden(path)
        } else if file_type.is_dir() {
            Node::Directory(path, Vec::new())
        } else if file_type.is_file() {
            // By path, since threads that share the directory's descriptor contend for its reference count.
            let metadata = fs::symlink_metadata(&path);
            Node::from_file(path, metadata)
        } else {
            Node::Special(path)
        }
    }

    /// Lists the directories among `nodes`, recursively. Each is closed before its subdirectories are opened, so
    /// depth costs no descriptors.
    fn expand_directories(&self, nodes: &mut [Node], root: Option<&Path>) {
        let expand = |node: &mut Node| {
            let Node::Directory(path, children) = node else { return };
            let root = root.unwrap_or(path);
            match read_sorted_entries(path) {
                Ok(entries) => {
                    *children = look_up_all(&entries, |entry| self.look_up_entry(root, path, entry));
                    self.expand_directories(children, Some(root));
                }
                Err(error) => *node = Node::Failed(path.clone(), error),
            }
        };
        let directories = Vec::from_iter(nodes.iter_mut().filter(|node| matches!(node, Node::Directory(..))));
        if directories.len() < 2 {
            directories.into_iter().for_each(expand);
        } else {
            directories.into_par_iter().for_each(expand);
        }
    }
}

impl fmt::Debug for ListOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListOptions").field("includes_hidden", &self.includes_hidden).finish_non_exhaustive()
    }
}

/// What is at one path.
enum Node {
    File(InputFile),
    Directory(PathBuf, Vec<Node>),
    Stdin,
    /// A pipe or device that the caller named.
    Stream(PathBuf, FileId),
    /// A link, pipe or device in a directory.
    Special(PathBuf),
    Hidden(PathBuf),
    Rejected,
    Failed(PathBuf, io::Error),
}

impl Node {
    fn from_file(path: PathBuf, metadata: io::Result<Metadata>) -> Node {
        match metadata {
            Ok(metadata) => Node::File(InputFile::from_path(path, &metadata)),
            Err(error) => Node::Failed(path, error),
        }
    }
}

/// The files that some paths expand to, in order, and the entries that were skipped.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) files: Vec<InputFile>,
    /// The links, pipes and devices in directories.
    pub(super) special_entries: Vec<PathBuf>,
    pub(super) hidden_entries: Vec<PathBuf>,
}

impl Listing {
    pub(super) fn new(paths: &[PathBuf], options: &ListOptions) -> Result<Listing> {
        let mut nodes = look_up_all(paths, |path| options.look_up_named(path));
        if paths.is_empty() && options.defaults_to_current_directory {
            nodes.push(Node::Directory(PathBuf::new(), Vec::new()));
        }
        options.expand_directories(&mut nodes, None);
        let mut listing = Listing::default();
        listing.add_nodes(nodes, options, &mut HashSet::new())?;
        Ok(listing)
    }

    /// A stream whose ID is already in `stream_ids` is added as an empty file: two readers would each get fragments of
    /// its records.
    fn add_nodes(
        &mut self,
        nodes: Vec<Node>,
        options: &ListOptions,
        stream_ids: &mut HashSet<Option<FileId>>,
    ) -> Result<()> {
        self.files.reserve(nodes.len());
        for node in nodes {
            match node {
                Node::File(file) => self.files.push(file),
                Node::Directory(_, children) => self.add_nodes(children, options, stream_ids)?,
                Node::Stdin => {
                    self.files.push(list_stdin(stream_ids).map_err(|error| Error::from(error).in_file(STDIN_NAME))?);
                }
                // Only on Unix do pipes and devices have distinct IDs.
                Node::Stream(path, id) if cfg!(unix) && !stream_ids.insert(Some(id)) => {
                    self.files.push(InputFile::from_bytes(path, Vec::new()));
                }
                Node::Stream(path, _) => {
                    self.files.push(InputFile::from_stream(path.clone(), UnopenedStream::Path(path)));
                }
                Node::Special(path) => self.special_entries.push(path),
                Node::Hidden(path) => self.hidden_entries.push(path),
                Node::Rejected => {}
                Node::Failed(path, error) if options.defers_errors => {
                    self.files.push(InputFile::from_error(path, error));
                }
                Node::Failed(path, error) => return Err(Error::from(error).in_file(path)),
            }
        }
        Ok(())
    }
}

fn list_stdin(stream_ids: &mut HashSet<Option<FileId>>) -> io::Result<InputFile> {
    let file = open_stdin()?;
    if stream_ids.insert(file.metadata().ok().as_ref().map(FileId::from)) {
        InputFile::from_descriptor(STDIN_NAME.into(), file)
    } else {
        Ok(InputFile::from_bytes(STDIN_NAME.into(), Vec::new()))
    }
}

fn look_up_all<T: Sync>(items: &[T], look_up: impl Fn(&T) -> Node + Send + Sync) -> Vec<Node> {
    if items.len() < PARALLEL_LISTING_THRESHOLD {
        items.iter().map(look_up).collect()
    } else {
        items.par_iter().map(look_up).collect()
    }
}

/// Returns the entries of `directory`, sorted by name. The empty path is the current directory.
fn read_sorted_entries(directory: &Path) -> io::Result<Vec<(OsString, FileType)>> {
    let entries = fs::read_dir(if directory.as_os_str().is_empty() { Path::new(".") } else { directory })?;
    let mut entries = entries
        .map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))))
        .collect::<io::Result<Vec<_>>>()?;
    if entries.len() < PARALLEL_LISTING_THRESHOLD {
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    } else {
        entries.par_sort_unstable_by(|a, b| a.0.cmp(&b.0));
    }
    Ok(entries)
}
