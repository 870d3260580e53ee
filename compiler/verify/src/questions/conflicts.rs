//! `conflict_free`: rules of equal priority never ask for different things of one place.

use wai_ir::{Binary, Contest, Probe};
use wai_program::{Effect, Expr, Program, RuleId};

use crate::answer::{Answer, Question, Standing, listed};
use crate::exec::Observation;
use crate::prover::{Depth, Prover, Reached};
use crate::system::Step;
use crate::term::{Term, Terms};

impl Prover<'_> {
    pub(super) fn conflicts(&mut self) -> Vec<Answer> {
        let program = self.program();
        let mut answers = between_slices(program);
        let mut contests = Vec::<(&Contest, Vec<RuleId>)>::new();
        for (probe, _) in self.steps.iter().flat_map(|step| step.seen[0].probes()) {
            let Probe::Rivals(contest, rules) = probe else { continue };
            match contests.iter_mut().find(|it| it.0 == contest) {
                Some(found) => found.1.extend(rules),
                None => contests.push((contest, rules.clone())),
            }
        }
        for (contest, mut rules) in contests {
            rules.sort_unstable();
            rules.dedup();
            let name = |action| &program.schema[action].name;
            let fault = match contest {
                &Contest::Var(var) => format!("set `{}` to different values", program[var].name),
                Contest::Field(action, field) => {
                    format!("set `{}.{field}` to different values", name(*action))
                }
                Contest::Limit(action, field) => {
                    format!("limit `{}.{field}` to ranges that do not meet", name(*action))
                }
                &Contest::Emit(action) => format!("emit `{}` at once", name(action)),
            };
            let items = |rules: &[RuleId]| -> Vec<_> {
                rules.iter().map(|&rule| &program[rule].item).collect()
            };
            loop {
                let clash = |among: &[RuleId], terms: &mut Terms, step: &Step<'_>| {
                    clash_at(terms, program, step, contest, among)
                };
                let replay = match self.reach_for_any_key(
                    &mut |terms: &mut Terms, step: &Step<'_>| clash(&rules, terms, step),
                    Depth::Full,
                ) {
                    Reached::Never => break,
                    Reached::By(replay) => replay,
                    Reached::Undecided(reason) => {
                        let message = format!("whether two rules ever {fault}: {reason}");
                        answers.push(Answer::new(
                            Question::ConflictFree,
                            Standing::Undecided,
                            message,
                            &items(&rules),
                        ));
                        break;
                    }
                };
                let mut pair = rules.clone();
                for rule in rules.iter().rev() {
                    let rest: Vec<_> = pair.iter().copied().filter(|it| it != rule).collect();
                    if clash(&rest, &mut self.system.world.terms, &replay.step) == Term::TRUE {
                        pair = rest;
                    }
                }
                let message = match (contest, &pair[..]) {
                    (Contest::Field(action, field) | Contest::Limit(action, field), [_]) => {
                        format!(
                            "{} leaves `{}.{field}` no value that it may have",
                            listed(&items(&pair)),
                            name(*action)
                        )
                    }
                    _ => format!("{} {fault}", listed(&items(&pair))),
                };
                answers.push(self.refutation(
                    Question::ConflictFree,
                    message,
                    &items(&pair),
                    *replay,
                    None,
                ));
                rules.retain(|rule| pair.last() != Some(rule));
            }
        }
        answers
    }
}

/// The slices of one rule can clash with each other, which is not followed.
fn between_slices(program: &Program) -> Vec<Answer> {
    let varies = |expr| !matches!(program.exprs[expr], Expr::Const(_));
    let may_clash = |effect: &Effect| match *effect {
        Effect::SetVar(var, value) => program[var].slicing.is_none() && varies(value),
        Effect::SetField(_, _, value) => varies(value),
        Effect::Limit { low, high, .. } => varies(low) || varies(high),
        Effect::Emit(event, _) => program.schema[event].is_action,
        Effect::Scale(..) | Effect::Halt | Effect::Resume => false,
    };
    let rules = program.rules.iter().filter(|rule| {
        rule.item.slicing.is_some() && rule.effects.iter().any(|it| may_clash(&it.1))
    });
    let answers = rules.map(|rule| {
        let message =
            format!("whether two slices of `{}` ever clash is out of reach", rule.item.name);
        Answer::new(Question::ConflictFree, Standing::Undecided, message, &[&rule.item])
    });
    answers.collect()
}

fn clash_at(
    terms: &mut Terms,
    program: &Program,
    step: &Step<'_>,
    contest: &Contest,
    among: &[RuleId],
) -> Term {
    step.seen[0].probes().fold(Term::FALSE, |any, (probe, seen)| match probe {
        Probe::Rivals(it, rules) if it == contest => {
            let priority = |at: usize| {
                if matches!(contest, Contest::Limit(..)) { 0 } else { program[rules[at]].priority }
            };
            // The ends of an `emit` cross on purpose, so that any two disagree.
            let has_ranges = matches!(contest, Contest::Field(..) | Contest::Limit(..));
            let clashes = clash(terms, seen, (rules.len(), has_ranges), priority, |at| {
                among.binary_search(&rules[at]).is_ok()
            });
            let clashes = terms.and(seen.guard, clashes);
            terms.or(any, clashes)
        }
        _ => any,
    })
}

/// Whether two rivals that count fire at the highest priority at which any does, and disagree, or one
/// accepts nothing.
fn clash(
    terms: &mut Terms,
    seen: &Observation,
    (count, has_ranges): (usize, bool),
    priority: impl Fn(usize) -> i64,
    counts: impl Fn(usize) -> bool,
) -> Term {
    let mut order: Vec<_> = (0..count).collect();
    order.sort_by_key(|&at| std::cmp::Reverse(priority(at)));
    let (mut clashes, mut is_decided) = (Term::FALSE, Term::FALSE);
    for level in order.chunk_by(|&a, &b| priority(a) == priority(b)) {
        // Whether one has fired, and what all that have fired accept.
        let (mut any, mut common) = (Term::FALSE, [seen.value(1), seen.value(2)]);
        for &at in level.iter().filter(|&&at| counts(at)) {
            let [fires, low, high] = [0, 1, 2].map(|field| seen.value(3 * at + field));
            let apart = [(high, common[0]), (common[1], low)]
                .map(|(a, b)| terms.binary(Binary::Less, a, b));
            let (is_apart, is_open) = (terms.any(apart), terms.not(is_decided));
            let is_rivalled = terms.and(any, is_apart);
            let is_empty =
                if has_ranges { terms.binary(Binary::Less, high, low) } else { Term::FALSE };
            let is_lost = terms.or(is_rivalled, is_empty);
            let is_clash = terms.all([is_open, fires, is_lost]);
            clashes = terms.or(clashes, is_clash);
            for ((kept, end), op) in
                common.iter_mut().zip([low, high]).zip([Binary::Max, Binary::Min])
            {
                let tightest = if low == high { *kept } else { terms.binary(op, *kept, end) };
                let taken = terms.select(any, tightest, end);
                *kept = terms.select(fires, taken, *kept);
            }
            any = terms.or(any, fires);
        }
        is_decided = terms.any(level.iter().map(|&at| seen.value(3 * at)).chain([is_decided]));
    }
    clashes
}
