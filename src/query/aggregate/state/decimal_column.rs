//! An exact reduction of each group's numbers.
//!
//! Nearly all numbers are reduced as 64-bit integers at a scale that the whole column shares. What overflows those, or
//! has too many decimals, goes to a second column of 128-bit integers, and the rest to big integers. The wider columns
//! are allocated when first needed, and a group's result combines all three.

use std::iter::once;

use super::batch::{NumberBatch, ScaledNumbers};
use super::encoding::{read_decimal, write_decimal, write_units};
use super::layout::NumberAccumulator;
use super::reducer::{GroupStorage, Reducer};
use super::tier::{Overflow, Tier};
use super::units::Units;
use crate::scan::Decimal;
use crate::table::{Accumulator, read_varint, write_varint};

/// The state of `R` for each group.
#[derive(Debug, Default)]
pub(crate) struct DecimalColumn<R: Reducer> {
    narrow: Tier<R, i64>,
    wide: Tier<R, i128>,
    /// Only as long as the last group that has a big number requires.
    big: Vec<Vec<Decimal>>,
    big_heap_size: usize,
}

/// The values of one group, in the narrowest form that all of them fit: units and their scale, or decimals.
pub(crate) enum GroupValues {
    Narrow(Vec<i64>, u32),
    Wide(Vec<i128>, u32),
    Big(Vec<Decimal>),
}

impl<R: Reducer> DecimalColumn<R> {
    #[inline(always)]
    fn add_narrow(&mut self, numbers: impl Iterator<Item = (u32, i64)>, scale: u32) {
        let mut overflows = Vec::new();
        self.narrow.add(numbers, scale, &mut overflows);
        self.promote_to_wide(overflows);
    }

    /// Adds `numbers`, each a group and units at `scale`, which must not exceed [`Units::MAX_SCALE`].
    #[inline(always)]
    pub(crate) fn add_wide(&mut self, numbers: impl Iterator<Item = (u32, i128)>, scale: u32) {
        let mut overflows = Vec::new();
        self.wide.add(numbers, scale, &mut overflows);
        self.promote_to_big(overflows);
    }

    fn promote_to_wide(&mut self, overflows: Vec<Overflow>) {
        for (group, units, scale) in overflows {
            self.add_wide(once((group, units)), scale);
        }
    }

    fn promote_to_big(&mut self, overflows: Vec<Overflow>) {
        for (group, units, scale) in overflows {
            self.add_big(group, units.to_decimal(scale));
        }
    }

    fn add_big(&mut self, group: u32, number: Decimal) {
        if self.big.len() <= group as usize {
            self.big.resize(group as usize + 1, Vec::new());
        }
        let values = &mut self.big[group as usize];
        // Only the last value can be new or changed.
        let unchanged_count = values.len().saturating_sub(1);
        self.big_heap_size -= get_heap_size(&values[unchanged_count..]);
        values.reserve_exact(usize::from(values.is_empty()));
        R::add_decimal(values, number);
        self.big_heap_size += get_heap_size(&values[unchanged_count..]);
    }

    /// Adds a number to the narrowest column that it fits.
    pub(crate) fn add_decimal(&mut self, group: u32, number: Decimal) {
        match (i64::try_from(&number.units), i128::try_from(&number.units)) {
            (Ok(units), _) if number.scale <= i64::MAX_SCALE => self.add_narrow(once((group, units)), number.scale),
            (_, Ok(units)) if number.scale <= i128::MAX_SCALE => self.add_wide(once((group, units)), number.scale),
            _ => self.add_big(group, number),
        }
    }

    fn get_big_values(&self, group: usize) -> &[Decimal] {
        self.big.get(group).map_or(&[], Vec::as_slice)
    }

    #[inline]
    fn is_narrow(&self, group: usize) -> bool {
        self.wide.iter_values(group).next().is_none() && self.get_big_values(group).is_empty()
    }

    fn list_decimals(&self, group: usize) -> Vec<Decimal> {
        let narrow = self.narrow.iter_values(group).map(|units| units.to_decimal(self.narrow.scale));
        let wide = self.wide.iter_values(group).map(|units| units.to_decimal(self.wide.scale));
        let mut values = Vec::new();
        for number in narrow.chain(wide).chain(self.get_big_values(group).iter().cloned()) {
            R::add_decimal(&mut values, number);
        }
        values
    }

    /// Returns [`get_value`](Self::get_value) as units and a scale, if it is present and stored in 64 bits.
    #[inline]
    pub(crate) fn get_short_value(&self, group: usize) -> Option<(i64, u32)> {
        self.narrow.iter_values(group).next().filter(|_| self.is_narrow(group)).map(|units| (units, self.narrow.scale))
    }

    /// Returns the one value that a group's numbers reduce to, if there is any. Its scale is unspecified.
    #[inline]
    pub(crate) fn get_value(&self, group: usize) -> Option<Decimal> {
        if self.is_narrow(group) {
            return Some(self.narrow.iter_values(group).next()?.to_decimal(self.narrow.scale));
        }
        self.list_decimals(group).pop()
    }

