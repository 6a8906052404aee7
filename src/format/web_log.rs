//! Web server logs.
//!
//! A number counts blank-separated fields, where `"..."` and `[...]` are one field. A name is located from the line's
//! first `[time] "request"` pair, so that a virtual host or a list of proxies before it shifts nothing.

use std::net::IpAddr;

use super::bits::{clear_lowest_bit, find_any, find_unescaped, mask_low_bits};
use super::blanks::{BLANKS, split_words};
use super::column_batch::{Column, ColumnBatch, ColumnSelectors};
use super::field::Field;
use super::lines::is_blank;
use crate::scan::simd::{Kernel, Portable, Simd, SimdLevel};
use crate::scan::{Span, runs};
use crate::{Error, Result};

/// A field of a log line.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) enum LogField {
    /// The field with this index, from 0.
    Index(usize),
    Vhost,
    Ip,
    Ident,
    User,
    Time,
    Request,
    Method,
    Path,
    Status,
    Bytes,
    Referer,
    Agent,
}

impl LogField {
    pub(super) const NAMES: [(&str, LogField); 12] = [
        ("vhost", LogField::Vhost),
        ("ip", LogField::Ip),
        ("ident", LogField::Ident),
        ("user", LogField::User),
        ("time", LogField::Time),
        ("request", LogField::Request),
        ("method", LogField::Method),
        ("path", LogField::Path),
        ("status", LogField::Status),
        ("bytes", LogField::Bytes),
        ("referer", LogField::Referer),
        ("agent", LogField::Agent),
    ];

    pub(super) fn resolve(field: &Field) -> Result<LogField> {
        let named = LogField::NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(field.name().trim()));
        field.get_index().map(LogField::Index).or(named.map(|&(_, log_field)| log_field)).ok_or_else(|| {
            let names = LogField::NAMES.map(|(name, _)| name).join(", ");
            Error::setting(format_args!("a log has no field {}; its fields are {names}", field.format_label()))
        })
    }
}

/// Whether `line` is a line of a web log.
pub(super) fn is_log_line(line: &[u8]) -> bool {
    let mut parsed_lines = Vec::new();
    parse_lines(Portable, line, &[Span::new(0, line.len())], &mut parsed_lines);
    parsed_lines[0].is_valid()
}

#[derive(Clone, Debug)]
pub(super) struct LogSplitter {
    indexed_columns: ColumnSelectors<usize>,
    named_columns: ColumnSelectors<LogField>,
    parsed_lines: Vec<LogLine>,
    /// The fields of the current line.
    fields: Vec<Span>,
    /// The offsets at which the words before its time start and end.
    word_edges: Vec<u32>,
}

impl LogSplitter {
    pub(super) fn new(selectors: ColumnSelectors<LogField>) -> LogSplitter {
        let (mut indexed_columns, mut named_columns) = (Vec::new(), Vec::new());
        for (column_index, field) in selectors {
            match field {
                LogField::Index(index) => indexed_columns.push((column_index, index)),
                _ => named_columns.push((column_index, field)),
            }
        }
        LogSplitter {
            indexed_columns,
            named_columns,
            parsed_lines: Vec::new(),
            fields: Vec::new(),
            word_edges: Vec::new(),
        }
    }

    pub(super) fn split(&mut self, text: &[u8], lines: &[Span], rows: &mut ColumnBatch) {
        SimdLevel::get_active().run(SplitLogLines { splitter: self, text, lines, rows });
    }
}

struct SplitLogLines<'a> {
    splitter: &'a mut LogSplitter,
    text: &'a [u8],
    lines: &'a [Span],
    rows: &'a mut ColumnBatch,
}

