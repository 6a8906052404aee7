//! The centroids of `classification` and `kmeans`, and the search for the one nearest a movie.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;

use forseti::scan::ratings::{self, Rating};
use forseti::{Error, Result};

use super::similarity::Similarity;

/// The number of centroids that are compared with a movie at once, one per SIMD lane.
const LANE_COUNT: usize = 16;
/// The number of users that are looked up before their rows are read.
const LOOKUP_BATCH_SIZE: usize = 32;
/// An `f32` represents every integer below this exactly.
const F32_EXACT_LIMIT: f32 = (1 << 24) as f32;
/// Adds nothing to a sum, and its bit pattern differs from that of a rating of 0.
const MISSING_RATING: f32 = -0.0;
/// User IDs below this index an array. Larger ones go through a hash map.
const DIRECT_INDEX_LIMIT: u64 = 1 << 22;

/// The movie that represents a cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Centroid {
    /// Its similarity to the centroid that it replaced.
    pub similarity: f64,
    /// The movie's ID.
    pub movie: u64,
    /// The movie's ratings.
    pub ratings: Vec<Rating>,
}

impl Centroid {
    /// Parses a row of a centroid file: `slot similarity movie count ratings`.
    fn parse_row(line: &str) -> Result<Centroid> {
        let mut cells = line.split_ascii_whitespace();
        let mut parse_numbers = || -> Option<(u64, f64, u64, usize)> {
            let mut next_cell = || cells.next();
            Some((
                next_cell()?.parse().ok()?,
                next_cell()?.parse().ok()?,
                next_cell()?.parse().ok()?,
                next_cell()?.parse().ok()?,
            ))
        };
        let (_slot, similarity, movie, count) = parse_numbers().ok_or_else(|| {
            Error::input("expected a centroid: slot similarity movie count ratings, such as 0 0 7 2 10_5,11_3")
        })?;
        let mut parsed = Vec::new();
        ratings::for_each_rating(cells.collect::<Vec<&str>>().join(" ").as_bytes(), |rating| parsed.push(rating))?;
        if parsed.len() != count {
            return Err(Error::input(format_args!("count is {count}, but the row has {} ratings", parsed.len())));
        }
        Ok(Centroid { similarity, movie, ratings: parsed })
    }

    /// Parses a centroid file. Clusters are numbered by descending movie ID, and the slot column is ignored.
    pub fn parse_all(text: &str) -> Result<Vec<Centroid>> {
        let mut centroids = Vec::new();
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            centroids.push(Centroid::parse_row(line).map_err(|error| error.at_line(number))?);
        }
        if centroids.is_empty() {
            return Err(Error::input("the file has no centroids"));
        }
        centroids.sort_by_key(|centroid| Reverse(centroid.movie));
        Ok(centroids)
    }
}

/// Formats a row of a centroid file, without the slot column.
impl fmt::Display for Centroid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\t{}\t{}\t", self.similarity, self.movie, self.ratings.len())?;
        for (index, Rating { user, value }) in self.ratings.iter().enumerate() {
            write!(f, "{}{user}_{value}", if index == 0 { "" } else { "," })?;
        }
        Ok(())
    }
}

/// Centroids, indexed by user.
pub(super) struct CentroidIndex {
    /// Each centroid's ratings, sorted by user.
    sorted_ratings: Vec<Vec<Rating>>,
    groups: Vec<CentroidGroup>,
}

/// The cluster that a movie is assigned to.
#[derive(Clone, Copy, Default)]
pub(super) struct NearestCentroid {
    pub(super) cluster: usize,
    pub(super) similarity: Similarity,
    /// Whether the movie shares a rater with any centroid.
    pub(super) has_shared_rater: bool,
}

/// The ratings of up to [`LANE_COUNT`] centroids, a row for each user who rated any of them.
struct CentroidGroup {
    direct_rows: Vec<u32>,
    hashed_rows: HashMap<u64, u32>,
    /// Row 0 is for users who rated none of them. An absent rating is [`MISSING_RATING`].
    rows: Vec<LaneRatings>,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct LaneRatings([f32; LANE_COUNT]);

/// The three sums of [`Similarity`], for each lane.
#[derive(Default)]
struct LaneSums {
    dot: [f32; LANE_COUNT],
    movie_squares: [f32; LANE_COUNT],
    centroid_squares: [f32; LANE_COUNT],
    has_shared_rater: bool,
}

impl CentroidIndex {
    pub(super) fn new(centroids: &[Centroid]) -> CentroidIndex {
        let sort_by_user = |centroid: &Centroid| -> Vec<Rating> {
            let mut ratings = centroid.ratings.clone();
            ratings.sort_by_key(|rating| rating.user);
            ratings.dedup_by_key(|rating| rating.user);
            ratings
        };
        let sorted_ratings: Vec<Vec<Rating>> = centroids.iter().map(sort_by_user).collect();
        CentroidIndex { groups: sorted_ratings.chunks(LANE_COUNT).map(CentroidGroup::new).collect(), sorted_ratings }
    }

