//! Turns one function's statements into Cranelift's.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, FuncRef, InstBuilder, MemFlagsData, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch, Variable};
use cranelift_module::FuncId;
use rustc_hash::FxHashMap;
use wai_ir::report::{Site, offset};
use wai_ir::{
    Address, Binary, Block, CellId, Function, Memory, Op, Place, Report, Stmt, Unary, Value, Width,
};

use crate::host;
use crate::link::{Links, POINTER, machine_type, signature};

pub(crate) const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();

const MAX_SPLIT_DEPTH: u32 = 6;

pub(crate) struct Translator<'a> {
    pub target: &'a mut dyn cranelift_module::Module,
    pub links: &'a Links<'a>,
    pub function: &'a Function,
    pub b: FunctionBuilder<'a>,
    /// The state, the input, the host block, then the function's own.
    pub params: Vec<clif::Value>,
    values: Vec<clif::Value>,
    locals: Vec<Variable>,
    /// The host block's cursor, which stays in a register between calls.
    cursor: Variable,
    loop_exits: Vec<clif::Block>,
    rare_depth: u32,
    imports: FxHashMap<FuncId, FuncRef>,
}

pub(crate) fn translate(
    target: &mut dyn cranelift_module::Module,
    links: &Links<'_>,
    function: &Function,
    into: &mut clif::Function,
    scratch: &mut FunctionBuilderContext,
) {
    let mut b = FunctionBuilder::new(into, scratch);
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    b.seal_block(entry);
    let params = b.block_params(entry).to_vec();
    let mut translator = Translator {
        target,
        links,
        function,
        values: vec![params[0]; function.values.len()],
        params,
        locals: function.locals.iter().map(|&ty| b.declare_var(machine_type(ty))).collect(),
        cursor: b.declare_var(POINTER),
        b,
        loop_exits: Vec::new(),
        rare_depth: 0,
        imports: FxHashMap::default(),
    };
    translator.reload();
    if translator.block(&function.body) {
        translator.leave(None);
    }
    translator.b.finalize(translator.target.target_config());
}

