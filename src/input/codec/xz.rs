//! xz, through `liblzma`, or through `lzma-rust2`, which is slower but needs no C compiler.
//!
//! Each stream of a file ends with an index of its blocks. A block is decoded on its own by wrapping it in a stream
//! with one block, so the decoder still verifies its checksum and the sizes that the index states.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use super::member::{END_POSITION, MemberIndex, MemberReader};
use super::search::read_range;
use super::serial::{DecodeStep, Decoder, SerialDecoder, buffer_input};
use crate::input::signature::Codec;
use crate::input::storage::Storage;

const HEADER_MAGIC: &[u8] = b"\xfd7zXZ\0";
const FOOTER_MAGIC: &[u8] = b"YZ";

/// The size of a stream's header, and of its footer.
const HEADER_SIZE: u64 = 12;

/// A file with a larger index, or more padding, is decoded serially.
const MAX_INDEX_SIZE: u64 = 64 << 20;
const MAX_PADDING_SIZE: u64 = 64 << 10;

cfg_select! {
    feature = "liblzma" => {
        use liblzma::stream::{Action, Error, Status, Stream};

        pub(super) fn create_decoder() -> io::Result<Box<dyn Decoder>> {
            Ok(Box::new(Stream::new_stream_decoder(u64::MAX, 0)?))
        }

        impl Decoder for Stream {
            fn decode(&mut self, input: &[u8], output: &mut [u8]) -> io::Result<DecodeStep> {
                let (total_in, total_out) = (self.total_in(), self.total_out());
                let ends_member = match self.process(input, output, Action::Run) {
                    Err(Error::Mem) => return Err(io::ErrorKind::OutOfMemory.into()),
                    result => result? == Status::StreamEnd,
                };
                let (input_size, output_size) = (self.total_in() - total_in, self.total_out() - total_out);
                if ends_member {
                    *self = Stream::new_stream_decoder(u64::MAX, 0)?;
                }
                Ok(DecodeStep { input_size: input_size as usize, output_size: output_size as usize, ends_member })
            }
        }
    }
    _ => {
        use lzma_rust2::{Action, Status, XzStream};

        pub(super) fn create_decoder() -> io::Result<Box<dyn Decoder>> {
            Ok(Box::new(XzStream::new(false)))
        }

        impl Decoder for XzStream {
            fn decode(&mut self, input: &[u8], output: &mut [u8]) -> io::Result<DecodeStep> {
                let result = self.process(input, output, Action::Run)?;
                let ends_member = result.status == Status::StreamEnd;
                if ends_member {
                    *self = XzStream::new(false);
                }
                Ok(DecodeStep { input_size: result.bytes_consumed, output_size: result.bytes_produced, ends_member })
            }
        }
    }
}

/// One record of a stream's index.
#[derive(Clone, Copy)]
struct XzBlock {
    position: u64,
    /// The stored size, without the padding to a multiple of 4 bytes.
    unpadded_size: u64,
    decoded_size: u64,
    stream_flags: [u8; 2],
}

impl XzBlock {
    fn get_stored_size(&self) -> u64 {
        self.unpadded_size.next_multiple_of(4)
    }

    fn open_decoder(&self, storage: &Arc<Storage>) -> io::Result<SerialDecoder<'static>> {
        let index = encode_index(&[*self]);
        let footer = encode_footer(index.len() as u64, self.stream_flags);
        let stream = io::Cursor::new(encode_header(self.stream_flags))
            .chain(storage.read_from(self.position).take(self.get_stored_size()))
            .chain(io::Cursor::new([index, footer].concat()));
        Ok(SerialDecoder::new(Codec::Xz, create_decoder()?, buffer_input(stream), 0))
    }
}

fn encode_header(stream_flags: [u8; 2]) -> Vec<u8> {
    [HEADER_MAGIC, &stream_flags, &crc32fast::hash(&stream_flags).to_le_bytes()].concat()
}

fn encode_footer(index_size: u64, stream_flags: [u8; 2]) -> Vec<u8> {
    let fields = [&((index_size / 4 - 1) as u32).to_le_bytes()[..], &stream_flags].concat();
    [&crc32fast::hash(&fields).to_le_bytes()[..], &fields, FOOTER_MAGIC].concat()
}

