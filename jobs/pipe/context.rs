//! The state that the workers and the output-reading threads of one run share.

use std::io::Write;
use std::path::Path;

use forseti::{Engine, Input};

use super::merger::OutputMerger;
use super::options::Pipe;
use super::runner::CommandRunner;

pub(super) struct PipeContext<'a> {
    pub(super) options: &'a Pipe,
    pub(super) file_names: Vec<&'a Path>,
    pub(super) runner: CommandRunner<'a>,
    pub(super) merger: OutputMerger<'a>,
}

impl<'a> PipeContext<'a> {
    pub(super) fn new(
        options: &'a Pipe,
        engine: &'a Engine,
        input: &'a Input,
        out: &'a mut (dyn Write + Send),
    ) -> Self {
        PipeContext {
            options,
            file_names: input.names().collect(),
            runner: CommandRunner::new(options, engine),
            merger: OutputMerger::new(options, engine.get_worker(0).temp_dir, out),
        }
    }
}
