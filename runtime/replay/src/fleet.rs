//! Replaying many recordings at once.

use std::cmp::Reverse;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use rayon::iter::{ParallelBridge, ParallelIterator};
use wai_gate::BuildError;
use wai_program::Program;

use crate::finding::Policy;
use crate::replay::{Health, Recording};
use crate::tally::{Summary, Tally};

/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

#[derive(Debug, thiserror::Error)]
pub enum FleetError {
    #[error(transparent)]
    Gate(#[from] BuildError),
    #[error("cannot start the threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

/// The results of many recordings, and their total.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fleet {
    pub recordings: Vec<Recording>,
    /// This and `summary` leave out the recordings that are [`Health::Unusable`].
    pub events: u64,
    pub summary: Summary,
}

impl Fleet {
    pub fn new(program: &Program, recordings: Vec<Recording>) -> Fleet {
        let (mut events, mut summary) = (0, Tally::new(program, Policy::default()).summary());
        for recording in recordings.iter().filter(|it| it.health() != Health::Unusable) {
            events += recording.events;
            summary.absorb(&recording.summary);
        }
        Fleet { recordings, events, summary }
    }

    /// Calls `replay`, which may be [`Recording::replay`], with each path and its index, on `jobs`
    /// threads or else on all cores. The result is in the order of `paths` however many there are.
    pub fn replay(
        program: &Program,
        paths: &[PathBuf],
        jobs: Option<NonZeroUsize>,
        replay: impl Fn(usize, &Path) -> Result<Recording, BuildError> + Sync,
    ) -> Result<Fleet, FleetError> {
        let jobs = jobs.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(jobs.min(paths.len()).max(1))
            .stack_size(STACK_BYTES)
            .build()?;
        // The largest go first, so that none of them is left to run alone at the end.
        let mut queue: Vec<_> = paths.iter().enumerate().collect();
        queue.sort_by_cached_key(|(_, path)| Reverse(bytes(path)));
        // Threads that get no recording of their own help to read the others.
        let readers = NonZeroUsize::new(jobs / pool.current_num_threads());
        let job = |(index, path): (usize, &PathBuf)| {
            Ok((index, wai_trace::with_threads(readers, || replay(index, path))?))
        };
        let done: Result<Vec<_>, BuildError> =
            pool.install(|| queue.into_iter().par_bridge().map(job).collect());
        let mut done = done?;
        done.sort_by_key(|(index, _)| *index);
        Ok(Fleet::new(program, done.into_iter().map(|(_, recording)| recording).collect()))
    }

    /// That of its worst recording.
    pub fn health(&self) -> Health {
        self.recordings.iter().map(Recording::health).max().unwrap_or(Health::Clean)
    }

    pub fn having(&self, health: Health) -> impl Iterator<Item = &Recording> {
        self.recordings.iter().filter(move |recording| recording.health() == health)
    }
}

/// Of a file, or of the files in a folder.
fn bytes(path: &Path) -> u64 {
    let inside = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    inside.chain([path.to_owned()]).flat_map(fs::metadata).map(|file| file.len()).sum()
}
