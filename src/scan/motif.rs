//! Searches for byte classes at fixed offsets from each other, such as an `_` between two uppercase letters.
//!
//! Substring search needs a rare literal. A motif is about as fast, and also serves patterns that have none.

use std::hint::black_box;
use std::ops::{ControlFlow, Range, RangeInclusive};

use super::line_feeds::{find_line_end, find_line_start};
use super::prefetch::prefetch;
use super::runs;
use super::simd::{Kernel, Simd, SimdLevel};

/// One condition of a [`Motif`]: the byte at `offset` is in one of two ranges.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Probe {
    /// The offset from the start of the motif.
    pub offset: usize,
    /// The accepted bytes. Neither range may be empty, but the two may be equal.
    pub ranges: [RangeInclusive<u8>; 2],
}

/// Up to [`Motif::MAX_PROBES`] conditions that must all hold.
///
/// ```
/// use forseti::scan::motif::{Motif, Probe};
///
/// let digit = Probe { offset: 0, ranges: [b'0'..=b'9', b'0'..=b'9'] };
/// let unit = Probe { offset: 1, ranges: [b'K'..=b'K', b'M'..=b'M'] };
/// assert_eq!(Motif::new(vec![digit, unit]).find(b"Mind the 64K limit"), Some(10));
/// ```
#[derive(Clone, Debug)]
pub struct Motif {
    probes: Vec<Probe>,
    /// The offsets and range bounds of the first three probes.
    leading_probes: [(usize, [u8; 4]); 3],
    /// Whether each leading probe accepts only one byte.
    has_single_byte_probes: bool,
    max_offset: usize,
    matches_non_ascii: bool,
    level: SimdLevel,
}

impl Motif {
    /// The maximum number of probes.
    pub const MAX_PROBES: usize = 6;

    /// Creates a motif. The search is fastest if the most selective probes come first.
    ///
    /// # Panics
    /// If `probes` is empty or longer than [`Motif::MAX_PROBES`].
    pub fn new(probes: Vec<Probe>) -> Motif {
        assert!(
            (1..=Motif::MAX_PROBES).contains(&probes.len()),
            "expected 1 to {} probes, got {}",
            Motif::MAX_PROBES,
            probes.len()
        );
        let max_offset = probes.iter().map(|probe| probe.offset).max().unwrap_or(0);
        let leading_probes = std::array::from_fn(|index| {
            let Probe { offset, ranges: [a, b] } = &probes[index % probes.len()];
            (*offset, [*a.start(), *a.end(), *b.start(), *b.end()])
        });
        let has_single_byte_probes = leading_probes.iter().all(|(_, bounds)| *bounds == [bounds[0]; 4]);
        Motif {
            probes,
            leading_probes,
            has_single_byte_probes,
            max_offset,
            matches_non_ascii: false,
            level: SimdLevel::get_active(),
        }
    }

    /// Also matches at any non-ASCII byte, after which offsets in characters differ from offsets in bytes.
    #[must_use]
    pub fn or_non_ascii(self) -> Motif {
        Motif { matches_non_ascii: true, ..self }
    }

    /// Returns the start of the first occurrence.
    pub fn find(&self, text: &[u8]) -> Option<usize> {
        self.level.run(FindMotif { motif: self, text })
    }

    /// Calls `visit` with each line in which an occurrence starts, including its line feed, until it returns `Break`.
    pub fn for_each_line(&self, text: &[u8], visit: impl FnMut(Range<usize>) -> ControlFlow<()>) {
        _ = self.level.run(VisitMotifLines { motif: self, text, visit });
    }

    /// Finds the next block of 64 offsets, from `position` on, with an occurrence. Returns its start and a mask of them.
    #[inline(always)]
    fn find_next_block<S: Simd>(&self, simd: S, text: &[u8], mut position: usize) -> Option<(usize, u64)> {
        loop {
            position = match (self.has_single_byte_probes, self.matches_non_ascii) {
                (true, false) => self.skip_blocks::<S, true, false>(simd, text, position),
                (_, false) => self.skip_blocks::<S, false, false>(simd, text, position),
                (_, true) => self.skip_blocks::<S, false, true>(simd, text, position),
            };
            if position >= text.len() {
                return None;
            }
            let remaining_len = (text.len() - position).saturating_sub(self.max_offset);
            let mut mask = !u64::MAX.unbounded_shl(remaining_len.min(64) as u32);
            for probe in &self.probes {
                mask &= match_ranges(
                    simd,
                    runs::load_block(simd, text, text.len().min(position + probe.offset)),
                    &probe.ranges,
                );
            }
            if self.matches_non_ascii {
                mask |= match_non_ascii(simd, runs::load_block(simd, text, position));
            }
            if mask != 0 {
                return Some((position, mask));
            }
            position += 64;
        }
    }

