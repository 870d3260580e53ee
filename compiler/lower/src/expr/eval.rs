//! Works out an expression in an [`Env`].

use wai_analysis::Timeline;
use wai_emit::{Emitter, Truth, Val};
use wai_ir::{Binary, Ty, Unary, Value};
use wai_program::{Comparison, Constant, Expr, ExprId};

use super::env::{Env, MemoKey};
use crate::expr::{budget, number};
use crate::record::access;
use crate::{Lowering, Refusal, model, silence};

impl Env {
    pub fn truth(&mut self, cx: &mut Lowering<'_>, expr: ExprId) -> Truth {
        self.eval(cx, expr).truth()
    }

    pub(super) fn memo_key(&self, cx: &Lowering<'_>, expr: ExprId) -> MemoKey {
        let facts = cx.exprs.facts(expr);
        let timeline = if facts.has_past { self.timeline } else { Timeline::default() };
        (expr, timeline, self.frame_of(facts.free_indices))
    }

    /// The expression's value, if it has been worked out where this code can use it.
    pub(super) fn recalled(&self, cx: &Lowering<'_>, expr: ExprId) -> Option<Val> {
        let &(val, scope) = self.memo.get(&self.memo_key(cx, expr))?;
        cx.b.is_open(scope).then_some(val)
    }

    /// Takes `val` as the expression's value in the present block.
    pub fn assume(&mut self, cx: &mut Lowering<'_>, expr: ExprId, val: Val) {
        self.memo.insert(self.memo_key(cx, expr), (val, cx.b.scope()));
    }

    pub fn eval(&mut self, cx: &mut Lowering<'_>, expr: ExprId) -> Val {
        if !budget::may_evaluate(cx, expr) {
            return cx.unknown(cx.ty(expr));
        }
        if let Some(val) = self.recalled(cx, expr) {
            return val;
        }
        let val = self.by_which_came(cx, expr).unwrap_or_else(|| {
            let kept = cx.parts.histories.kept_reduction(cx, self, expr);
            let val = kept.unwrap_or_else(|| self.work_out(cx, expr));
            if self.minds_silence { silence::veiled(cx, self, expr, val) } else { val }
        });
        self.assume(cx, expr, val);
        val
    }

    fn work_out(&mut self, cx: &mut Lowering<'_>, expr: ExprId) -> Val {
        let (node, ty) = (&cx.exprs[expr], cx.ty(expr));
        match *node {
            Expr::Const(value) => return constant(cx, value, ty),
            Expr::Field(event, ref path) | Expr::Len(event, ref path) => {
                let val = access::field(cx, self, event, path);
                return model::as_drawn(cx, self, expr, event, val);
            }
            Expr::Var(var) => return model::read_var(cx, var),
            Expr::Index(number) => {
                let bound = self.indices.iter().rfind(|(other, ..)| *other == number);
                return bound.map_or_else(|| cx.unknown(ty), |&(_, index, _)| Val::number(index));
            }
            Expr::Occurs(event) => {
                let truth = self
                    .arrival_of(event)
                    .map(|arrival| Truth::new(arrival.is_certain, Value::FALSE));
                return truth.unwrap_or(Truth::FALSE).val();
            }
            Expr::Now => return Val::number(number::seconds(cx, self.clock)),
            Expr::Age(event) => return cx.parts.histories.age(cx, self, event),
            Expr::Dt(event) => return cx.parts.histories.interval(cx, self, event),
            Expr::Previous(_, operand) if cx.exprs.facts(operand).free_indices != 0 => {
                return self.one_further_back(|env| env.eval(cx, operand));
            }
            Expr::Previous(event, operand) => {
                return cx.parts.histories.column(cx, self, event, operand, self.back + 1);
            }
            Expr::AsOf(event, operand) if cx.parts.histories.is_arriving(cx, self, event) => {
                return self.eval(cx, operand);
            }
            Expr::AsOf(event, operand) => {
                return cx.parts.histories.column(cx, self, event, operand, self.back);
            }
            Expr::Unpack { .. } => return self.unpack(cx, expr),
            Expr::Iterate { .. } => return self.iterate(cx, expr),
            Expr::Carried(number, part) => {
                let state = self.carried.iter().rfind(|state| state.0 == number);
                return state.map_or_else(|| cx.unknown(ty), |state| state.1[part as usize]);
            }
            Expr::Part(whole, part) => {
                self.eval(cx, whole);
                let state = self.last_states.get(&self.memo_key(cx, whole));
                return state.map_or_else(|| cx.unknown(ty), |state| state[part as usize]);
            }
            Expr::Reduce { .. } => return self.reduce(cx, expr),
            Expr::Past(_) => {
                return cx.parts.past.truth(cx, self, expr).val();
            }
            Expr::Key(index) => return cx.parts.slices.key(cx, self, index),
            // One that is bound is in the memo.
            Expr::Column(_) => return cx.unknown(ty),
            Expr::Next(_) | Expr::Until(..) => {
                cx.refuse_expr(Refusal::FutureOutsideProperty, expr);
                return cx.unknown(ty);
            }
            _ => {}
        }
        let mut args = Vec::new();
        node.for_each_operand(|operand| args.push(self.eval(cx, operand)));
        let result = self.set_lookup(cx, node).unwrap_or_else(|| apply(cx, node, &args, ty));
        cx.derived(result, &args)
    }

