//! The calls of [`Engine`] as free functions, on [`Engine::global`].

use std::ops::ControlFlow;

use super::instance::Engine;
use super::job::{Job, Worker};
use super::lines::BoxedError;
use super::slices::Source;
use crate::input::{Head, Layout, Records};
use crate::{Batch, Input, Result};

/// Maps every item in parallel, and returns the results in order. See [`Engine::map`].
///
/// ```
/// let lines = ["a", "bb", "ccc"];
/// let lengths: Vec<usize> = forseti::map(&lines, |line| line.len());
/// assert_eq!(lengths, [1, 2, 3]);
/// ```
///
/// A closure with a data race does not compile, whether it mutates what it captures,
///
/// ```compile_fail,E0594
/// let mut call_count = 0;
/// forseti::map(0..10, |_| call_count += 1);
/// ```
///
/// shares what is not [`Sync`],
///
/// ```compile_fail,E0277
/// let call_count = std::cell::Cell::new(0);
/// forseti::map(0..10, |_| call_count.set(call_count.get() + 1));
/// ```
///
/// takes items that are not [`Send`],
///
/// ```compile_fail,E0277
/// forseti::map(vec![std::rc::Rc::new(1)], |shared| *shared);
/// ```
///
/// returns results that are not [`Send`],
///
/// ```compile_fail,E0277
/// forseti::map(0..10, std::rc::Rc::new);
/// ```
///
/// or reads a slice that is being mutated:
///
/// ```compile_fail,E0502
/// let mut numbers = vec![1, 2, 3];
/// forseti::map(&mut numbers, |n| *n += numbers[0]);
/// ```
pub fn map<S: Source, U: Send>(source: S, map: impl Fn(S::Item) -> U + Sync) -> Vec<U> {
    Engine::global().map(source, map)
}

/// Maps in parallel until an item fails, and returns the error of the lowest index. See [`Engine::try_map`].
///
/// ```
/// let parsed = forseti::try_map(&["1", "two", "3", "four"], |text| text.parse::<u8>().map_err(|_| *text));
/// assert_eq!(parsed, Err("two"));
/// ```
pub fn try_map<S: Source, U: Send, E: Send>(
    source: S,
    map: impl Fn(S::Item) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    Engine::global().try_map(source, map)
}

/// Maps in parallel with a state per worker. See [`Engine::map_with`].
pub fn map_with<S: Source, T, U: Send>(
    source: S,
    create_state: impl Fn() -> T + Sync,
    map: impl Fn(&mut T, S::Item) -> U + Sync,
) -> Vec<U> {
    Engine::global().map_with(source, create_state, map)
}

/// Maps in parallel with a state per worker, until an item fails. See [`Engine::try_map_with`].
pub fn try_map_with<S: Source, T, U: Send, E: Send>(
    source: S,
    create_state: impl Fn() -> T + Sync,
    map: impl Fn(&mut T, S::Item) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    Engine::global().try_map_with(source, create_state, map)
}

/// Maps in parallel, and returns the results that are `Some`, in order. See [`Engine::filter_map`].
pub fn filter_map<S: Source, U: Send>(source: S, map: impl Fn(S::Item) -> Option<U> + Sync) -> Vec<U> {
    Engine::global().filter_map(source, map)
}

/// Maps each item to any number of results in parallel, and returns them in order. See [`Engine::flat_map`].
pub fn flat_map<S: Source, R: IntoIterator<Item: Send>>(source: S, map: impl Fn(S::Item) -> R + Sync) -> Vec<R::Item> {
    Engine::global().flat_map(source, map)
}

/// Searches in parallel, and returns the `Some` of the lowest index. See [`Engine::find_map`].
pub fn find_map<S: Source, U: Send>(source: S, map: impl Fn(S::Item) -> Option<U> + Sync) -> Option<U> {
    Engine::global().find_map(source, map)
}

/// Calls `visit` on every item, in parallel. See [`Engine::for_each`].
///
/// ```
/// let mut numbers = vec![1, 2, 3];
/// forseti::for_each(&mut numbers, |n| *n *= 10);
/// assert_eq!(numbers, [10, 20, 30]);
/// ```
pub fn for_each<S: Source>(source: S, visit: impl Fn(S::Item) + Sync) {
    Engine::global().for_each(source, visit);
}

/// Calls `visit` in parallel until an item fails. See [`Engine::try_for_each`].
pub fn try_for_each<S: Source, E: Send>(source: S, visit: impl Fn(S::Item) -> Result<(), E> + Sync) -> Result<(), E> {
    Engine::global().try_for_each(source, visit)
}

/// Folds in parallel, and merges the accumulators in input order. See [`Engine::fold`].
///
/// ```
/// let numbers: Vec<u32> = (1..=100).collect();
/// let total: u64 = forseti::fold(&numbers, || 0, |sum, n| sum + u64::from(*n), |a, b| a + b);
/// assert_eq!(total, 5050);
/// ```
pub fn fold<S: Source, A: Send>(
    source: S,
    init: impl Fn() -> A + Sync,
    fold: impl Fn(A, S::Item) -> A + Sync,
    merge: impl FnMut(A, A) -> A,
) -> A {
    Engine::global().fold(source, init, fold, merge)
}

