//! Checked code, which tests each index and address before it uses it.
//!
//! A check that fails names the memory in the host block and returns, and so does each caller.

use std::cell::Cell;
use std::ops::Range;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use wai_ir::report::offset;
use wai_ir::{Address, CellId, Memory, Module, Op, Place, Report, Value};

use crate::host;
use crate::link::POINTER;
use crate::memory::MEMORY;
use crate::translate::{HOST, Translator};

/// What generated code tests, where it would otherwise trust the lowering.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Checks {
    None,
    /// Every address that could depend on the state, so that no state is unsafe.
    State,
    /// Also those in the input that cannot.
    All,
}

thread_local! {
    static LEAST: Cell<Checks> = const { Cell::new(Checks::None) };
}

/// For tests and the fuzzer: all that this thread compiles to run during `work` has all checks.
pub fn with_all_checks<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(Checks);
    impl Drop for Restore {
        fn drop(&mut self) {
            LEAST.set(self.0);
        }
    }
    let _restore = Restore(LEAST.replace(Checks::All));
    work()
}

pub(crate) fn least() -> Checks {
    LEAST.get()
}

/// Bytes of the input, counted from `base`, that are known to be inside it while in `block`.
pub(crate) struct Checked {
    block: Option<clif::Block>,
    base: Value,
    bytes: Range<i64>,
}

const INPUT: usize = 0;
const REPORTS: usize = 1;
const FIRST_REGION: usize = 2;

/// The name of each memory that a check may miss, by its number.
pub(crate) fn memories(module: &Module) -> Vec<String> {
    let regions = module.regions.iter().map(|it| format!("the region {}.{}", it.owner, it.name));
    let cells = module.cells.iter().map(|it| format!("the column {}.{}", it.owner, it.name));
    ["the input".into(), "the reports".into()].into_iter().chain(regions).chain(cells).collect()
}

