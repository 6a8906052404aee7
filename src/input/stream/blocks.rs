//! Splits a stream's text into blocks of whole records.

use std::ops::Range;
use std::sync::Arc;

use super::shard_range::{ShardStart, SkippedMembers, open_shard};
use super::text_reader::{StreamContext, TextReader};
use crate::Result;
use crate::input::batch::FileInfo;
use crate::input::buffer::TextBuffer;
use crate::input::codec::has_several_members;
use crate::input::head::{LayoutFn, read_file_info};
use crate::input::line_count::count_line_ends;
use crate::input::pipe::ShouldContinueFn;
use crate::input::record_ends::RecordEndScanner;
use crate::input::record_splitter::{RecordSplitter, TextRanges, build_too_long_error};
use crate::input::shard::Share;
use crate::input::storage::Storage;

/// Whole records from a stream.
pub(in crate::input) struct Block {
    pub(in crate::input) buffer: TextBuffer,
    pub(in crate::input) info: Arc<FileInfo>,
    pub(in crate::input) splitter: RecordSplitter,
    pub(in crate::input) ends_file: bool,
    /// The offset at which it starts, and its line number without the lines of earlier blocks.
    offset: u64,
    line: u64,
}

impl Block {
    /// Returns its range in the stream's text.
    pub(in crate::input) fn get_range(&self) -> Range<u64> {
        self.offset..self.offset + self.buffer.get_text().len() as u64
    }

    pub(in crate::input) fn count_lines(&self) -> u64 {
        count_line_ends(self.info.records, self.buffer.get_text())
    }

    /// Returns the number of the line that holds byte `offset` of the stream's text, without the lines of earlier blocks.
    pub(in crate::input) fn find_line(&self, offset: u64) -> u64 {
        self.line + count_line_ends(self.info.records, &self.buffer.get_text()[..(offset - self.offset) as usize])
    }
}

impl TextRanges for &Block {
    fn get(&mut self, range: Range<u64>) -> Result<&[u8]> {
        Ok(&self.buffer.get_text()[(range.start - self.offset) as usize..(range.end - self.offset) as usize])
    }
}

/// Reads the blocks of one file, or of a shard of it.
pub(in crate::input) struct BlockReader<'a> {
    reader: TextReader<'a>,
    info: Arc<FileInfo>,
    max_record: u64,
    /// The offset of the reader's text, of which `scanner` has seen `scanned_size` bytes.
    offset: u64,
    scanner: RecordEndScanner,
    scanned_size: usize,
    needs_read: bool,
    /// The file, which is checked for changes at the end.
    storage: Option<Arc<Storage>>,
    pub(in crate::input) skipped_members: Option<SkippedMembers>,
}

impl<'a> BlockReader<'a> {
    /// Opens a file and calls `layout` on its start. With a `share`, returns `None` if that holds no records.
    pub(in crate::input) fn open(
        context: StreamContext<'a>,
        layout: LayoutFn<'_>,
        share: Option<&Share>,
        should_continue: ShouldContinueFn<'a>,
    ) -> Result<Option<BlockReader<'a>>> {
        let opened = context.input.get_file(context.file_index).open_stream(should_continue)?;
        let storage = opened.storage.clone();
        let (mut reader, mut indexed_text) = TextReader::open(context, opened)?;
        if let (Some(text), Some(storage)) = (&indexed_text, &storage)
            && !(share.is_some() && has_several_members(&*text.index, storage.get_size())?)
        {
            indexed_text = None;
        }
        if indexed_text.is_none() && share.is_some_and(|share| !share.has_middle) {
            return Ok(None);
        }

        let (info, body_start) = read_file_info(context.input, context.file_index, layout, &mut reader)?;
        let start = if let (Some(text), Some(share)) = (indexed_text, share) {
            drop(reader);
            open_shard(context, text, share.bytes.clone(), info.records, body_start)?
        } else {
            reader.records = info.records;
            reader.discard_front(body_start as usize);
            Some(ShardStart { reader, offset: body_start, skipped: None })
        };
        Ok(start.map(|ShardStart { reader, offset, skipped }| BlockReader {
            reader,
            max_record: context.input.max_record,
            offset,
            scanner: RecordEndScanner::new(info.records),
            scanned_size: 0,
            needs_read: false,
            info: Arc::new(info),
            storage,
            skipped_members: skipped,
        }))
    }

    /// Returns the next block, or `None` at the end. A change to the file is reported in preference to other errors,
    /// since it can be their cause. An error's line number omits the lines of the blocks that have been returned.
    pub(in crate::input) fn read_block(&mut self) -> Result<Option<Block>> {
        let result = self.split_block();
        if let (Ok(None) | Err(_), Some(storage)) = (&result, &self.storage) {
            storage.verify()?;
        }
        result
    }

    fn split_block(&mut self) -> Result<Option<Block>> {
        let FileInfo { records, footer, .. } = *self.info;
        loop {
            if self.scanned_size as u64 > self.max_record {
                return Err(build_too_long_error(records, self.max_record).at_line(self.reader.get_line()));
            }
            if std::mem::replace(&mut self.needs_read, true) && !self.reader.has_ended() {
                self.reader.read_more()?;
            }
            self.reader.fill_buffer();
            let text = self.reader.get_text();
            let size = if self.reader.has_ended() {
                text.len()
            } else {
                let end =
                    self.scanner.find_last_end(&text[self.scanned_size..]).map_or(0, |end| self.scanned_size + end);
                // A possible footer waits until it is known whether more rows follow.
                footer.and_then(|rule| rule.find_candidate(records, &text[..end])).map_or(end, |footer| footer.start)
            };
            self.scanned_size = text.len() - size;
            if size > 0 {
                let (offset, line) = (self.offset, self.reader.get_line());
                self.offset += size as u64;
                let (info, ends_file) = (Arc::clone(&self.info), self.reader.has_end_of_file());
                let splitter = RecordSplitter::new(records, self.max_record, offset..self.offset)
                    .with_footer(footer.filter(|_| ends_file));
                return Ok(Some(Block {
                    buffer: self.reader.split_front(size),
                    info,
                    splitter,
                    ends_file,
                    offset,
                    line,
                }));
            }
            if self.reader.has_ended() {
                return Ok(None);
            }
        }
    }
}
