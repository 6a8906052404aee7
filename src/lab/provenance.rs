//! The settings and the environment that are needed to repeat a run.

use serde::Serialize;

use super::machine::Machine;
use super::scenario::Scenario;
use crate::os::cpu::get_cpu_model;
use crate::runtime::get_allowed_cpus;

/// The `provenance` object of a JSON report.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct RunProvenance {
    forseti_version: &'static str,
    os: &'static str,
    arch: &'static str,
    cpu_model: Option<String>,
    allowed_cpus: &'static [usize],
    /// The text of the scenario file.
    scenario: Option<String>,
    pub(super) seed: u64,
    /// The initial speed of each worker, if speeds are artificial.
    speeds: Vec<f64>,
    /// An unlimited link serializes as `null`.
    links: Vec<f64>,
    #[serde(rename = "runs")]
    pub(super) run_count: usize,
    pub(super) input_bytes: u64,
}

impl RunProvenance {
    pub(super) fn new(
        scenario: Option<&Scenario>,
        machine: &Machine,
        run_count: usize,
        input_bytes: u64,
    ) -> RunProvenance {
        RunProvenance {
            forseti_version: env!("CARGO_PKG_VERSION"),
            os: std::env::consts::OS,
            arch: std::env::consts::ARCH,
            cpu_model: get_cpu_model(),
            allowed_cpus: get_allowed_cpus(),
            scenario: scenario.and_then(|scenario| scenario.source_text.clone()),
            seed: scenario.map_or(0, |scenario| scenario.seed),
            speeds: machine.get_initial_speeds(),
            links: machine.links.clone(),
            run_count,
            input_bytes,
        }
    }
}
