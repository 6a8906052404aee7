//! The checks of a sharded run that need the whole input.
//!
//! Each reads only until it passes, which is usually in the first batch. Every other error is left to the shard that
//! contains it. An input with a pipe can be read only once, so it passes.

use std::ops::ControlFlow;
use std::sync::Arc;

use parking_lot::Mutex;

use super::plan::Plan;
use super::reader::Reader;
use crate::input::Shard;
use crate::{Batch, Engine, Input, Result};

/// Fails if no record of any shard of `input` has one of the fields of `plan`.
pub(super) fn check_fields_seen(engine: &Engine, input: &Input, plan: &Plan) -> Result<()> {
    let create_parser = || plan.projection.create_parser();
    let parsers = read_until(engine, input, plan, create_parser, |parser, batch| {
        parser.parse(batch, |_, _| Ok(()))?;
        Ok(parser.has_seen_all_fields())
    });
    parsers.map_or(Ok(()), |mut parsers| plan.projection.check_fields_seen(&mut parsers))
}

/// Fails if every record of every shard of `input` is bad.
pub(super) fn check_any_good_record(engine: &Engine, input: &Input, plan: &Arc<Plan>) -> Result<()> {
    let create_reader = || Reader::new(Arc::clone(plan));
    let readers = read_until(engine, input, plan, create_reader, |reader, batch| {
        reader.read(batch, |_| Ok(()))?;
        Ok(reader.has_good_record())
    });
    readers.map_or(Ok(()), |readers| Reader::check_any_good(&readers))
}

/// Reads every shard of `input` until `read_batch` returns true. Returns the workers' states, or `None` on an error.
fn read_until<S: Send>(
    engine: &Engine,
    input: &Input,
    plan: &Plan,
    create_state: impl Fn() -> S,
    read_batch: impl Fn(&mut S, &Batch<'_>) -> Result<bool> + Sync,
) -> Option<Vec<S>> {
    let whole_input = input.is_repeatable().then(|| input.clone())?.shard(Shard::new(1, 1).ok()?);
    let states: Vec<_> = (0..engine.get_worker_count()).map(|_| Mutex::new(create_state())).collect();
    let result = engine.stream(
        &whole_input,
        |head| plan.projection.layout(head),
        |worker| worker.index,
        |worker_index, batch| read_batch(&mut states[*worker_index].lock(), batch),
        |is_done| Ok(if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }),
    );
    result.is_ok().then(|| states.into_iter().map(Mutex::into_inner).collect())
}
