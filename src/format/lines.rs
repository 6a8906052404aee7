//! Splits text into lines, for the formats whose records are lines.

use super::offsets::{OffsetList, TARGET_BYTE_COUNT, TARGET_ROW_COUNT};
use crate::scan::simd::{Kernel, Simd, SimdLevel};
use crate::scan::{Span, prefetch, runs};

pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// The end-of-file mark of DOS.
pub(super) const CTRL_Z: u8 = 0x1A;

/// Whether `line` has only spaces and tabs.
#[inline]
pub(super) fn is_blank(line: &[u8]) -> bool {
    line.iter().all(|byte| matches!(byte, b' ' | b'\t'))
}

/// Whether `line` has only the Ctrl-Z or NUL bytes that pad the end of a file.
#[inline]
pub(super) fn is_end_padding(line: &[u8]) -> bool {
    !line.is_empty() && line.iter().all(|&byte| byte == CTRL_Z || byte == 0)
}

/// Removes from the start of `record` what concatenating files leaves there: Ctrl-Z, and then a byte-order mark.
pub(super) fn trim_file_marks(record: &[u8]) -> &[u8] {
    let record = &record[record.iter().take_while(|&&byte| byte == CTRL_Z).count()..];
    record.strip_prefix(BYTE_ORDER_MARK).unwrap_or(record)
}

/// Removes a byte-order mark from the start of `record`.
#[inline(always)]
pub(super) fn strip_byte_order_mark(text: &[u8], record: Span) -> Span {
    let mark_len = if record.of(text).starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    Span { start: record.start + mark_len as u32, end: record.end }
}

/// Finds hundreds of lines at a time.
#[derive(Clone, Debug, Default)]
pub(super) struct LineScanner {
    line_feeds: OffsetList,
}

impl LineScanner {
    /// Sets `lines` to the first lines of the non-empty `text`, without their terminators and byte-order marks.
    /// Returns the number of bytes that they cover.
    ///
    /// If the lines are to be split into fields, the end padding of concatenated files is dropped too.
    pub(super) fn scan(&mut self, text: &[u8], has_fields: bool, lines: &mut Vec<Span>) -> usize {
        let needs_cleanup = SimdLevel::get_active().run(FindLineFeeds { text, line_feeds: &mut self.line_feeds });
        self.line_feeds.gather_spans(1, 0, 1, lines);
        let is_clean = |line: &Span| !matches!(line.of(text), [.., b'\r'] | [0xEF | CTRL_Z | 0, ..]);
        if needs_cleanup && !lines.iter().all(is_clean) {
            lines.retain_mut(|line| {
                while let [.., b'\r'] = line.of(text) {
                    line.end -= 1;
                }
                match line.of(text) {
                    [0xEF, ..] => *line = strip_byte_order_mark(text, *line),
                    bytes @ [CTRL_Z | 0, ..] if has_fields && is_end_padding(bytes) => return false,
                    bytes @ [CTRL_Z, ..] if has_fields => line.start = line.end - trim_file_marks(bytes).len() as u32,
                    _ => {}
                }
                true
            });
        }
        self.line_feeds.get_end().min(text.len())
    }
}

struct FindLineFeeds<'a> {
    text: &'a [u8],
    line_feeds: &'a mut OffsetList,
}

impl Kernel for FindLineFeeds<'_> {
    /// Whether the lines may contain a CR, a byte-order mark, Ctrl-Z or NUL.
    type Output = bool;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> bool {
        if self.line_feeds.is_dense() { self.scan::<S, true>(simd) } else { self.scan::<S, false>(simd) }
    }
}

impl FindLineFeeds<'_> {
    #[inline(always)]
    fn scan<S: Simd, const IS_DENSE: bool>(self, simd: S) -> bool {
        let FindLineFeeds { text, line_feeds } = self;
        let (mut offsets, mut offset, mut rare_bytes) = (line_feeds.take_cleared(), 0, 0);
        loop {
            prefetch(text.as_ptr().wrapping_add(offset + runs::WINDOW_SIZE));
            let block = runs::load_block(simd, text, offset);
            let mask = simd.equal(block, b'\n');
            // Long lines are cheaper to check one by one.
            rare_bytes |= if IS_DENSE { simd.equal_any(block, [b'\r', 0xEF, CTRL_Z, 0]) } else { 1 };
            offsets.push_block::<IS_DENSE>(simd, mask, offset);
            let line_count = offsets.count_offsets();
            offset += 64;
            if offset >= text.len() || line_count >= TARGET_ROW_COUNT || offset > TARGET_BYTE_COUNT && line_count > 0 {
                break;
            }
        }
        *line_feeds = offsets;
        if offset >= text.len() && text.last() != Some(&b'\n') {
            line_feeds.push(text.len());
        }
        rare_bytes != 0
    }
}
