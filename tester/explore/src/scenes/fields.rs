//! The fields of a message that is held as a value.

use wai::Value;
use wai::schema::NANOS_PER_SECOND;

pub(super) fn field<'v>(record: &'v Value, path: &str) -> Option<&'v Value> {
    path.split('.').try_fold(record, |value, name| match value {
        Value::Record(fields) => Some(&fields.iter().find(|it| it.0 == name)?.1),
        _ => None,
    })
}

pub(super) fn field_mut<'v>(record: &'v mut Value, path: &str) -> Option<&'v mut Value> {
    path.split('.').try_fold(record, |value, name| match value {
        Value::Record(fields) => Some(&mut fields.iter_mut().find(|it| it.0 == name)?.1),
        _ => None,
    })
}

pub(super) fn set(record: &mut Value, path: &str, value: Value) {
    if let Some(field) = field_mut(record, path) {
        *field = value;
    }
}

/// Sets the stamp in its header, and in those of the records within it.
pub(super) fn restamp(record: &mut Value, time: i64) {
    set(record, "header.stamp.sec", Value::Int(time / NANOS_PER_SECOND));
    set(record, "header.stamp.nanosec", Value::Int(time % NANOS_PER_SECOND));
    match record {
        Value::Record(fields) => fields.iter_mut().for_each(|it| restamp(&mut it.1, time)),
        Value::List(items) if matches!(items.first(), Some(Value::Record(_))) => {
            items.iter_mut().for_each(|it| restamp(it, time))
        }
        _ => {}
    }
}

/// NaN if it is unknown or no number.
pub(super) fn as_number(value: &Value) -> f64 {
    match *value {
        Value::Float(number) => number,
        Value::Int(number) => number as f64,
        _ => f64::NAN,
    }
}

pub(super) fn number(record: &Value, path: &str) -> f64 {
    field(record, path).map_or(f64::NAN, as_number)
}

pub(super) fn items<'v>(record: &'v Value, path: &str) -> &'v [Value] {
    match field(record, path) {
        Some(Value::List(items)) => items,
        _ => &[],
    }
}

pub(super) fn items_mut<'v>(record: &'v mut Value, path: &str) -> Option<&'v mut Vec<Value>> {
    match field_mut(record, path)? {
        Value::List(items) => Some(items),
        _ => None,
    }
}
