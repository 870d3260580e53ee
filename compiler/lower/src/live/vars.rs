//! Tells the host the halt and the `var`s, and takes them back as plain values. No index or size
//! comes from the host, so whatever it says, the gate's containers stay sound.

use wai_analysis::Sliced;
use wai_emit::{Emitter, Val};
use wai_ir::report::{Fault, Site, offset};
use wai_ir::{Address, Binary, CellId, Report, Ty, Value, Width};
use wai_schema::{HEADER_BYTES, Scalar};

use crate::record::leaf;
use crate::{Lowering, live, report};

/// The two words that stand for a value in [`super::Order::SetVars`].
pub fn var_words(scalar: &Scalar, value: &wai_schema::Value) -> [u64; 2] {
    leaf::bits_of(scalar, value)
}

/// The values that follow an order in the input.
#[derive(Clone, Copy)]
pub(crate) struct Payload {
    pub order: Address,
    /// Bytes from the order to the end of the input.
    pub room: Value,
}

pub fn var_cells(cx: &Lowering<'_>, slicing: Sliced) -> Vec<[CellId; 2]> {
    let vars = cx.program.vars.iter().zip(cx.parts.vars.all_cells());
    vars.filter(|(var, _)| var.slicing == slicing).map(|(_, cells)| *cells).collect()
}

/// Reports `first`, then the slicing's `var`s. Nothing but a live host hears of them.
pub fn report_vars(cx: &mut Lowering<'_>, slicing: Sliced, first: Vec<Val>) {
    let mut vals = first;
    vals.extend(var_cells(cx, slicing).into_iter().map(|cells| cx.get_val(cells)));
    let (site, fields) =
        (cx.b.site(Site::Vars(slicing)), report::val_fields(cx, offset::CONTENT, &vals));
    let bytes = offset::CONTENT + offset::VALUE_BYTES * vals.len() as u32;
    cx.b.report(Report { site, bytes, fields, content: None });
}

pub(super) fn tell_vars(cx: &mut Lowering<'_>) {
    let halted = if cx.analysis.has_halt() { cx.get(cx.parts.halt.halted) } else { Value::FALSE };
    let flags = [halted, live::is_locked(cx)].map(|flag| cx.certain(flag).val());
    report_vars(cx, None, flags.into());
}

impl Payload {
    pub(super) fn set_vars(self, cx: &mut Lowering<'_>, locked: CellId) {
        self.require(cx, 2 + var_cells(cx, None).len());
        for (index, cell) in [cx.parts.halt.halted, locked].into_iter().enumerate() {
            let flag = self.word(cx, 2 * index, Ty::Bool);
            cx.set(cell, flag);
        }
        self.load_vars(cx, None, 2);
    }

    pub fn require(self, e: &mut Emitter<impl Sized>, count: usize) {
        let bytes = HEADER_BYTES + offset::VALUE_BYTES * count as u32;
        let is_cut = e.b.with(Binary::Less, self.room, bytes.into());
        e.rarely(is_cut, |e| e.leave(Fault::MalformedRecord as i64));
    }

    pub fn word(self, e: &mut Emitter<impl Sized>, index: usize, ty: Ty) -> Value {
        let address = self.order.plus(HEADER_BYTES + 8 * index as u32);
        let word = e.b.load(address, if ty == Ty::Float { Width::F64 } else { Width::I64 });
        if ty == Ty::Bool { e.b.with(Binary::NotEqual, word, 0) } else { word }
    }

    /// Sets the slicing's `var`s from the payload's values, from number `first` on.
    pub fn load_vars(self, cx: &mut Lowering<'_>, slicing: Sliced, first: usize) {
        for (index, cell) in (2 * first..).zip(var_cells(cx, slicing).into_iter().flatten()) {
            let word = self.word(cx, index, cx.b.module().cells[cell.0 as usize].ty);
            cx.set(cell, word);
        }
    }
}
