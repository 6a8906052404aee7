//! The steps that transform and filter rows, one file each.
//!
//! To add a step, implement [`Step`] and [`Operator`] in a new file, and add it to [`Steps`].

mod assignment;
mod bucket;
mod bucket_scale;
mod condition;
mod filter;
mod length;
mod operator;
mod split;
mod substitution;

pub(super) use assignment::normalize_field_name;
pub use bucket::Bucket;
pub use bucket_scale::BucketScale;
pub use condition::Condition;
pub use length::Length;
pub(super) use operator::{Operator, Step, StepBatch, run_operators};
pub use split::Split;
pub use substitution::Substitution;

use crate::Result;
use crate::format::Field;

/// The steps of a query. They apply in the order of these lists, and may name any field, whether it is output or not.
///
/// ```
/// let mut steps = forseti::query::Steps::default();
/// steps.conditions.push("status>=500".parse()?);
/// steps.buckets.push("time=1h".parse()?);
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Steps {
    /// Make a row for each element of a list.
    pub splits: Vec<Split>,
    /// Replace the matches of a pattern.
    pub substitutions: Vec<Substitution>,
    /// Replace a field by its length.
    pub lengths: Vec<Length>,
    /// Keep the rows for which every condition holds.
    pub conditions: Vec<Condition>,
    /// Round a number or a time down.
    pub buckets: Vec<Bucket>,
}

impl Steps {
    pub(super) fn iter(&self) -> impl Iterator<Item = &dyn Step> {
        fn erase<S: Step>(steps: &[S]) -> impl Iterator<Item = &dyn Step> {
            steps.iter().map(|step| step as &dyn Step)
        }
        erase(&self.splits)
            .chain(erase(&self.substitutions))
            .chain(erase(&self.lengths))
            .chain(erase(&self.conditions))
            .chain(erase(&self.buckets))
    }

    /// Whether there are no steps.
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// Fails if a split and another of `fields` are unrelated lists.
    pub(super) fn check_lists(&self, fields: &[Field]) -> Result<()> {
        split::check_related(&self.splits, fields)
    }
}
