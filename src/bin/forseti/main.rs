//! The `forseti` command: arguments, printing and signals. Only this file and the signal handlers choose exit codes.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod address_space;
mod args;
mod atomic_file;
mod cli;
mod commands;
mod job;
mod message;
mod output;
mod progress;
mod runner;
mod session;
mod side_file;
mod signals;
mod stdout;
mod usage;

use std::io;
use std::process::ExitCode;

use forseti::{ErrorKind, Result};

use crate::job::Status;

fn main() -> ExitCode {
    let result = run_command();
    signals::park_if_signaled();
    match result {
        Ok(Status::Success) => ExitCode::SUCCESS,
        Ok(Status::NoMatch) => ExitCode::from(1),
        Ok(Status::Failure) => ExitCode::from(2),
        // The reader has closed the pipe because it needs no more, as `head` does.
        Err(error) if error.kind() == ErrorKind::Io(io::ErrorKind::BrokenPipe) => ExitCode::SUCCESS,
        Err(error) => {
            message::print_error(&error);
            ExitCode::from(2)
        }
    }
}

fn run_command() -> Result<Status> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    address_space::configure_allocator()?;
    forseti::scan::check_simd_setting()?;
    cli::parse_command()?.run()
}
