//! Reusable buffers, and the streams that fill them.

use std::io::{self, Read};
use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::record_splitter::grow_buffer;
use crate::os::pages::request_huge_pages;

/// The size of a block of a stream, unless a record is longer or the stream is slow.
pub(super) const BLOCK_SIZE: usize = 1 << 20;

/// The space before a buffer's text, into which the incomplete last record of the previous buffer can be copied.
const HEADROOM: usize = 64 << 10;

/// Bytes that can only be read in order.
pub(super) trait ByteStream: Send {
    /// Waits for at most `timeout`, and returns whether the next read should be made before the text already read is
    /// processed. That must be false if the read could block.
    fn wait_until_ready(&self, timeout: Duration) -> bool;

    /// Appends some bytes to `buffer` and returns their number, which is 0 only at the end.
    fn append_to(&mut self, buffer: &mut TextBuffer) -> io::Result<usize>;

    /// Returns whether the end of this stream, which has been reached, is the end of its file and not of a shard.
    fn ends_file(&self) -> bool {
        true
    }
}

/// Any reader as a [`ByteStream`].
pub(super) struct ReaderStream<R> {
    pub(super) reader: R,
    pub(super) can_block: bool,
}

impl<R: Read + Send> ByteStream for ReaderStream<R> {
    fn wait_until_ready(&self, _timeout: Duration) -> bool {
        !self.can_block
    }

    fn append_to(&mut self, buffer: &mut TextBuffer) -> io::Result<usize> {
        buffer.append_with(|spare| read_uninterrupted(&mut self.reader, spare))
    }
}

/// The bytes in `buffer` and then those of `stream`, as the input of a decoder.
pub(super) struct StreamReader<'a> {
    pub(super) buffer: TextBuffer,
    /// `None` if the stream has ended.
    pub(super) stream: Option<Box<dyn ByteStream + 'a>>,
}

impl Read for StreamReader<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        if let Some(stream) = self.stream.as_mut().filter(|_| self.buffer.text.is_empty())
            && stream.append_to(&mut self.buffer)? == 0
        {
            self.stream = None;
        }
        self.buffer.get_text().read(output).inspect(|size| self.buffer.discard_front(*size))
    }
}

/// Reads once, and again whenever a signal interrupts the read.
pub(super) fn read_uninterrupted(reader: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match reader.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// Recycles buffers, since the page faults of a new one cost more than filling it. Clones share the buffers.
#[derive(Clone, Default)]
pub(super) struct BufferPool(Arc<Mutex<Vec<Vec<u8>>>>);

impl BufferPool {
    /// Returns an empty buffer with a capacity of [`BLOCK_SIZE`].
    pub(super) fn take_buffer(&self) -> TextBuffer {
        self.take_buffer_with_capacity(BLOCK_SIZE)
    }

    /// Returns an empty buffer with a capacity of at least `size` and [`BLOCK_SIZE`].
    pub(super) fn take_buffer_with_capacity(&self, size: usize) -> TextBuffer {
        let size = HEADROOM + size.next_power_of_two().max(BLOCK_SIZE);
        let mut buffers = self.0.lock();
        let recycled = buffers.iter().rposition(|bytes| bytes.len() == size).map(|index| buffers.remove(index));
        if recycled.is_none() {
            // Otherwise the pool would keep the peak number of buffers of every large size.
            buffers.retain(|bytes| bytes.len() == HEADROOM + BLOCK_SIZE);
        }
        drop(buffers);
        let bytes = recycled.unwrap_or_else(|| {
            let mut bytes = vec![0; size];
            request_huge_pages(&mut bytes);
            bytes
        });
        TextBuffer { bytes, text: HEADROOM..HEADROOM, pool: self.clone(), pooled_size: Some(size) }
    }
}

/// Text that is appended at the back and removed at the front. Dropping it returns the memory to its pool.
pub(super) struct TextBuffer {
    bytes: Vec<u8>,
    text: Range<usize>,
    pool: BufferPool,
    /// The size of `bytes` when it was taken from the pool. It is not returned once it has grown.
    pooled_size: Option<usize>,
}

impl TextBuffer {
    pub(super) fn get_text(&self) -> &[u8] {
        &self.bytes[self.text.clone()]
    }

    pub(super) fn is_full(&self) -> bool {
        self.get_spare_size() == 0
    }

    pub(super) fn get_spare_size(&self) -> usize {
        self.bytes.len() - self.text.end
    }

    /// Calls `fill` with spare capacity, which is never empty, and appends as many bytes as it returns.
    pub(super) fn append_with(&mut self, fill: impl FnOnce(&mut [u8]) -> io::Result<usize>) -> io::Result<usize> {
        if self.is_full() {
            grow_buffer(&mut self.bytes, self.text.end + BLOCK_SIZE)?;
        }
        fill(&mut self.bytes[self.text.end..]).inspect(|size| self.text.end += size)
    }

    /// Appends the text of `next`. Normally only this buffer's own text, an incomplete record, is copied.
    pub(super) fn append_buffer(&mut self, mut next: TextBuffer) -> io::Result<()> {
        if let Some(start) = next.text.start.checked_sub(self.text.len()) {
            next.bytes[start..next.text.start].copy_from_slice(self.get_text());
            next.text.start = start;
            *self = next;
        } else {
            let end = self.text.end + next.text.len();
            grow_buffer(&mut self.bytes, end)?;
            self.bytes[self.text.end..end].copy_from_slice(next.get_text());
            self.text.end = end;
        }
        Ok(())
    }

    /// Removes the first `size` bytes.
    pub(super) fn discard_front(&mut self, size: usize) {
        self.text.start += size;
        if self.text.is_empty() {
            self.clear();
        }
    }

    pub(super) fn clear(&mut self) {
        self.text = HEADROOM.min(self.bytes.len())..HEADROOM.min(self.bytes.len());
    }

    /// Removes all but the first `size` bytes.
    pub(super) fn truncate(&mut self, size: usize) {
        self.text.end = self.text.start + size;
    }

    /// Removes the first `size` bytes and returns them.
    pub(super) fn split_front(&mut self, size: usize) -> TextBuffer {
        let (front, rest) = self.get_text().split_at(size);
        let mut next = self.pool.take_buffer();
        next.text.end += rest.len();
        next.bytes.resize(next.bytes.len().max(next.text.end), 0);
        next.bytes[next.text.clone()].copy_from_slice(rest);
        self.text.end = self.text.start + front.len();
        mem::replace(self, next)
    }

    /// Removes all text and returns it, without taking another buffer from the pool.
    pub(super) fn take_text(&mut self) -> TextBuffer {
        mem::replace(self, TextBuffer { bytes: Vec::new(), text: 0..0, pool: self.pool.clone(), pooled_size: None })
    }

    /// Moves a short text to an allocation of its own size, so that a slow stream does not use a buffer per line.
    pub(super) fn shrink_if_short(&mut self) {
        if self.text.len() < self.bytes.len().saturating_sub(HEADROOM) / 4 {
            *self = TextBuffer {
                bytes: self.get_text().to_vec(),
                text: 0..self.text.len(),
                pool: self.pool.clone(),
                pooled_size: None,
            };
        }
    }
}

impl Drop for TextBuffer {
    fn drop(&mut self) {
        if self.pooled_size == Some(self.bytes.len()) {
            self.pool.0.lock().push(mem::take(&mut self.bytes));
        }
    }
}
