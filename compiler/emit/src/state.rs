//! State that exists once, or once in each row of a table.

use std::sync::Arc;

use wai_ir::{Address, Binary, CellId, Memory, Place, RegionId, TableId, Ty, Value, Width};

use crate::{Emitter, Val};

/// Whose state something is, and where it lies.
#[derive(Clone, Debug)]
pub struct Home {
    pub owner: Arc<str>,
    /// How many entries the owner has asked room for.
    pub capacity: Option<u32>,
    /// The table, if it exists once in each row.
    pub rows: Option<Rows>,
}

impl Home {
    pub fn new(owner: &str) -> Home {
        Home { owner: owner.into(), capacity: None, rows: None }
    }
}

/// A slice is freed once all its cells are as they were at first. This says when a cell may be
/// left out of that comparison.
#[derive(Clone, Copy, Debug)]
pub enum Fading {
    /// It means something only together with other cells, which are compared.
    Always,
    /// Once it is less than this other cell, which only grows.
    Before(CellId),
}

#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub table: TableId,
    pub count: u64,
}

/// Bytes that each row of a table has for itself, or that exist once.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub region: RegionId,
    pub bytes: u64,
    pub table: Option<TableId>,
}

impl<C> Emitter<C> {
    /// A home whose cells and buffers exist once in each of `count` rows.
    pub fn table(&mut self, owner: &Home, count: u64) -> (Home, Rows) {
        let rows = Rows { table: self.b.table(count), count };
        (Home { rows: Some(rows), ..owner.clone() }, rows)
    }

    pub fn cell(&mut self, home: &Home, name: &'static str, ty: Ty, initial: u64) -> CellId {
        self.b.cell(&home.owner, name, home.rows.map(|rows| rows.table), ty, initial)
    }

    pub fn int_cell(&mut self, home: &Home, name: &'static str, initial: i64) -> CellId {
        self.cell(home, name, Ty::Int, initial as u64)
    }

    pub fn bool_cell(&mut self, home: &Home, name: &'static str, initial: bool) -> CellId {
        self.cell(home, name, Ty::Bool, initial.into())
    }

    pub fn buffer(&mut self, home: &Home, name: &'static str, bytes: u64) -> Buffer {
        let (bytes, rows) = (bytes.next_multiple_of(8), home.rows);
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

    pub fn is_in_a_row(&self) -> bool {
        !self.rows.is_empty()
    }

    pub fn buffers_in(&self, table: TableId) -> Vec<Buffer> {
        self.buffers.iter().copied().filter(|buffer| buffer.table == Some(table)).collect()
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
        self.b.read(self.place(self.aliases.get(&cell).copied().unwrap_or(cell)))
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

    pub fn get_val(&mut self, [value, flag]: [CellId; 2]) -> Val {
        Val::new(self.get(value), self.get(flag))
    }

    pub fn set_val(&mut self, [value, flag]: [CellId; 2], to: Val) {
        self.set(value, to.value);
        self.set(flag, to.flag);
    }

    pub fn is_row(&mut self, row: Value) -> Value {
        self.b.with(Binary::NotEqual, row, 0)
    }

    pub fn set_if(&mut self, condition: Value, cell: CellId, value: Value) {
        let old = self.get(cell);
        let new = self.b.select(condition, value, old);
        self.set(cell, new);
    }

    pub fn load_words<const N: usize>(&mut self, address: Address) -> [Value; N] {
        std::array::from_fn(|word| self.b.load(address.plus(8 * word as u32), Width::I64))
    }

    pub fn store_words(&mut self, address: Address, words: &[Value]) {
        for (offset, &word) in (0..).step_by(8).zip(words) {
            self.b.store(address.plus(offset), Width::I64, word);
        }
    }

    pub fn read_all(&mut self, places: &[Place]) -> Vec<Value> {
        places.iter().map(|&place| self.b.read(place)).collect()
    }

    pub fn load_all(&mut self, cells: &[CellId], row: Value) -> Vec<Value> {
        cells.iter().map(|&cell| self.get_in(cell, row)).collect()
    }

    pub fn store_all(&mut self, cells: &[CellId], row: Value, values: &[Value]) {
        cells.iter().zip(values).for_each(|(&cell, &value)| self.set_in(cell, row, value));
    }

    pub fn add_to(&mut self, cell: CellId, row: Value, amount: i64) -> Value {
        let old = self.get_in(cell, row);
        let new = self.b.with(Binary::Add, old, amount);
        self.set_in(cell, row, new);
        new
    }

    pub fn step_by(&mut self, cell: CellId, amount: i64) {
        let amount = self.b.int(amount);
        self.update(self.place(cell), Binary::Add, amount);
    }

    pub fn initial(&mut self, cell: CellId) -> Value {
        let declared = &self.b.module().cells[cell.0 as usize];
        self.b.literal(declared.ty, declared.initial)
    }

    /// Runs `body` with each pair's second cell read in place of its first.
    pub fn with_aliases<T>(
        &mut self,
        pairs: &[[CellId; 2]],
        body: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.aliases.extend(pairs.iter().map(|pair| (pair[0], pair[1])));
        let result = body(self);
        pairs.iter().for_each(|pair| _ = self.aliases.remove(&pair[0]));
        result
    }

    /// The same from now on, for these pairs alone.
    pub fn set_aliases(&mut self, pairs: impl IntoIterator<Item = (CellId, CellId)>) {
        self.aliases = pairs.into_iter().collect();
    }

    pub fn has_alias(&self, cell: CellId) -> bool {
        self.aliases.contains_key(&cell)
    }
}
