//! Parses decimals of up to 24 bytes with SWAR arithmetic: eight bytes at a time, without branches.
//!
//! The cells' bytes are gathered first. That leaves loops of pure arithmetic, which the compiler vectorizes.

use crate::scan::simd::{Kernel, Simd};
use crate::scan::{Span, map_unrolled};

/// The scale of a cell that needs the general parser. Every real scale is smaller.
pub(super) const UNPARSED: u32 = 1 << 31;
/// The scale of a cell that has no number.
pub(super) const MISSING: u32 = UNPARSED + 1;

/// The cells gathered at a time.
const CHUNK_SIZE: usize = 256;

/// What the previous cells of a column looked like, which selects the loop for the next ones.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SwarParser {
    /// The scale of the cells last parsed, if all were parsed and had the same.
    pub(super) uniform_scale: Option<u32>,
    /// Whether many of them had more than eight bytes.
    has_long_cells: bool,
}

/// Parses the cells that are a decimal without an exponent, and marks the others [`MISSING`] if they are empty
/// and otherwise [`UNPARSED`]. Returns whether all were parsed.
pub(super) struct ParseColumn<'a> {
    pub(super) parser: &'a mut SwarParser,
    pub(super) text: &'a [u8],
    pub(super) cells: &'a [Span],
    pub(super) point: u8,
    pub(super) units: &'a mut [i64],
    /// On entry, these must equal the parser's uniform scale if it has one.
    pub(super) scales: &'a mut [u32],
}

impl Kernel for ParseColumn<'_> {
    type Output = bool;

    #[inline(always)]
    fn run<S: Simd>(self, _simd: S) -> bool {
        let ParseColumn { parser, text, cells, point, units, scales } = self;
        // Most columns have one scale throughout, and knowing where the point is halves the work.
        if let Some(scale @ ..8) = parser.uniform_scale
            && !parser.has_long_cells
            && parse_fixed_scale(text, cells, &FixedScale::new(scale, point), units)
        {
            return true;
        }
        let many_exceed = |len: u32| {
            cells.iter().map(|cell| u32::from(cell.len() as u32 > len)).sum::<u32>() as usize > cells.len() / 16
        };
        parser.has_long_cells = many_exceed(8);
        if !parser.has_long_cells {
            parse_any_scale::<1>(text, cells, point, units, scales);
        } else if !many_exceed(16) {
            parse_any_scale::<2>(text, cells, point, units, scales);
        } else {
            parse_any_scale::<3>(text, cells, point, units, scales);
        }
        let (any, all) = scales.iter().fold((0, u32::MAX), |(any, all), scale| (any | scale, all & scale));
        parser.uniform_scale = (any == all && any < UNPARSED).then_some(any);
        any < UNPARSED
    }
}

/// Returns whether every cell matches `format`.
#[inline(always)]
fn parse_fixed_scale(text: &[u8], cells: &[Span], format: &FixedScale, units: &mut [i64]) -> bool {
    map_unrolled(cells, units, |cell| load_words::<1>(text, cell.end)[0].cast_signed());
    let mut checks = FixedScaleChecks { invalid_mask: 0, common_body_mask: u64::MAX, unused_bits: 0 };
    for (units, cell) in units.iter_mut().zip(cells) {
        *units = format.extract_digits(units.cast_unsigned(), cell.len() as u64, &mut checks);
    }
    // In one loop, the chain of dependent instructions would be too long for the CPU to overlap several cells.
    for units in units {
        let magnitude = parse_eight_digits(units.cast_unsigned() & splat(0x0F)).cast_signed();
        *units = if *units < 0 { -magnitude } else { magnitude };
    }
    checks.invalid_mask & splat(0x80) | format.required_mask & !checks.common_body_mask | checks.unused_bits >> 6 == 0
}

