//! Resolves the requested fields against the start of one file.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use bstr::ByteSlice;

use super::blanks::{BlankSplitter, RequiredWidth};
use super::column_batch::ColumnSelectors;
use super::field::Field;
use super::header::{HeadText, Header, HeaderRule, TableLayout, decide_layout, inspect_head};
use super::json::{JsonPath, JsonSplitter, check_first_line};
use super::logfmt::{LogfmtSplitter, resolve_key};
use super::matches::{GroupIndex, MatchSplitter};
use super::options::{FileFormat, FormatOptions, TableFormat};
use super::separated::SeparatedSplitter;
use super::splitter::Splitter;
use super::web_log::{LogField, LogSplitter, is_log_line};
use crate::input::{Head, Layout, Records};
use crate::scan::csv::CsvDialect;
use crate::{Error, Result};

/// The checks of a first line read no more than this many bytes of it.
const MAX_CHECKED_LEN: usize = 64 << 10;

/// How one file is parsed. It is computed once, and shared by the workers.
#[derive(Debug)]
pub(super) struct FilePlan {
    pub(super) splitter: Splitter,
    /// For each field, the first field that reads the same source column.
    pub(super) canonical: Vec<usize>,
    /// `None` unless the cells are separated by one byte.
    pub(super) dialect: Option<CsvDialect>,
    /// `None` unless it names the columns of a table.
    pub(super) header: Option<Arc<Header>>,
    /// The header with its terminator, or an empty range. The data starts at its end.
    pub(super) header_range: Range<usize>,
}

impl FilePlan {
    pub(super) fn new(
        text: &HeadText<'_>,
        format: FileFormat<'_>,
        fields: &[Field],
        options: &FormatOptions,
    ) -> Result<FilePlan> {
        let mut canonical = Vec::new();
        let splitter = match format {
            FileFormat::Table(format) => {
                let names: Vec<_> =
                    fields.iter().filter(|field| field.get_index().is_none()).map(Field::name).collect();
                let layout = decide_layout(text, format, options, select_header_rule(format, &names, options)?)?;
                return FilePlan::for_table(text, layout, fields);
            }
            _ if fields.is_empty() => Splitter::Lines,
            FileFormat::Lines => Splitter::Lines,
            FileFormat::Jsonl => Splitter::Json(JsonSplitter::new(
                resolve(fields, &mut canonical, JsonPath::resolve)?,
                options.retains_empty_lists,
            )?),
            FileFormat::Log => Splitter::Log(LogSplitter::new(resolve(fields, &mut canonical, LogField::resolve)?)),
            FileFormat::Logfmt => Splitter::Logfmt(LogfmtSplitter::new(resolve(fields, &mut canonical, resolve_key)?)),
            FileFormat::Patterns(patterns) => {
                let group_index = GroupIndex::new(patterns);
                let selectors = resolve(fields, &mut canonical, |field| group_index.resolve_groups(field))?;
                Splitter::Matches(MatchSplitter::new(patterns, selectors, options.retains_empty_lists))
            }
        };
        check_line_terminators(text)?;
        let start = text.skip_lines(options.skip_lines.unwrap_or(0));
        let mut lines = text.iter_filled_lines(start);
        let header_line = if options.header == Some(true) { lines.next() } else { None };
        if matches!(format, FileFormat::Jsonl)
            && text.find_byteset(start, start + MAX_CHECKED_LEN, b"\n") < start + MAX_CHECKED_LEN
            && let Some((line, range)) = lines.next()
        {
            check_first_line(line).map_err(|error| error.at_line(text.count_lines_before(range.start) as u64 + 1))?;
        }
        let header_range = header_line.map_or(start..start, |(_, range)| range);
        Ok(FilePlan { splitter, canonical, dialect: None, header: None, header_range })
    }

    pub(super) fn for_table(text: &HeadText<'_>, layout: TableLayout, fields: &[Field]) -> Result<FilePlan> {
        let TableLayout { dialect, header, header_range } = layout;
        if dialect.is_none() {
            check_line_terminators(text)?;
        }
        let (header, mut canonical) = (header.map(Arc::new), Vec::new());
        let selectors = resolve(fields, &mut canonical, |field| match &header {
            Some(header) => header
                .resolve(field)
                .map_err(|error| add_format_hint(error, &text.bytes[header_range.clone()], dialect)),
            // A file that lacks a required header has no rows either, so any index will do.
            None => Ok(field.get_index().unwrap_or(0)),
        })?;
        let splitter = match dialect {
            Some(dialect) => Splitter::Separated(SeparatedSplitter::new(dialect, selectors, header.clone())),
            None => {
                let has_names = fields.iter().any(|field| field.get_index().is_none());
                let required_width = header.as_ref().filter(|_| has_names).map(|header| RequiredWidth {
                    column_count: header.get_width(),
                    has_open_last_column: header.names.last().is_some_and(|name| name == b"COMMAND" || name == b"CMD"),
                });
                Splitter::Blanks(BlankSplitter::new(selectors, required_width), header.clone())
            }
        };
        Ok(FilePlan { splitter, canonical, dialect, header, header_range })
    }

