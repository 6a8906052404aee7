//! bzip2, through `mibz2` for the ordinary blocks of a file, and through the slower `bzip2` crate for all else.
//!
//! A stream is a header, its blocks and a trailer. Each block, and the trailer, starts with a 48-bit *marker* at any
//! bit offset, followed by a 32-bit checksum. A block's position is that of the byte in which its marker starts.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use bzip2::{Decompress, Status};
use mibz2::Kernels;
use mibz2::bits::Bits;
use mibz2::block::{Item, Symbols, read_item};
use mibz2::bwt::{InverseBwt, Segmented};
use parking_lot::Mutex;

use super::member::{END_POSITION, MemberIndex, MemberReader};
use super::search::{read_range, search_range};
use super::serial::{DecodeStep, Decoder, build_corruption_error, convert_decoder_error, skip_padding};
use crate::input::signature::Codec;
use crate::input::storage::Storage;

const BLOCK_MARKER: u64 = 0x3141_5926_5359;
const TRAILER_MARKER: u64 = 0x1772_4538_5090;
const MARKER_BITS: u64 = 48;
const CHECKSUM_BITS: u64 = 32;

/// A stream header that allows the largest block size.
const STREAM_HEADER: &[u8] = b"BZh9";

/// Bit `n` of an entry is set if that byte is the second of a marker that starts at bit `n` of the first, and bit
/// `n + 8` if it is the third.
static SHIFT_MASKS: [u16; 256] = {
    let mut masks = [0; 256];
    let mut shift = 0;
    while shift < 8 {
        masks[(BLOCK_MARKER >> (32 + shift)) as u8 as usize] |= 1 << shift;
        masks[(TRAILER_MARKER >> (32 + shift)) as u8 as usize] |= 1 << shift;
        masks[(BLOCK_MARKER >> (24 + shift)) as u8 as usize] |= 0x100 << shift;
        masks[(TRAILER_MARKER >> (24 + shift)) as u8 as usize] |= 0x100 << shift;
        shift += 1;
    }
    masks
};

pub(super) fn create_decoder() -> io::Result<Box<dyn Decoder>> {
    Ok(Box::new(Decompress::new(false)))
}

impl Decoder for Decompress {
    fn decode(&mut self, input: &[u8], output: &mut [u8]) -> io::Result<DecodeStep> {
        let (total_in, total_out) = (self.total_in(), self.total_out());
        let status = self.decompress(input, output).map_err(io::Error::other)?;
        let (input_size, output_size) =
            ((self.total_in() - total_in) as usize, (self.total_out() - total_out) as usize);
        match status {
            Status::MemNeeded => return Err(io::ErrorKind::OutOfMemory.into()),
            Status::StreamEnd => *self = Decompress::new(false),
            _ => {}
        }
        Ok(DecodeStep { input_size, output_size, ends_member: status == Status::StreamEnd })
    }
}

/// Returns the bit offset of the first of `markers` that starts in the byte `range`.
fn find_marker(storage: &Arc<Storage>, range: Range<u64>, markers: &[u64]) -> io::Result<Option<u64>> {
    let mut shift = 0;
    let offset = search_range(storage, range, |window| {
        window.array_windows::<8>().position(|bytes| {
            let is_marker = |shift: &u64| markers.contains(&(u64::from_be_bytes(*bytes) << shift >> 16));
            SHIFT_MASKS[usize::from(bytes[1])] & (SHIFT_MASKS[usize::from(bytes[2])] >> 8) != 0
                && (0..8).find(is_marker).inspect(|found| shift = *found).is_some()
        })
    })?;
    Ok(offset.map(|offset| offset * 8 + shift))
}

/// Reads the `size` bytes that start at `bit_offset`.
fn read_shifted(storage: &Arc<Storage>, bit_offset: u64, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = read_range(storage, bit_offset / 8, size + 1)?;
    if (bytes.len() as u64) < (bit_offset % 8 + size as u64 * 8).div_ceil(8) {
        return Err(build_corruption_error(Codec::Bzip2, "unexpected end of data"));
    }
    bytes.resize(size + 1, 0);
    let shift = 8 - bit_offset % 8;
    Ok(bytes.array_windows().map(|pair| (u16::from_be_bytes(*pair) >> shift) as u8).collect())
}

#[derive(Clone)]
pub(super) struct Bzip2Index {
    storage: Arc<Storage>,
    scratch_pool: Arc<Mutex<Vec<BlockScratch>>>,
}

impl Bzip2Index {
    /// The largest compressed block that is decoded whole. Only nearly random data exceeds it.
    const MAX_WHOLE_SIZE: usize = 768 << 10;

