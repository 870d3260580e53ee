//! Traces whose times are fixed beforehand, so that timers, windows and queues work out to
//! constants and only the records are left to find.
//!
//! One script has a few rounds of events at one instant. The others repeat one round for as long
//! as some time bound or count of the program asks, and then have a last round of their own.

use std::rc::Rc;

use fastrand::Rng;
use wai_ir::Ty;
use wai_program::query::Window;
use wai_program::{Clock, Expr, ExprId, Program};

use crate::exec::{Reach, State};
use crate::input::{Inputs, roll_call};
use crate::model::Model;
use crate::prover::{Depth, Goal, Prover, Turn};
use crate::replay::Replay;
use crate::solve::Means;
use crate::system::{Kind, Step};
use crate::term::{Range, Role, Term};

const ROUNDS_AT_ONCE: usize = 2;
const MAX_REPEATS: i64 = 320;
const CHANCES: usize = 128;
const MAX_SCRIPTS: usize = 6;
/// Timers that may fire between two rounds.
const TIMERS_BETWEEN: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Plan {
    /// How often the first round comes, and the time from one to the next.
    repeats: i64,
    period: i64,
    /// When a time bound that began with the first round ends.
    end: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Setting {
    Instant,
    /// One round, whose arrays have an element for each name that the program looks up.
    Named,
    Lasting(Plan),
}

#[derive(Clone)]
struct Script<'m> {
    turns: Vec<Rc<Turn<'m>>>,
    states: Vec<State>,
}

/// Each is written when it is first needed.
#[derive(Default)]
pub(crate) struct Scripts<'m> {
    /// Each with its first turn that may be the one that is sought.
    written: Vec<(Setting, Script<'m>, usize)>,
}

/// The shortest first.
fn plans(programs: &[&Program]) -> Vec<Plan> {
    let (mut times, mut counts, mut period) = (Vec::new(), Vec::new(), i64::MAX);
    for program in programs {
        let sensors = program.schema.ids().filter(|&event| program.is_sensor(event));
        period = sensors.filter_map(|it| program.behaviour(it).stale).fold(period, i64::min);
        for expr in (0..program.exprs.len() as u32).map(|id| &program.exprs[ExprId(id)]) {
            match *expr {
                Expr::Past(past) => {
                    let bound = past.bound();
                    let ends = [Some(bound.from), bound.to].into_iter().flatten();
                    if bound.clock == Clock::Steps {
                        counts.extend(ends)
                    } else {
                        times.extend(ends)
                    }
                }
                Expr::Compare(_, a, b, _) if !program.queries.is_empty() => {
                    counts.extend([a, b].into_iter().filter_map(|it| match program.exprs[it] {
                        Expr::Const(wai_program::Constant::Int(count)) => Some(count),
                        _ => None,
                    }))
                }
                _ => {}
            }
        }
        for stream in program.queries.iter().flat_map(|query| query.streams()) {
            match stream.window {
                Window::Time(time) | Window::TimeBatch(time) => times.push(time),
                Window::Length(count) | Window::LengthBatch(count) => counts.push(count),
                Window::All | Window::Unique(_) => {}
            }
        }
    }
    // With no sensor to keep fresh, two rounds of the ordinary search span any time.
    let times = times.into_iter().filter(|&time| time > period && period > 1);
    let timed = times.map(|time| Plan { repeats: (time - 2) / period + 1, period, end: time });
    let counted =
        counts.into_iter().filter(|&it| it > 1).map(|repeats| Plan { repeats, period: 0, end: 0 });
    let mut plans: Vec<_> = timed.chain(counted).filter(|it| it.repeats <= MAX_REPEATS).collect();
    plans.sort_unstable();
    plans.dedup();
    plans.truncate(MAX_SCRIPTS);
    plans
}

impl<'m> Prover<'m> {
    /// Whether a trace with times to find would also have to find its way through memory.
    pub fn has_containers(&self) -> bool {
        let mut programs = self.system.models.iter().map(|model| &model.program);
        programs
            .any(|it| !it.queries.is_empty() || it.schema.events.iter().any(|event| event.has_tail))
    }

