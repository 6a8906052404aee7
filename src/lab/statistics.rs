//! Summary statistics and 95% confidence intervals of repeated runs.

use serde::Serialize;

/// The values of one metric over several runs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct SampleStats {
    pub(super) median: f64,
    pub(super) mean: f64,
    pub(super) min: f64,
    pub(super) max: f64,
    /// The confidence interval of `mean`. A single sample has none.
    pub(super) interval: Option<ConfidenceInterval>,
    /// In run order.
    pub(super) samples: Vec<f64>,
}

/// A two-sided 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(super) struct ConfidenceInterval {
    pub(super) low: f64,
    pub(super) high: f64,
}

/// The geometric mean of the run-by-run ratios of two metrics.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(super) struct PairedRatio {
    pub(super) mean: f64,
    pub(super) interval: ConfidenceInterval,
}

impl SampleStats {
    /// # Panics
    /// If `samples` is empty.
    pub(super) fn new(samples: impl IntoIterator<Item = f64>) -> SampleStats {
        let samples = Vec::from_iter(samples);
        let mut sorted = samples.clone();
        sorted.sort_by(f64::total_cmp);
        let (count, last) = (samples.len() as f64, samples.len() - 1);
        let mean = samples.iter().sum::<f64>() / count;
        let interval = (last > 0).then(|| {
            let variance = samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / (count - 1.0);
            let margin = get_t_quantile(last) * (variance / count).sqrt();
            ConfidenceInterval { low: mean - margin, high: mean + margin }
        });
        let median = sorted[last / 2].midpoint(sorted[last.div_ceil(2)]);
        SampleStats { median, mean, min: sorted[0], max: sorted[last], interval, samples }
    }

    /// The mean of the samples' logarithms, which orders metrics as their paired ratios do.
    pub(super) fn get_log_mean(&self) -> f64 {
        self.samples.iter().map(|sample| sample.ln()).sum::<f64>() / self.samples.len() as f64
    }

    /// Divides each sample by the `baseline` sample of the same run. Pairing cancels whatever the two runs had in
    /// common, such as a random walk or a busy period of the machine. Returns `None` for a single run.
    pub(super) fn divide_paired(&self, baseline: &SampleStats) -> Option<PairedRatio> {
        let pairs = self.samples.iter().zip(&baseline.samples);
        let log_ratios = SampleStats::new(pairs.map(|(sample, baseline)| (sample / baseline).ln()));
        let ConfidenceInterval { low, high } = log_ratios.interval?;
        Some(PairedRatio {
            mean: log_ratios.mean.exp(),
            interval: ConfidenceInterval { low: low.exp(), high: high.exp() },
        })
    }
}

/// The 97.5% quantile of Student's t distribution, to three decimals.
fn get_t_quantile(degrees_of_freedom: usize) -> f64 {
    /// The Cornish-Fisher expansion in powers of `1 / degrees_of_freedom`, highest power first.
    const COEFFICIENTS: [f64; 5] = [1.589_5, 2.555_8, 2.822_5, 2.372_3, 1.959_96];
    match degrees_of_freedom {
        1 => 12.706,
        2 => 4.303,
        3 => 3.182,
        _ => COEFFICIENTS.iter().fold(0.0, |sum, coefficient| sum / degrees_of_freedom as f64 + coefficient),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stats_of_even_sample_count_keep_run_order() {
        let stats = SampleStats::new([9.0, 1.0, 2.0, 4.0]);
        assert_eq!([stats.median, stats.mean, stats.min, stats.max], [3.0, 4.0, 1.0, 9.0]);
        assert_eq!(stats.samples, [9.0, 1.0, 2.0, 4.0]);
        // The standard error is sqrt(38 / 3 / 4) = 1.7795.
        assert!((stats.interval.unwrap().high - (4.0 + 3.182 * 1.7795)).abs() < 1e-3);
    }

    #[test]
    fn t_quantile_matches_published_table() {
        for (degrees_of_freedom, expected) in [(4, 2.776), (5, 2.571), (9, 2.262), (19, 2.093), (120, 1.980)] {
            assert!((get_t_quantile(degrees_of_freedom) - expected).abs() < 1e-3, "{degrees_of_freedom}");
        }
    }

    #[test]
    fn interval_covers_true_ratio_in_95_percent_of_trials() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut sample = |scale: f64| {
            SampleStats::new((0..5).map(|_| scale * (0..6).map(|_| 0.1 * (rng.f64() - 0.5)).sum::<f64>().exp()))
        };
        let intervals = (0..4000).map(|_| sample(1.5).divide_paired(&sample(1.0)).unwrap().interval);
        let covered_count = intervals.filter(|interval| (interval.low..interval.high).contains(&1.5)).count();
        assert!((3740..3860).contains(&covered_count), "{covered_count}");
    }
}
