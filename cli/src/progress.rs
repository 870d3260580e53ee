//! A progress bar on standard error.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// A shorter job shows no bar.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Progress {
    /// Only if standard error is a terminal.
    began: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new() -> Progress {
        Progress { began: io::stderr().is_terminal().then(Instant::now), bar: None }
    }

    pub fn update(&mut self, done: u64, total: u64) {
        if self.bar.is_none() && self.began.is_some_and(|began| began.elapsed() > PATIENCE) {
            let style =
                ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left");
            self.bar = style.ok().map(|style| ProgressBar::new(total).with_style(style));
        }
        if let Some(bar) = &self.bar {
            bar.set_position(done);
        }
    }

    /// Takes the bar off the screen, until output has paused for a while again.
    pub fn clear(&mut self) {
        self.began = self.began.map(|_| Instant::now());
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}
