//! The list of jobs. A job is a struct of arguments that implements [`JobArgs`], and a line in `jobs!`.

use clap::{ArgMatches, Args, FromArgMatches};

use super::{columns, count, dedup, freq, grep, merge, paper, pipe, select, stats, wordcount};
use crate::args::common::CommonArgs;
use crate::job::JobArgs;

/// A job's own arguments, followed by those that all jobs take.
#[derive(Debug)]
pub struct WithCommon<A> {
    job: A,
    common: CommonArgs,
}

// Options are added lazily, after the subcommand's summary is set. A derived implementation would overwrite the summary.
impl<A: Args> Args for WithCommon<A> {
    fn augment_args(job: clap::Command) -> clap::Command {
        let summary = job.get_about().cloned().unwrap_or_default();
        CommonArgs::augment_args(A::augment_args(job)).about(summary)
    }

    fn augment_args_for_update(job: clap::Command) -> clap::Command {
        Self::augment_args(job)
    }
}

impl<A: Args> FromArgMatches for WithCommon<A> {
    fn from_arg_matches(matches: &ArgMatches) -> clap::error::Result<Self> {
        Ok(WithCommon { job: A::from_arg_matches(matches)?, common: CommonArgs::from_arg_matches(matches)? })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> clap::error::Result<()> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

macro_rules! jobs {
    ($($(#[$help:meta])* $name:ident($args:ty),)*) => {
        /// The jobs.
        #[derive(Debug, clap::Subcommand)]
        #[command(defer = true)]
        pub enum JobCommand {
            $($(#[$help])* $name(WithCommon<$args>),)*
        }

        impl JobCommand {
            pub fn get_args(&self) -> (&dyn JobArgs, &CommonArgs) {
                match *self {
                    $(JobCommand::$name(ref args) => (&args.job, &args.common),)*
                }
            }
        }
    };
}

jobs! {
    /// Count each word
    #[command(after_help = "Example:\n  forseti wordcount -i --words letters --top 20 books/")]
    Wordcount(wordcount::WordCountArgs),
    /// Count each line, or each value of some fields
    #[command(after_help = "Example:\n  forseti freq --log -f status,method --match /api/ --top 10 logs/")]
    Freq(freq::FreqArgs),
    /// Summarise the numbers in some fields, for each group
    #[command(after_help = "Example:\n  forseti stats -g city -f temp -a count,mean,p99 a.csv b.csv")]
    Stats(stats::StatsArgs),
    /// Print some fields of each record, or the records that pass a filter
    #[command(after_help = "Example:\n  forseti select -f movieId,rating --where 'rating>=4.5' --format csv ratings.csv")]
    Select(select::SelectArgs),
    /// List the fields of a file, as -f takes them
    #[command(after_help = "Example:\n  forseti columns export.csv")]
    Columns(columns::ColumnsArgs),
    /// Print the first record with each key, in input order
    #[command(after_help = "Example:\n  forseti dedup -f .text corpus.jsonl")]
    Dedup(dedup::DedupArgs),
    /// Count lines, words and bytes
    #[command(after_help = "Example:\n  forseti count -l logs/")]
    Count(count::Args),
    /// Print the lines that match a pattern, in order
    #[command(after_help = "Example:\n  forseti grep -n 'time(d )?out' huge.log")]
    Grep(grep::Args),
    /// Run any filter in parallel, and join its outputs in order
    #[command(after_help = pipe::HELP)]
    Pipe(pipe::Args),
    /// Combine the partial states of shards, or sum tables of counts
    #[command(after_help = "Example:\n  forseti merge --top 100 monday.tsv tuesday.tsv")]
    Merge(merge::MergeArgs),
    /// Print the mean length of a word
    #[command(after_help = "Example:\n  forseti wordmean books/")]
    Wordmean(paper::WordMeanArgs),
    /// List the frequent words of each file
    #[command(after_help = "Example:\n  forseti termvector --min-count 50 books/")]
    Termvector(paper::TermVectorArgs),
    /// Count each rating in lines of movie:user_rating,...
    #[command(after_help = "Example:\n  forseti generate ratings --size 100M | forseti histogram-ratings")]
    HistogramRatings(paper::HistogramArgs),
    /// Assign each movie to its most similar centroid
    #[command(after_help = "Example:\n  forseti classification --centroids centroids.txt ratings.txt")]
    Classification(paper::ClassificationArgs),
    /// Cluster movies by PUMA's k-means, which is not Lloyd's
    #[command(after_help = "A centroid is its cluster's most typical member, and not a mean.\n\n\
        Example:\n  forseti kmeans --centroids first.txt ratings.txt > centroids.txt")]
    Kmeans(paper::KMeansArgs),
    /// List each vertex's neighbours, from source,target lines
    #[command(after_help = "Example:\n  forseti adjacency-list edges.txt")]
    AdjacencyList(paper::AdjacencyArgs),
}
