//! A formula with several future operators.
//!
//! Every step since the oldest open obligation is kept in a ring, with the facts that are
//! established of it. A fact is established once and tells only its users, so the work for a step
//! does not grow with any bound.

mod circuit;
mod propagate;
mod residue;
mod trial;

use wai_ir::{Binary, CellId, FunctionId, Ty, Value};
use wai_program::{Clock, Expr};

use self::circuit::{Circuit, Fact, FactId};
use self::residue::Residues;
use self::trial::Trial;
use super::{CERTAIN, Ledger, Opened, Ring};
use crate::Lowering;
use crate::expr::Env;
use crate::time::FOREVER;

/// An entry starts with the clock and the step, and then has a bit for each fact.
const FACTS: u32 = 16;

#[derive(Debug)]
pub(super) struct Nested {
    circuit: Circuit,
    steps: Ring,
    head: CellId,
    tail: CellId,
    /// For each window, the first position at which it has not closed.
    unclosed: Vec<CellId>,
    /// For each window in time, where an entry says which positions have it in theirs.
    viewers: Vec<u32>,
    /// For each fact on a window, where an entry keeps its link.
    links: Vec<u32>,
    /// The positions whose obligations have just failed, the oldest first.
    failures: Ring,
    failure_count: CellId,
    /// For each fact, the function that establishes it at a position. Like the next three, it
    /// takes the slice's row first.
    establish: Vec<FunctionId>,
    /// Takes the clock, the step, and whether each fact on an operand is so.
    append: FunctionId,
    close: FunctionId,
    retire: FunctionId,
    residues: Option<Residues>,
    /// If it gates an action.
    trial: Option<Trial>,
}

