//! Hashes a run's output, so that outputs can be compared without being stored.

use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::sync::Arc;

use parking_lot::Mutex;

/// A writer that only hashes. Clones write to the same hash.
#[derive(Clone, Debug)]
pub(super) struct Fingerprint {
    /// Whether each line is hashed separately and the hashes are summed, which ignores the order of lines.
    is_unordered: bool,
    /// The sum of the hashes of finished lines, and the hasher of the remaining bytes.
    state: Arc<Mutex<(u64, DefaultHasher)>>,
}

impl Fingerprint {
    pub(super) fn new(is_unordered: bool) -> Fingerprint {
        Fingerprint { is_unordered, state: Arc::default() }
    }

    pub(super) fn get_hash(&self) -> u64 {
        let (sum, hasher) = &*self.state.lock();
        sum.wrapping_add(hasher.finish())
    }
}

impl Write for Fingerprint {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (sum, hasher) = &mut *self.state.lock();
        let mut rest = bytes;
        while self.is_unordered
            && let Some(end) = memchr::memchr(b'\n', rest)
        {
            hasher.write(&rest[..=end]);
            *sum = sum.wrapping_add(std::mem::take(hasher).finish());
            rest = &rest[end + 1..];
        }
        hasher.write(rest);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hash_writes(is_unordered: bool, writes: &[&str]) -> u64 {
        let mut fingerprint = Fingerprint::new(is_unordered);
        writes.iter().for_each(|text| fingerprint.write_all(text.as_bytes()).unwrap());
        fingerprint.get_hash()
    }

    #[test]
    fn hash_ignores_write_boundaries_and_optionally_line_order() {
        assert_eq!(
            hash_writes(false, &["one line, in two writes\nb\n"]),
            hash_writes(false, &["one l", "ine, in two writes\nb\n"])
        );
        assert_ne!(hash_writes(false, &["a\nb\n"]), hash_writes(false, &["b\na\n"]));
        assert_eq!(hash_writes(true, &["ab\nc\n"]), hash_writes(true, &["c\na", "b\n"]));
        assert_ne!(hash_writes(true, &["a\na\nb\n"]), hash_writes(true, &["b\n"]));
    }
}
