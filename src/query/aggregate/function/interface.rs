//! What an aggregate function is.

use std::fmt::Debug;

use jiff::Timestamp;

use crate::query::aggregate::state::StateLayout;
use crate::scan::Decimal;
use crate::scan::numbers::{Quotient, ShortestFloat};
use crate::table::GroupRef;

/// The result of a function for one group.
#[derive(Clone, Debug)]
pub(crate) enum AggregateValue {
    Count(u64),
    Number(Decimal),
    /// A number whose digits fit in 64 bits: `units` divided by ten to the power of `scale`.
    ShortNumber {
        units: i64,
        scale: u32,
    },
    /// Only if no number of decimals is requested.
    Float(ShortestFloat),
    Time(Timestamp),
}

impl From<Quotient> for AggregateValue {
    fn from(quotient: Quotient) -> AggregateValue {
        match quotient {
            Quotient::Decimal(number) => AggregateValue::Number(number),
            Quotient::Float(float) => AggregateValue::Float(float),
        }
    }
}

/// Computes one column of output from a group's row count and accumulators.
pub(crate) trait AggregateFunction: Debug + Send + Sync {
    /// Returns the result, or `None` for an empty cell. It will be printed with `decimals`, so an inexact result must
    /// be precise enough to round correctly.
    fn finish(&self, group: &GroupRef<'_, u64>, decimals: Option<u32>) -> Option<AggregateValue>;
}

/// Creates a function of the field at an index, and requests its accumulators.
///
/// The requests determine what a partial state holds, so changing them requires a new version of that format.
pub(super) type Constructor = fn(usize, &mut StateLayout) -> Box<dyn AggregateFunction>;