    /// What is worth trying before the ordinary search, the cheapest first.
    pub fn by_script(
        &mut self,
        goal: &mut dyn Goal,
        open: &[&Step<'m>],
        depth: Depth,
    ) -> Option<Replay<'m>> {
        let looks_ahead = self.system.models.iter().any(|Model { program, .. }| {
            let mut roots = program.checks.iter().flat_map(|check| check.formula.roots());
            roots.any(|&root| program.exprs.facts(root).has_future)
        });
        if looks_ahead
            && !goal.picks_values()
            && let Some(replay) = self.by_chance(goal, open)
        {
            return Some(replay);
        }
        self.has_containers().then_some(())?;
        // With its lengths fixed, an action could not show that no other would pass.
        if !goal.picks_values()
            && let Some(replay) =
                self.briefly(|it| it.act_out(Setting::Named, goal, open, Means::Steering))
        {
            return Some(replay);
        }
        let is_full = depth == Depth::Full;
        (self.briefly(|it| it.at_one_instant(goal, open, Means::Steering)))
            .or_else(|| self.briefly(|it| is_full.then(|| it.after_a_while(goal, open))?))
            .or_else(|| {
                self.briefly(|it| is_full.then(|| it.at_one_instant(goal, open, Means::Z3))?)
            })
    }

    /// A trace at one instant that ends in one of the `open` kinds of step.
    fn at_one_instant(
        &mut self,
        goal: &mut dyn Goal,
        open: &[&Step<'m>],
        means: Means,
    ) -> Option<Replay<'m>> {
        self.act_out(Setting::Instant, goal, open, means)
    }

