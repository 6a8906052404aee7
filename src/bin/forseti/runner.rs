//! Runs one job from the command line, with its engine, output, progress bar and reports.

use std::fs::Metadata;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use forseti::schedule::Trace;
use forseti::{Engine, Result};
use parking_lot::Mutex;
use rayon::ThreadPoolBuilder;

use crate::args::common::CommonArgs;
use crate::args::values::Switch;
use crate::args::values::get_single;
use crate::job::{JobArgs, Status};
use crate::output::{Output, check_distinct};
use crate::progress::DelayedProgressBar;
use crate::session::Session;
use crate::signals;

/// Runs `job` with the `common` options.
pub fn run_job(job: &dyn JobArgs, common: &CommonArgs) -> Result<Status> {
    let CommonArgs { output, report, .. } = common;
    let output = get_single(output, "--output")?;
    check_distinct(output.into_iter().chain(&report.files.paths))?;
    let mut engine = build_engine(job, common)?;
    let mut out = Output::open(output.map(PathBuf::as_path))?.with_report_paths(&report.files.paths);

    let traces = Arc::default();
    if report.is_enabled() {
        let traces: Arc<Mutex<Vec<Trace>>> = Arc::clone(&traces);
        engine = engine.with_observer(move |trace: Trace| traces.lock().push(trace));
    }
    // A bar would garble results that are printed on the same terminal during the run.
    let is_hidden = common.progress == Switch::Auto && job.is_streaming() && out.is_terminal();
    let bar = DelayedProgressBar::new(if is_hidden { Switch::Off } else { common.progress }).map(Arc::new);
    if let Some(bar) = bar.clone() {
        engine = engine.with_progress(move |progress| bar.set_progress(progress));
    }

    let session = Session { engine, is_pin_requested: common.engine.pin == Switch::On, is_quiet: false };
    let result = job.run(&session, &mut out);
    bar.inspect(|bar| bar.clear());
    let status = result?;
    // After a failure the results are incomplete, so an output file is not committed.
    if status == Status::Failure {
        out.flush()?
    } else {
        out.finish()?
    }
    report.write_reports(&traces.lock(), &session.engine, common.engine.speeds.get_scenario())?;
    // The process is about to exit, so waking the engine's threads to end them would only delay it.
    // A sanitizer would report the session as a leak.
    if !cfg!(sanitized) {
        std::mem::forget(session);
    }
    Ok(status)
}

/// Builds the engine and installs the signal handlers. For tiny input, it starts no thread.
fn build_engine(job: &dyn JobArgs, common: &CommonArgs) -> Result<Engine> {
    let builder = common.engine.create_builder()?;
    let is_inline = common.engine.has_default_workers() && !common.report.is_enabled() && is_tiny(job.get_files());
    if !is_inline || !common.output.is_empty() {
        signals::install_handlers()?;
    }
    if !is_inline {
        return builder.build();
    }
    // The merge would otherwise start rayon's own threads.
    ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().map_err(io::Error::other)?;
    builder.inline().build()
}

/// Whether one thread finishes these files in less time than it takes to start others.
fn is_tiny(files: &[PathBuf]) -> bool {
    const MAX_FILE_COUNT: usize = 8;
    const MAX_TOTAL_SIZE: u64 = 128 << 10;
    let get_size = |file: &PathBuf| file.metadata().ok().filter(Metadata::is_file).map(|metadata| metadata.len());
    (1..=MAX_FILE_COUNT).contains(&files.len())
        && files.iter().try_fold(MAX_TOTAL_SIZE, |remaining, file| remaining.checked_sub(get_size(file)?)).is_some()
}