impl Kernel for SplitLogLines<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let SplitLogLines { splitter, text, lines, rows } = self;
        let LogSplitter { indexed_columns, named_columns, parsed_lines, fields, word_edges } = splitter;
        if named_columns.is_empty() {
            rows.records.extend(lines.iter().filter(|line| !is_blank(line.of(text))));
        } else {
            parse_lines(simd, text, lines, parsed_lines);
            if parsed_lines.iter().any(|parsed_line| !parsed_line.is_valid()) {
                let invalid_lines =
                    parsed_lines.extract_if(.., |parsed_line| !parsed_line.is_valid()).map(|invalid| invalid.line);
                rows.malformed.extend(
                    invalid_lines.filter(|line| !is_blank(line.of(text))).map(|line| (line, build_layout_error())),
                );
            }
            rows.records.extend(parsed_lines.iter().map(|parsed_line| parsed_line.line));
        }
        for &(column_index, field) in named_columns.iter() {
            fill_named_column(simd, text, parsed_lines, field, word_edges, &mut rows.columns[column_index]);
        }
        let Some(last_index) = indexed_columns.iter().map(|&(_, index)| index).max() else { return };
        for &line in &rows.records {
            fields.clear();
            let mut rest = line;
            while fields.len() <= last_index
                && let Some((field, _)) = take_field(simd, text, &mut rest)
            {
                fields.push(field);
            }
            for &(column_index, index) in indexed_columns.iter() {
                rows.columns[column_index].push(fields.get(index).copied());
            }
        }
    }
}

#[cold]
fn build_layout_error() -> Error {
    Error::input("not a web log line: expected CLIENT ... [TIME] \"REQUEST\" STATUS BYTES")
        .with_hint("select fields by number or with `regex`, or skip such lines with `skip_bad`")
}

/// Removes the first field from `rest`. Returns it without its quotes or brackets, and its first byte.
#[inline(always)]
fn take_field<S: Simd>(simd: S, text: &[u8], rest: &mut Span) -> Option<(Span, u8)> {
    let end = rest.end as usize;
    let start = rest.start as usize + rest.of(text).iter().position(|byte| !BLANKS.contains(byte))?;
    let field = match text[start] {
        b'"' => Span::new(start + 1, find_unescaped(simd, text, start + 1, end, b'"')),
        b'[' => Span::new(start + 1, find_unescaped(simd, text, start + 1, end, b']')),
        _ => Span::new(start, find_any(simd, text, start, end, BLANKS)),
    };
    rest.start = rest.end.min(field.end + 1);
    Some((field, text[start]))
}

/// A line, and the fields that every line must have.
#[derive(Clone, Copy, Debug, Default)]
struct LogLine {
    line: Span,
    time: Span,
    request: Span,
    status: Span,
    bytes: Span,
}

impl LogLine {
    #[inline(always)]
    fn is_valid(&self) -> bool {
        !self.bytes.is_empty()
    }
}

/// Sets `parsed_lines` to one item for each of `lines`.
///
/// Each search in a line depends on the previous one. With one short loop for each, the CPU overlaps several lines.
#[inline(always)]
fn parse_lines<S: Simd>(simd: S, text: &[u8], lines: &[Span], parsed_lines: &mut Vec<LogLine>) {
    parsed_lines.resize(lines.len(), LogLine::default());
    for (parsed, &line) in parsed_lines.iter_mut().zip(lines) {
        // Without the pair, the request starts at the end of the line, so no status follows it.
        let (time, request_start) = find_time_and_request(simd, text, line).unwrap_or((line, line.end as usize));
        (parsed.line, parsed.time, parsed.request.start) = (line, time, request_start as u32);
    }
    for LogLine { line, request, .. } in parsed_lines.iter_mut() {
        request.end = find_request_end(simd, text, request.start as usize, line.end as usize) as u32;
    }
    for LogLine { line, request, status, bytes, .. } in parsed_lines.iter_mut() {
        let rest = Span { start: line.end.min(request.end + 1), end: line.end };
        (*status, *bytes) = find_status_and_bytes(simd, text, rest).unwrap_or_default();
    }
}

/// Finds the first `[...] "` of `line`, if a word precedes it. Returns the time, and the offset after the quote.
#[inline(always)]
fn find_time_and_request<S: Simd>(simd: S, text: &[u8], line: Span) -> Option<(Span, usize)> {
    let start = line.start as usize;
    let block = runs::load_block(simd, text, start);
    let (open_brackets, close) = (simd.equal(block, b'['), simd.equal(block, b']').trailing_zeros());
    let has_one_pair = close < 64 && (open_brackets & mask_low_bits(close as usize)).count_ones() == 1;
    let (time, request_start) = match line.of(text).get(close as usize..) {
        Some([b']', b' ', b'"', ..]) if has_one_pair => {
            let time = Span { start: line.start + open_brackets.trailing_zeros() + 1, end: line.start + close };
            (time, time.end as usize + 3)
        }
        _ => search_time_and_request(text, line)?,
    };
    (!is_blank(&text[start..time.start as usize - 1])).then_some((time, request_start))
}

