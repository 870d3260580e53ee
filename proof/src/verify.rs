//! The entry to `wai verify`, and its overall verdict.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use wai_program::Program;
use wai_verify::{Answer, Error, Options, Question, Standing};

use crate::closed::{self, Hunter};
use crate::reach::{self, SearchOptions};

/// Answers the questions of `wai verify` in their order, and then gives the warnings. A question has
/// one answer if it is proved, and otherwise one for each fault and for each part that is undecided.
///
/// A finite model is searched state by state. Z3 gets what that leaves, and every other program.
pub fn verify(program: &Program, options: &Options) -> Result<Vec<Answer>, Error> {
    verify_with(program, options, SearchOptions { memory: options.memory, ..Default::default() })
}

/// [`verify`], with options for the search. Its limit on memory holds for Z3 too.
pub fn verify_with(
    program: &Program,
    options: &Options,
    search: SearchOptions,
) -> Result<Vec<Answer>, Error> {
    verify_hunting(program, options, search, &|_, _, _| Vec::new())
}

/// [`verify_with`], with a search for the crashes of a model that the prover's own runs miss.
pub fn verify_hunting(
    program: &Program,
    options: &Options,
    search: SearchOptions,
    hunter: Hunter<'_>,
) -> Result<Vec<Answer>, Error> {
    let began = Instant::now();
    let searched =
        program.model.as_ref().map(|_| reach::answer(&Arc::new(program.clone()), options, search));
    if options.cancel.is_cancelled() {
        return Err(Error::Cancelled);
    }
    let timeout = options.timeout.saturating_sub(began.elapsed());
    let options = Options { timeout, memory: options.memory.min(search.memory), ..options.clone() };
    let mut answers = match searched {
        None => return wai_verify::prove(program, &options),
        Some(Err(why)) => prove_unsearchable(program, &options, hunter, &why)?,
        Some(Ok((answers, unsearched))) => {
            prove_the_rest(program, &options, hunter, answers, &unsearched)?
        }
    };
    answers.sort_by_key(|answer| answer.question);
    Ok(answers)
}

/// Asks Z3 about a model that cannot be searched, for the reason `why`.
fn prove_unsearchable(
    program: &Program,
    options: &Options,
    hunter: Hunter<'_>,
    why: &str,
) -> Result<Vec<Answer>, Error> {
    let mut answers = closed::prove(program, options, hunter)?;
    answers.iter_mut().filter(|it| it.slip.is_none()).for_each(|answer| explain(answer, why));
    if reach::has_checks(program) && answers.iter().all(|it| it.question != Question::Safe) {
        let message = format!(
            "the hard checks that report are not settled; the model cannot be searched, as {why}"
        );
        answers.push(Answer::new(Question::Safe, Standing::Undecided, message, &[]));
    }
    answers.iter_mut().for_each(|answer| answer.not_searched = Some(why.to_owned()));
    Ok(answers)
}

/// Adds to the answers of a search what Z3 says of the actions and of the unsearched claims.
fn prove_the_rest(
    program: &Program,
    options: &Options,
    hunter: Hunter<'_>,
    mut answers: Vec<Answer>,
    unsearched: &reach::Unsearched,
) -> Result<Vec<Answer>, Error> {
    let has_actions = program.schema.events.iter().any(|event| event.is_action);
    if !has_actions && unsearched.is_empty() {
        return Ok(answers);
    }
    let claims = unsearched.iter().map(|&(claim, _)| program.claims[claim].clone()).collect();
    let rest = Program { claims, ..program.clone() };
    let mut proofs = match unsearched.is_empty() {
        true => wai_verify::prove(&rest, options)?,
        false => closed::prove(&rest, options, hunter)?,
    };
    let is_listed = answers.iter().any(|it| it.question == Question::Safe);
    proofs
        .retain(|it| it.question != Question::Safe || is_listed || it.status == Standing::Refuted);
    for (claim, why) in unsearched {
        let name = Some(&program.claims[*claim].item.name);
        proofs.iter_mut().filter(|it| it.name.as_ref() == name).for_each(|it| explain(it, why));
    }
    // Of two answers to one question, the search's stands unless only the prover's settles it.
    let searched = answers.len();
    for proof in proofs
        .into_iter()
        .filter(|it| has_actions || matches!(it.question, Question::Claim | Question::Safe))
    {
        let key = (proof.question, &proof.name);
        match answers[..searched].iter_mut().find(|it| (it.question, &it.name) == key) {
            None => answers.push(proof),
            Some(own) if own.status != Standing::Undecided => {}
            Some(own) if proof.status != Standing::Undecided => *own = proof,
            Some(_) => {}
        }
    }
    Ok(answers)
}

/// Adds to an answer that Z3 left undecided why no search settles it either.
fn explain(answer: &mut Answer, why: &str) {
    if answer.status == Standing::Undecided {
        answer.message += &format!("; it cannot be searched, as {why}");
    }
}

/// How many answers there are of each kind. It displays as `3 proved, 1 refuted, 0 undecided`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub proved: u64,
    pub refuted: u64,
    pub undecided: u64,
    /// A warning counts under none of the others.
    pub warnings: u64,
}

impl Totals {
    pub fn of(answers: &[Answer]) -> Totals {
        let mut totals = Totals::default();
        for answer in answers {
            *match answer.status {
                _ if answer.question.is_warning() => &mut totals.warnings,
                Standing::Proved => &mut totals.proved,
                Standing::Refuted => &mut totals.refuted,
                Standing::Undecided => &mut totals.undecided,
            } += 1;
        }
        totals
    }

    /// Refuted if any answer is, else undecided if any is. Warnings have no part in it.
    pub fn overall(&self) -> Standing {
        match (self.refuted, self.undecided) {
            (0, 0) => Standing::Proved,
            (0, _) => Standing::Undecided,
            _ => Standing::Refuted,
        }
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} proved, {} refuted, {} undecided", self.proved, self.refuted, self.undecided)
    }
}
