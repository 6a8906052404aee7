//! Discovers the format and the fields of a file from its first records.

use std::collections::HashSet;
use std::ops::Range;

use bstr::ByteSlice;

use super::field::Field;
use super::header::{HeadText, HeaderRule, TableLayout, decide_layout, inspect_head, measure_row};
use super::json::for_each_leaf_path;
use super::logfmt::for_each_pair;
use super::matches::list_groups;
use super::options::{FileFormat, FormatOptions, Syntax, TableFormat, TotalRow};
use super::plan::sniff_line_format;
use super::web_log::LogField;
use crate::Result;
use crate::input::Head;
use crate::scan::Span;
use crate::scan::csv::{CsvDialect, CsvState};
use crate::scan::simd::Portable;

/// The sample ends after this many records, or with the record that passes this many bytes.
const MAX_RECORD_COUNT: usize = 1000;
const MAX_SAMPLE_LEN: usize = 64 << 20;
/// The limit on the distinct keys of JSON and logfmt, whose keys may themselves be data.
const MAX_KEY_COUNT: usize = 1000;

/// A field that occurs in a sample.
#[derive(Clone, Debug)]
pub(crate) struct SurveyedField {
    /// Selects the field under [`FileSurvey::options`].
    pub(crate) field: Field,
    /// How a user requests it.
    pub(crate) name: String,
    /// The JSON list that contains it, if any. Fields of unrelated lists cannot be read together.
    pub(crate) list_path: String,
}

impl From<Field> for SurveyedField {
    fn from(field: Field) -> SurveyedField {
        SurveyedField { name: field.to_string(), field, list_path: String::new() }
    }
}

/// The start of a file, and how to read it.
#[derive(Debug)]
pub(crate) struct FileSurvey {
    pub(crate) sample: Vec<u8>,
    /// Settings that leave nothing to be detected.
    pub(crate) options: FormatOptions,
    pub(crate) fields: Vec<SurveyedField>,
    /// The format, the separator and the header's line, in words.
    pub(crate) description: String,
}

pub(crate) fn survey_file(head: &mut dyn Head, options: &FormatOptions) -> Result<FileSurvey> {
    options.validate()?;
    let path = head.path().to_owned();
    let implied_format = options.select_format(&path, &[]);
    let (format, layout, records) = inspect_head(head, |text| {
        let start = text.skip_lines(options.skip_lines.unwrap_or(0));
        let format = match implied_format {
            FileFormat::Table(TableFormat::Blanks) => sniff_format(text, start, options),
            format => format,
        };
        let layout = match format {
            FileFormat::Table(format) => {
                decide_layout(text, format, options, guess_header_rule(text, implied_format, options))?
            }
            _ => TableLayout { dialect: None, header: None, header_range: start..start },
        };
        let records = list_records(text, layout.header_range.end, layout.dialect);
        Ok((format, layout, records))
    })
    .map_err(|error| error.in_file(&path))?;
    let sample_len = records.last().unwrap_or(&layout.header_range).end;
    let sample = head.peek(sample_len)?[..sample_len].to_vec();
    let lines = records.iter().map(|range| sample[range.clone()].trim_ascii());

    let mut options = options.clone();
    if options.total_row == TotalRow::Reject {
        options.total_row = TotalRow::Keep;
    }
    let (fields, mut description) = match format {
        FileFormat::Lines | FileFormat::Table(_) => {
            (list_table_fields(&layout, lines), describe_table(&sample, &layout, &mut options))
        }
        FileFormat::Jsonl => {
            options.syntax = Syntax::Jsonl;
            (list_json_fields(lines), "JSON Lines".to_owned())
        }
        FileFormat::Log => {
            options.syntax = Syntax::Log;
            (LogField::NAMES.map(|(name, _)| Field::from_name(name).into()).into(), "a web log".to_owned())
        }
        FileFormat::Logfmt => {
            options.syntax = Syntax::Logfmt;
            (list_logfmt_fields(lines), "logfmt".to_owned())
        }
        FileFormat::Patterns(patterns) => {
            (list_groups(patterns).into_iter().map(SurveyedField::from).collect(), "regex matches".to_owned())
        }
    };
    if matches!(format, FileFormat::Jsonl | FileFormat::Logfmt) && fields.len() == MAX_KEY_COUNT {
        description += &format!(", of which only the first {MAX_KEY_COUNT} fields are listed");
    }
    match (implied_format, format) {
        (FileFormat::Table(_), FileFormat::Log) => description += "; other commands need --log",
        (FileFormat::Table(_), FileFormat::Logfmt) => description += "; other commands need --logfmt",
        (FileFormat::Table(TableFormat::Blanks), FileFormat::Table(TableFormat::Csv)) => {
            description += "; other commands need --csv"
        }
        _ => {}
    }
    Ok(FileSurvey { sample, options, fields, description })
}

