//! The value that a table keeps for each key.

use super::record::{read_varint, write_varint};

/// The value that a [`Table`](super::Table) keeps for each key. A new key starts from the default.
///
/// `u64` is a count, `()` makes the table a set, a `Vec` collects, and a pair combines two values.
pub trait Value: Clone + Default + Send + Sync {
    /// Adds another value of the same key. It must be commutative and associative, with the default as its identity.
    fn merge(&mut self, other: &Self);

    /// Appends this value to a spill file's bytes.
    fn encode(&self, out: &mut Vec<u8>);

    /// Takes what [`encode`](Value::encode) wrote off the front of `bytes`.
    fn decode(bytes: &mut &[u8]) -> Self;

    /// The bytes that this value owns on the heap, which must be 0 for the default. It is called before and after
    /// every update, so it must be cheap.
    #[inline]
    fn heap_size(&self) -> usize {
        0
    }
}

/// A count. It saturates at `u64::MAX`, which is an error when a table of counts is printed.
impl Value for u64 {
    #[inline]
    fn merge(&mut self, other: &u64) {
        *self = self.saturating_add(*other);
    }

    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        write_varint(*self, out);
    }

    #[inline]
    fn decode(bytes: &mut &[u8]) -> u64 {
        read_varint(bytes).unwrap_or(0)
    }
}

impl Value for () {
    fn merge(&mut self, (): &()) {}

    fn encode(&self, _out: &mut Vec<u8>) {}

    fn decode(_bytes: &mut &[u8]) {}
}

/// A collection in no particular order. Only the vector's own storage counts against the budget.
impl<T: Value> Value for Vec<T> {
    fn merge(&mut self, other: &Vec<T>) {
        self.extend_from_slice(other);
    }

    fn encode(&self, out: &mut Vec<u8>) {
        (self.len() as u64).encode(out);
        self.iter().for_each(|item| item.encode(out));
    }

    fn decode(bytes: &mut &[u8]) -> Vec<T> {
        (0..u64::decode(bytes)).map(|_| T::decode(bytes)).collect()
    }

    #[inline]
    fn heap_size(&self) -> usize {
        self.capacity() * size_of::<T>()
    }
}

impl<A: Value, B: Value> Value for (A, B) {
    fn merge(&mut self, other: &(A, B)) {
        self.0.merge(&other.0);
        self.1.merge(&other.1);
    }

    fn encode(&self, out: &mut Vec<u8>) {
        self.0.encode(out);
        self.1.encode(out);
    }

    fn decode(bytes: &mut &[u8]) -> (A, B) {
        (A::decode(bytes), B::decode(bytes))
    }

    #[inline]
    fn heap_size(&self) -> usize {
        self.0.heap_size() + self.1.heap_size()
    }
}
