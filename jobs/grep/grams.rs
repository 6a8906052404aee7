//! Searches for many literals at once by hashing q-grams, at a cost that hardly depends on their number.
//!
//! A *gram* is a substring of up to 8 bytes. The search reads the text at every `stride`-th offset, and each literal is
//! indexed under `stride` consecutive grams, so every occurrence is seen once. A blocked Bloom filter rejects most
//! offsets before the hash table is read.

use std::ops::Range;

/// Literals of at least this length share one gram length. Each shorter length is probed separately, so that a few
/// short literals do not make every gram unselective.
const MIN_SHARED_GRAM_LEN: usize = 4;
const MAX_GRAM_LEN: usize = 8;
const MAX_STRIDE: usize = 8;
const MIN_BUCKET_COUNT: usize = 2048;
const GRAMS_PER_BUCKET: usize = 2;
/// Each candidate offset is compared with all the entries of a bucket, so a fuller bucket makes the search slow.
const MAX_BUCKET_LEN: usize = 128;
/// Ends a bucket's chain of entries.
const NO_ENTRY: u32 = u32::MAX;

#[derive(Debug)]
pub(super) struct GramIndex {
    literals: Vec<Vec<u8>>,
    /// For each gram length in use, the mask that keeps that many bytes of a little-endian word.
    gram_masks: Vec<u64>,
    stride: usize,
    filter: BloomFilter,
    /// For each bucket, the index of its first entry.
    first_entries: Vec<u32>,
    entries: Vec<GramEntry>,
}

#[derive(Clone, Copy, Debug)]
struct GramEntry {
    /// Up to 8 bytes of the literal, starting at the gram. Comparing them avoids most reads of the literal.
    word: u64,
    word_mask: u64,
    literal_index: u32,
    /// The offset of the gram in the literal.
    offset: u32,
    next_entry: u32,
}

impl GramIndex {
    /// Indexes `literals`, none of which may be empty. Returns them if they are so similar that a bucket overflows.
    pub(super) fn new(literals: Vec<Vec<u8>>) -> Result<GramIndex, Vec<Vec<u8>>> {
        let gram_lens = choose_gram_lens(&literals);
        let get_gram_len = |literal: &[u8]| gram_lens[gram_lens.partition_point(|&len| len <= literal.len()) - 1];
        let stride =
            literals.iter().map(|literal| literal.len() - get_gram_len(literal) + 1).fold(MAX_STRIDE, usize::min);
        let bucket_count = (literals.len() * stride / GRAMS_PER_BUCKET).next_power_of_two().max(MIN_BUCKET_COUNT);
        let mut filter = BloomFilter::new(bucket_count);
        let hash_grams = |literal: &[u8], hashes: &mut Vec<u64>| {
            let len = get_gram_len(literal);
            hashes.clear();
            hashes.extend(
                (0..=literal.len() - len).map(|offset| hash_gram(read_word(literal, offset) & get_word_mask(len))),
            );
        };

        let mut hashes = Vec::new();
        let mut use_counts = vec![0_u32; bucket_count];
        for literal in &literals {
            hash_grams(literal, &mut hashes);
            hashes.iter().for_each(|&hash| use_counts[filter.get_bucket(hash)] += 1);
        }

        let mut first_entries = vec![NO_ENTRY; bucket_count];
        let mut bucket_lens = vec![0_u8; bucket_count];
        let mut entries = Vec::with_capacity(literals.len() * stride);
        for (literal, literal_index) in literals.iter().zip(0..) {
            // A gram that many literals share, such as a URL scheme, is probably frequent in the text too.
            hash_grams(literal, &mut hashes);
            let get_max_use_count = |&offset: &usize| {
                hashes[offset..offset + stride].iter().map(|&hash| use_counts[filter.get_bucket(hash)]).max()
            };
            let first_offset = (0..=hashes.len() - stride).min_by_key(get_max_use_count).unwrap_or(0);
            for (&hash, offset) in hashes[first_offset..first_offset + stride].iter().zip(first_offset..) {
                filter.insert_hash(hash);
                let bucket = filter.get_bucket(hash);
                bucket_lens[bucket] = bucket_lens[bucket].saturating_add(1);
                let next_entry = std::mem::replace(&mut first_entries[bucket], entries.len() as u32);
                let (word, word_mask) = (read_word(literal, offset), get_word_mask((literal.len() - offset).min(8)));
                entries.push(GramEntry { word, word_mask, literal_index, offset: offset as u32, next_entry });
            }
        }
        if bucket_lens.iter().any(|&len| usize::from(len) > MAX_BUCKET_LEN) {
            return Err(literals);
        }
        let gram_masks = gram_lens.into_iter().map(get_word_mask).collect();
        Ok(GramIndex { literals, gram_masks, stride, filter, first_entries, entries })
    }

