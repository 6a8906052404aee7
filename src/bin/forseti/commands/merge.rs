//! `forseti merge`.

use std::path::PathBuf;

use forseti::jobs::{Merge, MergeOutput};
use forseti::output::Format;
use forseti::query::{KeyColumns, Provenance};
use forseti::{Error, Result};

use crate::args::input::InputArgs;
use crate::args::table::TableArgs;
use crate::job::{JobArgs, Status};
use crate::output::Output;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub struct MergeArgs {
    /// The keys of the tables are fields with these names, escaped as freq -f prints them
    #[arg(short, long, value_name = "NAMES", value_delimiter = ',')]
    fields: Option<Vec<String>>,
    /// The keys of the tables are words or lines, in which a backslash is not an escape and a tab is text
    #[arg(long, conflicts_with = "fields")]
    verbatim: bool,
    /// Print aggregates with N decimals, rounding half away from zero
    #[arg(long, value_name = "N", help_heading = "Output")]
    round: Option<u16>,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    table: TableArgs,
}

impl JobArgs for MergeArgs {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        let mut options = self.table.build_options(&self.input)?;
        let verbatim_keys = self.verbatim.then(|| KeyColumns::Verbatim("key".to_owned()));
        let input = self.input.open(session, out)?;
        let job = Merge::new(&input, self.fields.clone().map(KeyColumns::Fields).or(verbatim_keys));
        let MergeOutput { table, provenance, has_ambiguous_keys, .. } = session.engine.run(&job, &input)?;
        if has_ambiguous_keys && self.table.format != Some(Format::Tsv) {
            return Err(Error::input(
                "some keys contain \\\\, \\t, \\n or \\r, which are escapes in a table from freq -f and text in others; \
                 say which with --fields NAMES or --verbatim",
            ));
        }
        let mut provenance =
            provenance.unwrap_or_else(|| Provenance::new("merge".to_owned(), Default::default(), &input));
        let stored_options = provenance.options;
        options.sort = options.sort.or(stored_options.sort);
        options.reverse |= stored_options.reverse;
        options.fill |= stored_options.fill;
        options.decimals = self.round.or(stored_options.decimals);
        provenance.options = options;
        self.table.print(&session.engine, table, &provenance, out)?;
        Ok(Status::Success)
    }

    fn get_files(&self) -> &[PathBuf] {
        &self.input.files
    }
}
