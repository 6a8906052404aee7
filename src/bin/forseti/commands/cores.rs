//! `forseti cores`.

use std::io::{self, Write};

use forseti::{Core, CoreClass, Result};

use crate::job::Status;
use crate::message::print_note;
use crate::output::Output;

#[derive(Debug, clap::Args)]
pub struct CoresArgs {
    /// Print this machine as a scenario file for simulate
    #[arg(long = "scenario")]
    prints_scenario: bool,
}

impl CoresArgs {
    pub fn run(&self) -> Result<Status> {
        let cores = forseti::measure_cores()?;
        let mut out = Output::open(None)?;
        if self.prints_scenario { write_scenario(&mut out, &cores) } else { write_table(&mut out, &cores) }?;
        out.finish()?;
        if !cores.iter().all(|core| core.is_pinned) {
            print_note("this system does not allow pinning, so each speed is of whichever core it chose");
        }
        Ok(Status::Success)
    }
}

fn write_table(out: &mut Output, cores: &[Core]) -> io::Result<()> {
    writeln!(out, "cpu\tclass\tspeed")?;
    cores.iter().try_for_each(|core| writeln!(out, "{}\t{}\t{:.2}", core.cpu, get_class_name(core), core.speed))
}

fn write_scenario(out: &mut Output, cores: &[Core]) -> io::Result<()> {
    writeln!(out, "# Speeds measured by `forseti cores`, relative to the fastest CPU.")?;
    writeln!(out, "version = 1\nname = \"a measured {}-CPU machine\"", cores.len())?;
    for core in cores {
        // A speed that rounds to zero would be invalid.
        let speed = core.speed.max(0.001);
        writeln!(out, "\n[[workers]] # CPU {}, class {}\nspeed = {speed:.3}", core.cpu, get_class_name(core))?;
    }
    writeln!(out, "\n# Set `rate` to the highest rate that `--summary` shows for your job.")?;
    writeln!(out, "[[jobs]]\nsize = \"1G\"\nrate = \"100M\"")
}

fn get_class_name(core: &Core) -> &'static str {
    match core.class {
        Some(CoreClass::Uniform) => "uniform",
        Some(CoreClass::Performance) => "performance",
        Some(CoreClass::Middle) => "middle",
        Some(CoreClass::Efficiency) => "efficiency",
        None => "unknown",
    }
}
