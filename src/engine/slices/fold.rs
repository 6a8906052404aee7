//! The calls that fold the items of a source.

use std::convert::Infallible;

use super::source::{IndexedItems, Source};
use super::work::{Folder, NO_STATE, StateInit};
use crate::engine::instance::Engine;

/// The maximum number of blocks in `fold_ordered`: enough to balance, and few enough that merging them is cheap.
const MAX_ORDERED_BLOCK_COUNT: usize = 1024;

impl Engine {
    /// Folds ranges of consecutive items into accumulators, and merges those in input order.
    ///
    /// `init` must return an identity of `merge`, and `merge` must be associative. It need not be commutative. The
    /// ranges depend on the schedule, so use [`fold_ordered`](Self::fold_ordered) for a reproducible sum of floats.
    ///
    /// ```
    /// let text = forseti::fold(0..10, String::new, |text, n| format!("{text}{n}"), |a, b| a + &b);
    /// assert_eq!(text, "0123456789");
    /// ```
    pub fn fold<S: Source, A: Send>(
        &self,
        source: S,
        init: impl Fn() -> A + Sync,
        fold: impl Fn(A, S::Item) -> A + Sync,
        merge: impl FnMut(A, A) -> A,
    ) -> A {
        let fold = move |accumulator, item| Ok::<A, Infallible>(fold(accumulator, item));
        let Ok(accumulator) = self.try_fold(source, init, fold, merge);
        accumulator
    }

    /// Folds until an item fails. Every item before it is still folded, so the error is that of the lowest index.
    pub fn try_fold<S: Source, A: Send, E: Send>(
        &self,
        source: S,
        init: impl Fn() -> A + Sync,
        fold: impl Fn(A, S::Item) -> Result<A, E> + Sync,
        merge: impl FnMut(A, A) -> A,
    ) -> Result<A, E> {
        let step = move |_: &mut (), accumulator, item| fold(accumulator, item);
        self.fold_items(source.into_items(), &Folder { state_init: NO_STATE, init: &|_| init(), step }, merge)
    }

    /// [`fold`](Self::fold) with a state, such as a cache, that `create_state` creates at most once per worker.
    ///
    /// A state stays on its worker's thread, so it need not be [`Send`].
    ///
    /// ```
    /// use std::fmt::Write;
    ///
    /// let add_digit_count = |buffer: &mut String, total, n: u32| {
    ///     buffer.clear();
    ///     write!(buffer, "{n}").unwrap();
    ///     total + buffer.len()
    /// };
    /// assert_eq!(forseti::fold_with(0..100, String::new, || 0, add_digit_count, |a, b| a + b), 190);
    /// ```
    pub fn fold_with<S: Source, T, A: Send>(
        &self,
        source: S,
        create_state: impl Fn() -> T + Sync,
        init: impl Fn() -> A + Sync,
        fold: impl Fn(&mut T, A, S::Item) -> A + Sync,
        merge: impl FnMut(A, A) -> A,
    ) -> A {
        let step = move |state: &mut T, accumulator, item| Ok::<A, Infallible>(fold(state, accumulator, item));
        let folder = Folder { state_init: StateInit::PerWorker(&create_state), init: &|_| init(), step };
        let Ok(accumulator) = self.fold_items(source.into_items(), &folder, merge);
        accumulator
    }

    /// A fold whose result does not depend on the schedule, the policy or the number of workers, even for floats.
    ///
    /// It folds up to 1,024 blocks, whose size depends only on the number of items, and merges them from left to right.
    ///
    /// ```
    /// let sum_reciprocals = || forseti::fold_ordered(1..100_000, || 0.0, |sum, n| sum + 1.0 / f64::from(n), |a, b| a + b);
    /// assert_eq!(sum_reciprocals().to_bits(), sum_reciprocals().to_bits());
    /// ```
    pub fn fold_ordered<S: Source, A: Send>(
        &self,
        source: S,
        init: impl Fn() -> A + Sync,
        fold: impl Fn(A, S::Item) -> A + Sync,
        merge: impl FnMut(A, A) -> A,
    ) -> A {
        let items = source.into_items();
        let block_len = items.len().div_ceil(MAX_ORDERED_BLOCK_COUNT).max(1);
        self.fold_chunks(items, block_len, &init, fold).into_iter().reduce(merge).unwrap_or_else(init)
    }
}
