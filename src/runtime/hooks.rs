//! Progress reports, traces and cancellation.

use std::sync::Arc;

use super::cancel::CancelToken;
use crate::Result;
use crate::schedule::Trace;

/// The progress of a run, in bytes or items.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The amount processed so far.
    pub done: u64,
    /// The size of the input, or `None` if it includes a stream.
    pub total: Option<u64>,
}

/// A run's cancellation tokens and callbacks. The callbacks run on the thread that started the run.
#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub(crate) cancel_tokens: Vec<CancelToken>,
    pub(crate) on_progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    pub(crate) observer: Option<Arc<dyn Fn(Trace) + Send + Sync>>,
}

impl Hooks {
    /// Fails if any of the tokens is cancelled.
    pub(super) fn check_cancelled(&self) -> Result<()> {
        self.cancel_tokens.iter().try_for_each(CancelToken::check)
    }
}
