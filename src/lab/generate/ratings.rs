//! Movies with a Zipf-distributed number of ratings.

use fastrand::Rng;

use super::generator::{Generator, sample_zipf};

/// The maximum number of ratings of one movie.
const MAX_RATING_COUNT: u64 = 2047;

/// Lines of `movie:user_rating,...`, with movies numbered from 1 and ratings from 1 to 5.
#[derive(Clone, Copy, Debug)]
pub struct Ratings {
    user_count: u64,
    skew: f64,
    movie_count: u64,
}

impl Ratings {
    /// Ratings by users numbered from 1 to `user_count`. `skew` is the fraction of the output, at its start, whose movies have
    /// one rating each, and so cost the most per byte to assign.
    pub fn new(user_count: u64, skew: f64) -> Ratings {
        Ratings { user_count: user_count.max(1), skew, movie_count: 0 }
    }
}

impl Generator for Ratings {
    fn append_record(&mut self, rng: &mut Rng, progress: f64, out: &mut Vec<u8>) {
        let count = if progress < self.skew { 1 } else { sample_zipf(rng, MAX_RATING_COUNT.min(self.user_count)) };
        let quality = rng.u8(1..=3);
        let mut digits = itoa::Buffer::new();
        self.movie_count += 1;
        out.extend_from_slice(digits.format(self.movie_count).as_bytes());
        // One user from each of `count` equal ranges, so that no user rates a movie twice.
        let range_len = self.user_count / count;
        for index in 0..count {
            out.push(if index == 0 { b':' } else { b',' });
            out.extend_from_slice(digits.format(index * range_len + rng.u64(1..=range_len)).as_bytes());
            out.extend([b'_', b'0' + quality + rng.u8(..3)]);
        }
        out.push(b'\n');
    }
}
