//! A claim, for each way in which the actions that it reads can have gone out.

use std::time::Instant;

use wai_analysis::Silence;
use wai_program::{Check, CheckId, Expr, ExprId, Math, Program};
use wai_schema::EventId;

use super::lemmas::Lemmas;
use super::promises::{Promise, is_rewritten, promises};
use crate::sketch::{Drawn, Given, Sight, Sketch, Viewpoint};
use crate::solve::{Answer, Effort};
use crate::term::Term;

/// Each standing action that a claim reads doubles the cases.
const MAX_IN_FORCE: usize = 4;

/// How the record of an action came to be the latest.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// It has just been let through, or it has just been tightened or still stands.
    Passed,
    Standing,
    Fallback,
}

type Case = Vec<(EventId, Origin)>;

struct Argument<'p> {
    silence: Silence<'p>,
    claim: &'p Check,
    formula: ExprId,
    promises: Vec<Promise>,
    /// What the aggregates say of the latest events.
    bounds: Vec<ExprId>,
    deadline: Instant,
}

/// Whether the check, which is a claim, is never reported. `false` shows nothing.
pub(crate) fn follows_from_rules(program: &Program, claim: CheckId, deadline: Instant) -> bool {
    let Some(cases) = cases(program, &program[claim]) else { return false };
    let mut program = program.clone();
    let gates = program[claim].gates.clone();
    let promises: Vec<_> = gates.iter().flat_map(|&it| promises(&mut program, it)).collect();
    // An action that is emitted may go out before a row does.
    let is_settled = !gates.is_empty() && gates.iter().all(|&it| !program.schema[it].is_emitted);
    let bounds = if is_settled { super::windows::bounds(&mut program) } else { Vec::new() };
    let mut lemmas = Lemmas::guess(&mut program, claim, &promises);
    let (silence, claim) = (Silence::of(&program), &program[claim]);
    let argument =
        Argument { silence, claim, formula: claim.formula.roots()[0], promises, bounds, deadline };
    cases.iter().all(|case| argument.holds_in(case, &mut lemmas))
}

/// `None` if the claim is judged at a moment of which the gate promises nothing.
fn cases(program: &Program, claim: &Check) -> Option<Vec<Case>> {
    let (exprs, formula, in_force) =
        (&program.exprs, claim.formula.roots()[0], program.in_force(claim));
    // A record that equals the fallback counts as it, though its zeros may have another sign.
    if exprs.contains(formula, |it| matches!(it, Expr::Math(Math::Atan2, all) if all.iter().any(|&it| claim.gates.iter().any(|action| exprs.facts(it).fields.contains(action))))) {
        return None;
    }
    if claim.gates.is_empty() {
        return Some(vec![Vec::new()]);
    } else if in_force.is_empty() {
        let [atoms, _] = program.momentary_atoms(&[formula], claim.gates[0]);
        atoms.iter().all(|&atom| !matches!(exprs[atom], Expr::Occurs(_))).then_some(())?;
        let each = claim.gates.iter().flat_map(|&action| {
            let origins: &[_] = match program.behaviour(action).fallback {
                None => &[Origin::Passed],
                Some(_) if is_rewritten(program, action) => &[Origin::Standing, Origin::Fallback],
                Some(_) => &[Origin::Passed, Origin::Fallback],
            };
            origins.iter().map(move |&origin| vec![(action, origin)])
        });
        return Some(each.collect());
    }
    (in_force.len() <= MAX_IN_FORCE).then_some(())?;
    let case = |choice: usize| {
        let origin = |at: usize| [Origin::Fallback, Origin::Standing][choice >> at & 1];
        in_force.iter().enumerate().map(|(at, &action)| (action, origin(at))).collect()
    };
    Some((0..1 << in_force.len()).map(case).collect())
}

