//! Transcodes the lines of a file separately. A decoder has no state after a line feed, except in ISO-2022-JP.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use encoding_rs::{Encoding, ISO_2022_JP, UTF_16BE, UTF_16LE};

use super::member::{BoxedReader, END_POSITION, MemberIndex, MemberReader, TASK_SIZE};
use super::search::{read_range, search_range};
use super::serial::DECODER_BUFFER_SIZE;
use super::transcode::Transcoder;
use crate::input::storage::Storage;

/// An index whose members are the lines of a file.
#[derive(Clone)]
pub(super) struct EncodedLineIndex {
    storage: Arc<Storage>,
    encoding: &'static Encoding,
    /// The code unit of a line feed.
    line_feed: &'static [u8],
}

impl EncodedLineIndex {
    /// A byte-order mark overrides `encoding`. Returns `None` if the lines are not independent.
    pub(super) fn new(storage: &Arc<Storage>, encoding: &'static Encoding) -> Option<EncodedLineIndex> {
        let encoding = Encoding::for_bom(&read_range(storage, 0, 3).ok()?).map_or(encoding, |(encoding, _)| encoding);
        let line_feed: &[u8] = match encoding {
            _ if encoding == ISO_2022_JP => return None,
            _ if encoding == UTF_16LE => b"\n\0",
            _ if encoding == UTF_16BE => b"\0\n",
            _ => b"\n",
        };
        Some(EncodedLineIndex { storage: Arc::clone(storage), encoding, line_feed })
    }
}

impl MemberIndex for EncodedLineIndex {
    fn find_candidate(&self, range: Range<u64>) -> io::Result<Option<u64>> {
        let unit_size = self.line_feed.len() as u64;
        let start = range.start.min(self.storage.get_size()).saturating_sub(unit_size).next_multiple_of(unit_size);
        let find_line_feed = |window: &[u8]| {
            memchr::memmem::find_iter(window, self.line_feed).find(|index| index.is_multiple_of(unit_size as usize))
        };
        let offset = search_range(&self.storage, start..range.end, find_line_feed)?;
        Ok(offset.map(|offset| offset + unit_size).filter(|position| range.contains(position)))
    }

    fn open_reader(&self, position: u64) -> io::Result<Box<dyn MemberReader>> {
        Ok(Box::new(EncodedLineReader { index: self.clone(), lines: position..position, transcoder: None }))
    }

    fn get_task_size(&self) -> u64 {
        TASK_SIZE * self.line_feed.len() as u64
    }
}

struct EncodedLineReader {
    index: EncodedLineIndex,
    /// The lines that `transcoder` reads. The range is empty between transcoders.
    lines: Range<u64>,
    transcoder: Option<BoxedReader<'static>>,
}

impl MemberReader for EncodedLineReader {
    fn read_until(&mut self, output: &mut [u8], stop: u64) -> io::Result<usize> {
        loop {
            if let Some(transcoder) = &mut self.transcoder {
                match transcoder.read(output)? {
                    0 => (self.transcoder, self.lines.start) = (None, self.lines.end),
                    size => return Ok(size),
                }
            }
            let (EncodedLineIndex { storage, encoding, .. }, start) = (&self.index, self.lines.start);
            if start >= stop {
                return Ok(0);
            }
            self.lines.end = self.index.find_candidate(stop..END_POSITION)?.unwrap_or(END_POSITION);
            let input = storage.read_from(start).take(self.lines.end - start);
            let decoder = if start == 0 { encoding.new_decoder() } else { encoding.new_decoder_without_bom_handling() };
            let transcoder = Transcoder::new(BufReader::with_capacity(DECODER_BUFFER_SIZE, input), decoder);
            self.transcoder = Some(Box::new(transcoder));
        }
    }

    fn get_position(&self) -> u64 {
        self.lines.start
    }
}
