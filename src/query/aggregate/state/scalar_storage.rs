//! One integer for each group, such as a sum or a minimum.

use std::fmt::Debug;
use std::marker::PhantomData;

use super::reducer::GroupStorage;
use super::units::Units;
use crate::os::pages::{LargeVec, get_resident_size, new_large_vec};
use crate::scan::prefetch;

/// A column with fewer groups fits in a core's own cache.
const MIN_GROUPS_FOR_PREFETCH: usize = 1 << 15;

/// How a state of one integer combines numbers.
pub(crate) trait ScalarOperation: Debug + Send + Sync {
    /// Returns the state of a group that has no numbers.
    fn get_identity<T: Units>() -> T;

    /// Adds a number. Returns `false`, with the state unchanged, if the state cannot represent the result.
    fn add<T: Units>(state: &mut T, units: T) -> bool;
}

#[derive(Debug)]
pub(crate) struct ScalarStorage<O, T> {
    states: LargeVec<T>,
    operation: PhantomData<O>,
}

impl<O, T> Default for ScalarStorage<O, T> {
    fn default() -> ScalarStorage<O, T> {
        ScalarStorage { states: new_large_vec(), operation: PhantomData }
    }
}

impl<O: ScalarOperation, T: Units> GroupStorage<T> for ScalarStorage<O, T> {
    fn get_group_count(&self) -> usize {
        self.states.len()
    }

    fn resize(&mut self, group_count: usize) {
        self.states.resize(group_count, O::get_identity());
    }

    #[inline(always)]
    fn create_adder(&mut self) -> impl FnMut(u32, T) -> bool {
        let states = &mut self.states[..];
        move |group, units| O::add(&mut states[group as usize], units)
    }

    #[inline]
    fn reduce_numbers(numbers: &[T]) -> Option<T> {
        let mut state = O::get_identity();
        numbers.iter().all(|&units| O::add(&mut state, units)).then_some(state)
    }

    #[inline(always)]
    fn iter_slices(&self, group: usize) -> impl Iterator<Item = &[T]> {
        self.states.get(group).filter(|&&state| state != O::get_identity()).map(std::slice::from_ref).into_iter()
    }

    #[inline(always)]
    fn prefetch_states(&self, groups: &[u32]) {
        groups.iter().for_each(|&group| prefetch(self.states.as_ptr().wrapping_add(group as usize)));
    }

    #[inline(always)]
    fn prefetch_for_adding(&self, groups: &[u32]) {
        if self.states.len() >= MIN_GROUPS_FOR_PREFETCH {
            self.prefetch_states(groups);
        }
    }

    fn get_memory_usage(&self) -> usize {
        get_resident_size(&self.states)
    }
}
