//! Validates a line of JSON in full without building a value, and indexes its structure.
//!
//! Nearly all of JSON's grammar says what may come next: a key after `{`, a colon after a key, a comma or a closing
//! bracket after a value. With a mask for each kind of token, such a rule is checked for 64 bytes at once, and adding
//! one mask to another carries a bit across a string or a run of spaces. Only brackets, `\u` escapes and scalars other
//! than integers are visited one by one.

use super::index::{BlockStructure, StructuralIndex};
use super::scalar::{are_valid_escapes, strip_scalar};
use crate::Error;
use crate::format::bits::{
    broadcast_top_bit, compute_prefix_xor, find_escaped, iter_set_bits, mask_low_bits, shift_forward,
};
use crate::format::offsets::TARGET_BYTE_COUNT;
use crate::scan::simd::Simd;
use crate::scan::{prefetch, runs};

/// The limit on nested arrays and objects. One bit per level fits in an integer.
const MAX_DEPTH: u32 = u128::BITS;

/// Why a line is rejected.
#[derive(Clone, Copy, Debug)]
pub(super) enum JsonErrorKind {
    Syntax,
    Depth,
    Encoding,
}

impl JsonErrorKind {
    #[cold]
    pub(super) fn build_error(self, line: &[u8]) -> Error {
        match self {
            JsonErrorKind::Depth => Error::input(format_args!("JSON is nested past the limit of {MAX_DEPTH} levels")),
            JsonErrorKind::Encoding => Error::input("not JSON: the line is not UTF-8")
                .with_hint("specify the input's encoding with `encoding`"),
            JsonErrorKind::Syntax => match serde_json::from_slice::<serde_json::Value>(line) {
                Err(error) => Error::input(format!("not JSON: {error}").replace("line 1 column", "byte")),
                Ok(_) => Error::input("not JSON"),
            },
        }
    }
}

/// Checks that the first `len` bytes of `text`, which have no outer whitespace, are one JSON value.
#[inline(always)]
pub(super) fn validate_line<'a, S: Simd>(
    simd: S,
    text: &'a [u8],
    len: usize,
    blocks: &'a mut Vec<BlockStructure>,
) -> Result<StructuralIndex<'a>, JsonErrorKind> {
    let line = &text[..len];
    let mut nesting = Nesting::default();
    let mut carries = Carries { value: 1, ..Carries::default() };
    let (mut invalid_mask, mut has_escapes, mut may_be_non_ascii) = (0, false, false);
    blocks.clear();
    for offset in (0..len).step_by(64) {
        let block = runs::load_block(simd, text, offset);
        // The next lines are fetched from memory while these are checked.
        prefetch(text.as_ptr().wrapping_add(offset + 2 * TARGET_BYTE_COUNT));
        let in_line = mask_low_bits(len - offset);

        let mut quotes = simd.equal(block, b'"') & in_line;
        let backslashes = simd.equal(block, b'\\') & in_line;
        has_escapes |= backslashes != 0;
        if has_escapes {
            let escaped = find_escaped(backslashes, &mut carries.escape);
            if !are_valid_escapes(simd, block, escaped & in_line, &line[offset..]) {
                return Err(JsonErrorKind::Syntax);
            }
            quotes &= !escaped;
        }
        let is_printable_ascii = !simd.within(block, b' ', 0x7F) & in_line == 0;
        // Inside a long string there is no grammar to check, and no carry changes.
        if quotes | !carries.string == 0 {
            if !is_printable_ascii {
                invalid_mask |= simd.within(block, 0, 0x1F) & in_line;
                may_be_non_ascii = true;
            }
            blocks.push(BlockStructure { depth: nesting.depth, ..BlockStructure::default() });
            continue;
        }

        // A string's bits run from its opening quote to just before its closing one.
        let strings = compute_prefix_xor(quotes) ^ carries.string;
        carries.string = broadcast_top_bit(strings);
        let (open_quotes, close_quotes) = (quotes & strings, quotes & !strings);
        let outside = !(strings | quotes) & in_line;
        invalid_mask |= backslashes & outside;

        let mut spaces = simd.equal(block, b' ');
        if !is_printable_ascii {
            invalid_mask |= simd.within(block, 0, 0x1F) & strings & in_line;
            spaces |= simd.equal_any(block, *b"\t\r");
            may_be_non_ascii = true;
        }
        spaces &= outside;
        let (open_braces, close_braces) = (simd.equal(block, b'{') & outside, simd.equal(block, b'}') & outside);
        let opens = open_braces | simd.equal(block, b'[') & outside;
        let closes = close_braces | simd.equal(block, b']') & outside;
        let (colons, commas) = (simd.equal(block, b':') & outside, simd.equal(block, b',') & outside);
        let scalars = outside & !(spaces | opens | closes | colons | commas);

        let depth = nesting.depth;
        let in_object = nesting.match_brackets(opens, closes, open_braces | close_braces, len - 1 - offset)?;
        // Outside all brackets there is one value and no comma. `match_brackets` rejects what follows the last bracket.
        if depth == 0 {
            invalid_mask |= commas & opens.wrapping_sub(1) & !opens;
        }

        let keys = find_next_tokens(open_braces | commas & in_object, spaces, &mut carries.key);
        let values = find_next_tokens(colons | opens & !open_braces | commas & !in_object, spaces, &mut carries.value);
        let key_ends = skip_runs(keys & open_quotes, strings, &mut carries.in_key);
        let after_scalar = shift_forward(scalars, &mut carries.scalar);
        let scalar_starts = scalars & !after_scalar;
        let value_ends =
            shift_forward(close_quotes & !key_ends | closes, &mut carries.value_end) | after_scalar & !scalars;
        let after_values = skip_runs(value_ends, spaces, &mut carries.after_value);
        invalid_mask |= in_line
            & (keys & !(open_quotes | closes)
                | values & !(open_quotes | scalar_starts | opens | closes)
                | find_next_tokens(key_ends, spaces, &mut carries.colon) ^ colons
                | after_values & !(commas | closes)
                | find_next_tokens(commas | colons, spaces, &mut carries.after_separator) & closes);

        // A run of digits is valid unless it has a leading zero. Any other scalar is parsed.
        let after_zeros = shift_forward(scalar_starts & simd.equal(block, b'0'), &mut carries.zero);
        let non_integer = scalars & (after_zeros | !simd.within(block, b'0', b'9'));
        if non_integer != 0 {
            let (sums, has_overflow) = scalars.overflowing_add(non_integer);
            let ends = iter_set_bits(sums & !scalars).map(|bit| offset + bit - 1);
            for last_offset in ends.chain(has_overflow.then_some(offset + 63)) {
                invalid_mask |= u64::from(!is_valid_scalar(line, last_offset));
            }
        }
        blocks.push(BlockStructure { opens, closes, commas, keys: keys & open_quotes, depth });
    }
    if invalid_mask | carries.string != 0 || nesting.depth != 0 {
        return Err(JsonErrorKind::Syntax);
    }
    if may_be_non_ascii && simdutf8::basic::from_utf8(line).is_err() {
        return Err(JsonErrorKind::Encoding);
    }
    Ok(StructuralIndex { text, len, blocks, has_escapes })
}

