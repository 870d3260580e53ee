//! Gives each pure value a `Let` just before its first use, so that what only a rare branch needs
//! is worked out only there.

use crate::module::{Block, Fold, Function, Stmt};
use crate::op::{Op, Place, Value};

pub(crate) fn schedule(function: &mut Function) {
    let body = std::mem::take(&mut function.body);
    let mut scheduler =
        Scheduler { is_defined: vec![false; function.values.len()], defined: Vec::new(), function };
    function.body = scheduler.block(body, &[]);
}

struct Scheduler<'a> {
    function: &'a Function,
    is_defined: Vec<bool>,
    /// The values that the enclosing blocks have defined so far.
    defined: Vec<Value>,
}

impl Scheduler<'_> {
    /// Schedules a block, at whose end `outputs` are needed.
    fn block(&mut self, block: Block, outputs: &[Value]) -> Block {
        let (outer, mut scheduled) = (self.defined.len(), Block::with_capacity(block.len()));
        for mut statement in block {
            match &statement {
                Stmt::Let(value) => self
                    .function
                    .op(*value)
                    .for_each_operand(|operand| self.need(operand, &mut scheduled)),
                _ => statement.for_each_use(|value| self.need(value, &mut scheduled)),
            }
            if let Stmt::Fold(fold) = &mut statement {
                self.fold(fold, &mut scheduled);
            } else {
                statement
                    .blocks_mut()
                    .for_each(|inner| *inner = self.block(std::mem::take(inner), &[]));
            }
            scheduled.push(statement);
        }
        outputs.iter().for_each(|&value| self.need(value, &mut scheduled));
        self.defined.drain(outer..).for_each(|value| self.is_defined[value.0 as usize] = false);
        scheduled
    }

    /// Also moves what does not depend on the index out in front of the loop.
    fn fold(&mut self, fold: &mut Fold, before: &mut Block) {
        let inputs: Vec<Value> =
            fold.accumulators.iter().map(|accumulator| accumulator.input).collect();
        let mut varying = rustc_hash::FxHashSet::from_iter([fold.index]);
        for statement in self.block(std::mem::take(&mut fold.body), &inputs) {
            if let Stmt::Let(value) = statement {
                let op = self.function.op(value);
                let mut varies = matches!(op, Op::Read(Place::Local(_)));
                op.for_each_operand(|operand| varies |= varying.contains(&operand));
                if !varies {
                    self.define(value, before);
                    continue;
                }
            }
            match &statement {
                Stmt::Let(value) => varying.extend([*value]),
                Stmt::Call { result, .. } => varying.extend(*result),
                Stmt::Fold(inner) => {
                    varying.extend(inner.accumulators.iter().map(|accumulator| accumulator.result))
                }
                _ => {}
            }
            fold.body.push(statement);
        }
        self.drop_redefinitions(&mut fold.body);
    }

    /// An inner block may have worked out for itself what has now been moved in front of it.
    fn drop_redefinitions(&self, block: &mut Block) {
        block.retain(|it| !matches!(it, Stmt::Let(value) if self.is_defined[value.0 as usize]));
        let inner = block.iter_mut().flat_map(|statement| statement.blocks_mut());
        inner.for_each(|inner| self.drop_redefinitions(inner));
    }

    /// Works through the operands with a stack of its own, since sums over all checks are deep.
    fn need(&mut self, value: Value, block: &mut Block) {
        let is_missing = |this: &Self, value: Value| {
            !this.is_defined[value.0 as usize] && this.function.op(value).is_pure()
        };
        if !is_missing(self, value) {
            return;
        }
        let mut pending = vec![value];
        while let Some(&value) = pending.last() {
            let depth = pending.len();
            if is_missing(self, value) {
                self.function.op(value).for_each_operand(|operand| {
                    pending.extend(is_missing(self, operand).then_some(operand))
                });
                pending[depth..].reverse();
                if pending.len() > depth {
                    continue;
                }
                self.define(value, block);
            }
            pending.pop();
        }
    }

    fn define(&mut self, value: Value, block: &mut Block) {
        self.is_defined[value.0 as usize] = true;
        self.defined.push(value);
        block.push(Stmt::Let(value));
    }
}
