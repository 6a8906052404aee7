//! The settings of a `pipe` run.

use std::ffi::OsString;

/// A command to run over the input. It is started directly, with no shell, and shares the caller's stderr.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pipe {
    /// The program, which is looked up in `PATH`.
    pub program: OsString,
    /// The program's arguments.
    pub args: Vec<OsString>,
    /// Whether outputs are joined in input order. If not, each worker has one process, and output lines interleave.
    pub ordered: bool,
    /// Whether each file starts with a header, which every process then gets. CSV and `.tsv` input requires a value.
    pub header: Option<bool>,
    /// Whether each process's first output line is a header, which is then printed once. `None` detects that if the
    /// input has a header, and otherwise means `false`.
    pub output_header: Option<bool>,
    /// Whether the input is split only between CSV records, whatever a file's name. A `.csv` file always is.
    pub csv: bool,
    /// The CSV field separator. `None` detects it from each file's first row.
    pub separator: Option<u8>,
    /// The byte that escapes a quote inside a quoted CSV cell, as in `\"`.
    pub escape: Option<u8>,
    /// The exit statuses that mean success.
    pub ok_statuses: Vec<i32>,
    /// Whether a process inherits its worker's affinity. If not, it may run on any of the engine's CPUs.
    pub pinned: bool,
}

impl Pipe {
    /// Creates the settings for running `program` in ordered mode, with only status 0 meaning success.
    pub fn new(program: impl Into<OsString>, args: impl IntoIterator<Item: Into<OsString>>) -> Pipe {
        Pipe {
            program: program.into(),
            args: args.into_iter().map(Into::into).collect(),
            ordered: true,
            header: None,
            output_header: None,
            csv: false,
            separator: None,
            escape: None,
            ok_statuses: vec![0],
            pinned: false,
        }
    }
}
