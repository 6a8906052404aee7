//! The workers of a comparison, live or simulated.

use fastrand::Rng;

use crate::schedule::{Policy, Seconds, Speed};
use crate::{Error, Result};

/// A worker counts as fast if it has at least this fraction of the highest speed.
const MIN_FAST_FRACTION: f64 = 0.85;

/// Each worker's artificial speed and link. A list is either empty or has one entry per worker.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// Relative speeds.
    pub speeds: Vec<Speed>,
    /// Link rates in bytes per second, which may be infinite.
    pub links: Vec<f64>,
    pub(super) power_draws: Vec<PowerDraw>,
}

/// A worker's modelled power, in watts.
#[derive(Clone, Copy, Debug)]
pub(super) struct PowerDraw {
    pub(super) busy: f64,
    pub(super) idle: f64,
}

impl Machine {
    /// The machine whose worker `n` is worker `indexes[n]` of this one.
    pub(super) fn select_workers(&self, indexes: &[usize]) -> Machine {
        fn select<T: Clone>(values: &[T], indexes: &[usize]) -> Vec<T> {
            indexes.iter().filter_map(|&index| values.get(index).cloned()).collect()
        }
        Machine {
            speeds: select(&self.speeds, indexes),
            links: select(&self.links, indexes),
            power_draws: select(&self.power_draws, indexes),
        }
    }

    pub(super) fn get_initial_speeds(&self) -> Vec<f64> {
        self.speeds.iter().map(|speed| speed.get_value_at(0.0)).collect()
    }

    /// The joules that the whole machine consumes during `duration`, given pairs of a worker index and a busy time.
    /// Unused workers still draw their idle power. Returns `None` without a power model.
    pub(super) fn estimate_energy(
        &self,
        duration: Seconds,
        busy_times: impl Iterator<Item = (usize, Seconds)>,
    ) -> Option<f64> {
        let draws = &self.power_draws;
        (!draws.is_empty()).then(|| {
            let idle_energy = duration * draws.iter().map(|draw| draw.idle).sum::<f64>();
            idle_energy + busy_times.map(|(worker, time)| time * (draws[worker].busy - draws[worker].idle)).sum::<f64>()
        })
    }
}

/// The indexes of the fast workers, unless all workers are fast.
pub(super) fn find_fast_workers(speeds: &[f64]) -> Option<Vec<usize>> {
    let threshold = MIN_FAST_FRACTION * speeds.iter().copied().fold(0.0, f64::max);
    let fast_workers: Vec<_> = (0..speeds.len()).filter(|&worker| speeds[worker] >= threshold).collect();
    (fast_workers.len() < speeds.len()).then_some(fast_workers)
}

/// Fails if `policy` has a setting per worker for a different number of workers.
pub(super) fn check_worker_count(policy: &dyn Policy, worker_count: usize) -> Result<()> {
    match policy.get_required_worker_count() {
        Some(count) if count != worker_count => {
            Err(Error::setting(format!("{policy} has {count} entries, expected {worker_count} (one per worker)")))
        }
        _ => Ok(()),
    }
}

/// The order of `workers` in one run. Some policies favour the first worker, so a fixed order would bias them.
///
/// Run 0 has the given order, the other even runs a random one, and each odd run the reverse of the previous run, which
/// balances a small number of runs. A policy with a setting per worker always gets the given order.
pub(super) fn order_workers(workers: &[usize], policy: &dyn Policy, seed: u64, run_index: usize) -> Vec<usize> {
    let mut order = workers.to_vec();
    if policy.get_required_worker_count().is_some() {
        return order;
    }
    if run_index >= 2 {
        Rng::with_seed(!Rng::with_seed(seed).u64(..) ^ (run_index / 2) as u64).shuffle(&mut order);
    }
    if run_index % 2 == 1 {
        order.reverse();
    }
    order
}
