//! The settings that say how records are split into fields, and the format that they select for each file.

use std::ffi::OsStr;
use std::path::Path;

use super::field::Field;
use super::pattern::Pattern;
use crate::input::COMPRESSED_EXTENSIONS;
use crate::{Error, Result};

/// What the fields of a record are.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Syntax {
    /// What each file's extension implies: CSV for `.csv`, tabs for `.tsv`, and JSON Lines for `.jsonl` and `.ndjson`,
    /// also before `.gz` or a rotation's number. Other files are split at [`FormatOptions::separator`] if it is set,
    /// are JSON Lines if a field begins with a dot, and are otherwise split at runs of spaces and tabs.
    #[default]
    ByName,
    /// RFC 4180. A quote inside an unquoted cell is text.
    Csv,
    /// A JSON value on each line, with fields such as `.items[0].id`.
    Jsonl,
    /// A web server's log, with fields such as `status` and `path`.
    Log,
    /// `key=value` pairs between blanks.
    Logfmt,
    /// The groups of each match of each pattern in a line, or the whole match of a pattern that has no groups.
    Patterns(Vec<Pattern>),
}

/// What to do with a file's last row if it is labelled `Total`, `Totals` or `Grand total`.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum TotalRow {
    /// Treat it as a bad record.
    #[default]
    Reject,
    /// Skip it.
    Skip,
    /// Read it as data.
    Keep,
}

/// How records are split into fields. The default follows each file's name.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FormatOptions {
    /// What the fields of a record are.
    pub syntax: Syntax,
    /// The byte between two fields. Without it, that of CSV is detected from each file's header or first row.
    pub separator: Option<u8>,
    /// The byte that protects a quote inside a quoted CSV cell, as in `\"`. Under [`Syntax::ByName`] it implies CSV.
    pub escape: Option<u8>,
    /// Whether files have a header. A field that is requested by name implies one. With numbers alone, this must be
    /// set for CSV and `.tsv` files, and other files have none by default.
    pub header: Option<bool>,
    /// How many lines to drop from the start of each file. If it is set, the header is the next row.
    pub skip_lines: Option<usize>,
    /// What to do with a last row of totals under a header.
    pub total_row: TotalRow,
    /// Whether the decimal point is a comma, which is then an unlikely separator.
    pub decimal_comma: bool,
    /// Whether the input is only a part of the whole, such as a shard, so that all its records may lack a field.
    pub partial: bool,
    /// With no fields, whether a CSV or `.tsv` file is read as rows under its header instead of as lines.
    pub whole_records: bool,
    /// Whether an empty or absent list, and a line that no pattern matches, make one row of absent cells.
    pub(crate) retains_empty_lists: bool,
}

/// The format of one file.
#[derive(Clone, Copy, Debug)]
pub(super) enum FileFormat<'a> {
    /// Whole lines, with no fields.
    Lines,
    Table(TableFormat),
    Jsonl,
    Log,
    Logfmt,
    Patterns(&'a [Pattern]),
}

/// A format whose columns a header can name.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum TableFormat {
    Blanks,
    Delimited,
    Tsv,
    Csv,
}

impl FormatOptions {
    /// Whether the file at `path` is JSON Lines, by `syntax` or by its extension.
    pub fn is_jsonl(&self, path: &Path) -> bool {
        matches!(self.select_format(path, &[]), FileFormat::Jsonl)
    }

    pub(super) fn validate(&self) -> Result<()> {
        let is_csv = matches!(self.syntax, Syntax::Csv) || self.escape.is_some();
        if let Some(separator) = self.separator.filter(|&byte| b"\r\n".contains(&byte) || byte == b'"' && is_csv) {
            return Err(Error::setting(format_args!("{:?} cannot be the separator", char::from(separator))));
        }
        match self.escape {
            Some(escape)
                if b"\r\n\" ,;\t|".contains(&escape) || !escape.is_ascii() || self.escape == self.separator =>
            {
                Err(Error::setting(format_args!("{:?} cannot be the escape byte", char::from(escape))))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn select_format(&self, path: &Path, fields: &[Field]) -> FileFormat<'_> {
        let has_json_path = || fields.iter().any(|field| field.get_source_text().starts_with('.'));
        match &self.syntax {
            Syntax::Csv => FileFormat::Table(TableFormat::Csv),
            Syntax::ByName if self.escape.is_some() => FileFormat::Table(TableFormat::Csv),
            Syntax::Jsonl => FileFormat::Jsonl,
            Syntax::Log => FileFormat::Log,
            Syntax::Logfmt => FileFormat::Logfmt,
            Syntax::Patterns(patterns) => FileFormat::Patterns(patterns),
            Syntax::ByName => match get_content_extension(path).as_str() {
                "csv" if self.separator != Some(b'"') => FileFormat::Table(TableFormat::Csv),
                "tsv" if self.separator != Some(b'"') => FileFormat::Table(TableFormat::Tsv),
                _ if self.separator.is_some() => FileFormat::Table(TableFormat::Delimited),
                "jsonl" | "ndjson" => FileFormat::Jsonl,
                _ if has_json_path() => FileFormat::Jsonl,
                _ => FileFormat::Table(TableFormat::Blanks),
            },
        }
    }
}

/// Returns the extension of `path` in lower case, ignoring those of compression and a rotation's number or date.
fn get_content_extension(path: &Path) -> String {
    let name = path.file_name().map(OsStr::to_string_lossy).unwrap_or_default().to_ascii_lowercase();
    let extensions = name.split_once('.').unwrap_or_default().1.rsplit('.');
    let strip_rotation = |extension: &str| {
        let is_rotation = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
        let end = extension.match_indices(['-', '_']).find(|(index, _)| is_rotation(&extension[index + 1..]));
        if is_rotation(extension) {
            String::new()
        } else {
            extension[..end.map_or(extension.len(), |(index, _)| index)].to_owned()
        }
    };
    let is_content = |extension: &String| !extension.is_empty() && !COMPRESSED_EXTENSIONS.contains(&extension.as_str());
    extensions.map(strip_rotation).find(is_content).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extension_is_found_before_compression_and_rotation() {
        let cases = [
            ("a.CSV", "csv"),
            ("a.csv.1.gz", "csv"),
            ("a.jsonl-20240301", "jsonl"),
            ("a.tsv.2024-03-01T10.bz2", "tsv"),
            ("a.jsonl_2024-03-01.zst", "jsonl"),
            ("a.csv.bak", "bak"),
            ("csv.gz", ""),
            ("a.csv/b", ""),
        ];
        for (path, expected) in cases {
            assert_eq!(get_content_extension(Path::new(path)), expected, "{path}");
        }
    }
}
