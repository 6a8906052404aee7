//! The options of the record pipeline, which every job on fields takes.

use std::str::FromStr;

use forseti::fields::{Field, Fields, Options, Pattern, ReadSummary};
use forseti::query::{Bucket, Condition, Length, Split, Substitution, TimeSyntax};
use forseti::{Engine, Error, Input, Result};

use super::format::RecordFormatArgs;
use super::values::get_single;
use crate::message;
use crate::session::Session;

#[derive(clap::Args, Debug)]
pub struct FieldArgs {
    #[command(flatten)]
    format: Option<RecordFormatArgs>,
    #[command(flatten)]
    steps: Option<StepArgs>,
    #[command(flatten)]
    values: ValueArgs,
}

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Steps (applied in this order; each may be repeated)")]
struct StepArgs {
    /// Keep the records that match; with several, those that match any
    #[arg(long = "match", value_name = "REGEX", allow_hyphen_values = true)]
    matching: Vec<Pattern>,
    /// Drop the records that match
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    exclude: Vec<Pattern>,
    /// Make a row for each element of a list, as in 'genres=|'
    #[arg(long, value_name = "FIELD=SEP", value_parser = parse_step::<Split>)]
    split: Vec<Split>,
    /// Replace every match in a field; TEXT may contain $1 or ${name}
    #[arg(long, num_args = 3, value_names = ["FIELD", "REGEX", "TEXT"], allow_hyphen_values = true)]
    sub: Vec<String>,
    /// Replace a field by its length; UNIT is chars, words or bytes
    #[arg(long, value_name = "FIELD=UNIT", value_parser = parse_step::<Length>)]
    length: Vec<Length>,
    /// Keep the rows that pass a test such as 'status>=500'; the operators are = != < <= > >= and, for a regex, ~ !~
    #[arg(long = "where", value_name = "TEST", value_parser = parse_step::<Condition>)]
    conditions: Vec<Condition>,
    /// Round a time or a number down, as in time=1h or ms=0.25; the units are s m h d w mo y
    #[arg(long, value_name = "FIELD=WIDTH", value_parser = parse_step::<Bucket>)]
    bucket: Vec<Bucket>,
}

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Values")]
struct ValueArgs {
    /// Read a comma as the decimal point and a point as digit grouping, as in 2.547,35
    #[arg(long)]
    decimal_comma: bool,
    /// Read 1,234 as 1234; with --decimal-comma, read 1.234 as 1234
    #[arg(long)]
    thousands: bool,
    /// A strptime pattern for times that are not ISO 8601, web log or Unix times, such as '%m/%d/%Y %H:%M'
    #[arg(long, value_name = "PATTERN")]
    time_format: Vec<String>,
    /// The zone of times without an offset, of day boundaries and of output, such as Europe/Oslo or +02:00
    #[arg(long, value_name = "ZONE", default_value = "UTC", allow_hyphen_values = true)]
    time_zone: String,
    /// Skip bad records, and report how many there were
    #[arg(long)]
    skip_bad: bool,
}

impl FieldArgs {
    /// Whether any option that names a format or a step was given.
    pub fn has_format_or_step(&self) -> bool {
        self.format.is_some() || self.steps.is_some()
    }

    /// Converts the flags to options for reading `input`.
    pub fn build_options(&self, input: &Input) -> Result<Options> {
        let (steps, values) = (self.steps.clone().unwrap_or_default(), &self.values);
        let mut options = Options::default();
        options.format = self.format.clone().unwrap_or_default().build_options(input);
        options.matching = steps.matching;
        options.excluding = steps.exclude;
        options.steps.splits = steps.split;
        for [field, pattern, replacement] in steps.sub.as_chunks().0 {
            let build = || Substitution::new(field.parse()?, pattern.parse()?, replacement);
            let substitution = build().map_err(|error| Error::setting(format_args!("--sub {field}: {error}")))?;
            options.steps.substitutions.push(substitution);
        }
        options.steps.lengths = steps.length;
        options.steps.conditions = steps.conditions;
        options.steps.buckets = steps.bucket;
        options.numbers.decimal_comma = values.decimal_comma;
        options.numbers.thousands = values.thousands;
        options.times = TimeSyntax::default().with_zone(&values.time_zone)?;
        if let Some(pattern) = get_single(&values.time_format, "--time-format")? {
            options.times = options.times.with_pattern(pattern)?;
        }
        options.skip_bad = values.skip_bad;
        Ok(options)
    }
}

fn parse_step<S: FromStr<Err = Error>>(text: &str) -> Result<S, String> {
    text.parse().map_err(|error| message::format_error(&error))
}

/// Parses the comma-separated lists of a repeatable option.
pub fn parse_field_lists(lists: &[String]) -> Result<Vec<Field>> {
    Ok(lists.iter().map(|list| Field::list(list)).collect::<Result<Vec<_>>>()?.concat())
}

/// Under `--shard`, fails if no shard of `input` has one of `fields`.
pub fn check_shards(fields: &Fields, input: &Input) -> Result<()> {
    // The session's engine would record this check in its reports.
    if fields.options().format.partial { fields.check_all_shards(Engine::global(), input) } else { Ok(()) }
}

/// Reports on standard error what the result leaves out. Under `--shard`, fails if every record of every shard is bad.
pub fn report_summary(session: &Session, fields: &Fields, input: &Input, summary: &ReadSummary) -> Result<()> {
    if summary.has_only_bad_records {
        fields.check_any_good_record(Engine::global(), input)?;
    }
    summary.list_notes().iter().for_each(|note| session.print_note(note));
    Ok(())
}
