//! The syntax and the match semantics of a regular expression.

use std::fmt::Display;

use regex_syntax::ParserBuilder;
use regex_syntax::hir::Hir;

use crate::{Error, Result};

/// Which match is reported when several start at the leftmost offset.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum MatchSemantics {
    /// The one that a backtracking engine finds first, as in Perl and the `regex` crate.
    LeftmostFirst,
    /// The longest, as in POSIX.
    LeftmostLongest,
}

/// Parses `pattern` in the syntax of `regex::bytes`. A syntax error has a one-line message that quotes the pattern.
pub fn parse_regex(pattern: &str, ignore_case: bool) -> Result<Hir> {
    ParserBuilder::new().utf8(false).case_insensitive(ignore_case).build().parse(pattern).map_err(|error| {
        let reason: &dyn Display = match &error {
            regex_syntax::Error::Parse(error) => error.kind(),
            regex_syntax::Error::Translate(error) => error.kind(),
            other => other,
        };
        Error::setting(format_args!("pattern '{pattern}': {reason}"))
    })
}
