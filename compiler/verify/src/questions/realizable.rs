//! `realizable`: some controller can always meet the hard checks, whatever the world does.

use std::time::Instant;

use wai_ir::Probe;
use wai_program::{
    Check, CheckId, Class, Clock, Constant, Effect, Expr, ExprId, Formula, Item, Outlook, Program,
    Severity, Steps, Ty,
};
use wai_schema::EventId;

use crate::Record;
use crate::answer::{Answer, Question, Standing, listed};
use crate::game::{Game, Spelt, Stop};
use crate::limits::Limits;
use crate::model::Model;
use crate::prover::Prover;
use crate::term::Term;

/// Shares of the time-out. With no obligations, `dilemma_free` has already said what matters most.
const WITH_OBLIGATIONS: u32 = 4;
const FOR_THE_REST: u32 = 12;

fn hard_checks(program: &Program) -> impl Iterator<Item = (CheckId, &Check)> {
    (0..).map(CheckId).zip(&program.checks).filter(|(_, check)| check.severity == Severity::Hard)
}

/// The properties with future operators that a controller can break. One that only waits for the
/// world, as `cmd -> eventually[:1 s] ack` does, is not among them.
pub(super) fn owed(program: &Program) -> Vec<CheckId> {
    let exprs = &program.exprs;
    let is_owed = |check: &Check| {
        let Formula::Expr(formula) = check.formula else { return false };
        let Ok(Outlook { operators, .. }) = Outlook::of(exprs, formula) else { return false };
        operators.into_iter().any(|(operator, is_positive)| {
            let only_waits = matches!(exprs[operator], Expr::Until(bound, p, _) if is_positive
                && (bound.clock == Clock::Nanoseconds || bound.to.is_none())
                && exprs[p] == Expr::Const(Constant::Bool(true)));
            exprs.facts(operator).reads.iter().any(|&event| program.schema[event].is_action)
                || !check.gates.is_empty() && !only_waits
        })
    };
    hard_checks(program).filter(|(_, check)| is_owed(check)).map(|(id, _)| id).collect()
}

/// Whether the controller owes an `eventually` or an `until` with no end, whose goal is its own
/// to bring about.
fn has_endless_promise(program: &Program) -> bool {
    let formulas = owed(program).into_iter().flat_map(|id| program[id].formula.roots().to_vec());
    let outlooks = formulas.filter_map(|formula| Outlook::of(&program.exprs, formula).ok());
    outlooks.flat_map(|it| it.operators).any(|(operator, is_positive)| {
        let Expr::Until(bound, _, goal) = program.exprs[operator] else { return false };
        let facts = program.exprs.facts(goal);
        let is_own = !facts.vars.is_empty()
            || facts
                .names
                .iter()
                .any(|&it| program.schema[it].is_action || program.schema[it].is_emitted);
        is_positive && bound.to.is_none() && is_own
    })
}

/// Whether the file has obligations, or hard checks on actions that remember something.
pub(super) fn is_asked(program: &Program) -> bool {
    let remembers = |check: &Check| match check.formula {
        Formula::Expr(formula) => {
            let facts = program.exprs.facts(formula);
            facts.has_past || !facts.recalls.is_empty() || !facts.vars.is_empty()
        }
        _ => true,
    };
    let has_state =
        hard_checks(program).any(|(_, check)| !check.gates.is_empty() && remembers(check));
    program.model.is_none() && (has_state || !owed(program).is_empty())
}

/// The checks that the game is about.
pub(super) fn players(program: &Program) -> Vec<CheckId> {
    let owed = owed(program);
    let counted =
        hard_checks(program).filter(|(id, check)| !check.gates.is_empty() || owed.contains(id));
    counted.map(|(id, _)| id).collect()
}

/// The game in which only these hard checks count.
fn solve(program: &Program, kept: &[CheckId], deadline: Instant) -> Result<Game, Stop> {
    let (mut fewer, mut owed) = (program.clone(), owed(program));
    let holds = fewer.exprs.add(Expr::Const(Constant::Bool(true)), Ty::Bool);
    for id in players(program).into_iter().filter(|id| !kept.contains(id)) {
        let check = &mut fewer.checks[id.0 as usize];
        (check.formula, check.implied) = (Formula::Expr(holds), None);
    }
    owed.retain(|id| kept.contains(id));
    Game::solve(&fewer, &owed, deadline)
}

