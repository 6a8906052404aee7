//! Runs a [`Job`] over an [`Input`].

use std::time::Duration;

use super::dispatcher::{InputDispatcher, ReleaseMode};
use super::instance::Engine;
use super::job::Job;
use crate::input::{Head, ReadCursor};
use crate::runtime::{Claim, Work};
use crate::{Input, Result};

impl Engine {
    /// Gives every record of `input` to `job` exactly once, and returns the merged result.
    ///
    /// # Errors
    /// Of all errors in the input and from the job, the one that a serial run would have met first.
    ///
    /// # Panics
    /// If the job does, once the other workers have stopped.
    pub fn run<J: Job>(&self, job: &J, input: &Input) -> Result<J::Output> {
        let layout = |head: &mut dyn Head| job.layout(head);
        let mode = if job.handover_cost().is_zero() { ReleaseMode::Immediate } else { ReleaseMode::Coalesced };
        let dispatcher = InputDispatcher::new(self, input, &layout, mode)?;
        let states = dispatcher.execute(&JobWork { dispatcher: &dispatcher, job }, &mut || ())?;
        let states = Vec::from_iter(states.into_iter().map(|(state, _)| state));
        dispatcher.check_errors()?;
        dispatcher.run.merge_on_pool(|| job.merge(states))
    }
}

struct JobWork<'d, 'a, J> {
    dispatcher: &'d InputDispatcher<'a>,
    job: &'d J,
}

impl<J: Job> Work for JobWork<'_, '_, J> {
    type State = (J::State, ReadCursor);

    fn start(&self, worker: usize) -> Self::State {
        (self.job.start(&self.dispatcher.get_worker(worker)), ReadCursor::new(worker))
    }

    fn process(&self, (state, cursor): &mut Self::State, claim: Claim<'_>) -> u64 {
        let claim = claim.get_range();
        if let Err(error) =
            self.dispatcher.read_claim(cursor, claim.clone(), &mut |batch| self.job.process(state, batch))
        {
            self.dispatcher.record_error(error);
        }
        self.dispatcher.complete_claim(&claim, 0);
        claim.end
    }

    fn emitted(&self, (state, _): &Self::State) -> u64 {
        self.job.emitted(state)
    }

    fn handover_cost(&self) -> Duration {
        self.job.handover_cost()
    }
}
