//! Builds a module, folding constants and sharing equal values on the way.
//!
//! A pure value has no place of its own: [`Builder::finish`] puts it where it is first needed and
//! drops all that nothing observable depends on. So a caller may build freely what it may not use.

use crate::CellRole;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wai_program::QueryId;

use crate::module::{
    Accumulator, Block, Cell, CellId, Fold, FoldOp, Function, FunctionId, Module, Region, RegionId,
    Report, Stmt, TableId,
};
use crate::op::{Address, Binary, Libm, Op, Place, Ty, Unary, Value, Width};
use crate::report::{Site, SiteId};
use crate::small::{self, Small};
use crate::{prune, schedule, simplify};

/// A block that is being built, or was. What was read inside it can be used only while it is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    depth: u32,
    serial: u32,
}

#[derive(Debug, Default)]
pub struct Builder {
    module: Module,
    function: Function,
    shared: FxHashMap<(Op, Ty), Value>,
    /// What each place is known to hold, and since when.
    contents: FxHashMap<Place, (Place, Value, Scope)>,
    blocks: Vec<(u32, Block)>,
    serial: u32,
    row_sites: FxHashMap<QueryId, SiteId>,
    pub(crate) small: Option<Small>,
}

macro_rules! binary_ops {
    ($($name:ident => $op:ident),*) => {$(
        pub fn $name(&mut self, a: Value, b: Value) -> Value {
            self.binary(Binary::$op, a, b)
        }
    )*};
}

impl Builder {
    /// From now on, works out the ranges of integers and looks small ones up in tables.
    pub fn expect_small_integers(&mut self) {
        self.small = Some(Small::default());
    }

    pub fn cell(
        &mut self,
        owner: &Arc<str>,
        name: &'static str,
        table: Option<TableId>,
        ty: Ty,
        initial: u64,
    ) -> CellId {
        self.module.cells.push(Cell {
            owner: owner.clone(),
            name,
            role: CellRole::Other,
            table,
            ty,
            initial,
            is_live: false,
        });
        CellId(self.module.cells.len() as u32 - 1)
    }

    pub fn table(&mut self, rows: u64) -> TableId {
        self.module.tables.push(rows);
        TableId(self.module.tables.len() as u32 - 1)
    }

    /// The state and the sites so far.
    pub fn module(&self) -> &Module {
        &self.module
    }

    pub fn give_role(&mut self, cell: CellId, role: CellRole) {
        self.module.cells[cell.0 as usize].role = role;
    }

    pub fn region(&mut self, owner: &Arc<str>, name: &'static str, bytes: u64) -> RegionId {
        let (owner, role) = (owner.clone(), CellRole::Other);
        self.module.regions.push(Region { owner, name, role, bytes, is_live: false });
        RegionId(self.module.regions.len() as u32 - 1)
    }

    pub fn give_region_role(&mut self, region: RegionId, role: CellRole) {
        self.module.regions[region.0 as usize].role = role;
    }

    /// All rows of a query share a site, since the host reads a run of like reports fastest.
    pub fn site(&mut self, site: Site) -> SiteId {
        let new = SiteId(self.module.sites.len() as u32);
        let id = match site {
            Site::Row(query) => *self.row_sites.entry(query).or_insert(new),
            _ => new,
        };
        self.module.sites.extend((id == new).then_some(site));
        id
    }

    pub fn declare(&mut self, name: String, params: &[Ty], result: Option<Ty>) -> FunctionId {
        self.module.functions.push(Function {
            name,
            params: params.to_vec(),
            result,
            ..Function::default()
        });
        FunctionId(self.module.functions.len() as u32 - 1)
    }

    /// Starts the body of a declared function and returns its parameters.
    pub fn begin(&mut self, id: FunctionId) -> Vec<Value> {
        self.function = self.module.functions[id.0 as usize].clone();
        self.shared.clear();
        self.small.iter_mut().for_each(|small| *small = Small::default());
        self.contents.clear();
        self.pure(Op::Const(0), Ty::Bool);
        self.pure(Op::Const(1), Ty::Bool);
        self.open();
        (0..)
            .zip(self.function.params.clone())
            .map(|(index, ty)| self.pure(Op::Param(index), ty))
            .collect()
    }

    pub fn end(&mut self, id: FunctionId) {
        self.function.body = self.close();
        self.module.functions[id.0 as usize] = std::mem::take(&mut self.function);
    }

    pub fn finish(mut self) -> Module {
        prune::prune(&mut self.module);
        self.module.functions.iter_mut().for_each(schedule::schedule);
        self.module
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.function.ty(value)
    }

