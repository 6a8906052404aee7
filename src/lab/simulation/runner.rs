//! Converts a scenario to the simulator's models, and its outcomes to reports.

use std::ops::Range;

use rayon::prelude::*;

use crate::Result;
use crate::lab::comparison::{DEFAULT_RUN_COUNT, PolicyComparison, PolicyResult, assign_verdicts};
use crate::lab::display::{format_count, format_seconds};
use crate::lab::ideal::find_ideal_time;
use crate::lab::machine::{Machine, check_worker_count, find_fast_workers, order_workers};
use crate::lab::provenance::RunProvenance;
use crate::lab::run::{RunReport, SegmentReport, WorkerReport};
use crate::lab::scenario::{Scenario, Workload};
use crate::lab::statistics::SampleStats;
use crate::schedule::Seconds;
use crate::sim::{AttemptResult, JobModel, JobOutcome, SimulatedPolicy, simulate_jobs};

/// Runs `scenario` in virtual time under each policy. Run `n` of every policy has the same random walks.
///
/// The coordinator, the rate estimator and the policies are the live ones. Only the workers are modelled. If `policies`
/// is empty or `run_count` is `None`, the scenario's setting applies, and without one every policy runs five times.
///
/// ```
/// use forseti::lab::{Scenario, SimulatedPolicy, simulate_scenario};
///
/// let policies = [SimulatedPolicy::parse("forseti")?, SimulatedPolicy::parse("static")?];
/// let comparison = simulate_scenario(&Scenario::from_speeds(&[1.0, 3.0])?, &policies, None)?;
/// let [rebalanced, fixed] = ["forseti", "static"].map(|name| comparison.get_times(name).unwrap()[0]);
/// assert!(fixed > 1.9 * rebalanced);
/// # Ok::<(), forseti::Error>(())
/// ```
pub fn simulate_scenario(
    scenario: &Scenario,
    policies: &[SimulatedPolicy],
    run_count: Option<usize>,
) -> Result<PolicyComparison> {
    let policies = match (policies, scenario.parse_policies()?) {
        ([], named_policies) if named_policies.is_empty() => SimulatedPolicy::list_all(),
        ([], named_policies) => named_policies,
        _ => policies.to_vec(),
    };
    let run_count = run_count.or(scenario.run_count).unwrap_or(DEFAULT_RUN_COUNT).max(1);
    let simulation = Simulation::new(scenario, run_count);
    let first_machine = &simulation.machines[0];
    policies.iter().try_for_each(|policy| check_worker_count(&*policy.base, first_machine.speeds.len()))?;

    let mut rows: Vec<_> = policies.iter().map(|policy| simulation.run_policy(policy)).collect();
    if let Some(fast_workers) = find_fast_workers(&first_machine.get_initial_speeds()) {
        rows.push(simulation.run_on_workers(&SimulatedPolicy::parse("forseti")?, &fast_workers).into_fast_only());
    }
    assign_verdicts(&mut rows);

    let (runs, workers) =
        (format_count(run_count, "simulated run"), format_count(first_machine.speeds.len(), "worker"));
    let mut notes = vec![format!("Medians of {runs} on {workers}, from seed {}.", scenario.seed)];
    let ideal_time = match &scenario.jobs[..] {
        [job] => {
            Some(SampleStats::new(simulation.machines.iter().map(|machine| compute_ideal_time(machine, job))).median)
        }
        _ => None,
    };
    notes.push(match ideal_time {
        Some(time) => format!("The ideal map phase, with no startup or handover cost, is {}.", format_seconds(time)),
        None => format!(
            "Times are means over {} competing jobs, each from its arrival, so there is no ideal.",
            scenario.jobs.len()
        ),
    });
    let input_bytes = scenario.jobs.iter().fold(0, |sum: u64, job| sum.saturating_add(job.size.0));
    Ok(PolicyComparison {
        title: format!("Simulated: {}", scenario.get_title()),
        notes,
        provenance: RunProvenance::new(Some(scenario), first_machine, run_count, input_bytes),
        is_simulated: true,
        ideal_time,
        rows,
    })
}

/// A scenario with the machine of each of its runs.
pub(in crate::lab) struct Simulation<'a> {
    scenario: &'a Scenario,
    machines: Vec<Machine>,
}

