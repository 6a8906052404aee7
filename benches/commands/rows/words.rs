//! Word count: the headline, its options, spilling, inputs that nothing was tuned to, and `merge`.

use std::io::Write;

use forseti::lab::generate::{Rng, sample_zipf};

use crate::benchmark::Benchmark;
use crate::candidate::{FILE, SELF};
use crate::dataset::Dataset;
use crate::output_check::OutputCheck;

pub const KJV: Dataset = Dataset::Generated("kjv.txt", &["text", "--vocabulary=60000"]);
const DICT: Dataset = Dataset::Generated("dict.txt", &["text", "--vocabulary=900000"]);
pub const LINUX: Dataset = Dataset::Generated("linux.txt", &["text", "--vocabulary=100000000"]);
pub const RUSSIAN: Dataset = Dataset::Records("russian.txt", append_russian_line);
pub const CHINESE: Dataset = Dataset::Records("chinese.txt", append_chinese_line);
pub const URLS: Dataset = Dataset::Records("urls.txt", append_url);
const ONE_LINE: Dataset = Dataset::Derived("one-line.txt", &KJV, r#"tr '\n' ' ' < "$0" > "$1""#);
/// The results of eight shards, as partial states and as tables of counts.
const SHARD_STATES: Dataset = Dataset::Derived(
    "shards.part",
    &DICT,
    r#"for n in 1 2 3 4 5 6 7 8; do "$2" wordcount --shard $n/8 --format partial "$0"; done > "$1""#,
);
const SHARD_TABLES: Dataset = Dataset::Derived(
    "shards.txt",
    &DICT,
    r#"for n in 1 2 3 4 5 6 7 8; do "$2" wordcount --shard $n/8 "$0"; done > "$1""#,
);
const STOP_WORDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/stop_words.txt");

pub fn list_benchmarks() -> Vec<Benchmark> {
    // Each row's option, if it has one, and the engines' query, if they can express it.
    let rows = [
        ("kjv", KJV, "", Some("wordcount")),
        ("dict", DICT, "", Some("wordcount")),
        ("linux", LINUX, "", Some("wordcount")),
        ("russian", RUSSIAN, "", Some("wordcount")),
        ("chinese", CHINESE, "", Some("wordcount")),
        ("urls", URLS, "", Some("wordcount")),
        ("uuids", Dataset::Records("uuids.txt", append_uuid), "", Some("wordcount")),
        ("distinct", Dataset::Unique("distinct.txt", append_distinct_word), "", Some("wordcount")),
        ("long-distinct", Dataset::Records("clauses.txt", append_chinese_line), "", Some("wordcount")),
        ("one-line", ONE_LINE, "", None),
        ("kjv", KJV, "-i", Some("lowercase")),
        ("kjv", KJV, "--words=letters", Some("letters")),
        ("kjv", KJV, "--words=unicode", None),
        ("kjv", KJV, "--ngram=2", Some("word-pairs")),
        ("russian", RUSSIAN, "-i", Some("lowercase")),
        ("russian", RUSSIAN, "--words=letters", None),
        ("russian", RUSSIAN, "--words=unicode", None),
        ("chinese", CHINESE, "--words=unicode", None),
        ("linux", LINUX, "--top=10", Some("top")),
    ];
    let mut benchmarks = Vec::new();
    for (input, dataset, option, query) in rows {
        let args: Vec<&str> = option.split_whitespace().chain([FILE]).collect();
        let benchmark = Benchmark::new(format_name(input, option), dataset, &[&["wordcount"], &*args].concat());
        // Beyond ASCII, the peers differ on a few characters, such as the lower case of İ, or a mark that stands alone.
        let differs = input != "kjv" && matches!(option, "-i" | "--words=unicode");
        let check = if differs { OutputCheck::Skip } else { OutputCheck::Exact };
        let benchmark = benchmark.with_peer("rayon", check, &[&[SELF, "--rayon-word-count"], &*args].concat());
        benchmarks.push(query.into_iter().fold(benchmark, |benchmark, query| benchmark.with_engines(query, check)));
    }
    // The peers run the default word count, with no memory limit.
    for (option, check) in [
        ("--memory=128M", OutputCheck::Exact),
        ("--sort=key", OutputCheck::Skip),
        ("--format=jsonl", OutputCheck::Skip),
        ("--format=table", OutputCheck::Skip),
        ("--format=partial", OutputCheck::Skip),
    ] {
        let benchmark = Benchmark::new(format_name("linux", option), LINUX, &["wordcount", option, FILE]);
        benchmarks.push(benchmark.with_peer("rayon", check, &BASELINE).with_engines("wordcount", check));
    }
    let avx2 = Benchmark::with_prefix("wordcount kjv, AVX2", KJV, &["FORSETI_SIMD=avx2"], &["wordcount", FILE]);
    benchmarks.push(avx2.with_peer("rayon", OutputCheck::Exact, &BASELINE));
    // The rayon baseline has no stop words, so it does less.
    let stop_words =
        Benchmark::new("wordcount kjv --stop-words", KJV, &["wordcount", "--stop-words", STOP_WORDS, FILE]);
    benchmarks.push(
        stop_words.with_peer("rayon", OutputCheck::Skip, &BASELINE).with_engines("stop-words", OutputCheck::Exact),
    );
    let merge_rows = [
        Benchmark::new("merge", Dataset::Records("counts.txt", append_count_row), &["merge", FILE]),
        Benchmark::new("merge partial states", SHARD_STATES, &["merge", FILE]).with_peer_dataset(SHARD_TABLES),
    ];
    benchmarks.extend(merge_rows.map(|benchmark| {
        benchmark
            .with_peer("rayon", OutputCheck::Exact, &[SELF, "--rayon-word-count", "merge", FILE])
            .with_engines("merge", OutputCheck::Exact)
    }));
    benchmarks
}

const BASELINE: [&str; 3] = [SELF, "--rayon-word-count", FILE];

fn format_name(input: &str, option: &str) -> String {
    format!("wordcount {input} {option}").trim_end().to_owned()
}

/// A row of some shard's table.
fn append_count_row(rng: &mut Rng, out: &mut Vec<u8>) {
    let mut word_rng = Rng::with_seed(rng.u64(..1_000_000));
    out.extend(itoa::Buffer::new().format(sample_zipf(rng, 100_000)).bytes().chain([b'\t']));
    out.extend((0..word_rng.u8(4..14)).map(|_| word_rng.lowercase() as u8).chain([b'\n']));
}

/// Made-up words of Cyrillic letters, five on average, with a capital at the start of each line.
fn append_russian_line(rng: &mut Rng, out: &mut Vec<u8>) {
    let mut line = String::new();
    for word_index in 0..rng.usize(4..20) {
        let rank = sample_zipf(rng, 60_000);
        let mut word_rng = Rng::with_seed(rank);
        line.push(word_rng.char(if word_index == 0 { 'А'..='Я' } else { 'а'..='я' }));
        line.extend((0..word_rng.u32(..=1 + rank.ilog2())).map(|_| word_rng.char('а'..='я')));
        line.push_str(if rng.u8(..8) == 0 { ", " } else { " " });
    }
    out.extend(line.bytes().chain([b'\n']));
}

/// Clauses of ideographs with no space in them, so that nearly every line is a new word.
fn append_chinese_line(rng: &mut Rng, out: &mut Vec<u8>) {
    let mut line = String::new();
    for mark in ['，', '，', '。'] {
        line.extend((0..rng.usize(3..12)).filter_map(|_| char::from_u32(0x4E00 + 3 * sample_zipf(rng, 6000) as u32)));
        line.push(mark);
    }
    out.extend(line.bytes().chain([b'\n']));
}

fn append_url(rng: &mut Rng, out: &mut Vec<u8>) {
    let page = sample_zipf(rng, 2_000_000);
    let (site, category) = (page % 7, page % 1000);
    writeln!(out, "https://www.site{site}.example/catalogue/{category}/item?id={page}")
        .expect("a vector takes any bytes");
}

/// A million identifiers, all as likely.
fn append_uuid(rng: &mut Rng, out: &mut Vec<u8>) {
    let digits = format!("{:032x}", Rng::with_seed(rng.u64(..1_000_000)).u128(..));
    let groups = [&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]];
    out.extend(groups.join("-").bytes().chain([b'\n']));
}

fn append_distinct_word(rng: &mut Rng, out: &mut Vec<u8>) {
    out.extend((0..12).map(|_| rng.alphanumeric() as u8).chain([b'\n']));
}
