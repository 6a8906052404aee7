//! A lazy DFA that reports how many bytes each search reads, which the meta engine does not.

use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_automata::{Input, MatchError, MatchKind};
use regex_syntax::hir::Hir;

use super::searcher::get_dfa_cache_size;

/// A search fails only if the pattern has a Unicode word boundary and the DFA reads a non-ASCII byte.
#[derive(Clone, Debug)]
pub(super) struct LazyDfa {
    dfa: DFA,
    cache: Cache,
}

impl LazyDfa {
    pub(super) fn new_forward(hir: &Hir, match_kind: MatchKind) -> Box<LazyDfa> {
        LazyDfa::new(hir, NFA::config(), match_kind)
    }

    pub(super) fn new_reverse(hir: &Hir) -> Box<LazyDfa> {
        LazyDfa::new(hir, NFA::config().reverse(true), MatchKind::All)
    }

    fn new(hir: &Hir, nfa_config: thompson::Config, match_kind: MatchKind) -> Box<LazyDfa> {
        let config = DFA::config()
            .match_kind(match_kind)
            .unicode_word_boundary(true)
            .cache_capacity(get_dfa_cache_size(hir))
            .skip_cache_capacity_check(true);
        let dfa = DFA::builder().configure(config).build_from_nfa(compile_nfa(hir, nfa_config));
        let dfa = dfa.expect("this configuration supports every NFA");
        Box::new(LazyDfa { cache: dfa.create_cache(), dfa })
    }

    /// Returns the end of the match, and adds the number of bytes that the search read to `scanned_bytes`.
    #[inline]
    pub(super) fn find_end(
        &mut self,
        input: &Input<'_>,
        scanned_bytes: &mut usize,
    ) -> Result<Option<usize>, MatchError> {
        let (clear_count, total_len) = (self.cache.clear_count(), self.cache.search_total_len());
        let end = self.dfa.try_search_fwd(&mut self.cache, input)?;
        // Clearing the cache resets its byte counter, so only the upper bound is known then.
        *scanned_bytes += if self.cache.clear_count() == clear_count {
            self.cache.search_total_len() - total_len
        } else {
            input.get_span().len()
        };
        Ok(end.map(|end| end.offset()))
    }

    /// Returns the start of the match, searching backwards from the end of `input`.
    #[inline]
    pub(super) fn find_start(&mut self, input: &Input<'_>) -> Result<Option<usize>, MatchError> {
        Ok(self.dfa.try_search_rev(&mut self.cache, input)?.map(|start| start.offset()))
    }
}

/// Compiles `hir`, which the meta engine has already accepted, without capture groups or a size limit.
pub(super) fn compile_nfa(hir: &Hir, config: thompson::Config) -> NFA {
    let config = config.utf8(false).which_captures(WhichCaptures::None);
    NFA::compiler().configure(config).build_from_hir(hir).expect("the meta engine has compiled this pattern")
}
