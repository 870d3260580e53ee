//! Hashing by structure: an index counts as what it points to, so its number does not matter.

use std::hash::{DefaultHasher, Hash};
use std::mem::discriminant;

use wai_program::query::{Query, Reference};
use wai_program::{
    Data, Effect, Expr, ExprId, Formula, IdSet, PathStep, Pattern, Slicing, SlicingId, Steps, VarId,
};
use wai_schema::{Domain, EventId, Scalar, Shape, Slot, Value};

use super::fingerprint::Fingerprints;

pub struct Digest<'a> {
    pub prints: &'a Fingerprints<'a>,
    pub hasher: DefaultHasher,
}

impl Digest<'_> {
    fn add(&mut self, part: impl Structure) {
        part.describe(self);
    }

    /// For what holds no index into the program.
    fn plain(&mut self, part: impl Hash) {
        part.hash(&mut self.hasher);
    }
}

pub trait Structure {
    fn describe(&self, digest: &mut Digest<'_>);
}

macro_rules! plain {
    ($($ty:ty),*) => {$(
        impl Structure for $ty {
            fn describe(&self, digest: &mut Digest<'_>) {
                digest.plain(self);
            }
        }
    )*};
}
plain!(bool, u32, u64, usize, i64, str, String, wai_program::Ty);

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<$($part: Structure),*> Structure for ($($part,)*) {
            fn describe(&self, digest: &mut Digest<'_>) {
                $(digest.add(&self.$index);)*
            }
        }
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));

impl<T: Structure + ?Sized> Structure for &T {
    fn describe(&self, digest: &mut Digest<'_>) {
        T::describe(self, digest);
    }
}

impl<T: Structure> Structure for [T] {
    fn describe(&self, digest: &mut Digest<'_>) {
        digest.plain(self.len());
        self.iter().for_each(|part| digest.add(part));
    }
}

impl<T: Structure> Structure for Vec<T> {
    fn describe(&self, digest: &mut Digest<'_>) {
        digest.add(self.as_slice());
    }
}

impl<T: Structure> Structure for Option<T> {
    fn describe(&self, digest: &mut Digest<'_>) {
        digest.add(self.as_slice());
    }
}

impl<T: Structure> Structure for IdSet<T> {
    fn describe(&self, digest: &mut Digest<'_>) {
        digest.add(&self[..]);
    }
}

impl Structure for ExprId {
    fn describe(&self, digest: &mut Digest<'_>) {
        digest.plain(digest.prints.expr(*self));
    }
}

impl Structure for EventId {
    fn describe(&self, digest: &mut Digest<'_>) {
        digest.plain(digest.prints.event(*self));
    }
}

impl Structure for VarId {
    fn describe(&self, digest: &mut Digest<'_>) {
        let var = &digest.prints.program[*self];
        digest.add((&var.name, &var.scalar));
    }
}

impl Structure for SlicingId {
    fn describe(&self, digest: &mut Digest<'_>) {
        digest.add(&digest.prints.program[*self].keys);
    }
}

impl Structure for Slicing {
    fn describe(&self, digest: &mut Digest<'_>) {
        let Slicing { keys, bindings, capacity } = self;
        digest.add((keys, bindings, capacity));
    }
}

impl Structure for Steps {
    fn describe(&self, digest: &mut Digest<'_>) {
        let Steps { events, proposals, periods, is_explicit } = self;
        digest.add((events, proposals, periods, is_explicit));
    }
}

impl Structure for Expr {
    fn describe(&self, digest: &mut Digest<'_>) {
        use Expr::*;
        digest.plain(discriminant(self));
        match self {
            Const(constant) => digest.plain(constant),
            Field(event, path) | Len(event, path) => digest.add((event, &path[..])),
            Var(var) => digest.add(var),
            Key(number) | Column(number) | Index(number) => digest.plain(number),
            Occurs(event) | Age(event) | Dt(event) | Previous(event, _) | AsOf(event, _) => {
                digest.add(event)
            }
            Iterate { index, .. } | Part(_, index) => digest.plain(index),
            Carried(index, part) => digest.plain((index, part)),
            Compare(op, _, _, scale) => digest.plain((op, scale)),
            Arithmetic(op, ..) => digest.plain(op),
            Math(op, _) => digest.plain(op),
            Reduce { op, index, .. } => digest.plain((op, index)),
            Until(bound, ..) => digest.plain(bound),
            &Past(mut past) => {
                past.operands_mut().into_iter().for_each(|operand| *operand = ExprId(0));
                digest.plain(past);
            }
            Now | Not(_) | And(_) | Or(_) | Implies(..) | If(..) | Known(_) | OrElse(..) => {}
            Negate(_) | Abs(_) | Clamp(..) | ToFloat(_) | ToInt(_) | RoundToF32(_) => {}
            Pick { .. } | Unpack { .. } | Next(_) => {}
        }
        self.for_each_operand(|operand| digest.add(operand));
    }
}

