//! `forseti generate`. A kind of input is a variant of [`InputKind`], and an arm that makes its generator.

use forseti::lab::generate::{self, Edges, Generator, Log, Measurements, Ratings, ZipfText};
use forseti::units::parse_size;
use forseti::{Error, Result};

use crate::job::Status;
use crate::output::Output;

#[derive(Debug, clap::Args)]
#[command(subcommand_value_name = "KIND", subcommand_help_heading = "Kinds", disable_help_subcommand = true)]
pub struct GenerateArgs {
    #[command(subcommand)]
    kind: InputKind,

    /// How much to write, such as 100M; the last record is finished
    #[arg(long, global = true, value_parser = parse_size)]
    size: Option<u64>,

    /// The same seed gives the same bytes
    #[arg(long, global = true, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(Debug, clap::Subcommand)]
enum InputKind {
    /// Lines of synthetic words that follow Zipf's law
    Text {
        /// How many distinct words there are
        #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = clap::value_parser!(u64).range(1..))]
        vocabulary: u64,
        #[command(flatten)]
        skew: SkewArgs,
    },
    /// Rows of station;temperature
    Measurements {
        /// How many stations there are
        #[arg(long, value_name = "N", default_value_t = 413, value_parser = clap::value_parser!(u32).range(1..))]
        stations: u32,
    },
    /// A web server's access log
    Log,
    /// Movies with their ratings, as movie:user_rating,...
    Ratings {
        /// How many users there are
        #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = clap::value_parser!(u64).range(1..))]
        users: u64,
        #[command(flatten)]
        skew: SkewArgs,
    },
    /// A graph's edges, as source,target
    Edges {
        /// How many vertices there are
        #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(1..))]
        vertices: u64,
        #[command(flatten)]
        skew: SkewArgs,
    },
}

#[derive(Debug, clap::Args)]
struct SkewArgs {
    /// Make this leading fraction of the output, from 0 to 1, much more expensive to process
    #[arg(long = "skew", value_name = "FRACTION", default_value_t = 0.0, value_parser = parse_fraction)]
    fraction: f64,
}

impl GenerateArgs {
    pub fn run(&self) -> Result<Status> {
        let size = self.size.ok_or_else(|| Error::setting("--size is required, such as --size 100M"))?;
        let generator: &mut dyn Generator = match &self.kind {
            InputKind::Text { vocabulary, skew } => &mut ZipfText { vocabulary: *vocabulary, skew: skew.fraction },
            InputKind::Measurements { stations } => &mut Measurements::new(*stations as usize),
            InputKind::Log => &mut Log,
            InputKind::Ratings { users, skew } => &mut Ratings::new(*users, skew.fraction),
            InputKind::Edges { vertices, skew } => &mut Edges { vertices: *vertices, skew: skew.fraction },
        };
        let mut out = Output::open(None)?;
        generate::write_records(generator, size, self.seed, &mut out)?;
        out.finish()?;
        Ok(Status::Success)
    }
}

fn parse_fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|fraction| (0.0..=1.0).contains(fraction)).ok_or("expected a number from 0 to 1")
}
