//! The header decision: a pure function from the start of a file to its dialect and header, or to an error.

use std::cmp::Reverse;
use std::ops::Range;

use super::head_text::HeadText;
use super::names::{Header, NameIndex};
use super::row::{HeadRow, RowSyntax};
use crate::format::field::{MAX_COLUMN_COUNT, build_column_limit_error};
use crate::format::options::{FormatOptions, TableFormat};
use crate::scan::csv::CsvDialect;
use crate::{Error, Result};

/// How many title rows may stand above a header.
const MAX_TITLE_COUNT: usize = 20;
/// Rows are examined up to this many bytes after the first, so that a stray quote cannot make that the whole file.
const LOOKAHEAD_LEN: usize = 512 << 10;

const SKIP_LINES_HINT: &str = "`skip_lines` N takes line N + 1 as the header; N may be 0";

/// How the header is recognized.
#[derive(Clone, Copy, Debug)]
pub(in crate::format) enum HeaderRule<'a> {
    /// There is none.
    Absent,
    /// It is the first row, or the comment above it that drops no row of data.
    First,
    /// It is the first row, or the last comment above it. A row that may be a title or data is an error.
    ByNumber,
    /// It has all these names.
    ByName(&'a [&'a str]),
    /// It is the row that `ByName` would most likely find.
    Likeliest,
}

/// How the rows of one file are read.
#[derive(Debug)]
pub(in crate::format) struct TableLayout {
    /// `None` if the cells are separated by blanks.
    pub(in crate::format) dialect: Option<CsvDialect>,
    /// `None` under [`HeaderRule::Absent`], and if the file has no rows.
    pub(in crate::format) header: Option<Header>,
    /// The header with its terminator, or an empty range. The data starts at its end.
    pub(in crate::format) header_range: Range<usize>,
}

/// Decides how to read the file that starts with `text`.
///
/// If no row has all the names of the `rule`, the header is the likeliest row, so that an error can list its columns.
pub(in crate::format) fn decide_layout(
    text: &HeadText<'_>,
    format: TableFormat,
    options: &FormatOptions,
    rule: HeaderRule<'_>,
) -> Result<TableLayout> {
    let declaration = if format == TableFormat::Csv { find_separator_declaration(text) } else { None };
    let start = text.skip_lines(options.skip_lines.unwrap_or(0).max(usize::from(declaration.is_some())));
    let syntaxes = list_syntaxes(format, options.separator.or(declaration), options, rule);
    // Under `skip_lines` the next row is the header, whatever it looks like.
    let is_pinned = options.skip_lines.is_some() && !matches!(rule, HeaderRule::Absent);
    // Without a header, `#` lines are data, and a file may have nothing else.
    let max_comment_count = match (rule, &syntaxes[..]) {
        (HeaderRule::Absent, [RowSyntax::Blanks]) => {
            return Ok(TableLayout { dialect: None, header: None, header_range: start..start });
        }
        (HeaderRule::Absent, _) => MAX_TITLE_COUNT,
        _ => usize::MAX,
    };
    let preamble = Preamble::read(text, start, max_comment_count, is_pinned);
    let row = match rule {
        HeaderRule::Absent => preamble.choose_by_number(&syntaxes, RowReader::read_first_row)?,
        HeaderRule::First => preamble.find_first_header(&syntaxes)?,
        HeaderRule::ByNumber => preamble.find_header_by_number(&syntaxes)?,
        HeaderRule::ByName(names) => preamble.find_header_by_name(&syntaxes, names)?,
        HeaderRule::Likeliest => preamble.guess_header(&syntaxes),
    };
    let is_header = row.is_some() && !matches!(rule, HeaderRule::Absent);
    let row = row.unwrap_or_else(|| HeadRow::read(text, start, usize::MAX, syntaxes[0]));
    let splits_at_cr = text.bytes[row.range.clone()].ends_with(b"\r")
        && !text.iter_lines(row.range.end).next().is_some_and(|(_, next)| text.bytes[next].ends_with(b"\r\n"));
    let dialect = row.dialect.map(|dialect| CsvDialect { splits_at_cr, ..dialect });
    if !is_header {
        return Ok(TableLayout { dialect, header: None, header_range: start..start });
    }
    let locate = |error: Error| error.at_line(text.count_lines_before(row.range.start) as u64 + 1);
    if row.is_unclosed {
        return Err(locate(Error::input("a quote in the header is never closed")));
    }
    if row.get_width() > MAX_COLUMN_COUNT {
        return Err(locate(build_column_limit_error()));
    }
    Ok(TableLayout { dialect, header: Some(Header::new(text.bytes, &row)), header_range: row.range })
}

