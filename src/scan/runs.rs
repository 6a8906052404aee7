//! Finds the runs of one class of bytes, with no branch per byte or per run.
//!
//! A [`ByteClass`] turns 64 bytes into a bit mask. An *edge* is a bit that differs from the previous one. A lookup table
//! gives the edge offsets of eight bytes at a time, and each pair of consecutive edges is a span.

#![allow(unsafe_code)]

use std::ops::Range;

use super::prefetch::prefetch;
use super::simd::{Kernel, Simd, SimdLevel};
use super::span::Span;

/// The number of bytes scanned between two calls of the sink, so that they and their spans fit in the L1 cache.
pub(crate) const WINDOW_SIZE: usize = 4096;

/// The bytes that runs consist of. It must exclude the space, which [`load_block`] uses as padding.
pub(super) trait ByteClass: Copy {
    /// Returns a bit for each of the 64 bytes at `offset`, set if it is in the class. Bits past the end of `text` are 0.
    fn compute_mask<S: Simd>(self, simd: S, text: &[u8], offset: usize) -> u64;
}

/// Loads the 64 bytes at `offset`, padded with spaces past the end of `text`.
#[inline(always)]
pub(crate) fn load_block<S: Simd>(simd: S, text: &[u8], offset: usize) -> S::Block {
    #[cold]
    fn pad_block(rest: &[u8]) -> [u8; 64] {
        let mut bytes = [b' '; 64];
        bytes[..rest.len()].copy_from_slice(rest);
        bytes
    }
    match text[offset..].first_chunk::<64>() {
        Some(bytes) => simd.load(bytes),
        None => simd.load(&pad_block(&text[offset..])),
    }
}

/// Calls `sink` with the runs of `class`, a window at a time. The windows partition `text`, and spans are
/// relative to the start of their window.
#[inline]
pub(super) fn for_each_run<E>(
    level: SimdLevel,
    class: impl ByteClass,
    text: &[u8],
    mut sink: impl FnMut(Range<usize>, &[Span]) -> Result<(), E>,
) -> Result<(), E> {
    let mut edges = EdgeOffsets::new();
    let mut window_start = 0;
    while window_start < text.len() {
        let next_start = level.run(ScanWindow { class, text, window_start, edges: &mut edges });
        sink(window_start..next_start, view_as_spans(&mut edges.offsets[..edges.len]))?;
        window_start = next_start;
    }
    Ok(())
}

/// Lists the runs that start in the window at `window_start`, and returns the start of the next window.
struct ScanWindow<'a, C> {
    class: C,
    text: &'a [u8],
    window_start: usize,
    edges: &'a mut EdgeOffsets,
}

impl<C: ByteClass> Kernel for ScanWindow<'_, C> {
    type Output = usize;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> usize {
        let ScanWindow { class, text, window_start, edges } = self;
        let window_end = text.len().min(window_start + WINDOW_SIZE);
        let mut carry = 0;
        let mut len = 0;
        for offset in (window_start..window_end).step_by(64) {
            prefetch(text.as_ptr().wrapping_add(offset + WINDOW_SIZE));
            let mask = class.compute_mask(simd, text, offset);
            len = edges.append_edges(simd, len, mask ^ (mask << 1 | carry), (offset - window_start) as u32);
            carry = mask >> 63;
        }
        edges.len = len;
        if carry == 0 {
            return window_end;
        }
        // The last run continues past the window, which is extended to its end.
        let mut end = window_end;
        while end < text.len() {
            let run_len = class.compute_mask(simd, text, end).trailing_ones() as usize;
            end += run_len;
            if run_len < 64 {
                break;
            }
        }
        edges.offsets[len] = Span::new(0, end - window_start).end;
        edges.len += 1;
        end
    }
}

/// The start and end offsets of a window's runs, alternating.
struct EdgeOffsets {
    offsets: [u32; WINDOW_SIZE + 64],
    len: usize,
}

impl EdgeOffsets {
    fn new() -> EdgeOffsets {
        EdgeOffsets { offsets: [0; WINDOW_SIZE + 64], len: 0 }
    }

    /// Writes the positions of the bits of `mask`, plus `base`, after the first `len` offsets. Returns the new length.
    #[inline(always)]
    fn append_edges(&mut self, simd: impl Simd, len: usize, mask: u64, base: u32) -> usize {
        let output = self.offsets[len..].first_chunk_mut().expect("a window has at most one edge per byte");
        simd.list_bits(mask, base, output);
        len + mask.count_ones() as usize
    }
}

/// Returns each pair of `edges` as a span.
#[inline(always)]
pub(crate) fn view_as_spans(edges: &mut [u32]) -> &mut [Span] {
    let pairs: &mut [[u32; 2]] = edges.as_chunks_mut().0;
    // SAFETY: `Span` is `repr(C)` and holds two `u32`s, so it has the layout of `[u32; 2]`.
    unsafe { std::slice::from_raw_parts_mut(pairs.as_mut_ptr().cast(), pairs.len()) }
}
