//! `classification`: assigns each movie to its most similar centroid.

use std::io::{BufWriter, Write};

use forseti::output::{RowWriter, Style};
use forseti::scan::ratings;
use forseti::table::{Counts, Keys, Merged};
use forseti::{Batch, Job, Result, Worker};

use super::centroids::{Centroid, CentroidIndex};
use super::lines::for_each_nonblank_line;

/// Assigns each line of `movie:user_rating,...` to a cluster, by the cosine over the users who rated both.
pub struct Classification {
    centroids: CentroidIndex,
}

/// One worker's assignments.
#[derive(Debug)]
pub struct ClassificationState {
    /// The number of input lines for each cluster and movie.
    table: Counts,
    unmatched_count: u64,
}

/// The output of [`Classification`].
#[derive(Debug)]
pub struct Clusters {
    table: Merged<u64>,
    /// The number of movies that share no rater with any centroid, and so were assigned to cluster 0.
    pub unmatched_count: u64,
}

impl Classification {
    /// Creates a job whose clusters are numbered in the order of `centroids`.
    pub fn new(centroids: &[Centroid]) -> Classification {
        Classification { centroids: CentroidIndex::new(centroids) }
    }
}

impl Job for Classification {
    type State = ClassificationState;
    type Output = Clusters;

    fn start(&self, worker: &Worker<'_>) -> ClassificationState {
        ClassificationState { table: Counts::new(worker), unmatched_count: 0 }
    }

    fn process(&self, state: &mut ClassificationState, batch: &Batch<'_>) -> Result<()> {
        let mut movie_ratings = Vec::new();
        let mut keys = Keys::default();
        for_each_nonblank_line(batch, |_, line| {
            let movie = ratings::parse_line(line, &mut movie_ratings)?;
            let nearest = self.centroids.find_nearest(&movie_ratings);
            state.unmatched_count += u64::from(!nearest.has_shared_rater);
            keys.push(&((nearest.cluster as u128) << 64 | u128::from(movie)).to_be_bytes()[4..]);
            Ok(())
        })?;
        state.table.count(keys.text(), keys.spans())
    }

    fn merge(&self, states: Vec<ClassificationState>) -> Result<Clusters> {
        let unmatched_count: u64 = states.iter().map(|state| state.unmatched_count).sum();
        let table = Counts::merge(states.into_iter().map(|state| state.table).collect())?;
        Ok(Clusters { table, unmatched_count })
    }

    fn emitted(&self, state: &ClassificationState) -> u64 {
        state.table.size()
    }
}

impl Clusters {
    /// Writes `cluster` and `movie` for each line of the input, by cluster and then movie.
    pub fn write(self, style: Style, out: &mut dyn Write) -> Result<()> {
        let writer = RowWriter::new(style, ["cluster", "movie"]);
        let mut out = BufWriter::with_capacity(64 << 10, out);
        let mut row = Vec::new();
        out.write_all(writer.header())?;
        self.table.for_each(|key, line_count| {
            let decode_integer = |bytes: &[u8]| bytes.iter().fold(0, |value, byte| value << 8 | u64::from(*byte));
            row.clear();
            writer
                .start_row(&mut row)
                .push_integer(decode_integer(&key[..4]))
                .push_integer(decode_integer(&key[4..]))
                .finish()?;
            Ok((0..*line_count).try_for_each(|_| out.write_all(&row))?)
        })?;
        Ok(out.flush()?)
    }
}
