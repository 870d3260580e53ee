//! What a claim needs to know of the `var`s, such as that a pressed stop has set its latch.
//!
//! Such a lemma says nothing of the action. So it is proved of a program that has only the rules
//! that write those `var`s, and that lets every action through.

use std::time::Instant;

use rustc_hash::FxHashSet;
use wai_analysis::Sliced;
use wai_program::{
    Check, CheckId, Constant, Effect, Expr, ExprId, Exprs, Facts, Formula, IdSet, Item, Literal,
    Program, Severity, Steps, Ty,
};
use wai_schema::EventId;

use super::promises::Promise;
use crate::model::Model;
use crate::prover::{Depth, Prover, Reached};
use crate::sketch::is_steady;
use crate::stand_in::{are_keys_independent, unslice};
use crate::system::Step;
use crate::term::Terms;

const MAX_GUESSES: usize = 32;

pub(super) struct Lemmas {
    claim: CheckId,
    /// Each with the slices that it is about, and whether it is proved, once that has been tried.
    guesses: Vec<(ExprId, Sliced, Option<bool>)>,
}

/// The largest parts of a formula that say nothing of these actions, each with its polarity.
fn conditions(exprs: &Exprs, formula: ExprId, actions: &[EventId]) -> Vec<Literal> {
    let (mut pending, mut seen, mut found) =
        (vec![(formula, true)], FxHashSet::default(), Vec::new());
    while let Some(literal) = pending.pop() {
        let reads_action = exprs.facts(literal.0).names.iter().any(|it| actions.contains(it));
        match exprs[literal.0] {
            _ if !seen.insert(literal) => {}
            _ if !reads_action => found.push(literal),
            Expr::OrElse(inner, _) => pending.push((inner, literal.1)),
            Expr::If(condition, a, b) => pending.extend([
                (condition, true),
                (condition, false),
                (a, literal.1),
                (b, literal.1),
            ]),
            _ if exprs.is_logic(literal.0) => pending.extend(exprs.literals_in(literal)),
            _ => {}
        }
    }
    found.retain(|it| !matches!(exprs[it.0], Expr::Const(_)));
    found
}

impl Lemmas {
    /// Guesses that where the claim's conditions let it fail, a condition of a promise applies.
    pub fn guess(program: &mut Program, claim: CheckId, promises: &[Promise]) -> Lemmas {
        let name = &program[claim].item.name;
        let source = program.claims.iter().find(|it| it.item.name == *name);
        let has_fields = |&it: &EventId| !program.schema[it].fields.is_empty();
        let actions: Vec<_> = program[claim].gates.iter().copied().filter(has_fields).collect();
        let (Some(source), exprs) = (source.map(|it| it.formula.roots()[0]), &mut program.exprs)
        else {
            return Lemmas { claim, guesses: Vec::new() };
        };
        let [no, yes] =
            [false, true].map(|it| exprs.add(Expr::Const(Constant::Bool(it)), Ty::Bool));
        let opposite = |exprs: &mut Exprs, (expr, is_positive): Literal| match is_positive {
            true => exprs.add(Expr::Not(expr), Ty::Bool),
            false => expr,
        };
        let own = conditions(exprs, source, &actions);
        let premises: Vec<_> = own.iter().map(|&it| opposite(exprs, it)).collect();
        let mut wanted: Vec<_> =
            promises.iter().flat_map(|it| conditions(exprs, it.formula, &actions)).collect();
        let has_vars = !exprs.facts(source).vars.is_empty();
        wanted.retain(|it| has_vars || !exprs.facts(it.0).vars.is_empty());
        let mut conclusions: Vec<_> = wanted.into_iter().map(|it| opposite(exprs, it)).collect();
        if conclusions.len() > 1 {
            conclusions.push(exprs.add(Expr::Or(conclusions[..].into()), Ty::Bool));
        }
        let all = exprs.add(Expr::And(premises[..].into()), Ty::Bool);
        let mut guesses = Vec::new();
        for premise in [all].into_iter().chain(premises).filter(|_| !actions.is_empty()) {
            let premise = exprs.add(Expr::OrElse(premise, no), Ty::Bool);
            for &conclusion in &conclusions {
                // A check that cannot tell whether it applies does.
                let conclusion = exprs.add(Expr::OrElse(conclusion, yes), Ty::Bool);
                let guess = exprs.add(Expr::Implies(premise, conclusion), Ty::Bool);
                if !guesses.contains(&guess) && guesses.len() < MAX_GUESSES {
                    guesses.push(guess);
                }
            }
        }
        let slicing = program[claim].item.slicing;
        let guesses = guesses.into_iter().filter_map(|guess| {
            let mut slicings =
                program.exprs.facts(guess).vars.iter().filter_map(|&var| program[var].slicing);
            let own = slicings.next();
            slicings.all(|other| Some(other) == own).then_some((guess, own.or(slicing), None))
        });
        Lemmas { claim, guesses: guesses.collect() }
    }

    pub fn formulas(&self) -> impl Iterator<Item = (ExprId, Sliced)> {
        self.guesses.iter().map(|guess| (guess.0, guess.1))
    }

