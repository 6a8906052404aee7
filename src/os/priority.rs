//! How the kernel schedules a thread relative to others.

#![allow(unsafe_code)]

/// While this exists, the thread that created it does not preempt another when it wakes. Its share of the CPU is unchanged.
///
/// This is Linux's `SCHED_BATCH`. It has no effect on other systems, or on a thread that does not have the default policy.
pub(crate) struct BatchScheduling {
    /// The thread whose policy was changed.
    #[cfg(target_os = "linux")]
    thread_id: Option<libc::pid_t>,
}

impl BatchScheduling {
    pub(crate) fn enable() -> BatchScheduling {
        cfg_select! {
            target_os = "linux" => {
                let thread_id = rustix::thread::gettid().as_raw_pid();
                let is_changed = replace_policy(thread_id, libc::SCHED_OTHER, libc::SCHED_BATCH);
                BatchScheduling { thread_id: is_changed.then_some(thread_id) }
            }
            _ => BatchScheduling {},
        }
    }
}

#[cfg(target_os = "linux")]
impl Drop for BatchScheduling {
    fn drop(&mut self) {
        if let Some(thread_id) = self.thread_id {
            replace_policy(thread_id, libc::SCHED_BATCH, libc::SCHED_OTHER);
        }
    }
}

/// Gives a thread `new_policy` if it has `old_policy`, and returns whether that succeeded.
#[cfg(target_os = "linux")]
fn replace_policy(thread_id: libc::pid_t, old_policy: libc::c_int, new_policy: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sched_param`, and it outlives the call that reads it.
    unsafe {
        libc::sched_getscheduler(thread_id) == old_policy
            && libc::sched_setscheduler(thread_id, new_policy, &std::mem::zeroed()) == 0
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn only_the_outermost_guard_restores_the_policy() {
        // SAFETY: the call takes no pointer.
        let get_policy = || unsafe { libc::sched_getscheduler(0) };
        let initial_policy = get_policy();
        let expected = if initial_policy == libc::SCHED_OTHER { libc::SCHED_BATCH } else { initial_policy };
        let outer = BatchScheduling::enable();
        drop(BatchScheduling::enable());
        assert_eq!(get_policy(), expected);
        drop(outer);
        assert_eq!(get_policy(), initial_policy);
    }
}
