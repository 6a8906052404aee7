//! Searches a compressed file for the magic numbers that start its members.

use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::Arc;

use super::member::{MemberIndex, MemberReader};
use super::serial::{Decoder, DecoderInput, SerialDecoder, buffer_input};
use crate::input::mapping::{REGION_SIZE, SharedMapping};
use crate::input::signature::Codec;
use crate::input::storage::Storage;

const SEARCH_STEP: usize = 32 << 10;

/// The longest magic number, which is how far consecutive search windows overlap.
const MAX_MAGIC_SIZE: usize = 8;

/// Reads `size` bytes at `offset`, or as many as the file has.
pub(super) fn read_range(storage: &Arc<Storage>, offset: u64, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; storage.get_size().saturating_sub(offset).min(size as u64) as usize];
    storage.read_from(offset).read_exact(&mut bytes)?;
    Ok(bytes)
}

/// Returns the first offset in `range` that `find` accepts. It is called with overlapping windows.
pub(super) fn search_range(
    storage: &Arc<Storage>,
    range: Range<u64>,
    mut find: impl FnMut(&[u8]) -> Option<usize>,
) -> io::Result<Option<u64>> {
    for offset in (range.start..range.end.min(storage.get_size())).step_by(SEARCH_STEP) {
        if let Some(index) = find(&read_range(storage, offset, SEARCH_STEP + MAX_MAGIC_SIZE)?) {
            return Ok(Some(offset + index as u64).filter(|offset| *offset < range.end));
        }
    }
    Ok(None)
}

/// The index of a format whose members start at a byte boundary with a magic number: gzip or zstd.
pub(super) struct MagicNumberIndex {
    pub(super) storage: Arc<Storage>,
    pub(super) mapping: Option<Arc<SharedMapping>>,
    pub(super) codec: Codec,
    pub(super) magic_number: &'static [u8],
    pub(super) create_decoder: fn() -> io::Result<Box<dyn Decoder>>,
}

impl MemberIndex for MagicNumberIndex {
    fn find_candidate(&self, range: Range<u64>) -> io::Result<Option<u64>> {
        let find_magic_number = |window: &[u8]| memchr::memmem::find(window, self.magic_number);
        let Some(mapping) = &self.mapping else { return search_range(&self.storage, range, find_magic_number) };
        let size = self.storage.get_size();
        for offset in (range.start..range.end.min(size)).step_by(REGION_SIZE as usize) {
            let window = offset..size.min(offset + REGION_SIZE + MAX_MAGIC_SIZE as u64);
            match find_magic_number(mapping.get_bytes(window.clone())) {
                Some(index) => return Ok(Some(offset + index as u64).filter(|offset| *offset < range.end)),
                None => mapping.release_pages(window),
            }
        }
        Ok(None)
    }

    fn open_reader(&self, position: u64) -> io::Result<Box<dyn MemberReader>> {
        let input = match self.mapping.clone() {
            Some(mapping) => Box::new(MappedInput { mapping, remaining: position..self.storage.get_size() }),
            None => buffer_input(self.storage.read_from(position)),
        };
        Ok(Box::new(SerialDecoder::new(self.codec, (self.create_decoder)()?, input, position)))
    }

    fn release_pages(&self, range: Range<u64>) {
        self.mapping.as_ref().inspect(|mapping| mapping.release_pages(range));
    }
}

/// The rest of a mapped file.
struct MappedInput {
    mapping: Arc<SharedMapping>,
    remaining: Range<u64>,
}

impl DecoderInput for MappedInput {
    fn get_available(&self) -> &[u8] {
        self.mapping.get_bytes(self.remaining.clone())
    }
}

impl BufRead for MappedInput {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.get_available())
    }

    fn consume(&mut self, size: usize) {
        self.remaining.start += size as u64;
    }
}

impl Read for MappedInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.get_available().read(buffer).inspect(|size| self.consume(*size))
    }
}