    /// `x == a or x == b or ...` on nearby integers, as one test of a bit.
    fn set_lookup(&mut self, cx: &mut Lowering<'_>, node: &Expr) -> Option<Val> {
        let Expr::Or(options) = node else { return None };
        let tests = options.iter().map(|&option| match cx.exprs[option] {
            Expr::Compare(Comparison::Equal, x, constant, _) => match cx.exprs[constant] {
                Expr::Const(Constant::Int(member)) => Some((x, member)),
                _ => None,
            },
            _ => None,
        });
        let tests: Vec<_> =
            tests.collect::<Option<_>>().filter(|tests: &Vec<_>| tests.len() > 2)?;
        let (x, low) = (tests[0].0, tests.iter().map(|test| test.1).min()?);
        let members = tests.iter().try_fold(0u64, |members, &(other, member)| {
            let bit = 1u64.checked_shl(member.checked_sub(low)?.try_into().ok()?)?;
            (other == x).then_some(members | bit)
        })?;
        let x = self.eval(cx, x);
        Some(number::is_member(cx, x, low, members).val())
    }
}

pub fn constant(e: &mut Emitter<impl Sized>, constant: Constant, ty: Ty) -> Val {
    match constant {
        Constant::Unknown => e.unknown(ty),
        Constant::Bool(bool) => if bool { Truth::TRUE } else { Truth::FALSE }.val(),
        Constant::Int(int) => Val::number(e.b.int(int)),
        Constant::Float(bits) => Val::number(e.b.literal(Ty::Float, bits)),
        Constant::Text(symbol) => Val::number(e.b.int(symbol.0 as i64)),
    }
}

/// An operator that needs nothing but its operands' values.
fn apply(e: &mut Emitter<impl Sized>, node: &Expr, args: &[Val], ty: Ty) -> Val {
    let truths = args.iter().map(|arg| arg.truth());
    match *node {
        Expr::Not(_) => args[0].truth().not().val(),
        Expr::And(_) => truths.fold(Truth::TRUE, |all, next| e.both(all, next)).val(),
        Expr::Or(_) => truths.fold(Truth::TRUE, |none, next| e.both(none, next.not())).not().val(),
        Expr::Implies(..) => e.both(args[0].truth(), args[1].truth().not()).not().val(),
        Expr::If(..) => e.conditional(args[0].truth(), args[1], args[2]),
        Expr::Known(_) => {
            let known = e.is_known(args[0]);
            e.certain(known).val()
        }
        Expr::OrElse(..) => {
            let known = e.is_known(args[0]);
            e.choose(known, args[0], args[1])
        }
        Expr::Compare(op, ..) => number::compare(e, op, args[0], args[1]).val(),
        Expr::Arithmetic(op, ..) => number::arithmetic(e, op, args[0], args[1]),
        Expr::Negate(_) => number::negate(e, args[0]),
        Expr::Abs(_) => number::abs(e, args[0]),
        Expr::Clamp(..) => number::clamp(e, args[0], args[1], args[2]),
        Expr::Math(function, _) => number::math(e, function, args),
        Expr::ToFloat(_) => number::map(e, Unary::IntToFloat, args[0]),
        Expr::ToInt(_) => number::truncate(e, args[0]),
        Expr::RoundToF32(_) => number::map(e, Unary::RoundToF32, args[0]),
        Expr::Pick { .. } => {
            let nothing = e.unknown(ty);
            let picked = (0..).zip(&args[1..]).fold(nothing, |picked, (index, &option)| {
                let is_it = e.b.with(Binary::Equal, args[0].value, index);
                e.choose(is_it, option, picked)
            });
            e.only_if(picked, args[0].flag)
        }
        _ => e.unknown(ty),
    }
}
