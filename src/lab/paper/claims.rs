//! Checks each published claim against the simulated means.

use super::experiments::{Experiment, HADOOP, ONE_TO_ONE, SKEWTUNE};
use crate::lab::display::format_seconds;
use crate::lab::report::TextTable;

/// A published percentage holds if the simulated one is within this distance.
const FRACTION_TOLERANCE: f64 = 0.1;
/// A lead is level if every value is within this fraction of the mean.
const LEVEL_TOLERANCE: f64 = 0.25;

/// A table of each claim, the simulated result, and whether the claim holds.
pub(super) fn check_claims(experiments: &[Experiment], icmr: &Experiment) -> TextTable {
    let mut table = TextTable::new(["published claim", "simulated", "holds"]);
    let mut add_claim = |claim: String, result: String, is_confirmed: bool| {
        table.push_row([claim, result, if is_confirmed { "yes" } else { "no" }.to_owned()]);
    };

    for series in experiments.chunk_by(|a, b| a.series == b.series) {
        let [hadoop, skewtune, one_to_one] = [HADOOP, SKEWTUNE, ONE_TO_ONE]
            .map(|baseline| series.iter().filter(|experiment| experiment.get_lead(baseline) > 0.0).count());
        let (name, count) = (series[0].series, series.len());
        let result = format!("in {hadoop} and {skewtune} of {count}");
        add_claim(format!("{name}: Forseti beats Hadoop and SkewTune"), result, hadoop.min(skewtune) == count);
        add_claim(
            format!("{name}: Forseti beats one-to-one"),
            format!("in {one_to_one} of {count}"),
            one_to_one == count,
        );

        for group in series.chunk_by(|a, b| a.job == b.job) {
            let mut check_leads = |claim: &str, baseline: usize, predicate: fn(&[f64]) -> bool| {
                let leads: Vec<_> = group.iter().map(|experiment| experiment.get_lead(baseline)).collect();
                let result = leads.iter().map(|lead| format!("{lead:.0} s")).collect::<Vec<_>>().join(", ");
                add_claim(format!("{name}: {claim}, {}", group[0].job), result, predicate(&leads));
            };
            match name {
                "size" => {
                    check_leads("the lead over Hadoop grows", HADOOP, is_growing);
                    check_leads("the lead over SkewTune stays level", SKEWTUNE, is_level);
                }
                "heterogeneity" => {
                    check_leads("the lead over Hadoop grows", HADOOP, is_growing);
                    check_leads("the lead over SkewTune grows", SKEWTUNE, is_growing);
                }
                "contention" => check_leads("SkewTune trails most at 5 jobs", SKEWTUNE, is_growing),
                _ => {}
            }
        }
    }

    let mut check_fraction = |claim: &str, published: f64, simulated: f64, detail: &str| {
        let result = format!("{:.0}%{detail}", simulated * 100.0);
        add_claim(claim.to_owned(), result, (simulated - published).abs() < FRACTION_TOLERANCE);
    };
    let find_max_lead = |baseline: usize, job: Option<&str>| {
        let selected = experiments.iter().filter(|experiment| job.is_none_or(|job| experiment.job == job));
        selected.map(|experiment| experiment.get_relative_lead(baseline)).fold(f64::MIN, f64::max)
    };
    check_fraction("up to 68% less time than Hadoop", 0.68, find_max_lead(HADOOP, None), "");
    check_fraction("up to 50% less time than SkewTune", 0.5, find_max_lead(SKEWTUNE, None), "");
    check_fraction("56% less time than Hadoop on a WordCount", 0.56, find_max_lead(HADOOP, Some("WordCount")), "");
    let [icmr_time, static_time, default_time] = [0, 1, 2].map(|index| format_seconds(icmr.times[index].1));
    let detail = format!(" ({icmr_time} against {static_time}; default forseti {default_time})");
    check_fraction("ICMR: about 19% less time than equal shares", 0.19, icmr.get_relative_lead(1), &detail);
    table
}

fn is_growing(leads: &[f64]) -> bool {
    leads.is_sorted_by(|a, b| a < b) && leads[leads.len() - 1] > 0.0
}

fn is_level(leads: &[f64]) -> bool {
    let mean = leads.iter().sum::<f64>() / leads.len() as f64;
    leads.iter().all(|lead| (lead - mean).abs() < LEVEL_TOLERANCE * mean)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lead_grows_in_seconds_although_its_fraction_shrinks() {
        let experiments = [(50.0, 100.0), (940.0, 1000.0)].map(|(own_time, other_time)| Experiment {
            series: "size",
            job: "WordCount",
            times: [own_time, other_time, other_time, other_time].map(|time| ("", time)).to_vec(),
            ..Experiment::default()
        });
        let table = check_claims(&experiments, &experiments[0]).align_columns();
        let claim = table.lines().find(|line| line.contains("Hadoop grows")).unwrap();
        assert!(claim.contains("50 s, 60 s") && claim.ends_with("yes"), "{claim}");
    }

    #[test]
    fn deficit_is_neither_growing_nor_level() {
        assert!(is_growing(&[10.0, 11.0, 30.0]) && !is_growing(&[10.0, 9.0, 30.0]) && !is_growing(&[-9.0, -1.0]));
        assert!(is_level(&[9.0, 11.0, 10.0]) && !is_level(&[5.0, 15.0]) && !is_level(&[-10.0, -10.0]));
    }
}
