//! The clock and timers.
//!
//! The clock counts half nanoseconds: it is even at an instant's events, and odd at the deadlines
//! that follow them. A timer is a cell that holds its *key*, the clock at which it fires. One whose
//! key is not after the clock is idle, so nothing has to disarm it.

use wai_ir::{Binary, CellId, CellRole, Port, TableId, Value};

use crate::{Emitter, Fading, Home};

/// Before any clock, with room to add a duration.
pub const NEVER: i64 = i64::MIN;
/// After any clock.
pub const FOREVER: i64 = i64::MAX;

impl<C> Emitter<C> {
    /// The clock at which the events of the same instant came.
    pub fn whole(&mut self, clock: Value) -> Value {
        self.b.with(Binary::And, clock, !1)
    }

    pub fn clock(&mut self) -> Value {
        self.get(Port::Clock.cell())
    }

    /// A timer that the deadline pass waits for.
    pub fn timer(&mut self, home: &Home, name: &'static str) -> CellId {
        let cell = self.int_cell(home, name, NEVER);
        self.b.give_role(cell, CellRole::Timer);
        self.timers.entry(self.table_of(cell)).or_default().push(cell);
        self.fading.insert(cell, Fading::Always);
        cell
    }

    /// The timers that exist once, or those that each row of a table has.
    pub fn timers_in(&self, table: Option<TableId>) -> Vec<CellId> {
        self.timers.get(&table).cloned().unwrap_or_default()
    }

    pub fn arm(&mut self, timer: CellId, key: Value) {
        self.set(timer, key);
        if self.table_of(timer).is_none() {
            self.update(self.place(Port::Wake.cell()), Binary::Min, key);
        }
    }

    /// Arms a timer for the deadline pass that many nanoseconds after `since`.
    pub fn arm_after(&mut self, timer: CellId, since: Value, nanoseconds: i64) {
        let key = self.b.with(Binary::Add, since, 2 * nanoseconds + 1);
        self.arm(timer, key);
    }

    /// The least key that is after `clock`, or `FOREVER`.
    pub fn earliest_after(&mut self, clock: Value, keys: impl IntoIterator<Item = Value>) -> Value {
        let forever = self.b.int(FOREVER);
        keys.into_iter().fold(forever, |earliest, key| {
            let is_ahead = self.b.less(clock, key);
            let key = self.b.select(is_ahead, key, forever);
            self.b.min(earliest, key)
        })
    }

    /// Whether any of the timers fires at the present clock, leaving out those of a table with no present row.
    pub fn is_due(&mut self, timers: &[CellId]) -> Value {
        let clock = self.clock();
        timers.iter().fold(Value::FALSE, |any, &timer| {
            let table = self.table_of(timer);
            if table.is_some() && self.present_row(table).is_none() {
                return any;
            }
            let key = self.get(timer);
            let is_due = self.b.equal(key, clock);
            self.b.or(any, is_due)
        })
    }
}
