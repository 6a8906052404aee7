//! The CPUs that the process may use.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::sync::LazyLock;

use crate::os::{affinity, limits};
use crate::{Error, Result};

/// Returns the CPUs that this process may use: those of its main thread and of the first thread to call this.
///
/// Affinity is a property of each thread, so the set of a pinned caller alone would be too small.
///
/// ```
/// let all = core_affinity::get_core_ids().unwrap();
/// let first = all[0];
/// let pinned = std::thread::spawn(move || {
///     core_affinity::set_for_current(first);
///     forseti::get_allowed_cpus().len()
/// });
/// assert_eq!(pinned.join().unwrap(), all.len());
/// ```
pub fn get_allowed_cpus() -> &'static [usize] {
    static ALLOWED_CPUS: LazyLock<Vec<usize>> = LazyLock::new(|| {
        let mut cpus = BTreeSet::from_iter(affinity::get_thread_affinity());
        cpus.extend(affinity::get_main_thread_affinity());
        if cpus.is_empty() {
            cpus.extend(0..std::thread::available_parallelism().map_or(1, NonZero::get));
        }
        Vec::from_iter(cpus)
    });
    &ALLOWED_CPUS
}

/// Returns the number of allowed CPUs, or the container's CPU quota, rounded up, if that is lower.
pub(super) fn get_parallelism() -> usize {
    static PARALLELISM: LazyLock<usize> =
        LazyLock::new(|| get_allowed_cpus().len().min(limits::get_cpu_quota().unwrap_or(usize::MAX)));
    *PARALLELISM
}

/// Fails unless `cpu` is one of the [allowed CPUs](get_allowed_cpus).
pub(crate) fn check_allowed(cpu: usize) -> Result<()> {
    match get_allowed_cpus() {
        allowed if allowed.contains(&cpu) => Ok(()),
        allowed => Err(Error::setting(format!("CPU {cpu} is not one of the allowed CPUs, {allowed:?}"))),
    }
}

/// Restricts the calling thread, and the threads and child processes that it starts afterwards, to `cpus`.
///
/// Returns `false` if the system rejects the set, or if it is not a subset of the [allowed CPUs](get_allowed_cpus).
pub fn set_thread_affinity(cpus: &[usize]) -> bool {
    // The kernel would let a thread leave the set that `taskset` gave the process.
    cpus.iter().all(|cpu| get_allowed_cpus().contains(cpu)) && affinity::set_thread_affinity(cpus).is_ok()
}
