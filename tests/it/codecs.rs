//! Compressed input, through the command and the library.

use std::io::{BufRead, BufReader, Write};
use std::ops::ControlFlow;
use std::sync::mpsc;

use bstr::ByteSlice;
use forseti::input::{Layout, Records, Shard};
use forseti::{Batch, Engine, Error, Input};

use crate::sources::CSV;
use crate::support::{TestDirectory, assert_stdout_all_configs, gzip};

const TEXT: &str = "the café and the naïve cat\r\nthe end";
const WORD_COUNTS: &str = "3\tthe\n1\tand\n1\tcafé\n1\tcat\n1\tend\n1\tnaïve\n";

type EncodeFn = fn(&[u8]) -> Vec<u8>;

fn encode_bzip2(text: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn encode_lz4(text: &[u8]) -> Vec<u8> {
    let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

/// Returns the encoders of the codecs whose members are decoded independently.
fn list_divisible_encoders() -> Vec<(&'static str, EncodeFn)> {
    vec![
        ("gzip", |text| gzip(text)),
        ("bzip2", encode_bzip2),
        #[cfg(feature = "zstd")]
        ("zstd", |text| zstd::encode_all(text, 1).unwrap()),
        #[cfg(feature = "liblzma")]
        ("xz", |text| liblzma::encode_all(text, 0).unwrap()),
    ]
}

/// Returns [`TEXT`] in each codec, as two members that meet inside a word.
fn list_compressed_files() -> Vec<(&'static str, Vec<u8>)> {
    let encoders = list_divisible_encoders().into_iter().chain([("lz4", encode_lz4 as EncodeFn)]);
    let (first, second) = TEXT.as_bytes().split_at(8);
    let files = encoders.map(|(codec, encode)| (codec, [encode(first), encode(second)].concat()));
    files.chain([("xz", include_bytes!("../../testdata/two-streams.xz").to_vec())]).collect()
}

#[test]
fn every_member_is_read_and_trailing_zeros_are_padding() {
    for (_, content) in list_compressed_files() {
        assert_stdout_all_configs(WORD_COUNTS, &["wordcount"], "in", [content, vec![0; 513]].concat());
    }
}

#[test]
fn truncated_data_and_trailing_bytes_are_errors_that_name_the_file() {
    let directory = TestDirectory::new();
    for (codec, valid) in list_compressed_files() {
        let with_suffix = |suffix: &[u8]| [&valid, suffix].concat();
        for content in [&valid[..valid.len() - 1], &valid[..12], &with_suffix(b"junk"), &with_suffix(b"\0\0\0\0junk")] {
            directory.write_file("in", content);
            directory.run(&["wordcount", "--grain", "1", "in"]).assert_error(&["in: ", codec, "truncated or corrupt"]);
            directory.run_with_stdin(&["wordcount"], content).assert_error(&[codec, "truncated or corrupt"]);
        }
    }
}

#[test]
fn a_wrong_checksum_is_an_error() {
    let mut content = gzip(TEXT);
    let index = content.len() - 6;
    content[index] ^= 1;
    TestDirectory::new().run_with_stdin(&["wordcount"], content).assert_error(&["gzip", "corrupt"]);
}

#[test]
fn a_compressed_extension_on_unknown_data_is_an_error_unless_it_is_text() {
    let directory = TestDirectory::new();
    for name in ["a.gz", "a.GZ", "a.lzma", "a.br"] {
        directory.write_file(name, [b"x", &gzip(TEXT)[1..]].concat());
        directory.run(&["wordcount", name]).assert_error(&[name, "compressed extension"]);
        directory.run(&["wordcount", "--grain", "1", name]).assert_error(&[name, "compressed extension"]);
        directory.write_file(name, TEXT);
        directory.run(&["wordcount", name]).assert_stdout(WORD_COUNTS);
    }
}

#[test]
fn the_extension_before_a_compressed_one_implies_the_format() {
    let directory = TestDirectory::new();
    let csv = b"name,size\n\"a,\nb\",5\nc,7\n";
    for (name, content) in [("a.csv.gz", gzip(csv)), ("a.csv.lz4", encode_lz4(csv))] {
        directory.write_file(name, content);
        directory.run(&["stats", "-f", "size", "-a", "sum", name]).assert_stdout("size_sum\n12\n");
    }
}

#[test]
fn lines_that_a_stalled_gzip_writer_has_flushed_are_processed() {
    let directory = TestDirectory::new();
    let mut child = directory.build_command(&["grep", "last"]).spawn().unwrap();
    let mut encoder = flate2::write::GzEncoder::new(child.stdin.take().unwrap(), flate2::Compression::fast());
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    // The second count fills several blocks from a few kilobytes of input.
    for line_count in [1, 500_000] {
        writeln!(encoder, "{}last of {line_count}", "filler\n".repeat(line_count)).unwrap();
        encoder.flush().unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), format!("last of {line_count}"));
    }
    drop(encoder);
    assert!(child.wait().unwrap().success());
}

/// Returns the offset and bytes of each batch of `input`.
fn collect_batches(engine: &Engine, input: &Input, layout: &Layout) -> Vec<(u64, Vec<u8>)> {
    let mut batches = Vec::new();
    let map = |(): &mut (), batch: &Batch| Ok((batch.offset(), batch.bytes().to_vec()));
    let consume = |batch| Ok(ControlFlow::Continue(batches.push(batch)));
    engine.stream(input, |_| Ok(layout.clone()), |_| (), map, consume).unwrap();
    batches
}

