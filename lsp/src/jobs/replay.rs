//! Replaying a recording. What each rule did in it lands on that rule.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tower_lsp_server::Client;
use tower_lsp_server::ls_types::{DiagnosticSeverity, MessageActionItem, MessageType};
use wai::trace::{Options, find_recordings};
use wai::{
    Detail, Episode, FailOn, Folder, Happened, Monitor, Policy, Program, Recording, Replay,
    Seconds, Status, Topic, show,
};

use super::progress::Progress;
use super::{Cancel, Failure, Finding, JobKind, Outcome, run};
use crate::server::Backend;

/// Episodes are added up once there are this many, so that memory stays bounded.
const MAX_WAITING: usize = 1000;

/// Asks which of the recordings beside the rules to replay.
pub(super) async fn choose(client: &Client, rules: &str) -> Result<Option<PathBuf>, String> {
    let beside = |name: &str| Path::new(rules).with_file_name(name);
    let is_recording = |path: &PathBuf| {
        let extension = path.extension().and_then(|it| it.to_str());
        matches!(extension, Some("jsonl" | "csv" | "mcap" | "db3" | "bag" | "ulg"))
            || path.join("metadata.yaml").exists()
    };
    let files = beside("").read_dir().into_iter().flatten().flatten();
    let files = files.filter(|entry| is_recording(&entry.path()));
    let mut names: Vec<String> = files.map(|it| it.file_name().to_string_lossy().into()).collect();
    if names.is_empty() {
        return Err("there is no recording beside this file".into());
    }
    names.sort();
    let choices =
        names.into_iter().map(|title| MessageActionItem { title, properties: Default::default() });
    let asked = client.show_message_request(
        MessageType::INFO,
        "Replay which recording?",
        Some(choices.collect()),
    );
    Ok(asked.await.map_err(|error| error.to_string())?.map(|choice| beside(&choice.title)))
}

