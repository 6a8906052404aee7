//! Follows paths through a validated line of JSON.
//!
//! Nothing is visited token by token. A key is searched by its first byte, and counting the brackets before a candidate
//! shows whether it belongs to the right object.

use super::path::PathStep;
use crate::format::bits::{iter_set_bits, mask_low_bits};
use crate::format::unescape::unescape_to_vec;
use crate::scan::simd::Simd;
use crate::scan::{Span, runs};

/// The structural characters in 64 bytes of a line.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct BlockStructure {
    pub(super) opens: u64,
    pub(super) closes: u64,
    pub(super) commas: u64,
    /// The opening quotes of keys.
    pub(super) keys: u64,
    /// The number of open brackets before the first byte.
    pub(super) depth: u32,
}

impl BlockStructure {
    /// Returns the number of open brackets before byte `bit`.
    #[inline(always)]
    fn get_depth(&self, bit: usize) -> u32 {
        self.depth + (self.opens & mask_low_bits(bit)).count_ones() - (self.closes & mask_low_bits(bit)).count_ones()
    }
}

/// A value as written, and the number of brackets around it.
#[derive(Clone, Copy, Debug)]
pub(super) struct JsonValue {
    pub(super) span: Span,
    depth: u32,
}

/// The position of an iteration over the elements of an array or the members of an object.
#[derive(Clone, Copy, Debug)]
pub(super) struct ChildCursor {
    /// The opening bracket or comma before the next child, or the closing bracket.
    offset: usize,
    depth: u32,
}

impl ChildCursor {
    #[inline(always)]
    pub(super) fn new(container: JsonValue) -> ChildCursor {
        ChildCursor { offset: container.span.start as usize, depth: container.depth + 1 }
    }
}

/// A line that is known to be JSON, and its structure.
pub(super) struct StructuralIndex<'a> {
    /// The line, and whatever follows it.
    pub(super) text: &'a [u8],
    pub(super) len: usize,
    pub(super) blocks: &'a [BlockStructure],
    pub(super) has_escapes: bool,
}

