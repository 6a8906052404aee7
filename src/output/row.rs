//! Writes rows of named columns as tsv, csv, JSON Lines or a table.

use std::collections::HashMap;
use std::io::Write;

use bstr::ByteSlice;

use super::escape::{escape_controls, escape_csv, escape_json, escape_tsv, is_formula};
use crate::table::{append_prefix, split_columns};
use crate::{Error, Result};

/// The length of the longest bar of [`Row::push_share`], in terminal cells.
const BAR_WIDTH: u128 = 20;
/// The last cell of a bar, by the number of eighths that are filled.
const PARTIAL_BLOCKS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/// How rows are written.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Format {
    /// Tab-separated cells. In a field, tab, LF, CR and backslash are escaped.
    #[default]
    Tsv,
    /// For spreadsheets: it has a header, and text that would run as a formula gets a leading `'`.
    Csv,
    /// An object per row. Text must be UTF-8.
    Jsonl,
    /// For people: a header and tab-separated cells with control characters escaped, as input for an
    /// [`AlignedWriter`](super::AlignedWriter).
    Table,
}

/// A [`Format`], and the kind of destination.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Style {
    /// How rows are written.
    pub format: Format,
    /// Whether the destination is a terminal, for which control characters are escaped.
    pub terminal: bool,
}

/// Writes rows with named columns.
///
/// ```
/// use forseti::output::{Format, RowWriter, Style};
///
/// let writer = RowWriter::new(Style { format: Format::Csv, terminal: false }, ["count", "cell"]);
/// let mut out = writer.header().to_vec();
/// writer.start_row(&mut out).push_integer(3).push_field(b"=A1,B1").finish()?;
/// assert_eq!(out, b"count,cell\n3,\"'=A1,B1\"\n");
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RowWriter {
    style: Style,
    is_raw: bool,
    names: Vec<String>,
    /// In JSON Lines, the bytes that precede each cell.
    json_prefixes: Vec<Vec<u8>>,
    header: Vec<u8>,
}

impl RowWriter {
    /// A writer of rows that have a cell for each of `names`.
    pub fn new<N: AsRef<str>>(style: Style, names: impl IntoIterator<Item = N>) -> RowWriter {
        let names: Vec<String> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
        let json_prefixes =
            if style.format == Format::Jsonl { build_json_prefixes(&names, style.terminal) } else { Vec::new() };
        let writer = RowWriter { style, is_raw: false, names, json_prefixes, header: Vec::new() };
        if matches!(style.format, Format::Csv | Format::Table) { writer.with_header() } else { writer }
    }

    /// Gives tsv a header too.
    #[must_use]
    pub fn with_header(mut self) -> RowWriter {
        if self.style.format != Format::Jsonl {
            let mut header = Vec::new();
            let mut row = self.start_row(&mut header);
            for name in &self.names {
                row.push_field(name.as_bytes());
            }
            header.push(b'\n');
            self.header = header;
        }
        self
    }

    /// If `is_raw`, fields are written without tsv's escapes and csv's formula guard, on a terminal too.
    #[must_use]
    pub fn with_raw_fields(self, is_raw: bool) -> RowWriter {
        RowWriter { is_raw, style: Style { terminal: self.style.terminal && !is_raw, ..self.style }, ..self }
    }

    /// The bytes that precede the first row: the header line, or nothing.
    pub fn header(&self) -> &[u8] {
        &self.header
    }

    /// Whether [`Row::finish`] can fail, which it does in JSON for text that is not UTF-8.
    pub(super) fn can_reject_text(&self) -> bool {
        self.style.format == Format::Jsonl
    }

    /// Appends the rows in `rows` of `columns` by copying their cells, if that is their tsv. Returns `false`, and appends
    /// nothing, for another style or if a cell needs escaping. Checking the whole output at once is several times
    /// faster than checking each cell.
    #[cfg(feature = "fields")]
    pub(crate) fn try_copy_rows(
        &self,
        columns: &[(&[u8], &[crate::scan::Span])],
        rows: std::ops::Range<usize>,
        out: &mut Vec<u8>,
    ) -> bool {
        if self.style != (Style { format: Format::Tsv, terminal: false }) {
            return false;
        }
        let (start, cell_count) = (out.len(), rows.len() * columns.len());
        for row in rows {
            for (index, (text, spans)) in columns.iter().enumerate() {
                append_prefix(&text[spans[row].start as usize..], spans[row].len(), out);
                out.push(if index + 1 < columns.len() { b'\t' } else { b'\n' });
            }
        }
        let is_valid = self.is_raw || super::escape::count_tsv_escapes(&out[start..]) == cell_count;
        out.truncate(if is_valid { out.len() } else { start });
        is_valid
    }

