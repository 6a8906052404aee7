//! Decodes the blocks of one lz4 frame separately, through `lz4_flex`'s block decoder.
//!
//! This covers what the `lz4` command writes by default. The frame's checksum covers all of its text, so it is verified
//! in order, by a [`ContentCheck`].

use std::hash::Hasher;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use twox_hash::XxHash32;

use super::member::{ContentCheck, END_POSITION, MemberIndex, MemberReader};
use super::search::read_range;
use super::serial::build_corruption_error;
use crate::input::signature::Codec;
use crate::input::storage::Storage;

const MAGIC_NUMBER: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];

/// The flags of a frame of version 1 with independent blocks, and the two further flags that are supported.
const REQUIRED_FLAGS: u8 = 0x60;
const CONTENT_SIZE_FLAG: u8 = 0x08;
const CONTENT_CHECKSUM_FLAG: u8 = 0x04;

const MAX_HEADER_SIZE: usize = 15;

/// The bit of a block's size field that marks it as uncompressed.
const UNCOMPRESSED_BIT: u32 = 1 << 31;

/// Listing a block takes a read, so a file whose blocks are smaller than this on average is decoded serially.
const MIN_MEAN_BLOCK_SIZE: u64 = 4 << 10;

#[derive(Clone, Copy)]
struct Lz4Block {
    /// The position of the data, after the size field.
    position: u64,
    stored_size: usize,
    is_compressed: bool,
}

/// The blocks of a file that is exactly one frame.
#[derive(Clone)]
pub(super) struct Lz4Index {
    storage: Arc<Storage>,
    blocks: Arc<[Lz4Block]>,
    max_block_size: usize,
    content_size: Option<u64>,
    content_checksum: Option<u32>,
}

impl Lz4Index {
    /// Returns `None` for any other file. If it is invalid, the serial decoder reports that, after the valid data.
    pub(super) fn parse(storage: &Arc<Storage>) -> Option<Lz4Index> {
        let header = read_range(storage, 0, MAX_HEADER_SIZE).ok()?;
        let descriptor = header.strip_prefix(&MAGIC_NUMBER)?;
        let (&[flags, size_code], rest) = descriptor.split_first_chunk()?;
        if flags & !(CONTENT_SIZE_FLAG | CONTENT_CHECKSUM_FLAG) != REQUIRED_FLAGS {
            return None;
        }
        let content_size =
            if flags & CONTENT_SIZE_FLAG == 0 { None } else { Some(u64::from_le_bytes(*rest.first_chunk()?)) };
        let descriptor_size = 2 + content_size.map_or(0, |size| size_of_val(&size));
        let header_checksum = (XxHash32::oneshot(0, &descriptor[..descriptor_size]) >> 8) as u8;
        if !matches!(size_code, 0x40 | 0x50 | 0x60 | 0x70) || *descriptor.get(descriptor_size)? != header_checksum {
            return None;
        }
        let max_block_size = 1 << (8 + 2 * (size_code >> 4));

        let read_field = |position: &mut u64| {
            let bytes = read_range(storage, *position, 4).ok()?;
            *position += 4;
            Some(u32::from_le_bytes(*bytes.first_chunk()?))
        };
        let (mut position, mut blocks) = ((MAGIC_NUMBER.len() + descriptor_size + 1) as u64, Vec::new());
        while let size_field @ 1.. = read_field(&mut position)? {
            let stored_size = (size_field & !UNCOMPRESSED_BIT) as usize;
            if !(1..=max_block_size).contains(&stored_size)
                || blocks.len() as u64 > storage.get_size() / MIN_MEAN_BLOCK_SIZE
            {
                return None;
            }
            blocks.push(Lz4Block { position, stored_size, is_compressed: size_field & UNCOMPRESSED_BIT == 0 });
            position += stored_size as u64;
        }
        let content_checksum = if flags & CONTENT_CHECKSUM_FLAG == 0 { None } else { Some(read_field(&mut position)?) };
        let (storage, blocks) = (Arc::clone(storage), blocks.into());
        (position == storage.get_size()).then_some(Lz4Index {
            storage,
            blocks,
            max_block_size,
            content_size,
            content_checksum,
        })
    }

