//! `grep` against ripgrep and GNU grep.

use std::ops::Range;

use forseti::lab::generate::{Rng, sample_zipf};

use super::input::{LINUX_GZIP, SMALL_FILES};
use super::words::{CHINESE, RUSSIAN, URLS};
use crate::benchmark::Benchmark;
use crate::candidate::FILE;
use crate::dataset::Dataset;
use crate::output_check::OutputCheck;

const LINUX: Dataset = Dataset::Records("linux.txt", append_code_line);
const WINDOWS_1251: Dataset = Dataset::Derived("russian-1251.txt", &RUSSIAN, r#"iconv -c -t cp1251 "$0" > "$1""#);

pub fn list_benchmarks() -> Vec<Benchmark> {
    let searches = [
        ("classes", LINUX, "-n", "[A-Z]{4}_[A-Z]+.*;"),
        ("literal", LINUX, "-n", "EXPORT_SYMBOL"),
        ("inner literal", LINUX, "-n", r"\w+_lock\("),
        ("-i", LINUX, "-ni", "deadlock"),
        ("-w", LINUX, "-nw", "lock"),
        ("branches", LINUX, "-n", "kmalloc|kfree|vmalloc|mutex_init"),
        ("most lines", LINUX, "-n", "e"),
        ("-cv", LINUX, "-cv", "define"),
        ("russian -i", RUSSIAN, "-ni", "любовь"),
        ("chinese", CHINESE, "-n", "文件系统"),
        ("urls", URLS, "-c", r"site3\.example/catalogue/9[0-9]{2}/"),
        ("small files", SMALL_FILES, "-n", "Jerusalem"),
        ("small files -l", SMALL_FILES, "-l", "Jerusalem"),
    ];
    let build_search = |(name, dataset, options, pattern): (&str, Dataset, &str, &str)| {
        let benchmark = Benchmark::new(format!("grep {name}"), dataset, &["grep", options, "-e", pattern, FILE]);
        add_peers(benchmark, dataset, &[options, pattern], "C.UTF-8")
    };
    let mut rng = Rng::with_seed(1);
    let words = write_patterns("words", 10_000, || generate_word(&mut rng, 5..12));
    let gaps = write_patterns("gaps", 400, || [(); 2].map(|()| generate_word(&mut rng, 3..4)).join(".*"));
    // These patterns are ASCII, and GNU grep is fastest in the C locale.
    let ascii_searches = [
        ("context", ["-nC3", "-e", "Deadlock"]),
        ("-o", ["-o", "-e", "[a-z]+_[a-z]+"]),
        ("10,000 words -Fi", ["-Fi", "-f", &words]),
        ("400 regexes", ["-n", "-f", &gaps]),
    ];
    let build_ascii_search = |(name, args): (&str, [&str; 3])| {
        let command = [&["grep"], &args[..], &[FILE]].concat();
        add_peers(Benchmark::new(format!("grep {name}"), LINUX, &command), LINUX, &args, "C")
    };
    let benchmarks = searches.map(build_search).into_iter().chain(ascii_searches.map(build_ascii_search));
    benchmarks.chain(list_decoding_benchmarks()).collect()
}

fn list_decoding_benchmarks() -> [Benchmark; 2] {
    let build_benchmark = |name, dataset, args: &[&str], ripgrep_option| {
        let ripgrep = [&["rg", ripgrep_option], args, &[FILE]].concat();
        Benchmark::new(name, dataset, &[&["grep"], args, &[FILE]].concat()).with_peer(
            "ripgrep",
            OutputCheck::Exact,
            &ripgrep,
        )
    };
    let igzip = ["sh", "-c", r#"igzip -dc "$0" | rg -an kfree"#, FILE];
    [
        build_benchmark("grep gzip", LINUX_GZIP, &["-ne", "kfree"], "-az").with_peer(
            "igzip, ripgrep",
            OutputCheck::Exact,
            &igzip,
        ),
        build_benchmark("grep --encoding", WINDOWS_1251, &["--encoding=cp1251", "-ne", "Да"], "-a"),
    ]
}

fn add_peers(benchmark: Benchmark, dataset: Dataset, args: &[&str], locale: &str) -> Benchmark {
    // The peers search a directory's files in any order.
    let is_directory = dataset.get_name() == SMALL_FILES.get_name();
    let check = if is_directory { OutputCheck::UnorderedLines } else { OutputCheck::Exact };
    // GNU grep rejects `-E` together with `-F`.
    let gnu_flags = if args[0].contains('F') { "-ra" } else { "-raE" };
    benchmark
        .with_peer("ripgrep", check, &[&["rg", "-a", "--no-ignore", "--include-zero"], args, &[FILE]].concat())
        .with_peer("GNU grep", check, &[&[&*format!("LC_ALL={locale}"), "grep", gnu_flags], args, &[FILE]].concat())
}

/// Writes a file of `count` patterns for `-f`, and returns its path.
fn write_patterns(name: &str, count: usize, mut generate_pattern: impl FnMut() -> String) -> String {
    let path = format!("{}/grep-{name}.txt", env!("CARGO_TARGET_TMPDIR"));
    let patterns: String = (0..count).map(|_| generate_pattern() + "\n").collect();
    std::fs::write(&path, patterns).expect("Cargo's temporary directory is writable");
    path
}

fn generate_word(rng: &mut Rng, len_range: Range<usize>) -> String {
    (0..rng.usize(len_range)).map(|_| rng.lowercase()).collect()
}

/// Appends a line that resembles C closely enough for every search to find something.
fn append_code_line(rng: &mut Rng, out: &mut Vec<u8>) {
    const RARE_WORDS: [&str; 6] = ["#define", "lock", "spin_lock(", "kfree(", "EXPORT_SYMBOL(", "Deadlock"];
    for _ in 0..rng.usize(1..8) {
        let mut word_rng = Rng::with_seed(sample_zipf(rng, 100_000));
        match RARE_WORDS.get(rng.usize(..1000)) {
            Some(word) => out.extend_from_slice(word.as_bytes()),
            None => out.extend((0..word_rng.usize(2..10)).map(|_| word_rng.lowercase() as u8)),
        }
        out.push(b"   _"[rng.usize(..4)]);
    }
    out.extend_from_slice(b";\n");
}
