//! One moment of a gate, in which all that is not scalar arithmetic is *some* value.
//!
//! A field, a `var`, a column of a query, a reduction and a past operator are each an *atom*: a
//! `var` of a small program that has no events. The same one is the same value, and `facts` say how
//! different ones hang together. Every real moment gives the atoms values that meet the facts, so
//! what holds of the sketch holds of the gate, whatever its arrays, windows and slices contain.

mod canvas;
mod past;
mod records;
mod reductions;

use std::time::Instant;

use rustc_hash::FxHashMap;
use wai_analysis::{Silence, Sliced};
use wai_program::{Comparison, Constant, Effect, Expr, ExprId, Item, Program, Steps, Ty, VarId};
use wai_schema::{EventId, Kind};

pub(crate) use self::canvas::{Canvas, Drawn};
use self::past::Recollection;
pub(crate) use self::past::is_steady;
pub(crate) use self::records::{Given, slot_at};
use self::reductions::Reductions;

/// How an item reads the moment.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Viewpoint {
    pub sight: Sight,
    pub slicing: Sliced,
    /// Viewpoints that have the same one look at the same key, though in slicings of their own.
    pub slice: Sliced,
    pub steps: Steps,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sight {
    /// What is stored, as a claim sees it.
    Stored,
    /// The same, where no event is coming.
    AtRest,
    /// Less what silent sensors leave in doubt, as the gate sees it when it judges an action.
    Gate,
}

impl Viewpoint {
    pub fn of(item: &Item, sight: Sight) -> Viewpoint {
        Viewpoint { sight, slicing: item.slicing, slice: item.slicing, steps: item.steps.clone() }
    }
}

/// A viewpoint by its position, and the index that each reduction around an expression is at.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Frame {
    viewpoint: usize,
    indices: Vec<(u32, ExprId)>,
}

/// An expression with no more of its frame than can change its value.
#[derive(PartialEq, Eq, Hash)]
struct Place {
    expr: ExprId,
    indices: Vec<(u32, ExprId)>,
    slice: Sliced,
    is_veiled: bool,
    viewpoint: Option<usize>,
}

pub(crate) struct Sketch<'p> {
    program: &'p Program,
    silence: &'p Silence<'p>,
    deadline: Instant,
    pub canvas: Canvas,
    /// What is known of the record of an action.
    given: FxHashMap<EventId, Given>,
    viewpoints: Vec<Viewpoint>,
    drawn: FxHashMap<Place, ExprId>,
    /// Fields and lengths, by their slice and their path on the canvas.
    fields: FxHashMap<(Sliced, Expr), ExprId>,
    reductions: Reductions,
    recollections: Vec<Recollection>,
    is_first: Option<ExprId>,
}

