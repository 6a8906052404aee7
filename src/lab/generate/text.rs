//! Lines of synthetic, Zipf-distributed words.

use fastrand::Rng;

use super::generator::{Generator, sample_zipf};

const CONSONANTS: &[u8; 16] = b"tnshrdlcmwfgpbvk";
const VOWELS: &[u8; 4] = b"eaoi";

/// How many distinct words the expensive part of a skewed text uses: too many for any cache.
const EXPENSIVE_VOCABULARY: u64 = 1 << 22;

/// Text whose words follow Zipf's law.
#[derive(Clone, Copy, Debug)]
pub struct ZipfText {
    /// How many distinct words there are.
    pub vocabulary: u64,
    /// The fraction of the text, at its start, that is made of other words, all rare, which cost much more to count.
    pub skew: f64,
}

impl Generator for ZipfText {
    fn append_record(&mut self, rng: &mut Rng, progress: f64, out: &mut Vec<u8>) {
        for remaining_count in (0..rng.u32(4..20)).rev() {
            if progress < self.skew {
                out.push(b'u');
                append_word(rng.u64(1..=EXPENSIVE_VOCABULARY), out);
            } else {
                append_word(sample_zipf(rng, self.vocabulary), out);
            }
            out.push(if remaining_count == 0 { b'\n' } else { b' ' });
        }
    }
}

/// Appends a word that no other rank has. Common words are short, and some have an ending.
fn append_word(rank: u64, out: &mut Vec<u8>) {
    const ENDINGS: [&str; 8] = ["", "", "", "y", "s", "uy", "ung", "ution"];
    let mut rest = rank;
    while rest > 0 {
        out.extend([CONSONANTS[(rest % 16) as usize], VOWELS[(rest / 16 % 4) as usize]]);
        rest /= 64;
    }
    out.extend_from_slice(ENDINGS[(rank.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 61) as usize].as_bytes());
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::super::generator::write_records;
    use super::*;

    fn generate_text(skew: f64, seed: u64) -> String {
        let mut out = Vec::new();
        write_records(&mut ZipfText { vocabulary: 300, skew }, 200_000, seed, &mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    fn count_distinct_words(text: &str) -> usize {
        text.split_whitespace().collect::<HashSet<_>>().len()
    }

    #[test]
    fn text_is_repeatable_and_has_the_requested_size_and_vocabulary() {
        let text = generate_text(0.0, 1);
        assert!(text == generate_text(0.0, 1) && text != generate_text(0.0, 2));
        assert!((200_000..200_400).contains(&text.len()) && text.ends_with('\n'));
        assert_eq!(count_distinct_words(&text), 300);
    }

    #[test]
    fn skew_puts_the_rare_words_first() {
        let text = generate_text(0.25, 1);
        assert!(count_distinct_words(&text[..50_000]) > 4000 && count_distinct_words(&text[51_000..]) < 305);
    }
}
