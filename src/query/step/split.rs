//! The step that makes a row for each element of a list within a field.

use std::str::FromStr;

use memchr::memmem::Finder;

use super::assignment::{is_same_field, parse_assignment};
use super::operator::{Downstream, Operator, Step, StepBatch, StepOutput};
use crate::format::{Column, ColumnBatch, Field};
use crate::query::values::ValueSyntax;
use crate::scan::Span;
use crate::{Error, Result};

/// The number of rows at which a batch is passed on, at the next record boundary.
const BATCH_ROW_COUNT: usize = 1024;
/// A record with more rows is passed on in parts of this size, which bounds memory.
const MAX_RECORD_ROW_COUNT: usize = 1 << 16;
/// The limit on the splits of one query, each of which has its own copy of every column.
const MAX_SPLIT_COUNT: usize = 32;

/// Makes a row for each element of a field, and none if it is empty or absent. It is parsed from `FIELD=SEPARATOR`,
/// where `\t` and `\n` stand for a tab and a line feed.
#[derive(Clone, Debug)]
pub struct Split {
    field: Field,
    separator: String,
    /// Whether an empty or absent field makes one row.
    pub(in crate::query) retains_empty_lists: bool,
}

impl FromStr for Split {
    type Err = Error;

    fn from_str(text: &str) -> Result<Split> {
        let (field, separator) = parse_assignment(text, "FIELD=SEPARATOR, such as 'genres=|'")?;
        Ok(Split { field, separator: separator.replace(r"\t", "\t").replace(r"\n", "\n"), retains_empty_lists: false })
    }
}

/// Fails unless `splits` are few and all of one field, and that field lies inside every `[]` of the paths in `fields`.
pub(super) fn check_related(splits: &[Split], fields: &[Field]) -> Result<()> {
    let Some(Split { field: split_field, .. }) = splits.first() else { return Ok(()) };
    if splits.len() > MAX_SPLIT_COUNT {
        return Err(Error::setting(format_args!("expected at most {MAX_SPLIT_COUNT} splits, got {}", splits.len())));
    }
    let is_unrelated_path = |field: &&Field| {
        let list_path = field.name().rfind("[]").map(|offset| &field.name()[..offset + 2]);
        list_path.is_some_and(|path| path.starts_with('.') && !split_field.name().starts_with(path))
    };
    let other_split = splits.iter().map(|split| &split.field).find(|field| !is_same_field(field, split_field));
    match other_split.or_else(|| fields.iter().find(is_unrelated_path)) {
        Some(other) => Err(Error::setting(format_args!(
            "{split_field} and {other} are unrelated lists; a query can make rows from only one list"
        ))),
        None => Ok(()),
    }
}

impl Step for Split {
    fn get_field(&self) -> &Field {
        &self.field
    }

    fn describe(&self) -> String {
        format!("split {}={:?}", self.field, self.separator)
    }

    fn create_operator(&self, field_index: usize, _syntax: &ValueSyntax) -> Result<Box<dyn Operator>> {
        let separator = Finder::new(&self.separator).into_owned();
        Ok(Box::new(SplitOperator {
            field_index,
            separator,
            retains_empty_lists: self.retains_empty_lists,
            pending: PendingRows::default(),
        }))
    }
}

#[derive(Debug)]
struct SplitOperator {
    field_index: usize,
    separator: Finder<'static>,
    retains_empty_lists: bool,
    pending: PendingRows,
}

impl Operator for SplitOperator {
    fn apply(&mut self, rows: &mut StepBatch<'_>, downstream: &mut Downstream<'_>) -> Result<StepOutput> {
        let SplitOperator { field_index, separator, retains_empty_lists, pending } = self;
        let (text, spans) = rows.get_cells(*field_index);
        let records = &rows.cells.records;
        let mut record_row_count = 0;
        for (row, span) in spans.iter().enumerate() {
            if row > 0 && records[row] != records[row - 1] {
                record_row_count = 0;
                if pending.elements.len() >= BATCH_ROW_COUNT {
                    pending.flush(rows, *field_index, None, downstream)?;
                }
            }
            let mut start = span.start as usize;
            let last_end = (*retains_empty_lists || !span.is_empty()).then_some(span.len());
            let ends = separator.find_iter(span.of(text)).chain(last_end);
            for end in ends.map(|offset| span.start as usize + offset) {
                if record_row_count == MAX_RECORD_ROW_COUNT {
                    record_row_count = 0;
                    pending.flush(rows, *field_index, Some(records[row]), downstream)?;
                }
                pending.source_rows.push(row);
                pending.elements.push(Column::mark_present(Span::new(start, end)));
                start = end + separator.needle().len();
                record_row_count += 1;
            }
        }
        pending.flush(rows, *field_index, rows.incomplete_record, downstream)?;
        Ok(StepOutput::PassedOn)
    }
}

/// The rows that have been made and not yet passed on.
#[derive(Debug, Default)]
struct PendingRows {
    /// For each row, the index of the row that it was made from, and its element.
    source_rows: Vec<usize>,
    elements: Vec<Span>,
    output: ColumnBatch,
}

impl PendingRows {
    fn flush(
        &mut self,
        source: &StepBatch<'_>,
        field_index: usize,
        incomplete_record: Option<Span>,
        downstream: &mut Downstream<'_>,
    ) -> Result<()> {
        let PendingRows { source_rows, elements, output } = self;
        let gather = |from: &[Span], to: &mut Vec<Span>| {
            to.clear();
            to.extend(source_rows.iter().map(|&row| from[row]));
        };
        output.offset = source.cells.offset;
        output.canonical.clone_from(&source.cells.canonical);
        output.columns.resize_with(source.cells.columns.len(), Column::default);
        gather(&source.cells.records, &mut output.records);
        for (index, (column, source_column)) in output.columns.iter_mut().zip(&source.cells.columns).enumerate() {
            if index == output.canonical[field_index] {
                column.spans.clone_from(elements);
            } else if index == output.canonical[index] {
                gather(&source_column.spans, &mut column.spans);
            }
            copy_referenced_text(&source_column.buffer, column);
        }
        source_rows.clear();
        elements.clear();
        downstream(&mut StepBatch { input: source.input, cells: output, errors: Vec::new(), incomplete_record })
    }
}

/// Gives `column`, whose spans index `source_buffer`, a buffer of its own with the range that they cover.
fn copy_referenced_text(source_buffer: &[u8], column: &mut Column) {
    column.buffer.clear();
    let filled_spans = || column.spans.iter().filter(|span| !span.is_empty());
    if source_buffer.is_empty() {
        return;
    }
    let start = filled_spans().map(|span| span.start).min().unwrap_or(0);
    let end = filled_spans().map(|span| span.end).max().unwrap_or(0);
    // One byte of padding keeps every cell from ending at offset 0, which marks an absent one.
    column.buffer.push(b' ');
    column.buffer.extend_from_slice(Span { start, end }.of(source_buffer));
    for span in column.spans.iter_mut().filter(|span| **span != Column::ABSENT) {
        let offset = span.start.clamp(start, end) - start + 1;
        *span = Span { start: offset, end: offset + span.len() as u32 };
    }
}