impl Argument<'_> {
    fn holds_in(&self, case: &Case, lemmas: &mut Lemmas) -> bool {
        let (program, slicing) = (self.silence.program(), self.claim.item.slicing);
        let given = case.iter().map(|&(action, origin)| {
            let is_fallback = origin == Origin::Fallback && super::can_fall_back(program, action);
            let fallback = super::fallback(program, action).filter(|_| is_fallback);
            // With several, each is judged as if the others were not coming.
            (action, Given { is_arriving: case.len() == 1, ..fallback.unwrap_or_default() })
        });
        let mut sketch = Sketch::new(&self.silence, given, self.deadline);
        let viewpoint = Viewpoint::of(&self.claim.item, Sight::Stored);
        let mut formulas = vec![sketch.draw(self.formula, viewpoint.clone())];
        let (mark, recollections) = (sketch.mark(), sketch.count_recollections());
        for promise in self.promises.iter().filter(|it| self.is_kept(it, case)) {
            formulas.push(sketch.draw(promise.formula, promise.viewpoint(program, slicing)));
        }
        let shared = Viewpoint { slicing: None, slice: None, ..viewpoint.clone() };
        formulas.extend(self.bounds.iter().map(|&bound| sketch.draw(bound, shared.clone())));
        sketch.relate_recollections(recollections);
        let follows = |sketch: &Sketch<'_>| {
            sketch.canvas.drawn(&formulas, self.deadline).is_some_and(first_follows)
        };
        if follows(&sketch) || sketch.look_into_arrays(mark) && follows(&sketch) {
            return true;
        }
        let count = formulas.len();
        for (lemma, own) in lemmas.formulas() {
            // It holds in every slice, and so in the one that a promise is about.
            let promise = self.promises.iter().find(|it| it.item.slicing == own && own != slicing);
            let slice = promise.map_or(own, |it| it.viewpoint(program, slicing).slice);
            formulas
                .push(sketch.draw(lemma, Viewpoint { slicing: own, slice, ..viewpoint.clone() }));
        }
        let drawn = (formulas.len() > count).then(|| sketch.canvas.drawn(&formulas, self.deadline));
        let Some(mut drawn) = drawn.flatten() else { return false };
        let truths = drawn.truths.clone();
        let mut suffices = |lemma: usize| {
            let premises = [&truths[1..count], &[truths[count + lemma]]].concat();
            drawn.follows(&premises, truths[0], Effort::Slight)
        };
        lemmas.prove_one(program, &mut suffices, self.deadline)
    }

    fn is_kept(&self, promise: &Promise, case: &Case) -> bool {
        let program = self.silence.program();
        // Else its slice would be taken for the claim's.
        let is_told_apart = match (promise.item.slicing, self.claim.item.slicing) {
            (Some(own), Some(claimed)) if own == claimed => promise.covers(program, own, claimed),
            _ => true,
        };
        // In a slice, another action is the last that had that key.
        let facts = program.exprs.facts(promise.formula);
        let is_of_latest = case.iter().all(|&(other, _)| {
            let has_key = |id| program.key_mask(id, other) != 0;
            other == promise.action
                || !facts.names.contains(&other)
                || !promise.item.slicing.into_iter().chain(self.claim.item.slicing).any(has_key)
        });
        let is_promised = case.contains(&(promise.action, Origin::Passed))
            || promise.lasts && case.contains(&(promise.action, Origin::Standing));
        is_promised && is_told_apart && is_of_latest
    }
}

/// Whether the first truth follows from the rest.
fn first_follows(mut drawn: Drawn) -> bool {
    let truths = drawn.truths.clone();
    let (conclusion, premises) = (truths[0], &truths[1..]);
    match drawn.exception(premises, conclusion, Effort::Slight) {
        Answer::No(_) => return true,
        Answer::Yes(_) => return false,
        Answer::Perhaps(_) | Answer::OutOfTime => {}
    }
    // Products are hard, so each premise has a try with no other in its way.
    let (end, alone) = (drawn.solver.deadline, premises.iter().map(std::slice::from_ref));
    let tries: Vec<&[Term]> = alone.filter(|_| premises.len() > 1).chain([premises]).collect();
    tries.iter().enumerate().any(|(at, premises)| {
        let now = Instant::now();
        drawn.solver.deadline =
            now + end.saturating_duration_since(now) / (tries.len() - at) as u32;
        drawn.follows(premises, conclusion, Effort::Proof)
    })
}
