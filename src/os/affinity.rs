//! CPU affinity: the set of CPUs that a thread may run on.
//!
//! Linux allows any set, for any thread of the process. Other systems can at most pin the calling thread to one CPU.

use std::io;

use core_affinity::CoreId;

pub use self::platform::{ThreadId, get_main_thread_affinity};

/// Returns the CPUs that the calling thread may run on, or an empty list if the system does not report them.
pub fn get_thread_affinity() -> Vec<usize> {
    core_affinity::get_core_ids().iter().flatten().map(|core| core.id).collect()
}

/// Restricts the calling thread to `cpus`. Threads and child processes that it starts afterwards inherit the set.
pub fn set_thread_affinity(cpus: &[usize]) -> io::Result<()> {
    match *cpus {
        [id] if core_affinity::set_for_current(CoreId { id }) => Ok(()),
        [_] => Err(io::Error::last_os_error()),
        _ => ThreadId::get_current().set_affinity(cpus),
    }
}

#[cfg(target_os = "linux")]
mod platform {
    use std::io;

    use rustix::process::{Pid, getpid};
    use rustix::thread::{CpuSet, gettid, sched_getaffinity, sched_setaffinity};

    /// The kernel's identifier of a thread.
    #[derive(Clone, Copy, Debug)]
    pub struct ThreadId(Pid);

    impl ThreadId {
        /// Returns the identifier of the calling thread.
        pub fn get_current() -> ThreadId {
            ThreadId(gettid())
        }

        /// Restricts the thread to `cpus`.
        pub fn set_affinity(self, cpus: &[usize]) -> io::Result<()> {
            let mut set = CpuSet::new();
            cpus.iter().filter(|&&cpu| cpu < CpuSet::MAX_CPU).for_each(|&cpu| set.set(cpu));
            Ok(sched_setaffinity(Some(self.0), &set)?)
        }
    }

    /// Returns the CPUs that the process's main thread may run on.
    pub fn get_main_thread_affinity() -> Vec<usize> {
        let set = sched_getaffinity(Some(getpid())).unwrap_or_default();
        (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect()
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::io;

    /// A placeholder for the kernel's identifier of a thread.
    #[derive(Clone, Copy, Debug)]
    pub struct ThreadId;

    impl ThreadId {
        /// Returns the identifier of the calling thread.
        pub fn get_current() -> ThreadId {
            ThreadId
        }

        /// Fails, because only Linux can restrict a thread to a set of CPUs.
        pub fn set_affinity(self, _cpus: &[usize]) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }
    }

    /// Returns the CPUs of the process, which these systems report for every thread.
    pub fn get_main_thread_affinity() -> Vec<usize> {
        super::get_thread_affinity()
    }
}
