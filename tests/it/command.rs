//! The command line itself: help, usage errors, completions and the manual.

use bstr::ByteSlice;

use crate::support::TestDirectory;

/// Lists the commands on the main help page.
fn list_commands() -> Vec<String> {
    let help = TestDirectory::new().run(&["--help"]).stdout.to_string();
    let listing = &help[help.find("Jobs:").unwrap()..help.find("Options:").unwrap()];
    listing.lines().filter_map(|line| Some(line.strip_prefix("  ")?.split(' ').next()?.to_owned())).collect()
}

#[test]
fn every_command_has_example_manual_section_and_completions() {
    let directory = TestDirectory::new();
    let (manual, completions) = (directory.run(&["man"]).stdout, directory.run(&["completions", "bash"]).stdout);
    assert!(list_commands().len() >= 16);
    for command in list_commands() {
        let help = directory.run(&[&command, "--help"]).stdout;
        assert!(!help.starts_with(b"Usage"), "{command} has no summary");
        let example = &help[help.find("Example").unwrap_or_else(|| panic!("{command} has no example"))..];
        assert!(example.contains_str(format!("forseti {command}")), "{command}");
        assert!(manual.contains_str(format!(".SH {}\n", command.to_uppercase())), "{command}");
        assert!(completions.contains_str(&command), "{command}");
    }
}

#[test]
fn usage_error_is_one_line_that_shows_fix() {
    let directory = TestDirectory::new();
    for (args, expected) in [
        ("wordcount --topp 3", "'--top'"),
        ("wordcont", "wordcount"),
        ("wordcount --top many", "many"),
        ("wordcount -j 0", "workers"),
        ("wordcount --grain 0", "grain"),
        ("wordcount --memory lots", "64K"),
        ("wordcount --cpus 1024", "1024"),
        ("wordcount --cpus 3-1", "0-3,6"),
        ("wordcount --format xml", "jsonl"),
        ("wordcount --policy fastest", "steal-half"),
        ("wordcount --speeds 1,2 -j 3", "speeds has 2 entries"),
        ("-j 2 wordcount", "options follow the job"),
        ("pipe in.txt cat", "after --"),
        ("pipe in.txt jq -c .a", "go after --"),
        ("wordcount -x", "unknown option '-x'; see `forseti wordcount --help`"),
        ("wordcount -top 3", "did you mean '--top'?"),
        ("wordcount --top -3", "write --top=-3"),
        ("wordcount --top 1.5", "expected a whole number"),
        ("wordcount --summary=yes", "takes no value"),
        ("wordcount --version", "`forseti --version`"),
        ("grep -%", "-e takes a pattern"),
        ("sort in.txt", "`forseti --help` lists"),
        ("wordcount --ngram 0", "at least 1"),
        ("wordcount --temp-dir nowhere", "nowhere"),
        ("wordcount absent\n\x1b.txt", "absent\\n\\u{1b}.txt"),
        ("wordcount --speeds 1,1e300", "speed: expected"),
        ("count --output r.json --report ./r.json", "same file"),
        ("kmeans --centroids c --shard 1/2", "--shard"),
        ("stats", "-f"),
    ] {
        let output = directory.run(&args.split(' ').collect::<Vec<_>>());
        output.assert_error(&["forseti: ", expected]);
        assert_eq!(output.stderr.lines().count(), 1, "{output:?}");
    }
}

#[test]
fn last_value_of_repeated_option_applies() {
    TestDirectory::new()
        .run_with_stdin(&["wordcount", "-i", "--top", "2", "-i", "--top", "1"], "a b A")
        .assert_stdout("2\ta\n");
}

#[test]
fn second_column_or_file_is_refused() {
    for (command, option) in [
        ("stats -f 1 --sort 1_min --sort 1_max", "--sort"),
        ("freq --output a --output b", "--output"),
        ("kmeans --centroids a --centroids b", "--centroids"),
    ] {
        TestDirectory::new().run(&Vec::from_iter(command.split(' '))).assert_error(&[option, "only once"]);
    }
}

#[test]
fn manual_lists_common_option_once() {
    assert_eq!(TestDirectory::new().run(&["man"]).stdout.find_iter("\\-\\-temp\\-dir <DIR>").count(), 1);
}

#[test]
fn progress_and_summary_are_written_to_stderr() {
    // The delay gives the bar time to appear.
    let run_wordcount =
        |option| TestDirectory::new().run_shell(&format!(r#"(sleep 0.3; echo a b a) | "$0" wordcount {option}"#));
    for (option, expected) in [("--progress=on", "B/s"), ("--summary", "worker")] {
        let output = run_wordcount(option);
        output.assert_stdout("2\ta\n1\tb\n");
        assert!(output.stderr.contains(expected), "{output:?}");
    }
    assert_eq!(run_wordcount("--progress=auto").stderr, "");
}

#[test]
fn side_file_cannot_be_output() {
    let directory = TestDirectory::new();
    let centroids = directory.write_file("c", "0 0 7 1 10_5\n");
    for job in ["kmeans --centroids", "classification --centroids", "grep -f"] {
        directory.run_shell(&format!("echo 7:10_5 | \"$0\" {job} c --output c")).assert_error(&["also the output"]);
    }
    assert_eq!(std::fs::read(centroids).unwrap(), b"0 0 7 1 10_5\n");
}

#[test]
fn xz_truncated_within_signature_is_rejected() {
    TestDirectory::new().run_with_stdin(&["count"], b"\xfd7zXZ").assert_error(&["xz"]);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn allocation_failure_under_ulimit_is_error() {
    // The stations are listed up front, in more memory than this.
    let script = r#"ulimit -v 1000000; "$0" generate measurements --size 1 --stations 4000000000"#;
    TestDirectory::new().run_shell(script).assert_error(&["forseti: out of memory", "ulimit"]);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn other_abort_under_ulimit_is_not_reported_as_out_of_memory() {
    let script = r#"ulimit -c 0; ulimit -v 4000000; echo a | "$0" pipe -- sh -c 'kill -ABRT $PPID'; echo $?"#;
    TestDirectory::new().run_shell(script).assert_stdout("134\n");
}
