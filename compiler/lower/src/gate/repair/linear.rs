//! Numeric expressions as piecewise linear functions of an action's fields.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use wai_emit::Emitter;
use wai_ir::{Ty, Unary, Value};
use wai_program::{Arithmetic, Expr, ExprId, PathStep};
use wai_schema::{EventId, Shape};

use super::Axis;
use crate::Lowering;
use crate::expr::Env;

/// A function with more pieces than this is left to the judgement that follows the repair.
const MAX_PIECES: usize = 64;

/// A linear function: its value where the action stands, and its slope along each axis.
#[derive(Clone, Debug)]
pub(super) struct Line {
    pub at_start: Value,
    pub slopes: BTreeMap<usize, Value>,
    /// If it is just one field, whether it is negated.
    pub bare: Option<bool>,
}

/// The greatest of some lines, or the least.
#[derive(Clone, Debug)]
pub(super) struct Pieces {
    pub lines: Vec<Line>,
    pub is_greatest: bool,
}

impl Pieces {
    fn one(line: Line) -> Pieces {
        Pieces { lines: vec![line], is_greatest: true }
    }

    pub fn can_be(&self, is_greatest: bool) -> bool {
        self.lines.len() == 1 || self.is_greatest == is_greatest
    }
}

pub(super) struct Reader<'a> {
    pub env: &'a mut Env,
    pub action: EventId,
    pub axes: &'a [Axis<'a>],
    pub moves: FxHashMap<ExprId, bool>,
    pub pieces: FxHashMap<ExprId, Option<Pieces>>,
    /// Why some part of the present check gave no constraint.
    pub lost: Option<&'static str>,
}

impl Reader<'_> {
    /// Whether a repair can change the expression's value.
    pub(super) fn moves(&mut self, cx: &Lowering<'_>, expr: ExprId) -> bool {
        if let Some(&moves) = self.moves.get(&expr) {
            return moves;
        }
        let mut moves = self.axis_of(cx, expr).is_some();
        if cx.exprs.facts(expr).fields.contains(&self.action)
            && !matches!(cx.exprs[expr], Expr::Previous(..))
        {
            cx.exprs[expr].for_each_operand(|operand| moves |= self.moves(cx, operand));
        }
        *self.moves.entry(expr).or_insert(moves)
    }

    fn axis_of(&self, cx: &Lowering<'_>, expr: ExprId) -> Option<usize> {
        let Expr::Field(event, ref path) = cx.exprs[expr] else { return None };
        let (mut fields, mut offset) = (&cx.program.schema[event].fields, None);
        for step in path {
            let PathStep::Member(index) = *step else { return None };
            match &fields[index as usize].shape {
                Shape::Record(inner) => fields = inner,
                _ => offset = Some(fields[index as usize].offset),
            }
        }
        self.axes.iter().position(|axis| event == self.action && Some(axis.offset) == offset)
    }

    /// `None` unless it is linear, or the greatest or least of linear functions.
    pub(super) fn pieces(&mut self, cx: &mut Lowering<'_>, expr: ExprId) -> Option<Pieces> {
        if let Some(pieces) = self.pieces.get(&expr) {
            return pieces.clone();
        }
        let pieces = self.take_apart(cx, expr).filter(|pieces| pieces.lines.len() <= MAX_PIECES);
        self.pieces.entry(expr).or_insert(pieces).clone()
    }

    fn take_apart(&mut self, cx: &mut Lowering<'_>, expr: ExprId) -> Option<Pieces> {
        if cx.ty(expr) != Ty::Float {
            return None;
        } else if !self.moves(cx, expr) {
            let at_start = self.context(cx, expr);
            return Some(Pieces::one(Line { at_start, slopes: BTreeMap::new(), bare: None }));
        }
        match cx.exprs[expr] {
            Expr::Field(..) => {
                self.axis_of(cx, expr).map(|index| Pieces::one(field_line(cx, self.axes, index)))
            }
            Expr::RoundToF32(a) | Expr::OrElse(a, _) => self.pieces(cx, a),
            Expr::Negate(a) => self.pieces(cx, a).map(|a| negated(cx, a)),
            Expr::Abs(a) => {
                let a = self.pieces(cx, a)?;
                let negated = negated(cx, a.clone());
                extreme(a, negated, true)
            }
            Expr::Arithmetic(op @ (Arithmetic::Min | Arithmetic::Max), a, b) => {
                extreme(self.pieces(cx, a)?, self.pieces(cx, b)?, op == Arithmetic::Max)
            }
            Expr::Arithmetic(op @ (Arithmetic::Add | Arithmetic::Subtract), a, b) => {
                let (a, b) = (self.pieces(cx, a)?, self.pieces(cx, b)?);
                let b = if op == Arithmetic::Subtract { negated(cx, b) } else { b };
                sum(cx, &a, &b)
            }
            Expr::Arithmetic(op @ (Arithmetic::Multiply | Arithmetic::Divide), a, factor)
                if !self.moves(cx, factor) =>
            {
                self.scaled(cx, a, op, factor)
            }
            Expr::Arithmetic(Arithmetic::Multiply, factor, a) if !self.moves(cx, factor) => {
                self.scaled(cx, a, Arithmetic::Multiply, factor)
            }
            _ => None,
        }
    }

    /// NaN where it is unknown, which takes its constraint out of force.
    fn context(&mut self, cx: &mut Lowering<'_>, expr: ExprId) -> Value {
        let (val, nan) = (self.env.eval(cx, expr), cx.b.float(f64::NAN));
        cx.b.select(val.flag, val.value, nan)
    }

    /// A negative factor turns the greatest into the least. If only the run knows its sign it is
    /// taken as positive, and the judgement afterwards refuses what comes of a wrong guess.
    fn scaled(
        &mut self,
        cx: &mut Lowering<'_>,
        expr: ExprId,
        op: Arithmetic,
        factor: ExprId,
    ) -> Option<Pieces> {
        let (mut pieces, factor) = (self.pieces(cx, expr)?, self.context(cx, factor));
        pieces.is_greatest ^= cx.b.constant(factor).is_some_and(|bits| f64::from_bits(bits) < 0.0);
        for line in &mut pieces.lines {
            line.bare = None;
            for value in line.slopes.values_mut().chain([&mut line.at_start]) {
                *value = if op == Arithmetic::Divide {
                    cx.b.divide(*value, factor)
                } else {
                    cx.b.multiply(*value, factor)
                };
            }
        }
        Some(pieces)
    }
}