/// Returns the separator that Excel's `sep=` line declares.
fn find_separator_declaration(text: &HeadText<'_>) -> Option<u8> {
    match text.iter_lines(0).next()?.0 {
        [b's', b'e', b'p', b'=', separator] | [b'"', b's', b'e', b'p', b'=', separator, b'"'] => Some(*separator),
        _ => None,
    }
    .filter(|&separator| separator != b'"')
}

/// Returns the ways in which rows may be divided. The first is the default.
fn list_syntaxes(
    format: TableFormat,
    separator: Option<u8>,
    options: &FormatOptions,
    rule: HeaderRule<'_>,
) -> Vec<RowSyntax> {
    let has_header = !matches!(rule, HeaderRule::Absent);
    let csv = |separator| CsvDialect { escape: options.escape, ..CsvDialect::new(separator) };
    let separator_or_tab = separator.unwrap_or(b'\t');
    vec![match format {
        TableFormat::Blanks if has_header => RowSyntax::TsvOrBlanks(csv(b'\t')),
        TableFormat::Blanks => RowSyntax::Blanks,
        TableFormat::Tsv if has_header => RowSyntax::Tsv(csv(separator_or_tab)),
        TableFormat::Tsv | TableFormat::Delimited => {
            RowSyntax::Separated(CsvDialect { has_quoting: false, ..csv(separator_or_tab) })
        }
        TableFormat::Csv => {
            // A number such as `1,5` must not be split at its comma.
            let separators = match (separator.as_slice(), options.decimal_comma) {
                ([], false) => &b",;\t|"[..],
                ([], true) if has_header => b";,\t|",
                ([], true) => b";\t|",
                (specified, _) => specified,
            };
            return separators.iter().map(|&separator| RowSyntax::Separated(csv(separator))).collect();
        }
    }]
}

/// What precedes the rows of a file, which is the same in every dialect.
struct Preamble<'t, 'a> {
    text: &'t HeadText<'a>,
    /// The leading lines that begin with `#`.
    comments: Vec<Range<usize>>,
    /// The range in which rows are examined.
    body: Range<usize>,
    /// Whether the first line is known to be the header.
    is_pinned: bool,
}

impl<'t, 'a> Preamble<'t, 'a> {
    fn read(text: &'t HeadText<'a>, start: usize, max_comment_count: usize, is_pinned: bool) -> Preamble<'t, 'a> {
        let mut preamble = Preamble { text, comments: Vec::new(), body: 0..0, is_pinned };
        for (line, range) in text.iter_filled_lines(start) {
            if !line.starts_with(b"#") || preamble.comments.len() == max_comment_count {
                preamble.body = range.start..range.end + LOOKAHEAD_LEN;
                break;
            }
            preamble.comments.push(range);
        }
        preamble
    }

