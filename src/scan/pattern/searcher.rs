//! The `regex-automata` meta engine, paired with its cache.

use std::error::Error as _;
use std::ops::Range;

use regex_automata::meta::{BuildError, Cache, Config, Regex};
use regex_automata::util::captures::Captures;
use regex_automata::util::prefilter::Prefilter;
use regex_automata::{Anchored, Input, MatchKind};
use regex_syntax::hir::{Hir, HirKind, Look};

use crate::{Error, Result};

/// The size limit of a compiled pattern, in bytes. Lists of thousands of patterns exceed the engine's default.
const MAX_NFA_SIZE: usize = 100 << 20;

/// The capacity of a lazy DFA's cache, in bytes, and what each node or literal byte of the pattern adds to it. If the
/// cache thrashes, the engine falls back to a search that is about 100 times slower.
const BASE_DFA_CACHE_SIZE: usize = 16 << 20;
const DFA_CACHE_SIZE_PER_NODE: usize = 128;

/// A compiled pattern for one thread. Clones share the automata, and each has its own cache.
#[derive(Clone, Debug)]
pub struct RegexSearcher {
    regex: Regex,
    cache: Cache,
    /// Finds the literals that every match starts with, if the pattern has groups and that search is fast.
    prefixes: Option<Prefilter>,
}

impl RegexSearcher {
    /// Compiles `hir` with `config`, under size limits that suit long lists of patterns.
    pub fn new(hir: &Hir, config: Config) -> Result<RegexSearcher> {
        let config =
            config.utf8_empty(false).nfa_size_limit(Some(MAX_NFA_SIZE)).hybrid_cache_capacity(get_dfa_cache_size(hir));
        let regex = Regex::builder().configure(config).build_from_hir(hir).map_err(convert_build_error)?;
        let properties = hir.properties();
        let has_groups = properties.explicit_captures_len() > 0;
        let uses_prefilter = has_groups && !properties.look_set_prefix().contains(Look::Start);
        let prefixes = uses_prefilter.then(|| Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, hir)).flatten();
        Ok(RegexSearcher { cache: regex.create_cache(), regex, prefixes: prefixes.filter(Prefilter::is_fast) })
    }

    /// Returns the first offset at which a match is known to end.
    pub fn find_earliest_end(&mut self, text: &[u8]) -> Option<usize> {
        self.regex.search_half_with(&mut self.cache, &Input::new(text).earliest(true)).map(|end| end.offset())
    }

    #[inline]
    pub(super) fn find_match(&mut self, input: &Input<'_>) -> Option<Range<usize>> {
        self.regex.search_with(&mut self.cache, input).map(|found| found.range())
    }

    pub(super) fn find_captures(&mut self, input: &Input<'_>, captures: &mut Captures) -> Option<Range<usize>> {
        let mut search = |input: &Input<'_>| {
            self.regex.search_captures_with(&mut self.cache, input, captures);
            captures.get_match().map(|found| found.range())
        };
        let Some(prefixes) = self.prefixes.as_ref().filter(|_| !input.get_anchored().is_anchored()) else {
            return search(input);
        };
        // An unanchored search reads a match three times: for its end, for its start and for its groups. A match
        // usually starts at the first occurrence of its prefix, where an anchored search reads it once.
        let start = prefixes.find(input.haystack(), input.get_span())?.start;
        let input = input.clone().range(start..input.end());
        search(&input.clone().anchored(Anchored::Yes)).or_else(|| search(&input))
    }

    pub(super) fn create_captures(&self) -> Captures {
        self.regex.create_captures()
    }
}

pub(super) fn get_dfa_cache_size(hir: &Hir) -> usize {
    BASE_DFA_CACHE_SIZE + DFA_CACHE_SIZE_PER_NODE * count_nodes(hir)
}

fn count_nodes(hir: &Hir) -> usize {
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        other => 1 + other.subs().iter().map(count_nodes).sum::<usize>(),
    }
}

/// A `BuildError` displays only the stage that failed. Its source has the reason.
fn convert_build_error(error: BuildError) -> Error {
    Error::setting(format_args!("cannot compile the pattern: {}", error.source().unwrap_or(&error)))
}
