//! `stats` and `freq`: keys, numbers, aggregates, ranking and spilling.

use std::collections::BTreeMap;

use crate::support::{CommandOutput, TestDirectory, assert_error_all_configs, assert_stdout_all_configs};

const SCORES: &str = "k,v\n10,1\n9,\nx,30\n-1,4\n9.5,4\n10,2\n";

fn split_args(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

fn run_on_file(command: &str, name: &str, content: impl AsRef<[u8]>) -> CommandOutput {
    let directory = TestDirectory::new();
    directory.write_file(name, content);
    directory.run(&split_args(&format!("{command} {name}")))
}

fn run_on_csv(command: &str, content: &str) -> CommandOutput {
    run_on_file(command, "in.csv", content)
}

/// Asserts the first cell of each row below the header of `stats -g k -f v -a max OPTIONS` on [`SCORES`].
#[track_caller]
fn assert_key_order(options: &str, expected: &str) {
    let output = run_on_csv(&format!("stats -g k -f v -a max {options}"), SCORES);
    let text = output.stdout.to_string();
    let keys: Vec<_> = text.lines().skip(1).map(|row| row.split('\t').next().unwrap()).collect();
    assert_eq!(keys.join(" "), expected, "{output:?}");
}

#[test]
fn plain_aggregates_precede_rows_and_explicit_ones() {
    assert_stdout_all_configs(
        "k\ta_sum\ta_avg\tb_sum\tb_avg\trows\tt_latest\tb_distinct\tt_earliest\n\
         x\t3\t1.5\t14\t7\t3\t2024-03-01T10:00:00Z\t1\t2024-03-01T09:30:00Z\n\
         y\t\t\t\t\t1\t\t0\t\n",
        &split_args("stats -g k -f a,b -a rows,sum,latest:t,avg,distinct:b,earliest:t"),
        "in.csv",
        "k,a,b,t\nx,1,7,2024-03-01T10:00Z\ny,NA,,\nx,2,,2024-03-01T11:30+02:00\nx,,7,\n",
    );
}

#[test]
fn ungrouped_table_has_a_row_for_empty_input() {
    run_on_csv("stats -f v -a count,sum,distinct,rows", "k,v\n")
        .assert_stdout("v_count\tv_sum\tv_distinct\trows\n0\t\t0\t0\n");
    run_on_csv("stats --header -a rows", "k,v\n\"a\nb\",1\n").assert_stdout("rows\n1\n");
}

#[test]
fn invalid_aggregates_are_explained() {
    run_on_csv("stats -f v -a total", SCORES).assert_error(&["\"total\"", "stddev", "p100"]);
    run_on_csv("stats -g k -a sum", SCORES).assert_error(&["AGG:FIELD", "--fields"]);
    run_on_csv("stats -a rows:v", SCORES).assert_error(&["takes no field"]);
    run_on_csv("stats -f v -a max --sort v", SCORES).assert_error(&["cannot sort", "v_max, key or natural"]);
    run_on_csv("freq -f k --fill", SCORES).assert_error(&["--fill", "--bucket"]);
    run_on_csv("freq -f k --top 1 --shard 1/2", SCORES).assert_error(&["--top", "merge"]);
}

#[test]
fn ranking_puts_the_largest_first_and_empty_cells_last() {
    assert_key_order("--sort v_max", "x -1 9.5 10 9");
    assert_key_order("--sort v_max --reverse", "9 10 9.5 -1 x");
    assert_key_order("--top 2", "x -1");
    assert_key_order("--top 3 --reverse", "9.5 -1 x");
    assert_key_order("--top 4 --sort natural", "-1 9.5 10 x");
    assert_key_order("--top 4 --sort key --reverse", "x 9.5 10 -1");
    assert_key_order("--min-count 2", "10");
}

#[test]
fn natural_order_and_its_reverse_go_column_by_column() {
    let content = "a,b\nx,2\n10,b\n10,\nx,10\n9,z\nxy,1\n10,1e1\n";
    let rows = ["9\tz", "10\t1e1", "10\t", "10\tb", "x\t2", "x\t10", "xy\t1"].map(|key| format!("1\t{key}\n"));
    run_on_csv("freq -f a,b --sort natural", content).assert_stdout(rows.concat());
    run_on_csv("freq -f a,b --sort natural --reverse", content)
        .assert_stdout(rows.into_iter().rev().collect::<String>());
}

#[test]
fn buckets_sort_by_value_and_can_be_filled() {
    let content = "k,v\na,105\na,-3\na,\na,70\n";
    run_on_csv("freq -f v --bucket v=50 --sort key", content).assert_stdout("1\t\n1\t-50\n1\t50\n1\t100\n");
    let expected = "v\trows\n\t1\n-50\t1\n0\t0\n50\t1\n100\t1\n";
    assert_stdout_all_configs(expected, &split_args("stats -g v -a rows --bucket v=50 --fill"), "in.csv", content);
}

#[test]
fn share_is_of_all_rows_under_top() {
    let output = run_on_csv("freq -f k --top 1 --format table", SCORES);
    output.assert_stdout(format!("count   k  share\n    2  10  33.3%  {}\n", "█".repeat(20)));
}

#[test]
fn json_rejects_a_selected_key_that_is_not_utf8_before_printing() {
    let run = |command| TestDirectory::new().run_with_stdin(&split_args(command), b"ok\nok\ncaf\xe9\n");
    run("freq --format jsonl").assert_error(&["UTF-8", "--encoding"]);
    run("freq --format jsonl --top 1").assert_stdout("{\"count\":2,\"line\":\"ok\"}\n");
}

#[test]
fn spilling_does_not_change_the_output() {
    let directory = TestDirectory::new();
    let rows = (0..9000).map(|row| format!("key{},{}.{},{}\n", row * 7919 % 4001, row % 97, row % 7, row % 1013));
    directory.write_file("in.csv", "k,v,w\n".to_owned() + &rows.collect::<String>());
    for options in ["--reverse", "--top 3000 --sort natural", "--format partial"] {
        let command = format!("stats -g k -f v -a mean,median,var,distinct:w -j 2 {options} in.csv");
        let expected = directory.run(&split_args(&command)).stdout;
        assert!(expected.len() > 50_000);
        directory.run(&split_args(&format!("{command} --memory 1"))).assert_stdout(expected);
    }
    directory.run(&split_args("stats -g k -f v --memory 1 --temp-dir absent in.csv")).assert_error(&["absent"]);
}

#[test]
fn keys_sort_column_by_column_for_any_bytes() {
    run_on_file("freq -i -f 1,2", "in", "a\0 b\nA \0b\nÉ \x01\né \x01\n")
        .assert_stdout("2\té\t\x01\n1\ta\t\0b\n1\ta\0\tb\n");
}

#[test]
fn mean_stays_between_minimum_and_maximum() {
    let assert_mean = |text: &str, mean: &str| {
        run_on_file("stats -f 1 -a mean", "in", text).assert_stdout(format!("1_mean\n{mean}\n"))
    };
    assert_mean(
        "1600000000000000001\n1600000000000000001\n1600000000000000002\n",
        "1600000000000000001.33333333333333333",
    );
    assert_mean("-9007199254740993\n-9007199254740993\n-9007199254740992.9\n", "-9007199254740992.966666666666666667");
    assert_mean("1e20\n2e20\n2e20\n", &(5e20_f64 / 3.0).to_string());
}

#[test]
fn number_errors_name_the_option_or_the_limit() {
    for cell in ["12,5", "1,234", "2.547,35"] {
        let output = run_on_file("stats -f 1", "in", cell);
        output.assert_error(&["--thousands", "--decimal-comma"]);
        assert!(!output.stderr.contains("--skip-bad"), "{output:?}");
    }
    run_on_file("stats -f 1 -a sum --thousands", "in", "1,234\n1,234,567.5\n").assert_stdout("1_sum\n1235801.5\n");
    run_on_file("stats -f 1", "in", "1e-9999\n").assert_error(&["exponent from -1100 to 1100"]);
    run_on_file("stats -f 1 --decimal-comma", "in", "1.5\n").assert_error(&["is not a number"]);
    run_on_file("histogram-ratings", "in", "1:1_3000000000\n").assert_error(&["2147483647"]);
}

#[test]
fn earliest_bad_record_is_reported_for_any_cause() {
    let valid_rows = "a,1,1\n".repeat(50);
    let text = format!("k,v,w\n\"two\nlines\",1,1\n{valid_rows}b,1,warm\nb,cold,1\nb,1,1,extra\n{valid_rows}c,\"1");
    assert_error_all_configs(
        &["in.csv:54: column \"w\": \"warm\" is not a number"],
        &split_args("stats -f v,w"),
        "in.csv",
        &text,
    );
    let output = run_on_file("stats -g k -f v,w -a sum --skip-bad", "in.csv", &text);
    output.assert_stdout("k\tv_sum\tw_sum\na\t100\t100\ntwo\\nlines\t1\t1\n");
    assert!(output.stderr.contains("4 bad records"), "{}", output.stderr);
    run_on_file("stats -f w -a sum --match ^[ab] --exclude warm|extra", "in.csv", &text).assert_stdout("w_sum\n101\n");
}

#[test]
fn sums_are_exact_and_rounding_is_of_the_exact_value() {
    let text = format!("{}1e40\n9007199254740993\n-1e40\n", "0.1\n".repeat(30));
    assert_stdout_all_configs(
        "1_sum\t1_median\n9007199254740996\t0.1\n",
        &split_args("stats -f 1 -a sum,median"),
        "in",
        text,
    );
    run_on_file("stats -f 1 -a count,min,mean,p75 --round 2", "in", "-0.001\n2.011\n")
        .assert_stdout("1_count\t1_min\t1_mean\t1_p75\n2\t0.00\t1.01\t1.51\n");
    run_on_file("stats -f x --decimal-comma -a mean", "in.csv", "x\n1,5\n2\n").assert_stdout("x_mean\n1.75\n");
    run_on_file("stats -f 1 -a count,max --format jsonl", "in", "").assert_stdout("{\"1_count\":0,\"1_max\":null}\n");
}

#[test]
fn spilled_groups_match_reference() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut text, mut groups) = (String::new(), BTreeMap::<String, Vec<i32>>::new());
    for _ in 0..30_000 {
        let key = rng.usize(..9000);
        let (key, value) = (format!("{}{key}", "k".repeat(key % 40)), 2 * rng.i32(-999..999));
        text += &format!("{key} {value}\n");
        groups.entry(key).or_default().push(value);
    }
    let rows = groups.into_iter().map(|(key, mut values)| {
        values.sort();
        let median = (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2;
        format!("{key}\t{}\t{median}\n", values.iter().sum::<i32>())
    });
    let expected = format!("1\t2_sum\t2_median\n{}", rows.collect::<String>());
    run_on_file("stats -g 1 -f 2 -a sum,median", "in", &text).assert_stdout(&expected);
    run_on_file("stats -g 1 -f 2 -a sum,median --memory 1M", "in", text).assert_stdout(expected);
}

#[cfg(unix)]
#[test]
fn generated_inputs_are_read_by_their_jobs() {
    let directory = TestDirectory::new();
    let stations = r#""$0" generate measurements --stations 7 --size 20K | "$0" stats -d ';' -g 1 -f 2 | grep -c ."#;
    directory.run_shell(stations).assert_stdout("8\n");
    directory
        .run_shell(r#""$0" generate log --size 200K | "$0" freq --log -f status --top 1 | cut -f 2"#)
        .assert_stdout("200\n");
}

#[test]
fn rows_without_a_field_skips_blank_lines() {
    assert_stdout_all_configs("rows\n2\n", &split_args("stats -a rows"), "t.jsonl", "{}\n\n \r\n{}\n\n");
    assert_stdout_all_configs("rows\n2\n", &split_args("stats -a rows --header"), "t.csv", "k\n\"\"\n\na\n");
}
