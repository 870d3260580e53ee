//! Replaying a recording. What each rule did in it lands on that rule.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tower_lsp_server::Client;
use tower_lsp_server::ls_types::{DiagnosticSeverity, MessageActionItem, MessageType};
use wai::program::{Location, Severity};
use wai::trace::{Options, Trace};
use wai::{
    Batch, Detail, Episode, Folder, Happened, Monitor, Named, Policy, Program, Seconds, Status,
    Tally, Topic, Verdict, show,
};

use super::{Cancel, Failure, Finding, Outcome};

/// Asks which of the recordings beside the rules to replay.
pub(super) async fn choose(client: &Client, rules: &str) -> Result<Option<PathBuf>, String> {
    let beside = |name: &str| Path::new(rules).with_file_name(name);
    let is_recording = |path: &PathBuf| {
        let extension = path.extension().and_then(|it| it.to_str());
        matches!(extension, Some("jsonl" | "csv" | "mcap" | "db3"))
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

pub(super) fn run(
    program: &Arc<Program>,
    path: &Path,
    cancel: &Cancel,
) -> Result<Outcome, Failure> {
    let mut trace = Trace::open(path, &program.schema, &Options::default())?;
    let mut gate = Monitor::compile(program.clone(), Detail::Values)?.start()?;
    let (mut folder, mut tally) = (Folder::new(program, 1), Tally::new(program, Policy::default()));
    let (mut batch, mut has_more, mut notes) = (Batch::new(), true, Vec::new());
    while has_more && !cancel.is_cancelled() {
        has_more = match trace.fill(&mut batch) {
            Err(error) if error.is_cut_short => {
                notes.push(error.to_string());
                false
            }
            filled => filled?,
        };
        if !has_more {
            batch = Batch::new();
        }
        let mut follower = folder.follow(&batch);
        let sink: &mut dyn FnMut(&Verdict<'_>) = &mut |verdict| {
            tally.record(verdict);
            follower.record(verdict);
        };
        if has_more { gate.feed(&batch, sink) } else { gate.finish(sink) }?;
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (summary, mut findings) = (tally.summary(), Vec::new());
    let later: Vec<_> = folder.left_out(&summary).collect();
    folder.take(true, |episode| {
        let more = later.iter().find(|it| it.0 == episode.topic).map_or(0, |it| it.1);
        findings.extend(explain(program, episode, episode.count + more, &name));
    });
    let kinds: Vec<_> = summary.findings.iter().map(|(kind, _)| kind.name()).collect();
    let found = if kinds.is_empty() { "nothing".into() } else { kinds.join(", ") };
    notes.insert(0, format!("{name}: {} events, found {found}", gate.events()));
    notes.extend(trace.notes().into_iter().map(|note| note.message));
    Ok(Outcome { findings, summary: notes.join("; ") })
}

/// One finding for each item that had a part in the first of `count` verdicts.
fn explain(program: &Program, episode: &Episode, count: u64, trace: &str) -> Vec<Finding> {
    let severity = match episode.topic {
        Topic::Check(_, Status::Pending) | Topic::Emitted(_) | Topic::Resume => {
            DiagnosticSeverity::INFORMATION
        }
        Topic::Check(id, _) if matches!(program[id].severity, Severity::Soft { .. }) => {
            DiagnosticSeverity::INFORMATION
        }
        Topic::Modified(_) | Topic::Tightened(_) => DiagnosticSeverity::INFORMATION,
        _ => DiagnosticSeverity::WARNING,
    };
    let what = match episode.topic {
        Topic::Check(_, status) => status.name().into(),
        _ => show::report(program, &episode.first),
    };
    let times = if count == 1 { "once,".into() } else { format!("{count} times, first") };
    let headline = format!("{trace}: {what}, {times} at {} s", Seconds(episode.first.time));
    let finding = |at: &Location, values: String| {
        Finding::new(at, severity, "replay", headline.clone() + &values)
    };
    if episode.witnesses.is_empty() {
        let place = match &episode.first.what {
            Happened::Action { decision, .. } | Happened::Revoke { decision, .. } => {
                program.behaviour(decision.action).location.clone()
            }
            _ => Location::default(),
        };
        return vec![finding(&place, String::new())];
    }
    let each = episode.witnesses.iter().map(|witness| {
        let values = witness.values.iter().map(|(watch, value)| {
            format!("\n{} = {}", watch.label, show::quantity(value, &watch.scalar))
        });
        finding(&witness.item.location, values.collect())
    });
    each.collect()
}
