//! Speculative execution: an idle worker runs a copy of a slow task from its start, and the first to finish wins.
//!
//! That processes some grains twice, which the coordinator never allows, so copies are tracked only here.

use std::cmp::Reverse;
use std::ops::Range;

use crate::schedule::Seconds;

/// Selects the tasks to copy and the workers that run the copies.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum SpeculationRule {
    /// Once 5% of the input is finished: the tasks that a copy of mean duration would overtake, largest gain first.
    Hadoop,
    /// The slowest quartile of tasks, longest remaining time first. At most a tenth of the workers run copies, and
    /// none from their slowest quartile.
    Late,
}

/// One worker's execution of a task.
#[derive(Clone, Debug)]
struct Attempt {
    grains: Range<u64>,
    /// The first unprocessed grain.
    position: u64,
    start_time: Seconds,
    is_copy: bool,
    /// The worker that runs the other attempt at this task.
    peer: Option<usize>,
}

impl Attempt {
    fn new(grains: Range<u64>, start_time: Seconds) -> Attempt {
        Attempt { position: grains.start, grains, start_time, is_copy: false, peer: None }
    }

    fn into_result(self, worker: usize, now: Seconds, is_winner: bool) -> AttemptResult {
        let grains = self.grains.start..self.position;
        AttemptResult { worker, grains, time: self.start_time..now, is_copy: self.is_copy, is_winner }
    }

    fn has_progress(&self) -> bool {
        self.position > self.grains.start
    }

    fn get_rate(&self, now: Seconds) -> f64 {
        (self.position - self.grains.start) as f64 / (now - self.start_time)
    }

    fn estimate_remaining_time(&self, now: Seconds) -> Seconds {
        (self.grains.end - self.position) as f64 / self.get_rate(now)
    }
}

/// A finished or cancelled attempt at a task that had two.
#[derive(Debug)]
pub(crate) struct AttemptResult {
    pub(crate) worker: usize,
    /// The grains that the attempt processed.
    pub(crate) grains: Range<u64>,
    pub(crate) time: Range<Seconds>,
    pub(crate) is_copy: bool,
    pub(crate) is_winner: bool,
}

/// Tracks the tasks of one job and their copies.
#[derive(Debug)]
pub(super) struct Speculator {
    rule: SpeculationRule,
    grain_count: u64,
    /// Each worker's current attempt.
    attempts: Vec<Option<Attempt>>,
    /// The number of grains that each worker has processed.
    processed_counts: Vec<u64>,
    /// The grain count and duration of each finished task.
    finished_tasks: Vec<(u64, Seconds)>,
    results: Vec<AttemptResult>,
}

impl Speculator {
    pub(super) fn new(rule: SpeculationRule, worker_count: usize, grain_count: u64) -> Speculator {
        Speculator {
            rule,
            grain_count,
            attempts: vec![None; worker_count],
            processed_counts: vec![0; worker_count],
            finished_tasks: Vec::new(),
            results: Vec::new(),
        }
    }

    pub(super) fn register_task(&mut self, worker: usize, grains: Range<u64>, now: Seconds) {
        self.attempts[worker] = Some(Attempt::new(grains, now));
    }

    /// The unprocessed grains of the worker's attempt, if that is a copy.
    pub(super) fn get_copy_remainder(&self, worker: usize) -> Option<Range<u64>> {
        let attempt = self.attempts[worker].as_ref()?;
        attempt.is_copy.then_some(attempt.position..attempt.grains.end)
    }

    /// Advances the worker's attempt to `position`. If that finishes a task with two attempts, cancels the other one
    /// and returns its worker.
    pub(super) fn record_progress(&mut self, worker: usize, position: u64, now: Seconds) -> Option<usize> {
        let attempt = self.attempts[worker].as_mut()?;
        self.processed_counts[worker] += position - std::mem::replace(&mut attempt.position, position);
        let winner = self.attempts[worker].take_if(|attempt| position == attempt.grains.end)?;
        self.finished_tasks.push((position - winner.grains.start, now - winner.start_time));
        let peer = winner.peer?;
        let loser = self.attempts[peer].take()?;
        self.results.extend([winner.into_result(worker, now, true), loser.into_result(peer, now, false)]);
        Some(peer)
    }

