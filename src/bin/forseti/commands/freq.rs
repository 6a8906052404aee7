//! `forseti freq`.

use std::path::PathBuf;

use forseti::Result;
use forseti::fields::Fields;
use forseti::jobs::Freq;

use crate::args::field::{FieldArgs, parse_field_lists};
use crate::args::input::InputArgs;
use crate::args::table::TableArgs;
use crate::job::{JobArgs, Status};
use crate::output::Output;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub struct FreqArgs {
    /// The fields that make the key: numbers from 1 or names, separated by commas [default: the whole line]
    #[arg(short, long, value_name = "FIELDS")]
    fields: Vec<String>,
    /// Lowercase the keys
    #[arg(short, long)]
    ignore_case: bool,
    /// Count the records that contain each key, instead of its occurrences
    #[arg(long)]
    once_per_record: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    reading: FieldArgs,
    #[command(flatten)]
    table: TableArgs,
}

impl JobArgs for FreqArgs {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        let input = self.input.open(session, out)?;
        let mut options = self.reading.build_options(&input)?;
        options.lowercase = self.ignore_case;
        options.once_per_record = self.once_per_record;
        let job = Freq { fields: Fields::new(parse_field_lists(&self.fields)?, Vec::new(), options)? };
        self.table.run_query(&job.into_query(), self.table.build_options(&self.input)?, &input, session, out)?;
        Ok(Status::Success)
    }

    fn get_files(&self) -> &[PathBuf] {
        &self.input.files
    }
}
