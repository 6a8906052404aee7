//! Detects a stream's format, and reads its decoded text into a buffer.

use std::io;
use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::input::buffer::{BufferPool, ByteStream, ReaderStream, StreamReader, TextBuffer};
use crate::input::codec::{self, END_POSITION, MemberIndex, ParallelDecoder, TaskScheduler};
use crate::input::file::OpenedStream;
use crate::input::file_set::Input;
use crate::input::head::Peek;
use crate::input::layout::Records;
use crate::input::line_count::count_line_ends;
use crate::input::mapping::SharedMapping;
use crate::input::signature::{ContentType, check_extension, get_extension_check_size};
use crate::input::storage::Storage;
use crate::{Error, ErrorKind, Result};

/// How long records wait for the rest of their block.
const MAX_FILL_DELAY: Duration = Duration::from_millis(4);

/// The limit on nested compression. There are files that decompress to themselves.
const MAX_COMPRESSION_DEPTH: usize = 4;

/// The file that a stream reads, and the resources that it may use.
#[derive(Clone, Copy)]
pub(in crate::input) struct StreamContext<'a> {
    pub(in crate::input) input: &'a Input,
    pub(in crate::input) file_index: usize,
    pub(in crate::input) buffer_pool: &'a BufferPool,
    /// `None` if decoding is serial.
    pub(in crate::input) scheduler: Option<TaskScheduler<'a>>,
}

impl<'a> StreamContext<'a> {
    fn map_file(&self, storage: &Storage) -> Option<SharedMapping> {
        let Storage::File { file, start: 0, snapshot } = storage else { return None };
        self.input.map_file(file, snapshot.size, 0..0)
    }

    /// Decodes the members of `index` that start in `range`.
    pub(super) fn open_decoder(&self, index: &Arc<dyn MemberIndex>, range: Range<u64>) -> Result<ParallelDecoder<'a>> {
        Ok(ParallelDecoder::new(Arc::clone(index), range, self.scheduler, self.buffer_pool)?)
    }
}

/// A compressed file whose decoded bytes are its text, after a byte-order mark of `bom_size` bytes.
pub(super) struct IndexedText {
    pub(super) index: Arc<dyn MemberIndex>,
    pub(super) bom_size: u64,
}

/// Buffers the text of a stream, and counts the lines that it discards.
///
/// Its line numbers omit the text that [`split_front`](TextReader::split_front) has returned, which the workers count.
pub(super) struct TextReader<'a> {
    stream: Box<dyn ByteStream + 'a>,
    buffer: TextBuffer,
    /// The number of the line on which the buffer starts.
    line: u64,
    /// Determines what ends a line, once the layout is known.
    pub(super) records: Records,
    has_ended: bool,
    /// Why no more can be read. The text before it is still processed, since it may hold an earlier error.
    error: Option<Arc<io::Error>>,
}

