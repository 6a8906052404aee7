//! Schedules the runs of a live comparison.
//!
//! Runs are interleaved: each repetition runs every policy once, in rotating order, so that a change of the machine's
//! load affects all policies alike. Each repetition also has a calibration run, in which the workers take small chunks
//! at their peak speeds. The ideal time comes from the rates in those runs, and so is independent of every policy.

use std::num::NonZero;
use std::sync::{Arc, OnceLock};

use super::runner::{BenchmarkJobFn, CheckedRunner};
use super::spinners::{BusyCpu, Spinners};
use crate::lab::comparison::{DEFAULT_RUN_COUNT, PolicyComparison, PolicyResult, assign_verdicts};
use crate::lab::display::{format_count, format_rate, format_seconds};
use crate::lab::ideal::find_ideal_time;
use crate::lab::machine::{Machine, check_worker_count, find_fast_workers, order_workers};
use crate::lab::provenance::RunProvenance;
use crate::lab::run::{RunReport, WorkerReport};
use crate::lab::scenario::Scenario;
use crate::lab::sweep::{Sweep, SweepKey};
use crate::schedule::policy::{Chunks, Forseti};
use crate::schedule::{Seconds, Speed};
use crate::{Engine, EngineBuilder, Error, Pin, Policy, Result};

/// In a shorter map phase, thread startup and preemption outweigh the effect of a policy.
const MIN_SIGNIFICANT_MAP_TIME: Seconds = 0.05;
/// Enough chunks that every worker of a calibration run samples every part of the input.
const CALIBRATION_CHUNKS_PER_WORKER: u64 = 64;

/// The settings of a live comparison. `examples/compare_policies.rs` shows its use.
#[derive(Clone)]
#[non_exhaustive]
pub struct PolicyBenchmark {
    /// The policies to compare.
    pub policies: Vec<Arc<dyn Policy>>,
    /// The engine's settings. Its policy, speeds and links are ignored.
    pub engine: EngineBuilder,
    /// The artificial speeds, links and power model. Without a scenario, the workers are not throttled.
    pub scenario: Option<Scenario>,
    /// Link rates that replace those of the scenario, unless the list is empty.
    pub links: Vec<f64>,
    /// The CPUs to slow down with spinning threads.
    pub busy_cpus: Vec<BusyCpu>,
    /// The number of runs of each policy.
    pub run_count: usize,
    /// The number of copies of the job that run concurrently.
    pub copy_count: usize,
    /// Whether outputs with the same lines in a different order count as equal.
    pub is_unordered: bool,
}

impl PolicyBenchmark {
    /// A benchmark of `policies` on this machine's cores, with default settings.
    pub fn new(policies: Vec<Arc<dyn Policy>>) -> PolicyBenchmark {
        PolicyBenchmark {
            policies,
            engine: Engine::builder(),
            scenario: None,
            links: Vec::new(),
            busy_cpus: Vec::new(),
            run_count: DEFAULT_RUN_COUNT,
            copy_count: 1,
            is_unordered: false,
        }
    }

    /// One benchmark for each point of `sweep`. A given speed means the same fraction of a core in all of them.
    ///
    /// The handover cost and the size are properties of the job, so for those keys the caller must vary the job.
    pub fn expand_sweep(&self, sweep: &Sweep) -> Result<Vec<PolicyBenchmark>> {
        let mut scenario = self.scenario.clone();
        if scenario.is_none() && sweep.key == SweepKey::Ratio {
            scenario = Some(Scenario::from_speeds(&vec![1.0; self.build_testbed()?.engine.get_worker_count()])?);
        }
        let mut benchmarks = Vec::new();
        let mut full_speed = 0.0_f64;
        for point in &sweep.points {
            let scenario = scenario.as_ref().map(|scenario| sweep.apply_point(point, scenario)).transpose()?;
            let mut benchmark = PolicyBenchmark { scenario, ..self.clone() };
            if sweep.key == SweepKey::Workers {
                benchmark.engine = benchmark.engine.workers(point.value as usize);
            }
            full_speed = full_speed.max(benchmark.build_testbed()?.engine.get_full_speed());
            benchmarks.push(benchmark);
        }
        if scenario.is_some() {
            benchmarks
                .iter_mut()
                .for_each(|benchmark| benchmark.engine = benchmark.engine.clone().full_speed(full_speed));
        }
        Ok(benchmarks)
    }

