//! Recognizes a row that repeats the header, even if it is quoted differently or has an extra space in each cell.

use super::row::{HeadRow, read_record};
use crate::format::lines::{BYTE_ORDER_MARK, CTRL_Z, trim_file_marks};
use crate::scan::Span;
use crate::scan::csv::CsvDialect;

/// The bytes that may precede the first name of a repeat: a quote, padding, or the end of a concatenated DOS file.
const LEADING_BYTES: [u8; 4] = [b'"', b' ', b'\t', CTRL_Z];

#[derive(Debug)]
pub(super) struct RepeatMatcher {
    /// The header's dialect, with quoting enabled.
    dialect: Option<CsvDialect>,
    /// Without outer blanks, and without the empty names that end the header.
    names: Vec<Vec<u8>>,
    /// Up to four bytes of the first name, and a mask of them.
    prefix: u32,
    prefix_mask: u32,
    /// The bounds on the length of a repeat: the minimum, and the maximum without and with quotes.
    min_len: u32,
    max_unquoted_len: u32,
    max_quoted_len: u32,
}

impl RepeatMatcher {
    /// Returns `None` for a header of one column, which a row of data may equal. `record_len` is its length as written.
    pub(super) fn new(header: &HeadRow<'_>, record_len: usize) -> Option<RepeatMatcher> {
        let names: Vec<_> = list_names(header).into_iter().map(<[u8]>::to_vec).collect();
        let first_name = names.first().filter(|_| header.get_width() > 1)?;
        let prefix = match header.dialect {
            Some(dialect) if first_name.is_empty() => &[dialect.separator][..],
            // A quote in the name may be doubled in a repeat.
            _ => &first_name[..first_name.iter().take(size_of::<u32>()).take_while(|&&byte| byte != b'"').count()],
        };
        let min_len = names.iter().map(|name| name.len() + 1).sum::<usize>() - 1;
        // A cell may gain a space and two quotes. Columns between blanks may be aligned to any width.
        let get_max_len = |extra_len_per_cell: usize| {
            let max_len = record_len + extra_len_per_cell * header.get_width() + 1 + BYTE_ORDER_MARK.len();
            header.dialect.and_then(|_| u32::try_from(max_len).ok()).unwrap_or(u32::MAX)
        };
        let has_quoting = header.dialect.is_some_and(|dialect| dialect.has_quoting);
        Some(RepeatMatcher {
            dialect: header.dialect.map(|dialect| CsvDialect { has_quoting: true, ..dialect }),
            prefix: load_prefix(prefix),
            prefix_mask: load_prefix(&[u8::MAX; 4][..prefix.len()]),
            min_len: min_len as u32,
            // Where quotes are text, the splitter does not look for them.
            max_unquoted_len: get_max_len(if has_quoting { 1 } else { 3 }),
            max_quoted_len: get_max_len(3),
            names,
        })
    }

    /// Whether any of `records` is a repeat. `has_quotes` may be false if none of them has a quoted cell.
    #[inline]
    pub(super) fn matches_any(&self, text: &[u8], records: &[Span], has_quotes: bool) -> bool {
        let len_range = if has_quotes { self.max_quoted_len } else { self.max_unquoted_len } - self.min_len;
        let has_possible_len = |record: &Span| (record.end - record.start).wrapping_sub(self.min_len) <= len_range;
        // The first pass is vectorized, and the second has one well-predicted branch per record.
        let is_candidate = |record: &&Span| has_possible_len(record) & self.has_prefix(&text[record.start as usize..]);
        records.iter().fold(false, |is_found, record| is_found | has_possible_len(record))
            && records.iter().filter(is_candidate).any(|record| self.matches(record.of(text)))
    }

    /// Whether `text` starts with the first name, or with a byte that may precede it, after an opening quote if it has one.
    #[inline(always)]
    fn has_prefix(&self, text: &[u8]) -> bool {
        let text = &text[usize::from(text.first() == Some(&b'"'))..];
        let word = text.first_chunk().map_or_else(|| load_prefix(text), |bytes| u32::from_le_bytes(*bytes));
        (word & self.prefix_mask == self.prefix) | LEADING_BYTES.contains(&(word as u8))
    }

    /// Whether `record`, which has no terminator, has the header's names.
    #[inline]
    pub(super) fn matches(&self, record: &[u8]) -> bool {
        let is_short_enough = || {
            record.len() <= self.max_unquoted_len as usize
                || record.len() <= self.max_quoted_len as usize && record.contains(&b'"')
        };
        record.len() >= self.min_len as usize
            && self.has_prefix(record)
            && self.may_have_names(trim_file_marks(record))
            && is_short_enough()
            && list_names(&read_record(trim_file_marks(record), self.dialect)) == self.names
    }

    /// A test that needs no allocation: whether `record` and the names are equal but for their punctuation.
    #[inline]
    fn may_have_names(&self, record: &[u8]) -> bool {
        let separator = self.dialect.map(|dialect| dialect.separator);
        let is_text = |byte: &&u8| (byte.is_ascii_alphanumeric() || !byte.is_ascii()) && Some(**byte) != separator;
        record.iter().filter(is_text).eq(self.names.iter().flatten().filter(is_text))
    }
}

fn list_names<'a>(row: &'a HeadRow<'_>) -> Vec<&'a [u8]> {
    let mut names: Vec<_> = row.cells.iter().map(|cell| cell.trim_ascii()).collect();
    while names.pop_if(|name| name.is_empty()).is_some() {}
    names
}

/// Returns the first bytes of `text` in little-endian order, padded with zeros.
#[cold]
fn load_prefix(text: &[u8]) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|index| text.get(index).copied().unwrap_or(0)))
}
