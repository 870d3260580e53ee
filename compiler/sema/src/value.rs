//! What an expression comes to: its type, and the scalar expressions that compute it.

use std::fmt;
use std::sync::Arc;

use smol_str::SmolStr;
use wai_program::{ExprId, PathStep, Ty};
use wai_schema::{EventId, Kind};
use wai_syntax::{Span, Unit, ast};

use crate::check::Local;
use crate::db::{Def, OrderedMap};
use crate::exact::Exact;
use crate::types::{Extent, ScalarType, Type, write_fields};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Val {
    /// The word `unknown`, which has every type.
    Unknown,
    Bool(ExprId),
    Text(ExprId),
    Enum(ExprId, Arc<ScalarType>),
    Num(Num),
    Place(Place),
    Record(Arc<OrderedMap<SmolStr, Entry>>, Extent),
    List(Arc<[Val]>, Extent),
    /// An operator on records or arrays, which is applied to whichever scalar is read from it.
    Lifted(Lift, Arc<[Val]>, Extent),
    Generated(Arc<Generated>),
}

/// What a `for` walks over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Array(Val),
    Range { first: ExprId, len: ExprId },
}

/// An array that a `for` makes from one of no fixed length. It is never stored: the `for`'s source
/// text is walked again wherever an element is read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Generated {
    pub source: Source,
    /// The item in which `each` stands, and the names that are bound there.
    pub def: Def,
    pub locals: Vec<Local>,
    pub each: ast::Reduce,
    /// The types that each element has been declared to have since.
    pub types: Vec<Type>,
    /// An element, and the filter that it passes, at an index that nothing binds.
    pub sample: (Val, Option<ExprId>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Num {
    pub id: ExprId,
    pub is_int: bool,
    pub unit: Unit,
    /// `0` and `inf` have every dimension.
    pub fits_any_unit: bool,
    /// A float that may go where an integer is due: a `floor`, or a literal such as `5 ms`.
    pub is_whole: bool,
    /// The dividend of a whole-number division that may have dropped a remainder from it.
    pub truncated: Option<Origin>,
    pub sources: Sources,
    pub literal: Option<Arc<Literal>>,
}

/// What a number may have been chosen from, which says whether to compare it as an `f32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sources {
    pub constant: bool,
    pub f32: bool,
    pub other: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Literal {
    pub exact: Exact,
    pub unit: Unit,
    pub origin: Origin,
}

/// A span that may have come here from another item, in which case it means nothing here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    pub span: Span,
    /// A hash of the item's name.
    pub owner: u64,
}

/// A record or an array within an event; with no path, the event itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub event: EventId,
    pub path: Vec<PathStep>,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub value: Val,
    /// Whether a literal spells it out, so that it is a mistake if the wanted type lacks it.
    pub is_written: bool,
    pub name_origin: Origin,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lift {
    If(ExprId),
    OrElse,
    Pick(ExprId),
    Previous(EventId),
    AsOf(EventId),
}

impl Sources {
    pub const CONSTANT: Sources = Sources { constant: true, f32: false, other: false };
    pub const F32: Sources = Sources { constant: false, f32: true, other: false };
    pub const OTHER: Sources = Sources { constant: false, f32: false, other: true };

    pub fn with(self, more: Sources) -> Sources {
        Sources {
            constant: self.constant || more.constant,
            f32: self.f32 || more.f32,
            other: self.other || more.other,
        }
    }
}

impl Num {
    pub fn new(id: ExprId, is_int: bool, unit: Unit) -> Num {
        let (sources, truncated, literal) = (Sources::OTHER, None, None);
        Num { id, is_int, unit, fits_any_unit: false, is_whole: false, truncated, sources, literal }
    }

    pub fn ty(&self) -> Ty {
        if self.is_int { Ty::Int } else { Ty::Float }
    }

    /// Whether it is a constant, or a choice among constants.
    pub fn is_from_constants(&self) -> bool {
        self.sources == Sources::CONSTANT
    }

    /// The unit to name in a message.
    pub fn written_unit(&self) -> &Unit {
        self.literal.as_ref().map_or(&self.unit, |literal| &literal.unit)
    }
}