/// Returns the offset of the quote that closes the request at `start`, or `end`.
#[inline(always)]
fn find_request_end<S: Simd>(simd: S, text: &[u8], start: usize, end: usize) -> usize {
    // Requests are often longer than one block, and searching two at once avoids an unpredictable branch.
    if let Some([first, second]) = text[start..].as_chunks().0.first_chunk() {
        let (first, second) = (simd.equal_any(simd.load(first), *b"\"\\"), simd.equal_any(simd.load(second), *b"\"\\"));
        let offset = start + (u128::from(first) | u128::from(second) << 64).trailing_zeros() as usize;
        if offset < end && text[offset] == b'"' {
            return offset;
        }
    }
    find_unescaped(simd, text, start, end, b'"')
}

/// Returns the first two words of `rest`, if each is digits or a lone dash.
#[inline(always)]
fn find_status_and_bytes<S: Simd>(simd: S, text: &[u8], rest: Span) -> Option<(Span, Span)> {
    let block = runs::load_block(simd, text, rest.start as usize);
    let filled = !simd.equal_any(block, BLANKS) & mask_low_bits(rest.len());
    let (starts, ends) = (filled & !(filled << 1), !filled & filled << 1);
    let valid = simd.within(block, b'0', b'9') | simd.equal(block, b'-') & starts & ends >> 1;
    let get_word = |starts: u64, ends: u64| Span {
        start: rest.start + starts.trailing_zeros(),
        end: rest.start + ends.trailing_zeros(),
    };
    let bytes_end = clear_lowest_bit(ends).trailing_zeros();
    (bytes_end < 64 && (filled & !valid).trailing_zeros() >= bytes_end)
        .then(|| (get_word(starts, ends), get_word(clear_lowest_bit(starts), clear_lowest_bit(ends))))
}

/// Finds the first `[...]` that blanks and a quote follow. Returns its contents, and the offset after the quote.
fn search_time_and_request(text: &[u8], line: Span) -> Option<(Span, usize)> {
    let (start, bytes) = (line.start as usize, line.of(text));
    let mut open = None;
    for index in memchr::memchr2_iter(b'[', b']', bytes) {
        if bytes[index] == b'[' {
            open = Some(index);
        } else if let Some(open) = open {
            let blank_count = bytes[index + 1..].iter().position(|byte| !BLANKS.contains(byte))?;
            if blank_count > 0 && bytes[index + 1 + blank_count] == b'"' {
                return Some((Span::new(start + open + 1, start + index), start + index + blank_count + 2));
            }
        }
    }
    None
}

#[inline(always)]
fn fill_named_column<S: Simd>(
    simd: S,
    text: &[u8],
    lines: &[LogLine],
    field: LogField,
    word_edges: &mut Vec<u32>,
    column: &mut Column,
) {
    match field {
        LogField::Time => column.extend(lines.iter().map(|line| line.time)),
        LogField::Request => column.extend(lines.iter().map(|line| line.request)),
        LogField::Status => column.extend(lines.iter().map(|line| line.status)),
        LogField::Bytes => column.extend(lines.iter().map(|line| line.bytes)),
        LogField::Method | LogField::Path => {
            for line in lines {
                let (method, path) = split_request(simd, text, line.request);
                let cell = if field == LogField::Method { method } else { path };
                column.push(Some(cell).filter(|cell| !cell.is_empty()));
            }
        }
        LogField::Referer | LogField::Agent => {
            for line in lines {
                let mut rest = Span { start: line.bytes.end, end: line.line.end };
                let mut cell = take_field(simd, text, &mut rest);
                if field == LogField::Agent {
                    // After any other field than a referer, the next quoted one is not the agent.
                    let has_referer = cell.is_some_and(|(referer, opener)| opener == b'"' || referer.of(text) == b"-");
                    cell = if has_referer { take_field(simd, text, &mut rest) } else { None };
                }
                column.push(cell.filter(|&(_, opener)| opener == b'"').map(|(cell, _)| cell));
            }
        }
        LogField::Vhost | LogField::Ip | LogField::Ident | LogField::User => {
            for line in lines {
                let prefix = Span { start: line.line.start, end: line.time.start - 1 };
                let first_word_end = find_any(simd, text, prefix.start as usize, prefix.end as usize, *b" \t,\"");
                if field == LogField::Ip
                    && text[first_word_end..prefix.end as usize] == *b" - - "
                    && first_word_end > prefix.start as usize
                {
                    column.push(Some(Span { start: prefix.start, end: first_word_end as u32 }));
                    continue;
                }
                let words = split_words(simd, text, prefix, usize::MAX, word_edges);
                column.push(find_client_field(text, words, field));
            }
        }
        LogField::Index(_) => unreachable!("an index is not a name"),
    }
}

