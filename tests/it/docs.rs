//! Runs the shell examples of the README and `docs/`. The Rust examples are doctests.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::TestDirectory;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Defines `forseti` as the binary under test, which `run_shell` passes as `$0`.
const SHELL_PRELUDE: &str = r#"forseti() { "$0" "$@"; }"#;

fn list_pages() -> impl Iterator<Item = PathBuf> {
    let files = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let top_level = ["README.md", "CHANGELOG.md"].map(|name| Path::new(ROOT).join(name));
    files.filter(|path| path.extension() == Some("md".as_ref())).chain(top_level)
}

/// The text of every fenced block in `language`, with continuation lines joined.
fn list_blocks(language: &str) -> Vec<String> {
    let text: String = list_pages().map(|path| fs::read_to_string(path).unwrap()).collect();
    let opening = format!("```{language}\n");
    text.split(&opening).skip(1).map(|rest| rest[..rest.find("```").unwrap()].replace(" \\\n", " ")).collect()
}

/// Each command of a transcript that names `testdata/` runs in that transcript's own directory. Lines of its output
/// that start with `forseti: ` are expected on standard error, and the others on standard output.
#[test]
fn transcripts_show_the_actual_output() {
    let mut command_count = 0;
    for transcript in list_blocks("console").iter().filter(|transcript| transcript.contains("testdata/")) {
        let directory = TestDirectory::new();
        std::os::unix::fs::symlink(Path::new(ROOT).join("testdata"), directory.path().join("testdata")).unwrap();
        for example in format!("\n{}", transcript.trim_end_matches('\n')).split("\n$ ").skip(1) {
            let mut lines = example.split('\n');
            let command = lines.next().unwrap();
            let (notes, results): (Vec<&str>, Vec<&str>) = lines.partition(|line| line.starts_with("forseti: "));
            let output = directory.run_shell(&format!("{SHELL_PRELUDE}; {command}"));
            let expected: String = results.iter().flat_map(|line| [line, "\n"]).collect();
            assert_eq!(output.stdout, expected, "{command}: {}", output.stderr);
            assert!(output.status == Some(0) || !notes.is_empty(), "{command}: {output:?}");
            assert!(notes.is_empty() || output.stderr.lines().eq(notes), "{command}: {}", output.stderr);
            command_count += 1;
        }
    }
    assert!(command_count >= 20, "found only {command_count} commands");
}

/// A trailing `--help` is acted on only after clap has accepted every option and value before it.
#[test]
fn command_lines_have_valid_options() {
    let scripts = list_blocks("sh").concat();
    let commands: Vec<_> = scripts.lines().filter(|line| line.starts_with("forseti ")).collect();
    assert!(commands.len() >= 10, "found only {} commands", commands.len());
    let check_options = |command: &str| {
        let prelude = r#"forseti() {
            for argument; do shift; [ "$argument" = -- ] && set -- "$@" --help; set -- "$@" "$argument"; done
            "$0" "$@" --help > /dev/null || echo rejected >&2
        }"#;
        let command = command.split(" | ").next().unwrap();
        !TestDirectory::new().run_shell(&format!("{prelude}; {command}")).stderr.contains("rejected")
    };
    assert!(!check_options("forseti freq --tops 3 a.txt") && !check_options("forseti pipe -j x a.txt -- cat"));
    for command in commands {
        assert!(check_options(command), "{command}");
    }
}

#[test]
fn links_lead_to_existing_files_and_headings() {
    let build_anchor = |heading: &str| {
        let text = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        text.replace(|character: char| !character.is_alphanumeric() && !"-_".contains(character), "")
    };
    for page in list_pages() {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split('`').step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{}: {link}", page.display());
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && build_anchor(line) == anchor)
            };
            assert!(anchor.is_empty() || has_heading(), "{}: {link}", page.display());
        }
    }
}
