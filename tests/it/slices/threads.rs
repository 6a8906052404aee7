//! Which threads do the work: sharing, nesting, callbacks and affinity.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex};
use std::time::{Duration, Instant};

use forseti::schedule::Speed;
use forseti::{CancelToken, Engine, ErrorKind};
use rayon::prelude::*;

use super::fixtures::{build_engine, list_engines};

#[test]
fn blocked_item_does_not_keep_other_workers_from_starting() {
    let barrier = Barrier::new(4);
    let thread_ids = build_engine(4).map(0..4, |_| {
        barrier.wait();
        std::thread::current().id()
    });
    assert_eq!(HashSet::<_>::from_iter(thread_ids).len(), 4);
}

#[test]
fn calls_nest_overlap_and_use_rayon() {
    for engine in list_engines().into_iter().filter(|engine| engine.get_worker_count() == 2) {
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    let sum_below = |n: u64| engine.fold(0..n, || 0, |sum, m| sum + m, |a, b| a + b);
                    let sums = engine.map(0..20_u64, |n| sum_below(n) + (0..n).into_par_iter().sum::<u64>());
                    assert!(sums.into_iter().eq((0..20).map(|n: u64| n * n.saturating_sub(1))), "{engine:?}");
                });
            }
        });
    }
}

#[test]
fn idle_worker_joins_a_nested_call() {
    let (engine, barrier) = (build_engine(2), Barrier::new(2));
    let thread_ids = engine.map(&[2, 0], |&len| {
        barrier.wait();
        engine.map(0..len, |_| {
            barrier.wait();
            std::thread::current().id()
        })
    });
    assert_eq!(HashSet::<_>::from_iter(thread_ids.concat()).len(), 2);
}

#[test]
fn nested_call_that_starts_serially_is_shared_once_a_worker_is_idle() {
    let (engine, barrier, is_shared) = (build_engine(2), Barrier::new(2), AtomicBool::new(false));
    let deadline = Instant::now() + Duration::from_secs(30);
    let results = engine.map(&[true, false], |&is_caller| {
        barrier.wait();
        if !is_caller {
            // This worker is busy until the nested call has started.
            barrier.wait();
            return Vec::new();
        }
        let caller_id = std::thread::current().id();
        (0..10).for_each(|_| engine.for_each(0..1, |_| ()));
        engine.map(0..50_000, |index| {
            if index == 0 {
                barrier.wait();
            } else if std::thread::current().id() != caller_id {
                is_shared.store(true, Relaxed);
            } else if !is_shared.load(Relaxed) && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(1));
            }
            index
        })
    });
    assert!(is_shared.into_inner());
    assert!(results.concat().into_iter().eq(0..50_000));
}

#[test]
fn progress_and_trace_arrive_on_the_calling_thread() {
    let (caller_id, reports) = (std::thread::current().id(), Arc::new(Mutex::new(Vec::new())));
    let (progress_reports, trace_reports) = (reports.clone(), reports.clone());
    let engine = Engine::builder().speeds([1.0, 3.0].map(|speed| Speed::steady(speed).unwrap())).build().unwrap();
    engine
        .with_progress(move |progress| {
            progress_reports.lock().unwrap().push((std::thread::current().id(), progress.done))
        })
        .with_observer(move |trace| {
            let grain_count = trace.workers.iter().map(|worker| worker.count_grains()).sum();
            trace_reports.lock().unwrap().push((std::thread::current().id(), grain_count));
        })
        .for_each(0..50_000, |_| ());
    let reports = reports.lock().unwrap();
    assert!(reports.iter().all(|(thread_id, _)| *thread_id == caller_id));
    assert!(reports.ends_with(&[(caller_id, 50_000), (caller_id, 50_000)]));
}

#[test]
#[cfg(target_os = "linux")]
fn pinning_does_not_change_the_affinity_of_the_caller() {
    let read_affinity = || {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        status.lines().find(|line| line.starts_with("Cpus_allowed:")).unwrap().to_owned()
    };
    let expected = read_affinity();
    Engine::builder().pin(forseti::Pin::On).build().unwrap().for_each(0..100_000, |_| ());
    assert_eq!(read_affinity(), expected);
}

#[test]
fn inline_engine_runs_on_the_calling_thread_and_can_be_cancelled() {
    let (engine, token) = (Engine::builder().inline().grain(1).build().unwrap(), CancelToken::new());
    let (input, caller_id) = (forseti::Input::bytes("in", "a\n".repeat(1000)), std::thread::current().id());
    assert_eq!(engine.map_lines(&input, |_| std::thread::current().id()).unwrap(), [caller_id; 1000]);
    assert_eq!(engine.install(|| Ok(std::thread::current().id())).unwrap(), caller_id);
    let result = engine.with_cancel(&token).map_lines(&input, |_| token.cancel());
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
}
