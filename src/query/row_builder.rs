//! Converts a column batch that has been through the steps into typed [`Rows`].

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::plan::Plan;
use super::row_runs::{expand_runs, find_row_runs, gather_first_spans, repeats_previous_row};
use super::rows::Rows;
use super::step::StepBatch;
use super::values::read_numbers;
use crate::format::Field;
use crate::scan::{NumberSyntax, Numbers, Span};
use crate::table::{Keys, RecordKeys};
use crate::{Batch, Result};

/// Rows with repeated cells are passed on in parts, each ending with the row that takes its text past this size.
const MAX_PART_SIZE: usize = 256 << 10;

/// The keys that are not a single unchanged cell.
#[derive(Debug, Default)]
struct KeyBuffers {
    joined: Keys,
    /// Scratch memory for lowercasing.
    spare: Keys,
    /// Each row's span of `joined`, if consecutive rows share a key.
    row_spans: Vec<Span>,
}

#[derive(Debug)]
pub(super) struct RowBuilder {
    plan: Arc<Plan>,
    numbers: Vec<Numbers>,
    times: Vec<Vec<Option<Timestamp>>>,
    keys: KeyBuffers,
    record_keys: RecordKeys,
    /// The number of missing values so far, for each number field and then each time field.
    missing_counts: Vec<u64>,
}

impl RowBuilder {
    pub(super) fn new(plan: Arc<Plan>) -> RowBuilder {
        let (number_count, time_count) = (plan.number_indexes.len(), plan.time_indexes.len());
        RowBuilder {
            plan,
            numbers: vec![Numbers::default(); number_count],
            times: vec![Vec::new(); time_count],
            keys: Default::default(),
            record_keys: RecordKeys::default(),
            missing_counts: vec![0; number_count + time_count],
        }
    }

    /// Parses the number and time fields of `rows`, and rejects the rows in which a value is invalid.
    pub(super) fn parse_values(&mut self, rows: &mut StepBatch<'_>) {
        let plan = &*self.plan;
        let is_generated = build_generated_predicate(plan, &rows.cells.canonical);
        for ((numbers, &index), field) in self.numbers.iter_mut().zip(&plan.number_indexes).zip(&plan.columns.numbers) {
            let syntax = if is_generated(index) { NumberSyntax::default() } else { plan.syntax.numbers };
            let column = rows.cells.get_column(index);
            let (text, spans) = (column.get_text(rows.input), &column.spans);
            read_numbers(numbers, field, (text, spans), syntax, |row, error| rows.errors.push((row, error)));
        }
        for ((times, &index), field) in self.times.iter_mut().zip(&plan.time_indexes).zip(&plan.columns.times) {
            let column = rows.cells.get_column(index);
            let text = column.get_text(rows.input);
            times.clear();
            times.extend(column.spans.iter().enumerate().map(|(row, span)| {
                plan.syntax.parse_time(field, span.of(text)).map_err(|error| rows.errors.push((row, error))).ok()?
            }));
        }
    }

    /// Passes on `rows`, whose values have been parsed and are all valid.
    ///
    /// Keys and sinks copy cells, so a long cell beside a long list goes to `sink` a few rows at a time.
    pub(super) fn emit_rows(
        &mut self,
        batch: &Batch<'_>,
        rows: &mut StepBatch<'_>,
        sink: &mut impl FnMut(&Rows<'_>) -> Result<()>,
    ) -> Result<()> {
        let part_ends = if self.plan.has_repeated_cells { list_part_ends(&self.plan, rows) } else { Vec::new() };
        if part_ends.len() < 2 {
            return self.build_rows(batch, rows).map_or(Ok(()), |rows| sink(&rows));
        }
        let all_spans: Vec<_> = rows.iter_span_lists().map(std::mem::take).collect();
        let mut start = 0;
        for end in part_ends {
            for (spans, source) in rows.iter_span_lists().zip(&all_spans) {
                source[start..end].clone_into(spans);
            }
            self.parse_values(rows);
            self.build_rows(batch, rows).map_or(Ok(()), |rows| sink(&rows))?;
            start = end;
        }
        Ok(())
    }

    /// Builds the keys of `rows`. Returns `None` if no row remains.
    fn build_rows<'a>(&'a mut self, batch: &'a Batch<'a>, rows: &'a mut StepBatch<'_>) -> Option<Rows<'a>> {
        if self.plan.options.once_per_record {
            self.drop_repeated_keys(batch, rows);
        }
        if rows.cells.records.is_empty() {
            return None;
        }
        let missing_times = self.times.iter().map(|times| times.iter().filter(|time| time.is_none()).count());
        let missing_counts = self.numbers.iter().map(Numbers::missing).chain(missing_times);
        self.missing_counts.iter_mut().zip(missing_counts).for_each(|(total, count)| *total += count as u64);
        Some(Rows {
            plan: &self.plan,
            batch,
            input: rows.input,
            cells: rows.cells,
            keys: build_keys(&self.plan, rows, &mut self.keys),
            numbers: &self.numbers,
            times: &self.times,
        })
    }

    fn drop_repeated_keys(&mut self, batch: &Batch<'_>, rows: &mut StepBatch<'_>) {
        let (text, keys) = build_keys(&self.plan, rows, &mut self.keys);
        let base_offset = batch.offset() + rows.cells.offset as u64;
        let is_first = |&row: &u32| {
            let position = (batch.file(), base_offset + u64::from(rows.cells.records[row as usize].start));
            !repeats_previous_row(&[keys, &rows.cells.records], row as usize)
                && self.record_keys.insert(position, text, keys[row as usize])
        };
        let selection: Vec<u32> = (0..keys.len() as u32).filter(is_first).collect();
        rows.select(&selection);
        self.parse_values(rows);
    }

    /// Each field that has missing values, once, with their number over all `builders`.
    pub(super) fn total_missing_counts<'a>(
        plan: &Plan,
        builders: impl Iterator<Item = &'a RowBuilder> + Clone,
    ) -> Vec<(Field, u64)> {
        let mut listed_names = HashSet::new();
        let fields = plan.columns.numbers.iter().chain(&plan.columns.times).enumerate();
        fields
            .map(|(index, field)| (field, builders.clone().map(|builder| builder.missing_counts[index]).sum()))
            .filter(|(field, count)| *count > 0 && listed_names.insert(field.name()))
            .map(|(field, count)| (field.clone(), count))
            .collect()
    }
}

