//! `select`: fields or whole records, in input order.

use std::io::{BufRead, BufReader, Write};

use crate::support::{TestDirectory, assert_stdout_all_configs, run_all_configs};

#[test]
fn fields_are_printed_in_each_format() {
    let content = "k,v\n\"a\tb\",=1\n";
    for (options, expected) in [
        (&[][..], "=1\ta\\tb\n"),
        (&["--raw"], "=1\ta\tb\n"),
        (&["--format", "csv"], "v,k\n'=1,a\tb\n"),
        (&["--format", "csv", "--raw"], "v,k\n=1,a\tb\n"),
        (&["--format", "jsonl"], "{\"v\":\"=1\",\"k\":\"a\\tb\"}\n"),
        (&["--format", "table"], "v   k\n=1  a\\tb\n"),
    ] {
        let args = [&["select", "--csv", "-f", "v,k"], options].concat();
        TestDirectory::new().run_with_stdin(&args, content).assert_stdout(expected);
    }
}

#[test]
fn whole_records_are_printed_unchanged_under_the_header() {
    let content = "k,v\r\n\"a\n\",1\r\nb,2\r\n\"c\",3";
    assert_stdout_all_configs("k,v\r\n\"a\n\",1\r\n\"c\",3\n", &["select", "--where", "v!=2"], "t.csv", content);
    assert_stdout_all_configs("k,v\r\n", &["select", "--where", "v>9"], "t.csv", content);
    assert_stdout_all_configs("k,v\n", &["select", "--header"], "t.csv", "k,v");
}

#[test]
fn record_with_several_rows_is_printed_once() {
    assert_stdout_all_configs("a1 a2\na3\n", &["select", "-e", r"a\d"], "in", "a1 a2\nb1\na3\n");
}

#[test]
fn files_share_one_header_or_fail() {
    let directory = TestDirectory::new();
    for (name, content) in [("a.csv", "k,v\na,1\n"), ("b.csv", "k,v\r\nb,2\r\n"), ("c.csv", "v,k\n3,c\n")] {
        directory.write_file(name, content);
    }
    directory.run(&["select", "--header", "a.csv", "b.csv"]).assert_stdout("k,v\na,1\nb,2\r\n");
    directory.run(&["select", "--header", "a.csv", "c.csv"]).assert_error(&["c.csv: header \"v,k\"", "a.csv"]);
    directory.run(&["select", "-f", "k", "a.csv", "c.csv"]).assert_stdout("a\nc\n");
}

#[test]
fn exactly_the_rows_before_a_bad_record_are_printed() {
    let content = format!("{}warm\n{}", "7\n".repeat(300), "8\n".repeat(300));
    for (config, output) in run_all_configs(&["select", "--where", "1>0"], "in", content) {
        assert_eq!((output.status, output.stdout.to_string()), (Some(2), "7\n".repeat(300)), "{config}");
        assert!(output.stderr.contains("in:301"), "{config}: {}", output.stderr);
    }
}

#[test]
fn mistyped_path_prints_no_rows_from_a_small_file() {
    let directory = TestDirectory::new();
    directory.write_file("t.jsonl", "{\"k\":1}\n");
    directory.run(&["select", "-f", ".k,.typo", "t.jsonl"]).assert_error(&[".typo"]);
}

#[test]
fn rows_are_printed_before_the_input_ends() {
    let directory = TestDirectory::new();
    let mut child = directory.build_command(&["select", "-f", "2"]).spawn().unwrap();
    let (mut stdin, mut line) = (child.stdin.take().unwrap(), String::new());
    stdin.write_all(b"a first\n").unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "first\n");
    drop(stdin);
    assert!(child.wait().unwrap().success());
}

#[test]
fn top_agrees_with_a_stable_sort() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut rows: Vec<(usize, i32)> = (0..3000).map(|index| (index, rng.i32(-200..200))).collect();
    let format_rows = |rows: &[(usize, i32)]| -> String {
        rows.iter().map(|(index, tenths)| format!("{index} {}\n", f64::from(*tenths) / 10.0)).collect()
    };
    let content = format_rows(&rows) + "missing NA\n";
    rows.sort_by_key(|(_, tenths)| -tenths);
    assert_stdout_all_configs(format_rows(&rows[..20]), &["select", "--sort", "2", "--top", "20"], "in", &content);
    rows.sort_by_key(|(_, tenths)| *tenths);
    let args = ["select", "--sort", "2", "--reverse", "--memory", "1M"];
    TestDirectory::new().run_with_stdin(&args, &content).assert_stdout(format_rows(&rows));
}

#[test]
fn top_ranks_a_whole_record_once_by_its_best_row() {
    let content = "k,v\na,1|9|8\nb,7\nc,2|3\n";
    let args = ["select", "--split", "v=|", "--sort", "v", "--top", "2"];
    assert_stdout_all_configs("k,v\na,1|9|8\nb,7\n", &args, "t.csv", content);
    assert_stdout_all_configs("a\t9\na\t8\n", &[&args[..], &["-f", "k,v"]].concat(), "t.csv", content);
}