    /// Runs `job` under each policy, and calls `on_progress` with the finished fraction of the runs. It fails if any
    /// two outputs differ.
    pub fn run(
        &self,
        title: &str,
        job: &BenchmarkJobFn<'_>,
        mut on_progress: impl FnMut(f64),
    ) -> Result<PolicyComparison> {
        let (run_count, copy_count) = (self.run_count, self.copy_count);
        for (name, count) in [("policy", self.policies.len()), ("run", run_count), ("copy of the job", copy_count)] {
            if count == 0 {
                return Err(Error::setting(format!("a comparison needs at least 1 {name}, got 0")));
            }
        }
        let testbed = self.build_testbed()?;
        let all_workers = Vec::from_iter(0..testbed.engine.get_worker_count());
        self.policies.iter().try_for_each(|policy| check_worker_count(&**policy, all_workers.len()))?;
        let spinners = Spinners::start(&self.busy_cpus)?;
        let runner = CheckedRunner {
            job,
            spinners,
            copy_count,
            is_unordered: self.is_unordered,
            expected_output: OnceLock::new(),
        };

        // An unthrottled run fills the page cache and gives the input size.
        let input_bytes = runner.time_job(&testbed.build_engine(&Machine::default(), &all_workers)?)?.count_bytes();
        let mut rates = testbed.measure_rates(&runner, input_bytes)?;

        let mut entries: Vec<_> =
            self.policies.iter().map(|policy| (Arc::clone(policy), all_workers.clone())).collect();
        if let Some(fast_workers) = testbed.find_fast_workers(&rates, !self.busy_cpus.is_empty()) {
            entries.push((Arc::new(Forseti::default()), fast_workers));
        }
        let mut runs = vec![Vec::new(); entries.len()];
        for run_index in 0..run_count {
            if run_index > 0 {
                let new_rates = testbed.measure_rates(&runner, input_bytes)?;
                rates.iter_mut().zip(new_rates).for_each(|(rate, new_rate)| *rate = rate.max(new_rate));
            }
            for position in 0..entries.len() {
                on_progress((run_index * entries.len() + position) as f64 / (run_count * entries.len()) as f64);
                let index = (run_index + position) % entries.len();
                let (policy, workers) = &entries[index];
                runs[index].push(testbed.time_policy(&runner, policy, workers, run_index)?);
            }
        }

        let mut rows = Vec::new();
        for ((policy, workers), runs) in entries.iter().zip(runs) {
            let mut row = PolicyResult::new(policy.to_string(), runs);
            row.median_run.sample_speeds(&testbed.machine.select_workers(workers).speeds, 0.0);
            rows.push(if workers.len() < all_workers.len() { row.into_fast_only() } else { row });
        }
        assign_verdicts(&mut rows);
        let (ideal_time, ideal_note) = check_ideal_time(testbed.compute_ideal_time(&rates, input_bytes), &rows);
        let rate_list = rates.iter().copied().map(format_rate).collect::<Vec<_>>().join(", ");
        let mut notes = self.describe_conditions(&testbed.engine, &runner.spinners, &rows);
        notes.extend([format!("In separate calibration runs, the workers reached {rate_list}."), ideal_note]);
        let provenance = RunProvenance::new(self.scenario.as_ref(), &testbed.machine, run_count, input_bytes);
        Ok(PolicyComparison { title: title.to_owned(), notes, provenance, is_simulated: false, ideal_time, rows })
    }

    fn build_testbed(&self) -> Result<Testbed<'_>> {
        let mut machine = self.scenario.as_ref().map(|scenario| scenario.build_machine(0)).unwrap_or_default();
        if !self.links.is_empty() {
            machine.links.clone_from(&self.links);
        }
        let engine = self.engine.clone().speeds(machine.speeds.clone()).links(machine.links.clone()).build()?;
        let seed = self.scenario.as_ref().map_or(0, |scenario| scenario.seed);
        Ok(Testbed { builder: &self.engine, machine, engine, seed })
    }

    fn describe_conditions(&self, engine: &Engine, spinners: &Spinners, rows: &[PolicyResult]) -> Vec<String> {
        let (runs, workers) = (format_count(self.run_count, "run"), format_count(engine.get_worker_count(), "worker"));
        let pinning = rows[0].median_run.describe_pinning(engine.is_pinned());
        let mut notes = vec![format!("Medians of {runs} on {workers}, {pinning}. All outputs were the same.")];
        notes.extend(describe_oversubscription(engine, self.copy_count));
        if self.copy_count > 1 {
            notes.push(format!("Times are means over {} concurrent copies of the job.", self.copy_count));
        }
        for BusyCpu { cpu, spinner_count } in &self.busy_cpus {
            notes.push(format!("CPU {cpu} also ran {}.", format_count((*spinner_count).into(), "spinner")));
        }
        if spinners.has_unpinned_thread {
            notes.push("The spinners could not be pinned, so they did not slow a specific CPU.".to_owned());
        }
        if rows.iter().any(|row| row.map_time.median < MIN_SIGNIFICANT_MAP_TIME) {
            notes.push("These runs are too short to distinguish policies. Give the job a second of work.".to_owned());
        }
        notes
    }
}

/// A note that the workers of `copy_count` concurrent jobs outnumber the CPUs, if they do.
pub(in crate::lab) fn describe_oversubscription(engine: &Engine, copy_count: usize) -> Option<String> {
    let cpu_count = engine.get_cpus().len().min(std::thread::available_parallelism().map_or(usize::MAX, NonZero::get));
    let worker_count = engine.get_worker_count() * copy_count;
    (worker_count > cpu_count).then(|| format!("{worker_count} workers shared {}.", format_count(cpu_count, "CPU")))
}

