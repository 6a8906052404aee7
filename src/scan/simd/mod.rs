//! A minimal SIMD interface, which turns 64 bytes into a bit mask, with run-time dispatch.
//!
//! An algorithm is written once, as a [`Kernel`] that is generic over [`Simd`]. A value of a `Simd` type is proof that
//! the CPU has those instructions, because only feature detection creates one, so its methods are safe to call.

#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod positions;
mod traits;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;

pub(crate) use portable::Portable;
pub(crate) use traits::{Kernel, Simd};

use crate::{Error, Result};

const SIMD_VARIABLE: &str = "FORSETI_SIMD";
/// The levels of every architecture, so that one setting is valid on all machines.
const LEVEL_NAMES: [&str; 4] = ["portable", "avx2", "avx512", "neon"];

/// Fails if the environment variable `FORSETI_SIMD`, which caps the instruction set, has an unknown value. The scanners
/// themselves ignore such a value.
pub fn check_simd_setting() -> Result<()> {
    let setting = std::env::var_os(SIMD_VARIABLE).unwrap_or_default();
    if setting.is_empty() || LEVEL_NAMES.iter().any(|level| setting.eq_ignore_ascii_case(level)) {
        return Ok(());
    }
    Err(Error::setting(format_args!("{SIMD_VARIABLE} is {setting:?}, expected one of {}", LEVEL_NAMES.join(", "))))
}

/// An implementation of [`Simd`] that this CPU supports.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SimdLevel {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(x86::Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
}

impl SimdLevel {
    /// Lists the levels that this CPU supports, narrowest first.
    pub(crate) fn list_available() -> impl Iterator<Item = SimdLevel> {
        [
            Some(SimdLevel::Portable),
            #[cfg(target_arch = "x86_64")]
            x86::Avx2::detect().map(SimdLevel::Avx2),
            #[cfg(target_arch = "x86_64")]
            x86::Avx512::detect().map(SimdLevel::Avx512),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(SimdLevel::Neon),
        ]
        .into_iter()
        .flatten()
    }

    /// Returns the level that `FORSETI_SIMD` names if this CPU supports it, and otherwise the widest.
    pub(crate) fn get_active() -> SimdLevel {
        static ACTIVE: LazyLock<SimdLevel> = LazyLock::new(|| {
            let setting = std::env::var_os(SIMD_VARIABLE).unwrap_or_default();
            SimdLevel::list_available()
                .find(|level| setting.eq_ignore_ascii_case(level.get_name()))
                .or(SimdLevel::list_available().last())
                .unwrap_or(SimdLevel::Portable)
        });
        *ACTIVE
    }

    fn get_name(self) -> &'static str {
        match self {
            SimdLevel::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx512(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            SimdLevel::Neon(_) => "neon",
        }
    }

    #[inline]
    pub(crate) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self {
            SimdLevel::Portable => kernel.run(Portable),
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx2(simd) => simd.run(kernel),
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx512(simd) => simd.run(kernel),
            #[cfg(target_arch = "aarch64")]
            SimdLevel::Neon(simd) => kernel.run(simd),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct ComputeMasks<'a>(&'a [u8; 64], u8, u8);

    impl Kernel for ComputeMasks<'_> {
        type Output = (u64, u64);

        fn run<S: Simd>(self, simd: S) -> (u64, u64) {
            let block = simd.load(self.0);
            (simd.equal(block, self.1), simd.within(block, self.1, self.2))
        }
    }

    struct ListBits(u64, u32);

    impl Kernel for ListBits {
        type Output = Vec<u32>;

        fn run<S: Simd>(self, simd: S) -> Vec<u32> {
            let mut output = [0; 64];
            simd.list_bits(self.0, self.1, &mut output);
            output[..self.0.count_ones() as usize].to_vec()
        }
    }

    #[test]
    fn every_level_lists_the_set_bits() {
        let mut rng = fastrand::Rng::with_seed(2);
        let sparse_and_dense = (0..200).flat_map(|_| [rng.u64(..) & rng.u64(..), rng.u64(..) | rng.u64(..)]);
        for (base, mask) in (0..).zip(sparse_and_dense.chain([0, u64::MAX])) {
            let expected: Vec<_> = (0..64).filter(|bit| mask >> bit & 1 == 1).map(|bit| base + bit).collect();
            for level in SimdLevel::list_available() {
                assert_eq!(level.run(ListBits(mask, base)), expected, "{level:?}");
            }
        }
    }

    #[test]
    fn every_level_matches_a_scalar_loop_at_every_alignment() {
        let mut rng = fastrand::Rng::with_seed(1);
        let bytes: Vec<u8> = (0..4096).map(|_| rng.u8(..)).collect();
        for window in bytes.array_windows::<64>() {
            let low = window[rng.usize(..64)];
            let high = rng.u8(low..);
            let mask = |last| (0..64).map(|i| u64::from((low..=last).contains(&window[i])) << i).sum::<u64>();
            for level in SimdLevel::list_available() {
                assert_eq!(level.run(ComputeMasks(window, low, high)), (mask(low), mask(high)), "{level:?}");
            }
        }
    }
}
