//! Turns one function's statements into Cranelift's.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, FuncRef, InstBuilder};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch, Variable};
use cranelift_module::FuncId;
use rustc_hash::FxHashMap;
use wai_ir::{Block, Entry, Function, FunctionId, Place, Single, Stmt, Value};

use crate::check::Checked;
use crate::link::{Links, POINTER, machine_type};
use crate::report::usually_reports;
use crate::walk::Walk;

/// The parameters that every function has.
pub(crate) const STATE: usize = 0;
pub(crate) const INPUT: usize = 1;
pub(crate) const HOST: usize = 2;

pub(crate) struct Translator<'a> {
    pub target: &'a mut dyn cranelift_module::Module,
    pub links: &'a Links<'a>,
    pub function: &'a Function,
    pub b: FunctionBuilder<'a>,
    /// The state, the input, the host block, then the function's own.
    pub params: Vec<clif::Value>,
    /// Only in the function that has the loop over a batch.
    pub walk: Option<Walk>,
    /// If the function is the entry of one event.
    pub single: Option<Single>,
    values: Vec<clif::Value>,
    pub locals: Vec<Variable>,
    /// The host block's cursor, if it is worth a register between calls.
    pub cursor: Option<Variable>,
    pub checked: Option<Checked>,
    loop_exits: Vec<clif::Block>,
    rare_depth: u32,
    imports: FxHashMap<FuncId, FuncRef>,
}

pub(crate) fn translate(
    target: &mut dyn cranelift_module::Module,
    links: &Links<'_>,
    id: FunctionId,
    into: &mut clif::Function,
    scratch: &mut FunctionBuilderContext,
) {
    let mut b = FunctionBuilder::new(into, scratch);
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    b.seal_block(entry);
    let params = b.block_params(entry).to_vec();
    let function = &links.module.functions[id.0 as usize];
    let mut translator = Translator {
        target,
        links,
        function,
        values: vec![params[0]; function.values.len()],
        params,
        walk: None,
        single: links.module.single(id),
        locals: function.locals.iter().map(|&ty| b.declare_var(machine_type(ty))).collect(),
        cursor: usually_reports(&function.body).then(|| b.declare_var(POINTER)),
        b,
        checked: None,
        loop_exits: Vec::new(),
        rare_depth: 0,
        imports: FxHashMap::default(),
    };
    if id == Entry::Feed.function() {
        translator.start_walk();
    }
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
                let result = self.along_walk(*value).unwrap_or_else(|| self.scalar(*value));
                self.set(*value, result);
            }
            Stmt::Write(Place::Local(local), value) => {
                let held = self.held_for(*local, *value);
                self.b.def_var(self.locals[*local as usize], held);
            }
            Stmt::Write(place @ (Place::Cell(cell) | Place::Row(cell, _)), value) => {
                let value = self.get_afresh(*value);
                self.write_cell(*cell, *place, value);
            }
            Stmt::Store(address, width, value) => {
                self.check_bytes(*address, 0..width.bytes().into());
                let (pointer, offset) = self.pointer(*address);
                self.store(pointer, offset, *width, self.get(*value));
            }
            Stmt::Copy { to, from, bytes } => {
                [*to, *from].into_iter().for_each(|address| self.check_span(address, *bytes));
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
                let shared = [STATE, INPUT, HOST].map(|index| self.shared(index));
                let args = shared.into_iter().chain(args.iter().map(|&arg| self.get_afresh(arg)));
                let args: Vec<_> = args.collect();
                self.spill();
                let call = self.b.ins().call(callee, &args);
                if let Some(result) = result {
                    self.set(*result, self.b.inst_results(call)[0]);
                }
                self.reload();
                self.check_callee();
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
        if is_rare {
            self.jump_rarely(condition, yes, no);
        } else {
            self.jump_if(condition, [yes, no]);
        }
        self.rare_depth += u32::from(is_rare);
        let mut goes_on = self.arm(yes, then, after);
        self.rare_depth -= u32::from(is_rare);
        goes_on |= otherwise.is_empty() || self.arm(no, otherwise, after);
        self.join(after, goes_on)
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

    pub fn leave(&mut self, result: Option<clif::Value>) {
        self.spill();
        // A function with a result ends in `Return`, so only unreachable code needs a stand-in.
        let result = result.or_else(|| self.function.result.map(|ty| self.constant(ty, 0)));
        self.b.ins().return_(result.as_slice());
    }
}
