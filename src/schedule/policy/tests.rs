//! Each policy's rule, checked against shares that were calculated by hand.

use super::{list_names, parse};
use crate::schedule::round::{Load, Round};
use crate::schedule::time::Seconds;

fn create_load(rate: f64, unclaimed: u64) -> Load {
    Load { rate, mean_rate: rate, finished: 1000, claimed: 0, unclaimed, queued: 0, delay: 0.0, progress: None }
}

fn plan_loads(policy: &str, loads: &[Load], unassigned: u64, handover_cost: Seconds) -> Vec<u64> {
    let mut shares: Vec<_> = loads.iter().map(|load| load.unclaimed).collect();
    parse(policy).unwrap().plan(&Round { workers: loads, unassigned, grain: 1, handover_cost }, &mut shares);
    shares
}

/// Returns the shares of `policy` for workers with these rates and unclaimed counts.
fn plan_shares(policy: &str, workers: &[(f64, u64)], unassigned: u64, handover_cost: Seconds) -> Vec<u64> {
    let loads: Vec<_> = workers.iter().map(|&(rate, unclaimed)| create_load(rate, unclaimed)).collect();
    plan_loads(policy, &loads, unassigned, handover_cost)
}

#[test]
fn forseti_rebalances_all_workers_when_handovers_are_free() {
    assert_eq!(plan_shares("forseti", &[(1.0, 500), (1.0, 400), (3.0, 0)], 0, 0.0), [180, 180, 540]);
}

#[test]
fn forseti_gives_a_faster_recipient_its_whole_share_in_one_tail() {
    // tau = (900 + 3 * 10) / 5 = 186 s, so the recipient's share is 3 * 176, which is more than any donor has.
    assert_eq!(plan_shares("forseti", &[(1.0, 500), (1.0, 400), (3.0, 0)], 0, 10.0), [0, 400, 500]);
    // tau = (1000 + 2 * 10) / 4 = 255 s.
    assert_eq!(plan_shares("forseti", &[(1.0, 600), (1.0, 400), (2.0, 0)], 0, 10.0), [110, 400, 490]);
}

#[test]
fn forseti_balances_a_recipient_with_a_donor_that_is_as_fast() {
    assert_eq!(plan_shares("forseti", &[(1.0, 500), (1.0, 480), (1.0, 0)], 0, 10.0), [255, 480, 245]);
}

#[test]
fn forseti_divides_one_donor_among_all_recipients_by_rate() {
    // tau = (970 + 3 * 10) / 4 = 250 s.
    assert_eq!(plan_shares("forseti", &[(1.0, 970), (1.0, 0), (2.0, 0)], 0, 10.0), [250, 240, 480]);
}

#[test]
fn forseti_cuts_when_each_share_is_below_one_grain() {
    let workers = [[(1.0, 5)].as_slice(), &[(1.0, 0); 30]].concat();
    assert_eq!(plan_shares("forseti", &workers, 0, 0.01).into_iter().max(), Some(1));
}

#[test]
fn forseti_leaves_the_donor_its_share_after_a_rate_change() {
    let loads = [create_load(1.0, 500), Load { mean_rate: 4.0, ..create_load(1.0, 400) }, create_load(3.0, 0)];
    assert_eq!(plan_loads("forseti", &loads, 0, 10.0), [186, 400, 314]);
}

#[test]
fn forseti_reserves_a_tail_only_for_a_worker_that_would_need_several() {
    let plan_ahead = |slow_count: usize, handover_cost| {
        let loads = [vec![create_load(3.0, 300)], vec![create_load(1.0, 500); slow_count]].concat();
        let mut shares: Vec<_> = loads.iter().map(|load| load.unclaimed).collect();
        let round = Round { workers: &loads, unassigned: 0, grain: 1, handover_cost };
        parse("forseti").unwrap().plan_ahead(&round, &mut shares);
        shares
    };
    assert_eq!(plan_ahead(3, 10.0), [800, 500, 500, 0]);
    assert_eq!(plan_ahead(1, 10.0), [300, 500]);
    // Cheap handovers gain nothing from it, and 1,000 grains at rate 3 take less than four handovers of 90 s.
    assert_eq!(plan_ahead(3, 0.01), [300, 500, 500, 500]);
    assert_eq!(plan_ahead(3, 90.0), [300, 500, 500, 500]);
}

#[test]
fn forseti_clamps_an_outlier_rate_when_handovers_are_expensive() {
    let workers = [(100.0, 800), (79_900.0, 0)];
    assert_eq!(plan_shares("forseti", &workers, 0, 0.0), [1, 799]);
    // The recipient starts 7 s before the donor would end, and counts as six times as fast.
    assert_eq!(plan_shares("forseti", &workers, 0, 1.0), [200, 600]);
}

