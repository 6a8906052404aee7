//! Folds batches in parallel, and merges the accumulators in input order.

use std::ops::Range;

use crossbeam::queue::SegQueue;

use super::dispatcher::{InputDispatcher, ReleaseMode};
use super::instance::Engine;
use super::reorder::ReorderBuffer;
use crate::input::{Head, ReadCursor, Records};
use crate::runtime::{Claim, Work};
use crate::{Batch, Input, Result};

impl Engine {
    /// Folds each contiguous range of grains that a worker processes into an accumulator, and merges the accumulators
    /// from left to right as they become ready. `merge` need only be associative.
    pub(super) fn fold_in_order<A: Send>(
        &self,
        input: &Input,
        records: Records,
        init: impl Fn() -> A + Sync,
        fold: impl Fn(A, &Batch<'_>) -> Result<A> + Sync,
        merge: impl Fn(A, A) -> A + Sync,
    ) -> Result<A> {
        let layout = |_: &mut dyn Head| Ok(records.into());
        let dispatcher = InputDispatcher::new(self, input, &layout, ReleaseMode::Coalesced)?;
        let work = OrderedFoldWork { dispatcher: &dispatcher, init: &init, fold: &fold, finished: SegQueue::new() };
        let (mut pending, mut prefix) = (ReorderBuffer::default(), None);
        let mut merge_ready = || {
            std::iter::from_fn(|| dispatcher.gaps.pop()).for_each(|gap| pending.insert(gap, None));
            std::iter::from_fn(|| work.finished.pop()).for_each(|(grains, value)| pending.insert(grains, value));
            prefix =
                prefix.take().into_iter().chain(std::iter::from_fn(|| pending.pop_ready()).flatten()).reduce(&merge);
        };
        let states = dispatcher.execute(&work, &mut merge_ready)?;
        dispatcher.check_errors()?;
        states.into_iter().for_each(|mut state| work.finish_range(&mut state));
        dispatcher.run.merge_on_caller(merge_ready);
        Ok(prefix.unwrap_or_else(&init))
    }
}

struct OrderedFoldWork<'d, 'a, A> {
    dispatcher: &'d InputDispatcher<'a>,
    init: &'d (dyn Fn() -> A + Sync),
    fold: &'d (dyn Fn(A, &Batch<'_>) -> Result<A> + Sync),
    /// Ranges of grains and their accumulators. A range in which no record starts has none.
    finished: SegQueue<(Range<u64>, Option<A>)>,
}

struct OrderedFoldState<A> {
    cursor: ReadCursor,
    /// The contiguous grains that `accumulator` covers.
    grains: Range<u64>,
    accumulator: Option<A>,
}

impl<A> OrderedFoldWork<'_, '_, A> {
    fn finish_range(&self, state: &mut OrderedFoldState<A>) {
        if !state.grains.is_empty() {
            self.finished.push((state.grains.clone(), state.accumulator.take()));
        }
    }
}

impl<A: Send> Work for OrderedFoldWork<'_, '_, A> {
    type State = OrderedFoldState<A>;

    fn start(&self, worker: usize) -> Self::State {
        OrderedFoldState { cursor: ReadCursor::new(worker), grains: 0..0, accumulator: None }
    }

    fn process(&self, state: &mut Self::State, claim: Claim<'_>) -> u64 {
        let claim = claim.get_range();
        if claim.start != state.grains.end {
            self.finish_range(state);
            state.grains.start = claim.start;
        }
        state.grains.end = claim.end;
        let result = self.dispatcher.read_claim(&mut state.cursor, claim.clone(), &mut |batch| {
            state.accumulator = Some((self.fold)(state.accumulator.take().unwrap_or_else(self.init), batch)?);
            Ok(())
        });
        result.unwrap_or_else(|error| self.dispatcher.record_error(error));
        self.dispatcher.complete_claim(&claim, 0);
        claim.end
    }
}