    fn find_block(&self, min_position: u64) -> Option<Lz4Block> {
        self.blocks.get(self.blocks.partition_point(|block| block.position < min_position)).copied()
    }

    /// Decodes `block` into `output`, which has room for the largest block, and returns the size of its text.
    fn decode_block(&self, block: Lz4Block, output: &mut [u8]) -> io::Result<usize> {
        if !block.is_compressed {
            self.storage.read_from(block.position).read_exact(&mut output[..block.stored_size])?;
            return Ok(block.stored_size);
        }
        let input = read_range(&self.storage, block.position, block.stored_size)?;
        lz4_flex::block::decompress_into(&input, &mut output[..self.max_block_size])
            .map_err(|error| build_corruption_error(Codec::Lz4, error))
    }
}

impl MemberIndex for Lz4Index {
    fn find_candidate(&self, range: Range<u64>) -> io::Result<Option<u64>> {
        Ok(self.find_block(range.start).map(|block| block.position).filter(|position| *position < range.end))
    }

    fn open_reader(&self, position: u64) -> io::Result<Box<dyn MemberReader>> {
        let next_block = self.find_block(position);
        Ok(Box::new(Lz4BlockReader { index: self.clone(), next_block, text: Vec::new(), unread: 0..0 }))
    }

    fn create_content_check(&self) -> Option<Box<dyn ContentCheck>> {
        Some(Box::new(FrameCheck { index: self.clone(), hasher: XxHash32::with_seed(0), size: 0 }))
    }
}

struct Lz4BlockReader {
    index: Lz4Index,
    next_block: Option<Lz4Block>,
    /// The last block that was decoded for an output that might have been too small, and the part not yet returned.
    text: Vec<u8>,
    unread: Range<usize>,
}

impl MemberReader for Lz4BlockReader {
    fn read_until(&mut self, output: &mut [u8], stop: u64) -> io::Result<usize> {
        while self.unread.is_empty()
            && let Some(block) = self.next_block.filter(|block| block.position < stop)
        {
            self.next_block = self.index.find_block(block.position + 1);
            if output.len() < self.index.max_block_size {
                self.text.resize(self.index.max_block_size, 0);
                self.unread = 0..self.index.decode_block(block, &mut self.text)?;
            } else if let size @ 1.. = self.index.decode_block(block, output)? {
                return Ok(size);
            }
        }
        (&self.text[self.unread.clone()]).read(output).inspect(|size| self.unread.start += size)
    }

    fn get_position(&self) -> u64 {
        self.next_block.map_or(END_POSITION, |block| block.position)
    }

    fn find_direct_output_size(&self, stop: u64, max_size: usize) -> Option<usize> {
        let is_at_block = self.unread.is_empty() && self.get_position() < stop;
        Some(self.index.max_block_size).filter(|size| is_at_block && *size <= max_size)
    }
}

/// Compares the text with the size and the checksum that its frame states.
struct FrameCheck {
    index: Lz4Index,
    hasher: XxHash32,
    size: u64,
}

impl ContentCheck for FrameCheck {
    fn add_text(&mut self, text: &[u8]) {
        self.size += text.len() as u64;
        if self.index.content_checksum.is_some() {
            self.hasher.write(text);
        }
    }

    fn verify(&self) -> io::Result<()> {
        if self.index.content_size.is_some_and(|expected| expected != self.size) {
            return Err(build_corruption_error(Codec::Lz4, "incorrect content size"));
        }
        if self.index.content_checksum.is_some_and(|expected| expected != self.hasher.finish_32()) {
            return Err(build_corruption_error(Codec::Lz4, "incorrect content checksum"));
        }
        Ok(())
    }
}
