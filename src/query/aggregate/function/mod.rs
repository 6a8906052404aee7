//! The aggregate functions. A new one is a file here and a line in [`FUNCTIONS`].

mod count;
mod distinct;
mod extremes;
mod interface;
mod mean;
mod quantile;
mod sum;
mod variance;

use interface::Constructor;
pub(super) use interface::{AggregateFunction, AggregateValue};

use super::state::StateLayout;
use crate::{Error, Result};

/// The functions of a field, besides the percentiles.
const FUNCTIONS: [(&str, Constructor); 12] = [
    ("count", count::create_count),
    ("sum", sum::create_sum),
    ("min", extremes::create_min),
    ("mean", mean::create_mean),
    ("avg", mean::create_mean),
    ("max", extremes::create_max),
    ("median", quantile::create_median),
    ("var", variance::create_variance),
    ("stddev", variance::create_standard_deviation),
    ("distinct", distinct::create_distinct),
    ("earliest", extremes::create_earliest),
    ("latest", extremes::create_latest),
];

/// The one function that takes no field.
pub(super) const ROWS: &str = "rows";

/// Creates the function called `name`, of the field at index `field`, and adds its accumulators to `layout`.
pub(super) fn create_function(
    name: &str,
    field: Option<usize>,
    layout: &mut StateLayout,
) -> Result<Box<dyn AggregateFunction>> {
    let Some(field) = field else {
        return (name == ROWS).then(count::create_rows).ok_or_else(|| {
            Error::setting(format_args!("the aggregate {name} has no field"))
                .with_hint("write AGG:FIELD, or give `fields`")
        });
    };
    if let Some((_, create)) = FUNCTIONS.iter().find(|(known_name, _)| *known_name == name) {
        return Ok(create(field, layout));
    }
    quantile::create_percentile(name, field, layout).ok_or_else(|| {
        let names = FUNCTIONS.map(|(name, _)| name).join(", ");
        Error::setting(match name {
            ROWS => format!("the aggregate {ROWS} takes no field"),
            _ => format!("unknown aggregate {name:?}; expected {ROWS}, {names}, or a percentile from p0 to p100"),
        })
    })
}