impl Structure for PathStep {
    fn describe(&self, digest: &mut Digest<'_>) {
        digest.plain(discriminant(self));
        match self {
            PathStep::Member(position) => digest.plain(position),
            PathStep::Element(index) => digest.add(index),
        }
    }
}

impl Structure for Data {
    fn describe(&self, digest: &mut Digest<'_>) {
        digest.plain(discriminant(self));
        match self {
            Data::Scalar(expr) => digest.add(expr),
            Data::Record(parts) | Data::List(parts) => digest.add(parts),
            Data::Array { index, len, element } => digest.add((index, len, &**element)),
        }
    }
}

impl Structure for Effect {
    fn describe(&self, digest: &mut Digest<'_>) {
        digest.plain(discriminant(self));
        match self {
            Effect::SetVar(var, value) => digest.add((var, value)),
            Effect::SetField(action, path, value) => digest.add((action, &path[..], value)),
            Effect::Scale(action, factor) => digest.add((action, factor)),
            Effect::Limit { action, path, low, high } => digest.add((action, &path[..], low, high)),
            Effect::Emit(event, data) => digest.add((event, data)),
            Effect::Halt | Effect::Resume => {}
        }
    }
}

/// How the source spells a pattern's letters is left out.
impl Structure for Formula {
    fn describe(&self, digest: &mut Digest<'_>) {
        digest.plain(discriminant(self));
        match self {
            Formula::Expr(expr) => digest.add(expr),
            Formula::Pattern(Pattern { letters, events, automaton }) => {
                digest.add((letters, events));
                digest.plain((&automaton.channels, &automaton.machine));
            }
            Formula::Query(query) => digest.add(&digest.prints.program[*query].item.name),
        }
    }
}

/// Its `item` is left out.
impl Structure for Query {
    fn describe(&self, digest: &mut Digest<'_>) {
        let mut bare = self.clone();
        bare.rewrite(|reference| match reference {
            Reference::Event(event) => digest.add(std::mem::replace(event, EventId(0))),
            Reference::Expr(expr) => digest.add(std::mem::replace(expr, ExprId(0))),
        });
        #[rustfmt::skip]
        let Query {
            item: _, check: _, sources, from, condition: _, keys, aggregates, having: _,
            is_per_event, rows, is_distinct, rate, order, offset, limit,
        } = bare;
        digest.plain((sources, from, keys, aggregates, is_per_event, rows));
        digest.plain((is_distinct, rate, order, offset, limit));
    }
}

/// Where it lies in a record and what it holds, whether rules read it or only carry it.
impl Structure for Slot {
    fn describe(&self, digest: &mut Digest<'_>) {
        digest.plain((&self.name, self.offset, self.is_stored(), discriminant(&self.shape)));
        match &self.shape {
            Shape::Scalar(scalar) => digest.add(scalar),
            Shape::Record(fields) => digest.add(fields),
            Shape::Array(array) => digest.add((&array.element, array.fixed_len, array.stride)),
        }
    }
}

/// A field as it is written, whether or not rules read it.
pub(super) struct Declared<'a>(pub &'a [Slot]);

impl Structure for Declared<'_> {
    fn describe(&self, digest: &mut Digest<'_>) {
        digest.plain(self.0.len());
        for Slot { name, shape, .. } in self.0 {
            digest.plain((name, discriminant(shape)));
            match shape {
                Shape::Scalar(scalar) => digest.add(scalar),
                Shape::Record(fields) => digest.add(Declared(fields)),
                Shape::Array(array) => {
                    digest.add((Declared(std::slice::from_ref(&array.element)), array.fixed_len))
                }
            }
        }
    }
}

impl Structure for Scalar {
    fn describe(&self, digest: &mut Digest<'_>) {
        let Scalar {
            kind,
            unit,
            is_position,
            domain,
            default,
            may_be_nonfinite,
            may_be_missing,
            is_wide,
            // An array's stride tells.
            is_packed: _,
            is_key,
        } = self;
        if *is_key {
            digest.plain(is_key);
        }
        let domain = domain.map(|domain| match domain {
            Domain::Int(low, high) => [low as u64, high as u64],
            Domain::Float(low, high) => [low.to_bits(), high.to_bits()],
        });
        digest.plain((kind, unit, is_position, domain, may_be_nonfinite, may_be_missing, is_wide));
        digest.add(default);
    }
}

impl Structure for Value {
    fn describe(&self, digest: &mut Digest<'_>) {
        digest.plain(discriminant(self));
        match self {
            Value::Unknown => {}
            Value::Bool(value) => digest.plain(value),
            Value::Int(value) => digest.plain(value),
            Value::Float(value) => digest.plain(value.to_bits()),
            Value::Text(text) => digest.plain(text),
            Value::List(items) => digest.add(items),
            Value::Record(fields) => digest.add(fields),
        }
    }
}
