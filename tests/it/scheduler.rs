//! Live runs on the thread pool: rebalancing, nested and concurrent runs, and the scheduled merge.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::thread::{self, ThreadId};
use std::time::Duration;

use forseti::input::Records;
use forseti::query::{Dedup, Select, SelectOrder};
use forseti::schedule::{Speed, Trace, policy};
use forseti::{Batch, CancelToken, Engine, Error, ErrorKind, Input, Job, Result, Worker, map_parts};
use rayon::prelude::*;

/// A job that calls `on_line` for each line and `on_merge` with each worker's memory budget.
struct CallbackJob<L, M> {
    on_line: L,
    on_merge: M,
}

impl<T: Send, L: Fn() + Sync, M: Fn(Vec<usize>) -> Result<T> + Sync> Job for CallbackJob<L, M> {
    type State = usize;
    type Output = T;

    fn start(&self, worker: &Worker<'_>) -> usize {
        worker.memory
    }

    fn process(&self, _: &mut usize, batch: &Batch<'_>) -> Result<()> {
        batch.bytes().iter().filter(|&&byte| byte == b'\n').for_each(|_| (self.on_line)());
        Ok(())
    }

    fn merge(&self, states: Vec<usize>) -> Result<T> {
        (self.on_merge)(states)
    }
}

/// Returns an engine on which each line of [`create_input`] is one grain.
fn build_engine(worker_count: usize) -> Engine {
    Engine::builder().workers(worker_count).grain(2).memory(6000).build().unwrap()
}

fn create_input(line_count: usize) -> Input {
    Input::bytes("input", "a\n".repeat(line_count))
}

fn record_traces(engine: &Engine) -> (Engine, Arc<Mutex<Vec<Trace>>>) {
    let traces = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&traces);
    (engine.with_observer(move |trace| sink.lock().unwrap().push(trace)), traces)
}

fn sleep_briefly() {
    thread::sleep(Duration::from_micros(500));
}

/// Runs 200 lines and then 200 merge parts of equal cost on workers of speeds 1 and 9.
fn trace_unequal_run(policy_name: &str) -> Trace {
    let speeds = [1.0, 9.0].map(|speed| Speed::steady(speed).unwrap());
    let engine = Engine::builder().speeds(speeds).grain(2).policy(policy::parse(policy_name).unwrap()).build().unwrap();
    let (engine, traces) = record_traces(&engine);
    let on_merge =
        |_| map_parts(200, usize::MAX, || (), |(), _| Ok((0..200_000_u64).map(std::hint::black_box).sum::<u64>()));
    engine.run(&CallbackJob { on_line: sleep_briefly, on_merge }, &create_input(200)).unwrap();
    traces.lock().unwrap().pop().unwrap()
}

#[test]
fn live_run_moves_work_from_the_slow_worker_to_the_fast_one() {
    let trace = trace_unequal_run("forseti");
    // The ideal shares are 20 and 180.
    let grain_counts: Vec<_> = trace.workers.iter().map(|worker| worker.count_grains()).collect();
    assert!(grain_counts[0] < 70 && grain_counts[0] + grain_counts[1] == 200, "{grain_counts:?}");
    assert!(trace.rounds > 0 && trace.cuts.iter().any(|cut| cut.worker == 0), "{trace:?}");
}

#[test]
fn static_policy_never_moves_work_but_its_merge_is_rebalanced() {
    let trace = trace_unequal_run("static");
    assert!(trace.workers.iter().all(|worker| worker.count_grains() == 100) && trace.cuts.is_empty(), "{trace:?}");
    let count_parts =
        |worker: usize| trace.workers[worker].merge_segments.iter().flat_map(|s| s.grains.clone()).count();
    assert!(count_parts(0) < 70 && count_parts(0) + count_parts(1) == 200, "{trace:?}");
    for segment in trace.workers.iter().flat_map(|worker| &worker.merge_segments) {
        assert!(trace.map_time <= segment.time.start && segment.time.end <= trace.map_time + trace.merge_time);
    }
}

