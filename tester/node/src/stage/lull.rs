//! Telling when a node has done all that it is going to do.
//!
//! A message that is on its way keeps some thread of the sender or the receiver runnable. So once
//! all of them sleep at one instant, nothing more comes until a timer fires. Unlike a fixed wait,
//! that holds however busy the computer is.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long a list of the group's processes is trusted.
const FRESH: Duration = Duration::from_secs(1);

/// The threads of this process group, but for the calling one.
#[derive(Default)]
pub(super) struct Threads {
    processes: Vec<PathBuf>,
    listed_at: Option<Instant>,
}

impl Threads {
    /// The next look finds the processes anew.
    pub fn forget(&mut self) {
        self.listed_at = None;
    }

    /// If each was asleep, how often they have all gone to sleep. Two equal counts in a row show
    /// that they all slept at once.
    pub fn naps(&mut self) -> Option<u64> {
        if self.listed_at.is_none_or(|at| at.elapsed() > FRESH) {
            (self.processes, self.listed_at) = (group(), Some(Instant::now()));
        }
        let own = std::process::id().to_string();
        let tasks = self.processes.iter().filter_map(|it| fs::read_dir(it.join("task")).ok());
        let others = tasks.flatten().flatten().filter(|task| task.file_name() != *own);
        let statuses = others.filter_map(|it| fs::read_to_string(it.path().join("status")).ok());
        statuses.map(|status| naps(&status)).sum()
    }
}

fn naps(status: &str) -> Option<u64> {
    let entry = |key| status.lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
    let is_busy = entry("State:").is_some_and(|state| state.starts_with(['R', 'D']));
    let count = entry("voluntary_ctxt_switches:").and_then(|count| count.parse().ok());
    (!is_busy).then(|| count.unwrap_or(0))
}

fn group() -> Vec<PathBuf> {
    let group_of = |process: &Path| {
        let stat = fs::read_to_string(process.join("stat")).ok()?;
        // After its name come its state, its parent and its group.
        stat.rsplit_once(')')?.1.split_whitespace().nth(2).map(str::to_owned)
    };
    let own = group_of(Path::new("/proc/self"));
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let numbered = entries.filter(|it| it.file_name().to_string_lossy().parse::<u32>().is_ok());
    numbered.map(|it| it.path()).filter(|process| group_of(process) == own).collect()
}
