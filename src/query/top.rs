//! The sink that ranks rows by a number, for `select --sort`.

use std::cmp::Ordering;
use std::io::Write;

use super::fields::Fields;
use super::row_printer::RowPrinter;
use super::rows::{Rows, encode_position};
use super::sink::Sink;
use super::values::Threshold;
use crate::input::{Head, Layout};
use crate::scan::Decimal;
use crate::table::{Record, Sorted, Sorter};
use crate::{Error, Result, Worker};

/// Sorts the output of `printer` by the first number field, with ties in input order. Rows without a number are left
/// out. A whole record is ranked once, by its best row.
pub(super) struct TopSink<'a> {
    pub(super) printer: RowPrinter<'a>,
    pub(super) limit: Option<usize>,
    pub(super) is_ascending: bool,
}

pub(super) struct TopState {
    sorter: Sorter,
    /// The best number that the sorter's limit has excluded. A worse one is skipped without being encoded.
    cutoff: Option<Threshold>,
    /// The last row, which a later row of the same whole record may replace.
    pending: Option<Candidate>,
    /// The output for `pending`, or nothing if it cannot be formatted. That is an error only if it is to be printed.
    pending_text: Vec<u8>,
    candidate_count: u64,
}

struct Candidate {
    number: Decimal,
    position: (usize, u64),
}

impl TopSink<'_> {
    /// How a number compares with one that ranks above it.
    fn get_worse_ordering(&self) -> Ordering {
        if self.is_ascending { Ordering::Greater } else { Ordering::Less }
    }

    fn push_pending(&self, state: &mut TopState) -> Result<()> {
        let Some(Candidate { number, position }) = state.pending.take() else { return Ok(()) };
        state.candidate_count += 1;
        let write_key = |key: &mut Vec<u8>| {
            let start = key.len();
            number.encode_ordered(key);
            if !self.is_ascending {
                key[start..].iter_mut().for_each(|byte| *byte = !*byte);
            }
            key.extend(encode_position(position));
            // One worker sees all rows of a record, in order.
            key.extend(state.candidate_count.to_be_bytes());
        };
        let mut is_excluded = true;
        state.sorter.push_with(write_key, |payload| {
            is_excluded = false;
            payload.extend_from_slice(&state.pending_text);
        })?;
        if is_excluded {
            state.cutoff = Some(Threshold::new(number));
        }
        Ok(())
    }

    pub(super) fn write(&self, rows: Sorted, out: &mut dyn Write) -> Result<()> {
        self.printer.write_with_header(&[], out)?;
        let copy_row = |row: Record<'_>, buffer: &mut Vec<u8>| match row.payload() {
            [] => Err(Error::input("a selected field is not UTF-8, which JSON requires")
                .with_hint("`encoding` names the text's encoding")),
            text => Ok(buffer.write_all(text)?),
        };
        rows.format(copy_row, |text| Ok(out.write_all(text)?))
    }
}

impl Sink for TopSink<'_> {
    type State = TopState;
    type Output = Sorted;

    fn layout(&self, _fields: &Fields, head: &mut dyn Head) -> Result<Layout> {
        self.printer.layout(head)
    }

    fn start(&self, worker: &Worker<'_>) -> TopState {
        TopState {
            sorter: Sorter::new(worker).with_limit(self.limit),
            cutoff: None,
            pending: None,
            pending_text: Vec::new(),
            candidate_count: 0,
        }
    }

    fn update(&self, state: &mut TopState, rows: &Rows<'_>) -> Result<()> {
        let (numbers, worse) = (&rows.numbers()[0], self.get_worse_ordering());
        let append_rows = self.printer.create_formatter(rows);
        for row in 0..rows.count() {
            if state.cutoff.as_ref().is_some_and(|cutoff| cutoff.compare(numbers.get(row)) == Some(worse)) {
                continue;
            }
            let Some(number) = numbers.get(row).to_decimal() else { continue };
            let position = rows.get_position(row);
            match &mut state.pending {
                Some(pending) if self.printer.prints_records() && pending.position == position => {
                    if pending.number.compare(&number) == worse {
                        pending.number = number;
                    }
                }
                _ => {
                    self.push_pending(state)?;
                    state.pending = Some(Candidate { number, position });
                    state.pending_text.clear();
                    if append_rows(row..row + 1, &mut state.pending_text).is_err() {
                        state.pending_text.clear();
                    }
                }
            }
        }
        Ok(())
    }

    fn merge(&self, mut states: Vec<TopState>) -> Result<Sorted> {
        states.iter_mut().try_for_each(|state| self.push_pending(state))?;
        Sorter::merge(states.into_iter().map(|state| state.sorter).collect())
    }
}
