//! The interface between a job's subcommand and the code that runs it.

use std::path::PathBuf;

use forseti::Result;

use crate::output::Output;
use crate::session::Session;

/// The outcome of a command that ran to its end.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Status {
    Success,
    NoMatch,
    /// Part of the input could not be read, and the command has already reported it.
    Failure,
}

/// A job's own arguments, and how to run it with them. `compare` calls `run` repeatedly and from several threads.
pub trait JobArgs: Sync {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status>;

    /// The input files, if their total size predicts the run time. A job on tiny files runs without worker threads.
    fn get_files(&self) -> &[PathBuf];

    /// Whether results are printed during the run instead of after it.
    fn is_streaming(&self) -> bool {
        false
    }

    /// Whether the order of the output lines can differ between runs.
    fn is_unordered(&self) -> bool {
        false
    }
}