impl Translator<'_> {
    pub fn get(&self, value: Value) -> clif::Value {
        self.values[value.0 as usize]
    }

    pub fn set(&mut self, value: Value, to: clif::Value) {
        self.values[value.0 as usize] = to;
    }

    pub fn new_block(&mut self) -> clif::Block {
        let block = self.b.create_block();
        if self.rare_depth > 0 {
            self.b.set_cold_block(block);
        }
        block
    }

    /// Goes on in a block whose predecessors are all known.
    pub fn enter(&mut self, block: clif::Block) {
        self.b.switch_to_block(block);
        self.b.seal_block(block);
    }

    pub fn import(&mut self, id: FuncId) -> FuncRef {
        *self.imports.entry(id).or_insert_with(|| self.target.declare_func_in_func(id, self.b.func))
    }

    /// Says whether control can reach its end.
    pub fn block(&mut self, block: &Block) -> bool {
        block.iter().all(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Stmt) -> bool {
        match statement {
            Stmt::Let(value) => {
                let result = self.scalar(*value);
                self.set(*value, result);
            }
            Stmt::Write(Place::Local(local), value) => {
                self.b.def_var(self.locals[*local as usize], self.get(*value));
            }
            Stmt::Write(place @ (Place::Cell(cell) | Place::Row(cell, _)), value) => {
                let (value, (pointer, offset)) =
                    (self.get(*value), self.cell_pointer(*cell, *place));
                self.b.ins().store(MEMORY, value, pointer, offset);
            }
            Stmt::Store(address, width, value) => {
                let (pointer, offset) = self.pointer(*address);
                self.store(pointer, offset, *width, self.get(*value));
            }
            Stmt::Copy { to, from, bytes } => {
                let (to, from) = (self.flat_pointer(*to), self.flat_pointer(*from));
                self.b.call_memcpy(self.target.target_config(), to, from, self.get(*bytes));
            }
            Stmt::If { condition, then, otherwise, is_rare } => {
                return self.branch(*condition, then, otherwise, *is_rare);
            }
            Stmt::Switch(value, cases) => return self.switch(self.get(*value), cases),
            Stmt::Loop(body) => self.repeat(body),
            Stmt::Break => {
                let exit = self.loop_exits[self.loop_exits.len() - 1];
                self.b.ins().jump(exit, &[]);
                return false;
            }
            Stmt::Return(value) => {
                self.leave(value.map(|value| self.get(value)));
                return false;
            }
            Stmt::Call { function, args, result } => {
                let Some(id) = self.links.functions[function.0 as usize] else { return true };
                let callee = self.import(id);
                let args =
                    self.params[..3].iter().copied().chain(args.iter().map(|&arg| self.get(arg)));
                let args: Vec<_> = args.collect();
                self.spill();
                let call = self.b.ins().call(callee, &args);
                if let Some(result) = result {
                    self.set(*result, self.b.inst_results(call)[0]);
                }
                self.reload();
            }
            Stmt::Fold(fold) => self.fold(fold),
            Stmt::Report(report) => self.report(report),
            Stmt::IfLive(_, body) => return self.block(body),
        }
        true
    }

    fn branch(&mut self, condition: Value, then: &Block, otherwise: &Block, is_rare: bool) -> bool {
        self.rare_depth += u32::from(is_rare);
        let yes = self.new_block();
        self.rare_depth -= u32::from(is_rare);
        let after = self.new_block();
        let no = if otherwise.is_empty() { after } else { self.new_block() };
        self.jump_if(condition, [yes, no], is_rare.then_some(true), MAX_SPLIT_DEPTH);
        self.rare_depth += u32::from(is_rare);
        let mut goes_on = self.arm(yes, then, after);
        self.rare_depth -= u32::from(is_rare);
        goes_on |= otherwise.is_empty() || self.arm(no, otherwise, after);
        self.join(after, goes_on)
    }

    /// If the condition `rarely` has some value, so has each of its alternatives. Those then get a
    /// well-predicted branch apiece, which costs less than combining their flags.
    fn jump_if(
        &mut self,
        condition: Value,
        [yes, no]: [clif::Block; 2],
        rarely: Option<bool>,
        depth: u32,
    ) {
        match (self.function.op(condition), rarely) {
            (&Op::Unary(Unary::Not, inner), _) => {
                self.jump_if(inner, [no, yes], rarely.map(|value| !value), depth)
            }
            (&Op::Binary(Binary::Or, a, b), Some(true))
            | (&Op::Binary(Binary::And, a, b), Some(false))
                if depth > 0 =>
            {
                let next = self.new_block();
                self.jump_if(
                    a,
                    if rarely == Some(true) { [yes, next] } else { [next, no] },
                    rarely,
                    depth - 1,
                );
                self.enter(next);
                self.jump_if(b, [yes, no], rarely, depth - 1);
            }
            _ => {
                let condition = self.get(condition);
                self.b.ins().brif(condition, yes, &[], no, &[]);
            }
        }
    }

    fn switch(&mut self, value: clif::Value, cases: &[Block]) -> bool {
        let blocks: Vec<_> = cases.iter().map(|_| self.new_block()).collect();
        let (after, default) = (self.new_block(), blocks[blocks.len() - 1]);
        let indexed = (0..).zip(&blocks[..blocks.len() - 1]);
        // A few compares cost less than a bounds check and an indirect jump.
        if cases.len() <= 5 {
            for (index, &block) in indexed {
                let (is_it, next) =
                    (self.b.ins().icmp_imm_s(IntCC::Equal, value, index), self.new_block());
                self.b.ins().brif(is_it, block, &[], next, &[]);
                self.enter(next);
            }
            self.b.ins().jump(default, &[]);
        } else {
            let mut table = Switch::new();
            indexed.for_each(|(index, &block)| table.set_entry(index as u128, block));
            table.emit(&mut self.b, value, default);
        }
        let goes_on = blocks
            .into_iter()
            .zip(cases)
            .fold(false, |any, (block, case)| self.arm(block, case, after) | any);
        self.join(after, goes_on)
    }

    fn arm(&mut self, start: clif::Block, body: &Block, after: clif::Block) -> bool {
        self.enter(start);
        let goes_on = self.block(body);
        if goes_on {
            self.b.ins().jump(after, &[]);
        }
        goes_on
    }

    fn join(&mut self, after: clif::Block, is_reached: bool) -> bool {
        if is_reached {
            self.enter(after);
        }
        is_reached
    }

    fn repeat(&mut self, body: &Block) {
        let (head, exit) = (self.new_block(), self.new_block());
        self.b.ins().jump(head, &[]);
        self.b.switch_to_block(head);
        self.loop_exits.push(exit);
        if self.block(body) {
            self.b.ins().jump(head, &[]);
        }
        self.loop_exits.pop();
        self.b.seal_block(head);
        self.enter(exit);
    }

    fn leave(&mut self, result: Option<clif::Value>) {
        self.spill();
        // A function with a result ends in `Return`, so only unreachable code needs a stand-in.
        let result = result.or_else(|| self.function.result.map(|ty| self.constant(ty, 0)));
        self.b.ins().return_(result.as_slice());
    }

    fn spill(&mut self) {
        let cursor = self.b.use_var(self.cursor);
        self.b.ins().store(MEMORY, cursor, self.params[2], host::CURSOR);
    }

    fn reload(&mut self) {
        let cursor = self.b.ins().load(POINTER, MEMORY, self.params[2], host::CURSOR);
        self.b.def_var(self.cursor, cursor);
    }

    fn report(&mut self, report: &Report) {
        let start = self.b.use_var(self.cursor);
        let mut size = self.b.ins().iconst(types::I64, i64::from(report.bytes));
        if let Some(span) = report.content {
            let (bytes, at) =
                (self.get(span.bytes), self.links.layout.regions[span.region.0 as usize]);
            let to = self.b.ins().iadd_imm_s(start, i64::from(offset::CONTENT));
            let from = self.b.ins().iadd_imm_s(self.params[0], at as i64);
            self.b.call_memcpy(self.target.target_config(), to, from, bytes);
            let with_header = self.b.ins().iadd_imm_s(bytes, i64::from(offset::CONTENT));
            size = self.b.ins().umax(size, with_header);
        }
        let site = self.b.ins().iconst(types::I64, i64::from(report.site.0));
        self.store(start, offset::SITE as i32, Width::U32, site);
        self.store(start, offset::SIZE as i32, Width::U32, size);
        for &(offset, width, value) in &report.fields {
            self.store(start, offset as i32, width, self.get(value));
        }
        let end = self.b.ins().iadd(start, size);
        self.b.def_var(self.cursor, end);
        if !matches!(self.links.module.sites[report.site.0 as usize], Site::Part(_)) {
            self.drain_past_limit(end);
        }
    }

    fn drain_past_limit(&mut self, cursor: clif::Value) {
        let host = self.params[2];
        let limit = self.b.ins().load(POINTER, MEMORY, host, host::LIMIT);
        let is_full = self.b.ins().icmp(IntCC::UnsignedGreaterThan, cursor, limit);
        let (drain, after) = (self.new_block(), self.new_block());
        self.b.set_cold_block(drain);
        self.b.ins().brif(is_full, drain, &[], after, &[]);
        self.enter(drain);
        self.spill();
        let callee = self.b.ins().load(POINTER, MEMORY, host, host::DRAIN);
        let signature = self.b.import_signature(signature(self.target, [POINTER], None));
        self.b.ins().call_indirect(signature, callee, &[host]);
        self.reload();
        self.b.ins().jump(after, &[]);
        self.enter(after);
    }

    pub fn read(&mut self, place: Place) -> clif::Value {
        match place {
            Place::Local(local) => self.b.use_var(self.locals[local as usize]),
            Place::Cell(cell) | Place::Row(cell, _) => {
                let (ty, (pointer, offset)) =
                    (self.links.module.cells[cell.0 as usize].ty, self.cell_pointer(cell, place));
                self.b.ins().load(machine_type(ty), MEMORY, pointer, offset)
            }
        }
    }

    fn cell_pointer(&mut self, cell: CellId, place: Place) -> (clif::Value, i32) {
        let offset = self.links.layout.cells[cell.0 as usize];
        let (Place::Row(_, row), Some(table)) =
            (place, self.links.module.cells[cell.0 as usize].table)
        else {
            return (self.params[0], offset as i32);
        };
        let ((start, bytes), row) = (self.links.layout.tables[table.0 as usize], self.get(row));
        let skipped = self.b.ins().imul_imm_s(row, i64::from(bytes));
        let pointer = self.b.ins().iadd(self.params[0], skipped);
        self.displace(pointer, start as i64 + i64::from(offset))
    }

    pub fn pointer(&mut self, address: Address) -> (clif::Value, i32) {
        let (mut start, mut offset) = match address.memory {
            Memory::Input => (self.params[1], 0),
            Memory::Region(region) => {
                (self.params[0], self.links.layout.regions[region.0 as usize] as i64)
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

    fn store(&mut self, pointer: clif::Value, offset: i32, width: Width, value: clif::Value) {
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
