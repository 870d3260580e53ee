//! The situation in which expressions are worked out.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use wai_analysis::{Sliced, Timeline};
use wai_emit::{Emitter, Val};
use wai_ir::{Scope, Value};
use wai_program::ExprId;
use wai_schema::EventId;

use super::OneOf;
use crate::record::Record;
use crate::step::Trigger;

/// A record that counts as its event's latest, though it has not been remembered.
#[derive(Clone, Debug)]
pub(crate) struct Arrival {
    pub event: EventId,
    pub record: Rc<Record>,
    /// False if the event only may have been emitted.
    pub is_certain: Value,
}

impl Arrival {
    pub fn new(event: EventId, record: Record, is_certain: Value) -> Arrival {
        Arrival { event, record: Rc::new(record), is_certain }
    }
}

/// Which histories already have the arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remembered {
    Nowhere,
    OutsideSlices,
    Everywhere,
}

/// Working something out changes no state, so an `Env` is a step only once it is committed. What
/// it has worked out stays as it was; use a new one after the state has changed.
#[derive(Clone, Debug)]
pub(crate) struct Env {
    pub clock: Value,
    /// The clock as temporal operators see it.
    pub instant: Value,
    pub arrival: Option<Arrival>,
    /// Takes the place of `arrival` in code that several events share.
    pub one_of: Option<Rc<OneOf>>,
    pub slicing: Sliced,
    pub remembered: Remembered,
    /// The action, if the arrival is one that already stands.
    pub standing: Option<EventId>,
    /// Whether what silent sensors leave in doubt is unknown, as it is where an action is judged.
    pub minds_silence: bool,
    /// Whether the occurrence of a silent sensor is unknown too, since an event that was not heard
    /// would have had the action judged again.
    pub doubts_occurrences: bool,
    /// Whether the `age` of what has never come counts from the start of time.
    pub ages_from_start: bool,
    /// Whose steps the past operators count.
    pub timeline: Timeline,
    /// Inside `previous`, how many records back the fields are read.
    pub(super) back: usize,
    /// Each bound index with its number, and the length that it is known to be below.
    pub(super) indices: Vec<(u32, Value, Value)>,
    /// Tells one binding of `back` and `indices` from another.
    pub(super) frame: u32,
    pub(super) frames: u32,
    /// The frame in which each of `indices` was bound.
    pub(super) index_frames: Vec<u32>,
    /// The present state of each open `iterate`, by the number of its index.
    pub(super) carried: Vec<(u32, Vec<Val>)>,
    /// The last state of each `iterate` that is in `memo`.
    pub(super) last_states: FxHashMap<MemoKey, Vec<Val>>,
    pub(super) memo: FxHashMap<MemoKey, (Val, Scope)>,
}

/// An expression, the timeline of its past operators, and the frame of its indices.
pub(super) type MemoKey = (ExprId, Timeline, u32);

impl Env {
    pub fn at(clock: Value, slicing: Sliced) -> Env {
        Env {
            clock,
            instant: clock,
            arrival: None,
            one_of: None,
            remembered: Remembered::Nowhere,
            standing: None,
            minds_silence: false,
            doubts_occurrences: false,
            ages_from_start: false,
            slicing,
            timeline: Timeline::default(),
            back: 0,
            indices: Vec::new(),
            frame: 0,
            frames: 0,
            index_frames: Vec::new(),
            carried: Vec::new(),
            last_states: FxHashMap::default(),
            memo: FxHashMap::default(),
        }
    }

    /// The same situation, with nothing worked out yet.
    pub fn afresh(&self, slicing: Sliced) -> Env {
        Env {
            instant: self.instant,
            arrival: self.arrival.clone(),
            one_of: self.one_of.clone(),
            remembered: self.remembered,
            standing: self.standing,
            minds_silence: self.minds_silence,
            doubts_occurrences: self.doubts_occurrences,
            ..Env::at(self.clock, slicing)
        }
    }

    pub fn arrival_of(&self, event: EventId) -> Option<&Arrival> {
        self.arrival.as_ref().filter(|arrival| arrival.event == event)
    }

    /// False at the step of an event that only may have been emitted.
    pub fn is_certain(&self) -> Value {
        self.arrival.as_ref().map_or(Value::TRUE, |arrival| arrival.is_certain)
    }

    /// Gives an expression its value for as long as `scope` is open.
    pub fn bind(&mut self, expr: ExprId, val: Val, scope: Scope) {
        self.memo.insert((expr, Timeline::default(), 0), (val, scope));
    }

    pub fn back(&self) -> usize {
        self.back
    }

    /// Whether `index` is a bound index that runs below `len`.
    pub fn runs_below(&self, index: Value, len: Value) -> bool {
        self.indices.iter().any(|&(_, value, limit)| (value, limit) == (index, len))
    }

    pub fn with_index<T>(
        &mut self,
        number: u32,
        index: Value,
        len: Value,
        body: impl FnOnce(&mut Env) -> T,
    ) -> T {
        self.indices.push((number, index, len));
        self.index_frames.push(self.frames + 1);
        let result = self.in_new_frame(body);
        self.index_frames.pop();
        self.indices.pop();
        result
    }

    /// The outermost frame in which an expression with these free indices has its present value.
    pub(super) fn frame_of(&self, free_indices: u32) -> u32 {
        if self.back > 0 {
            return self.frame;
        }
        let innermost = self.indices.iter().rposition(|index| free_indices >> index.0 & 1 == 1);
        innermost.map_or(0, |at| self.index_frames[at])
    }

    pub(super) fn one_further_back<T>(&mut self, body: impl FnOnce(&mut Env) -> T) -> T {
        self.back += 1;
        let result = self.in_new_frame(body);
        self.back -= 1;
        result
    }

    fn in_new_frame<T>(&mut self, body: impl FnOnce(&mut Env) -> T) -> T {
        self.frames += 1;
        let outer = std::mem::replace(&mut self.frame, self.frames);
        let result = body(self);
        self.frame = outer;
        result
    }

    /// The present, as a step with no event would see it.
    pub fn at_rest(e: &mut Emitter<impl Sized>, slicing: Sliced) -> Env {
        Env::at(e.clock(), slicing)
    }

    /// A real step lies at a whole nanosecond, even when a deadline caused it.
    pub fn at_step(e: &mut Emitter<impl Sized>, trigger: &Trigger) -> Env {
        let mut env = Env::at_rest(e, None);
        if !matches!(trigger, Trigger::Deadline(_)) {
            env.instant = e.whole(env.clock);
        }
        match trigger {
            Trigger::Event(arrival) => env.arrival = Some(arrival.clone()),
            Trigger::OneOf(one_of) => env.one_of = Some(one_of.clone()),
            _ => {}
        }
        env
    }
}
