//! `sum`.

use super::count::NumberCount;
use super::interface::{AggregateFunction, AggregateValue};
use crate::query::aggregate::state::{
    ColumnId, DecimalColumn, FieldType, Reducer, ScalarOperation, ScalarStorage, StateLayout, Units,
};
use crate::scan::Decimal;
use crate::table::GroupRef;

pub(super) fn create_sum(field: usize, layout: &mut StateLayout) -> Box<dyn AggregateFunction> {
    Box::new(Sum::new(field, layout))
}

/// Adds numbers up.
#[derive(Debug, Default)]
pub(super) struct Addition;

impl ScalarOperation for Addition {
    #[inline(always)]
    fn get_identity<T: Units>() -> T {
        T::default()
    }

    #[inline(always)]
    fn add<T: Units>(sum: &mut T, units: T) -> bool {
        sum.checked_add(units).map(|new_sum| *sum = new_sum).is_some()
    }
}

impl Reducer for Addition {
    type Storage<T: Units> = ScalarStorage<Addition, T>;

    fn add_decimal(values: &mut Vec<Decimal>, number: Decimal) {
        let sum = values.pop().unwrap_or_default() + number;
        values.extend(Some(sum).filter(|sum| !sum.units.is_zero()));
    }
}

#[derive(Debug)]
pub(super) struct Sum {
    count: NumberCount,
    sum: ColumnId<DecimalColumn<Addition>>,
}

impl Sum {
    pub(super) fn new(field: usize, layout: &mut StateLayout) -> Sum {
        Sum { count: NumberCount::new(field, layout), sum: layout.request(field, FieldType::Number) }
    }

    /// Returns the count and the sum of a group's numbers, if it has any.
    #[inline]
    pub(super) fn get_count_and_sum(&self, group: &GroupRef<'_, u64>) -> Option<(u64, Decimal)> {
        let count = self.count.get_count(group);
        (count > 0).then(|| (count, self.sum.get(group).get_value(group.index).unwrap_or_default()))
    }
}

impl AggregateFunction for Sum {
    fn finish(&self, group: &GroupRef<'_, u64>, _decimals: Option<u32>) -> Option<AggregateValue> {
        match self.sum.get(group).get_short_value(group.index) {
            Some((units, scale)) => Some(AggregateValue::ShortNumber { units, scale }),
            None => Some(AggregateValue::Number(self.get_count_and_sum(group)?.1)),
        }
    }
}