#[inline(always)]
fn parse_any_scale<const N: usize>(text: &[u8], cells: &[Span], point: u8, units: &mut [i64], scales: &mut [u32]) {
    let mut words = [[0; CHUNK_SIZE]; N];
    let outputs = units.chunks_mut(CHUNK_SIZE).zip(scales.chunks_mut(CHUNK_SIZE));
    for (cells, (units, scales)) in cells.chunks(CHUNK_SIZE).zip(outputs) {
        gather_words(text, cells, &mut words);
        for row in 0..cells.len().min(units.len()).min(scales.len()).min(CHUNK_SIZE) {
            let mut cell = [0; N];
            for index in 0..N {
                cell[index] = words[index][row];
            }
            (units[row], scales[row]) = parse_words(cell, cells[row].len() as u64, point);
        }
    }
}

/// Stores the `N` words that end where each cell does: an array of the first words, then one of the second, and so on.
#[inline(always)]
fn gather_words<const N: usize>(text: &[u8], cells: &[Span], words: &mut [[u64; CHUNK_SIZE]; N]) {
    for (row, cell) in (0..CHUNK_SIZE).zip(cells) {
        for (words, word) in words.iter_mut().zip(load_words::<N>(text, cell.end)) {
            words[row] = word;
        }
    }
}

/// Returns the `N` words that end at `end`, with zeros before the start of `text`.
#[inline(always)]
fn load_words<const N: usize>(text: &[u8], end: u32) -> [u64; N] {
    #[cold]
    #[inline(never)]
    fn load_padded<const N: usize>(head: &[u8]) -> [u64; N] {
        let mut padded = [[0; 8]; N];
        padded.as_flattened_mut()[8 * N - head.len()..].copy_from_slice(head);
        padded.map(u64::from_le_bytes)
    }
    // In 32 bits, an offset before the text wraps to one past its end, so that one comparison covers both.
    let start = end.wrapping_sub(8 * N as u32) as usize;
    match text[..text.len().min(u32::MAX as usize)].get(start..start.wrapping_add(8 * N)) {
        Some(bytes) => std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index])),
        None => load_padded(&text[..end as usize]),
    }
}

/// Returns the number of bits in `N` words that precede their last `len` bytes.
#[inline(always)]
fn count_unused_bits<const N: usize>(len: u64) -> u64 {
    (8 * N as u64).wrapping_sub(len).wrapping_mul(8)
}

/// Returns whether the last `len` bytes of `words` start with a minus sign, and a mask of the rest of those bytes.
#[inline(always)]
fn split_sign<const N: usize>(words: [u64; N], len: u64) -> (bool, [u64; N]) {
    let unused_bits = count_unused_bits::<N>(len);
    let (mut is_negative, mut body) = (false, [0; N]);
    for index in 0..N {
        let (is_first, shift) = (N == 1 || unused_bits / 64 == index as u64, unused_bits % 64);
        let has_sign = is_first & ((words[index] >> shift) & 0xFF == u64::from(b'-'));
        let full_mask = if unused_bits / 64 < index as u64 { u64::MAX } else { 0 };
        body[index] = if is_first { (if has_sign { u64::MAX << 8 } else { u64::MAX }) << shift } else { full_mask };
        is_negative |= has_sign;
    }
    (is_negative, body)
}

/// Returns the value of `digits`, and whether it fits. The byte after those in `whole_mask` is the point, and is zero.
#[inline(always)]
fn combine_digits<const N: usize>(is_negative: bool, digits: [u64; N], whole_mask: [u64; N]) -> (i64, bool) {
    let (mut value, mut carry, mut fits) = (0, 0, true);
    for index in 0..N {
        fits &= value < i64::MAX.cast_unsigned() / 100_000_000;
        let whole = digits[index] & whole_mask[index];
        let without_point = whole << 8 | carry | digits[index] & !whole_mask[index];
        value = value.wrapping_mul(100_000_000).wrapping_add(parse_eight_digits(without_point));
        carry = whole >> 56;
    }
    let value = value.cast_signed();
    (if is_negative { value.wrapping_neg() } else { value }, fits)
}

/// The masks for decimals with a given number of digits after the point.
struct FixedScale {
    /// Zero, written with this scale in all eight bytes.
    zero: u64,
    /// The addend that sets the top bit of a byte above its maximum: nine for a digit, and zero for the point.
    limits: u64,
    whole_mask: u64,
    /// The bytes that every number of this scale has.
    required_mask: u64,
}

