//! Finds what is true of every reachable state, by guessing much and dropping what a step breaks.

use wai_ir::CellRole;
use wai_ir::{Binary, Op, Port, Probe, Ty};
use wai_program::{Expr, ExprId, Math};

use crate::exec::{Reach, State};
use crate::prover::{Goal, Prover};
use crate::solve::{Answer, Effort};
use crate::term::{Assignment, Term};

/// Pairs of `var`s are guessed about up to this many, and each against this many constants.
const MAX_PAIRED: usize = 8;
const MAX_BOUNDS: usize = 8;

struct Twin {
    guess: usize,
    old: Term,
    new: Term,
}

impl Prover<'_> {
    /// Terms over the arbitrary state.
    pub fn find_invariants(&mut self, goal: &mut dyn Goal) -> Vec<Term> {
        let initial = self.system.initial(Reach::Every);
        let (first, before) = (self.guesses(&initial), self.guesses(&self.anywhere.clone()));
        let mut steps = vec![(None, first)];
        for step in self.steps.clone().iter() {
            let allowed = goal.allows(&mut self.system.world.terms, step);
            steps.push((
                Some(self.system.world.terms.and(step.legal, allowed)),
                self.guesses(&step.after),
            ));
        }
        // Probes in a branch or a loop could make the lists differ.
        if steps.iter().any(|(_, after)| after.len() != before.len()) {
            return Vec::new();
        }
        let mut kept: Vec<_> = (0..before.len()).filter(|&at| before[at] != Term::TRUE).collect();
        let (mut unchanged, twins) = (0, self.twins(&before));
        for (legal, after) in steps.iter().cycle() {
            let count = kept.len();
            self.filter(&mut kept, legal.map(|legal| (legal, &before[..])), after, &twins);
            unchanged = if kept.len() == count { unchanged + 1 } else { 1 };
            if unchanged == steps.len() {
                break;
            }
        }
        self.alias(&kept, &twins);
        kept.into_iter().map(|at| before[at]).collect()
    }

    /// The last guesses, which say that a cell of each of two gates holds the same.
    fn twins(&self, guesses: &[Term]) -> Vec<Twin> {
        let ([old, new], [old_state, new_state]) = (self.system.models, &self.anywhere[..]) else {
            return Vec::new();
        };
        // Floats that are the same may be zeros of either sign, which only `atan2` tells apart.
        let exprs = &new.program.exprs;
        let minds_signs = (0..exprs.len() as u32)
            .any(|id| matches!(exprs[ExprId(id)], Expr::Math(Math::Atan2, _)));
        let (cells, terms) = (crate::diff::twin_cells(old, new), &self.system.world.terms);
        let twins = (guesses.len() - cells.len()..).zip(cells).map(|(guess, (a, b))| Twin {
            guess,
            old: old_state.cells[a],
            new: new_state.cells[b],
        });
        twins
            .filter(|it| it.old != it.new && !(minds_signs && terms.ty(it.old) == Ty::Float))
            .collect()
    }

    fn alias(&mut self, kept: &[usize], twins: &[Twin]) {
        let twins = twins.iter().filter(|twin| kept.binary_search(&twin.guess).is_ok());
        self.solver.aliases = twins.map(|twin| (twin.new, twin.old)).collect();
    }

    /// Drops guesses until the step keeps all that are left.
    fn filter(
        &mut self,
        kept: &mut Vec<usize>,
        step: Option<(Term, &[Term])>,
        after: &[Term],
        twins: &[Twin],
    ) {
        let is_touched =
            |&at: &usize| after[at] != Term::TRUE && step.is_none_or(|it| it.1[at] != after[at]);
        let mut groups = vec![kept.iter().copied().filter(is_touched).collect::<Vec<_>>()];
        let count = kept.len();
        while let Some(mut group) = groups.pop() {
            self.alias(kept, twins);
            let terms = &mut self.system.world.terms;
            group.retain(|at| kept.binary_search(at).is_ok());
            let all = terms.all(group.iter().map(|&at| after[at]));
            let mut facts: Vec<_> =
                step.iter().flat_map(|it| kept.iter().map(|&at| it.1[at])).collect();
            facts.extend(step.map(|it| it.0));
            let (breaks, count) = (terms.not(all), kept.len());
            match self.solver.solve_with(terms, &[breaks], &facts, Effort::Slight) {
                Answer::No(_) => continue,
                Answer::Yes(found) => self.drop_broken(kept, after, &found),
                _ if group.len() == 1 => kept.retain(|at| *at != group[0]),
                Answer::OutOfTime if self.solver.time_left().is_zero() => return kept.clear(),
                _ => {}
            }
            if kept.len() == count {
                groups.push(group.split_off(group.len() / 2));
            }
            groups.push(group);
        }
        // What was shown before may have leant on a guess that has gone since.
        if kept.len() < count {
            self.filter(kept, step, after, twins);
        }
    }

    fn drop_broken(&mut self, kept: &mut Vec<usize>, after: &[Term], found: &Assignment) {
        let roots: Vec<_> = kept.iter().map(|&at| after[at]).collect();
        let mut values = self.system.world.terms.values(&roots, found).into_iter();
        kept.retain(|_| values.next() != Some(0));
    }

    /// The same guesses in the same order, whatever the states.
    fn guesses(&mut self, states: &[State]) -> Vec<Term> {
        let (seen, mut guesses) = (self.system.at_rest(states), Vec::new());
        let (terms, models) = (&mut self.system.world.terms, self.system.models);
        for ((model, state), seen) in models.iter().zip(states).zip(seen) {
            let (module, mut vars) = (&model.probed.module, Vec::new());
            for (probe, each) in seen.probes() {
                match probe {
                    Probe::Guesses => guesses.extend(each.fields.iter().map(|field| field.1)),
                    Probe::Var(_) => vars.push([each.value(0), each.value(1)]),
                    _ => {}
                }
            }
            let clock = state.cells[Port::Clock.cell().0 as usize];
            let cells = || {
                let cells =
                    module.cells.iter().zip(state.cells.iter().copied()).skip(Port::ALL.len());
                cells.filter(|(cell, _)| {
                    cell.is_live && cell.table.is_none() && cell.role != CellRole::Transient
                })
            };
            let mut times = rustc_hash::FxHashMap::default();
            cells().filter(|(cell, _)| cell.role == CellRole::Arrival).for_each(|(cell, now)| {
                times.entry(&cell.owner).or_insert((now, cell.initial));
            });
            for (cell, now) in cells() {
                let initial = terms.literal(cell.ty, cell.initial);
                let is_initial = terms.same(now, initial);
                guesses.push(is_initial);
                if let Some(&(time, never)) = times.get(&cell.owner) {
                    let is_unused = terms.with(Binary::Equal, time, never as i64);
                    guesses.push(terms.implies(is_unused, is_initial));
                }
                if matches!(cell.role, CellRole::Arrival | CellRole::Instant) {
                    let (is_past, earliest) = (
                        terms.binary(Binary::LessEqual, now, clock),
                        terms.int(-2 * wai_schema::MAX_TIME),
                    );
                    let (is_late, odd) = (
                        terms.binary(Binary::LessEqual, earliest, now),
                        terms.with(Binary::And, now, 1),
                    );
                    let is_even = terms.with(Binary::Equal, odd, 0);
                    guesses.extend([is_past, is_late, is_even].map(|it| terms.or(is_initial, it)));
                }
            }

            let constants = module.functions.iter().flat_map(|function| &function.values);
            let mut bounds = Vec::new();
            for (op, ty) in constants {
                if let (Op::Const(bits), Ty::Float) = (op, ty)
                    && f64::from_bits(*bits).is_finite()
                    && bounds.len() < MAX_BOUNDS
                    && !bounds.contains(bits)
                {
                    bounds.push(*bits);
                }
            }
            let initials = model.program.vars.iter().filter(|var| var.slicing.is_none());
            for (&[is_known, value], var) in vars.iter().zip(initials) {
                let limits = match var.initial {
                    wai_schema::Value::Int(int) if terms.ty(value) == Ty::Int => vec![int as u64],
                    _ if terms.ty(value) == Ty::Float => bounds.clone(),
                    _ => Vec::new(),
                };
                for limit in limits {
                    let limit = terms.literal(terms.ty(value), limit);
                    let sides = [(limit, value), (value, limit)]
                        .map(|(a, b)| terms.binary(Binary::LessEqual, a, b));
                    guesses.extend(sides.map(|side| terms.implies(is_known, side)));
                }
            }
            vars.truncate(MAX_PAIRED);
            for (index, &[a_known, a]) in vars.iter().enumerate() {
                for &[b_known, b] in vars[..index]
                    .iter()
                    .filter(|other| terms.ty(other[1]) == terms.ty(a))
                    .collect::<Vec<_>>()
                {
                    let relations = if terms.ty(a) == Ty::Bool {
                        let both = terms.and(a, b);
                        vec![
                            terms.implies(a, b),
                            terms.implies(b, a),
                            terms.or(a, b),
                            terms.not(both),
                        ]
                    } else {
                        vec![
                            terms.binary(Binary::LessEqual, a, b),
                            terms.binary(Binary::LessEqual, b, a),
                        ]
                    };
                    let are_known = terms.and(a_known, b_known);
                    guesses.extend(relations.into_iter().map(|it| terms.implies(are_known, it)));
                }
            }
        }
        if let ([old, new], [old_state, new_state]) = (models, states) {
            for (a, b) in crate::diff::twin_cells(old, new) {
                guesses.push(terms.same(old_state.cells[a], new_state.cells[b]));
            }
        }
        guesses
    }
}
