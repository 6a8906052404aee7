//! Escaping, so that input text is never interpreted as a separator, a spreadsheet formula or a terminal control
//! sequence.

use std::borrow::Cow;

use bstr::ByteSlice;

/// The bytes that tsv and JSON both escape as a backslash and a letter.
const NAMED_ESCAPES: [(u8, u8); 4] = [(b'\t', b't'), (b'\n', b'n'), (b'\r', b'r'), (b'\\', b'\\')];

/// Whether any byte satisfies `predicate`. Overlapping chunks of a fixed length vectorize, and leave no scalar tail.
#[inline]
fn contains_byte(text: &[u8], predicate: impl Fn(u8) -> bool) -> bool {
    let is_in = |bytes: &[u8]| bytes.iter().fold(false, |is_found, &byte| is_found | predicate(byte));
    if let Some(last) = text.last_chunk::<16>() {
        text.as_chunks::<16>().0.iter().fold(is_in(last), |is_found, chunk| is_found | is_in(chunk))
    } else if let Some((&first, &last)) = text.first_chunk::<8>().zip(text.last_chunk()) {
        is_in([first, last].as_flattened())
    } else if let Some((&first, &last)) = text.first_chunk::<4>().zip(text.last_chunk()) {
        is_in([first, last].as_flattened())
    } else {
        is_in(text)
    }
}

fn push_hex(prefix: &str, byte: u8, out: &mut Vec<u8>) {
    out.extend_from_slice(prefix.as_bytes());
    out.extend([byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
}

/// The letter that represents `byte` after a backslash.
fn get_escape_letter(byte: u8) -> Option<u8> {
    NAMED_ESCAPES.iter().find(|(escaped, _)| *escaped == byte).map(|(_, letter)| *letter)
}

/// Appends `text` with control characters escaped. Invalid UTF-8 is escaped too, since some terminals interpret it as
/// C1 controls.
pub(super) fn escape_controls(text: &[u8], out: &mut Vec<u8>) {
    if !contains_byte(text, |byte| !(b' '..=b'~').contains(&byte)) {
        return out.extend_from_slice(text);
    }
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            match (character.is_control(), get_escape_letter(character as u8)) {
                (false, _) => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
                (true, Some(letter)) => out.extend([b'\\', letter]),
                (true, None) => push_hex(if character.is_ascii() { "\\x" } else { "\\u00" }, character as u8, out),
            }
        }
        chunk.invalid().iter().for_each(|&byte| push_hex("\\x", byte, out));
    }
}

#[inline]
fn is_escaped_in_tsv(byte: u8) -> bool {
    (byte == b'\t') | (byte == b'\n') | (byte == b'\r') | (byte == b'\\')
}

/// The number of bytes in `text` that tsv escapes. Each chunk's count fits in a `u8`, so the loop vectorizes.
#[cfg(feature = "fields")]
pub(super) fn count_tsv_escapes(text: &[u8]) -> usize {
    let count_in_chunk = |chunk: &[u8]| chunk.iter().map(|&byte| u8::from(is_escaped_in_tsv(byte))).sum::<u8>();
    text.chunks(192).map(|chunk| usize::from(count_in_chunk(chunk))).sum()
}

#[inline]
pub(super) fn escape_tsv(text: &[u8], is_terminal: bool, out: &mut Vec<u8>) {
    if is_terminal {
        return escape_controls(&text.replace("\\", "\\\\"), out);
    }
    if !contains_byte(text, is_escaped_in_tsv) {
        return out.extend_from_slice(text);
    }
    for &byte in text {
        match get_escape_letter(byte) {
            Some(letter) => out.extend([b'\\', letter]),
            None => out.push(byte),
        }
    }
}

/// The text of a field that was written as tsv. A backslash that starts no escape sequence is kept.
///
/// ```
/// assert_eq!(*forseti::output::unescape_tsv(br"a\tb\\c\d"), *b"a\tb\\c\\d");
/// ```
pub fn unescape_tsv(mut field: &[u8]) -> Cow<'_, [u8]> {
    if !field.contains(&b'\\') {
        return Cow::Borrowed(field);
    }
    let mut text = Vec::with_capacity(field.len());
    while let Some(&byte) = field.split_off_first() {
        match NAMED_ESCAPES.iter().find(|(_, letter)| byte == b'\\' && field.first() == Some(letter)) {
            Some(&(escaped, _)) => {
                text.push(escaped);
                field = &field[1..];
            }
            None => text.push(byte),
        }
    }
    Cow::Owned(text)
}

/// Appends a cell as RFC 4180 quotes it, with a leading `'` if `has_formula_guard`.
pub(super) fn escape_csv(text: &[u8], is_terminal: bool, has_formula_guard: bool, out: &mut Vec<u8>) {
    let is_quoted = contains_byte(text, |byte| matches!(byte, b',' | b'"' | b'\n' | b'\r'));
    out.extend(is_quoted.then_some(b'"'));
    out.extend(has_formula_guard.then_some(b'\''));
    if !is_quoted && !is_terminal {
        return out.extend_from_slice(text);
    }
    for part in text.split_inclusive(|&byte| byte == b'"') {
        if is_terminal {
            escape_controls(part, out);
        } else {
            out.extend_from_slice(part);
        }
        out.extend(part.ends_with(b"\"").then_some(b'"'));
    }
    out.extend(is_quoted.then_some(b'"'));
}

/// Whether a spreadsheet might evaluate this cell. It does not evaluate a signed number or a lone `-`.
#[inline]
pub(super) fn is_formula(text: &[u8]) -> bool {
    match (text, text.trim_ascii_start()) {
        ([b'\t' | b'\r', ..], _) | (_, [b'=' | b'@', ..]) => true,
        (_, signed @ [b'+' | b'-', ..]) => signed != b"-" && !is_number(signed),
        _ => false,
    }
}

/// Whether `text` is a decimal number, with an optional sign and exponent.
pub(super) fn is_number(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit) && str::from_utf8(text).is_ok_and(|text| text.parse::<f64>().is_ok())
}

pub(super) fn escape_json(text: &str, is_terminal: bool, out: &mut Vec<u8>) {
    out.push(b'"');
    if !is_terminal && !contains_byte(text.as_bytes(), |byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        out.extend_from_slice(text.as_bytes());
    } else {
        for character in text.chars() {
            match (character, get_escape_letter(character as u8)) {
                ('"' | '\\', _) => out.extend([b'\\', character as u8]),
                (..' ', Some(letter)) => out.extend([b'\\', letter]),
                _ if character < ' ' || is_terminal && character.is_control() => {
                    push_hex("\\u00", character as u8, out);
                }
                _ => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
    }
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unescape_tsv_inverts_escape_tsv() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: Vec<u8> = (0..rng.usize(..8)).map(|_| rng.choice(*b"\t\n\r\\tnra\xff").unwrap()).collect();
            let mut escaped = Vec::new();
            escape_tsv(&text, false, &mut escaped);
            assert_eq!(escaped.find_byteset("\t\n\r"), None);
            assert_eq!(unescape_tsv(&escaped), text);
        }
    }

    #[test]
    fn is_formula_excludes_numbers_and_lone_minus() {
        for formula in ["=1", "+", "+A1", "-1+1", "-inf", "--1", "@A1", "\tx", " =1"] {
            assert!(is_formula(formula.as_bytes()), "{formula:?}");
        }
        for text in ["-", "-1.5", "+1", "-.5", "-1e-7", "a=1", ""] {
            assert!(!is_formula(text.as_bytes()), "{text:?}");
        }
    }
}
