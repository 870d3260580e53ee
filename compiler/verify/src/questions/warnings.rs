//! Items that do nothing, or less than their author thinks.

use rustc_hash::FxHashMap;
use wai_ir::report::{Outcome, Site, Status, offset};
use wai_ir::{Binary, Probe};
use wai_program::{Check, CheckId, ExprId, Item, RuleId, Severity, VarId};
use wai_schema::EventId;

use super::proposal::{Judged, Proposal};
use crate::answer::{Answer, Question, Standing};
use crate::model::plain_formula;
use crate::prover::{Depth, Goal, Prover, Reached};
use crate::solve::{self, Effort};
use crate::system::Step;
use crate::term::{Term, Terms};

const SHARE_OF_TIME: u32 = 60;

fn warning(question: Question, item: &Item, fault: &str) -> Answer {
    Answer::new(question, Standing::Proved, format!("`{}` {fault}", item.name), &[item])
}

impl Prover<'_> {
    pub(super) fn warnings(&mut self) -> Vec<Answer> {
        let program = self.program();
        // Each query that cannot be followed would use up its whole share.
        if self.has_containers() || crate::stand_in::simpler(program).is_some() {
            self.hurry(SHARE_OF_TIME);
        }
        let (mut answers, mut proposals) = (self.dead_rules(), FxHashMap::default());
        for (id, check) in (0..).map(CheckId).zip(&program.checks) {
            answers.extend(match (check.severity, &*check.gates) {
                (Severity::Claim | Severity::Assumption, _) => None,
                (_, []) => self.idle_property(id, check),
                (_, &[action]) => self.idle_rule(id, check, action, &mut proposals),
                _ => None,
            });
        }
        for action in program.schema.ids() {
            answers.extend(self.redundant(action, &answers));
        }
        answers.extend(self.stuck_vars());
        answers.extend(self.unguarded_claims());
        answers
    }

    /// Whether it is proved that no step is sought. Only what reads state can gain from invariants.
    fn never(&mut self, goal: &mut dyn Goal, roots: &[ExprId]) -> bool {
        let mut facts = roots.iter().map(|&root| self.program().exprs.facts(root));
        let has_state = roots.is_empty() || facts.any(|it| it.has_past || !it.vars.is_empty());
        matches!(
            self.reach(goal, if has_state { Depth::Warning } else { Depth::Stateless }),
            Reached::Never
        )
    }

    fn dead_rules(&mut self) -> Vec<Answer> {
        let rules = (0..).map(RuleId).zip(&self.program().rules);
        let dead = rules.filter(|(id, rule)| {
            let conditions: Vec<_> = rule.effects.iter().map(|effect| effect.0).collect();
            let mut fires = |terms: &mut Terms, step: &Step<'_>| {
                step.seen[0].affirms(terms, &Probe::Fires(*id))
            };
            self.never(&mut fires, &conditions)
        });
        dead.map(|(_, rule)| warning(Question::Dead, &rule.item, "can never fire")).collect()
    }

    fn is_never_reported(&mut self, id: CheckId, roots: &[ExprId]) -> bool {
        let mut fails = |terms: &mut Terms, step: &Step<'_>| {
            step.seen[0].reports(terms, id, Some(Status::Violated as i64))
        };
        self.never(&mut fails, roots)
    }

    fn idle_property(&mut self, id: CheckId, check: &Check) -> Option<Answer> {
        let formula = plain_formula(self.program(), check);
        if self.is_never_reported(id, formula.as_slice()) {
            return Some(warning(Question::Vacuous, &check.item, "can never be violated"));
        }
        let mut holds =
            |terms: &mut Terms, step: &Step<'_>| step.seen[0].affirms(terms, &Probe::Holds(id));
        self.never(&mut holds, &[formula?])
            .then(|| warning(Question::Vacuous, &check.item, "can never hold"))
    }

    fn idle_rule(
        &mut self,
        id: CheckId,
        check: &Check,
        action: EventId,
        proposals: &mut FxHashMap<(usize, EventId), Option<Proposal>>,
    ) -> Option<Answer> {
        let program = self.program();
        let formula = plain_formula(program, check)?;
        // It may also report at the steps of other events.
        let is_only_gate = self.is_never_reported(id, &[formula]);
        let mut never = |wanted: fn(&mut Terms, Judged) -> Term| {
            let mut goal = |terms: &mut Terms, step: &Step<'_>| {
                let proposal = proposals
                    .entry((step.id, action))
                    .or_insert_with(|| Proposal::at(terms, program, step, action));
                let Some(proposal) = proposal else { return Term::FALSE };
                let judged = proposal.hard.iter().chain(&proposal.soft).find(|it| it.check == id);
                let wanted = judged.map_or(Term::TRUE, |&judged| wanted(terms, judged));
                let is_valid = terms.all(proposal.valid.iter().copied());
                terms.and(is_valid, wanted)
            };
            self.never(&mut goal, &[formula])
        };
        // A check that handles unknown values itself has work to do where they are unknown.
        let forbids: fn(&mut Terms, Judged) -> Term = |terms, it| {
            let is_unknown = terms.and_not(it.known, it.holds);
            terms.or(it.fails, is_unknown)
        };
        if is_only_gate && never(forbids) {
            return Some(match never(|_, it| it.premise) {
                _ if program.has_moments(id, action) => warning(
                    Question::Vacuous,
                    &check.item,
                    "blocks no proposal, and can at most revoke a standing action",
                ),
                true => warning(
                    Question::Dead,
                    &check.item,
                    "never applies: its condition cannot be true",
                ),
                false => warning(Question::Vacuous, &check.item, "forbids nothing"),
            });
        }
        (check.severity != Severity::Hard && never(|_, it| it.holds))
            .then(|| warning(Question::Vacuous, &check.item, "can never hold"))
    }

    fn stuck_vars(&mut self) -> Vec<Answer> {
        let (program, mut answers) = (self.program(), Vec::new());
        let mut knowns = |states| -> FxHashMap<VarId, Term> {
            let seen = self.system.at_rest(states);
            seen[0]
                .probes()
                .filter_map(|(probe, it)| {
                    if let Probe::Var(id) = probe { Some((*id, it.value(0))) } else { None }
                })
                .collect()
        };
        let before = knowns(&self.anywhere);
        let after: Vec<_> = self.steps.iter().map(|step| knowns(&step.after)).collect();
        for (id, var) in (0..).map(VarId).zip(&program.vars).filter(|it| before.contains_key(&it.0))
        {
            self.allot(60);
            let terms = &mut self.system.world.terms;
            let is_stuck = after.iter().all(|after| {
                let recovers = terms.and_not(after[&id], before[&id]);
                matches!(
                    self.solver.solve(terms, &[recovers], Effort::Slight),
                    solve::Answer::No(_)
                )
            });
            let mut is_lost = |terms: &mut Terms, step: &Step<'_>| {
                terms.any(
                    step.seen[0]
                        .iter()
                        .filter(|it| *it.0 == Site::VarUnknown(id))
                        .map(|it| it.1.guard),
                )
            };
            if is_stuck && let Reached::By(replay) = self.reach(&mut is_lost, Depth::Glance) {
                let item = Item {
                    name: var.name.clone(),
                    location: var.location.clone(),
                    ..Item::default()
                };
                let answer = warning(
                    Question::Stuck,
                    &item,
                    "can turn unknown, and then no rule makes it known again",
                );
                answers.push(Answer { witness: replay.trace, ..answer });
            }
        }
        answers
    }

    fn unguarded_claims(&mut self) -> Vec<Answer> {
        let claims = self.program().claims.iter().zip(&self.system.models[0].claims);
        let answers = claims.filter_map(|(source, claim)| {
            let blind = claim.as_ref().ok()?.blind?;
            let mut goal = |terms: &mut Terms, step: &Step<'_>| {
                let verdict = step.seen[0].iter().find(|it| matches!(it.0, Site::Action { action, .. } if source.gates.contains(action)));
                let Some((guard, Some(outcome))) = verdict.map(|(_, it)| (it.guard, it.at(offset::OUTCOME))) else {
                    return Term::FALSE;
                };
                let is_blind = step.seen[0].reports(terms, blind, Some(Status::Unknown as i64));
                let is_let_through = terms.with(Binary::NotEqual, outcome, Outcome::Blocked as i64);

                terms.all([guard, is_blind, is_let_through])
            };
            let Reached::By(replay) = self.reach(&mut goal, Depth::Glance) else { return None };
            let fault = "does not cover an action that goes out while its inputs are unknown";
            Some(Answer { witness: replay.trace, ..warning(Question::Unguarded, &source.item, fault) })
        });
        answers.collect()
    }
}