impl StructuralIndex<'_> {
    #[inline(always)]
    pub(super) fn get_root(&self) -> JsonValue {
        JsonValue { span: Span::new(0, self.len), depth: 0 }
    }

    #[inline(always)]
    pub(super) fn get_first_byte(&self, value: JsonValue) -> u8 {
        self.text[value.span.start as usize]
    }

    /// Follows `steps`, which contain no `[]`, from `value`.
    #[inline(always)]
    pub(super) fn find_value<S: Simd>(&self, simd: S, mut value: JsonValue, steps: &[PathStep]) -> Option<JsonValue> {
        for step in steps {
            value = match (step, self.get_first_byte(value)) {
                (PathStep::Key(key), b'{') => self.find_member(simd, value, key.as_bytes())?,
                (PathStep::Index(index), b'[') => self.find_element(value, *index)?,
                _ => return None,
            };
        }
        Some(value)
    }

    /// Returns the next element of an array, or the next `"key": value` of an object.
    #[inline(always)]
    pub(super) fn next_child(&self, cursor: &mut ChildCursor) -> Option<JsonValue> {
        if matches!(self.text[cursor.offset], b']' | b'}') {
            return None;
        }
        let start = cursor.offset + 1;
        cursor.offset = self.find_value_end(start, cursor.depth)?;
        let span = trim_whitespace(self.text, Span::new(start, cursor.offset));
        (!span.is_empty()).then_some(JsonValue { span, depth: cursor.depth })
    }

    /// Whether the array or object `container` is not empty.
    #[inline(always)]
    pub(super) fn has_children(&self, container: JsonValue) -> bool {
        container.span.of(self.text)[1..].trim_ascii_start().len() > 1
    }

    /// Splits a `member` from [`next_child`](Self::next_child) into its unescaped key and its value.
    pub(super) fn split_member(&self, member: JsonValue) -> Option<(Vec<u8>, JsonValue)> {
        let key_start = member.span.start as usize + 1;
        let key_end = key_start + measure_string(&self.text[key_start..]);
        Some((unescape_to_vec(&self.text[key_start..key_end]), self.find_member_value(key_end, member.depth)?))
    }

    /// Returns the value of `key` in `object`. Of two equal keys the last counts, as in jq and JavaScript.
    #[inline(always)]
    fn find_member<S: Simd>(&self, simd: S, object: JsonValue, key: &[u8]) -> Option<JsonValue> {
        let (start, end, depth) = (object.span.start as usize, object.span.end as usize, object.depth + 1);
        let first_byte = key.first().copied().unwrap_or(b'"');
        let mut key_end = None;
        for (offset, block) in (start / 64 * 64..end).step_by(64).zip(&self.blocks[start / 64..]) {
            if block.keys == 0 {
                continue;
            }
            let candidates = simd.equal_any(runs::load_block(simd, self.text, offset + 1), [first_byte, b'\\']);
            for bit in iter_set_bits(block.keys & candidates) {
                if block.get_depth(bit) == depth
                    && (start..end).contains(&(offset + bit))
                    && let Some(len) = match_key(&self.text[offset + bit + 1..end], key)
                {
                    key_end = Some(offset + bit + 1 + len);
                }
            }
        }
        self.find_member_value(key_end?, depth)
    }

    /// Returns the value after the key whose closing quote is at `key_end`.
    #[inline(always)]
    fn find_member_value(&self, key_end: usize, depth: u32) -> Option<JsonValue> {
        let start = key_end + 1 + self.text[key_end + 1..].iter().position(|&byte| byte == b':')? + 1;
        Some(JsonValue {
            span: trim_whitespace(self.text, Span::new(start, self.find_value_end(start, depth)?)),
            depth,
        })
    }

    #[inline(always)]
    fn find_element(&self, array: JsonValue, index: isize) -> Option<JsonValue> {
        let iter_elements = || {
            let mut cursor = ChildCursor::new(array);
            std::iter::from_fn(move || self.next_child(&mut cursor))
        };
        let index = if index < 0 { iter_elements().count().checked_add_signed(index)? } else { index as usize };
        iter_elements().nth(index)
    }

    /// Returns the offset of the first comma or closing bracket from `start` on that is at `depth`.
    #[inline(always)]
    fn find_value_end(&self, start: usize, depth: u32) -> Option<usize> {
        let mut remaining = u64::MAX << (start % 64);
        for (block_index, block) in self.blocks.iter().enumerate().skip(start / 64) {
            // Most blocks of a large value do not return to this depth.
            if block.depth <= depth + block.closes.count_ones() {
                for bit in iter_set_bits((block.commas | block.closes) & remaining) {
                    if block.get_depth(bit) == depth {
                        return Some(64 * block_index + bit);
                    }
                }
            }
            remaining = u64::MAX;
        }
        None
    }
}

#[inline(always)]
pub(super) fn trim_whitespace(text: &[u8], mut span: Span) -> Span {
    while let [b' ' | b'\t' | b'\r', ..] = span.of(text) {
        span.start += 1;
    }
    while let [.., b' ' | b'\t' | b'\r'] = span.of(text) {
        span.end -= 1;
    }
    span
}

/// If the string whose contents start `text` stands for `key`, returns the length of those contents.
#[inline(always)]
fn match_key(text: &[u8], key: &[u8]) -> Option<usize> {
    let common_len = text.iter().zip(key).take_while(|&(a, b)| a == b && !matches!(a, b'"' | b'\\')).count();
    match text[common_len] {
        b'"' => (common_len == key.len()).then_some(common_len),
        b'\\' => match_escaped_key(text, key),
        _ => None,
    }
}

#[cold]
fn match_escaped_key(text: &[u8], key: &[u8]) -> Option<usize> {
    let len = measure_string(text);
    (unescape_to_vec(&text[..len]) == key).then_some(len)
}

/// Returns the length of the contents of the valid string that start `text`.
fn measure_string(text: &[u8]) -> usize {
    let mut len = 0;
    while text[len] != b'"' {
        len += if text[len] == b'\\' { 2 } else { 1 };
    }
    len
}
