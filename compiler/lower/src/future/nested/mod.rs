//! A formula with several future operators.
//!
//! Every step since the oldest open obligation is kept in a ring, with the facts that are
//! established of it. A fact is established once and tells only its users, so the work for a step
//! does not grow with any bound.

mod append;
mod circuit;
mod propagate;
mod residue;
mod trial;

use wai_emit::{Emitter, FOREVER, Truth};
use wai_ir::{Binary, CellId, FunctionId, Ty, Value};
use wai_program::{Clock, Expr};

use self::circuit::{Circuit, Fact, FactId};
use self::propagate::{Functions, Pass};
use self::residue::Residues;
use self::trial::Trial;
use super::{CERTAIN, Ledger, Opened, Ring};
use crate::expr::Env;
use crate::{Lowering, future};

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
    /// The position after the last step that had an unknown operand.
    plain_from: CellId,
    /// The general pass, and the plain one.
    passes: [Functions; 2],
    /// Like the next, it takes the slice's row.
    close: FunctionId,
    retire: FunctionId,
    residues: Option<Residues>,
    /// If it gates an action.
    trial: Option<Trial>,
}

impl Nested {
    pub(super) fn new(cx: &mut Lowering<'_>, ledger: &Ledger) -> Nested {
        let (home, circuit) = (&ledger.home, Circuit::of(cx.exprs, ledger.formula));
        let mut bytes = FACTS + 8 * circuit.words() as u32;
        let mut take = |more: u32| {
            bytes += more;
            bytes - more
        };
        let windows = circuit.windows.iter();
        let viewers =
            windows.map(|it| take(if it.clock == Clock::Steps { 0 } else { 16 })).collect();
        let has_link = |fact: &Fact| matches!(fact, Fact::Somewhere(..) | Fact::Throughout(..));
        let links = circuit.facts.iter().map(|it| take(if has_link(it) { 8 } else { 0 })).collect();
        let capacity = future::room_for(cx, home, steps_needed(cx, ledger));

        let mut declare = |name: &str, params: &[Ty]| {
            cx.b.declare(format!("{name}_{}", home.owner), &[&[Ty::Int], params].concat(), None)
        };
        let is_inlined = circuit.inlined();
        let passes = [("", false), ("plain_", true)].map(|(kind, is_plain)| {
            let includes = |id: FactId| !is_plain || circuit.twins[id].is_some();
            let params = vec![Ty::Int; 2 + circuit.words()];
            let establish = (0..circuit.facts.len()).map(|id| {
                let is_called =
                    includes(id) && circuit.timings[id].is_late && !(is_plain && is_inlined[id]);
                is_called.then(|| declare(&format!("{kind}fact{id}"), &[Ty::Int]))
            });
            Functions {
                establish: establish.collect(),
                append: declare(&format!("{kind}append"), &params),
            }
        });
        Nested {
            passes,
            close: declare("close", &[]),
            retire: declare("retire", &[]),
            steps: Ring::new(cx, home, "steps", capacity, bytes),
            plain_from: cx.int_cell(home, "plain_from", 0),
            head: cx.int_cell(home, "head", 0),
            tail: cx.int_cell(home, "tail", 0),
            unclosed: circuit.windows.iter().map(|_| cx.int_cell(home, "unclosed", 0)).collect(),
            viewers,
            links,
            failures: Ring::new(cx, home, "failures", capacity, 8),
            failure_count: cx.int_cell(home, "failures", 0),
            residues: (!ledger.outlook.carried.is_empty()).then(|| Residues::new(cx, ledger)),
            trial: (!cx.program[ledger.check].gates.is_empty())
                .then(|| Trial::new(cx, ledger, capacity * circuit.facts.len() as i64)),
            circuit,
        }
    }

    pub(super) fn define(&self, cx: &mut Lowering<'_>, ledger: &Ledger) {
        for pass in [false, true].map(|is_plain| self.pass(is_plain)) {
            let Functions { establish, append } = pass.functions();
            for (id, function) in establish.iter().enumerate() {
                let Some(function) = *function else { continue };
                define_in_row(cx, ledger, function, |cx, params| {
                    pass.define_fact(cx, id, params[0])
                });
            }
            define_in_row(cx, ledger, *append, |cx, params| pass.append(cx, params));
        }
        define_in_row(cx, ledger, self.close, |cx, _| self.pass(false).close_windows(cx));
        define_in_row(cx, ledger, self.retire, |cx, _| self.retire(cx, ledger));
    }

    /// Says whether nothing is left open.
    pub(super) fn advance(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        ledger: &Ledger,
        is_step: bool,
    ) -> Value {
        // Most steps of most traces open nothing and find nothing open.
        let open = Truth::new(Value::FALSE, Value::FALSE);
        let holds_at_once = match is_step {
            true => future::assuming(cx, env, ledger.formula, open).yes,
            false => Value::FALSE,
        };
        let was_idle = self.is_idle(cx);
        let changes_nothing = cx.b.and(was_idle, holds_at_once);
        cx.unless(changes_nothing, |cx| self.update(cx, env, ledger, is_step));
        self.is_idle(cx)
    }

