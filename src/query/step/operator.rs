//! The interface of a step, and the rows that it works on.

use std::fmt::Debug;

use crate::format::{ColumnBatch, Field};
use crate::query::values::ValueSyntax;
use crate::scan::Span;
use crate::{Error, Result};

/// The definition of a step, which is shared by all workers.
pub(in crate::query) trait Step {
    /// The field that the step reads.
    fn get_field(&self) -> &Field;

    /// The step's name and arguments.
    fn describe(&self) -> String;

    /// Creates one worker's operator. `field_index` is the index of the field in the column batch.
    fn create_operator(&self, field_index: usize, syntax: &ValueSyntax) -> Result<Box<dyn Operator>>;

    /// Whether the step replaces its field by numbers or times in canonical form.
    fn generates_values(&self) -> bool {
        false
    }
}

/// The stages that follow an operator.
pub(in crate::query) type Downstream<'a> = dyn FnMut(&mut StepBatch<'_>) -> Result<()> + 'a;

/// Where an operator has put its result.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(in crate::query) enum StepOutput {
    /// It has replaced the rows that it was given.
    InPlace,
    /// It has called the stages that follow it.
    PassedOn,
}

/// One worker's instance of a step, with its buffers and caches.
pub(in crate::query) trait Operator: Debug + Send {
    /// Transforms `rows`. An operator that adds rows passes them to `downstream` instead, a limited number at a time.
    fn apply(&mut self, rows: &mut StepBatch<'_>, downstream: &mut Downstream<'_>) -> Result<StepOutput>;
}

/// Passes `rows` through each of `operators`, and then to `sink`. Only those that add rows deepen the stack.
pub(in crate::query) fn run_operators(
    mut operators: &mut [Box<dyn Operator>],
    rows: &mut StepBatch<'_>,
    sink: &mut Downstream<'_>,
) -> Result<()> {
    while let Some(operator) = operators.split_off_first_mut() {
        if operator.apply(rows, &mut |rows| run_operators(operators, rows, sink))? == StepOutput::PassedOn {
            return Ok(());
        }
    }
    sink(rows)
}

/// A column batch on its way through the steps.
#[derive(Debug)]
pub(in crate::query) struct StepBatch<'a> {
    pub(in crate::query) input: &'a [u8],
    pub(in crate::query) cells: &'a mut ColumnBatch,
    /// The indexes of the rows that have an invalid value. An error is raised only if its row passes every filter.
    pub(in crate::query) errors: Vec<(usize, Error)>,
    /// The record that has more rows in the next batch, if there is one.
    pub(in crate::query) incomplete_record: Option<Span>,
}

impl<'a> StepBatch<'a> {
    pub(in crate::query) fn new(input: &'a [u8], cells: &'a mut ColumnBatch) -> StepBatch<'a> {
        let incomplete_record = cells.records.last().copied().filter(|_| cells.is_last_record_incomplete);
        StepBatch { input, cells, errors: Vec::new(), incomplete_record }
    }

    /// The cells of one field, as spans of the bytes that come with them.
    #[inline]
    pub(in crate::query) fn get_cells(&self, field_index: usize) -> (&[u8], &[Span]) {
        let column = self.cells.get_column(field_index);
        (column.get_text(self.input), &column.spans)
    }

    /// Replaces each cell of one field, unless it is absent, by what `write(row, cell, output)` appends. If that fails,
    /// the row is rejected.
    #[inline]
    pub(super) fn rewrite(
        &mut self,
        field_index: usize,
        mut write: impl FnMut(usize, &[u8], &mut Vec<u8>) -> Result<()>,
    ) {
        let column = &mut self.cells.columns[self.cells.canonical[field_index]];
        column.rewrite(self.input, |row, cell, output| {
            if let Err(error) = write(row, cell, output) {
                self.errors.push((row, error));
            }
        });
    }

    /// Iterates over the lists that have a span for each row: the filled columns, and the records.
    pub(in crate::query) fn iter_span_lists(&mut self) -> impl Iterator<Item = &mut Vec<Span>> {
        let ColumnBatch { records, columns, canonical, .. } = self.cells;
        let filled_columns = columns.iter_mut().enumerate().filter(|(index, _)| canonical[*index] == *index);
        filled_columns.map(|(_, column)| &mut column.spans).chain([records])
    }

    /// Keeps the rows whose indexes are in `selection`, which is ascending.
    pub(in crate::query) fn select(&mut self, selection: &[u32]) {
        if selection.len() == self.cells.records.len() {
            return;
        }
        for spans in self.iter_span_lists() {
            for (target, &source) in selection.iter().enumerate() {
                spans[target] = spans[source as usize];
            }
            spans.truncate(selection.len());
        }
        self.errors.retain_mut(|(row, _)| selection.binary_search(&(*row as u32)).map(|index| *row = index).is_ok());
    }

    /// Removes the errors, and returns the first one of each bad record, in input order.
    pub(in crate::query) fn take_errors(&mut self) -> Vec<(Span, Error)> {
        let records = &self.cells.records;
        self.errors.sort_by_key(|(row, _)| *row);
        self.errors.dedup_by_key(|(row, _)| records[*row]);
        self.errors.drain(..).map(|(row, error)| (records[row], error)).collect()
    }
}
