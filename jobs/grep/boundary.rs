//! The constraints of `-w` and `-x`, both as regex assertions and as a check of a literal match.

use std::ops::Range;

use regex_automata::util::look::{self, LookMatcher};
use regex_syntax::hir::{Hir, Look};

use super::hir::build_look_alternation;

/// What must surround a match.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum MatchBoundary {
    /// Anything.
    #[default]
    None,
    /// No letter, digit or underscore on either side.
    Word,
    /// The start and the end of the line.
    Line,
}

impl MatchBoundary {
    pub(super) fn add_assertions(self, hir: Hir) -> Hir {
        match self {
            MatchBoundary::None => hir,
            MatchBoundary::Line => Hir::concat(vec![Hir::look(Look::StartLF), hir, Hir::look(Look::EndLF)]),
            // A half boundary never matches next to invalid UTF-8, where a full boundary does.
            MatchBoundary::Word => Hir::concat(vec![
                build_look_alternation(Look::WordStartHalfUnicode, Look::WordStartUnicode),
                hir,
                build_look_alternation(Look::WordEndHalfUnicode, Look::WordEndUnicode),
            ]),
        }
    }

    /// Whether `range` satisfies the constraint in `text`, which consists of whole lines. `includes_cr` is whether the
    /// CR of a CRLF belongs to its line's content.
    #[inline]
    pub(super) fn is_satisfied(self, text: &[u8], range: &Range<usize>, includes_cr: bool) -> bool {
        let is_match = |look, offset| LookMatcher::new().matches(look, text, offset);
        match self {
            MatchBoundary::None => true,
            MatchBoundary::Line => {
                let rest = &text[range.end..];
                matches!(text[..range.start], [] | [.., b'\n'])
                    && (matches!(rest, [] | [b'\n', ..]) || (!includes_cr && rest.starts_with(b"\r\n")))
            }
            MatchBoundary::Word => {
                (is_match(look::Look::WordStartHalfUnicode, range.start)
                    || is_match(look::Look::WordStartUnicode, range.start))
                    && (is_match(look::Look::WordEndHalfUnicode, range.end)
                        || is_match(look::Look::WordEndUnicode, range.end))
            }
        }
    }
}
