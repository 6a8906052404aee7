//! `fold` and `map` over items of uneven cost. Each figure is a candidate's time divided by the ideal time: the serial
//! time divided by the available cores.

use std::cell::RefCell;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use forseti::Engine;
use forseti::schedule::{Speed, policy};

use crate::timing::{measure_candidates, measure_seconds, print_header, print_row};

#[derive(Clone, Copy)]
enum Library {
    Serial,
    Forseti,
    Rayon { max_len: usize },
    Paralight,
    OrxParallel,
}

const CANDIDATES: [(&str, Library); 5] = [
    ("forseti", Library::Forseti),
    ("rayon", Library::Rayon { max_len: usize::MAX }),
    ("rayon max_len 1", Library::Rayon { max_len: 1 }),
    ("paralight", Library::Paralight),
    ("orx-parallel", Library::OrxParallel),
];

thread_local! {
    static PARALIGHT_POOL: RefCell<paralight::threads::ThreadPool> = {
        use paralight::prelude::*;
        let builder = ThreadPoolBuilder {
            num_threads: ThreadCount::AvailableParallelism,
            range_strategy: RangeStrategy::WorkStealing,
            cpu_pinning: CpuPinningPolicy::No,
        };
        RefCell::new(builder.build())
    };
}

/// A name, an item count, and the nanoseconds that the item at an index costs beyond its first step.
type Workload = (&'static str, usize, fn(usize) -> u32);

/// Generates the items of each selected workload. An item is its number of steps.
fn generate_workloads(is_selected: impl Fn(&str) -> bool) -> impl Iterator<Item = (&'static str, Vec<u32>)> {
    let workloads: [Workload; 8] = [
        ("tiny", 30_000_000, |_| 0),
        ("costly-end", 20_000, |index| if index >= 19_000 { 50_000 } else { 100 }),
        ("cluster", 1_000_000, |index| if (300_003..300_067).contains(&index) { 3_000_000 } else { 0 }),
        ("short-call", 5_000, |_| 0),
        ("uniform", 50_000, |_| 1_000),
        ("ramp", 10_000, |index| index as u32),
        ("1ms-call", 1_000, |_| 1_000),
        ("one-each", Engine::global().get_worker_count(), |_| 20_000_000),
    ];
    let step_nanos = measure_seconds(|| process_item(black_box(&1_000_000))) * 1e3;
    workloads.into_iter().filter(move |(name, ..)| is_selected(name)).map(move |(name, len, get_nanos)| {
        (name, (0..len).map(|index| (f64::from(get_nanos(index)) / step_nanos) as u32).collect())
    })
}

/// Computes a chain of `step_count + 1` dependent multiplications.
#[inline]
fn process_item(&step_count: &u32) -> u32 {
    let mix = |x: u32| (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d);
    (0..step_count).fold(mix(step_count), |x, step| mix(x ^ step))
}

fn compute_term(item: &u32) -> u64 {
    u64::from(process_item(item))
}

fn sum_items(library: Library, items: &[u32]) -> u64 {
    match library {
        Library::Serial => items.iter().map(compute_term).sum(),
        Library::Forseti => sum_on_engine(Engine::global(), items),
        Library::Rayon { max_len } => {
            use rayon::prelude::*;
            items.par_iter().with_max_len(max_len).map(compute_term).sum()
        }
        Library::Paralight => PARALIGHT_POOL.with_borrow_mut(|pool| {
            use paralight::prelude::*;
            items.par_iter().with_thread_pool(pool).map(compute_term).sum()
        }),
        Library::OrxParallel => {
            use orx_parallel::*;
            items.par().map(compute_term).sum()
        }
    }
}

fn sum_on_engine(engine: &Engine, items: &[u32]) -> u64 {
    engine.fold(items, || 0, |sum, item| sum + compute_term(item), |a, b| a + b)
}

fn map_items(library: Library, items: &[u32]) -> Vec<u32> {
    match library {
        Library::Serial => items.iter().map(process_item).collect(),
        Library::Forseti => forseti::map(items, process_item),
        Library::Rayon { max_len } => {
            use rayon::prelude::*;
            items.par_iter().with_max_len(max_len).map(process_item).collect()
        }
        Library::Paralight => PARALIGHT_POOL.with_borrow_mut(|pool| {
            use paralight::prelude::*;
            items.par_iter().map(process_item).with_thread_pool(pool).collect()
        }),
        Library::OrxParallel => {
            use orx_parallel::*;
            items.par().map(process_item).collect()
        }
    }
}

/// Times every candidate on each selected workload, with `spinner_count` busy threads on the last CPU.
pub fn run_peer_suite(suite: &str, spinner_count: usize, is_selected: &dyn Fn(&str) -> bool) {
    print_header(suite, &CANDIDATES.map(|(name, _)| name));
    for (name, items) in generate_workloads(is_selected) {
        compare_libraries(&format!("{name} fold"), spinner_count, |library| sum_items(library, &items));
        compare_libraries(&format!("{name} map"), spinner_count, |library| map_items(library, &items));
    }
}

fn compare_libraries<T: PartialEq>(row_name: &str, spinner_count: usize, call: impl Fn(Library) -> T) {
    let expected = call(Library::Serial);
    for (name, library) in CANDIDATES {
        assert!(call(library) == expected, "{row_name}: the result of {name} differs from the serial one");
    }
    let serial_seconds = (0..3).map(|_| measure_seconds(|| call(Library::Serial))).fold(f64::INFINITY, f64::min);
    let core_count = Engine::global().get_worker_count() as f64 - 1.0 + 1.0 / (spinner_count + 1) as f64;
    let is_finished = AtomicBool::new(false);
    let medians = std::thread::scope(|scope| {
        for _ in 0..spinner_count {
            scope.spawn(|| {
                let cpus = forseti::get_allowed_cpus();
                forseti::set_thread_affinity(&cpus[cpus.len() - 1..]);
                while !is_finished.load(Relaxed) {
                    black_box(());
                }
            });
        }
        let medians = measure_candidates(CANDIDATES.len(), |index| call(CANDIDATES[index].1));
        is_finished.store(true, Relaxed);
        medians
    });
    print_row(row_name, medians.iter().map(|seconds| seconds * core_count / serial_seconds));
}

/// Runs twelve workers at speeds 1 to 4. No peer's threads can be throttled, so rayon runs as a policy on these workers.
pub fn run_throttled_suite(is_selected: &dyn Fn(&str) -> bool) -> forseti::Result<()> {
    const POLICIES: [&str; 3] = ["forseti", "rayon", "static"];
    const SPEEDS: [f64; 12] = [1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 3.0, 3.0, 3.0, 4.0, 4.0, 4.0];
    const WORKLOADS: [&str; 4] = ["costly-end", "cluster", "uniform", "ramp"];

    let speeds: Vec<_> = SPEEDS.into_iter().map(Speed::steady).collect::<Result<_, _>>()?;
    let engine = Engine::builder().speeds(speeds).build()?;
    let engines = POLICIES.iter().map(|name| Ok(engine.with_policy(policy::parse(name)?)));
    let engines: Vec<_> = engines.collect::<forseti::Result<_>>()?;
    print_header("throttled", &POLICIES);
    for (name, items) in generate_workloads(|name| WORKLOADS.contains(&name) && is_selected(name)) {
        let expected = sum_items(Library::Serial, &items);
        let serial_seconds = measure_seconds(|| sum_items(Library::Serial, &items));
        let ideal_seconds = serial_seconds * engine.get_full_speed() / SPEEDS.iter().sum::<f64>();
        let medians = measure_candidates(engines.len(), |i| assert_eq!(sum_on_engine(&engines[i], &items), expected));
        print_row(name, medians.iter().map(|seconds| seconds / ideal_seconds));
    }
    Ok(())
}