/// What each rule of [`validate_line`] passes from one block to the next: one bit, or all 64 for `string`.
#[derive(Default)]
struct Carries {
    escape: u64,
    string: u64,
    key: u64,
    in_key: u64,
    colon: u64,
    value: u64,
    scalar: u64,
    zero: u64,
    value_end: u64,
    after_value: u64,
    after_separator: u64,
}

/// Moves each of `bits` forward to the first byte that is not in `runs`.
#[inline(always)]
fn skip_runs(bits: u64, runs: u64, carry: &mut u64) -> u64 {
    let (sum, has_overflow) = (bits | *carry).overflowing_add(runs);
    *carry = u64::from(has_overflow);
    sum & !runs
}

/// Returns the first bytes of the tokens that follow those which end at `bits`.
#[inline(always)]
fn find_next_tokens(bits: u64, spaces: u64, carry: &mut u64) -> u64 {
    let tokens = skip_runs(bits << 1, spaces, carry);
    *carry |= bits >> 63;
    tokens
}

/// The open arrays and objects.
#[derive(Default)]
struct Nesting {
    /// One bit for each, set for an object. The innermost is the lowest.
    kinds: u128,
    depth: u32,
}

impl Nesting {
    /// Matches the brackets of a block, and returns the bytes that are directly inside an object.
    /// The outermost bracket may close only at `last_bit`.
    #[inline(always)]
    fn match_brackets(&mut self, opens: u64, closes: u64, braces: u64, last_bit: usize) -> Result<u64, JsonErrorKind> {
        let mut in_object = (self.kinds as u64 & 1).wrapping_neg();
        let mut mismatches = 0;
        for bit in iter_set_bits(opens | closes) {
            let (is_open, kind, outer_kind) = (opens >> bit & 1 != 0, braces >> bit & 1, self.kinds as u64 & 1);
            mismatches |= (kind ^ outer_kind) & u64::from(!is_open);
            self.kinds = std::hint::select_unpredictable(is_open, self.kinds << 1 | u128::from(kind), self.kinds >> 1);
            self.depth = self.depth.wrapping_add(2 * u32::from(is_open)).wrapping_sub(1);
            in_object ^= (outer_kind ^ self.kinds as u64 & 1).wrapping_neg() << bit;
            if !(1..=MAX_DEPTH).contains(&self.depth) && (self.depth, bit) != (0, last_bit) {
                return Err(if self.depth == MAX_DEPTH + 1 { JsonErrorKind::Depth } else { JsonErrorKind::Syntax });
            }
        }
        if mismatches == 0 { Ok(in_object) } else { Err(JsonErrorKind::Syntax) }
    }
}

/// Whether the scalar that includes byte `offset` is a number or a literal.
#[inline]
fn is_valid_scalar(line: &[u8], offset: usize) -> bool {
    let is_delimiter =
        |byte: &u8| matches!(byte, b' ' | b'\t' | b'\r' | b',' | b':' | b'[' | b']' | b'{' | b'}' | b'"');
    let start = line[..offset].iter().rposition(is_delimiter).map_or(0, |index| index + 1);
    strip_scalar(&line[start..]).is_some_and(|rest| rest.first().is_none_or(is_delimiter))
}
