//! Any sequence of lz4 frames, decoded serially through `lz4_flex`.

use std::io::{self, BufRead, BufReader, Read};

use lz4_flex::frame::{self, FrameDecoder};

use super::member::BoxedReader;
use super::serial::{DECODER_BUFFER_SIZE, build_corruption_error, convert_decoder_error, skip_padding};
use crate::input::signature::Codec;

/// Decodes every frame of its input, where the crate's decoder stops after each.
pub(super) struct Lz4Reader<'a> {
    decoder: FrameDecoder<BufReader<BoxedReader<'a>>>,
    is_in_frame: bool,
}

impl Lz4Reader<'_> {
    pub(super) fn new(input: BoxedReader<'_>) -> Lz4Reader<'_> {
        let decoder = FrameDecoder::new(BufReader::with_capacity(DECODER_BUFFER_SIZE, input));
        Lz4Reader { decoder, is_in_frame: false }
    }

    fn skip_frame(&mut self, size: u64) -> io::Result<()> {
        if io::copy(&mut self.decoder.get_mut().take(size), &mut io::sink())? < size {
            return Err(build_corruption_error(Codec::Lz4, "unexpected end of data"));
        }
        Ok(())
    }
}

impl Read for Lz4Reader<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while self.is_in_frame || skip_padding(self.decoder.get_mut(), Codec::Lz4)? {
            match self.decoder.fill_buf().map(<[u8]>::is_empty) {
                Ok(true) => self.is_in_frame = false,
                Ok(false) => {
                    self.is_in_frame = true;
                    return self.decoder.read(output);
                }
                Err(error) => match error.get_ref().and_then(|cause| cause.downcast_ref()) {
                    Some(&frame::Error::SkippableFrame(size)) => self.skip_frame(size.into())?,
                    _ => return Err(convert_decoder_error(Codec::Lz4, error)),
                },
            }
        }
        Ok(0)
    }
}
