//! Words as runs of Unicode letters and marks.

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use super::runs::{self, ByteClass};
use super::simd::Simd;
use super::utf8::{self, CharPropertyCache};

#[inline(always)]
fn is_letter(character: char) -> bool {
    static CACHE: CharPropertyCache = CharPropertyCache::new();
    CACHE.get_or_compute(character, |character| {
        matches!(character.general_category_group(), GeneralCategoryGroup::Letter | GeneralCategoryGroup::Mark)
    })
}

/// The bytes of letters and marks. ASCII is classified with SIMD, and other characters one at a time.
#[derive(Clone, Copy)]
pub(super) struct LetterBytes;

impl ByteClass for LetterBytes {
    #[inline(always)]
    fn compute_mask<S: Simd>(self, simd: S, text: &[u8], offset: usize) -> u64 {
        let block = runs::load_block(simd, text, offset);
        let mut mask = simd.within(block, b'a', b'z') | simd.within(block, b'A', b'Z');
        if simd.within(block, 0x80, 0xFF) == 0 {
            return mask;
        }
        let get_letter_mask = |start: usize| match utf8::decode_multibyte(&text[start..]) {
            Some((character, len)) if is_letter(character) => (1 << len) - 1,
            _ => 0_u64,
        };
        // A letter can start in the previous block.
        for distance in 1..=offset.min(3) {
            mask |= get_letter_mask(offset - distance) >> distance;
        }
        // Every character that begins with one of these bytes is a letter: most of Cyrillic, and most ideographs.
        let continuations = simd.within(block, 0x80, 0xBF);
        let two_byte_leads = simd.within(block, 0xD0, 0xD1) & continuations >> 1;
        let three_byte_leads = simd.within(block, 0xE5, 0xE9) & continuations >> 1 & continuations >> 2;
        mask |= two_byte_leads | two_byte_leads << 1 | three_byte_leads | three_byte_leads << 1 | three_byte_leads << 2;
        let mut leads = simd.within(block, 0xC2, 0xF4) & !mask;
        while leads != 0 {
            mask |= get_letter_mask(offset + leads.trailing_zeros() as usize) << leads.trailing_zeros();
            leads &= leads - 1;
        }
        mask
    }
}
