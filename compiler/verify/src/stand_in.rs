//! A simpler program that is asked first: one key stands for all, nothing is repaired, and what
//! only reports keeps no obligations.
//!
//! A trace that is found there counts once the real gate bears it out. A proof counts only where
//! each key fares just as the one does.

use wai_program::{
    Constant, Effect, Expr, ExprId, Exprs, Facts, Formula, Item, Literal, Looks, Outlook, Program,
    Severity, SlicingId, Ty,
};
use wai_schema::EventId;

use crate::prover::{Depth, Goal, Prover, Reached};

/// `None` if it would be no simpler.
pub(crate) fn simpler(program: &Program) -> Option<Program> {
    let mut simpler = unslice(program.clone())?;
    let mut has_changed = !program.slicings.is_empty();
    for behaviour in &mut simpler.behaviours {
        has_changed |= behaviour.repair.take().is_some();
    }
    let always = simpler.exprs.add(Expr::Const(Constant::Bool(true)), Ty::Bool);
    for check in &mut simpler.checks {
        let only_reports = match check.severity {
            Severity::Hard => check.gates.is_empty(),
            Severity::Soft { .. } => true,
            Severity::Assumption | Severity::Claim => false,
        };
        if only_reports
            && check.formula.roots().iter().any(|&it| program.exprs.facts(it).has_future)
        {
            (check.formula, check.implied, has_changed) = (Formula::Expr(always), None, true);
        }
    }
    has_changed.then_some(simpler)
}

/// The program as if every event had the same key. `None` if a rule reads a key.
pub(crate) fn unslice(mut program: Program) -> Option<Program> {
    items(&program).all(|(item, facts)| item.slicing.is_none() || !facts.has_key).then_some(())?;
    let checks = program.checks.iter_mut().chain(&mut program.claims).map(|it| &mut it.item);
    for item in checks.chain(program.rules.iter_mut().map(|rule| &mut rule.item)) {
        if item.slicing.take().is_some() {
            (item.capacity, item.watches) = (None, Vec::new());
        }
    }
    program.vars.iter_mut().for_each(|var| var.slicing = None);
    program.slicings.clear();
    Some(program)
}

/// The checks, rules and queries, each with what it depends on.
fn items(program: &Program) -> impl Iterator<Item = (&Item, Facts)> {
    let checks = program.checks.iter().map(|it| (&it.item, it.formula.roots().to_vec()));
    let rules = program.rules.iter().map(|it| (&it.item, it.roots()));
    let queries = program.queries.iter().map(|it| (&it.item, it.roots()));
    checks.chain(rules).chain(queries).map(|(item, roots)| {
        let mut facts = Facts::default();
        roots.iter().for_each(|&root| facts.absorb(program.exprs.facts(root)));
        (item, facts)
    })
}

/// Whether the slices of one key go through just what [`unslice`] does on the events that have
/// that key or none. That is so if no key can affect another, or tell when it was first heard of.
pub(crate) fn are_keys_independent(program: &Program) -> bool {
    let (exprs, is_sliced) = (&program.exprs, |item: &Item| item.slicing.is_some());
    let slicings: Vec<SlicingId> = items(program).filter_map(|(item, _)| item.slicing).collect();
    let Some(&first) = slicings.first() else { return true };
    let names = |id: SlicingId| program[id].keys.iter().map(|key| &key.0);
    let has_key = |event: &EventId| slicings.iter().any(|&id| program.key_mask(id, *event) != 0);
    let is_whole = |id: SlicingId, event| {
        program.key_mask(id, event).count_ones() as usize == program[id].keys.len()
    };
    let is_action = |event: &EventId| program.schema[*event].is_action;
    let are_keyed_alike = slicings.iter().all(|&id| {
        let mut events = program[id].bindings.iter().map(|it| it.0);
        names(id).eq(names(first))
            && events.all(|it| is_whole(id, it) || !has_key(&it) && !is_action(&it))
    });
    let keeps_to_itself = items(program).all(|(item, facts)| {
        let mut events = facts.names.iter().chain(item.steps.events.iter());
        match is_sliced(item) {
            true => !facts.moves_with_time && item.steps.periods.is_empty(),
            // It may judge a record, but remember nothing of it.
            false => {
                let remembers = facts.has_past
                    || facts.has_future
                    || facts.moves_with_time
                    || !facts.recalls.is_empty();
                events.all(|it| {
                    !has_key(it)
                        || is_action(it)
                            && !remembers
                            && facts.names.iter().all(|other| other == it || !is_action(other))
                })
            }
        }
    });
    let reads_key = |item: &Item| item.steps.events.iter().any(has_key);
    let stays_in_slice = program.rules.iter().all(|rule| {
        rule.effects.iter().all(|(_, effect)| match *effect {
            Effect::SetVar(var, _) if program[var].slicing.is_some() => true,
            Effect::SetField(action, ref path, _) | Effect::Limit { action, ref path, .. } => {
                !matches!(path[0], wai_program::PathStep::Member(at) if program.key_fields(action).contains(&at))
            }
            Effect::Scale(..) => true,
            Effect::Emit(event, _) if has_key(&event) => false,
            _ => !is_sliced(&rule.item) && !reads_key(&rule.item),
        })
    });
    let checks = program.checks.iter().map(|it| (&it.item, it.formula.roots().to_vec()));
    let mut all = checks.chain(program.rules.iter().map(|it| (&it.item, it.roots())));
    let has_held = all.any(|(item, roots)| {
        is_sliced(item)
            && roots.iter().any(|&it| exprs.contains(it, |node| node.looks(Looks::AtAllTimes)))
    });
    let has_memory_of_keys = program.queries.iter().any(|it| reads_key(&it.item))
        || program.checks.iter().any(|it| {
            !is_sliced(&it.item) && !matches!(it.formula, Formula::Expr(_)) && reads_key(&it.item)
        });
    // A fallback reads the latest record of any key.
    let mut shares_fallback = false;
    for fallback in program.behaviours.iter().filter_map(|it| it.fallback.as_ref()) {
        fallback
            .for_each_expr(&mut |it| shares_fallback |= exprs.facts(it).names.iter().any(has_key));
    }
    let bindings =
        slicings.iter().flat_map(|&id| &program[id].bindings).filter(|it| is_action(&it.0));
    let keys: Vec<_> =
        bindings.flat_map(|it| it.1.iter().flatten()).map(|&key| &exprs[key]).collect();
    let roots = program.checks.iter().flat_map(|it| it.formula.roots().to_vec());
    let mut roots = roots.chain(program.rules.iter().flat_map(|rule| rule.roots()));
    let tells_keys_apart = roots.any(|root| {
        let is_earlier = |node: &Expr| matches!(*node, Expr::Previous(_, it) if exprs.contains(it, |it| keys.contains(&it)));
        exprs.contains(root, |node| keys.contains(&node) || is_earlier(node))
    });
    !shares_fallback
        && !tells_keys_apart
        && are_keyed_alike
        && keeps_to_itself
        && stays_in_slice
        && !has_held
        && !has_memory_of_keys
}

