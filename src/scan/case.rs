//! Unicode lowercasing of text that can contain invalid UTF-8.

use std::sync::LazyLock;

use bstr::ByteSlice;

use super::runs;
use super::simd::{Kernel, Simd, SimdLevel};
use super::utf8::{self, CharPropertyCache};

/// Appends `text` to `output`, lowercased as by [`str::to_lowercase`]. Invalid UTF-8 is copied unchanged.
pub fn append_lowercase(text: &[u8], output: &mut Vec<u8>) {
    let start = output.len();
    output.extend(text.iter().map(u8::to_ascii_lowercase));
    if text.is_ascii() {
        return;
    }
    let resized_letters = SimdLevel::get_active().run(LowercaseInPlace { text, copy: &mut output[start..] });
    if resized_letters.is_empty() {
        return;
    }
    let copy = output.split_off(start);
    let mut copied_len = 0;
    for (offset, letter) in resized_letters {
        output.extend_from_slice(&copy[copied_len..offset]);
        for lowercase in letter.to_lowercase() {
            output.extend_from_slice(lowercase.encode_utf8(&mut [0; 4]).as_bytes());
        }
        copied_len = offset + letter.len_utf8();
    }
    output.extend_from_slice(&copy[copied_len..]);
}

/// Returns the lowercase of `letter`, if that is one character with the same encoded length.
fn get_same_len_lowercase(letter: char) -> Option<char> {
    let mut lowercase = letter.to_lowercase();
    lowercase.next().filter(|first| lowercase.len() == 0 && first.len_utf8() == letter.len_utf8())
}

/// The encoded [`get_same_len_lowercase`] of each two-byte character, or zeros if it has none.
static TWO_BYTE_LOWERCASE: LazyLock<[[u8; 2]; 0x800]> = LazyLock::new(|| {
    std::array::from_fn(|code| {
        let mut bytes = [0; 2];
        if let Some(lowercase) = char::from_u32(code as u32).and_then(get_same_len_lowercase) {
            lowercase.encode_utf8(&mut bytes);
        }
        bytes
    })
});

/// Lowercases the non-ASCII characters in a `copy` of `text`. Skips those whose lowercase has a different length, and
/// returns them with their offsets.
struct LowercaseInPlace<'a> {
    text: &'a [u8],
    copy: &'a mut [u8],
}

impl Kernel for LowercaseInPlace<'_> {
    type Output = Vec<(usize, char)>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Vec<(usize, char)> {
        let LowercaseInPlace { text, copy } = self;
        let two_byte_lowercase = &*TWO_BYTE_LOWERCASE;
        let mut resized_letters = Vec::new();
        for block_start in (0..text.len()).step_by(64) {
            let mut candidates = find_uppercase_candidates(simd, runs::load_block(simd, text, block_start));
            while candidates != 0 {
                let offset = block_start + candidates.trailing_zeros() as usize;
                candidates &= candidates - 1;
                let Some((letter, _)) = utf8::decode_multibyte(&text[offset..]) else { continue };
                let target = &mut copy[offset..];
                if letter == 'Σ' && is_final_sigma(&text[..offset], &text[offset + 2..]) {
                    'ς'.encode_utf8(target);
                } else if let Some(lowercase @ [1..=0xFF, _]) = two_byte_lowercase.get(letter as usize) {
                    target[..2].copy_from_slice(lowercase);
                } else if let Some(lowercase) = get_same_len_lowercase(letter) {
                    lowercase.encode_utf8(target);
                } else {
                    resized_letters.push((offset, letter));
                }
            }
        }
        resized_letters
    }
}

/// Evaluates Unicode's `Final_Sigma` condition for a `Σ` between `before` and `after`: skipping case-ignorable
/// characters, a cased letter precedes it and none follows it.
#[inline(always)]
fn is_final_sigma(before: &[u8], after: &[u8]) -> bool {
    let is_before_letter = utf8::decode_multibyte(after).is_some_and(|(next, _)| is_cased(next));
    !is_before_letter && !starts_with_cased(after.chars()) && starts_with_cased(before.chars().rev())
}

fn starts_with_cased(mut characters: impl Iterator<Item = char>) -> bool {
    characters.find(|&character| !is_case_ignorable(character)).is_some_and(is_cased)
}

// The standard library does not expose the next two properties, so they are derived from how it lowercases a sigma.

/// Whether `character` is cased and not case-ignorable.
#[inline(always)]
fn is_cased(character: char) -> bool {
    static CACHE: CharPropertyCache = CharPropertyCache::new();
    CACHE.get_or_compute(character, |character| format!("{character}Σ").to_lowercase().ends_with('ς'))
}

#[inline(always)]
fn is_case_ignorable(character: char) -> bool {
    static CACHE: CharPropertyCache = CharPropertyCache::new();
    CACHE.get_or_compute(character, |character| {
        !is_cased(character) && format!("A{character}Σ").to_lowercase().ends_with('ς')
    })
}

/// Finds the lead bytes of non-ASCII characters, except for common ones that lowercasing does not change.
#[inline(always)]
fn find_uppercase_candidates<S: Simd>(simd: S, block: S::Block) -> u64 {
    // Hebrew to Tibetan, kana and ideographs, and most of Hangul.
    let caseless = simd.within(block, 0xD7, 0xE0) | simd.within(block, 0xE3, 0xE9) | simd.within(block, 0xEB, 0xED);
    let lowercase_cyrillic = find_pairs(simd, block, 0xD0, 0xB0, 0xBF) | find_pairs(simd, block, 0xD1, 0x80, 0x9F);
    let lowercase_greek = find_pairs(simd, block, 0xCE, 0xAC, 0xBF) | find_pairs(simd, block, 0xCF, 0x80, 0x8E);
    simd.within(block, 0xC3, 0xF4) & !(caseless | lowercase_cyrillic | lowercase_greek)
}

/// Finds the bytes that equal `lead` and are followed by a byte in `low..=high`.
#[inline(always)]
fn find_pairs<S: Simd>(simd: S, block: S::Block, lead: u8, low: u8, high: u8) -> u64 {
    simd.equal(block, lead) & simd.within(block, low, high) >> 1
}
