//! Which events have come, and when. The gate reports only the steps at which something is wrong;
//! this tells whether others lay between them, and why an input is unknown.

use std::iter::Peekable;

use wai_gate::Verdict;
use wai_program::{Program, Steps};
use wai_schema::EventId;

/// The events and actions at which an item is judged.
pub fn step_events(steps: &Steps) -> impl Iterator<Item = EventId> {
    let proposals = steps.proposals.iter().filter(|action| !steps.events.contains(action));
    steps.events.iter().chain(proposals).copied()
}

/// Why an event has no known fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    NeverCame,
    /// In nanoseconds.
    Stale {
        age: i64,
        bound: i64,
    },
    /// It still comes, but perhaps only with other keys than those of the finding.
    MaybeForKey {
        bound: i64,
    },
}

#[derive(Clone, Copy, Debug, Default)]
struct Arrival {
    count: u64,
    latest: i64,
}

#[derive(Debug)]
pub(crate) struct Arrivals {
    /// One for each event.
    events: Vec<Arrival>,
    /// How many declared events the trace has had so far.
    steps: u64,
    /// The trace's first stamp.
    pub start: Option<i64>,
    /// The trace's latest stamp.
    pub now: i64,
}

/// A record's time, and its event unless it only tells the time.
pub(crate) type Stamp = (i64, Option<EventId>);

impl Arrivals {
    pub fn new(program: &Program) -> Arrivals {
        Arrivals {
            events: vec![Arrival::default(); program.schema.events.len()],
            steps: 0,
            start: None,
            now: 0,
        }
    }

    /// Takes in the records that the gate had read when it gave `verdict`.
    #[inline(never)]
    pub fn catch_up(
        &mut self,
        stamps: &mut Peekable<impl Iterator<Item = Stamp>>,
        verdict: &Verdict<'_>,
    ) {
        while verdict.step.is_none_or(|step| self.steps <= step)
            && let Some(stamp) = stamps.next_if(|(time, _)| *time <= verdict.time)
        {
            self.read(stamp);
        }
    }

    #[inline]
    pub fn read(&mut self, (time, event): Stamp) {
        self.now = time;
        if let Some(event) = event {
            self.steps += 1;
            self.add(event, time);
        }
    }

    #[inline]
    pub fn add(&mut self, event: EventId, time: i64) {
        let arrival = &mut self.events[event.0 as usize];
        *arrival = Arrival { count: arrival.count + 1, latest: time };
    }

    /// How many of these steps have come, with the ticks up to `time`.
    pub fn count(&self, steps: &Steps, time: i64) -> u64 {
        let events = step_events(steps).map(|event| self.events[event.0 as usize].count);
        let ticks = steps.periods.iter().map(|period| (self.elapsed(time) / period) as u64);
        events.chain(ticks).sum()
    }

    /// Whether the verdict was given at a step, and not at a deadline between two steps.
    pub fn is_step(&self, steps: &Steps, verdict: &Verdict<'_>) -> bool {
        verdict.step.is_some()
            || steps.periods.iter().any(|period| self.elapsed(verdict.time) % period == 0)
            || verdict.parts.opened().is_some()
    }

    fn elapsed(&self, time: i64) -> i64 {
        time.saturating_sub(self.start.unwrap_or(time)).max(0)
    }

    pub fn absence(
        &self,
        program: &Program,
        event: EventId,
        verdict: &Verdict<'_>,
    ) -> Option<Absence> {
        let Arrival { count, latest } = self.events[event.0 as usize];
        if count == 0 {
            return Some(Absence::NeverCame);
        }
        let bound = program.behaviour(event).stale.filter(|_| !program.schema[event].is_action)?;
        let age = verdict.time - latest;
        (age > bound || (age == bound && verdict.step.is_none()))
            .then_some(Absence::Stale { age, bound })
    }
}