/// Returns the first word of `request`, and the rest without a final `HTTP/...`. Either may be empty.
#[inline(always)]
fn split_request<S: Simd>(simd: S, text: &[u8], request: Span) -> (Span, Span) {
    let (start, end) = (request.start as usize, request.end as usize);
    let method_end = find_any(simd, text, start, end, BLANKS);
    if let [_, path @ .., b' ', b'H', b'T', b'T', b'P', b'/', major, b'.', minor] = &text[method_end..end]
        && let (Some(&first), Some(&last)) = (path.first(), path.last())
        && method_end > start
        && first.min(last).min(*major).min(*minor) > b' '
    {
        return (Span::new(start, method_end), Span::new(method_end + 1, method_end + 1 + path.len()));
    }
    split_irregular_request(text, request)
}

fn split_irregular_request(text: &[u8], request: Span) -> (Span, Span) {
    let trim = |span: Span| {
        let start = span.start + span.of(text).iter().take_while(|byte| BLANKS.contains(byte)).count() as u32;
        let blank_count = text[start as usize..span.end as usize].iter().rev().take_while(|byte| BLANKS.contains(byte));
        Span { start, end: span.end - blank_count.count() as u32 }
    };
    let request = trim(request);
    let method_end = request.start + request.of(text).iter().take_while(|byte| !BLANKS.contains(byte)).count() as u32;
    let mut path = Span { start: method_end, end: request.end };
    if let Some(index) = path.of(text).iter().rposition(|byte| BLANKS.contains(byte))
        && path.of(text)[index + 1..].starts_with(b"HTTP/")
    {
        path.end = path.start + index as u32;
    }
    (Span { start: request.start, end: method_end }, trim(path))
}

/// Finds the virtual host, the address, the ident or the user among the `words` before the time.
fn find_client_field(text: &[u8], words: &[Span], field: LogField) -> Option<Span> {
    // A list of proxies has commas, and may be quoted.
    let parse_address = |word: &Span| {
        let unprefixed = str::from_utf8(word.of(text)).ok()?.trim_start_matches('"');
        let address = unprefixed.trim_end_matches([',', '"']);
        let start = word.end as usize - unprefixed.len();
        address.parse::<IpAddr>().ok().map(|_| Span::new(start, start + address.len()))
    };
    let join_words = |words: &[Span]| Some(Span { start: words.first()?.start, end: words.last()?.end });
    let address = words.iter().enumerate().find_map(|(index, word)| Some((index, parse_address(word)?)));
    let (ip_index, ip) = address.unwrap_or((0, *words.first()?));
    let continues_list = |pair: &&[Span; 2]| pair[0].of(text).ends_with(b",") || parse_address(&pair[1]).is_some();
    let get_ident_index = || ip_index + 1 + words[ip_index..].array_windows().take_while(continues_list).count();
    match field {
        LogField::Vhost => join_words(&words[..ip_index]),
        LogField::Ident => words.get(get_ident_index()).copied(),
        LogField::User => join_words(words.get(get_ident_index() + 1..)?),
        _ => Some(ip),
    }
}
