//! Proposals, fallbacks and standing actions.

use super::Evaluator;
use super::expr::View;
use super::lasting::{has_lasting_part, recalls};
use super::rewrite::is_inside;
use super::value::{FALSE, TRUE, and};
use super::world::World;
use crate::line::{Line, show_judgement, show_record};
use crate::model::{Cell, Expr, Op, Record, Role, Trigger, Triggers, Ty, Val, Verb};

const MAX_ROUNDS: u32 = 8;

#[derive(Clone, Debug)]
pub struct Standing {
    proposal: Record,
    released: Record,
    /// When it was proposed.
    since: i64,
    /// Whether it was to be revoked, but the fallback was unknown or the same.
    is_overdue: bool,
}

impl Evaluator<'_> {
    pub fn propose(&mut self, action: usize, proposal: &Record, is_certain: bool) {
        let items = &self.program.items;
        self.world.proposed[action] = Some(self.world.instant());
        self.take_step(&Triggers::from([Trigger::Proposal(action)]));

        let as_step = |world: &World, record| World {
            is_step: true,
            ..world.with(action, record, is_certain)
        };
        let world = as_step(&self.world, proposal);
        let readers = self.items(|rule| self.plan.steps[rule].contains(&Trigger::Event(action)));
        self.halt_or_resume(&readers, &world);
        let checks = self.items(|check| self.plan.gates[check].contains(&action));
        checks.iter().for_each(|&check| self.was_judged[check] = true);
        let failed = self.failures(&checks, &world);
        let class = match failed.is_empty() {
            _ if !is_certain || !is_valid(proposal) || self.has_hard(&failed) => "unpermissible",
            false => "inefficient",
            true => "efficient",
        };
        let mut amounts = [0.0; 2];
        for &(check, _) in &failed {
            let amount = self.view(check, &world).amount(&items[check].formula, true);
            match items[check].role {
                Role::Soft { weight } => amounts[1] += weight * amount,
                _ => amounts[0] += amount,
            }
        }

        let result = self.rewrite(&self.items(|_| true), action, proposal, &world);
        let is_allowed = is_certain
            && is_valid(&result)
            && !self.is_held_up(&self.items(|_| true), &world)
            && !self.has_hard(&self.failures(&checks, &as_step(&self.world, &result)));
        let (outcome, released) = match is_allowed {
            true if result == *proposal => ("passed", Some(proposal.clone())),
            true => ("modified", Some(result)),
            false => ("blocked", self.fallback(action)),
        };
        if is_allowed && self.program.events[action].fallback.is_some() {
            let (proposal, released) = (proposal.clone(), released.clone().unwrap());
            self.standing[action] = Some(Standing {
                proposal,
                released,
                is_overdue: false,
                since: self.world.instant(),
            });
        } else if released.is_some() {
            self.standing[action] = None;
        }
        self.release(action, &format!("{class} {outcome}"), &failed, released, amounts);
    }

    pub fn judge_standing_actions(&mut self) {
        for round in 0.. {
            if !self.is_disturbed.contains(&true) {
                break;
            }
            for action in 0..self.standing.len() {
                if std::mem::take(&mut self.is_disturbed[action])
                    && let Some(standing) = self.standing[action].clone()
                {
                    self.judge_again(action, standing, round < MAX_ROUNDS);
                }
            }
        }
        (self.may_have_halted, self.settled) = (false, self.log.len());
    }

    /// What `value` gives with the occurrences and `prev`s of the item's events and ticks since
    /// standing actions were last judged, if there were any.
    pub fn at_moment(
        &self,
        item: usize,
        world: &World,
        value: impl Fn(View<'_>) -> Val,
    ) -> Option<Val> {
        let is_observed = |step: &Trigger| match *step {
            Trigger::Event(event) => !self.program.events[event].is_action,
            Trigger::Proposal(_) => false,
            Trigger::Tick(_) => true,
        };
        let steps = (self.settled..self.log.len()).filter(|&index| {
            let moment = &self.log[index];
            moment.steppers.contains(&item) && moment.cause.iter().flatten().any(is_observed)
        });
        let steps: Vec<_> = steps.collect();
        (!steps.is_empty()).then(|| value(View { steps: &steps, ..self.view(item, world) }))
    }

    fn is_silent(&self, action: usize, world: &World) -> bool {
        let standing = self.standing[action].as_ref().zip(self.program.events[action].stale);
        standing.is_some_and(|(standing, bound)| world.time - standing.since > 2 * bound)
    }

    fn judge_again(&mut self, action: usize, standing: Standing, may_stay: bool) {
        let judges = self.judges(action);
        let world =
            World { is_standing: true, ..self.world.with(action, &standing.proposal, true) };
        let rewritten = self.rewrite(&judges, action, &standing.proposal, &world);
        let mut is_allowed = may_stay && is_valid(&rewritten) && !self.is_held_up(&judges, &world);
        let mut result = Vec::new();
        for (index, field) in self.program.events[action].fields.iter().enumerate() {
            let (old, new) = (standing.released[index].scalar(), rewritten[index].scalar());
            let value = match (old, new) {
                (Val::Float(old), Val::Float(new)) if field.is_speed() => {
                    Val::Float(new.clamp(old.min(0.0), old.max(0.0)))
                }
                _ if field.is_speed() => new,
                _ => old,
            };
            is_allowed &=
                field.is_speed() || new == old || new == standing.proposal[index].scalar();
            is_allowed &= is_inside(value, &self.limits(&judges, (action, index), &world));
            result.push(Cell::One(field.admit(value)));
        }
        let checks: Vec<_> =
            judges.into_iter().filter(|&item| self.program.items[item].is_check()).collect();
        let world = self.world.with(action, &result, true);
        let failed = self.failures_by(&checks, |check| {
            let item = &self.program.items[check];
            let lasting = |view: View<'_>| view.lasting(&item.formula, action, true);
            let then = self.at_moment(check, &world, lasting).filter(|_| item.role == Role::Hard);
            then.into_iter().fold(lasting(self.view(check, &world)), and)
        });
        if self.is_silent(action, &self.world) {
            self.revoke(action, "timed out", &failed);
        } else if !is_allowed || !is_valid(&result) || !failed.is_empty() {
            self.revoke(action, "revoked", &failed);
        } else {
            let is_tighter = result != standing.released;
            self.standing[action] =
                Some(Standing { released: result.clone(), is_overdue: false, ..standing });
            if is_tighter {
                self.release(action, "tightened", &[], Some(result), [0.0; 2]);
            }
        }
    }

    fn revoke(&mut self, action: usize, word: &str, failed: &[(usize, Val)]) {
        let fallback = self.fallback(action);
        let standing = self.standing[action].as_mut().unwrap();
        let was_overdue = std::mem::replace(&mut standing.is_overdue, true);
        if fallback.as_ref().map_or(!was_overdue, |fallback| *fallback != standing.released) {
            if fallback.is_some() {
                self.standing[action] = None;
            }
            self.release(action, word, failed, fallback, [0.0; 2]);
        }
    }

    fn release(
        &mut self,
        action: usize,
        words: &str,
        failed: &[(usize, Val)],
        released: Option<Record>,
        amounts: [f64; 2],
    ) {
        let declared = &self.program.events[action];
        let name = |&(check, truth): &(usize, Val)| {
            (self.program.items[check].name.as_str(), truth != FALSE)
        };
        let shown = released.as_ref().map(|record| show_record(declared, record));
        let text = show_judgement(&declared.name, words, failed.iter().map(name), shown);
        self.lines.push(Line { amounts, ..Line::output(self.world.time >> 1, self.step, text) });
        if let Some(released) = released {
            self.arrive(action, &released, true);
        }
    }

    fn fallback(&self, action: usize) -> Option<Record> {
        match self.program.events[action].is_last_known {
            true => self.last_known[action].clone(),
            false => self.present_fallback(action),
        }
    }

    pub fn present_fallback(&self, action: usize) -> Option<Record> {
        let (declared, view) = (&self.program.events[action], self.view(0, &self.world));
        let fields = declared.fields.iter().zip(declared.fallback.as_ref()?);
        Some(fields.map(|(field, expr)| Cell::One(field.admit(view.value(expr)))).collect())
            .filter(is_valid)
    }

    /// The checks that do not hold, with their truth. An assumption that waits does not count.
    fn failures(&self, checks: &[usize], world: &World) -> Vec<(usize, Val)> {
        self.failures_by(checks, |check| self.truth(check, world))
    }

    fn failures_by(&self, checks: &[usize], truth: impl Fn(usize) -> Val) -> Vec<(usize, Val)> {
        let fails = |&(check, truth): &(usize, Val)| match self.program.items[check].role {
            Role::Assumption => truth != TRUE && truth != Val::Waiting,
            _ => truth != TRUE,
        };
        checks.iter().map(|&check| (check, truth(check))).filter(fails).collect()
    }

    fn has_hard(&self, failed: &[(usize, Val)]) -> bool {
        failed
            .iter()
            .any(|&(check, _)| !matches!(self.program.items[check].role, Role::Soft { .. }))
    }

    fn is_held_up(&self, rules: &[usize], world: &World) -> bool {
        self.is_halted || self.may_have_halted || !self.firings(rules, Verb::Halt, world).is_empty()
    }

    /// The hard checks, rewriting rules and `halt`s that apply to `action` while it stands.
    fn judges(&self, action: usize) -> Vec<usize> {
        self.items(|index| {
            let item = &self.program.items[index];
            let applies = match item.role {
                Role::Hard | Role::Assumption => self.plan.gates[index].contains(&action),
                Role::Soft { .. } => false,
                Role::Production { .. } => {
                    item.does(|verb| verb == Verb::Halt || verb.rewrites() == Some(action))
                }
            };
            applies
                && if item.is_check() {
                    has_lasting_part(&item.formula, action)
                } else {
                    !item.exprs().any(|expr| recalls(expr, action))
                }
        })
    }

    /// Marks each action of which `matters` holds.
    pub fn disturb_actions(&mut self, matters: impl Fn(&Self, usize) -> bool) {
        for action in 0..self.standing.len() {
            let has_fallback = self.program.events[action].fallback.is_some();
            self.is_disturbed[action] |= has_fallback && matters(self, action);
        }
    }

    /// The same, if it holds of the action and one of its judges.
    fn disturb_if(&mut self, matters: impl Fn(&Self, usize, usize) -> bool) {
        self.disturb_actions(|this, action| {
            this.judges(action).into_iter().any(|item| matters(this, action, item))
        });
    }

    /// Marks what a step, or with no triggers a deadline, bears on. `rules` were judged at it.
    pub fn disturb(&mut self, step: &Triggers, rules: &[usize]) {
        self.keep_fallbacks();
        let program = self.program;
        let is_foreign = |action| {
            !step.contains(&Trigger::Event(action)) && !step.contains(&Trigger::Proposal(action))
        };
        let is_input = |action, op| match op {
            Op::Var(var) => {
                rules.iter().any(|&rule| program.items[rule].does(|verb| verb == Verb::SetVar(var)))
            }
            Op::Age(event) if step.contains(&Trigger::Proposal(event)) => is_foreign(action),
            Op::Age(event) => is_foreign(action) && step.contains(&Trigger::Event(event)),
            _ => {
                is_foreign(action)
                    && op.names().is_some_and(|event| step.contains(&Trigger::Event(event)))
            }
        };
        self.disturb_if(|this, action, item| {
            let takes_step = is_foreign(action) && !this.plan.steps[item].is_disjoint(step);
            program.items[item].has(|op| is_input(action, op) || takes_step && op.is_past())
        });
        self.disturb_actions(|this, action| {
            let mut fallback = program.events[action].fallback.iter().flatten();
            this.standing[action].as_ref().is_some_and(|standing| standing.is_overdue)
                && fallback.any(|expr| expr.has(&|op| is_input(action, op)))
        });
    }

    pub fn disturb_by_time(&mut self, before: &World) {
        self.disturb_actions(|this, action| {
            this.is_silent(action, before) != this.is_silent(action, &this.world)
        });
        self.disturb_if(|this, action, item| {
            let Some(Standing { released: standing, .. }) = &this.standing[action] else {
                return false;
            };
            let instant = this.world.at(this.world.instant());
            let worlds =
                [before, &instant, &this.world].map(|world| world.with(action, standing, true));
            let goes_stale = |event: usize| {
                let is_stale = |world: &World| world.is_stale(event, &this.program.events[event]);
                is_stale(before) != is_stale(&this.world)
            };
            this.program.items[item].exprs().flat_map(Expr::nodes).any(|node| {
                let truth = |world| this.view(item, world).value(node).truth();
                let moves = node.op.is_past() || node.args.iter().any(|arg| arg.ty == Ty::Time);
                node.op.reads().is_some_and(goes_stale)
                    || moves && worlds[..2].iter().any(|world| truth(world) != truth(&worlds[2]))
            })
        });
    }
}

fn is_valid(record: &Record) -> bool {
    record.iter().all(|cell| match cell.scalar() {
        Val::Float(value) => value.is_finite(),
        value => value.is_known(),
    })
}
