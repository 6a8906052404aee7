//! `merge` of partial states and of printed tables.

use crate::support::{CommandOutput, TestDirectory, assert_stdout_all_configs, gzip};

const SAMPLE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/formats");
const QUERY: &str = "stats -g k -f v -a mean,p90,stddev,distinct:w,rows in.csv";

fn run_command(directory: &TestDirectory, command: &str) -> CommandOutput {
    directory.run(&command.split(' ').collect::<Vec<_>>())
}

/// Runs `command` with `--format partial`, and stores its output as `name`.
fn write_partial(directory: &TestDirectory, command: &str, name: &str) -> Vec<u8> {
    let output = run_command(directory, &format!("{command} --format partial"));
    assert_eq!(output.status, Some(0), "{output:?}");
    directory.write_file(name, &output.stdout);
    output.stdout.into()
}

/// Creates `in.csv`, and the partial states `1`, `2` and `3` of its shards under `query`.
fn create_shards(query: &str) -> (TestDirectory, [Vec<u8>; 3]) {
    let directory = TestDirectory::new();
    let rows = (0..300).map(|row| format!("\"k\n{}\",{}.{},w{}\n", row % 7, row * 37 % 101, row % 13, row % 23));
    directory.write_file("in.csv", "k,v,w\n".to_owned() + &rows.collect::<String>());
    let parts = ["1", "2", "3"].map(|shard| write_partial(&directory, &format!("{query} --shard {shard}/3"), shard));
    (directory, parts)
}

#[test]
fn merged_partial_states_equal_one_run() {
    for query in [QUERY, "freq -f k,w in.csv", "wordcount in.csv", "stats -f v -a median --round 3 --reverse in.csv"] {
        let (directory, _) = create_shards(query);
        write_partial(&directory, "merge 3 1", "1+3");
        for options in ["--format tsv", "--top 4 --format jsonl"] {
            let expected = run_command(&directory, &format!("{query} {options}")).stdout;
            run_command(&directory, &format!("merge {options} 2 1+3")).assert_stdout(expected);
        }
    }
}

#[test]
fn partial_states_may_be_concatenated_and_compressed() {
    let (directory, parts) = create_shards(QUERY);
    let expected = run_command(&directory, QUERY).stdout;
    directory.run_with_stdin(&["merge"], gzip(parts.concat())).assert_stdout(&expected);
    assert_stdout_all_configs(expected, &["merge"], "in", parts.concat());
}

#[test]
fn partial_states_of_different_inputs_add_up() {
    let directory = TestDirectory::new();
    for (name, text) in [("a", "1\n2\n"), ("b", "6\n")] {
        directory.write_file(name, text);
        write_partial(&directory, &format!("stats -f 1 -a mean {name}"), &format!("{name}.part"));
    }
    run_command(&directory, "merge a.part b.part").assert_stdout("1_mean\n3\n");
    run_command(&directory, "merge a.part a.part").assert_error(&["a.part", "repeated"]);
}

#[test]
fn missing_repeated_truncated_and_mismatched_parts_are_named() {
    let (directory, parts) = create_shards(QUERY);
    directory.write_file("copy", &parts[0]);
    directory.write_file("short", &parts[2][..parts[2].len() - 9]);
    directory.write_file("empty", "");
    directory.write_file("counts", "1\ta\n");
    directory.write_file("future", [b"\x89forseti-partial 2", &parts[2][18..]].concat());
    write_partial(&directory, &format!("{QUERY} --where v>1 --shard 3/3"), "filtered");
    write_partial(&directory, &format!("{QUERY} --shard 2/2"), "half");
    write_partial(&directory, &format!("{QUERY} in.csv --shard 3/3"), "longer");
    directory
        .write_file("other.csv", std::fs::read_to_string(directory.path().join("in.csv")).unwrap().replace('1', "2"));
    write_partial(&directory, &format!("{} --shard 3/3", QUERY.replace("in.csv", "other.csv")), "same-size");
    let cases: [(&str, &[&str]); 10] = [
        ("1 2 same-size", &["same-size", "another input"]),
        ("1 3", &["shard 2/3 is missing"]),
        ("1 2 3 copy", &["copy:", "1/3 is repeated"]),
        ("1 2 short", &["short:", "truncated"]),
        ("1 2 3 empty", &["empty:", "expected a partial state"]),
        ("counts 1 2 3", &["counts:", "expected a partial state"]),
        ("1 2 future", &["future:", "version 2"]),
        ("1 2 filtered", &["filtered:", "another query"]),
        ("1 2 3 half", &["half", "2 shards"]),
        ("1 2 longer", &["longer", "another input"]),
    ];
    for (files, expected_parts) in cases {
        run_command(&directory, &format!("merge {files}")).assert_error(expected_parts);
    }
}

