//! `grep`, compared with GNU grep on Linux and with reference results on every platform.

use std::io::{BufRead, BufReader, Write};

use bstr::BString;
use fastrand::Rng;
use forseti::jobs::grep::{Grep, GrepOptions, MatchBoundary, OutputMode, PatternOptions};
use forseti::{Engine, Input};

use crate::support::{CommandOutput, TestDirectory, assert_stdout_all_configs, gzip};

fn generate_text(rng: &mut Rng, token_count: usize) -> String {
    let tokens = ["a", "b", "ab", "A", "AB", "_", " ", " ", "é", "É", "7", "42", "-", ";", "\n", "\n"];
    (0..token_count).map(|_| rng.choice(tokens).unwrap()).collect()
}

fn search_text(pattern: &str, pattern_options: PatternOptions, output_mode: OutputMode, text: &[u8]) -> BString {
    let grep = Grep::new(&[pattern], pattern_options, GrepOptions { output_mode, ..GrepOptions::default() }).unwrap();
    let engine = Engine::builder().workers(1).grain(1 << 20).build().unwrap();
    let mut output = Vec::new();
    grep.run(&engine, &Input::bytes("in", text), &mut output).unwrap();
    output.into()
}

fn find_lines(pattern: &str, text: impl AsRef<[u8]>) -> BString {
    search_text(pattern, PatternOptions::default(), OutputMode::Lines, text.as_ref())
}

fn find_matches(pattern: &str, text: impl AsRef<[u8]>) -> BString {
    search_text(pattern, PatternOptions::default(), OutputMode::Matches, text.as_ref())
}

/// These tests need GNU grep as `grep`.
#[cfg(target_os = "linux")]
mod gnu {
    use std::collections::BTreeSet;
    use std::process::Command;

    use super::*;

    /// Generates a pattern that means the same in POSIX and in Rust.
    fn generate_pattern(rng: &mut Rng) -> String {
        let atoms =
            ["a", "b", "A", "_", " ", "é", "7", ";", ".", "[AB]", "[0-9]", "[^a]", r"\w", r"\s", "(a|ab)", "(b|_7)"];
        let repetitions = ["", "", "", "", "+", "*", "?", "{2}", "{1,2}"];
        let body: String =
            (0..rng.usize(1..5)).flat_map(|_| [rng.choice(atoms).unwrap(), rng.choice(repetitions).unwrap()]).collect();
        let (prefixes, suffixes) = (["", "", "", "^", r"\b"], ["", "", "", "$", r"\>"]);
        format!("{}{body}{}", rng.choice(prefixes).unwrap(), rng.choice(suffixes).unwrap())
    }

    fn run_gnu_grep(directory: &TestDirectory, args: &[&str]) -> CommandOutput {
        let mut command = Command::new("grep");
        command.arg("-a").args(args).current_dir(directory.path()).env("LC_ALL", "C.UTF-8");
        command.env_remove("GREP_COLOR").env_remove("GREP_COLORS").output().expect("GNU grep is installed").into()
    }

    #[track_caller]
    fn assert_same_as_gnu_grep(directory: &TestDirectory, engine_args: &[&str], args: &[&str]) {
        let expected = run_gnu_grep(directory, args);
        let actual = directory.run(&[&["grep"], engine_args, args].concat());
        assert_eq!((actual.status, actual.stdout), (expected.status, expected.stdout), "{args:?}: {}", actual.stderr);
    }