    fn iter_readers(&self, syntaxes: &[RowSyntax]) -> impl Iterator<Item = RowReader<'_, 't, 'a>> {
        syntaxes.iter().map(|&syntax| RowReader { preamble: self, syntax })
    }

    /// Returns the one row that `read` splits into several cells, or else the row in the default syntax.
    fn choose_by_number<'p>(
        &'p self,
        syntaxes: &[RowSyntax],
        read: impl Fn(RowReader<'p, 't, 'a>) -> Option<HeadRow<'a>>,
    ) -> Result<Option<HeadRow<'a>>> {
        let mut rows: Vec<_> = self.iter_readers(syntaxes).filter_map(read).collect();
        if rows.iter().all(|row| row.get_width() < 2) {
            return Ok(rows.into_iter().next());
        }
        rows.retain(|row| row.get_width() > 1);
        self.choose_unambiguous(rows)
    }

    fn choose_unambiguous(&self, mut rows: Vec<HeadRow<'a>>) -> Result<Option<HeadRow<'a>>> {
        // A wrong separator cuts quoted cells apart.
        prefer(&mut rows, |row| !row.has_stray_quotes);
        if let [HeadRow { dialect: Some(first), .. }, HeadRow { dialect: Some(second), .. }, ..] = rows[..] {
            let (first, second) = (char::from(first.separator), char::from(second.separator));
            return Err(Error::input(format_args!("the separator could be {first:?} or {second:?}"))
                .with_hint("specify it with -d"));
        }
        Ok(rows.pop())
    }

    /// Returns the first `#` line above `header` that may be the header instead, in which case `header` is data.
    fn find_earlier_header(&self, header: &HeadRow<'_>) -> Option<HeadRow<'a>> {
        let syntax = header.dialect.map_or(RowSyntax::Blanks, RowSyntax::Separated);
        let may_be_data = header.has_number();
        let is_prose = |line: &Range<usize>| matches!(self.text.bytes[line.start + 1..line.end], [b' ' | b'#', ..]);
        let is_certain = self.is_pinned || header.is_marked;
        let lines_above = self.comments.iter().take_while(|line| !is_certain && line.start < header.range.start);
        lines_above
            .filter(|line| may_be_data || !is_prose(line))
            .map(|line| HeadRow::read(self.text, line.start, line.end, syntax))
            .find(|row| row.get_width() == header.get_width())
    }

    fn find_first_header(&self, syntaxes: &[RowSyntax]) -> Result<Option<HeadRow<'a>>> {
        let header = self.choose_by_number(syntaxes, RowReader::read_header_by_number)?;
        Ok(header.map(|header| self.find_earlier_header(&header).unwrap_or(header)))
    }

    fn find_header_by_number(&self, syntaxes: &[RowSyntax]) -> Result<Option<HeadRow<'a>>> {
        let Some(header) = self.choose_by_number(syntaxes, RowReader::read_header_by_number)? else { return Ok(None) };
        let get_line_number = |row: &HeadRow<'_>| self.text.count_lines_before(row.range.start) as u64 + 1;
        if let Some(earlier) = self.find_earlier_header(&header) {
            return Err(Error::input(format_args!(
                "the header may be this line or line {}, since lines that begin with # may be comments or rows",
                get_line_number(&header)
            ))
            .at_line(get_line_number(&earlier))
            .with_hint(SKIP_LINES_HINT));
        }
        if self.is_pinned || header.count_filled() > 1 {
            return Ok(Some(header));
        }
        let is_above_wider_rows = |reader: RowReader<'_, '_, '_>| {
            let mut rows = reader.iter_rows(header.range.end.max(self.body.start)).peekable();
            // In another dialect than the header's, one row can be split by chance.
            let row_count = if rows.peek().is_some_and(|row| row.dialect == header.dialect) { 1 } else { 2 };
            rows.take(row_count).map(|row| row.count_filled()).min().is_some_and(|filled_count| filled_count > 1)
        };
        if self.iter_readers(syntaxes).any(is_above_wider_rows) {
            return Err(Error::input("the row has one filled cell and the next has more, so it may be a title")
                .at_line(get_line_number(&header))
                .with_hint(SKIP_LINES_HINT));
        }
        Ok(Some(header))
    }

    fn find_header_by_name(&self, syntaxes: &[RowSyntax], names: &[&str]) -> Result<Option<HeadRow<'a>>> {
        let count_known = |row: &HeadRow<'_>| {
            let index = NameIndex::new(row);
            names.iter().filter(|name| !index.find_columns(name).is_empty()).count()
        };
        let has_all_names = |row: &HeadRow<'_>| {
            let index = NameIndex::new(row);
            names.iter().all(|name| !index.find_columns(name).is_empty())
        };
        let mut fits: Vec<_> = self
            .iter_readers(syntaxes)
            .filter_map(|reader| Some((reader, reader.find_header(has_all_names)?)))
            .collect();
        prefer(&mut fits, |(_, row)| row.range.start >= self.body.start);
        // A cell of data can contain another separator and a name, as `a|tags|b` under a column `tags` does.
        let is_data = |(reader, row): &(RowReader<'_, '_, '_>, HeadRow<'_>)| {
            fits.iter().filter(|(_, above)| above.range.start < row.range.start).any(|(other_reader, above)| {
                let next_width = || reader.iter_rows(row.range.end).next().map(|next| next.get_width());
                let other_width = other_reader.iter_rows(row.range.start).next().map(|same| same.get_width());
                above.dialect != row.dialect
                    && other_width == Some(above.get_width())
                    && (above.get_width() > 1 || next_width() == Some(1))
            })
        };
        let mut rows: Vec<_> = fits.iter().filter(|fit| !is_data(fit)).map(|(_, row)| row.clone()).collect();
        if rows.iter().any(|row| row.get_width() > 1) {
            rows.retain(|row| row.get_width() > 1);
            return self.choose_unambiguous(rows);
        }
        if !rows.is_empty() {
            return Ok(rows.into_iter().next());
        }

        let mut all_rows = self.iter_readers(syntaxes).flat_map(RowReader::iter_leading_rows);
        if let Some(row) = all_rows.find(has_all_names) {
            let line_count = self.text.count_lines_before(row.range.start);
            return Err(Error::input(format_args!(
                "line {} has the requested names, but a row above it is as wide, so it may be data",
                line_count + 1
            ))
            .with_hint("if line N + 1 is the header, specify `skip_lines` N"));
        }
        let candidates = self
            .iter_readers(syntaxes)
            .flat_map(|reader| reader.iter_candidates().chain(reader.read_header_by_number()));
        let rank = |row: &HeadRow<'_>| {
            (count_known(row), row.count_filled() > 1, Reverse(row.range.start), row.count_filled())
        };
        Ok(candidates.min_by_key(|row| Reverse(rank(row))))
    }

    fn guess_header(&self, syntaxes: &[RowSyntax]) -> Option<HeadRow<'a>> {
        let guess = |reader: RowReader<'_, '_, 'a>| {
            let is_above_same_width = |row: &HeadRow<'_>| {
                let mut next_rows = reader.iter_rows(row.range.end.max(self.body.start)).take(2);
                row.get_width() > 1
                    && next_rows.all(|next| next.get_width() == row.get_width() && !next.has_stray_quotes)
            };
            // Under a header with unnamed columns a row of data is fuller too, but it tends to have a number.
            let choose = |above: HeadRow<'a>, row: HeadRow<'a>| {
                let may_be_data = above.get_width() == row.get_width() && above.count_filled() > 1 && row.has_number();
                let is_fuller = row.dialect.is_some() && row.count_filled() > above.count_filled();
                if is_fuller && !may_be_data && is_above_same_width(&row) { row } else { above }
            };
            let row = reader.iter_candidates().fold(reader.read_header_by_number()?, choose);
            let rank =
                (!row.has_stray_quotes, is_above_same_width(&row), row.get_width() > 1, Reverse(row.range.start));
            Some((Reverse((rank, row.count_filled())), row))
        };
        self.iter_readers(syntaxes).filter_map(guess).min_by_key(|(rank, _)| *rank).map(|(_, row)| row)
    }
}

