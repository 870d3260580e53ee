//! The choices that a robot needs and the file does not state.

use crate::link::never_blocks;
use wai_program::{Check, Expr, ExprId, Fix, Formula, Omission, Severity, Unstated};
use wai_schema::EventId;
use wai_syntax::Span;
use wai_syntax::ast::{ClauseKind, Namespace};

use super::copy::Copier;
use super::fallback::weak_spot;
use super::influence::fields_that_gate;
use super::momentary::Moments;
use super::unenforced::awaited;
use super::{Linker, Source};
use crate::check::is_stopped_by_zero;
use crate::db::{Def, Import, Target, lookup};

/// What a quick fix offers first.
const STALE: &str = "stale 500 ms";

impl Source<'_> {
    fn omission(&self, kind: Unstated, message: String, help: &str, fixes: Vec<Fix>) -> Omission {
        let (name, location) = (self.name(), self.at(self.item.name.span));
        Omission { kind, name, location, message, help: help.into(), fixes }
    }

    /// A fix for each of these, which adds it to an event's clauses.
    fn appending(&self, choices: &[&str]) -> Vec<Fix> {
        let end = Span::new(0, self.item.text.len() as u32).after();
        choices.iter().map(|clauses| self.replace(end, format!(" {clauses}"))).collect()
    }

    fn says_stale(&self) -> bool {
        self.clause(|kind| matches!(kind, ClauseKind::Stale(_))).is_some()
    }
}

pub(super) fn omissions(linker: &Linker<'_>, copier: &Copier) -> Vec<Omission> {
    let schema = &linker.program.schema;
    let actions: Vec<_> = schema.ids().filter(|&id| schema[id].is_action).collect();
    if actions.is_empty() {
        return Vec::new();
    }
    let mut all = ageless_inputs(linker);
    all.extend(frozen_places(linker));
    for &action in &actions {
        all.extend(missing_fallback(linker, action));
        all.extend(unknowable_fallback(linker, action));
        all.extend(endless_command(linker, action));
    }
    for (id, source) in linker.written_checks() {
        all.extend(idle_check(linker, &linker.program[id], source, &actions));
        all.extend(awaited_command(linker, &linker.program[id], source));
        all.extend(momentary_assumption(linker, &linker.program[id], source, copier));
    }
    let place = |it: &Omission| (it.location.file, it.location.bytes.start, it.kind as u8);
    all.sort_by(|a, b| (place(a), &a.name).cmp(&(place(b), &b.name)));
    // One edit mends every instance of a module.
    all.dedup_by_key(|it| place(it));
    all
}

fn ageless_inputs(linker: &Linker<'_>) -> Vec<Omission> {
    let omission = |(id, dependent): (EventId, &str)| {
        let (event, source) = (&linker.program.schema[id], linker.events[id.0 as usize].0);
        let is_input = !event.is_action && (!event.is_emitted || event.from.is_some());
        (is_input && !source.says_stale()).then(|| {
            let message = format!(
                "`{}` has no `stale`, so `{dependent}` would trust its last value for ever after it fell silent",
                event.name
            );
            let help = "say how old it may be, as in `stale 500 ms`, or `stale never` for a latched topic";
            source.omission(Unstated::Stale, message, help, source.appending(&[STALE, "stale never"]))
        })
    };
    fields_that_gate(&linker.program).into_iter().filter_map(omission).collect()
}

/// A message that is placed as it comes, by sensors that go stale, outlives them if it never does.
fn frozen_places(linker: &Linker<'_>) -> Vec<Omission> {
    let (program, gating) = (&linker.program, fields_that_gate(&linker.program));
    let goes_stale = |event: EventId| program.behaviour(event).stale.is_some();
    let omission = |id: ExprId| {
        let Expr::AsOf(event, operand) = program.exprs[id] else { return None };
        let (names, source) =
            (&program.exprs.facts(operand).names, linker.events[event.0 as usize].0);
        let is_kept = names.contains(&event) && source.says_stale() && !goes_stale(event);
        (is_kept && gating.contains_key(&event)).then_some(())?;
        let sensor = &program.schema[*names.iter().find(|&&it| goes_stale(it))?].name;
        let message = format!(
            "`{}` is `stale never`, so what `{sensor}` said as it came is kept for ever",
            source.name()
        );
        let help = "give it a `stale`; or for a map, use `tf.lookup` in place of `frame_of`";
        Some(source.omission(Unstated::Stale, message, help, Vec::new()))
    };
    (0..program.exprs.len() as u32).map(ExprId).filter_map(omission).collect()
}

fn missing_fallback(linker: &Linker<'_>, action: EventId) -> Option<Omission> {
    let (declared, (source, ty)) =
        (&linker.program.schema[action], linker.events[action.0 as usize]);
    let is_stated = source.clause(|kind| matches!(kind, ClauseKind::Fallback(_))).is_some();
    if is_stated || declared.fields.is_empty() {
        return None;
    }
    let message = format!(
        "`{}` has no `fallback`, so when a command is blocked nothing goes out, and the one before it stays in force",
        declared.name
    );
    let help = "write `fallback zero` for a speed, `fallback last_known { ... }` to hold a measured position, \
                or `fallback none` for a command that does not stay in force";
    let zero =
        if source.says_stale() { "fallback zero".into() } else { format!("{STALE} fallback zero") };
    let choices = [zero.as_str(), "fallback none"];
    let choices = if is_stopped_by_zero(ty) { &choices[..] } else { &choices[1..] };
    Some(source.omission(Unstated::Fallback, message, help, source.appending(choices)))
}

