//! Fields that are the groups of regular expressions. Each non-empty match in a line is a row.

use std::collections::{HashMap, HashSet};

use regex_automata::PatternID;

use super::column_batch::{ColumnBatch, ColumnSelectors, FlushFn};
use super::field::Field;
use super::lines::is_blank;
use super::pattern::Pattern;
use crate::scan::Span;
use crate::{Error, Result};

/// A batch with this many cells is passed on at the end of a line. Every match has a cell for every pattern's groups.
const MAX_CELL_COUNT: usize = 1 << 20;

/// Returns the fields of `patterns`: each group's name, or else its number. A pattern with no groups has field 1.
pub(super) fn list_groups(patterns: &[Pattern]) -> Vec<Field> {
    let mut fields = Vec::new();
    for pattern in patterns {
        let names = pattern.get_group_info().pattern_names(PatternID::ZERO).skip(get_first_group(pattern));
        fields.extend(
            names.enumerate().map(|(index, name)| name.map_or_else(|| Field::from_index(index), Field::from_name)),
        );
    }
    let mut names = HashSet::new();
    fields.retain(|field| names.insert(field.to_string()));
    fields
}

/// Returns the index of the group that is field 1: the whole match, unless `pattern` has groups.
fn get_first_group(pattern: &Pattern) -> usize {
    usize::from(pattern.get_group_info().all_group_len() > 1)
}

/// The index of a pattern, and of one of its groups.
type PatternGroup = (usize, usize);

/// Finds the groups that a field names, without a search through the patterns.
#[derive(Debug)]
pub(super) struct GroupIndex<'a> {
    patterns: &'a [Pattern],
    by_name: HashMap<&'a str, Vec<PatternGroup>>,
    by_field_index: HashMap<usize, Vec<PatternGroup>>,
}

impl<'a> GroupIndex<'a> {
    pub(super) fn new(patterns: &'a [Pattern]) -> GroupIndex<'a> {
        let mut index = GroupIndex { patterns, by_name: HashMap::new(), by_field_index: HashMap::new() };
        for (pattern_index, pattern) in patterns.iter().enumerate() {
            let groups = pattern.get_group_info().pattern_names(PatternID::ZERO).enumerate();
            for (field_index, (group, name)) in groups.skip(get_first_group(pattern)).enumerate() {
                index.by_field_index.entry(field_index).or_default().push((pattern_index, group));
                if let Some(name) = name {
                    index.by_name.entry(name).or_default().push((pattern_index, group));
                }
            }
        }
        index
    }

    /// Returns the group that `field` names in each pattern that has it. Fails if none has.
    pub(super) fn resolve_groups(&self, field: &Field) -> Result<&[PatternGroup]> {
        let groups = match field.get_index() {
            Some(field_index) => self.by_field_index.get(&field_index),
            None => self.by_name.get(field.name()),
        };
        groups.map(Vec::as_slice).ok_or_else(|| {
            let names: Vec<_> = list_groups(self.patterns).iter().map(Field::to_string).collect();
            Error::setting(format_args!(
                "no pattern has group {}; the groups are {}",
                field.format_label(),
                names.join(", ")
            ))
        })
    }
}

#[derive(Clone, Debug)]
pub(super) struct MatchSplitter {
    /// Each pattern, with the groups that fill a column, in the order of `column_indexes`.
    patterns: Vec<(Pattern, ColumnSelectors<usize>)>,
    column_indexes: Vec<usize>,
    /// Whether a line without a match makes one row of absent cells.
    keeps_unmatched_lines: bool,
}

impl MatchSplitter {
    pub(super) fn new(
        patterns: &[Pattern],
        selectors: ColumnSelectors<&[PatternGroup]>,
        keeps_unmatched_lines: bool,
    ) -> MatchSplitter {
        let mut patterns: Vec<_> = patterns.iter().map(|pattern| (pattern.clone(), Vec::new())).collect();
        for &(column_index, groups) in &selectors {
            groups.iter().for_each(|&(pattern_index, group)| patterns[pattern_index].1.push((column_index, group)));
        }
        let column_indexes = selectors.iter().map(|&(column_index, _)| column_index).collect();
        MatchSplitter { patterns, column_indexes, keeps_unmatched_lines }
    }

    pub(super) fn split(
        &mut self,
        text: &[u8],
        lines: &[Span],
        rows: &mut ColumnBatch,
        flush: FlushFn<'_>,
    ) -> Result<()> {
        // The patterns have these groups, whether or not they ever match.
        rows.columns.iter_mut().for_each(|column| column.is_seen = true);
        for &line in lines.iter().filter(|line| !is_blank(line.of(text))) {
            let base = line.start as usize;
            if rows.records.len() * self.column_indexes.len() >= MAX_CELL_COUNT {
                rows.flush_before(line, flush)?;
            }
            for (pattern, selectors) in &mut self.patterns {
                let (finder, haystack) = pattern.select_finder(line.of(text));
                let mut matches = finder.find_iter(haystack);
                while let Some(captures) = matches.next_captures() {
                    if captures.get_match().is_some_and(|found| found.is_empty()) {
                        continue;
                    }
                    rows.start_row(line, flush)?;
                    let mut selectors = selectors.iter().peekable();
                    for &column_index in &self.column_indexes {
                        let selector = selectors.next_if(|selector| selector.0 == column_index);
                        let group = selector.and_then(|&(_, group)| captures.get_group(group));
                        rows.columns[column_index]
                            .push(group.map(|group| Span::new(base + group.start, base + group.end)));
                    }
                }
            }
            if self.keeps_unmatched_lines && rows.records.last() != Some(&line) {
                rows.start_row(line, flush)?;
                self.column_indexes.iter().for_each(|&column_index| rows.columns[column_index].push(None));
            }
        }
        Ok(())
    }
}
