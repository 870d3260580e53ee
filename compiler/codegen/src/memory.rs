//! Addresses, loads and stores.

use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};
use wai_ir::{Address, CellId, Memory, Op, Place, Ty, Width};

use crate::link::machine_type;
use crate::translate::{INPUT, STATE, Translator};

pub(crate) const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();

/// A bool outside a table, as [`wai_ir::Layout`] has it.
const WIDE_BOOL: clif::Type = types::I32;

impl Translator<'_> {
    pub fn read(&mut self, place: Place) -> clif::Value {
        match place {
            Place::Local(local) => self.b.use_var(self.locals[local as usize]),
            Place::Cell(cell) | Place::Row(cell, _) => {
                let (ty, (pointer, offset)) =
                    (self.links.module.cells[cell.0 as usize].ty, self.cell_pointer(cell, place));
                if ty == Ty::Bool && matches!(place, Place::Cell(_)) {
                    let wide = self.b.ins().load(WIDE_BOOL, MEMORY, pointer, offset);
                    return self.b.ins().ireduce(machine_type(ty), wide);
                }
                self.b.ins().load(machine_type(ty), MEMORY, pointer, offset)
            }
        }
    }

    pub fn write_cell(&mut self, cell: CellId, place: Place, mut value: clif::Value) {
        let (ty, (pointer, offset)) =
            (self.links.module.cells[cell.0 as usize].ty, self.cell_pointer(cell, place));
        if ty == Ty::Bool && matches!(place, Place::Cell(_)) {
            value = self.b.ins().uextend(WIDE_BOOL, value);
        }
        self.b.ins().store(MEMORY, value, pointer, offset);
    }

    fn cell_pointer(&mut self, cell: CellId, place: Place) -> (clif::Value, i32) {
        self.check_cell(cell, place);
        let offset = self.links.layout.cells[cell.0 as usize];
        let (Place::Row(_, row), Some(table)) =
            (place, self.links.module.cells[cell.0 as usize].table)
        else {
            return (self.params[STATE], offset as i32);
        };
        let ((start, bytes), row) = (self.links.layout.tables[table.0 as usize], self.get(row));
        let skipped = self.b.ins().imul_imm_s(row, i64::from(bytes));
        let pointer = self.b.ins().iadd(self.params[STATE], skipped);
        self.displace(pointer, start as i64 + i64::from(offset))
    }

    pub fn pointer(&mut self, address: Address) -> (clif::Value, i32) {
        if let Some(pointer) =
            self.on_walk(address.base).filter(|_| address.memory == Memory::Input)
        {
            return self.displace(pointer, address.offset.into());
        }
        let (mut start, mut offset) = match address.memory {
            Memory::Input => (self.shared(INPUT), 0),
            Memory::Region(region) => {
                (self.params[STATE], self.links.layout.regions[region.0 as usize] as i64)
            }
        };
        offset += i64::from(address.offset);
        match *self.function.op(address.base) {
            Op::Const(base) => offset += base as i64,
            _ => {
                let base = self.get(address.base);
                start = self.b.ins().iadd(start, base);
            }
        }
        self.displace(start, offset)
    }

    fn displace(&mut self, start: clif::Value, offset: i64) -> (clif::Value, i32) {
        match i32::try_from(offset) {
            Ok(near) if near < 1 << 30 => (start, near),
            _ => (self.b.ins().iadd_imm_s(start, offset), 0),
        }
    }

    pub fn flat_pointer(&mut self, address: Address) -> clif::Value {
        let (pointer, offset) = self.pointer(address);
        self.b.ins().iadd_imm_s(pointer, i64::from(offset))
    }

    pub fn store(&mut self, pointer: clif::Value, offset: i32, width: Width, value: clif::Value) {
        match width {
            Width::Bool | Width::I64 | Width::F64 => {
                self.b.ins().store(MEMORY, value, pointer, offset)
            }
            Width::U8 => self.b.ins().istore8(MEMORY, value, pointer, offset),
            Width::U32 => self.b.ins().istore32(MEMORY, value, pointer, offset),
            Width::F32 => {
                let narrow = self.b.ins().fdemote(types::F32, value);
                self.b.ins().store(MEMORY, narrow, pointer, offset)
            }
        };
    }
}
