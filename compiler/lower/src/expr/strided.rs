//! Reductions over numbers that `unpack` reads at even steps, as the points of a cloud lie.
//!
//! The layout is known only as a message comes, so there are two loops. The *plain* one is for
//! little-endian `f32`s within the array, with all else known. It has no branch and no Kleene
//! logic, so a back end can run it on vectors. If it compares a NaN after all, its result is dropped
//! and the general loop runs. All such reductions over one arriving record share their loops.

use std::collections::{BTreeMap, BTreeSet};

use wai_emit::Val;
use wai_ir::{Address, Binary, FoldOp, Place, Ty, Unary, Value, Width};
use wai_program::datatype::FLOAT32;
use wai_program::{Arithmetic, Constant, Expr, ExprId, Reduction};

use super::env::Env;
use super::reduce::{Reduce, loop_parts};
use super::unpack::offset_of;
use crate::Lowering;

/// An offset that is `first + index * step` while the conditions hold.
#[derive(Default)]
struct Line {
    /// The terms of `first`.
    terms: Vec<ExprId>,
    step: Option<ExprId>,
    conditions: Vec<ExprId>,
}

/// An `unpack` as the plain loop does it.
struct Load {
    expr: ExprId,
    first: Address,
    step: Value,
}

impl Line {
    fn of(cx: &Lowering<'_>, reduce: &Reduce, offset: ExprId) -> Option<Line> {
        let mut line = Line::default();
        line.add(cx, reduce, offset)?;
        line.step.and(Some(line))
    }

    fn add(&mut self, cx: &Lowering<'_>, reduce: &Reduce, term: ExprId) -> Option<()> {
        let is_index = |expr: ExprId| cx.exprs[expr] == Expr::Index(reduce.index);
        match cx.exprs[term] {
            _ if is_invariant(cx, reduce, term) => self.terms.push(term),
            Expr::Arithmetic(Arithmetic::Add, a, b) => {
                self.add(cx, reduce, a)?;
                self.add(cx, reduce, b)?;
            }
            Expr::Arithmetic(Arithmetic::Multiply, a, b) if self.step.is_none() => {
                let (index, step) = if is_index(a) { (a, b) } else { (b, a) };
                self.step =
                    Some((is_index(index) && is_invariant(cx, reduce, step)).then_some(step)?);
            }
            Expr::If(condition, then, _) if is_invariant(cx, reduce, condition) => {
                self.conditions.push(condition);
                self.add(cx, reduce, then)?;
            }
            _ => return None,
        }
        Some(())
    }
}

fn is_invariant(cx: &Lowering<'_>, reduce: &Reduce, expr: ExprId) -> bool {
    cx.exprs.facts(expr).free_indices & !cx.exprs.facts(reduce.id).free_indices == 0
}

/// The reduction's `unpack`s that have an index, if there are some and all read at even steps.
fn lines(cx: &Lowering<'_>, reduce: &Reduce) -> Option<Vec<(ExprId, Line)>> {
    if !cx.exprs.facts(reduce.id).has_unpack || reduce.sums_integers(cx) {
        return None;
    }
    let mut lines = Vec::new();
    for (expr, _) in loop_parts(cx, reduce.id, reduce.index).into_iter().filter(|part| !part.1) {
        let Expr::Unpack { byte, datatype, is_big_endian } = cx.exprs[expr] else { continue };
        let (offset, mut operands) = (offset_of(cx, byte)?, vec![datatype, is_big_endian]);
        cx.exprs[byte].for_each_operand(|operand| operands.push(operand));
        if !operands.iter().all(|&it| it == offset || is_invariant(cx, reduce, it)) {
            return None;
        }
        lines.push((expr, Line::of(cx, reduce, offset)?));
    }
    (!lines.is_empty()).then_some(lines)
}

/// Whether it would keep others from running on vectors if it shared their loop.
fn is_in_order(cx: &Lowering<'_>, reduce: &Reduce) -> bool {
    matches!(reduce.op, Reduction::Sum | Reduction::Average | Reduction::IndexOf)
        || cx.ty(reduce.body) == Ty::Int
}

