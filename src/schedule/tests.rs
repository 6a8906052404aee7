//! The coordinator, driven step by step without threads.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::policy::parse;
use super::*;

/// Returns random shares: zero, unchanged, small, or more than exists.
struct RandomPolicy(Mutex<fastrand::Rng>);

impl Policy for RandomPolicy {
    fn plan(&self, _: &Round<'_>, shares: &mut [u64]) {
        let mut rng = self.0.lock();
        for share in shares {
            *share = [0, *share, rng.u64(..20), u64::MAX][rng.usize(..4)];
        }
    }

    fn plan_ahead(&self, round: &Round<'_>, shares: &mut [u64]) {
        self.plan(round, shares);
    }
}

impl fmt::Display for RandomPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("random")
    }
}

fn create_coordinator(policy: Arc<dyn Policy>, workers: usize) -> Coordinator {
    Coordinator::new(CoordinatorConfig {
        dispatch_mode: policy.get_dispatch_mode(),
        policy,
        workers,
        grain: 1,
        records_trace: true,
    })
}

/// Takes random steps until the run is finished, and returns the grains processed, sorted.
fn run_random_steps(
    policy: Arc<dyn Policy>,
    rng: &mut fastrand::Rng,
    input: &[std::ops::Range<u64>],
    stop: Option<u64>,
) -> Vec<u64> {
    let workers = rng.usize(1..6);
    let mut coordinator = create_coordinator(policy, workers);
    let slots = coordinator.get_slots();
    let mut leases = vec![None; workers];
    let mut unreleased = input.to_vec();
    let mut processed = Vec::new();
    for step in 0..100_000 {
        let (now, worker) = (f64::from(step), rng.usize(..workers));
        match (rng.u8(..8), stop) {
            _ if coordinator.is_finished() => {
                coordinator.take_trace(now);
                processed.sort();
                return processed;
            }
            (0, _) if unreleased.is_empty() => coordinator.close_input(),
            (0, _) => coordinator.release_grains(unreleased.swap_remove(rng.usize(..unreleased.len()))),
            (1, _) if coordinator.needs_rebalance() => coordinator.rebalance(now),
            (1, _) => coordinator.plan_ahead(now),
            (2, Some(limit)) if rng.u8(..8) == 0 => coordinator.stop_at(limit),
            _ => match leases[worker].and_then(|lease| slots[worker].claim_grains(lease, rng.u64(1..9))) {
                Some(claim) => {
                    let end = rng.u64(claim.start + 1..=claim.end);
                    coordinator.return_unstarted(worker, claim.end - end);
                    slots[worker].add_finished(end - claim.start);
                    processed.extend(claim.start..end);
                }
                None => leases[worker] = coordinator.install_next_segment(worker, now),
            },
        }
    }
    panic!("the run never ended");
}

fn list_policies(seed: u64) -> impl Iterator<Item = Arc<dyn Policy>> {
    let random: Arc<dyn Policy> = Arc::new(RandomPolicy(Mutex::new(fastrand::Rng::with_seed(seed))));
    let named = policy::list_names().chain([
        "chunks:size=7",
        "static:weights=1/3",
        "forseti:split=9,omega=0.05,sigma=0.9,epsilon=15s",
    ]);
    named
        .map(|name| parse(name).unwrap())
        .filter(|policy| policy.get_dispatch_mode() != DispatchMode::Rayon)
        .chain([random])
}

const HIGH_GRAIN: u64 = 1 << 50;

#[test]
fn every_policy_processes_every_grain_exactly_once() {
    for seed in 0..100 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let input = [0..rng.u64(..=90), 90..130, 200..201, HIGH_GRAIN..HIGH_GRAIN + rng.u64(..150)];
        for policy in list_policies(seed) {
            let expected: Vec<u64> = input.iter().cloned().flatten().collect();
            assert_eq!(run_random_steps(policy.clone(), &mut rng, &input, None), expected, "{policy}, seed {seed}");
        }
    }
}

