//! `wordcount`, `merge` and `generate text`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use unicode_segmentation::UnicodeSegmentation;

use crate::support::{TestDirectory, assert_error_all_configs, assert_stdout_all_configs};

const FERRY: &str = include_str!("../../testdata/ferry.txt");

/// The expected table of counts of `keys`.
fn format_counts(keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut counts = BTreeMap::new();
    keys.into_iter().for_each(|key| *counts.entry(key.as_ref().to_vec()).or_insert(0) += 1);
    let mut rows: Vec<_> = counts.into_iter().collect();
    rows.sort_by_key(|row| Reverse(row.1));
    rows.iter().flat_map(|(key, count)| [format!("{count}\t").as_bytes(), key, b"\n"].concat()).collect()
}

#[test]
fn words_are_counted_by_each_rule() {
    assert_stdout_all_configs(format_counts(FERRY.split_whitespace()), &["wordcount"], "in", FERRY);
    let lower = FERRY.to_lowercase();
    let letters = lower.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    assert_stdout_all_configs(format_counts(letters), &["wordcount", "-i", "--words", "letters"], "in", FERRY);
    let expected = format_counts(["3.14", "Don't", "МИР", "中", "文", "Don't"]);
    assert_stdout_all_configs(
        expected,
        &["wordcount", "--words", "unicode"],
        "in",
        "Don't: 3.14, МИР — 中文。\"Don't\"",
    );
}

#[test]
fn any_byte_but_whitespace_belongs_to_a_word() {
    let words: [&[u8]; 5] = [b"a", b"a\0", b"\xff\\", b"a", b"\x1b"];
    assert_stdout_all_configs(format_counts(words), &["wordcount"], "in", b"a\x0ba\0\r\n\xff\\\x0c\ta \x1b");
}

#[test]
fn ngrams_stay_within_a_line() {
    let lines = FERRY.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let ngrams = lines.flat_map(|words| words.windows(3).map(|words| words.join(" ")).collect::<Vec<_>>());
    assert_stdout_all_configs(format_counts(ngrams), &["wordcount", "--ngram", "3"], "in", FERRY);
}

#[test]
fn options_select_order_and_format_rows() {
    let run =
        |args: &str| TestDirectory::new().run_with_stdin(&args.split(' ').collect::<Vec<_>>(), "c c c =b =b a a d");
    run("wordcount --top 2").assert_stdout("3\tc\n2\t=b\n");
    run("wordcount --top 2 --sort key --format csv").assert_stdout("count,word\n2,'=b\n3,c\n");
    run("wordcount --min-count 3 --format jsonl").assert_stdout("{\"count\":3,\"word\":\"c\"}\n");
    run("wordcount --ngram 9").assert_stdout("");
    run("wordcount --ngram 0").assert_error(&["--ngram"]);
    run("wordcount --top 1 --shard 1/2").assert_error(&["--top", "--shard"]);
    TestDirectory::new()
        .run_with_stdin(&["wordcount", "--format", "jsonl"], b"a a caf\xe9")
        .assert_error(&["UTF-8", "--encoding"]);
}

#[test]
fn spilling_gives_same_output_and_leaves_no_file() {
    let directory = TestDirectory::new();
    let text = directory.run(&["generate", "text", "--size", "600K", "--skew", "0.7"]).stdout;
    directory.write_file("in", &text);
    let expected = format_counts(str::from_utf8(&text).unwrap().split_whitespace());
    directory.run(&["wordcount", "-j", "2", "--memory", "512K", "--temp-dir", ".", "in"]).assert_stdout(expected);
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
    directory
        .run(&["wordcount", "-j", "2", "--memory", "512K", "--temp-dir", "absent", "in"])
        .assert_error(&["absent"]);
}

#[test]
fn merged_shards_equal_one_run() {
    let directory = TestDirectory::new();
    directory.write_file("in", FERRY);
    let shards = ["1/3", "2/3", "3/3"].map(|shard| directory.run(&["wordcount", "--shard", shard, "in"]).stdout);
    assert_stdout_all_configs(
        format_counts(FERRY.split_whitespace()),
        &["merge"],
        "in",
        shards.map(Vec::from).concat(),
    );
}

#[test]
fn merge_keeps_keys_as_they_are_unless_told_that_they_are_fields() {
    let tables = "4294967296\ta\\tb\tc\r\n\n1\ta!\t\n4294967296\ta\\tb\tc\n1\ta\\n\tz";
    assert_stdout_all_configs("8589934592\ta\\tb\tc\n1\ta!\t\n1\ta\\n\tz\n", &["merge"], "in", tables);
    let expected = "count,x,y\n8589934592,a\tb,c\n1,\"a\n\",z\n1,a!,\n";
    TestDirectory::new()
        .run_with_stdin(&["merge", "--fields", "x,y", "--format", "csv"], tables)
        .assert_stdout(expected);
}

