//! The number of workers, and the CPUs that they run on.

use std::{panic, thread};

use super::affinity::{check_allowed, get_allowed_cpus, get_parallelism};
use crate::os::affinity::set_thread_affinity;
use crate::{Error, Result};

/// Whether each worker is pinned to one CPU.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Pin {
    /// Pin if the system allows it and there is one worker for each allowed CPU. Two processes with fewer workers
    /// would both pin to the first CPUs.
    Auto,
    /// Pin, assigning the CPUs round-robin. Building the engine fails if the system does not allow it.
    On,
    /// Leave placement to the operating system.
    #[default]
    Off,
}

/// The workers of one engine.
#[derive(Clone, Debug)]
pub(crate) struct Placement {
    pub(crate) worker_count: usize,
    pub(crate) cpus: Vec<usize>,
    pub(crate) is_pinned: bool,
    /// Whether the calling thread is the only worker.
    pub(crate) is_inline: bool,
}

impl Placement {
    pub(crate) const MAX_WORKERS: usize = 4096;

    pub(crate) fn new(worker_count: Option<usize>, cpus: Option<Vec<usize>>, pin: Pin) -> Result<Placement> {
        let allowed = get_allowed_cpus();
        cpus.iter().flatten().copied().try_for_each(check_allowed)?;
        let worker_count = worker_count.or(cpus.as_ref().map(Vec::len)).unwrap_or_else(get_parallelism);
        let cpus = cpus.unwrap_or_else(|| allowed.to_vec());
        if cpus.is_empty() {
            return Err(Error::setting("cpus must list at least one CPU"));
        }
        if !(1..=Self::MAX_WORKERS).contains(&worker_count) {
            let max = Self::MAX_WORKERS;
            return Err(Error::setting(format!("a run needs from 1 to {max} workers, got {worker_count}")));
        }
        let is_pinned = match pin {
            Pin::Auto => worker_count == allowed.len() && allowed.iter().all(|cpu| cpus.contains(cpu)),
            Pin::On => check_pinning(&cpus[..worker_count.min(cpus.len())]).map(|()| true)?,
            Pin::Off => false,
        };
        Ok(Placement { worker_count, cpus, is_pinned, is_inline: false })
    }

    pub(crate) fn new_inline() -> Placement {
        Placement { worker_count: 1, cpus: get_allowed_cpus().to_vec(), is_pinned: false, is_inline: true }
    }

    /// Returns the number of workers that can run at the same time.
    pub(crate) fn count_cores(&self) -> usize {
        self.cpus.len().min(get_parallelism())
    }

    /// Gives the calling thread the affinity of `worker`. Returns the CPU if the thread is now pinned.
    pub(super) fn apply_worker_affinity(&self, worker: usize) -> Option<usize> {
        let cpu = self.cpus[worker % self.cpus.len()];
        if self.is_pinned && set_thread_affinity(&[cpu]).is_ok() {
            return Some(cpu);
        }
        // This also clears a pin inherited from the parent thread. If it fails, the worker runs where its parent may.
        let _ = set_thread_affinity(&self.cpus);
        None
    }
}

/// Fails unless a thread can be pinned to each of `cpus`. It uses a new thread, to leave the caller's affinity unchanged.
fn check_pinning(cpus: &[usize]) -> Result<()> {
    let pin_to = |&cpu| {
        set_thread_affinity(&[cpu]).map_err(|error| {
            Error::setting(format!("cannot pin a worker to CPU {cpu}: {error}"))
                .with_hint("set `pin` to auto or off to run without pinning")
        })
    };
    thread::scope(|scope| {
        let probe = thread::Builder::new().spawn_scoped(scope, || cpus.iter().try_for_each(pin_to));
        probe.map_err(Error::thread_spawn)?.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}