    /// Starts a row at the end of `out`.
    #[inline]
    pub fn start_row<'a>(&'a self, out: &'a mut Vec<u8>) -> Row<'a> {
        self.resume_row(0, out)
    }

    /// Starts the part of a row that follows its first `cell_count` cells, for [`Row::push_formatted`].
    #[inline]
    pub(crate) fn resume_row<'a>(&'a self, cell_count: usize, out: &'a mut Vec<u8>) -> Row<'a> {
        Row { writer: self, start: out.len(), out, cell_count, error: None }
    }
}

/// `{"a":`, `,"b":` and so on. JSON readers keep only one of two equal names, so a repeated name gains an underscore.
fn build_json_prefixes(names: &[String], is_terminal: bool) -> Vec<Vec<u8>> {
    // For each name in use, the number of underscores that are known not to make it unique.
    let mut used_names = HashMap::new();
    let build_prefix = |(index, original): (usize, &String)| {
        let mut name = original.clone() + &"_".repeat(used_names.get(original).copied().unwrap_or(0));
        while used_names.contains_key(&name) {
            name.push('_');
        }
        used_names.insert(name.clone(), 0);
        used_names.insert(original.clone(), name.len() - original.len());
        let mut prefix = vec![if index == 0 { b'{' } else { b',' }];
        escape_json(&name, is_terminal, &mut prefix);
        prefix.push(b':');
        prefix
    };
    names.iter().enumerate().map(build_prefix).collect()
}

/// A row being written. Push one cell for each column, then call [`finish`](Row::finish).
#[derive(Debug)]
pub struct Row<'a> {
    writer: &'a RowWriter,
    out: &'a mut Vec<u8>,
    /// The offset of this row in `out`.
    start: usize,
    cell_count: usize,
    error: Option<Error>,
}

impl Row<'_> {
    /// Appends an integer.
    #[inline]
    pub fn push_integer(&mut self, number: u64) -> &mut Self {
        match number {
            0..=9 => self.start_cell().push(b'0' + number as u8),
            _ => self.start_cell().extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
        }
        self
    }

    /// Appends a number that is already in JSON's syntax, unchanged.
    #[inline]
    pub fn push_number(&mut self, digits: impl AsRef<[u8]>) -> &mut Self {
        self.start_cell().extend_from_slice(digits.as_ref());
        self
    }

    /// Appends all remaining cells, as [`RowWriter::resume_row`] formatted them. Unless `cells` is empty, no cell may follow.
    #[cfg(feature = "fields")]
    #[inline]
    pub(crate) fn push_formatted(&mut self, cells: &[u8]) {
        if !cells.is_empty() {
            self.out.extend_from_slice(cells);
        }
    }

    /// Appends an empty cell, or `null`.
    pub fn push_missing(&mut self) -> &mut Self {
        self.push_number(if self.writer.style.format == Format::Jsonl { "null" } else { "" })
    }

    /// Appends text that may contain any byte.
    #[inline]
    pub fn push_field(&mut self, text: &[u8]) -> &mut Self {
        let RowWriter { style: Style { format, terminal }, is_raw, .. } = *self.writer;
        let out = self.start_cell();
        match format {
            Format::Tsv if is_raw => out.extend_from_slice(text),
            Format::Tsv => escape_tsv(text, terminal, out),
            Format::Csv => escape_csv(text, terminal, !is_raw && is_formula(text), out),
            Format::Table => escape_controls(text, out),
            Format::Jsonl => match str::from_utf8(text) {
                Ok(text) => escape_json(text, terminal, out),
                Err(_) => _ = self.error.get_or_insert_with(|| build_utf8_error(text)),
            },
        }
        self
    }

    /// Appends a word or a whole line, which tsv prints unescaped, except on a terminal.
    #[inline]
    pub fn push_verbatim(&mut self, text: &[u8]) -> &mut Self {
        self.push_verbatim_prefix(text, text.len())
    }

    /// [`push_verbatim`](Row::push_verbatim) for the first `len` bytes of `text`. It is faster if `text` is longer.
    #[inline(always)]
    pub(crate) fn push_verbatim_prefix(&mut self, text: &[u8], len: usize) -> &mut Self {
        match self.writer.style {
            Style { format: Format::Tsv, terminal: false } => append_prefix(text, len, self.start_cell()),
            Style { format: Format::Tsv, terminal: true } => escape_controls(&text[..len], self.start_cell()),
            _ => return self.push_field(&text[..len]),
        }
        self
    }

    /// Appends a field for each of the `column_count` [columns](split_columns) of a composite key.
    #[inline]
    pub fn push_key(&mut self, key: &[u8], column_count: usize) -> &mut Self {
        if column_count == 1 {
            return self.push_field(key);
        }
        for column in split_columns(key, column_count) {
            self.push_field(&column);
        }
        self
    }

    /// Appends two cells: `count` as a percentage of `total`, and a bar whose full length represents `max_count`.
    pub fn push_share(&mut self, count: u64, total: u128, max_count: u64) -> &mut Self {
        let percentage = 100.0 * count as f64 / total.max(1) as f64;
        write!(self.start_cell(), "{percentage:.1}%").expect("writing to a Vec cannot fail");
        let eighths = (8 * BAR_WIDTH * u128::from(count)).div_ceil(u128::from(max_count.max(count).max(1))) as usize;
        self.push_field(("█".repeat(eighths / 8) + PARTIAL_BLOCKS[eighths % 8]).as_bytes())
    }

    /// Ends the row. Fails, and removes the row from the buffer, if a JSON cell was not UTF-8.
    #[inline]
    pub fn finish(&mut self) -> Result<()> {
        match self.writer.style.format {
            Format::Jsonl => self.out.push(b'}'),
            // CSV readers skip a blank line.
            Format::Csv if self.out.len() == self.start => self.out.extend_from_slice(b"\"\""),
            _ => {}
        }
        self.out.push(b'\n');
        self.error.take().map_or(Ok(()), |error| {
            self.out.truncate(self.start);
            Err(error)
        })
    }

    /// Starts a cell, for the caller to append to.
    #[inline(always)]
    pub(crate) fn start_cell(&mut self) -> &mut Vec<u8> {
        match self.writer.style.format {
            Format::Jsonl => self.out.extend_from_slice(&self.writer.json_prefixes[self.cell_count]),
            _ if self.cell_count == 0 => {}
            Format::Tsv | Format::Table => self.out.push(b'\t'),
            Format::Csv => self.out.push(b','),
        }
        self.cell_count += 1;
        self.out
    }
}

