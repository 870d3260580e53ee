//! The literal evaluator: the definitions of `docs/language.md` and `docs/semantics.md`, applied
//! to the whole trace with no thought for speed.
//!
//! It works out no deadline in advance but visits every instant at which one could lie.

mod effects;
mod expr;
mod gate;
mod last_known;
mod lasting;
mod past;
mod rewrite;
mod value;
mod world;

use std::cell::RefCell;
use std::collections::HashMap;

use self::expr::View;
use self::gate::Standing;
use self::past::Sample;
use self::value::{FALSE, TRUE};
use self::world::World;
use crate::line::Line;
use crate::model::{
    Expr, Item, Op, Plan, Program, Record, Role, Stamped, Trigger, Triggers, Ty, Val, Verb,
};

pub fn evaluate(program: &Program, trace: &[Stamped]) -> Vec<Line> {
    let program = &last_known::with_preconditions(program);
    let (start, end) = (trace[0].time, trace[trace.len() - 1].time);
    let mut evaluator = Evaluator::new(program, start);
    let (mut rest, mut steps) = (trace.iter().peekable(), 0..);
    evaluator.remember(None, Vec::new());
    for time in (start..=end).step_by(program.grain as usize) {
        evaluator.world.time = 2 * time;
        while let Some(stamped) = rest.next_if(|stamped| stamped.time == time) {
            if let Some((event, record)) = &stamped.event {
                evaluator.step = steps.next();
                evaluator.receive(*event, record, true);
                evaluator.judge_standing_actions();
            }
        }
        evaluator.step = None;
        evaluator.tick(time - start);
        evaluator.world.time += 1;
        evaluator.pass();
    }
    for (check, item) in program.items.iter().enumerate() {
        if item.is_check() && !evaluator.was_judged[check] {
            evaluator.note(format!("{} never checked", item.name));
        }
    }
    evaluator.lines
}

/// One entry of the log.
struct Moment {
    world: World,
    /// The items whose past operators take a step here.
    steppers: Vec<usize>,
    /// The step that led here; none where only time has passed.
    cause: Option<Triggers>,
}

pub struct Evaluator<'a> {
    program: &'a Program,
    plan: Plan,
    world: World,
    log: Vec<Moment>,
    /// For each operand of a past operator, how much of the log was seen and what it gave.
    samples: RefCell<HashMap<*const Expr, (usize, Vec<Sample>)>>,
    is_halted: bool,
    /// Whether a `halt` may have fired since standing actions were last judged.
    may_have_halted: bool,
    standing: Vec<Option<Standing>>,
    /// For each action, the last value of its fallback that could have gone out.
    last_known: Vec<Option<Record>>,
    /// How long the log was when standing actions were last judged.
    settled: usize,
    /// For each action, whether something that it depends on has changed since then.
    is_disturbed: Vec<bool>,
    was_judged: Vec<bool>,
    step: Option<u64>,
    lines: Vec<Line>,
}

impl<'a> Evaluator<'a> {
    fn new(program: &'a Program, start: i64) -> Evaluator<'a> {
        let events = program.events.len();
        let initial = program.vars.iter().map(|var| var.admit(var.initial.unwrap()));
        Evaluator {
            program,
            plan: Plan::of(program),
            world: World {
                time: 2 * start,
                occurring: None,
                is_step: false,
                is_standing: false,
                ages_from: None,
                latest: vec![None; events],
                proposed: vec![None; events],
                vars: initial.collect(),
            },
            log: Vec::new(),
            samples: RefCell::default(),
            is_halted: false,
            may_have_halted: false,
            standing: vec![None; events],
            last_known: vec![None; events],
            settled: 0,
            is_disturbed: vec![false; events],
            was_judged: vec![false; program.items.len()],
            step: None,
            lines: Vec::new(),
        }
    }

    /// `item`'s view of `world`, as if that were its next step.
    fn view<'b>(&'b self, item: usize, world: &'b World) -> View<'b> {
        View { evaluator: self, item, world, past: self.log.len(), loops: &[], steps: &[] }
    }

    fn truth(&self, item: usize, world: &World) -> Val {
        self.view(item, world).value(&self.program.items[item].formula)
    }

    fn items(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.program.items.len()).filter(|&item| is_wanted(item)).collect()
    }

