//! Validates the strings, numbers and literals of JSON.

use crate::format::bits::{find_escaped, iter_set_bits};
use crate::format::unescape::parse_code_unit;
use crate::scan::runs;
use crate::scan::simd::Simd;

/// Returns the end of the valid scalar that starts at `start`. Sets `has_escapes` if it is a string with a backslash.
#[inline(always)]
pub(super) fn find_scalar_end<S: Simd>(simd: S, text: &[u8], start: usize, has_escapes: &mut bool) -> Option<usize> {
    let first_byte = *text.get(start)?;
    if first_byte == b'"' {
        return find_string_end(simd, text, start + 1, has_escapes);
    }
    // Most numbers have at most a sign and a fraction, and one mask of the digits measures both parts.
    let digits_start = start + usize::from(first_byte == b'-');
    if first_byte <= b'9'
        && let Some(bytes) = text[digits_start..].first_chunk::<64>()
    {
        let digits = simd.within(simd.load(bytes), b'0', b'9') & u64::from(u32::MAX);
        let integer_len = digits.trailing_ones() as usize;
        let mut len = integer_len;
        if bytes[len] == b'.' {
            len += 1 + (digits >> (len + 1)).trailing_ones() as usize;
        }
        let has_leading_zero = (bytes[0] == b'0') & (integer_len > 1);
        if (integer_len > 0) & (len < 32) & (len != integer_len + 1) & !has_leading_zero && bytes[len] | 0x20 != b'e' {
            return Some(digits_start + len);
        }
    }
    strip_scalar(&text[start..]).map(|rest| text.len() - rest.len())
}

/// Returns the offset after the closing quote of the valid string whose contents start at `offset`.
#[inline(always)]
pub(super) fn find_string_end<S: Simd>(
    simd: S,
    text: &[u8],
    mut offset: usize,
    has_escapes: &mut bool,
) -> Option<usize> {
    let (mut escape_carry, mut backslashes_so_far) = (0, 0);
    while offset < text.len() {
        let block = runs::load_block(simd, text, offset);
        let (mut quotes, backslashes) = (simd.equal(block, b'"'), simd.equal(block, b'\\'));
        let get_contents = |quotes: u64| quotes.wrapping_sub(1) & !quotes;
        // Once taken, this branch stays taken, so that it is predicted.
        backslashes_so_far |= backslashes & get_contents(quotes);
        if backslashes_so_far != 0 {
            *has_escapes = true;
            let escaped = find_escaped(backslashes, &mut escape_carry);
            quotes &= !escaped;
            if !are_valid_escapes(simd, block, escaped & get_contents(quotes), &text[offset..]) {
                return None;
            }
        }
        if simd.within(block, 0, 0x1F) & get_contents(quotes) != 0 {
            return None;
        }
        if quotes != 0 {
            return Some(offset + quotes.trailing_zeros() as usize + 1);
        }
        offset += 64;
    }
    None
}

/// Whether each `escaped` byte of `block`, with which `text` starts, continues a valid escape.
#[inline(always)]
pub(super) fn are_valid_escapes<S: Simd>(simd: S, block: S::Block, escaped: u64, text: &[u8]) -> bool {
    iter_set_bits(escaped & !simd.equal_any(block, *b"\"\\nt/")).all(|bit| match text.get(bit..) {
        Some([b'u', digits @ ..]) => parse_code_unit(digits).is_some(),
        rest => matches!(rest, Some([b'b' | b'f' | b'r', ..])),
    })
}

/// Returns what follows the number or literal that starts `text`. Python's `NaN` and `Infinity` are literals too.
#[inline]
pub(super) fn strip_scalar(text: &[u8]) -> Option<&[u8]> {
    fn strip_digits(text: &[u8]) -> Option<&[u8]> {
        let digit_count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (digit_count > 0).then_some(&text[digit_count..])
    }
    let mut rest = match text {
        [b't', b'r', b'u', b'e', rest @ ..] | [b'n', b'u', b'l', b'l', rest @ ..] => return Some(rest),
        [b'f', b'a', b'l', b's', b'e', rest @ ..] | [b'N', b'a', b'N', rest @ ..] => return Some(rest),
        [b'-', b'I', rest @ ..] | [b'I', rest @ ..] => return rest.strip_prefix(b"nfinity"),
        [b'-', b'0', rest @ ..] | [b'0', rest @ ..] => rest,
        [b'-', rest @ ..] | rest => strip_digits(rest)?,
    };
    if let [b'.', fraction @ ..] = rest {
        rest = strip_digits(fraction)?;
    }
    match rest {
        [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => strip_digits(exponent),
        _ => Some(rest),
    }
}
