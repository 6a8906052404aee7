//! The cosine of two movies over the users who rated both, kept as integers so that it compares exactly.

use std::cmp::Ordering;

use dashu_int::UBig;
use forseti::scan::ratings::Rating;

/// `dot / sqrt(movie_squares * centroid_squares)`, or 0 if the denominator is 0.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Similarity {
    pub(super) dot: i128,
    pub(super) movie_squares: u128,
    pub(super) centroid_squares: u128,
}

impl Similarity {
    /// Computes the similarity of `movie` to `centroid`, which must be sorted by user.
    pub(super) fn compute(movie: &[Rating], centroid: &[Rating]) -> Similarity {
        let mut sums = Similarity::default();
        for rating in movie {
            if let Ok(index) = centroid.binary_search_by_key(&rating.user, |other| other.user) {
                let (a, b) = (i128::from(rating.value), i128::from(centroid[index].value));
                sums.dot += a * b;
                sums.movie_squares += (a * a) as u128;
                sums.centroid_squares += (b * b) as u128;
            }
        }
        sums
    }

    pub(super) fn to_f64(self) -> f64 {
        if self.dot == 0 {
            0.0
        } else {
            self.dot as f64 / (self.movie_squares as f64 * self.centroid_squares as f64).sqrt()
        }
    }

    /// Returns the value in units of 2^-62. It is computed from the square, so that equal cosines round identically.
    pub(super) fn to_fixed_point(self) -> i64 {
        let dot = self.dot as f64;
        let square =
            if self.dot == 0 { 0.0 } else { dot * dot / (self.movie_squares as f64 * self.centroid_squares as f64) };
        (square.sqrt().copysign(dot) * (1_u64 << 62) as f64) as i64
    }

    /// Compares by cross-multiplying the squares.
    pub(super) fn compare(&self, other: &Similarity) -> Ordering {
        let list_factors = |a: &Similarity, b: &Similarity| {
            [a.dot.unsigned_abs(), a.dot.unsigned_abs(), b.movie_squares, b.centroid_squares]
        };
        match (self.dot.signum(), other.dot.signum()) {
            (1, 1) => compare_products(list_factors(self, other), list_factors(other, self)),
            (-1, -1) => compare_products(list_factors(other, self), list_factors(self, other)),
            (a, b) => a.cmp(&b),
        }
    }
}

fn compare_products(left: [u128; 4], right: [u128; 4]) -> Ordering {
    if left.iter().chain(&right).all(|factor| *factor < 1 << 32) {
        return left.iter().product::<u128>().cmp(&right.iter().product());
    }
    let multiply = |factors: [u128; 4]| factors.into_iter().map(UBig::from).product::<UBig>();
    multiply(left).cmp(&multiply(right))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compare_distinguishes_cosines_that_round_to_the_same_float() {
        let large = 1 << 90;
        let [almost_one, one] = [large + 1, large].map(|centroid_squares| Similarity {
            dot: large as i128,
            movie_squares: large,
            centroid_squares,
        });
        assert_eq!(almost_one.to_f64(), one.to_f64());
        assert_eq!(almost_one.compare(&one), Ordering::Less);
        assert_eq!(one.compare(&Similarity { dot: 6, movie_squares: 4, centroid_squares: 9 }), Ordering::Equal);
        let negated = |s: Similarity| Similarity { dot: -s.dot, ..s };
        assert_eq!(negated(almost_one).compare(&negated(one)), Ordering::Greater);
        assert_eq!(negated(one).compare(&Similarity::default()), Ordering::Less);
    }
}
