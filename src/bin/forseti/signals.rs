//! Cleans up when a signal ends the process, and reports a mapped file that is truncated during the run.
//!
//! One thread waits for the signals and ends the process without unwinding, whatever the other threads are blocked in.
//! A run that maps no file, writes no file and starts no child does not need that thread.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};

use forseti::os::process::TERMINATION_FLAG;
use forseti::{Input, Result};
use parking_lot::Mutex;

static HAS_HANDLERS: AtomicBool = AtomicBool::new(false);

/// The input whose files may be mapped.
static MAPPED_INPUT: Mutex<Option<Input>> = Mutex::new(None);

/// Blocks forever if a signal is ending the process. Ctrl-C also ends the program that writes to our stdin, and the
/// premature end of the input must not be reported as success, nor a child's death as an error.
pub fn park_if_signaled() {
    while TERMINATION_FLAG.load(Ordering::SeqCst) {
        std::thread::park();
    }
}

/// Allows the files of `input` to be mapped, if [`install_handlers`] has been called.
pub fn enable_mapping(input: Input) -> Input {
    if !HAS_HANDLERS.load(Ordering::SeqCst) {
        return input;
    }
    // SAFETY: another process can always change a file. If it truncates one, reading a removed page raises SIGBUS,
    // which ends the process. Any other change fails the run's final check. Neither case produces a result.
    let input = unsafe { input.mapped() };
    *MAPPED_INPUT.lock() = Some(input.clone());
    input
}

/// Makes it safe to map files, to stage output files and to start children.
pub fn install_handlers() -> Result<()> {
    platform::install_handlers().inspect(|()| HAS_HANDLERS.store(true, Ordering::SeqCst))
}

#[cfg(unix)]
mod platform {
    use std::ffi::c_int;
    use std::sync::Arc;

    use forseti::os::process::{TERMINATION_FLAG, forward_signal};
    use forseti::{Error, Result};
    use rustix::process::Signal;
    use signal_hook::consts::{SIGBUS, SIGCHLD, SIGHUP, SIGINT, SIGTERM};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithRawSiginfo;
    use signal_hook::low_level;

    use super::MAPPED_INPUT;
    use crate::{atomic_file, message};

    pub fn install_handlers() -> Result<()> {
        // If SIGCHLD is inherited as ignored, the kernel discards the exit statuses of `pipe`'s children.
        restore_default_action(SIGCHLD);
        // The standard library's SIGBUS handler would be chained to ours, and would kill the process. Without it, the
        // faulting thread retries the access until the signal thread exits.
        restore_default_action(SIGBUS);

        // A signal that the parent ignores, as `nohup` does, stays ignored.
        let signals =
            Vec::from_iter([SIGINT, SIGTERM, SIGHUP, SIGBUS].into_iter().filter(|&signal| !is_ignored(signal)));
        let mut receiver = SignalsInfo::<WithRawSiginfo>::new(&signals)?;
        for signal in signals {
            signal_hook::flag::register(signal, Arc::clone(&TERMINATION_FLAG))?;
        }
        let thread = std::thread::Builder::new().name("forseti-signals".into()).stack_size(256 << 10);
        thread.spawn(move || receiver.forever().next().map(handle_signal)).map_err(Error::thread_spawn)?;
        Ok(())
    }

    fn handle_signal(info: libc::siginfo_t) {
        let signal = info.si_signo;
        if signal == SIGBUS {
            atomic_file::discard_all();
            message::print_error(&diagnose_bus_error());
            low_level::exit(2);
        }
        // SAFETY: the kernel fills in `si_pid` for these signals. It is 0 if the terminal sent one.
        let is_from_terminal = signal == SIGINT && unsafe { info.si_pid() } == 0;
        forward_signal(Signal::from_named_raw(signal).expect("only named signals are handled"), is_from_terminal);
        atomic_file::discard_all();
        // A shell stops a loop only if the command dies of the signal. Process 1 cannot, and exits instead.
        restore_default_action(signal);
        let _ = low_level::raise(signal);
        low_level::exit(128 + signal)
    }

    fn diagnose_bus_error() -> Error {
        let generic_error = Error::input("a mapped file was truncated, or its storage failed");
        let Some(input) = MAPPED_INPUT.lock().take() else { return generic_error };
        match (input.verify(), input.names().next()) {
            (Err(error), _) => error,
            (Ok(()), Some(name)) if input.names().len() == 1 => generic_error.in_file(name),
            _ => generic_error,
        }
    }

    fn restore_default_action(signal: c_int) {
        // SAFETY: restoring a signal's default action has no preconditions.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }

    fn is_ignored(signal: c_int) -> bool {
        // SAFETY: all zeros is a valid `sigaction`. With a null new action, the call only writes the current one.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
        }
    }
}

/// Windows does not allow a mapped file to be truncated, and its console sends Ctrl-C to the children itself.
#[cfg(windows)]
mod platform {
    use std::sync::atomic::Ordering;

    use forseti::Result;
    use forseti::os::process::TERMINATION_FLAG;
    use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;

    pub fn install_handlers() -> Result<()> {
        // SAFETY: `handle_event` has the required signature, and Windows calls it on a thread of its own.
        let is_installed = unsafe { SetConsoleCtrlHandler(Some(handle_event), 1) } != 0;
        if is_installed { Ok(()) } else { Err(std::io::Error::last_os_error().into()) }
    }

    /// Returns 0, so that the default handler ends the process.
    extern "system" fn handle_event(_event: u32) -> i32 {
        TERMINATION_FLAG.store(true, Ordering::SeqCst);
        crate::atomic_file::discard_all();
        0
    }
}