    fn note(&mut self, text: String) {
        self.lines.push(Line::note(self.world.time >> 1, self.step, text));
    }

    fn remember(&mut self, cause: Option<&Triggers>, steppers: Vec<usize>) {
        self.log.push(Moment { world: self.world.clone(), steppers, cause: cause.cloned() });
    }

    /// Handles an event or a proposal, from the trace or from a rule.
    fn receive(&mut self, event: usize, record: &Record, is_certain: bool) {
        let declared = &self.program.events[event];
        let cells = declared.fields.iter().zip(record);
        let record = cells.map(|(field, cell)| field.admit_cell(cell)).collect();
        if declared.is_action {
            self.propose(event, &record, is_certain);
        } else {
            self.arrive(event, &record, is_certain);
        }
    }

    fn arrive(&mut self, event: usize, record: &Record, is_certain: bool) {
        self.world = self.world.with(event, record, is_certain);
        self.take_step(&Triggers::from([Trigger::Event(event)]));
    }

    fn tick(&mut self, elapsed: i64) {
        let schedules = self.program.items.iter().filter_map(|item| item.schedule);
        let is_due =
            |step: &Trigger| matches!(step, Trigger::Tick(period) if elapsed % period == 0);
        let due: Triggers = schedules.filter(is_due).collect();
        if elapsed > 0 && !due.is_empty() {
            self.take_step(&due);
            self.judge_standing_actions();
        }
    }

    fn take_step(&mut self, step: &Triggers) {
        let items = &self.program.items;
        self.world.is_step = true;
        let judged = self.items(|item| !self.plan.steps[item].is_disjoint(step));
        let (late, early): (Vec<_>, Vec<_>) = judged.into_iter().partition(|&item| {
            let only_reports =
                self.plan.gates[item].is_empty() || items[item].role == Role::Assumption;
            let is_named = self.plan.own[item].iter().any(|own| match *own {
                Trigger::Proposal(action) => {
                    step.contains(own) || step.contains(&Trigger::Event(action))
                }
                _ => step.contains(own),
            });
            items[item].is_check() && only_reports && !is_named
        });
        let (checks, rules): (Vec<_>, Vec<_>) =
            early.iter().partition(|&&item| items[item].is_check());
        checks.into_iter().for_each(|check| self.judge_at_step(check));
        let (vars, emissions) = (self.written_vars(&rules), self.emissions(&rules));
        if !self.is_release() {
            self.halt_or_resume(&rules, &self.world.clone());
        }
        self.remember(Some(step), early);
        self.store(vars);
        late.iter().for_each(|&check| self.judge_at_step(check));
        self.remember(Some(&Triggers::new()), late);
        (self.world.occurring, self.world.is_step) = (None, false);
        self.remember(Some(step), Vec::new());
        self.disturb(step, &rules);
        self.emit(emissions);
    }

    fn is_release(&self) -> bool {
        self.world.occurring.is_some_and(|event| self.program.events[event].is_action)
    }

    fn judge_at_step(&mut self, check: usize) {
        let (item, occurring) = (&self.program.items[check], self.world.occurring);
        let is_reported = if item.role == Role::Assumption {
            !self.is_release()
        } else if occurring.is_some_and(|event| self.plan.gates[check].contains(&event)) {
            false
        } else {
            self.reports(check)
                || occurring.is_some_and(|event| item.has(|op| op == Op::Occurs(event)))
        };
        if is_reported {
            self.report(check, self.truth(check, &self.world));
        }
    }

    /// Whether it neither reads the fields of an action that it gates nor lists one in `on`.
    fn reports(&self, check: usize) -> bool {
        let item = &self.program.items[check];
        self.plan.gates[check].iter().all(|&action| {
            !item.has(|op| op.reads() == Some(action))
                && item.schedule != Some(Trigger::Event(action))
        })
    }

    fn report(&mut self, check: usize, truth: Val) {
        let item = &self.program.items[check];
        self.was_judged[check] |= truth != Val::Waiting;
        match truth {
            FALSE => self.note(format!("{} violated", item.name)),
            Val::Unknown => self.note(format!("{} unknown", item.name)),
            _ => {}
        }
    }

