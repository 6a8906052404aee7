//! Words as defined by UAX #29.
//!
//! The full rules are slow, but for ASCII they are simple: letters, digits and underscores join, and a few punctuation
//! marks join two letters or two digits. A SIMD mask finds *candidates*, which are runs of such bytes and of non-ASCII
//! bytes. Only the parts of a candidate that are more than alphabetic letters are split with the full rules.

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;

use super::runs::{self, ByteClass};
use super::simd::Simd;
use super::span::Span;
use super::utf8::{self, CharPropertyCache};

/// Excludes the two halfwidth sound marks, which are letters by category but extend any character, even a space.
#[inline(always)]
fn is_letter_or_digit(character: char) -> bool {
    static CACHE: CharPropertyCache = CharPropertyCache::new();
    CACHE.get_or_compute(character, |c| {
        matches!(c.general_category_group(), GeneralCategoryGroup::Letter | GeneralCategoryGroup::Number)
            && !matches!(c, '\u{FF9E}' | '\u{FF9F}')
    })
}

/// Whether `character` is a letter that forms a word with adjacent letters, as in alphabetic scripts.
#[inline(always)]
fn is_joining_letter(character: char) -> bool {
    static CACHE: CharPropertyCache = CharPropertyCache::new();
    CACHE.get_or_compute(character, |c| is_letter_or_digit(c) && count_segments(&['a', c, c, 'a']) == 1)
}

/// Whether `character` is a separate UAX #29 segment in any context, as ideographs and most punctuation are.
#[inline(always)]
fn is_standalone(character: char) -> bool {
    static CACHE: CharPropertyCache = CharPropertyCache::new();
    CACHE.get_or_compute(character, |c| {
        let is_separate = |(before, after): (char, char)| count_segments(&[before, c, after]) == 3;
        [('a', 'a'), ('1', '1'), ('א', 'א'), ('\u{200D}', '-'), (c, c)].into_iter().all(is_separate)
    })
}

fn count_segments(characters: &[char]) -> usize {
    String::from_iter(characters).split_word_bounds().count()
}

/// The bytes that may be part of a word. Every word lies within one run of them.
#[derive(Clone, Copy)]
pub(super) struct WordCandidateBytes;

impl ByteClass for WordCandidateBytes {
    #[inline(always)]
    fn compute_mask<S: Simd>(self, simd: S, text: &[u8], offset: usize) -> u64 {
        let block = runs::load_block(simd, text, offset);
        let non_ascii = simd.within(block, 0x80, 0xFF);
        let letters = simd.within(block, b'a', b'z') | simd.within(block, b'A', b'Z') | non_ascii;
        let digits = simd.within(block, b'0', b'9') | non_ascii;
        let (before, after) = (*text[..offset].last().unwrap_or(&b' '), *text.get(offset + 64).unwrap_or(&b' '));
        let find_between = |class: u64, predicate: fn(&u8) -> bool| {
            let get_bit = |byte: u8| u64::from(predicate(&byte) | !byte.is_ascii());
            (class << 1 | get_bit(before)) & (class >> 1 | get_bit(after) << 63)
        };
        let apostrophes = simd.equal(block, b'\'');
        let mid_word_marks = simd.equal(block, b'.') | apostrophes;
        let joins_letters = (mid_word_marks | simd.equal(block, b':')) & find_between(letters, u8::is_ascii_alphabetic);
        let joins_digits = (mid_word_marks | simd.equal(block, b',') | simd.equal(block, b';'))
            & find_between(digits, u8::is_ascii_digit);
        let joins_hebrew = (apostrophes | simd.equal(block, b'"')) & (non_ascii << 1 | u64::from(!before.is_ascii()));
        letters | digits | simd.equal(block, b'_') | joins_letters | joins_digits | joins_hebrew
    }
}

/// Returns the words within `candidates`: the candidates themselves if all are words, otherwise a list in `words`.
pub(super) fn refine_candidates<'a>(text: &[u8], candidates: &'a [Span], words: &'a mut Vec<Span>) -> &'a [Span] {
    let scanned = &text[..candidates.last().map_or(0, |last| last.end as usize)];
    if scanned.is_ascii() && memchr::memchr(b'_', scanned).is_none() {
        return candidates;
    }
    words.clear();
    for &candidate in candidates {
        let bytes = candidate.of(text);
        if !bytes.is_ascii() {
            split_candidate(bytes, candidate.start as usize, words);
        } else if bytes.iter().any(|&byte| byte != b'_') {
            words.push(candidate);
        }
    }
    words
}

/// Appends the words of `candidate`, whose offset in the text is `start`.
fn split_candidate(candidate: &[u8], start: usize, words: &mut Vec<Span>) {
    // A part is the text between two standalone characters. It is simple if it has only joining letters.
    let (mut part_start, mut offset, mut is_simple) = (0, 0, true);
    let finish_part = |range_start: usize, range_end: usize, is_simple: bool, words: &mut Vec<Span>| match is_simple {
        _ if range_start == range_end => {}
        true => words.push(Span::new(start + range_start, start + range_end)),
        false => split_with_full_rules(&candidate[range_start..range_end], start + range_start, words),
    };
    while offset < candidate.len() {
        let Some((character, len)) = utf8::decode_multibyte(&candidate[offset..]) else {
            is_simple &= candidate[offset].is_ascii_alphanumeric();
            offset += 1;
            continue;
        };
        let is_next_standalone = |(next, _): (char, usize)| is_standalone(next);
        // A combining mark extends even a standalone character, so the next character is checked too.
        if is_standalone(character) && utf8::decode_multibyte(&candidate[offset + len..]).is_none_or(is_next_standalone)
        {
            finish_part(part_start, offset, is_simple, words);
            if is_letter_or_digit(character) {
                words.push(Span::new(start + offset, start + offset + len));
            }
            (part_start, is_simple) = (offset + len, true);
        } else {
            is_simple &= is_joining_letter(character);
        }
        offset += len;
    }
    finish_part(part_start, offset, is_simple, words);
}

fn split_with_full_rules(bytes: &[u8], mut start: usize, words: &mut Vec<Span>) {
    for chunk in bytes.utf8_chunks() {
        for segment in chunk.valid().split_word_bounds() {
            if segment.chars().any(is_letter_or_digit) {
                words.push(Span::new(start, start + segment.len()));
            }
            start += segment.len();
        }
        start += chunk.invalid().len();
    }
}