#[test]
fn stored_partial_states_of_version_1_open() {
    let merge = |name, top| TestDirectory::new().run(&["merge", "--top", top, &format!("{SAMPLE_DIRECTORY}/{name}")]);
    merge("wordcount-v1.part", "9").assert_stdout("2\tbe\n2\tto\n1\tnot\n1\tor\n");
    let (first, second) = ("2026-03-01T06:00:00+01:00", "2026-03-01T10:00:00+01:00");
    merge("stats-v1.part", "2").assert_stdout(format!(
        "time\tcity\ttemp_count\ttemp_sum\ttemp_min\ttemp_mean\ttemp_max\ttemp_median\ttemp_var\trows\t\
         sensor_distinct\ttime_earliest\ttime_latest\n\
         {first}\tOslo\t2\t-6.40\t-3.50\t-3.20\t-2.90\t-3.20\t0.18\t2\t2\t{first}\t{first}\n\
         {second}\tOslo\t2\t1.60\t0.40\t0.80\t1.20\t0.80\t0.32\t2\t2\t{second}\t{second}\n"
    ));
}

#[test]
fn backslashes_that_may_be_escapes_need_an_option_outside_tsv() {
    let merge = |options: &[&str], table| TestDirectory::new().run_with_stdin(&[&["merge"], options].concat(), table);
    merge(&[], "1\ta\\\\b\n").assert_stdout("1\ta\\\\b\n");
    merge(&["--format=jsonl"], "1\ta\\\\b\n").assert_error(&["--fields", "--verbatim"]);
    merge(&["--format=csv", "--fields=f"], "1\ta\\\\b\n").assert_stdout("count,f\n1,a\\b\n");
    merge(&["--format=csv", "--verbatim"], "1\ta\\\\b\n").assert_stdout("count,key\n1,a\\\\b\n");
    merge(&["--format=csv"], "2\t\\n\n1\t\\d\n").assert_stdout("count,key\n2,\\n\n1,\\d\n");
}

#[test]
fn histogram_is_not_taken_for_a_table_of_counts() {
    let merge = |options: &[&str], table| TestDirectory::new().run_with_stdin(&[&["merge"], options].concat(), table);
    merge(&[], "1\t40\n3\t90\n5\t20\n").assert_error(&["histogram-ratings", "--verbatim"]);
    merge(&[], "1\t10\n2\t20\n3\t30\n4\t40\n5\t50\n").assert_error(&["histogram-ratings"]);
    merge(&["--verbatim"], "1\t40\n3\t20\n").assert_stdout("3\t20\n1\t40\n");
    merge(&[], "9\t404\n3\t200\n").assert_stdout("9\t404\n3\t200\n");
    merge(&[], "4\t10\n5\t20\n").assert_error(&["histogram-ratings"]);
    merge(&[], "1\t10\n5\t20\n1\t7\n2\t9\n").assert_error(&["histogram-ratings"]);
    merge(&[], "3\t200\n19\t404\n").assert_stdout("19\t404\n3\t200\n");
    merge(&[], "3\t200\n").assert_stdout("3\t200\n");
}

#[test]
fn natural_order_of_a_printed_table_is_column_by_column() {
    let (directory, expected) = (TestDirectory::new(), "1\t9\t2\n1\t9\t10\n1\t10\t1\n1\ta\n1\ta\t3\n");
    directory.write_file("counts", "1\ta\t3\n1\t10\t1\n1\t9\t10\n1\ta\n1\t9\t2\n");
    run_command(&directory, "merge --sort natural counts").assert_stdout(expected);
    write_partial(&directory, "merge counts", "part");
    run_command(&directory, "merge --sort natural part").assert_stdout(expected);
}

#[test]
fn sharded_and_unsharded_runs_of_one_query_merge() {
    let (directory, _) = create_shards("stats -f v -a count in.csv");
    directory.write_file("other.csv", "v\n1\n");
    write_partial(&directory, "stats -f v -a count other.csv", "other");
    run_command(&directory, "merge 1 2 3 other").assert_stdout("v_count\n301\n");
}
