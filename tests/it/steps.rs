//! The steps of the record pipeline: splitting, substitution, lengths, conditions and buckets.

use std::collections::BTreeMap;

use crate::support::{TestDirectory, assert_error_all_configs, assert_stdout_all_configs};

/// Runs `select -f k` with one `--where` per test, and returns the keys.
fn select_keys(content: &str, tests: &[&str]) -> String {
    let mut args = vec!["select", "--csv", "-f", "k"];
    args.extend(tests.iter().flat_map(|test| ["--where", test]));
    let output = TestDirectory::new().run_with_stdin(&args, content);
    assert_eq!(output.status, Some(0), "{tests:?}: {}", output.stderr);
    output.stdout.to_string().replace('\n', "")
}

#[test]
fn equality_compares_text_or_exact_numbers() {
    let content = "k,v\na,1.50\nb,\nc,007\nd,warm\ne,NA\nf\ng,1.5000000000000000000000001\n";
    for (test, expected) in [
        ("v=1.5", "a"),
        ("v==15e-1", "a"),
        ("v!=7", "abdefg"),
        ("v=", "bf"),
        ("v=NA", "e"),
        ("v=\"7\"", ""),
        ("v=\"007\"", "c"),
        ("v~^[a-z]", "d"),
        ("v!~\\d", "bdef"),
        ("v<\"1\"", "c"),
    ] {
        assert_eq!(select_keys(content, &[test]), expected, "{test}");
    }
}

#[test]
fn numeric_conditions_agree_with_integer_arithmetic() {
    let mut rng = fastrand::Rng::with_seed(1);
    let thousandths: Vec<i64> = (0..600).map(|_| rng.i64(-30..30) * 10_i64.pow(rng.u32(..4))).collect();
    let content: String =
        thousandths.iter().enumerate().map(|(row, value)| format!("{row};,{}\n", *value as f64 / 1e3)).collect();
    for (operator, accepts) in
        [("<", i64::lt as fn(&i64, &i64) -> bool), ("<=", i64::le), (">", i64::gt), (">=", i64::ge)]
    {
        let threshold = rng.choice(&thousandths).unwrap();
        let rows = thousandths.iter().enumerate().filter(|(_, value)| accepts(value, threshold));
        let expected: String = rows.map(|(row, _)| format!("{row};")).collect();
        assert_eq!(select_keys(&format!("k,v\n{content}"), &[&format!("v{operator}{threshold}e-3")]), expected);
    }
}

#[test]
fn date_in_a_condition_covers_its_whole_day() {
    let content = "k,t\na,2024-02-29T23:59:59.9Z\nb,2024-03-01\nc,2024-03-02T00:30+01:00\nd,1709337600\ne,-\n";
    for (test, expected) in
        [("t<2024-03-01", "a"), ("t<=2024-03-01", "abc"), ("t>2024-03-01", "d"), ("t>=2024-03-01T23:30", "cd")]
    {
        assert_eq!(select_keys(content, &[test]), expected, "{test}");
    }
}

#[test]
fn invalid_cell_is_an_error_unless_another_condition_drops_its_row() {
    let content = "k,v\na,3\nb,warm\nc,1\nd,cold\n";
    assert_error_all_configs(&["t.csv:3", "warm"], &["freq", "-f", "k", "--where", "v>2"], "t.csv", content);
    assert_error_all_configs(&["t.csv:5"], &["freq", "-f", "k", "--where", "v>2", "--where", "k!=b"], "t.csv", content);
    assert_eq!(select_keys(content, &["v>2", "k~[ac]"]), "a");
    assert_stdout_all_configs("1\ta\n", &["freq", "-f", "k", "--where", "v>2", "--skip-bad"], "t.csv", content);
}

#[test]
fn skipping_every_record_is_an_error() {
    let args = ["freq", "-f", "k", "--where", "v>2", "--skip-bad"];
    assert_error_all_configs(&["every record is bad", "warm"], &args, "t.csv", "k,v\na,warm\nb,cold\n");
}

#[test]
fn mistyped_steps_are_usage_errors_that_show_the_valid_form() {
    for (options, expected) in [
        (&["--where", "v>500ms"][..], &["--where", "--sub"][..]),
        (&["--where", "v=>5"], &["--where", "'v>=5'"]),
        (&["--where", "v~("], &["--where", "regex"]),
        (&["--where", "vv=1"], &["vv", "\"v\""]),
        (&["--bucket", "v=1hour"], &["--bucket", "15m"]),
        (&["--length", "v=letters"], &["--length", "FIELD=chars"]),
        (&["--sub", "v", "(a)", "$1x"], &["--sub", "${1}x"]),
        (&["--sub", "v", "(a)", r"\1"], &["--sub", "$1"]),
        (&["--decimal-comma", "--where", "v>1.200"], &["--where", "1.200"]),
        (&["--split", "v=|", "--split", "k=|"], &["unrelated"]),
        (&["--time-format", "%F", "--time-format", "%D"], &["--time-format", "once"]),
        (&["--time-zone", "Oslo"], &["Europe/Oslo"]),
    ] {
        let args = [&["freq", "--csv", "-f", "k"], options].concat();
        TestDirectory::new().run_with_stdin(&args, "k,v\na,1\n").assert_error(expected);
    }
}

