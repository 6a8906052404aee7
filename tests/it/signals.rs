//! Signals, the terminal, and the lifetime of `pipe`'s children.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty;

use crate::support::{BINARY, TestDirectory};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Prints a line when it is ready. On SIGINT or SIGTERM it takes a moment to clean up, then records the signal.
const CLEANUP_SCRIPT: &str = r#"
    for name in INT TERM; do trap "sleep 0.1; echo $name >> cleaned; exit 1" $name; done
    echo ready; while :; do sleep 0.05; done"#;

/// A command in a session of its own, so that it does not depend on the terminal that runs the tests.
struct Session {
    child: Child,
    /// The master side of the session's controlling terminal, if it has one.
    terminal: Option<File>,
}

impl Session {
    fn start(mut command: Command, has_terminal: bool) -> Session {
        let terminal = has_terminal.then(|| {
            let master = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
            rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
            pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
            File::from(master)
        });
        let slave_path = terminal.as_ref().map(|master| pty::ptsname(master, Vec::new()).unwrap());
        let enter_session = move || {
            rustix::process::setsid()?;
            if let Some(path) = &slave_path {
                let slave = rustix::fs::open(path.as_c_str(), rustix::fs::OFlags::RDWR, rustix::fs::Mode::empty())?;
                rustix::process::ioctl_tiocsctty(&slave)?;
                std::mem::forget(slave);
            }
            Ok(())
        };
        // SAFETY: the closure only makes system calls.
        unsafe { command.pre_exec(enter_session) };
        Session { child: command.spawn().unwrap(), terminal }
    }

    /// Starts `pipe` with a shell script, and gives it one line on a stdin that stays open.
    fn start_pipe(directory: &TestDirectory, script: &str, has_terminal: bool) -> Session {
        let command = build_command(directory, &["pipe", "--", "sh", "-c", script], libc::SIGINT, libc::SIG_DFL);
        let session = Session::start(command, has_terminal);
        writeln!(session.child.stdin.as_ref().unwrap(), "the first line").unwrap();
        session
    }