impl Entry {
    pub fn new(value: Val) -> Entry {
        Entry {
            value,
            is_written: false,
            name_origin: Origin::default(),
            origin: Origin::default(),
        }
    }
}

impl Val {
    /// The value that `id` computes in a place of type `ty`.
    pub fn of(id: ExprId, ty: &Arc<ScalarType>) -> Val {
        let number = |is_int| Num::new(id, is_int, ty.unit.clone());
        match ty.scalar.kind {
            Kind::Bool => Val::Bool(id),
            Kind::String => Val::Text(id),
            Kind::Enum(_) => Val::Enum(id, ty.clone()),
            Kind::Int { .. } => Val::Num(number(true)),
            Kind::F64 => Val::Num(number(false)),
            Kind::F32 => Val::Num(Num { sources: Sources::F32, ..number(false) }),
        }
    }

    /// Its expression, if it is a scalar.
    pub fn id(&self) -> Option<ExprId> {
        match *self {
            Val::Bool(id) | Val::Text(id) | Val::Enum(id, _) | Val::Num(Num { id, .. }) => Some(id),
            _ => None,
        }
    }

    /// The same sort of scalar, computed by another expression.
    pub fn with_id(self, id: ExprId) -> Val {
        match self {
            Val::Bool(_) => Val::Bool(id),
            Val::Text(_) => Val::Text(id),
            Val::Enum(_, ty) => Val::Enum(id, ty),
            Val::Num(number) if number.id != id => Val::Num(Num { id, literal: None, ..number }),
            other => other,
        }
    }

    pub fn scalar_type(&self) -> Option<ScalarType> {
        Some(match self {
            Val::Bool(_) => ScalarType::plain(Kind::Bool),
            Val::Text(_) => ScalarType::plain(Kind::String),
            Val::Enum(_, ty) => ScalarType::clone(ty),
            Val::Num(number) => {
                let float = if number.sources == Sources::F32 { Kind::F32 } else { Kind::F64 };
                ScalarType::new(if number.is_int { Kind::INT } else { float }, number.unit.clone())
            }
            _ => return None,
        })
    }

    pub fn extent(&self) -> Extent {
        match *self {
            Val::Record(_, extent) | Val::List(_, extent) | Val::Lifted(_, _, extent) => extent,
            _ => Extent::SCALAR,
        }
    }

    /// The value whose shape a lifted one has.
    pub fn sample(&self) -> &Val {
        match self {
            Val::Lifted(_, parts, _) => {
                parts.iter().find(|part| **part != Val::Unknown).map_or(self, Val::sample)
            }
            _ => self,
        }
    }

    /// The names of its fields, if it is a record.
    pub fn field_names(&self) -> Option<Vec<SmolStr>> {
        match self.sample() {
            Val::Record(entries, _) => Some(entries.keys().cloned().collect()),
            Val::Place(Place { ty: Type::Record(ty), .. }) => {
                Some(ty.fields.keys().cloned().collect())
            }
            _ => None,
        }
    }

    pub fn is_array(&self) -> bool {
        matches!(
            self.sample(),
            Val::List(..) | Val::Generated(_) | Val::Place(Place { ty: Type::Array(..), .. })
        )
    }

    /// The length of an array, if its type says.
    pub fn fixed_len(&self) -> Option<usize> {
        match self {
            Val::List(items, _) => Some(items.len()),
            Val::Place(Place { ty: Type::Array(_, len), .. }) => len.map(|len| len as usize),
            Val::Lifted(_, parts, _) => {
                let len = self.sample().fixed_len();
                len.filter(|_| parts.iter().all(|part| part.fixed_len() == len))
            }
            _ => None,
        }
    }
}

/// Its type.
impl fmt::Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.sample(), self.scalar_type()) {
            (_, Some(ty)) => ty.fmt(f),
            (Val::Place(place), _) => place.ty.fmt(f),
            (Val::Record(entries, _), _) => write_fields(f, entries.keys()),
            (Val::Generated(array), _) => write!(f, "[{}]", array.sample.0),
            (Val::List(items, _), _) => match items.first() {
                Some(first) => write!(f, "[{first}; {}]", items.len()),
                None => f.write_str("[]"),
            },
            _ => f.write_str("unknown"),
        }
    }
}
