//! Directories, encodings, pipes and changing files, through the command.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use crate::support::{TestDirectory, assert_error_all_configs, assert_stdout_all_configs, gzip};

const TEXT: &str = "the café and the naïve cat\r\nthe end";

/// Returns the table that `wordcount` should print, from a reference implementation.
fn format_word_counts(text: &str) -> String {
    let mut counts = BTreeMap::new();
    text.split_ascii_whitespace().for_each(|word| *counts.entry(word).or_insert(0) += 1);
    let mut rows = Vec::from_iter(counts);
    rows.sort_by_key(|(_, count)| -count);
    rows.iter().map(|(word, count)| format!("{count}\t{word}\n")).collect()
}

fn encode_utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
}

#[test]
fn byte_order_marks_and_encodings_do_not_change_the_result() {
    let marked = [
        format!("\u{feff}{TEXT}").into_bytes(),
        encode_utf16(TEXT, u16::to_le_bytes),
        encode_utf16(TEXT, u16::to_be_bytes),
    ];
    for content in &marked {
        assert_stdout_all_configs(format_word_counts(TEXT), &["wordcount"], "in", content);
    }
    let latin1: Vec<u8> = TEXT.chars().map(|letter| letter as u8).collect();
    for content in [&latin1, &marked[0], &marked[1]] {
        assert_stdout_all_configs(format_word_counts(TEXT), &["wordcount", "--encoding", "latin1"], "in", content);
    }
    TestDirectory::new().run(&["wordcount", "--encoding", "klingon"]).assert_error(&["klingon"]);
}

#[test]
fn an_invalid_byte_sequence_is_an_error_at_its_line() {
    let lone_surrogate = [encode_utf16("a\nb\nc", u16::to_le_bytes), vec![0, 0xd8, b'x', 0]].concat();
    assert_error_all_configs(&["in:3: ", "UTF-16LE", "--encoding"], &["wordcount"], "in", lone_surrogate);
    assert_error_all_configs(&["in:2: ", "UTF-16BE"], &["count"], "in", &encode_utf16("a\nbc", u16::to_be_bytes)[..9]);
    let late_error = [&b"\x93\xfa\n".repeat(400_000)[..], b"\x93\n"].concat();
    TestDirectory::new()
        .run_with_stdin(&["freq", "--encoding", "shift_jis"], late_error)
        .assert_error(&[":400001: ", "Shift_JIS"]);
}

#[test]
fn lines_that_end_in_cr_alone_get_a_note() {
    let directory = TestDirectory::new();
    let long = "a\r".repeat(20_000);
    for (text, has_note) in [("a\rb\r", true), (&long, true), ("a\rb\ra\n", false), ("a\r\0\r", false), ("a\r", false)]
    {
        directory.write_file("in", text);
        for output in [directory.run(&["grep", "-c", "a", "in"]), directory.run_with_stdin(&["grep", "-c", "a"], text)]
        {
            output.assert_stdout("1\n");
            assert_eq!(output.stderr.contains("CR alone"), has_note, "{text:?}");
        }
        assert_eq!(directory.run(&["count", "in"]).stderr.contains("CR alone"), has_note, "{text:?}");
        assert_eq!(directory.run(&["wordcount", "in"]).stderr, "");
    }
}

#[test]
fn large_directories_are_listed_in_order() {
    let directory = TestDirectory::new();
    let get_name = |number: usize| {
        if number.is_multiple_of(3) { format!("{number:03}/{}", number % 7) } else { format!("{number:03}") }
    };
    (0..600).rev().for_each(|number| drop(directory.write_file(&get_name(number), "")));
    let input = forseti::Input::paths([directory.path()]).unwrap();
    assert!(input.names().eq((0..600).map(|number| directory.path().join(get_name(number)))));
}

#[test]
fn archives_and_documents_are_rejected_with_the_name_of_their_format() {
    let tar = [&b"notes.txt"[..], &[0; 248], b"ustar\x0000", &[0; 247]].concat();
    assert_error_all_configs(&["in: ", "tar"], &["wordcount"], "in", tar);
    let heads: [(&str, &[u8]); 7] = [
        ("zip", b"PK\x03\x04\x14\0"),
        ("xlsx", b"PK\x03\x04\x14\0[Content_Types].xml"),
        ("7z", b"7z\xbc\xaf\x27\x1c\0\x04"),
        ("SQLite", b"SQLite format 3\0\x10\0"),
        ("Parquet", b"PAR1\x15\x04"),
        ("PDF", b"%PDF-1.7\n%\xe2\xe3"),
        ("UTF-32", b"\xff\xfe\0\0a\0\0\0"),
    ];
    for (format, head) in heads {
        TestDirectory::new().run_with_stdin(&["wordcount"], head).assert_error(&[format]);
    }
}

