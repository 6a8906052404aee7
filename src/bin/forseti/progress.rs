//! The progress bar.

use std::io::{IsTerminal, Write};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use forseti::Progress;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::args::values::Switch;

/// The delay under `--progress auto`, so that a short run shows no bar.
const PROGRESS_BAR_DELAY: Duration = Duration::from_millis(500);

/// A progress bar on standard error that appears after a delay. It is cleared when it is full or dropped.
pub struct DelayedProgressBar {
    visible_from: Instant,
    bar: OnceLock<ProgressBar>,
}

impl DelayedProgressBar {
    /// Returns `None` if `switch` disables the bar.
    pub fn new(switch: Switch) -> Option<DelayedProgressBar> {
        let delay = match switch {
            Switch::On => Duration::ZERO,
            Switch::Auto if std::io::stderr().is_terminal() => PROGRESS_BAR_DELAY,
            Switch::Auto | Switch::Off => return None,
        };
        Some(DelayedProgressBar { visible_from: Instant::now() + delay, bar: OnceLock::new() })
    }

    pub fn set_progress(&self, progress: Progress) {
        if Instant::now() < self.visible_from {
            return;
        }
        let bar = self.bar.get_or_init(|| {
            let template = match progress.total {
                Some(_) => "{percent:>3}% {wide_bar} {binary_bytes}/{binary_total_bytes} {binary_bytes_per_sec}",
                None => "{spinner} {binary_bytes} {binary_bytes_per_sec}",
            };
            // Unlike `ProgressDrawTarget::stderr`, this draws without a terminal too, as `--progress on` requires.
            let target = ProgressDrawTarget::term_like_with_hz(Box::new(console::Term::stderr()), 10);
            ProgressBar::with_draw_target(progress.total, target)
                .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
                .with_finish(ProgressFinish::AndClear)
        });
        bar.set_position(progress.done);
        if progress.total == Some(progress.done) {
            self.clear();
        }
    }

    /// Erases the bar, so that results or messages can be printed.
    pub fn clear(&self) {
        if let Some(bar) = self.bar.get() {
            bar.finish_and_clear();
            let _ = std::io::stderr().flush();
        }
    }
}