    pub fn op(&self, value: Value) -> &Op {
        self.function.op(value)
    }

    /// The bits of a constant.
    pub fn constant(&self, value: Value) -> Option<u64> {
        if let Op::Const(bits) = self.op(value) { Some(*bits) } else { None }
    }

    /// Whether one bool is plainly the other's negation.
    pub fn are_opposite(&self, a: Value, b: Value) -> bool {
        let negates = |a, b| match (self.op(a), self.op(b)) {
            (&Op::Unary(Unary::Not, inner), _) => inner == b,
            (Op::Const(0), Op::Const(1)) => true,
            (&Op::Binary(test, x, y), &Op::Binary(other, p, q)) if self.ty(x) == Ty::Int => {
                match (test, other) {
                    (Binary::Less, Binary::LessEqual) => (x, y) == (q, p),
                    (Binary::Equal, Binary::NotEqual) => (x, y) == (p, q),
                    _ => false,
                }
            }
            _ => false,
        };
        negates(a, b)
            || negates(b, a)
            || self.small.as_ref().is_some_and(|it| it.are_opposite(a, b))
    }

    pub fn bool(&self, value: bool) -> Value {
        if value { Value::TRUE } else { Value::FALSE }
    }

    pub fn int(&mut self, value: i64) -> Value {
        self.pure(Op::Const(value as u64), Ty::Int)
    }

    pub fn float(&mut self, value: f64) -> Value {
        self.pure(Op::Const(value.to_bits()), Ty::Float)
    }

    pub fn literal(&mut self, ty: Ty, bits: u64) -> Value {
        self.pure(Op::Const(bits), ty)
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        let ty = match op {
            Unary::Not => Ty::Bool,
            Unary::FloatToInt | Unary::BoolToInt => Ty::Int,
            _ => Ty::Float,
        };
        small::derive(self, Op::Unary(op, a), ty, |this| {
            simplify::unary(this, op, a).unwrap_or_else(|| this.pure(Op::Unary(op, a), ty))
        })
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.unary(Unary::Not, a)
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let ty = if op.is_test() { Ty::Bool } else { self.ty(a) };
        small::derive(self, Op::Binary(op, a, b), ty, |this| {
            simplify::binary(this, op, a, b).unwrap_or_else(|| this.pure(Op::Binary(op, a, b), ty))
        })
    }

    binary_ops!(
        add => Add, subtract => Subtract, multiply => Multiply, divide => Divide, min => Min, max => Max,
        and => And, or => Or, xor => Xor,
        less => Less, less_equal => LessEqual, equal => Equal, not_equal => NotEqual, below => Below
    );

    /// An operation whose second operand is an integer constant.
    pub fn with(&mut self, op: Binary, a: Value, constant: i64) -> Value {
        let b = self.int(constant);
        self.binary(op, a, b)
    }

    pub fn and_not(&mut self, a: Value, b: Value) -> Value {
        let not_b = self.not(b);
        self.and(a, not_b)
    }

    pub fn implies(&mut self, a: Value, b: Value) -> Value {
        let not_a = self.not(a);
        self.or(not_a, b)
    }

    pub fn all(&mut self, values: impl IntoIterator<Item = Value>) -> Value {
        values.into_iter().fold(Value::TRUE, |all, value| self.and(all, value))
    }

    pub fn any(&mut self, values: impl IntoIterator<Item = Value>) -> Value {
        values.into_iter().fold(Value::FALSE, |any, value| self.or(any, value))
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let (op, ty) = (Op::Select(condition, a, b), self.ty(a));
        small::derive(self, op.clone(), ty, |this| {
            simplify::select(this, condition, a, b).unwrap_or_else(|| this.pure(op, ty))
        })
    }

    pub fn libm(&mut self, function: Libm, a: Value, b: Value) -> Value {
        self.pure(Op::Libm(function, a, b), Ty::Float)
    }

    /// Packs up to 64 bools.
    pub fn bits(&mut self, bools: &[Value]) -> Value {
        match bools {
            _ if bools.iter().all(|&bit| bit == Value::FALSE) => self.int(0),
            [only] => self.unary(Unary::BoolToInt, *only),
            _ => self.pure(Op::Bits(bools.into()), Ty::Int),
        }
    }

    /// A new variable that holds `initial`.
    pub fn local(&mut self, initial: Value) -> Place {
        self.function.locals.push(self.ty(initial));
        let place = Place::Local(self.function.locals.len() as u32 - 1);
        self.write(place, initial);
        place
    }

