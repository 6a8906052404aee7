//! Schedules the phases that follow the map phase: merging, sorting and formatting.

use std::sync::Arc;

use parking_lot::Mutex;

use super::context::MergeContext;
use super::run::Run;
use super::work::{Claim, Work};
use crate::{Error, Result};

/// Calls `process` with each index in `0..part_count`, in parallel, and returns the results in order of index.
///
/// It runs on the engine whose [`Job::merge`](crate::Job::merge) or [`install`](crate::Engine::install) is running on
/// this thread, and otherwise on the global engine. The parts are scheduled as the map phase is: rebalanced by measured
/// rates, throttled, traced and cancellable. A part cannot be divided, so aim for 0.1 to 1 ms each.
///
/// At most `max_workers` parts are processed at a time. `init` creates scratch state, at most once per worker.
///
/// ```
/// let engine = forseti::Engine::builder().workers(3).build()?;
/// let squares = engine.install(|| forseti::map_parts(4, usize::MAX, || (), |(), part| Ok(part * part)))?;
/// assert_eq!(squares, [0, 1, 4, 9]);
/// # Ok::<(), forseti::Error>(())
/// ```
///
/// # Errors
/// The error of the lowest failing index, or a cancellation error.
pub fn map_parts<S, T: Send>(
    part_count: usize,
    max_workers: usize,
    init: impl Fn() -> S + Sync,
    process: impl Fn(&mut S, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let context = MergeContext::get_current();
    // A nested call is not traced, because its time is already inside the segment of the outer part.
    let part_context = MergeContext::new(&context.runtime, &context.hooks, context.clock, None);
    let run = Run::new_for_parts(&context);
    let work = PartsWork { run: &run, context: part_context, init, process, first_error: Mutex::new(None) };
    let outputs = run.execute_with_worker_limit(&work, part_count as u64, max_workers, |(_, results)| results);
    if let Some(trace) = &context.trace {
        run.add_merge_segments(&mut trace.lock());
    }
    if let Some((_, error)) = work.first_error.into_inner() {
        return Err(error);
    }
    let mut results: Vec<_> = outputs.into_iter().flatten().collect();
    results.sort_by_key(|&(part, _)| part);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Returns the worker count of the engine that [`map_parts`] would run on.
pub fn get_current_worker_count() -> usize {
    MergeContext::get_current().runtime.placement.worker_count
}

struct PartsWork<'a, I, P> {
    run: &'a Run<'a>,
    context: Arc<MergeContext>,
    init: I,
    process: P,
    /// The error of the lowest part so far.
    first_error: Mutex<Option<(u64, Error)>>,
}

impl<S, T, I, P> Work for PartsWork<'_, I, P>
where
    I: Fn() -> S + Sync,
    P: Fn(&mut S, usize) -> Result<T> + Sync,
{
    /// The scratch state, and each result with its index.
    type State = (S, Vec<(u64, T)>);

    const MAX_CLAIM_SIZE: u64 = 1;
    const IS_CPU_BOUND: bool = true;

    fn start(&self, _worker: usize) -> Self::State {
        ((self.init)(), Vec::new())
    }

    fn process(&self, (scratch, results): &mut Self::State, claim: Claim<'_>) -> u64 {
        let part = claim.get_range().start;
        let mut process_part = || self.context.enter(|| (self.process)(scratch, part as usize));
        match self.context.hooks.check_cancelled().and_then(|()| process_part()) {
            Ok(result) => results.push((part, result)),
            Err(error) => {
                self.run.stop_at(part);
                let mut first_error = self.first_error.lock();
                if first_error.as_ref().is_none_or(|&(first_part, _)| part < first_part) {
                    *first_error = Some((part, error));
                }
            }
        }
        part + 1
    }
}
