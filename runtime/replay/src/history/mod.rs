//! What happened over a whole recording, in bounded memory: its episodes, when each check failed,
//! the values that it read, and what was proposed and released.

mod chart;
mod curve;
mod lane;
mod naming;
pub mod scene;
mod signals;
mod slices;
mod track;

use std::cell::RefCell;
use std::sync::Arc;

use wai_gate::{BuildError, Detail, Monitor, Verdict};
use wai_program::Program;

pub use self::chart::Chart;
pub use self::curve::{Curve, Piece};
pub use self::lane::{Lane, Span};
pub use self::signals::{Limit, Signals, View};
pub use self::slices::{Failures, Key, SliceTally};
pub use self::track::{Column, Strand, Track};
use crate::folder::Folder;
use crate::replay::Stretch;

/// A history has room for one episode to this many pieces of curves.
const PIECES_PER_EPISODE: usize = 10;
/// One topic may take this part of that room, so that a noisy one does not crowd out the others.
const TOPIC_SHARE: usize = 4;
/// How many episodes each topic keeps even when the room is used up.
const MIN_EPISODES: u64 = 3;

impl Signals {
    /// The monitor whose replays a [`History`] can follow. Its verdicts are those of any other.
    /// Episodes have their values from [`Detail::Values`] on.
    pub fn compile(&self, program: Arc<Program>, detail: Detail) -> Result<Monitor, BuildError> {
        Monitor::compile_sampled(program, detail, &self.sampling)
    }
}

#[derive(Debug)]
pub struct History<'p> {
    /// Has the episodes, and the recording's first and last stamp.
    pub folder: Folder<'p>,
    pub chart: Chart<'p>,
    max_episodes: usize,
}

impl<'p> History<'p> {
    /// All its curves together keep about `pieces`, besides their close-ups round each episode.
    pub fn new(program: &'p Program, signals: &'p Signals, pieces: usize) -> History<'p> {
        let max_episodes = pieces / PIECES_PER_EPISODE;
        let folder = Folder::new(program, MIN_EPISODES.max((max_episodes / TOPIC_SHARE) as u64));
        History { folder, chart: Chart::new(program, signals, pieces), max_episodes }
    }

    /// Takes the place of [`Stretch::judge`].
    pub fn judge(&mut self, stretch: Stretch<'_, '_>, sink: &mut dyn FnMut(&Verdict<'_>, bool)) {
        let is_last = stretch.batch.is_empty();
        let (mut follower, chart) =
            (self.folder.follow(stretch.batch), RefCell::new(&mut self.chart));
        let record = |verdict: &Verdict<'_>, is_warming_up: bool| {
            let (mut chart, episodes) = (chart.borrow_mut(), follower.folder.ready());
            if is_warming_up {
                follower.skip(verdict)
            } else {
                follower.record(verdict)
            }
            chart.record(verdict);
            if follower.folder.ready() > episodes {
                follower.folder.begun_since(episodes).for_each(|episode| chart.pin(episode));
                if follower.folder.ready() >= self.max_episodes {
                    follower.folder.lower_limit(MIN_EPISODES);
                }
            }
            sink(verdict, is_warming_up);
        };
        stretch.judge_sampled(record, |samples| chart.borrow_mut().sample(samples));
        if is_last {
            chart.into_inner().close(follower.folder.end());
        }
    }
}
