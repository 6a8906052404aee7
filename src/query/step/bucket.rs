//! The step that rounds a number or a time down to the start of its bucket.

use std::ops::Range;
use std::str::FromStr;

use jiff::Timestamp;

use super::assignment::{is_same_field, parse_assignment};
use super::bucket_scale::{BucketScale, BucketWidth, round_down};
use super::operator::{Downstream, Operator, Step, StepBatch, StepOutput};
use crate::format::{Field, quote_cell};
use crate::query::time::{Period, TimeSyntax};
use crate::query::values::ValueSyntax;
use crate::query::values::read_numbers;
use crate::scan::{Decimal, Numbers};
use crate::{Error, Result};

/// Rounds a field down. It is parsed from `FIELD=WIDTH`, such as `ms=0.25` for numbers or `time=1h` for times.
///
/// The units of time are `s`, `m`, `h`, `d`, `w`, `mo` and `y`. A missing value becomes the empty cell.
#[derive(Clone, Debug)]
pub struct Bucket {
    field: Field,
    scale: BucketScale,
}

impl FromStr for Bucket {
    type Err = Error;

    fn from_str(text: &str) -> Result<Bucket> {
        let (field, width) = parse_assignment(text, "FIELD=WIDTH, such as time=1h or status=100")?;
        Ok(Bucket { field, scale: BucketScale::new(width.trim(), TimeSyntax::default())? })
    }
}

impl Bucket {
    pub(in crate::query) fn applies_to(&self, field: &Field) -> bool {
        is_same_field(&self.field, field)
    }

    pub(in crate::query) fn build_scale(&self, times: &TimeSyntax) -> BucketScale {
        let mut scale = self.scale.clone();
        scale.times = times.without_pattern();
        scale
    }
}

impl Step for Bucket {
    fn get_field(&self) -> &Field {
        &self.field
    }

    fn describe(&self) -> String {
        format!("bucket {}={}", self.field, self.scale)
    }

    fn create_operator(&self, field_index: usize, syntax: &ValueSyntax) -> Result<Box<dyn Operator>> {
        let (field, syntax) = (self.field.clone(), syntax.clone());
        Ok(match self.scale.width.clone() {
            BucketWidth::Number(width) => {
                Box::new(NumberBucketOperator { field, field_index, syntax, width, numbers: Numbers::default() })
            }
            BucketWidth::Time(period) => {
                let cached_range = Timestamp::MIN..Timestamp::MIN;
                Box::new(TimeBucketOperator {
                    field,
                    field_index,
                    syntax,
                    period,
                    cached_range,
                    cached_key: Vec::new(),
                })
            }
        })
    }

    fn generates_values(&self) -> bool {
        true
    }
}

#[derive(Debug)]
struct NumberBucketOperator {
    field: Field,
    field_index: usize,
    syntax: ValueSyntax,
    width: Decimal,
    numbers: Numbers,
}

impl Operator for NumberBucketOperator {
    fn apply(&mut self, rows: &mut StepBatch<'_>, _: &mut Downstream<'_>) -> Result<StepOutput> {
        let column = rows.cells.get_column(self.field_index);
        let (text, syntax) = (column.get_text(rows.input), self.syntax.numbers);
        read_numbers(&mut self.numbers, &self.field, (text, &column.spans), syntax, |row, error| {
            let is_time = self.syntax.times.parse(column.spans[row].of(text)).is_some();
            rows.errors.push((
                row,
                if is_time { error.with_hint("a `bucket` of times needs a unit, as in 1h") } else { error },
            ));
        });
        rows.rewrite(self.field_index, |row, _, output| {
            if let Some(number) = self.numbers.get(row).to_decimal() {
                round_down(number, &self.width).write(None, output);
            }
            Ok(())
        });
        Ok(StepOutput::InPlace)
    }
}

#[derive(Debug)]
struct TimeBucketOperator {
    field: Field,
    field_index: usize,
    syntax: ValueSyntax,
    period: Period,
    /// The instants whose key is `cached_key`. Consecutive records are usually in the same bucket.
    cached_range: Range<Timestamp>,
    cached_key: Vec<u8>,
}

impl Operator for TimeBucketOperator {
    fn apply(&mut self, rows: &mut StepBatch<'_>, _: &mut Downstream<'_>) -> Result<StepOutput> {
        rows.rewrite(self.field_index, |_, cell, output| {
            let Some(time) = self.syntax.parse_time(&self.field, cell)? else { return Ok(()) };
            if !self.cached_range.contains(&time) {
                self.cached_key.clear();
                let range = self.period.write_start(time, &self.syntax.times, &mut self.cached_key);
                self.cached_range = range.clone().unwrap_or(time..time);
                if range.is_none() {
                    let (field, cell) = (self.field.format_label(), quote_cell(cell));
                    return Err(Error::input(format_args!("column {field}: the bucket of {cell} is out of range")));
                }
            }
            output.extend_from_slice(&self.cached_key);
            Ok(())
        });
        Ok(StepOutput::InPlace)
    }
}
