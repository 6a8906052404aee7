//! The sink that counts the words of fields.

use super::fields::Fields;
use super::options::Options;
use super::plan::Columns;
use super::rows::Rows;
use super::sink::{Query, Sink};
use crate::format::Field;
use crate::scan::{Span, Tokenizer};
use crate::table::{Counts, Merged, RecordKeys};
use crate::{Result, Worker};

/// Counts the words of each row's text fields or, if there are none, of its record.
///
/// An n-gram runs across the line breaks within a cell, and never from one cell into the next.
#[derive(Clone, Debug)]
pub struct WordSink {
    tokenizer: Tokenizer,
    field_count: usize,
    once_per_record: bool,
}

impl WordSink {
    /// Builds the query. Under [`Options::once_per_record`], a word is counted once for each record that contains it.
    pub fn build_query(fields: Vec<Field>, tokenizer: Tokenizer, mut options: Options) -> Result<Query<WordSink>> {
        let once_per_record = std::mem::take(&mut options.once_per_record);
        let sink = WordSink { tokenizer, field_count: fields.len(), once_per_record };
        Ok(Query { fields: Fields::with_columns(Columns { texts: fields, ..Columns::default() }, options)?, sink })
    }
}

/// One worker's state of a [`WordSink`].
#[derive(Debug)]
pub struct WordSinkState {
    tokenizer: Tokenizer,
    counts: Counts,
    /// The cells of the current rows, one per line, so that short cells are tokenized in long runs.
    lines: Vec<u8>,
    /// For each row, the end of its cells in `lines`.
    row_ends: Vec<usize>,
    record_words: RecordKeys,
    new_words: Vec<Span>,
    last_position: Option<(usize, u64)>,
}

impl WordSinkState {
    fn join_cells(&mut self, rows: &Rows<'_>, field_count: usize) {
        let columns: Vec<_> = match field_count {
            0 => vec![rows.records()],
            _ => (0..field_count).map(|index| rows.get_texts(index)).collect(),
        };
        self.lines.clear();
        self.row_ends.clear();
        for row in 0..rows.count() {
            let position = Some(rows.get_position(row));
            // A record counts once, however many rows it has.
            let is_repeated = field_count == 0 && std::mem::replace(&mut self.last_position, position) == position;
            for (text, spans) in columns.iter().filter(|_| !is_repeated) {
                let start = self.lines.len();
                self.lines.extend_from_slice(spans[row].of(text));
                if self.tokenizer.needs_lines() {
                    self.lines[start..].iter_mut().for_each(|byte| *byte = if *byte == b'\n' { b' ' } else { *byte });
                }
                self.lines.push(b'\n');
            }
            self.row_ends.push(self.lines.len());
        }
    }
}

impl Sink for WordSink {
    type State = WordSinkState;
    type Output = Merged<u64>;

    fn start(&self, worker: &Worker<'_>) -> WordSinkState {
        WordSinkState {
            tokenizer: self.tokenizer.clone(),
            counts: Counts::new_shared(worker),
            lines: Vec::new(),
            row_ends: Vec::new(),
            record_words: RecordKeys::default(),
            new_words: Vec::new(),
            last_position: None,
        }
    }

    fn update(&self, state: &mut WordSinkState, rows: &Rows<'_>) -> Result<()> {
        state.join_cells(rows, self.field_count);
        let WordSinkState { tokenizer, counts, lines, row_ends, record_words, new_words, .. } = state;
        tokenizer
            .check_encoding(lines)
            .map_err(|(offset, error)| rows.locate_error(row_ends.partition_point(|&end| end <= offset), error))?;
        if !self.once_per_record {
            return tokenizer.split(lines, |text, words| counts.count(text, words));
        }
        let mut start = 0;
        for (row, &end) in row_ends.iter().enumerate() {
            let position = rows.get_position(row);
            tokenizer.split(&lines[std::mem::replace(&mut start, end)..end], |text, words| {
                new_words.clear();
                new_words.extend(words.iter().filter(|&&word| record_words.insert(position, text, word)));
                counts.count(text, new_words)
            })?;
        }
        Ok(())
    }

    fn merge(&self, states: Vec<WordSinkState>) -> Result<Merged<u64>> {
        Counts::merge(states.into_iter().map(|state| state.counts).collect())
    }

    fn get_emitted_size(&self, state: &WordSinkState) -> u64 {
        state.counts.size()
    }
}