#[test]
fn map_parts_returns_results_in_order_or_the_lowest_error() {
    for engine in [build_engine(4), Engine::builder().inline().build().unwrap()] {
        let doubled = engine.install(|| map_parts(1000, usize::MAX, || (), |(), part| Ok(2 * part))).unwrap();
        assert!(doubled.into_iter().eq((0..2000).step_by(2)));
        let fail = |(): &mut (), part| if part % 300 == 299 { Err(Error::setting(format!("{part}"))) } else { Ok(()) };
        let error = engine.install(|| map_parts(1000, usize::MAX, || (), fail)).unwrap_err();
        assert_eq!(error.to_string(), "299");
    }
}

#[test]
fn map_parts_respects_max_workers_and_nests_on_the_same_engine() {
    let process = |(): &mut (), _| {
        sleep_briefly();
        Ok((thread::current().id(), forseti::get_current_worker_count()))
    };
    let results = build_engine(7).install(|| map_parts(40, 2, || (), process)).unwrap();
    assert!(results.iter().all(|&(_, worker_count)| worker_count == 7));
    assert!(HashSet::<_>::from_iter(results).len() <= 2);
}

#[test]
fn cancellation_stops_map_parts() {
    let (token, call_count) = (CancelToken::new(), AtomicUsize::new(0));
    let engine = build_engine(2).with_cancel(&token).with_cancel(&CancelToken::new());
    let process = |(): &mut (), _| {
        token.cancel();
        Ok(call_count.fetch_add(1, Relaxed))
    };
    let error = engine.install(|| map_parts(1000, usize::MAX, || (), process)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    assert!(call_count.into_inner() <= 2);
}

/// Records the worker count of the current engine at each write.
#[derive(Default)]
struct WorkerCountRecorder(Vec<usize>);

impl std::io::Write for WorkerCountRecorder {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.push(forseti::get_current_worker_count());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn sorted_and_spilled_rows_are_formatted_on_the_given_engine() {
    let worker_count = forseti::get_current_worker_count() + 1;
    let engine = Engine::builder().workers(worker_count).memory(1 << 20).build().unwrap();
    let input = Input::bytes("numbers", (0..200_000).map(|number| format!("{number}\n")).collect::<String>());
    let mut recorders = [WorkerCountRecorder::default(), WorkerCountRecorder::default()];

    let order = SelectOrder { field: "1".parse().unwrap(), is_ascending: true, limit: None };
    let select = Select::sorted(Vec::new(), order, Default::default()).unwrap();
    select.run(&engine, &input, Default::default(), &mut recorders[0]).unwrap();
    Dedup::new(Vec::new(), Default::default()).unwrap().run(&engine, &input, &mut recorders[1]).unwrap();
    assert_eq!(recorders.map(|recorder| recorder.0.last().copied()), [Some(worker_count); 2]);
}

#[test]
fn install_reports_a_trace_only_if_it_ran_parts() {
    let (engine, traces) = record_traces(&build_engine(2));
    engine.install(|| Ok(())).unwrap();
    engine.install(|| map_parts(5, usize::MAX, || (), |(), _| Ok(()))).unwrap();
    let traces = traces.lock().unwrap();
    let segments = traces[0].workers.iter().flat_map(|worker| &worker.merge_segments);
    assert_eq!((traces.len(), segments.flat_map(|segment| segment.grains.clone()).count()), (1, 5));
}

#[test]
fn files_slices_and_rayon_calls_in_a_merge_share_one_set_of_threads() {
    let (engine, barrier) = (build_engine(3), Barrier::new(3));
    // Each call returns only if three threads are in it at the same time.
    let wait_for_all = || {
        barrier.wait();
        thread::current().id()
    };
    let on_merge = |_| Ok((0..3).into_par_iter().with_max_len(1).map(|_| wait_for_all()).collect());
    let pool_threads: HashSet<ThreadId> =
        engine.run(&CallbackJob { on_line: || (), on_merge }, &create_input(9)).unwrap();
    let mut threads = engine.map(0..3, |_| wait_for_all());
    threads.retain(|&id| id != thread::current().id());
    threads.extend(engine.map_lines(&create_input(50), |_| thread::current().id()).unwrap());
    assert!(pool_threads.len() == 3 && threads.iter().all(|id| pool_threads.contains(id)));
}

#[test]
fn nested_runs_start_no_threads_and_get_less_memory() {
    let (engine, threads, inner_budgets) = (build_engine(2), Mutex::new(HashSet::new()), Mutex::new(Vec::new()));
    let record_thread = || _ = threads.lock().unwrap().insert(thread::current().id());
    let on_line = || {
        let budgets = engine.run(&CallbackJob { on_line: record_thread, on_merge: Ok }, &create_input(20)).unwrap();
        inner_budgets.lock().unwrap().extend(budgets);
    };
    assert_eq!(engine.run(&CallbackJob { on_line, on_merge: Ok }, &create_input(20)).unwrap(), [3000, 3000]);
    assert!(threads.into_inner().unwrap().len() <= 2);
    let inner_budgets = inner_budgets.into_inner().unwrap();
    assert!(inner_budgets.len() == 40 && inner_budgets.iter().all(|bytes| [1000, 500].contains(bytes)));
}

#[test]
fn run_completes_while_another_run_blocks_every_thread() {
    let (engine, barrier) = (build_engine(2).with_policy(policy::parse("static").unwrap()), Barrier::new(3));
    let block = || _ = [barrier.wait(), barrier.wait()];
    thread::scope(|scope| {
        scope.spawn(|| engine.run(&CallbackJob { on_line: block, on_merge: Ok }, &create_input(2)).unwrap());
        barrier.wait();
        let line_count = AtomicUsize::new(0);
        let job = CallbackJob { on_line: || _ = line_count.fetch_add(1, Relaxed), on_merge: Ok };
        let outcome = engine.run(&job, &create_input(100));
        barrier.wait();
        assert!(outcome.is_ok() && line_count.into_inner() == 100);
    });
}

#[test]
fn run_that_waits_for_its_consumer_leaves_the_threads_to_other_calls() {
    let (engine, barrier) = (build_engine(3), Barrier::new(3));
    let (sender, receiver) = mpsc::channel();
    let consume = |()| {
        sender.send(engine.map(0..3, |_| barrier.wait().is_leader())).unwrap();
        Ok(ControlFlow::Break(()))
    };
    engine.stream(&create_input(10), |_| Ok(Records::Lines.into()), |_| (), |(), _| Ok(()), consume).unwrap();
    assert_eq!(receiver.recv().unwrap().into_iter().filter(|&is_leader| is_leader).count(), 1);
}

#[test]
fn panic_in_a_merge_part_resumes_on_the_caller_and_leaves_the_engine_usable() {
    let engine = build_engine(3);
    let run = |failing_part| {
        engine.install(|| map_parts(50, usize::MAX, || (), |(), part| Ok(assert!(part != failing_part))))
    };
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(40))).is_err());
    assert_eq!(run(50).unwrap().len(), 50);
}