    #[test]
    fn random_flags_and_patterns_give_the_same_output() {
        let selection_flags = ["-i", "-v", "-v", "-w", "-x", "-m0", "-m1", "-m3", "-m20"];
        let output_flags =
            ["-n", "-n", "-b", "-o", "-o", "-H", "-h", "-Z", "--color=always", "--color", "-c", "-l", "-L", "-q"];
        let context_flags =
            ["-A0", "-A1", "-A4", "-B1", "-B5", "-C2", "-1", "-n12", "--group-separator=", "--no-group-separator"];
        let (directory, mut rng) = (TestDirectory::new(), Rng::with_seed(1));
        directory.write_file("one", generate_text(&mut rng, 900));
        directory.write_file("empty", "");
        directory.write_file("two", generate_text(&mut rng, 300));
        for _ in 0..200 {
            let mut args = Vec::new();
            for flags in [&selection_flags[..], &output_flags, &context_flags] {
                args.extend((0..rng.usize(..3)).map(|_| *rng.choice(flags).unwrap()));
            }
            // Under `-wxo`, GNU grep 3.8 prints a spurious empty line after each match.
            if args.contains(&"-x") {
                args.retain(|&flag| flag != "-w");
            }
            let is_fixed = rng.u8(..5) == 0;
            args.push(if is_fixed { "-F" } else { "-E" });
            let generate = |_| if is_fixed { generate_text(&mut rng, 2) } else { generate_pattern(&mut rng) };
            let patterns: Vec<_> = (0..1 + args.len() % 2).map(generate).collect();
            args.extend(patterns.iter().flat_map(|pattern| ["-e", pattern]));
            args.extend(&["one", "empty", "two"][..rng.usize(1..=3)]);
            let grain = rng.choice(["--grain=5", "--grain=150", "--grain=1M"]).unwrap();
            assert_same_as_gnu_grep(&directory, &["-j3", "--policy=chunks:size=20", grain], &args);
        }
    }

    #[test]
    fn context_is_the_same_under_every_configuration() {
        let directory = TestDirectory::new();
        let text = generate_text(&mut Rng::with_seed(7), 3000);
        directory.write_file("in", &text);
        for args in [&["-nb", "-B9", "-A2", "427"][..], &["-C3", "-m4", "--color=always", "-v", "[ab7A_ ;-]|^$"]] {
            let expected = run_gnu_grep(&directory, &[&["-E"], args, &["in"]].concat()).stdout;
            assert!(expected.len() > 100, "{args:?} selects too little");
            assert_stdout_all_configs(expected, &[&["grep"], args].concat(), "in", &text);
        }
    }

    #[test]
    fn long_list_of_literals_gives_the_same_matches() {
        let (directory, mut rng) = (TestDirectory::new(), Rng::with_seed(6));
        for (index, flags) in ["-obF", "-owF", "-nwF", "-oxF", "-oiF"].repeat(4).into_iter().enumerate() {
            let generate_word =
                |_| (0..1 + index / 2 + rng.usize(..9)).map(|_| rng.choice(['a', 'b', 'é', 'É']).unwrap()).collect();
            let patterns: Vec<String> = (0..60).map(generate_word).collect();
            let tokens: Vec<_> = patterns.iter().map(String::as_str).chain([" ", "\n", "a", "-"].repeat(15)).collect();
            directory.write_file("in", (0..900).map(|_| *rng.choice(&tokens).unwrap()).collect::<String>());
            assert_same_as_gnu_grep(&directory, &[], &[flags, &patterns.join("\n"), "in"]);
        }
    }

    #[test]
    fn random_globs_select_the_same_files() {
        let (directory, mut rng) = (TestDirectory::new(), Rng::with_seed(9));
        for name in ["a.log", "a.txt", "b.log", "old/a.log", "old/c.txt", "src/b.txt", "src/old/b.log"] {
            directory.write_file(name, "x\n");
        }
        let globs = ["--include=*.log", "--include=a.*", "--exclude=*.log", "--exclude=[ab].txt", "--exclude=old/a*"];
        let directory_globs = ["--exclude-dir=old", "--exclude-dir=s*/", "--exclude-dir=src/old"];
        let options = [&globs[..], &directory_globs].concat();
        for _ in 0..40 {
            let mut args = vec!["-r", "x"];
            args.extend((0..rng.usize(..4)).map(|_| *rng.choice(&options).unwrap()));
            args.extend(rng.choice([&[][..], &["."], &["src/old", "old/a.log", "a.txt"]]).unwrap());
            let expected = run_gnu_grep(&directory, &args).stdout.to_string();
            let actual = directory.run(&[&["grep"], &args[..]].concat()).stdout.to_string();
            assert_eq!(BTreeSet::from_iter(actual.lines()), BTreeSet::from_iter(expected.lines()), "{args:?}");
        }
    }

