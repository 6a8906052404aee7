//! Computes the CSV parser's state at any offset of a text, without guessing.
//!
//! A worker that starts in the middle reads backwards, a chunk at a time, until earlier bytes make no difference or it
//! reaches a known row start. One ordinary quoted cell is enough. Each chunk's transition is shared, so even in the
//! worst case all workers together read each byte about once.

use std::ops::Range;
use std::sync::OnceLock;

use crate::Result;
use crate::scan::csv::{CsvDialect, CsvState, CsvTransition};

const MIN_CHUNK_LEN: u64 = if cfg!(test) { 8 } else { 64 << 10 };
const MAX_CHUNK_COUNT: u64 = 1 << 16;

pub(super) struct QuoteIndex {
    dialect: CsvDialect,
    max_record: u64,
    /// The offset of the first row.
    start: u64,
    chunk_len: u64,
    chunks: Box<[ChunkSummary]>,
}

#[derive(Default)]
struct ChunkSummary {
    transition: OnceLock<CsvTransition>,
    /// The offset of some row that starts in the chunk.
    row_start: OnceLock<u64>,
}

impl QuoteIndex {
    pub(super) fn new(dialect: CsvDialect, max_record: u64, body: Range<u64>) -> QuoteIndex {
        let chunk_len = ((body.end - body.start) / MAX_CHUNK_COUNT).max(MIN_CHUNK_LEN);
        let chunks = (0..=(body.end - body.start) / chunk_len).map(|_| ChunkSummary::default()).collect();
        QuoteIndex { dialect, max_record, start: body.start, chunk_len, chunks }
    }

    pub(super) fn record_row_start(&self, offset: u64) {
        self.chunks[self.get_chunk_index(offset)].row_start.get_or_init(|| offset);
    }

    fn get_chunk_index(&self, offset: u64) -> usize {
        ((offset - self.start) / self.chunk_len) as usize
    }

    /// Returns the state just before byte `offset`. `compute_transition` reads a range of the text.
    pub(super) fn find_state(
        &self,
        offset: u64,
        mut compute_transition: impl FnMut(Range<u64>, CsvDialect) -> Result<CsvTransition>,
    ) -> Result<CsvState> {
        let chunk_index = self.get_chunk_index(offset);
        let mut start = self.start + chunk_index as u64 * self.chunk_len;
        let mut transition = compute_transition(start..offset, self.dialect)?;
        for chunk in self.chunks[..chunk_index].iter().rev() {
            // To be inside quotes after so many bytes without one takes a row past the limit, which fails the run anyway.
            if transition.is_constant() || (!transition.has_quotes() && offset - start > self.max_record) {
                break;
            }
            if let Some(&row_start) = chunk.row_start.get() {
                transition = compute_transition(row_start..start, self.dialect)?.compose(transition);
                break;
            }
            start -= self.chunk_len;
            let chunk_transition = match chunk.transition.get() {
                Some(&known) => known,
                None => compute_transition(start..start + self.chunk_len, self.dialect)?,
            };
            transition = chunk.transition.get_or_init(|| chunk_transition).compose(transition);
        }
        Ok(transition.apply(CsvState::CellStart))
    }
}