/// Keeps only the `items` that satisfy `predicate`, if there are any.
fn prefer<T>(items: &mut Vec<T>, predicate: impl Fn(&T) -> bool) {
    if items.iter().any(&predicate) {
        items.retain(predicate);
    }
}

/// Reads the comments and rows of a file in one syntax.
#[derive(Clone, Copy)]
struct RowReader<'p, 't, 'a> {
    preamble: &'p Preamble<'t, 'a>,
    syntax: RowSyntax,
}

impl<'a> RowReader<'_, '_, 'a> {
    /// Iterates over the rows from `start` on that have a filled cell.
    fn iter_rows(self, mut start: usize) -> impl Iterator<Item = HeadRow<'a>> {
        let Preamble { text, body, .. } = self.preamble;
        let rows = std::iter::from_fn(move || {
            text.get_byte(Some(start).filter(|start| *start < body.end)?)?;
            let row = HeadRow::read(text, start, body.end, self.syntax);
            start = row.range.end;
            (start < body.end || row.is_unclosed).then_some(row)
        });
        rows.filter(|row| row.count_filled() > 0 || row.is_unclosed)
    }

    fn read_first_row(self) -> Option<HeadRow<'a>> {
        self.iter_rows(self.preamble.body.start).next()
    }

    /// Iterates over the comments that may be the header, from the last to the first, without their marks.
    fn iter_comments(self) -> impl Iterator<Item = HeadRow<'a>> {
        let Preamble { text, comments, is_pinned, .. } = self.preamble;
        let data_width = self.read_first_row().map(|row| row.get_width());
        let comments = comments.iter().take(if *is_pinned { 1 } else { usize::MAX }).rev();
        comments.map(move |line| HeadRow::read(text, line.start, line.end, self.syntax).strip_mark(data_width))
    }

    /// Iterates over the rows below the comments that are near enough to be the header, without their marks.
    fn iter_leading_rows(self) -> impl Iterator<Item = HeadRow<'a>> {
        let Preamble { comments, body, is_pinned, .. } = self.preamble;
        let row_count = if *is_pinned { usize::from(comments.is_empty()) } else { MAX_TITLE_COUNT + 1 };
        self.iter_rows(body.start).take(row_count).map(move |row| match row.cells[0].starts_with(b"#") {
            true => {
                let data_width = self.iter_rows(row.range.end).next().map(|next| next.get_width());
                row.strip_mark(data_width)
            }
            false => row,
        })
    }

    /// Iterates over the leading rows that have more filled cells than each row above them.
    fn iter_candidates(self) -> impl Iterator<Item = HeadRow<'a>> {
        let mut max_filled_count = 0;
        self.iter_leading_rows().filter(move |row| {
            let previous_max = max_filled_count;
            max_filled_count = row.count_filled().max(previous_max);
            max_filled_count > previous_max
        })
    }

    /// Returns the last candidate that `has_all_names`, or the first in blank-separated text, or else the last comment.
    fn find_header(self, has_all_names: impl Fn(&HeadRow<'a>) -> bool) -> Option<HeadRow<'a>> {
        let mut header = None;
        for row in self.iter_candidates().filter(&has_all_names) {
            if header.insert(row).dialect.is_none() {
                break;
            }
        }
        header.or_else(|| self.iter_comments().find(has_all_names))
    }

    /// Returns a comment that is marked as the header, or else the last comment if it is as wide as the first row, or
    /// else that row.
    fn read_header_by_number(self) -> Option<HeadRow<'a>> {
        let first_row = self.iter_leading_rows().next();
        let fits = |comment: &HeadRow<'_>| first_row.as_ref().is_some_and(|row| row.get_width() == comment.get_width());
        let has_fields_mark = |comment: &HeadRow<'_>| {
            comment.is_marked && self.preamble.text.bytes[comment.range.start + 1].is_ascii_alphabetic()
        };
        let comment = self.iter_comments().find(has_fields_mark).or_else(|| self.iter_comments().next().filter(fits));
        // If every line begins with `#`, those below the first are data.
        comment.or(first_row).or_else(|| self.iter_comments().last())
    }
}
