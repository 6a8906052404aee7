//! `rows` and `count`.

use super::interface::{AggregateFunction, AggregateValue};
use crate::query::aggregate::state::{ColumnId, FieldType, MissingCount, StateLayout};
use crate::table::GroupRef;

pub(super) fn create_rows() -> Box<dyn AggregateFunction> {
    Box::new(RowCount)
}

pub(super) fn create_count(field: usize, layout: &mut StateLayout) -> Box<dyn AggregateFunction> {
    Box::new(NumberCount::new(field, layout))
}

#[derive(Debug)]
struct RowCount;

impl AggregateFunction for RowCount {
    fn finish(&self, group: &GroupRef<'_, u64>, _decimals: Option<u32>) -> Option<AggregateValue> {
        Some(AggregateValue::Count(*group.value()))
    }
}

/// The number of a group's rows that have a number in a field.
#[derive(Debug)]
pub(super) struct NumberCount(ColumnId<MissingCount>);

impl NumberCount {
    pub(super) fn new(field: usize, layout: &mut StateLayout) -> NumberCount {
        NumberCount(layout.request(field, FieldType::Number))
    }

    pub(super) fn get_count(&self, group: &GroupRef<'_, u64>) -> u64 {
        group.value().saturating_sub(self.0.get(group).get_count(group.index))
    }
}

impl AggregateFunction for NumberCount {
    fn finish(&self, group: &GroupRef<'_, u64>, _decimals: Option<u32>) -> Option<AggregateValue> {
        Some(AggregateValue::Count(self.get_count(group)))
    }
}
