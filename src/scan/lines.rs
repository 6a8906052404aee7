//! Lines, ended by LF, by CRLF or by the end of the text.

use super::prefetch::prefetch;
use super::runs;
use super::simd::{Kernel, Simd, SimdLevel};
use super::span::Span;

/// The maximum number of lines that one call of the sink receives.
const MAX_LINES_PER_CALL: usize = 256;
/// After this many bytes the sink is called with fewer lines, while they are still in the L1 cache.
const MAX_BYTES_PER_CALL: usize = 16 << 10;

/// Calls `sink` with the lines of `text` in order, without their terminators, a few hundred at a time, until it fails.
///
/// Empty lines are included. The spans index the slice that is passed with them, which is a suffix of `text`.
pub fn lines<E>(text: &[u8], sink: impl FnMut(&[u8], &[Span]) -> Result<(), E>) -> Result<(), E> {
    split_lines(SimdLevel::get_active(), text, sink)
}

pub(super) fn split_lines<E>(
    level: SimdLevel,
    mut text: &[u8],
    mut sink: impl FnMut(&[u8], &[Span]) -> Result<(), E>,
) -> Result<(), E> {
    let mut spans = Vec::with_capacity(MAX_LINES_PER_CALL);
    while !text.is_empty() {
        spans.clear();
        let consumed_len = level.run(FindLines { text, spans: &mut spans });
        sink(text, &spans)?;
        text = &text[consumed_len..];
    }
    Ok(())
}

/// Lists the first lines of `text`, at least one. Returns their total length, including terminators.
struct FindLines<'a> {
    text: &'a [u8],
    spans: &'a mut Vec<Span>,
}

impl Kernel for FindLines<'_> {
    type Output = usize;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> usize {
        let FindLines { text, spans } = self;
        let mut start = 0;
        for block_start in (0..text.len()).step_by(64) {
            prefetch(text.as_ptr().wrapping_add(block_start + runs::WINDOW_SIZE));
            let mut line_feeds = simd.equal(runs::load_block(simd, text, block_start), b'\n');
            while line_feeds != 0 {
                let line_feed = block_start + line_feeds.trailing_zeros() as usize;
                spans.push(Span::new(start, line_feed - usize::from(text[..line_feed].ends_with(b"\r"))));
                start = line_feed + 1;
                line_feeds &= line_feeds - 1;
            }
            if spans.len() > MAX_LINES_PER_CALL - 64 || start > MAX_BYTES_PER_CALL {
                return start;
            }
        }
        if start < text.len() {
            spans.push(Span::new(start, text.len()));
        }
        text.len()
    }
}
