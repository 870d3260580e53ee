//! Loops and folds: unrolled where they are short, and otherwise summed up as havoc.

use std::rc::Rc;

use wai_ir::{Binary, Block, Fold, FoldOp, Function, Op, Place, Stmt, Ty, Value};

use super::memory::is_spent;
use super::{Content, Frame, Machine, Path, Reach};
use crate::input::MAX_ELEMENTS;
use crate::term::{Range, Term};

/// Rounds that are followed of a loop with no small bound.
const OPEN_ROUNDS: usize = 2;
const MAX_ROUNDS: usize = 2 * MAX_ELEMENTS as usize;

impl Machine<'_> {
    pub(super) fn repeat(
        &mut self,
        frame: &mut Frame<'_>,
        body: &Block,
        path: Path,
    ) -> Option<Path> {
        let outer = (std::mem::take(&mut frame.breaks), frame.is_open, path.guard);
        let returns = frame.returns.len();
        frame.loop_depth += 1;
        if frame.id == self.catch_up && frame.loop_depth == 1 && self.fires_timers(body) {
            self.one_timer(frame, body, path);
        } else {
            self.unroll(frame, body, path);
        }
        frame.loop_depth -= 1;
        frame.is_open = outer.1;
        let exits = std::mem::replace(&mut frame.breaks, outer.0);
        let mut after =
            exits.into_iter().rev().reduce(|rest, exit| self.join(exit.guard, &exit, &rest))?;
        // Every loop ends, so all runs that did not return come out here.
        if frame.returns.len() == returns {
            after.guard = outer.2;
        }
        Some(after)
    }

    fn fires_timers(&self, body: &Block) -> bool {
        let wake = Place::Cell(wai_ir::Port::Wake.cell());
        body.iter().any(|statement| matches!(statement, Stmt::Write(place, _) if *place == wake))
    }

    /// Each firing is a step of its own, so the clock stays symbolic however far it moves.
    fn one_timer(&mut self, frame: &mut Frame<'_>, body: &Block, mut path: Path) {
        for statement in body {
            let Some(next) = self.statement(frame, statement, path) else { return };
            if !self.may_fire && !frame.breaks.is_empty() {
                return self.conditions.push(self.world.terms.not(next.guard));
            }
            path = next;
        }
        frame.returns.push((path, self.world.terms.int(0)));
    }

    fn unroll(&mut self, frame: &mut Frame<'_>, body: &Block, mut path: Path) {
        let mut open_rounds = 0;
        for round in 1.. {
            if is_spent(&self.world.terms) {
                break;
            }
            frame.is_open = false;
            let guard = path.guard;
            let Some(next) = self.block(frame, body, path) else { return };
            (path, open_rounds) = (next, open_rounds + usize::from(frame.is_open));
            if open_rounds == OPEN_ROUNDS
                || round >= MAX_ROUNDS && !(path.guard == guard && self.can_spare(1))
            {
                break;
            }
        }
        // A search for a deadline never ends soon, but what it finds may not matter.
        if self.reach == Reach::Every
            || is_spent(&self.world.terms)
            || only_computes(frame.function, body)
        {
            self.forget(body, true, &mut path, &mut Vec::new());
            self.block(frame, body, path);
        } else if let Some(rest) = self.block(frame, body, path) {
            self.conditions.push(self.world.terms.not(rest.guard));
        }
    }

    fn can_spare(&mut self, rounds: u64) -> bool {
        let left = self.world.spare_rounds.checked_sub(rounds);
        left.inspect(|&left| self.world.spare_rounds = left).is_some()
    }

    /// Whether an exit compares an index with a small length.
    pub(super) fn is_bounded(&mut self, frame: &Frame<'_>, condition: Value) -> bool {
        let mut most = |value| {
            let term = self.get(frame, value);
            self.world.terms.range(term).ints()
        };
        match *frame.function.op(condition) {
            Op::Binary(Binary::LessEqual, len, index) if frame.function.ty(len) == Ty::Int => {
                most(len).1 <= MAX_ELEMENTS.into() && most(index).0 == most(index).1
            }
            _ => false,
        }
    }

    /// Makes arbitrary all that the block may write, through calls too.
    fn forget(&mut self, block: &Block, has_locals: bool, path: &mut Path, seen: &mut Vec<u32>) {
        let (module, mut statements) = (self.module, Vec::new());
        block.iter().for_each(|each| each.walk(&mut |statement| statements.push(statement)));
        for statement in statements {
            let terms = &mut self.world.terms;
            let mut spoil = |term: &mut Term| *term = terms.havoc(Range::full(terms.ty(*term)));
            match *statement {
                Stmt::Write(Place::Cell(cell), _) => {
                    spoil(&mut Rc::make_mut(&mut path.state.cells)[cell.0 as usize])
                }
                Stmt::Write(Place::Local(local), _) if has_locals => {
                    spoil(&mut Rc::make_mut(&mut path.locals)[local as usize])
                }
                Stmt::Write(Place::Row(cell, _), _) => {
                    Rc::make_mut(&mut path.state.memories)
                        [module.regions.len() + cell.0 as usize] =
                        self.world.memories.add(Content::Anything);
                }
                Stmt::Store(to, ..) | Stmt::Copy { to, .. } => {
                    self.replace(to, Content::Anything, path)
                }
                Stmt::Call { function, .. } if !seen.contains(&function.0) => {
                    seen.push(function.0);
                    self.forget(&module.functions[function.0 as usize].body, false, path, seen);
                }
                _ => {}
            }
        }
    }

    pub(super) fn fold(&mut self, frame: &mut Frame<'_>, fold: &Fold, path: &Path) {
        let len = self.get(frame, fold.len);
        let most = self.world.terms.range(len).ints().1;
        if most > MAX_ELEMENTS.into()
            && !self.world.terms.constant(len).is_some_and(|len| self.can_spare(len))
        {
            return self.summarise(frame, fold, len, path);
        }
        let identities = fold.accumulators.iter().map(|each| {
            let ty = frame.function.ty(each.result);
            self.world.terms.literal(ty, each.op.identity(ty))
        });
        let mut totals: Vec<_> = identities.collect();
        for index in 0..most {
            let index = self.world.terms.int(index as i64);
            let is_inside = self.world.terms.binary(Binary::Less, index, len);
            let inputs = self.inputs(frame, fold, index, path);
            for ((total, each), input) in totals.iter_mut().zip(&fold.accumulators).zip(inputs) {
                let next = self.accumulate(each.op, *total, input);
                *total = self.world.terms.select(is_inside, next, *total);
            }
        }
        for (each, total) in fold.accumulators.iter().zip(totals) {
            frame.values[each.result.0 as usize] = total;
        }
    }

    /// The results may be anything, but the same fold over the same memory gives the same.
    fn summarise(&mut self, frame: &mut Frame<'_>, fold: &Fold, len: Term, path: &Path) {
        if self.world.indices.len() == self.fold_depth {
            self.world.indices.push(self.world.terms.havoc(Range::Int(0, u32::MAX.into())));
        }
        self.fold_depth += 1;
        let inputs = self.inputs(frame, fold, self.world.indices[self.fold_depth - 1], path);
        self.fold_depth -= 1;
        for (each, input) in fold.accumulators.iter().zip(inputs) {
            let range = match each.op {
                FoldOp::Count => Range::Int(0, i64::MAX),
                _ => Range::full(frame.function.ty(each.result)),
            };
            let key = (each.op as u8 + 8 * self.fold_depth as u8, input, len);
            let result =
                self.world.folds.entry(key).or_insert_with(|| self.world.terms.havoc(range));
            frame.values[each.result.0 as usize] = *result;
        }
    }

    fn inputs(
        &mut self,
        frame: &mut Frame<'_>,
        fold: &Fold,
        index: Term,
        path: &Path,
    ) -> Vec<Term> {
        frame.values[fold.index.0 as usize] = index;
        self.block(frame, &fold.body, path.clone());
        fold.accumulators.iter().map(|each| self.get(frame, each.input)).collect()
    }
}

/// Whether it calls nothing, and touches no table and no region.
fn only_computes(function: &Function, body: &Block) -> bool {
    let mut is_pure = true;
    let mut visit = |statement: &Stmt| {
        is_pure &= match *statement {
            Stmt::Let(value) => {
                !matches!(function.op(value), Op::Read(Place::Row(..)) | Op::Load(..))
            }
            Stmt::Write(place, _) => matches!(place, Place::Local(_)),
            Stmt::If { .. } | Stmt::Break => true,
            _ => false,
        }
    };
    body.iter().for_each(|statement| statement.walk(&mut visit));
    is_pure
}
