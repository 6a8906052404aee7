//! `map_stream` and `map_iter`: order, back-pressure and early exits.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Barrier, mpsc};
use std::time::Duration;

use super::fixtures::{build_engine, list_engines};

#[test]
fn streams_are_consumed_in_order_until_the_consumer_fails() {
    for engine in list_engines() {
        for len in [0, 1, 1000] {
            let expected = (if len > 700 { Err(1400) } else { Ok(()) }, (0..len.min(700)).map(|n| n * 2).collect());
            let consume = |results: &mut Vec<usize>, n| if n == 1400 { Err(n) } else { Ok(results.push(n)) };

            let mut results = Vec::new();
            let outcome = engine.map_stream(0..len, |n| n * 2, |n| consume(&mut results, n));
            assert_eq!((outcome, results), expected, "{engine:?}");

            let mut results = Vec::new();
            let outcome = engine.try_map_iter(0..len, |n| n * 2, |n| consume(&mut results, n));
            assert_eq!((outcome, results), expected, "{engine:?}");
        }
    }
}

#[test]
fn map_stream_stays_within_its_window() {
    let max_mapped = AtomicUsize::new(0);
    let map = |n| {
        max_mapped.fetch_max(n, Relaxed);
        n
    };
    let consume = |n| if n < 300_000 { Ok(assert!(max_mapped.load(Relaxed) <= n + 2 * 65_536)) } else { Err(n) };
    assert_eq!(build_engine(2).map_stream(0..usize::MAX, map, consume), Err(300_000));
}

#[test]
fn map_iter_stays_within_its_window_on_an_endless_iterator() {
    let produced_count = AtomicUsize::new(0);
    let items = std::iter::repeat_with(|| produced_count.fetch_add(1, Relaxed));
    let consume = |n| if n < 30_000 { Ok(assert!(produced_count.load(Relaxed) <= n + 2 * 1024)) } else { Err(n) };
    assert_eq!(build_engine(2).try_map_iter(items, |n| n, consume), Err(30_000));
}

#[test]
fn map_iter_delivers_each_result_while_the_iterator_blocks() {
    for worker_count in [1, 3] {
        // Each item is the previous item's result.
        let (sender, receiver) = mpsc::channel();
        sender.send(0).unwrap();
        let items = std::iter::repeat_with(|| receiver.recv_timeout(Duration::from_secs(30)).unwrap()).take(50);
        build_engine(worker_count).map_iter(items, |n| n + 1, |n| sender.send(n).unwrap());
        assert_eq!(receiver.try_recv(), Ok(50));
    }
}

#[test]
fn map_iter_runs_on_every_worker_and_accepts_an_iterator_that_is_not_send() {
    let (barrier, offset, mut results) = (Barrier::new(3), Rc::new(10), Vec::new());
    let map = |n| {
        barrier.wait();
        n
    };
    build_engine(3).map_iter((0..3).map(move |n| n + *offset), map, |n| results.push(n));
    assert_eq!(results, [10, 11, 12]);
}

#[test]
fn map_iter_resumes_a_panic_of_any_stage() {
    for panicking_stage in ["iterator", "map", "consumer"] {
        let run_stage = |stage: &'static str, n| {
            if stage == panicking_stage && n == 500 { resume_unwind(Box::new(stage)) } else { n }
        };
        let items = (0_u64..).map(|n| run_stage("iterator", n));
        let call = || build_engine(2).map_iter(items, |n| run_stage("map", n), |n| _ = run_stage("consumer", n));
        assert_eq!(catch_unwind(AssertUnwindSafe(call)).unwrap_err().downcast_ref(), Some(&panicking_stage));
    }
}

#[test]
fn streams_nest_inside_calls_that_occupy_every_worker() {
    let (engine, barrier) = (build_engine(2), Barrier::new(2));
    let sums = engine.map(0..2, |_| {
        barrier.wait();
        let mut sum = 0;
        engine.map_iter(0..100, |n| n, |n| sum += n);
        engine.map_stream(0..100, |n| n, |n| Ok::<_, ()>(sum += n)).unwrap();
        barrier.wait();
        sum
    });
    assert_eq!(sums, [9900, 9900]);
}
