//! Short runs with random policies, speeds, cancellations and panics, optionally beside spinning threads.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use fastrand::Rng;
use forseti::fields::{Field, Options};
use forseti::input::{Head, Layout, Shard};
use forseti::jobs::grep::{Grep, GrepOptions, PatternOptions};
use forseti::jobs::{Merge, Stats, WordCount};
use forseti::output::{Format, Style};
use forseti::query::{Aggregates, Dedup, Provenance, Select, SelectOrder, TableOptions};
use forseti::schedule::Speed;
use forseti::table::Selection;
use forseti::{Batch, CancelToken, Engine, ErrorKind, Input, Job, Result, Worker};

use crate::slices::fixtures::{DropCounter, create_counters, list_policies, load_counters};
use crate::support::{TestDirectory, gzip};

const TSV: Style = Style { format: Format::Tsv, terminal: false };

#[derive(Clone, Copy, Debug, PartialEq)]
enum InjectedFailure {
    None,
    Cancel,
    Panic,
}

impl InjectedFailure {
    fn inject(self, token: &CancelToken) {
        match self {
            InjectedFailure::None => {}
            InjectedFailure::Cancel => token.cancel(),
            InjectedFailure::Panic => resume_unwind(Box::new("injected")),
        }
    }

    /// Asserts that `run` ends as this failure allows, and returns any result. A cancellation may come too late.
    fn run_and_check_outcome<T>(self, run: impl FnOnce() -> Result<T>) -> Option<T> {
        match catch_unwind(AssertUnwindSafe(run)) {
            Ok(Ok(_)) if self == InjectedFailure::Panic => panic!("a panic was lost"),
            Ok(Ok(result)) => return Some(result),
            Ok(Err(error)) => assert_eq!((self, error.kind()), (InjectedFailure::Cancel, ErrorKind::Cancelled)),
            Err(payload) => assert_eq!(payload.downcast_ref(), Some(&"injected")),
        }
        None
    }
}

/// A job that injects a failure at an offset of the input.
struct FailingJob<J> {
    job: J,
    failure_offset: u64,
    failure: InjectedFailure,
    token: CancelToken,
}

impl<J: Job> FailingJob<J> {
    /// Runs `job` on an input of `input_size` bytes, and returns its output unless `failure` stopped it.
    fn run(
        engine: &Engine,
        rng: &mut Rng,
        failure: InjectedFailure,
        job: J,
        input: &Input,
        input_size: usize,
    ) -> Option<J::Output> {
        let job = FailingJob { job, failure_offset: rng.u64(..input_size as u64), failure, token: CancelToken::new() };
        failure.run_and_check_outcome(|| engine.with_cancel(&job.token).run(&job, input))
    }
}

impl<J: Job> Job for FailingJob<J> {
    type State = J::State;
    type Output = J::Output;

    fn layout(&self, head: &mut dyn Head) -> Result<Layout> {
        self.job.layout(head)
    }

    fn start(&self, worker: &Worker<'_>) -> Self::State {
        self.job.start(worker)
    }

    fn process(&self, state: &mut Self::State, batch: &Batch<'_>) -> Result<()> {
        if batch.offset() + batch.bytes().len() as u64 > self.failure_offset {
            self.failure.inject(&self.token);
        }
        self.job.process(state, batch)
    }

    fn merge(&self, states: Vec<Self::State>) -> Result<Self::Output> {
        self.job.merge(states)
    }
}

/// Collects the output of a job, and injects a failure once it exceeds `failure_len` bytes.
struct FailingWriter {
    bytes: Vec<u8>,
    failure_len: usize,
    failure: InjectedFailure,
    token: CancelToken,
}

impl Write for FailingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() > self.failure_len {
            self.failure.inject(&self.token);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn generate_engine(rng: &mut Rng) -> Engine {
    let workers = rng.usize(1..7);
    let mut builder =
        Engine::builder().workers(workers).grain(rng.u64(1..300)).policy(rng.choice(list_policies()).unwrap());
    if rng.u8(..3) == 0 {
        builder = builder.speeds((0..workers).map(|_| Speed::steady(1.0 + rng.f64() * 3.0).unwrap()));
    }
    builder.build().unwrap()
}

/// A text of words, and the same as an input.
fn generate_input(rng: &mut Rng, directory: &TestDirectory) -> (Vec<u8>, Input) {
    let text: Vec<u8> = (0..rng.usize(1..3000)).map(|_| b"abc \n"[rng.usize(..5)]).chain(*b" end").collect();
    let input = create_input(rng, directory, &text);
    (text, input)
}

/// Returns `text` as bytes, a reader, a file or a gzipped file.
fn create_input(rng: &mut Rng, directory: &TestDirectory, text: &[u8]) -> Input {
    match rng.u8(..4) {
        0 => Input::bytes("in", text.to_vec()),
        1 => Input::reader("in", io::Cursor::new(text.to_vec())),
        2 => Input::paths([directory.write_file("in", text)]).unwrap(),
        _ => Input::paths([directory.write_file("in", gzip(text))]).unwrap(),
    }
}

/// Rows of a key and a number, and the same as lines of blank-separated fields. The first row passes the filter.
fn generate_rows(rng: &mut Rng) -> (Vec<(String, u32)>, String) {
    let mut rows = vec![("k".to_owned(), 99)];
    rows.extend((0..rng.usize(..300)).map(|_| (format!("k{}", rng.u8(..40)), rng.u32(..100))));
    let text = rows.iter().map(|(key, number)| format!("{key} {number}\n")).collect();
    (rows, text)
}

/// The options of `--where '2>=50'`.
fn build_filter_options() -> Options {
    let mut options = Options::default();
    options.steps.conditions.push("2>=50".parse().unwrap());
    options
}

fn count_words(engine: &Engine, rng: &mut Rng, failure: InjectedFailure) {
    let directory = TestDirectory::new();
    let (text, input) = generate_input(rng, &directory);
    let mut expected = BTreeMap::new();
    for word in text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()) {
        *expected.entry(word.to_vec()).or_insert(0) += 1;
    }
    if let Some(counts) = FailingJob::run(engine, rng, failure, WordCount::default(), &input, text.len()) {
        assert_eq!(BTreeMap::from_iter(counts.select(Selection::default()).unwrap()), expected);
    }
}