fn unknowable_fallback(linker: &Linker<'_>, action: EventId) -> Option<Omission> {
    let ((field, why), source) =
        (weak_spot(&linker.program, action)?, linker.events[action.0 as usize].0);
    let message = format!(
        "`{field}` in the fallback of `{}` may be {why} just when it is needed, and then nothing would stop the command in force",
        source.name()
    );
    let help = "write `fallback last_known { ... }`, which sends the last value that was known";
    let fixes = source.item.clauses.iter().filter_map(|clause| {
        let ClauseKind::Fallback(id) = clause.kind else { return None };
        let span = source.item[id].span;
        Some(match &source.item.text[span.bytes(0)] {
            text if text.starts_with('{') && text.ends_with('}') => {
                source.replace(Span::new(clause.span.end, span.start), " last_known ")
            }
            text => source.replace(span, format!("last_known({text})")),
        })
    });
    Some(source.omission(Unstated::UnknownFallback, message, help, fixes.collect()))
}

fn endless_command(linker: &Linker<'_>, action: EventId) -> Option<Omission> {
    let source = linker.events[action.0 as usize].0;
    (linker.program.behaviour(action).fallback.is_some() && !source.says_stale()).then(|| {
        let message = format!(
            "`{}` has no `stale`, so its last command would stay in force for ever after the controller died",
            source.name()
        );
        let help = "say how long a command stands, as in `stale 500 ms`, or `stale never` for one that is sent once";
        source.omission(Unstated::Stale, message, help, source.appending(&[STALE, "stale never"]))
    })
}

fn idle_check(
    linker: &Linker<'_>,
    check: &Check,
    source: &Source<'_>,
    actions: &[EventId],
) -> Option<Omission> {
    let reports = source.clause(|kind| *kind == ClauseKind::Reports).is_some();
    if check.severity != Severity::Hard || !check.gates.is_empty() || reports {
        return None;
    }
    let declarations = actions.iter().map(|action| linker.events[action.0 as usize].0);
    let names = declarations.filter_map(|action| spelling(linker, action, source));
    let names = names.collect::<Vec<_>>().join(", ");
    let mut fixes = vec![source.add_clause("reports")];
    // `on` replaces the steps, which would change what any other formula means.
    let is_about_present = matches!(check.formula, Formula::Expr(formula) if {
        let facts = linker.program.exprs.facts(formula);
        !facts.has_past && !facts.has_future && facts.occurs.is_empty()
    });
    if is_about_present && !check.item.steps.is_explicit && !names.is_empty() {
        fixes.insert(0, source.add_clause(&format!("on {names}")));
    }
    let message = format!(
        "`{}` gates no action, so commands would go out while it is violated",
        check.item.name
    );
    let help = format!(
        "to block them, read the action in it or write `on {}` before the colon; if it is only to report, write `reports` there",
        if names.is_empty() { "ACTION" } else { &names }
    );
    Some(source.omission(Unstated::Role, message, &help, fixes))
}

/// `bump -> eventually[:1 s] cmd.v == 0` seems to stop the robot, and only waits for a stop.
fn awaited_command(linker: &Linker<'_>, check: &Check, source: &Source<'_>) -> Option<Omission> {
    let program = &linker.program;
    let (Severity::Hard, Formula::Expr(formula)) = (check.severity, &check.formula) else {
        return None;
    };
    let demands = Moments::new(program, &check.item.steps, &check.gates).demands(*formula);
    let goals: Option<Vec<_>> = demands.iter().map(|&it| awaited(program, it)).collect();
    let mut read = goals?.into_iter().flat_map(|goal| program.exprs.facts(goal).fields.iter());
    let action = &program.schema[*read.find(|it| check.gates.contains(it))?].name;
    let message = format!(
        "`{}` only waits for `{action}` to comply, so commands would go out after its time is up",
        check.item.name
    );
    let help = "to block them, look back instead, as in `if once[1 s:5 s] bump then cmd.v == 0`; \
                if it is only to report, write `reports` before the colon";
    Some(source.omission(Unstated::Role, message, help, vec![source.add_clause("reports")]))
}

/// `assume not bump` serves a proof, and holds again by the time that a command comes.
fn momentary_assumption(
    linker: &Linker<'_>,
    check: &Check,
    source: &Source<'_>,
    copier: &Copier,
) -> Option<Omission> {
    let program = &linker.program;
    let (Severity::Assumption, Formula::Expr(formula)) = (check.severity, &check.formula) else {
        return None;
    };
    let mut moments = Moments::new(program, &check.item.steps, &check.gates);
    let found = moments.demands(*formula).into_iter().find_map(|demand| {
        let forbids = matches!(program.exprs[demand], Expr::Not(_))
            && moments.at_proposals(demand) == Some(true);
        forbids.then(|| moments.idle_part(demand, Some(false), &[demand]))?
    })?;
    let error =
        never_blocks::explain(linker, source, "block", *check.gates.first()?, &found, copier);
    Some(source.omission(Unstated::Role, error.message, &error.help?, error.fixes))
}

/// How `user` can name the event that `declared` declares, if it can.
pub(super) fn spelling(
    linker: &Linker<'_>,
    declared: &Source<'_>,
    user: &Source<'_>,
) -> Option<String> {
    let (db, Def { module, name, .. }) = (linker.db, &declared.def);
    let plain = lookup(db, user.def.module, Namespace::Value, name.clone());
    if *plain == Some(Target::Def(declared.def.clone())) {
        return Some(name.to_string());
    }
    user.def.module.imports(db).names.iter().find_map(|(alias, import)| match import {
        Import::Module(it) if it == module => Some(format!("{alias}.{name}")),
        Import::Item(it, item) if it == module && item == name => Some(alias.to_string()),
        _ => None,
    })
}