impl<'a> TextReader<'a> {
    /// Reads `stream`, which needs no decoding and starts on line number `line`.
    pub(super) fn new(stream: Box<dyn ByteStream + 'a>, buffer_pool: &BufferPool, line: u64) -> TextReader<'a> {
        TextReader {
            stream,
            buffer: buffer_pool.take_buffer(),
            line,
            records: Records::Lines,
            has_ended: false,
            error: None,
        }
    }

    /// Wraps `opened` in decoders until it yields text. Also returns the file's index, if shards can divide it.
    pub(super) fn open(
        context: StreamContext<'a>,
        opened: OpenedStream<'a>,
    ) -> Result<(TextReader<'a>, Option<IndexedText>)> {
        let Input { encoding, .. } = *context.input;
        let name = context.input.get_file(context.file_index).get_name();
        let can_block = opened.storage.is_none();
        let mut storage = opened.storage.filter(|_| context.scheduler.is_some());
        let mut reader = TextReader::new(opened.stream, context.buffer_pool, 1);
        let mut member_index = None;
        for depth in 0..=MAX_COMPRESSION_DEPTH {
            while !reader.has_ended && !ContentType::is_detectable(reader.get_text()) {
                reader.read_more()?;
            }
            match ContentType::detect(reader.get_text(), encoding.is_some())? {
                ContentType::Compressed(codec) => {
                    member_index = storage
                        .take()
                        .and_then(|storage| codec::open_member_index(&storage, codec, || context.map_file(&storage)));
                    let input = reader.rewind();
                    reader.stream = match &member_index {
                        Some(index) => Box::new(context.open_decoder(index, 0..END_POSITION)?),
                        None => Box::new(ReaderStream { reader: codec::decompress(input, codec)?, can_block }),
                    };
                }
                ContentType::EncodedText => {
                    let input = reader.rewind();
                    reader.stream = match storage.and_then(|storage| codec::open_line_index(&storage, encoding)) {
                        Some(index) => Box::new(context.open_decoder(&index, 0..END_POSITION)?),
                        None => Box::new(ReaderStream { reader: codec::transcode(input, encoding)?, can_block }),
                    };
                    return Ok((reader, None));
                }
                ContentType::Text { bom_size } => {
                    if depth == 0 {
                        check_extension(name, reader.peek(get_extension_check_size(name))?)?;
                    }
                    reader.discard_front(bom_size);
                    let member_index = member_index.filter(|index| index.is_divisible());
                    return Ok((reader, member_index.map(|index| IndexedText { index, bom_size: bom_size as u64 })));
                }
            }
        }
        Err(Error::input(format!("the data has more than {MAX_COMPRESSION_DEPTH} layers of compression")))
    }

    /// Returns the text that has been read and not yet removed.
    pub(super) fn get_text(&self) -> &[u8] {
        self.buffer.get_text()
    }

    pub(super) fn get_line(&self) -> u64 {
        self.line
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Returns whether the buffer holds the end of the file.
    pub(super) fn has_end_of_file(&self) -> bool {
        self.has_ended && self.stream.ends_file()
    }

    /// Reads once, which may block. Fails if an earlier read did.
    pub(super) fn read_more(&mut self) -> Result<()> {
        match &self.error {
            Some(error) if codec::is_encoding_error(error) => Err(Error::input(error)
                .at_line(self.line + count_line_ends(self.records, self.get_text()))
                .with_hint("specify the input's encoding with `encoding`")),
            Some(error) => Err(Error::new(ErrorKind::Io(error.kind()), Arc::clone(error))),
            None => {
                self.read_once();
                Ok(())
            }
        }
    }

    fn read_once(&mut self) {
        match self.stream.append_to(&mut self.buffer) {
            Ok(size) => self.has_ended = size == 0,
            Err(error) => self.error = Some(Arc::new(error)),
        }
    }

    /// Reads until the buffer is full, the stream ends or fails, or it has no data after [`MAX_FILL_DELAY`].
    pub(super) fn fill_buffer(&mut self) {
        let deadline = Instant::now() + MAX_FILL_DELAY;
        while !self.has_ended
            && self.error.is_none()
            && !self.buffer.is_full()
            && self.stream.wait_until_ready(deadline.saturating_duration_since(Instant::now()))
        {
            self.read_once();
        }
    }

    pub(super) fn discard_front(&mut self, size: usize) {
        self.line += count_line_ends(self.records, &self.get_text()[..size]);
        self.buffer.discard_front(size);
    }

    /// Removes the first `size` bytes and returns them.
    pub(super) fn split_front(&mut self, size: usize) -> TextBuffer {
        if self.has_ended && size == self.get_text().len() {
            return self.buffer.take_text();
        }
        self.buffer.split_front(size)
    }

    /// Removes the stream and returns it, preceded by the bytes that have been read from it.
    fn rewind(&mut self) -> Box<StreamReader<'a>> {
        let buffer = self.buffer.split_front(self.get_text().len());
        let stream = mem::replace(&mut self.stream, Box::new(ReaderStream { reader: io::empty(), can_block: false }));
        Box::new(StreamReader { buffer, stream: (!mem::take(&mut self.has_ended)).then_some(stream) })
    }
}

impl Peek for TextReader<'_> {
    fn peek(&mut self, size: usize) -> Result<&[u8]> {
        while !self.has_ended && self.get_text().len() < size {
            self.read_more()?;
        }
        Ok(self.get_text())
    }
}
