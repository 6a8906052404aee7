//! Iterates over the matches of a line, in time linear in its length.
//!
//! One search is linear, but it may read far beyond the match that it reports, so a sequence of searches can be
//! quadratic. Each line therefore has a budget of bytes to scan. When an engine has spent it, the next [`SearchEngine`]
//! takes over. All engines find the same matches.

use std::ops::Range;
use std::sync::Arc;

use regex_automata::meta::Regex;
use regex_automata::nfa::thompson::NFA;
use regex_automata::util::captures::{Captures, GroupInfo};
use regex_automata::{Anchored, Input, MatchError, MatchKind};
use regex_syntax::hir::Hir;

use super::lazy_dfa::{LazyDfa, compile_nfa};
use super::pike_vm::PikeVm;
use super::searcher::RegexSearcher;
use super::syntax::MatchSemantics;
use crate::Result;

/// An engine's budget is `BASE_SCAN_BUDGET` bytes, plus `SCAN_BUDGET_PER_BYTE` for each byte of the line.
const BASE_SCAN_BUDGET: usize = 8 << 10;
const SCAN_BUDGET_PER_BYTE: usize = 8;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum SearchEngine {
    /// The fastest. It does not report how far it reads, so each search is charged as far as it could have read.
    Meta,
    /// Has no prefilter, but is charged only for the bytes that it reads.
    LazyDfa,
    /// The slowest per byte, but linear over all the matches, so it needs no budget.
    PikeVm,
}

/// A compiled pattern with its caches. Each worker needs its own clone.
///
/// ```
/// use forseti::scan::{MatchFinder, MatchSemantics, parse_regex};
///
/// let mut finder = MatchFinder::new(&parse_regex("[0-9]+", false)?, MatchSemantics::LeftmostFirst)?;
/// assert!(finder.find_iter(b"3 of 12").eq([0..1, 5..7]));
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct MatchFinder {
    hir: Arc<Hir>,
    semantics: MatchSemantics,
    searcher: RegexSearcher,
    captures: Captures,
    // These are compiled on first use.
    forward_dfa: Option<Box<LazyDfa>>,
    reverse_dfa: Option<Box<LazyDfa>>,
    longest_match_dfa: Option<Box<LazyDfa>>,
    pike_vm: Option<PikeVm>,
}

impl MatchFinder {
    /// Compiles `hir`, which [`parse_regex`](super::parse_regex) returns.
    pub fn new(hir: &Hir, semantics: MatchSemantics) -> Result<MatchFinder> {
        let searcher = RegexSearcher::new(hir, Regex::config())?;
        Ok(MatchFinder {
            hir: Arc::new(hir.clone()),
            semantics,
            captures: searcher.create_captures(),
            searcher,
            forward_dfa: None,
            reverse_dfa: None,
            longest_match_dfa: None,
            pike_vm: None,
        })
    }

    /// Returns the names and the count of the capture groups.
    pub fn group_info(&self) -> &GroupInfo {
        self.captures.group_info()
    }

    /// Returns whether `line` contains a match.
    pub fn is_match(&mut self, line: &[u8]) -> bool {
        self.searcher.find_earliest_end(line).is_some()
    }

    /// Iterates over the non-overlapping matches in `line`. As in the `regex` crate, an empty match is reported unless
    /// it directly follows another match or splits a UTF-8 sequence.
    pub fn find_iter<'a>(&'a mut self, line: &'a [u8]) -> LineMatches<'a> {
        LineMatches { finder: self, line, offset: 0, previous_end: None, engine: SearchEngine::Meta, scanned_bytes: 0 }
    }

    fn get_pike_vm(&mut self) -> &mut PikeVm {
        self.pike_vm.get_or_insert_with(|| PikeVm::new(compile_nfa(&self.hir, NFA::config()), self.semantics))
    }
}

/// The iterator of [`MatchFinder::find_iter`].
#[derive(Debug)]
pub struct LineMatches<'a> {
    finder: &'a mut MatchFinder,
    line: &'a [u8],
    /// Where the next search starts.
    offset: usize,
    previous_end: Option<usize>,
    pub(super) engine: SearchEngine,
    /// The bytes that have been charged to `engine`.
    scanned_bytes: usize,
}

impl Iterator for LineMatches<'_> {
    type Item = Range<usize>;

    #[inline]
    fn next(&mut self) -> Option<Range<usize>> {
        self.advance(false)
    }
}

