//! How numbers are written: the decimal point, digit grouping, and the words for a missing value.

use std::fmt;

use bstr::ByteSlice;

use super::literal::{MAX_DIGITS, NumberLiteral};

/// The cells that stand for a missing value, in any case.
const MISSING_WORDS: [&[u8]; 8] = [b"", b"-", b"NA", b"N/A", b"#N/A", b"\\N", b"null", b"NaN"];

/// Returns whether `cell`, less its outer spaces, is empty or a word such as `NA`.
pub(crate) fn is_missing(cell: &[u8]) -> bool {
    MISSING_WORDS.iter().any(|word| word.eq_ignore_ascii_case(cell.trim_ascii()))
}

/// The meaning of commas and periods in a number.
///
/// By default a period is the decimal point, and commas group digits where they cannot be a decimal point, as in
/// `1,234.5` and `1,234,567`.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct NumberSyntax {
    /// Swaps the two marks, as in `2.547,35`.
    pub decimal_comma: bool,
    /// Reads a single grouping mark before three digits as grouping, as in `1,234`.
    pub thousands: bool,
}

impl NumberSyntax {
    pub(super) fn get_point(self) -> u8 {
        if self.decimal_comma { b',' } else { b'.' }
    }

    fn get_grouping_mark(self) -> u8 {
        if self.decimal_comma { b'.' } else { b',' }
    }

    /// Calls `convert` with the literal that is all of `cell`, if there is one.
    #[inline(always)]
    pub(super) fn with_literal<T>(self, cell: &[u8], convert: impl FnOnce(&NumberLiteral<'_>) -> T) -> Option<T> {
        let ungrouped;
        let literal = match NumberLiteral::parse(cell, self.get_point()) {
            Some(literal) => literal,
            None => {
                ungrouped = self.remove_grouping(cell)?;
                NumberLiteral::parse(&ungrouped, self.get_point())?
            }
        };
        Some(convert(&literal))
    }

    /// Returns `cell` without its grouping marks, if it has some and they are unambiguous.
    fn remove_grouping(self, cell: &[u8]) -> Option<Vec<u8>> {
        let mark = self.get_grouping_mark();
        let (sign, unsigned) = cell.split_at(usize::from(matches!(cell.first()?, b'-' | b'+')));
        let whole_len = unsigned.iter().take_while(|&&byte| byte.is_ascii_digit() || byte == mark).count();
        let (whole, rest) = unsigned.split_at(whole_len);
        let mut groups = whole.split(|&byte| byte == mark);
        let is_grouped = matches!(groups.next()?, first @ [b'1'..=b'9', ..] if first.len() <= 3)
            && groups.clone().all(|group| group.len() == 3);
        let is_unambiguous = match groups.count() {
            0 => false,
            1 => self.thousands || rest.first() == Some(&self.get_point()),
            _ => true,
        };
        (is_grouped && is_unambiguous).then(|| [sign, &whole.replace([mark], ""), rest].concat())
    }

    /// Returns why `cell`, which was rejected under this syntax, is not a number.
    #[cold]
    pub(crate) fn diagnose(self, cell: &[u8]) -> NumberError {
        let cell = cell.trim_ascii();
        let is_number =
            |decimal_comma| NumberSyntax { decimal_comma, thousands: true }.with_literal(cell, |_| ()).is_some();
        let is_float = cell.iter().any(u8::is_ascii_digit)
            && !cell.contains(&self.get_grouping_mark())
            && cell.replace([self.get_point()], ".").to_str().is_ok_and(|text| text.parse::<f64>().is_ok());
        match (is_number(false) || is_number(true), self.decimal_comma) {
            (true, false) => NumberError::UnexpectedComma,
            (true, true) => NumberError::UnexpectedPeriod,
            (false, _) if is_float => NumberError::OutOfRange,
            (false, _) => NumberError::Invalid,
        }
    }
}

/// Why a cell is not a number. It displays as the predicate of a sentence whose subject is the cell.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum NumberError {
    Invalid,
    OutOfRange,
    /// The cell is a number under another syntax, and the period is the decimal point.
    UnexpectedComma,
    /// The cell is a number under another syntax, and the comma is the decimal point.
    UnexpectedPeriod,
}

impl NumberError {
    /// Returns the hint that names the settings under which the cell is a number.
    pub(crate) fn get_hint(self) -> Option<&'static str> {
        match self {
            NumberError::Invalid | NumberError::OutOfRange => None,
            NumberError::UnexpectedComma => {
                Some("`decimal_comma` reads 12,5 and 2.547,35 as decimals; `thousands` reads 1,234 as 1234")
            }
            NumberError::UnexpectedPeriod => {
                Some("`decimal_comma` makes the period a grouping mark; `thousands` then reads 1.234 as 1234")
            }
        }
    }
}

impl fmt::Display for NumberError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            NumberError::OutOfRange => write!(
                f,
                "exceeds the limits of a number: {MAX_DIGITS} digits, and an exponent from -{MAX_DIGITS} to {MAX_DIGITS}"
            ),
            _ => f.write_str("is not a number"),
        }
    }
}