    pub fn read(&mut self, place: Place) -> Value {
        if let Some(value) = self.known_content(place) {
            return value;
        }
        let ty = match place {
            Place::Cell(cell) | Place::Row(cell, _) => self.module.cells[cell.0 as usize].ty,
            Place::Local(local) => self.function.locals[local as usize],
        };
        let value = self.pinned(Op::Read(place), ty);
        self.contents.insert(any_row(place), (place, value, self.scope()));
        value
    }

    pub fn write(&mut self, place: Place, value: Value) {
        if self.known_content(place) != Some(value) {
            self.push(Stmt::Write(place, value));
            self.contents.insert(any_row(place), (place, value, self.scope()));
        }
    }

    pub fn load(&mut self, address: Address, width: Width) -> Value {
        let op = Op::Load(address, width);
        if op.is_pure() { self.pure(op, width.ty()) } else { self.pinned(op, width.ty()) }
    }

    pub fn store(&mut self, address: Address, width: Width, value: Value) {
        self.push(Stmt::Store(address, width, value));
    }

    pub fn copy(&mut self, to: Address, from: Address, bytes: Value) {
        self.push(Stmt::Copy { to, from, bytes });
    }

    pub fn call(&mut self, function: FunctionId, args: &[Value]) -> Option<Value> {
        let result =
            self.module.functions[function.0 as usize].result.map(|ty| self.fresh(Op::Bound, ty));
        self.push(Stmt::Call { function, args: args.to_vec(), result });
        self.contents.clear();
        result
    }

    pub fn report(&mut self, report: Report) {
        self.push(Stmt::Report(Box::new(report)));
    }

    pub fn push(&mut self, statement: Stmt) {
        if let Some((_, block)) = self.blocks.last_mut() {
            block.push(statement);
        }
    }

    /// Starts a block that runs at most once where it is put.
    pub fn open(&mut self) {
        self.serial += 1;
        self.blocks.push((self.serial, Block::new()));
    }

    /// Starts the body of a loop.
    pub fn open_loop(&mut self) {
        self.contents.clear();
        self.open();
    }

    pub fn close(&mut self) -> Block {
        self.blocks.pop().map(|(_, block)| block).unwrap_or_default()
    }

    /// Starts the body of a fold, which may write only to locals that it makes, and returns its index.
    pub fn open_fold(&mut self) -> Value {
        self.open();
        self.fresh(Op::Bound, Ty::Int)
    }

    pub fn close_fold(
        &mut self,
        index: Value,
        len: Value,
        inputs: &[(FoldOp, Value)],
    ) -> Vec<Value> {
        let body = self.close();
        let mut accumulators = Vec::new();
        let results = inputs.iter().map(|&(op, input)| {
            let ty = if op == FoldOp::Count { Ty::Int } else { self.ty(input) };
            if input == Value::FALSE {
                return self.literal(ty, 0);
            }
            let result = self.fresh(Op::Bound, ty);
            accumulators.push(Accumulator { op, input, result });
            result
        });
        let results = results.collect();
        self.push(Stmt::Fold(Box::new(Fold { index, len, body, accumulators })));
        results
    }

    pub fn scope(&self) -> Scope {
        let serial = self.blocks.last().map_or(0, |block| block.0);
        Scope { depth: self.blocks.len() as u32, serial }
    }

    pub fn is_open(&self, scope: Scope) -> bool {
        self.blocks
            .get((scope.depth as usize).wrapping_sub(1))
            .is_some_and(|block| block.0 == scope.serial)
    }

    fn known_content(&self, place: Place) -> Option<Value> {
        let &(known, value, scope) = self.contents.get(&any_row(place))?;
        (known == place && self.is_open(scope)).then_some(value)
    }

    pub(crate) fn pure(&mut self, op: Op, ty: Ty) -> Value {
        let values = &mut self.function.values;
        *self.shared.entry((op, ty)).or_insert_with_key(|key| {
            values.push(key.clone());
            Value(values.len() as u32 - 1)
        })
    }

    fn pinned(&mut self, op: Op, ty: Ty) -> Value {
        let value = self.fresh(op, ty);
        self.push(Stmt::Let(value));
        value
    }

    fn fresh(&mut self, op: Op, ty: Ty) -> Value {
        self.function.values.push((op, ty));
        Value(self.function.values.len() as u32 - 1)
    }
}

/// Two rows may be the same one, so only one row of each cell is remembered.
fn any_row(place: Place) -> Place {
    if let Place::Row(cell, _) = place { Place::Cell(cell) } else { place }
}
