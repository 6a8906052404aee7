//! `var` and `stddev`, of a sample.
//!
//! They are computed from the sum and the sum of squares. That formula cancels badly in floating point, but here it
//! is exact.

use super::interface::{AggregateFunction, AggregateValue};
use super::sum::{Addition, Sum};
use crate::query::aggregate::state::{
    ColumnId, DecimalColumn, FieldType, NumberAccumulator, NumberBatch, StateLayout, Units,
};
use crate::scan::Decimal;
use crate::table::{Accumulator, GroupRef};

pub(super) fn create_variance(field: usize, layout: &mut StateLayout) -> Box<dyn AggregateFunction> {
    Box::new(Variance::new(field, layout))
}

pub(super) fn create_standard_deviation(field: usize, layout: &mut StateLayout) -> Box<dyn AggregateFunction> {
    Box::new(StandardDeviation(Variance::new(field, layout)))
}

#[derive(Debug, Default)]
struct SumOfSquares(DecimalColumn<Addition>);

impl NumberAccumulator for SumOfSquares {
    fn update(&mut self, NumberBatch { narrow, wide, big, .. }: &NumberBatch<'_>) {
        self.0.add_wide(narrow.iter().map(|(group, units)| (group, i128::from(units).pow(2))), 2 * narrow.scale);
        let wide = wide.iter().map(|(group, units)| (group, units.to_decimal(wide.scale)));
        for (group, number) in wide.chain(big.iter().cloned()) {
            self.0.add_decimal(group, &number * &number);
        }
    }
}

impl Accumulator for SumOfSquares {
    fn create_empty(&self) -> Box<dyn Accumulator> {
        Box::new(SumOfSquares::default())
    }

    fn resize(&mut self, group_count: usize) {
        self.0.resize(group_count);
    }

    fn merge(&mut self, groups: &[u32], source: &dyn Accumulator, source_groups: &[u32]) {
        self.0.merge(groups, &source.downcast::<SumOfSquares>().0, source_groups);
    }

    fn serialize(&self, group: usize, out: &mut Vec<u8>) {
        self.0.serialize(group, out);
    }

    fn merge_serialized(&mut self, group: usize, bytes: &mut &[u8]) -> Option<()> {
        self.0.merge_serialized(group, bytes)
    }

    fn get_memory_usage(&self) -> usize {
        self.0.get_memory_usage()
    }
}

#[derive(Debug)]
struct Variance {
    sum: Sum,
    squares: ColumnId<SumOfSquares>,
}

impl Variance {
    fn new(field: usize, layout: &mut StateLayout) -> Variance {
        Variance { sum: Sum::new(field, layout), squares: layout.request(field, FieldType::Number) }
    }

    /// Returns the variance as a dividend and a divisor: (n Σx² − (Σx)²) / (n (n − 1)).
    fn get_fraction(&self, group: &GroupRef<'_, u64>) -> Option<(Decimal, u128)> {
        let (count, sum) = self.sum.get_count_and_sum(group).filter(|&(count, _)| count > 1)?;
        let squares = self.squares.get(group).0.get_value(group.index).unwrap_or_default();
        let dividend = &squares * &Decimal::new(count.into(), 0) + -(&sum * &sum);
        Some((dividend, u128::from(count) * u128::from(count - 1)))
    }
}

impl AggregateFunction for Variance {
    fn finish(&self, group: &GroupRef<'_, u64>, decimals: Option<u32>) -> Option<AggregateValue> {
        let (dividend, divisor) = self.get_fraction(group)?;
        Some(AggregateValue::Number(match decimals {
            Some(decimals) => dividend.divide_rounding(divisor, decimals),
            None => dividend.divide(divisor).into_decimal(),
        }))
    }
}

#[derive(Debug)]
struct StandardDeviation(Variance);

impl AggregateFunction for StandardDeviation {
    fn finish(&self, group: &GroupRef<'_, u64>, decimals: Option<u32>) -> Option<AggregateValue> {
        let (dividend, divisor) = self.0.get_fraction(group)?;
        Some(AggregateValue::Number(dividend.get_root_of_quotient(divisor, decimals)))
    }
}
