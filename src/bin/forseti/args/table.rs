//! The options that select, order and print the rows of a counted or aggregated table.

use forseti::output::Format;
use forseti::query::{AggregateSink, Aggregated, Provenance, Query, SortOrder, TableOptions};
use forseti::{Engine, Error, Input, Result};

use super::field::{check_shards, report_summary};
use super::input::InputArgs;
use super::output_format::FormatArgs;
use super::values::{get_single, parse_choice};
use crate::output::Output;
use crate::session::Session;

/// A format of rows, or `None` for a partial state.
type TableFormat = Option<Format>;

const FORMATS: [(&str, TableFormat); 5] = [
    ("tsv", Some(Format::Tsv)),
    ("csv", Some(Format::Csv)),
    ("jsonl", Some(Format::Jsonl)),
    ("table", Some(Format::Table)),
    ("partial", None),
];

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct TableArgs {
    /// Print only the N rows with the largest count or aggregate, whatever the order
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Print only the keys that occur at least N times
    #[arg(long, value_name = "N")]
    min_count: Option<u64>,
    /// Order by key, naturally (numbers by value), or by a column such as count or ms_p99, largest first
    #[arg(long, value_name = "key|natural|COLUMN")]
    sort: Vec<String>,
    /// Print the same rows in the opposite order; --top still picks the largest
    #[arg(long)]
    reverse: bool,
    /// Add the empty buckets between the first and the last, where the only key has a --bucket
    #[arg(long)]
    fill: bool,
    /// How to print rows: csv is safe to open in a spreadsheet; table is aligned, for people; partial is for merge
    #[arg(long, default_value = "tsv", value_parser = parse_choice(&FORMATS))]
    pub format: TableFormat,
}

impl TableArgs {
    /// Converts the flags. Fails if they would drop rows that a later merge needs.
    pub fn build_options(&self, input: &InputArgs) -> Result<TableOptions> {
        let is_incomplete = input.reading.shard.is_some() || self.format.is_none();
        if is_incomplete && (self.top.is_some() || self.min_count.is_some()) {
            return Err(Error::setting(
                "--top and --min-count need the whole input, so they cannot be used with --shard or --format partial; \
                 give them to the final merge",
            ));
        }
        let mut options = TableOptions::default();
        options.top = self.top;
        options.min_count = self.min_count.unwrap_or(0);
        options.sort = get_single(&self.sort, "--sort")?.map(|name| SortOrder::parse(name));
        options.reverse = self.reverse;
        options.fill = self.fill;
        Ok(options)
    }

    /// Runs `query` over `input`, and prints its table with `options`.
    pub fn run_query(
        &self,
        query: &Query<AggregateSink>,
        options: TableOptions,
        input: &Input,
        session: &Session,
        out: &mut Output,
    ) -> Result<()> {
        query.sink.check_options(&options)?;
        check_shards(&query.fields, input)?;
        let (table, summary) = session.engine.run(query, input)?;
        report_summary(session, &query.fields, input, &summary)?;
        self.print(&session.engine, table, &Provenance::new(query.fields.describe(), options, input), out)
    }

    /// Prints `table` with the options of `provenance`, on the engine's workers.
    pub fn print(&self, engine: &Engine, table: Aggregated, provenance: &Provenance, out: &mut Output) -> Result<()> {
        let Some(format) = self.format else {
            if out.is_terminal() {
                return Err(Error::setting("a partial state is binary: redirect it, or use --output"));
            }
            return engine.install(|| table.write_partial(provenance, out));
        };
        provenance.check_complete()?;
        FormatArgs { format }
            .write_rows(out, |style, out| engine.install(|| table.write(&provenance.options, style, out)))
    }
}
