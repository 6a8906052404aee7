//! Decodes the backslash escapes of JSON strings.

use super::bits::{clear_lowest_bit, find_escaped};
use super::column_batch::{Column, ColumnBatch};
use crate::scan::Span;
use crate::scan::simd::{Kernel, Simd, SimdLevel};

/// Copies have a fixed length, so they may read and write this many bytes from the start of a string's last block.
const PADDING_LEN: usize = 3 * 64;

/// For the byte after a backslash, the byte that the pair stands for, or 0.
static SIMPLE_ESCAPES: [u8; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    let (letters, values) = (b"\"\\/bfnrt", b"\"\\/\x08\x0C\n\r\t");
    while index < letters.len() {
        table[letters[index] as usize] = values[index];
        index += 1;
    }
    table
};

/// Parses the four hexadecimal digits at the start of `text`.
#[inline]
pub(super) fn parse_code_unit(text: &[u8]) -> Option<u16> {
    text.first_chunk::<4>()?.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

/// Returns the text that the contents of a string stand for.
pub(super) fn unescape_to_vec(contents: &[u8]) -> Vec<u8> {
    let mut output = vec![0; contents.len() + PADDING_LEN];
    let len = unescape(crate::scan::simd::Portable, contents, Span::new(0, contents.len()), &mut output);
    output.truncate(len);
    output
}

/// Whether `cell` is the contents of a quoted string, and not a value as written.
pub(super) fn is_string_contents(text: &[u8], cell: Span) -> bool {
    text[..cell.start as usize].ends_with(b"\"")
}

/// Moves each column that has escapes into its own buffer, with its strings unescaped.
pub(super) fn unescape_columns(text: &[u8], rows: &mut ColumnBatch) {
    for column in rows.columns.iter_mut().filter(|column| column.has_escapes) {
        SimdLevel::get_active().run(UnescapeColumn { text, column });
    }
}

struct UnescapeColumn<'a> {
    text: &'a [u8],
    column: &'a mut Column,
}

impl Kernel for UnescapeColumn<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let UnescapeColumn { text, column } = self;
        // Rows that repeat a cell beside the elements of a list share one copy of it.
        let input_len: usize = column.spans.chunk_by(Span::eq).map(|cells| cells[0].len()).sum();
        let mut len = column.allocate_buffer(input_len + PADDING_LEN);
        let Column { spans, buffer, .. } = column;
        for cells in spans.chunk_by_mut(Span::eq).filter(|cells| cells[0] != Column::ABSENT) {
            let (cell, start) = (cells[0], len);
            if is_string_contents(text, cell) {
                len += unescape(simd, text, cell, &mut buffer[start..]);
            } else {
                len += cell.len();
                buffer[start..len].copy_from_slice(cell.of(text));
            }
            cells.fill(Span::new(start, len));
        }
    }
}

/// Unescapes `span` into `output`, which must be `PADDING_LEN` bytes longer. Returns the length of the result.
#[inline(always)]
fn unescape<S: Simd>(simd: S, text: &[u8], span: Span, output: &mut [u8]) -> usize {
    let ((mut offset, mut len), end) = (unescape_simple_blocks(simd, text, span, output), span.end as usize);
    while offset < end {
        // A whole block is copied, and what follows its first backslash is overwritten later.
        let run_len = match text[offset..].first_chunk::<64>() {
            Some(block) => {
                output[len..len + 64].copy_from_slice(block);
                simd.equal(simd.load(block), b'\\').trailing_zeros() as usize
            }
            None => {
                output[len..len + end - offset].copy_from_slice(&text[offset..end]);
                memchr::memchr(b'\\', &text[offset..end]).unwrap_or(64)
            }
        };
        if run_len >= end - offset {
            return len + end - offset;
        }
        (offset, len) = (offset + run_len, len + run_len);
        if run_len == 64 {
            continue;
        }
        let (read_len, written_len) = match text[offset..end] {
            [_, letter, ..] if SIMPLE_ESCAPES[usize::from(letter)] != 0 => {
                output[len] = SIMPLE_ESCAPES[usize::from(letter)];
                (2, 1)
            }
            _ => decode_unicode_escape(&text[offset..end], &mut output[len..]),
        };
        (offset, len) = (offset + read_len, len + written_len);
    }
    len
}

/// Unescapes the whole blocks at the start of `span`, up to the first that has a `\u` escape. Returns the offset in
/// `text` and the length of the result.
///
/// Escapes are too irregular for a branch each, so every block takes a fixed number of steps, with or without them.
#[inline(always)]
fn unescape_simple_blocks<S: Simd>(simd: S, text: &[u8], span: Span, output: &mut [u8]) -> (usize, usize) {
    const MIN_STEP_COUNT: usize = 3;
    // `carry` is 1 if the first byte of the block belongs to an escape of the previous one.
    let (mut offset, mut len, mut carry) = (span.start as usize, 0, 0);
    while offset + 64 < span.end as usize
        && let Some(input) = text[offset..].first_chunk::<PADDING_LEN>()
    {
        let output: &mut [u8; PADDING_LEN] = output[len..].first_chunk_mut().expect("the output is padded");
        let mut removed_count = carry as usize & 1;
        let consumed_end = offset + removed_count;
        output[..64].copy_from_slice(&input[removed_count..][..64]);
        let backslashes = simd.equal(simd.load(input.first_chunk().expect("a block is shorter")), b'\\');
        let mut escapes = backslashes & !find_escaped(backslashes, &mut carry);
        let mut has_other_escape = false;
        for step in 0.. {
            if step >= MIN_STEP_COUNT && escapes == 0 {
                break;
            }
            // A step without an escape writes past the result.
            let (bit, is_escape) = (escapes.trailing_zeros() as usize, escapes != 0);
            let index = (bit + usize::from(!is_escape) - removed_count) & 0x7F;
            output[index] = SIMPLE_ESCAPES[usize::from(input[bit + 1])];
            has_other_escape |= is_escape & (output[index] == 0);
            output[index + 1..][..64].copy_from_slice(&input[bit + 2..][..64]);
            removed_count += usize::from(is_escape);
            escapes = clear_lowest_bit(escapes);
        }
        if has_other_escape {
            return (consumed_end, len);
        }
        (offset, len) = (offset + 64, len + 64 + carry as usize - removed_count);
    }
    (offset + carry as usize, len)
}

/// Decodes the `\uXXXX` escape or surrogate pair at the start of `text`, and returns the lengths read and written.
/// An unpaired surrogate becomes U+FFFD, and the backslash of an invalid escape is kept.
#[inline]
fn decode_unicode_escape(text: &[u8], output: &mut [u8]) -> (usize, usize) {
    let get_unit = |index: usize| parse_code_unit(text.get(6 * index..)?.strip_prefix(b"\\u")?);
    match char::decode_utf16((0..2).map_while(get_unit)).next() {
        Some(decoded) => {
            let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
            (6 * character.len_utf16(), character.encode_utf8(output).len())
        }
        None => {
            output[0] = b'\\';
            (1, 1)
        }
    }
}
