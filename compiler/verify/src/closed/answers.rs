//! What was found of each goal, in words.

use std::rc::Rc;

use wai_program::Item;

use super::barrier::Barrier;
use super::goal::Goal;
use super::period::Plant;
use super::runs::Witness;
use crate::answer::{Answer, Question, Slip, Standing, listed};

pub(super) enum Finding {
    Open,
    Doubted(Doubt),
    /// With the lemmas that were learnt for the proof.
    Proved(Vec<Rc<Barrier>>),
    Refuted(Witness),
}

/// Why a goal does not follow from all the goals a step earlier.
pub(super) enum Doubt {
    Slip(Box<Slip>),
    Rounding,
    Unfinished,
}

impl Finding {
    pub fn is_open(&self) -> bool {
        matches!(self, Finding::Open | Finding::Doubted(_))
    }
}

const LOSS: &str = "a `var` or an assumption turns unknown, or a capacity is exceeded";

/// One for each claim, and those of `safe`.
pub(super) fn answers(plant: &Plant<'_>, findings: &[Finding]) -> Vec<Answer> {
    let (program, all) = (plant.program(), || plant.goals.iter().copied().zip(findings));
    let is_weak = |it: &(Goal, &Finding)| matches!(it.1, Finding::Doubted(_) | Finding::Refuted(_));
    let weak: Vec<_> = all().filter(is_weak).filter_map(|it| it.0.item(program)).collect();
    let doubted: Vec<_> = all()
        .filter(|it| matches!(it.1, Finding::Doubted(_)))
        .filter_map(|it| it.0.item(program))
        .collect();
    let may_be_lost = all().any(|it| it.0 == Goal::Known && is_weak(&it));
    let cause = match () {
        _ if may_be_lost => format!("it is not shown that no run comes to where {LOSS}"),
        _ if !doubted.is_empty() => format!("it follows if {} can be proved", listed(&doubted)),
        _ if !weak.is_empty() => "no proof was found beside what is refuted".to_owned(),
        _ => "neither a proof nor a run was found in time".to_owned(),
    };
    let (mut claims, mut safe) = (Vec::new(), Vec::new());
    let reports = |goal: &Goal| matches!(*goal, Goal::Check(id) if program[id].gates.is_empty());
    let has_checks = plant.goals.iter().any(reports);
    for (goal, finding) in all() {
        let answer = answer(goal, goal.item(program), finding, &cause);
        match (goal, finding) {
            (Goal::Claim(..), _) => claims.push(answer),
            (_, Finding::Refuted(_)) => safe.push(answer),
            _ if !has_checks => {}
            // No report shows that an obligation with no deadline is never met.
            (Goal::Check(id), Finding::Proved(_))
                if program[id]
                    .formula
                    .roots()
                    .iter()
                    .any(|&it| program.exprs.facts(it).has_future) =>
            {
                safe.push(self::answer(goal, goal.item(program), &Finding::Open, "it looks ahead"))
            }
            (Goal::Check(_) | Goal::Intact, _) | (_, Finding::Doubted(_)) => safe.push(answer),
            _ => {}
        }
    }
    // The two kinds of loss are one question, and a refutation of either settles it.
    let is_loss = |it: &Answer| it.checks.is_empty() && it.status != Standing::Proved;
    let loss =
        safe.extract_if(.., |it| is_loss(it)).min_by_key(|it| it.status != Standing::Refuted);
    let is_refuted = safe.iter().any(|it| it.status == Standing::Refuted);
    safe.extend(loss.filter(|it| it.status == Standing::Refuted || !is_refuted));
    match safe.iter().all(|it| it.status == Standing::Proved) {
        true => safe.truncate(1),
        false => safe.retain(|it| it.status != Standing::Proved),
    }
    // With no answer of its own, the step that loses a value is shown with the claims.
    let lost = all().find_map(|it| match it {
        (Goal::Known, Finding::Doubted(Doubt::Slip(slip))) => Some(slip),
        _ => None,
    });
    for claim in claims.iter_mut().filter(|it| it.status == Standing::Undecided) {
        claim.slip = claim.slip.take().or(lost.cloned());
    }
    [safe, claims].concat()
}

fn answer(goal: Goal, item: Option<&Item>, finding: &Finding, cause: &str) -> Answer {
    let question = if let Goal::Claim(..) = goal { Question::Claim } else { Question::Safe };
    let new = |status, message| Answer::new(question, status, message, item.as_slice());
    let subject =
        item.map_or("every value stays known".to_owned(), |it| format!("`{}` holds", it.name));
    let undecided = |why: &str| new(Standing::Undecided, format!("whether {subject}: {why}"));
    match finding {
        Finding::Proved(barriers) if barriers.is_empty() || question == Question::Safe => {
            let items = if question == Question::Safe { &[] } else { item.as_slice() };
            Answer::new(question, Standing::Proved, String::new(), items)
        }
        Finding::Proved(barriers) => {
            let each: Vec<_> = barriers.iter().map(|it| it.to_string()).collect();
            new(
                Standing::Proved,
                format!("{subject}, and in SI units so does {}", each.join(" and ")),
            )
        }
        Finding::Refuted(Witness { trace, situation }) => {
            let fault = item.map_or(LOSS.to_owned(), |it| format!("`{}` does not hold", it.name));
            let answer = new(Standing::Refuted, format!("{fault} at the end of this run"));
            Answer { witness: trace.clone(), situation: situation.clone(), ..answer }
        }
        Finding::Doubted(Doubt::Slip(slip)) => Answer {
            slip: Some(slip.clone()),
            ..undecided(
                "this step breaks it from a state that meets every claim; if no run gets there, add a claim that says why",
            )
        },
        Finding::Doubted(Doubt::Rounding) => undecided(
            "a step keeps it in exact arithmetic, but perhaps not once it is rounded; leave a margin",
        ),
        Finding::Doubted(Doubt::Unfinished) => {
            undecided("the solver could not tell whether a step keeps it")
        }
        Finding::Open => undecided(cause),
    }
}