    /// Returns a copy of the values that a group retains, in no particular order.
    pub(crate) fn copy_values(&self, group: usize) -> GroupValues {
        if self.is_narrow(group) {
            let slices: Vec<_> = self.narrow.states.iter_slices(group).collect();
            return GroupValues::Narrow(slices.concat(), self.narrow.scale);
        }
        let scale = self.narrow.scale.max(self.wide.scale);
        let narrow = self.narrow.iter_values(group).map(|units| i128::from(units).rescale(scale - self.narrow.scale));
        let all = narrow.chain(self.wide.iter_values(group).map(|units| units.rescale(scale - self.wide.scale)));
        match self.get_big_values(group).is_empty().then(|| all.collect()).flatten() {
            Some(units) => GroupValues::Wide(units, scale),
            None => GroupValues::Big(self.list_decimals(group)),
        }
    }
}

/// Reduces `numbers` in a register, if they all have the same group. In memory, each would wait for the one before.
#[inline]
fn reduce_single_group<R: Reducer>(numbers: &ScaledNumbers<'_, i64>) -> Option<(u32, i64)> {
    let group = *numbers.groups.first().filter(|&first| numbers.groups.last() == Some(first))?;
    if numbers.groups.iter().fold(0, |differences, other| differences | other ^ group) != 0 {
        return None;
    }
    Some((group, R::Storage::reduce_numbers(numbers.units)?))
}

fn get_heap_size(values: &[Decimal]) -> usize {
    // Both the vector and a number's digits have spare capacity.
    values.iter().map(|number| 2 * size_of::<Decimal>() + number.get_heap_size() * 3 / 2).sum()
}

impl<R: Reducer> NumberAccumulator for DecimalColumn<R> {
    fn update(&mut self, NumberBatch { narrow, wide, big, .. }: &NumberBatch<'_>) {
        if let Some(number) = reduce_single_group::<R>(narrow) {
            self.add_narrow(once(number), narrow.scale);
        } else if !narrow.units.is_empty() {
            self.narrow.states.prefetch_for_adding(narrow.groups);
            self.add_narrow(narrow.iter(), narrow.scale);
        }
        if !wide.units.is_empty() {
            self.wide.states.prefetch_for_adding(wide.groups);
            self.add_wide(wide.iter(), wide.scale);
        }
        big.iter().for_each(|(group, number)| self.add_decimal(*group, number.clone()));
    }
}

impl<R: Reducer> Accumulator for DecimalColumn<R> {
    fn create_empty(&self) -> Box<dyn Accumulator> {
        Box::new(Self::default())
    }

    fn resize(&mut self, group_count: usize) {
        self.narrow.resize(group_count);
        self.wide.resize(group_count);
        let removed = self.big.drain(group_count.min(self.big.len())..);
        self.big_heap_size -= removed.map(|values| get_heap_size(&values)).sum::<usize>();
    }

    fn merge(&mut self, groups: &[u32], source: &dyn Accumulator, source_groups: &[u32]) {
        let source: &Self = source.downcast();
        let mut overflows = Vec::new();
        self.narrow.merge(groups, &source.narrow, source_groups, &mut overflows);
        self.promote_to_wide(std::mem::take(&mut overflows));
        self.wide.merge(groups, &source.wide, source_groups, &mut overflows);
        self.promote_to_big(overflows);
        if !source.big.is_empty() {
            for (&group, &source_group) in groups.iter().zip(source_groups) {
                source
                    .get_big_values(source_group as usize)
                    .iter()
                    .for_each(|number| self.add_big(group, number.clone()));
            }
        }
    }

    /// Writes the number of values, and then the values in ascending order.
    fn serialize(&self, group: usize, out: &mut Vec<u8>) {
        let values = match self.get_short_value(group) {
            Some((units, scale)) if self.narrow.iter_values(group).nth(1).is_none() => {
                write_varint(1, out);
                return write_units(units, scale, out);
            }
            _ if R::RETAINS_VALUES => self.copy_values(group),
            _ => GroupValues::Big(self.list_decimals(group)),
        };
        match values {
            GroupValues::Narrow(mut values, scale) => {
                values.sort_unstable();
                write_varint(values.len() as u64, out);
                values.into_iter().for_each(|units| write_units(units, scale, out));
            }
            GroupValues::Wide(mut values, scale) => {
                values.sort_unstable();
                write_varint(values.len() as u64, out);
                values.into_iter().for_each(|units| write_decimal(units.to_decimal(scale), out));
            }
            GroupValues::Big(mut values) => {
                values.sort_unstable_by(Decimal::compare);
                write_varint(values.len() as u64, out);
                values.into_iter().for_each(|number| write_decimal(number, out));
            }
        }
    }

    fn merge_serialized(&mut self, group: usize, bytes: &mut &[u8]) -> Option<()> {
        (0..read_varint(bytes)?)
            .try_for_each(|_| read_decimal(bytes).map(|number| self.add_decimal(group as u32, number)))
    }

    fn get_memory_usage(&self) -> usize {
        self.narrow.states.get_memory_usage()
            + self.wide.states.get_memory_usage()
            + size_of_val(&self.big[..])
            + self.big_heap_size
    }
}
