//! Runs the command, and checks that its output is the same under every schedule and every input mode.
//!
//! ```ignore
//! assert_stdout_all_configs("2\ta\n1\tb\n", &["wordcount"], "in.txt", "a b a");
//! assert_error_all_configs(&["in.csv:3", "warm"], &["stats", "-f", "temp"], "in.csv", "temp\n1\nwarm\n");
//! ```

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, thread};

use bstr::ByteSlice;
use tempfile::TempDir;

/// The command. Under an emulator, `FORSETI_UNDER_TEST` names a script that starts it.
pub const BINARY: &str = match option_env!("FORSETI_UNDER_TEST") {
    Some(launcher) => launcher,
    None => env!("CARGO_BIN_EXE_forseti"),
};

/// A temporary directory in which to create files and run the command.
pub struct TestDirectory(TempDir);

/// The exit status and the output of a command.
#[derive(Debug)]
pub struct CommandOutput {
    pub status: Option<i32>,
    pub stdout: bstr::BString,
    pub stderr: String,
}

impl TestDirectory {
    pub fn new() -> TestDirectory {
        TestDirectory(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file, and its parent directories.
    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// The command, not yet started, with all three streams piped.
    pub fn build_command(&self, args: &[&str]) -> Command {
        self.build_program(BINARY, args)
    }

    fn build_program(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str]) -> CommandOutput {
        self.run_with_stdin(args, b"")
    }

    pub fn run_with_stdin(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> CommandOutput {
        run_with_input(&mut self.build_command(args), stdin.as_ref())
    }

    /// Runs a shell script in which `$0` is the command.
    pub fn run_shell(&self, script: &str) -> CommandOutput {
        self.build_program("sh", &["-c", script, BINARY]).output().unwrap().into()
    }
}

fn run_with_input(command: &mut Command, stdin: &[u8]) -> CommandOutput {
    let mut child = command.spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    thread::scope(|scope| {
        // The command may stop reading early, so a write error is not a failure.
        scope.spawn(move || pipe.write_all(stdin).is_ok());
        child.wait_with_output().unwrap().into()
    })
}

impl From<std::process::Output> for CommandOutput {
    fn from(output: std::process::Output) -> CommandOutput {
        let stderr = output.stderr.to_str_lossy().into_owned();
        CommandOutput { status: output.status.code(), stdout: output.stdout.into(), stderr }
    }
}

impl CommandOutput {
    #[track_caller]
    pub fn assert_stdout(&self, expected: impl AsRef<[u8]>) {
        assert_eq!((self.status, self.stdout.as_bstr()), (Some(0), expected.as_ref().as_bstr()), "{}", self.stderr);
    }

    /// Asserts status 2, no results, and a message that contains each of `expected_parts`.
    #[track_caller]
    pub fn assert_error(&self, expected_parts: &[&str]) {
        assert!(self.is_error_with(expected_parts), "expected an error that contains {expected_parts:?}: {self:?}");
    }

    fn is_error_with(&self, expected_parts: &[&str]) -> bool {
        self.status == Some(2) && self.stdout.is_empty() && expected_parts.iter().all(|part| self.stderr.contains(part))
    }
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

#[derive(Clone, Copy, Debug)]
enum InputMode {
    Mapped,
    Read,
    Piped,
    Gzipped,
}

/// Together, these cover each input mode at a grain of one byte, and each dispatch mode.
const CONFIGS: [(InputMode, &str); 10] = [
    (InputMode::Mapped, ""),
    (InputMode::Read, "-j 1 --grain 1G"),
    (InputMode::Mapped, "-j 3 --grain 1"),
    (InputMode::Mapped, "-j 8 --grain 7 --policy static"),
    (InputMode::Read, "-j 3 --grain 1 --policy chunks:size=50"),
    (InputMode::Read, "-j 2 --grain 64 --policy rayon"),
    (InputMode::Piped, ""),
    (InputMode::Piped, "-j 3 --grain 1"),
    (InputMode::Gzipped, "-j 2 --grain 1 --policy chunks:size=99"),
    (InputMode::Gzipped, "-j 2 --grain 4K"),
];

/// The configurations use these in rotation. A level that the CPU lacks selects its widest.
const SIMD_LEVELS: [&str; 3] = ["avx512", "avx2", "portable"];

/// Runs `JOB OPTION... NAME [-- COMMAND...]` in every configuration, on a file with this name and content. The name is the same in
/// each input mode, so it implies the same format and is printed identically.
pub fn run_all_configs(args: &[&str], name: &str, content: impl AsRef<[u8]>) -> Vec<(String, CommandOutput)> {
    let (options, command) = args.split_at(args.iter().position(|arg| *arg == "--").unwrap_or(args.len()));
    let run = |((mode, schedule), simd): ((InputMode, &str), &&str)| {
        let (directory, mut stdin) = (TestDirectory::new(), &b""[..]);
        let mut full_args = vec![options[0]];
        full_args.extend(schedule.split_whitespace().chain(matches!(mode, InputMode::Read).then_some("--no-mmap")));
        full_args.extend([&options[1..], &[name], command].concat());
        match mode {
            #[cfg(unix)]
            InputMode::Piped => {
                std::os::unix::fs::symlink("/dev/stdin", directory.path().join(name)).unwrap();
                stdin = content.as_ref();
            }
            InputMode::Gzipped => drop(directory.write_file(name, gzip(&content))),
            _ => drop(directory.write_file(name, &content)),
        }
        (
            format!("{mode:?}, {simd}: {}", full_args.join(" ")),
            run_with_input(directory.build_command(&full_args).env("FORSETI_SIMD", simd), stdin),
        )
    };
    CONFIGS.into_iter().zip(SIMD_LEVELS.iter().cycle()).map(run).collect()
}

/// Asserts that [every configuration](run_all_configs) succeeds and prints `expected`.
#[track_caller]
pub fn assert_stdout_all_configs(expected: impl AsRef<[u8]>, args: &[&str], name: &str, content: impl AsRef<[u8]>) {
    for (config, output) in run_all_configs(args, name, content) {
        assert_eq!(
            (output.status, output.stdout.as_bstr()),
            (Some(0), expected.as_ref().as_bstr()),
            "{config}: {}",
            output.stderr
        );
    }
}

/// Asserts that [every configuration](run_all_configs) gives status 2, no results, and a message that contains each of `expected_parts`.
#[track_caller]
pub fn assert_error_all_configs(expected_parts: &[&str], args: &[&str], name: &str, content: impl AsRef<[u8]>) {
    for (config, output) in run_all_configs(args, name, content) {
        assert!(
            output.is_error_with(expected_parts),
            "{config}: expected an error that contains {expected_parts:?}: {output:?}"
        );
    }
}