#[test]
fn stack_size_applies_to_pool_threads() {
    let engine = Engine::builder().workers(1).stack_size(64 << 20).build().unwrap();
    assert_eq!(engine.install(|| Ok(fill_stack(128))).unwrap(), 128);
}

/// Recurses `depth` times with 64 KiB per frame, and returns `depth`.
fn fill_stack(depth: usize) -> usize {
    let frame = std::hint::black_box([1_u8; 64 << 10]);
    if depth == 0 { 0 } else { fill_stack(depth - 1) + usize::from(std::hint::black_box(&frame)[depth]) }
}

/// The global engine is created once per process, so this test runs itself in child processes.
#[test]
fn environment_variable_sets_the_global_worker_count() {
    const CHILD_VARIABLE: &str = "FORSETI_TEST_PRINT_WORKER_COUNT";
    if std::env::var_os(CHILD_VARIABLE).is_some() {
        return eprintln!("worker count: {}.", Engine::global().get_worker_count());
    }
    let default_count = format!("worker count: {}.", Engine::new().get_worker_count());
    let error = "invalid FORSETI_THREADS: expected a number, got \"many\"";
    for (value, expected) in [("5", "worker count: 5."), ("0", &default_count), ("many", error)] {
        let output = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["--nocapture", "environment_variable_sets_the_global_worker_count"])
            .envs([(CHILD_VARIABLE, "1"), ("FORSETI_THREADS", value)])
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.contains(expected), "{value}: {stderr}");
    }
}
