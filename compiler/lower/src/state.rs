//! State that exists once, or once for each slice.

use std::sync::Arc;

use wai_ir::{Address, Binary, CellId, Memory, Place, Port, RegionId, Ty, Value};

use crate::expr::Val;
use crate::{Lowering, Unit};

/// Whose state something is.
#[derive(Clone, Debug)]
pub(crate) struct Home {
    pub owner: Arc<str>,
    pub unit: Unit,
    /// What the owner's `capacity` says.
    pub capacity: Option<u32>,
}

impl Home {
    pub fn new(owner: &str, unit: Unit) -> Home {
        Home { owner: owner.into(), unit, capacity: None }
    }
}

/// Bytes that each slice has for itself, or that exist once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Buffer {
    pub region: RegionId,
    pub bytes: u64,
    pub unit: Unit,
}

impl Lowering<'_> {
    pub fn cell(&mut self, home: &Home, name: &'static str, ty: Ty, initial: u64) -> CellId {
        self.b.cell(&home.owner, name, None, ty, initial)
    }

    pub fn int_cell(&mut self, home: &Home, name: &'static str, initial: i64) -> CellId {
        self.cell(home, name, Ty::Int, initial as u64)
    }

    pub fn bool_cell(&mut self, home: &Home, name: &'static str, initial: bool) -> CellId {
        self.cell(home, name, Ty::Bool, initial.into())
    }

    pub fn buffer(&mut self, home: &Home, name: &'static str, bytes: u64) -> Buffer {
        let bytes = bytes.next_multiple_of(8);
        Buffer { region: self.b.region(&home.owner, name, bytes), bytes, unit: home.unit }
    }

    /// Where the buffer starts, in the present slice if it is sliced.
    pub fn start_of(&mut self, buffer: Buffer) -> Address {
        let row = buffer.unit.and(self.row).unwrap_or_else(|| self.b.int(0));
        let base = self.b.with(Binary::Multiply, row, buffer.bytes as i64);
        Address { memory: Memory::Region(buffer.region), base, offset: 0 }
    }

    /// The cell, in the present slice if it is sliced.
    pub fn place(&self, cell: CellId) -> Place {
        match (self.b.module().cells[cell.0 as usize].table, self.row) {
            (Some(_), Some(row)) => Place::Row(cell, row),
            _ => Place::Cell(cell),
        }
    }

    pub fn get(&mut self, cell: CellId) -> Value {
        self.b.read(self.place(cell))
    }

    pub fn set(&mut self, cell: CellId, value: Value) {
        self.b.write(self.place(cell), value);
    }

    pub fn set_int(&mut self, cell: CellId, value: i64) {
        let value = self.b.int(value);
        self.set(cell, value);
    }

    /// Makes a bool cell true if `condition` is.
    pub fn raise(&mut self, cell: CellId, condition: Value) {
        if condition != Value::FALSE {
            self.update(self.place(cell), Binary::Or, condition);
        }
    }

    pub fn clock(&mut self) -> Value {
        self.get(Port::Clock.cell())
    }

    pub fn get_val(&mut self, [value, flag]: [CellId; 2]) -> Val {
        Val::new(self.get(value), self.get(flag))
    }

    pub fn set_val(&mut self, [value, flag]: [CellId; 2], to: Val) {
        self.set(value, to.value);
        self.set(flag, to.flag);
    }
}
