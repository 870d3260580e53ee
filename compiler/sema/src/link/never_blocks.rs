//! Refuses a check or a rewriting rule that seems to bear on an action, and bears on no proposal.

use crate::link::omissions;
use wai_program::{Check, Expr, ExprId, Formula, PathStep, Rule, Severity};
use wai_schema::{EventId, Kind, Shape};
use wai_syntax::ast::{self, ClauseKind, ExprKind};
use wai_syntax::{Code, Span};

use super::copy::Copier;
use super::momentary::{Momentary, Moments, Subject};
use super::unenforced::{self, Ending};
use super::{Home, Linker, Source};
use crate::check::Meaning;
use crate::diagnostic::Diagnostic;
use crate::value::Val;

pub(super) fn refuse_never_blocking(linker: &mut Linker<'_>, copier: &Copier) {
    let mut errors = Vec::new();
    for (id, source) in linker.written_checks() {
        let check = &linker.program[id];
        if check.severity != Severity::Hard || check.gates.is_empty() {
            continue;
        }
        let (error, is_idle) = judge_check(linker, check, source, copier);
        match source.clause(|kind| *kind == ClauseKind::Reports) {
            Some(_) if is_idle => {
                let check = &mut linker.program.checks[id.0 as usize];
                (check.gates, check.is_precondition, check.implied) = Default::default();
            }
            Some(clause) => errors.push(gates_after_all(linker, check, source, clause.span)),
            None => errors.extend(error),
        }
    }
    for judged in &linker.judged {
        let Home::Rule(at) = judged.home else { continue };
        let found = idle_rewrite(linker, &linker.program.rules[at]);
        errors
            .extend(found.map(|(action, it)| {
                explain(linker, judged.source, "rewrite", action, &it, copier)
            }));
    }
    if !linker.db.is_recorded() {
        linker.diagnostics.extend(errors);
    }
}

/// What is wrong with a check that gates, and whether it can block nothing at all.
fn judge_check(
    linker: &Linker<'_>,
    check: &Check,
    source: &Source,
    copier: &Copier,
) -> (Option<Diagnostic>, bool) {
    let program = &linker.program;
    let head = format!("block a proposal of `{}`", program.schema[check.gates[0]].name);
    let (mut error, is_idle) = match check.formula {
        Formula::Expr(formula) => {
            let mut moments = Moments::new(program, &check.item.steps, &check.gates);
            let demands = moments.demands(formula);
            let is_idle = demands.iter().all(|&it| {
                moments.at_proposals(it) == Some(true)
                    || unenforced::fails_only_later(program, &mut moments, it)
            });
            let is_on_action = |demand: &&ExprId| {
                let facts = program.exprs.facts(**demand);
                let reads = facts.reads.iter().any(|it| check.gates.contains(it));
                !facts.has_future && (reads || check.is_precondition)
            };
            let found = (demands.iter().filter(is_on_action))
                .find_map(|&demand| moments.idle_part(demand, Some(false), &[demand]));
            (found.map(|it| explain(linker, source, "block", check.gates[0], &it, copier)), is_idle)
        }
        Formula::Query(query) => {
            let mut streams = program[query].streams().iter().zip(&program[query].sources);
            let leader =
                streams.find(|it| it.0.is_unidirectional).map(|it| &program.schema[it.1.event]);
            let error = leader.filter(|it| !it.is_action && !it.is_emitted).map(|leader| {
                let message = format!(
                    "`{}` can never {head}: it has rows only when `{}` comes",
                    check.item.name, leader.name
                );
                let help = "put `unidirectional` on the action, and a window on the event";
                source.error(Code::NeverBlocks, message, help)
            });
            let ending = unenforced::ending(program, &program[query]);
            let error = error.or((ending == Ending::Event).then(|| {
                let message = format!(
                    "`{}` can never {head}: its pattern is completed only by another event",
                    check.item.name
                );
                let help = "end the pattern with the action that is to be blocked";
                source.error(Code::NeverBlocks, message, help)
            }));
            let is_idle = error.is_some() || ending != Ending::Action;
            (error, is_idle)
        }
        Formula::Pattern(ref pattern) => {
            let error = unenforced::ignores_proposals(program, pattern).then(|| {
                let message = format!(
                    "`{}` can never {head}: only its other events can violate it",
                    check.item.name
                );
                let help = "make the action the letter that breaks the pattern";
                source.error(Code::NeverBlocks, message, help)
            });
            (error.clone(), error.is_some())
        }
    };
    if let Some(error) = error.as_mut().filter(|_| is_idle) {
        error
            .help
            .get_or_insert_default()
            .push_str("; if it is only to report, write `reports` before the colon");
        error.fixes.push(source.add_clause("reports"));
    }
    (error, is_idle)
}

