//! `forseti stats`.

use std::path::PathBuf;

use forseti::Result;
use forseti::jobs::Stats;
use forseti::query::Aggregates;

use crate::args::field::{FieldArgs, parse_field_lists};
use crate::args::input::InputArgs;
use crate::args::table::TableArgs;
use crate::job::{JobArgs, Status};
use crate::output::Output;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub struct StatsArgs {
    /// The fields to aggregate: numbers from 1 or names, separated by commas
    #[arg(short, long, value_name = "FIELDS", required_unless_present = "aggregates")]
    fields: Vec<String>,
    /// The fields to group by [default: one group]
    #[arg(short, long, value_name = "FIELDS")]
    group: Vec<String>,
    /// Any of count, sum, min, mean, max, median, p99 or another percentile, var, stddev, distinct, earliest and
    /// latest, for each of --fields or as AGG:FIELD for one; and rows
    #[arg(short, long, value_name = "LIST", default_value = "count,min,mean,max")]
    aggregates: Vec<String>,
    /// Print N decimals, rounding half away from zero
    #[arg(long, value_name = "N", help_heading = "Output")]
    round: Option<u16>,
    /// Lowercase the keys
    #[arg(short, long)]
    ignore_case: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    reading: FieldArgs,
    #[command(flatten)]
    table: TableArgs,
}

impl JobArgs for StatsArgs {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        let input = self.input.open(session, out)?;
        let mut options = self.reading.build_options(&input)?;
        options.lowercase = self.ignore_case;
        let aggregates = Aggregates::parse(&self.aggregates.join(","), &parse_field_lists(&self.fields)?)?;
        let query = Stats { keys: parse_field_lists(&self.group)?, aggregates, options }.into_query()?;
        let mut table_options = self.table.build_options(&self.input)?;
        table_options.decimals = self.round;
        self.table.run_query(&query, table_options, &input, session, out)?;
        Ok(Status::Success)
    }

    fn get_files(&self) -> &[PathBuf] {
        &self.input.files
    }
}
