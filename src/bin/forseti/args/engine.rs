//! The options that configure the engine.

use std::path::PathBuf;

use forseti::schedule::policy;
use forseti::units::{parse_cpus, parse_size};
use forseti::{Engine, EngineBuilder, Error, Pin, Result};

use super::speed::SpeedArgs;
use super::values::Switch;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Engine")]
pub struct EngineArgs {
    /// The number of workers [default: one for each CPU that affinity and quota allow]
    #[arg(short = 'j', long = "jobs", visible_alias = "threads", value_name = "N")]
    worker_count: Option<usize>,

    /// Which of the allowed CPUs to use, such as 0-3,6
    #[arg(long, value_name = "LIST", value_parser = |text: &str| parse_cpus(text).map(CpuList))]
    cpus: Option<CpuList>,

    /// Pin each worker to one CPU; auto pins if the run uses every allowed CPU
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub pin: Switch,

    #[arg(long, value_name = "NAME", help = format_policy_help())]
    pub policy: Option<String>,

    /// The smallest unit of input that moves between workers, for tests and experiments
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    grain: Option<u64>,

    /// Spill tables to disk above this size [default: half of what the machine or container allows]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,

    /// The directory for spill files [default: a temporary directory of the system]
    #[arg(long, value_name = "DIR")]
    temp_dir: Option<PathBuf>,

    #[command(flatten)]
    pub speeds: SpeedArgs,
}

impl EngineArgs {
    /// Returns whether no option selects the workers, their CPUs or their policy.
    pub fn has_default_workers(&self) -> bool {
        self.worker_count.is_none()
            && self.cpus.is_none()
            && self.policy.is_none()
            && self.pin != Switch::On
            && self.speeds.is_empty()
    }

    /// Returns an engine builder with these options applied.
    pub fn create_builder(&self) -> Result<EngineBuilder> {
        let mut builder = Engine::builder().pin(match self.pin {
            Switch::Auto => Pin::Auto,
            Switch::On => Pin::On,
            Switch::Off => Pin::Off,
        });
        if let Some(worker_count) = self.worker_count {
            builder = builder.workers(worker_count);
        }
        if let Some(CpuList(cpus)) = &self.cpus {
            builder = builder.cpus(cpus.iter().copied());
        }
        if let Some(text) = &self.policy {
            builder = builder.policy(policy::parse(text)?);
        }
        if let Some(grain) = self.grain {
            builder = builder.grain(grain);
        }
        if let Some(memory) = self.memory {
            builder = builder.memory(memory);
        }
        if let Some(path) = &self.temp_dir {
            // Fail now instead of at the first spill, which may be an hour into the run.
            std::fs::read_dir(path).map_err(|error| Error::from(error).in_file(path))?;
            builder = builder.temp_dir(path);
        }
        self.speeds.apply_to(builder)
    }
}

/// A wrapper, because clap treats a bare `Vec` as a repeatable option.
#[derive(Clone, Debug)]
struct CpuList(Vec<usize>);

fn format_policy_help() -> String {
    let names = policy::list_names().collect::<Vec<_>>().join(", ");
    format!("The scheduling policy: {names}; settings follow as :KEY=VALUE,... [default: forseti]")
}
