//! One field's numbers for a chunk of rows, sorted by the width of integer that they need.

use jiff::Timestamp;

use super::units::Units;
use crate::scan::numbers::POWERS_OF_TEN;
use crate::scan::{Decimal, Number, Numbers, zip_unrolled};

/// Numbers of one scale, each with its group.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ScaledNumbers<'a, T> {
    pub(crate) groups: &'a [u32],
    pub(crate) units: &'a [T],
    pub(crate) scale: u32,
}

impl<T: Units> ScaledNumbers<'_, T> {
    #[inline(always)]
    pub(crate) fn iter(self) -> impl Iterator<Item = (u32, T)> {
        zip_unrolled(self.groups, self.units).map(|(&group, &units)| (group, units))
    }
}

/// One field's numbers for a chunk of rows. It is prepared once for all of the field's accumulators.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NumberBatch<'a> {
    pub(crate) narrow: ScaledNumbers<'a, i64>,
    pub(crate) wide: ScaledNumbers<'a, i128>,
    pub(crate) big: &'a [(u32, Decimal)],
    /// The groups of the rows that have no number.
    pub(crate) missing: &'a [u32],
}

impl<'a> NumberBatch<'a> {
    /// Omits the numbers that are below a million and were written with at most nine decimals. They have at most 15
    /// digits, so a float holds them exactly. They are always narrow, so which are omitted does not depend on the batch.
    pub(super) fn omit_small_numbers(self, buffer: &'a mut ScaledBuffer<i64>) -> NumberBatch<'a> {
        let limit = POWERS_OF_TEN[6 + self.narrow.scale as usize].unsigned_abs();
        buffer.reset(self.narrow.scale);
        // This bound on the magnitudes is vectorized, and usually spares the loop.
        if self.narrow.units.iter().fold(0, |bits, units| bits | units.unsigned_abs()) >= limit {
            let large_numbers = self.narrow.iter().filter(|(_, units)| units.unsigned_abs() >= limit);
            large_numbers.for_each(|(group, units)| buffer.push(group, units));
        }
        NumberBatch { narrow: buffer.as_numbers(), ..self }
    }
}

/// The memory of [`ScaledNumbers`] that cannot be borrowed from the rows.
#[derive(Debug, Default)]
pub(super) struct ScaledBuffer<T> {
    groups: Vec<u32>,
    units: Vec<T>,
    scale: u32,
}

impl<T: Units> ScaledBuffer<T> {
    fn reset(&mut self, scale: u32) {
        self.groups.clear();
        self.units.clear();
        self.scale = scale;
    }

    #[inline(always)]
    fn push(&mut self, group: u32, units: T) {
        self.groups.push(group);
        self.units.push(units);
    }

    /// Adds a number, if it fits at this scale.
    #[inline(always)]
    fn try_push(&mut self, group: u32, units: T, scale: u32) -> Option<()> {
        units.rescale(self.scale.checked_sub(scale)?).map(|units| self.push(group, units))
    }

    fn as_numbers(&self) -> ScaledNumbers<'_, T> {
        ScaledNumbers { groups: &self.groups, units: &self.units, scale: self.scale }
    }
}

/// Builds a [`NumberBatch`] for one chunk of rows after another.
#[derive(Debug, Default)]
pub(super) struct BatchBuilder {
    narrow: ScaledBuffer<i64>,
    wide: ScaledBuffer<i128>,
    big: Vec<(u32, Decimal)>,
    missing: Vec<u32>,
}

impl BatchBuilder {
    fn reset(&mut self, narrow_scale: u32, wide_scale: u32) {
        self.narrow.reset(narrow_scale);
        self.wide.reset(wide_scale);
        self.big.clear();
        self.missing.clear();
    }

    fn as_batch(&self) -> NumberBatch<'_> {
        let (narrow, wide) = (self.narrow.as_numbers(), self.wide.as_numbers());
        NumberBatch { narrow, wide, big: &self.big, missing: &self.missing }
    }

    /// Returns the rows of `numbers` from `first_row`, one for each of `groups`.
    pub(super) fn load_numbers<'a>(
        &'a mut self,
        numbers: &'a Numbers,
        first_row: usize,
        groups: &'a [u32],
    ) -> NumberBatch<'a> {
        let (units, scales) = numbers.get_units_and_scales(first_row..first_row + groups.len());
        if let Some(scale @ ..=i64::MAX_SCALE) = numbers.get_uniform_scale() {
            return NumberBatch { narrow: ScaledNumbers { groups, units, scale }, ..NumberBatch::default() };
        }
        let get_max_scale =
            |limit| scales.iter().map(|&scale| if scale <= limit { scale } else { 0 }).fold(0, u32::max);
        let scale = get_max_scale(1 << 31);
        if scale <= i64::MAX_SCALE && !numbers.has_long_numbers() && self.rescale_narrow(units, scales, scale) {
            if numbers.missing() == 0 {
                let narrow = ScaledNumbers { groups, units: &self.narrow.units, scale };
                return NumberBatch { narrow, ..NumberBatch::default() };
            }
            self.separate_missing(groups, scales);
            return self.as_batch();
        }
        self.reset(get_max_scale(i64::MAX_SCALE), get_max_scale(i128::MAX_SCALE));
        for (row, &group) in (first_row..).zip(groups) {
            match numbers.get(row) {
                Number::Missing => self.missing.push(group),
                Number::Short { units, scale } => {
                    let pushed = self.narrow.try_push(group, units, scale);
                    if pushed.or_else(|| self.wide.try_push(group, units.into(), scale)).is_none() {
                        self.big.push((group, units.to_decimal(scale)));
                    }
                }
                Number::Long(number) => self.big.push((group, number.clone())),
            }
        }
        self.as_batch()
    }

    /// Sets the narrow units to `units` at `max_scale`, and returns whether all of them fit in 64 bits.
    fn rescale_narrow(&mut self, units: &[i64], scales: &[u32], max_scale: u32) -> bool {
        self.reset(max_scale, 0);
        let mut has_overflow = false;
        self.narrow.units.extend(units.iter().zip(scales).map(|(units, &scale)| {
            let (units, is_overflow) = units.overflowing_mul(POWERS_OF_TEN[max_scale.saturating_sub(scale) as usize]);
            has_overflow |= is_overflow;
            units
        }));
        !has_overflow
    }

    /// Removes the narrow units of the rows that are missing, and lists the groups of both kinds, without a branch per row.
    fn separate_missing(&mut self, groups: &[u32], scales: &[u32]) {
        let BatchBuilder { narrow, missing, .. } = self;
        narrow.groups.resize(groups.len(), 0);
        missing.resize(groups.len(), 0);
        let (present_groups, units, missing_groups) = (&mut narrow.groups[..], &mut narrow.units[..], &mut missing[..]);
        let mut count = 0;
        for (row, (&group, &scale)) in groups.iter().zip(scales).enumerate() {
            (present_groups[count], units[count], missing_groups[row - count]) = (group, units[row], group);
            count += usize::from(scale <= i64::MAX_SCALE);
        }
        narrow.groups.truncate(count);
        narrow.units.truncate(count);
        missing.truncate(groups.len() - count);
    }

    /// Returns `times` as nanoseconds since the Unix epoch, one for each of `groups`.
    pub(super) fn load_times(&mut self, times: &[Option<Timestamp>], groups: &[u32]) -> NumberBatch<'_> {
        self.reset(0, 0);
        for (time, &group) in times.iter().zip(groups) {
            match time {
                Some(time) => self.wide.push(group, time.as_nanosecond()),
                None => self.missing.push(group),
            }
        }
        self.as_batch()
    }
}
