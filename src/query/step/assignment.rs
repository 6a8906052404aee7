//! Parses the `FIELD=VALUE` arguments of steps.

use crate::format::Field;
use crate::{Error, Result};

/// The offset of the first of `characters` in `text` that is outside double quotes.
pub(super) fn find_unquoted(text: &str, characters: &[char]) -> Option<usize> {
    let mut is_quoted = false;
    text.find(|character| {
        is_quoted ^= character == '"';
        !is_quoted && characters.contains(&character)
    })
}

/// Splits `text` at its first unquoted `=`. `expected` describes the valid form, for the error message.
pub(super) fn parse_assignment<'a>(text: &'a str, expected: &str) -> Result<(Field, &'a str)> {
    match find_unquoted(text, &['=']).map(|offset| (text[..offset].trim(), &text[offset + 1..])) {
        Some((field, value)) if !field.is_empty() && !value.is_empty() => Ok((field.parse()?, value)),
        _ => Err(Error::setting(format_args!("expected {expected}"))),
    }
}

/// Returns a name that is equal for any two fields that satisfy [`is_same_field`], for use as the key of a hash map.
pub(in crate::query) fn normalize_field_name(field: &Field) -> String {
    let name = field.name().trim();
    name.strip_prefix('.').unwrap_or(name).to_lowercase()
}

/// Whether two fields select the same column in any file. Names in a header are matched without regard to case,
/// and a JSON path may omit its leading dot.
pub(super) fn is_same_field(first: &Field, second: &Field) -> bool {
    let [first, second] = [first, second].map(|field| field.name().trim());
    match (first.strip_prefix('.'), second.strip_prefix('.')) {
        (None, None) => first.to_lowercase() == second.to_lowercase(),
        (first_path, second_path) => first_path.unwrap_or(first) == second_path.unwrap_or(second),
    }
}
