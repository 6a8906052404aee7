//! The policies that can be simulated: the live ones, and two with speculative execution.

use std::fmt;
use std::sync::Arc;

use super::speculation::SpeculationRule;
use crate::schedule::{DispatchMode, Policy, policy};
use crate::{Error, Result};

/// The policies of systems that are built on Hadoop's tasks, where every segment is a new task.
const TASK_BASED_POLICIES: [&str; 3] = ["hadoop", "skewtune", "flexmap"];

/// A policy as the simulator runs it. It displays as its name, and converts from any `Arc<dyn Policy>`.
#[derive(Clone)]
pub struct SimulatedPolicy {
    pub(crate) base: Arc<dyn Policy>,
    pub(super) speculation: Option<SpeculationRule>,
    /// Whether every segment incurs the startup cost. Otherwise each worker incurs it once.
    pub(super) starts_task_per_segment: bool,
}

impl SimulatedPolicy {
    /// Parses any live policy except `rayon`, or `hadoop:speculate=true` or `late`, which also take `split`.
    pub fn parse(text: &str) -> Result<SimulatedPolicy> {
        let (name, settings) = text.split_once(':').unwrap_or((text, ""));
        let name = name.trim().to_ascii_lowercase();
        let mut settings: Vec<&str> = settings.split_terminator(',').collect();
        let (base_name, speculation) = match name.as_str() {
            "late" => ("hadoop", Some(SpeculationRule::Late)),
            "hadoop" => {
                let speculate = settings.extract_if(.., |setting| setting.replace(' ', "") == "speculate=true");
                ("hadoop", speculate.last().map(|_| SpeculationRule::Hadoop))
            }
            live_name if policy::list_names().any(|known| known == live_name) => (live_name, None),
            _ => {
                let known: Vec<_> = SimulatedPolicy::list_all().iter().map(SimulatedPolicy::to_string).collect();
                return Err(Error::setting(format!("unknown policy {name:?}; expected one of {}", known.join(", "))));
            }
        };
        let base = policy::parse(&format!("{base_name}:{}", settings.join(",")))?;
        if base.get_dispatch_mode() == DispatchMode::Rayon {
            return Err(Error::setting("policy rayon schedules real threads, so it cannot be simulated"));
        }
        Ok(SimulatedPolicy { base, speculation, starts_task_per_segment: TASK_BASED_POLICIES.contains(&base_name) })
    }

    /// Every policy that can be simulated, with default settings.
    pub(crate) fn list_all() -> Vec<SimulatedPolicy> {
        let names = policy::list_names().chain(["hadoop:speculate=true", "late"]);
        names.filter_map(|name| SimulatedPolicy::parse(name).ok()).collect()
    }
}

impl From<Arc<dyn Policy>> for SimulatedPolicy {
    fn from(base: Arc<dyn Policy>) -> SimulatedPolicy {
        SimulatedPolicy { base, speculation: None, starts_task_per_segment: false }
    }
}

impl fmt::Display for SimulatedPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let base = self.base.to_string();
        match self.speculation {
            None => f.write_str(&base),
            Some(SpeculationRule::Hadoop) => {
                write!(f, "{base}{}speculate=true", if base.contains(':') { ',' } else { ':' })
            }
            Some(SpeculationRule::Late) => f.write_str(&base.replacen("hadoop", "late", 1)),
        }
    }
}
