//! The simulator against closed forms.

use super::*;
use crate::lab::comparison::PolicyResult;
use crate::lab::run::SegmentReport;
use crate::lab::scenario::Scenario;
use crate::schedule::Seconds;
use crate::sim::{CoreSharing, SimulatedPolicy};

const ONE_TWO_THREE: &[&str] = &["speed = 1", "speed = 2", "speed = 3"];

/// A scenario with these `[[workers]]` tables, and a job that takes 120 s at speed 1.
fn build_scenario(workers: &[&str], job: &str) -> Scenario {
    let workers: String = workers.iter().map(|fields| format!("[[workers]]\n{fields}\n")).collect();
    Scenario::parse(&format!("version = 1\n{workers}[[jobs]]\nsize = '120M'\nrate = '1M'\n{job}")).unwrap()
}

fn run_policy(policy: &str, scenario: &Scenario, run_count: usize) -> PolicyResult {
    Simulation::new(scenario, run_count).run_policy(&SimulatedPolicy::parse(policy).unwrap())
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, label: &str) {
    assert!((actual / expected - 1.0).abs() < 0.01, "{label}: expected {expected}, got {actual}");
}

#[track_caller]
fn assert_time(expected: Seconds, policy: &str, workers: &[&str], job: &str) {
    assert_close(run_policy(policy, &build_scenario(workers, job), 1).time.median, expected, policy);
}

#[test]
fn static_runs_at_slowest_speed_and_rebalancing_at_mean_speed() {
    assert_time(40.0, "static", ONE_TWO_THREE, "");
    for policy in ["forseti", "one-to-one", "skewtune", "steal-half", "icmr", "chunks:size=64K"] {
        assert_time(20.0, policy, ONE_TWO_THREE, "");
    }
}

#[test]
fn each_split_incurs_startup_cost() {
    // Five splits on two workers are three waves.
    assert_time(3.0 * (24.0 + 2.0) + 5.0, "hadoop:split=24M", &["count = 2"], "startup = 2\nmerge = 5");
    assert_time(60.0 + 2.0, "chunks", &["count = 2"], "startup = 2");
    assert_time(40.0, "hadoop", &["count = 4"], "files = 3");
}

#[test]
fn cost_factor_scales_its_range() {
    let job = "costs = [{ from = 0, to = 0.25, factor = 5 }]";
    assert_time(150.0 + 30.0, "static", &["count = 2"], job);
    assert_time(120.0, "forseti", &["count = 2"], job);
}

#[test]
fn rebalancing_spreads_stall_over_all_workers() {
    let workers = ["", "stalls = [{ at = 10, for = 30 }]"];
    assert_time(90.0, "static", &workers, "");
    assert_time(75.0, "forseti", &workers, "");
}

#[test]
fn slow_link_limits_worker_rate() {
    let workers = ["", "link = '1M'"];
    assert_time(240.0, "static", &workers, "emits = 4");
    assert_time(96.0, "icmr", &workers, "emits = 4");
    assert_time(96.0, "forseti", &workers, "emits = 4");
    let comparison = simulate_scenario(&build_scenario(&workers, "emits = 4"), &[], Some(1)).unwrap();
    assert_close(comparison.ideal_time.unwrap(), 96.0, "ideal");
}

#[test]
fn default_policy_needs_few_rounds_when_handovers_are_expensive() {
    let walk = "walk = { every = 1, step = 0.05, within = 0.15 }";
    let workers = [1, 2, 3].map(|speed| format!("count = 10\nspeed = {speed}\n{walk}"));
    let scenario = build_scenario(&workers.each_ref().map(String::as_str), "handover = 0.08");
    let [default, baseline] = ["forseti", "one-to-one"].map(|policy| run_policy(policy, &scenario, 1).median_run);
    assert!(default.time < 1.02 * baseline.time, "{} s against {} s", default.time, baseline.time);
    assert!(default.round_count < 20, "{} rounds", default.round_count);
}

/// Eight workers of speed 3 and 16 of speed 1, each with `walk`, and a job that ideally takes 2.56 s.
fn build_expensive_handover_scenario(walk: &str) -> Scenario {
    let workers = format!("[[workers]]\ncount = 8\nspeed = 3\n{walk}\n[[workers]]\ncount = 16\n{walk}");
    Scenario::parse(&format!("version = 1\n{workers}\n[[jobs]]\nsize = '10G'\nhandover = '100ms'")).unwrap()
}

#[test]
fn default_policy_is_fastest_with_expensive_handovers_and_drift() {
    let scenario = build_expensive_handover_scenario("walk = { every = '50ms', step = 0.1, within = 0.3, moves = 99 }");
    let [default, one_to_one] = ["forseti", "one-to-one"].map(|policy| run_policy(policy, &scenario, 40).time.mean);
    assert!(default < 0.987 * one_to_one, "{default} s against {one_to_one} s");
    for policy in ["skewtune", "steal-half", "icmr", "factoring", "flexmap", "guided", "hadoop", "static"] {
        let time = run_policy(policy, &scenario, 2).time.mean;
        assert!(default < 0.95 * time, "{default} s against {time} s under {policy}");
    }
}

#[test]
fn early_cuts_leave_each_fast_worker_one_handover() {
    let run = run_policy("forseti", &build_expensive_handover_scenario(""), 1).median_run;
    assert!(run.workers[..8].iter().all(|worker| worker.segments.len() == 2));
    // Two handovers of every fast worker would take 0.12 s of the machine's time.
    assert!(run.time < 2.56 + 0.12, "{} s", run.time);
}

