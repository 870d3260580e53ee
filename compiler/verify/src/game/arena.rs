//! The positions and the moves of the game, as formulas of the gate's own steps.
//!
//! The world sends events, lets time pass, and asks for an action whenever it likes. After each
//! event the controller has a *turn* for each action, which it may pass up, and at a deadline as
//! many as `burst` says.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use wai_ir::{Binary, Port, Probe, Ty};
use wai_program::{CheckId, Program};
use wai_schema::{EventId, MAX_TIME};

use super::Stop;
use super::fields::Fields;
use super::logic::{Binding, Id, Logic, Sort, Substitution, Sum, Value};
use super::obligations::Obligations;
use super::point::Point;
use super::reals::Reals;
use crate::exec::{Reach, State};
use crate::input::Inputs;
use crate::model::Model;
use crate::questions::proposal::{Form, Proposal};
use crate::system::{Kind, Step, System};
use crate::term::{Range, Role, Term, Terms};

pub(super) const NOT_FOLLOWED: Stop = Stop::Outside(
    "they use open arrays, windows, slices, patterns, `repair` or arithmetic that is not linear",
);

#[derive(Clone)]
pub(super) enum Deed {
    Send(Fields),
    /// Time passes, up to the next timer or deadline at most.
    Wait,
    /// One of the gate's timers fires.
    Fire,
    Pass,
}

#[derive(Clone)]
pub(super) struct Move {
    pub deed: Deed,
    /// What the player chooses.
    pub inputs: Vec<Id>,
    pub is_allowed: Id,
    /// The position after it.
    pub next: Binding,
}

/// A moment at which the controller has to make one of some moves.
pub(super) struct Duty {
    /// The action that the world asks for, unless this is the controller's turn.
    pub asked: Option<EventId>,
    pub arises: Id,
    pub options: Vec<usize>,
}

pub(super) struct Arena {
    pub logic: Logic,
    pub terms: Terms,
    pub start: Point,
    /// The variables that stand for the gate's cells.
    pub cells: Vec<Id>,
    /// For each property, the variables that say which of its obligations are open. All start as false.
    pub flags: Vec<Vec<Id>>,
    /// The variable of each of the program's `var`s that matters.
    pub vars: Vec<(wai_program::VarId, Id)>,
    /// True of every position.
    pub given: Id,
    /// That all which the hard checks read is known.
    pub is_known: Id,
    pub is_lost: Id,
    /// Whether the last move violated an obligation. Otherwise a loss is a missed deadline.
    pub has_failed: Id,
    pub now: Sum,
    pub turns: Id,
    pub world: Vec<Move>,
    pub controller: Vec<Move>,
    pub duties: Vec<Duty>,
    /// Whether the world has only moves that it really has.
    pub is_exact: bool,
    pub has_deadlines: bool,
}

struct Builder<'m> {
    system: System<'m>,
    reals: Reals,
    anywhere: Vec<State>,
    /// The earliest time at which an event can come.
    now: Term,
    /// Whether the deadlines of the instant before it have begun, and nothing has come since.
    is_between: Term,
    obligations: Vec<(CheckId, Obligations)>,
    /// Whether the last step violated an obligation.
    has_failed: Id,
    turns: Id,
    /// For each move that is a step of the gate, the cells after it.
    afters: Vec<State>,
}

