//! The functions that a host calls.

use wai_emit::{Emitter, NEVER};
use wai_ir::report::Fault;
use wai_ir::{
    Address, Binary, Entry, FunctionId, Memory, Output, Place, Port, Stmt, Ty, Value, Width,
};
use wai_schema::{CLOCK_KIND, EventId, HEADER_BYTES, KIND_OFFSET, SIZE_OFFSET, TIME_OFFSET};

use crate::expr::Arrival;
use crate::live::{Payload, order};
use crate::record::leaf::Record;
use crate::time::pass;
use crate::{Lowering, live, model, probe};

const MANY_ITEMS: usize = 500;

/// The record that the loop over a batch has reached.
#[derive(Clone, Copy)]
struct Cursor {
    position: Place,
    record: Address,
    /// Bytes from the record to the end of the batch.
    room: Value,
    catch_up: FunctionId,
}

/// Which code for an event stands outside the loop over a batch, in a function that takes the
/// record's place and size.
#[derive(Clone, Copy)]
enum Apart {
    Nothing,
    /// The step for unknown values, so that it takes no registers from the one for known values.
    General(FunctionId),
    /// All of it, since the time to allocate registers grows faster than a function does.
    Whole(FunctionId),
}

pub fn is_large(cx: &Lowering<'_>) -> bool {
    cx.program.checks.len() + cx.program.rules.len() > MANY_ITEMS
}

/// Those that a prover calls beside the entries.
pub(crate) struct Functions {
    /// Lets time pass.
    pub catch_up: FunctionId,
    /// Reports on the state between steps. It is empty unless there are probes.
    pub at_rest: FunctionId,
}

pub fn define_functions(cx: &mut Lowering<'_>) -> Functions {
    let at_rest = cx.b.declare("at_rest".into(), &[], None);
    cx.function(at_rest, |cx, _| {
        cx.host.conditions.into_iter().for_each(|_| probe::probe_state(cx))
    });
    cx.parts.futures.define(cx);
    cx.parts.emitted.define(cx);
    cx.parts.actions.define(cx);
    cx.parts.shared_steps.define(cx);
    let catch_up = pass::define_catch_up(cx);
    let apart: Vec<_> = cx.program.schema.ids().map(|event| define_apart(cx, event)).collect();
    cx.function(Entry::Feed.function(), |cx, params| feed(cx, params[0], catch_up, &apart));
    cx.function(Entry::Advance.function(), |cx, _| {
        let args = [cx.get(Port::Time.cell()), cx.b.int(1)];
        let fault = cx.b.call(catch_up, &args);
        cx.b.push(Stmt::Return(fault));
    });
    cx.function(Entry::Finish.function(), |cx, params| {
        model::answer_if_asked(cx, params[0]);
        finish(cx, catch_up);
        // Only what an entry calls is kept.
        if cx.host.conditions.is_some() {
            cx.b.call(at_rest, &[]);
        }
        cx.leave(0);
    });
    Functions { catch_up, at_rest }
}

fn define_apart(cx: &mut Lowering<'_>, event: EventId) -> Apart {
    let declared = &cx.program.schema[event];
    let is_whole = is_large(cx) && cx.program.schema.events.len() > 1;
    if !is_whole && (declared.is_action || cx.parts.past.plain_timelines(cx, event).is_empty()) {
        return Apart::Nothing;
    }
    let function = cx.b.declare(format!("step_{}", declared.name), &[Ty::Int, Ty::Int], None);
    cx.function(function, |cx, params| {
        let start = Address { memory: Memory::Input, base: params[0], offset: 0 };
        let record = Record::load(cx, event, start, params[1]);
        take(cx, Arrival::new(event, record, Value::TRUE), start);
    });
    if is_whole { Apart::Whole(function) } else { Apart::General(function) }
}

fn take(cx: &mut Lowering<'_>, arrival: Arrival, record: Address) {
    if cx.program.schema[arrival.event].is_action {
        let is_tightening = order::handling(cx, true).is_tightening;
        cx.rarely_or_else(
            is_tightening,
            |cx| cx.parts.actions.follow_tightening(cx, &arrival),
            |cx| cx.parts.actions.propose(cx, &arrival, Some(record.base)),
        );
    } else {
        cx.parts.shared_steps.step(cx, arrival);
    }
}

