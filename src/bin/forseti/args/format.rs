//! The options that say how records are split into fields.

use forseti::Input;
use forseti::fields::{FormatOptions, Pattern, Syntax, TotalRow};

use super::values::{parse_choice, parse_separator};

const TOTAL_ROW_CHOICES: [(&str, TotalRow); 2] = [("skip", TotalRow::Skip), ("keep", TotalRow::Keep)];

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Formats")]
pub struct RecordFormatArgs {
    /// Fields are separated by this byte, such as ';', '\t' or '\x01' [default: runs of blanks, or what the extension implies]
    #[arg(short = 'd', long = "delimiter", value_name = "C", value_parser = parse_separator)]
    #[arg(conflicts_with_all = ["jsonl", "log", "logfmt", "patterns"])]
    separator: Option<u8>,
    /// Records are CSV, whose separator is detected unless -d gives it
    #[arg(long, group = "syntax")]
    csv: bool,
    /// Records are CSV in which this byte protects a quote inside quotes, as '\' does in the files of Spark and MySQL
    #[arg(long, value_name = "C", value_parser = parse_separator)]
    #[arg(conflicts_with_all = ["jsonl", "log", "logfmt", "patterns"])]
    escape: Option<u8>,
    /// Records are JSON Lines, and fields are paths such as .user.name, .items[0].id or .items[].id
    #[arg(long, group = "syntax")]
    jsonl: bool,
    /// Records are a web log, with the fields vhost ip ident user time request method path status bytes referer agent
    #[arg(long, group = "syntax")]
    log: bool,
    /// Records are key=value pairs, and fields are their keys
    #[arg(long, group = "syntax")]
    logfmt: bool,
    /// Each match is a row, and fields are its groups, or the whole match; may be repeated
    #[arg(short = 'e', long = "regex", value_name = "REGEX", group = "syntax", allow_hyphen_values = true)]
    patterns: Vec<Pattern>,
    /// Each file has a header
    #[arg(long, overrides_with = "no_header")]
    header: bool,
    /// The first row of each file is data
    #[arg(long)]
    no_header: bool,
    /// Drop the first N lines of each file; if there is a header, it is the next row
    #[arg(long, value_name = "N")]
    skip_lines: Option<usize>,
    /// What to do with a file's last row if it is labelled Total [default: treat it as a bad record]
    #[arg(long, value_name = "ACTION", value_parser = parse_choice(&TOTAL_ROW_CHOICES))]
    total_row: Option<TotalRow>,
}

impl RecordFormatArgs {
    /// Converts the flags to options for reading `input`.
    pub fn build_options(&self, input: &Input) -> FormatOptions {
        let mut options = FormatOptions::default();
        let flags = [
            (self.csv, Syntax::Csv),
            (self.jsonl, Syntax::Jsonl),
            (self.log, Syntax::Log),
            (self.logfmt, Syntax::Logfmt),
            (!self.patterns.is_empty(), Syntax::Patterns(self.patterns.clone())),
        ];
        options.syntax = flags.into_iter().find_map(|(is_set, syntax)| is_set.then_some(syntax)).unwrap_or_default();
        options.escape = self.escape;
        options.skip_lines = self.skip_lines;
        options.total_row = self.total_row.unwrap_or_default();
        options.separator = self.separator;
        options.header = (self.header || self.no_header).then_some(self.header);
        // A pipe belongs to one shard, which must check its own records because no other run can read them.
        options.partial = input.get_shard().get_count() > 1 && input.is_repeatable();
        options
    }
}
