//! Reductions over arrays.

use rustc_hash::FxHashSet;
use wai_emit::{Emitter, Truth, Val};
use wai_ir::{Binary, FoldOp, Ty, Unary, Value};
use wai_program::{Arithmetic, Expr, ExprId, Reduction};

use super::env::Env;
use crate::Lowering;
use crate::expr::number;

/// An outermost reduction over a constant length up to this needs no loop.
const MAX_UNROLLED: u64 = 16;
/// In a model, whose arrays are mostly `var`s that a loop would have to search, nested reductions
/// need none either, up to this many elements together.
const MAX_UNROLLED_IN_MODEL: u64 = 1024;

/// One element, as a reduction sees it.
struct Element {
    index: Value,
    is_included: Truth,
    body: Val,
}

/// The operands of an [`Expr::Reduce`].
#[derive(Clone, Copy)]
pub(super) struct Reduce {
    pub id: ExprId,
    pub op: Reduction,
    pub index: u32,
    pub len: ExprId,
    pub element: Option<ExprId>,
    pub filter: ExprId,
    pub body: ExprId,
}

impl Reduce {
    pub fn of(cx: &Lowering<'_>, id: ExprId) -> Option<Reduce> {
        let Expr::Reduce { op, index, len, element, filter, body } = cx.exprs[id] else {
            return None;
        };
        Some(Reduce { id, op, index, len, element, filter, body })
    }

    fn element(&self, cx: &mut Lowering<'_>, env: &mut Env, index: Value) -> Element {
        Element { index, is_included: env.truth(cx, self.filter), body: env.eval(cx, self.body) }
    }

    /// What the element at `index`, which `env` binds, adds to each total.
    pub fn inputs(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        index: Value,
    ) -> Vec<(FoldOp, Value)> {
        let own = self.element.map(|element| env.eval(cx, element));
        let is_known = own.map_or(Value::TRUE, |own| cx.is_known(own));
        let element = self.element(cx, env, index);
        let mut inputs = contributions(cx, self.op, &element);
        inputs.push((FoldOp::Any, is_known));
        inputs
    }

    /// Its value, unless it is a sum of integers.
    pub fn result(&self, cx: &mut Lowering<'_>, totals: &[Value]) -> Val {
        let result = conclude(cx, self.op, totals);
        cx.only_if(result, totals[totals.len() - 1])
    }

    pub fn sums_integers(&self, cx: &Lowering<'_>) -> bool {
        self.op == Reduction::Sum && cx.ty(self.id) == Ty::Int
    }
}

impl Env {
    pub(super) fn reduce<'p>(&mut self, cx: &mut Lowering<'p>, expr: ExprId) -> Val {
        let Some(reduce) = Reduce::of(cx, expr) else { return cx.unknown(cx.ty(expr)) };
        if let Some(result) = self.reduce_strided(cx, reduce) {
            return result;
        }
        let invariants = self.invariants(cx, expr, reduce.index);
        let len = self.eval(cx, reduce.len);
        let zero = cx.b.int(0);
        let count = cx.b.select(len.flag, len.value, zero);
        self.limit_turns(cx, expr, count);
        let unrolled = self.unrolled_len(cx, count);
        let totals = fold(cx, count, unrolled, |cx, index| {
            self.with_index(reduce.index, index, len.value, |env| reduce.inputs(cx, env, index))
        });
        let result = if reduce.sums_integers(cx) {
            let sum = sum_integers(cx, count, unrolled, |cx, index| {
                self.with_index(reduce.index, index, len.value, |env| {
                    reduce.element(cx, env, index)
                })
            });
            let is_sound = cx.b.and_not(totals[1], totals[0]);
            cx.only_if(sum, is_sound)
        } else {
            reduce.result(cx, &totals)
        };
        cx.derived(result, &invariants)
    }

    /// The length, if a reduction over it is written out element by element.
    pub(super) fn unrolled_len(&self, cx: &Lowering<'_>, len: Value) -> Option<u64> {
        let len = cx.b.constant(len).filter(|&len| len > 0)?;
        if cx.program.model.is_none() {
            return (self.indices.is_empty() && len <= MAX_UNROLLED).then_some(len);
        }
        let total = self.indices.iter().try_fold(len, |total, &(_, index, outer)| {
            cx.b.constant(index).and(total.checked_mul(cx.b.constant(outer)?))
        })?;
        (total <= MAX_UNROLLED_IN_MODEL).then_some(len)
    }

    /// Works out, ahead of the loop, the largest parts that do not depend on its index.
    pub(super) fn invariants(
        &mut self,
        cx: &mut Lowering<'_>,
        whole: ExprId,
        number: u32,
    ) -> Vec<Val> {
        let parts = loop_parts(cx, whole, number).into_iter();
        let found = parts.filter_map(|(expr, is_invariant)| match cx.exprs[expr] {
            _ if is_invariant => Some(self.eval(cx, expr)),
            Expr::Previous(event, _) => {
                Some(cx.parts.histories.presence(cx, self, event, self.back + 1))
            }
            Expr::Field(event, _) => Some(cx.parts.histories.presence(cx, self, event, self.back)),
            _ => None,
        });
        found.collect()
    }
}

