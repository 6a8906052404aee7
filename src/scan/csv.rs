//! The CSV grammar. [`CsvDialect::advance`] defines it, and both record splitting and cell parsing derive from that.
//!
//! A quoted cell may contain a valid CSV file, and one literal quote (`5" nail`) defeats counting quotes, so the state
//! at an offset can depend on every earlier byte. The effect of a chunk of bytes on the state is a [`CsvTransition`].
//! Transitions compose, and most chunks end in the same state from any start, which makes earlier bytes irrelevant.

use memchr::{memchr, memchr2, memrchr};

/// How rows are divided into cells. Outside quotes, both LF and CR end a row.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct CsvDialect {
    /// The byte between two cells.
    pub separator: u8,
    /// Whether a cell may be enclosed in double quotes.
    pub has_quoting: bool,
    /// A byte that protects the next one inside quotes, as in `\"`. A doubled quote is accepted in any case.
    pub escape: Option<u8>,
    /// Whether batches may end after a CR, as they must in a file that has no LF. Otherwise they end only after an LF.
    pub splits_at_cr: bool,
}

/// The parser's state between two bytes.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum CsvState {
    /// At the start of a cell, or in padding there. A quote opens a quoted cell.
    CellStart,
    /// In a cell and outside quotes. A quote is text.
    Unquoted,
    /// Inside quotes.
    Quoted,
    /// Inside quotes, after the escape byte.
    Escaped,
    /// After a quote that closes the cell, unless another quote follows.
    AfterQuote,
}

impl CsvState {
    pub(crate) const ALL: [CsvState; 5] =
        [CsvState::CellStart, CsvState::Unquoted, CsvState::Quoted, CsvState::Escaped, CsvState::AfterQuote];

    #[inline]
    pub(crate) fn is_quoted(self) -> bool {
        matches!(self, CsvState::Quoted | CsvState::Escaped)
    }
}

impl CsvDialect {
    /// RFC 4180 with the given `separator`.
    pub const fn new(separator: u8) -> CsvDialect {
        CsvDialect { separator, has_quoting: true, escape: None, splits_at_cr: false }
    }

    /// Returns the state after `byte`.
    #[inline]
    pub(crate) fn advance(self, state: CsvState, byte: u8) -> CsvState {
        use CsvState::*;
        match state {
            Quoted if byte == b'"' => AfterQuote,
            Quoted if Some(byte) == self.escape => Escaped,
            Quoted | Escaped => Quoted,
            _ if self.is_boundary(byte) => CellStart,
            CellStart | AfterQuote if byte == b'"' && self.has_quoting => Quoted,
            CellStart if self.is_padding(byte) => CellStart,
            _ => Unquoted,
        }
    }

    /// Whether `byte` ends a cell when it is outside quotes.
    #[inline]
    pub(crate) fn is_boundary(self, byte: u8) -> bool {
        byte == self.separator || byte == b'\n' || byte == b'\r'
    }

    /// Whether `byte` may precede an opening quote: a space, or a byte of a byte-order mark.
    #[inline]
    fn is_padding(self, byte: u8) -> bool {
        matches!(byte, b' ' | 0xEF | 0xBB | 0xBF) && byte != self.separator
    }

    /// Returns the state after `bytes`, which are outside quotes and do not end in a closing quote.
    #[inline]
    pub(crate) fn advance_unquoted(self, state: CsvState, bytes: &[u8]) -> CsvState {
        match bytes.iter().rfind(|&&byte| !self.is_padding(byte)) {
            Some(&byte) if self.is_boundary(byte) => CsvState::CellStart,
            None if bytes.is_empty() || state == CsvState::CellStart => state,
            _ => CsvState::Unquoted,
        }
    }

    /// Advances `state` past the first row terminator at which a batch may end, and returns the index after it. If
    /// there is none, advances `state` past all of `bytes`.
    pub(crate) fn find_row_end(self, state: &mut CsvState, bytes: &[u8]) -> Option<usize> {
        let terminator = if self.splits_at_cr { b'\r' } else { b'\n' };
        let mut offset = 0;
        loop {
            let rest = &bytes[offset..];
            offset += match *state {
                CsvState::Escaped => 0,
                CsvState::Quoted => memchr2(b'"', self.escape.unwrap_or(b'"'), rest)?,
                _ => {
                    let len = memchr::memchr3(b'"', b'\n', terminator, rest).unwrap_or(rest.len());
                    *state = self.advance_unquoted(*state, &rest[..len]);
                    len
                }
            };
            let byte = *bytes.get(offset)?;
            (*state, offset) = (self.advance(*state, byte), offset + 1);
            if byte != b'"' && *state == CsvState::CellStart {
                return Some(offset);
            }
        }
    }

    fn advance_all(self, state: CsvState, bytes: &[u8]) -> CsvState {
        bytes.iter().fold(state, |state, &byte| self.advance(state, byte))
    }
}

