//! The margins of future operators: how near an obligation comes to failing at the present step.
//!
//! The formula is turned round to look back. What opens an obligation is a signal, which is carried
//! forward to the steps at which the obligation can fail, and meets there what would fail it.

use wai_emit::{Emitter, Home};
use wai_ir::{CellId, Ty, Value};
use wai_program::{Bound, CheckId, Clock, Constant, Expr, ExprId, Literal};

use super::trail::{Entry, Note, Trail, Window};
use crate::expr::{Env, Margins};
use crate::margin::{Gauges, trail};
use crate::step::Trigger;
use crate::{Lowering, expr, report};

/// A part that is shared is turned round for each of its uses, so past this the rest gives no hint.
const MAX_SIGNALS: usize = 1024;

/// An index into a [`Hindsight`]'s signals.
type SignalId = usize;
const ALWAYS: SignalId = 0;
const NEVER: SignalId = 1;

/// A number at each step, which is positive where something is so.
enum Signal {
    /// A part with no future operator is false.
    Fails(Literal),
    All(Vec<SignalId>),
    Any(Vec<SignalId>),
    /// The margin and the cap of an entry as its own step sees them, and as later ones do.
    Carried(Trail, [[SignalId; 2]; 2]),
}

pub(super) struct Hindsight {
    home: Home,
    counter: CellId,
    /// Each after those that it reads.
    signals: Vec<Signal>,
    failure: SignalId,
}

impl Hindsight {
    fn add(&mut self, signal: Signal) -> SignalId {
        self.signals.push(signal);
        self.signals.len() - 1
    }
}

impl Gauges {
    pub(super) fn allocate_hindsights(&mut self, cx: &mut Lowering<'_>) {
        for id in
            cx.analysis.check_ids().filter(|&id| cx.analysis.looks_ahead(id)).collect::<Vec<_>>()
        {
            let check = &cx.program[id];
            let home = cx.home_of(&check.item.name, check.item.slicing);
            let mut sight = Hindsight {
                counter: trail::gauge_cell(cx, &home, Ty::Int, 0),
                home,
                signals: vec![Signal::All(Vec::new()), Signal::Any(Vec::new())],
                failure: NEVER,
            };
            sight.failure = sight.failure(cx, (check.formula.roots()[0], true), ALWAYS);
            self.futures.insert(id, sight);
        }
    }

    /// The check's margin if `env` were a step, and what that step would leave behind.
    pub(super) fn future_margin(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        id: CheckId,
    ) -> (Value, Vec<Note>) {
        let [never, always] = [f64::NEG_INFINITY, f64::INFINITY].map(|end| cx.b.float(end));
        let Some(sight) = self.futures.get(&id) else {
            return (always, Vec::new());
        };
        let (mut values, mut notes, mut memo) = (Vec::new(), Vec::new(), Margins::default());
        for signal in &sight.signals {
            let value = match signal {
                &Signal::Fails((expr, is_positive)) => {
                    let margin = env.signed_margin(cx, expr, &mut memo);
                    if is_positive { expr::margin::opposite(cx, margin) } else { margin }
                }
                Signal::All(all) => all.iter().fold(always, |a, &b| cx.b.min(a, values[b])),
                Signal::Any(any) => any.iter().fold(never, |a, &b| cx.b.max(a, values[b])),
                Signal::Carried(trail, entries) => {
                    let [own, kept] = entries.map(|[margin, cap]| {
                        trail.note(cx, env, Entry { margin: values[margin], cap: values[cap] })
                    });
                    notes.push(kept);
                    trail::recall(cx, &own)
                }
            };
            values.push(value);
        }
        (expr::margin::opposite(cx, values[sight.failure]), notes)
    }

    /// Takes a step. The margin of an action was reported when it was proposed.
    pub fn advance_hindsight(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        trigger: &Trigger,
        id: CheckId,
    ) {
        let Some(counter) = self.futures.get(&id).map(|sight| sight.counter) else { return };
        let (margin, notes) = self.future_margin(cx, env, id);
        if !trigger.event().is_some_and(|event| cx.program[id].gates.contains(&event)) {
            report::margin(cx, id, margin);
        }
        notes.into_iter().for_each(|note| trail::commit(cx, note));
        cx.increment(cx.place(counter));
    }
}