    fn is_idle(&self, e: &mut Emitter<impl Sized>) -> Value {
        let tail = e.get(self.tail);
        let residues = self.residues.as_ref().map_or(tail, |it| e.get(it.count));
        let kept = e.b.or(tail, residues);
        e.b.with(Binary::Equal, kept, 0)
    }

    fn update(&self, cx: &mut Lowering<'_>, env: &mut Env, ledger: &Ledger, is_step: bool) {
        if is_step {
            let is_full = self.has_no_room(cx);
            cx.rarely(is_full, |cx| self.give_up(cx, ledger));
            self.take_step(cx, env, ledger);
        } else {
            call_in_row(cx, self.close, &[]);
        }
        self.decide_residues(cx, env, ledger);
        let count = cx.get(self.failure_count);
        let has_failures = cx.b.with(Binary::NotEqual, count, 0);
        cx.rarely(has_failures, |cx| {
            cx.each_index(count, |cx, index| {
                let failure = self.failures.slot(cx, index);
                let [position] = cx.load_words(failure);
                let opened = self.opened_at(cx, position);
                let is_violated = self.is_so(cx, self.circuit.is_violated, position);
                ledger.report_failure(cx, env, opened, is_violated);
            });
            cx.set_int(self.failure_count, 0);
        });
        match self.residues {
            Some(_) => call_in_row(cx, self.retire, &[]),
            None => self.retire(cx, ledger),
        }

        let (tail, mut deadline) = (cx.get(self.tail), cx.b.int(FOREVER));
        for (window, &cell) in self.circuit.windows.iter().zip(&self.unclosed) {
            if window.clock == Clock::Nanoseconds {
                let position = cx.get(cell);
                let (is_kept, [clock, _]) =
                    (cx.b.less(position, tail), self.opened_at(cx, position));
                let key = cx.b.with(Binary::Add, clock, window.to + 1);
                let earlier = cx.b.min(deadline, key);
                deadline = cx.b.select(is_kept, earlier, deadline);
            }
        }
        ledger.await_deadline(cx, deadline);
    }

    pub(super) fn report_open(&self, cx: &mut Lowering<'_>, ledger: &Ledger) {
        self.each_open(cx, |cx, opened, can_hold| ledger.report_open(cx, opened, can_hold));
    }

