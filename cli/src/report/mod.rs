//! The page of `wai run --report`.

mod findings;
mod overview;
mod plots;
mod recording;
mod scene;
mod timeline;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use maud::{Markup, html};
use wai::history::{History, Signals};
use wai::trace::Options;
use wai::{BuildError, Detail, Fleet, Health, Loaded, Monitor, Policy, Recording};
use wai_page::{Circumstances, Page};

use crate::text::{self, Scope, counted, printable};

/// The pieces of curves on one page, which take about 30 bytes each.
const PIECES: usize = 100_000;
/// Of many recordings at most this many are shown in full, and fewer if that makes more checks.
const MAX_RECORDINGS: usize = 12;
const MAX_CHECKS: usize = 1200;
/// They change nothing that the page says.
const IDLE_OPTIONS: [&str; 6] = ["--report", "--junit", "--jobs", "--summary", "--all", "--rows"];

/// The most findings first, and then by index.
type Rank = (Reverse<u64>, usize);

pub struct Report<'p> {
    loaded: &'p Loaded,
    signals: Signals,
    policy: Policy,
    /// How many recordings there is room for.
    room: usize,
    parts: Mutex<BTreeMap<Rank, Markup>>,
}

impl<'p> Report<'p> {
    pub fn new(loaded: &'p Loaded, recordings: usize, policy: Policy) -> Report<'p> {
        let room = (MAX_CHECKS / loaded.program.checks.len().max(1)).clamp(1, MAX_RECORDINGS);
        let (signals, room) = (Signals::of(&loaded.program), room.min(recordings));
        Report { loaded, signals, policy, room, parts: Mutex::default() }
    }

    pub fn compile(&self) -> Result<Monitor, BuildError> {
        self.signals.compile(self.loaded.program.clone(), Detail::Values)
    }

    /// For one replay, with the monitor that `compile` gives.
    pub fn history(&self) -> History<'_> {
        History::new(&self.loaded.program, &self.signals, PIECES / self.room)
    }

    /// Keeps it while it is among those with the most findings.
    pub fn add(
        &self,
        index: usize,
        (recording, options): (&Recording, &Options),
        history: History<'_>,
    ) {
        let findings = recording.summary.findings.iter().map(|(_, count)| count).sum();
        let rank = (Reverse(findings), index);
        let parts = || self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        let is_wanted = parts().range(..rank).count() < self.room;
        if is_wanted && recording.health() != Health::Unusable {
            let part = recording::part(self, &anchor(index), (recording, options), history);
            let mut parts = parts();
            parts.insert(rank, part);
            if parts.len() > self.room {
                parts.pop_last();
            }
        }
    }

    /// `is_many` lists the recordings even if there is only one.
    pub fn page(
        self,
        fleet: &Fleet,
        is_many: bool,
        mut circumstances: Circumstances,
        passed_over: &[PathBuf],
    ) -> String {
        let is_idle =
            |option: &str| option.split(' ').next().is_some_and(|it| IDLE_OPTIONS.contains(&it));
        circumstances.options.retain(|option| !is_idle(option));
        for text in circumstances.options.iter_mut().chain(&mut circumstances.warnings) {
            *text = printable(text);
        }
        let scope = text::fleet::scope(fleet);
        let scope = Scope { is_complete: scope.is_complete && passed_over.is_empty(), ..scope };
        let (program, rules) = (&self.loaded.program, printable(&self.loaded.files[0].path));
        let parts = self.parts.into_inner().unwrap_or_else(PoisonError::into_inner);
        let worst = parts.keys().next().map(|rank| rank.1);
        let parts: BTreeMap<_, _> = parts.into_iter().map(|(rank, part)| (rank.1, part)).collect();
        let title = match fleet.recordings.as_slice() {
            [only] if !is_many => overview::name(only),
            all => counted(all.len() as u64, "recording"),
        };
        let body = html! {
            p.muted {
                "Replayed through " code { (rules) } "."
                @if program.schema.events.iter().any(|event| event.is_action) {
                    " The robot went on as it was recorded, whatever the gate would have blocked."
                }
            }
            (circumstances)
            @if is_many {
                (overview::headline(program, &fleet.summary, fleet.events, scope))
                (overview::passed_over(passed_over))
                (overview::fleet(program, fleet, |index| parts.contains_key(&index)))
                @for (&index, part) in &parts {
                    @let recording = &fleet.recordings[index];
                    details.recording id=(anchor(index)) open[worst == Some(index)] {
                        summary { (overview::name(recording)) " " (overview::badge(recording.health())) }
                        (part)
                    }
                }
            } @else if let Some(part) = parts.get(&0) {
                (part)
            } @else {
                @for recording in &fleet.recordings { (overview::problems(recording)) }
            }
        };
        Page::new(title)
            .style(include_str!("report.css"))
            .script(concat!(
                include_str!("findings.js"),
                include_str!("scene.js"),
                include_str!("report.js")
            ))
            .render(body)
    }
}

/// It starts the id of everything in a recording's part, and is its plots' group.
fn anchor(index: usize) -> String {
    format!("r{index}")
}