#[test]
fn merge_names_the_first_line_that_is_not_a_count() {
    assert_error_all_configs(&["in:3:", "2 b"], &["merge"], "in", "1\ta\n\n2 b\n-3\tc\n");
    let merge = |text| TestDirectory::new().run_with_stdin(&["merge"], text);
    merge("18446744073709551616\ta\n").assert_error(&[":1:", "64 bits"]);
    merge("9223372036854775808\ta\n9223372036854775808\ta\n").assert_error(&["64 bits"]);
}

#[test]
fn word_of_letters_starts_with_a_letter() {
    let args = ["wordcount", "--words", "letters"];
    assert_stdout_all_configs(
        format_counts(["you", "you", "e\u{301}"]),
        &args,
        "in",
        "❤\u{fe0f} you ❤\u{fe0f}you e\u{301}",
    );
}

#[test]
fn invalid_utf8_is_an_error_unless_it_may_separate_words() {
    for rule in ["letters", "unicode"] {
        assert_error_all_configs(&["in:2", "--encoding"], &["wordcount", "--words", rule], "in", b"a\nb\xe9a\n\xff");
        let args = ["wordcount", "--words", rule, "--skip-bad"];
        assert_stdout_all_configs(format_counts(["a", "b", "a"]), &args, "in", b"a\nb\xe9a\n\xff");
        let args = ["wordcount", "--words", rule, "-f", "text"];
        assert_error_all_configs(&["in.csv:3", "--encoding"], &args, "in.csv", b"n,text\n\xe9,a\n2,b\xe9\n");
    }
}

#[test]
fn words_of_a_field_agree_with_a_reference() {
    let documents: Vec<String> = FERRY.lines().collect::<Vec<_>>().chunks(3).map(|lines| lines.join("\n")).collect();
    let content: String = documents.iter().map(|text| format!("{}\n", serde_json::json!({"text": text}))).collect();
    let word_lists = || documents.iter().map(|text| text.split_whitespace().collect::<Vec<_>>());
    assert_stdout_all_configs(
        format_counts(word_lists().flatten()),
        &["wordcount", "-f", ".text"],
        "in.jsonl",
        &content,
    );

    let distinct_words = word_lists().flat_map(BTreeSet::from_iter);
    assert_stdout_all_configs(
        format_counts(distinct_words),
        &["wordcount", "-f", ".text", "--once-per-record"],
        "in.jsonl",
        &content,
    );

    let bigrams = word_lists().flat_map(|words| words.windows(2).map(|pair| pair.join(" ")).collect::<Vec<_>>());
    assert_stdout_all_configs(
        format_counts(bigrams),
        &["wordcount", "-f", ".text", "--ngram", "2"],
        "in.jsonl",
        &content,
    );
}

#[test]
fn once_per_record_without_fields_counts_lines() {
    assert_stdout_all_configs("2\ta\n1\tb\n", &["wordcount", "--once-per-record", "-i"], "in", "a A b\n\na a");
}

#[test]
fn stop_words_apply_after_lowercasing_and_break_ngrams() {
    let directory = TestDirectory::new();
    directory.write_file("stop", "\u{feff}The\r\nof\r\n");
    let run = |options: &[&str]| {
        directory
            .run_with_stdin(&[&["wordcount", "--stop-words", "stop"], options].concat(), "the end OF The long road")
    };
    run(&[]).assert_stdout(format_counts(["the", "end", "OF", "long", "road"]));
    run(&["-i"]).assert_stdout(format_counts(["end", "long", "road"]));
    run(&["-i", "--ngram", "2"]).assert_stdout("1\tlong road\n");
}

#[test]
fn json_lines_without_a_field_get_a_note() {
    let directory = TestDirectory::new();
    directory.write_file("in.jsonl", "{}\n");
    let output = directory.run(&["wordcount", "in.jsonl"]);
    output.assert_stdout("1\t{}\n");
    assert!(output.stderr.contains("-f"), "{}", output.stderr);
}

#[test]
fn long_line_without_whitespace_is_divided_between_words() {
    let mut rng = fastrand::Rng::with_seed(1);
    let tokens = ["a", "Я", "中", "7", ",", ",", "，", "。", "-", ".", "'", "\u{301}", "é"];
    let text: String = (0..3000).map(|_| rng.choice(tokens).unwrap()).collect();
    let runs = text.split(|character: char| !character.is_alphabetic() && character != '\u{301}');
    let letter_words = runs.map(|run| run.trim_start_matches('\u{301}')).filter(|word| !word.is_empty());
    for (rule, words) in [("letters", letter_words.collect::<Vec<_>>()), ("unicode", text.unicode_words().collect())] {
        assert_stdout_all_configs(
            format_counts(words),
            &["wordcount", "--words", rule, "--max-record", "200"],
            "in",
            &text,
        );
    }
}
