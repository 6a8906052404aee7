//! `mean`.

use super::extremes::{KeepMax, KeepMin};
use super::interface::{AggregateFunction, AggregateValue};
use super::sum::Sum;
use crate::query::aggregate::state::{ColumnId, DecimalColumn, StateLayout};
use crate::scan::Decimal;
use crate::table::GroupRef;

/// The decimals that a mean has beyond those of its numbers, where a float cannot tell them apart.
const EXTRA_DECIMALS: u32 = 17;

pub(super) fn create_mean(field: usize, layout: &mut StateLayout) -> Box<dyn AggregateFunction> {
    let sum = Sum::new(field, layout);
    Box::new(Mean { sum, min: layout.request_for_long_numbers(field), max: layout.request_for_long_numbers(field) })
}

#[derive(Debug)]
struct Mean {
    sum: Sum,
    /// Rounding to a float can take the mean past a minimum or a maximum, but only one that no float holds exactly.
    min: ColumnId<DecimalColumn<KeepMin>>,
    max: ColumnId<DecimalColumn<KeepMax>>,
}

impl AggregateFunction for Mean {
    fn finish(&self, group: &GroupRef<'_, u64>, decimals: Option<u32>) -> Option<AggregateValue> {
        let (count, sum) = self.sum.get_count_and_sum(group)?;
        if let Some(decimals) = decimals {
            return Some(AggregateValue::Number(sum.divide_rounding(count.into(), decimals)));
        }
        let mean = sum.divide(count.into());
        if sum.fits_float_mantissa() || sum.clone().normalize().fits_float_mantissa() {
            return Some(mean.into());
        }
        let mean = mean.into_decimal();
        let compare_with_exact = |number: &Decimal| (number * &Decimal::new(count.into(), 0)).compare(&sum);
        let (min, max) = (self.min.get(group).get_value(group.index), self.max.get(group).get_value(group.index));
        let passed_min = min.filter(|min| mean.compare(min).is_lt() && compare_with_exact(min).is_le());
        let passed_max = max.filter(|max| mean.compare(max).is_gt() && compare_with_exact(max).is_ge());
        Some(AggregateValue::Number(passed_min.or(passed_max).map_or(mean, |extreme| {
            let scale = extreme.normalize().scale.max(sum.clone().normalize().scale);
            sum.divide_rounding(count.into(), scale + EXTRA_DECIMALS)
        })))
    }
}
