//! One row: the command, the library and their peers on one input.

use std::fmt;
use std::path::PathBuf;

use crate::candidate::{Candidate, FORSETI, Role, SELF};
use crate::dataset::Dataset;
use crate::error::Result;
use crate::output_check::OutputCheck;
use crate::settings::Settings;

pub struct Benchmark {
    pub name: String,
    pub dataset: Dataset,
    /// What the peers read, if they cannot read `dataset`.
    peer_dataset: Option<Dataset>,
    /// The forseti command comes first.
    pub candidates: Vec<Candidate>,
}

/// The paths of a row's inputs, which are usually equal.
pub struct InputPaths {
    pub forseti: PathBuf,
    pub peers: PathBuf,
}

impl Benchmark {
    /// Creates a row that runs both the command and the library with `args`, which include `FILE`.
    pub fn new(name: impl Into<String>, dataset: Dataset, args: &[&str]) -> Benchmark {
        Benchmark::with_prefix(name, dataset, &[], args)
    }

    /// Like [`Benchmark::new`], with variables or a wrapper program in front of both commands.
    pub fn with_prefix(name: impl Into<String>, dataset: Dataset, prefix: &[&str], args: &[&str]) -> Benchmark {
        let (command, library) = ([prefix, &[FORSETI], args].concat(), [prefix, &[SELF, "--library"], args].concat());
        let check = match args {
            _ if args.contains(&"--unordered") => OutputCheck::UnorderedLines,
            // The order of the rows in a partial state varies from run to run.
            _ if args.contains(&"--format=partial") => OutputCheck::Skip,
            _ => OutputCheck::Exact,
        };
        Benchmark { name: name.into(), dataset, peer_dataset: None, candidates: Vec::new() }
            .with_candidate("forseti", Role::Command, OutputCheck::Skip, &command)
            .with_candidate("library", Role::Library, check, &library)
    }

    /// Adds a peer, timed from start to exit. For a pipeline, use `["sh", "-c", SCRIPT, FILE]` and `"$0"`.
    pub fn with_peer(self, name: &str, check: OutputCheck, command: &[&str]) -> Benchmark {
        self.with_candidate(name, Role::Peer, check, command)
    }

    /// Adds a command that is timed for reference, and is not an alternative to forseti.
    pub fn with_reference(self, name: &str, check: OutputCheck, command: &[&str]) -> Benchmark {
        self.with_candidate(name, Role::Reference, check, command)
    }

    /// Adds ClickHouse, Polars and DuckDB, each running the query of `peers.py` that is named `query`.
    pub fn with_engines(self, query: &str, check: OutputCheck) -> Benchmark {
        let engines = ["ClickHouse", "Polars", "DuckDB"].into_iter();
        engines.fold(self, |benchmark, engine| benchmark.with_candidate(engine, Role::Engine, check, &[query]))
    }

    /// Gives the peers the same data in another format.
    pub fn with_peer_dataset(self, dataset: Dataset) -> Benchmark {
        Benchmark { peer_dataset: Some(dataset), ..self }
    }

    fn with_candidate(mut self, name: &str, role: Role, check: OutputCheck, command: &[&str]) -> Benchmark {
        let command = command.iter().copied().map(String::from).collect();
        self.candidates.push(Candidate { name: name.to_owned(), role, check, command });
        self
    }

    pub fn prepare_inputs(&self, settings: &Settings) -> Result<InputPaths> {
        let forseti = self.dataset.prepare(settings, settings.size)?;
        Ok(InputPaths { forseti, peers: self.peer_dataset.unwrap_or(self.dataset).prepare(settings, settings.size)? })
    }
}

impl fmt::Display for Benchmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.candidates[1..].iter().map(|candidate| candidate.name.as_str()).collect();
        write!(f, "{:<36} {}", self.name, names.join(", "))
    }
}
