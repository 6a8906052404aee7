//! Drives a codec's decoder over consecutive members, for a pipe or for part of a file.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read};

use super::member::{END_POSITION, MAX_TASK_OUTPUT_SIZE, MemberReader};
use crate::input::signature::Codec;

/// The number of bytes that a decoder or transcoder reads at a time.
pub(super) const DECODER_BUFFER_SIZE: usize = 128 << 10;

/// A decoder that performs no I/O. After the end of a member, the next call starts another.
pub(super) trait Decoder: Send {
    /// Decodes some of `input`, which may be empty, into `output`.
    fn decode(&mut self, input: &[u8], output: &mut [u8]) -> io::Result<DecodeStep>;

    /// Returns the size of an `output` into which the member that starts `input` would be decoded without a copy, if the
    /// codec has such a size and it is at most `max_size`.
    fn find_direct_output_size(&self, _input: &[u8], _max_size: usize) -> Option<usize> {
        None
    }
}

/// The compressed bytes that a [`SerialDecoder`] reads.
pub(super) trait DecoderInput: BufRead + Send {
    /// Returns the next bytes that are available without a read.
    fn get_available(&self) -> &[u8];
}

impl<R: Read + Send> DecoderInput for BufReader<R> {
    fn get_available(&self) -> &[u8] {
        self.buffer()
    }
}

pub(super) fn buffer_input<'a>(reader: impl Read + Send + 'a) -> Box<dyn DecoderInput + 'a> {
    Box::new(BufReader::with_capacity(DECODER_BUFFER_SIZE, reader))
}

/// The effect of one call of [`Decoder::decode`].
pub(super) struct DecodeStep {
    pub(super) input_size: usize,
    pub(super) output_size: usize,
    /// Whether the member has ended, all its output has been returned, and its checksum has been verified.
    pub(super) ends_member: bool,
}

pub(super) fn build_corruption_error(codec: Codec, cause: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the {codec} data is truncated or corrupt ({cause})"))
}

/// Converts an error of a decoder's crate. A failure of the system says nothing about the data.
pub(super) fn convert_decoder_error(codec: Codec, error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::OutOfMemory => io::Error::new(error.kind(), format!("not enough memory to decode {codec} data")),
        _ if error.raw_os_error().is_some() => error,
        _ => build_corruption_error(codec, error),
    }
}

/// Consumes the zeros that may follow a member, and returns whether another member follows.
///
/// Only xz allows padding between members. In the other formats it would hide a member that was overwritten by zeros.
pub(super) fn skip_padding(input: &mut impl BufRead, codec: Codec) -> io::Result<bool> {
    let mut has_padding = false;
    loop {
        let bytes = input.fill_buf()?;
        match bytes.iter().take_while(|byte| **byte == 0).count() {
            0 if bytes.is_empty() => return Ok(false),
            0 if has_padding && codec != Codec::Xz => return Err(build_corruption_error(codec, "data after padding")),
            0 => return Ok(true),
            zero_count => input.consume(zero_count),
        }
        has_padding = true;
    }
}

/// Decodes members in order. It never waits for input while it has output to return, so the lines that a stalled
/// writer has flushed are not delayed.
pub(super) struct SerialDecoder<'a> {
    codec: Codec,
    decoder: Box<dyn Decoder>,
    input: Box<dyn DecoderInput + 'a>,
    position: u64,
    is_in_member: bool,
    /// An error that follows the output last returned.
    pending_error: Option<io::Error>,
}

impl SerialDecoder<'_> {
    /// Decodes `input`, which starts with the member at `position`.
    pub(super) fn new(
        codec: Codec,
        decoder: Box<dyn Decoder>,
        input: Box<dyn DecoderInput + '_>,
        position: u64,
    ) -> SerialDecoder<'_> {
        SerialDecoder { codec, decoder, input, position, is_in_member: false, pending_error: None }
    }

    /// Decodes into `output`, adding to `size` as it goes. It reads input only while `size` is 0.
    fn decode_into(&mut self, output: &mut [u8], size: &mut usize, stop: u64) -> io::Result<()> {
        while *size < output.len() {
            if !self.is_in_member {
                let needs_input = matches!(self.input.get_available(), [] | [0, ..]);
                // The caller can offer a larger `output` for a member that would have to be copied into this one.
                let needs_output =
                    || self.find_direct_output_size(stop, MAX_TASK_OUTPUT_SIZE) > Some(output.len() - *size);
                if self.position >= stop || (*size > 0 && (needs_input || needs_output())) {
                    break;
                }
                if !skip_padding(&mut self.input, self.codec)? {
                    self.position = END_POSITION;
                    break;
                }
            }
            let step = self.decoder.decode(self.input.get_available(), &mut output[*size..]);
            let step = step.map_err(|error| convert_decoder_error(self.codec, error))?;
            self.input.consume(step.input_size);
            self.position += step.input_size as u64;
            self.is_in_member = !step.ends_member;
            *size += step.output_size;
            if self.is_in_member && step.input_size + step.output_size == 0 {
                if *size > 0 {
                    break;
                }
                if !self.input.get_available().is_empty() || self.input.fill_buf()?.is_empty() {
                    return Err(build_corruption_error(self.codec, "unexpected end of data"));
                }
            }
        }
        Ok(())
    }
}

impl MemberReader for SerialDecoder<'_> {
    fn read_until(&mut self, output: &mut [u8], stop: u64) -> io::Result<usize> {
        let mut size = 0;
        match self.pending_error.take().map_or_else(|| self.decode_into(output, &mut size, stop), Err) {
            Err(error) if size == 0 => return Err(error),
            result => self.pending_error = result.err(),
        }
        Ok(size)
    }

    fn get_position(&self) -> u64 {
        self.position
    }

    fn find_direct_output_size(&self, stop: u64, max_size: usize) -> Option<usize> {
        let is_at_member = !self.is_in_member && self.position < stop;
        is_at_member.then(|| self.decoder.find_direct_output_size(self.input.get_available(), max_size))?
    }
}

impl Read for SerialDecoder<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        self.read_until(output, END_POSITION)
    }
}
