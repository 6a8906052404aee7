//! Finds runs of consecutive rows that share a cell, so that it is copied or hashed once and not once for each element
//! of the list beside it.

use std::ops::Range;

use crate::scan::Span;

/// Whether `row` has the same span as the row before it in each of `columns`.
#[inline]
pub(super) fn repeats_previous_row(columns: &[&[Span]], row: usize) -> bool {
    row > 0 && columns.iter().all(|spans| spans[row] == spans[row - 1])
}

/// Divides the rows of `columns` into runs with equal spans. Returns `None` if every run has one row.
pub(super) fn find_row_runs(columns: &[&[Span]]) -> Option<Vec<Range<usize>>> {
    let row_count = columns.first()?.len();
    (1..row_count).find(|&row| repeats_previous_row(columns, row))?;
    let mut start = 0;
    let ends = (1..row_count).filter(|&row| !repeats_previous_row(columns, row)).chain([row_count]);
    Some(ends.map(|end| std::mem::replace(&mut start, end)..end).collect())
}

/// Returns the span of the first row of each of `runs`.
pub(super) fn gather_first_spans(spans: &[Span], runs: &[Range<usize>]) -> Vec<Span> {
    runs.iter().map(|run| spans[run.start]).collect()
}

/// Replaces `output` by one item for each row of `runs`, given `items` with one for each run.
pub(super) fn expand_runs<T: Copy>(items: &[T], runs: &[Range<usize>], output: &mut Vec<T>) {
    output.clear();
    items.iter().zip(runs).for_each(|(&item, run)| output.extend(std::iter::repeat_n(item, run.len())));
}