#[cold]
fn build_utf8_error(text: &[u8]) -> Error {
    let prefix = text[..text.len().min(60)].as_bstr();
    Error::input(format_args!("{prefix:?} is not UTF-8, which JSON requires"))
        .with_hint("specify the input's encoding with `encoding`")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_row(format: Format, terminal: bool, text: &str) -> String {
        let mut out = Vec::new();
        let writer = RowWriter::new(Style { format, terminal }, ["n", "n", "w", "m"]);
        let mut row = writer.start_row(&mut out);
        row.push_integer(12)
            .push_field(text.as_bytes())
            .push_verbatim(text.as_bytes())
            .push_missing()
            .finish()
            .unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn text_is_escaped_in_every_format() {
        let text = "é\t\\\"\x1b\u{9b}";
        assert_eq!(format_row(Format::Tsv, false, text), "12\té\\t\\\\\"\x1b\u{9b}\té\t\\\"\x1b\u{9b}\t\n");
        assert_eq!(format_row(Format::Tsv, true, text), "12\té\\t\\\\\"\\x1b\\u009b\té\\t\\\"\\x1b\\u009b\t\n");
        assert_eq!(format_row(Format::Table, false, "a\t\x1b"), "12\ta\\t\\x1b\ta\\t\\x1b\t\n");
        assert_eq!(format_row(Format::Csv, false, "a\"\nb"), "12,\"a\"\"\nb\",\"a\"\"\nb\",\n");
        assert_eq!(format_row(Format::Csv, true, "\x07"), "12,\\x07,\\x07,\n");
        assert_eq!(format_row(Format::Csv, false, "=1"), "12,'=1,'=1,\n");
        let json = r#""é\t\\\"\u001b\u009b""#;
        let expected = format!("{{\"n\":12,\"n_\":{json},\"w\":{json},\"m\":null}}\n");
        assert_eq!(format_row(Format::Jsonl, true, text), expected);
    }

    #[test]
    fn csv_row_of_one_empty_cell_is_not_blank() {
        let (writer, mut out) = (RowWriter::new(Style { format: Format::Csv, terminal: false }, ["a"]), Vec::new());
        writer.start_row(&mut out).push_field(b"").finish().unwrap();
        assert_eq!(out, b"\"\"\n");
    }

    #[test]
    fn share_has_percentage_of_total_and_bar_relative_to_maximum() {
        let (writer, mut out) = (RowWriter::new(Style::default(), ["share", "bar"]), Vec::new());
        writer.start_row(&mut out).push_share(1, 24, 8).finish().unwrap();
        assert_eq!(out.as_bstr(), "4.2%\t██▌\n");
    }
}
