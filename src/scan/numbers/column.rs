//! A column of parsed numbers.

use std::ops::Range;

use super::decimal::Decimal;
use super::swar::{MISSING, ParseColumn, SwarParser, UNPARSED};
use super::syntax::{NumberSyntax, is_missing};
use crate::scan::Span;
use crate::scan::simd::SimdLevel;

/// The scale of a row whose units are an index into `Numbers::long`.
const LONG: u32 = UNPARSED + 2;

/// The content of a cell.
#[derive(Clone, Copy, Debug)]
pub enum Number<'a> {
    /// An empty cell, or a word such as `NA`.
    Missing,
    /// `units` divided by ten to the power of `scale`.
    Short {
        /// The digits, without the point.
        units: i64,
        /// The number of digits after the point.
        scale: u32,
    },
    /// A number whose digits do not fit in an `i64`.
    Long(&'a Decimal),
}

impl Number<'_> {
    /// Converts to the general form, unless the number is missing.
    pub fn to_decimal(self) -> Option<Decimal> {
        match self {
            Number::Missing => None,
            Number::Short { units, scale } => Some(Decimal { units: units.into(), scale }),
            Number::Long(decimal) => Some(decimal.clone()),
        }
    }
}

/// A column of [`Number`]s.
#[derive(Clone, Debug, Default)]
pub struct Numbers {
    units: Vec<i64>,
    scales: Vec<u32>,
    long: Vec<Decimal>,
    missing_count: usize,
    parser: SwarParser,
}

impl Numbers {
    /// Replaces the column by the numbers in `cells`, ignoring outer spaces.
    ///
    /// Calls `reject` with the index of each cell that is neither a number nor missing.
    pub fn read(&mut self, text: &[u8], cells: &[Span], syntax: NumberSyntax, mut reject: impl FnMut(usize)) {
        let Numbers { units, scales, long, missing_count, parser } = self;
        units.resize(cells.len(), 0);
        scales.resize(cells.len(), parser.uniform_scale.unwrap_or(0));
        long.clear();
        *missing_count = 0;
        let point = syntax.get_point();
        if SimdLevel::get_active().run(ParseColumn { parser, text, cells, point, units, scales }) {
            return;
        }
        // The last row that was parsed here, and whether it was rejected. A cell beside a list repeats in many rows.
        let mut previous: Option<(usize, bool)> = None;
        for (row, cell) in cells.iter().enumerate() {
            if scales[row] != UNPARSED {
                continue;
            }
            if let Some((previous_row, is_rejected)) = previous.filter(|&(other, _)| cells[other] == *cell) {
                (units[row], scales[row]) = (units[previous_row], scales[previous_row]);
                if is_rejected {
                    reject(row);
                }
                continue;
            }
            let cell = cell.of(text).trim_ascii();
            let parsed = syntax.with_literal(cell, |literal| {
                literal.to_short().unwrap_or_else(|| {
                    long.push(Decimal::from_literal(literal));
                    (long.len() as i64 - 1, LONG)
                })
            });
            (units[row], scales[row]) = parsed.unwrap_or((0, MISSING));
            let is_rejected = parsed.is_none() && !is_missing(cell);
            if is_rejected {
                reject(row);
            }
            previous = Some((row, is_rejected));
        }
        *missing_count = scales.iter().filter(|&&scale| scale == MISSING).count();
    }

    /// Returns the number in one row.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Number<'_> {
        match (self.units[row], self.scales[row]) {
            (units, scale @ ..UNPARSED) => Number::Short { units, scale },
            (index, LONG) => Number::Long(&self.long[index as usize]),
            _ => Number::Missing,
        }
    }

    /// Returns the scale of every row, if all are [`Number::Short`] with the same.
    pub(crate) fn get_uniform_scale(&self) -> Option<u32> {
        self.parser.uniform_scale
    }

    /// Returns whether some row is a [`Number::Long`].
    pub(crate) fn has_long_numbers(&self) -> bool {
        !self.long.is_empty()
    }

    /// Returns the units and the scales of `rows`. A row that is not [`Number::Short`] has a scale above 2^31.
    pub(crate) fn get_units_and_scales(&self, rows: Range<usize>) -> (&[i64], &[u32]) {
        (&self.units[rows.clone()], &self.scales[rows])
    }

    /// Returns the number of rows that have no number.
    pub fn missing(&self) -> usize {
        self.missing_count
    }
}