#[test]
fn step_applies_to_a_column_however_it_is_named() {
    let args = ["select", "-f", "2,Path", "--sub", "PATH", r"\?.*", "", "--sub", "2", "^/(?<top>\\w+).*", "${top}!"];
    assert_stdout_all_configs("a!\ta!\n\t\n", &args, "t.csv", "n,path\n1,\"/a/b?q=\"\"\"\n2,?x\n");
}

#[test]
fn substitution_treats_an_absent_field_as_empty() {
    let args = ["freq", "-f", ".k", "--sub", ".k", "^$", "none"];
    assert_stdout_all_configs("2\tnone\n1\ta\n", &args, "t.jsonl", "{\"k\":\"a\"}\n{}\n{\"k\":\"\"}\n");
}

#[test]
fn length_counts_chars_words_or_bytes_and_leaves_absent_fields_missing() {
    for (unit, expected) in [("chars", "6\n\n0\n"), ("words", "2\n\n0\n"), ("bytes", "7\n\n0\n")] {
        let args = ["select", "-f", ".t", "--length", &format!(".t={unit}")];
        assert_stdout_all_configs(expected, &args, "t.jsonl", "{\"t\":\"caf\\u00e9\\na\"}\n{}\n{\"t\":\"\"}\n");
    }
}

#[test]
fn split_agrees_with_str_split() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut generate_cell =
        || (0..rng.usize(..6)).map(|_| *rng.choice(&["a", "b", "::", ":", "\""]).unwrap()).collect::<String>();
    let rows: Vec<(String, String)> = (0..400).map(|_| (format!("k{}", generate_cell()), generate_cell())).collect();
    let quote = |cell: &str| format!("\"{}\"", cell.replace('"', "\"\""));
    let content: String = rows.iter().map(|(key, list)| format!("{},{}\n", quote(key), quote(list))).collect();
    let expected: String = (rows.iter().filter(|(_, list)| !list.is_empty()))
        .flat_map(|(key, list)| list.split("::").map(move |element| format!("{key}\t{element}\n")))
        .collect();
    assert_stdout_all_configs(
        expected,
        &["select", "-f", "k,v", "--split", "v=::"],
        "t.csv",
        format!("k,v\n{content}"),
    );
}

#[test]
fn record_with_very_many_rows_counts_once() {
    let content = format!("x {}\ny a\n", "a,b,".repeat(40_000));
    let directory = TestDirectory::new();
    directory
        .run_with_stdin(&["freq", "-f", "2", "--split", "2=,"], &content)
        .assert_stdout("40001\ta\n40000\tb\n1\t\n");
    let args = ["freq", "-f", "2", "--split", "2=,", "--once-per-record"];
    directory.run_with_stdin(&args, &content).assert_stdout("2\ta\n1\t\n1\tb\n");
    directory.run_with_stdin(&["select", "--split", "2=,", "--where", "2!=c"], &content).assert_stdout(&content);
}

#[test]
fn number_buckets_agree_with_floor_division() {
    let mut rng = fastrand::Rng::with_seed(3);
    let hundredths: Vec<i64> = (0..300).map(|_| rng.i64(-200..200)).collect();
    let mut counts = BTreeMap::new();
    hundredths.iter().for_each(|value| *counts.entry(value.div_euclid(25)).or_insert(0) += 1);
    let expected: String = counts.iter().map(|(index, count)| format!("{count}\t{}\n", *index as f64 / 4.0)).collect();
    let content: String = hundredths.iter().map(|value| format!("{}\n", *value as f64 / 100.0)).collect();
    assert_stdout_all_configs(expected, &["freq", "-f", "1", "--bucket", "1=0.25", "--sort", "key"], "in", content);
}

#[test]
fn time_buckets_use_the_time_zone_and_format() {
    let content = "t,n\n03/01/2024 23:30,1\nNA,2\n2024-03-01T23:30Z,3\n";
    let args = ["select", "-f", "t", "--bucket", "t=1d"];
    assert_error_all_configs(&["t.csv:2", "--time-format"], &args, "t.csv", content);
    let args = [&args[..], &["--time-format", "%m/%d/%Y %H:%M", "--time-zone", "Europe/Oslo"]].concat();
    assert_stdout_all_configs("2024-03-01\n\n2024-03-02\n", &args, "t.csv", content);
}

#[test]
fn bucket_of_decimal_comma_numbers_is_read_back_exactly() {
    let args = ["stats", "-f", "v", "-a", "sum", "--decimal-comma", "--bucket", "v=0.125"];
    assert_stdout_all_configs("v_sum\n3.25\n", &args, "t.csv", "k;v\na;1,13\nb;2,2\n");
}

