//! Times the runs of a benchmark, and checks each run's output against the first.

use std::io::Write;
use std::panic::resume_unwind;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::fingerprint::Fingerprint;
use super::spinners::Spinners;
use crate::lab::run::RunReport;
use crate::os::cpu::get_process_cpu_time;
use crate::{Engine, Error, ErrorKind, Result};

/// Runs a job on the given engine and writes its result to the writer. It is called repeatedly, from several threads.
pub type BenchmarkJobFn<'a> = dyn Fn(&Engine, Box<dyn Write + Send>) -> Result<()> + Sync + 'a;

pub(super) struct CheckedRunner<'a> {
    pub(super) job: &'a BenchmarkJobFn<'a>,
    pub(super) spinners: Spinners,
    pub(super) copy_count: usize,
    pub(super) is_unordered: bool,
    /// The policy and the output hash of the first run.
    pub(super) expected_output: OnceLock<(String, u64)>,
}

impl CheckedRunner<'_> {
    /// Runs all copies of the job concurrently.
    pub(super) fn time_job(&self, engine: &Engine) -> Result<RunReport> {
        let (start_cpu_time, start) = (self.get_cpu_time(), Instant::now());
        let runs = thread::scope(|scope| {
            let spawn_copy = |_| thread::Builder::new().spawn_scoped(scope, || self.time_copy(engine, start));
            let copies: Vec<_> =
                (0..self.copy_count).map(spawn_copy).collect::<Result<_, _>>().map_err(Error::thread_spawn)?;
            copies
                .into_iter()
                .map(|copy| copy.join().unwrap_or_else(|panic| resume_unwind(panic)))
                .collect::<Result<_>>()
        })?;
        let cpu_time = self.get_cpu_time().zip(start_cpu_time).map(|(end, start)| end.saturating_sub(start));
        let cpu_time = cpu_time.map(|time| time.as_secs_f64() / self.copy_count as f64);
        Ok(RunReport { cpu_time, ..RunReport::from_concurrent(runs) })
    }

    /// The CPU time of this process and its finished children, without that of the spinners.
    fn get_cpu_time(&self) -> Option<Duration> {
        Some(get_process_cpu_time()?.saturating_sub(self.spinners.get_cpu_time()?))
    }

    fn time_copy(&self, engine: &Engine, start: Instant) -> Result<RunReport> {
        let traces = Arc::new(Mutex::new(Vec::new()));
        let observed_traces = Arc::clone(&traces);
        let output = Fingerprint::new(self.is_unordered);
        (self.job)(&engine.with_observer(move |trace| observed_traces.lock().push(trace)), Box::new(output.clone()))?;
        let run = RunReport { time: start.elapsed().as_secs_f64(), ..RunReport::from_traces(&traces.lock()) };

        let (first_policy, expected_hash) =
            self.expected_output.get_or_init(|| (run.policy.clone(), output.get_hash()));
        if run.count_bytes() == 0 {
            Err(Error::setting("a run had no input; a comparison needs files, since it reads them repeatedly"))
        } else if output.get_hash() != *expected_hash {
            let message = format!("the output under {} differs from that under {first_policy}", run.policy);
            Err(Error::new(ErrorKind::Job, message))
        } else {
            Ok(run)
        }
    }
}
