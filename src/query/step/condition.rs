//! Parses the conditions that filter rows, and rejects those that are written in another language's syntax.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use super::assignment::find_unquoted;
use crate::format::Field;
use crate::{Error, Result};

const OPERATOR_CHARACTERS: [char; 5] = ['=', '!', '<', '>', '~'];

/// Each operator, longest first.
const OPERATORS: [(&str, Relation); 9] = [
    ("==", Relation::Equal { is_negated: false }),
    ("!=", Relation::Equal { is_negated: true }),
    ("!~", Relation::Matches { is_negated: true }),
    ("<=", Relation::Order(Comparison::AtMost)),
    (">=", Relation::Order(Comparison::AtLeast)),
    ("=", Relation::Equal { is_negated: false }),
    ("~", Relation::Matches { is_negated: false }),
    ("<", Relation::Order(Comparison::Less)),
    (">", Relation::Order(Comparison::Greater)),
];

/// The operators of other languages, each with its equivalent.
const FOREIGN_OPERATORS: [(&str, &str); 7] =
    [("===", "="), ("!==", "!="), ("!=~", "!~"), ("=~", "~"), ("=>", ">="), ("=<", "<="), ("<>", "!=")];

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Relation {
    Equal { is_negated: bool },
    Matches { is_negated: bool },
    Order(Comparison),
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Comparison {
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    #[inline]
    pub(super) fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Comparison::Less => ordering.is_lt(),
            Comparison::AtMost => ordering.is_le(),
            Comparison::Greater => ordering.is_gt(),
            Comparison::AtLeast => ordering.is_ge(),
        }
    }
}

/// A test of one field. It is parsed from `FIELD OP VALUE`, where OP is one of `= != < <= > >= ~ !~`.
///
/// A value in double quotes is text. Otherwise `=` also compares numbers by value, and `<` and the like take a number
/// or an ISO 8601 time. `~` searches for a regex.
#[derive(Clone, Debug)]
pub struct Condition {
    pub(super) field: Field,
    pub(super) relation: Relation,
    pub(super) value: String,
    pub(super) is_quoted: bool,
    source_text: String,
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Condition> {
        let Some((field, operator, value)) = split_at_operator(text).filter(|(field, ..)| !field.is_empty()) else {
            return Err(Error::setting(
                "expected FIELD OP VALUE, where OP is one of = != < <= > >= ~ !~; quote it for the shell, as in \
                 'status>=500'",
            ));
        };
        let operator_and_value = &text[text.len() - value.len() - operator.0.len()..];
        if let Some((foreign, native)) = FOREIGN_OPERATORS.iter().find(|(name, _)| operator_and_value.starts_with(name))
        {
            let value = &operator_and_value[foreign.len()..];
            return Err(Error::setting(format_args!("{foreign} is not an operator; write '{field}{native}{value}'")));
        }
        let value = value.trim();
        let unquoted = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        if unquoted.is_none_or(|inner| inner.contains('"')) {
            check_single_test(&text[..text.len() - operator_and_value.len()], operator.0, value)?;
        }
        if unquoted.is_none() && value.starts_with('"') && value.matches('"').count() == 1 && operator.0 != "~" {
            return Err(Error::setting(format_args!("the quote is not closed; write {field}{}{value}\"", operator.0)));
        }
        if value.len() > 1 && value.starts_with('\'') && value.ends_with('\'') {
            let inner = &value[1..value.len() - 1];
            return Err(Error::setting(format_args!(
                "single quotes do not delimit text; write {field}{0}\"{inner}\", or {field}{0}\"{value}\" to match them",
                operator.0
            )));
        }
        Ok(Condition {
            field: field.parse()?,
            relation: operator.1,
            value: unquoted.unwrap_or(value).to_owned(),
            is_quoted: unquoted.is_some(),
            source_text: text.to_owned(),
        })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source_text)
    }
}

