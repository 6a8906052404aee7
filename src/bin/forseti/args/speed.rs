//! The options that throttle workers.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use forseti::lab::{Machine, Scenario, parse_links, parse_speeds};
use forseti::{EngineBuilder, Result};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Engine")]
pub struct SpeedArgs {
    /// One worker for each entry, throttled to that relative speed: 1,2,3, or 1x4,2x4 for four of each
    #[arg(long = "speeds", value_name = "LIST", allow_hyphen_values = true, value_parser = parse_speed_scenario)]
    speed_scenario: Option<Box<Scenario>>,

    /// The bytes per second at which each worker transmits what the job emits: 10M,1M or 10Mx4,1Mx4
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    links: Option<String>,

    /// Workers whose speeds change over time, from a TOML file
    #[arg(
        long = "scenario",
        value_name = "FILE",
        conflicts_with = "speed_scenario",
        value_parser = PathBufValueParser::new().try_map(|path: PathBuf| Scenario::load(&path).map(Box::new)),
    )]
    file_scenario: Option<Box<Scenario>>,
}

impl SpeedArgs {
    pub fn is_empty(&self) -> bool {
        self.get_scenario().is_none() && self.links.is_none()
    }

    pub fn get_scenario(&self) -> Option<&Scenario> {
        self.file_scenario.as_deref().or(self.speed_scenario.as_deref())
    }

    pub fn parse_links(&self) -> Result<Option<Vec<f64>>> {
        self.links.as_deref().map(parse_links).transpose()
    }

    pub fn apply_to(&self, builder: EngineBuilder) -> Result<EngineBuilder> {
        let Machine { speeds, links, .. } =
            self.get_scenario().map(|scenario| scenario.build_machine(0)).unwrap_or_default();
        Ok(builder.speeds(speeds).links(self.parse_links()?.unwrap_or(links)))
    }
}

fn parse_speed_scenario(list: &str) -> Result<Box<Scenario>> {
    Scenario::from_speeds(&parse_speeds(list)?).map(Box::new)
}
