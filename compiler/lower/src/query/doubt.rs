//! What a query only may have: rows under a condition that is unknown, and events that are missing
//! from a window because their filter was unknown or the window was full.

use wai_emit::{Emitter, FOREVER, NEVER};
use wai_ir::report::Site;
use wai_ir::{Binary, CellId, Place, Value};
use wai_program::query::Window;
use wai_program::{Expr, ExprId};

use super::keyed::{Keyed, key_width};
use super::{Engine, Owner, Turn};
use crate::expr::Env;
use crate::step::checks;
use crate::{Lowering, query, report};

/// Whether something certainly is so, and whether it may be.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub yes: Value,
    pub may: Value,
    /// How nearly it is so, where margins are wanted and a condition went into it.
    pub margin: Option<Value>,
}

impl Lanes {
    pub const NO: Lanes = Lanes::sure(Value::FALSE);

    pub const fn sure(yes: Value) -> Lanes {
        Lanes::new(yes, yes)
    }

    pub const fn new(yes: Value, may: Value) -> Lanes {
        Lanes { yes, may, margin: None }
    }
}

/// Whether any of the [`Lanes`] that a loop comes across is so.
pub(super) struct AnyLanes {
    yes: Place,
    may: Place,
    margin: Option<Place>,
}

/// How long a window lacks an event: until that event would have left it.
pub(super) struct Marks {
    window: Window,
    /// The events or the batches that have gone through the window.
    pub progress: CellId,
    doubted_until: CellId,
    lost_until: CellId,
    /// For `unique`, the keys whose latest event is doubted, and how many they are.
    keys: Option<(Keyed, CellId)>,
}

impl Marks {
    pub(super) fn new(e: &mut Emitter<impl Sized>, owner: &Owner, window: &Window) -> Marks {
        let [doubted_until, lost_until] =
            ["doubted_until", "lost_until"].map(|name| e.int_cell(&owner.home, name, NEVER));
        let keys = match window {
            Window::Unique(keys) if owner.is_strict => Some((
                Keyed::new(e, &owner.home, key_width(keys.len()), owner.capacity),
                e.int_cell(&owner.home, "doubted_keys", 0),
            )),
            _ => None,
        };
        Marks {
            window: window.clone(),
            progress: e.int_cell(&owner.home, "progress", 0),
            doubted_until,
            lost_until,
            keys,
        }
    }

    /// A certain event has replaced whatever a `unique` window held for these keys.
    pub(super) fn settle_key(&self, e: &mut Emitter<impl Sized>, key: &[Value]) {
        let Some((table, count)) = &self.keys else { return };
        let doubted = e.get(*count);
        let any = e.b.with(Binary::NotEqual, doubted, 0);
        e.rarely(any, |e| {
            let row = table.row_of(e, key);
            let exists = e.is_row(row);
            e.when(exists, |e| {
                table.discard(e, row);
                e.step_by(*count, -1);
            });
        });
    }
}

impl<'p> Turn<'p> {
    /// Null for want of an event, as in an empty window, is plainly not true. But an action is not
    /// let through for want of its context.
    pub(super) fn condition(&self, cx: &mut Lowering<'p>, env: &mut Env, expr: ExprId) -> Lanes {
        let (truth, query) = (env.truth(cx, expr), self.query);
        if !self.owner.is_strict {
            return Lanes::sure(truth.yes);
        }
        let gates = !self.onward.is_empty()
            || query.check.is_some_and(|check| !cx.program[check].gates.is_empty());
        let is_own = |event| env.arrival_of(event).is_some();
        let needs_context = gates && !cx.exprs.facts(expr).names.iter().copied().all(is_own);
        let is_ruled_out = if needs_context { truth.no } else { cx.b.or(truth.no, truth.waits) };
        let margin = self.condition_margin(cx, env, expr);
        Lanes { yes: truth.yes, may: cx.b.not(is_ruled_out), margin }
    }

    /// A condition on the arriving event, which itself only may have come.
    pub(super) fn filter(&self, cx: &mut Lowering<'p>, env: &mut Env, expr: ExprId) -> Lanes {
        let (own, is_certain) = (self.condition(cx, env, expr), env.is_certain());
        let yes = cx.b.and(own.yes, is_certain);
        if self.owner.is_strict { Lanes { yes, ..own } } else { Lanes::sure(yes) }
    }