fn feed(cx: &mut Lowering<'_>, bytes: Value, catch_up: FunctionId, apart: &[Apart]) {
    let zero = cx.b.int(0);
    let position = cx.b.local(zero);
    cx.repeat(|cx| {
        let record = Address { memory: Memory::Input, base: cx.b.read(position), offset: 0 };
        let cursor = Cursor { position, record, room: cx.b.subtract(bytes, record.base), catch_up };
        let is_over = cx.b.with(Binary::Less, cursor.room, HEADER_BYTES.into());
        cx.stop_if(is_over);
        let kind = cx.b.load(record.plus(KIND_OFFSET), Width::U32);
        let mut cases: Vec<_> = cx
            .program
            .schema
            .ids()
            .map(|event| cx.block(|cx| cursor.handle(cx, event, apart[event.0 as usize])))
            .collect();
        cases.push(cx.block(|cx| {
            let (is_foreign, size) = (
                cx.b.with(Binary::NotEqual, kind, CLOCK_KIND.into()),
                cx.b.int(HEADER_BYTES.into()),
            );
            cursor.refuse_record(cx, is_foreign);
            cursor.reach_time(cx);
            cx.parts.actions.probe_outputs(cx, &[Output::Fallback, Output::InForce]);
            live::obey(cx, Payload { order: record, room: cursor.room });
            cx.update(position, Binary::Add, size);
        }));
        cx.b.push(Stmt::Switch(kind, cases));
    });
    cx.leave(0);
}

fn finish<'p>(cx: &mut Lowering<'p>, catch_up: FunctionId) {
    let clock = cx.clock();
    let has_started = cx.b.with(Binary::NotEqual, clock, NEVER);
    let fire_last = |cx: &mut Lowering<'p>| {
        let args = [cx.b.with(Binary::ShiftRightSigned, clock, 1), cx.b.int(1)];
        cx.b.call(catch_up, &args);
    };
    cx.either(has_started, fire_last, |cx| cx.set_int(Port::Clock.cell(), 0));
    cx.set_int(cx.between_events, -1);
    cx.parts.futures.report_pending(cx, None);
    cx.parts.slices.report_pending(cx);
    cx.parts.queries.report_pending(cx);
    cx.parts.checks.report_never_checked(cx);
    cx.set_int(cx.between_events, 0);
}

impl Cursor {
    fn handle<'p>(self, cx: &mut Lowering<'p>, event: EventId, apart: Apart) {
        let declared = &cx.program.schema[event];
        let fixed = cx.b.int(declared.blank.len() as i64);
        let size = if declared.has_tail {
            cx.b.load(self.record.plus(SIZE_OFFSET), Width::U32)
        } else {
            fixed
        };
        if declared.blank.len() > HEADER_BYTES as usize {
            let fits = cx.is_between(fixed, size, self.room);
            let is_cut = cx.b.not(fits);
            self.refuse_record(cx, is_cut);
        }
        self.reach_time(cx);
        cx.parts.actions.probe_outputs(cx, &[Output::FirstFallback]);

        let handling = order::handling(cx, declared.is_action);
        cx.unless(handling.is_uncounted, |cx| cx.increment(cx.place(Port::Events.cell())));

        let arrival = Arrival::new(event, Record::load(cx, event, self.record, size), Value::TRUE);
        model::take_first_values(cx, &arrival);
        let call =
            |cx: &mut Lowering<'p>, function| _ = cx.b.call(function, &[self.record.base, size]);
        match apart {
            Apart::Nothing => take(cx, arrival, self.record),
            Apart::General(function) => {
                cx.parts.past.step_plainly(cx, arrival, |cx| call(cx, function))
            }
            Apart::Whole(function) => call(cx, function),
        }
        cx.unless(handling.is_trial, |cx| cx.parts.actions.settle_if_needed(cx));
        let next = cx.b.add(self.record.base, size);
        cx.b.write(self.position, next);
    }

    /// Moves the clock to the record's time. Anything out of the ordinary is left to `catch_up`.
    fn reach_time(self, e: &mut Emitter<impl Sized>) {
        let time = e.b.load(self.record.plus(TIME_OFFSET), Width::I64);
        let ([now, wake], doubled) =
            ([Port::Clock, Port::Wake].map(|port| e.get(port.cell())), e.b.add(time, time));
        let signs = e.b.xor(time, doubled);
        let troubles = [
            e.b.with(Binary::Less, signs, 0),
            e.b.less(doubled, now),
            e.b.less_equal(wake, doubled),
        ];
        let (needs_care, clock) = (e.b.any(troubles), e.b.local(doubled));
        e.rarely(needs_care, |e| {
            let zero = e.b.int(0);
            let fault = e.b.call(self.catch_up, &[time, zero]).unwrap_or(zero);
            let has_failed = e.b.not_equal(fault, zero);
            e.when(has_failed, |e| {
                e.set(Port::Position.cell(), self.record.base);
                e.b.push(Stmt::Return(Some(fault)));
            });
            let reached = e.clock();
            e.b.write(clock, reached);
        });
        let clock = e.b.read(clock);
        e.set(Port::Clock.cell(), clock);
    }

    fn refuse_record(self, e: &mut Emitter<impl Sized>, condition: Value) {
        e.rarely(condition, |e| {
            e.set(Port::Position.cell(), self.record.base);
            e.leave(Fault::MalformedRecord as i64);
        });
    }
}
