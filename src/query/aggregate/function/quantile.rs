//! `median` and the percentiles, computed exactly by selection among all of a group's numbers.

use std::cmp::Ordering;

use super::interface::{AggregateFunction, AggregateValue};
use crate::query::aggregate::state::{
    ColumnId, DecimalColumn, FieldType, GroupValues, ListStorage, Reducer, StateLayout, Units,
};
use crate::scan::{Decimal, NumberSyntax};
use crate::table::GroupRef;

pub(super) fn create_median(field: usize, layout: &mut StateLayout) -> Box<dyn AggregateFunction> {
    Box::new(Quantile { fraction: Decimal::new(5, 1), values: layout.request(field, FieldType::Number) })
}

/// Creates the function called `name`, if that is a percentile from `p0` to `p100`.
pub(super) fn create_percentile(
    name: &str,
    field: usize,
    layout: &mut StateLayout,
) -> Option<Box<dyn AggregateFunction>> {
    let percent = Decimal::parse(name.strip_prefix('p')?.as_bytes(), NumberSyntax::default())?;
    if percent.compare(&Decimal::new(0, 0)).is_lt() || percent.compare(&Decimal::new(100, 0)).is_gt() {
        return None;
    }
    let fraction = Decimal { scale: percent.scale + 2, ..percent };
    Some(Box::new(Quantile { fraction, values: layout.request(field, FieldType::Number) }))
}

/// Keeps every number.
#[derive(Debug, Default)]
struct RetainAll;

impl Reducer for RetainAll {
    type Storage<T: Units> = ListStorage<T>;

    const RETAINS_VALUES: bool = true;

    fn add_decimal(values: &mut Vec<Decimal>, number: Decimal) {
        values.push(number);
    }
}

#[derive(Debug)]
struct Quantile {
    /// From 0 to 1.
    fraction: Decimal,
    values: ColumnId<DecimalColumn<RetainAll>>,
}

impl Quantile {
    /// Interpolates linearly between the two of `values` whose ranks are nearest to `fraction` of the last rank.
    fn select<T>(
        &self,
        mut values: Vec<T>,
        compare: impl Fn(&T, &T) -> Ordering,
        to_decimal: impl Fn(&T) -> Decimal,
    ) -> Option<Decimal> {
        let last_rank = values.len().checked_sub(1)?;
        let (rank, weight) = (&self.fraction * &Decimal::new(last_rank as i128, 0)).split_at_point();
        let (_, low, above) = values.select_nth_unstable_by(usize::try_from(rank).ok()?, &compare);
        let high = above.iter().min_by(|a, b| compare(a, b)).unwrap_or(low);
        Some(&(to_decimal(high) + -to_decimal(low)) * &weight + to_decimal(low))
    }
}

impl AggregateFunction for Quantile {
    fn finish(&self, group: &GroupRef<'_, u64>, _decimals: Option<u32>) -> Option<AggregateValue> {
        let quantile = match self.values.get(group).copy_values(group.index) {
            GroupValues::Narrow(values, scale) => self.select(values, i64::cmp, |units| units.to_decimal(scale)),
            GroupValues::Wide(values, scale) => self.select(values, i128::cmp, |units| units.to_decimal(scale)),
            GroupValues::Big(values) => self.select(values, Decimal::compare, Decimal::clone),
        };
        quantile.map(AggregateValue::Number)
    }
}
