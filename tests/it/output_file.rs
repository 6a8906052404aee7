//! `--output`, and failures to write to standard output.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use crate::support::TestDirectory;

const EXPECTED: &str = "2\ta\n1\tb\n";

fn create_directory() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write_file("in", "a b a\n");
    directory
}

fn read_file(directory: &TestDirectory, name: &str) -> String {
    fs::read_to_string(directory.path().join(name)).unwrap()
}

fn list_files(directory: &TestDirectory) -> Vec<String> {
    let entries = fs::read_dir(directory.path()).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn new_file_gets_mode_from_umask() {
    let directory = create_directory();
    directory.run_shell(r#"umask 027; "$0" wordcount --output out in"#).assert_stdout("");
    assert_eq!(fs::metadata(directory.path().join("out")).unwrap().mode() & 0o7777, 0o640);
    assert_eq!(read_file(&directory, "out"), EXPECTED);
    assert_eq!(list_files(&directory), ["in", "out"]);
}

#[test]
fn existing_file_keeps_mode_owner_and_group() {
    let directory = create_directory();
    let path = directory.write_file("out", "old content that is longer");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o604)).unwrap();
    // Only root can change the owner. For other users, the test covers the mode.
    let _ = chown(&path, Some(1234), Some(5678));
    let old = fs::metadata(&path).unwrap();
    directory.run(&["wordcount", "--output", "out", "in"]).assert_stdout("");
    let new = fs::metadata(&path).unwrap();
    assert_eq!((new.mode(), new.uid(), new.gid()), (old.mode(), old.uid(), old.gid()));
    assert_eq!(read_file(&directory, "out"), EXPECTED);
}

#[test]
#[cfg(target_os = "linux")]
fn existing_file_keeps_acl_and_does_not_inherit_default_acl() {
    let script = r#"
        set -e
        : > with; setfacl -m u:1234:r with; : > without; setfacl -d -m u:5678:rw .
        getfacl with without > before
        "$0" wordcount --output with in; "$0" wordcount --output without in
        getfacl with without | diff before -; cat with without"#;
    create_directory().run_shell(script).assert_stdout(EXPECTED.repeat(2));
}

#[test]
fn symbolic_links_are_followed_even_if_dangling() {
    let directory = create_directory();
    directory.write_file("sub/other", "");
    symlink("sub/link", directory.path().join("link")).unwrap();
    symlink("target", directory.path().join("sub/link")).unwrap();
    // The target exists in the second run.
    for _ in 0..2 {
        directory.run(&["wordcount", "--output", "link", "in"]).assert_stdout("");
        assert_eq!(read_file(&directory, "sub/target"), EXPECTED);
        assert!(directory.path().join("link").is_symlink() && directory.path().join("sub/link").is_symlink());
    }
}

#[test]
fn hard_links_all_get_new_content() {
    for old_content in ["", "old", "old content that is longer"] {
        let directory = create_directory();
        fs::hard_link(directory.write_file("out", old_content), directory.path().join("link")).unwrap();
        directory.run(&["wordcount", "--output", "out", "in"]).assert_stdout("");
        assert_eq!([read_file(&directory, "out"), read_file(&directory, "link")], [EXPECTED; 2]);
    }
}

#[test]
fn name_may_have_maximum_length() {
    let (directory, name) = (create_directory(), "o".repeat(255));
    directory.run(&["wordcount", "--output", &name, "in"]).assert_stdout("");
    assert_eq!(read_file(&directory, &name), EXPECTED);
}

#[test]
fn unwritable_target_is_rejected_before_job_runs() {
    let directory = create_directory();
    symlink("loop.json", directory.path().join("loop.json")).unwrap();
    symlink("absent/file", directory.path().join("dangling.json")).unwrap();
    let long_name = "o".repeat(300) + ".json";
    for option in ["--output", "--report"] {
        for path in ["absent/out.json", "in/out.json", "new.json/", "loop.json", "dangling.json", &long_name] {
            directory.run(&["pipe", option, path, "in", "--", "touch", "started"]).assert_error(&[path]);
        }
    }
    assert_eq!(list_files(&directory), ["dangling.json", "in", "loop.json"]);
}

#[test]
fn output_and_report_must_differ() {
    let directory = create_directory();
    symlink("report.json", directory.path().join("link")).unwrap();
    directory.run(&["count", "--output", "link", "--report", "report.json", "in"]).assert_error(&["same file"]);
}

#[test]
fn failure_or_signal_leaves_old_content() {
    let directory = create_directory();
    directory.write_file("out", "old");
    for script in ["cat; exit 3", "cat; kill -TERM $PPID; sleep 10"] {
        let output = directory.run(&["pipe", "-j1", "--output", "out", "in", "--", "sh", "-c", script]);
        assert_ne!(output.status, Some(0));
        assert_eq!(read_file(&directory, "out"), "old");
        assert_eq!(list_files(&directory), ["in", "out"]);
    }
}

#[test]
fn grep_with_missing_file_leaves_old_content() {
    let directory = create_directory();
    directory.write_file("out", "old");
    directory.run(&["grep", "--output", "out", "a", "absent", "in"]).assert_error(&["absent"]);
    assert_eq!(read_file(&directory, "out"), "old");
}

#[test]
fn descriptor_path_is_appended_to() {
    let script = r#"echo first > out; ln -s /dev/stdout link; "$0" wordcount --output link in >> out; cat out"#;
    create_directory().run_shell(script).assert_stdout(format!("first\n{EXPECTED}"));
}

#[test]
fn closed_or_read_only_stdout_is_error() {
    for redirection in [">&-", "1</dev/null"] {
        create_directory().run_shell(&format!(r#""$0" wordcount in {redirection}"#)).assert_error(&["standard output"]);
    }
}
