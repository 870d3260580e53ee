//! State that exists once, or once for each slice.

use std::sync::Arc;

use wai_ir::{Address, Binary, CellId, Memory, Place, Port, RegionId, TableId, Ty, Value};

use crate::expr::Val;
use crate::{Lowering, Unit};

/// Whose state something is.
#[derive(Clone, Debug)]
pub(crate) struct Home {
    pub owner: Arc<str>,
    pub unit: Unit,
    /// What the owner's `capacity` says.
    pub capacity: Option<u32>,
    /// The table that it lies in, if that is not the unit's.
    pub rows: Option<Rows>,
}

impl Home {
    pub fn new(owner: &str, unit: Unit) -> Home {
        Home { owner: owner.into(), unit, capacity: None, rows: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows {
    pub table: TableId,
    pub count: u64,
}

/// Bytes that each row of a table has for itself, or that exist once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Buffer {
    pub region: RegionId,
    pub bytes: u64,
    pub table: Option<TableId>,
}

impl Lowering<'_> {
    /// A home whose cells and buffers exist once in each of `count` rows.
    pub fn table(&mut self, owner: &Home, count: u64) -> (Home, Rows) {
        let rows = Rows { table: self.b.table(count), count };
        (Home { rows: Some(rows), ..owner.clone() }, rows)
    }

    pub fn rows_of(&self, home: &Home) -> Option<Rows> {
        home.rows.or_else(|| home.unit.map(|unit| self.slices[unit.0 as usize].rows()))
    }

    pub fn cell(&mut self, home: &Home, name: &'static str, ty: Ty, initial: u64) -> CellId {
        self.b.cell(&home.owner, name, self.rows_of(home).map(|rows| rows.table), ty, initial)
    }

    pub fn int_cell(&mut self, home: &Home, name: &'static str, initial: i64) -> CellId {
        self.cell(home, name, Ty::Int, initial as u64)
    }

    pub fn bool_cell(&mut self, home: &Home, name: &'static str, initial: bool) -> CellId {
        self.cell(home, name, Ty::Bool, initial.into())
    }

    pub fn buffer(&mut self, home: &Home, name: &'static str, bytes: u64) -> Buffer {
        let (bytes, rows) = (bytes.next_multiple_of(8), self.rows_of(home));
        let region = self.b.region(&home.owner, name, bytes * rows.map_or(1, |rows| rows.count));
        self.buffers.push(Buffer { region, bytes, table: rows.map(|rows| rows.table) });
        self.buffers[self.buffers.len() - 1]
    }

    /// Makes `row` the present row of its table.
    pub fn in_row<T>(&mut self, rows: Rows, row: Value, body: impl FnOnce(&mut Self) -> T) -> T {
        self.rows.push((rows.table, row));
        let result = body(self);
        self.rows.pop();
        result
    }

    pub fn present_row(&self, table: Option<TableId>) -> Option<Value> {
        self.rows.iter().rfind(|(other, _)| Some(*other) == table).map(|(_, row)| *row)
    }

    pub fn table_of(&self, cell: CellId) -> Option<TableId> {
        self.b.module().cells[cell.0 as usize].table
    }

    /// Where the buffer starts, in the present row if it lies in a table.
    pub fn start_of(&mut self, buffer: Buffer) -> Address {
        let row = self.present_row(buffer.table).unwrap_or_else(|| self.b.int(0));
        let base = self.b.with(Binary::Multiply, row, buffer.bytes as i64);
        Address { memory: Memory::Region(buffer.region), base, offset: 0 }
    }

    /// The cell, in the present row if it lies in a table.
    pub fn place(&self, cell: CellId) -> Place {
        self.present_row(self.table_of(cell)).map_or(Place::Cell(cell), |row| Place::Row(cell, row))
    }

    pub fn get_in(&mut self, cell: CellId, row: Value) -> Value {
        self.b.read(Place::Row(cell, row))
    }

    pub fn set_in(&mut self, cell: CellId, row: Value, value: Value) {
        self.b.write(Place::Row(cell, row), value);
    }

    pub fn get(&mut self, cell: CellId) -> Value {
        self.b.read(self.place(self.alias_of(cell)))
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
