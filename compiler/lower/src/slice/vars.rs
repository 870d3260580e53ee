//! Lets a live host follow the `var`s of each slice, and put them back after a restart.

use wai_ir::{Binary, Stmt, Ty, Value};
use wai_program::VarId;

use super::Slices;
use crate::live::Payload;
use crate::slice::Slicings;
use crate::step::{Change, Trigger};
use crate::{Lowering, live, slice};

impl Slices {
    fn is_followed(&self, cx: &Lowering<'_>) -> bool {
        cx.parts.live.is_some() && !live::vars::var_cells(cx, Some(self.id)).is_empty()
    }

    /// Reports whether the present slice goes on, its keys and its `var`s.
    pub(super) fn tell_slice(&self, cx: &mut Lowering<'_>, goes_on: Value) {
        if self.is_followed(cx) {
            let mut first = vec![cx.certain(goes_on).val()];
            first.extend(slice::present_key(cx, self.id));
            live::vars::report_vars(cx, Some(self.id), first);
        }
    }

    fn set_slice_of(&self, cx: &mut Lowering<'_>, payload: Payload) {
        if !self.is_followed(cx) {
            return;
        }
        let (slicing, first) = (Some(self.id), 1 + self.keys.len());
        payload.require(cx, first + live::vars::var_cells(cx, slicing).len());
        let (wanted, none) = (payload.word(cx, 0, Ty::Int), cx.b.int(0));
        let row = cx.b.local(none);
        for &domain in &self.domains {
            let is_it = cx.b.with(Binary::Equal, wanted, domain.into());
            cx.when(is_it, |cx| {
                let words = (0..self.keys.len()).map(|key| match domain >> key & 1 {
                    1 => payload.word(cx, 2 * (1 + key), Ty::Int),
                    _ => none,
                });
                let words: Vec<_> = words.collect();
                let made = self.find_or_make(cx, domain, &words);
                cx.b.write(row, made);
            });
        }
        let row = cx.b.read(row);
        let (exists, vars) = (cx.is_row(row), (0..cx.program.vars.len() as u32).map(VarId));
        let change = Change { trigger: &Trigger::Tick(Vec::new()), vars: vars.collect() };
        cx.when(exists, |cx| {
            cx.in_row(self.rows(), row, |cx| {
                payload.load_vars(cx, slicing, first);
                self.look_again(cx, &change);
            })
        });
    }
}

impl Slicings {
    pub fn tell_slices(&self, cx: &mut Lowering<'_>) {
        for slices in &self.all {
            if slices.is_followed(cx) {
                slices.each(cx, |cx| slices.tell_slice(cx, Value::TRUE));
            }
        }
    }

    /// The payload's first value is the domain; the keys and the `var`s follow.
    pub fn set_slice(&self, cx: &mut Lowering<'_>, slicing: Value, payload: Payload) {
        let mut cases: Vec<_> = (self.all.iter())
            .map(|slices| cx.block(|cx| slices.set_slice_of(cx, payload)))
            .collect();
        cases.push(Vec::new());
        cx.b.push(Stmt::Switch(slicing, cases));
    }
}