/// Guesses the format of a file whose name implies none.
fn sniff_format(text: &HeadText<'_>, start: usize, options: &FormatOptions) -> FileFormat<'static> {
    let lines: Vec<_> = text.iter_filled_lines(start).take(2).map(|(line, _)| line).collect();
    let is_csv = |separator| {
        let mut widths = lines
            .iter()
            .map(|line| measure_row(line, Some(CsvDialect { escape: options.escape, ..CsvDialect::new(separator) })));
        // In prose and in logs, a comma is followed by a space.
        let is_prose = lines.first().is_none_or(|line| line.contains_str([separator, b' ']) || line.contains(&b'\t'));
        widths.next().is_some_and(|width| width > 1 && widths.all(|next| next == width)) && !is_prose
    };
    let table_format = if b",;|".iter().copied().any(is_csv) { TableFormat::Csv } else { TableFormat::Blanks };
    lines.first().and_then(|line| sniff_line_format(line)).unwrap_or(FileFormat::Table(table_format))
}

/// Without `options.header`, a spreadsheet's file has a header, and another has one unless its first row has a number.
fn guess_header_rule(text: &HeadText<'_>, format: FileFormat<'_>, options: &FormatOptions) -> HeaderRule<'static> {
    let starts_with_names = || {
        let first_line = text.iter_filled_lines(text.skip_lines(options.skip_lines.unwrap_or(0))).next();
        let mut words = first_line
            .iter()
            .flat_map(|(line, _)| line.split(|&byte| b" \t,;|".contains(&byte) || Some(byte) == options.separator));
        first_line.as_ref().is_some_and(|(line, _)| line.starts_with(b"#"))
            || !words.any(|word| matches!(word, [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..]))
    };
    let has_header = options.header.unwrap_or_else(|| {
        matches!(format, FileFormat::Table(TableFormat::Csv | TableFormat::Tsv)) || starts_with_names()
    });
    if has_header { HeaderRule::Likeliest } else { HeaderRule::Absent }
}

/// Returns the first records from `start` on that are not blank, with their terminators.
fn list_records(text: &HeadText<'_>, mut start: usize, dialect: Option<CsvDialect>) -> Vec<Range<usize>> {
    let dialect = dialect.unwrap_or(CsvDialect { has_quoting: false, ..CsvDialect::new(b' ') });
    let records = std::iter::from_fn(|| {
        text.get_byte(Some(start).filter(|&start| start < MAX_SAMPLE_LEN)?)?;
        let len = dialect.find_row_end(&mut CsvState::CellStart, &text.bytes[start..]);
        let end = len.map_or(text.bytes.len(), |len| start + len);
        text.get_byte(end - usize::from(len.is_some()));
        Some(std::mem::replace(&mut start, end)..end)
    });
    records.filter(|range| !text.bytes[range.clone()].trim_ascii().is_empty()).take(MAX_RECORD_COUNT).collect()
}

/// Lists a table's columns by name, or by number where no name selects them.
fn list_table_fields<'a>(layout: &TableLayout, records: impl Iterator<Item = &'a [u8]>) -> Vec<SurveyedField> {
    let Some(header) = &layout.header else {
        let width = records.map(|record| measure_row(record, layout.dialect)).max().unwrap_or(0);
        return (0..width).map(|index| Field::from_index(index).into()).collect();
    };
    let describe_column = |(index, cell): (usize, &Vec<u8>)| {
        let names = cell.to_str().ok().into_iter().flat_map(|name| [name.trim(), name]);
        let name = names.into_iter().find(|name| !name.trim().is_empty() && header.find_columns(name) == [index]);
        let field = Field::from_index(index);
        SurveyedField { name: name.map_or(field.clone(), Field::from_name).to_string(), ..field.into() }
    };
    header.names.iter().enumerate().map(describe_column).collect()
}

/// Describes `layout`, and sets `options` so that they select it.
fn describe_table(sample: &[u8], layout: &TableLayout, options: &mut FormatOptions) -> String {
    let line_count = HeadText::new(sample).count_lines_before(layout.header_range.start);
    (options.header, options.skip_lines) = (Some(layout.header.is_some()), Some(line_count));
    let format = match layout.dialect {
        None => "fields between blanks".to_owned(),
        Some(CsvDialect { separator, has_quoting, .. }) => {
            options.separator = Some(separator);
            options.syntax = if has_quoting { Syntax::Csv } else { Syntax::ByName };
            format!(
                "{} with separator {:?}",
                if has_quoting { "CSV" } else { "unquoted fields" },
                char::from(separator)
            )
        }
    };
    match layout.header {
        Some(_) => format!("{format}, header on line {}", line_count + 1),
        None => format!("{format}, no header"),
    }
}

fn list_json_fields<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Vec<SurveyedField> {
    let (mut fields, mut paths) = (Vec::new(), HashSet::new());
    for line in lines {
        for_each_leaf_path(line, &mut |path| {
            if fields.len() < MAX_KEY_COUNT && !paths.contains(path) {
                let field: Field = path.to_string().parse().expect("a path is a valid field");
                fields.push(SurveyedField { list_path: path.get_list_path().to_string(), ..field.into() });
                paths.insert(path.clone());
            }
        });
    }
    fields
}

fn list_logfmt_fields<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Vec<SurveyedField> {
    let (mut fields, mut keys) = (Vec::new(), HashSet::new());
    for line in lines {
        for_each_pair(
            Portable,
            line,
            Span::new(0, line.len()),
            |_| true,
            |key, _| {
                if fields.len() < MAX_KEY_COUNT && keys.insert(key.to_vec()) {
                    fields.push(Field::from_name(&key.to_str_lossy()).into());
                }
            },
        );
    }
    fields
}