impl Arena {
    /// `owed` are the properties whose obligations count.
    pub fn new(models: &[Model; 1], owed: &[CheckId], burst: i64) -> Result<Arena, Stop> {
        let program = &models[0].program;
        let mut builder = Builder::new(System::new(models), owed)?;
        let (actions, events): (Vec<_>, Vec<_>) = (builder.system.kinds.iter())
            .filter_map(
                |kind| if let Kind::Event(name) = kind { program.schema.find(name) } else { None },
            )
            .partition(|&id| program.schema[id].is_action);
        let mut world: Vec<_> = events.into_iter().map(|it| builder.send(program, it).0).collect();
        world.extend(builder.time_passes());
        let turns = [actions.len() as i64, actions.len() as i64 * burst];
        world.iter_mut().for_each(|it| builder.hand_over(it, turns));

        let (mut controller, mut duties, mut contexts) = (Vec::new(), Vec::new(), Vec::new());
        let is_idle = builder.reals.logic.at_most_zero(&builder.turns.into());
        for &action in &actions {
            let (proposal, context, is_timely) = builder.propose(program, action)?;
            // Such an action can only be let through or held back, so no one has to ask for it.
            if !program.schema[action].fields.is_empty()
                || program.behaviour(action).fallback.is_some()
            {
                let arises = builder.reals.logic.all([is_idle, is_timely]);
                duties.push(Duty { asked: Some(action), arises, options: vec![controller.len()] });
            }
            controller.push(proposal);
            contexts.push(context);
        }
        let cells = builder.follow_cells(world.iter_mut().chain(&mut controller).collect())?;
        let next = [(builder.turns, Value::Number(0.into()))].into_iter().collect();
        controller.push(Move { deed: Deed::Pass, inputs: Vec::new(), is_allowed: Id::TRUE, next });
        let arises = builder.reals.logic.not(is_idle);
        duties.push(Duty { asked: None, arises, options: (0..controller.len()).rev().collect() });

        let (start, vars) = (builder.start(), builder.vars());
        let (terms, reals) = (&builder.system.world.terms, &mut builder.reals);
        let now = reals.sum(terms, builder.now);
        let mut failures = vec![builder.has_failed];
        for (is_open, end) in builder.obligations.iter().flat_map(|it| &it.1.deadlines) {
            let is_due = reals.logic.at_most(end, &now);
            failures.push(reals.logic.all([*is_open, is_due, is_idle]));
        }
        let has_deadlines = failures.len() > 1;
        let (is_known, fails) = (reals.logic.all(contexts), reals.logic.any(failures));
        let is_lost = reals.logic.all([is_known, fails]);
        let (own_turns, none) = (Sum::from(builder.turns), Sum::from(0));
        let given = [(&none, &now), (&none, &own_turns), (&own_turns, &turns[1].into())];
        let given = given.map(|(low, high)| reals.logic.at_most(low, high));
        let given = reals.logic.all(given);

        let loose_in = |roots: Vec<Id>| {
            Vec::from_iter(reals.logic.cone(roots).intersection(&reals.loose).copied())
        };
        let roots = |it: &Move| {
            it.next.values().flat_map(Value::roots).chain([it.is_allowed]).collect::<Vec<_>>()
        };
        let own = controller.iter().flat_map(roots).chain(duties.iter().map(|it| it.arises));
        if !loose_in(own.chain([is_lost]).collect()).is_empty() {
            return Err(NOT_FOLLOWED);
        }
        // What an event's step works out and is not followed, the world may choose.
        let mut is_exact = true;
        for each in &mut world {
            let mut loose = loose_in(roots(each));
            loose.sort_unstable();
            is_exact &= loose.is_empty();
            each.inputs.extend(loose);
        }
        let flags = builder.obligations.iter().map(|(_, owed)| {
            let mut own = Vec::from_iter(owed.next.keys().copied());
            own.retain(|&it| reals.logic.sort(it) == Sort::Bool);
            own.sort_unstable();
            own
        });
        let flags = flags.collect();
        let (logic, terms, turns) =
            (builder.reals.logic, builder.system.world.terms, builder.turns);
        Ok(Arena {
            logic,
            terms,
            start,
            cells,
            flags,
            vars,
            given,
            is_known,
            is_lost,
            has_failed: builder.has_failed,
            now,
            turns,
            world,
            controller,
            duties,
            is_exact,
            has_deadlines,
        })
    }
}

impl<'m> Builder<'m> {
    fn new(mut system: System<'m>, owed: &[CheckId]) -> Result<Builder<'m>, Stop> {
        if system.world.terms.constant(system.start).is_none() {
            return Err(Stop::Outside("they read `now`"));
        }
        let (program, mut anywhere, mut reals) =
            (&system.models[0].program, system.arbitrary(), Reals::new());
        let terms = &mut system.world.terms;
        let now = terms.var(Role::State, Range::Int(0, MAX_TIME / 2), 0);
        let is_between = terms.var(Role::State, Range::full(Ty::Bool), 0);
        [now, is_between].into_iter().for_each(|term| _ = reals.declare(terms, term));
        let (even, before) =
            (terms.binary(Binary::Add, now, now), terms.with(Binary::Add, now, -1));
        let odd = terms.binary(Binary::Add, before, before);
        let odd = terms.with(Binary::Add, odd, 1);
        Rc::make_mut(&mut anywhere[0].cells)[Port::Clock.cell().0 as usize] =
            terms.select(is_between, odd, even);
        if owed.iter().any(|&id| program[id].item.slicing.is_some()) {
            return Err(NOT_FOLLOWED);
        }
        let obligations = owed.iter().map(|&id| {
            Ok((
                id,
                Obligations::of(&mut reals.logic, &program.exprs, program[id].formula.roots()[0])?,
            ))
        });
        let obligations = obligations.collect::<Result<_, _>>()?;
        let (has_failed, turns) = (reals.logic.var(Sort::Bool), reals.logic.var(Sort::Int));
        let afters = Vec::new();
        Ok(Builder {
            system,
            reals,
            anywhere,
            now,
            is_between,
            obligations,
            has_failed,
            turns,
            afters,
        })
    }

    fn truth(&mut self, term: Term) -> Id {
        self.reals.truth(&self.system.world.terms, term)
    }

    fn sum(&mut self, term: Term) -> Sum {
        self.reals.sum(&self.system.world.terms, term)
    }

    fn step(&mut self, kind: &Kind, time: Term, inputs: Inputs) -> Step<'m> {
        self.system.step_given(kind, &self.anywhere, Reach::Every, false, (Some(time), inputs))
    }