/// A formula with no future operator. A step at which it is true breaks neither its own obligation
/// nor any that is open.
pub(crate) fn harmless(
    exprs: &mut Exprs,
    formula: ExprId,
    implied: Option<ExprId>,
) -> Option<ExprId> {
    if !exprs.facts(formula).has_future {
        return Some(formula);
    }
    let outlook = Outlook::of(exprs, formula).ok()?;
    let mut all = vec![opening(exprs, (formula, true))];
    for options in exprs.demands_on_any_step(&outlook) {
        let options = options.into_iter().map(|it| opening(exprs, it)).collect();
        all.push(exprs.add(Expr::Or(options), Ty::Bool));
    }
    Some(exprs.add(Expr::And(all.into_iter().chain(implied).collect()), Ty::Bool))
}

/// The literal, with each future operator taken in its favour.
fn opening(exprs: &mut Exprs, literal: Literal) -> ExprId {
    let node = match (&exprs[literal.0], literal.1) {
        (_, true) if !exprs.facts(literal.0).has_future => return literal.0,
        (_, false) if !exprs.facts(literal.0).has_future => Expr::Not(literal.0),
        (Expr::Next(_) | Expr::Until(..), _) => Expr::Const(Constant::Bool(true)),
        _ => {
            let operands = exprs.literals_in(literal).into_iter();
            let operands = operands.map(|it| opening(exprs, it)).collect();
            if exprs.is_conjunction(literal) { Expr::And(operands) } else { Expr::Or(operands) }
        }
    };
    exprs.add(node, Ty::Bool)
}

/// The program in which each check that looks ahead demands a harmless step. Its traces are not
/// the real ones, so it serves only a proof from any state that some action is permitted.
pub(crate) fn without_obligations(program: &Program) -> Option<Program> {
    are_keys_independent(program).then_some(())?;
    let (mut plain, mut has_changed) = (unslice(program.clone())?, false);
    plain.checks.retain(|check| check.severity != Severity::Claim);
    for check in &mut plain.checks {
        if let Formula::Expr(formula) = check.formula
            && plain.exprs.facts(formula).has_future
        {
            let formula = harmless(&mut plain.exprs, formula, check.implied.take())?;
            (check.formula, has_changed) = (Formula::Expr(formula), true);
        }
    }
    has_changed.then_some(plain)
}

impl<'m> Prover<'m> {
    /// What the simpler program settles. With `is_about_one_key`, the goal is about what is known
    /// in the slices of a single key, and so a proof there may count.
    pub fn ask_stand_in(
        &mut self,
        goal: &mut dyn Goal,
        depth: Depth,
        is_about_one_key: bool,
    ) -> Option<Reached<'m>> {
        let models = self.system.models;
        let is_repaired = models[0].program.behaviours.iter().any(|it| it.repair.is_some());
        // What is permitted once it is rewritten depends on the repair.
        if depth < Depth::Glance || goal.picks_values() && is_repaired {
            return None;
        }
        if self.stand_in.is_none() {
            self.stand_in = Some(Box::new(self.another(crate::model::stand_ins(models)?)));
        }
        let counts = is_about_one_key && !is_repaired && are_keys_independent(&models[0].program);
        match self.stand_in.as_mut()?.reach_directly(goal, depth) {
            Reached::Never => counts.then_some(Reached::Never),
            Reached::By(replay) => self.confirm(goal, *replay).map(|it| Reached::By(Box::new(it))),
            Reached::Undecided(_) => None,
        }
    }
}
