//! The list of aggregates that a user asks for.

use std::collections::HashMap;

use super::function::{ROWS, create_function};
use super::state::StateLayout;
use crate::Result;
use crate::format::Field;

/// One column of output: the name of a function, and the index of its field.
pub(super) type AggregateCall = (String, Option<usize>);

/// The aggregates of a query, in the order of their columns.
///
/// ```
/// use forseti::fields::Field;
/// use forseti::query::Aggregates;
///
/// let aggregates = Aggregates::parse("rows,min,p99.9,distinct:ip", &Field::list("ms,bytes")?)?;
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Aggregates {
    /// Each field once.
    pub(super) fields: Vec<Field>,
    pub(super) calls: Vec<AggregateCall>,
}

impl Aggregates {
    /// Parses a comma-separated list. `AGG` applies to each of `fields`, `AGG:FIELD` to one field, and `rows` to none.
    ///
    /// The columns of the plain aggregates come first, field by field, and then the others in the order given.
    pub fn parse(list: &str, fields: &[Field]) -> Result<Aggregates> {
        let mut is_quoted = false;
        let items = list.split(|character| {
            is_quoted ^= character == '"';
            character == ',' && !is_quoted
        });
        let (mut plain_names, mut explicit_calls) = (Vec::new(), Vec::new());
        for item in items.map(str::trim) {
            let (name, field) = item.split_once(':').map_or((item, None), |(name, field)| (name, Some(field)));
            if item != ROWS {
                create_function(name, Some(0), &mut StateLayout::default())?;
            }
            match field {
                None if name != ROWS && !fields.is_empty() => plain_names.push(name),
                None => {
                    explicit_calls.push(create_function(name, None, &mut StateLayout::default()).map(|_| (name, None))?)
                }
                Some(field) => explicit_calls.push((name, Some(field.parse::<Field>()?))),
            }
        }
        let plain_calls = fields.iter().flat_map(|field| plain_names.iter().map(|&name| (name, Some(field.clone()))));
        let (mut aggregates, mut field_indexes) = (Aggregates::default(), HashMap::new());
        for (name, field) in plain_calls.chain(explicit_calls) {
            let field_index = field.map(|field| {
                *field_indexes.entry(field.to_string()).or_insert_with(|| {
                    aggregates.fields.push(field);
                    aggregates.fields.len() - 1
                })
            });
            aggregates.calls.push((name.to_owned(), field_index));
        }
        Ok(aggregates)
    }
}