    /// A step as a move, so far without what it does to the gate's cells.
    fn as_move(&mut self, deed: Deed, step: &Step<'m>) -> Move {
        let (time, mut next, mut failures) = (self.sum(step.time), Binding::default(), Vec::new());
        for (probe, seen) in step.seen[0].probes() {
            let owed = self.obligations.iter().position(|it| *probe == Probe::Operands(it.0));
            let Some(at) = owed else { continue };
            let operands: Vec<_> = seen.fields.iter().map(|field| self.truth(field.1)).collect();
            let when = (self.truth(seen.guard), &time);
            failures.push(self.obligations[at].1.advance(
                &mut self.reals.logic,
                &mut next,
                when,
                &operands,
            ));
        }
        let is_timer = step.kind == Kind::Timer;
        next.extend([
            (self.has_failed, Value::Truth(self.reals.logic.any(failures))),
            (self.sum(self.now).parts[0].0, Value::Number(time.plus(&i64::from(is_timer).into()))),
            (
                self.truth(self.is_between),
                Value::Truth(if is_timer { Id::TRUE } else { Id::FALSE }),
            ),
        ]);
        self.afters.push(step.after[0].clone());
        Move { deed, inputs: Vec::new(), is_allowed: self.truth(step.legal), next }
    }

    fn send(&mut self, program: &Program, event: EventId) -> (Move, Step<'m>) {
        let fields = Fields::new(program, event, &mut self.system.world.terms, &mut self.reals);
        let step = self.step(
            &Kind::Event(program.schema[event].name.clone()),
            self.now,
            fields.inputs.clone(),
        );
        let (inputs, mut conditions) = (fields.vars(), fields.within_domains.clone());
        let plain = self.as_move(Deed::Send(fields), &step);
        conditions.push(plain.is_allowed);
        (Move { inputs, is_allowed: self.reals.logic.all(conditions), ..plain }, step)
    }

    /// The move, that its context is known, and that no timer has to fire first.
    fn propose(&mut self, program: &Program, action: EventId) -> Result<(Move, Id, Id), Stop> {
        let (mut proposal, step) = self.send(program, action);
        let (mut known, mut demands) = (Vec::new(), Vec::new());
        for form in [Form::Proposed, Form::Rewritten] {
            let terms = &mut self.system.world.terms;
            if let Some(it) = Proposal::in_form(terms, program, &step, (action, form)) {
                known.push(it.context);
                demands.extend(it.hard.iter().map(|check| check.holds).chain(it.valid));
            }
        }
        if known.is_empty() {
            return Err(NOT_FOLLOWED);
        }
        let [context, is_permitted] = [known, demands].map(|all| {
            let all = self.system.world.terms.all(all);
            self.truth(all)
        });
        let is_timely = self.may_wait_until(self.now);
        let is_timely = self.truth(is_timely.legal);
        let logic = &mut self.reals.logic;
        let plain = proposal.inputs.iter().map(|&var| (var, Point::default().constant(logic, var)));
        let context = Substitution::from(plain.collect::<Binding>()).truth(logic, context);
        let obeys = logic.implies(context, is_permitted);
        proposal.is_allowed = logic.all([proposal.is_allowed, obeys]);
        let (turns, none) = (Sum::from(self.turns), Sum::from(0));
        let is_asked = logic.at_most(&turns, &none);
        proposal.next.insert(
            self.turns,
            Value::Number(logic.choice(is_asked, &none, &turns.minus(&1.into()))),
        );
        Ok((proposal, context, is_timely))
    }

