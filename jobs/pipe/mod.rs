//! `pipe`: runs any program over the input in parallel, and joins its outputs.
//!
//! In ordered mode, a process lives for as long as its input is contiguous, so that its output corresponds to one range
//! of the input. A worker that takes over another's tail has to start a process, and the job reports the measured
//! start-up time as its handover cost. In unordered mode, each worker keeps one process for the whole run.

mod context;
mod header;
mod job;
mod merger;
mod options;
mod position;
mod process;
mod runner;
mod start_cost;
mod stdin;

use std::io::Write;

use forseti::{Engine, Input, Result};

use self::context::PipeContext;
use self::job::PipeJob;
pub use self::options::Pipe;

impl Pipe {
    /// Runs the command over `input`, and writes its output to `out` as it arrives.
    ///
    /// Every process of the command has exited when this returns. After a failure, so have their descendants.
    pub fn run(&self, engine: &Engine, input: &Input, out: &mut (dyn Write + Send)) -> Result<()> {
        let context = PipeContext::new(self, engine, input, out);
        std::thread::scope(|scope| {
            let job = PipeJob::new(scope, &context, engine);
            // The processes are terminated before `job` closes their stdin, which they would take for a normal end.
            let result = engine.with_cancel(&context.runner.cancel_token).run(&job, input);
            result.unwrap_or_else(|error| context.runner.fail(error));
        });
        context.runner.finish()
    }
}
