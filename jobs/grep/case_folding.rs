//! Unicode simple case folding, which reduces a case-insensitive search for literals to an exact search.

use std::collections::BTreeSet;
use std::ops::Range;

use bstr::ByteSlice;
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

/// Returns the characters that `character` matches when case is ignored.
pub(super) fn get_case_variants(character: char) -> ClassUnicode {
    let mut variants = ClassUnicode::new([ClassUnicodeRange::new(character, character)]);
    variants.case_fold_simple();
    variants
}

/// Maps all the case variants of a character to one of them.
#[derive(Debug)]
pub(super) struct CaseFolder {
    /// Indexed by code point. Characters beyond its end are unchanged.
    table: Vec<char>,
}

impl CaseFolder {
    /// Builds a folder for ASCII and for the characters of `literals`. No other character can be part of a match.
    pub(super) fn new<'a>(literals: impl Iterator<Item = &'a [u8]>) -> CaseFolder {
        // The Kelvin sign and the long s are the only non-ASCII variants of ASCII letters.
        let mut characters = BTreeSet::from(['k', 's']);
        characters.extend(literals.filter(|literal| !literal.is_ascii()).flat_map(ByteSlice::chars));
        let mut table = Vec::new();
        for variants in characters.into_iter().map(get_case_variants) {
            let folded = variants.ranges()[0].start().to_ascii_lowercase();
            for variant in
                variants.iter().flat_map(|range| range.start()..=range.end()).filter(|&variant| variant != folded)
            {
                let new_codes = table.len() as u32..=u32::from(variant);
                table.extend(new_codes.map(|code| char::from_u32(code).unwrap_or_default()));
                table[variant as usize] = folded;
            }
        }
        CaseFolder { table }
    }

    /// Replaces the content of `folded` with `text`, folded. Invalid UTF-8 is copied unchanged.
    pub(super) fn fold_text(&self, text: &[u8], folded: &mut FoldedText) {
        let FoldedText { bytes, checkpoints } = folded;
        bytes.clear();
        checkpoints.clear();
        let mut rest = text;
        while !rest.is_empty() {
            let ascii;
            (ascii, rest) = rest.split_at(rest.find_non_ascii_byte().unwrap_or(rest.len()));
            bytes.extend(ascii.iter().map(u8::to_ascii_lowercase));
            while rest.first().is_some_and(|byte| !byte.is_ascii()) {
                let (character, len) = bstr::decode_utf8(rest);
                let encoded;
                (encoded, rest) = rest.split_at(len);
                let replacement = character
                    .and_then(|character| self.table.get(character as usize).filter(|&&folded| folded != character));
                match replacement {
                    None => encoded.iter().for_each(|&byte| bytes.push(byte)),
                    Some(replacement) => {
                        replacement.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| bytes.push(byte));
                        if replacement.len_utf8() != len {
                            checkpoints.push((bytes.len(), text.len() - rest.len()));
                        }
                    }
                }
            }
        }
    }
}

/// The output of [`CaseFolder::fold_text`].
#[derive(Clone, Debug, Default)]
pub(super) struct FoldedText {
    pub(super) bytes: Vec<u8>,
    /// The folded and the original offset after each character whose encoded length has changed.
    checkpoints: Vec<(usize, usize)>,
}

impl FoldedText {
    /// Converts a range of `bytes` to the corresponding range of the original text.
    #[inline]
    pub(super) fn get_original_range(&self, range: Range<usize>) -> Range<usize> {
        let convert = |offset| {
            let preceding = &self.checkpoints[..self.checkpoints.partition_point(|&(folded, _)| folded <= offset)];
            preceding.last().map_or(offset, |&(folded, original)| original + (offset - folded))
        };
        convert(range.start)..convert(range.end)
    }
}
