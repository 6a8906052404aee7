//! The event loop. A core executes one claim at a time, and [`CoreSharing`] decides whose.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::job::{JobOutcome, SimulatedJob};
use super::model::{CoreSharing, JobModel};
use super::policy::SimulatedPolicy;
use crate::schedule::Seconds;

/// Runs all jobs to completion. `models` must be sorted by arrival time.
pub(crate) fn simulate_jobs(
    worker_count: usize,
    models: &[JobModel<'_>],
    policy: &SimulatedPolicy,
    sharing: CoreSharing,
) -> Vec<JobOutcome> {
    let core = SimulatedCore { running: None, runtimes: vec![0.0; models.len()], min_runtime: 0.0 };
    let mut cluster = Cluster {
        jobs: models.iter().map(|model| SimulatedJob::new(model, worker_count, policy)).collect(),
        cores: vec![core; worker_count],
        sharing,
        events: BinaryHeap::new(),
    };
    for (job, model) in models.iter().enumerate() {
        cluster.schedule_event(model.arrival_time, ClusterEvent::Tick { job });
    }
    while let Some(Reverse((time_bits, event))) = cluster.events.pop() {
        cluster.handle_event(Seconds::from_bits(time_bits), event);
    }
    cluster.jobs.into_iter().map(SimulatedJob::into_outcome).collect()
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum ClusterEvent {
    /// A core reaches the end of a claim. The event is stale if the claim was cancelled.
    ClaimEnd { worker: usize },
    /// A job arrives, or its coordinator's timer fires.
    Tick { job: usize },
}

/// The core that worker `n` of every job runs on.
#[derive(Clone, Debug)]
struct SimulatedCore {
    /// The job whose claim is executing, and the end time of that claim.
    running: Option<(usize, Seconds)>,
    /// Each job's virtual runtime on this core, as in a fair-queueing scheduler.
    runtimes: Vec<Seconds>,
    /// The lower bound of a runtime when a claim starts, so that an idle job accumulates no credit.
    min_runtime: Seconds,
}

struct Cluster<'a> {
    jobs: Vec<SimulatedJob<'a>>,
    cores: Vec<SimulatedCore>,
    sharing: CoreSharing,
    /// Keyed by the bits of the event's time, which order like the non-negative floats that they represent.
    events: BinaryHeap<Reverse<(u64, ClusterEvent)>>,
}

impl Cluster<'_> {
    fn schedule_event(&mut self, time: Seconds, event: ClusterEvent) {
        self.events.push(Reverse((time.to_bits(), event)));
    }

    fn handle_event(&mut self, now: Seconds, event: ClusterEvent) {
        match event {
            ClusterEvent::ClaimEnd { worker } => {
                if let Some((job, _)) = self.cores[worker].running.take_if(|(_, end_time)| *end_time == now) {
                    self.jobs[job].finish_claim(worker, now);
                    self.dispatch_dirty_workers(job, now);
                }
            }
            ClusterEvent::Tick { job } => {
                let slowdown = match self.sharing {
                    CoreSharing::TimeSliced => self.jobs.iter().filter(|job| job.is_running(now)).count(),
                    CoreSharing::Exclusive => 1,
                };
                if let Some(delay) = self.jobs[job].handle_tick(now, slowdown) {
                    self.schedule_event(now + delay, event);
                }
                self.dispatch_dirty_workers(job, now);
            }
        }
    }

    fn dispatch_dirty_workers(&mut self, job: usize, now: Seconds) {
        let mut has_released_core = false;
        while let Some(worker) = self.jobs[job].dirty_workers.pop() {
            self.dispatch_claim(worker, now);
            if self.sharing == CoreSharing::Exclusive {
                let owner = self.cores[worker].running.map(|(owner, _)| owner);
                for (index, other) in self.jobs.iter_mut().enumerate() {
                    has_released_core |= other.set_blocked(worker, owner.is_some_and(|owner| owner != index));
                }
            }
        }
        if has_released_core {
            for other in 0..self.jobs.len() {
                self.jobs[other].poll_coordinator(now);
                self.dispatch_dirty_workers(other, now);
            }
        }
    }

    /// Starts the pending claim of the job with the lowest runtime on the worker's core, unless the core is busy.
    fn dispatch_claim(&mut self, worker: usize, now: Seconds) {
        let SimulatedCore { running, runtimes, min_runtime } = &mut self.cores[worker];
        if running.is_some_and(|(job, _)| self.jobs[job].is_executing(worker)) {
            return;
        }
        *running = None;
        let runnable = (0..runtimes.len()).filter(|&job| self.jobs[job].has_claim(worker));
        let Some(job) = runnable.min_by(|&a, &b| runtimes[a].total_cmp(&runtimes[b])) else { return };
        let end_time = self.jobs[job].start_claim(worker, now);
        *min_runtime = min_runtime.max(runtimes[job]);
        runtimes[job] = *min_runtime + (end_time - now);
        *running = Some((job, end_time));
        self.schedule_event(end_time, ClusterEvent::ClaimEnd { worker });
    }
}