    /// Skips the blocks that the leading probes reject, which is most of them.
    #[inline(always)]
    fn skip_blocks<S: Simd, const SINGLE_BYTES: bool, const NON_ASCII: bool>(
        &self,
        simd: S,
        text: &[u8],
        mut position: usize,
    ) -> usize {
        // A copy stays in registers.
        let leading_probes = self.leading_probes;
        let end = text.len().saturating_sub(63 + leading_probes[0].0.max(leading_probes[1].0).max(leading_probes[2].0));
        while position < end {
            prefetch(text.as_ptr().wrapping_add(position + 2048));
            let mut mask = u64::MAX;
            for (offset, [a, b, c, d]) in leading_probes {
                let block = runs::load_block(simd, text, position + offset);
                mask &= if SINGLE_BYTES {
                    black_box(simd.equal(block, a))
                } else {
                    match_ranges(simd, block, &[a..=b, c..=d])
                };
            }
            if mask != 0 || (NON_ASCII && match_non_ascii(simd, runs::load_block(simd, text, position)) != 0) {
                break;
            }
            position += 64;
        }
        position
    }
}

// Without `black_box`, LLVM combines these masks one bit at a time, which is ten times slower.
#[inline(always)]
fn match_ranges<S: Simd>(simd: S, block: S::Block, [a, b]: &[RangeInclusive<u8>; 2]) -> u64 {
    black_box(simd.within(block, *a.start(), *a.end())) | black_box(simd.within(block, *b.start(), *b.end()))
}

#[inline(always)]
fn match_non_ascii<S: Simd>(simd: S, block: S::Block) -> u64 {
    black_box(simd.within(block, 0x80, 0xff))
}

struct FindMotif<'a> {
    motif: &'a Motif,
    text: &'a [u8],
}

impl Kernel for FindMotif<'_> {
    type Output = Option<usize>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Option<usize> {
        let (position, occurrences) = self.motif.find_next_block(simd, self.text, 0)?;
        Some(position + occurrences.trailing_zeros() as usize)
    }
}

struct VisitMotifLines<'a, F> {
    motif: &'a Motif,
    text: &'a [u8],
    visit: F,
}

impl<F: FnMut(Range<usize>) -> ControlFlow<()>> Kernel for VisitMotifLines<'_, F> {
    type Output = ControlFlow<()>;

    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) -> ControlFlow<()> {
        let text = self.text;
        let (mut visited_end, mut search_start) = (0, 0);
        while let Some((position, mut occurrences)) = self.motif.find_next_block(simd, text, search_start) {
            let line_feeds = black_box(simd.equal(runs::load_block(simd, text, position), b'\n'));
            while occurrences != 0 {
                let before_occurrence = !occurrences & (occurrences - 1);
                let start = match line_feeds & before_occurrence {
                    0 => visited_end + find_line_start(&text[visited_end..], position - visited_end),
                    earlier_line_feeds => position + 64 - earlier_line_feeds.leading_zeros() as usize,
                };
                let later_line_feeds = line_feeds & !before_occurrence;
                visited_end = match later_line_feeds {
                    0 => find_line_end(text, text.len().min(position + 64)),
                    _ => position + later_line_feeds.trailing_zeros() as usize + 1,
                };
                occurrences &= !(later_line_feeds ^ later_line_feeds.wrapping_sub(1));
                (self.visit)(start..visited_end)?;
            }
            search_start = visited_end.max(position + 64);
        }
        ControlFlow::Continue(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_simd_level_matches_a_scalar_search() {
        let mut rng = fastrand::Rng::with_seed(1);
        for seed in 0..500 {
            let line_feed_rate = rng.f64().powi(4);
            let byte = |_| if rng.f64() < line_feed_rate { b'\n' } else { rng.u8(28..40) };
            let mut text: Vec<u8> = (0..fastrand::Rng::with_seed(seed).usize(1..400)).map(byte).collect();
            let non_ascii_offset = rng.usize(..text.len());
            text[non_ascii_offset] = 200;
            let conditions: Vec<_> =
                (0..rng.usize(1..=6)).map(|_| (rng.usize(..20), rng.u8(28..40), rng.u8(28..40))).collect();
            let width = rng.u8(..3);
            let conditions: Vec<_> =
                conditions.into_iter().map(|(position, a, b)| (position, a, if width == 0 { a } else { b })).collect();
            let probes = conditions.iter().map(|&(offset, a, b)| Probe { offset, ranges: [a..=a + width, b..=b] });
            let motif = Motif::new(probes.collect());
            let is_occurrence = |position: &usize| {
                conditions.iter().all(|&(offset, a, b)| {
                    text.get(position + offset).is_some_and(|c| (a..=a + width).contains(c) || *c == b)
                })
            };
            let expected = (0..text.len()).find(is_occurrence);
            let line_ranges = text.split_inclusive(|byte| *byte == b'\n').scan(0, |position, line| {
                *position += line.len();
                Some(*position - line.len()..*position)
            });
            let expected_lines: Vec<_> =
                line_ranges.filter(|line| line.clone().any(|position| is_occurrence(&position))).collect();
            for level in SimdLevel::list_available() {
                let motif = Motif { level, ..motif.clone() };
                let mut lines = Vec::new();
                motif.for_each_line(&text, |line| {
                    lines.push(line);
                    ControlFlow::Continue(())
                });
                assert_eq!((motif.find(&text), &lines), (expected, &expected_lines));
                assert_eq!(
                    motif.or_non_ascii().find(&text),
                    Some(expected.map_or(non_ascii_offset, |position| position.min(non_ascii_offset)))
                );
            }
        }
    }
}
