//! One text in each input mode: read, piped, sharded, compressed, in many small files, and out of the cache; and `count`.

use super::fields::LOG;
use super::words::{KJV, LINUX};
use crate::benchmark::Benchmark;
use crate::candidate::{FILE, FORSETI};
use crate::dataset::Dataset;
use crate::output_check::OutputCheck;

const GZIP: Dataset = Dataset::Derived("text.gz", &KJV, r#"gzip -1 < "$0" > "$1""#);
const GZIPS: Dataset =
    Dataset::Derived("gzips", &KJV, r#"mkdir "$1"; split -n l/4 --filter 'gzip -1 > "$FILE.gz"' "$0" "$1/""#);
const LOG_GZIP: Dataset = Dataset::Derived("access.log.gz", &LOG, r#"gzip < "$0" > "$1""#);
pub const LINUX_GZIP: Dataset = Dataset::Derived("linux.txt.gz", &LINUX, r#"gzip < "$0" > "$1""#);
const HALF_LOG: Dataset = Dataset::Derived("access-half.log", &LOG, r#"split -n l/1/2 "$0" > "$1""#);
/// Files of up to 8 KiB.
pub const SMALL_FILES: Dataset = Dataset::Derived("small", &KJV, r#"mkdir "$1"; split -a 5 -C 8K "$0" "$1/""#);

/// Drops one file from the page cache, with GNU dd.
const EVICT: &str = r#"dd if="$0" iflag=nocache count=0 status=none"#;

/// Each compressed file, and the fastest command that decodes it and does nothing else.
const COMPRESSED_FILES: [(Dataset, &str); 7] = [
    (LINUX_GZIP, "igzip -t"),
    (LOG_GZIP, "igzip -t"),
    (Dataset::Derived("linux.txt.bgz", &LINUX, r#"bgzip < "$0" > "$1""#), "bgzip -t -@$(nproc)"),
    (Dataset::Derived("linux.txt.zst", &LINUX, r#"pzstd -q -c "$0" > "$1""#), "pzstd -q -t -p$(nproc)"),
    (Dataset::Derived("linux.txt.lz4", &LINUX, r#"lz4 -q < "$0" > "$1""#), "lz4 -q -t"),
    (Dataset::Derived("linux150.txt.bz2", &LINUX, r#"head -c 150000000 "$0" | lbzip2 > "$1""#), "lbzip2 -t"),
    (Dataset::Derived("linux150.txt.xz", &LINUX, r#"head -c 150000000 "$0" | xz -2 -T2 > "$1""#), "xz -t -T0"),
];

pub fn list_benchmarks() -> Vec<Benchmark> {
    let decode_rows = COMPRESSED_FILES.map(|(dataset, peer)| {
        let name = format!("decode {}", dataset.get_name());
        let script = format!(r#"exec {peer} "$0""#);
        Benchmark::new(name, dataset, &["count", "-l", FILE]).with_peer(
            peer.split_once(' ').map_or(peer, |(program, _)| program),
            OutputCheck::Skip,
            &build_shell_command(&script),
        )
    });
    let count_rows = ["-l", "-w", "-c"].map(|option| {
        let wc = ["LC_ALL=C", "wc", option, FILE];
        Benchmark::new(format!("count {option}"), KJV, &["count", option, FILE]).with_peer(
            "wc",
            OutputCheck::FirstField,
            &wc,
        )
    });
    let through_pipe = ["sh", "-c", r#"cat "$0" | "$@" /dev/stdin"#, FILE];
    let stream_rows = [
        // The peers read the file itself.
        Benchmark::with_prefix("freq piped", LOG, &through_pipe, &["freq", "-f", "1"])
            .with_reference("cat | cat", OutputCheck::Skip, &build_shell_command(r#"cat "$0" | cat > /dev/null"#))
            .with_engines("addresses", OutputCheck::Exact),
        Benchmark::new("freq gzip", LOG_GZIP, &["freq", "-f", "1", FILE]).with_engines("addresses", OutputCheck::Exact),
        Benchmark::new("freq --shard", LOG, &["freq", "-f", "1", "--shard", "1/2", FILE])
            .with_peer_dataset(HALF_LOG)
            .with_engines("addresses", OutputCheck::Exact),
    ];
    list_mode_benchmarks().into_iter().chain(stream_rows).chain(decode_rows).chain(count_rows).collect()
}

fn list_mode_benchmarks() -> Vec<Benchmark> {
    let build_word_count = |name: &str, dataset: Dataset| Benchmark::new(name, dataset, &["wordcount", FILE]);
    let evict_before = |script: &str| format!("{EVICT}; {script}");
    vec![
        build_word_count("wordcount small files", SMALL_FILES).with_engines("wordcount", OutputCheck::Exact),
        build_word_count("wordcount gzip", GZIP).with_engines("wordcount", OutputCheck::Exact),
        build_word_count("wordcount four gzips", GZIPS).with_engines("wordcount", OutputCheck::Exact),
        build_word_count("input modes: streams", KJV)
            .with_reference("--no-mmap", OutputCheck::Exact, &[FORSETI, "wordcount", "--no-mmap", FILE])
            .with_reference("piped", OutputCheck::Exact, &build_shell_command(r#"cat "$0" | "$1" wordcount"#)),
        build_word_count("input modes: cold", KJV)
            .with_reference(
                "cold cat",
                OutputCheck::Skip,
                &build_shell_command(&evict_before(r#"cat "$0" > /dev/null"#)),
            )
            .with_reference(
                "cold --no-mmap",
                OutputCheck::Exact,
                &build_shell_command(&evict_before(r#""$1" wordcount --no-mmap "$0""#)),
            )
            .with_reference("cold", OutputCheck::Exact, &build_shell_command(&evict_before(r#""$1" wordcount "$0""#))),
    ]
}

/// A script whose `$0` is the input and whose `$1` is forseti.
fn build_shell_command(script: &str) -> [&str; 5] {
    ["sh", "-c", script, FILE, FORSETI]
}
