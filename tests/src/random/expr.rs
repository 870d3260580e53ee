//! Well-typed expressions. Each reads something, so that the compiler cannot work it out itself.

use super::{Feature, Generator, INEXACT_FLOATS};
use crate::model::{Bound, Expr, FieldId, KEYS, Kind, Op, Shape, Ty, Val};

#[derive(Clone, Debug)]
pub struct Scope {
    /// The type of the element of each enclosing reduction.
    pub loops: Vec<Ty>,
    pub is_temporal: bool,
    /// The event to read, where it has a field of the type.
    pub focus: Option<usize>,
}

impl Scope {
    pub const ITEM: Scope = Scope { loops: Vec::new(), is_temporal: true, focus: None };
    pub const TIMELESS: Scope = Scope { loops: Vec::new(), is_temporal: false, focus: None };
}

const ORDERS: [&str; 4] = ["<", "<=", ">", ">="];
const EQUALITIES: [&str; 2] = ["==", "!="];

impl Generator<'_> {
    pub(super) fn expr(&mut self, ty: Ty, depth: u32, scope: &Scope) -> Expr {
        if depth == 0 {
            return self.leaf(ty, scope);
        }
        let depth = depth - 1;
        // Only the first event has arrays.
        let is_elsewhere = self.has(Feature::Plausible) && scope.focus.is_some_and(|it| it > 0);
        if !is_elsewhere
            && self.sometimes(Feature::Arrays, if self.has(Feature::Plausible) { 6 } else { 2 })
            && let Some(expr) = self.of_array(ty, depth, scope)
        {
            return expr;
        }
        let (op, args) = match (ty, self.rng.u32(..16)) {
            (_, 0) => {
                let condition = self.expr(Ty::Bool, depth, scope);
                (
                    Op::If,
                    vec![condition, self.operand(ty, depth, scope), self.operand(ty, depth, scope)],
                )
            }
            (_, 1) => {
                (Op::OrElse, vec![self.expr(ty, depth, scope), self.operand(ty, depth, scope)])
            }
            (_, 2) if scope.loops.is_empty() => match self.expr(ty, depth + 1, scope) {
                local if local.has(&|op| matches!(op, Op::Key(_) | Op::Column(..))) => {
                    return local;
                }
                named => (Op::Let, vec![named]),
            },
            (Ty::Bool, _) => self.formula(depth, scope),
            (Ty::Int | Ty::Float, _) => self.number(ty, depth, scope),
            _ => return self.leaf(ty, scope),
        };
        Expr::new(ty, op, args)
    }

    fn operand(&mut self, ty: Ty, depth: u32, scope: &Scope) -> Expr {
        let Some(kind) =
            self.kinds().into_iter().find(|kind| kind.ty() == ty).filter(|_| self.one_in(2))
        else {
            return self.expr(ty, depth, scope);
        };
        let is_huge = ty == Ty::Int && self.one_in(12);
        let value =
            if is_huge { Val::Int(self.pick(&[i64::MAX, 1 << 32])) } else { self.ordinary(kind) };
        Expr::literal(ty, value)
    }

    fn pair(&mut self, ty: Ty, depth: u32, scope: &Scope) -> Vec<Expr> {
        let mut pair = vec![self.expr(ty, depth, scope), self.operand(ty, depth, scope)];
        pair.rotate_left(usize::from(self.one_in(3)));
        pair
    }

    fn any_type(&mut self, scope: &Scope) -> Ty {
        match scope.focus.filter(|_| self.has(Feature::Plausible)) {
            Some(event) => {
                let field = self.scalar_of(event);
                self.program.field(field).kind.ty()
            }
            None => self.pick(&self.kinds()).ty(),
        }
    }

    pub(super) fn scalar_of(&mut self, event: usize) -> FieldId {
        self.pick(&self.fields(|field, _, shape| field.0 == event && shape == Shape::Scalar))
    }

    /// The value compared with a constant.
    pub(super) fn test_of(&mut self, value: Expr) -> Expr {
        let (word, kind) = match value.ty {
            Ty::Int => (self.pick(&ORDERS), Kind::Int),
            Ty::Float => (self.pick(&ORDERS), Kind::F64),
            Ty::Mode => (self.pick(&EQUALITIES), Kind::Mode),
            Ty::Text => (self.pick(&EQUALITIES), Kind::Text),
            _ if self.one_in(2) => return Expr::new(Ty::Bool, Op::Not, [value]),
            _ => return value,
        };
        let constant = Expr::literal(value.ty, self.ordinary(kind));
        Expr::new(Ty::Bool, Op::Compare(word), [value, constant])
    }

    pub(super) fn test_of_field(&mut self, event: usize) -> Expr {
        let field = self.scalar_of(event);
        self.test_of(Expr::new(self.program.field(field).kind.ty(), Op::Field(field), []))
    }

    /// The `var`s that the present item may use.
    pub(super) fn vars(&self) -> Vec<usize> {
        let is_usable = |keys: &[&str]| keys.is_empty() || keys == self.keys;
        (0..self.program.vars.len()).filter(|&var| is_usable(self.program.vars[var].keys)).collect()
    }

    /// A field of one of the present query's sources.
    pub(super) fn column(&mut self, is_wanted: impl Fn(Ty) -> bool) -> Option<Expr> {
        let columns = self.sources.iter().flatten().flat_map(|&(source, event)| {
            let fields = self.fields(|field, kind, shape| {
                field.0 == event && shape == Shape::Scalar && is_wanted(kind.ty())
            });
            fields.into_iter().map(move |field| (source, field))
        });
        let (source, field) = self.rng.choice(columns.collect::<Vec<_>>())?;
        Some(Expr::new(self.program.field(field).kind.ty(), Op::Column(source, field), []))
    }

    fn fields(&self, is_wanted: impl Fn(FieldId, Kind, Shape) -> bool) -> Vec<FieldId> {
        let events = self.program.events.iter().enumerate();
        let all = events
            .flat_map(|(event, declared)| (0..declared.fields.len()).map(move |at| (event, at)));
        all.filter(|&id| is_wanted(id, self.program.field(id).kind, self.program.field(id).shape))
            .collect()
    }

    fn leaf(&mut self, ty: Ty, scope: &Scope) -> Expr {
        if self.sources.is_some()
            && scope.loops.is_empty()
            && !self.one_in(5)
            && let Some(column) = self.column(|own| own == ty)
        {
            return column;
        }
        if ty == Ty::Int && self.keys.contains(&KEYS[0]) && self.one_in(6) {
            return Expr::new(ty, Op::Key(KEYS[0]), []);
        }
        let loops = scope.loops.iter().enumerate().flat_map(|(depth, &element)| {
            [
                (element, Op::LoopElement(depth)),
                (element, Op::LoopElement(depth)),
                (Ty::Int, Op::LoopIndex(depth)),
            ]
        });
        let loops: Vec<_> = loops.filter(|(own, _)| *own == ty).map(|(_, op)| op).collect();
        let vars = self.vars().into_iter().filter(|&var| self.program.vars[var].kind.ty() == ty);
        let vars: Vec<_> = vars.map(Op::Var).collect();
        let mut fields = self.fields(|_, kind, shape| kind.ty() == ty && shape == Shape::Scalar);
        if fields.iter().any(|field| Some(field.0) == scope.focus) {
            fields.retain(|field| Some(field.0) == scope.focus);
        }
        let (field, event) = (self.pick(&fields), self.subject(scope));
        if ty == Ty::Bool && field.0 != event && self.has(Feature::Plausible) && !self.one_in(4) {
            return self.test_of_field(event);
        }
        let op = if !loops.is_empty() && !self.one_in(4) {
            self.pick(&loops)
        } else if !vars.is_empty() && scope.focus.is_none() && self.one_in(3) {
            self.pick(&vars)
        } else if ty == Ty::Bool && scope.is_temporal && self.one_in(6) {
            let inside = Scope { focus: Some(event), ..Scope::TIMELESS };
            let filter = self.one_in(2).then(|| self.expr(Ty::Bool, 1, &inside));
            return Expr::new(ty, Op::Occurs(event), Vec::from_iter(filter));
        } else if self.sometimes(Feature::History, if self.has(Feature::Plausible) { 8 } else { 3 })
        {
            Op::Previous(field)
        } else {
            Op::Field(field)
        };
        Expr::new(ty, op, [])
    }

    fn subject(&mut self, scope: &Scope) -> usize {
        let any = self.rng.usize(..self.program.events.len());
        scope.focus.filter(|_| self.has(Feature::Plausible)).unwrap_or(any)
    }

    fn formula(&mut self, depth: u32, scope: &Scope) -> (Op, Vec<Expr>) {
        if scope.is_temporal
            && let Some(temporal) = self.temporal(depth, scope)
        {
            return temporal;
        }
        let ty = self.any_type(scope);
        let is_number = matches!(ty, Ty::Int | Ty::Float);
        let word =
            if is_number && !self.one_in(4) { self.pick(&ORDERS) } else { self.pick(&EQUALITIES) };
        match self.rng.u32(..14) {
            0 => (Op::Not, vec![self.expr(Ty::Bool, depth, scope)]),
            1..=4 => {
                let operands = [(); 2].map(|()| self.expr(Ty::Bool, depth, scope));
                // In a query `->` belongs to patterns.
                let implies = if self.sources.is_some() { Op::Or } else { Op::Implies };
                (self.pick(&[Op::And, Op::Or, implies]), operands.into())
            }
            5 => (Op::Known, vec![self.expr(ty, depth, scope)]),
            // In a query `in (` begins a list.
            6 if is_number && self.sources.is_none() => {
                let value = self.expr(ty, depth, scope);
                (Op::Within, [vec![value], self.pair(ty, 0, scope)].concat())
            }
            7 if ty == Ty::Float => {
                let fields =
                    self.fields(|_, kind, shape| kind.ty() == ty && shape == Shape::Scalar);
                let field = Expr::new(ty, Op::Field(self.pick(&fields)), []);
                (
                    Op::Compare(word),
                    vec![field, Expr::literal(ty, Val::Float(self.pick(&INEXACT_FLOATS)))],
                )
            }
            _ => (Op::Compare(word), self.pair(ty, depth, scope)),
        }
    }

    /// A formula about time, if the features and the dice allow one.
    fn temporal(&mut self, depth: u32, scope: &Scope) -> Option<(Op, Vec<Expr>)> {
        use Feature::{Ages, Held, History, StepBounds, TimeBounds};
        let mut families = vec![Ages, Held, History, StepBounds, TimeBounds];
        families.retain(|&feature| self.has(feature));
        let family = self.rng.choice(families).filter(|_| self.one_in(2))?;
        let (event, duration) = (self.subject(scope), self.duration());
        let time = |op| Expr::new(Ty::Time, op, []);
        let op = match family {
            Ages | History => {
                let limit = time(Op::Nanoseconds(duration));
                let mut sides = match self.rng.u32(..8) {
                    _ if family == History => vec![time(Op::Dt(event)), limit],
                    0 => vec![time(Op::Now), time(Op::Nanoseconds(duration * 4))],
                    1 => vec![time(Op::Age(event)), time(Op::Dt(0))],
                    2 => vec![time(Op::Age(event)), time(Op::Nanoseconds(0))],
                    _ => vec![time(Op::Age(event)), limit],
                };
                sides.rotate_left(self.rng.usize(..2));
                return Some((Op::Compare(self.pick(&ORDERS)), sides));
            }
            Held => Op::Held(duration),
            StepBounds if self.one_in(3) => self.pick(&[Op::Prev, Op::Rises, Op::Falls]),
            _ => {
                let bound = self.bound(family == TimeBounds);
                self.pick(&[Op::Once(bound), Op::Historically(bound), Op::Since(bound)])
            }
        };
        let count = if matches!(op, Op::Since(_)) { 2 } else { 1 };
        Some((op, (0..count).map(|_| self.expr(Ty::Bool, depth, scope)).collect()))
    }

    pub(super) fn bound(&mut self, is_time: bool) -> Bound {
        let mut end = || match self.has(Feature::Wide) {
            true => self.pick(&[0, 1, 30, 62, 63, 64, 65, 100, 128]),
            false => self.rng.i64(0..=if is_time { 12 } else { 5 }),
        };
        let ends = [end(), end()];
        let [a, b] = ends.map(|end| if is_time { end * self.program.grain } else { end });
        let from = if self.one_in(3) { 0 } else { a.min(b) };
        Bound { is_time, from, to: (!self.one_in(4)).then_some(a.max(b)) }
    }

    fn number(&mut self, ty: Ty, depth: u32, scope: &Scope) -> (Op, Vec<Expr>) {
        let (name, arity) = match ty == Ty::Float && self.sometimes(Feature::Math, 2) {
            true if self.one_in(3) => (self.pick(&["hypot", "atan2"]), 2),
            true if self.one_in(3) => {
                (self.pick(&["tan", "asin", "acos", "atan", "^3", "^-1.5"]), 1)
            }
            true => (self.pick(&["sqrt", "sin", "cos", "exp", "ln", "floor"]), 1),
            false if self.one_in(3) => {
                self.pick(&[("abs", 1), ("min", 2), ("max", 2), ("clamp", 3)])
            }
            false if self.one_in(8) => return (Op::Negate, vec![self.expr(ty, depth, scope)]),
            false => {
                let (word, mut operands) =
                    (self.pick(&["+", "-", "*", "/", "%"]), self.pair(ty, depth, scope));
                if matches!(operands[1].op, Op::Literal(Val::Int(0) | Val::Float(0.0))) {
                    operands.swap(0, 1);
                }
                // In a query `/` gives a float.
                let word =
                    if word == "/" && ty == Ty::Int && self.sources.is_some() { "-" } else { word };
                return (Op::Infix(word), operands);
            }
        };
        let mut args = if arity > 1 { self.pair(ty, depth, scope) } else { Vec::new() };
        if args.len() < arity {
            args.insert(0, self.expr(ty, depth, scope));
        }
        (Op::Call(name), args)
    }

    fn of_array(&mut self, ty: Ty, depth: u32, scope: &Scope) -> Option<Expr> {
        let array = self.pick(&self.fields(|_, _, shape| shape != Shape::Scalar));
        let element = self.program.field(array).kind.ty();
        let (name, body) = match (ty, self.rng.u32(..8)) {
            (_, 0 | 1) if ty == element => {
                let index = match self.operand(Ty::Int, depth, scope) {
                    Expr { op: Op::Literal(_), .. } => Expr::literal(Ty::Int, Val::Int(0)),
                    index => index,
                };
                return Some(Expr::new(ty, Op::Element(array), [index]));
            }
            (Ty::Int, 2) => return Some(Expr::new(ty, Op::Len(array), [])),
            (Ty::Int, 3) => {
                return Some(Expr::new(ty, Op::IndexOf(array), [self.operand(element, 0, scope)]));
            }
            _ if scope.loops.len() == 2 => return None,
            (Ty::Int, 4 | 5) => ("count", Ty::Bool),
            (Ty::Int, _) => (self.pick(&["min", "max", "sum"]), ty),
            (Ty::Float, _) => (self.pick(&["min", "max", "sum", "avg"]), ty),
            (Ty::Bool, 2..=4) => (self.pick(&["all", "any"]), ty),
            _ => return None,
        };
        let inside = Scope { loops: [&scope.loops[..], &[element]].concat(), ..Scope::TIMELESS };
        let each = Expr::new(element, Op::LoopElement(scope.loops.len()), []);
        let known = Expr::new(Ty::Bool, Op::Known, [each]);
        let filter = match self.rng.u32(..4) {
            0 => Expr::literal(Ty::Bool, Val::Bool(true)),
            1 => known,
            2 => Expr::new(Ty::Bool, Op::And, [known, self.expr(Ty::Bool, 1, &inside)]),
            _ => self.expr(Ty::Bool, 1, &inside),
        };
        let depth = self.rng.u32(..=depth + 1);
        Some(Expr::new(ty, Op::Reduce(name, array), [filter, self.expr(body, depth, &inside)]))
    }
}
