//! The functions that a host calls.

use wai_ir::report::Fault;
use wai_ir::{
    Address, Binary, Entry, FunctionId, Memory, Output, Place, Port, Stmt, Ty, Value, Width,
};
use wai_schema::{CLOCK_KIND, EventId, HEADER_BYTES, KIND_OFFSET, SIZE_OFFSET, TIME_OFFSET};

use crate::Lowering;
use crate::expr::Arrival;
use crate::live::Payload;
use crate::step::Trigger;
use crate::time::NEVER;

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

/// What of an event's step is a function of the record's place and size, and no part of the loop.
#[derive(Clone, Copy)]
enum Apart {
    Nothing,
    /// The step in general, where it has a plain one too, so that it takes no registers from that.
    General(FunctionId),
    /// All of it, since the time to allocate registers grows faster than a function does.
    Whole(FunctionId),
}

impl Lowering<'_> {
    pub fn is_large(&self) -> bool {
        self.program.checks.len() + self.program.rules.len() > MANY_ITEMS
    }

    /// Returns the one that lets time pass.
    pub fn define_functions(&mut self) -> FunctionId {
        self.define_futures();
        self.define_emitted();
        self.define_actions();
        let catch_up = self.define_catch_up();
        let apart: Vec<_> =
            self.program.schema.ids().map(|event| self.define_apart(event)).collect();
        self.function(Entry::Feed.function(), |this, params| {
            this.feed(params[0], catch_up, &apart)
        });
        self.function(Entry::Advance.function(), |this, _| {
            let args = [this.get(Port::Time.cell()), this.b.int(1)];
            let fault = this.b.call(catch_up, &args);
            this.b.push(Stmt::Return(fault));
        });
        self.function(Entry::Finish.function(), |this, params| {
            this.answer_if_asked(params[0]);
            this.finish(catch_up);
        });
        catch_up
    }

    fn define_apart(&mut self, event: EventId) -> Apart {
        let declared = &self.program.schema[event];
        let is_whole = self.is_large() && self.program.schema.events.len() > 1;
        if !is_whole && (declared.is_action || self.plain_timelines(event).is_empty()) {
            return Apart::Nothing;
        }
        let function = self.b.declare(format!("step_{}", declared.name), &[Ty::Int, Ty::Int], None);
        self.function(function, |this, params| {
            let start = Address { memory: Memory::Input, base: params[0], offset: 0 };
            let record = this.load_record(event, start, params[1]);
            this.take(Arrival::new(event, record, Value::TRUE), start);
        });
        if is_whole { Apart::Whole(function) } else { Apart::General(function) }
    }

    fn take(&mut self, arrival: Arrival, record: Address) {
        if self.program.schema[arrival.event].is_action {
            let is_tightening = self.handling(true).is_tightening;
            self.rarely_or_else(
                is_tightening,
                |this| this.follow_tightening(&arrival),
                |this| this.propose(&arrival, Some(record.base)),
            );
        } else {
            self.step(&Trigger::Event(arrival));
        }
    }

    fn feed(&mut self, bytes: Value, catch_up: FunctionId, apart: &[Apart]) {
        let zero = self.b.int(0);
        let position = self.b.local(zero);
        self.repeat(|this| {
            let record = Address { memory: Memory::Input, base: this.b.read(position), offset: 0 };
            let cursor =
                Cursor { position, record, room: this.b.subtract(bytes, record.base), catch_up };
            let is_over = this.b.with(Binary::Less, cursor.room, HEADER_BYTES.into());
            this.stop_if(is_over);
            let kind = this.b.load(record.plus(KIND_OFFSET), Width::U32);
            let mut cases: Vec<_> = this
                .program
                .schema
                .ids()
                .map(|event| this.block(|this| this.handle(cursor, event, apart[event.0 as usize])))
                .collect();
            cases.push(this.block(|this| {
                let (is_foreign, size) = (
                    this.b.with(Binary::NotEqual, kind, CLOCK_KIND.into()),
                    this.b.int(HEADER_BYTES.into()),
                );
                this.refuse_record(cursor, is_foreign);
                this.reach_time(cursor);
                this.probe_outputs(&[Output::Fallback, Output::InForce]);
                this.obey(Payload { order: record, room: cursor.room });
                this.update(position, Binary::Add, size);
            }));
            this.b.push(Stmt::Switch(kind, cases));
        });
        self.leave(0);
    }

    fn handle(&mut self, cursor: Cursor, event: EventId, apart: Apart) {
        let declared = &self.program.schema[event];
        let fixed = self.b.int(declared.blank.len() as i64);
        let size = if declared.has_tail {
            self.b.load(cursor.record.plus(SIZE_OFFSET), Width::U32)
        } else {
            fixed
        };
        if declared.blank.len() > HEADER_BYTES as usize {
            let fits = self.is_between(fixed, size, cursor.room);
            let is_cut = self.b.not(fits);
            self.refuse_record(cursor, is_cut);
        }
        self.reach_time(cursor);
        self.probe_outputs(&[Output::FirstFallback]);

        let handling = self.handling(declared.is_action);
        self.unless(handling.is_uncounted, |this| this.increment(this.place(Port::Events.cell())));

        let arrival =
            Arrival::new(event, self.load_record(event, cursor.record, size), Value::TRUE);
        self.take_first_values(&arrival);
        let call =
            |this: &mut Self, function| _ = this.b.call(function, &[cursor.record.base, size]);
        match apart {
            Apart::Nothing => self.take(arrival, cursor.record),
            Apart::General(function) => self.step_plainly(arrival, |this| call(this, function)),
            Apart::Whole(function) => call(self, function),
        }
        self.unless(handling.is_trial, Self::settle_if_needed);
        let next = self.b.add(cursor.record.base, size);
        self.b.write(cursor.position, next);
    }

    /// Moves the clock to the record's time. Anything out of the ordinary is left to `catch_up`.
    fn reach_time(&mut self, cursor: Cursor) {
        let time = self.b.load(cursor.record.plus(TIME_OFFSET), Width::I64);
        let ([now, wake], doubled) =
            ([Port::Clock, Port::Wake].map(|port| self.get(port.cell())), self.b.add(time, time));
        let signs = self.b.xor(time, doubled);
        let troubles = [
            self.b.with(Binary::Less, signs, 0),
            self.b.less(doubled, now),
            self.b.less_equal(wake, doubled),
        ];
        let (needs_care, clock) = (self.b.any(troubles), self.b.local(doubled));
        self.rarely(needs_care, |this| {
            let zero = this.b.int(0);
            let fault = this.b.call(cursor.catch_up, &[time, zero]).unwrap_or(zero);
            let has_failed = this.b.not_equal(fault, zero);
            this.when(has_failed, |this| {
                this.set(Port::Position.cell(), cursor.record.base);
                this.b.push(Stmt::Return(Some(fault)));
            });
            let reached = this.clock();
            this.b.write(clock, reached);
        });
        let clock = self.b.read(clock);
        self.set(Port::Clock.cell(), clock);
    }

    fn refuse_record(&mut self, cursor: Cursor, condition: Value) {
        self.rarely(condition, |this| {
            this.set(Port::Position.cell(), cursor.record.base);
            this.leave(Fault::MalformedRecord as i64);
        });
    }

    fn finish(&mut self, catch_up: FunctionId) {
        let clock = self.clock();
        let has_started = self.b.with(Binary::NotEqual, clock, NEVER);
        let fire_last = |this: &mut Self| {
            let args = [this.b.with(Binary::ShiftRightSigned, clock, 1), this.b.int(1)];
            this.b.call(catch_up, &args);
        };
        self.either(has_started, fire_last, |this| this.set_int(Port::Clock.cell(), 0));
        self.set_int(self.between_events, -1);
        self.report_pending(None);
        self.report_pending_slices();
        self.report_pending_queries();
        self.report_never_checked();
        self.set_int(self.between_events, 0);
        self.keep_probes();
        self.leave(0);
    }
}
