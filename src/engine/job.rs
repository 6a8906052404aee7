//! The [`Job`] trait, and what a job is told about each worker.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::Result;
use crate::input::{Batch, Head, Layout, Records};

/// A computation over records, with a state per worker and a merge.
///
/// A worker receives its batches in no particular order, so the output must not depend on which state received which
/// batch.
pub trait Job: Sync {
    /// What one worker accumulates.
    type State: Send;
    /// What the run returns.
    type Output: Send;

    /// Chooses how one file is split into records. The default is lines, with no header.
    fn layout(&self, _head: &mut dyn Head) -> Result<Layout> {
        Ok(Records::Lines.into())
    }

    /// Creates a worker's state.
    fn start(&self, worker: &Worker<'_>) -> Self::State;

    /// Adds a batch to a worker's state. Of several errors, the run returns the earliest in the input.
    fn process(&self, state: &mut Self::State, batch: &Batch<'_>) -> Result<()>;

    /// Combines the states. Rayon calls made here run on the engine's workers.
    fn merge(&self, states: Vec<Self::State>) -> Result<Self::Output>;

    /// Returns the bytes that this state would so far have transmitted to a reducer. Only artificial links use it.
    fn emitted(&self, _state: &Self::State) -> u64 {
        0
    }

    /// Returns the time that a worker loses when its next batch does not follow its last. Policies compare it with the
    /// gain of a cut. It may change during a run, but streams and very large files are released in long segments only if
    /// it is positive at the start.
    fn handover_cost(&self) -> Duration {
        Duration::ZERO
    }
}

/// The worker that a state is created for, and its share of the engine's resources.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Worker<'a> {
    /// The worker's index, from 0.
    pub index: usize,
    /// The number of workers.
    pub count: usize,
    /// The bytes that this worker's state may hold before it should spill.
    pub memory: usize,
    /// The directory for spill files.
    pub temp_dir: &'a Path,
    /// `None` outside a run.
    pub(super) shared_values: Option<&'a SharedValues>,
}

/// The values that the workers of one run share, at most one of each type.
pub(super) type SharedValues = Mutex<Vec<Arc<dyn Any + Send + Sync>>>;

impl<'a> Worker<'a> {
    /// Returns the run's value of type `T`, which is the same for all its workers. The first call creates it with
    /// `init`, which must not call this method.
    pub fn get_shared<T: Any + Send + Sync>(&self, init: impl FnOnce() -> T) -> Arc<T> {
        let Some(shared_values) = self.shared_values else { return Arc::new(init()) };
        let mut values = shared_values.lock();
        values.iter().find_map(|value| Arc::clone(value).downcast().ok()).unwrap_or_else(|| {
            let value = Arc::new(init());
            values.push(Arc::clone(&value) as _);
            value
        })
    }

    pub(super) fn with_shared_values(self, shared_values: &'a SharedValues) -> Worker<'a> {
        Worker { shared_values: Some(shared_values), ..self }
    }
}