/// Divides `rows` by the size of their keys and texts. Returns the index after each part, or nothing for one part.
///
/// Consecutive rows with the same key share it, so it counts once, unless a sink may copy it with each text.
fn list_part_ends(plan: &Plan, rows: &StepBatch<'_>) -> Vec<usize> {
    let records = &rows.cells.records[..];
    let mut columns: Vec<_> =
        plan.key_indexes.iter().chain(&plan.text_indexes).map(|&index| rows.get_cells(index).1).collect();
    columns.extend(plan.key_indexes.is_empty().then_some(records).filter(|_| plan.options.lowercase));
    if columns.iter().map(|spans| spans.iter().map(|span| span.len()).sum::<usize>()).sum::<usize>() <= MAX_PART_SIZE {
        return Vec::new();
    }
    let (mut ends, mut size) = (Vec::new(), 0);
    for row in 0..records.len() {
        if !(plan.text_indexes.is_empty() && repeats_previous_row(&columns, row)) {
            size += columns.iter().map(|spans| spans[row].len()).sum::<usize>();
        }
        if size > MAX_PART_SIZE || row + 1 == records.len() {
            ends.push(row + 1);
            size = 0;
        }
    }
    ends
}

/// Returns a predicate for whether a step has replaced the field with a given index by text of its own, which is
/// already in canonical form.
fn build_generated_predicate<'a>(plan: &Plan, canonical: &'a [usize]) -> impl Fn(usize) -> bool + use<'a> {
    let mut is_generated = vec![false; if plan.generated_indexes.is_empty() { 0 } else { canonical.len() }];
    plan.generated_indexes.iter().for_each(|&index| is_generated[canonical[index]] = true);
    move |field_index| is_generated.get(canonical[field_index]) == Some(&true)
}

fn build_keys<'a>(plan: &Plan, rows: &'a StepBatch<'_>, buffers: &'a mut KeyBuffers) -> (&'a [u8], &'a [Span]) {
    let KeyBuffers { joined, spare, row_spans } = buffers;
    let records = (rows.input, &rows.cells.records[..]);
    let mut columns: Vec<_> = match (&plan.key_indexes[..], plan.options.lowercase) {
        ([], false) => return records,
        (&[index], false) => return rows.get_cells(index),
        ([], true) => vec![records],
        (indexes, _) => indexes.iter().map(|&index| rows.get_cells(index)).collect(),
    };
    let find_runs = || find_row_runs(&Vec::from_iter(columns.iter().map(|&(_, spans)| spans)));
    let runs = plan.has_repeated_cells.then(find_runs).flatten();
    let first_spans: Vec<_>;
    if let Some(runs) = &runs {
        first_spans = columns.iter().map(|(_, spans)| gather_first_spans(spans, runs)).collect();
        columns.iter_mut().zip(&first_spans).for_each(|(column, spans)| column.1 = spans);
    }
    let is_generated = build_generated_predicate(plan, &rows.cells.canonical);
    let is_lowercased = |&index: &usize| plan.options.lowercase && !is_generated(index);
    if plan.key_indexes.iter().all(is_lowercased) {
        joined.join(&columns);
        joined.lowercase(spare);
    } else {
        // A time bucket keeps its `T` and `Z`, so each other column is lowercased separately.
        let mut lowercased = vec![Keys::default(); columns.len()];
        for ((column, keys), index) in columns.iter_mut().zip(&mut lowercased).zip(&plan.key_indexes) {
            if is_lowercased(index) {
                keys.join(&[*column]);
                keys.lowercase(spare);
                *column = (keys.text(), keys.spans());
            }
        }
        joined.join(&columns);
    }
    let Some(runs) = &runs else { return (joined.text(), joined.spans()) };
    expand_runs(joined.spans(), runs, row_spans);
    (joined.text(), row_spans)
}
