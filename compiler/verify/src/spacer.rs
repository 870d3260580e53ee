//! Asks Spacer, Z3's search for an invariant, whether a fault can be reached.

use std::collections::BTreeSet;
use std::time::Duration;

use rustc_hash::FxHashMap;
use z3::SatResult;

use crate::exec::{Reach, State};
use crate::prover::{Goal, Prover};
use crate::smt::horn::{self, Clause};
use crate::term::Term;

impl Prover<'_> {
    /// Gives Spacer only the cells that the faults depend on.
    pub fn spacer(
        &mut self,
        goal: &mut dyn Goal,
        faults: &[(Term, Term)],
        invariants: &[Term],
    ) -> SatResult {
        let initial = self.system.initial(Reach::Every);
        let (terms, mut places) = (&mut self.system.world.terms, FxHashMap::default());
        for (model, state) in self.anywhere.iter().enumerate() {
            places.extend(state.cells.iter().enumerate().map(|(cell, &var)| (var, (model, cell))));
        }
        let next = |state: &[Term], states: &[State]| -> Vec<Term> {
            state.iter().map(|var| states[places[var].0].cells[places[var].1]).collect()
        };
        let legal = self.steps.iter().map(|step| {
            let allowed = goal.allows(terms, step);
            terms.conjuncts(&[step.legal, allowed])
        });
        let legal: Vec<_> = legal.collect();
        let fault_legal: Vec<_> = faults.iter().map(|fault| terms.conjuncts(&[fault.1])).collect();
        let conditions = legal.iter().chain(&fault_legal).flatten().chain(invariants);
        let supports: FxHashMap<_, _> = conditions.map(|&it| (it, terms.support(&[it]))).collect();
        let (mut roots, mut vars): (Vec<_>, _) =
            (faults.iter().map(|fault| fault.0).collect(), BTreeSet::new());
        let state = loop {
            let count = vars.len();
            vars.extend(terms.support(&roots));
            let state: Vec<_> =
                vars.iter().copied().filter(|var| places.contains_key(var)).collect();
            if vars.len() == count {
                break state;
            }
            let bearing = legal
                .iter()
                .chain(&fault_legal)
                .flatten()
                .filter(|it| supports[it].iter().any(|var| vars.contains(var)));
            roots = self
                .steps
                .iter()
                .flat_map(|step| next(&state, &step.after))
                .chain(bearing.copied())
                .collect();
        };
        let within = |conditions: &[Term]| -> Vec<Term> {
            let all = conditions.iter().chain(invariants).copied();
            all.filter(|it| supports[it].iter().all(|var| vars.contains(var))).collect()
        };
        let mut clauses = vec![Clause {
            is_from_state: false,
            conditions: Vec::new(),
            next: Some(next(&state, &initial)),
        }];
        for (step, legal) in self.steps.iter().zip(&legal) {
            let next = Some(next(&state, &step.after)).filter(|next| *next != state);
            clauses.extend(next.is_some().then(|| Clause {
                is_from_state: true,
                conditions: within(legal),
                next,
            }));
        }
        for (fault, legal) in faults.iter().zip(&fault_legal) {
            clauses.push(Clause {
                is_from_state: true,
                conditions: [within(legal), vec![fault.0]].concat(),
                next: None,
            });
        }
        match self.solver.time_left() / 2 {
            Duration::ZERO => SatResult::Unknown,
            // An interrupted solver may have missed a clause.
            time => Some(horn::query(terms, &state, &clauses, time))
                .filter(|_| !self.solver.time_left().is_zero())
                .unwrap_or(SatResult::Unknown),
        }
    }
}
