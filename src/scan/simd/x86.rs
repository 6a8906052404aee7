//! The AVX2 and AVX-512 implementations.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::positions::{BitPositions, pack_positions};
use super::traits::{Kernel, Simd};

/// Defines a token that only feature detection can create, and a `run` method compiled for those features.
macro_rules! define_simd_token {
    ($name:ident: $($feature:tt),+) => {
        #[derive(Clone, Copy, Debug)]
        pub(crate) struct $name(());

        impl $name {
            pub(super) fn detect() -> Option<$name> {
                ($(is_x86_feature_detected!($feature))&&+).then_some($name(()))
            }

            #[inline]
            pub(super) fn run<K: Kernel>(self, kernel: K) -> K::Output {
                $(#[target_feature(enable = $feature)])+
                fn run_with_features<K: Kernel>(simd: $name, kernel: K) -> K::Output {
                    kernel.run(simd)
                }
                // SAFETY: `self` proves that these features were detected.
                unsafe { run_with_features(self, kernel) }
            }
        }
    };
}

define_simd_token!(Avx2: "avx2", "aes", "bmi1", "bmi2", "lzcnt", "popcnt");
define_simd_token!(Avx512: "avx2", "avx512f", "avx512bw", "avx512vl", "aes", "bmi1", "bmi2", "lzcnt", "popcnt");

/// Three rounds of AES. After two, keys could be crafted to collide under every seed.
#[inline]
#[target_feature(enable = "aes")]
fn hash_with_aes(bytes: [u64; 2], seeds: &[[u64; 2]; 3]) -> u32 {
    let to_vector = |[low, high]: [u64; 2]| _mm_set_epi64x(high as i64, low as i64);
    let state = _mm_aesenc_si128(_mm_xor_si128(to_vector(bytes), to_vector(seeds[0])), to_vector(seeds[1]));
    let state = _mm_aesenc_si128(state, to_vector(seeds[2]));
    _mm_cvtsi128_si32(_mm_aesenc_si128(state, to_vector(seeds[0]))) as u32
}

#[inline]
#[target_feature(enable = "avx2", enable = "popcnt")]
fn list_bits_with_avx2(mask: u64, base: u32, output: &mut [u32; 64]) {
    static BYTE_STEP: BitPositions = BitPositions([8; 8]);
    // If the compiler knew the step, it would add it in a scalar register and broadcast the sum for every byte.
    // SAFETY: the static has the size and the alignment of a vector.
    let step = unsafe { (&raw const BYTE_STEP).cast::<__m256i>().read_volatile() };
    let mut offset = _mm256_set1_epi32(base as i32);
    pack_positions(mask, output, |positions| {
        // SAFETY: all three types are 32 bytes without invalid values.
        unsafe {
            let sums = _mm256_add_epi32(transmute::<BitPositions, __m256i>(positions), offset);
            offset = _mm256_add_epi32(offset, step);
            transmute::<__m256i, [u32; 8]>(sums)
        }
    });
}

impl Avx2 {
    #[inline(always)]
    fn extract_mask(self, [low, high]: [__m256i; 2]) -> u64 {
        // SAFETY: `self` proves AVX2.
        unsafe { u64::from(_mm256_movemask_epi8(low) as u32) | u64::from(_mm256_movemask_epi8(high) as u32) << 32 }
    }
}

impl Simd for Avx2 {
    type Block = [__m256i; 2];

    #[inline(always)]
    fn load(self, bytes: &[u8; 64]) -> [__m256i; 2] {
        // SAFETY: `self` proves AVX2, and both unaligned loads lie within the 64 bytes.
        unsafe { [_mm256_loadu_si256(bytes.as_ptr().cast()), _mm256_loadu_si256(bytes[32..].as_ptr().cast())] }
    }

    #[inline(always)]
    fn equal(self, [a, b]: [__m256i; 2], byte: u8) -> u64 {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let byte = _mm256_set1_epi8(byte as i8);
            self.extract_mask([_mm256_cmpeq_epi8(a, byte), _mm256_cmpeq_epi8(b, byte)])
        }
    }

    #[inline(always)]
    #[cfg(feature = "fields")]
    fn equal_any<const N: usize>(self, [a, b]: [__m256i; 2], bytes: [u8; N]) -> u64 {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let (mut low, mut high) = (_mm256_setzero_si256(), _mm256_setzero_si256());
            for byte in bytes {
                let byte = _mm256_set1_epi8(byte as i8);
                low = _mm256_or_si256(low, _mm256_cmpeq_epi8(a, byte));
                high = _mm256_or_si256(high, _mm256_cmpeq_epi8(b, byte));
            }
            self.extract_mask([low, high])
        }
    }

    #[inline(always)]
    fn within(self, [a, b]: [__m256i; 2], low: u8, high: u8) -> u64 {
        // SAFETY: `self` proves AVX2.
        unsafe {
            // There is no unsigned comparison, but a byte is at most `width` when it is the minimum of the two.
            let width = _mm256_set1_epi8((high - low) as i8);
            let a = _mm256_sub_epi8(a, _mm256_set1_epi8(low as i8));
            let b = _mm256_sub_epi8(b, _mm256_set1_epi8(low as i8));
            self.extract_mask([
                _mm256_cmpeq_epi8(_mm256_min_epu8(a, width), a),
                _mm256_cmpeq_epi8(_mm256_min_epu8(b, width), b),
            ])
        }
    }

    #[inline(always)]
    fn list_bits(self, mask: u64, base: u32, output: &mut [u32; 64]) {
        // SAFETY: `self` proves AVX2.
        unsafe { list_bits_with_avx2(mask, base, output) }
    }

    #[inline(always)]
    fn hash(self, bytes: [u64; 2], seeds: &[[u64; 2]; 3]) -> Option<u32> {
        // SAFETY: `self` proves AES.
        Some(unsafe { hash_with_aes(bytes, seeds) })
    }
}

impl Simd for Avx512 {
    type Block = __m512i;

    #[inline(always)]
    fn load(self, bytes: &[u8; 64]) -> __m512i {
        // SAFETY: `self` proves AVX-512, and the unaligned load covers exactly the 64 bytes.
        unsafe { _mm512_loadu_si512(bytes.as_ptr().cast()) }
    }

    #[inline(always)]
    fn equal(self, block: __m512i, byte: u8) -> u64 {
        // SAFETY: `self` proves AVX-512.
        unsafe { _mm512_cmpeq_epi8_mask(block, _mm512_set1_epi8(byte as i8)) }
    }

    #[inline(always)]
    fn within(self, block: __m512i, low: u8, high: u8) -> u64 {
        // SAFETY: `self` proves AVX-512.
        unsafe {
            let shifted = _mm512_sub_epi8(block, _mm512_set1_epi8(low as i8));
            _mm512_cmple_epu8_mask(shifted, _mm512_set1_epi8((high - low) as i8))
        }
    }

    #[inline(always)]
    fn list_bits(self, mask: u64, base: u32, output: &mut [u32; 64]) {
        // SAFETY: `self` proves AVX2.
        unsafe { list_bits_with_avx2(mask, base, output) }
    }

    #[inline(always)]
    fn hash(self, bytes: [u64; 2], seeds: &[[u64; 2]; 3]) -> Option<u32> {
        // SAFETY: `self` proves AES.
        Some(unsafe { hash_with_aes(bytes, seeds) })
    }
}
