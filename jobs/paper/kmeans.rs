//! K-means as defined by the PUMA benchmarks, which is not Lloyd's algorithm. A cluster's next centroid is its
//! representative: the member whose similarity to the old centroid is closest to the cluster's mean.
//!
//! An iteration is two jobs. [`AssignClusters`] logs each movie's cluster, similarity and offset, and selects the
//! representatives from that log. [`FetchCentroids`] then parses only their lines.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::ops::ControlFlow;

use bstr::ByteSlice;
use forseti::input::Records;
use forseti::scan::ratings;
use forseti::{Batch, Engine, Error, Input, Job, Result, Worker};
use parking_lot::Mutex;
use tempfile::SpooledTempFile;

use super::centroids::{Centroid, CentroidIndex, NearestCentroid};
use super::lines::for_each_nonblank_line;

/// Iteration stops when the mean absolute change of the centroids' similarities is below this.
const CONVERGENCE_THRESHOLD: f64 = 0.01;

/// Runs at most `max_iterations` iterations from `centroids`, and returns the final centroids in the same order.
pub fn run_kmeans(
    engine: &Engine,
    input: &Input,
    mut centroids: Vec<Centroid>,
    max_iterations: u32,
) -> Result<Vec<Centroid>> {
    let copy = if input.is_repeatable() { None } else { Some(spool_input(engine, input)?) };
    let open_input = || -> Result<Input> {
        let Some(mut file) = copy.as_ref() else { return Ok(input.clone()) };
        file.rewind()?;
        Ok(Input::reader("the copy of the input", file.try_clone()?).max_record(u64::MAX))
    };
    for _ in 0..max_iterations {
        let assign = AssignClusters { centroids: CentroidIndex::new(&centroids), cluster_count: centroids.len() };
        let representatives = engine.run(&assign, &open_input()?)?;
        let mut change = 0.0;
        for (cluster, mut next) in engine.run(&FetchCentroids(representatives), &open_input()?)? {
            next.similarity = assign.centroids.find_nearest(&next.ratings).similarity.to_f64();
            change += (next.similarity - centroids[cluster].similarity).abs();
            centroids[cluster] = next;
        }
        if change / (centroids.len() as f64) < CONVERGENCE_THRESHOLD {
            break;
        }
    }
    Ok(centroids)
}

/// Copies a one-shot input to a temporary file. Lines are validated during the copy, so that an error names the
/// original source.
fn spool_input(engine: &Engine, input: &Input) -> Result<File> {
    let temp_directory = engine.get_worker(0).temp_dir;
    let mut file = tempfile::tempfile_in(temp_directory).map_err(wrap_temp_file_error)?;
    engine.stream(
        input,
        |_| Ok(Records::Lines.into()),
        |_| Vec::new(),
        |movie_ratings, batch| {
            for_each_nonblank_line(batch, |_, line| ratings::parse_line(line, movie_ratings).map(drop))?;
            Ok([batch.bytes(), b"\n"].concat())
        },
        |lines| file.write_all(&lines).map(ControlFlow::Continue).map_err(wrap_temp_file_error),
    )?;
    Ok(file)
}

fn wrap_temp_file_error(error: io::Error) -> Error {
    Error::from(io::Error::other(format!("cannot use a temporary file: {error}")))
        .with_hint("`temp_dir` selects another directory")
}

/// A movie and its cluster. The derived order breaks ties between equally close members.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
struct ClusterMember {
    movie: u64,
    file: u64,
    offset: u64,
    cluster: u64,
    /// In fixed point, so that a sum does not depend on its order.
    similarity: i64,
}

impl ClusterMember {
    fn write_to(self, out: &mut impl Write) -> io::Result<()> {
        let words = [self.movie, self.file, self.offset, self.cluster, self.similarity as u64];
        out.write_all(words.map(u64::to_ne_bytes).as_flattened())
    }

    fn read_from(reader: &mut impl Read) -> io::Result<ClusterMember> {
        let mut words = [[0; 8]; 5];
        reader.read_exact(words.as_flattened_mut())?;
        let [movie, file, offset, cluster, similarity] = words.map(u64::from_ne_bytes);
        Ok(ClusterMember { movie, file, offset, cluster, similarity: similarity as i64 })
    }
}

/// Finds the representative of each non-empty cluster.
struct AssignClusters {
    centroids: CentroidIndex,
    cluster_count: usize,
}

/// The members that one worker has assigned.
struct AssignmentLog {
    members: BufWriter<SpooledTempFile>,
    totals: Vec<ClusterTotal>,
}

/// The size of a cluster and the sum of its members' similarities.
#[derive(Clone, Copy, Default)]
struct ClusterTotal {
    member_count: u64,
    similarity_sum: i128,
}

