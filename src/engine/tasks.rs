//! Schedules the decoding tasks of a run as grains, so that they are balanced, pinned, throttled and traced as records are.
//!
//! Each task adds one grain. The worker that claims any such grain runs the oldest task, so tasks start in order
//! however the policy assigns their grains. These grains are numbered after those of all sources, so a worker processes
//! the text that is already decoded before it decodes more.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;

use crate::input::Task;
use crate::runtime::{Claim, Run, Work};

pub(super) struct TaskQueue {
    first_grain: u64,
    state: Mutex<TaskQueueState>,
}

#[derive(Default)]
struct TaskQueueState {
    tasks: VecDeque<Task>,
    submitted_count: u64,
    is_closed: bool,
}

impl TaskQueue {
    /// Creates a queue whose grains are numbered from `first_grain`.
    pub(super) fn new(first_grain: u64) -> TaskQueue {
        TaskQueue { first_grain, state: Mutex::default() }
    }

    /// Releases a grain for `task` to `run`, or drops `task` if the queue is closed.
    pub(super) fn submit_task(&self, run: &Run<'_>, task: Task) {
        let mut state = self.state.lock();
        if !state.is_closed {
            let grain = self.first_grain + state.submitted_count;
            state.submitted_count += 1;
            state.tasks.push_back(task);
            drop(state);
            run.release_grains(grain..grain + 1);
        }
    }

    /// Drops the pending tasks and all later ones, because a run that stops abandons their grains.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        state.tasks.clear();
    }

    fn take_task(&self) -> Option<Task> {
        self.state.lock().tasks.pop_front()
    }
}

/// Runs a task for each grain of `queue`, and passes all other grains to `work`.
pub(super) struct WorkWithTasks<'a, W> {
    pub(super) work: &'a W,
    pub(super) queue: &'a TaskQueue,
}

impl<W: Work> Work for WorkWithTasks<'_, W> {
    type State = W::State;

    fn start(&self, worker: usize) -> W::State {
        self.work.start(worker)
    }

    fn process(&self, state: &mut W::State, claim: Claim<'_>) -> u64 {
        let grain = claim.get_range().start;
        if grain < self.queue.first_grain {
            return self.work.process(state, claim);
        }
        if let Some(task) = self.queue.take_task() {
            task();
        }
        // A task takes far longer than a grain of text, so the rest of the claim is returned.
        grain + 1
    }

    fn emitted(&self, state: &W::State) -> u64 {
        self.work.emitted(state)
    }

    fn handover_cost(&self) -> Duration {
        self.work.handover_cost()
    }
}
