//! The columns of an aggregated table, and all else that is needed to print it.

use super::function::{AggregateFunction, create_function};
use super::list::AggregateCall;
use super::state::StateLayout;
use crate::query::step::BucketScale;
use crate::query::time::TimeSyntax;
use crate::scan::NumberSyntax;
use crate::{Error, Result};

/// What the keys of a table are, and what they are called in output.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum KeyColumns {
    /// A word or a whole line, which tsv prints without escapes.
    Verbatim(String),
    /// The same, but it may be several fields between tabs, so it is sorted as such. It is the key of a printed table.
    TabSeparated(String),
    /// Fields, joined by [`Keys::push_columns`](crate::table::Keys::push_columns).
    Fields(Vec<String>),
}

impl KeyColumns {
    pub(super) fn get_names(&self) -> &[String] {
        match self {
            KeyColumns::Verbatim(name) | KeyColumns::TabSeparated(name) => std::slice::from_ref(name),
            KeyColumns::Fields(names) => names,
        }
    }
}

/// The definition of a table, which a partial state stores.
#[derive(Clone, Debug)]
pub(super) struct TableDefinition {
    pub(super) keys: KeyColumns,
    /// For each key column, the scale of its buckets if it has one.
    pub(super) bucket_scales: Vec<Option<BucketScale>>,
    /// The names of the fields that `calls` refer to.
    pub(super) field_names: Vec<String>,
    /// The aggregates that follow the key. With none, the table is one of counts, which precede the key.
    pub(super) calls: Vec<AggregateCall>,
    pub(super) numbers: NumberSyntax,
    pub(super) times: TimeSyntax,
}

impl TableDefinition {
    /// Defines a table of counts.
    pub(super) fn new(keys: KeyColumns) -> TableDefinition {
        let (field_names, calls, numbers, times) = Default::default();
        TableDefinition { bucket_scales: vec![None; keys.get_names().len()], keys, field_names, calls, numbers, times }
    }
}

/// A [`TableDefinition`], with its functions and their accumulators.
#[derive(Debug)]
pub(super) struct Schema {
    pub(super) definition: TableDefinition,
    pub(super) functions: Vec<Box<dyn AggregateFunction>>,
    /// The name of each function's column.
    pub(super) function_names: Vec<String>,
    pub(super) layout: StateLayout,
}

impl Schema {
    pub(super) fn new(definition: TableDefinition) -> Result<Schema> {
        let (mut functions, mut function_names, mut layout) = (Vec::new(), Vec::new(), StateLayout::default());
        for (name, field) in &definition.calls {
            functions.push(create_function(name, *field, &mut layout)?);
            function_names.push(match field.map(|field| definition.field_names.get(field)) {
                Some(Some(field_name)) => format!("{field_name}_{name}"),
                Some(None) => return Err(Error::input(format_args!("the aggregate {name} has an unknown field"))),
                None => name.clone(),
            });
        }
        Ok(Schema { definition, functions, function_names, layout })
    }

    /// The schema of a table of counts.
    pub(super) fn for_counts(definition: TableDefinition) -> Schema {
        Schema { definition, functions: Vec::new(), function_names: Vec::new(), layout: StateLayout::default() }
    }

    pub(super) fn is_count_table(&self) -> bool {
        self.functions.is_empty()
    }

    /// Returns whether all rows form one group, whose key is empty.
    pub(super) fn is_ungrouped(&self) -> bool {
        self.definition.keys.get_names().is_empty()
    }
}