pub(super) async fn on_request(
    backend: &Backend,
    rules: &str,
    trace: PathBuf,
) -> Result<(String, bool), Failure> {
    let progress = Progress::default();
    let (title, reporter) = (format!("Replaying {}", name_of(&trace)), progress.clone());
    let job = run(backend, rules, JobKind::Replay, async {}, move |program, cancel| {
        replay(program, &trace, cancel, &reporter)
    });
    progress.show(backend, title, job).await
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn replay(
    program: &Arc<Program>,
    path: &Path,
    cancel: &Cancel,
    progress: &Progress,
) -> Result<Outcome, Failure> {
    let recordings = find_recordings(path).recordings;
    let [path] = &recordings[..] else {
        let (name, count) = (name_of(path), recordings.len());
        return Err(format!("{name} holds {count} recordings: choose one of them").into());
    };
    let monitor = Monitor::compile(program.clone(), Detail::Values)?;
    let policy = Policy { fail_on: FailOn::ANY, ..Policy::default() };
    let mut replay = Replay::open(&monitor, path, &Options::default(), policy)?;
    // The episodes of `wai run --all`.
    let (mut folder, mut totals) = (Folder::new(program, u64::MAX), Totals::default());
    while !cancel.is_cancelled()
        && let Some(stretch) = replay.next_stretch()
    {
        stretch.trace.progress().into_iter().for_each(|(done, all)| progress.set(done, all));
        let mut follower = folder.follow(stretch.batch);
        stretch.judge(|verdict, _| {
            follower.record(verdict);
            if follower.folder.ready() >= MAX_WAITING {
                follower.folder.take(false, |episode| totals.add(program, episode));
            }
        });
    }
    folder.take(true, |episode| totals.add(program, episode));
    let Recording { events, summary, notes, flaw, .. } = replay.end();
    let cut = match flaw {
        Some(flaw) if !flaw.is_cut_short => return Err(flaw.into()),
        cut => cut.map(|cut| cut.to_string()),
    };
    let kinds = summary.findings.iter().map(|(kind, count)| format!("{count} {}", kind.name()));
    let found = kinds.collect::<Vec<_>>().join(", ").replace('_', " ");
    let found = if found.is_empty() { "nothing" } else { &found };
    let (name, is_complete) = (name_of(path), cut.is_none());
    let extent = if is_complete { "" } else { " up to where it is cut short" };
    let noun = if events == 1 { "event" } else { "events" };
    let headline = format!("{name}: {events} {noun}, found {found}{extent}");
    let notes = notes.into_iter().map(|note| note.message);
    let notes: Vec<_> = [headline].into_iter().chain(cut).chain(notes).collect();
    Ok(Outcome { is_complete, ..Outcome::new(totals.findings(&name), notes.join("; ")) })
}

/// How often each item had a part in each kind of verdict.
#[derive(Default)]
struct Totals {
    /// By title, such as `cmd revoked by near`.
    titled: HashMap<String, Total>,
    /// What has been counted of each topic's open episode, which will come again if it grows.
    open: Vec<(Topic, u64)>,
}

struct Total {
    /// Its message has only the values at the first time.
    finding: Finding,
    /// A check that was never judged has none.
    first: Option<i64>,
    count: u64,
}

impl Totals {
    fn add(&mut self, program: &Program, episode: &Episode) {
        let before = self.open.extract_if(.., |it| it.0 == episode.topic).last();
        let count = episode.count - before.filter(|_| episode.is_sequel).map_or(0, |it| it.1);
        self.open.extend(episode.is_open.then_some((episode.topic, episode.count)));
        let has_time = !matches!(episode.topic, Topic::Check(_, Status::NeverChecked));
        let first = has_time.then_some(episode.first.time);
        for (title, finding) in parts(program, episode) {
            match self.titled.entry(title) {
                Entry::Occupied(mut total) => total.get_mut().count += count,
                Entry::Vacant(place) => {
                    place.insert(Total { finding, first, count });
                }
            }
        }
    }

    fn findings(self, trace: &str) -> Vec<Finding> {
        let mut all = Vec::from_iter(self.titled);
        all.sort_by(|a, b| (a.1.first, &a.0).cmp(&(b.1.first, &b.0)));
        let each = all.into_iter().map(|(title, Total { finding, first, count })| {
            let times = if count == 1 { "once,".into() } else { format!("{count} times, first") };
            let when = first.map(|first| format!(", {times} at {} s", Seconds(first)));
            let (when, values) = (when.unwrap_or_default(), &finding.message);
            Finding { message: format!("{trace}: {title}{when}{values}"), ..finding }
        });
        each.collect()
    }
}

/// A title and a finding for each item that had a part in the episode.
fn parts(program: &Program, episode: &Episode) -> Vec<(String, Finding)> {
    let severity = match episode.fails(program, FailOn::default()) {
        true => DiagnosticSeverity::WARNING,
        false => DiagnosticSeverity::INFORMATION,
    };
    let what = &episode.first.what;
    let title = match what {
        Happened::VarUnknown(_) | Happened::Capacity(_) => show::happened(program, what),
        _ => show::topic(program, episode.topic),
    };
    if episode.witnesses.is_empty() {
        let place = match what {
            Happened::Row { query, .. } => Some(&program[*query].item.location),
            _ => episode.first.decision().map(|it| &program.behaviour(it.action).location),
        };
        let place = place.cloned().unwrap_or_default();
        return vec![(title, Finding::new(&place, severity, "replay", String::new()))];
    }
    let each = episode.witnesses.iter().map(|witness| {
        let values = witness.values.iter().map(|(watch, value)| {
            format!("\n{} = {}", watch.label, show::quantity(value, &watch.scalar))
        });
        let title = match episode.topic {
            Topic::Check(..) => title.clone(),
            _ => format!("{title} by {}", witness.item.name),
        };
        (title, Finding::new(&witness.item.location, severity, "replay", values.collect()))
    });
    each.collect()
}
