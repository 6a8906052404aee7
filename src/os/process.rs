//! Child processes that do not outlive a failed run.
//!
//! If this process has a controlling terminal, its children stay in its process group, as in a shell's pipeline. They
//! can then use the terminal, and Ctrl-C and Ctrl-Z reach them directly.
//!
//! Otherwise they share a new process group, so that one call signals all their descendants. Its leader is a watchdog
//! that kills the group when its stdin closes, which happens even if this process dies of SIGKILL.

use std::collections::HashMap;
use std::io;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
#[cfg(unix)]
use rustix::process::{Pid, Signal};

/// How long children may take to clean up after a signal, before they are killed.
const GRACE_PERIOD: Duration = Duration::from_secs(3);

/// Set by the command's signal handler, and so before any thread can observe the signal's other effects.
pub static TERMINATION_FLAG: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

static CHILD_SETS: Mutex<Vec<Weak<ChildSet>>> = Mutex::new(Vec::new());

/// Forwards `signal` to the children of every run, waits for them to exit, and kills those that exceed the grace period.
/// If `is_from_terminal`, children in this process's group have received the signal already.
#[cfg(unix)]
pub fn forward_signal(signal: Signal, is_from_terminal: bool) {
    let sets = Vec::from_iter(CHILD_SETS.lock().iter().filter_map(Weak::upgrade));
    for mut state in sets.iter().map(|set| set.0.lock()) {
        if !is_from_terminal || state.watchdog.is_some() {
            state.send_signal(signal);
        }
    }
    let deadline = Instant::now() + GRACE_PERIOD;
    for set in sets {
        while !set.0.lock().children.is_empty() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
        set.0.lock().kill_all();
    }
}

/// The children of one run. Dropping the set kills what they left running, unless it has been [released](Self::release).
pub struct ChildSet(Mutex<ChildSetState>);

struct ChildSetState {
    /// The children whose output is still being read, by process ID.
    children: HashMap<u32, Child>,
    watchdog: Option<Child>,
    /// The end of the grace period, once the children have been asked to terminate.
    kill_deadline: Option<Instant>,
}

/// A member of a [`ChildSet`], from which it is removed on drop.
pub struct ChildHandle<'a> {
    set: &'a ChildSet,
    id: u32,
}

impl ChildSet {
    /// Creates an empty set, which `forward_signal` can reach.
    pub fn new() -> Arc<ChildSet> {
        let state = ChildSetState { children: HashMap::new(), watchdog: spawn_watchdog(), kill_deadline: None };
        let set = Arc::new(ChildSet(Mutex::new(state)));
        let mut sets = CHILD_SETS.lock();
        sets.retain(|set| set.strong_count() > 0);
        sets.push(Arc::downgrade(&set));
        set
    }

    /// Starts `command` with pipes for its stdin and stdout.
    pub fn spawn(&self, command: &mut Command) -> io::Result<(ChildHandle<'_>, ChildStdin, ChildStdout)> {
        if TERMINATION_FLAG.load(Ordering::SeqCst) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        #[cfg(unix)]
        if let Some(watchdog) = &self.0.lock().watchdog {
            std::os::unix::process::CommandExt::process_group(command, watchdog.id() as i32);
        }
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both streams are piped");
        let handle = ChildHandle { set: self, id: child.id() };
        let mut state = self.0.lock();
        if state.kill_deadline.is_some() {
            let _ = child.kill();
        }
        state.children.insert(child.id(), child);
        Ok((handle, stdin, stdout))
    }

    /// Asks the children and their descendants to exit, and starts the grace period.
    pub fn terminate(&self) {
        let mut state = self.0.lock();
        // While a signal is being forwarded, a second one would interrupt the children's cleanup.
        if state.kill_deadline.is_none() && !TERMINATION_FLAG.load(Ordering::SeqCst) {
            state.kill_deadline = Some(Instant::now() + GRACE_PERIOD);
            cfg_select! {
                unix => state.send_signal(Signal::TERM),
                _ => state.kill_all(),
            }
        }
    }

    /// Kills the children and their descendants if the grace period is over, and returns whether it is.
    pub fn kill_if_due(&self) -> bool {
        let mut state = self.0.lock();
        let is_due = state.kill_deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if is_due {
            state.kill_all();
        }
        is_due
    }

    /// Lets the processes that the children left running outlive the set.
    pub fn release(&self) {
        let _ = self.0.lock().watchdog.as_mut().map(Child::kill);
    }
}

impl ChildHandle<'_> {
    /// Returns the child's exit status, or `None` if it is still running.
    pub fn try_wait(&self) -> io::Result<Option<ExitStatus>> {
        self.set.0.lock().children.get_mut(&self.id).expect("a child stays in the set").try_wait()
    }
}

impl Drop for ChildHandle<'_> {
    fn drop(&mut self) {
        let child = self.set.0.lock().children.remove(&self.id);
        // Both calls do nothing if the child has been reaped.
        let _ = child.map(|mut child| child.kill().and_then(|()| child.wait()));
    }
}

impl ChildSetState {
    #[cfg(unix)]
    fn send_signal(&mut self, signal: Signal) {
        if let Some(watchdog) = &self.watchdog {
            let _ = rustix::process::kill_process_group(Pid::from_child(watchdog), signal);
            return;
        }
        // The ID of a child that has been reaped may belong to another process by now.
        let get_running_pid = |child: &mut Child| matches!(child.try_wait(), Ok(None)).then(|| Pid::from_child(child));
        let mut pids = Vec::from_iter(self.children.values_mut().filter_map(get_running_pid));
        while let Some(pid) = pids.pop() {
            pids.extend(list_children(pid));
            let _ = rustix::process::kill_process(pid, signal);
        }
    }

    fn kill_all(&mut self) {
        #[cfg(unix)]
        self.send_signal(Signal::KILL);
        // On Unix this reaches a child that has left the process group.
        self.children.values_mut().for_each(|child| drop(child.kill()));
    }
}

impl Drop for ChildSetState {
    fn drop(&mut self) {
        // Waiting closes its stdin.
        let _ = self.watchdog.as_mut().map(Child::wait);
    }
}

/// Returns `None` if there is a controlling terminal, or no `/bin/sh`.
fn spawn_watchdog() -> Option<Child> {
    cfg_select! {
        unix => {
            use std::os::unix::process::CommandExt;
            const SCRIPT: &str = "trap '' HUP INT TERM; read -r line; kill -s KILL 0";
            if std::fs::File::open("/dev/tty").is_ok() {
                return None;
            }
            let mut command = Command::new("/bin/sh");
            command.args(["-c", SCRIPT]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            command.process_group(0).spawn().ok()
        }
        _ => None,
    }
}

/// Lists the children of `parent`. The list is empty on systems without Linux's `/proc`.
#[cfg(unix)]
fn list_children(parent: Pid) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", parent.as_raw_pid())).into_iter().flatten().flatten();
    let text: String =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    text.split_whitespace().filter_map(|word| Pid::from_raw(word.parse().ok()?)).collect()
}
