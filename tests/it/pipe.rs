//! `pipe`, with the system's own tools as commands.

use std::fs;
use std::os::unix::fs::FileExt;

use bstr::ByteSlice;

use crate::support::{CommandOutput, TestDirectory, assert_stdout_all_configs, gzip, run_all_configs};

fn generate_numbers(count: usize) -> String {
    (0..count).map(|n| format!("{n}\n")).collect()
}

fn sort_lines(text: &[u8]) -> Vec<&[u8]> {
    let mut lines = Vec::from_iter(text.lines_with_terminator());
    lines.sort_unstable();
    lines
}

fn count_starts(directory: &TestDirectory) -> usize {
    fs::read(directory.path().join("starts")).unwrap().len()
}

/// Runs an awk `program` as three processes, each with a header and a third of the rows `10,x` to `39,x`.
fn run_awk_on_three_parts(options: &[&str], program: &str) -> CommandOutput {
    let directory = TestDirectory::new();
    // No process reads until all have started, and a part does not fit in a pipe, so each worker keeps its own part.
    let script = r#"echo >> starts; until [ $(wc -l < starts) -ge 3 ]; do sleep 0.01; done; exec awk -F, "$0""#;
    let rows: String = (10..40).map(|id| format!("{id},x,{}\n", "-".repeat(10_000))).collect();
    directory.write_file("in.csv", format!("id,kind,padding\n{rows}"));
    let args = ["pipe", "--header", "-j3", "--grain=1", "--policy=static", "in.csv"];
    directory.run(&[&args, options, &["--", "sh", "-c", script, program]].concat())
}

#[test]
fn output_is_in_input_order() {
    let expected: String = (0..200).filter(|n| n % 3 > 0).map(|n| format!("{n}\n+\n")).collect();
    let program = r#"$1 % 3 { buffer = buffer $0 "\n+\n" } END { printf "%s", buffer }"#;
    assert_stdout_all_configs(expected, &["pipe", "--", "awk", program], "in.txt", generate_numbers(200));
    assert_stdout_all_configs("a\r\n\0\nlast", &["pipe", "--", "cat"], "in.txt", "a\r\n\0\nlast");
}

#[test]
fn later_output_is_buffered_in_temp_dir() {
    let (directory, text) = (TestDirectory::new(), generate_numbers(300_000));
    directory.write_file("in", &text);
    // The first process waits until another has written all its output.
    let script = r#"read n; [ $n = 0 ] && until [ -e done ]; do sleep 0.01; done; echo $n; cat; : > done"#;
    let args = ["pipe", "-j3", "--policy=static", "in", "--", "sh", "-c", script];
    directory.run(&args).assert_stdout(&text);
    fs::remove_file(directory.path().join("done")).unwrap();
    let output = directory.build_command(&args).env("TMPDIR", "absent").output().unwrap();
    CommandOutput::from(output).assert_error(&["absent", "--temp-dir"]);
}

#[test]
fn very_large_file_is_released_in_ranges_and_printed_in_order() {
    let directory = TestDirectory::new();
    let file = fs::File::create(directory.path().join("in")).unwrap();
    // A sparse file of 300 lines of 1 MiB, each ending in its number.
    for n in 0..300 {
        file.write_all_at(format!("{n:03}\n").as_bytes(), ((n + 1) << 20) - 4).unwrap();
    }
    // No process reads until two have started, so each worker processes its own share of the first range.
    let script = r#"echo >> starts; until [ $(wc -l < starts) -ge 2 ]; do sleep 0.01; done
        tr -d '\0' | awk 'NR == 1 { print >> "first-lines" } 1'"#;
    let args = ["pipe", "-j2", "--memory=64M", "--policy=static", "in", "--", "sh", "-c", script];
    directory.run(&args).assert_stdout(String::from_iter((0..300).map(|n| format!("{n:03}\n"))));
    // The window holds 256 lines. Without it, the second share would start at line 150.
    let first_lines = fs::read_to_string(directory.path().join("first-lines")).unwrap();
    assert!(first_lines.lines().any(|line| (1..=128).contains(&line.parse::<u32>().unwrap())), "{first_lines}");
}

