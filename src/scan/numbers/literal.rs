//! Parses one number of any length, with an optional sign, point and exponent.

use super::swar::{mask_above_nine, parse_eight_digits, splat};

/// The maximum number of digits, and the maximum exponent. It bounds the length of an exact sum.
pub(super) const MAX_DIGITS: usize = 1100;

/// The parts of a number's text.
pub(super) struct NumberLiteral<'a> {
    pub(super) is_negative: bool,
    pub(super) whole: &'a [u8],
    pub(super) fraction: &'a [u8],
    /// All digits as one integer, unless that overflows.
    digits: Option<u64>,
    exponent: i16,
}

impl NumberLiteral<'_> {
    #[inline(always)]
    pub(super) fn parse(cell: &[u8], point: u8) -> Option<NumberLiteral<'_>> {
        let is_negative = cell.first() == Some(&b'-');
        let mut offset = usize::from(is_negative | (cell.first() == Some(&b'+')));
        let mut digits = Some(0);
        let whole = take_digits(cell, &mut offset, &mut digits);
        let mut fraction: &[u8] = &[];
        if cell.get(offset) == Some(&point) {
            offset += 1;
            fraction = take_digits(cell, &mut offset, &mut digits);
        }
        let exponent: i16 = match &cell[offset..] {
            [] => 0,
            [b'e' | b'E', exponent @ ..] => str::from_utf8(exponent).ok()?.parse().ok()?,
            _ => return None,
        };
        ((1..=MAX_DIGITS).contains(&(whole.len() + fraction.len()))
            && usize::from(exponent.unsigned_abs()) <= MAX_DIGITS)
            .then_some(NumberLiteral { is_negative, whole, fraction, digits, exponent })
    }

    /// Returns the number of digits after the point. A negative scale stands for zeros before the point.
    pub(super) fn get_scale(&self) -> i32 {
        self.fraction.len() as i32 - i32::from(self.exponent)
    }

    /// Returns the units and the scale, if the units fit in an `i64`.
    #[inline]
    pub(super) fn to_short(&self) -> Option<(i64, u32)> {
        let units = i64::try_from(self.digits?).ok()? * if self.is_negative { -1 } else { 1 };
        match u32::try_from(self.get_scale()) {
            Ok(scale) => Some((units, scale)),
            Err(_) => Some((units.checked_mul(10_i64.checked_pow(self.get_scale().unsigned_abs())?)?, 0)),
        }
    }
}

/// Returns how many digits `text` starts with, and their value if it fits in 64 bits.
///
/// ```
/// assert_eq!(forseti::scan::parse_leading_integer(b"120\tsheep"), (3, Some(120)));
/// ```
#[inline]
pub fn parse_leading_integer(text: &[u8]) -> (usize, Option<u64>) {
    let mut value = Some(0);
    (take_digits(text, &mut 0, &mut value).len(), value)
}

/// Advances `offset` past a run of digits, eight at a time, and appends them to `value`.
#[inline(always)]
fn take_digits<'a>(text: &'a [u8], offset: &mut usize, value: &mut Option<u64>) -> &'a [u8] {
    const FACTORS: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let start = *offset;
    loop {
        let bytes = load_word(text, *offset) ^ splat(b'0');
        let digit_count = mask_above_nine(bytes).trailing_zeros() / 8;
        let digits = parse_eight_digits(bytes.unbounded_shl(64 - 8 * digit_count));
        *value = value.and_then(|value| value.checked_mul(FACTORS[digit_count as usize])?.checked_add(digits));
        *offset += digit_count as usize;
        if digit_count < 8 {
            return &text[start..*offset];
        }
    }
}

/// Returns the eight bytes at `offset`, with zeros for those past the end of `text`.
#[inline(always)]
fn load_word(text: &[u8], offset: usize) -> u64 {
    let start = offset.min(text.len().saturating_sub(8));
    let word = match text[start..].first_chunk() {
        Some(bytes) => u64::from_le_bytes(*bytes),
        None => text.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    word.unbounded_shr(8 * (offset - start) as u32)
}