#[test]
fn stop_processes_every_grain_below_the_limit() {
    for seed in 0..100 {
        let mut rng = fastrand::Rng::with_seed(seed);
        for policy in list_policies(seed) {
            let limit = rng.u64(..300);
            let processed = run_random_steps(policy.clone(), &mut rng, &[0..100, 100..180, 180..300], Some(limit));
            assert!(processed.iter().copied().take(limit as usize).eq(0..limit), "{policy}, seed {seed}");
            assert!(processed.is_sorted_by(|a, b| a < b), "{policy}, seed {seed}");
        }
    }
}

#[test]
fn round_gives_the_shares_of_the_papers_equations() {
    let mut coordinator = create_coordinator(parse("forseti").unwrap(), 3);
    let slots = coordinator.get_slots();
    coordinator.release_grains(0..1800);
    coordinator.rebalance(0.0);
    for (worker, rate) in [200, 400, 600].into_iter().enumerate() {
        let lease = coordinator.install_next_segment(worker, 0.0).unwrap();
        slots[worker].claim_grains(lease, rate).unwrap();
        slots[worker].add_finished(rate);
    }
    assert!(coordinator.install_next_segment(2, 1.0).is_none());
    coordinator.rebalance(1.0);
    // 600 grains are left at 1200 a second, so tau is half a second.
    assert_eq!([slots[0].count_unclaimed(), slots[1].count_unclaimed()], [100, 200]);
    let lease = coordinator.install_next_segment(2, 1.0).unwrap();
    assert_eq!(slots[2].claim_grains(lease, u64::MAX), Some(300..600));
}

#[test]
fn stalled_worker_loses_its_share() {
    let mut coordinator = create_coordinator(parse("forseti").unwrap(), 2);
    let slots = coordinator.get_slots();
    coordinator.release_grains(0..2000);
    coordinator.rebalance(0.0);
    for (worker, grains) in [1000, 990].into_iter().enumerate() {
        let lease = coordinator.install_next_segment(worker, 0.0).unwrap();
        slots[worker].claim_grains(lease, grains).unwrap();
        slots[worker].add_finished(grains);
    }
    assert!(coordinator.install_next_segment(0, 1.0).is_none());
    coordinator.sample_rates(1.0);
    coordinator.rebalance(1.1);
    assert_eq!(slots[1].count_unclaimed(), 0);
}

#[test]
fn segment_longer_than_32_bits_is_installed_in_parts() {
    let mut coordinator = create_coordinator(parse("static").unwrap(), 1);
    let slots = coordinator.get_slots();
    coordinator.release_grains(5..10_000_000_000);
    coordinator.close_input();
    coordinator.rebalance(0.0);
    let mut end = 5;
    while let Some(lease) = coordinator.install_next_segment(0, 0.0) {
        let claim = slots[0].claim_grains(lease, u64::MAX).unwrap();
        assert_eq!(claim.start, end);
        end = claim.end;
    }
    assert_eq!(end, 10_000_000_000);
    assert!(coordinator.is_finished());
}

#[test]
fn handover_time_is_excluded_from_the_rate() {
    let mut coordinator = create_coordinator(parse("forseti").unwrap(), 2);
    let slots = coordinator.get_slots();
    let process_grains = |worker: usize, lease, grain_count| {
        slots[worker].claim_grains(lease, grain_count).unwrap();
        slots[worker].add_finished(grain_count);
    };
    coordinator.release_grains(0..2000);
    coordinator.rebalance(0.0);
    let leases = [0, 1].map(|worker| coordinator.install_next_segment(worker, 0.0).unwrap());
    process_grains(0, leases[0], 1000);
    process_grains(1, leases[1], 250);
    coordinator.set_handover_cost(0.5);
    coordinator.rebalance(1.0);
    // Worker 0 starts after 0.5 s at 1000 grains per second, and both end after 1 s.
    let lease = coordinator.install_next_segment(0, 1.0).unwrap();
    assert_eq!([0, 1].map(|worker| slots[worker].count_unclaimed()), [500, 250]);
    process_grains(0, lease, 100);
    process_grains(1, leases[1], 250);
    coordinator.set_handover_cost(0.0);
    coordinator.rebalance(1.6);
    // Worker 0 still counts as 1000 grains per second, and worker 1 as 417.
    assert!((280..=285).contains(&slots[0].count_unclaimed()), "{}", slots[0].count_unclaimed());
}