/// The trimmed text before the first operator outside double quotes, that operator, and all the text after it.
fn split_at_operator(text: &str) -> Option<(&str, (&'static str, Relation), &str)> {
    let mut offset = 0;
    loop {
        offset += find_unquoted(&text[offset..], &OPERATOR_CHARACTERS)?;
        match OPERATORS.iter().find(|(name, _)| text[offset..].starts_with(name)) {
            Some(&operator) => return Some((text[..offset].trim(), operator, &text[offset + operator.0.len()..])),
            None => offset += 1,
        }
    }
}

/// Fails if `value` continues with a conjunction or a disjunction and a second test.
fn check_single_test(field: &str, operator: &str, value: &str) -> Result<()> {
    let lowercase = value.to_ascii_lowercase();
    for connective in ["&&", "||", " & ", " | ", " and ", " or "] {
        let Some(offset) = lowercase.find(connective) else { continue };
        let (first_value, second_test) = (value[..offset].trim(), value[offset + connective.len()..].trim());
        if split_at_operator(second_test).is_some_and(|(field, ..)| !field.is_empty()) {
            let field = field.trim();
            let valid_form = match connective {
                "&&" | " & " | " and " => {
                    format!("give two tests, '{field}{operator}{first_value}' and '{second_test}'")
                }
                _ => format!("write alternatives as a regex, as in '{field}~^(a|b)$'"),
            };
            let connective = connective.trim();
            return Err(Error::setting(format_args!("tests cannot be joined by {connective:?}; {valid_form}"))
                .with_hint("`where` may be repeated; a value in double quotes is taken as it is"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn first_unquoted_operator_ends_the_field() {
        let equal = Relation::Equal { is_negated: false };
        for (text, field, relation, value, is_quoted) in [
            (" a b  >=  5 ", "a b", Relation::Order(Comparison::AtLeast), "5", false),
            ("url==/?a=1&b<2", "url", equal, "/?a=1&b<2", false),
            (r#""x=y"!~"a && b=c""#, "x=y", Relation::Matches { is_negated: true }, "a && b=c", true),
            ("wow!=", "wow", Relation::Equal { is_negated: true }, "", false),
            ("hi! =black and white", "hi!", equal, "black and white", false),
            ("k= >5", "k", equal, ">5", false),
        ] {
            let condition: Condition = text.parse().unwrap();
            let actual = (condition.field.name(), condition.relation, &*condition.value, condition.is_quoted);
            assert_eq!(actual, (field, relation, value, is_quoted), "{text}");
        }
    }

    #[test]
    fn any_accepted_condition_is_its_field_an_operator_and_its_value() {
        let tokens = ["a", "é", " ", "\"", "'", "=", "!", "<", ">", "~", "&&", " or ", "1"];
        let generate = |rng: &mut fastrand::Rng| crate::fuzz::concat_random_tokens(rng, &tokens, 8).into_bytes();
        crate::fuzz::check_property(5000, generate, |_, text| {
            let text = String::from_utf8_lossy(text);
            let Ok(Condition { field, value, is_quoted, .. }) = text.parse() else { return };
            let value = if is_quoted { format!("\"{value}\"") } else { value };
            let operator = text.trim().strip_prefix(&field.to_string()).and_then(|rest| rest.strip_suffix(&value));
            assert!(["=", "==", "!=", "<", "<=", ">", ">=", "~", "!~"].contains(&operator.unwrap().trim()));
        });
    }

    #[test]
    fn foreign_syntax_is_rejected_with_the_valid_form() {
        for (text, expected) in [
            ("path=~api", "'path~api'"),
            ("n=>5", "'n>=5'"),
            ("n<>5", "'n!=5'"),
            ("n===5", "'n=5'"),
            ("a=1 AND b>2", "'a=1' and 'b>2'"),
            (r#"a="x"&&b="y""#, r#"'a="x"' and 'b="y"'"#),
            ("a=1 || a=2", "'a~^(a|b)$'"),
            ("a='x'", r#"a="x""#),
            ("a=1 & b=2", "'a=1' and 'b=2'"),
            ("a=\"x", "a=\"x\""),
            ("status", "FIELD OP VALUE"),
            ("=5", "FIELD OP VALUE"),
        ] {
            let message = text.parse::<Condition>().unwrap_err().to_string();
            assert!(message.contains(expected), "{text}: {message}");
        }
    }
}