impl Env {
    /// Works out the strided reductions that are kept of the arriving record, in as few loops as
    /// there can be.
    pub fn reduce_arriving_bytes(&mut self, cx: &mut Lowering<'_>) {
        let Some(event) = self.arrival.as_ref().map(|arrival| arrival.event) else { return };
        if !cx.program.schema[event].has_packed_array()
            || !cx.parts.histories.is_arriving(cx, self, event)
        {
            return;
        }
        let columns = cx.parts.histories.column_exprs(cx, self, event).into_iter();
        let mut pending: Vec<_> = columns.filter_map(|expr| Reduce::of(cx, expr)).collect();
        pending.retain(|reduce| lines(cx, reduce).is_some() && !is_in_order(cx, reduce));
        // Operands come first, so one that needs another's result is in a later group.
        while let Some(&first) = pending.first() {
            let waiting: Vec<_> = pending.iter().map(|reduce| reduce.id).collect();
            let is_ready = |reduce: &Reduce| {
                let mut others = waiting.iter().filter(|&&other| other < reduce.id);
                others.all(|&other| !cx.exprs.contains(reduce.id, |node| *node == cx.exprs[other]))
            };
            let shares =
                |it: &mut Reduce| (it.len, it.index) == (first.len, first.index) && is_ready(it);
            let group: Vec<_> = pending.extract_if(.., shares).collect();
            for (reduce, result) in group.iter().zip(self.reduce_together(cx, &group)) {
                self.assume(cx, reduce.id, result);
            }
        }
    }

    pub(super) fn reduce_strided(&mut self, cx: &mut Lowering<'_>, reduce: Reduce) -> Option<Val> {
        lines(cx, &reduce)?;
        self.reduce_together(cx, &[reduce]).pop()
    }

    /// They have the same length and index.
    fn reduce_together(&mut self, cx: &mut Lowering<'_>, group: &[Reduce]) -> Vec<Val> {
        let invariants: Vec<_> =
            group.iter().map(|it| self.invariants(cx, it.id, it.index)).collect();
        let (len, zero) = (self.eval(cx, group[0].len), cx.b.int(0));
        let count = cx.b.select(len.flag, len.value, zero);
        let results = group.iter().map(|reduce| {
            let unknown = cx.unknown(cx.ty(reduce.id));
            [unknown.value, unknown.flag].map(|half| cx.b.local(half))
        });
        let results: Vec<_> = results.collect();

        let mut needs = Vec::new();
        let loads = self.plain_loads(cx, group, count, &mut needs);
        let mut plain = self.with_all_known(cx, group, &mut needs);
        let (is_plain, is_open) = (cx.b.all(needs), cx.b.local(Value::TRUE));
        cx.when(is_plain, |cx| {
            let met_nan = plain.run(cx, group, count, &results, |cx, env, index| {
                env.assume_plain(cx, group, &loads, index)
            });
            cx.b.write(is_open, met_nan);
        });
        let is_open = cx.b.read(is_open);
        cx.when(is_open, |cx| _ = self.run(cx, group, count, &results, |_, _, _| Value::FALSE));

        let results = results.into_iter().zip(invariants).map(|([value, flag], invariants)| {
            let result = Val::new(cx.b.read(value), cx.b.read(flag));
            cx.derived(result, &invariants)
        });
        results.collect()
    }

