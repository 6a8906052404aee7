//! Removes listed words, and the n-grams that contain one.

use std::sync::Arc;

use hashbrown::HashSet;

use super::span::Span;

/// The bytes of a word that its signature holds. The last byte of a signature is the length.
const SIGNATURE_LEN: usize = 7;

/// No signature equals this or [`AMBIGUOUS_SLOT`].
const EMPTY_SLOT: u64 = u64::MAX;
/// Marks a slot that several words share, or whose word is too long for its signature.
const AMBIGUOUS_SLOT: u64 = u64::MAX - 1;

const SLOTS_PER_WORD: usize = 32;
const MAX_SLOT_COUNT: usize = 1 << 18;

#[derive(Clone, Debug)]
pub(super) struct StopWordFilter {
    words: Arc<HashSet<Box<[u8]>>>,
    /// The words' signatures by their hash, which decide nearly all lookups without a branch.
    slots: Arc<[u64]>,
    retained: Vec<Span>,
}

impl StopWordFilter {
    pub(super) fn new(words: impl IntoIterator<Item = Box<[u8]>>) -> StopWordFilter {
        let words: HashSet<_> = words.into_iter().collect();
        let mut slots = vec![EMPTY_SLOT; (SLOTS_PER_WORD * words.len()).min(MAX_SLOT_COUNT).next_power_of_two()];
        for word in &words {
            let signature = compute_signature(word, word.len());
            let index = get_slot_index(signature, slots.len());
            let is_exact = slots[index] == EMPTY_SLOT && word.len() <= SIGNATURE_LEN;
            slots[index] = if is_exact { signature } else { AMBIGUOUS_SLOT };
        }
        StopWordFilter { words: Arc::new(words), slots: slots.into(), retained: Vec::new() }
    }

    /// The listed words, in ascending order.
    pub(super) fn list_words(&self) -> Vec<&[u8]> {
        let mut words: Vec<&[u8]> = self.words.iter().map(|word| &**word).collect();
        words.sort_unstable();
        words
    }

    /// The `tokens` that contain no listed word. Each is `word_count` words joined by spaces.
    pub(super) fn filter_tokens(&mut self, text: &[u8], tokens: &[Span], word_count: usize) -> &[Span] {
        let (words, slots, retained) = (&*self.words, &self.slots[..], &mut self.retained);
        let is_listed = |text: &[u8], len: usize| {
            let signature = compute_signature(text, len);
            match slots[get_slot_index(signature, slots.len())] {
                AMBIGUOUS_SLOT => words.contains(&text[..len]),
                slot => slot == signature,
            }
        };
        retained.resize(tokens.len(), Span::default());
        let mut retained_count = 0;
        for &token in tokens {
            let is_dropped = match word_count {
                1 => is_listed(&text[token.start as usize..], token.len()),
                _ => token.of(text).splitn(word_count, |&byte| byte == b' ').any(|word| is_listed(word, word.len())),
            };
            retained[retained_count] = token;
            retained_count += usize::from(!is_dropped);
        }
        &retained[..retained_count]
    }
}

/// Packs the start and the capped length of the word that is the first `len` bytes of `text`.
#[inline(always)]
fn compute_signature(text: &[u8], len: usize) -> u64 {
    let pad = || std::array::from_fn(|index| text.get(index).copied().unwrap_or(0));
    let bytes = u64::from_le_bytes(text.first_chunk().copied().unwrap_or_else(pad));
    bytes & !(u64::MAX << (8 * len.min(SIGNATURE_LEN))) | (len.min(SIGNATURE_LEN + 1) as u64) << 56
}

#[inline(always)]
fn get_slot_index(signature: u64, slot_count: usize) -> usize {
    let hash = (signature ^ signature >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (hash >> 40) as usize & (slot_count - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_listed_words_are_dropped() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut generate_word = || (0..rng.usize(1..12)).map(|_| b"\0a"[rng.usize(..2)]).collect::<Box<[u8]>>();
        for list_len in [0, 1, 30, 1000] {
            let listed: Vec<_> = (0..list_len).map(|_| generate_word()).collect();
            let (mut text, mut tokens) = (Vec::new(), Vec::new());
            for word in (0..2000).map(|_| generate_word()) {
                tokens.push(Span::new(text.len(), text.len() + word.len()));
                text.extend(word);
            }
            let expected = tokens.iter().filter(|token| listed.iter().all(|word| **word != *token.of(&text)));
            assert!(expected.eq(StopWordFilter::new(listed.clone()).filter_tokens(&text, &tokens, 1)));
        }
    }
}
