//! Puts what the searches found into words.

use wai_model::{Failure, Finite};
use wai_program::{Item, Program};
use wai_verify::{Answer, Extent, Question, Record, Standing, listed};

use crate::reach::dilemma::Actions;
use crate::reach::lift::Path;
use crate::reach::limits::Stop;
use crate::reach::picture;
use crate::reach::search::{Findings, Found};
use crate::reach::symmetry::{Group, Subject};

pub struct Answers<'a> {
    finite: &'a Finite,
    program: &'a Program,
    actions: Option<&'a Actions>,
    /// The search's limit, in bytes.
    memory: u64,
    /// Says which `var` has very many values, if one has.
    wide: Option<&'a str>,
    /// Each with the index of its claim, if it is about one.
    answers: Vec<(usize, Answer)>,
}

impl<'a> Answers<'a> {
    pub fn new(
        finite: &'a Finite,
        actions: Option<&'a Actions>,
        memory: u64,
        wide: Option<&'a str>,
    ) -> Answers<'a> {
        Answers {
            finite,
            program: finite.model().program(),
            actions,
            memory,
            wide,
            answers: Vec::new(),
        }
    }

    pub fn add(&mut self, subjects: &[Subject], group: &Group, findings: &Findings) {
        let extent = Extent { states: findings.states as u64, symmetries: group.names.clone() };
        let gap = self.gap(findings, &extent);
        let mut answers = Vec::new();
        if !findings.has_start && findings.stop.is_none() {
            let message = "the assumptions rule out every start".into();
            answers.push((0, Answer::new(Question::Satisfiable, Standing::Refuted, message, &[])));
        }
        for (subject, found) in subjects.iter().zip(&findings.found) {
            let (question, claim) = match subject {
                Subject::Dilemmas => (Question::DilemmaFree, None),
                Subject::Checks => (Question::Safe, None),
                Subject::Claim(claim) => (Question::Claim, Some(claim)),
            };
            let item = claim.map(|claim| &self.program.claims[claim.index].item);
            // The search for cycles sees only runs that go on.
            let stops_short =
                claim.is_some_and(|it| it.invariant.is_none()) && findings.dead_end.is_some();
            let short = stops_short.then(|| "no endless run breaks it, but some run ends".into());
            let answer = match (found, gap.as_ref().or(short.as_ref())) {
                (Some(found), _) => {
                    self.found(question, item, claim.map_or(0, |it| it.mask()), found)
                }
                (None, Some(gap)) => {
                    let subject = item.map(|item| format!("`{}` is not settled: ", item.name));
                    let message = subject.unwrap_or_default() + gap;
                    Answer::new(question, Standing::Undecided, message, item.as_slice())
                }
                (None, None) => {
                    Answer::new(question, Standing::Proved, String::new(), item.as_slice())
                }
            };
            answers.push((claim.map_or(0, |claim| claim.index), answer));
        }
        let failure = findings.failure.as_ref().or(findings.loss.as_ref());
        answers.extend(failure.map(|found| (0, self.found(Question::Safe, None, 0, found))));
        answers.extend(match &findings.dead_end {
            Some(found) => Some((0, self.found(Question::DeadlockFree, None, 0, found))),
            None if gap.is_some() => None,
            None => {
                Some((0, Answer::new(Question::DeadlockFree, Standing::Proved, String::new(), &[])))
            }
        });
        for (claim, answer) in answers {
            self.answers.push((claim, Answer { extent: Some(extent.clone()), ..answer }));
        }
    }

    /// One for each question, where several searches have answered it.
    pub fn finish(mut self) -> Vec<Answer> {
        let key = |(claim, answer): &(usize, Answer)| (answer.question, *claim);
        self.answers.sort_by_key(|it| (key(it), it.1.status != Standing::Refuted));
        self.answers.dedup_by_key(|it| key(it));
        self.answers.into_iter().map(|(_, answer)| answer).collect()
    }

    /// Why the search did not see every state that the model can reach.
    fn gap(&self, findings: &Findings, extent: &Extent) -> Option<String> {
        let limit = match &findings.stop {
            None if !findings.has_start => return Some("the model cannot start".into()),
            None => {
                return findings
                    .loss
                    .as_ref()
                    .map(|_| "a `var` can turn unknown, and no search goes past that".into());
            }
            Some(Stop::Model(error)) => {
                return Some(format!("in a state that can be reached, {error}"));
            }
            Some(Stop::Memory) => {
                format!("its memory limit of {} MiB", self.memory as f32 / (1 << 20) as f32)
            }
            Some(Stop::Time) => "the end of its time".into(),
            Some(Stop::Count | Stop::Formula | Stop::Settled | Stop::Misguided) => "its end".into(),
        };
        let hint = self.wide.map(|wide| format!("; {wide}, so there may be no end of them"));
        Some(format!("the search reached {limit} after {extent}{}", hint.unwrap_or_default()))
    }

    /// `atoms` has a bit for each that the picture should show.
    fn found(&self, question: Question, claim: Option<&Item>, atoms: u64, found: &Found) -> Answer {
        let name = claim.map_or("it".into(), |item| format!("`{}`", item.name));
        let undecided =
            |why: String| Answer::new(question, Standing::Undecided, why, claim.as_slice());
        let (answer, path) = match found {
            Found::Broken(path) => {
                let (message, items) = self.fault(question, &name, path);
                let items: Vec<_> = claim.into_iter().chain(items).collect();
                (Answer::new(question, Standing::Refuted, message, &items), path)
            }
            Found::Unknown(path) => {
                let step = path.steps.len() - 1;
                let why = format!(
                    "a condition in {name} is unknown at step {step}; say with `known` or `??` what that means"
                );
                (undecided(why), path)
            }
            Found::TooIntricate => {
                return undecided(format!("{name} has too many future operators in one conjunct"));
            }
            Found::Unconfirmed => {
                return undecided(format!(
                    "no run confirms what the search found against {name}, which is a bug in wai"
                ));
            }
        };
        let model = self.finite.model();
        let witness = (0..).zip(&path.steps).map(|(number, step)| {
            let (event, fields) = model.event_of(number, &step.drawn);
            let time = model.period().saturating_mul(number as i64);
            Record { time, event: Some(self.program.schema[event].name.clone()), fields }
        });
        Answer {
            witness: witness.collect(),
            loop_start: path.loop_start,
            picture: picture::draw(self.finite, path, atoms),
            ..answer
        }
    }

    /// What goes wrong on the path, and the checks that it concerns.
    fn fault(&self, question: Question, name: &str, path: &Path) -> (String, Vec<&'a Item>) {
        let (program, step) = (self.program, path.steps.len() - 1);
        let (last, mut items) = (&path.steps[step], Vec::new());
        let message = match (question, last.failure, path.loop_start) {
            (.., Some(first)) if first + 1 == step => {
                format!("{name} fails on a run that repeats step {step} for ever")
            }
            (.., Some(first)) => {
                format!("{name} fails on a run that repeats steps {} to {step} for ever", first + 1)
            }
            (Question::DeadlockFree, ..) => format!("no step is possible after step {step}"),
            (Question::DilemmaFree, ..) => {
                let stepper = self.actions.zip(self.finite.stepper().ok());
                let dilemma = stepper
                    .and_then(|(actions, mut it)| actions.dilemma(&mut it, &last.state).ok()?);
                let (menu, broken) = dilemma.map(|it| (it.0.actions(), it.1)).unwrap_or_default();
                let names: Vec<_> =
                    menu.iter().map(|&it| format!("`{}`", program.schema[it].name)).collect();
                items.extend(broken.into_iter().map(|check| &program[check].item));
                format!("no {} satisfies {} after step {step}", names.join(" or "), listed(&items))
            }
            (
                Question::Safe,
                Some(failure @ (Failure::Violated(check) | Failure::Unknown(check))),
                _,
            ) => {
                items.push(&program[check].item);
                let status =
                    if failure == Failure::Violated(check) { "violated" } else { "unknown" };
                format!("{} is {status} at step {step}", listed(&items))
            }
            (Question::Safe, Some(Failure::VarUnknown(var)), _) => format!(
                "`{}` turns unknown at step {step}: its new value is unknown or outside its domain, or two rules disagree on it",
                program[var].name
            ),
            (Question::Safe, ..) => format!("the gate reaches a capacity at step {step}"),
            _ => format!("{name} fails at step {step}"),
        };
        (message, items)
    }
}
