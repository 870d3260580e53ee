//! Exhaustive search of a finite model. See `docs/model-checking.md`.
//!
//! This file decides what to ask of a model, and which searches that takes. `explore` lists the
//! states, one for each class of those that `symmetry` shows to be alike. A claim that looks ahead
//! becomes an automaton (`formula`), whose `product` with the states is searched for fair `cycles`.
//! What breaks a claim is run again on the model itself (`lift`) and drawn (`picture`).

mod answers;
mod cycles;
mod dilemma;
mod explore;
mod fairness;
mod formula;
mod graph;
mod lift;
mod limits;
mod picture;
mod product;
mod search;
mod symmetry;

use std::sync::Arc;
use std::time::Instant;

use wai_model::Finite;
use wai_program::{Check, Constant, Effect, Expr, ExprId, Item, Program, Severity, VarId};
use wai_schema::EventId;
use wai_verify::{Answer, Options};

use self::answers::Answers;
use self::dilemma::Actions;
use self::explore::Setting;
use self::fairness::{Fairness, MAX_OPTIONS};
use self::formula::Property;
use self::limits::{Limits, Stop};
use self::search::search;
use self::symmetry::{Group, Subject, Symmetries};

/// A `var` with more values than this may give a model too many states to list.
const WIDE: u64 = 1 << 16;

/// How a finite model is searched.
#[derive(Clone, Copy, Debug)]
pub struct SearchOptions {
    /// The most bytes for the states and what is built on them.
    pub memory: u64,
    /// Whether symmetric states count as one.
    pub uses_symmetry: bool,
}

impl Default for SearchOptions {
    fn default() -> SearchOptions {
        SearchOptions { memory: 4 << 30, uses_symmetry: true }
    }
}

/// The index of each claim that is left to the prover, with the reason.
pub type Unsearched = Vec<(usize, String)>;

/// Fails with the reason why the model cannot be searched.
pub fn answer(
    program: &Arc<Program>,
    options: &Options,
    SearchOptions { memory, uses_symmetry }: SearchOptions,
) -> Result<(Vec<Answer>, Unsearched), String> {
    let began = Instant::now();
    refuse_open(program)?;
    let finite = Finite::compile(program.clone()).map_err(|error| error.to_string())?;
    // With durations, a dilemma may come and go between two steps, where no search looks.
    let actions = Actions::of(program).filter(|_| !finite.is_timed());
    let fairness = Fairness::new(&finite);
    let (mut pending, mut unsearched) = (Vec::new(), Vec::new());
    for index in 0..program.claims.len() {
        match read(&finite, index, fairness.as_ref()) {
            Ok(claim) => pending.push(Subject::Claim(claim)),
            Err(why) => unsearched.push((index, why)),
        }
    }
    let wide = finite.slots().iter().find(|slot| slot.high.abs_diff(slot.low) > WIDE);
    let wide = wide.map(|slot| format!("`{}` has no small domain", slot.name));
    if has_checks(program) || pending.is_empty() && wide.is_none() {
        pending.push(Subject::Checks);
    }
    pending.extend(actions.as_ref().map(|_| Subject::Dilemmas));
    if let (Some(wide), [], []) = (&wide, &pending[..], &unsearched[..]) {
        return Err(format!("it has no claim or hard check to search for, and {wide}"));
    }
    // Where the states may have no end, induction gets half the time.
    let invariants = pending.iter().filter_map(Subject::claim).filter(|it| it.invariant.is_some());
    let inductive: Vec<_> = invariants.filter(|_| wide.is_some()).map(|it| it.index).collect();
    let shares = if inductive.is_empty() { 1 } else { 2 };
    let limits = Limits {
        bytes: memory,
        deadline: began.checked_add(options.timeout / shares),
        cancel: options.cancel.clone(),
    };

    let fairness = fairness.unwrap_or_default();
    let mut symmetries =
        if uses_symmetry { Symmetries::guess(&finite, &limits) } else { Symmetries::default() };
    let mut answers = Answers::new(&finite, actions.as_ref(), memory, wide.as_deref());
    while let Some(first) = pending.first() {
        let used = symmetries.keeping(first, &fairness);
        let (subjects, rest): (Vec<_>, Vec<_>) =
            pending.iter().cloned().partition(|it| symmetries.keeping(it, &fairness) == used);
        let group = Group::new(&finite, &fairness, &symmetries, &used);
        let claims = subjects.iter().filter_map(Subject::claim);
        let setting = Setting {
            finite: &finite,
            group: &group,
            fairness: &fairness,
            actions: actions
                .as_ref()
                .filter(|_| subjects.iter().any(|it| matches!(it, Subject::Dilemmas))),
            limits: &limits,
            atoms: claims.clone().fold(0, |atoms, claim| atoms | claim.mask()),
            keeps_steps: claims.clone().any(|claim| claim.invariant.is_none()),
        };
        let findings = search(setting, &subjects, &mut || symmetries.prove(&used, &limits));
        let findings = findings.map_err(|error| error.to_string())?;
        if !matches!(findings.stop, Some(Stop::Misguided)) {
            answers.add(&subjects, &group, &findings);
            let open = subjects.iter().zip(&findings.found).filter(|it| it.1.is_none());
            let open = open.filter_map(|it| Some(it.0.claim()?.index));
            let open = open.filter(|index| findings.stop.is_some() && inductive.contains(index));
            unsearched.extend(open.zip(std::iter::repeat(wide.clone().unwrap_or_default())));
            pending = rest;
        }
    }
    Ok((answers.finish(), unsearched))
}

