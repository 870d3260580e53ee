//! Tells the host the halt and the `var`s, and takes them back as plain values. No index or size
//! comes from the host, so whatever it says, the gate's containers stay sound.

use wai_ir::report::{Fault, Site, offset};
use wai_ir::{Address, Binary, CellId, Report, Ty, Value, Width};
use wai_schema::{HEADER_BYTES, Scalar};

use crate::expr::Val;
use crate::{Lowering, Unit};

/// The two words that stand for a value in [`super::Order::SetVars`].
pub fn var_words(scalar: &Scalar, value: &wai_schema::Value) -> [u64; 2] {
    Lowering::bits_of(scalar, value)
}

/// The values that follow an order in the input.
#[derive(Clone, Copy)]
pub(crate) struct Payload {
    pub order: Address,
    /// Bytes from the order to the end of the input.
    pub room: Value,
}

impl Lowering<'_> {
    pub fn var_cells(&self, unit: Unit) -> Vec<[CellId; 2]> {
        let vars = self.program.vars.iter().zip(&self.vars);
        vars.filter(|(var, _)| var.slicing == unit).map(|(_, cells)| *cells).collect()
    }

    /// Reports `first`, then the unit's `var`s. Nothing but a live host hears of them.
    pub fn report_vars(&mut self, unit: Unit, first: Vec<Val>) {
        let mut vals = first;
        vals.extend(self.var_cells(unit).into_iter().map(|cells| self.get_val(cells)));
        let (site, fields) =
            (self.b.site(Site::Vars(unit)), self.val_fields(offset::CONTENT, &vals));
        let bytes = offset::CONTENT + offset::VALUE_BYTES * vals.len() as u32;
        self.b.report(Report { site, bytes, fields, content: None });
    }

    pub(super) fn tell_vars(&mut self) {
        let halted = if self.has_halt() { self.get(self.halted) } else { Value::FALSE };
        let flags = [halted, self.is_locked()].map(|flag| self.certain(flag).val());
        self.report_vars(None, flags.into());
    }

    pub(super) fn set_vars(&mut self, payload: Payload, locked: CellId) {
        self.require_values(payload, 2 + self.var_cells(None).len());
        for (index, cell) in [self.halted, locked].into_iter().enumerate() {
            let flag = self.payload_word(payload, 2 * index, Ty::Bool);
            self.set(cell, flag);
        }
        self.load_vars(payload, None, 2);
    }

    pub fn require_values(&mut self, payload: Payload, count: usize) {
        let bytes = HEADER_BYTES + offset::VALUE_BYTES * count as u32;
        let is_cut = self.b.with(Binary::Less, payload.room, bytes.into());
        self.rarely(is_cut, |this| this.leave(Fault::MalformedRecord as i64));
    }

    pub fn payload_word(&mut self, payload: Payload, index: usize, ty: Ty) -> Value {
        let address = payload.order.plus(HEADER_BYTES + 8 * index as u32);
        let word = self.b.load(address, if ty == Ty::Float { Width::F64 } else { Width::I64 });
        if ty == Ty::Bool { self.b.with(Binary::NotEqual, word, 0) } else { word }
    }

    /// Sets the unit's `var`s from the payload's values, from number `first` on.
    pub fn load_vars(&mut self, payload: Payload, unit: Unit, first: usize) {
        for (index, cell) in (2 * first..).zip(self.var_cells(unit).into_iter().flatten()) {
            let word = self.payload_word(payload, index, self.b.module().cells[cell.0 as usize].ty);
            self.set(cell, word);
        }
    }
}
