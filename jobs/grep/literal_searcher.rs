//! Finds every occurrence of any of a set of literals.

use std::ops::Range;

use aho_corasick::{AhoCorasick, Input};
use forseti::{Error, Result};

use super::grams::GramIndex;

#[derive(Debug)]
pub(super) enum LiteralSearcher {
    /// Several times faster than Aho-Corasick, both to build and to search.
    Grams(GramIndex),
    /// For literals that are too similar for a `GramIndex`.
    AhoCorasick(AhoCorasick),
}

impl LiteralSearcher {
    /// No literal may be empty or contain a line feed.
    pub(super) fn new(literals: Vec<Vec<u8>>) -> Result<LiteralSearcher> {
        GramIndex::new(literals).map(LiteralSearcher::Grams).or_else(|literals| {
            AhoCorasick::new(literals)
                .map(LiteralSearcher::AhoCorasick)
                .map_err(|error| Error::setting(format_args!("cannot compile the patterns: {error}")))
        })
    }

    /// Calls `visit` with the literal index and the range of each occurrence, until it returns a value. The search
    /// starts at `offset`, which must be the start of a line. Lines are visited in order, and the occurrences within a
    /// line in any order, possibly more than once.
    #[inline]
    pub(super) fn find_map<T>(
        &self,
        text: &[u8],
        offset: usize,
        mut visit: impl FnMut(usize, Range<usize>) -> Option<T>,
    ) -> Option<T> {
        match self {
            LiteralSearcher::Grams(index) => index.find_map(text, offset, visit),
            LiteralSearcher::AhoCorasick(automaton) => automaton
                .find_overlapping_iter(Input::new(text).range(offset..))
                .find_map(|found| visit(found.pattern().as_usize(), found.range())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_finds_every_occurrence(searcher: &LiteralSearcher, literals: &[Vec<u8>], text: &[u8]) {
        let mut actual = Vec::new();
        searcher.find_map::<()>(text, 0, |index, range| {
            actual.push((index, range.start, range.end));
            None
        });
        actual.sort_unstable();
        actual.dedup();
        let expected = literals.iter().enumerate().flat_map(|(index, literal)| {
            let starts = (0..text.len()).filter(move |&start| text[start..].starts_with(literal));
            starts.map(move |start| (index, start, start + literal.len()))
        });
        assert_eq!(actual, expected.collect::<Vec<_>>());
    }

    #[test]
    fn gram_index_finds_literals_of_any_mix_of_lengths() {
        let mut rng = fastrand::Rng::with_seed(1);
        for min_len in 1..20 {
            let generate_literal = |_| (0..min_len + rng.usize(..9)).map(|_| rng.u8(b'a'..=b'c')).collect();
            let literals: Vec<Vec<u8>> = (0..40).map(generate_literal).collect();
            let text: Vec<u8> = (0..50).flat_map(|_| rng.choice(&literals).unwrap().clone()).collect();
            let searcher = LiteralSearcher::new(literals.clone()).unwrap();
            assert!(matches!(searcher, LiteralSearcher::Grams(_)));
            assert_finds_every_occurrence(&searcher, &literals, &text);
        }
    }

    #[test]
    fn literals_with_identical_grams_fall_back_to_aho_corasick() {
        let literals: Vec<_> = (8..200).map(|len| vec![b'a'; len]).collect();
        let searcher = LiteralSearcher::new(literals.clone()).unwrap();
        assert!(matches!(searcher, LiteralSearcher::AhoCorasick(_)));
        assert_finds_every_occurrence(&searcher, &literals, b"aaaaaaa aaaaaaaaaaaa\naaaaaaaa");
    }
}
