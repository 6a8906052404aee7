//! The groups of a query, from the workers' tables to the merged result.

use std::io::Write;
use std::sync::Arc;

use super::print::print_table;
use super::ranking::{Ranking, TableOptions};
use super::schema::{KeyColumns, Schema, TableDefinition};
use super::state::{Counter, FieldType};
use crate::Result;
use crate::output::Style;
use crate::query::step::BucketScale;
use crate::scan::{Decimal, Span};
use crate::table::{Budget, Keys, Merged, SharedTable, Table, append_prefix, read_bytes, read_varint, write_varint};

/// One worker's tables.
#[derive(Debug)]
pub(super) struct GroupTables {
    /// Each group's row count and accumulators.
    pub(super) groups: Table<u64>,
    /// A key from [`push_distinct_key`] for each distinct value of each group.
    pub(super) distinct: Table<()>,
}

/// What the [`GroupTables`] of one run share.
#[derive(Debug)]
pub(super) struct SharedGroupTables {
    groups: SharedTable<u64>,
    distinct: SharedTable<()>,
}

impl SharedGroupTables {
    pub(super) fn new(schema: &Schema, worker_budget: &Budget, worker_count: usize) -> SharedGroupTables {
        let has_distinct = schema.layout.list_fields(FieldType::Text).len() > 0;
        let budget = worker_budget.divide(1 + usize::from(has_distinct));
        let groups = SharedTable::with_summaries(budget.clone(), worker_count, &schema.layout.summaries);
        SharedGroupTables { groups, distinct: SharedTable::new(budget, worker_count) }
    }

    pub(super) fn create_tables(&self) -> GroupTables {
        GroupTables { groups: self.groups.create_table(), distinct: self.distinct.create_table() }
    }
}

/// Pushes the key that stands for one value of a text field in one group. Both are given as a span of some text.
#[inline]
pub(super) fn push_distinct_key(text_index: usize, group_key: (&[u8], Span), value: (&[u8], Span), keys: &mut Keys) {
    keys.push_with(|key| {
        write_varint(text_index as u64, key);
        write_varint(group_key.1.len() as u64, key);
        for (text, span) in [group_key, value] {
            append_prefix(&text[span.start as usize..], span.len(), key);
        }
    });
}

/// Returns the index of the text field, and the key of the group.
fn parse_distinct_key(mut key: &[u8]) -> Option<(usize, &[u8])> {
    Some((read_varint(&mut key)?.try_into().ok()?, read_bytes(&mut key)?))
}

/// The result of counting or aggregating: a table that is ready to be ranked and printed.
///
/// Its methods run in parallel on the current engine, so call them within [`Engine::install`](crate::Engine::install).
#[derive(Debug)]
pub struct Aggregated {
    pub(super) schema: Arc<Schema>,
    pub(super) groups: Merged<u64>,
    pub(super) distinct: Option<Merged<()>>,
}

impl Aggregated {
    /// Wraps a table of counts, such as the output of [`WordCount`](crate::jobs::WordCount).
    pub fn from_counts(counts: Merged<u64>, keys: KeyColumns) -> Aggregated {
        Aggregated { schema: Arc::new(Schema::for_counts(TableDefinition::new(keys))), groups: counts, distinct: None }
    }

    pub(super) fn merge(schema: Arc<Schema>, mut tables: Vec<GroupTables>) -> Result<Aggregated> {
        if tables.is_empty() {
            tables.push(SharedGroupTables::new(&schema, &Budget::default(), 1).create_tables());
        }
        if schema.is_ungrouped() {
            // The one group has its row even if there were no records.
            tables[0].groups.update_one(b"", |_| ())?;
        }
        let (groups, distinct) = tables.into_iter().map(|tables| (tables.groups, tables.distinct)).unzip();
        let has_distinct = schema.layout.list_fields(FieldType::Text).len() > 0;
        let distinct = has_distinct.then(|| Table::merge(distinct)).transpose()?;
        Ok(Aggregated { schema, groups: Table::merge(groups)?, distinct })
    }

    /// Each key with its number of rows.
    pub fn row_counts(&self) -> &Merged<u64> {
        &self.groups
    }

    /// Writes the rows that `options` select, in their order. If a row cannot be written in `style`, none is.
    pub fn write(mut self, options: &TableOptions, style: Style, out: &mut dyn Write) -> Result<()> {
        let schema = Arc::clone(&self.schema);
        let ranking = Ranking::new(&schema, options)?;
        if let Some(distinct) = self.distinct.take() {
            self.count_distinct(&distinct)?;
        }
        if let Some(scale) = ranking.fill_scale {
            self.fill_buckets(scale)?;
        }
        print_table(&self.groups, &ranking, style, out)
    }

    /// Adds each key of `distinct` to its group's count of distinct values.
    fn count_distinct(&mut self, distinct: &Merged<()>) -> Result<()> {
        let shared = self.groups.reopen()?;
        let flush = |(table, keys, columns): &mut (Table<u64>, Keys, Vec<usize>)| {
            table.update_summaries(
                keys.text(),
                keys.spans(),
                |_, _| (),
                |summaries, start, groups| {
                    for (&column, &group) in columns[start..].iter().zip(groups) {
                        summaries.get_mut::<Counter>(column).add(group as usize, 1);
                    }
                },
            )?;
            keys.clear();
            columns.clear();
            Ok(())
        };
        let create_state = || (shared.create_table(), Keys::default(), Vec::new());
        let states = distinct.fold_groups(create_state, |state, value| {
            if let Some((text_index, group_key)) = parse_distinct_key(value.key())
                && let Some(column) = self.schema.layout.get_distinct_column(text_index)
            {
                state.1.push(group_key);
                state.2.push(column);
            }
            if state.1.is_full() { flush(state) } else { Ok(()) }
        })?;
        let tables = states.into_iter().map(|mut state| flush(&mut state).map(|()| state.0));
        self.groups.absorb(&tables.collect::<Result<Vec<_>>>()?)
    }

    /// Adds an empty group for each bucket between the first and the last that has none.
    fn fill_buckets(&mut self, scale: &BucketScale) -> Result<()> {
        let extend_range = |range: &mut Vec<(Decimal, Vec<u8>)>, key: &[u8]| {
            range.extend(scale.parse_key(key).map(|value| (value, key.to_vec())));
            range.sort_by(|a, b| a.0.compare(&b.0));
            if range.len() > 2 {
                range.remove(1);
            }
        };
        let ranges = self.groups.fold_groups(Vec::new, |range, group| {
            extend_range(range, group.key());
            Ok(())
        })?;
        let mut range = Vec::new();
        ranges.iter().flatten().for_each(|(_, key)| extend_range(&mut range, key));
        let Some(((_, first_key), (_, last_key))) = range.first().zip(range.last()) else { return Ok(()) };
        let mut table = self.groups.reopen()?.create_table();
        scale.list_keys(first_key, last_key)?.iter().try_for_each(|key| table.update_one(key, |_| ()))?;
        self.groups.absorb(&[table])
    }
}
