//! The options that select the policies to compare and the number of runs.

use std::num::NonZero;

#[derive(Clone, Debug, clap::Args)]
pub struct PolicyArgs {
    /// Policies by name, such as forseti,static,chunks; may be repeated [default: all]
    #[arg(long, value_name = "LIST")]
    policies: Vec<String>,

    /// One more policy, with any settings as :KEY=VALUE,...; may be repeated
    #[arg(long, value_name = "NAME")]
    policy: Vec<String>,

    /// The number of runs of each policy [default: 5, or the scenario's value]
    #[arg(long, value_name = "N")]
    runs: Option<NonZero<u16>>,
}

impl PolicyArgs {
    /// Returns the requested policies, with their settings.
    pub fn list_policy_specs(&self) -> Vec<String> {
        let mut specs: Vec<String> = Vec::new();
        for item in self.policies.iter().flat_map(|list| list.split(',')) {
            match specs.last_mut() {
                // A policy's second setting, as in `forseti:omega=0.05,sigma=0.9`.
                Some(policy) if item.contains('=') && !item.contains(':') => policy.extend([",", item]),
                _ => specs.push(item.to_owned()),
            }
        }
        [specs, self.policy.clone()].concat()
    }

    pub fn get_run_count(&self) -> Option<usize> {
        self.runs.map(|runs| runs.get().into())
    }
}
