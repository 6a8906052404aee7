//! The public entry point of the record pipeline.

use std::sync::Arc;

use super::options::Options;
use super::plan::{Columns, Plan};
use super::reader::Reader;
use super::shard_check::{check_any_good_record, check_fields_seen};
use super::step::BucketScale;
use super::summary::ReadSummary;
use crate::format::{Field, FormatOptions, Projection};
use crate::input::{Head, Layout};
use crate::{Engine, Input, Result};

/// The fields that a job reads, with their types and [`Options`].
#[derive(Clone, Debug)]
pub struct Fields {
    plan: Arc<Plan>,
}

impl Fields {
    /// Reads `keys` and `numbers`. With neither, the key is the groups of the patterns, or else the whole record.
    pub fn new(mut keys: Vec<Field>, numbers: Vec<Field>, options: Options) -> Result<Fields> {
        if keys.is_empty() && numbers.is_empty() {
            keys = Projection::list_pattern_fields(&options.format)?;
        }
        Fields::with_columns(Columns { keys, numbers, ..Columns::default() }, options)
    }

    /// Reads fields of any type. With no key fields, the key is the whole record.
    pub fn with_columns(columns: Columns, options: Options) -> Result<Fields> {
        Ok(Fields { plan: Arc::new(Plan::new(columns, options)?) })
    }

    /// The fields that the rows have.
    pub fn columns(&self) -> &Columns {
        &self.plan.columns
    }

    /// The options that the fields are read with.
    pub fn options(&self) -> &Options {
        &self.plan.options
    }

    /// The scale of the buckets that `field` is rounded down to, if it is.
    pub fn find_bucket_scale(&self, field: &Field) -> Option<BucketScale> {
        Some(self.plan.find_bucket(field)?.build_scale(&self.plan.options.times))
    }

    /// A canonical description of the fields and of every option that affects the rows. Results can be merged only if
    /// their descriptions are equal.
    pub fn describe(&self) -> String {
        let Plan { columns: Columns { keys, numbers, times, texts }, options, .. } = &*self.plan;
        let mut parts = Vec::new();
        for (role, fields) in [("key", keys), ("number", numbers), ("time", times), ("text", texts)] {
            parts.extend(fields.iter().map(|field| format!("{role} {field}")));
        }
        parts.extend(options.matching.iter().map(|pattern| format!("match {pattern}")));
        parts.extend(options.excluding.iter().map(|pattern| format!("exclude {pattern}")));
        parts.extend(options.steps.iter().map(|step| step.describe()));
        parts.extend(options.times.pattern().map(|pattern| format!("time format {pattern}")));
        parts.push(format!("time zone {}", options.times.format_zone()));
        let switches = [
            ("decimal comma", options.numbers.decimal_comma),
            ("thousands", options.numbers.thousands),
            ("lowercase", options.lowercase),
            ("once per record", options.once_per_record),
            ("skip bad", options.skip_bad),
        ];
        parts.extend(switches.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.to_owned()));
        parts.push(format!("{:?}", FormatOptions { partial: false, ..options.format.clone() }));
        parts.join(", ")
    }

    /// Resolves the fields against one file, for [`Job::layout`](crate::Job::layout). Fails if it cannot have them.
    pub fn layout(&self, head: &mut dyn Head) -> Result<Layout> {
        self.plan.projection.layout(head)
    }

    /// Fails if no record of any shard of `input` has one of the fields, which a [`partial`](crate::fields::FormatOptions::partial)
    /// run cannot know. It reads only until each field has occurred, and does not read a pipe.
    pub fn check_all_shards(&self, engine: &Engine, input: &Input) -> Result<()> {
        check_fields_seen(engine, input, &self.plan)
    }

    /// Fails if every record of every shard of `input` is bad, which is possible if a run reports
    /// [`has_only_bad_records`](ReadSummary::has_only_bad_records). It reads only up to a good one, and does not read a pipe.
    pub fn check_any_good_record(&self, engine: &Engine, input: &Input) -> Result<()> {
        check_any_good_record(engine, input, &self.plan)
    }

    /// Creates a reader for one worker and one run.
    pub fn reader(&self) -> Reader {
        Reader::new(Arc::clone(&self.plan))
    }

    /// Totals what the workers' readers skipped. Fails if every record was bad, or if none had one of the fields.
    pub fn finish(&self, readers: impl IntoIterator<Item = Reader>) -> Result<ReadSummary> {
        Reader::summarize(&self.plan, readers.into_iter().collect())
    }
}
