//! Divides the patterns between a [`PatternSet`] and a [`RegexMatcher`], and combines their results.

use std::ops::Range;

use forseti::Result;
use forseti::scan::{MatchFinder, Span};
use memchr::memmem::Finder;
use regex_syntax::hir::HirKind;

use super::hir::choose_match_semantics;
use super::pattern::{PatternList, strip_line_terminator};
use super::pattern_set::PatternSet;
use super::regex_matcher::RegexMatcher;

/// The compiled patterns with their caches. Each worker has its own clone.
#[derive(Clone, Debug)]
pub(super) struct Matcher {
    pattern_set: Option<PatternSet>,
    /// Matches the patterns that are not in `pattern_set`.
    regex_matcher: Option<RegexMatcher>,
    /// Absent if match ranges are not needed, or if `pattern_set` can find them.
    range_finder: Option<RangeFinder>,
    includes_cr: bool,
}

/// Finds the matches within a line.
#[derive(Clone, Debug)]
enum RangeFinder {
    Literal(Box<Finder<'static>>),
    Regex(Box<MatchFinder>),
}

impl Matcher {
    /// `needs_match_ranges` is whether [`Matcher::find_matches`] will be called.
    pub(super) fn new(list: &PatternList, needs_match_ranges: bool) -> Result<Matcher> {
        let (pattern_set, remaining) = PatternSet::new(list)?;
        let mut matcher =
            Matcher { pattern_set, regex_matcher: None, range_finder: None, includes_cr: list.includes_cr };
        if !remaining.is_empty() {
            matcher.regex_matcher = Some(RegexMatcher::new(&list.build_hir(remaining)?, list.includes_cr)?);
        }
        let has_regexes =
            matcher.regex_matcher.is_some() || matcher.pattern_set.as_ref().is_some_and(PatternSet::has_regexes);
        if needs_match_ranges && has_regexes {
            let hir = list.build_hir(&list.patterns)?;
            matcher.range_finder = Some(match hir.kind() {
                HirKind::Literal(literal) => RangeFinder::Literal(Box::new(Finder::new(&literal.0).into_owned())),
                _ => RangeFinder::Regex(Box::new(MatchFinder::new(&hir, choose_match_semantics(&hir))?)),
            });
        }
        Ok(matcher)
    }

    /// Replaces `lines` with the ranges of the first `max_count` matching lines of `text`, including their terminators.
    pub(super) fn find_lines(&mut self, text: &[u8], max_count: usize, lines: &mut Vec<Range<usize>>) -> Result<()> {
        lines.clear();
        if let Some(pattern_set) = &mut self.pattern_set {
            pattern_set.find_lines(text, max_count, lines)?;
        }
        if let Some(regex_matcher) = &mut self.regex_matcher {
            let needs_merge = !lines.is_empty();
            regex_matcher.find_lines(text, max_count, lines);
            if needs_merge {
                lines.sort_by_key(|line| line.start);
                lines.dedup();
                lines.truncate(max_count);
            }
        }
        Ok(())
    }

    /// Appends the non-empty matches in `line` to `matches`.
    pub(super) fn find_matches(&mut self, line: &[u8], matches: &mut Vec<Span>) {
        let content = strip_line_terminator(line, self.includes_cr);
        match (&mut self.range_finder, &mut self.pattern_set) {
            (Some(RangeFinder::Literal(finder)), _) => {
                matches.extend(finder.find_iter(content).map(|start| Span::new(start, start + finder.needle().len())));
            }
            (Some(RangeFinder::Regex(finder)), _) => {
                matches.extend(finder.find_iter(content).filter(|range| !range.is_empty()).map(Span::from));
            }
            (None, Some(pattern_set)) => pattern_set.find_matches(content, matches),
            (None, None) => {}
        }
    }
}