fn encode_index(blocks: &[XzBlock]) -> Vec<u8> {
    let mut bytes = vec![0];
    let sizes = blocks.iter().flat_map(|block| [block.unpadded_size, block.decoded_size]);
    for mut value in [blocks.len() as u64].into_iter().chain(sizes) {
        while value >= 0x80 {
            bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        bytes.push(value as u8);
    }
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn parse_varint(bytes: &mut &[u8]) -> Option<u64> {
    let size = bytes.iter().take(9).position(|byte| *byte < 0x80)? + 1;
    Some(bytes.split_off(..size)?.iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

/// Appends the blocks of the stream that ends at `end`, last first, and returns the stream's start. Its header, index
/// and footer are valid if they equal the encoding of what was parsed from them.
fn parse_stream(storage: &Arc<Storage>, end: u64, all_blocks: &mut Vec<XzBlock>) -> Option<u64> {
    let footer_start = end.checked_sub(HEADER_SIZE)?;
    let footer = read_range(storage, footer_start, HEADER_SIZE as usize).ok()?;
    let index_size = (u64::from(u32::from_le_bytes(*footer[4..].first_chunk()?)) + 1) * 4;
    let stream_flags = [footer[8], footer[9]];
    if footer != encode_footer(index_size, stream_flags) || index_size > MAX_INDEX_SIZE {
        return None;
    }

    let mut position = footer_start.checked_sub(index_size)?;
    let index = read_range(storage, position, index_size as usize).ok()?;
    let fields = &mut &index[1..];
    let parse_blocks = (0..parse_varint(fields)?).map(|_| {
        let unpadded_size = parse_varint(fields).filter(|size| *size > 0)?;
        Some(XzBlock { position: 0, unpadded_size, decoded_size: parse_varint(fields)?, stream_flags })
    });
    let blocks = parse_blocks.collect::<Option<Vec<_>>>().filter(|blocks| encode_index(blocks) == index)?;
    for block in blocks.into_iter().rev() {
        position = position.checked_sub(block.get_stored_size())?;
        all_blocks.push(XzBlock { position, ..block });
    }

    let start = position.checked_sub(HEADER_SIZE)?;
    (read_range(storage, start, HEADER_SIZE as usize).ok()? == encode_header(stream_flags)).then_some(start)
}

/// The blocks of all streams of a file, in order.
#[derive(Clone)]
pub(super) struct XzIndex {
    storage: Arc<Storage>,
    blocks: Arc<[XzBlock]>,
}

impl XzIndex {
    /// Returns `None` if the indexes are invalid. The serial decoder then reports the error, after the valid data.
    pub(super) fn parse(storage: &Arc<Storage>) -> Option<XzIndex> {
        let (mut end, mut blocks) = (storage.get_size(), Vec::new());
        while end > 0 {
            if read_range(storage, end - 1, 1).ok()? == [0] {
                let start = end.saturating_sub(MAX_PADDING_SIZE);
                let bytes = read_range(storage, start, (end - start) as usize).ok()?;
                end = start + bytes.iter().rposition(|byte| *byte != 0)? as u64 + 1;
            }
            end = parse_stream(storage, end, &mut blocks)?;
        }
        Some(XzIndex { storage: Arc::clone(storage), blocks: blocks.into_iter().rev().collect() })
    }

    fn find_block(&self, min_position: u64) -> Option<&XzBlock> {
        self.blocks.get(self.blocks.partition_point(|block| block.position < min_position))
    }
}

impl MemberIndex for XzIndex {
    fn find_candidate(&self, range: Range<u64>) -> io::Result<Option<u64>> {
        Ok(self.find_block(range.start).map(|block| block.position).filter(|position| *position < range.end))
    }

    fn open_reader(&self, position: u64) -> io::Result<Box<dyn MemberReader>> {
        Ok(Box::new(XzReader { index: self.clone(), position, decoder: None }))
    }
}

struct XzReader {
    index: XzIndex,
    /// The position of the next block, or a lower bound on it.
    position: u64,
    decoder: Option<SerialDecoder<'static>>,
}

impl MemberReader for XzReader {
    fn read_until(&mut self, output: &mut [u8], stop: u64) -> io::Result<usize> {
        loop {
            if let Some(decoder) = &mut self.decoder {
                match decoder.read(output)? {
                    0 => self.decoder = None,
                    size => return Ok(size),
                }
            }
            let block = self.index.find_block(self.position);
            self.position = block.map_or(END_POSITION, |block| block.position);
            let Some(block) = block.filter(|block| block.position < stop) else { return Ok(0) };
            self.decoder = Some(block.open_decoder(&self.index.storage)?);
            self.position += 1;
        }
    }

    fn get_position(&self) -> u64 {
        self.position
    }
}
