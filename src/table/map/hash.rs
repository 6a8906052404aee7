//! The hash of a key.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use super::packed_key::{MAX_INLINE_LEN, PackedKey};
use crate::scan::Span;
use crate::scan::simd::{Kernel, Simd, SimdLevel};
use crate::table::bytes::{QUARTERS_LEN, load_quarters};

/// A seeded hash function. Where the CPU has nothing faster it multiplies and folds, with both factors of every
/// product masked by a seed.
#[derive(Clone, Copy, Debug)]
pub(in crate::table) struct KeyHasher([[u64; 2]; 3]);

impl KeyHasher {
    /// Returns the hasher of this process. Its seeds are random, so input cannot be crafted to collide.
    pub(super) fn get_global() -> KeyHasher {
        static GLOBAL: LazyLock<KeyHasher> = LazyLock::new(KeyHasher::new_random);
        *GLOBAL
    }

    fn new_random() -> KeyHasher {
        let state = RandomState::new();
        KeyHasher(std::array::from_fn(|index| [state.hash_one((index, 0)), state.hash_one((index, 1))]))
    }

    #[inline(always)]
    pub(super) fn hash_short(&self, simd: impl Simd, key: PackedKey) -> u32 {
        self.hash_words(simd, key.to_words())
    }

    #[inline(always)]
    pub(super) fn hash_words(&self, simd: impl Simd, words: [u64; 2]) -> u32 {
        match simd.hash(words, &self.0) {
            Some(hash) => hash,
            None => self.finalize(multiply_and_fold(words[0] ^ self.0[0][0], words[1] ^ self.0[0][1])),
        }
    }

    /// Hashes a key longer than [`MAX_INLINE_LEN`].
    #[inline(always)]
    pub(super) fn hash_long(&self, key: &[u8]) -> u32 {
        let absorb =
            |state: u64, bits: u128| multiply_and_fold(bits as u64 ^ state, (bits >> 64) as u64 ^ self.0[0][1]);
        let [first, second, third, last] = load_quarters(key);
        let mut state = absorb(absorb(self.0[0][0], first).wrapping_add(key.len() as u64), second);
        if key.len() > QUARTERS_LEN {
            state = key[48..key.len() - 1].as_chunks().0.iter().copied().map(u128::from_le_bytes).fold(state, absorb);
        }
        self.finalize(absorb(absorb(state ^ self.0[1][0], third) ^ self.0[2][0], last))
    }

    #[inline(always)]
    pub(super) fn hash_stored(&self, simd: impl Simd, key: PackedKey) -> u32 {
        std::hint::select_unpredictable(key.is_long(), key.get_long_hash(), self.hash_short(simd, key))
    }

    /// One fold alone clusters keys that differ in a few bits, such as serial numbers, under some seeds.
    #[inline(always)]
    fn finalize(&self, state: u64) -> u32 {
        (state.wrapping_mul(self.0[1][1] | 1) >> 32) as u32
    }
}

#[inline(always)]
fn multiply_and_fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// Appends the hash of each of `keys` to `hashes`.
pub(in crate::table) fn hash_keys(text: &[u8], keys: &[Span], hashes: &mut Vec<u32>) {
    SimdLevel::get_active().run(HashKeys { hasher: KeyHasher::get_global(), text, keys, hashes });
}

struct HashKeys<'a> {
    hasher: KeyHasher,
    text: &'a [u8],
    keys: &'a [Span],
    hashes: &'a mut Vec<u32>,
}

impl Kernel for HashKeys<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let HashKeys { hasher, text, keys, hashes } = self;
        for key in keys {
            hashes.push(match key.len() {
                len @ ..=MAX_INLINE_LEN => {
                    hasher.hash_short(simd, PackedKey::new_short(text, key.start as usize, len as u8))
                }
                _ => hasher.hash_long(key.of(text)),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn hash_key(level: SimdLevel, hasher: KeyHasher, key: &[u8]) -> u32 {
        let mut hashes = Vec::new();
        level.run(HashKeys { hasher, text: key, keys: &[Span::new(0, key.len())], hashes: &mut hashes });
        hashes[0]
    }

    fn count_used_slots(level: SimdLevel, keys: &[Vec<u8>], slot_count: u32) -> usize {
        let hasher = KeyHasher::new_random();
        keys.iter().map(|key| hash_key(level, hasher, key) % slot_count).collect::<HashSet<_>>().len()
    }

    #[test]
    fn keys_that_differ_in_any_two_bytes_spread() {
        for level in SimdLevel::list_available() {
            for len in [6, 15, 16, 32, 33, 49, 64, 65, 90] {
                for (a, b) in (0..len).step_by(3).map(|a| (a, (a + 5) % len)) {
                    let mut keys = vec![vec![b'x'; len]; 1024];
                    keys.iter_mut().enumerate().for_each(|(n, key)| (key[a], key[b]) = (n as u8 % 32, (n / 32) as u8));
                    // A random function would use about 1,016 slots, and one that ignores either byte 32.
                    assert!(count_used_slots(level, &keys, 1 << 16) > 256, "{level:?} {len} {a} {b}");
                }
            }
        }
    }

    #[test]
    fn keys_that_collide_under_one_seed_spread_under_another() {
        for (level, width) in SimdLevel::list_available().flat_map(|level| [(level, 8), (level, 40)]) {
            let hasher = KeyHasher::new_random();
            let keys = (0..).map(|n| format!("{n:width$}").into_bytes());
            let colliding: Vec<_> =
                keys.filter(|key| hash_key(level, hasher, key).is_multiple_of(128)).take(128).collect();
            assert!(count_used_slots(level, &colliding, 128) > 32, "{level:?} {width}");
        }
    }
}
