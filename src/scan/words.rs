//! Words as `wc` and Hadoop define them: runs of bytes between ASCII whitespace.

use super::runs::{self, ByteClass};
use super::simd::{Kernel, Simd, SimdLevel};
use super::span::Span;

/// Calls `sink` with the words of `text` in order, a few hundred at a time, until it fails.
///
/// A word is a run of bytes other than space, tab, LF, VT, FF and CR. The spans index the slice that is passed with
/// them, which is a suffix of `text`.
///
/// ```
/// let mut lengths = Vec::new();
/// forseti::scan::words(b"to be,\n or", |_, words| {
///     lengths.extend(words.iter().map(|word| word.len()));
///     forseti::Result::<()>::Ok(())
/// })?;
/// assert_eq!(lengths, [2, 3, 2]);
/// # Ok::<(), forseti::Error>(())
/// ```
pub fn words<E>(text: &[u8], mut sink: impl FnMut(&[u8], &[Span]) -> Result<(), E>) -> Result<(), E> {
    runs::for_each_run(SimdLevel::get_active(), NonWhitespaceBytes, text, |window, spans| {
        sink(&text[window.start..], spans)
    })
}

/// Counts the [`words`] in `text`.
pub fn count_words(text: &[u8]) -> u64 {
    SimdLevel::get_active().run(CountWords(text))
}

#[derive(Clone, Copy)]
pub(super) struct NonWhitespaceBytes;

impl ByteClass for NonWhitespaceBytes {
    #[inline(always)]
    fn compute_mask<S: Simd>(self, simd: S, text: &[u8], offset: usize) -> u64 {
        let block = runs::load_block(simd, text, offset);
        !(simd.equal(block, b' ') | simd.within(block, b'\t', b'\r'))
    }
}

pub(super) struct CountWords<'a>(pub(super) &'a [u8]);

impl Kernel for CountWords<'_> {
    type Output = u64;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> u64 {
        let (mut count, mut carry) = (0, 0);
        for offset in (0..self.0.len()).step_by(64) {
            let mask = NonWhitespaceBytes.compute_mask(simd, self.0, offset);
            count += u64::from((mask & !(mask << 1 | carry)).count_ones());
            carry = mask >> 63;
        }
        count
    }
}
