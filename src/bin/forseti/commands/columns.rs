//! `forseti columns`.

use std::path::PathBuf;

use forseti::Result;
use forseti::output::RowWriter;
use forseti::query::ColumnSurvey;

use crate::args::field::FieldArgs;
use crate::args::input::InputArgs;
use crate::args::output_format::FormatArgs;
use crate::job::{JobArgs, Status};
use crate::output::Output;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub struct ColumnsArgs {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    reading: FieldArgs,
    #[command(flatten)]
    format: FormatArgs,
}

impl JobArgs for ColumnsArgs {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        let input = self.input.open(session, out)?;
        let options = self.reading.build_options(&input)?;
        let survey = ColumnSurvey::run(&session.engine, &input, &options)?;
        session.print_note(&survey.description);
        self.format.write_rows(out, |style, out| {
            let writer = RowWriter::new(style, ["field", "filled", "first"]).with_header();
            let mut text = writer.header().to_vec();
            for column in &survey.columns {
                let mut row = writer.start_row(&mut text);
                row.push_field(column.name.as_bytes())
                    .push_integer(column.filled_count)
                    .push_field(&column.first_value)
                    .finish()?;
            }
            Ok(out.write_all(&text)?)
        })?;
        Ok(Status::Success)
    }

    fn get_files(&self) -> &[PathBuf] {
        &self.input.files
    }
}