#[test]
fn shards_of_a_compressed_file_tile_its_records() {
    let (engine, mut rng) = (Engine::builder().workers(2).build().unwrap(), fastrand::Rng::with_seed(5));
    let header = "a header that spans the first members,b\n";
    let rows = Vec::from_iter((0..30).map(|row| format!("{row},{}\n", ["x", "\"y\nz\"", &"long".repeat(20)][row % 3])));
    let text = format!("\u{feff}{header}{}", rows.concat());
    for (codec, encode) in list_divisible_encoders() {
        let input = Input::bytes("in", text.as_bytes().chunks(rng.usize(20..40)).flat_map(encode).collect::<Vec<u8>>());
        for (records, is_relative) in [(Records::Lines, true), (Records::Lines, false), (CSV, true)] {
            let (layout, count) = (Layout::new(records, 0..header.len()), rng.u64(3..30));
            let (mut body, mut filled_shard_count) = (Vec::new(), 0);
            for number in 1..=count {
                let shard = input.clone().shard(Shard::new(number, count).unwrap()).allow_relative_offsets(is_relative);
                let batches = collect_batches(&engine, &shard, &layout);
                filled_shard_count += u64::from(!batches.is_empty());
                for (offset, bytes) in batches {
                    assert!(is_relative || offset == (header.len() + body.len()) as u64, "{codec}");
                    assert!(bytes.ends_with(b"\n") && (records != CSV || bytes[0].is_ascii_digit()), "{codec}");
                    body.extend(bytes);
                }
            }
            assert_eq!(body.as_bstr(), rows.concat(), "{codec}, {records:?}, {count} shards");
            assert!(filled_shard_count >= count / 3, "{codec}: {filled_shard_count} of {count} shards have records");
        }
    }
}

#[test]
fn an_error_in_a_shard_of_a_compressed_file_has_its_line_in_the_file() {
    let text = format!("{}invalid\n{}", "valid\n".repeat(900), "valid\n".repeat(99));
    let input = Input::bytes("in", text.as_bytes().chunks(100).flat_map(gzip).collect::<Vec<u8>>());
    let shard = input.shard(Shard::new(3, 3).unwrap()).allow_relative_offsets(true);
    let check_batch = |(), batch: &Batch| match batch.bytes().find("invalid") {
        Some(index) => Err(batch.locate_error(index, Error::input("invalid"))),
        None => Ok(()),
    };
    let error = Engine::new().fold_batches(&shard, Records::Lines, || (), check_batch, |(), ()| ()).unwrap_err();
    assert_eq!(error.line(), Some(901));
}

/// Returns a gzip file of 16 stored members, each of which has 60,000 lines and is large enough for a task of its own.
fn encode_large_members() -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    encoder.write_all("123456789\n".repeat(60_000).as_bytes()).unwrap();
    encoder.finish().unwrap().repeat(16)
}

#[test]
fn line_numbers_include_all_earlier_blocks() {
    let data = [encode_large_members(), gzip("ok\nan invalid line\n"), encode_large_members()].concat();
    let engine = Engine::builder().workers(5).build().unwrap();
    let input = Input::bytes("in", data);
    let check_batch = |(), batch: &Batch| match batch.bytes().find("invalid") {
        Some(index) => Err(batch.locate_error(index, Error::input("invalid"))),
        None => Ok(()),
    };
    let error = engine.fold_batches(&input, Records::Lines, || (), check_batch, |(), ()| ()).unwrap_err();
    assert_eq!(error.line(), Some(16 * 60_000 + 2));

    // The reader thread reports this error, while the earlier blocks may still be in flight.
    let input = Input::bytes("in", [encode_large_members(), gzip(vec![b'x'; 3 << 20])].concat()).max_record(100);
    let error = engine.fold_batches(&input, Records::Lines, || (), check_batch, |(), ()| ()).unwrap_err();
    assert_eq!(error.line(), Some(16 * 60_000 + 1));
}

#[test]
fn decoding_tasks_are_grains_in_the_trace() {
    let (sender, traces) = mpsc::channel();
    let engine = Engine::builder().workers(2).build().unwrap();
    let engine = engine.with_observer(move |trace| sender.send(trace).unwrap());
    let data = encode_large_members();
    collect_batches(&engine, &Input::bytes("in", data), &Records::Lines.into());
    let segments = traces.recv().unwrap().workers.into_iter().flat_map(|worker| worker.segments);
    // Tasks are numbered after the text, and the reader thread decodes the first two members itself.
    let task_grains = segments.map(|segment| segment.grains).filter(|grains| grains.start >= 1 << 40);
    assert_eq!(task_grains.flatten().count(), 14);
}

#[test]
fn results_of_a_small_highly_compressed_file_stay_bounded_and_in_order() {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    const RESULT_SIZE: usize = 4 << 20;

    let directory = TestDirectory::new();
    directory.write_file("a", gzip("line\n".repeat(100_000)).repeat(8));
    directory.write_file("b", "end\n");
    let (engine, pending_count) = (Engine::builder().workers(2).grain(1 << 20).build().unwrap(), AtomicU64::new(0));
    let map = |(): &mut (), batch: &Batch| {
        batch.set_result_size(RESULT_SIZE);
        assert!(pending_count.fetch_add(1, Relaxed) < 6);
        Ok((batch.file(), batch.offset(), batch.bytes().len() as u64))
    };
    let mut sizes = [0, 0];
    let consume = |(file_index, offset, size): (usize, u64, u64)| {
        pending_count.fetch_sub(1, Relaxed);
        assert_eq!((offset, sizes[1]), (sizes[file_index], 0));
        Ok(ControlFlow::Continue(sizes[file_index] += size))
    };
    engine.stream(&Input::paths([directory.path()]).unwrap(), |_| Ok(Layout::default()), |_| (), map, consume).unwrap();
    assert_eq!(sizes, [4_000_000, 4]);
}
