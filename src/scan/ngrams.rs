//! Joins consecutive words of a line into n-grams.
//!
//! The words are copied with one byte between them, so that the n-grams are overlapping spans of the copy. Most words
//! already have a one-byte separator, so they are copied in long runs.

use super::span::Span;

/// A shorter run is copied as this many bytes, because a copy of fixed size needs no branch.
const FIXED_COPY_LEN: usize = 32;

/// Turns the successive words of one text into n-grams.
#[derive(Clone, Debug, Default)]
pub(super) struct Ngrams {
    /// The words, followed by padding.
    joined: Vec<u8>,
    /// The offset of each word in `joined`, and that of the next word.
    starts: Vec<u32>,
    /// The number of words so far in the current line.
    line_word_count: usize,
    spans: Vec<Span>,
}

impl Ngrams {
    /// Starts a new line.
    pub(super) fn restart(&mut self) {
        self.line_word_count = 0;
    }

    /// Returns the n-grams that end in one of `words`. `text` must start where that of the previous call ended.
    #[inline]
    pub(super) fn extend(&mut self, ngram_len: usize, text: &[u8], words: &[Span]) -> (&[u8], &[Span]) {
        let (Some(first), Some(last)) = (words.first(), words.last()) else {
            self.restart_if_line_ends(text);
            return (&[], &[]);
        };
        self.restart_if_line_ends(&text[..first.start as usize]);
        let retained_count = self.retain_last_words(ngram_len - 1);
        self.joined.resize(
            self.joined
                .len()
                .max(self.starts[retained_count] as usize + last.end as usize + words.len() + FIXED_COPY_LEN),
            0,
        );
        self.starts.resize(retained_count + 1 + words.len(), 0);
        self.spans.resize(words.len(), Span::default());

        let (joined, starts, spans) = (&mut self.joined, &mut self.starts, &mut self.spans);
        // The run that has not been copied yet starts at `copy_start`. Adding `shift` gives its offset in `joined`.
        let (mut copy_start, mut shift) = (first.start, starts[retained_count].wrapping_sub(first.start));
        let (mut line_word_count, mut ngram_count) = (self.line_word_count, 0);
        for (index, word) in words.iter().enumerate() {
            let (next, end) = (retained_count + index + 1, word.end.wrapping_add(shift));
            starts[next] = end + 1;
            spans[ngram_count] = Span { start: starts[next.saturating_sub(ngram_len)], end };
            ngram_count += usize::from(line_word_count + 1 >= ngram_len);
            let gap_end = words.get(index + 1).map_or(text.len(), |following| following.start as usize);
            let is_line_end = match &text[word.end as usize..gap_end] {
                [separator] if (*separator == b' ') | (*separator == b'\n') && index + 1 < words.len() => {
                    *separator == b'\n'
                }
                gap => {
                    copy_run(
                        &text[copy_start as usize..],
                        (word.end - copy_start) as usize,
                        &mut joined[copy_start.wrapping_add(shift) as usize..],
                    );
                    (copy_start, shift) = (gap_end as u32, (end + 1).wrapping_sub(gap_end as u32));
                    gap.contains(&b'\n')
                }
            };
            line_word_count = std::hint::select_unpredictable(is_line_end, 0, line_word_count + 1);
        }
        self.line_word_count = line_word_count;
        (joined, &spans[..ngram_count])
    }

    fn restart_if_line_ends(&mut self, gap: &[u8]) {
        if gap.contains(&b'\n') {
            self.restart();
        }
    }

    /// Moves the line's last words, at most `max_count`, to the front of `joined`. Returns their number.
    fn retain_last_words(&mut self, max_count: usize) -> usize {
        let retained_count = max_count.min(self.line_word_count);
        if retained_count == 0 {
            self.starts.clear();
            self.starts.push(0);
            return 0;
        }
        // Until a line yields an n-gram, all its words are retained, and moving them on each call would be quadratic.
        if let dropped_count @ 1.. = self.starts.len() - 1 - retained_count {
            self.starts.drain(..dropped_count);
            let copy_start = self.starts[0];
            self.joined.copy_within(copy_start as usize..self.starts[retained_count] as usize, 0);
            self.starts.iter_mut().for_each(|start| *start -= copy_start);
        }
        retained_count
    }
}

/// Copies `len` bytes and appends a space. May overwrite the following bytes of `target` with unspecified values.
#[inline(always)]
fn copy_run(source: &[u8], len: usize, target: &mut [u8]) {
    match source.first_chunk::<FIXED_COPY_LEN>() {
        Some(bytes) if len <= FIXED_COPY_LEN => target[..FIXED_COPY_LEN].copy_from_slice(bytes),
        _ => target[..len].copy_from_slice(&source[..len]),
    }
    target[len] = b' ';
}