/// The parts of a loop that depend on its index or an inner one, and the largest that do not, each
/// with whether it is one of those.
pub(super) fn loop_parts(cx: &Lowering<'_>, whole: ExprId, number: u32) -> Vec<(ExprId, bool)> {
    let outer = cx.exprs.facts(whole).free_indices & !(1 << number);
    let (mut pending, mut seen, mut found) = (Vec::new(), FxHashSet::default(), Vec::new());
    cx.exprs[whole].for_each_operand(|operand| pending.push(operand));
    while let Some(expr) = pending.pop() {
        if !seen.insert(expr) {
            continue;
        }
        let is_invariant = cx.exprs.facts(expr).free_indices & !outer == 0;
        found.push((expr, is_invariant));
        if !is_invariant && !matches!(cx.exprs[expr], Expr::Previous(..)) {
            cx.exprs[expr].for_each_operand(|operand| pending.push(operand));
        }
    }
    found
}

/// What one element adds to each total. The first says that it spoils the result.
fn contributions(
    e: &mut Emitter<impl Sized>,
    op: Reduction,
    element: &Element,
) -> Vec<(FoldOp, Value)> {
    let &Element { index, is_included, body } = element;
    let (may_be_in, ty) = (e.may(is_included), e.b.ty(body.value));
    if ty == Ty::Bool {
        let hit = e.both(
            is_included,
            if op == Reduction::All { body.truth().not() } else { body.truth() },
        );
        let may_hit = e.may(hit);
        return match op {
            Reduction::Count => {
                vec![(FoldOp::Any, e.b.and_not(may_hit, hit.yes)), (FoldOp::Count, hit.yes)]
            }
            Reduction::IndexOf => {
                let none = e.b.int(i64::MAX);
                [may_hit, hit.yes].map(|hits| (FoldOp::Min, e.b.select(hits, index, none))).into()
            }
            _ => vec![(FoldOp::Any, may_hit), (FoldOp::Any, hit.yes)],
        };
    }
    let known = e.is_known(body);
    let (is_missing, is_in_doubt) =
        (e.b.and_not(may_be_in, known), e.b.and_not(may_be_in, is_included.yes));
    let fold = match op {
        Reduction::Min => FoldOp::Min,
        Reduction::Max => FoldOp::Max,
        _ => FoldOp::Sum,
    };
    let nothing = e.b.literal(ty, fold.identity(ty));
    let total = (fold, e.b.select(is_included.yes, body.value, nothing));
    match op {
        Reduction::Sum => {
            let counts = e.b.not_equal(body.value, nothing);
            let matters = e.b.and(is_in_doubt, counts);
            let spoils = (FoldOp::Any, e.b.or(is_missing, matters));
            if ty == Ty::Int { vec![spoils] } else { vec![spoils, total] }
        }
        Reduction::Average => {
            vec![
                (FoldOp::Any, e.b.or(is_missing, is_in_doubt)),
                total,
                (FoldOp::Count, is_included.yes),
            ]
        }
        _ => {
            let at_most = (fold, e.b.select(may_be_in, body.value, nothing));
            vec![(FoldOp::Any, is_missing), total, at_most, (FoldOp::Any, is_included.yes)]
        }
    }
}

