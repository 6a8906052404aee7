//! The option that selects the output format.

use std::io::Write;

use forseti::Result;
use forseti::output::{AlignedWriter, Format, Style};

use super::values::parse_choice;
use crate::output::Output;

const FORMATS: [(&str, Format); 4] =
    [("tsv", Format::Tsv), ("csv", Format::Csv), ("jsonl", Format::Jsonl), ("table", Format::Table)];

/// For any job that prints rows.
#[derive(Clone, Debug, clap::Args)]
pub struct FormatArgs {
    /// How to print rows: csv has a header and is safe to open in a spreadsheet; table is aligned, for people
    #[arg(long, default_value = "tsv", value_parser = parse_choice(&FORMATS), help_heading = "Output")]
    pub format: Format,
}

impl FormatArgs {
    /// Calls `write` with the selected style and a writer for it, which aligns the columns of a table.
    pub fn write_rows<T>(
        &self,
        out: &mut Output,
        write: impl FnOnce(Style, &mut (dyn Write + Send)) -> Result<T>,
    ) -> Result<T> {
        let style = Style { format: self.format, terminal: out.is_terminal() };
        if self.format != Format::Table {
            return write(style, out);
        }
        let terminal_size = console::Term::stdout().size_checked().filter(|_| style.terminal);
        let mut table = AlignedWriter::new(out, terminal_size.map(|(_, width)| width.into()));
        let result = write(style, &mut table)?;
        table.finish()?;
        Ok(result)
    }
}