impl Prover<'_> {
    /// `earlier` has the faults that `satisfiable` and `dilemma_free` have found.
    pub(super) fn realizable(&mut self, earlier: &[Answer], limits: &Limits<'_>) -> Option<Answer> {
        let (program, checks) = (self.program(), players(self.program()));
        let answer = |status, message: String, items: &[&Item]| {
            Some(Answer::new(Question::Realizable, status, message, items))
        };
        let mut dilemmas =
            earlier.iter().filter(|it| it.question == Question::DilemmaFree).peekable();
        let has_obligations = !owed(program).is_empty();
        // Any controller that picks a permitted action will do.
        if dilemmas.peek().is_none() && !has_obligations {
            return answer(Standing::Proved, String::new(), &[]);
        }
        self.allot(if has_obligations { WITH_OBLIGATIONS } else { FOR_THE_REST });
        let reason = match solve(program, &checks, self.solver.deadline) {
            Ok(game) if !game.is_won => return Some(self.refute(game, checks)),
            // The game would let a controller put such a promise off for ever.
            Ok(_) if has_endless_promise(program) => return None,
            Ok(mut game) => {
                let mut message = String::new();
                if game.has_floats() {
                    message =
                        "some controller can always meet the rules, taking floats as real numbers"
                            .into();
                }
                if dilemmas.any(|it| it.status == Standing::Refuted) {
                    if message.is_empty() {
                        message = "some controller can always meet the rules".into();
                    }
                    message += "; but the gate also permits commands that lead into a dilemma";
                    if let Some(rules) = self.cure(&mut game, limits) {
                        message += &format!(". With {rules} it is proved free of dilemmas");
                    }
                }
                return answer(Standing::Proved, message, &[]);
            }
            Err(Stop::Outside(_) | Stop::Pace) if !has_obligations => return None,
            Err(Stop::Outside(how)) => format!("that is out of reach, as {how}"),
            Err(Stop::Pace) => "that depends on how often it sends between events".to_owned(),
            Err(Stop::Endless) => "the ways to lose have no end".to_owned(),
            Err(Stop::OutOfTime) => "time ran out".to_owned(),
        };
        let message = format!("whether some controller can always meet the rules: {reason}");
        answer(Standing::Undecided, message, &self.items(&checks))
    }

    fn refute(&mut self, mut whole: Game, mut clash: Vec<CheckId>) -> Answer {
        let (program, mut least) = (self.program(), None);
        self.allot(FOR_THE_REST);
        for spared in clash.clone().into_iter().rev() {
            let rest: Vec<_> = clash.iter().copied().filter(|&it| it != spared).collect();
            if let Ok(game) = solve(program, &rest, self.solver.deadline)
                && !game.is_won
            {
                (clash, least) = (rest, Some(game));
            }
        }
        // A controller that need only meet the clashing checks may send what the others block.
        self.allot(FOR_THE_REST);
        let deadline = self.solver.deadline;
        let plays =
            least.iter_mut().chain([&mut whole]).filter_map(|game| game.play(program, deadline));
        let witness = plays.into_iter().find(|trace| self.shows(trace, &clash)).unwrap_or_default();
        let items = self.items(&clash);
        let mut message = format!("no controller can always meet {}", listed(&items));
        if !witness.is_empty() {
            message += "; the witness is how the world beats the one that holds out longest";
        }
        Answer { witness, ..Answer::new(Question::Realizable, Standing::Refuted, message, &items) }
    }

    /// Whether the compiled gate finds one of the checks broken at the trace's end.
    fn shows(&mut self, trace: &[Record], clash: &[CheckId]) -> bool {
        let Some(replay) = self.replayed(trace.to_vec()) else { return false };
        let (terms, seen) = (&mut self.system.world.terms, &replay.step.seen[0]);
        let is_blocked = seen.probes().any(|(probe, it)| match probe {
            Probe::Proposal(_, checks) | Probe::Rewritten(_, checks) => checks
                .iter()
                .enumerate()
                .any(|(at, id)| clash.contains(id) && it.value(4 * at) == Term::FALSE),
            _ => false,
        });
        is_blocked || clash.iter().any(|&id| seen.reports(terms, id, None) == Term::TRUE)
    }

    /// Rules with which the file has no dilemma and can still be satisfied, as source text.
    fn cure(&mut self, game: &mut Game, limits: &Limits<'_>) -> Option<String> {
        let (mut program, mut texts) = (self.program().clone(), Vec::new());
        self.allot(FOR_THE_REST);
        for (action, Spelt { expr, text }) in game.cures(&mut program, self.solver.deadline) {
            let stem = format!("{}_stays_clear", program.schema[action].name.replace('.', "_"));
            let names = (2..).map(|count| format!("{stem}_{count}"));
            let is_free = |name: &String| program.checks.iter().all(|it| it.item.name != *name);
            let name = [stem.clone()].into_iter().chain(names).find(is_free)?;
            texts.push(format!("`hard rule {name}: {text}`"));
            program.checks.push(gating_rule(&program, name, action, expr)?);
        }
        texts.first()?;
        let models = [Model::new(&program).ok()?];
        let mut prover = Prover::new(&models, limits);
        let mut actions = program.schema.ids().filter(|&id| program.schema[id].is_action);
        let is_cured =
            actions.all(|it| prover.satisfiable(it).is_none() && prover.dilemmas(it).is_empty());
        is_cured.then(|| texts.join(" and "))
    }
}

/// What the front end would make of a hard rule with no temporal operator.
fn gating_rule(program: &Program, name: String, action: EventId, formula: ExprId) -> Option<Check> {
    let facts = program.exprs.facts(formula);
    facts.reads.contains(&action).then_some(())?;
    let mut steps = Steps { events: facts.names.clone(), ..Steps::default() };
    let writes =
        |effect: &Effect| matches!(effect, Effect::SetVar(var, _) if facts.vars.contains(var));
    for writer in program.rules.iter().filter(|rule| rule.effects.iter().any(|it| writes(&it.1))) {
        steps.events.extend(&writer.item.steps.events);
        steps.periods.extend(&writer.item.steps.periods);
    }
    Some(Check {
        item: Item { name, steps, ..Item::default() },
        severity: Severity::Hard,
        class: Class::Lr,
        gates: [action].into_iter().collect(),
        is_precondition: false,
        formula: Formula::Expr(formula),
        implied: None,
    })
}