impl<'p> Sketch<'p> {
    pub fn new(
        silence: &'p Silence<'p>,
        given: impl IntoIterator<Item = (EventId, Given)>,
        deadline: Instant,
    ) -> Sketch<'p> {
        Sketch {
            program: silence.program(),
            silence,
            deadline,
            canvas: Canvas::default(),
            given: given.into_iter().collect(),
            viewpoints: Vec::new(),
            drawn: FxHashMap::default(),
            fields: FxHashMap::default(),
            reductions: Reductions::default(),
            recollections: Vec::new(),
            is_first: None,
        }
    }

    /// The value on the canvas of one of the program's expressions.
    pub fn draw(&mut self, expr: ExprId, viewpoint: Viewpoint) -> ExprId {
        let frame = self.frame(viewpoint, Vec::new());
        self.value(expr, &frame)
    }

    fn frame(&mut self, viewpoint: Viewpoint, indices: Vec<(u32, ExprId)>) -> Frame {
        let known = self.viewpoints.iter().position(|it| *it == viewpoint);
        let viewpoint = known.unwrap_or_else(|| {
            self.viewpoints.push(viewpoint);
            self.viewpoints.len() - 1
        });
        Frame { viewpoint, indices }
    }

    fn with_sight(&mut self, frame: &Frame, sight: Sight) -> Frame {
        let viewpoint = Viewpoint { sight, ..self.viewpoints[frame.viewpoint].clone() };
        self.frame(viewpoint, frame.indices.clone())
    }

    fn place(&self, expr: ExprId, frame: &Frame) -> Place {
        let (facts, viewpoint) =
            (self.program.exprs.facts(expr), &self.viewpoints[frame.viewpoint]);
        let is_of_slice = facts.has_key
            || facts.vars.iter().any(|&var| self.program[var].slicing.is_some())
            || facts.names.iter().any(|&event| self.slice_of(event, frame).is_some());
        let is_free = |index: &&(u32, ExprId)| facts.free_indices >> index.0 & 1 == 1;
        Place {
            expr,
            indices: frame.indices.iter().filter(is_free).copied().collect(),
            slice: viewpoint.slice.filter(|_| is_of_slice),
            is_veiled: viewpoint.sight == Sight::Gate && self.may_be_veiled(expr, frame),
            viewpoint: (facts.has_past || !facts.occurs.is_empty()).then_some(frame.viewpoint),
        }
    }

    /// The slice in which the frame reads the event, if that has a key.
    fn slice_of(&self, event: EventId, frame: &Frame) -> Sliced {
        let viewpoint = &self.viewpoints[frame.viewpoint];
        viewpoint.slicing.filter(|&id| self.program.key_mask(id, event) != 0).and(viewpoint.slice)
    }

    fn may_be_veiled(&self, expr: ExprId, frame: &Frame) -> bool {
        let facts = self.program.exprs.facts(expr);
        facts.has_past
            || !facts.occurs.is_empty()
            || facts.vars.iter().any(|&var| self.silence.var(var).is_some())
            || !self.silence.hidden(expr, self.viewpoints[frame.viewpoint].slicing).is_empty()
    }

    fn value(&mut self, expr: ExprId, frame: &Frame) -> ExprId {
        let place = self.place(expr, frame);
        if let Some(&value) = self.drawn.get(&place) {
            return value;
        }
        let value = self.work_out(expr, frame, place.is_veiled);
        self.drawn.insert(place, value);
        value
    }

    fn work_out(&mut self, expr: ExprId, frame: &Frame, is_veiled: bool) -> ExprId {
        let (node, ty) = (&self.program.exprs[expr], self.program.exprs.ty(expr));
        match *node {
            Expr::Index(number) => match frame.indices.iter().rfind(|it| it.0 == number) {
                Some(&(_, index)) => index,
                None => self.canvas.atom(ty),
            },
            Expr::Field(event, _) | Expr::Len(event, _) => {
                let stored = self.field(node.clone(), ty, frame);
                let slicing = self.viewpoints[frame.viewpoint].slicing;
                match is_veiled && !self.silence.behind(event, slicing).is_empty() {
                    true => self.canvas.one_of(vec![stored], ty),
                    false => stored,
                }
            }
            Expr::Var(var) if is_veiled => self.veiled_var(expr, var, frame),
            Expr::Var(var) => self.canvas.atom_in(&self.program[var].scalar, ty),
            Expr::Occurs(_) if self.viewpoints[frame.viewpoint].sight == Sight::AtRest => {
                self.canvas.bool(false)
            }
            Expr::Occurs(event) if self.given.get(&event).is_some_and(|it| it.is_arriving) => {
                self.canvas.bool(true)
            }
            Expr::Occurs(event) if !is_veiled && !self.program.schema[event].is_emitted => {
                self.canvas.flag()
            }
            Expr::Reduce { .. } => self.reduction(expr, frame),
            Expr::Past(_) | Expr::Age(_) | Expr::Dt(_) | Expr::Previous(..)
                if is_veiled && self.is_only_blurred(expr, frame) =>
            {
                let stored = self.with_sight(frame, Sight::Stored);
                let stored = self.value(expr, &stored);
                self.canvas.one_of(vec![stored], ty)
            }
            Expr::Previous(action, operand) if !is_veiled && self.is_repeated(action, operand) => {
                let (value, is_first) = (self.value(operand, frame), self.is_first(action));
                let has_come = self.canvas.not(is_first);
                self.canvas.only_if(has_come, value)
            }
            Expr::Past(past) if !is_veiled => self.recollection(expr, past, frame),
            Expr::Age(_) | Expr::Dt(_) => {
                let (zero, time) = (self.canvas.float(0.0), self.canvas.atom(ty));
                let is_past = self.canvas.compare(zero, Comparison::LessEqual, time);
                self.canvas.note_unless_unknown(is_past);
                time
            }
            Expr::Key(_)
            | Expr::Column(_)
            | Expr::Occurs(_)
            | Expr::Now
            | Expr::Previous(..)
            | Expr::AsOf(..)
            | Expr::Unpack { .. }
            | Expr::Iterate { .. }
            | Expr::Carried(..)
            | Expr::Part(..)
            | Expr::Past(_)
            | Expr::Next(_)
            | Expr::Until(..) => self.canvas.atom(ty),
            _ => {
                let mut node = node.clone();
                node.map_operands(|operand| self.value(operand, frame));
                self.canvas.add(node, ty)
            }
        }
    }

    /// Whether the operand of a `previous` has the value that it had at the last release.
    fn is_repeated(&self, action: EventId, operand: ExprId) -> bool {
        let facts = self.program.exprs.facts(operand);
        self.given.get(&action).is_some_and(|given| given.is_repeat)
            && *facts.names == [action]
            && facts.recalls.is_empty()
            && facts.vars.is_empty()
            && !(facts.moves_with_time || facts.has_past || facts.has_key || facts.has_as_of)
    }

    /// Whether nothing has gone out yet. A record with no data is one that stands, so it has.
    fn is_first(&mut self, action: EventId) -> ExprId {
        match self.given[&action].data {
            Some(_) => *self.is_first.get_or_insert_with(|| self.canvas.flag()),
            None => self.canvas.bool(false),
        }
    }

    /// Whether silence can make it unknown, but can give it no other value than the stored one.
    fn is_only_blurred(&self, expr: ExprId, frame: &Frame) -> bool {
        !self.program.exprs.contains(expr, |node| match *node {
            Expr::Known(operand) | Expr::OrElse(operand, _) => self.may_be_veiled(operand, frame),
            Expr::Var(var) => self.silence.var(var).is_some_and(|it| !it.writers.is_empty()),
            _ => false,
        })
    }

    /// What is stored, what one of the rules that say what silence means would set now, or unknown.
    fn veiled_var(&mut self, expr: ExprId, var: VarId, frame: &Frame) -> ExprId {
        let (program, ty) = (self.program, self.program.exprs.ty(expr));
        let stored = self.with_sight(frame, Sight::Stored);
        let mut rest =
            Viewpoint { sight: Sight::AtRest, ..self.viewpoints[frame.viewpoint].clone() };
        if program[var].slicing.is_none() {
            (rest.slicing, rest.slice) = (None, None);
        }
        let (rest, mut options) = (self.frame(rest, Vec::new()), vec![self.value(expr, &stored)]);
        for writer in self.silence.var(var).into_iter().flat_map(|doubt| &doubt.writers) {
            let (condition, Effect::SetVar(_, value)) = program[writer.rule].effects[writer.effect]
            else {
                return self.canvas.atom(ty);
            };
            // The rule would read the last release, and not the action that is being judged.
            let names = [condition, value].map(|it| program.exprs.facts(it).names.iter());
            if names.into_iter().flatten().any(|&event| program.schema[event].is_action) {
                return self.canvas.atom(ty);
            }
            let [condition, mut value] = [condition, value].map(|it| self.value(it, &rest));
            if program[var].scalar.kind == Kind::F32 {
                value = self.canvas.add(Expr::RoundToF32(value), Ty::Float);
            }
            options.push(self.canvas.only_if(condition, value));
        }
        self.canvas.one_of(options, ty)
    }

    fn is_true(&self, expr: ExprId) -> bool {
        self.program.exprs[expr] == Expr::Const(Constant::Bool(true))
    }
}
