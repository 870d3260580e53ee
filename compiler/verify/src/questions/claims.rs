//! `prove` items, and the assumptions that proofs rely on.

use wai_ir::Probe;
use wai_program::{CheckId, Severity};

use crate::answer::{Answer, Question, Standing, listed};
use crate::argue::follows_from_rules;
use crate::prover::{Depth, Prover, Reached};
use crate::system::{Kind, Step};
use crate::term::{Term, Terms};

impl Prover<'_> {
    pub(super) fn claim(&mut self, index: usize) -> Answer {
        let (model, program) = (&self.system.models[0], self.program());
        let (source, claim) = (&program.claims[index], &model.claims[index]);
        let (items, name) = ([&source.item], &source.item.name);
        let undecided = |reason: &str| {
            Answer::new(
                Question::Claim,
                Standing::Undecided,
                format!("whether `{name}` holds: {reason}"),
                &items,
            )
        };
        let check = match claim {
            Ok(claim) => claim.check,
            Err(reason) => return undecided(reason),
        };
        self.allot(8);
        if follows_from_rules(program, check, self.solver.deadline) {
            return Answer::new(Question::Claim, Standing::Proved, String::new(), &items);
        }
        let mut goal =
            |terms: &mut Terms, step: &Step<'_>| step.seen[0].reports(terms, check, None);
        match self.reach(&mut goal, Depth::Full) {
            Reached::Never => Answer::new(Question::Claim, Standing::Proved, String::new(), &items),
            Reached::By(mut replay) => match self.replayer.fit_to_model(&mut replay, check) {
                false => {
                    undecided("the one trace that was found to break it is no path of the model")
                }
                true => self.refutation(
                    Question::Claim,
                    format!("`{name}` does not hold here"),
                    &items,
                    *replay,
                    None,
                ),
            },
            Reached::Undecided(reason) => undecided(&reason),
        }
    }

    /// A warning if no trace meets the assumptions, or something undecided if none was found.
    pub(super) fn doubt_assumptions(&mut self) -> Option<Answer> {
        let program = self.program();
        let all = (0..)
            .map(CheckId)
            .zip(&program.checks)
            .filter(|it| it.1.severity == Severity::Assumption);
        let all: Vec<_> = all.map(|it| it.0).collect();
        let doubt = |prover: &Self, status, checks: &[CheckId], fault: &str| {
            let items = prover.items(checks);
            Some(Answer::new(
                Question::Vacuous,
                status,
                format!("{fault} {}, so nothing follows from them", listed(&items)),
                &items,
            ))
        };
        let (checks, truths) = self.truths_at_rest(Severity::Assumption);
        if let Some(core) = self.core(&[], truths) {
            let core: Vec<_> = core.into_iter().map(|at| checks[at]).collect();
            return doubt(self, Standing::Proved, &core, "no situation meets the assumptions");
        }
        // Each event that they are judged at must be able to come with all of them true.
        for kind in self.system.kinds.clone().into_iter().filter(|kind| *kind != Kind::Timer) {
            let is_judged = |step: &Step<'_>, id| {
                step.kind == kind && step.seen[0].probes().any(|it| *it.0 == Probe::Holds(id))
            };
            let judged: Vec<_> = all
                .iter()
                .copied()
                .filter(|&id| self.steps.iter().any(|step| is_judged(step, id)))
                .collect();
            let mut goal = |terms: &mut Terms, step: &Step<'_>| {
                let truths = step.seen[0]
                    .probes()
                    .filter(|it| matches!(it.0, Probe::Holds(id) if judged.contains(id)));
                let truths: Vec<_> =
                    truths.map(|(_, seen)| terms.implies(seen.guard, seen.value(1))).collect();
                if step.kind == kind && !judged.is_empty() {
                    terms.all(truths)
                } else {
                    Term::FALSE
                }
            };
            match self.reach(&mut goal, Depth::Full) {
                Reached::Never if !judged.is_empty() => {
                    return doubt(
                        self,
                        Standing::Proved,
                        &judged,
                        "no trace meets the assumptions",
                    );
                }
                Reached::Undecided(_) => {
                    return doubt(
                        self,
                        Standing::Undecided,
                        &judged,
                        "no trace was found that meets the assumptions",
                    );
                }
                _ => {}
            }
        }
        None
    }
}
