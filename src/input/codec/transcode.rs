//! Converts text to UTF-8, and fails at an invalid byte sequence.
//!
//! Replacing such a sequence with U+FFFD, as `encoding_rs_io` always does, would make different keys equal.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

/// The decoder needs room for a whole character, so a shorter read is buffered.
const MIN_OUTPUT_SIZE: usize = 64;

/// A byte sequence that is invalid in this encoding.
#[derive(Debug)]
pub(super) struct EncodingError(&'static Encoding);

impl fmt::Display for EncodingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "this line is not valid {}", self.0.name())
    }
}

impl std::error::Error for EncodingError {}

pub(super) struct Transcoder<R> {
    input: R,
    decoder: Decoder,
    /// Text that was decoded for a short read and not yet returned.
    pending: VecDeque<u8>,
    /// What follows `pending`.
    state: TranscoderState,
}

enum TranscoderState {
    Decoding,
    Ended,
    Invalid,
}

impl<R: BufRead> Transcoder<R> {
    pub(super) fn new(input: R, decoder: Decoder) -> Transcoder<R> {
        Transcoder { input, decoder, pending: VecDeque::new(), state: TranscoderState::Decoding }
    }

    /// Decodes into `output`, which has at least [`MIN_OUTPUT_SIZE`] bytes.
    fn decode_into(&mut self, output: &mut [u8]) -> io::Result<usize> {
        loop {
            let input = match self.state {
                TranscoderState::Decoding => self.input.fill_buf()?,
                TranscoderState::Ended => return Ok(0),
                TranscoderState::Invalid => return Err(io::Error::other(EncodingError(self.decoder.encoding()))),
            };
            let (result, input_size, output_size) =
                self.decoder.decode_to_utf8_without_replacement(input, output, input.is_empty());
            self.state = match result {
                DecoderResult::Malformed(..) => TranscoderState::Invalid,
                DecoderResult::InputEmpty if input.is_empty() => TranscoderState::Ended,
                _ => TranscoderState::Decoding,
            };
            self.input.consume(input_size);
            if output_size > 0 {
                return Ok(output_size);
            }
        }
    }
}

impl<R: BufRead> Read for Transcoder<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        if self.pending.is_empty() {
            if output.len() >= MIN_OUTPUT_SIZE {
                return self.decode_into(output);
            }
            let mut buffer = [0; MIN_OUTPUT_SIZE];
            let size = self.decode_into(&mut buffer)?;
            self.pending.extend(&buffer[..size]);
        }
        self.pending.read(output)
    }
}
