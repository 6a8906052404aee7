//! Parses the user's patterns. Literal strings bypass the regex parser, which would dominate the time for a long list.

use std::fmt::Write;

use bstr::ByteSlice;
use forseti::Result;
use forseti::scan::parse_regex;
use regex_syntax::hir::{Hir, HirKind};

use super::brackets::check_bracket_expressions;
use super::hir::{has_explicit_cr, restrict_to_line};
use super::options::PatternOptions;

/// One alternative of a search. It cannot match a line feed.
#[derive(Debug)]
pub(super) enum Pattern {
    Literal(Vec<u8>),
    Regex(Hir),
}

/// The alternatives of a search, in the order given.
#[derive(Debug)]
pub(super) struct PatternList {
    pub(super) patterns: Vec<Pattern>,
    pub(super) options: PatternOptions,
    /// Whether the CR of a CRLF belongs to a line's content, as it does if any pattern names a CR.
    pub(super) includes_cr: bool,
}

impl PatternList {
    /// As in GNU grep, each line of each of `sources` is a pattern.
    pub(super) fn parse(sources: &[impl AsRef<[u8]>], options: PatternOptions) -> Result<PatternList> {
        let mut patterns = Vec::new();
        for source in sources.iter().flat_map(|source| source.as_ref().split_str("\n")) {
            if options.fixed_strings {
                patterns.push(Pattern::Literal(source.to_vec()));
            } else if let Some(literals) = parse_literal_alternation(source) {
                patterns.extend(literals.into_iter().map(Pattern::Literal));
            } else {
                let hir = parse_regex_bytes(source, options.ignore_case)?;
                match hir.kind() {
                    HirKind::Alternation(branches) => patterns.extend(branches.iter().cloned().map(Pattern::Regex)),
                    _ => patterns.push(Pattern::Regex(hir)),
                }
            }
        }
        let includes_cr = patterns.iter().any(|pattern| match pattern {
            Pattern::Literal(literal) => literal.contains(&b'\r'),
            Pattern::Regex(hir) => has_explicit_cr(hir),
        });
        Ok(PatternList { patterns, options, includes_cr })
    }

    /// Builds the regex that matches any of `patterns`, under the list's options.
    pub(super) fn build_hir<'a>(&self, patterns: impl IntoIterator<Item = &'a Pattern>) -> Result<Hir> {
        let branches = patterns.into_iter().map(|pattern| match pattern {
            Pattern::Literal(literal) if self.options.ignore_case => {
                parse_regex(&convert_to_regex_source(literal, regex_syntax::escape_into), true)
            }
            Pattern::Literal(literal) => Ok(Hir::literal(&literal[..])),
            Pattern::Regex(hir) => Ok(hir.clone()),
        });
        Ok(self.options.boundary.add_assertions(Hir::alternation(branches.collect::<Result<_>>()?)))
    }
}

/// Removes the line terminator of `line`. See [`PatternList::includes_cr`].
#[inline]
pub(super) fn strip_line_terminator(line: &[u8], includes_cr: bool) -> &[u8] {
    match line {
        [content @ .., b'\r', b'\n'] if !includes_cr => content,
        [content @ .., b'\n'] | content => content,
    }
}

/// Returns the strings that `source` matches, if its only regex syntax is `|` and escaped metacharacters.
fn parse_literal_alternation(source: &[u8]) -> Option<Vec<Vec<u8>>> {
    const METACHARACTERS: &[u8] = br"\.+*?()|[]{}^$";
    let (mut literals, mut literal) = (Vec::new(), Vec::with_capacity(source.len()));
    let mut bytes = source.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'|' => literals.push(std::mem::take(&mut literal)),
            b'\\' => literal.push(bytes.next().filter(|&escaped| regex_syntax::is_meta_character(escaped.into()))?),
            _ if !byte.is_ascii_alphanumeric() && METACHARACTERS.contains(&byte) => return None,
            _ => literal.push(byte),
        }
    }
    literals.push(literal);
    Some(literals)
}

fn parse_regex_bytes(source: &[u8], ignore_case: bool) -> Result<Hir> {
    let hir = parse_regex(&convert_to_regex_source(source, |text, buffer| buffer.push_str(text)), ignore_case)?;
    check_bracket_expressions(source)?;
    Ok(restrict_to_line(&hir))
}

/// Converts `bytes` to regex source. `append_text` handles the valid UTF-8, and every other byte matches itself.
fn convert_to_regex_source(bytes: &[u8], append_text: fn(&str, &mut String)) -> String {
    let mut source = String::new();
    for chunk in <[u8]>::utf8_chunks(bytes) {
        append_text(chunk.valid(), &mut source);
        for byte in chunk.invalid() {
            write!(source, r"(?-u:\x{byte:02x})").expect("writing to a String cannot fail");
        }
    }
    source
}
