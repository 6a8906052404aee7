//! The paper's jobs other than `wordcount`, which have few arguments of their own.

use std::io::Write;
use std::path::PathBuf;

use forseti::jobs::paper::{
    self, AdjacencyList, Centroid, Classification, Clusters, Graph, HistogramRatings, RatingHistogram,
};
use forseti::jobs::paper::{FrequentTerms, TermVector, WordLengths, WordMean};
use forseti::output::Style;
use forseti::{Error, Input, Result};

use crate::args::input::InputArgs;
use crate::args::output_format::FormatArgs;
use crate::args::values::get_single;
use crate::job::{JobArgs, Status};
use crate::output::Output;
use crate::session::Session;
use crate::side_file;

/// The arguments of a job that reads files and prints rows.
#[derive(Debug, clap::Args)]
struct PaperJobArgs {
    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    format: FormatArgs,
}

impl PaperJobArgs {
    /// Calls `run` on the input, and then `write` on its result, on the engine's workers.
    fn run<T: Send>(
        &self,
        session: &Session,
        out: &mut Output,
        run: impl FnOnce(&Input) -> Result<T>,
        write: impl FnOnce(T, Style, &mut dyn Write) -> Result<()> + Send,
    ) -> Result<Status> {
        let result = run(&self.input.open(session, out)?)?;
        self.format.write_rows(out, |style, out| session.engine.install(|| write(result, style, out)))?;
        Ok(Status::Success)
    }
}

#[derive(Debug, clap::Args)]
struct CentroidArgs {
    /// A row for each cluster: slot similarity movie count ratings, such as 0 0 7 2 10_5,11_3
    #[arg(long, value_name = "FILE", required = true)]
    centroids: Vec<PathBuf>,
}

impl CentroidArgs {
    fn read_centroids(&self, out: &Output) -> Result<Vec<Centroid>> {
        let path = get_single(&self.centroids, "--centroids")?.expect("clap requires the option");
        let text = side_file::read_text(path, out)?;
        Centroid::parse_all(&String::from_utf8_lossy(&text)).map_err(|error| error.in_file(path))
    }
}

#[derive(Debug, clap::Args)]
pub struct WordMeanArgs {
    #[command(flatten)]
    common: PaperJobArgs,
}

impl JobArgs for WordMeanArgs {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        self.common.run(session, out, |input| session.engine.run(&WordMean, input), WordLengths::write)
    }

    fn get_files(&self) -> &[PathBuf] {
        &self.common.input.files
    }
}

#[derive(Debug, clap::Args)]
pub struct TermVectorArgs {
    /// List the words that a file has at least N times
    #[arg(long, value_name = "N", default_value_t = 10)]
    min_count: u64,

    #[command(flatten)]
    common: PaperJobArgs,
}

impl JobArgs for TermVectorArgs {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        if self.common.input.reading.shard.is_some() && self.min_count > 1 {
            return Err(Error::setting("a shard sees only part of each count, so --shard needs --min-count 1"));
        }
        let run = |input: &Input| session.engine.run(&TermVector::new(input, self.min_count), input);
        self.common.run(session, out, run, FrequentTerms::write)
    }

    fn get_files(&self) -> &[PathBuf] {
        &self.common.input.files
    }
}

#[derive(Debug, clap::Args)]
pub struct HistogramArgs {
    #[command(flatten)]
    common: PaperJobArgs,
}

impl JobArgs for HistogramArgs {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        if self.common.input.reading.shard.is_some() {
            session.print_note("these rows have the count last, so swap the columns before giving them to merge");
        }
        self.common.run(session, out, |input| session.engine.run(&HistogramRatings, input), RatingHistogram::write)
    }

    fn get_files(&self) -> &[PathBuf] {
        &self.common.input.files
    }
}

#[derive(Debug, clap::Args)]
pub struct ClassificationArgs {
    #[command(flatten)]
    centroids: CentroidArgs,

    #[command(flatten)]
    common: PaperJobArgs,
}

impl JobArgs for ClassificationArgs {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        let centroids = self.centroids.read_centroids(out)?;
        let run = |input: &Input| -> Result<Clusters> {
            let clusters = session.engine.run(&Classification::new(&centroids), input)?;
            match clusters.unmatched_count {
                0 => {}
                1 => session.print_note("1 movie shares no rater with any centroid, and went to cluster 0"),
                count => session
                    .print_note(format_args!("{count} movies share no rater with any centroid, and went to cluster 0")),
            }
            Ok(clusters)
        };
        self.common.run(session, out, run, Clusters::write)
    }

    fn get_files(&self) -> &[PathBuf] {
        &self.common.input.files
    }
}

#[derive(Debug, clap::Args)]
pub struct KMeansArgs {
    #[command(flatten)]
    centroids: CentroidArgs,

    /// Stop after at most N iterations
    #[arg(long, value_name = "N", default_value_t = 20)]
    iterations: u32,

    #[command(flatten)]
    input: InputArgs,
}

impl JobArgs for KMeansArgs {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        if self.input.reading.shard.is_some() {
            return Err(Error::setting("kmeans does not support --shard: each iteration needs every movie"));
        }
        let (input, initial_centroids) = (self.input.open(session, out)?, self.centroids.read_centroids(out)?);
        for (slot, centroid) in
            paper::run_kmeans(&session.engine, &input, initial_centroids, self.iterations)?.iter().enumerate()
        {
            writeln!(out, "{slot}\t{centroid}")?;
        }
        Ok(Status::Success)
    }

    fn get_files(&self) -> &[PathBuf] {
        &self.input.files
    }
}

#[derive(Debug, clap::Args)]
pub struct AdjacencyArgs {
    #[command(flatten)]
    common: PaperJobArgs,
}

impl JobArgs for AdjacencyArgs {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        self.common.run(session, out, |input| session.engine.run(&AdjacencyList, input), Graph::write)
    }

    fn get_files(&self) -> &[PathBuf] {
        &self.common.input.files
    }
}
