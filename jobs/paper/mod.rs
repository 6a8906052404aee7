//! The benchmark jobs of the Forseti paper, other than word count.

mod adjacency_list;
mod centroids;
mod classification;
mod histogram_ratings;
mod kmeans;
mod lines;
mod similarity;
mod termvector;
mod wordmean;

pub use adjacency_list::{AdjacencyList, Graph};
pub use centroids::Centroid;
pub use classification::{Classification, Clusters};
pub use histogram_ratings::{HistogramRatings, RatingHistogram};
pub use kmeans::run_kmeans;
pub use termvector::{FrequentTerms, TermVector};
pub use wordmean::{WordLengths, WordMean};
