//! Divides an engine's memory budget among its runs and their workers.

use std::path::PathBuf;
use std::sync::LazyLock;

use parking_lot::Mutex;

use super::job::Worker;
use crate::os::limits;
use crate::table::Budget;

/// An engine's memory limit and spill directory.
pub(super) struct MemoryBudget {
    /// The limit in bytes, if one was configured.
    limit: Option<u64>,
    temp_dir: PathBuf,
    worker_count: usize,
    /// The ranks of the current reservations.
    reserved_ranks: Mutex<Vec<u64>>,
}

impl MemoryBudget {
    pub(super) fn new(limit: Option<u64>, temp_dir: Option<PathBuf>, worker_count: usize) -> MemoryBudget {
        let temp_dir = temp_dir.unwrap_or_else(limits::get_default_temp_dir);
        MemoryBudget { limit, temp_dir, worker_count, reserved_ranks: Mutex::default() }
    }

    /// Reserves the lowest rank that no other run has.
    pub(super) fn reserve_memory(&self) -> MemoryReservation<'_> {
        let mut ranks = self.reserved_ranks.lock();
        let rank = (0..).find(|rank| !ranks.contains(rank)).expect("the range is unbounded");
        ranks.push(rank);
        MemoryReservation { budget: self, rank }
    }

    /// Returns a worker's resources in the run with this `rank`.
    ///
    /// A run that is alone needs the whole budget, and cannot give memory back once it has started. So the runs that
    /// overlap it get 1/3, 1/6, 1/10 and so on, which keeps the total below twice the budget for any number of runs.
    pub(super) fn get_worker(&self, index: usize, rank: u64) -> Worker<'_> {
        static DEFAULT_LIMIT: LazyLock<u64> = LazyLock::new(|| limits::get_memory_limit() / 2);
        let run_limit = self.limit.unwrap_or_else(|| *DEFAULT_LIMIT) / ((rank + 1) * (rank + 2) / 2);
        let memory = (run_limit / self.worker_count as u64).try_into().unwrap_or(usize::MAX);
        Worker { index, count: self.worker_count, memory, temp_dir: &self.temp_dir, shared_values: None }
    }
}

/// One run's part of the memory budget. It is released on drop.
pub(crate) struct MemoryReservation<'a> {
    budget: &'a MemoryBudget,
    rank: u64,
}

impl<'a> MemoryReservation<'a> {
    /// Returns the resources of the worker with this index.
    pub(crate) fn get_worker(&self, index: usize) -> Worker<'a> {
        self.budget.get_worker(index, self.rank)
    }
}

impl Drop for MemoryReservation<'_> {
    fn drop(&mut self) {
        self.budget.reserved_ranks.lock().retain(|&rank| rank != self.rank);
    }
}

impl From<&Worker<'_>> for Budget {
    fn from(worker: &Worker<'_>) -> Budget {
        Budget { memory: worker.memory, temp_dir: worker.temp_dir.to_owned() }
    }
}
