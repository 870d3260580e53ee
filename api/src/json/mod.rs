//! The JSON lines of the `wai` command. Each function appends one line to a buffer.

mod write;

use wai_gate::{ActionClass, Checks, Judgement, Outcome, Parts, Status, Verdict, What};
use wai_program::{Check, Location, Program, Severity};
use wai_schema::{EventId, RecordRef, Seconds};
use wai_sema::{Diagnostic, SourceFile};
use wai_trace::Unrecorded;
pub use write::{Json, List, Members, Name, Object, Record};

use crate::finding::Finding;
use crate::names::Named;
use crate::tally::Summary;

/// Needs [`crate::Detail::Costs`]. `unrecorded` gives the fields of an action that its source does
/// not record, as [`wai_trace::Trace::unrecorded`] does.
pub fn verdict<'a>(
    out: &mut Vec<u8>,
    program: &'a Program,
    verdict: &Verdict<'a>,
    unrecorded: impl Fn(EventId) -> &'a Unrecorded,
) {
    let released = |judged: &Judgement<'_>, record: Option<RecordRef<'a>>, is_emitted: bool| {
        let is_from_source = !is_emitted && judged.outcome() != Outcome::Blocked;
        let unrecorded = if is_from_source { unrecorded(judged.action) } else { Unrecorded::NONE };
        record.map(|record| Record(&program.schema[judged.action], record, unrecorded))
    };
    let kind = match verdict.what {
        What::Action(_) => "action",
        What::Revoke(_) => "revoke",
        What::Check { status: Status::Violated, .. } => "violation",
        What::Check { status: Status::Unknown, .. } => "unknown",
        What::Check { status: Status::Pending, .. } => "pending",
        What::Check { status: Status::NeverChecked, .. } => "never_checked",
        What::Emit { .. } => "emit",
        What::Halt(_) => "halt",
        What::Resume(_) => "resume",
        What::VarUnknown(_) => "var_unknown",
        What::Capacity(_) => "capacity",
    };
    let mut line = Object::line(out, kind);
    line.put("step", verdict.step).put("time", Seconds(verdict.time));
    let parts = verdict.parts;
    match &verdict.what {
        What::Action(action) => {
            line.put("action", Name(&program.schema[action.action].name))
                .put("class", Name(action.class().name()));
            causes(&mut line, program, action);
            line.put("violation", action.violation())
                .put("cost", action.cost())
                .put("outcome", Name(action.outcome().name()))
                .put("released", released(action, action.released(), action.is_emitted()))
                .put_some("emitted", action.is_emitted().then_some(true));
            if action.outcome() != Outcome::Passed || action.class() != ActionClass::Efficient {
                further_causes(&mut line, program, action, parts);
            }
        }
        What::Revoke(revoke) => {
            let is_revoked = revoke.outcome() == Outcome::Blocked;
            line.put("action", Name(&program.schema[revoke.action].name));
            causes(&mut line, program, revoke);
            line.put("outcome", Name(if is_revoked { "revoked" } else { "modified" }))
                .put("cause", Name(revoke.cause().name()))
                .put("released", released(revoke, revoke.released(), false));
            further_causes(&mut line, program, revoke, parts);
        }
        What::Check { check, .. } => {
            line.put("check", Name(&program[*check].item.name));
        }
        What::Emit { event, rule, record, is_certain } => {
            line.put("event", Name(&program.schema[*event].name))
                .put("values", Record(&program.schema[*event], *record, Unrecorded::NONE))
                .put("rule", Name(&program[*rule].item.name))
                .put("certain", *is_certain);
        }
        What::Halt(rule) | What::Resume(rule) => {
            line.put("rule", Name(&program[*rule].item.name));
        }
        What::VarUnknown(var) => {
            line.put("var", Name(&program[*var].name));
        }
        What::Capacity(item) => {
            line.put("item", *item);
        }
    }
    if !matches!(verdict.what, What::Action(_) | What::Revoke(_)) {
        line.put_some("key", parts.keys().next().map(Members));
        if let Some((time, step)) = parts.opened() {
            line.object("opened").put("step", step).put("time", Seconds(time));
        }
    }
}

fn names<'a>(program: &'a Program, checks: Checks<'a>) -> impl Json {
    List(checks.iter().map(|check| Name(&program[check].item.name)))
}

#[inline]
fn causes(line: &mut Object<'_>, program: &Program, judged: &Judgement<'_>) {
    line.put("violated", names(program, judged.violated()))
        .put("unknown", names(program, judged.unknown()));
}

/// The keys that are there only when they apply.
fn further_causes(
    line: &mut Object<'_>,
    program: &Program,
    judged: &Judgement<'_>,
    parts: Parts<'_>,
) {
    let invalid = parts.invalid_fields(&program.schema[judged.action]);
    let rewritten = parts.failed_after_rewriting().filter(|checks| !checks.is_empty());
    let mut keys = parts.keys().map(Members).peekable();
    line.put_some("halted", judged.is_halted().then_some(true))
        .put_some(
            "invalid",
            (!invalid.is_empty()).then(|| List(invalid.iter().map(|name| Name(name)))),
        )
        .put_some("failed_after_rewriting", rewritten.map(|checks| names(program, checks)))
        .put_some("keys", keys.peek().is_some().then_some(List(keys)));
}

/// The last line of a run. `events` is [`crate::Gate::events`].
pub fn summary(
    out: &mut Vec<u8>,
    program: &Program,
    summary: &Summary,
    events: u64,
    is_complete: bool,
) {
    let counts = &summary.counts;
    let mut line = Object::line(out, "summary");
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
        Severity::Hard | Severity::Assumption => None,
    };
    Object::line(out, "check")
        .put("name", Name(&check.item.name))
        .put("hard", weight.is_none())
        .put("class", Name(check.class.name()))
        .put("severity", Name(check.severity.name()))
        .put_some("weight", weight)
        .put("gates", List(check.gates.iter().map(name)))
        .put("steps", List(crate::arrivals::step_events(steps).map(|event| name(&event))))
        .put("every", List(steps.periods.iter().map(|period| Seconds(*period))));
}

pub fn diagnostic(out: &mut Vec<u8>, diagnostic: &Diagnostic, files: &[SourceFile]) {
    let mut line = Object::line(out, "diagnostic");
    line.put("severity", Name(diagnostic.severity.name()))
        .put("code", diagnostic.code)
        .put("message", diagnostic.message.as_str());
    place(&mut line, &diagnostic.location, files);
    line.put_some("help", diagnostic.help.as_deref());
    if let Some(fix) = &diagnostic.fix {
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