/// Folds in parallel until an item fails. See [`Engine::try_fold`].
pub fn try_fold<S: Source, A: Send, E: Send>(
    source: S,
    init: impl Fn() -> A + Sync,
    fold: impl Fn(A, S::Item) -> Result<A, E> + Sync,
    merge: impl FnMut(A, A) -> A,
) -> Result<A, E> {
    Engine::global().try_fold(source, init, fold, merge)
}

/// Folds in parallel with a state per worker. See [`Engine::fold_with`].
pub fn fold_with<S: Source, T, A: Send>(
    source: S,
    create_state: impl Fn() -> T + Sync,
    init: impl Fn() -> A + Sync,
    fold: impl Fn(&mut T, A, S::Item) -> A + Sync,
    merge: impl FnMut(A, A) -> A,
) -> A {
    Engine::global().fold_with(source, create_state, init, fold, merge)
}

/// Folds in parallel, with the same result under every schedule. See [`Engine::fold_ordered`].
pub fn fold_ordered<S: Source, A: Send>(
    source: S,
    init: impl Fn() -> A + Sync,
    fold: impl Fn(A, S::Item) -> A + Sync,
    merge: impl FnMut(A, A) -> A,
) -> A {
    Engine::global().fold_ordered(source, init, fold, merge)
}

/// Maps in parallel into a serial consumer, in order and in bounded memory. See [`Engine::map_stream`].
pub fn map_stream<S: Source, U: Send, E>(
    source: S,
    map: impl Fn(S::Item) -> U + Sync,
    consume: impl FnMut(U) -> Result<(), E>,
) -> Result<(), E> {
    Engine::global().map_stream(source, map, consume)
}

/// Maps any iterator in parallel, in order and in bounded memory. See [`Engine::map_iter`].
pub fn map_iter<I: IntoIterator<Item: Send>, U: Send>(
    items: I,
    map: impl Fn(I::Item) -> U + Sync,
    consume: impl FnMut(U) + Send,
) {
    Engine::global().map_iter(items, map, consume);
}

/// Maps any iterator in parallel until the consumer fails. See [`Engine::try_map_iter`].
pub fn try_map_iter<I: IntoIterator<Item: Send>, U: Send, E: Send>(
    items: I,
    map: impl Fn(I::Item) -> U + Sync,
    consume: impl FnMut(U) -> Result<(), E> + Send,
) -> Result<(), E> {
    Engine::global().try_map_iter(items, map, consume)
}

/// Maps the lines of `input` in parallel, in order. See [`Engine::map_lines`].
pub fn map_lines<U: Send>(input: &Input, map: impl Fn(&[u8]) -> U + Sync) -> Result<Vec<U>> {
    Engine::global().map_lines(input, map)
}

/// Maps the lines of `input` in parallel until one fails. See [`Engine::try_map_lines`].
pub fn try_map_lines<U: Send, E: Into<BoxedError>>(
    input: &Input,
    map: impl Fn(&[u8]) -> Result<U, E> + Sync,
) -> Result<Vec<U>> {
    Engine::global().try_map_lines(input, map)
}

/// Folds the lines of `input` in parallel. See [`Engine::fold_lines`].
pub fn fold_lines<A: Send>(
    input: &Input,
    init: impl Fn() -> A + Sync,
    fold: impl Fn(A, &[u8]) -> A + Sync,
    merge: impl Fn(A, A) -> A + Sync,
) -> Result<A> {
    Engine::global().fold_lines(input, init, fold, merge)
}

/// Folds the lines of `input` in parallel until one fails. See [`Engine::try_fold_lines`].
pub fn try_fold_lines<A: Send, E: Into<BoxedError>>(
    input: &Input,
    init: impl Fn() -> A + Sync,
    fold: impl Fn(A, &[u8]) -> Result<A, E> + Sync,
    merge: impl Fn(A, A) -> A + Sync,
) -> Result<A> {
    Engine::global().try_fold_lines(input, init, fold, merge)
}

/// Folds the batches of `input` in parallel. See [`Engine::fold_batches`].
pub fn fold_batches<A: Send>(
    input: &Input,
    records: Records,
    init: impl Fn() -> A + Sync,
    fold: impl Fn(A, &Batch<'_>) -> Result<A> + Sync,
    merge: impl Fn(A, A) -> A + Sync,
) -> Result<A> {
    Engine::global().fold_batches(input, records, init, fold, merge)
}

/// Maps the batches of `input` in parallel into a serial consumer, in order. See [`Engine::stream`].
pub fn stream<S: Send, T: Send>(
    input: &Input,
    layout: impl Fn(&mut dyn Head) -> Result<Layout> + Sync,
    init: impl Fn(&Worker<'_>) -> S + Sync,
    map: impl Fn(&mut S, &Batch<'_>) -> Result<T> + Sync,
    consume: impl FnMut(T) -> Result<ControlFlow<()>>,
) -> Result<()> {
    Engine::global().stream(input, layout, init, map, consume)
}

/// Runs `job` over `input`. See [`Engine::run`].
pub fn run<J: Job>(job: &J, input: &Input) -> Result<J::Output> {
    Engine::global().run(job, input)
}
