//! Fast decoding of non-ASCII characters, and a cache for their Unicode properties.

use std::sync::atomic::{AtomicU8, Ordering};

/// Decodes the valid multi-byte character at the start of `bytes`, and returns it with its length.
#[inline(always)]
pub(super) fn decode_multibyte(bytes: &[u8]) -> Option<(char, usize)> {
    let extract = |byte: u8, mask: u8, shift: u32| u32::from(byte & mask) << shift;
    match *bytes {
        [a @ 0xC2..=0xDF, b @ 0x80..=0xBF, ..] => Some((char::from_u32(extract(a, 0x1F, 6) | extract(b, 0x3F, 0))?, 2)),
        [a @ 0xE1..=0xEF, b @ 0x80..=0xBF, c @ 0x80..=0xBF, ..] => {
            Some((char::from_u32(extract(a, 0x0F, 12) | extract(b, 0x3F, 6) | extract(c, 0x3F, 0))?, 3))
        }
        [0xE0 | 0xF0..=0xF4, ..] => bstr::decode_utf8(bytes).0.map(|character| (character, character.len_utf8())),
        _ => None,
    }
}

const CODE_POINT_COUNT: usize = char::MAX as usize + 1;

/// Memoizes a slow predicate, with two bits per code point: whether it has been computed, and its value. A static cache
/// is all zeros, so its pages cost nothing until they are used.
pub(super) struct CharPropertyCache([AtomicU8; CODE_POINT_COUNT / 4]);

impl CharPropertyCache {
    pub(super) const fn new() -> CharPropertyCache {
        CharPropertyCache([const { AtomicU8::new(0) }; CODE_POINT_COUNT / 4])
    }

    #[inline(always)]
    pub(super) fn get_or_compute(&self, character: char, predicate: fn(char) -> bool) -> bool {
        let (byte, shift) = (&self.0[character as usize / 4], 2 * (character as u32 % 4));
        let entry = byte.load(Ordering::Relaxed) >> shift;
        if entry & 1 == 1 {
            return entry & 2 == 2;
        }
        std::hint::cold_path();
        let value = predicate(character);
        byte.fetch_or((u8::from(value) << 1 | 1) << shift, Ordering::Relaxed);
        value
    }
}