    /// See [`LiteralSearcher::find_map`](super::literal_searcher::LiteralSearcher::find_map).
    #[inline]
    pub(super) fn find_map<T>(
        &self,
        text: &[u8],
        mut offset: usize,
        mut visit: impl FnMut(usize, Range<usize>) -> Option<T>,
    ) -> Option<T> {
        loop {
            offset = self.find_candidate(text, offset)?;
            let word = read_word(text, offset);
            for hash in self.gram_masks.iter().map(|mask| hash_gram(word & mask)) {
                let mut entry_index = if self.filter.may_contain(hash) {
                    self.first_entries[self.filter.get_bucket(hash)]
                } else {
                    NO_ENTRY
                };
                while let Some(entry) = self.entries.get(entry_index as usize) {
                    entry_index = entry.next_entry;
                    if word & entry.word_mask == entry.word
                        && let Some(start) = offset.checked_sub(entry.offset as usize)
                        && let literal = &self.literals[entry.literal_index as usize]
                        && text[start..].starts_with(literal)
                        && let Some(result) = visit(entry.literal_index as usize, start..start + literal.len())
                    {
                        return Some(result);
                    }
                }
            }
            offset += self.stride;
        }
    }

    /// Returns the first offset that may pass the Bloom filter, starting at `offset`.
    fn find_candidate(&self, text: &[u8], offset: usize) -> Option<usize> {
        // An array of known length unrolls the inner loop.
        let offset = match self.gram_masks[..] {
            [a] => self.skip_rejected(text, offset, &[a]),
            [a, b] => self.skip_rejected(text, offset, &[a, b]),
            _ => self.skip_rejected(text, offset, &self.gram_masks),
        };
        (offset < text.len()).then_some(offset)
    }

    /// Advances `offset` until it passes the Bloom filter, or fewer than 8 bytes remain.
    #[inline(always)]
    fn skip_rejected(&self, text: &[u8], mut offset: usize, gram_masks: &[u64]) -> usize {
        while let Some(bytes) = text.get(offset..offset.wrapping_add(8)) {
            let word = u64::from_le_bytes(bytes.try_into().expect("the range has 8 bytes"));
            if gram_masks.iter().any(|mask| self.filter.may_contain(hash_gram(word & mask))) {
                break;
            }
            offset += self.stride;
        }
        offset
    }
}

/// A blocked Bloom filter, with one word for each bucket of the hash table and two bits for each gram.
#[derive(Debug)]
struct BloomFilter {
    words: Vec<u64>,
    /// Shifting a hash right by this many bits gives its bucket.
    shift: u32,
}

impl BloomFilter {
    /// `bucket_count` must be a power of two.
    fn new(bucket_count: usize) -> BloomFilter {
        BloomFilter { words: vec![0; bucket_count], shift: 64 - bucket_count.ilog2() }
    }

    #[inline(always)]
    fn get_bucket(&self, hash: u64) -> usize {
        (hash >> self.shift) as usize
    }

    fn insert_hash(&mut self, hash: u64) {
        let bucket = self.get_bucket(hash);
        self.words[bucket] |= 1 << (hash >> 32 & 63) | 1 << (hash >> 38 & 63);
    }

    #[inline(always)]
    fn may_contain(&self, hash: u64) -> bool {
        let word = self.words[self.get_bucket(hash)];
        (word >> (hash >> 32 & 63)) & (word >> (hash >> 38 & 63)) & 1 != 0
    }
}

/// Multiplicative hashing. Only the high bits of the result depend on every byte.
#[inline(always)]
fn hash_gram(gram: u64) -> u64 {
    gram.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Returns the gram lengths in ascending order: the length of each literal shorter than `MIN_SHARED_GRAM_LEN`, and
/// that of the shortest of the others.
fn choose_gram_lens(literals: &[Vec<u8>]) -> Vec<usize> {
    let find_shortest = |min_len| literals.iter().map(Vec::len).filter(|&len| len >= min_len).min();
    let mut gram_lens: Vec<_> =
        (1..=MIN_SHARED_GRAM_LEN).filter_map(find_shortest).map(|len| len.min(MAX_GRAM_LEN)).collect();
    gram_lens.dedup();
    gram_lens
}

fn get_word_mask(len: usize) -> u64 {
    u64::MAX >> (64 - 8 * len)
}

/// Reads 8 bytes at `offset` as a little-endian word, padded with zeros past the end of `text`.
#[inline(always)]
fn read_word(text: &[u8], offset: usize) -> u64 {
    #[cold]
    fn read_padded(tail: &[u8]) -> u64 {
        tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
    }
    text[offset..].first_chunk().map_or_else(|| read_padded(&text[offset..]), |bytes| u64::from_le_bytes(*bytes))
}
