//! What the audit log needs to know of the node's topics, to be a ROS 2 recording.

use std::collections::BTreeSet;

use wai::schema::{Event, Shape, Slot};
use wai::trace::{LogChannel, message_definition};

use super::inputs::Inputs;
use super::needs::Role;
use super::outputs::Outputs;
use crate::session::Session;

/// The topics that the log has been told of under the rules in force.
#[derive(Default)]
pub(super) struct Described(BTreeSet<String>);

impl Described {
    /// Tells it of those whose type has become known.
    pub fn update(&mut self, session: &mut Session, inputs: &Inputs, outputs: &Outputs<'_>) {
        let Some(recorder) = &mut session.recorder else { return };
        let schema = &session.judge.rules.program.schema;
        let read = inputs.all.iter().filter_map(|input| match &input.need.role {
            Role::Events(ids) => Some((&input.need.topic, &input.type_name, &schema[*ids.last()?])),
            Role::Clock | Role::Reset => None,
        });
        let written = outputs.all.iter().flatten().map(|it| (&it.topic, &it.type_name, &it.event));
        for (topic, type_name, event) in read.chain(written) {
            if let Some(type_name) = type_name.as_ref().filter(|_| !self.0.contains(topic)) {
                self.0.insert(topic.clone());
                recorder.describe(channel(topic, type_name, event));
            }
        }
    }
}

/// A recording's fields are found by name, so the installed definition serves only if it has the
/// names that the rules use.
fn channel(topic: &str, type_name: &str, event: &Event) -> LogChannel {
    let installed = wai_ros::installed_definition(type_name).filter(|text| {
        let names =
            text.lines().filter_map(|line| line.split('#').next()?.split_whitespace().nth(1));
        has_only(&event.fields, &names.collect())
    });
    LogChannel {
        topic: topic.to_owned(),
        encoding: "cdr",
        schema_name: type_name.to_owned(),
        schema_encoding: "ros2msg",
        schema: installed.unwrap_or_else(|| message_definition(event)),
    }
}

fn has_only(fields: &[Slot], names: &BTreeSet<&str>) -> bool {
    fields.iter().all(|field| {
        let mut shape = &field.shape;
        while let Shape::Array(array) = shape {
            shape = &array.element.shape;
        }
        names.contains(&*field.name) && !matches!(shape, Shape::Record(it) if !has_only(it, names))
    })
}