impl<'a> Simulation<'a> {
    pub(in crate::lab) fn new(scenario: &'a Scenario, run_count: usize) -> Simulation<'a> {
        Simulation {
            scenario,
            machines: (0..run_count).into_par_iter().map(|index| scenario.build_machine(index)).collect(),
        }
    }

    pub(in crate::lab) fn run_policy(&self, policy: &SimulatedPolicy) -> PolicyResult {
        self.run_on_workers(policy, &Vec::from_iter(0..self.machines[0].speeds.len()))
    }

    fn run_on_workers(&self, policy: &SimulatedPolicy, workers: &[usize]) -> PolicyResult {
        let runs = self.machines.par_iter().enumerate().map(|(run_index, machine)| {
            self.run_once(policy, machine, &order_workers(workers, &*policy.base, self.scenario.seed, run_index))
        });
        let mut result = PolicyResult::new(policy.to_string(), runs.collect());
        let speeds = self.machines[result.median_run_index].select_workers(workers).speeds;
        result.median_run.sample_speeds(&speeds, self.scenario.jobs[0].arrival_time.0);
        result
    }

    /// Runs all jobs on the workers of `machine` that `order` lists. CPU time and energy are means per job.
    fn run_once(&self, policy: &SimulatedPolicy, machine: &Machine, order: &[usize]) -> RunReport {
        let jobs = &self.scenario.jobs;
        let ordered_machine = machine.select_workers(order);
        let models: Vec<_> = jobs.iter().map(|job| build_model(&ordered_machine, job)).collect();
        let outcomes = simulate_jobs(order.len(), &models, policy, self.scenario.core_sharing);

        // A merge occupies every worker.
        let mut busy_times = vec![0.0; order.len()];
        let mut end_time = 0.0_f64;
        for (job, JobOutcome { trace, core_times, .. }) in jobs.iter().zip(&outcomes) {
            busy_times.iter_mut().zip(core_times).for_each(|(sum, time)| *sum += time + trace.merge_time);
            end_time = end_time.max(job.arrival_time.0 + trace.map_time + trace.merge_time);
        }
        let duration = end_time - jobs[0].arrival_time.0;
        let energy = machine.estimate_energy(duration, order.iter().copied().zip(busy_times.iter().copied()));

        let mut run = RunReport::from_concurrent(outcomes.into_iter().map(convert_outcome).collect());
        run.cpu_time = Some(busy_times.iter().sum::<Seconds>() / jobs.len() as f64);
        run.energy = energy.map(|energy| energy / jobs.len() as f64);
        run.restore_worker_order(order);
        run
    }
}

fn build_model<'a>(machine: &'a Machine, job: &'a Workload) -> JobModel<'a> {
    // Transmission overlaps processing, so a claim ends with the later of the two.
    let compute_finish_time = |worker: usize, start_time: Seconds, range: Range<f64>| {
        let transmit_end = start_time + job.get_transmit_time(range.end - range.start, machine.links.get(worker));
        machine.speeds[worker].compute_finish_time(start_time, job.get_work(range)).max(transmit_end)
    };
    JobModel {
        arrival_time: job.arrival_time.0,
        input_bytes: job.size.0,
        file_count: job.file_count.0 as u64,
        startup_cost: job.startup_cost.0,
        handover_cost: job.handover_cost.0,
        merge_time: job.merge_time.0,
        ideal_time: compute_ideal_time(machine, job),
        compute_finish_time: Box::new(compute_finish_time),
    }
}

/// A trace has only the original attempts. This adds the speculative copies, and marks the attempts that lost.
fn convert_outcome(JobOutcome { trace, attempts, .. }: JobOutcome) -> RunReport {
    let mut run = RunReport::from_traces(std::slice::from_ref(&trace));
    for AttemptResult { worker, grains, time, is_copy, is_winner } in attempts {
        let segments = &mut run.workers[worker].segments;
        let index = segments.partition_point(|segment| segment.start < time.start);
        let (offset, bytes) = (grains.start * trace.grain, (grains.end - grains.start) * trace.grain);
        let segment = SegmentReport { start: time.start, end: time.end, offset, bytes, is_wasted: !is_winner };
        if is_copy { segments.insert(index, segment) } else { segments[index] = segment }
    }
    let get_finish_time = |worker: &WorkerReport| worker.segments.last().map_or(0.0, |segment| segment.end);
    run.finish_gap = run.map_time - run.workers.iter().map(get_finish_time).fold(run.map_time, f64::min);
    run.workers.iter_mut().for_each(|worker| worker.merges.clone_from(&run.merges));
    run
}

/// A lower bound of the job's map time alone on `machine`: its work is divisible at will and moves at no cost.
fn compute_ideal_time(machine: &Machine, job: &Workload) -> Seconds {
    let (start_time, total_work, peak_cost_ratio) =
        (job.arrival_time.0, job.get_work(0.0..1.0), job.get_peak_cost_ratio());
    let get_finished_fraction = |time: Seconds| {
        let (mut work_fraction, mut byte_fraction) = (0.0, 0.0);
        for (worker, speed) in machine.speeds.iter().enumerate() {
            let processed = speed.integrate_work(start_time, start_time + time) / total_work;
            let transmitted = time / job.get_transmit_time(1.0, machine.links.get(worker));
            // A worker that is limited by its link does most work if it gets the most expensive bytes.
            work_fraction += processed.min(transmitted * peak_cost_ratio);
            byte_fraction += transmitted;
        }
        f64::min(work_fraction, byte_fraction)
    };
    find_ideal_time(get_finished_fraction).unwrap_or(Seconds::MAX)
}
