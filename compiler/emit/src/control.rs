//! Branches, loops and functions, built from closures.

use wai_ir::{Binary, Block, CellId, FunctionId, Place, State, Stmt, Value};

use crate::Emitter;

impl<C> Emitter<C> {
    pub fn function(&mut self, id: FunctionId, body: impl FnOnce(&mut Self, &[Value])) {
        let params = self.b.begin(id);
        body(self, &params);
        self.b.end(id);
    }

    pub fn block(&mut self, body: impl FnOnce(&mut Self)) -> Block {
        self.b.open();
        body(self);
        self.b.close()
    }

    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.branch(condition, false, then, |_| {});
    }

    pub fn unless(&mut self, condition: Value, otherwise: impl FnOnce(&mut Self)) {
        let is_false = self.b.not(condition);
        self.when(is_false, otherwise);
    }

    /// Like `when`, but laid out of the way.
    pub fn rarely(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.branch(condition, true, then, |_| {});
    }

    pub fn rarely_or_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        self.branch(condition, true, then, otherwise);
    }

    pub fn either(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        self.branch(condition, false, then, otherwise);
    }

    pub fn if_live(&mut self, state: State, body: impl FnOnce(&mut Self)) {
        let body = self.block(body);
        self.b.push(Stmt::IfLive(state, body));
    }

    /// Loops until `stop_if` stops it.
    pub fn repeat(&mut self, body: impl FnOnce(&mut Self)) {
        self.b.open_loop();
        body(self);
        let body = self.b.close();
        self.b.push(Stmt::Loop(body));
    }

    pub fn stop_if(&mut self, condition: Value) {
        self.when(condition, |this| this.b.push(Stmt::Break));
    }

    pub fn return_if(&mut self, condition: Value) {
        self.when(condition, |this| this.b.push(Stmt::Return(None)));
    }

    pub fn stop_unless(&mut self, condition: Value) {
        let fails = self.b.not(condition);
        self.stop_if(fails);
    }

    pub fn each_index(&mut self, len: Value, body: impl FnOnce(&mut Self, Value)) {
        let zero = self.b.int(0);
        let counter = self.b.local(zero);
        self.repeat(|this| {
            let index = this.b.read(counter);
            let is_inside = this.b.less(index, len);
            this.stop_unless(is_inside);
            body(this, index);
            let next = this.b.with(Binary::Add, index, 1);
            this.b.write(counter, next);
        });
    }

    /// Combines what a place holds with `value`.
    pub fn update(&mut self, place: Place, op: Binary, value: Value) {
        let old = self.b.read(place);
        let new = self.b.binary(op, old, value);
        self.b.write(place, new);
    }

    pub fn increment(&mut self, place: Place) {
        let one = self.b.int(1);
        self.update(place, Binary::Add, one);
    }

    pub fn branch(
        &mut self,
        condition: Value,
        is_rare: bool,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        match condition {
            Value::TRUE => then(self),
            Value::FALSE => otherwise(self),
            _ => {
                let (then, otherwise) = (self.block(then), self.block(otherwise));
                self.b.push(Stmt::If { condition, then, otherwise, is_rare });
            }
        }
    }

    /// Visits a linked list of rows. The body may unlink or free the row that it is given.
    pub fn each_linked(&mut self, first: Value, link: CellId, body: impl FnOnce(&mut Self, Value)) {
        let cursor = self.b.local(first);
        self.repeat(|this| {
            let row = this.b.read(cursor);
            let exists = this.is_row(row);
            this.stop_unless(exists);
            let next = this.get_in(link, row);
            this.b.write(cursor, next);
            body(this, row);
        });
    }

    /// Visits the positions from `from` up to `to`.
    pub fn each_position(&mut self, from: Value, to: Value, body: impl FnOnce(&mut Self, Value)) {
        let len = self.b.subtract(to, from);
        self.each_index(len, |this, index| {
            let position = this.b.add(from, index);
            body(this, position);
        });
    }

    pub fn leave(&mut self, fault: i64) {
        let fault = self.b.int(fault);
        self.b.push(Stmt::Return(Some(fault)));
    }
}