    /// A record that only tells the time, which is legal if no timer lies before it.
    fn may_wait_until(&mut self, time: Term) -> Step<'m> {
        self.step(&Kind::Event(String::new()), time, Inputs::default())
    }

    fn time_passes(&mut self) -> [Move; 2] {
        let terms = &mut self.system.world.terms;
        let until = terms.var(Role::Input, Range::Int(0, MAX_TIME / 2), 0);
        let (chosen, before) =
            (self.reals.declare(terms, until), terms.with(Binary::Add, self.now, -1));
        let instant = terms.select(self.is_between, before, self.now);
        let next_instant = terms.with(Binary::Add, instant, 1);
        let step = self.may_wait_until(until);
        let (mut wait, now) = (self.as_move(Deed::Wait, &step), self.sum(self.now));
        let logic = &mut self.reals.logic;
        let mut conditions = vec![wait.is_allowed, logic.less(&now, &chosen.into())];
        for (is_open, end) in self.obligations.iter().flat_map(|it| &it.1.deadlines) {
            let (is_ahead, stops) = (logic.less(&now, end), logic.at_most(&chosen.into(), end));
            let binds = logic.all([*is_open, is_ahead]);
            conditions.push(logic.implies(binds, stops));
        }
        (wait.inputs, wait.is_allowed) = (vec![chosen], logic.all(conditions));

        let step = self.step(&Kind::Timer, instant, Inputs::default());
        let mut fire = self.as_move(Deed::Fire, &step);
        let is_quiet = self.may_wait_until(next_instant).legal;
        let is_quiet = self.truth(is_quiet);
        fire.is_allowed = self.reals.logic.and_not(fire.is_allowed, is_quiet);
        [wait, fire]
    }

    /// Lets the world make the move only while the controller has no turn, and gives it its turns.
    fn hand_over(&mut self, it: &mut Move, [after_event, at_deadline]: [i64; 2]) {
        let now = self.sum(self.now);
        let (logic, mut after) = (&mut self.reals.logic, Substitution::from(it.next.clone()));
        let deadlines =
            self.obligations.iter().flat_map(|it| &it.1.deadlines).map(|(is_open, end)| {
                let is_due = logic.at_most(end, &now);
                logic.all([*is_open, is_due])
            });
        let deadlines: Vec<_> = deadlines.collect();
        let is_due = logic.any(deadlines);
        let is_due = after.truth(logic, is_due);
        let usual = if matches!(it.deed, Deed::Wait) { 0 } else { after_event };
        it.next.insert(
            self.turns,
            Value::Number(logic.choice(is_due, &at_deadline.into(), &usual.into())),
        );
        let is_idle = logic.at_most_zero(&self.turns.into());
        it.is_allowed = logic.all([is_idle, it.is_allowed]);
    }

    fn places(&self) -> FxHashMap<Term, usize> {
        self.anywhere[0].cells.iter().copied().zip(0..).collect()
    }

    /// Adds to the moves what they do to each cell that the game depends on, and lists those.
    fn follow_cells(&mut self, mut moves: Vec<&mut Move>) -> Result<Vec<Id>, Stop> {
        let (places, terms, mut cells) = (self.places(), &self.system.world.terms, Vec::new());
        for done in 0.. {
            let Some(&cell) = self.reals.state.get(done) else { break };
            let old = self.reals.of(terms, cell);
            let value = old.value.roots()[0];
            cells.push(value);
            cells.extend((old.is_nan != Id::FALSE).then_some(old.is_nan));
            for (each, after) in moves.iter_mut().zip(&self.afters) {
                let new = self.reals.of(terms, after.cells[places[&cell]]);
                if matches!(&new.value, Value::Number(sum) if self.reals.may_be_infinite(sum)) {
                    return Err(NOT_FOLLOWED);
                }
                each.next.insert(value, new.value);
                each.next.extend(
                    (old.is_nan != Id::FALSE).then_some((old.is_nan, Value::Truth(new.is_nan))),
                );
            }
        }
        Ok(cells)
    }

    fn start(&mut self) -> Point {
        let (places, initial) = (self.places(), self.system.initial(Reach::Every));
        let (terms, mut values) = (&self.system.world.terms, Vec::new());
        for cell in self.reals.state.clone() {
            let [var, first] =
                [cell, initial[0].cells[places[&cell]]].map(|it| self.reals.of(terms, it));
            let mut zero = Point::default();
            values.push((var.value.roots()[0], zero.value(&self.reals.logic, &first.value)));
            if var.is_nan != Id::FALSE {
                values
                    .push((var.is_nan, zero.value(&self.reals.logic, &Value::Truth(first.is_nan))));
            }
        }
        values.into_iter().collect()
    }

    fn vars(&mut self) -> Vec<(wai_program::VarId, Id)> {
        let seen = self.system.at_rest(&self.anywhere);
        let each = seen[0].probes().filter_map(|(probe, it)| match *probe {
            Probe::Var(id) if self.reals.state.contains(&it.value(1)) => {
                Some((id, self.reals.of(&self.system.world.terms, it.value(1)).value.roots()[0]))
            }
            _ => None,
        });
        each.collect()
    }
}