    /// One loop, which writes `results`. Gives whether `prepare` was true at any index.
    fn run(
        &mut self,
        cx: &mut Lowering<'_>,
        group: &[Reduce],
        count: Value,
        results: &[[Place; 2]],
        prepare: impl FnOnce(&mut Lowering<'_>, &mut Env, Value) -> Value,
    ) -> Value {
        let index = cx.b.open_fold();
        let (mut inputs, mut ends) = (Vec::new(), vec![1]);
        self.with_index(group[0].index, index, count, |env| {
            inputs.push((FoldOp::Any, prepare(cx, env, index)));
            for reduce in group {
                inputs.extend(reduce.inputs(cx, env, index));
                ends.push(inputs.len());
            }
        });
        let totals = cx.b.close_fold(index, count, &inputs);
        for ((reduce, places), ends) in group.iter().zip(results).zip(ends.windows(2)) {
            let result = reduce.result(cx, &totals[ends[0]..ends[1]]);
            cx.b.write(places[0], result.value);
            cx.b.write(places[1], result.flag);
        }
        totals[0]
    }

    /// Adds to `needs` what makes each load an `f32` inside its array.
    fn plain_loads(
        &mut self,
        cx: &mut Lowering<'_>,
        group: &[Reduce],
        count: Value,
        needs: &mut Vec<Value>,
    ) -> Vec<Load> {
        /// Numbers below this can be added and multiplied by an index without overflow.
        const SMALL: i64 = 1 << 32;
        let lines: Vec<_> = group.iter().filter_map(|reduce| lines(cx, reduce)).flatten().collect();
        let mut loads = Vec::<Load>::new();
        for (expr, line) in lines {
            let Expr::Unpack { byte, datatype, is_big_endian } = cx.exprs[expr] else { continue };
            let (Some(bytes), Some(step)) = (self.bytes_around(cx, byte), line.step) else {
                continue;
            };
            if loads.iter().any(|load| load.expr == expr) {
                continue;
            }
            let mut small = |cx: &mut Lowering<'_>, expr| {
                let val = self.eval(cx, expr);
                needs.extend([val.flag, cx.b.with(Binary::Below, val.value, SMALL)]);
                val.value
            };
            let (step, datatype, zero) = (small(cx, step), small(cx, datatype), cx.b.int(0));
            let first = line.terms.iter().fold(zero, |sum, &term| {
                let term = small(cx, term);
                cx.b.add(sum, term)
            });
            let last = cx.b.with(Binary::Subtract, count, 1);
            let last = cx.b.multiply(last, step);
            let last = cx.b.add(first, last);
            let end = cx.b.with(Binary::Add, last, Width::F32.bytes().into());
            needs.extend([
                cx.b.less_equal(end, bytes.len),
                cx.b.with(Binary::Equal, datatype, FLOAT32),
            ]);
            needs.push(self.truth(cx, is_big_endian).no);
            needs.extend(line.conditions.iter().map(|&condition| self.truth(cx, condition).yes));
            let first = Address { base: cx.b.add(bytes.first.base, first), ..bytes.first };
            loads.push(Load { expr, first, step });
        }
        loads
    }

    /// The situation in which all that the loops take from outside is known, which is added to `needs`.
    fn with_all_known(
        &mut self,
        cx: &mut Lowering<'_>,
        group: &[Reduce],
        needs: &mut Vec<Value>,
    ) -> Env {
        let parts: Vec<_> = group.iter().flat_map(|it| loop_parts(cx, it.id, it.index)).collect();
        let mut known = self.clone();
        for (expr, _) in parts.into_iter().filter(|part| part.1) {
            if matches!(cx.exprs[expr], Expr::Const(_)) {
                continue;
            }
            let val = self.eval(cx, expr);
            needs.push(cx.is_known(val));
            let is_bool = cx.ty(expr) == Ty::Bool;
            let val = if is_bool { cx.certain(val.value).val() } else { Val::number(val.value) };
            known.assume(cx, expr, val);
        }
        known
    }