    /// Whether any row can be, whatever the columns that `env` leaves unbound hold.
    pub(super) fn may_have_row(&self, cx: &mut Lowering<'p>, env: &Env) -> Value {
        let (query, mut env) = (self.query, env.clone());
        let conditions =
            [query.having].into_iter().chain(query.is_per_event.then_some(query.condition));
        let may: Vec<_> = conditions.map(|expr| self.may_hold(cx, &mut env, expr)).collect();
        cx.b.all(may)
    }

    /// The same of one condition. Unbound columns are unknown, which `is null` and `??` would
    /// take for their value.
    pub(super) fn may_hold(
        &self,
        cx: &mut Lowering<'p>,
        env: &mut Env,
        condition: ExprId,
    ) -> Value {
        let (mut pending, mut seen) = (vec![condition], rustc_hash::FxHashSet::default());
        while let Some(expr) = pending.pop() {
            match &cx.exprs[expr] {
                _ if !cx.exprs.facts(expr).has_key || !seen.insert(expr) => {}
                Expr::Known(_) | Expr::OrElse(..) => return Value::TRUE,
                node => node.for_each_operand(|operand| pending.push(operand)),
            }
        }
        let truth = env.truth(cx, condition);
        if cx.exprs.facts(condition).has_key {
            cx.may(truth)
        } else {
            self.condition(cx, env, condition).may
        }
    }

    pub(super) fn doubt(&self, e: &mut Emitter<impl Sized>, condition: Value) {
        if self.owner.is_strict {
            e.raise(self.is_doubted, condition);
        }
    }

    fn doubt_any_row(&self, cx: &mut Lowering<'p>, stream: usize) {
        let mut env = self.env.clone();
        if let Some(source) =
            self.query.sources.get(stream).filter(|_| !self.query.streams().is_empty())
        {
            let vals = query::values_of(cx, &mut env, &source.kept);
            query::bind_columns(cx, &mut env, &source.kept, &vals);
        }
        let may = self.may_have_row(cx, &env);
        self.doubt(cx, may);
    }

    /// The arriving event may or may not belong in the stream's window, and is left out.
    pub(super) fn doubt_event(&self, cx: &mut Lowering<'p>, stream: usize) {
        self.doubt_any_row(cx, stream);
        self.doubt_window(cx, stream);
    }

    pub(super) fn doubt_window(&self, cx: &mut Lowering<'p>, stream: usize) {
        let marks = &self.marks[stream];
        match (&marks.keys, &marks.window) {
            _ if self.query.streams().get(stream).is_some_and(|it| it.is_unidirectional) => {}
            (Some((table, count)), Window::Unique(keys))
                if self.env.arrival_of(self.query.sources[stream].event).is_some() =>
            {
                let vals = query::eval_all(cx, &mut self.env.clone(), keys.iter().copied());
                let key = table.key_of(cx, &vals);
                let row = table.obtain(cx, &key, |cx, _| cx.step_by(*count, 1));
                let is_full = cx.b.with(Binary::Equal, row, 0);
                cx.when(is_full, |cx| self.lose_event(cx, stream));
            }
            _ => self.doubt_whole_window(cx, stream),
        }
    }

    pub(super) fn doubt_whole_window(&self, e: &mut Emitter<impl Sized>, stream: usize) {
        let marks = &self.marks[stream];
        self.mark(e, marks, marks.doubted_until);
    }

    /// There is no room for the arriving event.
    pub(super) fn lose_event(&self, cx: &mut Lowering<'p>, stream: usize) {
        self.say_full(cx);
        self.mark(cx, &self.marks[stream], self.marks[stream].lost_until);
    }

    pub(super) fn say_full(&self, cx: &mut Lowering<'p>) {
        report::verdict(cx, Site::Capacity(self.query.item.name.clone()), None);
        self.doubt(cx, Value::TRUE);
    }

    /// Says why a proposal is about to be unknown.
    pub(super) fn say_if_full(&self, cx: &mut Lowering<'p>) {
        if let (Engine::Queue(queue), Some(_)) = (&self.engine, self.query.check) {
            let is_full = queue.is_full(cx);
            cx.rarely(is_full, |cx| {
                report::verdict(cx, Site::Capacity(self.query.item.name.clone()), None)
            });
        }
    }

