//! Slows a real core by pinning busy-looping threads to it.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::os::clock::read_thread_usage;
use crate::runtime::{check_allowed, set_thread_affinity};
use crate::{Error, Result};

/// The loop iterations between two updates of a spinner's CPU time, which take about 100 microseconds.
const ITERATIONS_PER_UPDATE: u32 = 100_000;

/// Threads that spin on one CPU. With 1, 3 or 7 of them, a worker there gets a half, a quarter or an eighth of it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct BusyCpu {
    /// The CPU's number.
    pub cpu: usize,
    /// The number of threads.
    pub spinner_count: u8,
}

/// Spinning threads, which stop when this is dropped.
#[derive(Default)]
pub(super) struct Spinners {
    state: Arc<SpinnerState>,
    threads: Vec<JoinHandle<()>>,
    pub(super) has_unpinned_thread: bool,
}

#[derive(Default)]
struct SpinnerState {
    should_stop: AtomicBool,
    cpu_nanoseconds: AtomicU64,
}

impl Spinners {
    pub(super) fn start(busy_cpus: &[BusyCpu]) -> Result<Spinners> {
        let mut spinners = Spinners::default();
        for &BusyCpu { cpu, spinner_count } in busy_cpus {
            check_allowed(cpu)?;
            for _ in 0..spinner_count {
                let state = Arc::clone(&spinners.state);
                let (sender, receiver) = mpsc::channel();
                let spawned = thread::Builder::new().name("forseti-spinner".into()).spawn(move || {
                    sender.send(set_thread_affinity(&[cpu])).expect("`start` waits for this message");
                    state.spin_until_stopped();
                });
                spinners.threads.push(spawned.map_err(Error::thread_spawn)?);
                spinners.has_unpinned_thread |= receiver.recv() != Ok(true);
            }
        }
        Ok(spinners)
    }

    /// The total CPU time of the threads, or `None` if the system does not report it.
    pub(super) fn get_cpu_time(&self) -> Option<Duration> {
        let is_known = self.threads.is_empty() || read_thread_usage().is_some();
        is_known.then(|| Duration::from_nanos(self.state.cpu_nanoseconds.load(Relaxed)))
    }
}

impl SpinnerState {
    fn spin_until_stopped(&self) {
        let mut reported_time = Duration::ZERO;
        while !self.should_stop.load(Relaxed) {
            // There is no `spin_loop` hint, because a hypervisor may deschedule the virtual CPU on one.
            for iteration in 0..ITERATIONS_PER_UPDATE {
                black_box(iteration);
            }
            if let Some(usage) = read_thread_usage() {
                self.cpu_nanoseconds.fetch_add((usage.cpu_time - reported_time).as_nanos() as u64, Relaxed);
                reported_time = usage.cpu_time;
            }
        }
    }
}

impl Drop for Spinners {
    fn drop(&mut self) {
        self.state.should_stop.store(true, Relaxed);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
