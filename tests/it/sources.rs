//! The library's file runs, against serial reference results.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Once, mpsc};
use std::time::Duration;

use bstr::ByteSlice;
use forseti::input::{Head, Layout, ListOptions, Records, Shard};
use forseti::schedule::policy;
use forseti::{Batch, CancelToken, Engine, Error, ErrorKind, Input, Job, Result, Worker};

use crate::support::{TestDirectory, gzip};

/// Returns an engine for each policy, with grains from one byte up.
fn list_engines() -> Vec<Engine> {
    let grains = [1, 5, 64, 1 << 20].into_iter().cycle();
    let build = |((name, grain), workers)| {
        Engine::builder().workers(workers).policy(policy::parse(name).unwrap()).grain(grain).build().unwrap()
    };
    let default_engines = [Engine::new(), Engine::builder().inline().grain(5).build().unwrap()];
    policy::list_names()
        .zip(grains)
        .zip([3, 2, 4, 1, 2].into_iter().cycle())
        .map(build)
        .chain(default_engines)
        .collect()
}

/// Yields a few bytes at a time, as a slow pipe does.
struct ShortReader(io::Cursor<Vec<u8>>, fastrand::Rng);

impl Read for ShortReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.1.usize(1..40).min(buffer.len());
        self.0.read(&mut buffer[..len])
    }
}

/// Returns `content` under the name `in`, in each input mode. With small grains, even a short file is mapped.
#[allow(unsafe_code)]
fn list_input_modes(directory: &TestDirectory, content: &[u8]) -> Vec<Input> {
    let write_input = |subdirectory: &str, bytes: &[u8]| {
        Input::paths([directory.write_file(&format!("{subdirectory}/in"), bytes)]).unwrap()
    };
    let read_slowly =
        |bytes: Vec<u8>| Input::reader("in", ShortReader(io::Cursor::new(bytes), fastrand::Rng::with_seed(1)));
    vec![
        write_input("read", content),
        // SAFETY: the file is this test's own, and is not written to during a run.
        unsafe { write_input("mapped", &[b"\xef\xbb\xbf", content].concat()).mapped() },
        write_input("compressed", &gzip(content)),
        Input::bytes("in", content),
        read_slowly(content.to_vec()),
        read_slowly(gzip(content)),
    ]
}

/// Returns each batch's file, offset and bytes, in the order of consumption.
fn collect_batches(engine: &Engine, input: &Input, layout: Layout) -> Result<Vec<(usize, u64, Vec<u8>)>> {
    let mut all = Vec::new();
    let map = |(): &mut (), batch: &Batch| Ok((batch.file(), batch.offset(), batch.bytes().to_vec()));
    engine.stream(input, |_| Ok(layout.clone()), |_| (), map, |batch| Ok(ControlFlow::Continue(all.push(batch))))?;
    Ok(all)
}

fn count_lines(engine: &Engine, input: &Input) -> Result<u64> {
    engine.fold_lines(input, || 0, |count, _| count + 1, |a, b| a + b)
}

/// Returns rows whose ends cannot be found from local context, and the offset of each.
fn generate_edge_case_csv(rng: &mut fastrand::Rng, rows: usize) -> (Vec<u8>, Vec<u64>) {
    let cells = ["a", "", "5\" nail", "\"x\nk,v\n\"", "\"\"\"\n,\"\"\"", "\"\"", "\",\n\"", "plain text"];
    let (mut text, mut starts) = (Vec::new(), Vec::new());
    for _ in 0..rows {
        starts.push(text.len() as u64);
        let [a, b, end] = [rng.choice(cells), rng.choice(cells), rng.choice(["\n", "\r\n"])].map(Option::unwrap);
        write!(text, "{a},{b}{end}").unwrap();
    }
    (text, starts)
}

pub const CSV: Records = Records::Csv(forseti::input::CsvDialect::new(b','));

