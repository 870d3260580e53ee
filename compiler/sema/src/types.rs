//! Declared types.

use std::fmt;
use std::sync::Arc;

use smol_str::SmolStr;
use wai_program::{PathStep, Ty};
use wai_schema::{Kind, Scalar};
use wai_syntax::{Dimension, Span, Unit};

use crate::db::{Def, OrderedMap};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Scalar(Arc<ScalarType>),
    Record(Arc<RecordType>),
    Array(Arc<Type>, Option<u32>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ScalarType {
    pub scalar: Scalar,
    pub unit: Unit,
    /// Empty unless it is an enum.
    pub enum_name: SmolStr,
}

// No domain or default holds a NaN.
impl Eq for ScalarType {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RecordType {
    /// The item that declares it, and its name or its event's.
    pub def: Def,
    pub name: Option<SmolStr>,
    pub ros_type: Option<String>,
    /// Each with the span of its name in the declaring item.
    pub fields: OrderedMap<SmolStr, (Type, Span)>,
    pub extent: Extent,
}

/// How many parts a type or a value has, and how deep they nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub parts: u32,
    pub depth: u32,
}

impl Extent {
    pub const SCALAR: Extent = Extent { parts: 1, depth: 0 };
    pub const MAX: Extent = Extent { parts: 1 << 16, depth: 64 };

    /// That of a whole with these parts, if it is within the limits.
    pub fn around(inner: impl Iterator<Item = Extent>) -> Option<Extent> {
        let whole = inner.fold(Extent::SCALAR, |whole, part| Extent {
            parts: whole.parts.saturating_add(part.parts),
            depth: whole.depth.max(part.depth + 1),
        });
        (whole.parts <= Extent::MAX.parts && whole.depth <= Extent::MAX.depth).then_some(whole)
    }
}

impl ScalarType {
    pub fn new(kind: Kind, unit: Unit) -> ScalarType {
        let is_position = matches!(unit.dimension, Dimension::LENGTH | Dimension::ANGLE);
        let scalar = Scalar { unit: unit.to_string(), is_position, ..Scalar::new(kind) };
        ScalarType { scalar, unit, enum_name: SmolStr::default() }
    }

    pub fn plain(kind: Kind) -> ScalarType {
        ScalarType::new(kind, Unit::si(Dimension::NONE))
    }

    pub fn ty(&self) -> Ty {
        match self.scalar.kind {
            Kind::Bool => Ty::Bool,
            Kind::Int { .. } | Kind::Enum(_) => Ty::Int,
            Kind::F32 | Kind::F64 => Ty::Float,
            Kind::String => Ty::Text,
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(self.scalar.kind, Kind::Int { .. } | Kind::F32 | Kind::F64)
    }

    /// Whether both hold the same sort of value, whatever their widths and scales.
    pub fn is_like(&self, other: &ScalarType) -> bool {
        (self.ty(), self.unit.dimension, &self.enum_name)
            == (other.ty(), other.unit.dimension, &other.enum_name)
            && (self.is_number() || self.scalar.kind == other.scalar.kind)
    }
}

pub(crate) const BUILT_IN_TYPES: [(&str, Kind); 14] = [
    ("bool", Kind::Bool),
    ("string", Kind::String),
    ("wstring", Kind::String),
    ("f32", Kind::F32),
    ("f64", Kind::F64),
    ("int", Kind::INT),
    ("i8", Kind::Int { bits: 8, signed: true }),
    ("i16", Kind::Int { bits: 16, signed: true }),
    ("i32", Kind::Int { bits: 32, signed: true }),
    ("i64", Kind::INT),
    ("u8", Kind::Int { bits: 8, signed: false }),
    ("u16", Kind::Int { bits: 16, signed: false }),
    ("u32", Kind::Int { bits: 32, signed: false }),
    ("u64", Kind::Int { bits: 64, signed: false }),
];

impl Type {
    pub fn extent(&self) -> Extent {
        match self {
            Type::Scalar(_) => Extent::SCALAR,
            Type::Record(record) => record.extent,
            Type::Array(element, _) => {
                let inner = element.extent();
                Extent { parts: inner.parts + 1, depth: inner.depth + 1 }
            }
        }
    }

    /// The type at the end of a path into this one. A model's draws are not yet in its step's.
    pub fn at(&self, path: &[PathStep]) -> Option<&Type> {
        path.iter().try_fold(self, |ty, step| match (ty, step) {
            (Type::Record(record), PathStep::Member(at)) => {
                Some(&record.fields.get_index(*at as usize)?.1.0)
            }
            (Type::Array(element, _), PathStep::Element(_)) => Some(&**element),
            _ => None,
        })
    }

    /// The dotted name of the first scalar within it that passes `test`.
    pub fn find(&self, test: &dyn Fn(&Scalar) -> bool) -> Option<String> {
        match self {
            Type::Scalar(ty) => test(&ty.scalar).then(String::new),
            Type::Array(element, _) => element.find(test),
            Type::Record(record) => record.fields.iter().find_map(|(name, (ty, _))| {
                let inner = ty.find(test)?;
                Some(if inner.is_empty() { name.to_string() } else { format!("{name}.{inner}") })
            }),
        }
    }

    /// The same type, with `allow missing` on each scalar within it.
    pub fn optional(&self) -> Type {
        match self {
            Type::Scalar(ty) => {
                let scalar = Scalar { may_be_missing: true, ..ty.scalar.clone() };
                Type::Scalar(Arc::new(ScalarType { scalar, ..ScalarType::clone(ty) }))
            }
            Type::Array(element, len) => Type::Array(Arc::new(element.optional()), *len),
            Type::Record(record) => {
                let mut record = RecordType::clone(record);
                record.fields.values_mut().for_each(|(ty, _)| *ty = ty.optional());
                Type::Record(Arc::new(record))
            }
        }
    }

    /// Whether a stored value of this type can be read as one of `wanted`: it has all its fields.
    pub fn serves_as(&self, wanted: &Type) -> bool {
        match (self, wanted) {
            (Type::Scalar(a), Type::Scalar(b)) => a.is_like(b),
            (Type::Array(a, len), Type::Array(b, wanted_len)) => {
                (wanted_len.is_none() || len == wanted_len) && a.serves_as(b)
            }
            (Type::Record(a), Type::Record(b)) => {
                Arc::ptr_eq(a, b)
                    || b.fields.iter().all(|(name, (wanted, _))| {
                        a.fields.get(name).is_some_and(|(ty, _)| ty.serves_as(wanted))
                    })
            }
            _ => false,
        }
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let built_in = BUILT_IN_TYPES.iter().find(|entry| entry.1 == self.scalar.kind);
        f.write_str(built_in.map_or(&self.enum_name, |entry| entry.0))?;
        if self.scalar.unit.is_empty() { Ok(()) } else { write!(f, "<{}>", self.scalar.unit) }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Scalar(ty) => ty.fmt(f),
            Type::Array(element, None) => write!(f, "[{element}]"),
            Type::Array(element, Some(len)) => write!(f, "[{element}; {len}]"),
            Type::Record(record) => match &record.name {
                Some(name) => f.write_str(name),
                None => write_fields(f, record.fields.keys()),
            },
        }
    }
}

pub(crate) fn write_fields<'a>(
    f: &mut fmt::Formatter<'_>,
    names: impl Iterator<Item = &'a SmolStr>,
) -> fmt::Result {
    write!(f, "{{{}}}", names.map(SmolStr::as_str).collect::<Vec<_>>().join(", "))
}
