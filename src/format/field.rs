//! A requested field.

use std::fmt;
use std::str::FromStr;

use bstr::ByteSlice;

use crate::{Error, Result};

/// The limit on the cells of a row.
pub(super) const MAX_COLUMN_COUNT: usize = 1 << 20;

#[cold]
pub(super) fn build_column_limit_error() -> Error {
    Error::input(format_args!("the row has more cells than the limit of {MAX_COLUMN_COUNT} columns"))
}

/// A field's number from 1, or its name: a column of a header, a JSON path, a part of a log line or a regex group.
///
/// It displays as it was written. A name that is all digits or contains a comma or a quote is enclosed in double quotes,
/// and a quote inside them is doubled.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Field {
    source_text: String,
    name: String,
    index: Option<usize>,
}

impl Field {
    /// Parses a comma-separated list, such as `1,3` or `city,"temp, C"`.
    pub fn list(list: &str) -> Result<Vec<Field>> {
        let mut is_quoted = false;
        let is_separator = |character| {
            is_quoted ^= character == '"';
            character == ',' && !is_quoted
        };
        list.split(is_separator).map(str::parse).collect()
    }

    /// Returns the name without its quotes, or the number as it was written.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn from_index(index: usize) -> Field {
        let number = (index + 1).to_string();
        Field { source_text: number.clone(), name: number, index: Some(index) }
    }

    /// Returns the field with this `name`, quoted if it would otherwise parse as something else.
    pub(super) fn from_name(name: &str) -> Field {
        let needs_quotes = name.contains([',', '"']) || name.starts_with('.') || is_number(name);
        let source_text = if needs_quotes { format!("\"{}\"", name.replace('"', "\"\"")) } else { name.to_owned() };
        Field { source_text, name: name.to_owned(), index: None }
    }

    pub(super) fn get_source_text(&self) -> &str {
        &self.source_text
    }

    /// Returns the index from 0, if the field was requested by number.
    pub(super) fn get_index(&self) -> Option<usize> {
        self.index
    }

    /// Returns how a message refers to the field.
    pub(crate) fn format_label(&self) -> String {
        if self.index.is_some() { self.source_text.clone() } else { format!("{:?}", self.name) }
    }
}

fn is_number(text: &str) -> bool {
    !text.trim().is_empty() && text.trim().bytes().all(|byte| byte.is_ascii_digit())
}

impl FromStr for Field {
    type Err = Error;

    fn from_str(source_text: &str) -> Result<Field> {
        let index = match is_number(source_text).then(|| source_text.trim().parse::<usize>()) {
            None if source_text.is_empty() => return Err(Error::setting("a field needs a number or a name")),
            None => None,
            Some(Ok(number @ 1..=MAX_COLUMN_COUNT)) => Some(number - 1),
            Some(_) => {
                return Err(Error::setting(format_args!(
                    "fields are numbered from 1 to the limit of {MAX_COLUMN_COUNT} columns, got {source_text}; \
                     for a column of that name, write '\"{source_text}\"'"
                )));
            }
        };
        let quoted_name = source_text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let name = match quoted_name.filter(|name| !name.replace("\"\"", "").contains('"')) {
            Some(name) => name.replace("\"\"", "\""),
            None => source_text.to_owned(),
        };
        Ok(Field { source_text: source_text.to_owned(), name, index })
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source_text)
    }
}

/// Quotes and escapes the start of `cell` for an error message.
pub(crate) fn quote_cell(cell: &[u8]) -> String {
    const MAX_LEN: usize = 60;
    format!("{:?}{}", cell[..cell.len().min(MAX_LEN)].as_bstr(), if cell.len() > MAX_LEN { "..." } else { "" })
}
