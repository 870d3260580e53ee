//! The stamps of messages that are held as JSON.

use serde_json::{Value as Json, json};
use wai::schema::NANOS_PER_SECOND;

/// In nanoseconds, if the message has a header.
pub(super) fn stamp(message: &Json) -> Option<i64> {
    let stamp = &message["header"]["stamp"];
    let whole = stamp["sec"].as_i64()?.saturating_mul(NANOS_PER_SECOND);
    Some(whole.saturating_add(stamp["nanosec"].as_i64()?))
}

pub(super) fn set_stamp(message: &mut Json, time: i64) {
    if let Some(stamp) = message.pointer_mut("/header/stamp") {
        let (sec, nanosec) = (time.div_euclid(NANOS_PER_SECOND), time.rem_euclid(NANOS_PER_SECOND));
        *stamp = json!({"sec": sec, "nanosec": nanosec});
    }
}

/// Also those of the messages within it, such as the transforms on `/tf`.
pub(super) fn set_every_stamp(message: &mut Json, time: i64) {
    set_stamp(message, time);
    match message {
        Json::Object(fields) => fields.values_mut().for_each(|it| set_every_stamp(it, time)),
        Json::Array(items) if items.first().is_some_and(Json::is_object) => {
            items.iter_mut().for_each(|it| set_every_stamp(it, time))
        }
        _ => {}
    }
}
