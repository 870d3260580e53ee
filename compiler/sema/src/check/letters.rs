//! The letters of a pattern, and the events that are its steps.

use wai_automata::{Channel, Letter};
use wai_program::{Comparison, Expr, ExprId, Ty};
use wai_schema::EventId;
use wai_syntax::ast::{self, ExprKind};
use wai_syntax::{Code, Problem, Span};

use super::{Checker, Res};
use crate::db::OrderedMap;

/// What a word of a pattern stands for.
#[derive(Clone, Copy)]
pub(super) enum Word {
    Letter(Letter),
    Any,
    Empty,
}

#[derive(Default)]
pub(super) struct Letters {
    /// By the condition that a step fits it: its event, and where it is first written.
    pub all: OrderedMap<ExprId, (EventId, Span)>,
    /// Whether the pattern says something of steps that fit no letter.
    pub has_any: bool,
}

pub(super) fn word(cx: &mut Checker<'_>, letters: &mut Letters, id: ast::ExprId) -> Res<Word> {
    match &cx.frame.item[id].kind {
        ExprKind::Name(name) if name == "empty" => return Ok(Word::Empty),
        ExprKind::Name(name) if name == "any" => {
            letters.has_any = true;
            return Ok(Word::Any);
        }
        _ => {}
    }
    let (fits, span) = (cx.condition(id)?, cx.span(id));
    cx.at(span, |checker| {
        if checker.facts(fits).has_future {
            let message = "a filter is decided at its step, so it has no future operator";
            return checker.fail(Code::BadTemporal, message);
        }
        let Some(event) = event_of_letter(checker, fits) else {
            let help = "a letter is an event or an action, as in `open` or `open(id > 3)`";
            let message = format!("`{}` is not a letter", checker.text(span));
            return checker.fail_with_help(Code::BadPattern, message, help);
        };
        let entry = letters.all.entry(fits);
        let letter = entry.index();
        entry.or_insert((event, span));
        Ok(Word::Letter(letter))
    })
}

/// The event that must occur for the condition to hold.
fn event_of_letter(cx: &Checker<'_>, fits: ExprId) -> Option<EventId> {
    match cx.node(fits) {
        Expr::Occurs(event) => Some(event),
        Expr::And(all) => event_of_letter(cx, *all.first()?),
        _ => None,
    }
}

/// For `e(x == constant)`, `x` and the constant.
fn tested_value(cx: &Checker<'_>, fits: ExprId) -> Option<(ExprId, ExprId)> {
    let Expr::And(all) = cx.node(fits) else { return None };
    let [occurs, test] = *all else { return None };
    let Expr::Compare(Comparison::Equal, left, right, _) = cx.node(test) else { return None };
    let is_plain = matches!(cx.node(occurs), Expr::Occurs(_)) && cx.ty(left) != Ty::Float;
    let mut sides = [(left, right), (right, left)].into_iter();
    sides.find(|&(_, constant)| is_plain && cx.constant(constant).is_some())
}

/// The pattern's steps, each with its letters. `on` is the item's clause, which may be empty.
pub(super) fn channels(
    cx: &mut Checker<'_>,
    letters: &Letters,
    on: &[EventId],
    is_hard: bool,
) -> Res<OrderedMap<EventId, Channel>> {
    let mut channels = OrderedMap::<EventId, Channel>::default();
    let (mut groups, mut tests) = (OrderedMap::default(), rustc_hash::FxHashSet::default());
    for (letter, (&fits, &(event, span))) in letters.all.iter().enumerate() {
        if !on.is_empty() && !on.contains(&event) && !cx.is_action(event) {
            let message = format!("`{}` is not among this item's steps", cx.text(span));
            let problem = Problem::new(Code::BadPattern, span, message);
            return Err(cx.report(problem.help("add its event after `on`")));
        }
        let channel = channels.entry(event).or_default();
        if matches!(cx.node(fits), Expr::Occurs(_)) {
            channel.plain = Some(letter);
            continue;
        }
        let fresh = channel.groups.len();
        let group = match tested_value(cx, fits).filter(|&test| tests.insert((event, test))) {
            Some((value, _)) => *groups.entry((event, value)).or_insert(fresh),
            None => fresh,
        };
        channel.groups.resize(fresh.max(group + 1), Vec::new());
        channel.groups[group].push(letter);
    }
    for &event in on {
        channels.entry(event).or_default();
    }
    for (&fits, &(_, span)) in &letters.all {
        let facts = cx.facts(fits).clone();
        for &event in facts.names.iter() {
            let is_step =
                if cx.is_action(event) { facts.reads.contains(&event) } else { on.is_empty() };
            if is_step && !channels.contains_key(&event) {
                channels.insert(event, Channel::default());
                if !letters.has_any {
                    warn_of_step(cx, event, span);
                }
            }
        }
    }
    for (&event, channel) in &mut channels {
        channel.is_enforced = is_hard && cx.is_action(event);
    }
    Ok(channels)
}

fn warn_of_step(cx: &mut Checker<'_>, event: EventId, span: Span) {
    let name = cx.event_def(event).name;
    let message =
        format!("this filter makes `{name}` a step of the pattern, and it fits no letter");
    let help = match cx.is_action(event) {
        true => format!("give `{name}` a place in the pattern, or keep its value in a `var`"),
        false => format!("to only read `{name}`, list the steps with `on` before the colon"),
    };
    cx.report(Problem::new(Code::StepWithoutLetter, span, message).help(help));
}