/// Sums the filtered rows by key, either in one run or by merging the partial states of two shards.
fn sum_groups(engine: &Engine, rng: &mut Rng, failure: InjectedFailure) {
    let (directory, (rows, text)) = (TestDirectory::new(), generate_rows(rng));
    let mut sums = BTreeMap::new();
    for (key, number) in rows.iter().filter(|(_, number)| *number >= 50) {
        *sums.entry(key).or_insert(0) += number;
    }
    let expected: String = sums.iter().map(|(key, sum)| format!("{key}\t{sum}\n")).collect();

    let build_query = || {
        let aggregates = Aggregates::parse("sum", &Field::list("2").unwrap()).unwrap();
        Stats { keys: Field::list("1").unwrap(), aggregates, options: build_filter_options() }.into_query().unwrap()
    };
    let table = if rng.bool() {
        let input = create_input(rng, &directory, text.as_bytes());
        FailingJob::run(engine, rng, failure, build_query(), &input, text.len()).map(|(table, _)| table)
    } else {
        let (path, mut states) = (directory.write_file("whole", &text), Vec::new());
        for shard_number in 1..=2 {
            let input = Input::paths([&path]).unwrap().shard(Shard::new(shard_number, 2).unwrap());
            let provenance = Provenance::new("sums".to_owned(), TableOptions::default(), &input);
            engine.run(&build_query(), &input).unwrap().0.write_partial(&provenance, &mut states).unwrap();
        }
        let input = create_input(rng, &directory, &states);
        FailingJob::run(engine, rng, failure, Merge::new(&input, None), &input, states.len()).map(|output| output.table)
    };
    if let Some(table) = table {
        let mut output = Vec::new();
        engine.install(|| table.write(&TableOptions::default(), TSV, &mut output)).unwrap();
        assert_eq!(String::from_utf8(output).unwrap(), format!("1\t2_sum\n{expected}"));
    }
}

/// Runs `select`, `select --sort`, `dedup` or `grep`. A run that is stopped must have printed a prefix of its output.
fn print_records(engine: &Engine, rng: &mut Rng, failure: InjectedFailure) {
    let (directory, (mut rows, text), token) = (TestDirectory::new(), generate_rows(rng), CancelToken::new());
    let (input, engine) = (create_input(rng, &directory, text.as_bytes()), engine.with_cancel(&token));
    let parse_fields = |list| Field::list(list).unwrap();
    let mut assert_output =
        |rows: &[(String, u32)], separator: char, run: &dyn Fn(&mut FailingWriter) -> Result<()>| {
            let expected: String = rows.iter().map(|(key, number)| format!("{key}{separator}{number}\n")).collect();
            let failure_len = rng.usize(..expected.len());
            let mut output = FailingWriter { bytes: Vec::new(), failure_len, failure, token: token.clone() };
            let result = failure.run_and_check_outcome(|| run(&mut output));
            let actual = String::from_utf8(output.bytes).unwrap();
            assert_eq!(actual, expected[..result.map_or(actual.len(), |()| expected.len())]);
        };
    match rows.len() % 4 {
        0 => {
            rows.retain(|(_, number)| *number >= 50);
            let select = Select::new(parse_fields("1,2"), build_filter_options()).unwrap();
            assert_output(&rows, '\t', &|output| select.run(&engine, &input, TSV, output).map(drop));
        }
        1 => {
            rows.sort_by_key(|(_, number)| *number);
            let order = SelectOrder { field: "2".parse().unwrap(), is_ascending: true, limit: None };
            let select = Select::sorted(parse_fields("1,2"), order, Options::default()).unwrap();
            assert_output(&rows, '\t', &|output| select.run(&engine, &input, TSV, output).map(drop));
        }
        2 => {
            let mut seen_keys = BTreeSet::new();
            rows.retain(|(key, _)| seen_keys.insert(key.clone()));
            let dedup = Dedup::new(parse_fields("1"), Options::default()).unwrap();
            assert_output(&rows, ' ', &|output| dedup.run(&engine, &input, output).map(drop));
        }
        _ => {
            rows.retain(|(_, number)| number % 10 == 9);
            let grep = Grep::new(&["9$"], PatternOptions::default(), GrepOptions::default()).unwrap();
            assert_output(&rows, ' ', &|output| grep.run(&engine, &input, output).map(drop));
        }
    }
}

