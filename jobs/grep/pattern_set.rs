//! Searches for a long list of patterns through one index of their literals.
//!
//! One automaton for the whole list is slow to build, and for patterns such as `abc.*def` its state count is exponential.
//! Instead, the text is searched for the literal patterns and for one required literal of each regex. A regex is
//! compiled when its literal first occurs, and runs only on the lines that contain that literal.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use forseti::Result;
use forseti::scan::{RegexSearcher, Span, find_line_range};
use regex_automata::meta::Regex;
use regex_syntax::hir::Hir;

use super::boundary::MatchBoundary;
use super::case_folding::{CaseFolder, FoldedText};
use super::hir::has_node;
use super::literal_searcher::LiteralSearcher;
use super::pattern::{Pattern, PatternList, strip_line_terminator};
use super::prefilter::estimate_literal_rate;
use super::required_literals::{LiteralAlternatives, extract_required_literals, get_min_len, parse_case_class};

/// For fewer literals, the regex engine's SIMD prefilter is faster.
const MIN_LITERAL_COUNT: usize = 32;
/// A shorter required literal would select too many lines for verification.
const MIN_REQUIRED_LITERAL_LEN: usize = 3;
/// A required literal that more regexes share would run too many of them on each line.
const MAX_REGEXES_PER_LITERAL: usize = 16;

/// The part of a [`PatternSet`] that workers share.
#[derive(Debug)]
struct PatternIndex {
    searcher: LiteralSearcher,
    /// For each literal, the index of the regex that requires it, or `None` if the literal is a whole pattern.
    regex_indices: Vec<Option<usize>>,
    regexes: Vec<Hir>,
    /// Present if the literals are case-folded, in which case the text must be too.
    case_folder: Option<CaseFolder>,
    boundary: MatchBoundary,
    includes_cr: bool,
}

/// Each worker has its own clone.
#[derive(Clone, Debug)]
pub(super) struct PatternSet {
    index: Arc<PatternIndex>,
    /// One for each of the index's regexes.
    verifiers: Vec<RegexVerifier>,
    folded_text: FoldedText,
    /// Counts the lines that have had a candidate, which gives each an identifier.
    candidate_line_count: u64,
    occurrences: Vec<Span>,
}

#[derive(Clone, Debug, Default)]
struct RegexVerifier {
    searcher: Option<Box<RegexSearcher>>,
    /// Identifies the last line searched, so that a literal that repeats in a line causes one search.
    last_line_id: u64,
}

impl PatternSet {
    /// Indexes the patterns that are suitable, if there are enough of them. Also returns the remaining patterns.
    pub(super) fn new(list: &PatternList) -> Result<(Option<PatternSet>, Vec<&Pattern>)> {
        let has_case_class = |pattern: &Pattern| matches!(pattern, Pattern::Regex(hir) if has_node(hir, &|node| parse_case_class(node).is_some()));
        let folds_case = list.options.ignore_case || list.patterns.iter().any(has_case_class);
        // Folding could alter a literal that is part of a UTF-8 sequence.
        let is_searchable = |literal: &[u8]| !literal.is_empty() && (!folds_case || str::from_utf8(literal).is_ok());

        let (mut literals, mut requirements) = (Vec::new(), Vec::new());
        for pattern in &list.patterns {
            let mut candidates = match pattern {
                Pattern::Literal(literal) if folds_case == list.options.ignore_case && is_searchable(literal) => {
                    literals.push((literal.clone(), None));
                    continue;
                }
                Pattern::Literal(literal) => vec![vec![literal.clone()]],
                Pattern::Regex(hir) => extract_required_literals(hir),
            };
            candidates.retain(|alternatives| alternatives.iter().all(|literal| is_searchable(literal)));
            requirements.push((pattern, candidates));
        }

        let mut use_counts = HashMap::new();
        for alternatives in requirements.iter().flat_map(|(_, candidates)| candidates) {
            *use_counts.entry(alternatives).or_insert(0) += 1;
        }
        let (mut indexed_regexes, mut remaining) = (Vec::new(), Vec::new());
        for (pattern, candidates) in &requirements {
            if let Some(alternatives) = choose_requirement(candidates, &use_counts) {
                literals.extend(alternatives.iter().map(|literal| (literal.clone(), Some(indexed_regexes.len()))));
                indexed_regexes.push(*pattern);
            } else {
                remaining.push(*pattern);
            }
        }
        if literals.len() < MIN_LITERAL_COUNT {
            return Ok((None, list.patterns.iter().collect()));
        }

        let case_folder = folds_case.then(|| CaseFolder::new(literals.iter().map(|(literal, _)| &literal[..])));
        let mut folded_text = FoldedText::default();
        if let Some(case_folder) = &case_folder {
            for (literal, _) in &mut literals {
                case_folder.fold_text(literal, &mut folded_text);
                literal.clone_from(&folded_text.bytes);
            }
        }
        literals.sort_unstable();
        literals.dedup();
        let (literals, regex_indices) = literals.into_iter().unzip();
        let index = PatternIndex {
            searcher: LiteralSearcher::new(literals)?,
            regex_indices,
            regexes: indexed_regexes.iter().map(|&pattern| list.build_hir([pattern])).collect::<Result<_>>()?,
            case_folder,
            boundary: list.options.boundary,
            includes_cr: list.includes_cr,
        };
        let verifiers = vec![RegexVerifier::default(); index.regexes.len()];
        let set = PatternSet {
            index: index.into(),
            verifiers,
            folded_text,
            candidate_line_count: 0,
            occurrences: Vec::new(),
        };
        Ok((Some(set), remaining))
    }

