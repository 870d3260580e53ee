//! A line for each verdict.

use wai_gate::{ActionClass, Checks, Judgement, Outcome, Parts, Verdict, What};
use wai_program::Program;
use wai_replay::{Named, line_kind};
use wai_schema::{EventId, RecordRef, Seconds};
use wai_trace::Unrecorded;

use super::position::{NamedPosition, put_position};
use super::template::{Record, Snippet, Template};
use super::write::{Json, List, Members, Name, Object};

/// Writes one program's verdicts.
#[derive(Debug)]
pub struct Verdicts<'p> {
    program: &'p Program,
    /// Each event's quoted name and its fields.
    events: Vec<(Snippet, Template<'p>)>,
    checks: Vec<Snippet>,
    classes: [Snippet; 3],
    outcomes: [Snippet; 3],
}

impl<'p> Verdicts<'p> {
    pub fn new(program: &'p Program) -> Verdicts<'p> {
        use {ActionClass::*, Outcome::*};
        let quoted = |name: &str| Snippet::new(&format!("\"{name}\""));
        let events = program.schema.events.iter();
        Verdicts {
            program,
            events: events.map(|event| (quoted(&event.name), Template::new(event))).collect(),
            checks: program.checks.iter().map(|check| quoted(&check.item.name)).collect(),
            classes: [Efficient, Inefficient, Unpermissible].map(|class| quoted(class.name())),
            outcomes: [Passed, Modified, Blocked].map(|outcome| quoted(outcome.name())),
        }
    }

    /// Needs [`wai_gate::Detail::Costs`]. `unrecorded` gives the fields of an action that its source
    /// does not record, as [`wai_trace::Trace::unrecorded`] does.
    pub fn write<'a>(
        &'a self,
        out: &mut Vec<u8>,
        verdict: &Verdict<'a>,
        unrecorded: impl Fn(EventId) -> &'a Unrecorded,
    ) {
        let released = |judged: &Judgement<'_>, record: Option<RecordRef<'a>>, is_emitted: bool| {
            let is_from_source = !is_emitted && judged.outcome() != Outcome::Blocked;
            let unrecorded =
                if is_from_source { unrecorded(judged.action) } else { Unrecorded::NONE };
            record.map(|record| Record(&self.event(judged.action).1, record, unrecorded))
        };
        let (program, parts) = (self.program, verdict.parts);
        match &verdict.what {
            What::Action(action) => {
                let (mut line, is_emitted) = (begin(out, "action", verdict), action.is_emitted());
                line.put("action", &self.event(action.action).0)
                    .put("class", &self.classes[action.class() as usize])
                    .put("violated", self.names(action.violated()))
                    .put("unknown", self.names(action.unknown()))
                    .put("violation", action.violation())
                    .put("cost", action.cost())
                    .put("outcome", &self.outcomes[action.outcome() as usize])
                    .put("released", released(action, action.released(), is_emitted))
                    .put_some("emitted", is_emitted.then_some(true));
                if action.outcome() != Outcome::Passed || action.class() != ActionClass::Efficient {
                    line.put_some(
                        "rewriting_failed",
                        action.is_lost_in_rewriting().then_some(true),
                    );
                    self.further_causes(&mut line, action, parts);
                }
            }
            What::Revoke(revoke) => {
                let mut line = begin(out, "revoke", verdict);
                let is_revoked = revoke.outcome() == Outcome::Blocked;
                line.put("action", &self.event(revoke.action).0)
                    .put("violated", self.names(revoke.violated()))
                    .put("unknown", self.names(revoke.unknown()))
                    .put("outcome", Name(if is_revoked { "revoked" } else { "modified" }))
                    .put("cause", Name(revoke.cause().name()))
                    .put("released", released(revoke, revoke.released(), false));
                self.further_causes(&mut line, revoke, parts);
            }
            What::Check { check, status } => {
                let kind = line_kind(*status);
                end(begin(out, kind, verdict).put("check", &self.checks[check.0 as usize]), parts);
            }
            What::Emit { event, rule, record, is_certain } => {
                let (mut line, (name, fields)) = (begin(out, "emit", verdict), self.event(*event));
                line.put("event", name)
                    .put("values", Record(fields, *record, Unrecorded::NONE))
                    .put("rule", Name(&program[*rule].item.name))
                    .put("certain", *is_certain);
                end(&mut line, parts);
            }
            What::Row { query, record } => {
                let (name, fields) = self.event(program[*query].event());
                let values = Record(fields, *record, Unrecorded::NONE);
                begin(out, "row", verdict).put("query", name).put("values", values);
            }
            What::Halt(rule) | What::Resume(rule) => {
                let kind = if matches!(verdict.what, What::Halt(_)) { "halt" } else { "resume" };
                end(begin(out, kind, verdict).put("rule", Name(&program[*rule].item.name)), parts);
            }
            What::VarUnknown(var) => {
                end(
                    begin(out, "var_unknown", verdict).put("var", Name(&program[*var].name)),
                    parts,
                );
            }
            What::Capacity(item) => end(begin(out, "capacity", verdict).put("item", *item), parts),
        }
    }

    fn event(&self, event: EventId) -> &(Snippet, Template<'p>) {
        &self.events[event.0 as usize]
    }

    #[inline]
    fn names<'a>(&'a self, checks: Checks<'a>) -> impl Json {
        List(checks.iter().map(|check| &self.checks[check.0 as usize]))
    }

    /// The keys that are there only when they apply.
    fn further_causes(&self, line: &mut Object<'_>, judged: &Judgement<'_>, parts: Parts<'_>) {
        let invalid = parts.invalid_fields(&self.program.schema[judged.action]);
        let invalid = (!invalid.is_empty()).then(|| List(invalid.iter().map(|name| Name(name))));
        let rewritten = parts.failed_after_rewriting().filter(|checks| !checks.is_empty());
        let rules = (judged.outcome() == Outcome::Blocked).then(|| parts.unknown_rules());
        let rules = rules.filter(|rules| !rules.is_empty()).map(|rules| {
            List(rules.into_iter().map(|(rule, _)| Name(&self.program[rule].item.name)))
        });
        let mut keys = parts.keys().map(Members).peekable();
        line.put_some("halted", judged.is_halted().then_some(true))
            .put_some("invalid", invalid)
            .put_some("unknown_rules", rules)
            .put_some("failed_after_rewriting", rewritten.map(|checks| self.names(checks)))
            .put_some("keys", keys.peek().is_some().then_some(List(keys)));
        let mut patterns = parts.positions().map(|at| NamedPosition(self.program, at)).peekable();
        line.put_some("patterns", patterns.peek().is_some().then_some(List(patterns)));
    }
}

#[inline(always)]
fn begin<'a>(out: &'a mut Vec<u8>, kind: &'static str, verdict: &Verdict<'_>) -> Object<'a> {
    let mut line = Object::line(out, kind);
    line.put("step", verdict.step).put("time", Seconds(verdict.time));
    line
}

fn end(line: &mut Object<'_>, parts: Parts<'_>) {
    line.put_some("key", parts.keys().next().map(Members));
    parts.positions().for_each(|at| put_position(line, &at));
    if let Some((time, step)) = parts.opened() {
        line.object("opened").put("step", step).put("time", Seconds(time));
    }
}
