//! What a column of decimals keeps of the numbers that are added to a group.

use std::fmt::Debug;

use super::units::Units;
use crate::scan::Decimal;

/// A commutative and associative way to combine numbers.
///
/// A group's state stands for a list of numbers, which is all that is needed to merge, rescale and serialize it.
pub(crate) trait Reducer: Debug + Default + Send + Sync + 'static {
    type Storage<T: Units>: GroupStorage<T>;

    /// Whether a state keeps every number, rather than at most one.
    const RETAINS_VALUES: bool = false;

    /// Adds a number to a state of arbitrary precision, which is its list of values.
    fn add_decimal(values: &mut Vec<Decimal>, number: Decimal);
}

/// The states of all groups, for numbers of one scale.
pub(crate) trait GroupStorage<T: Units>: Debug + Default + Send + Sync {
    fn get_group_count(&self) -> usize;

    /// Adds empty groups, or removes the last ones.
    fn resize(&mut self, group_count: usize);

    /// Returns a function that adds a number to a group. That returns `false`, with the state unchanged, if the state
    /// cannot represent the result.
    fn create_adder(&mut self) -> impl FnMut(u32, T) -> bool;

    /// Returns one number that has the same effect as all of `numbers`, if there is one.
    fn reduce_numbers(_numbers: &[T]) -> Option<T> {
        None
    }

    /// Returns numbers that, added to an empty state, give that of `group`. A group past the last has none.
    fn iter_slices(&self, group: usize) -> impl Iterator<Item = &[T]>;

    /// Prefetches the states of `groups`.
    fn prefetch_states(&self, groups: &[u32]);

    /// Prefetches the memory that adding to `groups` writes, if that is likely not to be in the cache.
    fn prefetch_for_adding(&self, groups: &[u32]);

    fn get_memory_usage(&self) -> usize;
}