fn idle_rewrite(linker: &Linker<'_>, rule: &Rule) -> Option<(EventId, Momentary)> {
    let actions: Vec<_> = rule.effects.iter().filter_map(|it| it.1.rewritten()).collect();
    let mut moments = Moments::new(&linker.program, &rule.item.steps, &actions);
    rule.effects.iter().find_map(|(condition, effect)| {
        let (action, mut roots) = (effect.rewritten()?, vec![*condition]);
        effect.for_each_expr(|value| roots.push(value));
        let acts = |root| (root == *condition).then_some(true);
        let found = roots.iter().find_map(|&root| moments.idle_part(root, acts(root), &roots));
        Some((action, found?))
    })
}

fn gates_after_all(
    linker: &Linker<'_>,
    check: &Check,
    source: &Source,
    clause: Span,
) -> Diagnostic {
    let action = &linker.program.schema[check.gates[0]].name;
    let message = format!("`{}` says `reports`, but it gates `{action}`", check.item.name);
    let start = source.item.text[..clause.start as usize].trim_end_matches(' ').len();
    Diagnostic {
        help: Some("drop `reports`, or make the check `soft` if it is to block nothing".into()),
        fixes: vec![source.replace(Span::new(start as u32, clause.end), "")],
        ..Diagnostic::error(Code::BadClause, source.at(clause), message)
    }
}

/// The error for an item that was meant to `verb` proposals of the action.
pub(super) fn explain(
    linker: &Linker<'_>,
    source: &Source,
    verb: &str,
    action: EventId,
    found: &Momentary,
    copier: &Copier,
) -> Diagnostic {
    let action = &linker.program.schema[action].name;
    let head = format!("{verb} a proposal of `{action}`");
    let declared = match found.subject {
        Subject::Event(event) => linker.events[event.0 as usize].0,
        Subject::Var(var) => linker.vars[var.0 as usize].0,
    };
    let spelling = omissions::spelling(linker, declared, source);
    let (name, event) = (source.name(), spelling.clone().unwrap_or_else(|| declared.name()));
    if found.is_unseen {
        let message =
            format!("`{name}` can never {head} for `{event}`, which is not among its steps");
        let fix = match source.clause(|kind| matches!(kind, ClauseKind::On(_))) {
            Some(on) => source.replace(on.span.after(), format!(" {event},")),
            None => source.add_clause(&format!("on {event}")),
        };
        let error = source.error(Code::NeverBlocks, message, format!("list `{event}` in `on`"));
        return Diagnostic { fixes: Vec::from_iter(spelling.map(|_| fix)), ..error };
    }
    let atom = found.parts[found.parts.len() - 1];
    let state = match found.subject {
        Subject::Event(subject) => lasting_form(linker, atom, subject, &event),
        Subject::Var(_) => None,
    };
    let written = found
        .parts
        .iter()
        .rev()
        .find_map(|&part| Some((part, self::written(linker, source, part, copier)?)));
    let text = |id: ast::ExprId| &source.item.text[source.item[id].span.bytes(0)];
    let shown = written.map_or(&event[..], |(_, id)| text(id));
    let message = match found.is_brief {
        true => format!(
            "`{name}` can {verb} at most one proposal of `{action}` for `{event}`: its condition holds for a \
             single step, and the next command goes through"
        ),
        false => format!(
            "`{name}` can never {head} for `{event}`: its condition holds only at the instant when `{event}` comes, \
             and the next command goes through"
        ),
    };
    let edge = written.and_then(|(_, id)| match &source.item[id].kind {
        ExprKind::Call(edge, inner) if text(*edge) == "rises" => {
            Some(format!("({})", text(inner[0])))
        }
        ExprKind::Call(edge, inner) if text(*edge) == "falls" => {
            Some(format!("not ({})", text(inner[0])))
        }
        _ => None,
    });
    let offered = state.as_ref().or(edge.as_ref());
    let help = format!(
        "write {} for the latest state, or `once[:1 s] {shown}` to keep it up for a time",
        offered.map_or(format!("a field of `{event}`"), |state| format!("`{state}`"))
    );
    let mut error = source.error(Code::NeverBlocks, message, help);
    if let Some((part, id)) = written {
        let span = source.item[id].span;
        let state = state.filter(|_| part == atom && spelling.is_some()).or(edge);
        let choices = state.into_iter().chain([format!("once[:1 s] {shown}")]);
        error.fixes = choices.map(|choice| source.replace(span, choice)).collect();
        error.location = source.at(span);
    }
    error
}

