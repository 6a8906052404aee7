//! One worker's instance of the record pipeline.

use std::sync::Arc;

use super::bad_records::BadRecords;
use super::plan::Plan;
use super::row_builder::RowBuilder;
use super::rows::Rows;
use super::step::{Operator, StepBatch, run_operators};
use super::summary::ReadSummary;
use crate::format::Pattern;
use crate::format::{ColumnBatch, Parser};
use crate::scan::Span;
use crate::{Batch, Error, Result};

/// Reads [`Fields`](crate::fields::Fields) from one worker's batches.
#[derive(Debug)]
pub struct Reader {
    parser: Parser,
    record_filter: RecordFilter,
    operators: Vec<Box<dyn Operator>>,
    row_builder: RowBuilder,
    bad_records: BadRecords,
    /// The offset in its batch of the record whose rows are being passed on in several parts, if there is one.
    divided_record: Option<usize>,
}

impl Reader {
    pub(super) fn new(plan: Arc<Plan>) -> Reader {
        let options = &plan.options;
        Reader {
            parser: plan.projection.create_parser(),
            record_filter: RecordFilter { matching: options.matching.clone(), excluding: options.excluding.clone() },
            operators: plan.create_operators().expect("`Plan::new` has validated the steps"),
            bad_records: BadRecords::new(options.skip_bad),
            row_builder: RowBuilder::new(plan),
            divided_record: None,
        }
    }

    /// Calls `sink` with the batch's rows in order. Fails at the first bad record, unless those are skipped.
    ///
    /// The batch's layout must come from [`Fields::layout`](crate::fields::Fields::layout).
    pub fn read(&mut self, batch: &Batch<'_>, mut sink: impl FnMut(&Rows<'_>) -> Result<()>) -> Result<()> {
        let Reader { parser, record_filter, operators, row_builder, bad_records, divided_record } = self;
        *divided_record = None;
        parser.parse(batch, |input, cells| {
            record_filter.apply(input, cells);
            let malformed = std::mem::take(&mut cells.malformed);
            let format_error = if malformed.is_empty() { None } else { bad_records.remove(malformed, cells, batch) };
            let fatal_error = cells.fatal.take().map(|(record, error)| locate_error(batch, cells, record, error));
            let (record_count, skipped_count) = (bad_records.count_records(cells), bad_records.count_skipped());

            run_operators(operators, &mut StepBatch::new(input, cells), &mut |rows| {
                let previous = *divided_record;
                let get_offset = |record: &Span| rows.cells.offset + record.start as usize;
                *divided_record = rows.incomplete_record.as_ref().map(get_offset);
                row_builder.parse_values(rows);
                let mut errors = rows.take_errors();
                let mut value_error = None;
                if !errors.is_empty() {
                    let is_divided = |(record, _): &(Span, Error)| {
                        [previous, *divided_record].contains(&Some(rows.cells.offset + record.start as usize))
                    };
                    // Some rows of a divided record may already have reached the sink, so it cannot be skipped.
                    if let Some(index) = errors.iter().position(is_divided).filter(|_| bad_records.is_skipping()) {
                        let (record, error) = errors.swap_remove(index);
                        let error = error.with_hint("a record with this many rows cannot be skipped");
                        return Err(locate_error(batch, rows.cells, record, error));
                    }
                    value_error = bad_records.remove(errors, rows.cells, batch);
                    row_builder.parse_values(rows);
                }
                row_builder.emit_rows(batch, rows, &mut sink)?;
                value_error.map_or(Ok(()), Err)
            })?;

            if bad_records.count_skipped() - skipped_count < record_count || cells.has_empty_list_record {
                bad_records.mark_good_record();
            }
            format_error.or(fatal_error).map_or(Ok(()), Err)
        })
    }

    /// Whether any record so far was not bad.
    pub(super) fn has_good_record(&self) -> bool {
        self.bad_records.has_good_record()
    }

    /// Fails if the `readers` skipped records and had no good one.
    pub(super) fn check_any_good(readers: &[Reader]) -> Result<()> {
        BadRecords::check_any_good(readers.iter().map(|reader| &reader.bad_records))
    }

    pub(super) fn summarize(plan: &Plan, readers: Vec<Reader>) -> Result<ReadSummary> {
        let has_only_bad_records = match Reader::check_any_good(&readers) {
            Err(error) if !plan.options.format.partial => return Err(error),
            result => result.is_err(),
        };
        Ok(ReadSummary {
            bad_record_count: readers.iter().map(|reader| reader.bad_records.count_skipped()).sum(),
            has_only_bad_records,
            keyless_record_count: 0,
            missing_counts: RowBuilder::total_missing_counts(plan, readers.iter().map(|reader| &reader.row_builder)),
            format_notes: plan.projection.finish(readers.into_iter().map(|reader| reader.parser))?,
        })
    }
}

fn locate_error(batch: &Batch<'_>, cells: &ColumnBatch, record: Span, error: Error) -> Error {
    batch.locate_error(cells.offset + record.start as usize, error)
}

/// The patterns that are tested on raw records. A record that they drop cannot be bad.
#[derive(Debug)]
struct RecordFilter {
    matching: Vec<Pattern>,
    excluding: Vec<Pattern>,
}

impl RecordFilter {
    fn apply(&mut self, input: &[u8], cells: &mut ColumnBatch) {
        if self.matching.is_empty() && self.excluding.is_empty() {
            return;
        }
        let mut is_retained = |record: Span| {
            let matches_any =
                |patterns: &mut [Pattern]| patterns.iter_mut().any(|pattern| pattern.is_match(record.of(input)));
            (self.matching.is_empty() || matches_any(&mut self.matching)) && !matches_any(&mut self.excluding)
        };
        cells.retain_records(&mut is_retained);
        cells.malformed.retain(|(record, _)| is_retained(*record));
    }
}