    /// Fires the deadlines of the instant that has just ended.
    fn pass(&mut self) {
        let (items, before) = (&self.program.items, self.world.at(self.world.time - 2));
        let from_start = self.counting_from_start(&before);
        let changed = self.items(|item| {
            !items[item].is_check()
                && self.has_deadline(item, &before)
                && conditions(&items[item]).any(|expr| self.differs(item, expr, &from_start))
        });
        let rules = self.items(|rule| {
            let is_with = |&other: &usize| self.plan.group[other] == self.plan.group[rule];
            let follows_group = items[rule].schedule.is_none() && changed.iter().any(is_with);
            !items[rule].is_check() && (follows_group || changed.contains(&rule))
        });
        let is_written =
            |var| rules.iter().any(|&rule| items[rule].does(|verb| verb == Verb::SetVar(var)));
        let checks = self.items(|check| {
            let follows_writers = items[check].schedule.is_none()
                && items[check].has(|op| matches!(op, Op::Var(var) if is_written(var)));
            items[check].is_check()
                && self.reports(check)
                && (follows_writers || self.has_deadline(check, &before))
        });
        let old_truths: Vec<_> = checks
            .iter()
            .map(|&check| match self.truth(check, &from_start) {
                Val::Waiting if items[check].role == Role::Assumption => Some(true),
                truth => truth.truth(),
            })
            .collect();

        self.disturb_by_time(&before);
        self.disturb(&Triggers::new(), &rules);
        let (vars, emissions) = (self.written_vars(&rules), self.emissions(&rules));
        self.halt_or_resume(&rules, &self.world.clone());
        self.log.push(Moment {
            world: self.world.at(self.world.instant()),
            steppers: Vec::new(),
            cause: None,
        });
        self.remember(None, Vec::new());
        self.store(vars);
        self.remember(None, Vec::new());
        for (check, old) in checks.into_iter().zip(old_truths) {
            let truth = self.truth(check, &self.world);
            if truth != TRUE && truth.truth() != old {
                self.report(check, truth);
            }
        }
        self.emit(emissions);
        self.judge_standing_actions();
    }

    fn counting_from_start(&self, world: &World) -> World {
        World { ages_from: Some(self.log[0].world.time), ..world.clone() }
    }

    fn has_deadline(&self, item: usize, before: &World) -> bool {
        let declared = &self.program.items[item];
        let goes_stale = |event: usize| {
            let is_stale = |world: &World| world.is_stale(event, &self.program.events[event]);
            is_stale(before) != is_stale(&self.world)
        };
        conditions(declared).flat_map(Expr::nodes).any(|node| match (node.op, declared.schedule) {
            (_, Some(Trigger::Tick(_))) => false,
            (Op::Held(_), _) => {
                let rank = |world| {
                    self.view(item, world)
                        .value(node)
                        .truth()
                        .map_or(1, |truth| 2 * u8::from(truth))
                };
                rank(before) < rank(&self.world)
            }
            (_, Some(_)) => false,
            (Op::Compare(_), _) if is_age_limit(node) => {
                let truth =
                    |world| self.view(item, &self.counting_from_start(world)).value(node).truth();
                truth(before) != truth(&self.world)
            }
            (Op::Compare(_), _) if node.args[0].ty == Ty::Time => self.differs(item, node, before),
            (op, _) => op.reads().is_some_and(goes_stale),
        })
    }

    /// Whether the truth of `expr` is another than it was `before`.
    fn differs(&self, item: usize, expr: &Expr, before: &World) -> bool {
        let truth = |world| self.view(item, world).value(expr).truth();
        truth(before) != truth(&self.world)
    }
}

/// Whether it compares an `age` with a constant.
fn is_age_limit(comparison: &Expr) -> bool {
    let is_constant =
        |side: &Expr| !side.has(&|op| op.names().is_some() || matches!(op, Op::Now | Op::Var(_)));
    [[0, 1], [1, 0]].iter().any(|&[a, b]| {
        matches!(comparison.args[a].op, Op::Age(_)) && is_constant(&comparison.args[b])
    })
}

/// Its formula or condition, and the bools that it writes to `var`s.
fn conditions(item: &Item) -> impl Iterator<Item = &Expr> {
    let written = item.effects.iter().filter(|effect| matches!(effect.verb, Verb::SetVar(_)));
    let values = written.map(|effect| &effect.args[0]);
    values.filter(|value| value.ty == Ty::Bool).chain([&item.formula])
}