    /// Gives the loads their values at `index`, and takes each comparison of floats that is not
    /// true to be false. Gives whether that may be wrong at an element that counts.
    fn assume_plain(
        &mut self,
        cx: &mut Lowering<'_>,
        group: &[Reduce],
        loads: &[Load],
        index: Value,
    ) -> Value {
        for &Load { expr, first, step } in loads {
            let passed = cx.b.multiply(index, step);
            let base = cx.b.add(first.base, passed);
            let number = cx.b.load(Address { base, ..first }, Width::F32);
            self.assume(cx, expr, Val::number(number));
        }
        let guards: Vec<_> =
            group.iter().map(|reduce| self.exact_part(cx, reduce.filter)).collect();
        let mut compared = BTreeMap::<_, BTreeSet<_>>::new();
        for (reduce, guard) in group.iter().zip(guards) {
            let mut sides = Vec::new();
            for comparison in comparisons(cx, reduce) {
                let truth = self.truth(cx, comparison);
                let truth = cx.certain(truth.yes);
                self.assume(cx, comparison, truth.val());
                cx.exprs[comparison].for_each_operand(|side| sides.push(side));
            }
            // Those that do not vary are known already, or constants.
            sides.retain(|&side| match cx.exprs[side] {
                Expr::Const(Constant::Float(bits)) => f64::from_bits(bits).is_nan(),
                Expr::Const(_) => true,
                _ => !is_invariant(cx, reduce, side),
            });
            compared.entry(guard).or_default().extend(sides);
        }
        let doubts = compared.into_iter().map(|(guard, sides)| {
            let are_known = self.are_surely_known(cx, sides);
            cx.b.and_not(guard, are_known)
        });
        let doubts: Vec<_> = doubts.collect();
        cx.b.any(doubts)
    }

    /// One test of the floats' sum, which is NaN if any is. Opposite infinities fail it too.
    fn are_surely_known(&mut self, cx: &mut Lowering<'_>, floats: BTreeSet<ExprId>) -> Value {
        let (mut sum, mut flags) = (None, Vec::new());
        for float in floats {
            let val = self.eval(cx, float);
            let term = cx.b.unary(Unary::RoundToF32, val.value);
            let total = sum.map_or(term, |sum| cx.b.add(sum, term));
            sum = Some(cx.b.unary(Unary::RoundToF32, total));
            flags.push(val.flag);
        }
        flags.extend(sum.map(|sum| cx.b.equal(sum, sum)));
        cx.b.all(flags)
    }

    /// The `known`s that a filter needs. Where one is false, no comparison matters.
    fn exact_part(&mut self, cx: &mut Lowering<'_>, filter: ExprId) -> Value {
        match &cx.exprs[filter] {
            Expr::Known(_) => self.truth(cx, filter).yes,
            Expr::And(all) => all.iter().fold(Value::TRUE, |so_far, &operand| {
                let part = self.exact_part(cx, operand);
                cx.b.and(so_far, part)
            }),
            _ => Value::TRUE,
        }
    }
}

/// The comparisons of floats that vary with the reduction's index alone, operands first. Those in
/// a branch that a constant rules out do not count.
fn comparisons(cx: &Lowering<'_>, reduce: &Reduce) -> BTreeSet<ExprId> {
    let bound = cx.exprs.facts(reduce.id).free_indices | 1 << reduce.index;
    let mut pending: Vec<_> =
        [reduce.filter, reduce.body].into_iter().chain(reduce.element).collect();
    let mut seen = BTreeSet::new();
    while let Some(expr) = pending.pop() {
        match cx.exprs[expr] {
            _ if is_invariant(cx, reduce, expr) || !seen.insert(expr) => {}
            Expr::If(condition, a, b)
                if let Expr::Const(Constant::Bool(is_a)) = cx.exprs[condition] =>
            {
                pending.push(if is_a { a } else { b })
            }
            Expr::Unpack { .. }
            | Expr::Previous(..)
            | Expr::Reduce { .. }
            | Expr::Iterate { .. } => {}
            ref node => node.for_each_operand(|operand| pending.push(operand)),
        }
    }
    seen.retain(|&expr| {
        matches!(cx.exprs[expr], Expr::Compare(_, side, ..) if cx.ty(side) == Ty::Float)
            && cx.exprs.facts(expr).free_indices & !bound == 0
    });
    seen
}
