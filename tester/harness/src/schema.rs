//! The events as a black box sees them.

use wai::Schema;
use wai::schema::{Shape, Slot, Usage};

/// The schema with room for every field, since a controller may read what no rule does.
pub fn whole(schema: &Schema) -> Schema {
    fn keep(slot: &mut Slot) {
        slot.usage = slot.usage.max(Usage::Carried);
        match &mut slot.shape {
            Shape::Scalar(_) => {}
            Shape::Record(fields) => fields.iter_mut().for_each(keep),
            Shape::Array(array) => keep(&mut array.element),
        }
    }
    let mut schema = schema.clone();
    for event in &mut schema.events {
        event.fields.iter_mut().for_each(keep);
        event.lay_out();
    }
    schema
}