impl Translator<'_> {
    pub fn is_checked(&self) -> bool {
        self.links.checks > Checks::None
    }

    pub fn check_cell(&mut self, id: CellId, place: Place) {
        let module = self.links.module;
        let (cell, memory) =
            (&module.cells[id.0 as usize], FIRST_REGION + module.regions.len() + id.0 as usize);
        let (Place::Row(_, row), Some(table), true) = (place, cell.table, self.is_checked()) else {
            return;
        };
        let rows = if cell.is_live { module.tables[table.0 as usize] } else { 0 };
        let (row, rows) = (self.get(row), self.int(rows as i64));
        let is_inside = self.b.ins().icmp(IntCC::UnsignedLessThan, row, rows);
        self.require(is_inside, memory);
    }

    /// For these bytes from the address on.
    pub fn check_bytes(&mut self, address: Address, bytes: Range<i64>) {
        let is_settled = match (address.memory, self.function.op(address.base)) {
            _ if !self.is_checked() => true,
            (Memory::Region(region), &Op::Const(base)) => {
                let start = i128::from(base as i64) + i128::from(address.offset);
                start + i128::from(bytes.start) >= 0
                    && start + i128::from(bytes.end) <= self.region_bytes(region.0).into()
            }
            (Memory::Region(_), _) => false,
            (Memory::Input, base) => {
                self.links.checks == Checks::State
                    && (matches!(base, Op::Const(_)) || self.is_in_fixed_part(address))
            }
        };
        if !is_settled && !self.was_checked(address, &bytes) {
            let count = self.int(bytes.end - bytes.start);
            self.check_address(address, bytes.start, count);
        }
    }

    /// Whether the bytes lie between others of the input that this run of code has checked. If
    /// not, it notes that they are about to be.
    fn was_checked(&mut self, address: Address, bytes: &Range<i64>) -> bool {
        if address.memory != Memory::Input {
            return false;
        }
        let (block, offset) = (self.b.current_block(), i64::from(address.offset));
        let wanted = offset + bytes.start..offset + bytes.end;
        match &mut self.checked {
            Some(it) if (it.block, it.base) == (block, address.base) => {
                let both = it.bytes.start.min(wanted.start)..it.bytes.end.max(wanted.end);
                std::mem::replace(&mut it.bytes, both.clone()) == both
            }
            checked => {
                *checked = Some(Checked { block, base: address.base, bytes: wanted });
                false
            }
        }
    }

    pub fn check_span(&mut self, address: Address, bytes: Value) {
        if self.is_checked() {
            self.check_address(address, 0, self.get(bytes));
        }
    }

    /// For a report that is about to be written at `start`.
    pub fn check_report(&mut self, report: &Report, start: clif::Value) {
        if !self.is_checked() {
            return;
        }
        let (zero, mut size) = (self.int(0), self.int(report.bytes.into()));
        if let Some(span) = report.content {
            let (bytes, room) = (self.get(span.bytes), self.int(self.region_bytes(span.region.0)));
            self.require_within(zero, bytes, room, FIRST_REGION + span.region.0 as usize);
            let with_header = self.b.ins().iadd_imm_s(bytes, i64::from(offset::CONTENT));
            size = self.b.ins().umax(size, with_header);
        }
        let (end, limit) = (self.b.ins().iadd(start, size), self.of_host(host::END));
        let fits = self.b.ins().icmp(IntCC::UnsignedLessThanOrEqual, end, limit);
        self.require(fits, REPORTS);
    }

    /// After a call, returns if one of its checks has failed.
    pub fn check_callee(&mut self) {
        if self.is_checked() {
            let missed = self.of_host(host::MISSED);
            let is_fine = self.b.ins().icmp_imm_s(IntCC::Equal, missed, 0);
            self.leave_unless(is_fine, |_| {});
        }
    }

    fn check_address(&mut self, address: Address, skipped: i64, bytes: clif::Value) {
        let (room, memory) = match address.memory {
            Memory::Input => (self.of_host(host::INPUT_BYTES), INPUT),
            Memory::Region(id) => (self.int(self.region_bytes(id.0)), FIRST_REGION + id.0 as usize),
        };
        let base = self.get(address.base);
        let start = self.b.ins().iadd_imm_s(base, i64::from(address.offset) + skipped);
        self.require_within(start, bytes, room, memory);
    }

    fn require_within(
        &mut self,
        start: clif::Value,
        bytes: clif::Value,
        room: clif::Value,
        memory: usize,
    ) {
        let rest = self.b.ins().isub(room, start);
        let [starts_inside, ends_inside] = [(start, room), (bytes, rest)]
            .map(|(a, b)| self.b.ins().icmp(IntCC::UnsignedLessThanOrEqual, a, b));
        let is_inside = self.b.ins().band(starts_inside, ends_inside);
        self.require(is_inside, memory);
    }

    fn require(&mut self, condition: clif::Value, memory: usize) {
        self.leave_unless(condition, |this| {
            let (host, number) = (this.shared(HOST), this.int(memory as i64 + 1));
            this.b.ins().store(MEMORY, number, host, host::MISSED);
        });
    }

    fn leave_unless(&mut self, condition: clif::Value, first: impl FnOnce(&mut Self)) {
        let (failed, after) = (self.new_block(), self.new_block());
        self.b.set_cold_block(failed);
        self.carry_checks_to(after);
        self.b.ins().brif(condition, after, &[], failed, &[]);
        self.enter(failed);
        first(self);
        self.leave(None);
        self.enter(after);
    }

    /// For a block that is reached only by way of the present one.
    pub fn carry_checks_to(&mut self, next: clif::Block) {
        let present = self.b.current_block();
        if let Some(checked) = self.checked.as_mut().filter(|it| it.block == present) {
            checked.block = Some(next);
        }
    }

    fn region_bytes(&self, region: u32) -> i64 {
        let region = &self.links.module.regions[region as usize];
        if region.is_live { region.bytes as i64 } else { 0 }
    }

    fn of_host(&mut self, field: i32) -> clif::Value {
        let host = self.shared(HOST);
        self.b.ins().load(POINTER, MEMORY, host, field)
    }

    fn int(&mut self, value: i64) -> clif::Value {
        self.b.ins().iconst(types::I64, value)
    }
}
