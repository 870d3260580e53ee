//! Records that stand in for a type whose fields are not quite theirs.

use std::sync::Arc;

use smol_str::SmolStr;

use super::{Checker, Res, duration};
use crate::db::OrderedMap;
use crate::types::{RecordType, Type};
use crate::value::{Entry, Place, Val};

const HEADER: &str = "header";

/// The other field of a stamped message, which has a `header` and then its content.
fn content(fields: &[SmolStr]) -> Option<&SmolStr> {
    match fields {
        [header, content] if header == HEADER => Some(content),
        _ => None,
    }
}

/// Takes the content out of a stamped message, or puts it into one, where `ty` is the other
/// form. So one rule serves `Twist` and `TwistStamped`. Any other value stays as it is.
pub(super) fn restamped(cx: &mut Checker<'_>, value: Val, ty: &Type) -> Res<Val> {
    let Type::Record(record) = ty else { return Ok(value) };
    let value = duration::as_fields(cx, value, record.fields.keys())?;
    let given = value.field_names().unwrap_or_default();
    if given.is_empty() || given.iter().any(|name| record.fields.contains_key(name)) {
        return Ok(value);
    }
    if let Some(name) = content(&given) {
        let inner = cx.member(&value, name)?;
        return Ok(if inner.field_names().is_some() { inner } else { value });
    }
    let fits = |inner: &Type| matches!(inner, Type::Record(inner) if given.iter().any(|it| inner.fields.contains_key(it)));
    match content(&Vec::from_iter(record.fields.keys().cloned())) {
        Some(name) if fits(&record.fields[name].0) => {
            cx.record(OrderedMap::from_iter([(name.clone(), Entry::new(value))]))
        }
        _ => Ok(value),
    }
}

/// The fields of `place` that `wanted` has too. It may lack only those with a default.
pub(super) fn shared_fields(
    cx: &mut Checker<'_>,
    place: Place,
    wanted: &Arc<RecordType>,
) -> Res<Val> {
    let (own, value) = (place.ty.clone(), Val::Place(place));
    let mut entries = OrderedMap::default();
    for (name, (ty, _)) in &wanted.fields {
        match (&own, ty) {
            (Type::Record(own), _) if own.fields.get(name).is_some_and(|it| it.0.serves_as(ty)) => {
                entries.insert(name.clone(), Entry::new(cx.member(&value, name)?));
            }
            (Type::Record(own), Type::Scalar(ty))
                if !own.fields.contains_key(name) && ty.scalar.default.is_some() => {}
            _ => {
                return cx.mismatch(format_args!("`{}`", Type::Record(wanted.clone())), &value);
            }
        }
    }
    cx.record(entries)
}
