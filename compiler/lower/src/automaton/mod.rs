//! `follows` and `never`. A step is judged on the automaton's state, and moves it only on commit.

mod finite;
mod margin;
mod stack;
mod standing;

use std::collections::BTreeMap;

use wai_automata::{Channel, Letter};
use wai_emit::{Emitter, Home, Truth};
use wai_ir::report::{Detail, Part};
use wai_ir::{Value, Width};
use wai_program::{CheckId, Formula, Machine, Pattern};

use self::finite::FiniteMonitor;
use self::margin::Course;
use self::stack::StackMonitor;
use self::standing::Before;
use crate::expr::Env;
use crate::{Lowering, report, silence};

#[derive(Default)]
pub(crate) struct Automata<'p> {
    by_check: BTreeMap<CheckId, Automaton<'p>>,
}

struct Automaton<'p> {
    pattern: &'p Pattern,
    monitor: Monitor,
    /// If an action that stands is among its steps.
    before: Option<Before>,
    /// If margins are wanted of an `ere` or an `fsm`.
    course: Option<Course>,
}

#[derive(Debug)]
pub(crate) enum Monitor {
    Finite(FiniteMonitor),
    Stack(StackMonitor),
}

/// A step as one pattern sees it.
pub(crate) struct Reading<'p> {
    automaton: &'p Automaton<'p>,
    index: usize,
    channel: &'p Channel,
    /// False if the event only may have been emitted.
    is_certain: Value,
    /// For each of the channel's letters that has a filter, whether the step fits it.
    fits: BTreeMap<Letter, Truth>,
}

impl<'p> Automata<'p> {
    pub fn new(cx: &mut Lowering<'p>) -> Self {
        let mut automata = Automata::default();
        for id in cx.analysis.check_ids() {
            let check = &cx.program[id];
            let Formula::Pattern(pattern) = &check.formula else { continue };
            let item = &check.item;
            let home = Home { capacity: item.capacity, ..cx.home_of(&item.name, item.slicing) };
            let monitor = match &pattern.automaton.machine {
                Machine::Finite(finite) => {
                    Monitor::Finite(FiniteMonitor::new(cx, &home, pattern, finite))
                }
                Machine::Stack(parser) => Monitor::Stack(StackMonitor::new(cx, &home, parser)),
            };
            let before = Before::new(cx, &home, id, pattern, &monitor);
            let course = Course::new(cx, pattern);
            automata.by_check.insert(id, Automaton { pattern, monitor, before, course });
        }
        automata
    }

    /// `None` unless `env` has one of the pattern's steps.
    fn reading(&'p self, cx: &mut Lowering<'p>, env: &mut Env, id: CheckId) -> Option<Reading<'p>> {
        let automaton = self.by_check.get(&id)?;
        let pattern = automaton.pattern;
        let arrival =
            env.arrival.as_ref().filter(|_| cx.program[id].item.slicing == env.slicing)?;
        let index = pattern.events.iter().position(|&event| event == arrival.event)?;
        let (channel, is_certain) = (&pattern.automaton.channels[index], arrival.is_certain);
        env.timeline = cx.analysis.timeline(&cx.program[id].item);
        let filtered = channel.groups.iter().flatten();
        let fits = filtered.map(|&letter| (letter, env.truth(cx, pattern.letters[letter])));
        Some(Reading { automaton, index, channel, is_certain, fits: fits.collect() })
    }

    /// Whether the pattern allows the step of `env`, which changes nothing.
    pub fn verdict(&'p self, cx: &mut Lowering<'p>, env: &mut Env, id: CheckId) -> Truth {
        let Some(reading) = self.reading(cx, env, id) else { return Truth::TRUE };
        let Automaton { pattern, before, .. } = reading.automaton;
        let is_silent =
            silence::is_any_silent(cx, env, &cx.analysis.silence.position(&cx.program[id]));
        // Events that were not heard may have left it in any state.
        let may_violate = match &pattern.automaton.machine {
            Machine::Finite(finite) if is_silent != Value::FALSE => {
                reading.may_violate_anywhere(cx, finite)
            }
            _ => Value::TRUE,
        };
        let is_doubted = cx.b.and(is_silent, may_violate);
        let truth = match before.as_ref().filter(|_| env.standing.is_some()) {
            Some(before) => before.verdict(cx, pattern, reading),
            None => reading.verdict(cx),
        };
        Truth { yes: cx.b.and_not(truth.yes, is_doubted), ..truth }
    }

    /// Works out the filters of the patterns that have this step, and changes nothing yet.
    pub fn readings(&'p self, cx: &mut Lowering<'p>, env: &mut Env) -> Vec<Reading<'p>> {
        self.by_check.keys().filter_map(|&id| self.reading(cx, env, id)).collect()
    }

    /// If the check is a pattern that fails, says where it stands as a part of the next verdict.
    pub fn report_position(&self, cx: &mut Lowering<'p>, env: &Env, id: CheckId, holds: Value) {
        let Some(Automaton { monitor, .. }) = self.by_check.get(&id) else { return };
        if cx.detail < Detail::Causes || cx.program[id].item.slicing != env.slicing {
            return;
        }
        let fails = cx.b.not(holds);
        cx.when(fails, |cx| {
            let words = match monitor {
                Monitor::Finite(monitor) => monitor.position(cx),
                Monitor::Stack(monitor) => vec![monitor.position(cx)],
            };
            let fields = (0..).step_by(8).zip(words).map(|(at, word)| (at, Width::I64, word));
            report::part(cx, Part::Position(id), fields.collect(), None);
        });
    }
}

impl<'p> Reading<'p> {
    fn verdict(&self, e: &mut Emitter<impl Sized>) -> Truth {
        match &self.automaton.monitor {
            Monitor::Finite(monitor) => monitor.verdict(e, self),
            Monitor::Stack(monitor) => monitor.verdict(e, self).0,
        }
    }
}

pub fn take_steps<'p>(cx: &mut Lowering<'p>, readings: Vec<Reading<'p>>) {
    for reading in &readings {
        let take_step = |cx: &mut Lowering<'p>| match &reading.automaton.monitor {
            Monitor::Finite(monitor) => monitor.take_step(cx, reading),
            Monitor::Stack(monitor) => monitor.take_step(cx, reading),
        };
        match &reading.automaton.before {
            Some(before) => before.note_move(cx, reading, take_step),
            None => take_step(cx),
        }
    }
}