    fn mark(&self, e: &mut Emitter<impl Sized>, marks: &Marks, until: CellId) {
        let progress = e.get(marks.progress);
        let end = match marks.window {
            Window::Time(period) => self.after(e, period),
            Window::Length(length) => e.b.with(Binary::Add, progress, length),
            Window::TimeBatch(_) | Window::LengthBatch(_) => e.b.with(Binary::Add, progress, 1),
            Window::All | Window::Unique(_) => e.b.int(FOREVER),
        };
        e.set(until, end);
    }

    /// Whether a window has lost an event, and whether it may lack one, once `ahead` more have come.
    pub(super) fn lacks(&self, e: &mut Emitter<impl Sized>, marks: &[Marks], ahead: i64) -> Lanes {
        marks.iter().fold(Lanes::NO, |so_far, marks| {
            let progress = e.get(marks.progress);
            let now = match marks.window {
                Window::Time(_) => self.env.clock,
                _ => e.b.with(Binary::Add, progress, ahead),
            };
            let [is_lost, is_doubted] = [marks.lost_until, marks.doubted_until].map(|until| {
                let until = e.get(until);
                e.b.less(now, until)
            });
            let keys = marks.keys.as_ref().map_or(Value::FALSE, |keys| {
                let count = e.get(keys.1);
                e.b.with(Binary::NotEqual, count, 0)
            });
            let may = e.b.any([is_lost, is_doubted, keys]);
            so_far.or(e, Lanes::new(is_lost, may))
        })
    }

    /// Ends a turn for the query's check and for what reads its rows.
    pub(super) fn report_doubt(&self, cx: &mut Lowering<'p>) {
        let (is_doubted, has_row) = (cx.get(self.is_doubted), cx.get(self.has_row));
        if let Some(check) = self.query.check {
            cx.parts.checks.mark_judged(cx, check, &mut None, Value::TRUE);
            let is_unknown = cx.b.and_not(is_doubted, has_row);
            let is_news = cx.b.and(is_unknown, cx.b.bool(self.reports));
            cx.rarely(is_news, |cx| {
                checks::report_check(cx, &mut self.env.clone(), check, Value::FALSE)
            });
        }
        self.outbox.iter().for_each(|outbox| cx.raise(outbox.is_doubted, is_doubted));
        [self.is_doubted, self.has_row].into_iter().for_each(|cell| cx.set(cell, Value::FALSE));
    }
}

impl Lanes {
    pub(super) fn and(self, e: &mut Emitter<impl Sized>, b: Lanes) -> Lanes {
        combine_lanes(e, [self, b], Binary::And, Binary::Min)
    }

    pub(super) fn or(self, e: &mut Emitter<impl Sized>, b: Lanes) -> Lanes {
        combine_lanes(e, [self, b], Binary::Or, Binary::Max)
    }
}

fn combine_lanes(
    e: &mut Emitter<impl Sized>,
    [a, b]: [Lanes; 2],
    on_lanes: Binary,
    on_margins: Binary,
) -> Lanes {
    let margin = a.margin.or(b.margin).map(|_| {
        let [a, b] = [a, b].map(|lanes| query::margin::margin_of(e, lanes));
        e.b.binary(on_margins, a, b)
    });
    let [yes, may] = [(a.yes, b.yes), (a.may, b.may)].map(|(a, b)| e.b.binary(on_lanes, a, b));
    Lanes { yes, may, margin }
}

impl AnyLanes {
    pub(super) fn new<'p>(cx: &mut Lowering<'p>, turn: &Turn<'p>, may: Value) -> AnyLanes {
        let margin = turn.is_gauged(cx).then(|| {
            let none = query::margin::margin_of(cx, Lanes::NO);
            cx.b.local(none)
        });
        AnyLanes { yes: cx.b.local(Value::FALSE), may: cx.b.local(may), margin }
    }

    pub(super) fn include(&self, e: &mut Emitter<impl Sized>, lanes: Lanes) {
        e.update(self.yes, Binary::Or, lanes.yes);
        e.update(self.may, Binary::Or, lanes.may);
        if let Some((greatest, margin)) = self.margin.zip(lanes.margin) {
            e.update(greatest, Binary::Max, margin);
        }
    }

    pub(super) fn result(&self, e: &mut Emitter<impl Sized>) -> Lanes {
        let margin = self.margin.map(|place| e.b.read(place));
        Lanes { yes: e.b.read(self.yes), may: e.b.read(self.may), margin }
    }
}
