//! One worker's parser.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::column_batch::{Column, ColumnBatch, ListDepth};
use super::field::Field;
use super::header::{build_total_row_rule, is_total_row};
use super::lines::{is_end_padding, strip_byte_order_mark};
use super::options::TotalRow;
use super::plan::FilePlan;
use super::splitter::{LineBuffers, Splitter};
use crate::scan::Span;
use crate::{Batch, Error, Result};

/// What a parser has observed of one field.
#[derive(Clone, Debug, Default)]
pub(super) struct FieldUsage {
    /// Whether a record or a header had the field.
    pub(super) is_seen: bool,
    pub(super) list_depth: ListDepth,
    /// What the user may have meant, if no record has it.
    pub(super) suggestions: BTreeSet<String>,
}

/// Parses one worker's batches.
#[derive(Debug)]
pub(crate) struct Parser {
    fields: Arc<[Field]>,
    total_row: TotalRow,
    /// The index of the current file, and its splitter.
    current_file: Option<(usize, Splitter)>,
    line_buffers: LineBuffers,
    pub(super) rows: ColumnBatch,
    pub(super) usage: Vec<FieldUsage>,
    pub(super) skipped_total_count: u64,
}

impl Parser {
    pub(super) fn new(fields: Arc<[Field]>, total_row: TotalRow) -> Parser {
        Parser {
            total_row,
            current_file: None,
            line_buffers: LineBuffers::default(),
            rows: ColumnBatch::new(fields.len()),
            usage: vec![FieldUsage::default(); fields.len()],
            skipped_total_count: 0,
            fields,
        }
    }

    /// Calls `sink(input, rows)` for each column batch of `batch`, in order. `input` runs to the end of the batch.
    ///
    /// The sink may modify `rows` freely, except for `canonical` and the number of columns.
    pub(crate) fn parse(
        &mut self,
        batch: &Batch<'_>,
        mut sink: impl FnMut(&[u8], &mut ColumnBatch) -> Result<()>,
    ) -> Result<()> {
        let plan = batch.get_layout_value().expect("the layout comes from `Projection::layout`");
        self.parse_text(batch.file(), plan, batch.bytes(), batch.ends_file(), &mut sink)
    }

    /// Parses `text`, which is whole records of the file with index `file_index`.
    pub(super) fn parse_text(
        &mut self,
        file_index: usize,
        plan: &FilePlan,
        text: &[u8],
        has_last_record: bool,
        sink: &mut dyn FnMut(&[u8], &mut ColumnBatch) -> Result<()>,
    ) -> Result<()> {
        if self.current_file.as_ref().is_none_or(|(current_index, _)| *current_index != file_index) {
            self.start_file(plan);
            self.current_file = Some((file_index, plan.splitter.clone()));
        }
        let total_row =
            if has_last_record && self.total_row != TotalRow::Keep { find_total_row(plan, text) } else { None };
        let end = total_row.map_or_else(|| measure_without_end_padding(text), |record| record.start as usize);

        let Parser { current_file: Some((_, splitter)), line_buffers, rows, .. } = self else { unreachable!() };
        let mut offset = 0;
        while offset < end {
            let input = &text[offset..];
            rows.offset = offset;
            offset += splitter.split(&text[offset..end], line_buffers, rows, &mut |rows| sink(input, rows))?;
            rows.has_records |= !rows.records.is_empty();
            sink(input, rows)?;
        }

        let Some(record) = total_row else { return Ok(()) };
        if self.total_row == TotalRow::Skip {
            self.skipped_total_count += 1;
            return Ok(());
        }
        rows.reset();
        rows.clear_rows();
        rows.offset = 0;
        let error = Error::input("the last row looks like a total of the others");
        rows.malformed.push((record, error.with_hint("specify `total_row` skip or `total_row` keep")));
        sink(text, rows)
    }

    /// Whether each field has occurred in a record or a header.
    pub(crate) fn has_seen_all_fields(&mut self) -> bool {
        self.collect_usage();
        self.usage.iter().all(|usage| usage.is_seen)
    }

    /// Copies what the columns have observed in the current file to `usage`.
    pub(super) fn collect_usage(&mut self) {
        for (usage, &column_index) in self.usage.iter_mut().zip(&self.rows.canonical) {
            let Column { is_seen, list_depth, suggestions, .. } = &self.rows.columns[column_index];
            usage.is_seen |= is_seen;
            usage.list_depth = usage.list_depth.max(*list_depth);
            usage.suggestions.extend(suggestions.iter().cloned());
        }
    }

    fn start_file(&mut self, plan: &FilePlan) {
        self.collect_usage();
        self.rows.clear_rows();
        self.rows.canonical.clone_from(&plan.canonical);
        for column in &mut self.rows.columns {
            (column.is_seen, column.list_depth) = Default::default();
            column.suggestions.clear();
        }
        let Some(header) = &plan.header else { return };
        for (field, usage) in self.fields.iter().zip(&mut self.usage) {
            // A column of the header exists even if every row is shorter.
            usage.is_seen |= field.get_index().is_none_or(|index| index < header.get_width());
            if !usage.is_seen && !header.find_columns(field.name()).is_empty() {
                usage.suggestions.insert(format!("for the column of that name, write '\"{}\"'", field.name().trim()));
            }
        }
    }
}

/// Returns the last record of `text` if it is a row of totals under a header.
fn find_total_row(plan: &FilePlan, text: &[u8]) -> Option<Span> {
    plan.header.as_ref()?;
    let record = Span::from(build_total_row_rule(plan.dialect).find_candidate(plan.get_records(), text)?);
    is_total_row(strip_byte_order_mark(text, record).of(text), plan.dialect).then_some(record)
}

/// Returns the length of `text` without an unterminated last line of Ctrl-Z or NUL bytes.
fn measure_without_end_padding(text: &[u8]) -> usize {
    let len = text.iter().rposition(|&byte| !is_end_padding(&[byte])).map_or(0, |index| index + 1);
    if matches!(text[..len], [] | [.., b'\n' | b'\r']) { len } else { text.len() }
}
