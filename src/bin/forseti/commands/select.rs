//! `forseti select`.

use std::path::PathBuf;

use forseti::fields::Field;
use forseti::output::Format;
use forseti::query::{Select, SelectOrder};
use forseti::{Error, Result};

use crate::args::field::{FieldArgs, check_shards, parse_field_lists, report_summary};
use crate::args::input::InputArgs;
use crate::args::output_format::FormatArgs;
use crate::args::values::get_single;
use crate::job::{JobArgs, Status};
use crate::output::Output;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub struct SelectArgs {
    /// The fields to print: numbers from 1 or names, separated by commas [default: whole records, unchanged]
    #[arg(short, long, value_name = "FIELDS")]
    fields: Vec<String>,
    /// Print fields without tsv's escapes and csv's formula guard
    #[arg(long)]
    raw: bool,
    /// Order the rows by the number in this field, largest first; ties stay in input order
    #[arg(long, value_name = "FIELD")]
    sort: Vec<Field>,
    /// With --sort, print only the first N rows
    #[arg(long, value_name = "N", requires = "sort", conflicts_with = "shard")]
    top: Option<usize>,
    /// With --sort, put the smallest number first
    #[arg(long, requires = "sort")]
    reverse: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    reading: FieldArgs,
    #[command(flatten)]
    format: FormatArgs,
}

impl JobArgs for SelectArgs {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        if self.fields.is_empty() && self.format.format != Format::Tsv {
            return Err(Error::setting("--format needs -f, since whole records are printed unchanged"));
        }
        let input = self.input.open(session, out)?;
        let (fields, options) = (parse_field_lists(&self.fields)?, self.reading.build_options(&input)?);
        let select = match get_single(&self.sort, "--sort")?.cloned() {
            Some(field) => {
                Select::sorted(fields, SelectOrder { field, is_ascending: self.reverse, limit: self.top }, options)?
            }
            None => Select::new(fields, options)?,
        };
        let select = select.with_raw_fields(self.raw);
        check_shards(select.fields(), &input)?;
        let summary = self.format.write_rows(out, |style, out| select.run(&session.engine, &input, style, out))?;
        report_summary(session, select.fields(), &input, &summary)?;
        Ok(Status::Success)
    }

    fn get_files(&self) -> &[PathBuf] {
        &self.input.files
    }

    fn is_streaming(&self) -> bool {
        self.sort.is_empty()
    }
}
