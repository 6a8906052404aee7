//! Decimal numbers of any length, and how they are divided, rounded and printed.

use std::cmp::Ordering;
use std::f64::consts::LOG2_10;
use std::fmt;
use std::ops::{Add, Mul, Neg};
use std::sync::OnceLock;

use dashu_int::ops::{BitTest, DivRem, SquareRootRem, UnsignedAbs};
use dashu_int::{IBig, Sign, UBig};

use super::literal::NumberLiteral;
use super::syntax::NumberSyntax;

/// The powers that fit in an `i64`.
pub(crate) static POWERS_OF_TEN: [i64; 19] = {
    let mut powers = [1; 19];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

/// Multiplies `units` by ten to the power of `zeros`.
#[inline]
fn rescale(units: IBig, zeros: u32) -> IBig {
    match POWERS_OF_TEN.get(zeros as usize) {
        Some(1) => units,
        Some(&power) => units * power,
        None => rescale_by_big_power(units, zeros as usize),
    }
}

/// Raising ten to a power costs more than the product, so the powers within the range of floats are cached.
fn rescale_by_big_power(units: IBig, zeros: usize) -> IBig {
    static POWERS: [OnceLock<IBig>; 700] = [const { OnceLock::new() }; 700];
    let power = || IBig::from(10).pow(zeros);
    match POWERS.get(zeros) {
        Some(cached) => units * cached.get_or_init(power),
        None => units * power(),
    }
}

/// An exact decimal number of any length.
///
/// It displays in full with no trailing zeros. Given a precision, as in `{:.2}`, it rounds half away from zero.
#[derive(Clone, Debug, Default)]
pub struct Decimal {
    pub(crate) units: IBig,
    /// The number of digits of `units` after the point.
    pub(crate) scale: u32,
}

impl Decimal {
    /// `units` divided by ten to the power of `scale`.
    pub fn new(units: i128, scale: u32) -> Decimal {
        Decimal { units: units.into(), scale }
    }

    /// Parses the number that is all of `text`.
    pub(crate) fn parse(text: &[u8], syntax: NumberSyntax) -> Option<Decimal> {
        syntax.with_literal(text, Decimal::from_literal)
    }

    #[inline]
    pub(super) fn from_literal(literal: &NumberLiteral<'_>) -> Decimal {
        if let Some((units, scale)) = literal.to_short() {
            return Decimal { units: units.into(), scale };
        }
        let digits = [literal.whole, literal.fraction].concat();
        let units: IBig = String::from_utf8_lossy(&digits).parse().expect("a literal has only digits");
        let (units, scale) = (if literal.is_negative { -units } else { units }, literal.get_scale());
        Decimal { units: rescale(units, scale.min(0).unsigned_abs()), scale: scale.max(0).unsigned_abs() }
    }

    /// Appends bytes that sort as the numbers do, and are equal for equal values. No encoding is a prefix of another.
    pub(crate) fn encode_ordered(&self, out: &mut Vec<u8>) {
        if self.units.is_zero() {
            return out.push(0x80);
        }
        // A sign byte, the position of the point, the significant digits, and a terminator.
        let start = out.len();
        out.extend([0x81, 0, 0]);
        write_integer(&IBig::from((&self.units).unsigned_abs()), out);
        let exponent = (out.len() - start) as u16;
        out[start + 1..start + 3].copy_from_slice(&(exponent.wrapping_sub(self.scale as u16) ^ 0x8000).to_be_bytes());
        while out.pop_if(|digit| *digit == b'0').is_some() {}
        out.push(0);
        if self.units.sign() == Sign::Negative {
            out[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
    }

    /// Returns the nearest binary floating-point number.
    pub fn to_f64(&self) -> f64 {
        self.to_string().parse().expect("a decimal displays as a number")
    }

    /// Removes the trailing zeros after the point.
    pub(crate) fn normalize(mut self) -> Decimal {
        for zero_count in [16, 4, 1] {
            while self.scale >= zero_count
                && let (quotient, 0) = (&self.units).div_rem(POWERS_OF_TEN[zero_count as usize])
            {
                self = Decimal { units: quotient, scale: self.scale - zero_count };
            }
        }
        self
    }

    /// Returns the bytes that the digits take on the heap.
    pub(crate) fn get_heap_size(&self) -> usize {
        Some(self.units.bit_len())
            .filter(|&bit_count| bit_count > u128::BITS as usize)
            .map_or(0, |bit_count| bit_count / 8)
    }

    /// Returns whether an `f64` holds the units exactly.
    pub(crate) fn fits_float_mantissa(&self) -> bool {
        self.units.bit_len() <= f64::MANTISSA_DIGITS as usize
    }

    /// Returns the quotient with `decimals` decimals, rounded half away from zero.
    pub(crate) fn divide_rounding(&self, divisor: u128, decimals: u32) -> Decimal {
        let rescale_small = |units: i64, zeros: u32| units.checked_mul(*POWERS_OF_TEN.get(zeros as usize)?);
        if let (Ok(units), Ok(divisor)) = (i64::try_from(&self.units), i64::try_from(divisor))
            && let Some(dividend) = rescale_small(units, decimals.saturating_sub(self.scale))
            && let Some(divisor) = rescale_small(divisor, self.scale.saturating_sub(decimals))
        {
            let rounded = (dividend.unsigned_abs() + divisor.unsigned_abs() / 2) / divisor.unsigned_abs();
            return Decimal::new(i128::from(rounded) * i128::from(units.signum()), decimals);
        }
        let dividend = rescale(self.units.clone(), decimals.saturating_sub(self.scale)).unsigned_abs();
        let divisor = rescale(divisor.into(), self.scale.saturating_sub(decimals)).unsigned_abs();
        let rounded = (dividend + (&divisor >> 1)) / divisor;
        Decimal { units: IBig::from_parts(self.units.sign(), rounded), scale: decimals }
    }

    /// Returns the exact quotient if it terminates, and otherwise the shortest decimal that reads back as the nearest
    /// `f64`. Outside the range of an `f64`, it has 17 more decimals than the dividend needs.
    pub(crate) fn divide(&self, divisor: u128) -> Quotient {
        let twos = divisor.trailing_zeros();
        let (mut coprime_factor, mut fives) = (divisor >> twos, 0);
        // Dividing 128 bits is a library call, which a count of rows does not need.
        while u64::try_from(coprime_factor)
            .map_or_else(|_| coprime_factor.is_multiple_of(5), |factor| factor.is_multiple_of(5))
        {
            (coprime_factor, fives) = (coprime_factor / 5, fives + 1);
        }
        let is_terminating = match (i64::try_from(&self.units), u64::try_from(coprime_factor)) {
            (Ok(units), Ok(factor)) => units.unsigned_abs().is_multiple_of(factor),
            _ => (&self.units % IBig::from(coprime_factor)).is_zero(),
        };
        if is_terminating {
            return Quotient::Decimal(self.divide_rounding(divisor, self.scale + fives.max(twos)));
        }
        // The quotient of two exact floats is correctly rounded. Otherwise, enough digits to decide any tie are needed.
        let to_exact_float = |units: &IBig| i64::try_from(units).ok().filter(|units| units.unsigned_abs() < 1 << 53);
        let nearest = match (to_exact_float(&self.units), to_exact_float(&rescale(divisor.into(), self.scale))) {
            (Some(dividend), Some(divisor)) => dividend as f64 / divisor as f64,
            _ => self.divide_rounding(divisor, 2 * self.scale + 120).to_f64(),
        };
        match ShortestFloat::new(nearest) {
            Some(float) => Quotient::Float(float),
            None => Quotient::Decimal(self.divide_rounding(divisor, self.clone().normalize().scale + 17)),
        }
    }

    /// Returns the square root of the absolute quotient, precise enough to be rounded to `decimals`. Without those it
    /// is exact if it has few enough digits, and otherwise the shortest decimal that reads back as the nearest `f64`.
    pub(crate) fn get_root_of_quotient(self, divisor: u128, decimals: Option<u32>) -> Decimal {
        /// The significant digits that are computed. They decide the nearest `f64` but for about one root in 10^13.
        const DIGIT_COUNT: u32 = 30;
        let Decimal { units, scale: dividend_scale } = self.normalize();
        let lost_digit_count = divisor.ilog10().saturating_sub((units.bit_len() as f64 / LOG2_10) as u32) / 2;
        let scale =
            dividend_scale.div_ceil(2) + decimals.map_or(DIGIT_COUNT + lost_digit_count, |decimals| decimals + 1);
        let (square, remainder) =
            rescale(units, 2 * scale - dividend_scale).unsigned_abs().div_rem(UBig::from(divisor));
        let (root, root_remainder) = square.sqrt_rem();
        let root = Decimal { units: root.into(), scale };
        if decimals.is_some() || remainder.is_zero() && root_remainder.is_zero() {
            return root;
        }
        ShortestFloat::new(root.to_f64()).map_or(root, ShortestFloat::to_decimal)
    }

    /// Compares by value. Only numbers of similar magnitude are brought to one scale, which can be slow.
    pub(crate) fn compare(&self, other: &Decimal) -> Ordering {
        if self.scale == other.scale || self.units.is_zero() || other.units.is_zero() {
            return self.units.cmp(&other.units);
        }
        let log = |number: &Decimal| number.units.bit_len() as f64 - f64::from(number.scale) * LOG2_10;
        let larger = match log(self) - log(other) {
            2.0.. => self.units.sign(),
            ..-2.0 => -other.units.sign(),
            _ => {
                let ([units, other_units], _) = Decimal::aligned([self.clone(), other.clone()]);
                return units.cmp(&other_units);
            }
        };
        if larger == Sign::Positive { Ordering::Greater } else { Ordering::Less }
    }

    /// Returns the units of two numbers at the larger of their scales, and that scale.
    #[inline]
    pub(crate) fn aligned(pair: [Decimal; 2]) -> ([IBig; 2], u32) {
        let scale = pair[0].scale.max(pair[1].scale);
        (pair.map(|number| rescale(number.units, scale - number.scale)), scale)
    }

    /// Returns the whole part and the fraction of a number that is not negative.
    pub(crate) fn split_at_point(&self) -> (IBig, Decimal) {
        let (whole, units) = (&self.units).div_rem(rescale(IBig::ONE, self.scale));
        (whole, Decimal { units, scale: self.scale })
    }

    /// Appends the digits: without trailing zeros, or with exactly `decimals` decimals, rounded half away from zero.
    pub(crate) fn write(&self, decimals: Option<u32>, out: &mut Vec<u8>) {
        let start = out.len();
        match decimals {
            Some(decimals) => {
                write_integer(&self.divide_rounding(1, decimals).units, out);
                insert_point(start, decimals, out);
            }
            None => {
                write_integer(&self.units, out);
                insert_point_and_trim(start, self.scale, out);
            }
        }
    }

    /// [`write`](Decimal::write) for `units` at `scale`, which is faster than creating a `Decimal` first.
    #[inline]
    pub(crate) fn write_short(units: i64, scale: u32, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(itoa::Buffer::new().format(units).as_bytes());
        insert_point_and_trim(start, scale, out);
    }
}

/// Divides the integer `out[start..]` by ten to the power of `scale`.
#[inline]
fn insert_point(start: usize, scale: u32, out: &mut Vec<u8>) {
    if scale == 0 {
        return;
    }
    let (start, scale) = (start + usize::from(out[start] == b'-'), scale as usize);
    if let zeros @ 1.. = (scale + 1).saturating_sub(out.len() - start) {
        out.resize(out.len() + zeros, b'0');
        out[start..].rotate_right(zeros);
    }
    out.insert(out.len() - scale, b'.');
}

/// [`insert_point`], which then removes the trailing zeros of the fraction.
#[inline]
fn insert_point_and_trim(start: usize, scale: u32, out: &mut Vec<u8>) {
    if scale > 0 {
        insert_point(start, scale, out);
        let last = out.iter().rposition(|&byte| byte != b'0').expect("there is a point");
        out.truncate(last + usize::from(out[last] != b'.'));
    }
}

/// The result of [`Decimal::divide`].
#[derive(Clone, Debug)]
pub(crate) enum Quotient {
    Decimal(Decimal),
    Float(ShortestFloat),
}

impl Quotient {
    pub(crate) fn into_decimal(self) -> Decimal {
        match self {
            Quotient::Decimal(decimal) => decimal,
            Quotient::Float(float) => float.to_decimal(),
        }
    }
}

/// The shortest decimal that reads back as a float. It is printed without being converted to a [`Decimal`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct ShortestFloat(f64);

impl ShortestFloat {
    /// Returns `None` if `float` is zero, subnormal or infinite.
    fn new(float: f64) -> Option<ShortestFloat> {
        float.is_normal().then_some(ShortestFloat(float))
    }

    pub(crate) fn to_decimal(self) -> Decimal {
        Decimal::parse(zmij::Buffer::new().format_finite(self.0).as_bytes(), NumberSyntax::default())
            .expect("a float is formatted as a number")
    }

    /// Appends the digits, without an exponent or trailing zeros.
    pub(crate) fn write(self, out: &mut Vec<u8>) {
        let mut buffer = zmij::Buffer::new();
        match buffer.format_finite(self.0).as_bytes() {
            // An exponent is in the last five bytes.
            text if text[text.len().saturating_sub(5)..].contains(&b'e') => self.to_decimal().write(None, out),
            text => out.extend_from_slice(text.strip_suffix(b".0").unwrap_or(text)),
        }
    }
}

impl Add for Decimal {
    type Output = Decimal;

    fn add(self, other: Decimal) -> Decimal {
        let ([units, other_units], scale) = Decimal::aligned([self, other]);
        Decimal { units: units + other_units, scale }
    }
}

impl Neg for Decimal {
    type Output = Decimal;

    fn neg(self) -> Decimal {
        Decimal { units: -self.units, ..self }
    }
}

impl Mul for &Decimal {
    type Output = Decimal;

    fn mul(self, other: &Decimal) -> Decimal {
        Decimal { units: &self.units * &other.units, scale: self.scale + other.scale }
    }
}

#[inline]
fn write_integer(integer: &IBig, out: &mut Vec<u8>) {
    match i64::try_from(integer) {
        Ok(integer) => out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes()),
        Err(_) => match i128::try_from(integer) {
            Ok(integer) => out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes()),
            Err(_) => out.extend_from_slice(integer.to_string().as_bytes()),
        },
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut digits = Vec::new();
        self.write(f.precision().map(|decimals| decimals as u32), &mut digits);
        f.write_str(&String::from_utf8_lossy(&digits))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_of_any_magnitude_are_written_in_full_and_read_back() {
        let mut rng = fastrand::Rng::with_seed(2);
        for exponent in (-300..300).chain((-20..20).cycle().take(2000)) {
            let float = f64::from(rng.i32(..) >> rng.u8(..31) | 1) / 8.0 * 10_f64.powi(exponent - 10).max(1e-300);
            let mut text = Vec::new();
            ShortestFloat::new(float).unwrap().write(&mut text);
            let text = String::from_utf8(text).unwrap();
            assert_eq!((text.parse(), text.len()), (Ok(float), float.to_string().len()), "{text}");
        }
    }

    #[test]
    fn numbers_of_any_scales_compare_as_their_values_do() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut number = || (i128::from(rng.i16(..) >> rng.u8(..16)), rng.u32(..6));
        for _ in 0..50_000 {
            let ((a, a_scale), (b, b_scale)) = (number(), number());
            let expected = (a * 10_i128.pow(b_scale)).cmp(&(b * 10_i128.pow(a_scale)));
            let pair = [Decimal::new(a, a_scale), Decimal::new(b, b_scale)];
            assert_eq!(pair[0].compare(&pair[1]), expected, "{pair:?}");
            let [left, right] = pair.each_ref().map(|number| {
                let mut encoded = Vec::new();
                number.encode_ordered(&mut encoded);
                encoded
            });
            assert_eq!(left.cmp(&right), expected, "{pair:?}");
        }
    }
}