#[test]
fn lowercasing_leaves_time_buckets_unchanged() {
    let args = ["freq", "-i", "-f", "t,k", "--bucket", "t=1h"];
    assert_stdout_all_configs(
        "2\t2024-03-01T10:00:00Z\té\n",
        &args,
        "t.csv",
        "t,k\n2024-03-01 10:05,É\n2024-03-01 10:06,é\n",
    );
}

#[test]
fn equal_text_matches_under_decimal_comma() {
    let args = ["select", "--csv", "-f", "k", "--decimal-comma", "--where", "v=1.5"];
    TestDirectory::new().run_with_stdin(&args, "k;v\na;1.5\nb;1,5\nc;15\n").assert_stdout("a\nb\n");
}

#[test]
fn last_date_of_year_9999_compares_as_later() {
    let content = "k,t\na,9999-12-31\nb,2020-01-01\nc,9999-12-31 23:59:59Z\n";
    assert_eq!(select_keys(content, &["t>2024-01-01"]), "ac");
    assert_error_all_configs(&["t.csv:2", "latest supported time"], &["stats", "-a", "latest:t"], "t.csv", content);
}

#[test]
fn cell_that_a_short_row_lacks_has_length_zero() {
    let args = ["select", "-f", "b", "--length", "b=chars"];
    assert_stdout_all_configs("0\n2\n0\n", &args, "t.csv", "a,b\n\"x\"\ny,zz\n\"w\"");
}

#[test]
fn long_cell_beside_a_long_list_gives_every_row() {
    let (directory, key) = (TestDirectory::new(), "k".repeat(10_000));
    directory.write_file("in", format!("x 5\n{key} {}7\ny 6\n", "1|2|".repeat(500)));
    let run = |command: &str| directory.run(&Vec::from_iter(command.split(' ').chain(["--split", "2=|", "in"])));
    run("freq -f 1,2").assert_stdout(format!("500\t{key}\t1\n500\t{key}\t2\n1\t{key}\t7\n1\tx\t5\n1\ty\t6\n"));
    run("stats -g 1 -f 2 -a sum,distinct")
        .assert_stdout(format!("1\t2_sum\t2_distinct\n{key}\t1507\t3\nx\t5\t1\ny\t6\t1\n"));
    let expected = format!("x\t5\n{}{key}\t7\ny\t6\n", format!("{key}\t1\n{key}\t2\n").repeat(500));
    assert!(run("select -f 1,2").stdout == expected);
}

#[test]
fn key_that_repeats_beside_a_list_counts_every_row() {
    let content = "A x 1|2|3\nb y 4\na x 5|6\nA x 1|2|3\n";
    for (command, expected) in [
        ("freq", "6\tA x 1|2|3\n2\ta x 5|6\n1\tb y 4\n"),
        ("freq -i", "6\ta x 1|2|3\n2\ta x 5|6\n1\tb y 4\n"),
        ("freq --once-per-record", "2\tA x 1|2|3\n1\ta x 5|6\n1\tb y 4\n"),
        ("freq -i -f 1,2", "8\ta\tx\n1\tb\ty\n"),
        ("stats -g 1,2 -f 3 -a sum", "1\t2\t3_sum\nA\tx\t12\na\tx\t11\nb\ty\t4\n"),
        ("dedup -f 1,2", "A x 1|2|3\nb y 4\na x 5|6\n"),
    ] {
        let args = Vec::from_iter(command.split(' ').chain(["--split", "3=|"]));
        assert_stdout_all_configs(expected, &args, "in", content);
    }
}

#[test]
fn aggregates_of_many_repeated_keys_get_their_own_rows() {
    let content: String = (1000..3000).map(|key| format!("{key} {key}{}\n", "|1".repeat(key % 3))).collect();
    let rows: String = (1000..3000).map(|key| format!("{key}\t{}\n", key + key % 3)).collect();
    TestDirectory::new()
        .run_with_stdin(&["stats", "-g", "1", "-f", "2", "-a", "sum", "--split", "2=|"], content)
        .assert_stdout(format!("1\t2_sum\n{rows}"));
}

#[test]
fn number_that_repeats_beside_a_list_is_read_in_every_row() {
    let content = "a|b 1e2\na|b 100000000000000000000\na|b NA\na|b warm\n";
    let args = ["stats", "-f", "2", "-a", "sum", "--split", "1=|"];
    assert_error_all_configs(&["in:4", "warm"], &[&args[..], &["--where", "1=b"]].concat(), "in", content);
    assert_stdout_all_configs("2_sum\n200000000000000000200\n", &[&args[..], &["--skip-bad"]].concat(), "in", content);
}

#[test]
fn thousands_of_conditions_do_not_overflow_the_stack() {
    let run = |option, count| {
        let args = Vec::from_iter(["freq", "-f", "1"].into_iter().chain(std::iter::repeat_n(option, count)));
        TestDirectory::new().run_with_stdin(&args, "a\nb\n")
    };
    run("--where=1!=b", 5000).assert_stdout("1\ta\n");
    run("--split=1=|", 33).assert_error(&["at most 32"]);
}
