//! Loops that are unrolled by hand.
//!
//! The compiler does not unroll a loop with a second exit, such as a bounds check. In a loop of a few instructions per
//! row, counting the iterations is then a quarter of the work.

use std::cell::Cell;

const UNROLL_FACTOR: usize = 4;

/// Iterates over two slices together, as far as the shorter one. `fold` and `for_each` are unrolled.
#[inline(always)]
pub(crate) fn zip_unrolled<'a, A, B>(first: &'a [A], second: &'a [B]) -> impl Iterator<Item = (&'a A, &'a B)> {
    let len = first.len().min(second.len());
    UnrolledZip(&first[..len], &second[..len])
}

/// Iterates over a slice. `fold` and `for_each` are unrolled.
#[inline(always)]
pub(crate) fn iter_unrolled<T>(items: &[T]) -> impl Iterator<Item = &T> {
    zip_unrolled(items, items).map(|(item, _)| item)
}

/// Sets each of `outputs` to the result of `convert` for the corresponding one of `inputs`.
#[inline(always)]
pub(crate) fn map_unrolled<A, B>(inputs: &[A], outputs: &mut [B], mut convert: impl FnMut(&A) -> B) {
    zip_unrolled(inputs, Cell::from_mut(outputs).as_slice_of_cells()).fold(
        (),
        #[inline(always)]
        |(), (input, output)| output.set(convert(input)),
    );
}

/// Two slices of equal length.
struct UnrolledZip<'a, A, B>(&'a [A], &'a [B]);

impl<'a, A, B> Iterator for UnrolledZip<'a, A, B> {
    type Item = (&'a A, &'a B);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.split_off_first().zip(self.1.split_off_first())
    }

    #[inline(always)]
    fn fold<S, F: FnMut(S, Self::Item) -> S>(self, mut state: S, mut combine: F) -> S {
        let (first_chunks, first_rest) = self.0.as_chunks::<UNROLL_FACTOR>();
        let (second_chunks, second_rest) = self.1.as_chunks::<UNROLL_FACTOR>();
        for (first, second) in first_chunks.iter().zip(second_chunks) {
            for index in 0..UNROLL_FACTOR {
                state = combine(state, (&first[index], &second[index]));
            }
        }
        for pair in first_rest.iter().zip(second_rest) {
            state = combine(state, pair);
        }
        state
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unrolled_zip_equals_zip_for_all_lengths() {
        let numbers: Vec<_> = (0..30).collect();
        for (first, second) in (0..10).flat_map(|a| (0..10).map(move |b| (0..a, 20..20 + b))) {
            let (first, second) = (&numbers[first], &numbers[second]);
            let mut pairs = Vec::new();
            zip_unrolled(first, second).for_each(|pair| pairs.push(pair));
            assert!(first.iter().zip(second).eq(pairs));
            assert!(first.iter().zip(second).eq(zip_unrolled(first, second)));
        }
    }
}
