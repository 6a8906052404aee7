//! The one error type: a cause, its location in the input, and a hint.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The reason why a run failed. It displays as one line: `a.csv:17: "warm" is not a number`.
#[derive(Debug)]
pub struct Error(Box<ErrorDetails>);

#[derive(Debug)]
struct ErrorDetails {
    kind: ErrorKind,
    cause: Box<dyn std::error::Error + Send + Sync>,
    path: Option<PathBuf>,
    line: Option<u64>,
    /// The byte offset of the error. The line number is computed from it when the run ends.
    offset: Option<u64>,
    hint: Option<&'static str>,
}

/// The broad class of an [`Error`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A system call failed.
    Io(io::ErrorKind),
    /// The input is corrupt, exceeds a limit, or is not in the format that the job reads.
    Input,
    /// A setting is invalid.
    Setting,
    /// The run was cancelled.
    Cancelled,
    /// The job's own code failed.
    Job,
}

impl Error {
    /// An error of the given kind, from a message or from another error.
    pub fn new(kind: ErrorKind, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        Error(Box::new(ErrorDetails { kind, cause: cause.into(), path: None, line: None, offset: None, hint: None }))
    }

    /// An [`ErrorKind::Input`] error.
    pub fn input(message: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Input, message.to_string())
    }

    /// An [`ErrorKind::Setting`] error.
    pub fn setting(message: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Setting, message.to_string())
    }

    /// An error for a thread that could not be started. The system's message only says that a resource is unavailable.
    pub fn thread_spawn(cause: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Io(io::ErrorKind::WouldBlock), format!("cannot start a thread: {cause}"))
    }

    pub(crate) fn cancelled() -> Error {
        Error::new(ErrorKind::Cancelled, "cancelled")
    }

    /// Sets the file in which the error occurred, unless it is already set.
    #[must_use]
    pub fn in_file(mut self, path: impl Into<PathBuf>) -> Error {
        self.0.path.get_or_insert_with(|| path.into());
        self
    }

    /// Sets the line on which the error occurred, counting from 1.
    #[must_use]
    pub fn at_line(mut self, line: u64) -> Error {
        self.0.line = Some(line);
        self
    }

    pub(crate) fn at_offset(mut self, offset: u64) -> Error {
        self.0.offset = Some(offset);
        self
    }

    pub(crate) fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    /// Adds a hint on how to avoid the error, with the names of settings in backticks. The command prints each name as
    /// its flag, so ``"`max_record` raises the limit"`` becomes `--max-record raises the limit`.
    #[must_use]
    pub fn with_hint(mut self, hint: &'static str) -> Error {
        self.0.hint = Some(hint);
        self
    }

    /// The broad class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The file in which the error occurred, if there is one.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    /// The line on which the error occurred, if there is one.
    pub fn line(&self) -> Option<u64> {
        self.0.line
    }

    /// The [hint](Error::with_hint) on how to avoid the error, if there is one.
    pub fn hint(&self) -> Option<&'static str> {
        self.0.hint
    }

    /// Returns the cause that was given to [`Error::new`], if it has type `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.cause.downcast_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.path(), self.line()) {
            (Some(path), Some(line)) => write!(f, "{}:{line}: ", path.display())?,
            (Some(path), None) => write!(f, "{}: ", path.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        self.0.cause.fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.source()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        Error::new(ErrorKind::Io(error.kind()), error)
    }
}
