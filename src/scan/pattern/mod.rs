//! Regular expressions: parsing, searching, and iterating over a line's matches in linear time.

mod finder;
mod lazy_dfa;
mod pike_vm;
mod searcher;
mod syntax;
#[cfg(test)]
mod tests;

pub use finder::{LineMatches, MatchFinder};
pub use searcher::RegexSearcher;
pub use syntax::{MatchSemantics, parse_regex};