    fn read_line(&mut self) -> String {
        let mut line = String::new();
        BufReader::with_capacity(1, self.child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        line
    }

    fn type_keys(&mut self, keys: &str) {
        self.terminal.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    fn send_signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Unlike [`Child::wait`], this leaves stdin open.
    fn wait_for_exit(&mut self) -> ExitStatus {
        wait_until(|| self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    /// Every descendant has the stderr pipe open, so it ends when the last of them has exited.
    fn wait_for_descendants(&mut self) {
        let start = Instant::now();
        self.child.stderr.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
        assert!(start.elapsed() < TIMEOUT, "a descendant was left running");
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // After a failed assertion, the command may still be running.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Builds a command that inherits `disposition` for `signal`.
fn build_command(directory: &TestDirectory, args: &[&str], signal: i32, disposition: libc::sighandler_t) -> Command {
    let mut command = directory.build_command(args);
    // SAFETY: `signal` is async-signal-safe, and the disposition is not a handler.
    unsafe {
        command.pre_exec(move || {
            libc::signal(signal, disposition);
            Ok(())
        })
    };
    command
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + TIMEOUT;
    while !condition() {
        assert!(Instant::now() < deadline, "timed out");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn read_file(directory: &TestDirectory, name: &str) -> String {
    fs::read_to_string(directory.path().join(name)).unwrap_or_default()
}

#[test]
fn signal_is_forwarded_and_child_can_clean_up() {
    for has_terminal in [false, true] {
        for (signal, expected) in [(Signal::INT, "INT\n"), (Signal::TERM, "TERM\n")] {
            let directory = TestDirectory::new();
            let mut session = Session::start_pipe(&directory, CLEANUP_SCRIPT, has_terminal);
            assert_eq!(session.read_line(), "ready\n");
            session.send_signal(signal);
            assert_eq!(session.wait_for_exit().signal(), Some(signal.as_raw()));
            assert_eq!(read_file(&directory, "cleaned"), expected);
        }
    }
}

#[test]
fn ctrl_c_reaches_child_once() {
    let directory = TestDirectory::new();
    let mut session = Session::start_pipe(&directory, CLEANUP_SCRIPT, true);
    assert_eq!(session.read_line(), "ready\n");
    session.type_keys("\x03");
    assert_eq!(session.wait_for_exit().signal(), Some(libc::SIGINT));
    assert_eq!(read_file(&directory, "cleaned"), "INT\n");
}

#[test]
#[cfg(target_os = "linux")]
fn ctrl_z_stops_child() {
    // A shell with job control runs forseti, and resumes it after reading a line.
    let script =
        r#"echo line | "$0" pipe -- sh -c 'echo $$; read -r key < /dev/tty; echo $key'; read -r line; fg > /dev/null"#;
    let mut command = Command::new("sh");
    command.args(["-mc", script, BINARY]).stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::piped());
    let mut session = Session::start(command, true);
    let stat_path = format!("/proc/{}/stat", session.read_line().trim());
    session.type_keys("\x1a");
    wait_until(|| fs::read_to_string(&stat_path).unwrap().contains(") T "));
    drop(session.child.stdin.take());
    session.type_keys("resumed\n");
    assert_eq!(session.read_line(), "resumed\n");
    assert!(session.wait_for_exit().success());
}

#[test]
fn child_can_read_terminal() {
    let directory = TestDirectory::new();
    let mut session = Session::start_pipe(&directory, "stty -echo < /dev/tty; head -n1 /dev/tty", true);
    session.type_keys("typed\n");
    assert_eq!(session.read_line(), "typed\n");
    drop(session.child.stdin.take());
    assert!(session.wait_for_exit().success());
}

#[test]
fn no_descendant_outlives_signal() {
    // A background process of a shell ignores SIGINT, so it is killed after the grace period.
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let directory = TestDirectory::new();
        let mut session = Session::start_pipe(&directory, "sleep 60 & echo ready; wait", false);
        assert_eq!(session.read_line(), "ready\n");
        session.send_signal(signal);
        assert_eq!(session.wait_for_exit().signal(), Some(signal.as_raw()));
        session.wait_for_descendants();
    }
}

#[test]
fn failure_terminates_other_processes_and_their_descendants() {
    for has_terminal in [false, cfg!(target_os = "linux")] {
        let directory = TestDirectory::new();
        directory.write_file("in", "line\n".repeat(50_000));
        let script = r#"if mkdir first; then sleep 60 & : > ready; wait; fi
            until [ -e ready ]; do sleep 0.01; done; exit 3"#;
        let args = ["pipe", "-j2", "--policy=static", "in", "--", "sh", "-c", script];
        let mut session = Session::start(directory.build_command(&args), has_terminal);
        assert_eq!(session.wait_for_exit().code(), Some(2));
        session.wait_for_descendants();
    }
}

#[test]
fn failure_is_reported_while_stdin_is_idle() {
    // In the second script, a background process keeps the child's stdout open.
    for script in ["exit 3", "sleep 60 & exit 3"] {
        let directory = TestDirectory::new();
        assert_eq!(Session::start_pipe(&directory, script, false).wait_for_exit().code(), Some(2));
    }
}

#[test]
fn background_process_outlives_success() {
    let directory = TestDirectory::new();
    let script = "(until [ -e exited ]; do sleep 0.01; done; echo done > side) > /dev/null &";
    let mut session = Session::start_pipe(&directory, script, false);
    drop(session.child.stdin.take());
    assert!(session.wait_for_exit().success());
    directory.write_file("exited", "");
    wait_until(|| read_file(&directory, "side") == "done\n");
}

#[test]
fn ignored_signal_stays_ignored() {
    for signal in [Signal::INT, Signal::HUP, Signal::CHILD] {
        let directory = TestDirectory::new();
        let command = build_command(&directory, &["pipe", "--", "cat"], signal.as_raw(), libc::SIG_IGN);
        let mut session = Session::start(command, false);
        for line in ["before the signal\n", "after the signal\n"] {
            session.child.stdin.as_ref().unwrap().write_all(line.as_bytes()).unwrap();
            assert_eq!(session.read_line(), line);
            session.send_signal(signal);
        }
        drop(session.child.stdin.take());
        assert!(session.wait_for_exit().success());
    }
}
