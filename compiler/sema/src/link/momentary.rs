//! Conditions that belong to one step, and so stop no stream of proposals.

use rustc_hash::{FxHashMap, FxHashSet};
use wai_program::{Bound, Clock, Looks, Past, VarId};
use wai_program::{Constant, Effect, Expr, ExprId, Program, Reduction, Steps, Ty};
use wai_schema::EventId;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum When {
    AtProposals,
    AtEveryStep,
}

/// What a condition reacts to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    Event(EventId),
    Var(VarId),
}

/// A condition that has no effect on any proposal, or none beyond the first.
pub(super) struct Momentary {
    /// Parts of the formula with a fixed truth, each within the one before. The last is the
    /// occurrence, with its filter, or the edge.
    pub parts: Vec<ExprId>,
    pub subject: Subject,
    /// Whether a past operator looks for the event, which is not among the steps.
    pub is_unseen: bool,
    /// Whether it may still hold at one proposal.
    pub is_brief: bool,
}

/// Judges the expressions of one item.
pub(super) struct Moments<'p> {
    program: &'p Program,
    steps: &'p Steps,
    /// Whether the actions all have a fallback. Each proposal is then followed by a release, which
    /// is a step, so what looks one step back bears on one proposal at most.
    always_releases: bool,
    truths: FxHashMap<(ExprId, When), Option<bool>>,
}

impl<'p> Moments<'p> {
    pub fn new(program: &'p Program, steps: &'p Steps, actions: &[EventId]) -> Moments<'p> {
        let always_releases = actions.iter().all(|&it| program.behaviour(it).fallback.is_some());
        Moments { program, steps, always_releases, truths: FxHashMap::default() }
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
            Expr::And(ref all) if when == When::AtProposals && self.edge(all).is_some() => {
                Some(false)
            }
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
                self.deciding_operand(past, when).and_then(|(it, when)| self.truth(it, when))
            }
            _ => None,
        };
        *self.truths.entry((id, when)).or_insert(truth)
    }

    /// The operand whose truth the operator shares, and when that operand has it.
    fn deciding_operand(&mut self, past: Past, when: When) -> Option<(ExprId, When)> {
        let (cause, bound) = (past.cause(), past.bound());
        let throughout = if past.looks() == Looks::AtAllTimes { when } else { When::AtEveryStep };
        if self.truth(cause, throughout) == Some(false) {
            return Some((cause, throughout));
        }
        let present = self.truth(cause, when);
        match past {
            Past::Since(..) if present == Some(true) && bound.from == 0 => Some((cause, when)),
            Past::Since(_, meanwhile, _)
                if (present == Some(false) || bound.from > 0)
                    && self.truth(meanwhile, when) == Some(false) =>
            {
                Some((meanwhile, when))
            }
            _ if present == Some(false) && self.is_over_after_one(bound) => Some((cause, when)),
            _ => None,
        }
    }

    fn is_over_after_one(&self, bound: Bound) -> bool {
        self.always_releases && bound.clock == Clock::Steps && bound.to.is_some_and(|to| to <= 1)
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

    /// If these say that something other than an action has changed since the step before: what
    /// it is about, and whether a proposal can be the step that sees the change.
    fn edge(&self, all: &[ExprId]) -> Option<(Subject, bool)> {
        let Program { exprs, schema, .. } = self.program;
        let signed = |mut id: ExprId| {
            let mut sign = true;
            while let Expr::Not(inner) = exprs[id] {
                (id, sign) = (inner, !sign);
            }
            (id, sign)
        };
        all.iter().find_map(|&part| {
            let (earlier, is_kept) = signed(part);
            let Expr::Past(Past::Prev(earlier)) = exprs[earlier] else { return None };
            let ((subject, sign), facts) = (signed(earlier), exprs.facts(earlier));
            let is_edge = facts.names.iter().all(|&event| !schema[event].is_action)
                && all.iter().any(|&other| signed(other) == (subject, sign != is_kept));
            let is_brief = facts.names.iter().any(|event| !self.steps.events.contains(event))
                || !facts.vars.is_empty()
                || facts.moves_with_time
                || self.is_momentary(earlier);
            let subject = (facts.names.first().copied().map(Subject::Event)).or(facts
                .vars
                .first()
                .copied()
                .map(Subject::Var))?;
            (is_edge && (self.always_releases || !is_brief)).then_some((subject, is_brief))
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
                        self.trace(id).filter(|it| id == root || !self.lasts(it.subject, context));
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
        let mut is_brief = false;
        loop {
            parts.push(id);
            let subject = match &exprs[id] {
                &Expr::Occurs(event) => Some(Subject::Event(event)),
                Expr::And(all) if let Some((subject, is_seen_once)) = self.edge(all) => {
                    is_brief |= is_seen_once;
                    Some(subject)
                }
                Expr::And(all) => match exprs[all[0]] {
                    Expr::Occurs(event) if exprs.facts(id).names[..] == [event] => {
                        Some(Subject::Event(event))
                    }
                    _ => None,
                },
                _ => None,
            };
            if let Some(subject) = subject {
                let is_unseen = when == When::AtEveryStep;
                return Some(Momentary { parts, subject, is_unseen, is_brief });
            }
            if let Expr::Past(past) = exprs[id] {
                is_brief |= self.is_over_after_one(past.bound());
                (id, when) = self.deciding_operand(past, when)?;
                continue;
            }
            let mut causes = Vec::new();
            exprs[id].for_each_operand(|it| {
                causes.extend(self.truth(it, when).map(|truth| (truth, it)))
            });
            id = causes.into_iter().min_by_key(|&(truth, _)| truth)?.1;
        }
    }

    /// Whether one of these reads the subject in a way that outlasts its step.
    fn lasts(&mut self, subject: Subject, roots: &[ExprId]) -> bool {
        let program = self.program;
        let (mut pending, mut seen) = (roots.to_vec(), FxHashSet::default());
        while let Some(id) = pending.pop() {
            let is_lasting = match program.exprs[id] {
                _ if !seen.insert(id) || self.at_proposals(id).is_some() => continue,
                Expr::Var(var) if subject == Subject::Var(var) => true,
                Expr::Var(var) => program.rules.iter().any(|rule| {
                    rule.item.steps.events.iter().any(|&it| subject == Subject::Event(it))
                        && rule
                            .effects
                            .iter()
                            .any(|it| matches!(it.1, Effect::SetVar(it, _) if it == var))
                }),
                Expr::Field(it, _) | Expr::Len(it, _) | Expr::Age(it) => {
                    subject == Subject::Event(it)
                }
                Expr::Past(past) if past.looks() != Looks::AtAllTimes => {
                    let facts = program.exprs.facts(id);
                    match subject {
                        Subject::Event(event) => facts.names.contains(&event),
                        Subject::Var(var) => facts.vars.contains(&var),
                    }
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