#[test]
fn batches_tile_the_text_after_the_header_and_start_at_records() {
    let (directory, mut rng) = (TestDirectory::new(), fastrand::Rng::with_seed(7));
    for engine in list_engines() {
        let (text, starts) = generate_edge_case_csv(&mut rng, 60);
        for input in list_input_modes(&directory, &text) {
            let mut next = starts[2];
            let layout = Layout::new(CSV, starts[1] as usize..next as usize);
            for (_, offset, bytes) in collect_batches(&engine, &input, layout).unwrap() {
                assert!(offset == next && starts.contains(&offset), "{engine:?} {input:?}");
                assert!(!bytes.is_empty() && text[offset as usize..].starts_with(&bytes));
                next += bytes.len() as u64;
            }
            assert_eq!(next, text.len() as u64, "{engine:?} {input:?}");
        }
    }
}

#[test]
fn every_batch_has_the_header_of_its_file() {
    let directory = TestDirectory::new();
    directory.write_file("d/a", "a\n".repeat(99));
    directory.write_file("d/b", gzip("b\n".repeat(99)));
    directory.write_file("d/c", "c\n");
    let input = Input::paths([directory.path()]).unwrap();
    for engine in list_engines() {
        let layout = |head: &mut dyn Head| Ok(Layout::new(Records::Lines, 0..head.peek(9)?.find("\n").unwrap() + 1));
        let map = |(): &mut (), batch: &Batch| {
            Ok(batch.bytes().lines_with_terminator().filter(|line| *line == batch.header()).count())
        };
        let mut matching = 0;
        engine.stream(&input, layout, |_| (), map, |count| Ok(ControlFlow::Continue(matching += count))).unwrap();
        assert_eq!(matching, 2 * 98);
    }
}

#[test]
fn shards_tile_any_mix_of_files_whatever_engine_runs_each() {
    let (directory, mut rng, engines) = (TestDirectory::new(), fastrand::Rng::with_seed(8), list_engines());
    let texts = [30, 0, 1, 25, 40, 0].map(|rows| generate_edge_case_csv(&mut rng, rows).0);
    for (file, text) in texts.iter().enumerate() {
        let stored = [text.clone(), [b"\xef\xbb\xbf", &text[..]].concat(), text.clone(), gzip(text)];
        directory.write_file(&file.to_string(), &stored[file % 4]);
    }
    let input = Input::paths([directory.path()]).unwrap();
    for count in [1, 2, 3, 7, 61] {
        let mut all = Vec::new();
        for number in 1..=count {
            let shard = input.clone().shard(Shard::new(number, count).unwrap());
            all.extend(collect_batches(rng.choice(&engines).unwrap(), &shard, CSV.into()).unwrap());
        }
        all.sort();
        assert_eq!(all.into_iter().flat_map(|(_, _, bytes)| bytes).collect::<Vec<u8>>(), texts.concat(), "{count}");
    }
}

#[test]
fn small_files_of_several_grains_are_read_once_each() {
    let directory = TestDirectory::new();
    // The large one raises the size up to which files are read whole.
    File::create(directory.path().join("large")).unwrap().set_len(100 << 20).unwrap();
    let lengths = [0, 1, 70_000, 65_536, 200_000, 3];
    lengths.iter().for_each(|len| drop(directory.write_file(&len.to_string(), "x".repeat(*len))));
    let (engine, input) = (Engine::builder().workers(2).build().unwrap(), Input::paths([directory.path()]).unwrap());
    let total =
        engine.fold_batches(&input, Records::Bytes, || 0, |sum, batch| Ok(sum + batch.bytes().len()), |a, b| a + b);
    assert_eq!(total.unwrap(), lengths.iter().sum::<usize>() + (100 << 20));
}

