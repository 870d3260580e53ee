//! `follows` and `never`. A step is judged on the automaton's state, and moves it only on commit.

mod finite;
mod margin;
mod stack;
mod standing;
mod table;

use std::collections::BTreeMap;
use std::rc::Rc;

use wai_automata::{Channel, Letter};
use wai_ir::report::{Detail, Part};
use wai_ir::{Value, Width};
use wai_program::{CheckId, Formula, Machine, Pattern};

use self::finite::FiniteMonitor;
pub(crate) use self::margin::Course;
use self::stack::StackMonitor;
use self::standing::Before;
use crate::Lowering;
use crate::expr::{Env, Truth};
use crate::state::Home;

pub(crate) type Automata<'p> = BTreeMap<CheckId, (&'p Pattern, Rc<Monitor>, Option<Rc<Before>>)>;

#[derive(Debug)]
pub(crate) enum Monitor {
    Finite(FiniteMonitor),
    Stack(StackMonitor),
}

/// A step as one pattern sees it.
pub(crate) struct Reading<'p> {
    monitor: Rc<Monitor>,
    /// If an action that stands is among its steps.
    before: Option<Rc<Before>>,
    index: usize,
    channel: &'p Channel,
    /// False if the event only may have been emitted.
    is_certain: Value,
    /// For each of the channel's letters that has a filter, whether the step fits it.
    fits: BTreeMap<Letter, Truth>,
}

impl<'p> Lowering<'p> {
    pub fn allocate_automata(&mut self) {
        for id in self.check_ids() {
            let check = &self.program[id];
            let Formula::Pattern(pattern) = &check.formula else { continue };
            let item = &check.item;
            let home = Home { capacity: item.capacity, ..Home::new(&item.name, item.slicing) };
            let monitor = match &pattern.automaton.machine {
                Machine::Finite(finite) => {
                    Monitor::Finite(self.finite_monitor(&home, pattern, finite))
                }
                Machine::Stack(parser) => Monitor::Stack(self.stack_monitor(&home, parser)),
            };
            let before = self.allocate_before(&home, id, pattern, &monitor);
            self.automata.insert(id, (pattern, Rc::new(monitor), before.map(Rc::new)));
        }
    }

    /// `None` unless `env` has one of the pattern's steps.
    fn reading(&mut self, env: &mut Env, id: CheckId) -> Option<Reading<'p>> {
        let (pattern, monitor, before) = self.automata.get(&id)?.clone();
        let arrival = env.arrival.as_ref().filter(|_| self.program[id].item.slicing == env.unit)?;
        let index = pattern.events.iter().position(|&event| event == arrival.event)?;
        let (channel, is_certain) = (&pattern.automaton.channels[index], arrival.is_certain);
        env.timeline = self.plan.timeline(&self.program[id].item);
        let filtered = channel.groups.iter().flatten();
        let fits = filtered.map(|&letter| (letter, self.truth(env, pattern.letters[letter])));
        Some(Reading { monitor, before, index, channel, is_certain, fits: fits.collect() })
    }

    /// Whether the pattern allows the step of `env`, which changes nothing.
    pub fn pattern_verdict(&mut self, env: &mut Env, id: CheckId) -> Truth {
        let Some(reading) = self.reading(env, id) else { return Truth::TRUE };
        let pattern = self.automata[&id].0;
        let is_silent = self.is_any_silent(env, &self.silence.position(&self.program[id]));
        // Events that were not heard may have left it in any state.
        let may_violate = match &pattern.automaton.machine {
            Machine::Finite(finite) if is_silent != Value::FALSE => {
                self.may_violate_anywhere(finite, &reading)
            }
            _ => Value::TRUE,
        };
        let is_doubted = self.b.and(is_silent, may_violate);
        let truth = match reading.before.clone().filter(|_| env.standing.is_some()) {
            Some(before) => self.standing_verdict(&before, pattern, reading),
            None => self.step_verdict(&reading),
        };
        Truth { yes: self.b.and_not(truth.yes, is_doubted), ..truth }
    }

    fn step_verdict(&mut self, reading: &Reading) -> Truth {
        match &*reading.monitor {
            Monitor::Finite(monitor) => self.finite_verdict(monitor, reading),
            Monitor::Stack(monitor) => self.stack_verdict(monitor, reading).0,
        }
    }

    /// Works out the filters of the patterns that have this step, and changes nothing yet.
    pub fn readings(&mut self, env: &mut Env) -> Vec<Reading<'p>> {
        let ids: Vec<_> = self.automata.keys().copied().collect();
        ids.into_iter().filter_map(|id| self.reading(env, id)).collect()
    }

    pub fn move_automata(&mut self, readings: Vec<Reading<'p>>) {
        for reading in &readings {
            let take_step = |this: &mut Self| match &*reading.monitor {
                Monitor::Finite(monitor) => this.move_finite(monitor, reading),
                Monitor::Stack(monitor) => this.move_stack(monitor, reading),
            };
            match &reading.before {
                Some(before) => self.note_move(before, reading, take_step),
                None => take_step(self),
            }
        }
    }

    /// If the check is a pattern that fails, says where it stands as a part of the next verdict.
    pub fn report_position(&mut self, env: &Env, id: CheckId, holds: Value) {
        let Some((_, monitor, _)) = self.automata.get(&id).cloned() else { return };
        if self.detail < Detail::Causes || self.program[id].item.slicing != env.unit {
            return;
        }
        let fails = self.b.not(holds);
        self.when(fails, |this| {
            let words = match &*monitor {
                Monitor::Finite(monitor) => this.finite_position(monitor),
                Monitor::Stack(monitor) => vec![this.stack_position(monitor)],
            };
            let fields = (0..).step_by(8).zip(words).map(|(at, word)| (at, Width::I64, word));
            this.report_part(Part::Position(id), fields.collect(), None);
        });
    }
}