    /// Starts copies on the idle workers that are available, fastest first, and returns each worker with its task. A
    /// worker is idle only when no task is queued.
    pub(super) fn start_copies(
        &mut self,
        now: Seconds,
        is_available: impl Fn(usize) -> bool,
    ) -> Vec<(usize, Range<u64>)> {
        let is_idle = |&worker: &usize| self.attempts[worker].is_none() && is_available(worker);
        let mut idle_workers: Vec<_> = (0..self.attempts.len()).filter(is_idle).collect();
        if idle_workers.is_empty() || self.finished_tasks.is_empty() {
            return Vec::new();
        }
        idle_workers.sort_by_key(|&worker| Reverse(self.processed_counts[worker]));
        let mut candidates = match self.rule {
            SpeculationRule::Hadoop => self.find_hadoop_candidates(now),
            SpeculationRule::Late => self.find_late_candidates(now, &mut idle_workers),
        };
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        let pairs = idle_workers.into_iter().zip(candidates);
        pairs.filter_map(|(worker, (_, owner))| Some((worker, self.start_copy(worker, owner, now)?))).collect()
    }

    pub(super) fn into_results(self) -> Vec<AttemptResult> {
        self.results
    }

    fn start_copy(&mut self, worker: usize, owner: usize, now: Seconds) -> Option<Range<u64>> {
        let original = self.attempts[owner].as_mut()?;
        original.peer = Some(worker);
        let grains = original.grains.clone();
        self.attempts[worker] = Some(Attempt { is_copy: true, peer: Some(owner), ..Attempt::new(grains.clone(), now) });
        Some(grains)
    }

    /// The running tasks that have no copy, with their workers.
    fn iter_uncopied_tasks(&self, now: Seconds) -> impl Iterator<Item = (usize, &Attempt)> {
        self.attempts.iter().enumerate().filter_map(move |(worker, attempt)| {
            Some((worker, attempt.as_ref().filter(|attempt| attempt.peer.is_none() && attempt.start_time < now)?))
        })
    }

    /// The expected gain and the worker of each task that Hadoop would copy.
    fn find_hadoop_candidates(&self, now: Seconds) -> Vec<(Seconds, usize)> {
        let finished_grain_count: u64 = self.finished_tasks.iter().map(|task| task.0).sum();
        let mean_duration =
            self.finished_tasks.iter().map(|task| task.1).sum::<Seconds>() / self.finished_tasks.len() as f64;
        self.iter_uncopied_tasks(now)
            // A task that is still starting up has no rate.
            .filter(|(_, task)| task.has_progress() || now - task.start_time > mean_duration)
            .map(|(worker, task)| (task.estimate_remaining_time(now) - mean_duration, worker))
            .filter(|&(gain, _)| gain > 0.0 && finished_grain_count >= self.grain_count / 20)
            .collect()
    }

    /// The remaining time and the worker of each task that LATE would copy. Retains in `idle_workers` only those that
    /// may run a copy.
    fn find_late_candidates(&self, now: Seconds, idle_workers: &mut Vec<usize>) -> Vec<(Seconds, usize)> {
        let slow_worker_threshold = find_lower_quartile(self.processed_counts.iter().map(|&count| count as f64));
        let copy_count = self.attempts.iter().flatten().filter(|attempt| attempt.is_copy).count();
        idle_workers.retain(|&worker| self.processed_counts[worker] as f64 >= slow_worker_threshold);
        idle_workers.truncate(self.attempts.len().div_ceil(10) - copy_count);

        let iter_started = || self.iter_uncopied_tasks(now).filter(|(_, task)| task.has_progress());
        let finished_rates = self.finished_tasks.iter().map(|&(grain_count, duration)| grain_count as f64 / duration);
        let slow_task_threshold =
            find_lower_quartile(finished_rates.chain(iter_started().map(|(_, task)| task.get_rate(now))));
        iter_started()
            .filter(|(_, task)| task.get_rate(now) <= slow_task_threshold)
            .map(|(worker, task)| (task.estimate_remaining_time(now), worker))
            .collect()
    }
}

fn find_lower_quartile(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    let index = values.len() / 4;
    *values.select_nth_unstable_by(index, f64::total_cmp).1
}
