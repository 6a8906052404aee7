//! Finds the lines of a batch that match one regex.
//!
//! The whole batch is searched at once for candidates. Line boundaries are located only around a candidate, and the
//! line is verified against the exact regex only if the candidate can be a false positive.

use std::ops::{ControlFlow, Range};

use forseti::scan::motif::Motif;
use forseti::scan::{RegexSearcher, find_line_range};
use forseti::{Batch, Result};
use memchr::memchr;
use regex_automata::meta::Regex;
use regex_syntax::hir::Hir;

use super::hir::{is_cr_sensitive, relax_assertions};
use super::pattern::strip_line_terminator;
use super::prefilter::BytePrefilter;

/// Each worker has its own clone.
#[derive(Clone, Debug)]
pub(super) struct RegexMatcher {
    candidate_finder: CandidateFinder,
    /// Absent if every candidate is a match.
    verifier: Option<LineVerifier>,
}

#[derive(Clone, Debug)]
enum CandidateFinder {
    Motif(Motif),
    /// Searches for the pattern with [relaxed assertions](relax_assertions).
    Regex(Box<RegexSearcher>),
}

#[derive(Clone, Debug)]
struct LineVerifier {
    mode: VerificationMode,
    searcher: RegexSearcher,
    includes_cr: bool,
}

/// Which candidate lines need the exact regex.
#[derive(Clone, Copy, Debug)]
enum VerificationMode {
    AllLines,
    /// Lines without a CR are matches.
    LinesWithCr,
    /// Lines without this byte are not matches.
    LinesWithByte(u8),
}

impl RegexMatcher {
    /// `includes_cr` is whether the CR of a CRLF belongs to a line's content.
    pub(super) fn new(hir: &Hir, includes_cr: bool) -> Result<RegexMatcher> {
        let prefilter = BytePrefilter::new(hir);
        let mode = match &prefilter {
            Some(BytePrefilter { is_exact: false, required_byte, .. }) => {
                Some(required_byte.map_or(VerificationMode::AllLines, VerificationMode::LinesWithByte))
            }
            _ if hir.properties().look_set().contains_word_unicode() => Some(VerificationMode::AllLines),
            _ => is_cr_sensitive(hir).then_some(VerificationMode::LinesWithCr),
        };
        // On a line that has passed a more selective prefilter, the engine's own prefilter only adds overhead.
        let uses_engine_prefilter = prefilter.as_ref().is_none_or(|prefilter| !prefilter.is_more_selective);
        let candidate_finder = match prefilter {
            Some(prefilter) => CandidateFinder::Motif(prefilter.motif),
            None => CandidateFinder::Regex(Box::new(RegexSearcher::new(&relax_assertions(hir), Regex::config())?)),
        };
        let Some(mode) = mode else { return Ok(RegexMatcher { candidate_finder, verifier: None }) };
        let searcher = match &candidate_finder {
            CandidateFinder::Regex(searcher) if hir.properties().look_set().is_empty() => {
                RegexSearcher::clone(searcher)
            }
            _ => RegexSearcher::new(hir, Regex::config().auto_prefilter(uses_engine_prefilter))?,
        };
        Ok(RegexMatcher { candidate_finder, verifier: Some(LineVerifier { mode, searcher, includes_cr }) })
    }

    /// Appends the ranges of the first `max_count` matching lines of a batch's `text` to `lines`.
    pub(super) fn find_lines(&mut self, text: &[u8], max_count: usize, lines: &mut Vec<Range<usize>>) {
        // Only the last line of a batch can be longer than `Batch::SIZE`, so its ends are known without a search.
        let long_line_start = if text.len() > 2 * Batch::SIZE {
            find_line_range(&text[..Batch::SIZE], Batch::SIZE).start
        } else {
            text.len()
        };
        let max_len = lines.len().saturating_add(max_count);
        let mut visit_candidate = |line: Range<usize>| {
            if lines.len() < max_len
                && self.verifier.as_mut().is_none_or(|verifier| verifier.is_match(&text[line.clone()]))
            {
                lines.push(line);
            }
            if lines.len() < max_len { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        self.candidate_finder.for_each_line(&text[..long_line_start], &mut visit_candidate);
        if long_line_start < text.len() && self.candidate_finder.find_candidate(&text[long_line_start..]).is_some() {
            _ = visit_candidate(long_line_start..text.len());
        }
    }
}

impl LineVerifier {
    #[inline]
    fn is_match(&mut self, line: &[u8]) -> bool {
        match self.mode {
            VerificationMode::LinesWithCr if memchr(b'\r', line).is_none() => true,
            VerificationMode::LinesWithByte(byte) if memchr(byte, line).is_none() => false,
            _ => self.searcher.find_earliest_end(strip_line_terminator(line, self.includes_cr)).is_some(),
        }
    }
}

impl CandidateFinder {
    /// Returns an offset in the first line that may match.
    fn find_candidate(&mut self, text: &[u8]) -> Option<usize> {
        match self {
            CandidateFinder::Motif(motif) => motif.find(text),
            // An empty match after the last line feed is not in any line.
            CandidateFinder::Regex(searcher) => {
                searcher.find_earliest_end(text).filter(|&end| end < text.len() || !text.ends_with(b"\n"))
            }
        }
    }

    /// Calls `visit` with each line that may match, until it returns `Break`.
    fn for_each_line(&mut self, text: &[u8], mut visit: impl FnMut(Range<usize>) -> ControlFlow<()>) {
        if let CandidateFinder::Motif(motif) = self {
            return motif.for_each_line(text, visit);
        }
        let mut offset = 0;
        while offset < text.len()
            && let Some(candidate) = self.find_candidate(&text[offset..])
        {
            let line = find_line_range(&text[offset..], candidate);
            if visit(offset + line.start..offset + line.end).is_break() {
                return;
            }
            offset += line.end;
        }
    }
}
