//! Reads one shard of a compressed file that has independent members.
//!
//! A shard decodes the members that start in its range of stored bytes. Their text begins and ends in the middle of a
//! record, so the shard skips through its first record terminator, and continues into the next shard's members through
//! their first one. Both neighbours of a boundary apply the same rule, so the shards tile the text.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::text_reader::{IndexedText, StreamContext, TextReader};
use crate::Result;
use crate::input::buffer::{ByteStream, TextBuffer};
use crate::input::codec::{END_POSITION, MemberIndex, ParallelDecoder, find_boundary};
use crate::input::layout::Records;
use crate::input::line_count::count_line_ends;
use crate::input::record_ends::RecordEndScanner;
use crate::scan::count_lines;

/// The members before a shard, when they were skipped without being decoded.
pub(in crate::input) struct SkippedMembers {
    index: Arc<dyn MemberIndex>,
    end: u64,
}

/// Decodes `skipped` to count its lines, which only an error message needs.
pub(in crate::input) fn count_skipped_lines(context: StreamContext<'_>, skipped: &SkippedMembers) -> Result<u64> {
    let mut decoder = context.open_decoder(&skipped.index, 0..skipped.end)?;
    let (mut buffer, mut line_count) = (context.buffer_pool.take_buffer(), 0);
    while decoder.append_to(&mut buffer)? > 0 {
        line_count += count_lines(buffer.get_text());
        buffer.clear();
    }
    Ok(line_count)
}

/// A reader at the first record of a shard.
pub(super) struct ShardStart<'a> {
    pub(super) reader: TextReader<'a>,
    /// The offset of that record in the file's text.
    pub(super) offset: u64,
    /// If present, the offset and the reader's line number omit these members.
    pub(super) skipped: Option<SkippedMembers>,
}

/// Opens the shard with the stored `bytes` of a file whose first record is at `body_start`. Returns `None` if no member
/// starts in `bytes`.
pub(super) fn open_shard<'a>(
    context: StreamContext<'a>,
    IndexedText { index, bom_size }: IndexedText,
    bytes: Range<u64>,
    records: Records,
    body_start: u64,
) -> Result<Option<ShardStart<'a>>> {
    let members = find_boundary(&*index, bytes.start)?..find_boundary(&*index, bytes.end)?;
    if members.is_empty() {
        return Ok(None);
    }
    // Whether a line feed ends a CSV row depends on every byte before it.
    let has_state = matches!(records, Records::Csv(_));
    let can_skip = context.input.allows_relative_offsets && !has_state;
    // Other word boundaries depend on the preceding bytes, but whitespace always ends a word.
    let scanner = RecordEndScanner::new(if let Records::WordsBy(_) = records { Records::Words } else { records });
    let mut position = TextPosition { offset: 0, body_start: bom_size + body_start, has_state, scanner };

    let serial_context = StreamContext { scheduler: None, ..context };
    let mut prefix = if can_skip { serial_context } else { context }.open_decoder(&index, 0..members.start)?;
    let (mut buffer, mut line, mut skipped) = (context.buffer_pool.take_buffer(), 1, None);
    while members.start > 0 && read_members(&mut prefix, members.start, &mut buffer)? > 0 {
        position.advance(buffer.get_text());
        line += count_line_ends(records, buffer.get_text());
        buffer.clear();
        if can_skip && position.is_past_body_start() {
            (line, skipped) = (1, Some(SkippedMembers { index: Arc::clone(&index), end: members.start }));
            position.offset = position.body_start + 1;
            break;
        }
    }
    drop(prefix);

    let tail = (members.end < END_POSITION).then(|| serial_context.open_decoder(&index, members.end..END_POSITION));
    let stream = ShardStream {
        members: Some(context.open_decoder(&index, members.clone())?),
        end: members.end,
        tail: tail.transpose()?,
        position,
        ends_file: true,
    };
    let mut reader = TextReader::new(Box::new(stream), context.buffer_pool, line);
    reader.records = records;
    let offset = position.skip_to_record(&mut reader)?.saturating_sub(bom_size);
    Ok(Some(ShardStart { reader, offset, skipped }))
}

/// Appends text from `decoder`, and at its end verifies that a member does start at `end`.
fn read_members(decoder: &mut ParallelDecoder<'_>, end: u64, buffer: &mut TextBuffer) -> io::Result<usize> {
    match decoder.append_to(buffer)? {
        0 if decoder.get_position() != end => Err(io::Error::other(format!(
            "the file cannot be divided into shards, since the data at byte {end} only resembles the start of a block"
        ))),
        size => Ok(size),
    }
}

/// An offset in the decoded bytes, with the state that is needed to find the next end of a record.
#[derive(Clone, Copy)]
struct TextPosition {
    offset: u64,
    body_start: u64,
    /// Whether `scanner` must see every byte after `body_start`.
    has_state: bool,
    scanner: RecordEndScanner,
}

impl TextPosition {
    fn is_past_body_start(&self) -> bool {
        self.offset > self.body_start
    }

    fn get_remaining_header_size(&self, max_size: usize) -> usize {
        self.body_start.saturating_sub(self.offset).min(max_size as u64) as usize
    }

    fn advance(&mut self, text: &[u8]) {
        if self.has_state {
            self.scanner = self.scanner.skip_bytes(&text[self.get_remaining_header_size(text.len())..]);
        }
        self.offset += text.len() as u64;
    }

    /// Moves `reader`, which is at this position, past the header or the current record. Returns its new offset.
    fn skip_to_record(mut self, reader: &mut TextReader<'_>) -> Result<u64> {
        let is_in_record = self.is_past_body_start();
        loop {
            let text = reader.get_text();
            let (size, is_done) = if is_in_record {
                self.scanner.find_first_end(text).map_or((text.len(), false), |end| (end, true))
            } else {
                let size = self.get_remaining_header_size(text.len());
                (size, self.offset + size as u64 == self.body_start)
            };
            reader.discard_front(size);
            self.offset += size as u64;
            if is_done || reader.has_ended() {
                return Ok(self.offset);
            }
            reader.read_more()?;
        }
    }
}

/// The text of a shard's members, and then the rest of its last record.
struct ShardStream<'a> {
    members: Option<ParallelDecoder<'a>>,
    /// The position of the next shard's first member, where `tail` starts.
    end: u64,
    tail: Option<ParallelDecoder<'a>>,
    position: TextPosition,
    ends_file: bool,
}

impl ByteStream for ShardStream<'_> {
    fn wait_until_ready(&self, timeout: Duration) -> bool {
        self.members.as_ref().is_none_or(|members| members.wait_until_ready(timeout))
    }

    fn append_to(&mut self, buffer: &mut TextBuffer) -> io::Result<usize> {
        let start = buffer.get_text().len();
        if let Some(members) = &mut self.members {
            let size = read_members(members, self.end, buffer)?;
            if size > 0 {
                self.position.advance(&buffer.get_text()[start..]);
                return Ok(size);
            }
            self.members = None;
        }
        let Some(tail) = self.tail.as_mut().filter(|_| self.position.is_past_body_start()) else { return Ok(0) };
        let size = tail.append_to(buffer)?;
        let Some(record_end) = self.position.scanner.find_first_end(&buffer.get_text()[start..]) else {
            return Ok(size);
        };
        self.ends_file = record_end == size && tail.append_to(buffer)? == 0;
        buffer.truncate(start + record_end);
        self.tail = None;
        Ok(record_end)
    }

    fn ends_file(&self) -> bool {
        self.ends_file
    }
}
