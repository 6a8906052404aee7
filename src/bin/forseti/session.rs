//! The context in which a job runs.

use std::fmt::Display;

use forseti::Engine;

use crate::message;

pub struct Session {
    pub engine: Engine,
    /// Whether `--pin on` was given.
    pub is_pin_requested: bool,
    /// Whether notes are suppressed, as they are when `compare` runs a job repeatedly.
    pub is_quiet: bool,
}

impl Session {
    /// Prints a note about the result on standard error.
    pub fn print_note(&self, text: impl Display) {
        if !self.is_quiet {
            message::print_note(text);
        }
    }
}
