//! Copying and comparing short byte strings without the mispredicted branches of `memcpy` and `memcmp`.

/// The bytes that [`append_prefix`] copies at once.
pub(super) const COPY_STRIDE: usize = 48;

/// The longest key that [`load_quarters`] covers.
pub(super) const QUARTERS_LEN: usize = 64;

/// Returns the `N` bytes at `start`, with zeros for those past the end of `text`.
#[inline(always)]
pub(super) fn load_padded<const N: usize>(text: &[u8], start: usize) -> [u8; N] {
    // Both branches produce a reference, so that one vector load follows.
    let padded;
    *match text.get(start..start + N).and_then(<[u8]>::first_chunk) {
        Some(bytes) => bytes,
        None => {
            padded = pad_tail(text, start);
            &padded
        }
    }
}

#[cold]
#[inline(never)]
fn pad_tail<const N: usize>(text: &[u8], start: usize) -> [u8; N] {
    let mut padded = [0; N];
    padded[..text.len() - start].copy_from_slice(&text[start..]);
    padded
}

/// Returns the first `len` bytes at `start`, at most sixteen, as a zero-padded number that sorts as they do.
#[inline(always)]
pub(super) fn load_digit(text: &[u8], start: usize, len: usize) -> u128 {
    static MASKS: [u128; 17] = {
        let mut masks = [u128::MAX; 17];
        let mut len = 0;
        while len < 16 {
            masks[len] = !(u128::MAX >> (8 * len));
            len += 1;
        }
        masks
    };
    u128::from_be_bytes(load_padded(text, start)) & MASKS[len.min(16)]
}

/// Appends the first `len` bytes of `source`. If `source` is long enough, it copies a fixed length and truncates.
#[inline(always)]
pub(crate) fn append_prefix(source: &[u8], len: usize, out: &mut Vec<u8>) {
    match source.first_chunk::<COPY_STRIDE>() {
        Some(bytes) if len <= COPY_STRIDE => {
            let end = out.len() + len;
            out.extend_from_slice(bytes);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&source[..len]),
    }
}

/// Returns the first 48 and the last 16 bytes of a key of at least 16. The loads overlap, so none needs a branch.
#[inline(always)]
pub(super) fn load_quarters(key: &[u8]) -> [u128; 4] {
    let last = key.len().checked_sub(16).expect("the key has at least 16 bytes");
    let load = |start: usize| u128::from_le_bytes(*key[start..].first_chunk().expect("16 bytes remain"));
    [load(0), load(last.min(16)), load(last.min(32)), load(last)]
}

/// Returns `a == b`, faster for lengths from 16 to 64.
#[inline(always)]
pub(super) fn are_equal(a: &[u8], b: &[u8]) -> bool {
    if a.len() != b.len() || !(16..=QUARTERS_LEN).contains(&a.len()) {
        return a == b;
    }
    let (a, b) = (load_quarters(a), load_quarters(b));
    (a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3]) == 0
}

/// Returns the length of the longest common prefix.
#[inline]
pub(super) fn get_common_prefix_len(a: &[u8], b: &[u8]) -> usize {
    let blocks = a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0);
    let len = 16 * blocks.take_while(|(a, b)| a == b).count();
    len + a[len..].iter().zip(&b[len..]).take_while(|(a, b)| a == b).count()
}
