//! Finds words, lines, fields and numbers in bytes. All SIMD code is built on `simd`.

mod case;
mod combining_marks;
pub(crate) mod csv;
pub mod edges;
mod letters;
mod line_feeds;
mod lines;
pub mod motif;
mod ngrams;
#[cfg(feature = "fields")]
pub(crate) mod numbers;
#[cfg(feature = "fields")]
mod pattern;
mod prefetch;
pub mod ratings;
pub(crate) mod runs;
pub(crate) mod simd;
mod span;
mod stop_words;
#[cfg(test)]
mod tests;
mod tokenizer;
mod unicode_words;
mod unrolled;
mod utf8;
mod word_rule;
mod words;

pub use case::append_lowercase;
pub use line_feeds::{count_lines, find_line_range};
pub use lines::lines;
#[cfg(feature = "fields")]
pub use numbers::{Decimal, Number, NumberSyntax, Numbers, parse_leading_integer};
#[cfg(feature = "fields")]
pub use pattern::{LineMatches, MatchFinder, MatchSemantics, RegexSearcher, parse_regex};
pub(crate) use prefetch::prefetch;
#[cfg(feature = "fields")]
pub(crate) use prefetch::prefetch_distant;
pub use simd::check_simd_setting;
pub use span::Span;
pub use tokenizer::Tokenizer;
#[cfg(feature = "fields")]
pub(crate) use unrolled::zip_unrolled;
pub(crate) use unrolled::{iter_unrolled, map_unrolled};
pub use word_rule::WordRule;
pub use words::{count_words, words};