    pub(super) fn has_regexes(&self) -> bool {
        !self.verifiers.is_empty()
    }

    /// Appends the ranges of the first `max_count` matching lines of `text` to `lines`.
    pub(super) fn find_lines(&mut self, text: &[u8], max_count: usize, lines: &mut Vec<Range<usize>>) -> Result<()> {
        let PatternSet { index, verifiers, folded_text, candidate_line_count, .. } = self;
        let (haystack, folded_text) = index.prepare_haystack(text, folded_text);
        let mut line = 0..0;
        for _ in 0..max_count {
            let verdict = index.searcher.find_map(haystack, line.end, |literal_index, range| {
                let regex_index = index.regex_indices[literal_index];
                if regex_index.is_none() && !index.boundary.is_satisfied(haystack, &range, index.includes_cr) {
                    return None;
                }
                if range.start >= line.end {
                    line = find_line_range(haystack, range.start);
                    *candidate_line_count += 1;
                }
                let Some(regex_index) = regex_index else { return Some(Ok(())) };
                let content =
                    strip_line_terminator(&text[folded_text.get_original_range(line.clone())], index.includes_cr);
                let is_match =
                    verifiers[regex_index].verify_line(&index.regexes[regex_index], content, *candidate_line_count);
                is_match.map(|is_match| is_match.then_some(())).transpose()
            });
            if verdict.transpose()?.is_none() {
                break;
            }
            lines.push(folded_text.get_original_range(line.clone()));
        }
        Ok(())
    }

    /// Appends the leftmost-longest matches in `line` to `matches`. The set must not have regexes.
    pub(super) fn find_matches(&mut self, line: &[u8], matches: &mut Vec<Span>) {
        let PatternSet { index, folded_text, occurrences, .. } = self;
        let (haystack, folded_text) = index.prepare_haystack(line, folded_text);
        index.searcher.find_map::<()>(haystack, 0, |_, range| {
            if index.boundary.is_satisfied(haystack, &range, index.includes_cr) {
                occurrences.push(folded_text.get_original_range(range).into());
            }
            None
        });
        occurrences.sort_unstable_by_key(|span| (span.start, Reverse(span.end)));
        let mut previous_end = 0;
        for span in occurrences.drain(..) {
            if span.start >= previous_end {
                previous_end = span.end;
                matches.push(span);
            }
        }
    }
}

impl PatternIndex {
    /// Returns the bytes to search, and the mapping from their offsets to those of `text`.
    fn prepare_haystack<'a>(&self, text: &'a [u8], buffer: &'a mut FoldedText) -> (&'a [u8], &'a FoldedText) {
        let Some(case_folder) = &self.case_folder else { return (text, buffer) };
        case_folder.fold_text(text, buffer);
        (&buffer.bytes, buffer)
    }
}

impl RegexVerifier {
    /// Returns whether `line` matches `hir`. A repeated `line_id` is a line that has already failed to match.
    fn verify_line(&mut self, hir: &Hir, line: &[u8], line_id: u64) -> Result<bool> {
        if std::mem::replace(&mut self.last_line_id, line_id) == line_id {
            return Ok(false);
        }
        let searcher = match &mut self.searcher {
            Some(searcher) => searcher,
            // Building a full DFA takes longer than the few searches that most of these regexes run.
            empty => empty.insert(Box::new(RegexSearcher::new(hir, Regex::config().dfa(false).onepass(false))?)),
        };
        Ok(searcher.find_earliest_end(line).is_some())
    }
}

/// Chooses the requirement that is expected to cause the fewest verifications, if any is selective enough.
fn choose_requirement<'a>(
    candidates: &'a [LiteralAlternatives],
    use_counts: &HashMap<&LiteralAlternatives, usize>,
) -> Option<&'a LiteralAlternatives> {
    let estimate_cost = |alternatives: &LiteralAlternatives| {
        use_counts[alternatives] as f64 * alternatives.iter().map(|literal| estimate_literal_rate(literal)).sum::<f64>()
    };
    (candidates.iter())
        .filter(|alternatives| get_min_len(alternatives) >= MIN_REQUIRED_LITERAL_LEN)
        .filter(|alternatives| use_counts[alternatives] <= MAX_REGEXES_PER_LITERAL)
        .min_by(|a, b| estimate_cost(a).total_cmp(&estimate_cost(b)))
}
