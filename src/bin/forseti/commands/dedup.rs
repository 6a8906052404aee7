//! `forseti dedup`.

use std::path::PathBuf;

use forseti::Result;
use forseti::query::Dedup;

use crate::args::field::{FieldArgs, check_shards, parse_field_lists, report_summary};
use crate::args::input::InputArgs;
use crate::job::{JobArgs, Status};
use crate::output::Output;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub struct DedupArgs {
    /// The fields that make the key: numbers from 1 or names, separated by commas [default: the whole record]
    #[arg(short, long, value_name = "FIELDS")]
    fields: Vec<String>,
    /// Compare the keys in lowercase
    #[arg(short, long)]
    ignore_case: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    reading: FieldArgs,
}

impl JobArgs for DedupArgs {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        let input = self.input.open(session, out)?;
        let mut options = self.reading.build_options(&input)?;
        options.lowercase = self.ignore_case;
        if input.get_shard().get_count() > 1 {
            session.print_note("a key that occurs in several shards is kept once in each");
        }
        let dedup = Dedup::new(parse_field_lists(&self.fields)?, options)?;
        check_shards(dedup.fields(), &input)?;
        let summary = dedup.run(&session.engine, &input, out)?;
        report_summary(session, dedup.fields(), &input, &summary)?;
        Ok(Status::Success)
    }

    fn get_files(&self) -> &[PathBuf] {
        &self.input.files
    }
}
