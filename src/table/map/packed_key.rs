//! A key in sixteen bytes.

use std::hint::select_unpredictable;

use crate::table::bytes::load_padded;

/// The longest key that is stored inline.
pub(in crate::table) const MAX_INLINE_LEN: usize = 15;

/// The last byte of a key that is stored in the arena. That of an inline key is its length.
const LONG_TAG: u8 = 0xFF;

/// A short key's bytes, zero-padded, then its length; or a long key's length, hash and offset in the arena.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[repr(align(8))]
pub(in crate::table) struct PackedKey([[u8; 8]; 2]);

/// For each length, the mask of a key's own bytes, and the tag that follows them.
static MASKS: [[PackedKey; 2]; 256] = {
    let mut masks = [[PackedKey::from_bits(0), PackedKey::TOO_LONG]; 256];
    let mut len = 0;
    while len <= MAX_INLINE_LEN {
        masks[len] = [PackedKey::from_bits((1 << (8 * len)) - 1), PackedKey::from_bits((len as u128) << 120)];
        len += 1;
    }
    masks
};

impl PackedKey {
    /// Equal to no key that is looked up.
    pub(super) const PLACEHOLDER: PackedKey = PackedKey::from_words([0, 0x80 << 56]);
    /// Equal to no key that is stored.
    const TOO_LONG: PackedKey = PackedKey::from_words([0, 0x81 << 56]);

    #[inline(always)]
    const fn from_bits(bits: u128) -> PackedKey {
        PackedKey::from_words([bits as u64, (bits >> 64) as u64])
    }

    #[inline(always)]
    const fn from_words([low, high]: [u64; 2]) -> PackedKey {
        PackedKey([low.to_le_bytes(), high.to_le_bytes()])
    }

    #[inline(always)]
    pub(in crate::table) fn to_words(self) -> [u64; 2] {
        [u64::from_le_bytes(self.0[0]), u64::from_le_bytes(self.0[1])]
    }

    /// Packs the `len` bytes at `start`. If `len` exceeds [`MAX_INLINE_LEN`], the result matches no stored key.
    #[inline(always)]
    pub(in crate::table) fn new_short(text: &[u8], start: usize, len: u8) -> PackedKey {
        let [low, high] = PackedKey::from_bits(u128::from_le_bytes(load_padded(text, start))).to_words();
        let [mask, tag] = &MASKS[usize::from(len)];
        let (mask, tag) = (mask.to_words(), tag.to_words());
        PackedKey::from_words([low & mask[0] | tag[0], high & mask[1] | tag[1]])
    }

    #[inline]
    pub(super) fn new_long(len: usize, hash: u32, offset: usize) -> PackedKey {
        PackedKey::from_words([len as u64 | u64::from(hash) << 32, offset as u64 | u64::from(LONG_TAG) << 56])
    }

    /// Returns a short key's length, and more than [`MAX_INLINE_LEN`] for a long key.
    #[inline]
    pub(super) fn get_tag(&self) -> u8 {
        self.0[1][7]
    }

    #[inline]
    pub(super) fn is_long(&self) -> bool {
        self.get_tag() == LONG_TAG
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        select_unpredictable(self.is_long(), self.to_words()[0] as u32 as usize, usize::from(self.get_tag()))
    }

    /// Returns the hash that a long key was stored with.
    #[inline(always)]
    pub(super) fn get_long_hash(&self) -> u32 {
        (self.to_words()[0] >> 32) as u32
    }

    /// Returns a long key's offset in the arena, and 0 for a short key.
    #[inline]
    pub(super) fn get_offset(&self) -> usize {
        select_unpredictable(self.is_long(), (self.to_words()[1] << 8 >> 8) as usize, 0)
    }

    /// Returns a short key's bytes, followed by unspecified ones.
    #[inline]
    pub(super) fn as_bytes(&self) -> &[u8] {
        self.0.as_flattened()
    }
}