#[test]
fn the_earliest_invalid_record_is_named_by_its_line() {
    let directory = TestDirectory::new();
    let text = ["good\n".repeat(136), "bad\n".repeat(200)].concat();
    for engine in list_engines() {
        for input in list_input_modes(&directory, text.as_bytes()) {
            let check = |(), batch: &Batch| {
                batch.bytes().find("bad").map_or(Ok(()), |index| Err(batch.locate_error(index, Error::input("no"))))
            };
            let error = engine.fold_batches(&input, Records::Lines, || (), check, |(), ()| ()).unwrap_err();
            assert!(error.to_string().ends_with("in:137: no"), "{error} {engine:?} {input:?}");
        }
    }
}

#[test]
fn a_consumer_receives_everything_before_an_error_and_nothing_after() {
    let directory = TestDirectory::new();
    let compressed = gzip("2\n".repeat(50));
    directory.write_file("a", "1\n".repeat(50));
    directory.write_file("b", &compressed[..compressed.len() - 3]);
    directory.write_file("c", "3\n".repeat(50));
    for engine in list_engines() {
        let mut consumed = Vec::new();
        let consume = |bytes: Vec<u8>| Ok(ControlFlow::Continue(consumed.extend(bytes)));
        let input = Input::paths([directory.path()]).unwrap();
        let outcome =
            engine.stream(&input, |_| Ok(Layout::default()), |_| (), |(), batch| Ok(batch.bytes().to_vec()), consume);
        assert!(outcome.unwrap_err().path().unwrap().ends_with("b"));
        assert!(consumed.starts_with("1\n".repeat(50).as_bytes()) && !consumed.contains(&b'3'));
    }
}

#[test]
fn the_limit_on_a_record_is_exact_in_every_input_mode() {
    let directory = TestDirectory::new();
    for (engine, end) in list_engines().iter().zip(["", "\n", "\nmore\n"].iter().cycle()) {
        let text = format!("{}{}{end}", "short\n".repeat(20), "x".repeat(100));
        for input in list_input_modes(&directory, text.as_bytes()) {
            assert_eq!(count_lines(engine, &input.max_record(100)).unwrap(), text.lines().count() as u64);
        }
        for input in list_input_modes(&directory, text.as_bytes()) {
            let error = count_lines(engine, &input.max_record(99)).unwrap_err();
            assert_eq!((error.line(), error.hint()), (Some(21), Some("`max_record` raises the limit")), "{engine:?}");
        }
    }
}

#[test]
fn records_larger_than_a_block_pass_whole() {
    let lines = [3 << 20, 5, (1 << 20) - 7, 1 << 20, 0, 1 << 19];
    let text = lines.map(|len| "x".repeat(len)).join("\n");
    let directory = TestDirectory::new();
    for input in
        [Input::paths([directory.write_file("in", &text)]).unwrap(), Input::reader("in", io::Cursor::new(text))]
    {
        assert_eq!(Engine::new().map_lines(&input, <[u8]>::len).unwrap(), lines);
    }
}

#[test]
fn offsets_are_correct_past_32_bits() {
    let directory = TestDirectory::new();
    let mut file = File::create(directory.path().join("sparse")).unwrap();
    file.seek(SeekFrom::Start(5 << 30)).unwrap();
    file.write_all(b"\nthe end\n").unwrap();
    let input = Input::paths([directory.path()]).unwrap().shard(Shard::new(1 << 20, 1 << 20).unwrap());
    for engine in list_engines() {
        assert_eq!(
            collect_batches(&engine, &input, Layout::default()).unwrap(),
            [(0, (5 << 30) + 1, b"the end\n".to_vec())]
        );
    }
}

