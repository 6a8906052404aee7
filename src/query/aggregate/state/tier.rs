//! The states of all groups, for the numbers that fit one integer type at one scale.

use super::reducer::{GroupStorage, Reducer};
use super::units::Units;

/// A number that did not fit a tier: its group, units and scale.
pub(super) type Overflow = (u32, i128, u32);

/// A state for each group, or none before the first number is added.
#[derive(Debug, Default)]
pub(super) struct Tier<R: Reducer, T: Units> {
    pub(super) states: R::Storage<T>,
    group_count: usize,
    /// The scale of every state. It only grows.
    pub(super) scale: u32,
}

impl<R: Reducer, T: Units> Tier<R, T> {
    fn is_unused(&self) -> bool {
        self.states.get_group_count() == 0
    }

    pub(super) fn resize(&mut self, group_count: usize) {
        self.group_count = group_count;
        if !self.is_unused() {
            self.states.resize(group_count);
        }
    }

    #[inline(always)]
    pub(super) fn iter_values(&self, group: usize) -> impl Iterator<Item = T> {
        self.states.iter_slices(group).flatten().copied()
    }

    /// Adds `numbers`, each a group and units at `scale`, and appends those that do not fit to `overflows`.
    #[inline(always)]
    pub(super) fn add(&mut self, numbers: impl Iterator<Item = (u32, T)>, scale: u32, overflows: &mut Vec<Overflow>) {
        if self.is_unused() || scale > self.scale {
            self.raise_scale(scale, overflows);
        }
        match self.scale - scale {
            0 => self.add_rescaled(numbers, scale, Some, overflows),
            zero_count => self.add_rescaled(numbers, scale, |units| units.rescale(zero_count), overflows),
        }
    }

    #[inline(always)]
    fn add_rescaled(
        &mut self,
        numbers: impl Iterator<Item = (u32, T)>,
        scale: u32,
        rescale: impl Fn(T) -> Option<T>,
        overflows: &mut Vec<Overflow>,
    ) {
        let mut add = self.states.create_adder();
        numbers.for_each(move |(group, units)| {
            if !rescale(units).is_some_and(|units| add(group, units)) {
                push_overflow((group, units.into(), scale), overflows);
            }
        });
    }

    /// Adds the values of `source_groups` of `source` to `groups`.
    pub(super) fn merge(
        &mut self,
        groups: &[u32],
        source: &Self,
        source_groups: &[u32],
        overflows: &mut Vec<Overflow>,
    ) {
        /// More prefetched states would evict each other before they are used.
        const CHUNK_SIZE: usize = 256;
        if source.is_unused() {
            return;
        }
        for (groups, source_groups) in groups.chunks(CHUNK_SIZE).zip(source_groups.chunks(CHUNK_SIZE)) {
            // Both sides of a merge are cold, whatever their size.
            self.states.prefetch_states(groups);
            source.states.prefetch_states(source_groups);
            let numbers = groups.iter().zip(source_groups).flat_map(|(&group, &source_group)| {
                source.iter_values(source_group as usize).map(move |units| (group, units))
            });
            self.add(numbers, source.scale, overflows);
        }
    }

    #[cold]
    fn raise_scale(&mut self, scale: u32, overflows: &mut Vec<Overflow>) {
        let old = std::mem::replace(self, Tier { states: Default::default(), group_count: self.group_count, scale });
        self.states.resize(self.group_count);
        let groups = 0..old.states.get_group_count();
        let numbers = groups.flat_map(|group| old.iter_values(group).map(move |units| (group as u32, units)));
        self.add_rescaled(numbers, old.scale, |units| units.rescale(scale - old.scale), overflows);
    }
}

#[cold]
#[inline(never)]
fn push_overflow(overflow: Overflow, overflows: &mut Vec<Overflow>) {
    overflows.push(overflow);
}
