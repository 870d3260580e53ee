//! Keeps the loop over a batch down to two registers: the state and the record.
//!
//! The register allocator does not know which blocks are cold, and spills what lives across their
//! calls all round the loop. So what only they need waits in a stack slot.

use cranelift_codegen::ir::{self as clif, InstBuilder, StackSlot, StackSlotData, StackSlotKind};
use rustc_hash::FxHashMap;
use wai_ir::{Address, Binary, Memory, Op, Place, Value};

use crate::Checks;
use crate::link::POINTER;
use crate::memory::MEMORY;
use crate::translate::{HOST, INPUT, STATE, Translator};

/// The first local of [`wai_ir::Entry::Feed`], which says how far into the batch it is.
const POSITION: u32 = 0;
/// The parameter that is the size of the batch; in the slot, its end.
const END: usize = 3;

pub(crate) struct Walk {
    /// Holds the parameters that every function has, then the end of the batch.
    slot: StackSlot,
    /// The address in the input that each value is the offset of.
    pointers: FxHashMap<Value, clif::Value>,
}

impl Translator<'_> {
    pub fn start_walk(&mut self) {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 4 * POINTER.bytes(), 3);
        let slot = self.b.create_sized_stack_slot(slot);
        for index in [STATE, INPUT, HOST] {
            self.b.ins().stack_store(POINTER, self.params[index], slot, place_in_slot(index));
        }
        let end = self.b.ins().iadd(self.params[INPUT], self.params[END]);
        self.b.ins().stack_store(POINTER, end, slot, place_in_slot(END));
        self.walk = Some(Walk { slot, pointers: FxHashMap::default() });
        // Loaded back, it is no longer tied to the register that it came in.
        self.params[STATE] = self.shared(STATE);
    }

    /// One of the parameters that every function has, for a passing use.
    pub fn shared(&mut self, index: usize) -> clif::Value {
        match &self.walk {
            Some(walk) => {
                self.b.ins().stack_load(POINTER, POINTER, walk.slot, place_in_slot(index))
            }
            None => self.params[index],
        }
    }

    pub fn on_walk(&self, offset: Value) -> Option<clif::Value> {
        self.walk.as_ref()?.pointers.get(&offset).copied()
    }

    /// Like `get`, but an offset is worked out on the spot, so that nothing is kept for it.
    pub fn get_afresh(&mut self, value: Value) -> clif::Value {
        let Some(pointer) = self.on_walk(value) else { return self.get(value) };
        let input = self.shared(INPUT);
        self.b.ins().isub(pointer, input)
    }

    /// The record's fixed part never changes and has been checked to lie in the batch, so a load
    /// of it can wait until it is used, or be dropped.
    pub fn load_flags(&self, address: Address) -> clif::MemFlagsData {
        let may_move = self.is_in_fixed_part(address) && self.links.checks < Checks::All;
        if may_move { MEMORY.with_readonly().with_can_move() } else { MEMORY }
    }

    pub fn is_in_fixed_part(&self, address: Address) -> bool {
        address.memory == Memory::Input
            && match self.function.op(address.base) {
                Op::Read(Place::Local(POSITION)) => self.walk.is_some(),
                Op::Const(0) => self.single.is_some(),
                _ => false,
            }
    }

    /// Whether one load may span several fields. The host of a single event has only just stored
    /// them one by one, and such a load would wait until all had reached the cache.
    pub fn may_load_across_fields(&self) -> bool {
        self.single.is_none()
    }

    /// Works out a value from the record's address, if it follows from the position.
    pub fn along_walk(&mut self, value: Value) -> Option<clif::Value> {
        self.walk.as_ref()?;
        let pointer = match *self.function.op(value) {
            Op::Read(place @ Place::Local(POSITION)) => self.read(place),
            Op::Binary(Binary::Add, offset, more) => {
                let (pointer, more) = (self.on_walk(offset)?, self.get(more));
                self.b.ins().iadd(pointer, more)
            }
            Op::Binary(Binary::Subtract, size, offset)
                if *self.function.op(size) == Op::Param(0) =>
            {
                let (pointer, end) = (self.on_walk(offset)?, self.shared(END));
                return Some(self.b.ins().isub(end, pointer));
            }
            _ => return None,
        };
        self.walk.as_mut()?.pointers.insert(value, pointer);
        Some(self.b.ins().isub(pointer, self.params[INPUT]))
    }

    /// What the local's variable holds for the value: for the position, an address.
    pub fn held_for(&mut self, local: u32, value: Value) -> clif::Value {
        if self.walk.is_none() || local != POSITION {
            return self.get(value);
        }
        self.on_walk(value).unwrap_or_else(|| {
            let (input, offset) = (self.shared(INPUT), self.get(value));
            self.b.ins().iadd(input, offset)
        })
    }
}

fn place_in_slot(index: usize) -> i32 {
    (index as u32 * POINTER.bytes()) as i32
}
