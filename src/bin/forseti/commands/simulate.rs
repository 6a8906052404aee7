//! `forseti simulate`.

use std::path::PathBuf;

use forseti::Result;
use forseti::lab::{Report, Scenario, SimulatedPolicy, parse_speeds, simulate_paper, simulate_scenario};

use crate::args::policy::PolicyArgs;
use crate::args::report::ReportFiles;
use crate::args::sweep::SweepArgs;
use crate::job::Status;
use crate::output::check_distinct;

const DEFAULT_SCENARIO: &str = include_str!("../../../../examples/scenarios/big-little.toml");

#[derive(Debug, clap::Args)]
pub struct SimulateArgs {
    /// The machine and its jobs [default: a 4+4 big.LITTLE board]
    #[arg(value_name = "SCENARIO.toml")]
    scenario_path: Option<PathBuf>,

    /// Run the Forseti paper's experiments, and check its claims
    #[arg(long = "paper", conflicts_with_all = ["scenario_path", "speeds", "sweeps", "policies", "policy"])]
    is_paper: bool,

    /// One worker for each entry, in place of the scenario's: 1,2,3, or 1x4,2x4 for four of each
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    speeds: Option<String>,

    #[command(flatten)]
    policies: PolicyArgs,

    /// The seed of the random walks and worker orders [default: the scenario's]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    #[command(flatten)]
    sweep: SweepArgs,

    #[command(flatten)]
    reports: ReportFiles,
}

impl SimulateArgs {
    pub fn run(&self) -> Result<Status> {
        check_distinct(&self.reports.paths)?;
        let report = match self.is_paper {
            true => simulate_paper(self.policies.get_run_count(), self.seed.unwrap_or(0))?,
            false => self.compare_policies()?,
        };
        self.reports.save_and_print(report)?;
        Ok(Status::Success)
    }

    fn compare_policies(&self) -> Result<Report> {
        let scenario = self.load_scenario()?;
        let policies: Vec<_> =
            self.policies.list_policy_specs().iter().map(|name| SimulatedPolicy::parse(name)).collect::<Result<_>>()?;
        let simulate = |scenario: &Scenario| simulate_scenario(scenario, &policies, self.policies.get_run_count());
        let Some(sweep) = self.sweep.get_sweep()? else { return Ok(Report::from_comparison(&simulate(&scenario)?)) };
        let comparisons = sweep.points.iter().map(|point| simulate(&sweep.apply_point(point, &scenario)?));
        Ok(Report::from_sweep(sweep, &comparisons.collect::<Result<Vec<_>>>()?))
    }

    fn load_scenario(&self) -> Result<Scenario> {
        let speeds = self.speeds.as_deref().map(parse_speeds).transpose()?;
        let mut scenario = match (&self.scenario_path, speeds) {
            (Some(path), Some(speeds)) => Scenario::load(path)?.with_speeds(&speeds),
            (Some(path), None) => Scenario::load(path),
            (None, Some(speeds)) => Scenario::from_speeds(&speeds),
            (None, None) => Scenario::parse(DEFAULT_SCENARIO),
        }?;
        scenario.seed = self.seed.unwrap_or(scenario.seed);
        Ok(scenario)
    }
}
