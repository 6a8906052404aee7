//! Removes combining marks from the start of words, where they belong to a preceding symbol such as an emoji.

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use super::span::Span;
use super::utf8::{self, CharPropertyCache};

/// `runs` without their leading marks, less those that consist only of marks.
pub(super) fn strip_leading_marks<'a>(text: &[u8], runs: &[Span], words: &'a mut Vec<Span>) -> &'a [Span] {
    words.clear();
    words.extend(runs.iter().filter_map(|&(mut word)| {
        while let Some(mark_len) = get_mark_len(word.of(text)) {
            word.start += mark_len as u32;
        }
        (!word.is_empty()).then_some(word)
    }));
    words
}

/// The length of the mark that `bytes` start with, if they do.
#[inline]
fn get_mark_len(bytes: &[u8]) -> Option<usize> {
    static IS_MARK: CharPropertyCache = CharPropertyCache::new();
    // No mark starts with the first byte of a Latin, Greek, basic Cyrillic or common CJK letter.
    if matches!(bytes.first()?, ..0xCC | 0xCE..=0xD1 | 0xE4..=0xE9) {
        return None;
    }
    let (character, len) = utf8::decode_multibyte(bytes)?;
    IS_MARK
        .get_or_compute(character, |character| character.general_category_group() == GeneralCategoryGroup::Mark)
        .then_some(len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn get_mark_len_agrees_with_general_category() {
        for character in ('\0'..='\u{1FFFF}').chain('\u{E0000}'..='\u{E01FF}') {
            let is_mark = character.general_category_group() == GeneralCategoryGroup::Mark;
            assert_eq!(get_mark_len(character.to_string().as_bytes()), is_mark.then_some(character.len_utf8()));
        }
    }
}
