//! `forseti wordcount`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use forseti::Result;
use forseti::jobs::WordCount;
use forseti::query::{Aggregated, KeyColumns, Provenance, WordSink};
use forseti::scan::{Tokenizer, WordRule};

use crate::args::field::{FieldArgs, check_shards, parse_field_lists, report_summary};
use crate::args::input::InputArgs;
use crate::args::table::TableArgs;
use crate::args::values::parse_choice;
use crate::job::{JobArgs, Status};
use crate::output::Output;
use crate::session::Session;
use crate::side_file;

const RULES: [(&str, WordRule); 3] =
    [("whitespace", WordRule::Whitespace), ("letters", WordRule::Letters), ("unicode", WordRule::Unicode)];

#[derive(Debug, clap::Args)]
pub struct WordCountArgs {
    /// Count the words of these fields [default: of the whole input]
    #[arg(short, long, value_name = "FIELDS")]
    fields: Vec<String>,
    /// Lowercase each word, by Unicode
    #[arg(short, long)]
    ignore_case: bool,
    /// What a word is: bytes between whitespace, a run of letters, or a word by Unicode's rules (don't, 3.14)
    #[arg(long, value_name = "RULE", default_value = "whitespace", value_parser = parse_choice(&RULES))]
    words: WordRule,
    /// Count each N consecutive words of a line or a field
    #[arg(long, value_name = "N", default_value = "1")]
    ngram: NonZeroUsize,
    /// Drop the words that this file lists, and every n-gram that contains one; may be repeated
    #[arg(long, value_name = "FILE")]
    stop_words: Vec<PathBuf>,
    /// Count the records that contain each word (its document frequency)
    #[arg(long)]
    once_per_record: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    reading: FieldArgs,
    #[command(flatten)]
    table: TableArgs,
}

impl JobArgs for WordCountArgs {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        let input = self.input.open(session, out)?;
        let mut options = self.reading.build_options(&input)?;
        options.once_per_record = self.once_per_record;
        let mut tokenizer = Tokenizer::new(self.words)
            .lowercase(self.ignore_case)
            .ngram(self.ngram)
            .allow_invalid_utf8(options.skip_bad);
        if !self.stop_words.is_empty() {
            let lists = self.stop_words.iter().map(|path| side_file::read_text(path, out));
            tokenizer = tokenizer.with_stop_words(&lists.collect::<Result<Vec<_>>>()?.join(&b'\n'));
        }
        let keys = KeyColumns::Verbatim("word".to_owned());
        let table_options = self.table.build_options(&self.input)?;
        table_options.check_for_counts(&keys)?;
        let mut description = tokenizer.to_string();
        if self.fields.is_empty()
            && let Some(path) = input.names().find(|path| options.format.is_jsonl(path))
        {
            session.print_note(format_args!(
                "{}: counting the words of whole JSON lines; -f would count one field, as in -f .text",
                path.display()
            ));
        }
        let counts = if self.fields.is_empty() && !self.once_per_record && !self.reading.has_format_or_step() {
            session.engine.run(&WordCount { tokenizer }, &input)?
        } else {
            let query = WordSink::build_query(parse_field_lists(&self.fields)?, tokenizer, options)?;
            check_shards(&query.fields, &input)?;
            description += &format!(", {}, once per record: {}", query.fields.describe(), self.once_per_record);
            let (counts, summary) = session.engine.run(&query, &input)?;
            report_summary(session, &query.fields, &input, &summary)?;
            counts
        };
        let provenance = Provenance::new(description, table_options, &input);
        self.table.print(&session.engine, Aggregated::from_counts(counts, keys), &provenance, out)?;
        Ok(Status::Success)
    }

    fn get_files(&self) -> &[PathBuf] {
        &self.input.files
    }
}
