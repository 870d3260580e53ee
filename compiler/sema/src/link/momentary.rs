//! Conditions that are true only at another event's step, and so at no proposal.

use rustc_hash::{FxHashMap, FxHashSet};
use wai_program::{Constant, Effect, Expr, ExprId, Program, Reduction, Steps, Ty};
use wai_program::{Looks, Past};
use wai_schema::EventId;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum When {
    AtProposals,
    AtEveryStep,
}

/// A condition that has no effect on any proposal.
pub(super) struct Momentary {
    /// Parts of the formula with a fixed truth, each within the one before. The last is the
    /// occurrence, with its filter, or the edge.
    pub parts: Vec<ExprId>,
    pub event: EventId,
    /// Whether a past operator looks for the event, which is not among the steps.
    pub is_unseen: bool,
}

/// Judges the expressions of one item.
pub(super) struct Moments<'p> {
    program: &'p Program,
    steps: &'p Steps,
    truths: FxHashMap<(ExprId, When), Option<bool>>,
}

impl<'p> Moments<'p> {
    pub fn new(program: &'p Program, steps: &'p Steps) -> Moments<'p> {
        Moments { program, steps, truths: FxHashMap::default() }
    }

    /// Its truth at every proposal, if occurrences and edges settle that.
    pub fn at_proposals(&mut self, id: ExprId) -> Option<bool> {
        self.truth(id, When::AtProposals)
    }

    fn is_momentary(&self, id: ExprId) -> bool {
        let facts = self.program.exprs.facts(id);
        !facts.occurs.is_empty() || facts.has_past
    }

    fn truth(&mut self, id: ExprId, when: When) -> Option<bool> {
        if !self.is_momentary(id) {
            return None;
        }
        if let Some(&truth) = self.truths.get(&(id, when)) {
            return truth;
        }
        let program = self.program;
        let only = |truth: Option<bool>, wanted| truth.filter(|&it| it == wanted);
        let truth = match program.exprs[id] {
            Expr::Occurs(event) if program.schema[event].is_action => None,
            Expr::Occurs(event) => {
                (when == When::AtProposals || !self.steps.events.contains(&event)).then_some(false)
            }
            Expr::Not(inner) => self.truth(inner, when).map(|truth| !truth),
            Expr::And(ref all) if when == When::AtProposals && self.is_edge(all) => Some(false),
            Expr::And(ref all) => {
                self.decided(all.iter().map(|&it| (it, false)), when).map(|it| !it)
            }
            Expr::Or(ref all) => self.decided(all.iter().map(|&it| (it, true)), when),
            Expr::Implies(a, b) => self.decided([(a, false), (b, true)].into_iter(), when),
            Expr::OrElse(inner, _) => self.truth(inner, when),
            Expr::Reduce { op: Reduction::Any, body: inner, .. } => {
                only(self.truth(inner, when), false)
            }
            Expr::Reduce { op: Reduction::All, body, .. } => only(self.truth(body, when), true),
            Expr::Past(past) => {
                let when = if past.looks() == Looks::AtAllTimes { when } else { When::AtEveryStep };
                only(self.truth(past.cause(), when), false)
            }
            _ => None,
        };
        *self.truths.entry((id, when)).or_insert(truth)
    }

    /// Whether some part has the truth that it is paired with.
    fn decided(&mut self, parts: impl Iterator<Item = (ExprId, bool)>, when: When) -> Option<bool> {
        let mut outcome = Some(false);
        for (part, wanted) in parts {
            match self.truth(part, when) {
                Some(truth) if truth == wanted => return Some(true),
                Some(_) => {}
                None => outcome = None,
            }
        }
        outcome
    }

    /// Whether these say that something has changed since the step before, when only the item's
    /// other events can change it.
    fn is_edge(&self, all: &[ExprId]) -> bool {
        let Program { exprs, schema, .. } = self.program;
        let signed = |mut id: ExprId| {
            let mut sign = true;
            while let Expr::Not(inner) = exprs[id] {
                (id, sign) = (inner, !sign);
            }
            (id, sign)
        };
        all.iter().any(|&part| {
            let (earlier, is_kept) = signed(part);
            let Expr::Past(Past::Prev(earlier)) = exprs[earlier] else { return false };
            let ((subject, sign), facts) = (signed(earlier), exprs.facts(earlier));
            let is_seen =
                |event: &EventId| !schema[*event].is_action && self.steps.events.contains(event);
            !facts.names.is_empty()
                && facts.names.iter().all(is_seen)
                && facts.vars.is_empty()
                && !facts.moves_with_time
                && !self.is_momentary(earlier)
                && all.iter().any(|&other| signed(other) == (subject, sign != is_kept))
        })
    }

    /// A part of `root` that was meant to give it the value that `acts`, and cannot. With no such
    /// value, any part that is the same at every proposal. An event that `context` also sees in
    /// a lasting way does not count.
    pub fn idle_part(
        &mut self,
        root: ExprId,
        acts: Option<bool>,
        context: &[ExprId],
    ) -> Option<Momentary> {
        let exprs = &self.program.exprs;
        let (mut pending, mut seen) = (vec![(root, acts)], FxHashSet::default());
        while let Some((id, acts)) = pending.pop() {
            if !self.is_momentary(id) || !seen.insert((id, acts)) {
                continue;
            }
            let opposite = acts.map(|it| !it);
            match (self.at_proposals(id), &exprs[id]) {
                (Some(truth), _) if acts == Some(truth) => {}
                (Some(_), _) => {
                    let found =
                        self.trace(id).filter(|it| id == root || !self.lasts(it.event, context));
                    if found.is_some() {
                        return found;
                    }
                }
                (_, Expr::Past(_) | Expr::Previous(..)) => {}
                (_, &Expr::Not(inner)) => pending.push((inner, opposite)),
                (_, &Expr::Implies(a, b)) => pending.extend([(a, opposite), (b, acts)]),
                (_, &Expr::If(condition, a, b)) if exprs.ty(id) == Ty::Bool => {
                    pending.extend([(condition, None), (a, acts), (b, acts)])
                }
                (_, node) => {
                    let keeps_sign = matches!(node, Expr::And(_) | Expr::Or(_) | Expr::OrElse(..));
                    node.for_each_operand(|it| pending.push((it, acts.filter(|_| keeps_sign))));
                }
            }
        }
        None
    }

    /// Follows a fixed truth down to its cause.
    fn trace(&mut self, mut id: ExprId) -> Option<Momentary> {
        let program = self.program;
        let (exprs, mut parts, mut when) = (&program.exprs, Vec::new(), When::AtProposals);
        loop {
            parts.push(id);
            let event = match &exprs[id] {
                &Expr::Occurs(event) => Some(event),
                Expr::And(all) if self.is_edge(all) => exprs
                    .facts(id)
                    .recalls
                    .iter()
                    .copied()
                    .find(|&it| !program.schema[it].is_action),
                Expr::And(all) => match exprs[all[0]] {
                    Expr::Occurs(event) if exprs.facts(id).names[..] == [event] => Some(event),
                    _ => None,
                },
                _ => None,
            };
            if let Some(event) = event {
                return Some(Momentary { parts, event, is_unseen: when == When::AtEveryStep });
            }
            if matches!(exprs[id], Expr::Past(past) if past.looks() != Looks::AtAllTimes) {
                when = When::AtEveryStep;
            }
            let mut causes = Vec::new();
            exprs[id].for_each_operand(|it| {
                causes.extend(self.truth(it, when).map(|truth| (truth, it)))
            });
            id = causes.into_iter().min_by_key(|&(truth, _)| truth)?.1;
        }
    }

    /// Whether one of these reads the event in a way that outlasts its step.
    fn lasts(&mut self, event: EventId, roots: &[ExprId]) -> bool {
        let program = self.program;
        let (mut pending, mut seen) = (roots.to_vec(), FxHashSet::default());
        while let Some(id) = pending.pop() {
            let is_lasting = match program.exprs[id] {
                _ if !seen.insert(id) || self.at_proposals(id).is_some() => continue,
                Expr::Var(var) => program.rules.iter().any(|rule| {
                    rule.item.steps.events.contains(&event)
                        && rule
                            .effects
                            .iter()
                            .any(|it| matches!(it.1, Effect::SetVar(it, _) if it == var))
                }),
                Expr::Field(it, _) | Expr::Len(it, _) | Expr::Age(it) => it == event,
                Expr::Past(past) if past.looks() != Looks::AtAllTimes => {
                    program.exprs.facts(id).names.contains(&event)
                }
                _ => false,
            };
            if is_lasting {
                return true;
            }
            program.exprs[id].for_each_operand(|operand| pending.push(operand));
        }
        false
    }

    /// What a formula demands at each step: the operands of its `and`s, and of an `always`.
    pub fn demands(&self, formula: ExprId) -> Vec<ExprId> {
        let exprs = &self.program.exprs;
        let (mut pending, mut seen, mut demands) =
            (vec![formula], FxHashSet::default(), Vec::new());
        while let Some(id) = pending.pop() {
            match exprs[id] {
                _ if !seen.insert(id) => {}
                Expr::And(ref all) => pending.extend(all.iter().rev()),
                Expr::Not(broken)
                    if let Expr::Until(_, meanwhile, broken) = exprs[broken]
                        && exprs[meanwhile] == Expr::Const(Constant::Bool(true))
                        && let Expr::Not(kept) = exprs[broken] =>
                {
                    pending.push(kept)
                }
                _ => demands.push(id),
            }
        }
        demands
    }
}