impl Hindsight {
    /// That `literal`, which was demanded wherever `opened` was so, fails now.
    fn failure(&mut self, cx: &mut Lowering<'_>, literal: Literal, opened: SignalId) -> SignalId {
        let (exprs, (expr, is_positive)) = (cx.exprs, literal);
        match exprs[expr] {
            _ if self.signals.len() > MAX_SIGNALS => NEVER,
            _ if !exprs.facts(expr).has_future => {
                let fails = self.add(Signal::Fails(literal));
                self.add(Signal::All(vec![opened, fails]))
            }
            Expr::Next(operand) => {
                let due = self.carried(cx, Window::PREVIOUS, [[opened, ALWAYS]; 2]);
                self.failure(cx, (operand, is_positive), due)
            }
            Expr::Until(bound, p, q) if is_positive => self.unmet(cx, bound, [p, q], opened),
            Expr::Until(bound, p, q) => {
                let goes_on = self.failure(cx, (p, false), ALWAYS);
                let stays = self.add(Signal::All(vec![opened, goes_on]));
                let entries = [[opened, ALWAYS], [stays, goes_on]];
                let watched = self.carried(cx, Window::of(bound), entries);
                self.failure(cx, (q, false), watched)
            }
            _ if exprs.is_conjunction(literal) => {
                let parts = exprs.literals_in(literal).into_iter();
                let failures = parts.map(|part| self.failure(cx, part, opened)).collect();
                self.add(Signal::Any(failures))
            }
            _ => {
                let parts = exprs.literals_in(literal).into_iter();
                let (ahead, present): (Vec<_>, Vec<_>) =
                    parts.partition(|part| exprs.facts(part.0).has_future);
                let opened =
                    present.into_iter().fold(opened, |so_far, part| self.failure(cx, part, so_far));
                if let [only] = ahead[..] {
                    return self.failure(cx, only, opened);
                }
                // Alternatives fail at different steps, so each counts by the nearest it has come.
                let failures = ahead.into_iter().map(|part| {
                    let fails = self.failure(cx, part, opened);
                    self.carried(cx, Window::EVER, [[fails, ALWAYS]; 2])
                });
                let failures = failures.collect();
                self.add(Signal::All(failures))
            }
        }
    }

    /// That `p until q` fails now, since `p` has ended or the time is up.
    fn unmet(
        &mut self,
        cx: &mut Lowering<'_>,
        bound: Bound,
        [p, q]: [ExprId; 2],
        opened: SignalId,
    ) -> SignalId {
        let missed = self.failure(cx, (q, true), ALWAYS);
        let open =
            if bound.from == 0 { self.add(Signal::All(vec![opened, missed])) } else { opened };
        let (within, entries) = (Window::of(bound), [[open, missed]; 2]);
        let waiting = Window { counts: [0, within.counts[1]], capped: within.counts, ..within };
        let mut failures = Vec::new();
        if cx.exprs[p] != Expr::Const(Constant::Bool(true)) {
            let waits = self.carried(cx, waiting, entries);
            failures.push(self.failure(cx, (p, true), waits));
        }
        if let Some(to) = bound.to {
            // Another step may come at the very time of a deadline, and meet it.
            let lifetime = to + i64::from(bound.clock == Clock::Nanoseconds);
            let overdue = Window { counts: [lifetime, i64::MAX], lifetime, ..waiting };
            failures.push(self.carried(cx, overdue, entries));
        }
        self.add(Signal::Any(failures))
    }

    fn carried(
        &mut self,
        e: &mut Emitter<impl Sized>,
        window: Window,
        entries: [[SignalId; 2]; 2],
    ) -> SignalId {
        let trail = Trail::new(e, &self.home, self.counter, window);
        self.add(Signal::Carried(trail, entries))
    }
}
