//! Regular expressions over records that may not be UTF-8.
//!
//! A Unicode class such as `.` matches no invalid byte, so one Latin-1 character would hide its record from a pattern.
//! An automaton cannot tell an invalid byte from a part of a valid character. Text that is not UTF-8 is therefore
//! searched in a copy whose invalid bytes are all [`INVALID_BYTE`], by a variant of the pattern that accepts that byte.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use regex_automata::util::captures::{Captures, GroupInfo};
use regex_syntax::hir::{Capture, Class, ClassBytes, ClassBytesRange, Hir, HirKind, Repetition};

use crate::scan::{MatchFinder, MatchSemantics, parse_regex};
use crate::{Error, Result};

/// A byte that never occurs in UTF-8.
const INVALID_BYTE: u8 = 0xFF;

/// A regular expression in the syntax of the `regex` crate, in which `.`, `\S` and negated classes also match a byte
/// that is not UTF-8. Searching needs `&mut self` for its caches, so give each thread a clone.
///
/// ```
/// let mut pattern = forseti::fields::Pattern::new("^caf.$")?;
/// assert!(pattern.is_match("café".as_bytes()) && pattern.is_match(b"caf\xe9"));
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone)]
pub struct Pattern {
    source_text: Arc<str>,
    finder: MatchFinder,
    /// The variant for text that is not UTF-8, unless the pattern has no class that differs there.
    lossy_finder: Option<MatchFinder>,
    /// Whether the pattern names invalid bytes itself, as `(?-u:\xE9)` does. They are then not replaced.
    has_raw_bytes: bool,
    lossy_text: Vec<u8>,
}

impl Pattern {
    /// Compiles `source_text`.
    pub fn new(source_text: &str) -> Result<Pattern> {
        let compile = |hir: &Hir| MatchFinder::new(hir, MatchSemantics::LeftmostFirst);
        let hir = parse_regex(source_text, false)?;
        let has_raw_bytes = !hir.properties().is_utf8();
        let lossy_hir = widen_classes(&hir, if has_raw_bytes { 0x80 } else { INVALID_BYTE });
        Ok(Pattern {
            source_text: source_text.into(),
            finder: compile(&hir)?,
            lossy_finder: (lossy_hir != hir).then(|| compile(&lossy_hir)).transpose()?,
            has_raw_bytes,
            lossy_text: Vec::new(),
        })
    }

    /// Whether `text` contains a match.
    pub fn is_match(&mut self, text: &[u8]) -> bool {
        let (finder, text) = self.select_finder(text);
        finder.is_match(text)
    }

    pub(crate) fn get_group_info(&self) -> &GroupInfo {
        self.finder.group_info()
    }

    /// Calls `callback` with the groups of each match, empty ones included, in time linear in the length of `text`.
    #[inline]
    pub(crate) fn for_each_match(&mut self, text: &[u8], mut callback: impl FnMut(&Captures)) {
        let (finder, text) = self.select_finder(text);
        let mut matches = finder.find_iter(text);
        while let Some(captures) = matches.next_captures() {
            callback(captures);
        }
    }

    /// Returns the finder for `text`, and the bytes for it to search, which have the same length.
    #[inline]
    pub(super) fn select_finder<'a>(&'a mut self, text: &'a [u8]) -> (&'a mut MatchFinder, &'a [u8]) {
        let is_utf8 = || text.is_ascii() || simdutf8::basic::from_utf8(text).is_ok();
        let Some(lossy_finder) = self.lossy_finder.as_mut().filter(|_| !is_utf8()) else {
            return (&mut self.finder, text);
        };
        if self.has_raw_bytes {
            return (lossy_finder, text);
        }
        self.lossy_text.clear();
        for chunk in text.utf8_chunks() {
            self.lossy_text.extend_from_slice(chunk.valid().as_bytes());
            self.lossy_text.extend(chunk.invalid().iter().map(|_| INVALID_BYTE));
        }
        (lossy_finder, &self.lossy_text)
    }
}

/// Makes each class that extends to the last code point also match the bytes from `min_byte` up.
fn widen_classes(hir: &Hir, min_byte: u8) -> Hir {
    let widen = |sub: &Hir| widen_classes(sub, min_byte);
    match hir.kind() {
        HirKind::Class(Class::Unicode(class)) if class.ranges().last().is_some_and(|last| last.end() == char::MAX) => {
            let bytes = ClassBytes::new([ClassBytesRange::new(min_byte, u8::MAX)]);
            Hir::alternation(vec![hir.clone(), Hir::class(Class::Bytes(bytes))])
        }
        HirKind::Repetition(repetition) => {
            Hir::repetition(Repetition { sub: Box::new(widen(&repetition.sub)), ..*repetition })
        }
        HirKind::Capture(Capture { index, name, sub }) => {
            Hir::capture(Capture { index: *index, name: name.clone(), sub: Box::new(widen(sub)) })
        }
        HirKind::Concat(subs) => Hir::concat(subs.iter().map(widen).collect()),
        HirKind::Alternation(subs) => Hir::alternation(subs.iter().map(widen).collect()),
        HirKind::Empty | HirKind::Literal(_) | HirKind::Class(_) | HirKind::Look(_) => hir.clone(),
    }
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(source_text: &str) -> Result<Pattern> {
        Pattern::new(source_text)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source_text)
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pattern").field(&self.source_text).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_byte_is_one_character_and_valid_characters_stay_whole() {
        type Ranges = &'static [(usize, usize)];
        let cases: [(&str, &[u8], Ranges); 7] = [
            (r"a.b", b"a\xe9b a\xc3\xa9b", &[(0, 3), (4, 8)]),
            (r"\S+", b"caf\xe9 \xe2\x82x", &[(0, 4), (5, 8)]),
            (r"[^\x00-\x7F]", b"a\xe9\xc3\xa9", &[(1, 2), (2, 4)]),
            (r"[^é]", b"\xc3\xa9\xe9", &[(2, 3)]),
            (r"^...$", b"\xc3\xa9\xe9", &[]),
            (r"\w+", b"a\xe9b", &[(0, 1), (2, 3)]),
            (r"(?-u:\xE9).", b"\xe8a\xe9\xe8", &[(2, 4)]),
        ];
        for (source_text, text, expected) in cases {
            let mut pattern = Pattern::new(source_text).unwrap();
            let mut actual = Vec::new();
            pattern
                .for_each_match(text, |groups| actual.extend(groups.get_group(0).map(|span| (span.start, span.end))));
            assert_eq!(actual, expected, "{source_text}");
            assert_eq!(pattern.is_match(text), !expected.is_empty(), "{source_text}");
        }
    }
}