#[test]
fn text_that_resembles_a_signature_is_text() {
    let ustar = format!("{} ustar  is a format", "x".repeat(256));
    for text in
        ["BZh is how it starts", "BZh9 is too", "PK is zip", "PAR1 ends it", "%PDF-1.7 is a version", "7z", &ustar]
    {
        TestDirectory::new().run_with_stdin(&["wordcount"], text).assert_stdout(format_word_counts(text));
    }
}

#[test]
fn a_directory_expands_to_its_files_in_order() {
    let directory = TestDirectory::new();
    let names = ["d/a/deep/x", "d/a/y", "d/b", "d/c/z"];
    names.iter().rev().for_each(|name| drop(directory.write_file(name, name)));
    let input = forseti::Input::paths([directory.path().join("d")]).unwrap();
    assert_eq!(forseti::Engine::new().map_lines(&input, |line| line.to_str_lossy().into_owned()).unwrap(), names);
    directory.run(&["wordcount", "d"]).assert_stdout(format_word_counts(&names.join(" ")));
}

#[test]
fn hidden_entries_are_skipped_with_a_note_unless_requested_or_named() {
    let directory = TestDirectory::new();
    ["d/a", "d/.env", "d/.cache/b"].iter().for_each(|name| drop(directory.write_file(name, "x\n")));
    let output = directory.run(&["wordcount", "d"]);
    output.assert_stdout("1\tx\n");
    assert!(output.stderr.contains(".cache and 1 more") && output.stderr.contains("--hidden"), "{}", output.stderr);
    directory.run(&["wordcount", "--hidden", "d"]).assert_stdout("3\tx\n");
    directory.run(&["wordcount", "d/.env", "d/.cache"]).assert_stdout("2\tx\n");
}

#[test]
fn the_last_matching_glob_selects_among_the_files_of_a_directory() {
    let directory = TestDirectory::new();
    for (name, word) in [("d/a.csv", "a"), ("d/b.md", "b"), ("d/old/c.csv", "c"), ("d/old/d.md", "d"), ("e.md", "e")] {
        directory.write_file(name, word);
    }
    let cases: [(&[&str], &str); 7] = [
        (&["*.csv"], "a c e"),
        (&["!*.csv"], "b d e"),
        (&["*.csv", "*.md"], "a b c d e"),
        (&["*.csv", "!old"], "a e"),
        (&["*.csv", "!a.*"], "c e"),
        (&["old/*"], "c d e"),
        (&["/*.md"], "b e"),
    ];
    for (globs, expected_words) in cases {
        let mut args = vec!["wordcount", "d", "e.md"];
        args.extend(globs.iter().flat_map(|glob| ["--glob", glob]));
        directory.run(&args).assert_stdout(format_word_counts(expected_words));
    }
    directory.run(&["wordcount", "--glob", "[a", "d"]).assert_error(&["--glob", "[a"]);
}

#[test]
fn a_stream_that_is_named_twice_is_read_once() {
    let (directory, text) = (TestDirectory::new(), "0123456789\n".repeat(200_000));
    for second_name in if cfg!(unix) { &["-", "/dev/stdin"][..] } else { &["-"] } {
        directory.run_with_stdin(&["wordcount", "-", second_name], &text).assert_stdout("200000\t0123456789\n");
    }
}

#[test]
fn a_word_past_the_limit_names_its_line_and_the_option() {
    let text = format!("a b c d e f g\n{}\n", "x".repeat(9));
    assert_error_all_configs(&["in:2: ", "--max-record"], &["wordcount", "--max-record", "8"], "in", &text);
    assert_stdout_all_configs(format_word_counts(&text), &["wordcount", "--max-record", "9"], "in", &text);
}

