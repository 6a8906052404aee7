//! The contents of a quoted cell.

use super::lines::BYTE_ORDER_MARK;
use crate::scan::csv::{CsvDialect, CsvState};

/// A cell that starts with a quote, after optional spaces.
#[derive(Clone, Copy, Debug)]
pub(super) struct QuotedCell<'a> {
    dialect: CsvDialect,
    /// The bytes between the quotes, as written.
    pub(super) contents: &'a [u8],
    /// The text after the closing quote, without trailing spaces, or `None` if the quote never closes.
    pub(super) suffix: Option<&'a [u8]>,
}

impl<'a> QuotedCell<'a> {
    /// Returns `None` if `cell` is not quoted.
    pub(super) fn parse(cell: &'a [u8], dialect: CsvDialect) -> Option<QuotedCell<'a>> {
        let cell = cell.strip_prefix(BYTE_ORDER_MARK).unwrap_or(cell);
        let rest =
            cell[cell.iter().position(|&byte| byte != b' ')?..].strip_prefix(b"\"").filter(|_| dialect.has_quoting)?;
        let mut state = CsvState::Quoted;
        let suffix_start = rest.iter().take_while(|&&byte| {
            let is_closed = state == CsvState::AfterQuote && byte != b'"';
            state = if is_closed { state } else { dialect.advance(state, byte) };
            !is_closed
        });
        let (quoted, suffix) = rest.split_at(suffix_start.count());
        Some(match state {
            CsvState::AfterQuote => {
                QuotedCell { dialect, contents: &quoted[..quoted.len() - 1], suffix: Some(suffix.trim_ascii_end()) }
            }
            _ => QuotedCell { dialect, contents: quoted, suffix: None },
        })
    }

    /// Whether the quote closes and nothing follows it.
    pub(super) fn is_well_formed(self) -> bool {
        self.suffix.is_some_and(<[u8]>::is_empty)
    }

    /// Appends the cell's text. `""` is one quote, and the escape byte protects a quote or itself.
    pub(super) fn append_text(self, output: &mut Vec<u8>) {
        let (mut rest, escape) = (self.contents, self.dialect.escape.unwrap_or(b'"'));
        while let Some(index) = memchr::memchr2(b'"', escape, rest) {
            let protects_next = rest.get(index + 1).is_some_and(|&next| next == b'"' || next == escape);
            let kept_index = index + usize::from(protects_next);
            output.extend_from_slice(&rest[..index]);
            output.push(rest[kept_index]);
            rest = &rest[kept_index + 1..];
        }
        output.extend_from_slice(rest);
        output.extend_from_slice(self.suffix.unwrap_or_default());
    }
}