#[test]
fn process_continues_across_files_and_missing_line_ends_are_added() {
    let directory = TestDirectory::new();
    for n in 0..30 {
        directory.write_file(&format!("d/{n:02}"), n.to_string());
    }
    directory.run(&["pipe", "-j1", "d", "--", "awk", "END { print NR }"]).assert_stdout("30\n");
    directory.write_file("d/10", "");
    directory.write_file("d/20", gzip("20"));
    let expected = generate_numbers(30).replace("10\n", "");
    directory.run(&["pipe", "-j4", "d", "--", "cat"]).assert_stdout(expected.trim_end());
}

#[test]
fn every_process_gets_header_and_whole_csv_records() {
    let csv = format!("\"k\nk\";v\n{}", "a;\"x\ny\"\n".repeat(40));
    let program = r#"NR == 1 && $0 != "\"k" { exit 3 } NR > 2 { printf "%d", NR % 2 } END { exit NR % 2 }"#;
    assert_stdout_all_configs("10".repeat(40), &["pipe", "--header", "--", "awk", program], "in.csv", csv);
}

#[test]
fn tabular_input_requires_header_option() {
    let directory = TestDirectory::new();
    for name in ["in.csv", "in.tsv"] {
        directory.write_file(name, "1\n2\n");
        directory.run(&["pipe", name, "--", "cat"]).assert_error(&["--header", "--no-header"]);
        directory.run(&["pipe", "--no-header", name, "--", "cat"]).assert_stdout("1\n2\n");
    }
}

#[test]
fn copied_header_is_printed_once() {
    for (header, row) in [("id,k\n", "1,x\n"), ("id,k\r\n", "1,x\r\n"), ("\"i\nd\",k\n", "1,x\n"), ("id\n", "id\n")] {
        let csv = header.to_owned() + &row.repeat(30);
        assert_stdout_all_configs(&csv, &["pipe", "--header", "--", "cat"], "in.csv", &csv);
    }
}