#[test]
fn an_output_file_appears_whole_or_not_at_all() {
    let directory = TestDirectory::new();
    let (_, _, out) = (
        directory.write_file("in", TEXT),
        directory.write_file("truncated", &gzip(TEXT)[..20]),
        directory.write_file("out", "old"),
    );
    directory.run(&["wordcount", "--output", "out", "in", "truncated"]).assert_error(&["truncated"]);
    directory.run(&["wordcount", "--output", "new", "in", "truncated"]).assert_error(&["truncated"]);
    directory.run(&["wordcount", "--output", "./out", "in", "out"]).assert_error(&["out", "also the output"]);
    assert_eq!(
        (std::fs::read_to_string(&out).unwrap(), directory.path().read_dir().unwrap().count()),
        ("old".into(), 3)
    );
    directory.run(&["wordcount", "--output", "out", "in"]).assert_stdout("");
    assert_eq!(std::fs::read_to_string(&out).unwrap(), format_word_counts(TEXT));
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::{self, File};
    use std::io::{Read, Write};

    use super::*;

    #[test]
    fn files_that_misstate_their_size_are_read_in_full() {
        for path in ["/proc/version", "/sys/devices/system/cpu/possible"] {
            TestDirectory::new()
                .run(&["wordcount", path])
                .assert_stdout(format_word_counts(&fs::read_to_string(path).unwrap()));
        }
    }

    #[test]
    fn links_in_a_directory_are_skipped_with_a_note_and_read_when_named() {
        let directory = TestDirectory::new();
        directory.write_file("d/today", "a\n");
        let output = directory.run_shell(r#"ln -s today d/latest; ln -s . d/loop; mkfifo d/pipe; "$0" wordcount d"#);
        output.assert_stdout("1\ta\n");
        assert!(output.stderr.contains("skipped d/latest and 2 more"), "{}", output.stderr);
        directory.run(&["wordcount", "d/today", "d/latest"]).assert_stdout("2\ta\n");
    }

    #[test]
    fn redirected_input_is_read_from_its_offset_and_consumed() {
        let directory = TestDirectory::new();
        directory.write_file("in", "skipped\nkept\n");
        directory.run_shell(r#"{ read -r _; "$0" wordcount; cat; } < in"#).assert_stdout("1\tkept\n");
    }

    #[test]
    fn named_pipes_and_devices_work_as_input_and_output() {
        let directory = TestDirectory::new();
        let script = r#"mkfifo i o; echo a a > i & "$0" wordcount --output o i & cat o; wait; test -p o"#;
        directory.run_shell(script).assert_stdout("2\ta\n");
        directory.run_shell(r#""$0" wordcount --output /dev/null /dev/null && test -c /dev/null"#).assert_stdout("");
    }

    #[test]
    fn an_output_keeps_its_link_and_is_never_an_input() {
        let directory = TestDirectory::new();
        directory.write_file("in", "a\n");
        directory
            .run_shell(r#"touch real; ln -s real link; "$0" wordcount --output link in; cat real"#)
            .assert_stdout("1\ta\n");
        directory.run_shell(r#""$0" wordcount in >> in"#).assert_error(&["in: ", "also the output"]);
        directory.run_shell(r#"ln in same; "$0" wordcount --output same < in"#).assert_error(&["also the output"]);
    }

    #[test]
    fn many_files_are_read_under_ulimit() {
        let directory = TestDirectory::new();
        for file in 0..300 {
            let text = "x ".repeat(1000);
            directory.write_file(&format!("d/{file}"), if file % 2 == 0 { gzip(text) } else { text.into() });
        }
        let script = r#"ulimit -n 64; ulimit -v 1000000; "$0" wordcount -j 2 --grain 16 d"#;
        directory.run_shell(script).assert_stdout("300000\tx\n");
    }

    #[test]
    fn an_endless_record_is_rejected() {
        TestDirectory::new()
            .run(&["wordcount", "--max-record", "3M", "/dev/zero"])
            .assert_error(&["/dev/zero:1: ", "--max-record"]);
    }

    #[test]
    fn a_record_too_large_under_ulimit_is_an_error_not_an_abort() {
        TestDirectory::new()
            .run_shell(r#"ulimit -v 200000; "$0" grep -j 1 x /dev/zero"#)
            .assert_error(&["/dev/zero: ", "memory"]);
    }

    #[test]
    fn ctrl_c_ends_a_blocked_run_and_leaves_the_output_as_it_was() {
        let directory = TestDirectory::new();
        let out = directory.write_file("out", "old");
        let mut child = directory.build_command(&["wordcount", "--output", "out"]).spawn().unwrap();
        // More than a pipe holds, so the run has begun by the time that this returns.
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(&vec![b'\n'; 2 << 20]).unwrap();
        directory.run_shell(&format!("kill -INT {}", child.id())).assert_stdout("");
        assert_eq!(std::os::unix::process::ExitStatusExt::signal(&child.wait().unwrap()), Some(libc::SIGINT));
        assert_eq!((fs::read_to_string(out).unwrap(), directory.path().read_dir().unwrap().count()), ("old".into(), 1));
    }

    #[test]
    fn truncating_a_mapped_file_is_an_error_that_names_it() {
        let directory = TestDirectory::new();
        let log = directory.write_file("app.log", format!("{}\n", "x".repeat(4000)).repeat(20_000));
        let mut child = directory.build_command(&["grep", "x", "app.log"]).spawn().unwrap();
        // While nobody reads its output, the run cannot get to the end of the file.
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        File::create(log).unwrap();
        let output = crate::support::CommandOutput::from(child.wait_with_output().unwrap());
        assert!(
            output.status == Some(2) && output.stderr.contains("app.log: the file was truncated"),
            "{}",
            output.stderr
        );
    }
}