/// Returns the measured ideal time only if it is a lower bound of every row's map time, with a note on it.
fn check_ideal_time(ideal_time: Option<Seconds>, rows: &[PolicyResult]) -> (Option<Seconds>, String) {
    let Some(time) = ideal_time else { return (None, "Those rates give no ideal.".to_owned()) };
    let note = format!("At those rates the ideal map phase is {}", format_seconds(time));
    match rows.iter().find(|row| row.map_time.median < time) {
        Some(row) => {
            (None, format!("{note}, but {} was faster, so that is no bound and \"of ideal\" is empty.", row.name))
        }
        None => (ideal_time, format!("{note}.")),
    }
}

/// The workers of a benchmark, from which the engine of each run is derived.
struct Testbed<'a> {
    builder: &'a EngineBuilder,
    machine: Machine,
    /// An engine with all workers in their given order. It resolves the default worker count, CPUs and full speed.
    engine: Engine,
    seed: u64,
}

impl Testbed<'_> {
    /// An engine whose worker `n` has the speed, link and CPU of worker `order[n]` of `machine`.
    fn build_engine(&self, machine: &Machine, order: &[usize]) -> Result<Engine> {
        let Machine { speeds, links, .. } = machine.select_workers(order);
        let mut builder = self.builder.clone().workers(order.len()).pin(Pin::Off);
        if !speeds.is_empty() {
            builder = builder.full_speed(self.engine.get_full_speed());
        }
        if self.engine.is_pinned() {
            let cpus = self.engine.get_cpus();
            builder = builder.pin(Pin::On).cpus(order.iter().map(|worker| cpus[worker % cpus.len()]));
        }
        builder.speeds(speeds).links(links).build()
    }

    fn time_policy(
        &self,
        runner: &CheckedRunner<'_>,
        policy: &Arc<dyn Policy>,
        workers: &[usize],
        run_index: usize,
    ) -> Result<RunReport> {
        let order = order_workers(workers, &**policy, self.seed, run_index);
        let mut run = runner.time_job(&self.build_engine(&self.machine, &order)?.with_policy(Arc::clone(policy)))?;
        let busy_times = run.workers.iter().map(|worker| worker.get_map_time() + worker.get_merge_time());
        run.energy = self.machine.estimate_energy(run.time, order.iter().copied().zip(busy_times));
        run.restore_worker_order(&order);
        Ok(run)
    }

    /// Each worker's rate in one calibration run. A worker that got no chunk has the mean rate of the others.
    fn measure_rates(&self, runner: &CheckedRunner<'_>, input_bytes: u64) -> Result<Vec<f64>> {
        let workers = Vec::from_iter(0..self.engine.get_worker_count());
        let speeds = self.machine.speeds.iter().map(|speed| Speed::steady(speed.get_peak())).collect::<Result<_>>()?;
        let size = (input_bytes / (CALIBRATION_CHUNKS_PER_WORKER * workers.len() as u64)).max(1);
        let engine = self.build_engine(&Machine { speeds, ..self.machine.clone() }, &workers)?;
        let run = runner.time_job(&engine.with_policy(Arc::new(Chunks { size })))?;
        let known_rates: Vec<_> = run.workers.iter().filter_map(WorkerReport::get_rate).collect();
        let mean_rate = known_rates.iter().sum::<f64>() / known_rates.len().max(1) as f64;
        Ok(run.workers.iter().map(|worker| worker.get_rate().unwrap_or(mean_rate)).collect())
    }

    /// The time in which the workers process `input_bytes` if each rate follows its artificial speed from `peak_rates`.
    fn compute_ideal_time(&self, peak_rates: &[f64], input_bytes: u64) -> Option<Seconds> {
        let count_processed_bytes = |worker: usize, time: Seconds| {
            let speed = self.machine.speeds.get(worker);
            peak_rates[worker] * speed.map_or(time, |speed| speed.integrate_work(0.0, time) / speed.get_peak())
        };
        find_ideal_time(|time| {
            (0..peak_rates.len()).map(|worker| count_processed_bytes(worker, time)).sum::<f64>() / input_bytes as f64
        })
    }

    fn find_fast_workers(&self, rates: &[f64], has_busy_cpus: bool) -> Option<Vec<usize>> {
        match (self.machine.links.is_empty(), self.machine.speeds.is_empty()) {
            (true, false) if !has_busy_cpus => find_fast_workers(&self.machine.get_initial_speeds()),
            // Unpinned workers migrate between cores, so a measured difference does not belong to a worker.
            (true, true) if !self.engine.is_pinned() => None,
            _ => find_fast_workers(rates),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ideal_time_is_dropped_when_a_policy_beats_it() {
        let rows = [PolicyResult::new("quick".to_owned(), vec![RunReport { map_time: 2.0, ..RunReport::default() }])];
        assert_eq!(check_ideal_time(Some(1.9), &rows).0, Some(1.9));
        let (ideal_time, note) = check_ideal_time(Some(2.1), &rows);
        assert!(ideal_time.is_none() && note.contains("quick was faster"), "{note}");
    }
}