/// Whether it has a hard check that reports.
pub fn has_checks(program: &Program) -> bool {
    program.checks.iter().any(|check| check.severity == Severity::Hard && check.gates.is_empty())
}

/// Whether the `var` is neither drawn nor set.
pub fn is_fixed(program: &Program, var: VarId) -> bool {
    let effects = program.rules.iter().flat_map(|rule| &rule.effects);
    let mut live = effects.filter(|(condition, _)| !is_false(program, *condition));
    !live.any(|(_, effect)| matches!(*effect, Effect::SetVar(written, _) if written == var))
        && program.model.iter().flat_map(|model| &model.first_values).all(|first| first.0 != var)
}

fn is_false(program: &Program, condition: ExprId) -> bool {
    let is_literal = |&id: &ExprId| program.exprs[id] == Expr::Const(Constant::Bool(false));
    is_literal(&condition)
        || matches!(&program.exprs[condition], Expr::And(all) if all.iter().any(is_literal))
}

/// Whether the model itself makes the event.
pub fn is_own(program: &Program, event: EventId) -> bool {
    program.schema[event].is_emitted
        || program.model.as_ref().is_some_and(|model| [model.start, model.step].contains(&event))
}

/// Refuses a model whose rules or checks depend on an event from outside, which no search sees.
pub fn refuse_open(program: &Program) -> Result<(), String> {
    let is_judged = |check: &&Check| match check.severity {
        Severity::Hard => {
            check.gates.is_empty() || check.gates.iter().any(|&it| is_own(program, it))
        }
        severity => severity == Severity::Assumption,
    };
    for check in program.checks.iter().filter(is_judged) {
        refuse_outside(program, &check.item, check.formula.roots())?;
    }
    program.rules.iter().try_for_each(|rule| {
        let mut roots = Vec::new();
        rule.for_each_expr(|root| roots.push(root));
        refuse_outside(program, &rule.item, &roots)
    })
}

pub fn refuse_outside(program: &Program, item: &Item, roots: &[ExprId]) -> Result<(), String> {
    let named = roots.iter().flat_map(|&root| program.exprs.facts(root).names.iter());
    let listed = item.steps.events.iter().filter(|_| item.steps.is_explicit);
    named.chain(listed).find(|&&event| !is_own(program, event)).map_or(Ok(()), |&event| {
        let event = &program.schema[event].name;
        Err(format!("`{}` depends on `{event}`, which comes from outside the model", item.name))
    })
}

/// The claim as a search takes it, or why none can.
fn read(finite: &Finite, index: usize, fairness: Option<&Fairness>) -> Result<Property, String> {
    let program = finite.model().program();
    let check = &program.claims[index];
    refuse_outside(program, &check.item, check.formula.roots())?;
    let claim = Property::new(index, finite.claims()[index].as_ref()?)?;
    let is_action = |&event: &EventId| program.schema[event].is_action;
    match claim.invariant.map(|atom| program.exprs.facts(finite.atoms()[atom])) {
        Some(facts) if facts.names.iter().any(is_action) => {
            Err("it is about every release of an action, whatever is proposed".into())
        }
        None if fairness.is_none() => {
            Err(format!("the fair choices have more than {MAX_OPTIONS} options in all"))
        }
        _ => Ok(claim),
    }
}
