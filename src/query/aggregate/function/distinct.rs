//! `distinct`.
//!
//! The sink adds each value, together with its group's key, to a second table. When the input ends, that table's keys
//! are counted by group. So the values spill like any other keys, and no group holds a set of its own.

use super::interface::{AggregateFunction, AggregateValue};
use crate::query::aggregate::state::{ColumnId, Counter, FieldType, StateLayout};
use crate::table::GroupRef;

pub(super) fn create_distinct(field: usize, layout: &mut StateLayout) -> Box<dyn AggregateFunction> {
    Box::new(DistinctCount(layout.request(field, FieldType::Text)))
}

#[derive(Debug)]
struct DistinctCount(ColumnId<Counter>);

impl AggregateFunction for DistinctCount {
    fn finish(&self, group: &GroupRef<'_, u64>, _decimals: Option<u32>) -> Option<AggregateValue> {
        Some(AggregateValue::Count(self.0.get(group).get_count(group.index)))
    }
}
