//! Lets a live host follow the `var`s of each slice, and put them back after a restart.

use wai_ir::{Binary, Stmt, Ty, Value};
use wai_program::VarId;

use super::Slices;
use crate::Lowering;
use crate::live::Payload;
use crate::step::{Change, Trigger};

impl Lowering<'_> {
    fn is_followed(&self, slices: &Slices) -> bool {
        self.live.is_some() && !self.var_cells(Some(slices.id)).is_empty()
    }

    /// Reports whether the present slice goes on, its keys and its `var`s.
    pub(super) fn tell_slice(&mut self, slices: &Slices, goes_on: Value) {
        if self.is_followed(slices) {
            let mut first = vec![self.certain(goes_on).val()];
            first.extend(self.present_key(slices.id));
            self.report_vars(Some(slices.id), first);
        }
    }

    pub fn tell_slices(&mut self) {
        for slices in self.slices.clone() {
            if self.is_followed(&slices) {
                self.each_slice(&slices, |this| this.tell_slice(&slices, Value::TRUE));
            }
        }
    }

    /// The payload's first value is the domain; the keys and the `var`s follow.
    pub fn set_slice(&mut self, slicing: Value, payload: Payload) {
        let mut cases: Vec<_> = (self.slices.clone().iter())
            .map(|slices| self.block(|this| this.set_slice_of(slices, payload)))
            .collect();
        cases.push(Vec::new());
        self.b.push(Stmt::Switch(slicing, cases));
    }

    fn set_slice_of(&mut self, slices: &Slices, payload: Payload) {
        if !self.is_followed(slices) {
            return;
        }
        let (unit, first) = (Some(slices.id), 1 + slices.keys.len());
        self.require_values(payload, first + self.var_cells(unit).len());
        let (wanted, none) = (self.payload_word(payload, 0, Ty::Int), self.b.int(0));
        let row = self.b.local(none);
        for &domain in &slices.domains {
            let is_it = self.b.with(Binary::Equal, wanted, domain.into());
            self.when(is_it, |this| {
                let words = (0..slices.keys.len()).map(|key| match domain >> key & 1 {
                    1 => this.payload_word(payload, 2 * (1 + key), Ty::Int),
                    _ => none,
                });
                let words: Vec<_> = words.collect();
                let made = this.find_or_make(slices, domain, &words);
                this.b.write(row, made);
            });
        }
        let row = self.b.read(row);
        let (exists, vars) = (self.is_row(row), (0..self.program.vars.len() as u32).map(VarId));
        let change = Change { trigger: &Trigger::Tick(Vec::new()), vars: vars.collect() };
        self.when(exists, |this| {
            this.in_row(slices.rows(), row, |this| {
                this.load_vars(payload, unit, first);
                this.look_again(slices, &change);
            })
        });
    }
}
