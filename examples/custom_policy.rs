//! A policy of your own, raced against the built-in ones on workers of speed 1 and 3.

use std::fmt;
use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use forseti::schedule::{Round, Speed, policy};
use forseti::{Engine, Policy, Result};

/// Gives a dry worker as much as it can do in ten milliseconds, and never cuts.
struct TimeSlices;

impl Policy for TimeSlices {
    fn plan(&self, round: &Round<'_>, shares: &mut [u64]) {
        for worker in round.dry_workers() {
            let load = &round.workers[worker];
            shares[worker] = (load.rate * 0.01).ceil() as u64;
        }
    }
}

impl fmt::Display for TimeSlices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("time-slices")
    }
}

fn main() -> Result<()> {
    let engine = Engine::builder().speeds([Speed::steady(1.0)?, Speed::steady(3.0)?]).build()?;
    for policy in [Arc::new(TimeSlices), policy::parse("static")?, policy::parse("forseti")?] {
        let start = Instant::now();
        engine.with_policy(Arc::clone(&policy)).for_each(0..50_000_000, |n: u64| {
            black_box(n.isqrt());
        });
        println!("{:<12} {:.0?}", policy.to_string(), start.elapsed());
    }
    Ok(())
}