    /// Returns where batches of this file may end.
    pub(super) fn get_records(&self) -> Records {
        self.dialect.filter(|dialect| dialect.has_quoting || dialect.splits_at_cr).map_or(Records::Lines, Records::Csv)
    }
}

/// Finds where the records of a file end and where its header lies, for a job that passes whole records on.
///
/// The header is the first row, or a comment above it, and is never mistaken for a title.
pub fn find_record_layout(head: &mut dyn Head, options: &FormatOptions) -> Result<Layout> {
    options.validate()?;
    let path = head.path().to_owned();
    let plan = inspect_head(head, |text| match options.select_format(&path, &[]) {
        FileFormat::Table(format) if format != TableFormat::Blanks => {
            let has_header = !matches!(select_header_rule(format, &[], options)?, HeaderRule::Absent);
            let rule = if has_header { HeaderRule::First } else { HeaderRule::Absent };
            FilePlan::for_table(text, decide_layout(text, format, options, rule)?, &[])
        }
        _ => FilePlan::new(text, FileFormat::Lines, &[], options),
    });
    plan.map(|plan| Layout::new(plan.get_records(), plan.header_range)).map_err(|error| error.in_file(path))
}

fn select_header_rule<'a>(
    format: TableFormat,
    names: &'a [&'a str],
    options: &FormatOptions,
) -> Result<HeaderRule<'a>> {
    match (options.header, names) {
        (Some(false), [name, ..]) => Err(Error::setting(format_args!("without a header there is no column {name:?}"))),
        (_, [_, ..]) => Ok(HeaderRule::ByName(names)),
        (Some(true), []) => Ok(HeaderRule::ByNumber),
        (None, []) if matches!(format, TableFormat::Csv | TableFormat::Tsv) => {
            Err(Error::setting("the first row may or may not be a header").with_hint("specify `header` or `no_header`"))
        }
        (_, []) => Ok(HeaderRule::Absent),
    }
}

/// Resolves each field to a source column. Returns the distinct ones, and fills `canonical`.
fn resolve<T: Clone + Eq + Hash>(
    fields: &[Field],
    canonical: &mut Vec<usize>,
    resolve_field: impl Fn(&Field) -> Result<T>,
) -> Result<ColumnSelectors<T>> {
    let (mut selectors, mut first_indices) = (Vec::new(), HashMap::new());
    for (index, field) in fields.iter().enumerate() {
        canonical.push(*first_indices.entry(resolve_field(field)?).or_insert_with_key(|source| {
            selectors.push((index, source.clone()));
            index
        }));
    }
    Ok(selectors)
}

/// Fails if the lines of a file end in CR alone. A lone CR in one line among others, as a progress bar writes, is text.
fn check_line_terminators(text: &HeadText<'_>) -> Result<()> {
    let end = text.find_byteset(0, MAX_CHECKED_LEN, b"\n");
    let first_line = &text.bytes[..end];
    let is_only_line = || text.get_byte(end) != Some(b'\n') || text.get_byte(end + 1).is_none();
    let has_only_crs = match first_line.trim_ascii().iter().filter(|&&byte| byte == b'\r').count() {
        0 => false,
        1 => (first_line.ends_with(b"\r") || text.get_byte(end).is_none()) && is_only_line(),
        _ => is_only_line(),
    };
    if has_only_crs && !first_line.contains(&0) {
        return Err(Error::input(r"lines end in CR alone; convert them with tr '\r' '\n'"));
    }
    Ok(())
}

/// Returns the format that `line` appears to have, if it is not a row of a table.
pub(super) fn sniff_line_format(line: &[u8]) -> Option<FileFormat<'static>> {
    let is_pair = |word: &[u8]| {
        let is_key = |key: &[u8]| {
            !key.is_empty() && key.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(byte))
        };
        word.split_once_str("=").is_some_and(|(key, _)| is_key(key))
    };
    match line.trim_ascii() {
        [b'{', ..] | [b'[', b'{', ..] | b"[" => Some(FileFormat::Jsonl),
        line if is_log_line(line) => Some(FileFormat::Log),
        line if line.split_str(" ").take(2).filter(|word| is_pair(word)).count() == 2 => Some(FileFormat::Logfmt),
        _ => None,
    }
}

/// Adds the setting that fits the `header` row to the error of an unknown column.
fn add_format_hint(error: Error, header: &[u8], dialect: Option<CsvDialect>) -> Error {
    let has_other_separator =
        |separator| header.contains(&separator) && dialect.is_none_or(|dialect| !header.contains(&dialect.separator));
    let hint = match sniff_line_format(header) {
        _ if header.contains(&0) || !header.is_utf8() => "specify the input's encoding with `encoding`",
        Some(FileFormat::Jsonl) => "the text looks like JSON Lines, which `jsonl` reads",
        Some(FileFormat::Log) => "the text looks like a web log, which `log` reads",
        Some(_) => "the text looks like logfmt, which `logfmt` reads",
        None if dialect.is_some_and(|dialect| dialect.has_quoting) => {
            if !b",;\t|: ".iter().copied().any(has_other_separator) {
                return error;
            }
            "specify the separator with -d"
        }
        None if header.contains(&b'"') || b",;|".iter().copied().any(has_other_separator) => {
            "the text looks like CSV, which `csv` reads"
        }
        None => return error,
    };
    error.with_hint(hint)
}