impl LineMatches<'_> {
    /// Returns the capture groups of the next match. They are defined only for [`MatchSemantics::LeftmostFirst`].
    #[inline]
    pub fn next_captures(&mut self) -> Option<&Captures> {
        debug_assert_eq!(self.finder.semantics, MatchSemantics::LeftmostFirst);
        let range = self.advance(true)?;
        let MatchFinder { searcher, captures, .. } = &mut *self.finder;
        if self.engine != SearchEngine::Meta {
            searcher.find_captures(&Input::new(self.line).range(range).anchored(Anchored::Yes), captures);
        }
        Some(captures)
    }

    #[inline]
    fn advance(&mut self, needs_captures: bool) -> Option<Range<usize>> {
        while self.offset <= self.line.len() {
            let Some(found) = self.search(needs_captures) else { break };
            self.offset = found.end + usize::from(found.is_empty());
            let is_adjacent = self.previous_end.replace(found.end) == Some(found.end);
            let splits_character = || matches!(self.line.get(found.end), Some(0x80..=0xBF));
            if !found.is_empty() || !(is_adjacent || splits_character()) {
                return Some(found);
            }
        }
        self.offset = usize::MAX;
        None
    }

    #[inline]
    fn search(&mut self, needs_captures: bool) -> Option<Range<usize>> {
        if self.scanned_bytes > self.line.len().saturating_mul(SCAN_BUDGET_PER_BYTE).saturating_add(BASE_SCAN_BUDGET) {
            self.switch_engine(if self.engine == SearchEngine::Meta {
                SearchEngine::LazyDfa
            } else {
                SearchEngine::PikeVm
            });
        }
        let first_match = match self.engine {
            // The common case returns at once, since a wrapped range would be copied through memory.
            SearchEngine::Meta if self.finder.semantics == MatchSemantics::LeftmostFirst => {
                return self.search_with_meta(needs_captures);
            }
            SearchEngine::Meta => Ok(self.search_with_meta(needs_captures)),
            SearchEngine::LazyDfa => self.search_with_lazy_dfa(),
            SearchEngine::PikeVm => return self.finder.get_pike_vm().find_match(self.line, self.offset),
        };
        let result = match first_match {
            Ok(Some(found)) if self.finder.semantics == MatchSemantics::LeftmostLongest => {
                self.extend_to_longest(found.start)
            }
            other => other,
        };
        result.unwrap_or_else(|_| {
            self.switch_engine(SearchEngine::PikeVm);
            self.finder.get_pike_vm().find_match(self.line, self.offset)
        })
    }

    #[cold]
    pub(super) fn switch_engine(&mut self, engine: SearchEngine) {
        (self.engine, self.scanned_bytes) = (engine, 0);
        if engine == SearchEngine::PikeVm {
            self.finder.get_pike_vm().reset(self.offset);
        }
    }

    #[inline]
    fn search_with_meta(&mut self, needs_captures: bool) -> Option<Range<usize>> {
        let MatchFinder { hir, searcher, captures, .. } = &mut *self.finder;
        let input = Input::new(self.line).range(self.offset..);
        let found =
            if needs_captures { searcher.find_captures(&input, captures) } else { searcher.find_match(&input) }?;
        let max_match_len = hir.properties().maximum_len().unwrap_or(usize::MAX);
        self.scanned_bytes += self.line.len().min(found.start.saturating_add(max_match_len)) - self.offset;
        Some(found)
    }

    fn search_with_lazy_dfa(&mut self) -> Result<Option<Range<usize>>, MatchError> {
        let MatchFinder { hir, forward_dfa, reverse_dfa, .. } = &mut *self.finder;
        let input = Input::new(self.line).range(self.offset..);
        let forward_dfa = forward_dfa.get_or_insert_with(|| LazyDfa::new_forward(hir, MatchKind::LeftmostFirst));
        let Some(end) = forward_dfa.find_end(&input, &mut self.scanned_bytes)? else { return Ok(None) };
        let reverse_dfa = reverse_dfa.get_or_insert_with(|| LazyDfa::new_reverse(hir));
        let start = reverse_dfa.find_start(&input.range(self.offset..end).anchored(Anchored::Yes))?;
        Ok(start.map(|start| start..end))
    }

    /// Returns the longest match that starts at `start`.
    fn extend_to_longest(&mut self, start: usize) -> Result<Option<Range<usize>>, MatchError> {
        let MatchFinder { hir, longest_match_dfa, .. } = &mut *self.finder;
        let dfa = longest_match_dfa.get_or_insert_with(|| LazyDfa::new_forward(hir, MatchKind::All));
        let input = Input::new(self.line).range(start..).anchored(Anchored::Yes);
        Ok(dfa.find_end(&input, &mut self.scanned_bytes)?.map(|end| start..end))
    }
}
