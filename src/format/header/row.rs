//! Reads all the cells of the rows near the start of a file.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;

use super::head_text::HeadText;
use crate::format::blanks::BLANKS;
use crate::format::field::MAX_COLUMN_COUNT;
use crate::format::lines::is_end_padding;
use crate::format::quoting::QuotedCell;
use crate::input::FooterRule;
use crate::scan::csv::{CsvDialect, CsvState};

/// The first cells that mark a line as a header, in the logs of IIS and Zeek.
pub(super) const FIELDS_MARKS: [&str; 2] = ["#Fields:", "#fields"];

/// A way to divide rows into cells.
#[derive(Clone, Copy, Debug)]
pub(super) enum RowSyntax {
    Blanks,
    Separated(CsvDialect),
    /// CSV in this dialect if every filled cell is quoted, and otherwise the same without quoting.
    Tsv(CsvDialect),
    /// `Tsv` if the row has a tab, and otherwise `Blanks`.
    TsvOrBlanks(CsvDialect),
}

#[derive(Clone, Debug, Default)]
pub(super) struct HeadRow<'a> {
    /// `None` if the cells are separated by blanks.
    pub(super) dialect: Option<CsvDialect>,
    /// The row's bytes, with its terminator.
    pub(super) range: Range<usize>,
    pub(super) cells: Vec<Cow<'a, [u8]>>,
    /// Whether a mark such as `#Fields:` has been removed from `cells`.
    pub(super) is_marked: bool,
    pub(super) is_unclosed: bool,
    /// Whether a quote stands anywhere but around or inside a quoted cell.
    pub(super) has_stray_quotes: bool,
    has_unquoted_text: bool,
}

