//! Maps batches in parallel, and passes the results to one consumer in input order.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam::queue::SegQueue;

use super::dispatcher::{InputDispatcher, ReleaseMode};
use super::instance::Engine;
use super::job::Worker;
use super::reorder::ReorderBuffer;
use crate::input::{GrainError, Head, Layout, ReadCursor};
use crate::runtime::{Claim, Work};
use crate::{Batch, Error, Input, Result};

/// The most results that a worker holds for a small compressed file.
const MAX_CLAIM_OUTPUT_SIZE: u64 = 8 << 20;

impl Engine {
    /// Calls `map` on every batch, in parallel, and `consume` on each result, in input order and on this thread.
    ///
    /// `layout` chooses how each file is split, and `init` creates a state for each thread that maps. Workers run only
    /// a few megabytes each ahead of the consumer, so memory is bounded however slow that is; see
    /// [`Batch::set_result_size`]. The consumer may end the run early. It receives every result before the earliest
    /// error, and none after.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use forseti::input::Records;
    ///
    /// # fn main() -> forseti::Result<()> {
    /// let mut uppercase = Vec::new();
    /// forseti::Engine::new().stream(
    ///     &forseti::Input::bytes("greeting", "hello\nworld\n"),
    ///     |_| Ok(Records::Lines.into()),
    ///     |_| (),
    ///     |(), batch| Ok(batch.bytes().to_ascii_uppercase()),
    ///     |text| Ok(ControlFlow::Continue(uppercase.extend(text))),
    /// )?;
    /// assert_eq!(uppercase, b"HELLO\nWORLD\n");
    /// # Ok(()) }
    /// ```
    pub fn stream<S: Send, T: Send>(
        &self,
        input: &Input,
        layout: impl Fn(&mut dyn Head) -> Result<Layout> + Sync,
        init: impl Fn(&Worker<'_>) -> S + Sync,
        map: impl Fn(&mut S, &Batch<'_>) -> Result<T> + Sync,
        mut consume: impl FnMut(T) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let dispatcher = InputDispatcher::new(self, input, &layout, ReleaseMode::Ordered)?;
        let work = OrderedWork {
            input,
            dispatcher: &dispatcher,
            init: &init,
            map: &map,
            outputs: SegQueue::new(),
            unpolled_size: AtomicU64::new(0),
        };
        let mut consumer = ResultConsumer {
            work: &work,
            consume: &mut consume,
            pending: ReorderBuffer::default(),
            state: None,
            outcome: None,
            has_reached_error: false,
        };
        dispatcher.execute(&work, &mut || consumer.consume_ready())?;
        // An error beyond the point at which the consumer stopped does not count.
        if consumer.outcome.is_some() { dispatcher.verify_files() } else { dispatcher.check_errors() }?;
        dispatcher.run.merge_on_caller(|| consumer.outcome.unwrap_or(Ok(())))
    }
}

/// The results of one claim.
struct ClaimOutput<T> {
    claim: Range<u64>,
    results: Vec<T>,
    /// The window capacity that they occupy.
    size: u64,
    end: ClaimEnd,
}

/// What follows the results of a claim.
enum ClaimEnd {
    NextClaim,
    Error,
    /// The rest of the claim, from the file at `grain` and the batch at `offset`, was left to the consumer.
    Deferred {
        grain: u64,
        file_index: usize,
        offset: u64,
    },
}

type MapFn<'a, S, T> = &'a (dyn Fn(&mut S, &Batch<'_>) -> Result<T> + Sync);

struct OrderedWork<'d, 'a, S, T> {
    input: &'a Input,
    dispatcher: &'d InputDispatcher<'a>,
    init: &'d (dyn Fn(&Worker<'_>) -> S + Sync),
    map: MapFn<'d, S, T>,
    outputs: SegQueue<ClaimOutput<T>>,
    /// The size of the outputs added since the consumer was last woken or polled.
    unpolled_size: AtomicU64,
}

impl<S, T> OrderedWork<'_, '_, S, T> {
    /// Returns whether the worker should leave `batch` to the consumer, having produced `output_size` bytes so far.
    ///
    /// The window charges a small compressed file for its stored size, and one worker decodes all of it. If its results
    /// would not fit, the worker cannot wait for capacity, because earlier grains may be queued behind it.
    fn should_defer(&self, claim: &Range<u64>, batch: &Batch<'_>, output_size: u64) -> bool {
        let window = &self.dispatcher.window;
        batch.offset() > 0
            && (output_size > MAX_CLAIM_OUTPUT_SIZE || window.get_usage() > 2 * window.get_size())
            && self.input.get_file_size(batch.file()).is_some_and(|stored_size| batch.offset() > stored_size)
            && self.dispatcher.is_rereadable(claim.start)
    }
}

impl<S: Send, T: Send> Work for OrderedWork<'_, '_, S, T> {
    type State = (S, ReadCursor);

    fn start(&self, worker: usize) -> Self::State {
        ((self.init)(&self.dispatcher.get_worker(worker)), ReadCursor::new(worker))
    }

    fn process(&self, (state, cursor): &mut Self::State, claim: Claim<'_>) -> u64 {
        let claim = claim.get_range();
        let (mut results, mut size, mut deferred_batch) = (Vec::new(), size_of::<ClaimOutput<T>>() as u64, None);
        let result = self.dispatcher.read_claim(cursor, claim.clone(), &mut |batch| {
            if self.should_defer(&claim, batch, size) {
                deferred_batch = Some((batch.file(), batch.offset()));
                return Err(Error::cancelled());
            }
            results.push((self.map)(state, batch)?);
            size += (size_of::<T>() + batch.get_result_size()) as u64;
            Ok(())
        });
        let end = match (result, deferred_batch) {
            (Ok(()), _) => ClaimEnd::NextClaim,
            (Err(GrainError { grain, .. }), Some((file_index, offset))) => {
                ClaimEnd::Deferred { grain, file_index, offset }
            }
            (Err(error), None) => {
                self.dispatcher.record_error(error);
                ClaimEnd::Error
            }
        };
        self.dispatcher.complete_claim(&claim, size);
        self.outputs.push(ClaimOutput { claim: claim.clone(), results, size, end });

        // The consumer polls often enough for a slow stream, and waking it costs a worker's time.
        if self.unpolled_size.fetch_add(size, Relaxed) + size >= self.dispatcher.window.get_step_size() / 4 {
            self.unpolled_size.store(0, Relaxed);
            self.dispatcher.run.wake_coordinator();
        }
        claim.end
    }
}

/// The calling thread's side of the run.
struct ResultConsumer<'w, 'd, 'a, S, T> {
    work: &'w OrderedWork<'d, 'a, S, T>,
    consume: &'w mut dyn FnMut(T) -> Result<ControlFlow<()>>,
    /// `None` stands for the unused grain numbers between two sources.
    pending: ReorderBuffer<Option<ClaimOutput<T>>>,
    /// The state for mapping deferred batches.
    state: Option<(S, ReadCursor)>,
    /// Set when `consume` ends the run.
    outcome: Option<Result<()>>,
    has_reached_error: bool,
}

impl<S: Send, T: Send> ResultConsumer<'_, '_, '_, S, T> {
    /// Consumes every result that has no missing predecessor.
    fn consume_ready(&mut self) {
        let OrderedWork { dispatcher, outputs, unpolled_size, .. } = self.work;
        unpolled_size.store(0, Relaxed);
        std::iter::from_fn(|| dispatcher.gaps.pop()).for_each(|gap| self.pending.insert(gap, None));
        std::iter::from_fn(|| outputs.pop()).for_each(|output| self.pending.insert(output.claim.clone(), Some(output)));
        while self.outcome.is_none()
            && !self.has_reached_error
            && let Some(next) = self.pending.pop_ready()
        {
            let Some(ClaimOutput { claim, results, size, end }) = next else { continue };
            let is_stopped = results.into_iter().try_for_each(|result| self.consume_result(result)).is_break();
            match end {
                ClaimEnd::Deferred { grain, file_index, offset } if !is_stopped => {
                    self.consume_deferred(grain..claim.end, (file_index, offset));
                }
                end => self.has_reached_error = matches!(end, ClaimEnd::Error),
            }
            dispatcher.release_results(claim.start, size);
        }
    }

    fn consume_result(&mut self, result: T) -> ControlFlow<()> {
        match (self.consume)(result) {
            Ok(ControlFlow::Continue(())) => return ControlFlow::Continue(()),
            outcome => self.outcome = Some(outcome.map(drop)),
        }
        self.work.dispatcher.stop_at(0);
        ControlFlow::Break(())
    }

    /// Reads `grains` again, and maps and consumes the batches from the file index and offset `start` on.
    fn consume_deferred(&mut self, grains: Range<u64>, start: (usize, u64)) {
        let work = self.work;
        let (mut state, mut cursor) = self.state.take().unwrap_or_else(|| work.start(0));
        let result = work.dispatcher.read_claim(&mut cursor, grains, &mut |batch| {
            if (batch.file(), batch.offset()) >= start && self.consume_result((work.map)(&mut state, batch)?).is_break()
            {
                return Err(Error::cancelled());
            }
            Ok(())
        });
        if let Err(error) = result {
            work.dispatcher.record_error(error);
            self.has_reached_error = true;
        }
        self.state = Some((state, cursor));
    }
}