/// The state after a chunk of bytes, for each state before it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct CsvTransition {
    end_states: [CsvState; CsvState::ALL.len()],
    has_quotes: bool,
}

impl CsvTransition {
    /// Computes the transition of `bytes`, reading them from the end and only as far back as matters.
    pub(crate) fn compute(bytes: &[u8], dialect: CsvDialect) -> CsvTransition {
        // After any other byte, the state depends only on whether that byte is inside quotes.
        let needs_context = |&byte: &u8| byte == b'"' || Some(byte) == dialect.escape || dialect.is_padding(byte);
        let head_len = bytes.iter().position(|byte| !needs_context(byte)).map_or(bytes.len(), |index| index + 1);
        let tail_len = bytes[head_len..].iter().rev().take_while(|byte| needs_context(byte)).count();
        let body_end = bytes.len() - tail_len;

        // Whether the body ends inside quotes, if the unread part `..offset` ends outside or inside them.
        let mut ends_quoted = [false, true];
        let mut offset = body_end;
        // A forward search is faster, so it is used to rule quotes out.
        let first_quote = memchr(b'"', bytes).unwrap_or(bytes.len());
        while ends_quoted[0] != ends_quoted[1]
            && offset > first_quote.max(head_len)
            && let Some(index) = memrchr(b'"', &bytes[head_len..offset])
        {
            // The group is the run of such bytes around the quote, with one other byte on either side.
            let quote = head_len + index;
            let group_start = quote - bytes[..quote].iter().rev().take_while(|byte| needs_context(byte)).count();
            let group_end = quote + bytes[quote..].iter().take_while(|byte| needs_context(byte)).count();
            let group = &bytes[group_start - 1..=group_end];
            ends_quoted = [CsvState::Unquoted, CsvState::Quoted]
                .map(|state| ends_quoted[usize::from(dialect.advance_all(state, group).is_quoted())]);
            offset = group_start;
        }

        let find_end_state = |state| {
            let state = dialect.advance_all(state, &bytes[..head_len]);
            if body_end == head_len {
                return dialect.advance_all(state, &bytes[body_end..]);
            }
            let is_quoted = ends_quoted[usize::from(state.is_quoted())];
            dialect.advance_all(if is_quoted { CsvState::Quoted } else { CsvState::Unquoted }, &bytes[body_end - 1..])
        };
        CsvTransition { end_states: CsvState::ALL.map(find_end_state), has_quotes: first_quote < bytes.len() }
    }

    pub(crate) fn apply(self, start_state: CsvState) -> CsvState {
        self.end_states[start_state as usize]
    }

    /// Returns the transition of this chunk followed by the chunk of `next`.
    pub(crate) fn compose(self, next: CsvTransition) -> CsvTransition {
        let end_states = self.end_states.map(|state| next.apply(state));
        CsvTransition { end_states, has_quotes: self.has_quotes || next.has_quotes }
    }

    /// Whether the end state is independent of the start state.
    pub(crate) fn is_constant(self) -> bool {
        self.end_states.iter().all(|&state| state == self.end_states[0])
    }

    pub(crate) fn has_quotes(self) -> bool {
        self.has_quotes
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::fuzz::{check_property, choose_one, concat_random_tokens};

    #[test]
    fn any_split_offset_yields_the_state_and_row_end_of_a_serial_scan() {
        let tokens = ["\"", "\"", "\"\"", ";", ";\"", "\n", "\n", "\r", "a", " ", " ", "\\", "\u{feff}"];
        let generate = |rng: &mut Rng| concat_random_tokens(rng, &tokens, 40).into();
        check_property(1000, generate, |rng, text| {
            let dialect = CsvDialect {
                separator: choose_one(rng, b";;; "),
                has_quoting: rng.u8(..8) > 0,
                escape: rng.bool().then_some(b'\\'),
                splits_at_cr: rng.bool(),
            };
            let get_state = |offset| dialect.advance_all(CsvState::CellStart, &text[..offset]);
            let is_row_end = |end: usize| {
                (text[end - 1] == b'\n' || dialect.splits_at_cr && text[end - 1] == b'\r')
                    && !get_state(end).is_quoted()
            };
            for offset in 0..=text.len().min(200) {
                let (left, right) = text[..offset].split_at(rng.usize(..=offset));
                let transition = CsvTransition::compute(left, dialect).compose(CsvTransition::compute(right, dialect));
                assert_eq!(transition.has_quotes(), text[..offset].contains(&b'"'));
                let mut state = transition.apply(CsvState::CellStart);
                assert_eq!(state, get_state(offset), "{dialect:?} at {offset}");

                let (left, right) = text[offset..].split_at(rng.usize(..=text.len() - offset));
                let len = dialect.find_row_end(&mut state, left);
                let len = len.or_else(|| Some(left.len() + dialect.find_row_end(&mut state, right)?));
                assert_eq!(len.map(|len| offset + len), (offset + 1..=text.len()).find(|&end| is_row_end(end)));
            }
        });
    }
}