#[test]
fn forseti_does_not_cut_if_the_handover_outlasts_the_work() {
    assert_eq!(plan_shares("forseti", &[(1.0, 9), (5.0, 0)], 0, 10.0), [9, 0]);
}

const PAPER_POLICY: &str = "forseti:split=128,omega=0.05,sigma=0.9,epsilon=15s";

#[test]
fn thresholds_protect_early_and_late_workers_and_leave_splits_waiting() {
    let create_running = |progress, queued| Load { progress: Some(progress), queued, ..create_load(1.0, 100) };
    let loads = [create_running(0.01, 40), create_running(0.5, 0), create_running(0.95, 90), create_load(1.0, 0)];
    assert_eq!(plan_loads(PAPER_POLICY, &loads, 1000, 0.0), [67, 67, 100, 66]);
}

#[test]
fn thresholds_assign_one_split_when_tau_is_within_epsilon() {
    let loads = [Load { progress: Some(0.5), ..create_load(1.0, 20) }, create_load(1.0, 0)];
    assert_eq!(plan_loads(PAPER_POLICY, &loads, 1000, 0.0), [20, 128]);
}

#[test]
fn static_weights_divide_the_input_regardless_of_rates() {
    assert_eq!(plan_shares("static:weights=1/3/0.5", &[(9.0, 0); 3], 900, 0.0), [200, 600, 100]);
    assert_eq!(plan_shares("static", &[(1.0, 0), (9.0, 0), (9.0, 0)], 10, 0.0), [4, 3, 3]);
    for weights in ["", "1/0", "1/-2", "1//2", "nan", "inf"] {
        assert!(parse(&format!("static:weights={weights}")).is_err(), "{weights}");
    }
}

#[test]
fn factoring_divides_half_of_the_remainder_by_rate() {
    // Of 4,000 grains 2,000 are finished, so the second batch holds 1,000.
    assert_eq!(plan_shares("factoring", &[(1.0, 0), (3.0, 0)], 2000, 0.0), [250, 750]);
}

#[test]
fn one_to_one_divides_the_last_workers_grains_by_two_rates() {
    assert_eq!(plan_shares("one-to-one", &[(1.0, 400), (2.0, 500), (3.0, 0)], 0, 0.0), [100, 500, 300]);
}

#[test]
fn skewtune_assumes_the_stragglers_rate_for_every_worker() {
    // Worker 1 is free after 100 s. At the rate of worker 0, all three end after 200 s.
    assert_eq!(plan_shares("skewtune", &[(1.0, 500), (2.0, 200), (3.0, 0)], 0, 0.0), [200, 300, 200]);
    assert_eq!(plan_shares("skewtune", &[(1.0, 500), (3.0, 0)], 0, 251.0), [500, 0]);
}

#[test]
fn flexmap_scales_its_unit_by_rate_and_by_handover_cost() {
    assert_eq!(plan_shares("flexmap:unit=10", &[(1.0, 0), (3.0, 0), (50.0, 0), (2.0, 7)], 999, 0.0), [10, 30, 100, 7]);
    assert_eq!(plan_shares("flexmap:unit=10", &[(1.0, 0), (3.0, 0)], 999, 5.0), [45, 135]);
}

#[test]
fn icmr_assigns_half_of_the_remainder_by_rate_and_never_cuts() {
    assert_eq!(plan_shares("icmr:probe=10", &[(1.0, 0), (3.0, 0), (1.0, 900)], 800, 0.0), [100, 300, 900]);
}

#[test]
fn guided_segments_shrink() {
    assert_eq!(plan_shares("guided", &[(1.0, 0); 3], 100, 0.0), [34, 22, 15]);
}

#[test]
fn steal_half_ignores_rates() {
    assert_eq!(plan_shares("steal-half", &[(1.0, 400), (9.0, 500), (3.0, 0)], 0, 0.0), [400, 250, 250]);
}

#[test]
fn display_is_the_inverse_of_parse() {
    let with_settings =
        ["hadoop:split=4M", "one-to-one:split=1G", "skewtune:split=3", "flexmap:unit=1K", "icmr:probe=2M"];
    for text in list_names().chain(with_settings).chain(["static:weights=1/2.5", PAPER_POLICY]) {
        assert_eq!(parse(text).unwrap().to_string(), text);
    }
}

#[test]
fn parse_error_lists_the_valid_syntax() {
    let get_message = |text| parse(text).err().unwrap().to_string();
    assert!(get_message("nonsense").contains("forseti, static"));
    assert!(get_message("forseti:omeg=1").contains("omega=FRACTION"));
    assert!(get_message("chunks:size=0").contains("size=SIZE"));
    assert!(get_message("hadoop:speculate=true").contains("simulator"));
}