    pub(super) fn new(storage: Arc<Storage>) -> Bzip2Index {
        Bzip2Index { storage, scratch_pool: Arc::default() }
    }

    /// Decodes the block at `bit_offset` at once. Returns `None` if its input or output is too large, or if it is
    /// corrupt or randomised, which `mibz2` does not support.
    pub(super) fn decode_whole_block(&self, bit_offset: u64) -> Option<Bzip2Block> {
        let input = read_range(&self.storage, bit_offset / 8, Bzip2Index::MAX_WHOLE_SIZE).ok()?;
        let mut bits = Bits::at(&input, bit_offset % 8);
        let Ok(Item::Block(symbols)) = read_item(&mut bits, 9, Vec::new()) else { return None };
        if bits.overran() {
            return None;
        }
        let mut scratch = self.scratch_pool.lock().pop().unwrap_or_default();
        let text = scratch.decode_symbols(&symbols);
        self.scratch_pool.lock().push(scratch);
        Some(Bzip2Block::Whole { text: io::Cursor::new(text?), end_bit_offset: bit_offset / 8 * 8 + bits.bit_pos() })
    }
}

/// The working memory of `mibz2`, which is reused because it takes about 7 MB.
#[derive(Default)]
struct BlockScratch {
    last_column: Vec<u8>,
    inverter: Segmented,
    /// The text, in which four equal bytes are followed by the number of further ones.
    run_length_text: Vec<u8>,
}

impl BlockScratch {
    /// The limit on the growth of a block through its runs. Without one, a block could take 46 MB.
    const MAX_RUN_SIZE: u32 = 3 << 20;

    /// The stages of [`mibz2::decode_block`], with a limit on the output before the last.
    fn decode_symbols(&mut self, symbols: &Symbols) -> Option<Vec<u8>> {
        let (kernels, mut byte_counts, mut text) = (Kernels::detect(), [0; 256], Vec::new());
        let len = mibz2::mtf::mtf(symbols, &mut self.last_column, &mut byte_counts, kernels).ok()?;
        if symbols.orig_ptr as usize >= len {
            return None;
        }
        self.inverter.invert(&self.last_column, &byte_counts, symbols.orig_ptr, &mut self.run_length_text);
        let get_run_size = |&[a, b, c, d, count]: &[u8; 5]| u32::from(count * u8::from((a == b) & (b == c) & (c == d)));
        if self.run_length_text.array_windows().map(get_run_size).sum::<u32>() > BlockScratch::MAX_RUN_SIZE {
            return None;
        }
        mibz2::rle::unrle(&self.run_length_text, &mut text, kernels).ok()?;
        (mibz2::crc::crc32(&text, kernels) == symbols.crc).then_some(text)
    }
}

impl MemberIndex for Bzip2Index {
    fn find_candidate(&self, range: Range<u64>) -> io::Result<Option<u64>> {
        Ok(find_marker(&self.storage, range, &[BLOCK_MARKER])?.map(|bit_offset| bit_offset / 8))
    }

    fn open_reader(&self, position: u64) -> io::Result<Box<dyn MemberReader>> {
        let next = match find_marker(&self.storage, position..position + 1, &[BLOCK_MARKER])? {
            Some(bit_offset) => NextItem::Marker { bit_offset },
            None => NextItem::Header { position },
        };
        Ok(Box::new(Bzip2Reader { index: self.clone(), next, block: None, block_checksum: 0, stream_checksum: None }))
    }

    /// Each task decodes exactly one block, which `resume_stream_checksum` relies on.
    fn get_task_size(&self) -> u64 {
        1
    }
}

#[derive(Clone, Copy)]
enum NextItem {
    /// A stream header, padding or the end of the file.
    Header {
        position: u64,
    },
    Marker {
        bit_offset: u64,
    },
}

/// The block that a reader is in.
pub(super) enum Bzip2Block {
    Whole { text: io::Cursor<Vec<u8>>, end_bit_offset: u64 },
    Streamed(BlockDecoder),
}

struct Bzip2Reader {
    index: Bzip2Index,
    next: NextItem,
    block: Option<Bzip2Block>,
    /// The checksum of the latest block.
    block_checksum: u32,
    /// The combined checksum of the stream's blocks, unless the reader started after the first of them.
    stream_checksum: Option<u32>,
}

impl Bzip2Reader {
    fn read_header(&mut self, position: u64) -> io::Result<()> {
        self.next = match read_range(&self.index.storage, position, STREAM_HEADER.len())?[..] {
            [b'B', b'Z', b'h', b'1'..=b'9'] => NextItem::Marker { bit_offset: (position + 4) * 8 },
            _ if skip_padding(&mut BufReader::new(self.index.storage.read_from(position)), Codec::Bzip2)? => {
                return Err(build_corruption_error(Codec::Bzip2, "invalid stream header"));
            }
            _ => NextItem::Header { position: END_POSITION },
        };
        self.stream_checksum = Some(0);
        Ok(())
    }