    #[test]
    fn missing_file_gives_the_same_output_and_status() {
        let directory = TestDirectory::new();
        directory.write_file("in", "x\ny\n");
        for flag in ["-n", "-c", "-l", "-L", "-q", "-s", "-A1"] {
            assert_same_as_gnu_grep(&directory, &[], &[flag, "x", "missing", "in", "missing"]);
            assert_same_as_gnu_grep(&directory, &[], &[flag, "z", "in", "missing"]);
        }
    }

    #[test]
    fn random_bracket_expression_is_rejected_or_matches_the_same_lines() {
        let (directory, mut rng) = (TestDirectory::new(), Rng::with_seed(8));
        let tokens = ["q", "y", r"\", r"\", "/", ".", "&&", "--", "~~", "-", "[", "]", "^", ":", "[:digit:]"];
        let text: String = ('!'..='~').map(|character| format!("{character}\n{character}]\n")).collect();
        directory.write_file("in", &text);
        let mut compared_count = 0;
        for _ in 0..300 {
            let pattern =
                format!("^[{}]$", (0..rng.usize(1..5)).map(|_| rng.choice(tokens).unwrap()).collect::<String>());
            if Grep::new(&[&pattern], PatternOptions::default(), GrepOptions::default()).is_ok()
                && let expected = run_gnu_grep(&directory, &["-E", &pattern, "in"])
                && expected.status != Some(2)
            {
                assert_eq!(find_lines(&pattern, &text), expected.stdout, "{pattern}");
                compared_count += 1;
            }
        }
        assert!(compared_count > 50, "only {compared_count} patterns were accepted");
    }
}

#[test]
fn prefilter_loses_no_line() {
    let text = generate_text(&mut Rng::with_seed(2), 20_000) + "\n٤2-77\n4٢-7٧\n";
    for pattern in
        [r"[A-Z]{2}_[A-Z]+.*;", r"\d{2}-\d{2}", r"\w+_7", r"(?i)\w*é_a", r"[ab]+(AB){1,}7", r".;.;.", r"\s_\S{2}_"]
    {
        let regex = regex::Regex::new(pattern).unwrap();
        let expected: String = text.lines().filter(|line| regex.is_match(line)).flat_map(|line| [line, "\n"]).collect();
        assert!(!expected.is_empty(), "{pattern}");
        assert_eq!(find_lines(pattern, &text), expected, "{pattern}");
    }
}

#[test]
fn long_list_of_patterns_selects_the_same_lines_as_the_regex_crate() {
    let mut rng = Rng::with_seed(5);
    // U+212A, the Kelvin sign, and `ſ` fold to ASCII letters, which changes offsets.
    let alphabet = ['a', 'k', 'K', '\u{212A}', 's', 'ſ', 'я', 'Я', '7', '_'];
    for round in 0..40 {
        let (min_len, prefix) = (rng.usize(3..12), ["", "http://é/"][round % 2]);
        let generate_word = |rng: &mut Rng| -> String {
            prefix.chars().chain((0..min_len + rng.usize(..4)).map(|_| rng.choice(alphabet).unwrap())).collect()
        };
        let words: Vec<_> = (0..rng.usize(34..60)).map(|_| generate_word(&mut rng)).collect();
        let suffixes = ["", "", "", ".*7", "(a|_k)$", "(?i:ak)", "|^_.?$"];
        let suffix_count = rng.usize(1..=suffixes.len());
        let patterns: Vec<_> =
            words.iter().map(|word| word.clone() + rng.choice(&suffixes[..suffix_count]).unwrap()).collect();
        let generate_token = |_| match rng.u8(..5) {
            0 => rng.choice(&words).unwrap().clone(),
            1 => rng.choice(&words).unwrap().to_uppercase(),
            2 => generate_word(&mut rng),
            _ => rng.choice(["\n", "\r\n", " \n", "\n ", "\n_", "aK", "7"]).unwrap().to_owned(),
        };
        let text = (0..600).map(generate_token).collect::<String>() + "\n";

        let ignore_case = round % 3 == 0;
        let (boundary, start, end) = [(MatchBoundary::None, "", ""), (MatchBoundary::Line, "^", "$")][round / 2 % 2];
        let source = format!("{start}(?:{}){end}", patterns.join("|"));
        let regex = regex::RegexBuilder::new(&source).case_insensitive(ignore_case).build().unwrap();
        let expected: String =
            text.split_inclusive('\n').filter(|line| regex.is_match(line.trim_end_matches(['\r', '\n']))).collect();
        let options = PatternOptions { fixed_strings: false, ignore_case, boundary };
        assert_eq!(
            search_text(&patterns.join("\n"), options, OutputMode::Lines, text.as_bytes()),
            expected,
            "{source}"
        );
    }
}

#[test]
fn case_insensitive_literal_list_prints_the_original_bytes() {
    let patterns: Vec<_> = (0..40).map(|number| format!("ks{number}")).collect();
    let options = PatternOptions { ignore_case: true, ..PatternOptions::default() };
    let text = ["ſſ\n\u{212A}ſ12 KS3 ".as_bytes(), b"\xff kS39\n"].concat();
    assert_eq!(search_text(&patterns.join("|"), options, OutputMode::Matches, &text), "\u{212A}ſ12\nKS3\nkS39\n");
}

#[test]
fn line_longer_than_a_batch_is_searched() {
    let text = format!("one 1\ntwo\n{} three 3\r\nfour 4", "x".repeat(700_000));
    for (pattern, count) in [("e", 2), ("three", 1), ("[0-9]$", 3), ("^x|^t", 2), ("1 two", 0), ("^$", 0), ("", 4)] {
        let actual = search_text(pattern, PatternOptions::default(), OutputMode::Count, text.as_bytes());
        assert_eq!(actual, format!("{count}\n"), "{pattern}");
    }
}

/// A quadratic search would read 4 * 10^10 bytes, and exceed the limit on CPU time.
#[cfg(unix)]
#[test]
fn only_matching_takes_linear_time_on_a_long_line() {
    let directory = TestDirectory::new();
    directory.write_file("in", "ab é ".repeat(120_000));
    for pattern in ["a|ab|a.*z", "ab(.*?z)?"] {
        let output = directory.run_shell(&format!("ulimit -t 20; \"$0\" grep -o '{pattern}' in"));
        assert!(output.stdout == "ab\n".repeat(120_000), "{pattern}: status {:?}", output.status);
    }
}

#[test]
fn crlf_ends_a_line_unless_the_pattern_names_the_cr() {
    let text = b"ab\r\n\r\na\rb \r\nb\r";
    assert_eq!(find_lines("b$", text), "ab\r\n");
    assert_eq!(find_lines("^$", text), "\r\n");
    assert_eq!(find_lines(r"\s$", text), "a\rb \r\nb\r\n");
    assert_eq!(find_lines("a$|^b |b.$", text), "a\rb \r\nb\r\n");
    assert_eq!(find_lines(r"b\r$", text), "ab\r\nb\r\n");
    assert_eq!(find_matches("a.*", text), "ab\na\rb \n");
    let whole_line = PatternOptions { boundary: MatchBoundary::Line, ..PatternOptions::default() };
    assert_eq!(search_text("ab", whole_line, OutputMode::Lines, text), "ab\r\n");
}

#[test]
fn invalid_utf8_is_printed_unchanged_and_is_not_part_of_a_word() {
    let whole_word = PatternOptions { boundary: MatchBoundary::Word, ..PatternOptions::default() };
    let text = b"\xffab\xfe\n\xc3\xa9ab\n\0ab";
    assert_eq!(search_text("ab", whole_word, OutputMode::Lines, text), b"\xffab\xfe\n\0ab\n"[..]);
    assert_eq!(find_matches(r"(?-u:\xff).", b"x\xffab\n"), b"\xffa\n"[..]);
}

#[test]
fn matches_are_the_longest_unless_the_pattern_is_lazy() {
    assert_eq!(find_matches("a|ab|abc", "abcab\n"), "abc\nab\n");
    assert_eq!(find_matches("<.*?>", "<a><b>\n"), "<a>\n<b>\n");
}

#[test]
fn line_numbers_are_the_same_under_every_configuration() {
    let text = generate_text(&mut Rng::with_seed(3), 2000);
    let selected = (1..).zip(text.lines()).filter(|(_, line)| !line.contains("ab"));
    let expected: String = selected.take(100).map(|(number, line)| format!("{number}:{line}\n")).collect();
    assert_stdout_all_configs(expected, &["grep", "-nvm100", "ab"], "in.txt", &text);
}

#[test]
fn context_shorthand_is_not_expanded_in_values_or_operands() {
    let directory = TestDirectory::new();
    let assert_output = |args: &[&str], expected: &str| {
        directory.run_with_stdin(&[&["grep"], args].concat(), "a\nb\n-1\nc\nd\n").assert_stdout(expected);
    };
    assert_output(&["-e", "-1"], "-1\n");
    assert_output(&["--regexp", "-1"], "-1\n");
    assert_output(&["--", "-1"], "-1\n");
    assert_output(&["-n1e", "-1"], "2-b\n3:-1\n4-c\n");
    assert_output(&["-2", "--color", "-1", "-m1", "a"], "a\nb\n");
}

#[test]
fn directory_has_file_names_and_no_match_is_status_1() {
    let directory = TestDirectory::new();
    directory.write_file("logs/a.gz", gzip("x\ny\n"));
    directory.run(&["grep", "-n", "y", "logs"]).assert_stdout("logs/a.gz:2:y\n");
    directory.run_with_stdin(&["grep", "-H", "y"], "y").assert_stdout("(standard input):y\n");
    directory.write_file("patterns", "q\r\nx\r\n");
    directory.run(&["grep", "-h", "-f", "patterns", "logs"]).assert_stdout("x\n");
    assert_eq!(directory.run(&["grep", "z", "logs"]).status, Some(1));
}

#[test]
fn unreadable_files_are_reported_in_order_and_skipped() {
    let directory = TestDirectory::new();
    directory.write_file("in", "x\n");
    let compressed = gzip("x\n".repeat(1000));
    directory.write_file("truncated.gz", &compressed[..compressed.len() - 10]);
    let output = directory.run(&["grep", "-c", "x", "truncated.gz", "missing", "in"]);
    assert_eq!((output.status, output.stdout), (Some(2), "in:1\n".into()));
    let names: Vec<_> = output.stderr.lines().map(|line| line.split(':').nth(1).unwrap().trim()).collect();
    assert_eq!(names, ["truncated.gz", "missing"]);
    assert_eq!(directory.run(&["grep", "-s", "x", "missing", "in"]).stderr, "");
}

#[cfg(unix)]
#[test]
fn max_count_leaves_stdin_after_the_last_selected_line() {
    let directory = TestDirectory::new();
    directory.write_file("in", "skipped a\nb\na1\nc\na2\nd\na3\n");
    for (flags, expected) in [("-m2", "d\na3\n"), ("-m1 -A2", "c\na2\nd\na3\n"), ("-cvm2", "a2\nd\na3\n"), ("-m9", "")]
    {
        let script = format!("(read -r line; \"$0\" grep {flags} a >/dev/null; cat) <in");
        directory.run_shell(&script).assert_stdout(expected);
    }
}

#[test]
fn invalid_patterns_and_options_are_errors() {
    let directory = TestDirectory::new();
    directory.run(&["grep", "("]).assert_error(&["unclosed group"]);
    directory.run(&["grep", r"[^\/]+$"]).assert_error(&["ambiguous", r"[^/\\]", "[^/]"]);
    for flag in ["-n", "-b", "-m1", "-A1"] {
        directory.run(&["grep", flag, "--shard=2/2", "y"]).assert_error(&["--shard"]);
    }
}

#[test]
fn unknown_simd_level_is_an_error() {
    let directory = TestDirectory::new();
    let output = directory.build_command(&["grep", "x"]).env("FORSETI_SIMD", "avx").output().unwrap();
    CommandOutput::from(output).assert_error(&["FORSETI_SIMD", "\"avx\"", "avx2"]);
}

#[test]
fn stream_is_printed_and_stopped_before_its_end() {
    let directory = TestDirectory::new();
    let mut child = directory.build_command(&["grep", "-m2", "-A1", "a"]).spawn().unwrap();
    let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for line in ["a first line", "a second", "its context"] {
        writeln!(stdin, "{line}").unwrap();
        assert_eq!(stdout.next().unwrap().unwrap(), line);
    }
    assert!(child.wait().unwrap().success());
}
