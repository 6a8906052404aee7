//! Finds where records end.

use std::ops::Range;

use super::layout::{FooterRule, Records};
use crate::scan::WordRule;
use crate::scan::csv::{CsvState, CsvTransition};

/// Scans forward from one record's end to the next, over any number of slices.
#[derive(Clone, Copy)]
pub(super) struct RecordEndScanner {
    records: Records,
    pub(super) csv_state: CsvState,
    /// For words, the last bytes that were scanned.
    word_context: [u8; WordRule::CONTEXT_LEN],
}

impl RecordEndScanner {
    /// Creates a scanner at the start of a record.
    pub(super) fn new(records: Records) -> RecordEndScanner {
        RecordEndScanner { records, csv_state: CsvState::CellStart, word_context: [b' '; WordRule::CONTEXT_LEN] }
    }

    /// Advances past `bytes` without looking for record ends.
    pub(super) fn skip_bytes(mut self, bytes: &[u8]) -> RecordEndScanner {
        if let Records::Csv(dialect) = self.records {
            self.csv_state = CsvTransition::compute(bytes, dialect).apply(self.csv_state);
        }
        bytes[bytes.len().saturating_sub(WordRule::CONTEXT_LEN)..]
            .iter()
            .for_each(|&byte| self.push_word_context(byte));
        self
    }

    /// Advances past the first record end in `bytes` and returns the index after it, or else advances past them all.
    pub(super) fn find_first_end(&mut self, bytes: &[u8]) -> Option<usize> {
        match self.records {
            Records::Lines => Some(memchr::memchr(b'\n', bytes)? + 1),
            Records::Words => self.find_word_end(WordRule::Whitespace, bytes),
            Records::WordsBy(rule) => self.find_word_end(rule, bytes),
            Records::Csv(dialect) => dialect.find_row_end(&mut self.csv_state, bytes),
            Records::Bytes => (!bytes.is_empty()).then_some(1),
        }
    }

    #[inline]
    fn find_word_end(&mut self, rule: WordRule, bytes: &[u8]) -> Option<usize> {
        let ends_word = |&byte: &u8| {
            self.push_word_context(byte);
            rule.is_boundary_after(self.word_context)
        };
        Some(bytes.iter().position(ends_word)? + 1)
    }

    #[inline]
    fn push_word_context(&mut self, byte: u8) {
        self.word_context = (u64::from_be_bytes(self.word_context) << 8 | u64::from(byte)).to_be_bytes();
    }

    /// Advances past `bytes`, and returns the index after the last record end in them.
    pub(super) fn find_last_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let initial = *self;
        let mut tail_len = 256;
        loop {
            let tail_start = bytes.len().saturating_sub(tail_len);
            *self = initial.skip_bytes(&bytes[..tail_start]);
            let mut end = tail_start;
            while let Some(len) = self.find_first_end(&bytes[end..]) {
                end += len;
            }
            if end > tail_start || tail_start == 0 {
                return (end > tail_start).then_some(end);
            }
            tail_len *= 16;
        }
    }
}

impl FooterRule {
    /// Whether `byte` may occur in the blank rows after a footer.
    pub(super) fn is_filler(self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b'"' | 0x1A | 0) || Some(byte) == self.separator
    }

    /// Returns the last record of `text` that is not blank, without its terminator, if it may be a footer.
    /// `text` is whole `records`.
    pub(crate) fn find_candidate(self, records: Records, text: &[u8]) -> Option<Range<usize>> {
        let last_filled = text.iter().rposition(|&byte| !self.is_filler(byte))?;
        let terminator = if matches!(records, Records::Csv(dialect) if dialect.splits_at_cr) { b'\r' } else { b'\n' };
        let mut start = memchr::memrchr2(b'\n', terminator, &text[..last_filled]).map_or(0, |index| index + 1);
        // With no quote after it, that line break cannot be inside a cell.
        if matches!(records, Records::Csv(_)) && memchr::memchr(b'"', &text[start..]).is_some() {
            start = RecordEndScanner::new(records).find_last_end(&text[..last_filled]).unwrap_or(0);
        }
        let len = RecordEndScanner::new(records).find_first_end(&text[start..]).unwrap_or(text.len() - start);
        let terminator_len = text[start..start + len].iter().rev().take_while(|byte| b"\r\n".contains(byte)).count();
        Some(start..start + len - terminator_len).filter(|range| (self.may_be_footer)(&text[range.clone()]))
    }
}
