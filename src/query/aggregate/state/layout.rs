//! Which accumulators a query has, and which field feeds each.

use std::any::TypeId;
use std::collections::HashMap;
use std::marker::PhantomData;

use super::batch::{BatchBuilder, NumberBatch, ScaledBuffer};
use crate::query::rows::Rows;
use crate::table::{Accumulator, GroupRef, Summaries};

/// An accumulator that is fed the numbers, or the times, of one field.
pub(crate) trait NumberAccumulator: Accumulator + Default {
    fn update(&mut self, numbers: &NumberBatch<'_>);
}

/// How a field is read.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum FieldType {
    Number,
    Time,
    /// Its distinct values are counted, in a table of their own.
    Text,
}

/// The index of an `A` among the columns of a table's summaries.
#[derive(Debug)]
pub(crate) struct ColumnId<A>(usize, PhantomData<fn() -> A>);

impl<A: Accumulator> ColumnId<A> {
    #[inline]
    pub(crate) fn get<'a>(&self, group: &GroupRef<'a, u64>) -> &'a A {
        group.summaries().get(self.0)
    }
}

/// Updates the column at an index, whose type it knows.
type UpdateFn = fn(&mut Summaries, usize, &NumberBatch<'_>);

/// A field that is read as one type, and the columns that it feeds.
#[derive(Debug)]
struct FieldInput {
    field: usize,
    columns: Vec<InputColumn>,
}

#[derive(Debug)]
struct InputColumn {
    /// The index in the summaries.
    index: usize,
    accumulator_type: TypeId,
    update: UpdateFn,
    needs_all_numbers: bool,
}

/// The accumulators of a query, in the order in which they were first requested and are serialized.
#[derive(Debug, Default)]
pub(crate) struct StateLayout {
    /// The accumulators, with no groups.
    pub(crate) summaries: Summaries,
    /// By [`FieldType`].
    inputs: [Vec<FieldInput>; 3],
    input_indexes: HashMap<(usize, FieldType), usize>,
}

impl StateLayout {
    /// Returns the `A` for the field at index `field`, which is added unless another function already requested it.
    pub(crate) fn request<A: NumberAccumulator>(&mut self, field: usize, field_type: FieldType) -> ColumnId<A> {
        let column = self.add_column::<A>(field, field_type);
        column.needs_all_numbers = true;
        ColumnId(column.index, PhantomData)
    }

    /// [`request`](StateLayout::request) for a function that can do without the numbers that a float holds exactly.
    /// Unless another function needs them, the accumulator is not fed the common ones of those.
    pub(crate) fn request_for_long_numbers<A: NumberAccumulator>(&mut self, field: usize) -> ColumnId<A> {
        ColumnId(self.add_column::<A>(field, FieldType::Number).index, PhantomData)
    }

    fn add_column<A: NumberAccumulator>(&mut self, field: usize, field_type: FieldType) -> &mut InputColumn {
        let inputs = &mut self.inputs[field_type as usize];
        let input_index = *self.input_indexes.entry((field, field_type)).or_insert_with(|| {
            inputs.push(FieldInput { field, columns: Vec::new() });
            inputs.len() - 1
        });
        let (columns, accumulator_type) = (&mut inputs[input_index].columns, TypeId::of::<A>());
        let position =
            columns.iter().position(|column| column.accumulator_type == accumulator_type).unwrap_or_else(|| {
                let index = self.summaries.push(Box::new(A::default()));
                let update: UpdateFn = |summaries, index, numbers| summaries.get_mut::<A>(index).update(numbers);
                columns.push(InputColumn { index, accumulator_type, update, needs_all_numbers: false });
                columns.len() - 1
            });
        &mut columns[position]
    }

    /// Returns the indexes of the fields that are read as `field_type`, in the order that [`Rows`] must have them.
    pub(crate) fn list_fields(&self, field_type: FieldType) -> impl ExactSizeIterator<Item = usize> {
        self.inputs[field_type as usize].iter().map(|input| input.field)
    }

    /// Returns the index of the column that counts the distinct values of a text field, if there is such a field.
    pub(crate) fn get_distinct_column(&self, text_index: usize) -> Option<usize> {
        Some(self.inputs[FieldType::Text as usize].get(text_index)?.columns[0].index)
    }

    /// Adds the numbers and times of `rows` from `first_row`, one row to each of `groups`.
    pub(crate) fn update(
        &self,
        summaries: &mut Summaries,
        rows: &Rows<'_>,
        first_row: usize,
        groups: &[u32],
        UpdateScratch { builder, large_numbers }: &mut UpdateScratch,
    ) {
        let mut update_columns = |input: &FieldInput, batch: NumberBatch<'_>| {
            let mut update_some = |batch: NumberBatch<'_>, needs_all_numbers: bool| {
                for column in input.columns.iter().filter(|column| column.needs_all_numbers == needs_all_numbers) {
                    (column.update)(summaries, column.index, &batch);
                }
            };
            update_some(batch, true);
            if input.columns.iter().any(|column| !column.needs_all_numbers) {
                update_some(batch.omit_small_numbers(large_numbers), false);
            }
        };
        for (input, numbers) in self.inputs[FieldType::Number as usize].iter().zip(rows.numbers()) {
            update_columns(input, builder.load_numbers(numbers, first_row, groups));
        }
        for (input, times) in self.inputs[FieldType::Time as usize].iter().zip(rows.times()) {
            update_columns(input, builder.load_times(&times[first_row..], groups));
        }
    }
}

/// One worker's buffers for [`StateLayout::update`].
#[derive(Debug, Default)]
pub(crate) struct UpdateScratch {
    builder: BatchBuilder,
    large_numbers: ScaledBuffer<i64>,
}
