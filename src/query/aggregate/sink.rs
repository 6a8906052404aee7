//! Groups rows and updates their accumulators.

use std::sync::Arc;

use super::aggregated::{Aggregated, GroupTables, SharedGroupTables, push_distinct_key};
use super::list::Aggregates;
use super::ranking::{Ranking, TableOptions};
use super::schema::{KeyColumns, Schema, TableDefinition};
use super::state::{FieldType, UpdateScratch};
use crate::format::Field;
use crate::query::fields::Fields;
use crate::query::options::Options;
use crate::query::plan::Columns;
use crate::query::row_runs::{expand_runs, find_row_runs, gather_first_spans};
use crate::query::rows::Rows;
use crate::query::sink::{Query, Sink};
use crate::query::step::BucketScale;
use crate::scan::Span;
use crate::table::Keys;
use crate::{Result, Worker};

/// The [`Sink`] that groups rows by their key, and counts or aggregates each group.
#[derive(Clone, Debug)]
pub struct AggregateSink {
    schema: Arc<Schema>,
}

/// One worker's state of an [`AggregateSink`].
#[derive(Debug)]
pub struct AggregateState {
    tables: GroupTables,
    numbers: UpdateScratch,
    /// The group of each row, if there is only one group or consecutive rows share a key.
    repeated_group: Vec<u32>,
    distinct_keys: Keys,
}

impl AggregateSink {
    /// Builds the query that counts the rows with each key. With no key fields, the key is the whole record.
    pub fn build_count_query(fields: Fields) -> Query<AggregateSink> {
        let mut definition = define_table(&fields.columns().keys, &Aggregates::default(), fields.options());
        definition.bucket_scales = list_bucket_scales(&fields);
        if fields.columns().keys.is_empty() {
            (definition.keys, definition.bucket_scales) = (KeyColumns::Verbatim("line".to_owned()), vec![None]);
        }
        Query { fields, sink: AggregateSink { schema: Arc::new(Schema::for_counts(definition)) } }
    }

    /// Builds the query that computes `aggregates` for each group of rows. With no `keys`, there is one group.
    pub fn build_query(keys: Vec<Field>, aggregates: Aggregates, mut options: Options) -> Result<Query<AggregateSink>> {
        options.format.whole_records = true;
        if keys.is_empty() && aggregates.fields.is_empty() && options.steps.is_empty() {
            // With no field to read, a format passes on every line, but a blank one is not a row.
            options.excluding.push(r"\A[ \t]*\z".parse()?);
        }
        let mut schema = Schema::new(define_table(&keys, &aggregates, &options))?;
        let [numbers, times, texts] = [FieldType::Number, FieldType::Time, FieldType::Text].map(|field_type| {
            schema.layout.list_fields(field_type).map(|index| aggregates.fields[index].clone()).collect()
        });
        let fields = Fields::with_columns(Columns { keys, numbers, times, texts }, options)?;
        schema.definition.bucket_scales = list_bucket_scales(&fields);
        Ok(Query { fields, sink: AggregateSink { schema: Arc::new(schema) } })
    }

    /// Fails if the result could not be printed with `options`, which is best known before the input is read.
    pub fn check_options(&self, options: &TableOptions) -> Result<()> {
        Ranking::new(&self.schema, options).map(drop)
    }

    fn update_distinct(&self, state: &mut AggregateState, rows: &Rows<'_>) -> Result<()> {
        let (key_text, keys) = rows.keys();
        let is_ungrouped = self.schema.is_ungrouped();
        for text_index in 0..self.schema.layout.list_fields(FieldType::Text).len() {
            let (text, values) = rows.get_texts(text_index);
            state.distinct_keys.clear();
            for (key, value) in keys.iter().zip(values).filter(|(_, value)| !value.is_empty()) {
                let key = if is_ungrouped { Span::default() } else { *key };
                push_distinct_key(text_index, (key_text, key), (text, *value), &mut state.distinct_keys);
            }
            state.tables.distinct.update(state.distinct_keys.text(), state.distinct_keys.spans(), |_, ()| ())?;
        }
        Ok(())
    }
}

fn define_table(keys: &[Field], aggregates: &Aggregates, options: &Options) -> TableDefinition {
    let list_names = |fields: &[Field]| fields.iter().map(|field| field.name().to_owned()).collect();
    TableDefinition {
        field_names: list_names(&aggregates.fields),
        calls: aggregates.calls.clone(),
        numbers: options.numbers,
        times: options.times.clone(),
        ..TableDefinition::new(KeyColumns::Fields(list_names(keys)))
    }
}

fn list_bucket_scales(fields: &Fields) -> Vec<Option<BucketScale>> {
    fields.columns().keys.iter().map(|key| fields.find_bucket_scale(key)).collect()
}

impl Sink for AggregateSink {
    type State = AggregateState;
    type Output = Aggregated;

    fn start(&self, worker: &Worker<'_>) -> AggregateState {
        let shared = worker.get_shared(|| SharedGroupTables::new(&self.schema, &worker.into(), worker.count));
        let (numbers, repeated_group, distinct_keys) = Default::default();
        AggregateState { tables: shared.create_tables(), numbers, repeated_group, distinct_keys }
    }

    fn update(&self, state: &mut AggregateState, rows: &Rows<'_>) -> Result<()> {
        let AggregateState { tables: GroupTables { groups: table, .. }, numbers, repeated_group, .. } = state;
        let layout = &self.schema.layout;
        let (text, keys) = rows.keys();
        if self.schema.is_ungrouped() {
            let add_rows = |_, row_count: &mut u64| *row_count += rows.count() as u64;
            table.update_summaries(b"", &[Span::default()], add_rows, |summaries, _, groups| {
                repeated_group.clear();
                repeated_group.resize(rows.count(), groups[0]);
                layout.update(summaries, rows, 0, repeated_group, numbers);
            })?;
        } else if let Some(runs) = rows.plan.has_repeated_cells.then(|| find_row_runs(&[keys])).flatten() {
            let add_rows = |run: usize, row_count: &mut u64| *row_count += runs[run].len() as u64;
            table.update_summaries(
                text,
                &gather_first_spans(keys, &runs),
                add_rows,
                |summaries, first_run, groups| {
                    expand_runs(groups, &runs[first_run..], repeated_group);
                    layout.update(summaries, rows, runs[first_run].start, repeated_group, numbers);
                },
            )?;
        } else {
            table.update_summaries(
                text,
                keys,
                |_, row_count| *row_count += 1,
                |summaries, first_row, groups| {
                    layout.update(summaries, rows, first_row, groups, numbers);
                },
            )?;
        }
        self.update_distinct(state, rows)
    }

    fn merge(&self, states: Vec<AggregateState>) -> Result<Aggregated> {
        Aggregated::merge(Arc::clone(&self.schema), states.into_iter().map(|state| state.tables).collect())
    }

    fn get_emitted_size(&self, state: &AggregateState) -> u64 {
        state.tables.groups.size() + state.tables.distinct.size()
    }
}
