//! Map and fold over the lines or batches of an input, for work that does not need a whole [`Job`](crate::Job).

use std::convert::Infallible;
use std::ops::ControlFlow;

use bstr::ByteSlice;

use super::instance::Engine;
use crate::input::Records;
use crate::{Batch, Error, ErrorKind, Input, Result};

/// What the error of a closure over lines must convert into. Every standard error does, and so do `String` and `&str`.
pub(super) type BoxedError = Box<dyn std::error::Error + Send + Sync>;

impl Engine {
    /// Maps each line, without its LF or CRLF, and returns the results in order.
    ///
    /// ```
    /// let input = forseti::Input::bytes("words", "one\r\nthree\n");
    /// assert_eq!(forseti::map_lines(&input, |line| line.len())?, [3, 5]);
    /// # Ok::<(), forseti::Error>(())
    /// ```
    pub fn map_lines<U: Send>(&self, input: &Input, map: impl Fn(&[u8]) -> U + Sync) -> Result<Vec<U>> {
        self.try_map_lines(input, |line| Ok::<U, Infallible>(map(line)))
    }

    /// Maps each line until one fails. The error is the earliest in the input, with its file and line number added;
    /// [`Error::downcast_ref`] returns the original.
    ///
    /// ```
    /// let input = forseti::Input::bytes("sizes.txt", "1\ntwo\n3\n");
    /// let error = forseti::try_map_lines(&input, |line| String::from_utf8_lossy(line).parse::<u32>()).unwrap_err();
    /// assert_eq!(error.to_string(), "sizes.txt:2: invalid digit found in string");
    /// ```
    pub fn try_map_lines<U: Send, E: Into<BoxedError>>(
        &self,
        input: &Input,
        map: impl Fn(&[u8]) -> Result<U, E> + Sync,
    ) -> Result<Vec<U>> {
        let map_batch = |(): &mut (), batch: &Batch<'_>| {
            // Every result is retained in the end, so back-pressure would save no memory.
            batch.set_result_size(0);
            fold_batch_lines(batch, Vec::new(), |mut results, line| {
                results.push(map(line)?);
                Ok::<_, E>(results)
            })
        };
        let mut results = Vec::new();
        let append_results = |mut batch_results| {
            results.append(&mut batch_results);
            Ok(ControlFlow::Continue(()))
        };
        self.stream(input, |_| Ok(Records::Lines.into()), |_| (), map_batch, append_results)?;
        Ok(results)
    }

    /// Folds ranges of consecutive lines, without their LF or CRLF, and merges the accumulators in input order.
    ///
    /// `init` must return an identity of `merge`, and `merge` must be associative. It need not be commutative.
    ///
    /// ```
    /// let input = forseti::Input::bytes("words", "one\nthree\n");
    /// assert_eq!(forseti::fold_lines(&input, || 0, |max_len, line| line.len().max(max_len), usize::max)?, 5);
    /// # Ok::<(), forseti::Error>(())
    /// ```
    pub fn fold_lines<A: Send>(
        &self,
        input: &Input,
        init: impl Fn() -> A + Sync,
        fold: impl Fn(A, &[u8]) -> A + Sync,
        merge: impl Fn(A, A) -> A + Sync,
    ) -> Result<A> {
        self.try_fold_lines(input, init, |accumulator, line| Ok::<A, Infallible>(fold(accumulator, line)), merge)
    }

    /// [`fold_lines`](Self::fold_lines) until a line fails, with errors as in [`try_map_lines`](Self::try_map_lines).
    pub fn try_fold_lines<A: Send, E: Into<BoxedError>>(
        &self,
        input: &Input,
        init: impl Fn() -> A + Sync,
        fold: impl Fn(A, &[u8]) -> Result<A, E> + Sync,
        merge: impl Fn(A, A) -> A + Sync,
    ) -> Result<A> {
        self.fold_batches(
            input,
            Records::Lines,
            init,
            |accumulator, batch| fold_batch_lines(batch, accumulator, &fold),
            merge,
        )
    }

    /// Like [`fold_lines`](Self::fold_lines), but folds one batch of whole `records` at a time.
    ///
    /// The error returned is the earliest in the input. [`Batch::locate_error`] adds its file and line number.
    pub fn fold_batches<A: Send>(
        &self,
        input: &Input,
        records: Records,
        init: impl Fn() -> A + Sync,
        fold: impl Fn(A, &Batch<'_>) -> Result<A> + Sync,
        merge: impl Fn(A, A) -> A + Sync,
    ) -> Result<A> {
        self.fold_in_order(input, records, init, fold, merge)
    }
}

/// Folds the lines of `batch`, and adds the failing line's location to an error.
fn fold_batch_lines<A, E: Into<BoxedError>>(
    batch: &Batch<'_>,
    accumulator: A,
    fold: impl Fn(A, &[u8]) -> Result<A, E>,
) -> Result<A> {
    batch.bytes().lines().try_fold(accumulator, |accumulator, line| {
        fold(accumulator, line).map_err(|error| {
            let offset = line.as_ptr().addr() - batch.bytes().as_ptr().addr();
            batch.locate_error(offset, Error::new(ErrorKind::Job, error))
        })
    })
}
