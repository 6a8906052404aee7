//! Finds the part of each record, by binary search among the keys at which parts begin.

use std::hint::select_unpredictable;

use crate::table::bytes::{get_common_prefix_len, load_digit};
use crate::table::record::Record;

/// The searches that are interleaved, to hide the latency of each step.
pub(super) const LANE_COUNT: usize = 128;

/// The bytes of a key that are compared as one number.
const DIGIT_LEN: usize = 16;

/// The number of digits that are searched without branches. Keys that still tie are compared whole.
const MAX_LEVEL_COUNT: usize = 8;

/// The smallest key of each part but the first.
pub(super) struct Splitters<'a> {
    keys: Vec<&'a [u8]>,
    levels: Vec<DigitLevel>,
}

/// One digit of every splitter.
struct DigitLevel {
    /// Padded to a power of two.
    digits: Vec<u128>,
    /// For each splitter, the end of those that equal it in this digit and all before.
    tie_ends: Vec<u32>,
}

/// One key's search: it is above the splitters before `start`, and below those from `end`.
#[derive(Clone, Copy, Default)]
struct Search {
    lane: u32,
    start: u32,
    end: u32,
    digit: u128,
}

impl<'a> Splitters<'a> {
    /// Chooses splitters that divide `sample` evenly into at most `part_count` parts.
    pub(super) fn new(mut sample: Vec<&'a [u8]>, part_count: usize) -> Splitters<'a> {
        sample.sort_unstable();
        let step = sample.len().div_ceil(part_count).max(1);
        // The shortest prefix that separates two sampled keys needs the fewest digits.
        let shorten = |index: usize| {
            let key = sample[index];
            &key[..key.len().min(get_common_prefix_len(sample[index - 1], key) + 1)]
        };
        let mut keys: Vec<_> = (step..sample.len()).step_by(step).map(shorten).collect();
        keys.dedup();
        let max_len = keys.iter().map(|key| key.len()).max().unwrap_or(0);
        let mut levels = Vec::new();
        for depth in (0..max_len).step_by(DIGIT_LEN).take(MAX_LEVEL_COUNT) {
            levels.push(DigitLevel::new(&keys, depth, levels.last()));
        }
        Splitters { keys, levels }
    }

    pub(super) fn get_part_count(&self) -> usize {
        self.keys.len() + 1
    }

    /// Appends the part of each of at most [`LANE_COUNT`] records.
    #[inline]
    pub(super) fn classify(&self, records: &[Record<'_>], parts: &mut Vec<u16>) {
        let mut found = [0; LANE_COUNT];
        let mut searches = [Search::default(); LANE_COUNT];
        let (mut open_count, mut max_width) = (records.len(), self.keys.len() as u32);
        for ((lane, search), record) in (0..).zip(&mut searches).zip(records) {
            *search =
                Search { lane, start: 0, end: max_width, digit: get_digit(record.padded_key(), record.key_len(), 0) };
        }
        for (next_depth, level) in (DIGIT_LEN..).step_by(DIGIT_LEN).zip(&self.levels) {
            level.advance_searches(&mut searches[..open_count], max_width);
            max_width = 0;
            for index in 0..std::mem::take(&mut open_count) {
                let Search { lane, start, end, digit } = searches[index];
                found[lane as usize] = start as u16;
                if start < end && level.digits[start as usize] == digit {
                    let (record, end) = (&records[lane as usize], level.tie_ends[start as usize]);
                    let digit = get_digit(record.padded_key(), record.key_len(), next_depth);
                    searches[open_count] = Search { lane, start, end, digit };
                    (open_count, max_width) = (open_count + 1, max_width.max(end - start));
                }
            }
        }
        for &Search { lane, start, end, .. } in &searches[..open_count] {
            let (key, tied) = (records[lane as usize].key(), &self.keys[start as usize..end as usize]);
            found[lane as usize] = (start as usize + tied.partition_point(|&splitter| splitter <= key)) as u16;
        }
        parts.extend_from_slice(&found[..records.len()]);
    }
}

/// Returns the zero-padded digit at `depth` of the key that is the first `len` bytes of `text`.
#[inline(always)]
fn get_digit(text: &[u8], len: usize, depth: usize) -> u128 {
    load_digit(text, depth.min(len), len.saturating_sub(depth))
}

impl DigitLevel {
    fn new(keys: &[&[u8]], depth: usize, previous: Option<&DigitLevel>) -> DigitLevel {
        let mut digits: Vec<_> = keys.iter().map(|key| get_digit(key, key.len(), depth)).collect();
        let mut tie_ends: Vec<_> = (1..=keys.len() as u32).collect();
        for index in (1..keys.len()).rev() {
            let was_tied = previous.is_none_or(|previous| previous.tie_ends[index - 1] as usize > index);
            if was_tied && digits[index - 1] == digits[index] {
                tie_ends[index - 1] = tie_ends[index];
            }
        }
        digits.resize((keys.len() + 1).next_power_of_two(), 0);
        DigitLevel { digits, tie_ends }
    }

    /// Moves each search, over at most `max_width` splitters, past those whose digit is less than its own.
    #[inline(always)]
    fn advance_searches(&self, searches: &mut [Search], max_width: u32) {
        let mask = self.digits.len().checked_sub(1).expect("the digits are padded");
        for step in (0..u32::BITS - max_width.leading_zeros()).rev().map(|power| 1 << power) {
            for search in &mut *searches {
                let next = search.end.min(search.start + step);
                let is_above = self.digits[next.wrapping_sub(1) as usize & mask] < search.digit;
                search.start = select_unpredictable(is_above, next, search.start);
            }
        }
    }
}
