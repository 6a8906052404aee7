//! The calls that map, filter or search the items of a source.

use std::convert::Infallible;

use super::source::{IndexedItems, Source};
use super::work::{Folder, NO_STATE, StateInit};
use crate::engine::instance::Engine;

/// Calls over a [`Source`].
///
/// The calling thread is one of the workers, so a short call costs little more than a loop. Calls may be nested, and
/// may be made from many threads at once. If a closure panics, the other workers stop, every value is dropped exactly
/// once, and the panic resumes on the caller.
impl Engine {
    /// Maps every item, and returns the results in order.
    pub fn map<S: Source, U: Send>(&self, source: S, map: impl Fn(S::Item) -> U + Sync) -> Vec<U> {
        self.collect_all(source.into_items(), NO_STATE, move |(), item| map(item))
    }

    /// Maps until an item fails. Every item before it is still mapped, so the error is that of the lowest index.
    pub fn try_map<S: Source, U: Send, E: Send>(
        &self,
        source: S,
        map: impl Fn(S::Item) -> Result<U, E> + Sync,
    ) -> Result<Vec<U>, E> {
        self.collect_until_error(source.into_items(), NO_STATE, move |(), item| map(item))
    }

    /// Maps with a state, such as a scratch buffer, that `create_state` creates at most once per worker.
    ///
    /// A state stays on its worker's thread, so it need not be [`Send`].
    ///
    /// ```
    /// let distinct_counts = forseti::map_with(&["hello", "aaa"], Vec::new, |letters: &mut Vec<char>, word| {
    ///     letters.clear();
    ///     letters.extend(word.chars());
    ///     letters.dedup();
    ///     letters.len()
    /// });
    /// assert_eq!(distinct_counts, [4, 1]);
    /// ```
    pub fn map_with<S: Source, T, U: Send>(
        &self,
        source: S,
        create_state: impl Fn() -> T + Sync,
        map: impl Fn(&mut T, S::Item) -> U + Sync,
    ) -> Vec<U> {
        self.collect_all(source.into_items(), StateInit::PerWorker(&create_state), map)
    }

    /// [`try_map`](Self::try_map) with a state per worker, as in [`map_with`](Self::map_with).
    pub fn try_map_with<S: Source, T, U: Send, E: Send>(
        &self,
        source: S,
        create_state: impl Fn() -> T + Sync,
        map: impl Fn(&mut T, S::Item) -> Result<U, E> + Sync,
    ) -> Result<Vec<U>, E> {
        self.collect_until_error(source.into_items(), StateInit::PerWorker(&create_state), map)
    }

    /// Maps every item, and returns the results that are `Some`, in order.
    ///
    /// ```
    /// assert_eq!(forseti::filter_map(&["1", "two", "3"], |text| text.parse::<u8>().ok()), [1, 3]);
    /// ```
    pub fn filter_map<S: Source, U: Send>(&self, source: S, map: impl Fn(S::Item) -> Option<U> + Sync) -> Vec<U> {
        let push_result = move |mut results: Vec<U>, item| {
            if let Some(result) = map(item) {
                results.push(result);
            }
            results
        };
        self.fold(source, Vec::new, push_result, concat_vectors)
    }

    /// Maps every item to any number of results, and returns all of them in order.
    ///
    /// ```
    /// assert_eq!(forseti::flat_map(&["a b", "", "c"], |line| line.split_whitespace()), ["a", "b", "c"]);
    /// ```
    pub fn flat_map<S: Source, R: IntoIterator<Item: Send>>(
        &self,
        source: S,
        map: impl Fn(S::Item) -> R + Sync,
    ) -> Vec<R::Item> {
        let extend_results = move |mut results: Vec<R::Item>, item| {
            results.extend(map(item));
            results
        };
        self.fold(source, Vec::new, extend_results, concat_vectors)
    }

    /// Returns the result of the lowest index for which `map` returns `Some`, and stops soon after that index.
    ///
    /// ```
    /// assert_eq!(forseti::find_map(0..u64::MAX, |n| (n * n > 1000).then_some(n)), Some(32));
    /// ```
    pub fn find_map<S: Source, U: Send>(&self, source: S, map: impl Fn(S::Item) -> Option<U> + Sync) -> Option<U> {
        self.search_items(source.into_items(), move |item| map(item).map_or(Ok(()), Err)).err()
    }

    /// Calls `visit` on every item.
    pub fn for_each<S: Source>(&self, source: S, visit: impl Fn(S::Item) + Sync) {
        self.fold(source, || (), move |(), item| visit(item), |(), ()| ());
    }

    /// Calls `visit` until an item fails. Every item before it is still visited, so the error is that of the lowest
    /// index. Items after it may have been visited too.
    pub fn try_for_each<S: Source, E: Send>(
        &self,
        source: S,
        visit: impl Fn(S::Item) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        self.try_fold(source, || (), move |(), item| visit(item), |(), ()| ())
    }

    fn collect_all<I: IndexedItems, T, U: Send>(
        &self,
        items: I,
        state_init: StateInit<'_, T>,
        map: impl Fn(&mut T, I::Item) -> U + Sync,
    ) -> Vec<U> {
        let map = move |state: &mut T, item| Ok::<U, Infallible>(map(state, item));
        let Ok(results) = self.collect_into(Vec::with_capacity(items.len()), items, state_init, map);
        results
    }

    fn collect_until_error<I: IndexedItems, T, U: Send, E: Send>(
        &self,
        items: I,
        state_init: StateInit<'_, T>,
        map: impl Fn(&mut T, I::Item) -> Result<U, E> + Sync,
    ) -> Result<Vec<U>, E> {
        let mut output = Vec::new();
        if output.try_reserve_exact(items.len()).is_ok() {
            return self.collect_into(output, items, state_init, map);
        }
        // Not all results would fit in memory, but an item may fail long before that matters.
        let step = move |state: &mut T, mut results: Vec<U>, item| {
            results.push(map(state, item)?);
            Ok(results)
        };
        self.fold_items(items, &Folder { state_init, init: &|_| Vec::new(), step }, concat_vectors)
    }
}

fn concat_vectors<U>(mut left: Vec<U>, mut right: Vec<U>) -> Vec<U> {
    left.append(&mut right);
    left
}
