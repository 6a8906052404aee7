//! The calling thread's CPU time.

#![allow(unsafe_code)]

use std::time::Duration;

/// What the calling thread has consumed since it started.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ThreadUsage {
    pub(crate) cpu_time: Duration,
    /// The number of voluntary context switches, which is how often the thread has blocked.
    pub(crate) block_count: u64,
}

/// Returns the calling thread's usage, or `None` if the system does not report it.
#[cfg(target_os = "linux")]
pub(crate) fn read_thread_usage() -> Option<ThreadUsage> {
    use rustix::time::{ClockId, clock_gettime};

    // SAFETY: `rusage` holds only integers, so all zeros is valid, and `getrusage` writes only to that struct.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_THREAD, &mut usage) == 0).then_some(usage)?
    };
    let cpu_time = clock_gettime(ClockId::ThreadCPUTime).try_into().ok()?;
    Some(ThreadUsage { cpu_time, block_count: usage.ru_nvcsw as u64 })
}

/// Returns the calling thread's usage, or `None` if the system does not report it.
#[cfg(not(target_os = "linux"))]
pub(crate) fn read_thread_usage() -> Option<ThreadUsage> {
    None
}
