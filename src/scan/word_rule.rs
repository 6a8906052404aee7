//! The definitions of a word, and where text can be divided without changing its words.

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

/// What a word is.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum WordRule {
    /// A run of bytes other than space, tab, LF, VT, FF and CR. Invalid UTF-8 and NUL are ordinary bytes.
    #[default]
    Whitespace,
    /// A run of Unicode letters and marks that begins with a letter.
    Letters,
    /// A word of UAX #29 that contains a letter or a digit.
    Unicode,
}

impl WordRule {
    /// The number of bytes that [`is_boundary_after`](WordRule::is_boundary_after) examines.
    pub(crate) const CONTEXT_LEN: usize = 8;

    /// Whether text can be divided after `context`, its last bytes so far, whatever follows. The result depends on no
    /// byte before the previous such boundary.
    #[inline]
    pub(crate) fn is_boundary_after(self, context: [u8; WordRule::CONTEXT_LEN]) -> bool {
        let decode_last = |bytes: &[u8]| bstr::decode_last_utf8(bytes).0;
        match (self, context[WordRule::CONTEXT_LEN - 1]) {
            (_, b' ' | b'\t'..=b'\r') => true,
            (WordRule::Whitespace, _) | (_, b'a'..=b'z' | b'A'..=b'Z') => false,
            (WordRule::Letters, _) => decode_last(&context).is_some_and(|last| {
                !matches!(last.general_category_group(), GeneralCategoryGroup::Letter | GeneralCategoryGroup::Mark)
            }),
            (WordRule::Unicode, _) => match decode_last(&context) {
                // These join only digits.
                Some(last @ (',' | ';' | '，' | '；')) => {
                    let previous = decode_last(&context[..context.len() - last.len_utf8()]);
                    matches!(previous, Some('a'..='z' | 'A'..='Z' | 'À'..='Ö' | 'Ø'..='ö' | 'А'..='я' | '一'..='鿿'))
                }
                Some('0'..='9' | '_' | ':' | '.' | '\'' | '"') | None => false,
                Some(last) => last.is_ascii() || "、。！？".contains(last),
            },
        }
    }
}
