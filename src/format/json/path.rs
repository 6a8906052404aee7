//! Paths such as `.items[0].id`.

use std::fmt;

use crate::format::field::Field;
use crate::{Error, Result};

/// The steps from a line's value to values inside it.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(in crate::format) struct JsonPath {
    pub(super) steps: Vec<PathStep>,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) enum PathStep {
    Key(String),
    /// An array element. A negative index counts from the end.
    Index(isize),
    /// Every element of an array, written `[]`.
    EachElement,
}

impl JsonPath {
    pub(in crate::format) fn resolve(field: &Field) -> Result<JsonPath> {
        JsonPath::parse(field.get_source_text().trim()).ok_or_else(|| {
            Error::setting(format_args!("{field} is not a path such as .items[0].id, .items[].id or .\"a.b\""))
        })
    }

    /// Parses a path in jq's syntax: `.a.b`, `.a[0]`, `.a[]`, `."a.b"`, `.["a.b"]` or `.`. The first dot is optional.
    fn parse(text: &str) -> Option<JsonPath> {
        let mut steps = Vec::new();
        let mut rest = text.strip_prefix('.').unwrap_or(text);
        while !rest.is_empty() {
            let is_bracketed = rest.starts_with('[');
            rest = &rest[usize::from(is_bracketed)..];
            let (step, len) = if rest.starts_with('"') {
                let mut strings = serde_json::Deserializer::from_str(rest).into_iter();
                (PathStep::Key(strings.next()?.ok()?), strings.byte_offset())
            } else if is_bracketed {
                let len = rest.find(']')?;
                (if len == 0 { PathStep::EachElement } else { PathStep::Index(rest[..len].parse().ok()?) }, len)
            } else {
                let len = Some(rest.find(['.', '[']).unwrap_or(rest.len())).filter(|&len| len > 0)?;
                (PathStep::Key(rest[..len].to_owned()), len)
            };
            steps.push(step);
            rest = if is_bracketed { rest[len..].strip_prefix(']')? } else { &rest[len..] };
            if !rest.is_empty() && !rest.starts_with('[') {
                rest = rest.strip_prefix('.').filter(|rest| !rest.is_empty())?;
            }
        }
        Some(JsonPath { steps })
    }

    /// Returns the steps up to and including the last `[]`.
    pub(super) fn get_list_prefix(&self) -> &[PathStep] {
        let len = self.steps.iter().rposition(|step| *step == PathStep::EachElement).map_or(0, |index| index + 1);
        &self.steps[..len]
    }

    /// Returns the path of the elements of the innermost list, or `.` if there is none.
    pub(in crate::format) fn get_list_path(&self) -> JsonPath {
        JsonPath { steps: self.get_list_prefix().to_vec() }
    }

    /// Returns the paths that this one may have been meant as: with its last keys joined into one dotted key.
    pub(super) fn list_dotted_variants(&self) -> Vec<JsonPath> {
        let (mut variants, mut steps) = (Vec::new(), self.steps.clone());
        while let [.., PathStep::Key(parent), PathStep::Key(child)] = &mut steps[..] {
            *parent = format!("{parent}.{child}");
            steps.pop();
            variants.push(JsonPath { steps: steps.clone() });
        }
        variants
    }
}

impl fmt::Display for JsonPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !matches!(self.steps.first(), Some(PathStep::Key(_))) {
            f.write_str(".")?;
        }
        let is_bare = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-@$".contains(c));
        self.steps.iter().try_for_each(|step| match step {
            PathStep::Key(key) if is_bare(key) => write!(f, ".{key}"),
            PathStep::Key(key) => write!(f, ".{}", serde_json::Value::from(&key[..])),
            PathStep::Index(index) => write!(f, "[{index}]"),
            PathStep::EachElement => f.write_str("[]"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_rejects_malformed_paths() {
        for text in ["..", ".a.", ".a..b", ".a[", ".a[x]", ".a[-]", ".a[0]b", ".\"a", ".[\"a\""] {
            assert_eq!(JsonPath::parse(text), None, "{text}");
        }
    }

    #[test]
    fn display_round_trips() {
        for text in [".", ".a.b", ".[].a[-1][]", ".\"a.b\".\"\"", ".\"a,\\\"b\""] {
            assert_eq!(JsonPath::parse(text).unwrap().to_string(), text);
        }
    }
}