/// For each cluster, the smallest distance from the mean so far, and the member that has it.
type ClosestMembers = Vec<Option<(u128, ClusterMember)>>;

impl Job for AssignClusters {
    type State = AssignmentLog;
    type Output = Vec<ClusterMember>;

    fn start(&self, worker: &Worker<'_>) -> AssignmentLog {
        // A growing buffer's capacity can be twice its length.
        let members = tempfile::spooled_tempfile_in(worker.memory / 2, worker.temp_dir);
        AssignmentLog { members: BufWriter::new(members), totals: vec![ClusterTotal::default(); self.cluster_count] }
    }

    fn process(&self, log: &mut AssignmentLog, batch: &Batch<'_>) -> Result<()> {
        let mut movie_ratings = Vec::new();
        for_each_nonblank_line(batch, |line_offset, line| {
            let movie = ratings::parse_line(line, &mut movie_ratings)?;
            let NearestCentroid { cluster, similarity, .. } = self.centroids.find_nearest(&movie_ratings);
            let similarity = similarity.to_fixed_point();
            log.totals[cluster].member_count += 1;
            log.totals[cluster].similarity_sum += i128::from(similarity);
            let (file, offset) = (batch.file() as u64, batch.offset() + line_offset as u64);
            ClusterMember { movie, file, offset, cluster: cluster as u64, similarity }
                .write_to(&mut log.members)
                .map_err(wrap_temp_file_error)
        })
    }

    fn merge(&self, logs: Vec<AssignmentLog>) -> Result<Vec<ClusterMember>> {
        let mut totals = vec![ClusterTotal::default(); self.cluster_count];
        for (cluster, part) in logs.iter().flat_map(|log| log.totals.iter().enumerate()) {
            totals[cluster].member_count += part.member_count;
            totals[cluster].similarity_sum += part.similarity_sum;
        }
        let logs: Vec<_> = logs.into_iter().map(Mutex::new).collect();
        let search_log =
            |(): &mut (), index: usize| logs[index].lock().find_closest_members(&totals).map_err(wrap_temp_file_error);
        let closest = forseti::map_parts(logs.len(), usize::MAX, || (), search_log)?;
        let find_overall_closest =
            |cluster: usize| Some(closest.iter().filter_map(|closest| closest[cluster]).min()?.1);
        Ok((0..self.cluster_count).filter_map(find_overall_closest).collect())
    }

    fn emitted(&self, log: &AssignmentLog) -> u64 {
        log.count_members() * size_of::<ClusterMember>() as u64
    }
}

impl AssignmentLog {
    fn count_members(&self) -> u64 {
        self.totals.iter().map(|total| total.member_count).sum()
    }

    fn find_closest_members(&mut self, totals: &[ClusterTotal]) -> io::Result<ClosestMembers> {
        let member_count = self.count_members();
        self.members.flush()?;
        let mut members = BufReader::new(self.members.get_mut());
        members.rewind()?;
        let mut closest = vec![None; totals.len()];
        for _ in 0..member_count {
            let member = ClusterMember::read_from(&mut members)?;
            let total = totals[member.cluster as usize];
            // Scaled by `member_count`, so that no division rounds away a tie.
            let distance =
                (i128::from(member.similarity) * i128::from(total.member_count)).abs_diff(total.similarity_sum);
            let slot = &mut closest[member.cluster as usize];
            *slot =
                Some(slot.map_or((distance, member), |current: (u128, ClusterMember)| current.min((distance, member))));
        }
        Ok(closest)
    }
}

/// Parses the lines of the given members into the next centroids of their clusters.
struct FetchCentroids(Vec<ClusterMember>);

impl Job for FetchCentroids {
    type State = Vec<(usize, Centroid)>;
    type Output = Vec<(usize, Centroid)>;

    fn start(&self, _worker: &Worker<'_>) -> Self::State {
        Vec::new()
    }

    fn process(&self, centroids: &mut Self::State, batch: &Batch<'_>) -> Result<()> {
        for member in self.0.iter().filter(|member| member.file == batch.file() as u64) {
            let line_offset = member.offset.checked_sub(batch.offset());
            if let Some(line) = line_offset
                .and_then(|line_offset| batch.bytes().get(usize::try_from(line_offset).ok()?..)?.lines().next())
            {
                let mut ratings = Vec::new();
                let movie = ratings::parse_line(line, &mut ratings)?;
                centroids.push((member.cluster as usize, Centroid { similarity: 0.0, movie, ratings }));
            }
        }
        Ok(())
    }

    fn merge(&self, states: Vec<Self::State>) -> Result<Self::Output> {
        let mut centroids = states.concat();
        centroids.sort_by_key(|(cluster, _)| *cluster);
        Ok(centroids)
    }
}
