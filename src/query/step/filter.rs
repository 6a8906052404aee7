//! The step that keeps the rows for which a [`Condition`] holds.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use jiff::Timestamp;

use super::condition::{Comparison, Condition, Relation};
use super::operator::{Downstream, Operator, Step, StepBatch, StepOutput};
use crate::format::{Field, Pattern};
use crate::query::time::is_past_max_time;
use crate::query::values::read_numbers;
use crate::query::values::{Threshold, ValueSyntax};
use crate::scan::Numbers;
use crate::{Error, Result};

/// A condition's relation and value, with the value parsed.
#[derive(Debug)]
enum Predicate {
    TextEqual {
        text: Vec<u8>,
        is_negated: bool,
    },
    NumberEqual {
        number: Threshold,
        text: Vec<u8>,
        is_negated: bool,
    },
    Matches {
        pattern: Box<Pattern>,
        is_negated: bool,
    },
    TextOrder(Comparison, Vec<u8>),
    NumberOrder(Comparison, Threshold),
    /// Every instant in the range compares as equal.
    TimeOrder(Comparison, RangeInclusive<Timestamp>),
}

impl Step for Condition {
    fn get_field(&self) -> &Field {
        &self.field
    }

    fn describe(&self) -> String {
        format!("where {self}")
    }

    fn create_operator(&self, field_index: usize, syntax: &ValueSyntax) -> Result<Box<dyn Operator>> {
        let predicate = build_predicate(self, syntax).map_err(|error| {
            let hint = error.hint().unwrap_or("after ~, `where` takes a regex");
            Error::setting(format_args!("invalid test '{self}': {error}")).with_hint(hint)
        })?;
        Ok(Box::new(FilterOperator {
            field: self.field.clone(),
            field_index,
            predicate,
            syntax: syntax.clone(),
            numbers: Numbers::default(),
            selection: Vec::new(),
        }))
    }
}

fn build_predicate(condition: &Condition, syntax: &ValueSyntax) -> Result<Predicate> {
    let Condition { relation, value, is_quoted, .. } = condition;
    let number = syntax.parse_constant(value).filter(|_| !is_quoted).map(Threshold::new);
    Ok(match (*relation, number) {
        (Relation::Matches { is_negated }, _) => Predicate::Matches { pattern: Box::new(value.parse()?), is_negated },
        (Relation::Equal { is_negated }, Some(number)) => {
            Predicate::NumberEqual { number, text: value.clone().into(), is_negated }
        }
        (Relation::Equal { is_negated }, None) => Predicate::TextEqual { text: value.clone().into(), is_negated },
        (Relation::Order(comparison), Some(number)) => Predicate::NumberOrder(comparison, number),
        (Relation::Order(comparison), None) if *is_quoted => Predicate::TextOrder(comparison, value.clone().into()),
        (Relation::Order(comparison), None) => {
            let range = syntax.times.parse_iso_range(value.as_bytes()).ok_or_else(|| {
                Error::setting(format_args!("{value:?} is not a number or an ISO 8601 time")).with_hint(
                    "`where` compares with a number such as 500, a time such as 2024-03-01T09:40, or text in double \
                     quotes; `sub` can remove a unit from the field",
                )
            })?;
            Predicate::TimeOrder(comparison, range)
        }
    })
}

#[derive(Debug)]
struct FilterOperator {
    field: Field,
    field_index: usize,
    predicate: Predicate,
    syntax: ValueSyntax,
    numbers: Numbers,
    selection: Vec<u32>,
}

impl Operator for FilterOperator {
    /// A row whose cell is invalid stays selected, with an error, since a later condition may still drop it.
    fn apply(&mut self, rows: &mut StepBatch<'_>, _: &mut Downstream<'_>) -> Result<StepOutput> {
        let FilterOperator { field, field_index, predicate, syntax, numbers, selection } = self;
        let column = rows.cells.get_column(*field_index);
        let (input, spans, errors) = (column.get_text(rows.input), &column.spans, &mut rows.errors);
        let get_cell = |row: usize| spans[row].of(input);
        selection.resize(spans.len(), 0);
        match predicate {
            Predicate::TextEqual { text, is_negated } => {
                select_if(selection, |row| (get_cell(row) == text) != *is_negated)
            }
            Predicate::Matches { pattern, is_negated } => {
                // A cell beside a list repeats for each element, and is searched once.
                let mut is_match = false;
                select_if(selection, |row| {
                    if row == 0 || spans[row] != spans[row - 1] {
                        is_match = pattern.is_match(get_cell(row));
                    }
                    is_match != *is_negated
                });
            }
            Predicate::NumberEqual { number, text, is_negated } => {
                numbers.read(input, spans, syntax.numbers, |_| ());
                select_if(selection, |row| {
                    number.compare(numbers.get(row)).map_or_else(|| get_cell(row) == text, Ordering::is_eq)
                        != *is_negated
                });
            }
            Predicate::TextOrder(comparison, text) => {
                select_if(selection, |row| !spans[row].is_empty() && comparison.accepts(get_cell(row).cmp(text)));
            }
            Predicate::NumberOrder(comparison, number) => {
                let first_error = errors.len();
                read_numbers(numbers, field, (input, spans), syntax.numbers, |row, error| errors.push((row, error)));
                let is_invalid = |row: usize| errors[first_error..].binary_search_by_key(&row, |error| error.0).is_ok();
                select_if(selection, |row| match number.compare(numbers.get(row)) {
                    Some(ordering) => comparison.accepts(ordering),
                    None => is_invalid(row),
                });
            }
            Predicate::TimeOrder(comparison, range) => {
                select_if(selection, |row| match syntax.parse_time(field, get_cell(row)) {
                    Ok(time) => {
                        time.is_some_and(|time| comparison.accepts(time.cmp(&time.clamp(*range.start(), *range.end()))))
                    }
                    Err(_) if is_past_max_time(get_cell(row)) => comparison.accepts(Ordering::Greater),
                    Err(error) => {
                        errors.push((row, error));
                        true
                    }
                });
            }
        }
        rows.select(selection);
        Ok(StepOutput::InPlace)
    }
}

/// Reduces `selection`, which has an element per row, to the indexes of the rows that satisfy `predicate`.
/// It does not branch on the result, which is unpredictable.
#[inline]
fn select_if(selection: &mut Vec<u32>, mut predicate: impl FnMut(usize) -> bool) {
    let mut selected_count = 0;
    for row in 0..selection.len() {
        selection[selected_count] = row as u32;
        selected_count += usize::from(predicate(row));
    }
    selection.truncate(selected_count);
}