impl<'a> HeadRow<'a> {
    /// Reads the row at `start`, as far as offset `limit` at most. Past the column limit, further cells are dropped.
    pub(super) fn read(text: &HeadText<'a>, start: usize, limit: usize, syntax: RowSyntax) -> HeadRow<'a> {
        let read_as = |syntax| HeadRow::read(text, start, limit, syntax);
        let get_line = || &text.bytes[start..text.find_byteset(start, limit, b"\r\n")];
        match syntax {
            RowSyntax::Blanks => {
                let line = get_line();
                let words = line.split(|byte| BLANKS.contains(byte)).filter(|word| !word.is_empty());
                let cells = words.take(MAX_COLUMN_COUNT + 1).map(Cow::Borrowed).collect();
                HeadRow { cells, range: start..text.skip_terminator(start + line.len()), ..HeadRow::default() }
            }
            RowSyntax::Separated(dialect) => HeadRow::read_separated(text, start, limit, dialect),
            RowSyntax::Tsv(dialect) => (get_line().contains(&b'"').then(|| read_as(RowSyntax::Separated(dialect))))
                .filter(|row| !(row.has_unquoted_text || row.has_stray_quotes || row.is_unclosed))
                .unwrap_or_else(|| read_as(RowSyntax::Separated(CsvDialect { has_quoting: false, ..dialect }))),
            RowSyntax::TsvOrBlanks(dialect) => {
                read_as(if get_line().contains(&b'\t') { RowSyntax::Tsv(dialect) } else { RowSyntax::Blanks })
            }
        }
    }

    fn read_separated(text: &HeadText<'a>, start: usize, limit: usize, dialect: CsvDialect) -> HeadRow<'a> {
        let mut row = HeadRow { dialect: Some(dialect), ..HeadRow::default() };
        let (mut state, mut cell_start) = (CsvState::CellStart, start);
        for offset in start.. {
            let byte = if offset < limit { text.get_byte(offset) } else { None };
            if byte.is_none_or(|byte| dialect.is_boundary(byte) && !state.is_quoted()) {
                if row.cells.len() <= MAX_COLUMN_COUNT {
                    row.push_cell(&text.bytes[cell_start..offset], dialect);
                }
                cell_start = offset + 1;
                if byte != Some(dialect.separator) {
                    row.range = start..text.skip_terminator(offset);
                    break;
                }
            }
            state = byte.map_or(state, |byte| dialect.advance(state, byte));
        }
        row.is_unclosed = state.is_quoted();
        row
    }

    fn push_cell(&mut self, cell: &'a [u8], dialect: CsvDialect) {
        let Some(quoted) = QuotedCell::parse(cell, dialect) else {
            self.has_stray_quotes |= cell.contains(&b'"');
            self.has_unquoted_text |= !cell.trim_ascii().is_empty();
            return self.cells.push(Cow::Borrowed(cell));
        };
        self.has_stray_quotes |= !quoted.is_well_formed();
        let mut text = Vec::new();
        quoted.append_text(&mut text);
        self.cells.push(Cow::Owned(text));
    }

    pub(super) fn get_width(&self) -> usize {
        self.cells.len()
    }

    /// Counts the filled cells. The empty first cell that pandas and R write above row labels counts as filled.
    pub(super) fn count_filled(&self) -> usize {
        let is_filled = |cell: &Cow<'_, [u8]>| !cell.trim_ascii().is_empty() && !is_end_padding(cell);
        let filled_count = self.cells.iter().filter(|cell| is_filled(cell)).count();
        let has_row_labels = filled_count > 0 && filled_count + 1 == self.get_width() && !is_filled(&self.cells[0]);
        filled_count + usize::from(has_row_labels)
    }

    pub(super) fn has_number(&self) -> bool {
        self.cells.iter().any(|cell| cell.to_str_lossy().trim().parse::<f64>().is_ok())
    }

    /// Removes a first cell that is a mark and not a column. `data_width` is that of the first row of data.
    pub(super) fn strip_mark(mut self, data_width: Option<usize>) -> HeadRow<'a> {
        let Some(first_cell) = self.cells.first() else { return self };
        let is_hash_mark = **first_cell == *b"#"
            && self.dialect.is_none()
            && self.get_width() > 1
            && data_width.is_none_or(|data_width| self.get_width() == data_width + 1);
        if is_hash_mark || FIELDS_MARKS.iter().any(|mark| first_cell.trim_ascii() == mark.as_bytes()) {
            self.cells.remove(0);
            self.is_marked = true;
        } else if let Some(name) = first_cell.strip_prefix(b"#Fields: ") {
            self.cells[0] = Cow::Owned(name.to_vec());
            self.is_marked = true;
        }
        self
    }
}

pub(super) fn read_record(record: &[u8], dialect: Option<CsvDialect>) -> HeadRow<'_> {
    HeadRow::read(&HeadText::new(record), 0, usize::MAX, dialect.map_or(RowSyntax::Blanks, RowSyntax::Separated))
}

/// Returns the number of cells in `record`.
pub(in crate::format) fn measure_row(record: &[u8], dialect: Option<CsvDialect>) -> usize {
    read_record(record, dialect).get_width()
}

/// Whether the first filled cell of `record` is `Total`, `Totals` or `Grand total`.
pub(in crate::format) fn is_total_row(record: &[u8], dialect: Option<CsvDialect>) -> bool {
    let row = read_record(record, dialect);
    let mut cells = row.cells.iter().map(|cell| cell.trim_ascii().to_ascii_lowercase()).filter(|cell| !cell.is_empty());
    let mut label = cells.next().unwrap_or_default();
    if dialect.is_none() && label == b"grand" {
        label = bstr::join(" ", [label, cells.next().unwrap_or_default()]);
    }
    matches!(label.strip_suffix(b":").unwrap_or(&label), b"total" | b"totals" | b"grand total")
}

/// Returns the rule by which the input keeps a row of totals in the last batch of its file.
pub(in crate::format) fn build_total_row_rule(dialect: Option<CsvDialect>) -> FooterRule {
    FooterRule { separator: dialect.map(|dialect| dialect.separator), may_be_footer: may_be_total_row }
}

/// A quick test that is true whenever [`is_total_row`] is, in any dialect whose separator is not a letter.
fn may_be_total_row(record: &[u8]) -> bool {
    let label = record.iter().position(u8::is_ascii_alphabetic).and_then(|start| record[start..].first_chunk::<5>());
    label.is_some_and(|label| matches!(label.map(|byte| byte.to_ascii_lowercase()).as_bytes(), b"total" | b"grand"))
}