    /// Returns the most similar centroid. A tie goes to the lowest cluster index.
    pub(super) fn find_nearest(&self, movie: &[Rating]) -> NearestCentroid {
        let mut best = NearestCentroid::default();
        for (group_index, (group, centroids)) in
            self.groups.iter().zip(self.sorted_ratings.chunks(LANE_COUNT)).enumerate()
        {
            let sums = group.compute_sums(movie);
            best.has_shared_rater |= sums.has_shared_rater;
            for (lane, centroid) in centroids.iter().enumerate() {
                let similarity =
                    sums.get_exact_similarity(lane).unwrap_or_else(|| Similarity::compute(movie, centroid));
                let cluster = group_index * LANE_COUNT + lane;
                if cluster == 0 || similarity.compare(&best.similarity).is_gt() {
                    (best.cluster, best.similarity) = (cluster, similarity);
                }
            }
        }
        best
    }
}

impl CentroidGroup {
    fn new(centroids: &[Vec<Rating>]) -> CentroidGroup {
        const EMPTY_ROW: LaneRatings = LaneRatings([MISSING_RATING; LANE_COUNT]);
        let mut group = CentroidGroup { direct_rows: Vec::new(), hashed_rows: HashMap::new(), rows: vec![EMPTY_ROW] };
        for (lane, ratings) in centroids.iter().enumerate() {
            for &Rating { user, value } in ratings {
                let row = if user < DIRECT_INDEX_LIMIT {
                    group.direct_rows.resize(group.direct_rows.len().max(user as usize + 1), 0);
                    &mut group.direct_rows[user as usize]
                } else {
                    group.hashed_rows.entry(user).or_default()
                };
                if *row == 0 {
                    *row = group.rows.len() as u32;
                    group.rows.push(EMPTY_ROW);
                }
                group.rows[*row as usize].0[lane] = value as f32;
            }
        }
        group
    }

    fn find_row(&self, user: u64) -> usize {
        let row =
            if user < DIRECT_INDEX_LIMIT { self.direct_rows.get(user as usize) } else { self.hashed_rows.get(&user) };
        row.map_or(0, |row| *row as usize)
    }

    fn compute_sums(&self, movie: &[Rating]) -> LaneSums {
        let mut sums = LaneSums::default();
        for ratings in movie.chunks(LOOKUP_BATCH_SIZE) {
            // Looking the users up first lets their cache misses overlap.
            let mut rows = [&self.rows[0]; LOOKUP_BATCH_SIZE];
            for (slot, rating) in rows.iter_mut().zip(ratings) {
                let row = self.find_row(rating.user);
                sums.has_shared_rater |= row != 0;
                *slot = &self.rows[row];
            }
            for (row, rating) in rows.into_iter().zip(ratings) {
                sums.add(rating.value as f32, row);
            }
        }
        sums
    }
}

impl LaneSums {
    /// Branch-free, so that the compiler vectorizes the loop over the lanes.
    #[inline]
    fn add(&mut self, movie_rating: f32, LaneRatings(row): &LaneRatings) {
        for (lane, centroid_rating) in row.iter().enumerate() {
            let shared = u32::from(centroid_rating.to_bits() != MISSING_RATING.to_bits()).wrapping_neg();
            self.dot[lane] += movie_rating * centroid_rating;
            self.movie_squares[lane] += f32::from_bits((movie_rating * movie_rating).to_bits() & shared);
            self.centroid_squares[lane] += centroid_rating * centroid_rating;
        }
    }

    /// Returns the sums of `lane`, or `None` if they may have been rounded. No partial sum of `dot` exceeds both sums
    /// of squares, so only those are checked.
    fn get_exact_similarity(&self, lane: usize) -> Option<Similarity> {
        let (dot, movie_squares, centroid_squares) =
            (self.dot[lane], self.movie_squares[lane], self.centroid_squares[lane]);
        (movie_squares < F32_EXACT_LIMIT && centroid_squares < F32_EXACT_LIMIT).then(|| Similarity {
            dot: (dot as i32).into(),
            movie_squares: (movie_squares as u32).into(),
            centroid_squares: (centroid_squares as u32).into(),
        })
    }
}
