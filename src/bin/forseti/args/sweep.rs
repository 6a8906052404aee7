//! The option that repeats a comparison for several values of a parameter.

use forseti::Result;
use forseti::lab::Sweep;

use super::values::get_single;

#[derive(Clone, Debug, clap::Args)]
pub struct SweepArgs {
    /// Repeat for each value, and chart time against it: ratio=1..8, workers=2,4,8, handover=0,50ms or size=1G,10G
    #[arg(long = "sweep", value_name = "KEY=VALUES")]
    sweeps: Vec<Sweep>,
}

impl SweepArgs {
    pub fn get_sweep(&self) -> Result<Option<&Sweep>> {
        get_single(&self.sweeps, "--sweep")
    }
}