    /// The same for a trace that goes on for a while, and so is too long for Z3.
    pub fn after_a_while(&mut self, goal: &mut dyn Goal, open: &[&Step<'m>]) -> Option<Replay<'m>> {
        let programs: Vec<_> = self.system.models.iter().map(|model| &model.program).collect();
        plans(&programs)
            .into_iter()
            .find_map(|plan| self.act_out(Setting::Lasting(plan), goal, open, Means::Steering))
    }

    /// Tries short traces of small values on the compiled gate, which can follow any loop.
    fn by_chance(&mut self, goal: &mut dyn Goal, open: &[&Step<'m>]) -> Option<Replay<'m>> {
        let (steps, mut rng) = (self.short_steps.clone(), Rng::with_seed(0));
        let events = || steps.iter().filter(|step| step.kind != Kind::Timer);
        let ends: Vec<_> =
            events().filter(|step| open.iter().any(|it| it.kind == step.kind)).collect();
        (0..CHANCES).find_map(|attempt| {
            let last = *rng.choice(&ends)?;
            let first = events().take_while(|step| step.id != last.id);
            let more: Vec<_> = (0..attempt / 32).filter_map(|_| rng.choice(&steps[1..])).collect();
            let trace = first.chain(more).chain([last]).map(|step| {
                let terms = &self.system.world.terms;
                let fields = step.inputs.0.iter().filter(|it| attempt > 0 && !it.0.ends_with('?'));
                let values = fields.map(|(_, &var)| match terms.range(var) {
                    Range::Bool => (var, rng.bool().into()),
                    Range::Int(low, high) => (var, rng.i64(0..4).clamp(low, high) as u64),
                    Range::Float(_) => (var, f64::from(rng.i8(-1..3)).to_bits()),
                });
                self.record(step, &values.collect())
            });
            let replay = Replay { trace: trace.collect(), step: last.clone(), start: 0 };
            self.confirm(goal, replay)
        })
    }

    fn act_out(
        &mut self,
        plan: Setting,
        goal: &mut dyn Goal,
        open: &[&Step<'m>],
        means: Means,
    ) -> Option<Replay<'m>> {
        if !self.scripts.written.iter().any(|it| it.0 == plan) {
            let (script, first) = self.write(plan)?;
            self.scripts.written.push((plan, script, first));
        }
        let (_, Script { turns, .. }, first) =
            self.scripts.written.iter().find(|it| it.0 == plan)?.clone();
        let is_open = |&at: &usize| open.iter().any(|it| it.kind == turns[at].step.kind);
        let mut ends = (first..turns.len()).filter(is_open);
        let unrolled = std::mem::replace(&mut self.turns, turns.clone());
        self.solver.means = means;
        let found = ends.find_map(|at| self.end_in(goal, at, Depth::Glance).ok().flatten());
        (self.turns, self.solver.means) = (unrolled, Means::Both);
        found
    }

    /// `None` if time runs out.
    fn write(&mut self, plan: Setting) -> Option<(Script<'m>, usize)> {
        let start = self.system.world.terms.int(0);
        let mut script =
            Script { turns: Vec::new(), states: self.system.initial_at(start, Reach::Some) };
        let (kinds, schema) =
            (self.system.kinds[1..].to_vec(), &self.system.models[0].program.schema);
        let is_action = |kind: &Kind| matches!(kind, Kind::Event(name) if schema.find(name).is_some_and(|id| schema[id].is_action));
        if plan == Setting::Named {
            for kind in &kinds {
                let step = self.named_step(kind, &script.states)?;
                script.states = step.after.clone();
                script.turns.push(Rc::new(Turn { step, is_taken: Term::TRUE }));
            }
            return Some((script, 0));
        }
        let Setting::Lasting(Plan { repeats, period, end }) = plan else {
            (0..ROUNDS_AT_ONCE).for_each(|_| self.write_round(&mut script, 0, &kinds, &[]));
            return Some((script, 0));
        };
        let (actions, events): (Vec<_>, Vec<_>) = kinds.iter().cloned().partition(is_action);
        self.write_round(&mut script, 0, if period == 0 { &kinds } else { &events }, &[]);
        let first = script.turns.clone();
        let mut repeated = if period == 0 { kinds.clone() } else { events };
        repeated.retain(|kind| period == 0 || self.is_always_taken(kind));
        for round in 1..repeats {
            (!self.solver.time_left().is_zero()).then_some(())?;
            self.write_round(&mut script, round * period, &repeated, &first);
        }
        let last = script.turns.len();
        match period {
            0 => self.write_round(&mut script, 0, &kinds, &[]),
            _ => [(end - 1, &kinds), (end, &actions), (end + 1, &kinds)]
                .into_iter()
                .for_each(|(time, kinds)| self.write_round(&mut script, time, kinds, &[])),
        }
        Some((script, last))
    }

    /// A step at time 0 whose arrays go by the names that the program looks up, if it does.
    pub fn named_step(&mut self, kind: &Kind, before: &[State]) -> Option<Step<'m>> {
        let (program, Kind::Event(name)) = (&self.system.models[0].program, kind) else {
            return None;
        };
        let (event, terms) =
            (&program.schema[program.schema.find(name)?], &mut self.system.world.terms);
        let given = (Some(terms.int(0)), Inputs::with_names(terms, event, &roll_call(program)?));
        Some(self.system.step_given(kind, before, Reach::Some, true, given))
    }

    fn is_always_taken(&self, kind: &Kind) -> bool {
        let program = &self.system.models[0].program;
        let Kind::Event(name) = kind else { return false };
        program.schema.find(name).is_some_and(|event| {
            let declared = &program.schema[event];
            program.is_sensor(event)
                || !declared.is_action
                    && program.queries.iter().any(|it| it.events().contains(&event))
        })
    }

    /// Lets time pass, and then has each kind of step once. One that is among `earlier` is repeated.
    fn write_round(
        &mut self,
        script: &mut Script<'m>,
        time: i64,
        kinds: &[Kind],
        earlier: &[Rc<Turn<'m>>],
    ) {
        for _ in 0..if time > 0 { TIMERS_BETWEEN } else { 0 } {
            let step = self.system.wait(&script.states, time - 1);
            script.states = step.after.clone();
            script.turns.push(Rc::new(Turn { step, is_taken: Term::TRUE }));
        }
        let time = Some(self.system.world.terms.int(time));
        for kind in kinds {
            let (is_taken, inputs) = match earlier.iter().find(|turn| turn.step.kind == *kind) {
                Some(turn) => (turn.is_taken, turn.step.inputs.clone()),
                // A window that may or may not have had an event would keep no constant shape.
                None if self.is_always_taken(kind) => (Term::TRUE, Inputs::default()),
                None => (
                    self.system.world.terms.var(Role::Input, Range::full(Ty::Bool), 0),
                    Inputs::default(),
                ),
            };
            let step =
                self.system.step_given(kind, &script.states, Reach::Some, true, (time, inputs));
            for (state, after) in script.states.iter_mut().zip(&step.after) {
                *state = self.system.world.merge(is_taken, after, state);
            }
            script.turns.push(Rc::new(Turn { step, is_taken }));
        }
    }
}
