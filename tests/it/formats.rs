//! Formats and headers through the command: files as people save them, at any batch boundary, and the errors they get.

use crate::support::{CommandOutput, TestDirectory, assert_error_all_configs, assert_stdout_all_configs, gzip};

fn split_args(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

fn run_on_file(command: &str, name: &str, content: impl AsRef<[u8]>) -> CommandOutput {
    let directory = TestDirectory::new();
    directory.write_file(name, content);
    directory.run(&[&split_args(command)[..], &[name]].concat())
}

#[track_caller]
fn assert_note(output: &CommandOutput, expected: &str) {
    assert!(output.stderr.contains(expected), "expected {expected:?} in {output:?}");
}

#[test]
fn blank_lines_count_as_whole_lines_and_have_no_fields() {
    let text = "b  x\n\nB\tx\r\r\n \na\n\n\u{feff}b  x\n\x1a\0";
    assert_stdout_all_configs("2\t\n2\tb  x\n1\t \n1\tB\tx\n1\ta\n", &["freq"], "in", text);
    assert_stdout_all_configs("3\tx\tb\n1\t\ta\n", &split_args("freq -i -f 2,1"), "in", text);
}

#[test]
fn csv_cells_are_the_same_at_any_batch_boundary() {
    let expected = "40\ta\t5\" nail\n40\tb\tx\\nk,v\\nc,\"y\"\\n\n";
    let variants = [
        ("freq -f k,v", "k,v\n", "a,5\" nail\r\nb,\"x\nk,v\nc,\"\"y\"\"\n\"\n,\n"),
        ("freq -f k,v", "k, v\r", "\u{feff}\"a\",5\" nail\rb,  \"x\nk,v\nc,\"\"y\"\"\n\" \r"),
        ("freq -f k,v --escape \\", "k,v\n", "a,5\" nail\nb,\"x\nk,v\nc,\\\"y\\\"\n\"\n"),
    ];
    for (command, header, rows) in variants {
        assert_stdout_all_configs(expected, &split_args(command), "in.csv", header.to_owned() + &rows.repeat(40));
    }
}

#[test]
fn table_reads_the_same_however_it_was_saved() {
    let clean = "city,temp\nOslo,1.5\nKöln,2\nOslo,-0.25\n";
    let json = r#"{"city":"Oslo","temp":1.5}|{"temp":" 2","city":"K\u00f6ln"}||{"city":"Oslo","temp":-25e-2}"#;
    let variants = [
        ("a.csv", format!("\u{feff}{}\x1a", clean.replace('\n', "\r\n"))),
        ("a.CSV.1", clean.replace(',', "|")),
        ("a.csv", clean.replace('\n', "\r")),
        ("a.csv", clean.lines().map(|line| format!("x, {}\n", line.replace(',', ", "))).collect()),
        ("a.csv", clean.replace('\n', "\r\r\n")),
        ("a.csv", format!("sep=:\n{}", clean.replace(',', ":"))),
        ("a.csv", format!("temp\n\n,,\n\"Report, 2024\",\n{clean},\n  \nOslo,NA,,\nKöln\n")),
        ("a.csv", format!("{}{clean}", "# a note, with a comma\n".repeat(50))),
        ("a.csv", clean.replace("city,temp", "\" City\", TEMP ,")),
        ("a.csv", clean.replace("Köln", "\u{feff}city,temp\nKöln")),
        ("a.tsv", format!("Weather\t\n{}\t\n", clean.replace(',', "\t"))),
        ("a.tsv", clean.replace("city,temp", "\"city\",\"temp\"").replace("Oslo", "\"Oslo\"").replace(',', "\t")),
        ("a.txt", clean.replace(',', "\t\t").replacen("\t\t", "\tno name\t", 1)),
        ("a.txt", format!("# {}# the end\n", clean.replace(',', "   "))),
        ("a.ndjson-20240301", json.replace('|', "\n")),
    ];
    for (name, content) in variants {
        run_on_file("stats -g city -f temp -a count,sum", name, content)
            .assert_stdout("city\ttemp_count\ttemp_sum\nKöln\t1\t2\nOslo\t2\t1.25\n");
    }
}

#[test]
fn each_file_has_its_own_header_and_format() {
    let directory = TestDirectory::new();
    directory.write_file("d/a.csv.2.gz", gzip("k,v\na,1\n"));
    for (name, text) in [("d/b.csv", "v;k\n2;a\n"), ("d/c.tsv", "k\tv\nb\t4\n"), ("d/e.csv", "\n")] {
        directory.write_file(name, text);
    }
    directory.run(&split_args("stats -g k -f v -a sum d")).assert_stdout("k\tv_sum\na\t3\nb\t4\n");
}

#[test]
fn repeated_header_is_skipped_with_a_note() {
    let output = run_on_file("freq -f k", "in.csv", "k,v\na,1\n".repeat(3));
    output.assert_stdout("3\ta\n");
    assert_note(&output, "skipped 2 repeated headers");
    run_on_file("freq -f word", "in.csv", "word\ncat\nword\n").assert_stdout("1\tcat\n1\tword\n");
}

#[test]
fn repeated_header_may_be_quoted_or_padded_differently() {
    let cases = [
        ("in.csv", "k,v\n", "\"k\",\"v\"\n", "a,1\n"),
        ("in.csv", "\"k\",\"v\"\n", "k,v\r\n", "a,1\n"),
        ("in.csv", "k,v\n", "k, v,\n", "a,1\n"),
        ("in.csv", ",k\n", "\"\",\"k\"\n", "0,a\n"),
        ("in.csv", "k,\"5\"\" v\"\n", "\"k\",5\" v\n", "\"a\",1\n"),
        ("in.csv", "k,v\r\n", "\x1a\u{feff}k,v\r\n", "a,1\r\n"),
        ("in.tsv", "k\tv\n", "\"k\"\t\"v\"\n", "a\t1\n"),
        ("in.txt", "k v\n", "       k          v\n", "a 1\n"),
    ];
    for (name, header, repeat, row) in cases {
        let text = [header, &row.repeat(20), repeat, row].concat();
        assert_stdout_all_configs("21\ta\n", &split_args("freq -f k"), name, text);
    }
    run_on_file("freq -f k", "in.csv", "k,v\nk,v2\n\"k,v\",\nk,-v\n").assert_stdout("2\tk\n1\tk,v\n");
}

#[test]
fn leading_hash_rows_are_not_dropped_as_comments() {
    for text in ["#id,n\n#1,2\n#3,4\n5,6\n", "# of id,n\n#1,2\n#3,4\n5,6\n", "#id,n\n#1,2\n#3\n5,6\n"] {
        run_on_file("freq --header -f 1", "in.csv", text).assert_error(&["in.csv:1", "--skip-lines"]);
        run_on_file("select --header --skip-lines 0 -f 1", "in.csv", text).assert_stdout("#1\n#3\n5\n");
    }
    run_on_file("select --header -f 1", "in.csv", "# a note, with a comma\n#id,n\n5,6\n").assert_stdout("5\n");
}

#[test]
fn end_padding_has_no_fields_but_a_terminated_line_of_it_is_a_line() {
    for padding in ["\0\0\n", "\x1a\r\n", "\x1a"] {
        assert_stdout_all_configs("2\ta\n", &split_args("freq -f 1"), "in", format!("a 1\n{padding}").repeat(2));
    }
    assert_stdout_all_configs("2\t1\n", &split_args("freq -f .a"), "in", "{\"a\":1}\n\0\n".repeat(2));
    assert_stdout_all_configs("a\n\x1a\n\0\nb\n", &["select"], "in", "a\n\x1a\n\0\nb\n\x1a");
}

#[test]
fn line_ends_under_a_header_that_ends_in_cr_do_not_depend_on_the_schedule() {
    let (crlf_rows, cr_rows) = ("a,1\r\n".repeat(30), "a,1\r".repeat(30));
    let text = format!("k,v\r{crlf_rows}");
    assert_stdout_all_configs(&text, &split_args("select --header"), "in.csv", &text);
    let (text, expected) = (format!("k,v\rb,2\r{crlf_rows}"), format!("k,v\rb,2\r{cr_rows}"));
    assert_stdout_all_configs(expected, &split_args("select --header"), "in.csv", text);
}

#[test]
fn changed_fields_line_cannot_be_skipped() {
    let text = "#Fields: ip status\n::1 200\n#Date: today\n#Fields: ip status\n::1 200\n";
    assert_stdout_all_configs("2\t200\n", &split_args("freq -f status"), "in", text);
    let text = format!("{text}#Fields: status ip\n200 ::1\n");
    assert_error_all_configs(&["in:6", "differs"], &split_args("freq -f status --skip-bad"), "in", text);
}

#[test]
fn total_row_is_special_only_as_the_last_row() {
    // The blank rows fill more than one block of a stream.
    let blank_rows = ",\r\n".repeat(400_000);
    let text = format!("k,v\nTotal,1\nb,2\n,\n\"Grand total\",\"3\"\n{blank_rows}");
    let directory = TestDirectory::new();
    directory.run_with_stdin(&split_args("stats --csv -f v"), &text).assert_error(&[":5", "--total-row"]);
    directory.run_with_stdin(&split_args("stats --csv -f v -a sum"), text.clone() + "c,4").assert_stdout("v_sum\n10\n");

    let text = text.replace(&blank_rows, "\n,\n\x1a");
    assert_error_all_configs(&["in.csv:5", "--total-row"], &split_args("stats -f v"), "in.csv", &text);
    assert_stdout_all_configs("v_sum\n3\n", &split_args("stats -f v -a sum --total-row skip"), "in.csv", &text);
    run_on_file("stats -f v -a sum --total-row keep", "in.csv", &text).assert_stdout("v_sum\n6\n");
    run_on_file("stats -f v -a sum", "in.csv", "k,v\nTotal eclipse,1\n").assert_stdout("v_sum\n1\n");
}

#[test]
fn quote_that_swallows_lines_cannot_be_skipped() {
    for text in ["a,b\n1,2\n\"x,3\n4,5\n6,7\n", "a,b\n1,2\n\"x,3\n4,5\n\"y,7\n8,9\n"] {
        assert_error_all_configs(&["in.csv:3", "spans lines"], &split_args("stats -f b --skip-bad"), "in.csv", text);
        let output = run_on_file("stats -f b --exclude x", "in.csv", text);
        output.assert_error(&["spans lines"]);
        assert!(!output.stderr.contains("--skip-bad"), "{}", output.stderr);
    }
    run_on_file("stats -f b -a sum --skip-bad", "in.csv", "a,b\n1,2\n\"x\ny\",\"3\n\n").assert_stdout("b_sum\n2\n");
}

#[test]
fn errors_name_the_cause_and_the_option() {
    let log_line = "::1 - - [t] \"GET / HTTP/1.1\" 200 5\n";
    let cases: [(&str, &str, &str, &[&str]); 26] = [
        ("freq -f 1", "in.csv", "a,b\n", &["--no-header"]),
        ("freq --no-header -f 1", "in.csv", "a,b;c\n", &["-d"]),
        ("freq -f tmp", "in.csv", "Title\ncity;temp\n", &["tmp", "\"city\", \"temp\""]),
        ("freq -f a", "in.csv", "a,a\n1,2\n", &["columns 1 and 2"]),
        ("freq -f a", "in.csv", "x,y\na,b\n", &["line 2", "--skip-lines"]),
        ("freq --header -f 1", "in.csv", "Report,\nk,v\n", &["in.csv:1", "--skip-lines"]),
        ("freq --header -f 3", "in.csv", "a,b\n1,2\n", &["no record has field 3"]),
        ("stats --header -f 2020", "in.csv", "2019,2020\n1,2\n", &["'\"2020\"'"]),
        ("freq -f k", "in.csv", "k\0,\0n\0\n\0", &["--encoding"]),
        ("freq -f v", "in.csv", "k,v\n\"a \\\"b,c\\\"\",1\n", &["in.csv:2", "--escape"]),
        ("freq -f len", "in.tsv", "len\tdose\n1\t4.2\t0.5\n", &["in.tsv:2", "3 cells", "row names"]),
        ("freq -d , -f city", "in", "name,city\n\"Doe, Jo\",Oslo\n", &["in:2", "--csv"]),
        ("freq -f n", "in", "city n\nNew York 5\n", &["in:2", "3 blank-separated fields"]),
        ("freq -f v", "in", "k,v\n", &["--csv"]),
        ("freq -f k", "in", "{\"k\": 1}\n", &["--jsonl"]),
        ("freq -f status", "in", log_line, &["--log"]),
        ("freq -f 1", "in", "1 a\r2 b\r", &["CR alone"]),
        ("freq -f 0", "in", "", &["from 1"]),
        ("freq -f 1048577", "in", "", &["1048576"]),
        ("freq --log -f code", "in", "x\n", &["status"]),
        ("freq -e (a) -f 2", "in", "x\n", &["group 2"]),
        ("freq -f .a", "in", "{\"a\":null}\n", &["no record has field", "null counts as absent"]),
        ("freq -f .log.level", "in", "{\"log.level\":1}\n", &[".\"log.level\""]),
        ("freq -f .a", "in", "[{\"a\":1}]\n", &["top-level array", ".[].a"]),
        ("freq --skip-bad -f .a", "in", "{\n  \"a\": [\n    1\n  ]\n}\n", &["in:1", "indented JSON"]),
        ("freq -f .a[].x,.b[]", "in", "{}\n", &[".a[].x", ".b[]", "unrelated"]),
    ];
    for (command, name, text, expected) in cases {
        run_on_file(command, name, text).assert_error(expected);
    }
}

#[test]
fn row_past_the_column_limit_is_an_error() {
    let create_row = |width: usize| format!("a\n{}x\n", ",".repeat(width - 1));
    run_on_file("freq -d , -f 1048576", "in", create_row(1 << 20)).assert_stdout("1\t\n1\tx\n");
    for width in [(1 << 20) + 1, 1 << 21] {
        run_on_file("freq -d , -f 1 --skip-bad", "in", create_row(width)).assert_error(&["in:2", "1048576 columns"]);
    }
}

#[test]
fn escape_implies_csv() {
    run_on_file("freq --escape \\ -f k", "part-00000", "k,v\n\"a\\\",b\",1\n").assert_stdout("1\ta\",b\n");
}

#[test]
fn last_column_of_ps_takes_the_rest_of_the_line() {
    run_on_file("freq -f PID,CMD", "in", "PID CMD\n  1 sleep  5 \n").assert_stdout("1\t1\tsleep  5\n");
}

#[test]
fn shard_may_lack_a_field_that_another_shard_has() {
    let text = "a b\nc\nc\nc\nc\nc\n";
    run_on_file("freq -f 2 --shard 1/2", "in", text).assert_stdout("2\t\n1\tb\n");
    run_on_file("freq -f 2 --shard 2/2", "in", text).assert_stdout("3\t\n");
    for command in ["freq -f 3", "stats -f 3", "select -f 3", "dedup -f 3", "wordcount -f 3"] {
        run_on_file(&format!("{command} --shard 2/2"), "in", text).assert_error(&["no record has field 3"]);
    }
}

#[test]
fn shard_that_reads_a_pipe_checks_its_records() {
    let run = |command| TestDirectory::new().run_with_stdin(&split_args(command), "a b\n");
    run("freq -f 3 --shard 1/2").assert_error(&["no record has field 3"]);
    run("stats -f 1 --skip-bad --shard 1/2").assert_error(&["every record is bad"]);
    run("freq -f 2 --shard 1/2").assert_stdout("1\tb\n");
}

#[test]
fn shard_of_bad_records_fails_only_if_every_shard_is_bad() {
    let command = "stats -f 1 -a count --skip-bad --shard 1/2";
    run_on_file(command, "in", "a\nb\nc\n4\n").assert_stdout("1_count\n0\n");
    for format in ["tsv", "partial"] {
        run_on_file(&format!("{command} --format {format}"), "in", "a\nb\nc\nd\n")
            .assert_error(&["every record is bad", "\"a\" is not a number"]);
    }
}

#[test]
fn value_that_is_not_an_array_is_bad_under_a_list_path() {
    let text = "{\"a\":[[1]]}\n{\"a\":null}\n{}\n{\"a\":[[2],\"x\"]}\n{\"a\":[[3]]}\n";
    assert_error_all_configs(&["in:4", ".a[] is a string", "--skip-bad"], &split_args("freq -f .a[][]"), "in", text);
    assert_stdout_all_configs("1\n3\n", &split_args("select -f .a[][] --skip-bad"), "in", text);
    let text = format!("[{}0]\n", "[1],".repeat(70_000));
    run_on_file("freq -f .[][] --skip-bad", "in", text).assert_error(&["in:1", "cannot be skipped"]);
    run_on_file("columns", "in.jsonl", "{\"a\":[1]}\n{\"a\":2}\n")
        .assert_stdout("field\tfilled\tfirst\n.a[]\t1\t1\n.a\t2\t[1]\n");
}

#[test]
fn field_inside_lists_that_are_all_empty_is_not_unknown() {
    assert_stdout_all_configs("", &split_args("freq -f .a[].b[].c"), "in", "{\"a\":[]}\n{}\n{\"a\":[{\"b\":[ ]}]}\n");
    run_on_file("freq -f .a[] --skip-bad", "in", "{\"a\":[]}\n{\n").assert_stdout("");
    for field in [".x[]", ".a[].x", ".a[].x[]"] {
        let text = "{\"a\":[]}\n{\"a\":[{\"b\":1}]}\n";
        assert_error_all_configs(&["no record has field", field], &["freq", "-f", field], "in", text);
    }
}

#[test]
fn truncated_json_is_rejected_after_the_field_too() {
    let text = "{\"a\":[{\"b\":1.50}]}\n{\"a\":[{\"b\":null}]}\n{\"a\":[{\"b\":2}],\"c\":\"to\n";
    assert_error_all_configs(&["in.jsonl:3", "--skip-bad"], &split_args("freq -f .a[0].b"), "in.jsonl", text);
    run_on_file("freq --skip-bad -f .a[0].b", "in.jsonl", text).assert_stdout("1\t\n1\t1.50\n");
}

#[test]
fn pattern_groups_are_fields_even_beside_invalid_utf8() {
    let text = b"a=1 b=2\nnone\n\xe9=4\n";
    assert_stdout_all_configs("2_sum\n7\n", &split_args(r"stats -e (\S)=(\d) -f 2 -a sum"), "in", text);
    run_on_file(r"freq --format csv -e (?<key>\w)=(1)? -e none", "in", text)
        .assert_stdout("count,key,2,1\n1,,,none\n1,a,1,a\n1,b,,b\n");
}

#[test]
fn many_patterns_fill_only_their_own_groups() {
    let patterns: String = (0..200).map(|index| format!(" -e k{index}=(?<g{index}>[0-9])")).collect();
    let line = format!("{}k7=1 k199=2\n", "k0=3 ".repeat(100));
    let format_row =
        |count, index: usize, value| format!("{count}{}{value}{}\n", "\t".repeat(index + 1), "\t".repeat(199 - index));
    run_on_file(&format!("freq{patterns}"), "in", line.repeat(60))
        .assert_stdout([format_row(6000, 0, 3), format_row(60, 199, 2), format_row(60, 7, 1)].concat());
}

#[test]
fn columns_counts_unrelated_lists_as_select_reads_them() {
    let text = r#"{"n":1,"a":[null,"","x\ty",[1, 2]],"b":[{"c":[1],"c":[2,3]},{"c":null}],"d.\"e":[true]}
{"n":2,"a":"[7]","b":[{"c":[4]},{"c":5}],"\u0064.\"e":[{}]}
 { "n" : 3 , "b" : 6 , "b" : [ { "c" : [ "]" ] } ] }
[8]
"#;
    for steps in ["", " --where .n>1", " --exclude true"] {
        let output = run_on_file(&format!("columns{steps}"), "in.jsonl", text);
        let stdout = output.stdout.to_string();
        assert_eq!(stdout.lines().count(), 10, "{output:?}");
        for row in stdout.lines().skip(1) {
            let field = row.split('\t').next().unwrap().replace(r"\\", r"\");
            let selected = run_on_file(&format!("select --skip-bad -f {field}{steps}"), "in.jsonl", text);
            let selected = selected.stdout.to_string();
            let cells: Vec<_> = selected.lines().filter(|cell| !cell.is_empty()).collect();
            let expected = format!("{}\t{}", cells.len(), cells.first().unwrap_or(&""));
            assert_eq!(row.split_once('\t').unwrap().1, expected, "{field}{steps}");
        }
    }
    run_on_file("columns --where .a[]>1", "in.jsonl", "{\"a\":[1,2,3]}\n")
        .assert_stdout("field\tfilled\tfirst\n.a[]\t2\t2\n");
}

#[test]
fn columns_lists_each_field_as_it_is_requested() {
    let cases = [
        (
            "in.csv",
            "Title\n;2024;a;a\n0;x;;\n1;y;;z\n",
            "';', header on line 2",
            "1\t2\t0\n\"2024\"\t2\tx\n3\t0\t\n4\t1\tz\n",
        ),
        ("in", "k,v\na,\n", "other commands need --csv", "k\t1\ta\nv\t0\t\n"),
        ("in", "1 a\n2 b c\n", "blanks, no header", "1\t2\t1\n2\t2\ta\n3\t1\tc\n"),
        ("in", "a=1 b=\"x y\"\nc=2\n", "--logfmt", "a\t1\t1\nb\t1\tx y\nc\t1\t2\n"),
        (
            "in",
            "{\"a\":[1,2],\"b\":[{\"c\":null}]}\n{\"d.e\":\"\\u00e9\"}\n",
            "JSON Lines",
            ".a[]\t2\t1\n.b[].c\t0\t\n.\"d.e\"\t1\té\n",
        ),
        ("in.tsv", &format!("n\n{}", "7\n".repeat(1500)), "header on line 1", "n\t1000\t7\n"),
        ("in", "", "no records", ""),
    ];
    for (name, text, note, rows) in cases {
        let output = run_on_file("columns", name, text);
        output.assert_stdout(format!("field\tfilled\tfirst\n{rows}"));
        assert_note(&output, note);
    }
    run_on_file("columns --where k=b", "in.csv", "k,v\na,1\nb,2\n")
        .assert_stdout("field\tfilled\tfirst\nk\t1\tb\nv\t1\t2\n");
    run_on_file("columns", "in.jsonl", "{\"a\n").assert_error(&["in.jsonl:1", "not JSON"]);
}