impl Lowering<'_> {
    pub(super) fn allocate_nested(&mut self, ledger: &Ledger) -> Nested {
        let (home, circuit) = (&ledger.home, Circuit::of(self.exprs, ledger.formula));
        let mut bytes = FACTS + 8 * circuit.facts.len().div_ceil(64) as u32;
        let mut take = |more: u32| {
            bytes += more;
            bytes - more
        };
        let windows = circuit.windows.iter();
        let viewers =
            windows.map(|it| take(if it.clock == Clock::Steps { 0 } else { 16 })).collect();
        let has_link = |fact: &Fact| matches!(fact, Fact::Somewhere(..) | Fact::Throughout(..));
        let links = circuit.facts.iter().map(|it| take(if has_link(it) { 8 } else { 0 })).collect();
        let capacity = self.room_for(home, self.steps_needed(ledger));

        let mut declare = |name: &str, params: &[Ty]| {
            self.b.declare(format!("{name}_{}", home.owner), &[&[Ty::Int], params].concat(), None)
        };
        let operands = circuit.operands().map(|_| Ty::Bool);
        Nested {
            establish: (0..circuit.facts.len())
                .map(|id| declare(&format!("fact{id}"), &[Ty::Int]))
                .collect(),
            append: declare(
                "append",
                &[Ty::Int; 2].into_iter().chain(operands).collect::<Vec<_>>(),
            ),
            close: declare("close", &[]),
            retire: declare("retire", &[]),
            steps: self.ring(home, "steps", capacity, bytes),
            head: self.int_cell(home, "head", 0),
            tail: self.int_cell(home, "tail", 0),
            unclosed: circuit.windows.iter().map(|_| self.int_cell(home, "unclosed", 0)).collect(),
            viewers,
            links,
            failures: self.ring(home, "failures", capacity, 8),
            failure_count: self.int_cell(home, "failures", 0),
            residues: (!ledger.outlook.carried.is_empty()).then(|| self.residues(ledger)),
            trial: (!self.program[ledger.check].gates.is_empty())
                .then(|| self.trial(ledger, capacity * circuit.facts.len() as i64)),
            circuit,
        }
    }

    /// The most steps that can be kept at once, unless a bound counts time.
    fn steps_needed(&self, ledger: &Ledger) -> Option<i64> {
        ledger.outlook.operators.iter().try_fold(1i64, |sum, operator| {
            match self.exprs[operator.0] {
                Expr::Until(bound, ..) if bound.to.is_some() && bound.clock != Clock::Steps => None,
                Expr::Until(bound, ..) => sum.checked_add(bound.to.unwrap_or(0)),
                _ => Some(sum + 1),
            }
        })
    }

    pub(super) fn define_nested(&mut self, ledger: &Ledger, nested: &Nested) {
        for (id, &function) in nested.establish.iter().enumerate() {
            self.define_in_row(ledger, function, |this, params| {
                this.define_fact(nested, id, params[0])
            });
        }
        self.define_in_row(ledger, nested.append, |this, params| this.append(nested, params));
        self.define_in_row(ledger, nested.close, |this, _| this.close_windows(nested));
        self.define_in_row(ledger, nested.retire, |this, _| this.retire(ledger, nested));
    }

    fn define_in_row(
        &mut self,
        ledger: &Ledger,
        id: FunctionId,
        body: impl FnOnce(&mut Self, &[Value]),
    ) {
        self.function(id, |this, params| match this.rows_of(&ledger.home) {
            Some(rows) => this.in_row(rows, params[0], |this| body(this, &params[1..])),
            None => body(this, &params[1..]),
        });
    }

    fn call_in_row(&mut self, function: FunctionId, args: &[Value]) {
        let table = self.present_slices().map(|slices| slices.rows().table);
        let row = self.present_row(table).unwrap_or_else(|| self.b.int(0));
        self.b.call(function, &[&[row], args].concat());
    }

    /// Says whether nothing is left open.
    pub(super) fn advance_nested(
        &mut self,
        env: &mut Env,
        ledger: &Ledger,
        nested: &Nested,
        is_step: bool,
    ) -> Value {
        if is_step {
            let is_full = self.has_no_room(nested);
            self.rarely(is_full, |this| this.give_up(ledger, nested));
            self.take_step(env, nested, false);
        } else {
            self.call_in_row(nested.close, &[]);
        }
        self.decide_residues(env, ledger, nested);
        let count = self.get(nested.failure_count);
        let has_failures = self.b.with(Binary::NotEqual, count, 0);
        self.rarely(has_failures, |this| {
            this.each_index(count, |this, index| {
                let failure = this.slot(nested.failures, index);
                let [position] = this.load_words(failure);
                let opened = this.opened_at(nested, position);
                let is_violated = this.is_so(nested, nested.circuit.is_violated, position);
                this.report_failure(env, ledger, opened, is_violated);
            });
            this.set_int(nested.failure_count, 0);
        });
        self.call_in_row(nested.retire, &[]);

        let (tail, mut deadline) = (self.get(nested.tail), self.b.int(FOREVER));
        for (window, &cell) in nested.circuit.windows.iter().zip(&nested.unclosed) {
            if window.clock == Clock::Nanoseconds {
                let position = self.get(cell);
                let (is_kept, [clock, _]) =
                    (self.b.less(position, tail), self.opened_at(nested, position));
                let key = self.b.with(Binary::Add, clock, window.to + 1);
                let earlier = self.b.min(deadline, key);
                deadline = self.b.select(is_kept, earlier, deadline);
            }
        }
        self.await_deadline(ledger, deadline);
        let residues = nested.residues.as_ref().map_or(tail, |it| self.get(it.count));
        let kept = self.b.or(tail, residues);
        self.b.with(Binary::Equal, kept, 0)
    }

    pub(super) fn list_nested(&mut self, ledger: &Ledger, nested: &Nested) {
        self.each_open(nested, |this, opened, can_hold| this.report_open(ledger, opened, can_hold));
    }

    /// With `fears_worst`, an unknown operand counts against the formula in both lanes.
    fn take_step(&mut self, env: &mut Env, nested: &Nested, fears_worst: bool) {
        let mut args = self.opened_now(env).to_vec();
        for (_, claim) in nested.circuit.operands() {
            let truth = self.truth(env, claim.literal.0);
            let truth = if claim.literal.1 { truth } else { truth.not() };
            let is_true =
                if claim.lane == CERTAIN || fears_worst { truth.yes } else { self.may(truth) };
            args.push(if claim.is_good { is_true } else { self.b.not(is_true) });
        }
        self.call_in_row(nested.append, &args);
    }

    fn has_no_room(&mut self, nested: &Nested) -> Value {
        let (head, tail) = (self.get(nested.head), self.get(nested.tail));
        let len = self.b.subtract(tail, head);
        self.b.with(Binary::Equal, len, nested.steps.capacity)
    }

    /// A step that cannot be kept leaves every open obligation unknown.
    fn give_up(&mut self, ledger: &Ledger, nested: &Nested) {
        self.report_capacity(ledger);
        self.each_open(nested, |this, opened, _| {
            this.report_undecided(ledger, opened, Value::TRUE)
        });
        let positions =
            [nested.head, nested.tail].into_iter().chain(nested.unclosed.iter().copied());
        positions
            .chain(nested.residues.as_ref().map(|it| it.count))
            .for_each(|cell| self.set_int(cell, 0));
    }

    /// Visits each open obligation, with whether it can still hold.
    fn each_open(&mut self, nested: &Nested, visit: impl Fn(&mut Self, Opened, Value)) {
        self.each_residue(nested, |this, residue| {
            let can_hold = this.b.with(Binary::NotEqual, residue.tables[CERTAIN], 0);
            visit(this, residue.opened, can_hold);
        });
        let (head, tail) = (self.get(nested.head), self.get(nested.tail));
        self.each_position(head, tail, |this, position| {
            let is_decided = this.is_decided(nested, position);
            let is_doomed = this.is_so(nested, nested.circuit.is_doomed, position);
            let ([is_open, can_hold], opened) = (
                [is_decided, is_doomed].map(|it| this.b.not(it)),
                this.opened_at(nested, position),
            );
            this.when(is_open, |this| visit(this, opened, can_hold));
        });
    }

    /// Drops the oldest steps for as long as nothing needs them.
    fn retire(&mut self, ledger: &Ledger, nested: &Nested) {
        let tail = self.get(nested.tail);
        self.repeat(|this| {
            let head = this.get(nested.head);
            let is_kept = this.b.less(head, tail);
            this.stop_unless(is_kept);
            let is_decided = this.is_decided(nested, head);
            match &nested.residues {
                Some(residues) => this.fold_or_stop(ledger, (nested, residues), head, is_decided),
                None => this.stop_unless(is_decided),
            }
            this.increment(this.place(nested.head));
        });
        let (head, zero) = (self.get(nested.head), self.b.int(0));
        let is_empty = self.b.equal(head, tail);
        for &cell in &nested.unclosed {
            self.update(self.place(cell), Binary::Max, head);
        }
        for &cell in nested.unclosed.iter().chain([&nested.head, &nested.tail]) {
            self.set_if(is_empty, cell, zero);
        }
    }

    fn opened_at(&mut self, nested: &Nested, position: Value) -> Opened {
        let entry = self.slot(nested.steps, position);
        self.load_words(entry)
    }

    fn is_decided(&mut self, nested: &Nested, position: Value) -> Value {
        let ends =
            [nested.circuit.holds, nested.circuit.fails].map(|it| self.is_so(nested, it, position));
        self.b.any(ends)
    }

    fn is_so(&mut self, nested: &Nested, fact: FactId, position: Value) -> Value {
        let word = self.read_field(nested, position, word_of(fact));
        let bit = self.b.with(Binary::And, word, 1 << (fact % 64));
        self.b.with(Binary::NotEqual, bit, 0)
    }

    fn read_field(&mut self, nested: &Nested, position: Value, offset: u32) -> Value {
        let entry = self.slot(nested.steps, position);
        self.load_words::<1>(entry.plus(offset))[0]
    }
}

/// Where in an entry the fact's bit lies.
fn word_of(fact: FactId) -> u32 {
    FACTS + 8 * (fact / 64) as u32
}
