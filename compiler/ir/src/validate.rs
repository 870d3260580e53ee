//! Checks the invariants that the crate's documentation lists.

use crate::module::{Block, Function, Module, Stmt};
use crate::op::{Op, Place, Ty, Unary, Value};

impl Module {
    /// Says which invariant a finished module breaks, which would be a fault of the compiler.
    pub fn validate(&self) -> Result<(), String> {
        let mut is_done = vec![None; self.functions.len()];
        (0..self.functions.len())
            .try_for_each(|index| self.refuse_recursion(index, &mut is_done))?;
        self.functions.iter().try_for_each(|function| {
            let mut validator = Validator {
                module: self,
                function,
                is_defined: vec![false; function.values.len()],
            };
            validator
                .block(&function.body, &[], false)
                .map_err(|fault| format!("in {}: {fault}", function.name))
        })
    }

    fn refuse_recursion(&self, index: usize, is_done: &mut [Option<bool>]) -> Result<(), String> {
        match is_done[index] {
            Some(true) => return Ok(()),
            Some(false) => return Err(format!("{} calls itself", self.functions[index].name)),
            None => is_done[index] = Some(false),
        }
        self.functions[index]
            .callees()
            .into_iter()
            .try_for_each(|callee| self.refuse_recursion(callee.0 as usize, is_done))?;
        is_done[index] = Some(true);
        Ok(())
    }
}

struct Validator<'a> {
    module: &'a Module,
    function: &'a Function,
    is_defined: Vec<bool>,
}

impl Validator<'_> {
    fn block(&mut self, block: &Block, outputs: &[Value], in_loop: bool) -> Result<(), String> {
        let mut defined = Vec::new();
        for statement in block {
            let mut uses = Vec::new();
            statement.for_each_use(|value| uses.push(value));
            if let Stmt::Let(value) = statement {
                self.function.op(*value).for_each_operand(|operand| uses.push(operand));
            }
            self.require_defined(&uses)?;
            if !self.is_well_formed(statement, in_loop) {
                let ops: Vec<_> =
                    uses.iter().map(|value| &self.function.values[value.0 as usize]).collect();
                return Err(format!("ill-formed {statement:?} on {ops:?}"));
            }
            let start = defined.len();
            match statement {
                Stmt::Let(value) => defined.push(*value),
                Stmt::Call { result, .. } => defined.extend(*result),
                Stmt::Fold(fold) => {
                    let inputs: Vec<_> =
                        fold.accumulators.iter().map(|accumulator| accumulator.input).collect();
                    self.is_defined[fold.index.0 as usize] = true;
                    self.block(&fold.body, &inputs, false)?;
                    self.is_defined[fold.index.0 as usize] = false;
                    defined.extend(fold.accumulators.iter().map(|accumulator| accumulator.result));
                }
                _ => {
                    let in_loop = in_loop || matches!(statement, Stmt::Loop(_));
                    statement.blocks().try_for_each(|inner| self.block(inner, &[], in_loop))?;
                }
            }
            defined[start..].iter().for_each(|value| self.is_defined[value.0 as usize] = true);
        }
        self.require_defined(outputs)?;
        defined.iter().for_each(|value| self.is_defined[value.0 as usize] = false);
        Ok(())
    }

    fn require_defined(&self, values: &[Value]) -> Result<(), String> {
        match values.iter().find(|value| !self.is_defined[value.0 as usize]) {
            Some(&value) => Err(format!(
                "v{} = {:?} is used outside its block",
                value.0,
                self.function.op(value)
            )),
            None => Ok(()),
        }
    }

    fn is_well_formed(&self, statement: &Stmt, in_loop: bool) -> bool {
        let ty = |value: &Value| self.function.ty(*value);
        let is_misplaced = |place: &Place| match place {
            Place::Cell(cell) | Place::Row(cell, _) => {
                self.module.cells[cell.0 as usize].table.is_some()
                    != matches!(place, Place::Row(..))
            }
            Place::Local(_) => false,
        };
        match statement {
            Stmt::Write(place, _) if is_misplaced(place) => false,
            Stmt::Let(value) => match self.function.op(*value) {
                Op::Unary(Unary::Not | Unary::BoolToInt, a) => ty(a) == Ty::Bool,
                Op::Unary(Unary::IntToFloat, a) => ty(a) == Ty::Int,
                Op::Unary(_, a) => ty(a) == Ty::Float,
                Op::Binary(_, a, b) => ty(a) == ty(b),
                Op::Select(condition, a, b) => ty(condition) == Ty::Bool && ty(a) == ty(b),
                Op::Libm(_, a, b) => ty(a) == Ty::Float && ty(b) == Ty::Float,
                Op::Bits(bits) => bits.len() <= 64 && bits.iter().all(|bit| ty(bit) == Ty::Bool),
                Op::Load(address, _) => ty(&address.base) == Ty::Int,
                Op::Read(place) => !is_misplaced(place),
                Op::Const(_) | Op::Param(_) => true,
                Op::Bound => false,
            },
            Stmt::Write(Place::Cell(cell) | Place::Row(cell, _), value) => {
                self.module.cells[cell.0 as usize].ty == ty(value)
            }
            Stmt::Write(Place::Local(local), value) => {
                self.function.locals[*local as usize] == ty(value)
            }
            Stmt::Store(_, width, value) => width.ty() == ty(value),
            Stmt::If { condition, .. } => ty(condition) == Ty::Bool,
            Stmt::Switch(value, cases) => ty(value) == Ty::Int && !cases.is_empty(),
            Stmt::Break => in_loop,
            Stmt::Return(value) => value.as_ref().map(ty) == self.function.result,
            Stmt::Call { function, args, .. } => {
                args.iter()
                    .map(ty)
                    .eq(self.module.functions[function.0 as usize].params.iter().copied())
            }
            Stmt::Report(report) => report.fields.iter().all(|(offset, width, value)| {
                width.ty() == ty(value) && offset + width.bytes() <= report.bytes
            }),
            Stmt::Copy { .. } | Stmt::Loop(_) | Stmt::Fold(_) => true,
            Stmt::IfLive(..) => false,
        }
    }
}
