//! `min`, `max`, `earliest` and `latest`.

use jiff::Timestamp;

use super::interface::{AggregateFunction, AggregateValue};
use crate::query::aggregate::state::{
    ColumnId, DecimalColumn, FieldType, Reducer, ScalarOperation, ScalarStorage, StateLayout, Units,
};
use crate::scan::Decimal;
use crate::table::GroupRef;

pub(super) type KeepMin = KeepExtreme<false>;
pub(super) type KeepMax = KeepExtreme<true>;
type Min = Extreme<false>;
type Max = Extreme<true>;

pub(super) fn create_min(field: usize, layout: &mut StateLayout) -> Box<dyn AggregateFunction> {
    Box::new(Min::new(field, FieldType::Number, layout))
}

pub(super) fn create_max(field: usize, layout: &mut StateLayout) -> Box<dyn AggregateFunction> {
    Box::new(Max::new(field, FieldType::Number, layout))
}

pub(super) fn create_earliest(field: usize, layout: &mut StateLayout) -> Box<dyn AggregateFunction> {
    Box::new(Min::new(field, FieldType::Time, layout))
}

pub(super) fn create_latest(field: usize, layout: &mut StateLayout) -> Box<dyn AggregateFunction> {
    Box::new(Max::new(field, FieldType::Time, layout))
}

/// Keeps the largest number, or the smallest. The opposite limit of the integer type stands for none.
#[derive(Debug, Default)]
pub(super) struct KeepExtreme<const IS_MAX: bool>;

impl<const IS_MAX: bool> ScalarOperation for KeepExtreme<IS_MAX> {
    #[inline(always)]
    fn get_identity<T: Units>() -> T {
        if IS_MAX { T::MIN } else { T::MAX }
    }

    #[inline(always)]
    fn add<T: Units>(extreme: &mut T, units: T) -> bool {
        *extreme = if IS_MAX { units.max(*extreme) } else { units.min(*extreme) };
        units != Self::get_identity()
    }
}

impl<const IS_MAX: bool> Reducer for KeepExtreme<IS_MAX> {
    type Storage<T: Units> = ScalarStorage<Self, T>;

    fn add_decimal(values: &mut Vec<Decimal>, number: Decimal) {
        if values.first().is_none_or(|extreme| number.compare(extreme).is_gt() == IS_MAX) {
            values.clear();
            values.push(number);
        }
    }
}

#[derive(Debug)]
struct Extreme<const IS_MAX: bool> {
    column: ColumnId<DecimalColumn<KeepExtreme<IS_MAX>>>,
    field_type: FieldType,
}

impl<const IS_MAX: bool> Extreme<IS_MAX> {
    fn new(field: usize, field_type: FieldType, layout: &mut StateLayout) -> Extreme<IS_MAX> {
        Extreme { column: layout.request(field, field_type), field_type }
    }
}

impl<const IS_MAX: bool> AggregateFunction for Extreme<IS_MAX> {
    fn finish(&self, group: &GroupRef<'_, u64>, _decimals: Option<u32>) -> Option<AggregateValue> {
        let column = self.column.get(group);
        if let (FieldType::Number, Some((units, scale))) = (self.field_type, column.get_short_value(group.index)) {
            return Some(AggregateValue::ShortNumber { units, scale });
        }
        let value = column.get_value(group.index)?;
        if self.field_type == FieldType::Time {
            return Timestamp::from_nanosecond(value.units.try_into().ok()?).ok().map(AggregateValue::Time);
        }
        Some(AggregateValue::Number(value))
    }
}
