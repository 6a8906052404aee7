//! Finds the boundaries of hundreds of rows: the separators and row terminators that are outside quotes.

use crate::Batch;
use crate::format::bits::{broadcast_top_bit, compute_prefix_xor, mask_low_bits};
use crate::format::offsets::{OffsetList, TARGET_BYTE_COUNT, TARGET_ROW_COUNT};
use crate::scan::csv::{CsvDialect, CsvState};
use crate::scan::simd::{Kernel, Simd, SimdLevel};
use crate::scan::{prefetch, prefetch_distant, runs};

/// What a scan found besides the boundaries. Each flag may also be set by the bytes just after the last row.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ScanSummary {
    /// Zero if the first row is past the column limit.
    pub(super) row_count: usize,
    /// Whether there is a CR or the first byte of a byte-order mark.
    pub(super) has_rare_bytes: bool,
    pub(super) has_quotes: bool,
    pub(super) has_doubled_quotes: bool,
    /// Whether some cell has padding before its quote, an escape byte, or a quote that is text.
    pub(super) has_unusual_quotes: bool,
    /// Whether some row must be checked: it has a byte-order mark, or a quote that does not close at a cell's end.
    pub(super) is_irregular: bool,
}

/// Sets `boundaries` to those of the first rows of the non-empty `text`. The end of the text ends a row too.
/// The CR of a CRLF is not a boundary, and stays in the row's last cell.
pub(super) fn scan_boundaries(text: &[u8], dialect: CsvDialect, boundaries: &mut OffsetList) -> ScanSummary {
    SimdLevel::get_active().run(FindBoundaries { text, dialect, boundaries })
}

/// Whether the boundary at `offset` ends a row.
#[inline(always)]
pub(super) fn is_row_end(text: &[u8], offset: u32, separator: u8) -> bool {
    text.get(offset as usize) != Some(&separator)
}

struct FindBoundaries<'a> {
    text: &'a [u8],
    dialect: CsvDialect,
    boundaries: &'a mut OffsetList,
}

impl Kernel for FindBoundaries<'_> {
    type Output = ScanSummary;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> ScanSummary {
        match (self.dialect.has_quoting, self.boundaries.is_dense()) {
            (false, false) => self.scan::<S, false, false>(simd),
            (false, true) => self.scan::<S, false, true>(simd),
            (true, false) => self.scan::<S, true, false>(simd),
            (true, true) => self.scan::<S, true, true>(simd),
        }
    }
}

impl FindBoundaries<'_> {
    #[inline(always)]
    fn scan<S: Simd, const HAS_QUOTING: bool, const IS_DENSE: bool>(self, simd: S) -> ScanSummary {
        let FindBoundaries { text, dialect, boundaries } = self;
        let mut quotes = QuoteTracker::default();
        let (mut offsets, mut offset, mut row_count) = (boundaries.take_cleared(), 0, 0);
        let (mut rare_bytes, mut byte_order_marks, mut previous_row_ends) = (0, 0, u64::MAX);
        let is_exhausted = loop {
            prefetch(text.as_ptr().wrapping_add(offset + runs::WINDOW_SIZE));
            if HAS_QUOTING {
                // The next batch is searched for quotes before it is parsed, and that search would wait for memory.
                prefetch_distant(text.as_ptr().wrapping_add(offset + Batch::SIZE));
            }
            let block = runs::load_block(simd, text, offset);
            let mut row_ends = simd.equal(block, b'\n');
            let separators = simd.equal(block, dialect.separator) & mask_low_bits(text.len() - offset);
            let mut returns = 0;
            // Once taken, this branch stays taken, so that it is predicted.
            rare_bytes |= simd.equal_any(block, [b'\r', 0xEF]);
            if rare_bytes != 0 {
                returns = simd.equal(block, b'\r');
                row_ends |= returns & !(row_ends >> 1 | u64::from(text.get(offset + 64) == Some(&b'\n')) << 63);
                byte_order_marks |= simd.equal(block, 0xEF) & (row_ends << 1 | previous_row_ends >> 63);
            }
            previous_row_ends = row_ends;
            let mut cell_ends = row_ends | separators;
            if HAS_QUOTING {
                cell_ends &= !quotes.find_quoted(simd, block, cell_ends | returns, (text, offset), dialect);
            }
            if !offsets.push_block::<IS_DENSE>(simd, cell_ends, offset) {
                break false;
            }
            offset += 64;
            row_count += (cell_ends & row_ends).count_ones() as usize;
            if offset >= text.len() || row_count >= TARGET_ROW_COUNT || offset > TARGET_BYTE_COUNT && row_count > 0 {
                break offset >= text.len();
            }
        };
        *boundaries = offsets;
        let is_unclosed = is_exhausted && quotes.inside != 0;
        if is_unclosed || is_exhausted && !matches!(text.last(), Some(b'\n' | b'\r')) {
            boundaries.push(text.len());
            row_count += 1;
        }
        boundaries.truncate_after_last(|end| is_row_end(text, end, dialect.separator));
        ScanSummary {
            row_count,
            has_rare_bytes: rare_bytes != 0,
            has_quotes: quotes.has_quotes,
            has_doubled_quotes: quotes.doubled_quotes != 0,
            has_unusual_quotes: quotes.has_used_automaton,
            is_irregular: quotes.irregular_quotes | byte_order_marks != 0 || is_unclosed,
        }
    }
}