pub(super) fn field_line(e: &mut Emitter<impl Sized>, axes: &[Axis<'_>], index: usize) -> Line {
    Line {
        at_start: axes[index].start,
        slopes: [(index, e.b.float(1.0))].into(),
        bare: Some(false),
    }
}

fn negated(e: &mut Emitter<impl Sized>, pieces: Pieces) -> Pieces {
    Pieces {
        lines: pieces.lines.iter().map(|line| negated_line(e, line)).collect(),
        is_greatest: !pieces.is_greatest,
    }
}

pub(super) fn negated_line(e: &mut Emitter<impl Sized>, line: &Line) -> Line {
    Line {
        at_start: e.b.unary(Unary::Negate, line.at_start),
        slopes: line
            .slopes
            .iter()
            .map(|(&axis, &slope)| (axis, e.b.unary(Unary::Negate, slope)))
            .collect(),
        bare: line.bare.map(|is_negated| !is_negated),
    }
}

fn sum(e: &mut Emitter<impl Sized>, a: &Pieces, b: &Pieces) -> Option<Pieces> {
    let is_greatest = [true, false].into_iter().find(|&kind| a.can_be(kind) && b.can_be(kind))?;
    let pairs = a.lines.iter().flat_map(|a| b.lines.iter().map(move |b| (a, b)));
    Some(Pieces { lines: pairs.map(|(a, b)| line_sum(e, a, b)).collect(), is_greatest })
}

pub(super) fn line_sum(e: &mut Emitter<impl Sized>, a: &Line, b: &Line) -> Line {
    let mut slopes = a.slopes.clone();
    for (&axis, &slope) in &b.slopes {
        slopes.entry(axis).and_modify(|sum| *sum = e.b.add(*sum, slope)).or_insert(slope);
    }
    Line { at_start: e.b.add(a.at_start, b.at_start), slopes, bare: None }
}

fn extreme(a: Pieces, b: Pieces, is_greatest: bool) -> Option<Pieces> {
    (a.can_be(is_greatest) && b.can_be(is_greatest))
        .then(|| Pieces { lines: [a.lines, b.lines].concat(), is_greatest })
}
