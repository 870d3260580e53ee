//! Appends reports to the host's buffer.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use wai_ir::report::{Site, offset};
use wai_ir::{Block, Report, Stmt, Width};

use crate::host;
use crate::link::{POINTER, signature};
use crate::memory::MEMORY;
use crate::translate::{HOST, STATE, Translator};

/// Whether the block reports outside its rare branches.
pub(crate) fn usually_reports(block: &Block) -> bool {
    block.iter().any(|statement| match statement {
        Stmt::Report(_) => true,
        Stmt::If { is_rare: true, otherwise, .. } => usually_reports(otherwise),
        _ => statement.blocks().any(usually_reports),
    })
}

impl Translator<'_> {
    pub fn spill(&mut self) {
        if let Some(variable) = self.cursor {
            let cursor = self.b.use_var(variable);
            self.store_cursor(cursor);
        }
    }

    pub fn reload(&mut self) {
        if let Some(variable) = self.cursor {
            let cursor = self.load_cursor();
            self.b.def_var(variable, cursor);
        }
    }

    fn load_cursor(&mut self) -> clif::Value {
        let host = self.shared(HOST);
        self.b.ins().load(POINTER, MEMORY, host, host::CURSOR)
    }

    fn store_cursor(&mut self, cursor: clif::Value) {
        let host = self.shared(HOST);
        self.b.ins().store(MEMORY, cursor, host, host::CURSOR);
    }

    pub fn report(&mut self, report: &Report) {
        let start = match self.cursor {
            Some(cursor) => self.b.use_var(cursor),
            None => self.load_cursor(),
        };
        self.check_report(report, start);
        let mut size = self.b.ins().iconst(types::I64, i64::from(report.bytes));
        if let Some(span) = report.content {
            let (bytes, at) =
                (self.get(span.bytes), self.links.layout.regions[span.region.0 as usize]);
            let to = self.b.ins().iadd_imm_s(start, i64::from(offset::CONTENT));
            let from = self.b.ins().iadd_imm_s(self.params[STATE], at as i64);
            self.b.call_memcpy(self.target.target_config(), to, from, bytes);
            let with_header = self.b.ins().iadd_imm_s(bytes, i64::from(offset::CONTENT));
            size = self.b.ins().umax(size, with_header);
        }
        let placed = self.b.ins().ishl_imm_u(size, i64::from(8 * (offset::SIZE - offset::SITE)));
        let head = self.b.ins().bor_imm_u(placed, i64::from(report.site.0));
        self.store(start, offset::SITE as i32, Width::I64, head);
        for &(offset, width, value) in &report.fields {
            let value = self.get_afresh(value);
            self.store(start, offset as i32, width, value);
        }
        let end = self.b.ins().iadd(start, size);
        match self.cursor {
            Some(cursor) => self.b.def_var(cursor, end),
            None => self.store_cursor(end),
        }
        let is_brief = self.single.is_some_and(|single| single.most_reported.is_some());
        if !is_brief && !matches!(self.links.module.sites[report.site.0 as usize], Site::Part(_)) {
            self.drain_past_limit(end);
        }
    }

    fn drain_past_limit(&mut self, cursor: clif::Value) {
        let host = self.shared(HOST);
        let limit = self.b.ins().load(POINTER, MEMORY, host, host::LIMIT);
        let is_full = self.b.ins().icmp(IntCC::UnsignedGreaterThan, cursor, limit);
        let (drain, after) = (self.new_block(), self.new_block());
        self.b.set_cold_block(drain);
        self.carry_checks_to(after);
        self.b.ins().brif(is_full, drain, &[], after, &[]);
        self.enter(drain);
        self.spill();
        let host = self.shared(HOST);
        let callee = self.b.ins().load(POINTER, MEMORY, host, host::DRAIN);
        let signature = self.b.import_signature(signature(self.target, [POINTER], None));
        self.b.ins().call_indirect(signature, callee, &[host]);
        self.reload();
        self.b.ins().jump(after, &[]);
        self.enter(after);
    }
}