    /// Whether one that `suffices`, by its position, holds.
    pub fn prove_one(
        &mut self,
        program: &Program,
        suffices: &mut dyn FnMut(usize) -> bool,
        deadline: Instant,
    ) -> bool {
        self.guesses.iter_mut().enumerate().any(|(at, (guess, slicing, is_proved))| {
            let holds = || {
                let mut claim = program[self.claim].clone();
                claim.item.slicing = *slicing;
                let model = bare(program, &claim, *guess).map(Model::plain);
                let Some(Ok(model)) = model else { return false };
                let models = [model];
                let mut prover = Prover::within(
                    &models,
                    deadline,
                    4 * deadline.saturating_duration_since(Instant::now()),
                );
                let mut fails = |terms: &mut Terms, step: &Step<'_>| {
                    step.seen[0].reports(terms, CheckId(0), None)
                };
                matches!(prover.reach_directly(&mut fails, Depth::Full), Reached::Never)
            };
            suffices(at) && *is_proved.get_or_insert_with(holds)
        })
    }
}

/// The program with the lemma as its first check, and only what that depends on. `None` if it
/// depends on what the gate does, in a way that letting everything through does not cover.
fn bare(program: &Program, claim: &Check, lemma: ExprId) -> Option<Program> {
    let (exprs, mut facts, mut kept) = (&program.exprs, Facts::default(), Vec::new());
    let groups = wai_analysis::rule_groups(program);
    facts.absorb(exprs.facts(lemma));
    let writes = |rule: usize, facts: &Facts| {
        let mut effects = program.rules[rule].effects.iter();
        effects.any(|it| matches!(it.1, Effect::SetVar(var, _) if facts.vars.contains(&var)))
    };
    // The rules of a group are judged at one another's deadlines.
    while let Some(rule) = (0..groups.len()).find(|it| !kept.contains(it) && writes(*it, &facts)) {
        for other in (0..groups.len()).filter(|&it| groups[it] == groups[rule]) {
            kept.push(other);
            program.rules[other].for_each_expr(|root| facts.absorb(exprs.facts(root)));
        }
    }
    kept.sort_unstable();
    let rules: Vec<_> = kept.iter().map(|&at| program.rules[at].clone()).collect();
    let mut events = facts.names.clone();
    for Steps { events: own, proposals, .. } in rules.iter().map(|rule| &rule.item.steps) {
        [own, proposals].into_iter().for_each(|it| events.extend(it));
    }
    let stood: IdSet<_> = claim.gates.iter().copied().filter(|it| !events.contains(it)).collect();
    let is_gates_doing = |&event: &EventId| {
        let (declared, behaviour) = (&program.schema[event], program.behaviour(event));
        declared.is_emitted || behaviour.fallback.is_some()
    };
    let only_sets =
        rules.iter().flat_map(|it| &it.effects).all(|it| matches!(it.1, Effect::SetVar(..)));
    let is_unsteady = (0..exprs.len() as u32).map(ExprId).any(|expr| {
        let is_it = |node: &Expr| std::ptr::eq(node, &exprs[expr]);
        matches!(exprs[expr], Expr::Past(_))
            && !is_steady(exprs, expr, &claim.item.steps)
            && exprs.contains(lemma, is_it)
    });
    let [atoms, _] = program.momentary_atoms(&[lemma], *stood.first()?);
    // The age of an action counts from its last proposal, though that was blocked.
    let is_age_of_action =
        |it: &Expr| matches!(*it, Expr::Age(event) if program.schema[event].is_action);
    let mut roots = rules.iter().flat_map(|rule| rule.roots()).chain([lemma]);
    let is_covered = only_sets
        && program.model.is_none()
        && !roots.any(|root| exprs.contains(root, is_age_of_action))
        && rules.iter().all(|rule| rule.item.steps.periods.is_empty())
        && !is_unsteady
        && atoms.is_empty()
        && !facts.has_as_of
        && !events.iter().any(is_gates_doing)
        && stood.len() == 1
        && !program.schema[stood[0]].is_emitted
        && !claim.item.steps.is_explicit;
    is_covered.then_some(())?;

    let mut bare = Program {
        rules,
        checks: Vec::new(),
        queries: Vec::new(),
        claims: Vec::new(),
        ..program.clone()
    };
    let steps =
        Steps { events: events.iter().chain(stood.iter()).copied().collect(), ..Steps::default() };
    let always = bare.exprs.add(Expr::Const(Constant::Bool(true)), Ty::Bool);
    // This forbids nothing, but has the gate look at the lemma whenever time alone may change it.
    let watch = bare.exprs.add(Expr::Or([lemma, always].into()), Ty::Bool);
    for (name, severity, formula) in
        [("(lemma)", Severity::Claim, lemma), ("(watch)", Severity::Hard, watch)]
    {
        let item = Item {
            name: name.into(),
            steps: steps.clone(),
            slicing: claim.item.slicing,
            ..Item::default()
        };
        let (formula, gates) = (Formula::Expr(formula), stood.clone());
        bare.checks.push(Check {
            item,
            severity,
            formula,
            gates,
            is_precondition: true,
            ..claim.clone()
        });
    }
    for (event, behaviour) in bare.schema.ids().zip(&mut bare.behaviours) {
        behaviour.repair = None;
        if event == stood[0] && behaviour.fallback.is_some() {
            (super::can_fall_back(program, event) && behaviour.last_known.is_none())
                .then_some(())?;
            behaviour.stale = None;
        } else if bare.schema[event].is_action {
            (behaviour.fallback, behaviour.last_known) = (None, None);
        }
    }
    let is_own = |rule: &wai_program::Rule| {
        rule.item.slicing.is_none_or(|it| Some(it) == claim.item.slicing)
    };
    (bare.rules.iter().all(is_own) && are_keys_independent(&bare)).then(|| unslice(bare))?
}