/// What shows whether all cells of a column match a [`FixedScale`].
struct FixedScaleChecks {
    /// The top bit of a byte is set if that byte of some cell is above its maximum.
    invalid_mask: u64,
    /// The bytes that all cells have, besides a sign.
    common_body_mask: u64,
    /// At least 64 if some cell is empty or too long.
    unused_bits: u64,
}

impl FixedScale {
    #[inline(always)]
    fn new(scale: u32, point: u8) -> FixedScale {
        let point_mask = if scale == 0 { 0 } else { 0xFF << (56 - 8 * scale) };
        FixedScale {
            zero: splat(b'0') & !point_mask | splat(point) & point_mask,
            limits: splat(0x76) | splat(0x7F) & point_mask,
            whole_mask: (point_mask & splat(1)).saturating_sub(1),
            required_mask: u64::MAX << (56 - 8 * scale),
        }
    }

    /// Returns the digits of the decimal in the last `len` bytes of `word`, with its sign in the top bit, and adds it to
    /// `checks`.
    #[inline(always)]
    fn extract_digits(&self, word: u64, len: u64, checks: &mut FixedScaleChecks) -> i64 {
        let (is_negative, [body]) = split_sign([word], len);
        let digits = (word ^ self.zero) & body;
        checks.invalid_mask |= digits.wrapping_add(self.limits) | digits;
        checks.common_body_mask &= body;
        checks.unused_bits |= count_unused_bits::<1>(len);
        let without_point = (digits & self.whole_mask) << 8 | digits & !self.whole_mask;
        (without_point | u64::from(is_negative) << 63).cast_signed()
    }
}

/// Returns the units and scale of the decimal in the last `len` bytes of `words`.
#[inline(always)]
fn parse_words<const N: usize>(words: [u64; N], len: u64, point: u8) -> (i64, u32) {
    let (is_negative, body) = split_sign(words, len);
    let (mut digits, mut whole_mask) = ([0; N], [0; N]);
    let (mut invalid_mask, mut digit_mask, mut fraction_flags, mut has_point) = (0, 0, 0, false);
    for index in (0..N).rev() {
        let bytes = (words[index] ^ splat(b'0')) & body[index];
        // One byte may be other than a digit, if it is the point.
        let non_digits = mask_above_nine(bytes) >> 7;
        let point_mask = (non_digits << 8).wrapping_sub(non_digits);
        invalid_mask |= if has_point { non_digits } else { non_digits & non_digits.wrapping_sub(1) };
        invalid_mask |= (bytes ^ splat(point ^ b'0')) & point_mask;
        digit_mask |= body[index] & !point_mask;
        digits[index] = bytes & !point_mask;
        whole_mask[index] = if has_point { u64::MAX } else { non_digits.saturating_sub(1) };
        fraction_flags += !(whole_mask[index] | point_mask) & splat(1);
        has_point |= non_digits != 0;
    }
    let (units, fits) = combine_digits(is_negative, digits, whole_mask);
    let scale = if has_point { (fraction_flags.wrapping_mul(splat(1)) >> 56) as u32 } else { 0 };
    let is_valid = (len.wrapping_sub(1) < 8 * N as u64) & (invalid_mask == 0) & (digit_mask != 0) & fits;
    (
        units,
        if is_valid {
            scale
        } else if len == 0 {
            MISSING
        } else {
            UNPARSED
        },
    )
}

/// Repeats `byte` in all eight bytes.
#[inline(always)]
pub(super) const fn splat(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// Returns the top bit of each byte that is above nine.
#[inline(always)]
pub(super) fn mask_above_nine(bytes: u64) -> u64 {
    (((bytes & splat(0x7F)) + splat(0x76)) | bytes) & splat(0x80)
}

/// Returns the value of eight digits, one per byte, with the most significant in the lowest byte.
#[inline(always)]
pub(super) fn parse_eight_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    // Vector units multiply 32 bits by 32, so each half is converted separately.
    let combine_pairs = |pairs: u64| ((pairs & 0xFFFF_FFFF) * (100 << 16 | 1)) >> 16 & 0xFFFF;
    combine_pairs(pairs) * 10_000 + combine_pairs(pairs >> 32)
}
