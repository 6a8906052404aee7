//! logfmt: `key=value` pairs between blanks. A quoted value is escaped as in JSON, and a bare key has an empty value.

use std::ops::Range;

use super::bits::{find_any, find_unescaped, iter_set_bits, mask_low_bits};
use super::blanks::BLANKS;
use super::column_batch::{ColumnBatch, ColumnSelectors};
use super::field::Field;
use super::lines::is_blank;
use super::unescape::unescape_columns;
use crate::scan::simd::{Kernel, Simd, SimdLevel};
use crate::scan::{Span, runs};
use crate::{Error, Result};

/// Returns the key that `field` names.
pub(super) fn resolve_key(field: &Field) -> Result<Vec<u8>> {
    match field.get_index() {
        None => Ok(field.name().into()),
        Some(_) => {
            Err(Error::setting(format_args!("logfmt fields have no numbers; for the key {field}, write '\"{field}\"'")))
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct LogfmtSplitter {
    /// Sorted by the length of the key, and then by the key.
    selectors: ColumnSelectors<Vec<u8>>,
    /// Whether a selector's key starts with each byte.
    is_first_byte: Box<[bool; 256]>,
    /// The value of each selector in the current line. Between lines they are `None`.
    values: Vec<Option<Span>>,
}

impl LogfmtSplitter {
    pub(super) fn new(mut selectors: ColumnSelectors<Vec<u8>>) -> LogfmtSplitter {
        selectors.sort_by(|(_, a), (_, b)| (a.len(), a).cmp(&(b.len(), b)));
        let mut is_first_byte = Box::new([false; 256]);
        selectors.iter().filter_map(|(_, key)| key.first()).for_each(|&byte| is_first_byte[usize::from(byte)] = true);
        LogfmtSplitter { values: vec![None; selectors.len()], is_first_byte, selectors }
    }

    pub(super) fn split(&mut self, text: &[u8], lines: &[Span], rows: &mut ColumnBatch) {
        SimdLevel::get_active().run(SplitPairs { splitter: self, text, lines, rows });
        unescape_columns(text, rows);
    }
}

struct SplitPairs<'a> {
    splitter: &'a mut LogfmtSplitter,
    text: &'a [u8],
    lines: &'a [Span],
    rows: &'a mut ColumnBatch,
}

impl Kernel for SplitPairs<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let SplitPairs { splitter: LogfmtSplitter { selectors, is_first_byte, values }, text, lines, rows } = self;
        for &line in lines.iter().filter(|line| !is_blank(line.of(text))) {
            let is_valid = for_each_pair(
                simd,
                text,
                line,
                |byte| is_first_byte[usize::from(byte)],
                |key, value| {
                    let position = selectors
                        .binary_search_by(|(_, name)| name.len().cmp(&key.len()).then_with(|| name[..].cmp(key)));
                    if let Ok(index) = position {
                        values[index] = Some(value);
                    }
                },
            );
            if !is_valid {
                values.fill(None);
                rows.malformed.push((line, Error::input("a quoted logfmt value is never closed")));
                continue;
            }
            rows.records.push(line);
            for (&(column_index, _), value) in selectors.iter().zip(&mut *values) {
                let (column, value) = (&mut rows.columns[column_index], value.take());
                // Only a quoted value has escapes.
                if let Some(Span { start, end }) = value.filter(|value| text[value.start as usize - 1] == b'"') {
                    column.has_escapes |= find_any(simd, text, start as usize, end as usize, *b"\\") < end as usize;
                }
                column.push(value);
            }
        }
    }
}

/// Calls `callback` with each key of `line` whose first byte passes `is_requested`, and its value without quotes.
/// Returns false if a quote is never closed.
#[inline(always)]
pub(super) fn for_each_pair<S: Simd>(
    simd: S,
    text: &[u8],
    line: Span,
    is_requested: impl Fn(u8) -> bool,
    mut callback: impl FnMut(&[u8], Span),
) -> bool {
    let (mut offset, end) = (line.start as usize, line.end as usize);
    while offset < end {
        let block = PairBlock::new(simd, text, offset..end);
        let first_quote = block.quotes.trailing_zeros() as usize;
        let starts = !block.blanks & (block.blanks << 1 | 1) & mask_low_bits((end - offset).min(first_quote + 1));
        let is_last_block = end - offset <= first_quote;
        offset += 64;
        for bit in iter_set_bits(starts) {
            // Only the last of these pairs can have a quote or extend past the block, so it determines the next block.
            let (start, ends_block) = (block.range.start + bit, !is_last_block && starts >> bit == 1);
            let is_key_requested = is_requested(text[start]);
            if !is_key_requested && !ends_block {
                continue;
            }
            let Some((key_end, value)) = block.split_pair(start) else { return false };
            if is_key_requested && key_end > start {
                callback(&text[start..key_end], value);
            }
            if ends_block {
                offset = value.end as usize + 1;
            }
        }
    }
    true
}

/// The rest of a line, with masks of the special bytes among its first 64.
struct PairBlock<'a, S> {
    simd: S,
    text: &'a [u8],
    range: Range<usize>,
    blanks: u64,
    equals: u64,
    quotes: u64,
    backslashes: u64,
}

impl<'a, S: Simd> PairBlock<'a, S> {
    #[inline(always)]
    fn new(simd: S, text: &'a [u8], range: Range<usize>) -> Self {
        let block = runs::load_block(simd, text, range.start);
        let (blanks, equals) = (simd.equal_any(block, BLANKS), simd.equal_any(block, *b"="));
        let (quotes, backslashes) = (simd.equal_any(block, *b"\""), simd.equal_any(block, *b"\\"));
        PairBlock { simd, text, range, blanks, equals, quotes, backslashes }
    }

    /// Like [`find_any`] from `offset` to the end of the line. `mask` must have the block's occurrences of `bytes`.
    #[inline(always)]
    fn find_byte<const N: usize>(&self, offset: usize, mask: u64, bytes: [u8; N]) -> usize {
        match mask.unbounded_shr((offset - self.range.start) as u32) {
            0 => find_any(self.simd, self.text, offset, self.range.end, bytes),
            matches => self.range.end.min(offset + matches.trailing_zeros() as usize),
        }
    }

    /// Returns the end of the key and the value of the pair at `start`, or `None` if its quote is never closed.
    #[inline(always)]
    fn split_pair(&self, start: usize) -> Option<(usize, Span)> {
        let line = &self.text[..self.range.end];
        // Quoted text without a key is skipped whole, so that it cannot supply a pair.
        let key_end = match line[start] {
            b'"' => start,
            _ => self.find_byte(start, self.blanks | self.equals, [BLANKS[0], BLANKS[1], b'=']),
        };
        let value_start = key_end + usize::from(line.get(key_end) == Some(&b'='));
        if line.get(value_start) != Some(&b'"') {
            return Some((key_end, Span::new(value_start, self.find_byte(start, self.blanks, BLANKS))));
        }
        let mut value_end = self.find_byte(value_start + 1, self.quotes | self.backslashes, *b"\"\\");
        if *line.get(value_end)? != b'"' {
            value_end = find_unescaped(self.simd, self.text, value_end, line.len(), b'"');
        }
        (value_end < line.len()).then_some((key_end, Span::new(value_start + 1, value_end)))
    }
}
