//! `iterate`: a loop that carries a state from one turn to the next.

use wai_emit::Val;
use wai_ir::{Place, Value};
use wai_program::{Expr, ExprId};

use super::env::Env;
use crate::Lowering;

impl Env {
    /// Gives part 0 of the last state, and keeps all of it for [`Expr::Part`].
    pub(super) fn iterate(&mut self, cx: &mut Lowering<'_>, expr: ExprId) -> Val {
        let Expr::Iterate { index: number, times, ref state } = cx.exprs[expr] else {
            return cx.unknown(cx.ty(expr));
        };
        let (first, next) = state.split_at(state.len() / 2);
        let invariants = self.invariants(cx, expr, number);
        let (times, zero) = (self.eval(cx, times), cx.b.int(0));
        let count = cx.b.select(times.flag, times.value, zero);
        self.limit_turns(cx, expr, count);
        let places = first.iter().map(|&part| {
            let val = self.eval(cx, part);
            [val.value, val.flag].map(|half| cx.b.local(half))
        });
        let places: Vec<_> = places.collect();
        cx.each_index(count, |cx, index| {
            let old = read(cx, &places);
            self.carried.push((number, old.clone()));
            let new: Vec<_> = self.with_index(number, index, times.value, |env| {
                next.iter().map(|&part| env.eval(cx, part)).collect()
            });
            self.carried.pop();
            let mut is_same = Value::TRUE;
            for ((old, new), places) in old.into_iter().zip(new).zip(&places) {
                let stays = cx.are_same(old, new);
                is_same = cx.b.and(is_same, stays);
                cx.b.write(places[0], new.value);
                cx.b.write(places[1], new.flag);
            }
            // A state that has not changed never will.
            cx.stop_if(is_same);
        });
        let last = read(cx, &places).into_iter().map(|val| {
            let val = cx.only_if(val, times.flag);
            cx.derived(val, &invariants)
        });
        let last: Vec<_> = last.collect();
        let key = self.memo_key(cx, expr);
        self.last_states.entry(key).insert_entry(last).get()[0]
    }
}

fn read(cx: &mut Lowering<'_>, places: &[[Place; 2]]) -> Vec<Val> {
    places.iter().map(|&[value, flag]| Val::new(cx.b.read(value), cx.b.read(flag))).collect()
}
