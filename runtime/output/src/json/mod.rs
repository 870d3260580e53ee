//! The JSON lines of the `wai` command. Each function appends one line to a buffer.

mod position;
mod template;
mod verdict;
mod write;

pub use verdict::Verdicts;
use wai_gate::{ActionClass, Outcome, Status};
use wai_program::{Check, Location, Program, Severity};
use wai_replay::{Finding, Fleet, Health, Named, Recording, Summary, step_events};
use wai_schema::{EventId, Seconds};
use wai_sema::{Diagnostic, SourceFile};
pub use write::{Json, List, Members, Name, Object};

/// The last line of a run. `events` is [`wai_gate::Gate::events`].
pub fn summary(
    out: &mut Vec<u8>,
    program: &Program,
    summary: &Summary,
    events: u64,
    is_complete: bool,
) {
    put_summary(&mut Object::line(out, "summary"), program, summary, events, is_complete);
}

/// The line for one of many recordings.
pub fn recording(out: &mut Vec<u8>, program: &Program, recording: &Recording) {
    let Recording { path, events, summary, flaw, .. } = recording;
    let mut line = Object::line(out, "recording");
    line.put("recording", path.to_string_lossy().as_ref())
        .put("status", Name(recording.health().name()))
        .put_some("error", flaw.as_ref().map(ToString::to_string).as_deref());
    if recording.health() != Health::Unusable {
        put_summary(&mut line, program, summary, *events, flaw.is_none());
    }
}

/// The last line for many recordings, with their total.
pub fn fleet(out: &mut Vec<u8>, program: &Program, fleet: &Fleet) {
    let mut line = Object::line(out, "summary");
    line.put("recordings", fleet.recordings.len());
    for health in [Health::CutShort, Health::Unusable] {
        let paths: Vec<_> = fleet.having(health).map(|it| it.path.to_string_lossy()).collect();
        line.put(health.name(), List(paths.iter().map(|path| path.as_ref())));
    }
    let is_complete = fleet.health() <= Health::Findings;
    put_summary(&mut line, program, &fleet.summary, fleet.events, is_complete);
}

fn put_summary(
    line: &mut Object<'_>,
    program: &Program,
    summary: &Summary,
    events: u64,
    is_complete: bool,
) {
    let counts = &summary.counts;
    line.put("events", events);
    for class in [ActionClass::Efficient, ActionClass::Inefficient, ActionClass::Unpermissible] {
        line.put(class.name(), counts.class(class));
    }
    for outcome in [Outcome::Passed, Outcome::Modified, Outcome::Blocked] {
        line.put(outcome.name(), counts.outcome(outcome));
    }
    let by_name = |&(kind, count): &(Finding, u64)| (kind.name(), count);
    line.put("revoked", counts.revoked)
        .put("tightened", counts.tightened)
        .put("pending", counts.status(Status::Pending))
        .put("never_checked", counts.status(Status::NeverChecked))
        .put("findings", Members(summary.findings.iter().map(by_name)))
        .put("excused", Members(summary.excused.iter().map(by_name)))
        .put("complete", is_complete);
    let mut checks = line.object("checks");
    let if_any = |count: u64| (count > 0).then_some(count);
    for (check, counts) in program.checks.iter().zip(&counts.checks) {
        (checks.object(&check.item.name))
            .put("violated", counts.status(Status::Violated))
            .put("unknown", counts.status(Status::Unknown))
            .put_some("revoked", if_any(counts.revoked))
            .put_some("pending", if_any(counts.status(Status::Pending)))
            .put_some("never_checked", if_any(counts.status(Status::NeverChecked)));
    }
}

/// What `wai check` says of one check.
pub fn check(out: &mut Vec<u8>, program: &Program, check: &Check) {
    let name = |event: &EventId| Name(&program.schema[*event].name);
    let steps = &check.item.steps;
    let weight = match check.severity {
        Severity::Soft { weight } => Some(weight),
        Severity::Hard | Severity::Assumption | Severity::Claim => None,
    };
    Object::line(out, "check")
        .put("name", Name(&check.item.name))
        .put("hard", weight.is_none())
        .put("class", Name(check.class.name()))
        .put("severity", Name(check.severity.name()))
        .put_some("weight", weight)
        .put("gates", List(check.gates.iter().map(name)))
        .put("steps", List(step_events(steps).map(|event| name(&event))))
        .put("every", List(steps.periods.iter().map(|period| Seconds(*period))));
}

pub fn diagnostic(out: &mut Vec<u8>, diagnostic: &Diagnostic, files: &[SourceFile]) {
    let mut line = Object::line(out, "diagnostic");
    line.put("severity", Name(diagnostic.severity.name()))
        .put("code", diagnostic.code)
        .put("message", diagnostic.message.as_str());
    place(&mut line, &diagnostic.location, files);
    line.put_some("help", diagnostic.help.as_deref());
    if let Some(fix) = diagnostic.fixes.first() {
        (line.object("fix").put("start", fix.bytes.start))
            .put("end", fix.bytes.end)
            .put("text", fix.text.as_str());
    }
}

/// Adds `file`, `line` and `column`.
pub fn place(object: &mut Object<'_>, location: &Location, files: &[SourceFile]) {
    let file = &files[location.file as usize];
    let (line, column) = file.line_column(location.bytes.start);
    object.put("file", file.path.as_str()).put("line", line).put("column", column);
}
