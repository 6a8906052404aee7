//! gzip, including BGZF, through `sirocco`.
//!
//! The inflater's buffer must start with the member's last 32 KiB of output, its *history*, which later matches refer
//! to. So the first 32 KiB of each call are decoded in a private window and copied. They are then the history for the
//! rest, which is decoded directly into the caller's buffer.

use std::io;

use sirocco::{Format, inflate};

use super::serial::{DecodeStep, Decoder};

/// The two bytes that identify a member, and the only compression method.
pub(super) const MAGIC_NUMBER: &[u8] = &[0x1f, 0x8b, 8];

const HISTORY_SIZE: usize = 32 << 10;

/// The most output of one call, which is still in the core's L2 cache when its checksum is computed.
const MAX_STEP_SIZE: usize = 256 << 10;

struct GzipDecoder {
    inflater: Inflater,
    /// The inflater's buffer between calls. The history ends at `window_end`, which is 0 at the start of a member.
    window: Vec<u8>,
    window_end: usize,
}

/// Returns the output that precedes a wrong checksum, which the crate's decoder discards.
struct Inflater {
    decoder: inflate::Decoder,
    /// The error that follows the output last returned.
    error: Option<inflate::Error>,
}

impl Inflater {
    /// Decodes into `buffer`, after its first `history_size` bytes.
    fn inflate(&mut self, input: &[u8], buffer: &mut [u8], history_size: usize) -> DecodeStep {
        let old_total = if history_size == 0 { 0 } else { self.decoder.total_out() };
        match self.decoder.decompress(input, buffer, false) {
            Ok(progress) => DecodeStep {
                input_size: progress.consumed,
                output_size: progress.output.len(),
                ends_member: progress.done,
            },
            Err(error) => {
                self.error = Some(error);
                let output_size = self.decoder.total_out().saturating_sub(old_total) as usize;
                DecodeStep { input_size: 0, output_size, ends_member: false }
            }
        }
    }
}

pub(super) fn create_decoder() -> io::Result<Box<dyn Decoder>> {
    let inflater = Inflater { decoder: inflate::Decoder::new(Format::Gzip), error: None };
    Ok(Box::new(GzipDecoder { inflater, window: Vec::new(), window_end: 0 }))
}

impl GzipDecoder {
    fn decode_step(&mut self, input: &[u8], output: &mut [u8]) -> DecodeStep {
        if self.window_end == 0 {
            return self.decode_in_place(input, output);
        }
        let first = self.decode_in_window(input, output);
        let is_history = first.output_size == HISTORY_SIZE && self.window_end == HISTORY_SIZE;
        if !is_history || output.len() == HISTORY_SIZE || self.inflater.error.is_some() {
            return first;
        }
        let rest = self.decode_in_place(&input[first.input_size..], output);
        DecodeStep {
            input_size: first.input_size + rest.input_size,
            output_size: HISTORY_SIZE + rest.output_size,
            ..rest
        }
    }

    /// Decodes at most [`HISTORY_SIZE`] bytes in the window, and copies them to `output`.
    fn decode_in_window(&mut self, input: &[u8], output: &mut [u8]) -> DecodeStep {
        let window = extend_window(&mut self.window, self.window_end + output.len().min(HISTORY_SIZE));
        let step = self.inflater.inflate(input, window, self.window_end);
        output[..step.output_size].copy_from_slice(&window[self.window_end..][..step.output_size]);
        self.advance_window(&step);
        step
    }

    /// Decodes into `output`, which starts with the history.
    fn decode_in_place(&mut self, input: &[u8], output: &mut [u8]) -> DecodeStep {
        let step = self.inflater.inflate(input, output, self.window_end);
        if !step.ends_member {
            let end = self.window_end + step.output_size;
            let start = end.saturating_sub(HISTORY_SIZE);
            extend_window(&mut self.window, end)[start..].copy_from_slice(&output[start..end]);
        }
        self.advance_window(&step);
        step
    }

    /// Moves the history that `step` has left in the window to the window's start.
    fn advance_window(&mut self, step: &DecodeStep) {
        let end = self.window_end + step.output_size;
        self.window_end = if step.ends_member { 0 } else { end - self.inflater.decoder.make_room(&mut self.window) };
    }
}

/// Returns the first `size` bytes of `window`, which grows on demand because most BGZF blocks never use it.
fn extend_window(window: &mut Vec<u8>, size: usize) -> &mut [u8] {
    window.resize(size.max(window.len()), 0);
    &mut window[..size]
}

impl Decoder for GzipDecoder {
    fn decode(&mut self, input: &[u8], output: &mut [u8]) -> io::Result<DecodeStep> {
        if let Some(error) = self.inflater.error.take() {
            return Err(error.into());
        }
        let output_size = output.len().min(MAX_STEP_SIZE);
        let step = self.decode_step(input, &mut output[..output_size]);
        self.inflater.error.take_if(|_| step.output_size == 0).map_or(Ok(step), |error| Err(error.into()))
    }
}
