//! Which rows of a table are printed, and in what order.
//!
//! Every order is a prefix for a group's key, encoded so that the external sort only compares bytes.

use super::function::AggregateValue;
use super::schema::{KeyColumns, Schema, TableDefinition};
use crate::query::step::BucketScale;
use crate::scan::Decimal;
use crate::table::{GroupRef, encode_descending, split_columns, terminate_column};
use crate::{Error, Result};

/// The name of the first column of a table of counts.
pub(super) const COUNT_COLUMN: &str = "count";

/// The order of a table's rows. Ties are broken by key.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum SortOrder {
    /// Column by column: buckets by value, and other keys by bytes.
    Key,
    /// Column by column: numbers and buckets by value, and then other keys by bytes.
    Natural,
    /// By the named count or aggregate, largest first and empty cells last.
    Column(String),
}

impl SortOrder {
    /// Parses `key`, `natural`, or else the name of a column.
    pub fn parse(name: &str) -> SortOrder {
        match name {
            "key" => SortOrder::Key,
            "natural" => SortOrder::Natural,
            _ => SortOrder::Column(name.to_owned()),
        }
    }

    pub(super) fn get_name(&self) -> &str {
        match self {
            SortOrder::Key => "key",
            SortOrder::Natural => "natural",
            SortOrder::Column(name) => name,
        }
    }
}

/// Which rows of a table to print, in what order, and with how many decimals.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct TableOptions {
    /// Only this many rows: the largest by the column of `sort`, or else by the count or the first aggregate.
    pub top: Option<usize>,
    /// Only the groups with at least this many rows.
    pub min_count: u64,
    /// The order. The default is by key under `fill` and for aggregates without `top`, and otherwise as `top` ranks.
    pub sort: Option<SortOrder>,
    /// Prints the same rows, last first.
    pub reverse: bool,
    /// Adds the empty buckets between the first and the last. The only key must be a bucketed field.
    pub fill: bool,
    /// Prints aggregates with this many decimals, rounded half away from zero.
    pub decimals: Option<u16>,
}

impl TableOptions {
    /// Fails if a table of counts with these `keys` could not be printed with these options.
    pub fn check_for_counts(&self, keys: &KeyColumns) -> Result<()> {
        Ranking::new(&Schema::for_counts(TableDefinition::new(keys.clone())), self).map(drop)
    }
}

/// What the prefix of a sort key encodes.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum SortKey {
    /// The key's columns, of which numbers sort by value if `is_natural`.
    Key { is_natural: bool },
    /// The count, or the result of the function at an index.
    Rank(Option<usize>),
}

/// [`TableOptions`] that have been resolved against a schema.
#[derive(Debug)]
pub(super) struct Ranking<'a> {
    pub(super) schema: &'a Schema,
    pub(super) options: &'a TableOptions,
    /// What `top` selects by.
    pub(super) rank: SortKey,
    pub(super) order: SortKey,
    pub(super) fill_scale: Option<&'a BucketScale>,
}

