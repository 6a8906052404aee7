//! `forseti pipe`.

use std::ffi::OsString;
use std::path::PathBuf;

use forseti::Result;
use forseti::jobs::Pipe;

use crate::args::input::InputArgs;
use crate::args::values::{parse_choice, parse_separator};
use crate::job::{JobArgs, Status};
use crate::output::Output;
use crate::session::Session;

pub const HELP: &str = "\
COMMAND runs directly, with no shell, as several processes that each get a range of whole lines. It should treat each \
line independently: wc -l, sort, uniq, sed 1d and grep -n act on each process's part, not on the whole input.

Examples:
  forseti pipe big.jsonl -- jq -c .user
  forseti pipe --header people.csv -- mlr --csv filter '$age > 30'
  forseti pipe --ok-status 0,1 logs/ -- grep -P '(?<=id=)7'";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Start exactly one process per worker, and print whole lines as they arrive
    #[arg(long)]
    unordered: bool,

    /// Give every process the first record, and print the command's own header once
    #[arg(long, overrides_with = "no_header")]
    header: bool,

    /// The first record is data; CSV and .tsv input needs this or --header
    #[arg(long)]
    no_header: bool,

    /// Whether the command's first output line is a header [default: detected with --header, otherwise no]
    #[arg(long, value_name = "yes|no", hide_possible_values = true)]
    #[arg(value_parser = parse_choice(&[("yes", true), ("no", false)]))]
    output_header: Option<bool>,

    /// Split the input only between CSV records, as for a .csv file
    #[arg(long)]
    csv: bool,

    /// The CSV field separator [default: whichever of , ; tab | splits the first row]
    #[arg(short = 'd', long, value_name = "C", value_parser = parse_separator)]
    delimiter: Option<u8>,

    /// The byte that escapes a quote inside a quoted CSV cell, such as '\'
    #[arg(long, value_name = "C", value_parser = parse_separator)]
    escape: Option<u8>,

    /// The exit statuses that mean success
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "0")]
    ok_status: Vec<i32>,

    #[command(flatten)]
    input: InputArgs,

    /// The program to run, and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl JobArgs for Args {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        let mut pipe = Pipe::new(&self.command[0], &self.command[1..]);
        pipe.ordered = !self.unordered;
        pipe.header = (self.header || self.no_header).then_some(self.header);
        pipe.output_header = self.output_header;
        pipe.csv = self.csv;
        pipe.separator = self.delimiter;
        pipe.escape = self.escape;
        pipe.ok_statuses = self.ok_status.clone();
        pipe.pinned = session.is_pin_requested;
        pipe.run(&session.engine, &self.input.open(session, out)?, out)?;
        Ok(Status::Success)
    }

    fn get_files(&self) -> &[PathBuf] {
        // The input's size says nothing about how long the command takes.
        &[]
    }

    fn is_streaming(&self) -> bool {
        true
    }

    fn is_unordered(&self) -> bool {
        self.unordered
    }
}
