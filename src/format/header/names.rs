//! A file's header: which column a name means, and which later records are not data.

use std::collections::HashMap;

use bstr::ByteSlice;

use super::repeat::RepeatMatcher;
use super::row::{FIELDS_MARKS, HeadRow};
use crate::format::column_batch::ColumnBatch;
use crate::format::field::{Field, quote_cell};
use crate::scan::Span;
use crate::{Error, Result};

/// Finds columns by name, in constant time.
#[derive(Debug, Default)]
pub(super) struct NameIndex {
    exact: HashMap<Vec<u8>, Vec<usize>>,
    normalized: HashMap<String, Vec<usize>>,
}

impl NameIndex {
    pub(super) fn new(row: &HeadRow<'_>) -> NameIndex {
        let mut index = NameIndex::default();
        for (column, cell) in row.cells.iter().enumerate() {
            index.exact.entry(cell.to_vec()).or_default().push(column);
            index.normalized.entry(normalize_name(cell)).or_default().push(column);
        }
        // `#CHROM` and `# year` also answer to `CHROM` and `year`.
        if let Some(name) = row.cells.first().and_then(|cell| cell.strip_prefix(b"#")) {
            index.normalized.entry(normalize_name(name)).or_insert(vec![0]);
        }
        index
    }

    /// Returns the columns that are named `name` exactly or, if there are none, but for case and outer spaces.
    pub(super) fn find_columns(&self, name: &str) -> &[usize] {
        let columns = self.exact.get(name.as_bytes()).or_else(|| self.normalized.get(&normalize_name(name.as_bytes())));
        columns.map_or(&[], Vec::as_slice)
    }
}

fn normalize_name(name: &[u8]) -> String {
    name.to_str_lossy().trim().to_lowercase()
}

#[derive(Debug)]
pub(in crate::format) struct Header {
    pub(in crate::format) names: Vec<Vec<u8>>,
    index: NameIndex,
    /// The row as written, without its terminator.
    record: Vec<u8>,
    repeat: Option<RepeatMatcher>,
    /// Whether it begins with a mark, so that later lines that begin with `#` are comments.
    has_comments: bool,
    /// Whether it is CSV with a space after every separator, so that leading spaces are not part of a cell.
    pub(in crate::format) has_spaced_separators: bool,
}

impl Header {
    pub(super) fn new(text: &[u8], row: &HeadRow<'_>) -> Header {
        let record = &text[row.range.clone()];
        let terminator_len = record.iter().rev().take_while(|byte| b"\r\n".contains(byte)).count();
        let record = &record[..record.len() - terminator_len];
        let has_spaced_separators = row.dialect.is_some_and(|dialect| {
            let mut later_cells = record.split(|&byte| byte == dialect.separator).skip(1);
            dialect.has_quoting && row.get_width() > 1 && later_cells.all(|cell| cell.starts_with(b" "))
        });
        Header {
            has_spaced_separators,
            names: row.cells.iter().map(|cell| cell.to_vec()).collect(),
            index: NameIndex::new(row),
            record: record.to_vec(),
            repeat: RepeatMatcher::new(row, record.len()).filter(|_| !row.is_marked),
            has_comments: row.is_marked,
        }
    }

    #[inline]
    pub(in crate::format) fn get_width(&self) -> usize {
        self.names.len()
    }

    pub(in crate::format) fn find_columns(&self, name: &str) -> &[usize] {
        self.index.find_columns(name)
    }

    /// Returns the index of the column of `field`, from 0.
    pub(in crate::format) fn resolve(&self, field: &Field) -> Result<usize> {
        if let Some(index) = field.get_index() {
            return Ok(index);
        }
        match *self.find_columns(field.name()) {
            [index] => Ok(index),
            [first, second, ..] => Err(Error::input(format_args!(
                "columns {} and {} are both named {}; select one by its number",
                first + 1,
                second + 1,
                field.format_label(),
            ))),
            [] => Err(Error::input(format_args!(
                "no column {}; the columns are {}",
                field.format_label(),
                self.list_names()
            ))),
        }
    }

    /// Lists as many names as fit in a short line.
    fn list_names(&self) -> String {
        const MAX_LEN: usize = 200;
        let mut list = String::new();
        for (index, name) in self.names.iter().enumerate() {
            if list.len() > MAX_LEN {
                return format!("{list} and {} more", self.names.len() - index);
            }
            list += if index == 0 { "" } else { ", " };
            list += &quote_cell(name);
        }
        list
    }

    /// Whether [`skip_record`](Header::skip_record) may be true of any of `records`. `has_quotes` may be false if none
    /// of them has a quoted cell.
    #[inline]
    pub(in crate::format) fn has_skippable_records(&self, text: &[u8], records: &[Span], has_quotes: bool) -> bool {
        match &self.repeat {
            Some(repeat) => repeat.matches_any(text, records, has_quotes),
            None => self.has_comments && records.iter().any(|record| record.of(text).starts_with(b"#")),
        }
    }

    /// Returns true if `record` is a comment or repeats the header. A different header is a fatal error in `rows`.
    #[inline]
    pub(in crate::format) fn skip_record(&self, text: &[u8], record: Span, rows: &mut ColumnBatch) -> bool {
        let bytes = record.of(text);
        if self.has_comments && bytes.starts_with(b"#") {
            let is_header = FIELDS_MARKS.iter().any(|mark| bytes.starts_with(mark.as_bytes()));
            if is_header && bytes.trim_ascii_end() != self.record.trim_ascii_end() {
                let message = "this header differs from the file's first one; split the file here";
                rows.fatal = Some((record, Error::input(message)));
            }
            return true;
        }
        let is_repeat = self.repeat.as_ref().is_some_and(|repeat| repeat.matches(bytes));
        rows.repeated_header_count += u64::from(is_repeat);
        is_repeat
    }
}
