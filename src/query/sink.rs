//! Joins the record pipeline to a consumer of its rows.

use super::fields::Fields;
use super::reader::Reader;
use super::rows::Rows;
use super::summary::ReadSummary;
use crate::input::{Head, Layout};
use crate::{Batch, Job, Result, Worker};

/// The last stage of a [`Query`]: a computation over rows, with a state per worker and a merge.
///
/// A state receives its rows in no particular order, so the output must not depend on which state received which.
pub trait Sink: Sync {
    /// What one worker accumulates.
    type State: Send;
    /// What the query returns.
    type Output: Send;

    /// See [`Job::layout`]. A sink overrides it to inspect each file's header.
    fn layout(&self, fields: &Fields, head: &mut dyn Head) -> Result<Layout> {
        fields.layout(head)
    }

    /// Creates a worker's state, on that worker's thread.
    fn start(&self, worker: &Worker<'_>) -> Self::State;

    /// Adds rows to a worker's state.
    fn update(&self, state: &mut Self::State, rows: &Rows<'_>) -> Result<()>;

    /// Combines the states.
    fn merge(&self, states: Vec<Self::State>) -> Result<Self::Output>;

    /// See [`Job::emitted`].
    fn get_emitted_size(&self, _state: &Self::State) -> u64 {
        0
    }
}

/// A [`Job`] that reads `fields` and passes the rows to `sink`.
#[derive(Clone, Debug)]
pub struct Query<S> {
    /// What is read, and the steps that it goes through.
    pub fields: Fields,
    /// What is computed from the rows.
    pub sink: S,
}

impl<S: Sink> Job for Query<S> {
    type State = (Reader, S::State);
    type Output = (S::Output, ReadSummary);

    fn layout(&self, head: &mut dyn Head) -> Result<Layout> {
        self.sink.layout(&self.fields, head)
    }

    fn start(&self, worker: &Worker<'_>) -> Self::State {
        (self.fields.reader(), self.sink.start(worker))
    }

    fn process(&self, (reader, state): &mut Self::State, batch: &Batch<'_>) -> Result<()> {
        reader.read(batch, |rows| self.sink.update(state, rows))
    }

    fn merge(&self, states: Vec<Self::State>) -> Result<Self::Output> {
        let (readers, states): (Vec<_>, Vec<_>) = states.into_iter().unzip();
        let summary = self.fields.finish(readers)?;
        Ok((self.sink.merge(states)?, summary))
    }

    fn emitted(&self, (_, state): &Self::State) -> u64 {
        self.sink.get_emitted_size(state)
    }
}