fn copy_in_order(engine: &Engine, rng: &mut Rng, failure: InjectedFailure) {
    let (directory, token, mut copy) = (TestDirectory::new(), CancelToken::new(), Vec::new());
    let (text, input) = generate_input(rng, &directory);
    let (failure_index, in_consumer) = (rng.usize(..text.len()), rng.bool());
    let map = |(): &mut (), batch: &Batch<'_>| {
        if !in_consumer && batch.offset() as usize + batch.bytes().len() > failure_index {
            failure.inject(&token);
        }
        Ok(batch.bytes().to_vec())
    };
    let consume = |bytes: Vec<u8>| {
        copy.extend(bytes);
        if copy.len() > failure_index {
            failure.inject(&token);
        }
        Ok(ControlFlow::Continue(()))
    };
    let result = failure.run_and_check_outcome(|| {
        engine.with_cancel(&token).stream(&input, |_| Ok(Layout::default()), |_| (), map, consume)
    });
    assert_eq!(copy, text[..result.map_or(copy.len(), |()| text.len())]);
}

fn map_items(engine: &Engine, rng: &mut Rng, failure: InjectedFailure) {
    let len = rng.usize(1..2000);
    let (drops, token, failure_index, streamed) =
        (create_counters(len), CancelToken::new(), rng.usize(..len), rng.bool());
    let items: Vec<DropCounter<'_>> = (0..len).map(|n| DropCounter(n, &drops)).collect();
    let map = |item: DropCounter<'_>| {
        if item.0 == failure_index {
            failure.inject(&token);
        }
        token.check().map(|()| item.0)
    };
    let result = failure.run_and_check_outcome(|| {
        let mut seen = Vec::new();
        match streamed {
            true => engine.map_stream(items, map, |index| index.map(|index| seen.push(index))).map(|()| seen),
            false => engine.try_map(items, map),
        }
    });
    assert_eq!(result, (failure == InjectedFailure::None).then(|| (0..len).collect()));
    assert_eq!(load_counters(&drops), vec![1; len]);
}

/// Each seed gives an engine two runs, so that the second finds any state that the first one's failure corrupted.
fn run_soak(run_count: u64) {
    for seed in 0..run_count / 2 {
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let mut rng = Rng::with_seed(seed);
            let engine = generate_engine(&mut rng);
            for _ in 0..2 {
                let failure =
                    [InjectedFailure::None, InjectedFailure::None, InjectedFailure::Cancel, InjectedFailure::Panic]
                        [rng.usize(..4)];
                [count_words, sum_groups, print_records, copy_in_order, map_items][rng.usize(..5)](
                    &engine, &mut rng, failure,
                );
            }
            drop(engine);
            sender.send(()).unwrap();
        });
        let result = receiver.recv_timeout(Duration::from_secs(120));
        result.unwrap_or_else(|error| panic!("seed {seed} failed or hung: {error}"));
    }
}

#[test]
fn random_runs_end_with_expected_result_or_injected_failure() {
    run_soak(200);
}

#[test]
#[ignore = "takes minutes, and counts the whole process's resources: run it alone"]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
fn ten_thousand_runs_under_load_leak_no_thread_descriptor_or_memory() {
    const RUN_COUNT: u64 = 10_000;
    for _ in 0..std::thread::available_parallelism().unwrap().get() {
        std::thread::spawn(|| {
            loop {
                std::hint::spin_loop()
            }
        });
    }
    let measure_after = |runs| {
        run_soak(runs);
        // A dropped engine's threads end on their own, a moment later.
        std::thread::sleep(Duration::from_secs(1));
        // SAFETY: it only reads the allocator's counters.
        let heap = unsafe { libc::mallinfo2() };
        let entries =
            ["/proc/self/task", "/proc/self/fd"].map(|directory| std::fs::read_dir(directory).unwrap().count());
        (entries, (heap.uordblks + heap.hblkhd) as u64)
    };
    // The first runs allocate what is never freed, such as rayon's own pool.
    let (before, after) = (measure_after(200), measure_after(RUN_COUNT));
    println!("threads, files and heap bytes: {before:?} before, {after:?} after");
    assert_eq!(after.0, before.0);
    // The allocator's caches vary a little, but its smallest block, lost once a run, would be 32 bytes.
    assert!(after.1 < before.1 + 8 * RUN_COUNT);
}
