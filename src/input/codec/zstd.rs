//! zstd, through the reference library.

use std::io;

use zstd::zstd_safe::{self, DCtx, DParameter, InBuffer, OutBuffer};

use super::serial::{DecodeStep, Decoder};

pub(super) const MAGIC_NUMBER: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

struct ZstdDecoder {
    context: DCtx<'static>,
    is_in_frame: bool,
}

pub(super) fn create_decoder() -> io::Result<Box<dyn Decoder>> {
    let mut context = DCtx::try_create().ok_or(io::ErrorKind::OutOfMemory)?;
    // The default limit rejects the output of `zstd --long=31`.
    context.set_parameter(DParameter::WindowLogMax(if usize::BITS > 32 { 31 } else { 30 })).map_err(convert_error)?;
    Ok(Box::new(ZstdDecoder { context, is_in_frame: false }))
}

fn convert_error(code: zstd_safe::ErrorCode) -> io::Error {
    io::Error::other(zstd_safe::get_error_name(code))
}

/// Returns the frame that starts `input` and a bound on its output, if the frame is whole and neither exceeds `max_size`.
fn find_frame(input: &[u8], max_size: usize) -> Option<(&[u8], usize)> {
    let frame = &input[..zstd_safe::find_frame_compressed_size(&input[..input.len().min(max_size)]).ok()?];
    let output_size = zstd_safe::decompress_bound(frame).ok()?.try_into().ok()?;
    (output_size <= max_size).then_some((frame, output_size))
}

impl Decoder for ZstdDecoder {
    fn decode(&mut self, input: &[u8], output: &mut [u8]) -> io::Result<DecodeStep> {
        // Streaming decodes into a window and copies from there. It is also used for a corrupt frame, since it returns
        // the output of the calls that precede the error.
        if !self.is_in_frame
            && let Some((frame, _)) = find_frame(input, output.len())
            && let Ok(output_size) = self.context.decompress(output, frame)
        {
            return Ok(DecodeStep { input_size: frame.len(), output_size, ends_member: true });
        }
        let (mut input, mut output) = (InBuffer::around(input), OutBuffer::around(output));
        self.is_in_frame = self.context.decompress_stream(&mut output, &mut input).map_err(convert_error)? > 0;
        Ok(DecodeStep { input_size: input.pos(), output_size: output.pos(), ends_member: !self.is_in_frame })
    }

    fn find_direct_output_size(&self, input: &[u8], max_size: usize) -> Option<usize> {
        find_frame(input, max_size).map(|(frame, output_size)| output_size.max(frame.len()))
    }
}