impl<'a> Ranking<'a> {
    pub(super) fn new(schema: &'a Schema, options: &'a TableOptions) -> Result<Ranking<'a>> {
        let fill_scale = match &schema.definition.bucket_scales[..] {
            _ if !options.fill => None,
            [Some(scale)] => Some(scale),
            _ => {
                return Err(Error::setting("there are no buckets to fill")
                    .with_hint("`fill` needs exactly one key field, with a `bucket`"));
            }
        };
        let rank = match &options.sort {
            Some(SortOrder::Column(name)) => find_column(schema, name)?,
            _ => SortKey::Rank((!schema.is_count_table()).then_some(0)),
        };
        let order = match options.sort {
            Some(SortOrder::Column(_)) => rank,
            None if !options.fill && (schema.is_count_table() || options.top.is_some()) => rank,
            _ => SortKey::Key { is_natural: options.sort == Some(SortOrder::Natural) },
        };
        Ok(Ranking { schema, options, rank, order, fill_scale })
    }

    /// Appends the prefix that sorts `group` by `sort_key`.
    #[inline(always)]
    pub(super) fn encode_prefix(&self, sort_key: SortKey, group: &GroupRef<'_, u64>, out: &mut Vec<u8>) {
        match sort_key {
            SortKey::Rank(None) => encode_descending(*group.value(), out),
            SortKey::Rank(Some(function)) => encode_rank(self.schema.functions[function].finish(group, None), out),
            SortKey::Key { is_natural } => self.encode_key_order(is_natural, group.key(), out),
        }
    }

    /// Appends the prefix that sorts `key` column by column, which is empty if its own bytes do.
    pub(super) fn encode_key_order(&self, is_natural: bool, key: &[u8], out: &mut Vec<u8>) {
        let definition = &self.schema.definition;
        if !is_natural && definition.bucket_scales.iter().all(Option::is_none) {
            return;
        }
        if let KeyColumns::TabSeparated(_) = definition.keys {
            // These keys may differ in their number of columns. A key sorts before those that extend it.
            for column in key.split(|&byte| byte == b'\t') {
                out.push(1);
                self.encode_column_order(is_natural, column, None, out);
            }
            return out.push(0);
        }
        for (column, scale) in split_columns(key, definition.bucket_scales.len()).zip(&definition.bucket_scales) {
            self.encode_column_order(is_natural, &column, scale.as_ref(), out);
        }
    }

    fn encode_column_order(&self, is_natural: bool, column: &[u8], scale: Option<&BucketScale>, out: &mut Vec<u8>) {
        let number = match scale {
            Some(scale) => scale.parse_key(column),
            None => is_natural.then(|| Decimal::parse(column.trim_ascii(), self.schema.definition.numbers)).flatten(),
        };
        // The empty key is the only bucket that is not a number. By bytes it comes first.
        out.push(u8::from(number.is_none() == is_natural));
        match number {
            Some(number) => number.encode_ordered(out),
            None => {
                let start = out.len();
                out.extend_from_slice(column);
                terminate_column(start, out);
            }
        }
    }
}

fn find_column(schema: &Schema, name: &str) -> Result<SortKey> {
    if schema.is_count_table() && name == COUNT_COLUMN {
        return Ok(SortKey::Rank(None));
    }
    let index = schema.function_names.iter().position(|function_name| function_name == name).ok_or_else(|| {
        const MAX_LISTED_COUNT: usize = 12;
        let mut names: Vec<_> = schema.function_names.iter().map(String::as_str).take(MAX_LISTED_COUNT).collect();
        names.extend(schema.is_count_table().then_some(COUNT_COLUMN));
        names.extend((schema.function_names.len() > MAX_LISTED_COUNT).then_some("..."));
        Error::setting(format_args!("cannot sort by {name:?}; expected {}, key or natural", names.join(", ")))
    })?;
    Ok(SortKey::Rank(Some(index)))
}

/// Appends bytes that sort larger values first, and empty cells last.
fn encode_rank(value: Option<AggregateValue>, out: &mut Vec<u8>) {
    match value {
        Some(AggregateValue::Count(count)) => encode_descending(count, out),
        Some(AggregateValue::Number(number)) => (-number).encode_ordered(out),
        Some(AggregateValue::ShortNumber { units, scale }) => {
            Decimal::new(-i128::from(units), scale).encode_ordered(out)
        }
        Some(AggregateValue::Float(float)) => (-float.to_decimal()).encode_ordered(out),
        Some(AggregateValue::Time(time)) => Decimal::new(-time.as_nanosecond(), 0).encode_ordered(out),
        None => out.push(u8::MAX),
    }
}

/// Replaces `key[start..]` by bytes that sort in the opposite order.
pub(super) fn reverse_order(start: usize, key: &mut Vec<u8>) {
    terminate_column(start, key);
    key[start..].iter_mut().for_each(|byte| *byte = !*byte);
}