    fn pass(&self, is_plain: bool) -> Pass<'_> {
        Pass { nested: self, is_plain }
    }

    fn take_step(&self, cx: &mut Lowering<'_>, env: &mut Env, ledger: &Ledger) {
        let known: Vec<_> =
            ledger.operands(cx, env).iter().map(|it| cx.is_known(it.val())).collect();
        let [head, tail, plain_from] = [self.head, self.tail, self.plain_from].map(|it| cx.get(it));
        let (all_known, kept_agree) = (cx.b.all(known), cx.b.less_equal(plain_from, head));
        let is_plain = cx.b.and(all_known, kept_agree);
        let [general, plain] = [false, true].map(|is_plain| {
            let pass = self.pass(is_plain);
            (pass.functions().append, self.step_args(cx, env, &pass, false))
        });
        let is_doubtful = cx.b.not(is_plain);
        let in_general = |cx: &mut Lowering<'_>| {
            let (any_unknown, next) = (cx.b.not(all_known), cx.b.with(Binary::Add, tail, 1));
            cx.set_if(any_unknown, self.plain_from, next);
            call_in_row(cx, general.0, &general.1);
        };
        cx.rarely_or_else(is_doubtful, in_general, |cx| call_in_row(cx, plain.0, &plain.1));
    }

    /// With `fears_worst`, an unknown operand counts against the formula in both lanes.
    fn step_args(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        pass: &Pass<'_>,
        fears_worst: bool,
    ) -> Vec<Value> {
        let opened = future::opened_now(cx, env);
        let words = pass.first_words(cx, |cx, claim| {
            let truth = env.truth(cx, claim.literal.0);
            let truth = if claim.literal.1 { truth } else { truth.not() };
            let is_true =
                if claim.lane == CERTAIN || fears_worst { truth.yes } else { cx.may(truth) };
            if claim.is_good { is_true } else { cx.b.not(is_true) }
        });
        [&opened[..], &words].concat()
    }

    fn has_no_room(&self, e: &mut Emitter<impl Sized>) -> Value {
        let (head, tail) = (e.get(self.head), e.get(self.tail));
        let len = e.b.subtract(tail, head);
        e.b.with(Binary::Equal, len, self.steps.capacity)
    }

    /// A step that cannot be kept leaves every open obligation unknown.
    fn give_up(&self, cx: &mut Lowering<'_>, ledger: &Ledger) {
        ledger.report_capacity(cx);
        self.each_open(cx, |cx, opened, _| ledger.report_undecided(cx, opened, Value::TRUE));
        let positions = [self.head, self.tail, self.plain_from]
            .into_iter()
            .chain(self.unclosed.iter().copied());
        positions
            .chain(self.residues.as_ref().map(|it| it.count))
            .for_each(|cell| cx.set_int(cell, 0));
    }

    /// Visits each open obligation, with whether it can still hold.
    fn each_open<C>(&self, e: &mut Emitter<C>, visit: impl Fn(&mut Emitter<C>, Opened, Value)) {
        self.each_residue(e, |e, residue| {
            let can_hold = e.b.with(Binary::NotEqual, residue.tables[CERTAIN], 0);
            visit(e, residue.opened, can_hold);
        });
        let (head, tail) = (e.get(self.head), e.get(self.tail));
        e.each_position(head, tail, |e, position| {
            let is_decided = self.is_decided(e, position);
            let is_doomed = self.is_so(e, self.circuit.is_doomed, position);
            let ([is_open, can_hold], opened) =
                ([is_decided, is_doomed].map(|it| e.b.not(it)), self.opened_at(e, position));
            e.when(is_open, |e| visit(e, opened, can_hold));
        });
    }

    /// Drops the oldest steps for as long as nothing needs them.
    fn retire(&self, cx: &mut Lowering<'_>, ledger: &Ledger) {
        let tail = cx.get(self.tail);
        cx.repeat(|cx| {
            let head = cx.get(self.head);
            let is_kept = cx.b.less(head, tail);
            cx.stop_unless(is_kept);
            let is_decided = self.is_decided(cx, head);
            match &self.residues {
                Some(residues) => {
                    residue::fold_or_stop(cx, ledger, (self, residues), head, is_decided)
                }
                None => cx.stop_unless(is_decided),
            }
            cx.increment(cx.place(self.head));
        });
        let (head, zero) = (cx.get(self.head), cx.b.int(0));
        let is_empty = cx.b.equal(head, tail);
        for &cell in &self.unclosed {
            cx.update(cx.place(cell), Binary::Max, head);
        }
        for &cell in self.unclosed.iter().chain([&self.head, &self.tail, &self.plain_from]) {
            cx.set_if(is_empty, cell, zero);
        }
    }

    fn opened_at(&self, e: &mut Emitter<impl Sized>, position: Value) -> Opened {
        let entry = self.steps.slot(e, position);
        e.load_words(entry)
    }

    fn is_decided(&self, e: &mut Emitter<impl Sized>, position: Value) -> Value {
        self.is_any(e, &[self.circuit.holds, self.circuit.fails], position)
    }

    fn is_so(&self, e: &mut Emitter<impl Sized>, fact: FactId, position: Value) -> Value {
        self.is_any(e, &[fact], position)
    }

    fn is_any(&self, e: &mut Emitter<impl Sized>, facts: &[FactId], position: Value) -> Value {
        let alike = facts.chunk_by(|&a, &b| word_of(a) == word_of(b));
        alike.fold(Value::FALSE, |any, alike| {
            let word = self.read_field(e, position, word_of(alike[0]));
            let bits = e.b.with(Binary::And, word, bits_of(alike));
            let is_so = e.b.with(Binary::NotEqual, bits, 0);
            e.b.or(any, is_so)
        })
    }

    fn read_field(&self, e: &mut Emitter<impl Sized>, position: Value, offset: u32) -> Value {
        let entry = self.steps.slot(e, position);
        e.load_words::<1>(entry.plus(offset))[0]
    }
}

/// The most steps that can be kept at once, unless a bound counts time.
fn steps_needed(cx: &Lowering<'_>, ledger: &Ledger) -> Option<i64> {
    ledger.outlook.operators.iter().try_fold(1i64, |sum, operator| match cx.exprs[operator.0] {
        Expr::Until(bound, ..) if bound.to.is_some() && bound.clock != Clock::Steps => None,
        Expr::Until(bound, ..) => sum.checked_add(bound.to.unwrap_or(0)),
        _ => Some(sum + 1),
    })
}

fn define_in_row<C>(
    e: &mut Emitter<C>,
    ledger: &Ledger,
    id: FunctionId,
    body: impl FnOnce(&mut Emitter<C>, &[Value]),
) {
    e.function(id, |e, params| match ledger.home.rows {
        Some(rows) => e.in_row(rows, params[0], |e| body(e, &params[1..])),
        None => body(e, &params[1..]),
    });
}

fn call_in_row(cx: &mut Lowering<'_>, function: FunctionId, args: &[Value]) {
    let table = cx.parts.slices.present(cx).map(|slices| slices.rows().table);
    let row = cx.present_row(table).unwrap_or_else(|| cx.b.int(0));
    cx.b.call(function, &[&[row], args].concat());
}

/// Where in an entry the fact's bit lies.
fn word_of(fact: FactId) -> u32 {
    FACTS + 8 * (fact / 64) as u32
}

/// The bits of facts that lie in one word.
fn bits_of(facts: &[FactId]) -> i64 {
    facts.iter().fold(0, |bits, id| bits | 1 << (id % 64))
}