#[test]
fn first_line_is_header_if_it_shares_cell_or_is_printed_for_header_alone() {
    let ids: String = (10..40).map(|id| format!("{id}\n")).collect();
    // Like Miller, this prints its header only when it has a row.
    let lazy_header = r#"NR == 2 { print "\"id\"\tscore" } NR > 1 { print $1 }"#;
    run_awk_on_three_parts(&[], lazy_header).assert_stdout(format!("\"id\"\tscore\n{ids}"));
    run_awk_on_three_parts(&[], r#"{ print NR == 1 ? "score" : $1 }"#).assert_stdout(format!("score\n{ids}"));
    // The first process prints nothing.
    let filter = r#"NR > 1 && $1 % 10 == 5 && $1 > 20 { print "id"; print $1 }"#;
    run_awk_on_three_parts(&[], filter).assert_stdout("id\n25\n35\n");

    let output = run_awk_on_three_parts(&["--unordered"], lazy_header);
    assert!(output.stdout.starts_with(b"\"id\""), "{output:?}");
    assert_eq!(sort_lines(&output.stdout), sort_lines(format!("\"id\"\tscore\n{ids}").as_bytes()));
}

#[test]
fn repeated_first_line_is_data() {
    run_awk_on_three_parts(&[], "NR > 1 { print $2 }").assert_stdout("x\n".repeat(30));
    run_awk_on_three_parts(&[], r#"NR > 1 { print "kind" }"#).assert_stdout("kind\n".repeat(30));
}

#[test]
fn ambiguous_first_line_requires_output_header_option() {
    let program = r#"NR == 2 { print "score" } NR > 1 && $1 % 10 == 5 { print $1 }"#;
    for options in [&[][..], &["--unordered"]] {
        let output = run_awk_on_three_parts(options, program);
        assert!(output.status == Some(2) && output.stderr.contains("--output-header"), "{output:?}");
    }
    run_awk_on_three_parts(&["--output-header=yes"], program).assert_stdout("score\n15\n25\n35\n");
    run_awk_on_three_parts(&["--output-header=no"], program).assert_stdout("score\n15\nscore\n25\nscore\n35\n");
}

#[test]
fn output_header_that_changes_between_processes_is_error() {
    let output = run_awk_on_three_parts(&[], r#"NR > 1 && $1 % 10 == 5 { print $1 < 30 ? "id" : "id,more" }"#);
    assert!(output.status == Some(2) && output.stderr.contains("header differs"), "{output:?}");
}

#[test]
fn file_with_different_header_starts_new_process() {
    let directory = TestDirectory::new();
    for (name, text) in [("d/a", "h\n1\n"), ("d/b", "h\n2\n"), ("d/c", "g\n3\n"), ("d/d", "h\n4\n")] {
        directory.write_file(name, text);
    }
    for workers in ["-j1", "-j4"] {
        directory.run(&["pipe", workers, "--header", "d", "--", "cat"]).assert_stdout("h\n1\n2\ng\n3\nh\n4\n");
    }
    directory.run(&["pipe", "--unordered", "--header", "d", "--", "true"]).assert_error(&["headers differ"]);
}

#[test]
fn unordered_mode_starts_one_process_per_worker_and_keeps_lines_whole() {
    let text: String = (0..12).map(|n| format!("{}\n", n.to_string().repeat(n * 15_000))).collect();
    let directory = TestDirectory::new();
    directory.write_file("in", &text);
    let script = "echo >> starts; cat";
    let output =
        directory.run(&["pipe", "--unordered", "-j3", "--policy=chunks:size=1K", "in", "--", "sh", "-c", script]);
    assert_eq!(output.status, Some(0), "{}", output.stderr);
    assert!(sort_lines(&output.stdout) == sort_lines(text.as_bytes()));
    assert_eq!(count_starts(&directory), 3);
    directory.run(&["pipe", "--unordered", "-j2", "in", "--", "printf", "x"]).assert_stdout("x\nx");
}

#[test]
fn uniform_input_starts_at_most_three_processes_per_worker() {
    // A share of the shorter lines fits in a pipe, and a share of the longer ones does not.
    for line_len in [100, 2000] {
        let (directory, text) = (TestDirectory::new(), format!("{}\n", "x".repeat(line_len)).repeat(200));
        directory.write_file("in", &text);
        let script = r#"echo >> starts; while read -r line; do sleep 0.005; echo "$line"; done"#;
        directory.run(&["pipe", "-j16", "in", "--", "sh", "-c", script]).assert_stdout(&text);
        assert!(count_starts(&directory) <= 48, "{} starts for lines of {line_len} bytes", count_starts(&directory));
    }
}

#[test]
fn command_runs_once_on_empty_input() {
    assert_stdout_all_configs("0\n", &["pipe", "--", "awk", "END { print NR }"], "in.txt", "");
    assert_stdout_all_configs("h\n", &["pipe", "--header", "--", "cat"], "in.txt", "h\n");
}

#[test]
fn command_may_stop_reading_early() {
    let directory = TestDirectory::new();
    directory.write_file("in", generate_numbers(100_000));
    directory.run(&["pipe", "-j1", "in", "--", "head", "-n1"]).assert_stdout("0\n");
}

#[test]
fn failure_names_input_range_and_ok_status() {
    let directory = TestDirectory::new();
    directory.write_file("in", "a\nb\n");
    let output = directory.run(&["pipe", "-j1", "in", "--", "grep", "z"]);
    output.assert_error(&["\"grep\"", "bytes 0 to 4 of in", "--ok-status"]);
    directory.run(&["pipe", "--ok-status=0,1", "in", "--", "grep", "b"]).assert_stdout("b\n");
    directory.run(&["pipe", "in", "--", "sh", "-c", "kill -9 $$"]).assert_error(&["signal"]);
}

#[test]
fn spawn_failure_names_program() {
    for (config, output) in run_all_configs(&["pipe", "--", "no-such-program"], "in.txt", "a\n") {
        let is_named = output.stderr.contains("cannot start \"no-such-program\"");
        assert!(output.status == Some(2) && is_named, "{config}: {output:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn children_are_pinned_only_on_request() {
    let directory = TestDirectory::new();
    directory.write_file("in", "a\n");
    directory.run(&["pipe", "in", "--", "nproc"]).assert_stdout(directory.run_shell("nproc").stdout);
    directory.run(&["pipe", "--pin=on", "in", "--", "nproc"]).assert_stdout("1\n");
}