    fn read_marker(&mut self, bit_offset: u64) -> io::Result<()> {
        let bytes = read_shifted(&self.index.storage, bit_offset, ((MARKER_BITS + CHECKSUM_BITS) / 8) as usize)?;
        let bits = bytes.iter().fold(0, |bits, byte| bits << 8 | u128::from(*byte));
        let (marker, checksum) = ((bits >> CHECKSUM_BITS) as u64, bits as u32);
        if marker == BLOCK_MARKER {
            self.block_checksum = checksum;
            self.resume_stream_checksum(self.stream_checksum);
            let whole_block = self.index.decode_whole_block(bit_offset);
            self.block = whole_block.or_else(|| Some(Bzip2Block::Streamed(BlockDecoder::new(bit_offset))));
        } else if marker == TRAILER_MARKER && self.stream_checksum.is_none_or(|expected| expected == checksum) {
            self.next = NextItem::Header { position: (bit_offset + MARKER_BITS + CHECKSUM_BITS).div_ceil(8) };
        } else {
            return Err(build_corruption_error(Codec::Bzip2, "invalid stream trailer or checksum"));
        }
        Ok(())
    }
}

impl MemberReader for Bzip2Reader {
    fn read_until(&mut self, output: &mut [u8], stop: u64) -> io::Result<usize> {
        loop {
            if let Some(block) = &mut self.block {
                let (size, bit_offset) = match block {
                    Bzip2Block::Whole { text, end_bit_offset } => (text.read(output)?, *end_bit_offset),
                    Bzip2Block::Streamed(decoder) => (decoder.read(&self.index.storage, output)?, decoder.bits.end),
                };
                if size > 0 {
                    return Ok(size);
                }
                (self.block, self.next) = (None, NextItem::Marker { bit_offset });
            }
            match self.next {
                _ if self.get_position() >= stop => return Ok(0),
                NextItem::Header { position } => self.read_header(position)?,
                NextItem::Marker { bit_offset } => self.read_marker(bit_offset)?,
            }
        }
    }

    fn get_position(&self) -> u64 {
        match self.next {
            NextItem::Header { position } => position,
            NextItem::Marker { bit_offset } => bit_offset / 8,
        }
    }

    fn get_stream_checksum(&self) -> Option<u32> {
        self.stream_checksum
    }

    fn resume_stream_checksum(&mut self, previous_checksum: Option<u32>) {
        self.stream_checksum = previous_checksum.map(|checksum| checksum.rotate_left(1) ^ self.block_checksum);
    }
}

/// Decodes one block, whose end is not known in advance, by shifting it to a byte boundary and prefixing a header.
///
/// The decoder produces no output until it has read the whole block. It is given the bits up to each marker in turn,
/// so a marker that yields no output was a false positive inside the block.
pub(super) struct BlockDecoder {
    decoder: Decompress,
    /// From the block's marker to the latest one found.
    bits: Range<u64>,
    input: Vec<u8>,
    consumed_size: usize,
}

impl BlockDecoder {
    /// An upper bound on a block's compressed size: 900,000 symbols of 20 bits, and the tables.
    const MAX_SIZE: u64 = 3 << 20;

    fn new(bit_offset: u64) -> BlockDecoder {
        let (decoder, input) = (Decompress::new(false), STREAM_HEADER.to_vec());
        BlockDecoder { decoder, bits: bit_offset..bit_offset, input, consumed_size: 0 }
    }

    /// Returns 0 once the block has ended and its checksum has been verified.
    fn read(&mut self, storage: &Arc<Storage>, output: &mut [u8]) -> io::Result<usize> {
        loop {
            let step = self.decoder.decode(&self.input[self.consumed_size..], output);
            let step = step.map_err(|error| convert_decoder_error(Codec::Bzip2, error))?;
            self.consumed_size += step.input_size;
            if self.decoder.total_out() > 0 {
                return Ok(step.output_size);
            }
            let range = self.bits.end / 8 + 1..self.bits.start / 8 + BlockDecoder::MAX_SIZE;
            let Some(end) = find_marker(storage, range, &[BLOCK_MARKER, TRAILER_MARKER])? else {
                return Err(build_corruption_error(Codec::Bzip2, "a block has no end"));
            };
            let start = self.bits.start + (self.input.len() - STREAM_HEADER.len()) as u64 * 8;
            self.input.extend(read_shifted(storage, start, end.saturating_sub(start).div_ceil(8) as usize)?);
            self.bits.end = end;
        }
    }
}