/// Follows the quotes from block to block.
#[derive(Default)]
struct QuoteTracker {
    /// All ones if the next block starts inside quotes.
    inside: u64,
    /// 1 if the next block starts in the middle of a cell.
    follows_text: u64,
    /// 1 if the previous block ended with a closing quote.
    follows_closing_quote: u64,
    /// Whether the previous block ended with an escape byte inside quotes.
    follows_escape: bool,
    has_quotes: bool,
    has_used_automaton: bool,
    doubled_quotes: u64,
    irregular_quotes: u64,
}

impl QuoteTracker {
    /// Returns the bytes of `block` that are inside quotes. `boundaries` are those that would end a cell outside them.
    ///
    /// If each opening quote starts a cell or doubles a closing one, quotes alternate and a prefix XOR finds the answer.
    /// Any other block is run through the grammar byte by byte.
    #[inline(always)]
    fn find_quoted<S: Simd>(
        &mut self,
        simd: S,
        block: S::Block,
        boundaries: u64,
        (text, offset): (&[u8], usize),
        dialect: CsvDialect,
    ) -> u64 {
        let quotes = simd.equal(block, b'"');
        if quotes | self.inside | self.follows_closing_quote == 0 {
            self.follows_text = !boundaries >> 63;
            return 0;
        }
        self.has_quotes = true;
        let mut inside = compute_prefix_xor(quotes) ^ self.inside;
        let may_open = (boundaries | quotes & !inside) << 1 | self.follows_text ^ 1;
        let mut exceptions = quotes & inside & !may_open;
        if let Some(escape) = dialect.escape {
            exceptions |= simd.equal(block, escape) | u64::from(self.follows_escape);
        }
        let mut closing_quotes = quotes & !inside;
        if exceptions != 0 {
            let state = match (self.follows_escape, self.inside != 0, self.follows_closing_quote != 0) {
                (true, ..) => CsvState::Escaped,
                (_, true, _) => CsvState::Quoted,
                (.., true) => CsvState::AfterQuote,
                _ => dialect.advance_unquoted(CsvState::CellStart, &text[..offset]),
            };
            (inside, closing_quotes, self.follows_escape) = run_automaton(&text[offset..], dialect, state);
            self.has_used_automaton = true;
        }
        let after_closing = closing_quotes << 1 | self.follows_closing_quote;
        self.doubled_quotes |= after_closing & quotes;
        self.irregular_quotes |= after_closing & !(quotes | boundaries);
        self.inside = broadcast_top_bit(inside);
        self.follows_text = !(boundaries | closing_quotes) >> 63;
        self.follows_closing_quote = closing_quotes >> 63;
        inside
    }
}

/// Runs the grammar over the first 64 bytes of `text`. Returns the bytes that leave it inside quotes, the closing
/// quotes, and whether it ends after an escape byte.
#[cold]
fn run_automaton(text: &[u8], dialect: CsvDialect, mut state: CsvState) -> (u64, u64, bool) {
    let (mut inside, mut closing_quotes) = (0, 0);
    for bit in 0..64 {
        state = dialect.advance(state, text.get(bit).copied().unwrap_or(b'\n'));
        inside |= u64::from(state.is_quoted()) << bit;
        closing_quotes |= u64::from(state == CsvState::AfterQuote) << bit;
    }
    (inside, closing_quotes, state == CsvState::Escaped)
}
