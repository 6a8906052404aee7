//! Compares a custom policy with built-in ones, first in the simulator and then live, on workers of speed 1 and 3.

use std::fmt;
use std::hint::black_box;
use std::io::Write;
use std::sync::Arc;

use forseti::lab::{PolicyBenchmark, Report, Scenario, SimulatedPolicy, simulate_scenario};
use forseti::schedule::{Round, policy};
use forseti::{Engine, Policy, Result};

/// Gives each drained worker a quarter of its fair share of the unassigned grains, by measured rate. It never cuts.
struct QuarterShares;

impl Policy for QuarterShares {
    fn plan(&self, round: &Round<'_>, shares: &mut [u64]) {
        let total_rate: f64 = round.workers.iter().map(|load| load.rate).sum();
        for worker in round.dry_workers() {
            let fraction = round.workers[worker].rate / total_rate / 4.0;
            shares[worker] = (round.unassigned as f64 * fraction).ceil() as u64;
        }
    }
}

impl fmt::Display for QuarterShares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("quarter-shares")
    }
}

/// The live job. The benchmark checks that it writes the same bytes under every policy.
fn sum_square_roots(engine: &Engine, mut out: Box<dyn Write + Send>) -> Result<()> {
    let sum = engine.fold(0..20_000_000_u64, || 0, |sum, number| sum + black_box(number).isqrt(), |a, b| a + b);
    Ok(writeln!(out, "{sum}")?)
}

fn main() -> Result<()> {
    let policies = vec![Arc::new(QuarterShares), policy::parse("static")?, policy::parse("forseti")?];
    let scenario = Scenario::from_speeds(&[1.0, 3.0])?;

    let simulated_policies: Vec<_> = policies.iter().cloned().map(SimulatedPolicy::from).collect();
    let simulated = simulate_scenario(&scenario, &simulated_policies, None)?;
    println!("{}", Report::from_comparison(&simulated));

    let mut benchmark = PolicyBenchmark::new(policies);
    benchmark.scenario = Some(scenario);
    let live = benchmark.run("Live: a sum of square roots", &sum_square_roots, |_| ())?;
    println!("{}", Report::from_comparison(&live));
    Ok(())
}