#[test]
fn waiting_for_the_first_drained_worker_is_free_when_handovers_are_cheap() {
    let scenario = Scenario::parse(include_str!("../../../examples/scenarios/thermal-throttling.toml")).unwrap();
    // The hot workers do 2 * 0.3 * (2 + 1.2) s of the 10.24 s of work by 0.6 s, and the total speed is then 3.
    let ideal_time = 0.6 + (10.24 - 1.92 - 2.0 * 0.6) / 3.0;
    let time = run_policy("forseti", &scenario, 1).time.median;
    assert!((1.0..1.002).contains(&(time / ideal_time)), "{time} s against {ideal_time} s");
}

#[test]
fn equal_tails_of_one_donor_are_not_fragmented() {
    let scenario = build_scenario(&["count = 12\nspeed = 2", "count = 4"], "handover = 0.33");
    let run = run_policy("forseti", &scenario, 1).median_run;
    let count_handovers = |segments: &[SegmentReport]| {
        segments.windows(2).filter(|pair| pair[0].offset + pair[0].bytes != pair[1].offset).count()
    };
    assert!(run.workers.iter().all(|worker| count_handovers(&worker.segments) <= 1));
}

#[test]
fn time_sliced_jobs_share_workers_equally() {
    assert_time(60.0, "forseti", ONE_TWO_THREE, "count = 3");
    // Each job runs alone for 60 s, and at half speed for 120 s.
    assert_time(180.0, "forseti", &[""], "[[jobs]]\nsize = '120M'\nrate = '1M'\nstart = 60");
}

#[test]
fn exclusive_jobs_queue_in_arrival_order() {
    let mut scenario = build_scenario(ONE_TWO_THREE, "count = 3");
    scenario.core_sharing = CoreSharing::Exclusive;
    for policy in ["forseti", "hadoop:split=256K", "steal-half"] {
        assert_close(run_policy(policy, &scenario, 1).time.median, (20.0 + 40.0 + 60.0) / 3.0, policy);
    }
    for policy in SimulatedPolicy::list_all() {
        let result = Simulation::new(&scenario, 2).run_policy(&policy);
        assert!(result.median_run.count_bytes() == 120 << 20 && result.time.min >= 39.9, "{policy}");
    }
}

#[test]
fn speculative_copy_on_fast_worker_overtakes_slow_task() {
    let workers = ["speed = 1", "speed = 10"];
    assert_time(60.0, "hadoop:split=60M", &workers, "");
    for policy in ["hadoop:split=60M,speculate=true", "late:split=60M"] {
        assert_time(12.0, policy, &workers, "");
        let run = run_policy(policy, &build_scenario(&workers, ""), 1).median_run;
        assert!(run.policy == policy && run.workers[0].segments[0].is_wasted && run.count_bytes() == 120 << 20);
        assert_close(run.cpu_time.unwrap(), 24.0, policy);
    }
}

#[test]
fn worker_order_changes_between_runs_unless_policy_has_weights() {
    let scenario = build_scenario(&["speed = 1", "speed = 3"], "");
    // The first request takes half of the input.
    let guided = run_policy("guided", &scenario, 2);
    assert_close(guided.time.samples[0], 60.0, "slow worker first");
    assert_close(guided.time.samples[1], 30.0, "fast worker first");
    assert!(guided.median_run.workers[1].count_bytes() > guided.median_run.workers[0].count_bytes());
    assert_close(run_policy("static:weights=1/3", &scenario, 4).time.max, 30.0, "weights");
}

#[test]
fn energy_counts_busy_and_idle_power_of_every_worker() {
    let workers = ["power = { busy = 1, idle = 0.5 }", "speed = 3\npower = { busy = 10, idle = 2 }"];
    let policies = [SimulatedPolicy::parse("static").unwrap()];
    let rows = simulate_scenario(&build_scenario(&workers, ""), &policies, Some(2)).unwrap().rows;
    assert_close(rows[0].energy.as_ref().unwrap().max, 60.0 + 20.0 * 10.0 + 40.0 * 2.0, "static");
    assert_close(rows[0].cpu_time.as_ref().unwrap().max, 60.0 + 20.0, "static");
    assert_close(rows[1].energy.as_ref().unwrap().max, 40.0 * (10.0 + 0.5), "fast cores only");
}

#[test]
fn every_policy_processes_all_bytes_and_none_beats_ideal() {
    let walk = "count = 3\nwalk = { every = 1, step = 0.3, within = 0.9 }";
    for scenario in [
        build_scenario(
            &[walk, "speed = 4\nstalls = [{ at = 3, for = 9 }]"],
            "files = 7\nstartup = 0.3\nhandover = 0.1",
        ),
        build_scenario(&["link = '1M'", ""], "emits = 10\ncosts = [{ from = 0, to = 0.1, factor = 50 }]"),
    ] {
        let comparison = simulate_scenario(&scenario, &[], Some(2)).unwrap();
        assert!(comparison.rows.len() >= SimulatedPolicy::list_all().len());
        for row in &comparison.rows {
            assert_eq!(row.median_run.count_bytes(), 120 << 20, "{}", row.name);
            assert!(row.map_time.median >= comparison.ideal_time.unwrap(), "{}", row.name);
        }
    }
}

#[test]
fn extreme_scenarios_terminate() {
    for job in ["size = 1", "size = 9\nfiles = 99\nstart = 900000000", "startup = 900000000"] {
        let workers = "[[workers]]\nspeed = 1e6\n[[workers]]\nspeed = 1e-6\nstalls = [{ at = 0, for = 900000000 }]";
        let scenario = Scenario::parse(&format!("version = 1\n{workers}\n[[jobs]]\n{job}")).unwrap();
        assert!(["forseti", "late"].iter().all(|policy| run_policy(policy, &scenario, 1).time.median.is_finite()));
    }
}