fn conclude(e: &mut Emitter<impl Sized>, op: Reduction, totals: &[Value]) -> Val {
    match op {
        Reduction::Any => Truth::new(totals[1], e.b.not(totals[0])).val(),
        Reduction::All => Truth::new(e.b.not(totals[0]), totals[1]).val(),
        Reduction::IndexOf => {
            let found =
                [e.b.equal(totals[0], totals[1]), e.b.with(Binary::NotEqual, totals[1], i64::MAX)];
            Val::new(totals[1], e.b.all(found))
        }
        Reduction::Sum | Reduction::Count => Val::new(totals[1], e.b.not(totals[0])),
        Reduction::Average => {
            let count = Val::number(e.b.unary(Unary::IntToFloat, totals[2]));
            let sum = conclude(e, Reduction::Sum, totals);
            number::arithmetic(e, Arithmetic::Divide, sum, count)
        }
        Reduction::Min | Reduction::Max => {
            let is_known = [e.b.not(totals[0]), e.b.equal(totals[1], totals[2]), totals[3]];
            // Adding zero turns -0 into +0, so the order of the elements cannot show.
            let zero = e.b.literal(e.b.ty(totals[1]), 0);
            Val::new(e.b.add(totals[1], zero), e.b.all(is_known))
        }
    }
}

fn fold<C>(
    e: &mut Emitter<C>,
    len: Value,
    unrolled: Option<u64>,
    mut inputs: impl FnMut(&mut Emitter<C>, Value) -> Vec<(FoldOp, Value)>,
) -> Vec<Value> {
    let Some(len) = unrolled else {
        let index = e.b.open_fold();
        let inputs = inputs(e, index);
        return e.b.close_fold(index, len, &inputs);
    };
    let mut totals = Vec::new();
    for index in 0..len {
        let index = e.b.int(index as i64);
        for (at, (op, input)) in inputs(e, index).into_iter().enumerate() {
            let input =
                if op == FoldOp::Count { e.b.unary(Unary::BoolToInt, input) } else { input };
            if at == totals.len() {
                let ty = e.b.ty(input);
                totals.push(e.b.literal(ty, op.identity(ty)));
            }
            // A NaN makes the result unknown, so it does not matter that these pass it on.
            let op = match op {
                FoldOp::Min => Binary::Min,
                FoldOp::Max => Binary::Max,
                FoldOp::Sum | FoldOp::Count => Binary::Add,
                FoldOp::Any => Binary::Or,
            };
            totals[at] = e.b.binary(op, totals[at], input);
        }
    }
    totals
}

/// Unknown if any partial sum overflows.
fn sum_integers<'p>(
    cx: &mut Lowering<'p>,
    len: Value,
    unrolled: Option<u64>,
    mut element: impl FnMut(&mut Lowering<'p>, Value) -> Element,
) -> Val {
    let zero = cx.b.int(0);
    let (total, fits) = (cx.b.local(zero), cx.b.local(Value::TRUE));
    let mut add = |cx: &mut Lowering<'p>, index| {
        let Element { is_included, body, .. } = element(cx, index);
        let (term, so_far) = (cx.b.select(is_included.yes, body.value, zero), cx.b.read(total));
        let sum = number::arithmetic(cx, Arithmetic::Add, Val::number(so_far), Val::number(term));
        cx.b.write(total, sum.value);
        cx.update(fits, Binary::And, sum.flag);
    };
    match unrolled.filter(|_| cx.program.model.is_some()) {
        Some(len) => (0..len).for_each(|index| {
            let index = cx.b.int(index as i64);
            add(cx, index);
        }),
        None => cx.each_index(len, add),
    }
    Val::new(cx.b.read(total), cx.b.read(fits))
}