#[test]
fn run_allows_append_and_rename_but_fails_on_truncate_or_rewrite() {
    let (directory, engine) = (TestDirectory::new(), Engine::builder().workers(1).grain(64).build().unwrap());
    let count_while = |change: &(dyn Fn(File) -> io::Result<()> + Sync)| {
        let (path, once) = (directory.write_file("log", "line\n".repeat(4000)), Once::new());
        let change = || change(File::options().append(true).open(&path).unwrap()).unwrap();
        let count = |count, _: &[u8]| (once.call_once(change), count + 1).1;
        engine.fold_lines(&Input::paths([&path])?, || 0, count, |a, b| a + b)
    };
    let assert_change_error = |outcome: Result<u64>, change: &str| {
        assert!(outcome.unwrap_err().to_string().contains(&format!("log: the file was {change}")))
    };
    assert_eq!(count_while(&|mut file| file.write_all(b"more\n")).unwrap(), 4000);
    assert_eq!(count_while(&|_| fs::rename(directory.path().join("log"), directory.path().join("old"))).unwrap(), 4000);
    assert_change_error(count_while(&|file| file.set_len(19_999)), "truncated");
    assert_change_error(count_while(&|mut file| file.set_len(0).and(file.write_all(&[b'\n'; 30_000]))), "rewritten");
    assert_change_error(count_while(&|file| file.set_modified(std::time::UNIX_EPOCH)), "rewritten");
}

#[test]
fn a_file_is_read_to_its_size_when_opened_not_when_listed() {
    let directory = TestDirectory::new();
    for engine in list_engines() {
        let path = directory.write_file("log", "first\nsec");
        let input = Input::paths([&path]).unwrap();
        File::options().append(true).open(&path).unwrap().write_all(b"ond\nthird\n").unwrap();
        assert_eq!(engine.map_lines(&input, <[u8]>::len).unwrap(), [5, 6, 5], "{engine:?}");
    }
}

#[test]
fn a_file_error_handler_lets_the_run_continue_with_later_files() {
    let (directory, text) = (TestDirectory::new(), "x\n".repeat(50));
    let files: [(&str, &[u8]); 4] = [("a", b"1\n"), ("b", b"PK\x03\x04 zip"), ("c", &gzip(text)[..11]), ("d", b"2\n")];
    let mut paths = files.map(|(name, content)| directory.write_file(name, content)).to_vec();
    paths.insert(1, directory.path().join("missing"));
    let input = Input::paths_with(paths, &ListOptions::default().defer_errors(true)).unwrap();
    for engine in list_engines() {
        assert_eq!(count_lines(&engine, &input).unwrap_err().kind(), ErrorKind::Io(io::ErrorKind::NotFound));
        let (sender, failed_files) = mpsc::channel();
        let input = input.clone().on_file_error(move |file_index, _| sender.send(file_index).unwrap());
        assert_eq!(engine.map_lines(&input, <[u8]>::to_vec).unwrap(), [b"1", b"2"]);
        let mut failed_files = Vec::from_iter(failed_files.try_iter());
        failed_files.sort();
        assert_eq!(failed_files, [1, 2, 3], "{engine:?}");
    }
}

#[test]
fn fold_lines_merges_in_input_order_across_files_and_streams() {
    let directory = TestDirectory::new();
    let texts = [0..100, 100..100, 100..200, 200..300].map(|range| String::from_iter(range.map(|n| format!("{n}\n"))));
    for (index, text) in texts.iter().enumerate() {
        directory.write_file(&index.to_string(), if index == 2 { gzip(text) } else { text.clone().into() });
    }
    let input = Input::paths([directory.path()]).unwrap();
    for engine in list_engines() {
        let append_line = |text: Vec<u8>, line: &[u8]| [&text, line, b"\n"].concat();
        let joined = engine.fold_lines(&input, Vec::new, append_line, |a, b| [a, b].concat()).unwrap();
        assert_eq!(joined.as_bstr(), texts.concat(), "{engine:?}");
    }
}

/// Counts bytes, and reports a handover cost.
struct CostlyHandoverJob;

impl Job for CostlyHandoverJob {
    type State = usize;
    type Output = usize;

    fn start(&self, _: &Worker) -> usize {
        0
    }

