//! The destination of a command's results: standard output, a device, or a file that appears whole or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use forseti::{Error, Input, Result};

use crate::atomic_file::AtomicFile;
use crate::signals;
use crate::stdout::Stdout;

const BUFFER_SIZE: usize = 64 << 10;

/// A buffered writer for a command's results. They are complete only after [`finish`](Output::finish).
pub struct Output {
    writer: BufWriter<Destination>,
    /// The name in error messages.
    name: PathBuf,
    /// The existing files that the results and the reports will be written to.
    targets: Vec<Metadata>,
    is_terminal: bool,
}

enum Destination {
    Stream(Box<dyn Write + Send>),
    File(AtomicFile),
}

impl Output {
    /// Opens `path`, or standard output if it is `None` or `-`. Fails if `path` cannot be written.
    pub fn open(path: Option<&Path>) -> Result<Output> {
        let Some(path) = path.filter(|path| path.as_os_str() != "-") else {
            let stdout = Stdout::open()?;
            return Ok(Output {
                targets: Vec::from_iter(stdout.get_metadata()),
                is_terminal: io::stdout().is_terminal(),
                ..Output::new(Destination::Stream(Box::new(stdout)), "(standard output)")
            });
        };
        Output::open_file(path).map_err(|error| Error::from(error).in_file(path))
    }

    /// Sends the results to `writer`.
    pub fn to_writer(writer: Box<dyn Write + Send>) -> Output {
        Output::new(Destination::Stream(writer), "(output)")
    }

    /// Makes [`check_not_input`](Output::check_not_input) check the report files at `paths` too.
    pub fn with_report_paths(mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Output {
        self.targets.extend(paths.into_iter().filter_map(|path| fs::metadata(path).ok()));
        self
    }

    fn new(destination: Destination, name: impl Into<PathBuf>) -> Output {
        let writer = BufWriter::with_capacity(BUFFER_SIZE, destination);
        Output { writer, name: name.into(), targets: Vec::new(), is_terminal: false }
    }

    fn open_file(path: &Path) -> io::Result<Output> {
        let metadata = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            result => Some(result?),
        };
        let targets = Vec::from_iter(metadata.clone());
        if metadata.as_ref().is_none_or(Metadata::is_file)
            && let Some(resolved_path) = resolve_links(path)?
        {
            let target = metadata.map(|_| File::options().write(true).open(path)).transpose()?;
            let file = AtomicFile::new(resolved_path, target)?;
            return Ok(Output { targets, ..Output::new(Destination::File(file), path) });
        }
        // Devices, pipes and open descriptors can be written to, but not replaced.
        let file = File::options().append(true).open(path)?;
        Ok(Output {
            targets,
            is_terminal: file.is_terminal(),
            ..Output::new(Destination::Stream(Box::new(file)), path)
        })
    }

    /// Whether the destination is a terminal, on which control characters should be escaped.
    pub fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    /// Fails if the results or a report would be written to one of the files of `input`.
    pub fn check_not_input(&self, input: &Input) -> Result<()> {
        match self.targets.iter().find_map(|target| input.name_of(target)) {
            Some(name) => Err(Error::setting("this input is also the output").in_file(name)),
            None => Ok(()),
        }
    }

    /// Flushes the buffer and, if the destination is a file, commits it.
    pub fn finish(mut self) -> Result<()> {
        signals::park_if_signaled();
        self.flush()?;
        if let (Destination::File(file), _) = self.writer.into_parts() {
            file.commit().map_err(|error| Error::from(error).in_file(self.name))?;
        }
        Ok(())
    }

    fn add_name(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("{}: {error}", self.name.display()))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| self.add_name(error))
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.writer.write_all(bytes).map_err(|error| self.add_name(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|error| self.add_name(error))
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Destination::Stream(stream) => stream.write(bytes),
            Destination::File(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Destination::Stream(stream) => stream.flush(),
            Destination::File(file) => file.flush(),
        }
    }
}

/// Fails if a file could not be written at `path`. It changes nothing.
pub fn check_writable(path: &Path) -> Result<()> {
    // Opening and closing a FIFO would give its reader an end of file.
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
        return Ok(());
    }
    Output::open(Some(path)).map(drop)
}

/// Fails if two of `paths` lead to the same file, which would keep only what is written last.
pub fn check_distinct(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
    let mut resolved_paths = Vec::new();
    for path in paths {
        let path = path.as_ref();
        // An invalid path is reported when it is opened.
        let Ok(Some(resolved_path)) = resolve_links(path) else { continue };
        let is_same = |other: &PathBuf| {
            *other == resolved_path
                || (other.is_file() && path.is_file() && same_file::is_same_file(other, path).unwrap_or(false))
        };
        if resolved_paths.iter().any(is_same) {
            return Err(Error::setting("two of --output and --report name the same file").in_file(path));
        }
        resolved_paths.push(resolved_path);
    }
    Ok(())
}

/// Returns the absolute path of the file that opening `path` would write to, even if it does not exist yet. Returns
/// `None` if `path` leads to an open descriptor, as `/dev/stdout` does.
fn resolve_links(path: &Path) -> io::Result<Option<PathBuf>> {
    const MAX_LINK_COUNT: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MAX_LINK_COUNT {
        // `file_name` ignores a trailing `/` or `/.`, which makes the path a directory's.
        let is_last = |name: &&std::ffi::OsStr| path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes());
        let name = path.file_name().filter(is_last).ok_or(io::ErrorKind::IsADirectory)?;
        let directory = fs::canonicalize(path.with_file_name("."))?;
        if directory == Path::new("/dev/fd") || (directory.starts_with("/proc") && directory.ends_with("fd")) {
            return Ok(None);
        }
        match fs::read_link(&path) {
            Ok(link_target) => path = directory.join(link_target),
            Err(_) => return Ok(Some(directory.join(name))),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}
