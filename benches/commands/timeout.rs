//! Stops a peer that takes too long.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

/// Calls `wait`. If that takes `seconds`, kills the process group that `pid` leads and returns `None`.
pub fn wait_with_timeout<T>(pid: Pid, seconds: Option<f64>, wait: impl FnOnce() -> T) -> Option<T> {
    let Some(timeout) = seconds.map(Duration::from_secs_f64) else { return Some(wait()) };
    let (sender, receiver) = mpsc::channel::<()>();
    let watchdog = thread::spawn(move || {
        receiver.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout)
            && kill_process_group(pid, Signal::KILL).is_ok()
    });
    let result = wait();
    drop(sender);
    let was_killed = watchdog.join().expect("the watchdog does not panic");
    (!was_killed).then_some(result)
}