/// The bool field that an occurrence, its filter or an edge is about, as a condition.
fn lasting_form(linker: &Linker<'_>, atom: ExprId, event: EventId, name: &str) -> Option<String> {
    let (exprs, fields) = (&linker.program.exprs, &linker.program.schema[event].fields);
    let subject = match &exprs[atom] {
        Expr::And(both) if both.len() == 2 => {
            both[usize::from(exprs[both[0]] == Expr::Occurs(event))]
        }
        Expr::And(_) => return None,
        _ => {
            let mut bools = fields
                .iter()
                .filter(|it| matches!(&it.shape, Shape::Scalar(it) if it.kind == Kind::Bool));
            return bools
                .next()
                .filter(|_| bools.next().is_none())
                .map(|it| format!("{name}.{}", it.name));
        }
    };
    let (sign, subject) =
        if let Expr::Not(inner) = exprs[subject] { ("not ", inner) } else { ("", subject) };
    match &exprs[subject] {
        Expr::Field(_, path) if let [PathStep::Member(at)] = **path => {
            Some(format!("{sign}{name}.{}", fields[at as usize].name))
        }
        _ => None,
    }
}

/// The name or the call in the item's own text that comes to this condition.
fn written(
    linker: &Linker<'_>,
    source: &Source,
    condition: ExprId,
    copier: &Copier,
) -> Option<ast::ExprId> {
    let notes = source.def.checked(linker.db).notes.iter();
    let mut ends = notes.filter(|note| match &note.meaning {
        Meaning::Value(Val::Bool(id)) => copier.copied(*id) == Some(condition),
        Meaning::Value(Val::Place(place)) if place.path.is_empty() => {
            linker.program.exprs[condition] == Expr::Occurs(copier.event(place.event))
        }
        _ => false,
    });
    let exprs = &source.item.exprs;
    let is_operand = |id: ast::ExprId| {
        exprs.iter().any(|outer| match &outer.kind {
            ExprKind::Member(base, _) => *base == id,
            ExprKind::Call(callee, arguments) => {
                let callee_text = &source.item.text[source.item[*callee].span.bytes(0)];
                *callee == id || matches!(callee_text, "age" | "dt") && arguments.contains(&id)
            }
            _ => false,
        })
    };
    ends.find_map(|note| {
        let found = (0..).map(ast::ExprId).zip(exprs).find(|(_, expr)| match &expr.kind {
            ExprKind::Name(_) | ExprKind::Call(..) => expr.span == note.span,
            ExprKind::Member(_, name) => expr.span == note.span || name.span == note.span,
            _ => false,
        });
        found.map(|(id, _)| id).filter(|&id| !is_operand(id))
    })
}
