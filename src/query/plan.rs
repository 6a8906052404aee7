//! Assigns a column of the column batch to each field that a query reads.

use std::collections::HashMap;

use super::options::Options;
use super::step::{Bucket, Operator, Step, normalize_field_name};
use super::values::ValueSyntax;
use crate::Result;
use crate::format::{Field, Projection, Syntax};

/// The fields that a sink receives, by type. A field may be in several lists.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    /// The fields that are joined into one key for each row.
    pub keys: Vec<Field>,
    /// The fields that are parsed as numbers.
    pub numbers: Vec<Field>,
    /// The fields that are parsed as times.
    pub times: Vec<Field>,
    /// The fields that are passed as text.
    pub texts: Vec<Field>,
}

/// A query's fields and options, validated. It is shared by the readers of a run.
#[derive(Debug)]
pub(super) struct Plan {
    pub(super) columns: Columns,
    pub(super) options: Options,
    pub(super) syntax: ValueSyntax,
    pub(super) projection: Projection,
    /// The projection's indexes of the fields in each list of `columns`, and of the field of each step.
    pub(super) key_indexes: Vec<usize>,
    pub(super) number_indexes: Vec<usize>,
    pub(super) time_indexes: Vec<usize>,
    pub(super) text_indexes: Vec<usize>,
    step_indexes: Vec<usize>,
    /// The indexes of the fields that a step replaces by numbers or times in canonical form.
    pub(super) generated_indexes: Vec<usize>,
    /// The indexes in `options.steps.buckets`, by the normalized name of each bucket's field.
    bucket_indexes: HashMap<String, Vec<usize>>,
    /// Whether one cell or record may be in many rows, as it is beside a list.
    pub(super) has_repeated_cells: bool,
}

impl Plan {
    pub(super) fn new(columns: Columns, mut options: Options) -> Result<Plan> {
        let mut projected: Vec<Field> = Vec::new();
        let mut project = |field: &Field| {
            projected.push(field.clone());
            projected.len() - 1
        };
        let [key_indexes, number_indexes, time_indexes, text_indexes] =
            [&columns.keys, &columns.numbers, &columns.times, &columns.texts]
                .map(|fields| fields.iter().map(&mut project).collect());
        let step_indexes: Vec<usize> = options.steps.iter().map(|step| project(step.get_field())).collect();
        let is_generated = |(step, _): &(&dyn Step, &usize)| step.generates_values();
        let generated_indexes =
            options.steps.iter().zip(&step_indexes).filter(is_generated).map(|(_, index)| *index).collect();
        let mut bucket_indexes = HashMap::<_, Vec<_>>::new();
        for (index, bucket) in options.steps.buckets.iter().enumerate() {
            bucket_indexes.entry(normalize_field_name(bucket.get_field())).or_default().push(index);
        }
        options.steps.check_lists(&projected)?;
        let has_repeated_cells = matches!(options.format.syntax, Syntax::Patterns(_))
            || !options.steps.splits.is_empty()
            || projected.iter().any(|field| field.name().contains("[]"));
        if projected.is_empty() {
            // Under patterns, a record without a match has no row.
            projected = Projection::list_pattern_fields(&options.format)?;
        }
        options.format.decimal_comma = options.numbers.decimal_comma;
        let plan = Plan {
            syntax: ValueSyntax { numbers: options.numbers, times: options.times.clone() },
            projection: Projection::new(projected, options.format.clone())?,
            columns,
            options,
            key_indexes,
            number_indexes,
            time_indexes,
            text_indexes,
            step_indexes,
            generated_indexes,
            bucket_indexes,
            has_repeated_cells,
        };
        plan.create_operators()?;
        Ok(plan)
    }

    /// Returns the last bucket that applies to `field`.
    pub(super) fn find_bucket(&self, field: &Field) -> Option<&Bucket> {
        let indexes = self.bucket_indexes.get(&normalize_field_name(field))?;
        indexes.iter().map(|&index| &self.options.steps.buckets[index]).rfind(|bucket| bucket.applies_to(field))
    }

    /// Creates one worker's operator for each step, in order.
    pub(super) fn create_operators(&self) -> Result<Vec<Box<dyn Operator>>> {
        let steps = self.options.steps.iter().zip(&self.step_indexes);
        steps.map(|(step, &field_index)| step.create_operator(field_index, &self.syntax)).collect()
    }
}
