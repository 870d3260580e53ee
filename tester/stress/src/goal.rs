//! What is searched for, and how verdicts show that it is reached.

use std::sync::Arc;

use wai::model::Judged;
use wai::program::Severity;
use wai::{Batch, CheckId, Detail, EventId, Monitor, Program, Status, Verdict, What};
use wai_model::Menu;

use crate::Error;
use crate::search::Step;

/// What the user asks for.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub violations: bool,
    pub dilemmas: bool,
    /// Only these, unless there are none.
    pub checks: Vec<String>,
    /// The available actions as a JSON list, in place of all that the declarations allow.
    pub available: Option<String>,
}

#[derive(Clone)]
pub enum Goal {
    Check(CheckId),
    Dilemma(Menu),
}

impl Goal {
    pub fn kind(&self) -> &'static str {
        match self {
            Goal::Check(_) => "violation",
            Goal::Dilemma(_) => "dilemma",
        }
    }

    pub(crate) fn menu(&self) -> Option<&Menu> {
        match self {
            Goal::Check(_) => None,
            Goal::Dilemma(menu) => Some(menu),
        }
    }

    /// The check, or the actions.
    pub fn name(&self, program: &Program) -> String {
        match self {
            Goal::Check(check) => program[*check].item.name.clone(),
            Goal::Dilemma(menu) => menu.name(program),
        }
    }
}

pub(crate) struct Goals {
    pub goals: Vec<Goal>,
    /// What was asked for and cannot be searched for.
    pub warnings: Vec<Error>,
}

impl Goals {
    /// `offered` is what a simulator says is available, and `is_proposed` whether an action can come.
    pub fn new(
        program: &Arc<Program>,
        wanted: &Wanted,
        offered: Option<Menu>,
        is_proposed: impl Fn(EventId) -> bool,
    ) -> Result<Goals, Error> {
        let hard =
            (0..).map(CheckId).zip(&program.checks).filter(|it| it.1.severity == Severity::Hard);
        let judged = hard.filter(|(_, check)| {
            check.gates.is_empty() || check.gates.iter().any(|&id| is_proposed(id))
        });
        let mut checks: Vec<_> = judged.map(|(id, check)| (id, &*check.item.name)).collect();
        if let Some(name) = wanted.checks.iter().find(|name| checks.iter().all(|it| it.1 != *name))
        {
            let names: Vec<_> = checks.iter().map(|it| it.1).collect();
            let error = Error::new(
                "no-such-check",
                format!("`{name}` is not a hard check that a run can break"),
            );
            return Err(if names.is_empty() {
                error
            } else {
                error.help(format!("there are: {}", names.join(", ")))
            });
        }
        checks.retain(|it| {
            wanted.violations
                && (wanted.checks.is_empty() || wanted.checks.iter().any(|name| name == it.1))
        });
        let mut plan = Goals {
            goals: checks.iter().map(|it| Goal::Check(it.0)).collect(),
            warnings: Vec::new(),
        };
        if wanted.dilemmas {
            plan.add_dilemmas(program, wanted, offered)?;
        }
        if plan.goals.is_empty() {
            let help =
                "a violation takes a hard check, and a dilemma an action that hard checks gate";
            let nothing = || Error::new("no-goal", "there is nothing to search for").help(help);
            return Err(plan.warnings.pop().unwrap_or_else(nothing));
        }
        Ok(plan)
    }

    fn add_dilemmas(
        &mut self,
        program: &Arc<Program>,
        wanted: &Wanted,
        offered: Option<Menu>,
    ) -> Result<(), Error> {
        let bad = |why: String| Error::new("bad-available", format!("--available: {why}"));
        let menus = match (&wanted.available, offered) {
            (Some(_), Some(_)) => return Err(bad("the simulator lists them itself".into())),
            (Some(text), None) => {
                let list = serde_json::from_str(text)
                    .map_err(|error| bad(format!("not JSON: {error}")))?;
                let monitor = validator(program)?;
                let menu = Menu::read(program, &list).and_then(|it| it.refuse_invalid(&monitor));
                let menu = menu.map_err(bad)?;
                if menu.proposals.is_empty() {
                    return Err(bad("the list is empty".into()));
                }
                vec![menu]
            }
            (None, Some(menu)) => vec![menu],
            (None, None) => {
                let (menus, endless) = Menu::declared(program).map_err(Error::cannot_judge)?;
                self.warnings.extend(endless.into_iter().map(|id| {
                    let name = &program.schema[id].name;
                    let message = format!("`{name}` has too many values to try each, so no dilemma of it is searched for");
                    Error::new("endless-action", message).help("list the actions that count with --available")
                }));
                menus
            }
        };
        self.goals.extend(menus.into_iter().map(Goal::Dilemma));
        Ok(())
    }
}

/// For [`Menu::refuse_invalid`].
pub(crate) fn validator(program: &Arc<Program>) -> Result<Monitor, Error> {
    Monitor::compile(program.clone(), Detail::Causes).map_err(Error::cannot_judge)
}

/// Whether the verdict says that the check does not hold, of a step or of a proposal.
#[inline]
pub(crate) fn breaks(verdict: &Verdict<'_>, goal: CheckId) -> bool {
    match verdict.what {
        What::Check { check, status: Status::Violated | Status::Unknown } => check == goal,
        What::Action(action) => action.failed().iter().any(|check| check == goal),
        _ => false,
    }
}

/// What the verdicts of one step say about a goal.
pub(crate) struct Sighting {
    check: Option<CheckId>,
    is_failure: bool,
    /// Whether an assumption is broken, so that the step does not count.
    pub is_excluded: bool,
}

impl Sighting {
    pub fn new(goal: &Goal) -> Sighting {
        let check = if let Goal::Check(check) = goal { Some(*check) } else { None };
        Sighting { check, is_failure: false, is_excluded: false }
    }

    #[inline]
    pub fn note(&mut self, program: &Program, verdict: &Verdict<'_>) {
        if let What::Check { check, status: Status::Violated } = verdict.what {
            self.is_excluded |= program[check].severity == Severity::Assumption;
        }
        self.is_failure |= self.check.is_some_and(|check| breaks(verdict, check));
    }

    /// Adds what the state after the step says. In a search for a dilemma, `menu` is what is available.
    #[inline]
    pub fn conclude(
        self,
        state: &mut impl State,
        menu: Option<&Menu>,
        cost: f64,
    ) -> Result<Step, Error> {
        let mut step = Step { cost, is_last: self.is_excluded, ..Step::IDLE };
        match (self.check, menu) {
            _ if self.is_excluded => {}
            (Some(check), _) => {
                let margin = state.take_margin(check);
                (step.margin, step.is_judged) = (margin.unwrap_or(f64::INFINITY), margin.is_some());
                step.is_failure = self.is_failure;
            }
            (None, Some(menu)) if !menu.proposals.is_empty() => {
                (step.margin, step.is_failure) = (f64::NEG_INFINITY, true);
                for proposal in &menu.proposals {
                    let Judged { is_violated, margin, .. } = state.judge(&proposal.batch)?;
                    let is_unknown = !is_violated && margin <= 0.0;
                    step.is_judged |= !is_unknown;
                    step.is_failure &= is_violated;
                    step.margin = step.margin.max(if is_unknown { f64::INFINITY } else { margin });
                }
            }
            (None, _) => {}
        }
        Ok(step)
    }
}

/// A gate after a step.
pub(crate) trait State {
    fn take_margin(&mut self, check: CheckId) -> Option<f64>;
    fn judge(&mut self, proposal: &Batch) -> Result<Judged, Error>;
}