    fn process(&self, sum: &mut usize, batch: &Batch) -> Result<()> {
        *sum += batch.bytes().len();
        Ok(())
    }

    fn merge(&self, sums: Vec<usize>) -> Result<usize> {
        Ok(sums.iter().sum())
    }

    fn handover_cost(&self) -> Duration {
        Duration::from_millis(1)
    }
}

#[test]
fn coalesced_streams_are_processed_in_full() {
    let (directory, compressed) = (TestDirectory::new(), gzip("line\n".repeat(200_000)));
    for name in ["a", "b", "c"] {
        directory.write_file(name, compressed.repeat(4));
    }
    for (name, memory) in policy::list_names().zip([1 << 20, 1 << 30].into_iter().cycle()) {
        let engine = Engine::builder().workers(2).policy(policy::parse(name).unwrap()).memory(memory).build().unwrap();
        assert_eq!(
            engine.run(&CostlyHandoverJob, &Input::paths([directory.path()]).unwrap()).unwrap(),
            12_000_000,
            "{name}"
        );
    }
}

/// Yields what it is sent, and blocks in between.
struct ChannelReader(mpsc::Receiver<&'static [u8]>);

impl Read for ChannelReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.recv().unwrap_or_default().read(buffer)
    }
}

#[test]
fn a_slow_stream_is_processed_as_it_arrives_and_a_stop_does_not_wait_for_more() {
    for engine in list_engines() {
        let (sender, receiver) = mpsc::channel();
        sender.send(&b"ping\n"[..]).unwrap();
        let input = Input::reader("live", ChannelReader(receiver));
        let reply = |line: Vec<u8>| match &line[..] {
            b"ping\n" => Ok(ControlFlow::Continue(sender.send(b"pong\nunfinished").unwrap())),
            _ => Ok(ControlFlow::Break(assert_eq!(line, b"pong\n"))),
        };
        engine
            .stream(&input, |_| Ok(Layout::default()), |_| (), |(), batch| Ok(batch.bytes().to_vec()), reply)
            .unwrap();
        assert!(count_lines(&engine, &input).unwrap_err().to_string().contains("only once"));
    }
}

#[test]
fn a_panic_or_a_cancel_ends_a_run_over_an_endless_reader() {
    let (token, endless) = (CancelToken::new(), || Input::reader("endless", io::repeat(b'\n')));
    let engine = Engine::new().with_cancel(&token);
    let in_job = || engine.fold_lines(&endless(), || (), |(), _| panic!("boom"), |(), ()| ());
    let in_layout =
        || engine.stream(&endless(), |_| panic!("boom"), |_| (), |(), _| Ok(()), |()| Ok(ControlFlow::Continue(())));
    for panic in [catch_unwind(AssertUnwindSafe(in_job)), catch_unwind(AssertUnwindSafe(in_layout))] {
        assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"boom"));
    }
    let cancelled = engine.fold_lines(&endless(), || (), |(), _| token.cancel(), |(), ()| ());
    assert_eq!(cancelled.unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn workers_stay_within_a_window_of_the_consumer() {
    let directory = TestDirectory::new();
    File::create(directory.path().join("sparse")).unwrap().set_len(400 << 20).unwrap();
    let (mapped, mut consumed) = (AtomicU64::new(0), 0);
    let map = |(): &mut (), batch: &Batch| {
        Ok((mapped.fetch_add(batch.bytes().len() as u64, Relaxed), batch.bytes().len() as u64).1)
    };
    let consume = |len| {
        consumed += len;
        assert!(mapped.load(Relaxed) - consumed <= 40 << 20);
        Ok(ControlFlow::Continue(()))
    };
    let engine = Engine::builder().workers(4).build().unwrap();
    engine
        .stream(&Input::paths([directory.path()]).unwrap(), |_| Ok(Records::Bytes.into()), |_| (), map, consume)
        .unwrap();
    assert_eq!(consumed, 400 << 20);
}
