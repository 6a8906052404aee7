//! Parses columns of cells as numbers or times, and compares numbers with a constant.

use std::cmp::Ordering;

use jiff::Timestamp;

use super::time::{TimeSyntax, is_past_max_time};
use crate::Error;
use crate::format::{Field, quote_cell};
use crate::scan::numbers::{POWERS_OF_TEN, is_missing};
use crate::scan::{Decimal, Number, NumberSyntax, Numbers, Span};

/// How the numbers and times of a column are written.
#[derive(Clone, Debug, Default)]
pub(super) struct ValueSyntax {
    pub(super) numbers: NumberSyntax,
    pub(super) times: TimeSyntax,
}

impl ValueSyntax {
    /// Parses a number that is given in an option, in the input's syntax or else in the default one. A number that
    /// the two could read differently, such as `1.200` under a decimal comma, is rejected.
    pub(super) fn parse_constant(&self, text: &str) -> Option<Decimal> {
        let parse = |syntax| Decimal::parse(text.as_bytes(), syntax);
        let is_ambiguous = || parse(NumberSyntax { thousands: true, ..self.numbers }).is_some();
        parse(self.numbers).or_else(|| parse(NumberSyntax::default()).filter(|_| !is_ambiguous()))
    }

    /// The time in a cell of `field`, or `None` if it is missing.
    #[inline]
    pub(super) fn parse_time(&self, field: &Field, cell: &[u8]) -> Result<Option<Timestamp>, Error> {
        match self.times.parse(cell) {
            None if !is_missing(cell) => Err(self.build_time_error(field, cell)),
            time => Ok(time),
        }
    }

    #[cold]
    fn build_time_error(&self, field: &Field, cell: &[u8]) -> Error {
        if is_past_max_time(cell) {
            let (field, cell, max_time) = (field.format_label(), quote_cell(cell), Timestamp::MAX);
            return Error::input(format_args!("column {field}: {cell} is after the latest supported time, {max_time}"))
                .with_hint("`sub` can replace it, or `where` can drop its row");
        }
        let expected =
            self.times.pattern().map_or("a standard format".to_owned(), |pattern| format!("format {pattern:?}"));
        Error::input(format_args!("column {}: {} is not a time in {expected}", field.format_label(), quote_cell(cell)))
            .with_hint("`time_format` takes a strptime pattern, such as '%m/%d/%Y %H:%M'")
    }
}

/// Reads the cells of `field` into `numbers`. Calls `reject` with each row that is neither a number nor missing, and its
/// error.
#[inline]
pub(super) fn read_numbers(
    numbers: &mut Numbers,
    field: &Field,
    (text, spans): (&[u8], &[Span]),
    syntax: NumberSyntax,
    mut reject: impl FnMut(usize, Error),
) {
    let mut previous = None;
    numbers.read(text, spans, syntax, |row| {
        // A cell beside a list repeats for each element, and is diagnosed once.
        let (span, cell) = (spans[row], spans[row].of(text));
        previous.take_if(|(previous_span, _)| *previous_span != span);
        let (_, cause) = *previous.get_or_insert_with(|| (span, syntax.diagnose(cell)));
        let error = Error::input(format_args!("column {}: {} {cause}", field.format_label(), quote_cell(cell)));
        reject(row, cause.get_hint().into_iter().fold(error, Error::with_hint));
    });
}

/// A constant that many numbers are compared with.
#[derive(Clone, Debug)]
pub(super) struct Threshold {
    value: Decimal,
    /// The units of `value`, if they fit in 64 bits.
    short_units: Option<i64>,
}

impl Threshold {
    pub(super) fn new(value: Decimal) -> Threshold {
        Threshold { short_units: i64::try_from(&value.units).ok(), value }
    }

    /// The order of `number` relative to the threshold, or `None` if it is missing.
    #[inline(always)]
    pub(super) fn compare(&self, number: Number<'_>) -> Option<Ordering> {
        match (number, self.short_units) {
            (Number::Short { units, scale }, Some(own_units)) if scale == self.value.scale => {
                Some(units.cmp(&own_units))
            }
            (Number::Short { units, scale }, Some(own_units))
                if let Some(&factor) = POWERS_OF_TEN.get(scale.abs_diff(self.value.scale) as usize) =>
            {
                let (factor, own_factor) = if scale < self.value.scale { (factor, 1) } else { (1, factor) };
                Some((i128::from(units) * i128::from(factor)).cmp(&(i128::from(own_units) * i128::from(own_factor))))
            }
            _ => self.compare_as_decimal(number),
        }
    }

    #[inline(never)]
    fn compare_as_decimal(&self, number: Number<'_>) -> Option<Ordering> {
        Some(number.to_decimal()?.compare(&self.value))
    }
}
