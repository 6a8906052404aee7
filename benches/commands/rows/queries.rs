//! Steps, `select`, `dedup` and `wordcount -f`.

use std::io::Write;

use forseti::lab::generate::{Rng, sample_zipf};

use super::csv_peers::add_miller;
use super::fields::{GROUPS, LOG, MOVIES};
use super::words::LINUX;
use crate::benchmark::Benchmark;
use crate::candidate::{CSV_FILE, FILE};
use crate::dataset::Dataset;
use crate::output_check::OutputCheck;

const DOCUMENTS: Dataset = Dataset::Records("docs.jsonl", append_document);

/// A row's name, its input, forseti's arguments, the engines' query, and how their outputs are compared.
type QueryRow = (&'static str, Dataset, &'static str, &'static str, OutputCheck);

pub fn list_benchmarks() -> Vec<Benchmark> {
    use OutputCheck::{Exact, Skip, UnorderedLines};
    let rows = [
        ("freq --where", LOG, "freq --log -f path --where status=404", "not-found-paths", Exact),
        // The engines print times in formats of their own.
        ("stats --bucket", LOG, "stats --log -g time --bucket time=1h -a rows,distinct:ip", "hourly-visitors", Skip),
        ("wordcount -f", DOCUMENTS, "wordcount -f .text", "document-words", Exact),
        (
            "wordcount --once-per-record",
            DOCUMENTS,
            "wordcount -f .text --once-per-record",
            "document-frequencies",
            Exact,
        ),
        // The peers keep the byte-order marks that start a few lines.
        ("dedup", LINUX, "dedup", "first-lines", Skip),
        ("freq --sub", LOG, r"freq --log -f path --sub path \?.* ", "pages", Exact),
        ("freq --length", LOG, "freq --log -f path --length path=bytes", "path-lengths", Exact),
    ];
    let build_benchmark = |(name, dataset, command, query, check): QueryRow| {
        let args: Vec<&str> = command.split(' ').chain([FILE]).collect();
        Benchmark::new(name, dataset, &args).with_engines(query, check)
    };
    // Each row on CSV, with the arguments of xan and of Miller.
    let csv_rows: [(_, &[&str], _); 5] = [
        (
            ("select --where", GROUPS, "select -f id3,v3 --where v1>=4", "selected-rows", UnorderedLines),
            &["parallel", "cat", "-P", "search -r -s v1 [45] | select id3,v3"],
            "filter $v1>=4 then cut -f id3,v3",
        ),
        // Rows with equal numbers may be in any order, so any of them may be the tenth.
        (
            ("select --top", GROUPS, "select -f id3,v3 --sort v3 --top 10", "largest-rows", Skip),
            &["parallel", "top", "-l", "10", "v3"],
            "top -n 10 -f v3 -a then cut -f id3,v3",
        ),
        (
            ("select --sort", GROUPS, "select -f id3,v3 --sort v3 --where v1=5", "sorted-rows", UnorderedLines),
            &["run", "search -e -s v1 5 | select id3,v3 | sort --parallel -NR -s v3"],
            "filter $v1==5 then cut -f id3,v3 then sort -nr v3",
        ),
        // ClickHouse and DuckDB may keep any row of a key.
        (("dedup -f", GROUPS, "dedup -f id3", "first-rows", Skip), &["dedup", "-s", "id3"], "head -n 1 -g id3"),
        (
            ("freq --split", MOVIES, "freq --header -f 3 --split 3=|", "genres", Exact),
            &["parallel", "freq", "-A", "-s", "2", "--sep", "|"],
            "--implicit-csv-header filter NR>1 then nest --evar | -f 3 then count-distinct -f 3",
        ),
    ];
    let build_csv_benchmark = |(row @ (.., check), xan_args, miller_args): (QueryRow, &[&str], &str)| {
        // These peers print counts in layouts of their own.
        let check = if check == Exact { Skip } else { check };
        let benchmark = build_benchmark(row).with_peer("xan", check, &[&["xan"], xan_args, &[CSV_FILE]].concat());
        add_miller(benchmark, check, &format!("mlr --csv {miller_args}"))
    };
    rows.map(build_benchmark).into_iter().chain(csv_rows.map(build_csv_benchmark)).collect()
}

/// A JSON object with a text of some hundred words on several lines.
fn append_document(rng: &mut Rng, out: &mut Vec<u8>) {
    let generate_word =
        |index: usize| format!("w{:x}{}", sample_zipf(rng, 900_000), if index % 8 == 7 { r"\n" } else { " " });
    let text: String = (0..300).map(generate_word).collect();
    writeln!(out, r#"{{"id": {}, "text": "{text}"}}"#, rng.u32(..)).expect("writing to a Vec cannot fail");
}
