//! `dedup`: the first record with each key, in input order.

use std::collections::HashSet;

use crate::support::{TestDirectory, assert_error_all_configs, assert_stdout_all_configs};

#[test]
fn whole_lines_are_compared_without_their_terminators() {
    assert_stdout_all_configs("b\r\n\na\nB\n", &["dedup"], "in", "b\r\n\na\nb\n\r\na\r\nB");
    assert_stdout_all_configs("É\n", &["dedup", "-i"], "in", "É\né\n");
}

#[test]
fn csv_records_are_kept_unchanged_under_the_header() {
    let content = "k,v\r\n\"a\",1\r\na,2\r\nb,\"3\n\"\r\nb,\"3\n\"\r\n";
    assert_stdout_all_configs("k,v\r\n\"a\",1\r\nb,\"3\n\"\r\n", &["dedup", "-f", "k"], "t.csv", content);
    assert_stdout_all_configs("k,v\r\n\"a\",1\r\na,2\r\nb,\"3\n\"\r\n", &["dedup", "--header"], "t.csv", content);
    assert_error_all_configs(&["--header"], &["dedup"], "t.csv", content);
}

#[test]
fn records_without_a_key_are_all_kept_with_a_note() {
    let output = TestDirectory::new().run_with_stdin(&["dedup", "--csv", "-f", "a,b"], "a,b,c\n,,1\n,x,2\n,,3\n,x,4\n");
    output.assert_stdout("a,b,c\n,,1\n,x,2\n,,3\n");
    assert!(output.stderr.contains("2 records"), "{}", output.stderr);
}

#[test]
fn bad_record_prevents_all_output() {
    assert_error_all_configs(&["t.jsonl:3"], &["dedup", "-f", ".k"], "t.jsonl", "{\"k\":1}\n{\"k\":2}\n{\n");
}

#[test]
fn spilling_agrees_with_a_hash_set() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut generate_key = || if rng.u8(..) == 0 { String::new() } else { format!("{:020}", rng.u32(..40_000)) };
    let lines: Vec<String> =
        (0..30_000).map(|index| format!("{index};{}|{}\n", generate_key(), generate_key())).collect();
    let mut seen_keys = HashSet::new();
    let is_kept = |line: &&String| {
        let keys: Vec<_> = line.trim_end().split([';', '|']).skip(1).map(str::to_owned).collect();
        keys.iter().filter(|key| seen_keys.insert((*key).clone())).count() > 0 || keys.concat().is_empty()
    };
    let expected: String = lines.iter().filter(is_kept).cloned().collect();
    let directory = TestDirectory::new();
    directory.write_file("in", lines.concat());
    let args = ["dedup", "-d", ";", "-f", "2", "--split", "2=|", "in", "--memory"];
    for memory in ["1G", "1M"] {
        assert!(directory.run(&[&args[..], &[memory]].concat()).stdout == expected, "--memory {memory}");
    }
    directory.run(&[&args[..], &["1M", "--temp-dir", "absent"]].concat()).assert_error(&["absent"]);
}

#[test]
fn record_with_an_empty_list_or_no_match_is_kept() {
    let lines = ["{\"k\":1,\"a\":[]}\n", "{\"k\":2}\n", "{\"k\":1}\n", "{\"k\":1,\"a\":[7]}\n"];
    let content = lines.concat() + lines[3];
    assert_stdout_all_configs(lines.concat(), &["dedup", "-f", ".a[]"], "t.jsonl", &content);
    assert_stdout_all_configs(lines[..2].concat() + lines[3], &["dedup", "-f", ".k,.a[]"], "t.jsonl", &content);
    assert_stdout_all_configs("x\nx\nid=1\n", &["dedup", "-e", r"id=(\d)", "-f", "1"], "in", "x\nx\nid=1\nid=1 y\n");
    assert_stdout_all_configs("a\nb 1|2\n", &["dedup", "-f", "2", "--split", "2=|"], "in", "a\nb 1|2\nc 2\n");
    assert_stdout_all_configs("b 2\n", &["dedup", "-f", "2", "--where", "1=b"], "in", "a\nb 2\n");
}

#[test]
fn keys_that_are_far_longer_than_their_record_are_refused() {
    let line = format!("{} {}\n", "k".repeat(5000), "a|".repeat(5000));
    TestDirectory::new()
        .run_with_stdin(&["dedup", "-f", "1,2", "--split", "2=|"], line)
        .assert_error(&[":1", "repeats beside a list"]);
}
