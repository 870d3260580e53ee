//! Decoding the messages of one topic as one event.

use wai_msg::full_name;
use wai_schema::{Batch, EventId, Schema};

use super::definition::Definition;
use super::part::Topic;
use crate::cdr::{CdrDecoder, Encoding};
use crate::error::{Problem, quoted};
use crate::json::{EventFields, Tape};
use crate::protobuf::{Descriptors, ProtobufDecoder};
use crate::trace::Note;
use crate::unrecorded::Unrecorded;

pub(crate) struct Route {
    pub event: EventId,
    topic: Topic,
    decoder: Decoder,
    /// Why the recording's own definition is not used.
    unusable_definition: Option<wai_msg::Error>,
    latest: u64,
    messages: u64,
    malformed: u64,
    /// The number of the first malformed message, and what is wrong with it.
    first_malformed: Option<(u64, String)>,
}

enum Decoder {
    /// The event has no fields, so only its coming matters.
    Signal,
    Cdr(CdrDecoder),
    Protobuf(ProtobufDecoder),
    Json(Box<(EventFields, Tape)>),
}

impl Route {
    pub fn new(schema: &Schema, id: EventId, topic: &Topic) -> Result<Route, Problem> {
        let (event, name) = (&schema[id], quoted(&topic.name));
        let found = match full_name(&topic.type_name) {
            // The same message, from before `tf2`.
            found if found == "tf/msg/tfMessage" => "tf2_msgs/msg/TFMessage".to_owned(),
            found => found,
        };
        let is_ros_type =
            if topic.encoding == "cdr" { !found.is_empty() } else { found.contains('/') };
        if let Some(declared) = event.ros_type.as_deref().map(full_name)
            && is_ros_type
            && declared != found
        {
            let cause = format!(
                "`{}` is declared as `{declared}`, but {name} carries {}",
                event.name,
                quoted(found)
            );
            return Err(Problem::new(cause)
                .hint("declare it with that type, or point it at another topic with `--remap`"));
        }
        let mut unusable_definition = None;
        let unreadable =
            |error| Problem::new(format!("the definition of {name} cannot be read: {error}"));
        let undefined = || Problem::new(format!("the recording has no definition of {name}"));
        let definitions = || topic.definitions().ok_or_else(undefined)?.map_err(unreadable);
        let decoder = match topic.encoding.as_str() {
            _ if event.fields.is_empty() && event.ros_type.is_none() => Decoder::Signal,
            "json" => Decoder::Json(Box::new((EventFields::new(event), Tape::default()))),
            "cdr" => {
                let definitions = match topic.definitions().transpose() {
                    Err(error) if event.ros_type.is_none() => return Err(unreadable(error)),
                    parsed => {
                        parsed.map_err(|error| unusable_definition = Some(error)).ok().flatten()
                    }
                };
                Decoder::Cdr(CdrDecoder::new(schema, id, definitions.as_ref())?)
            }
            "ros1" => Decoder::Cdr(CdrDecoder::of(Encoding::Ros1, schema, id, &definitions()?)?),
            "ulog" => Decoder::Cdr(CdrDecoder::of(Encoding::Ulog, schema, id, &definitions()?)?),
            "protobuf" => {
                let Some(Definition::Protobuf(set)) = &topic.definition else {
                    return Err(undefined());
                };
                let descriptors = Descriptors::parse(set).map_err(unreadable)?;
                Decoder::Protobuf(ProtobufDecoder::new(schema, id, &descriptors, &definitions()?)?)
            }
            other => {
                let cause = format!(
                    "{name} is encoded as {}, and only `cdr`, `ros1`, `protobuf` and `json` can be read",
                    quoted(other)
                );
                return Err(Problem::new(cause));
            }
        };
        let topic = topic.clone();
        Ok(Route {
            event: id,
            topic,
            decoder,
            unusable_definition,
            latest: 0,
            messages: 0,
            malformed: 0,
            first_malformed: None,
        })
    }

    pub fn serves(&self, event: EventId, topic: &Topic) -> bool {
        self.event == event && self.topic == *topic
    }

    /// Appends a record, whose fields are all unknown if the message is malformed or, with the
    /// reason, could not be had.
    #[inline]
    pub fn push(
        &mut self,
        schema: &Schema,
        time: i64,
        message: Result<&[u8], &str>,
        number: u64,
        batch: &mut Batch,
    ) -> Result<(), Problem> {
        // A message that had to start a batch of its own comes twice.
        let is_new = std::mem::replace(&mut self.latest, number) != number;
        self.messages += u64::from(is_new);
        let fault = match (&mut self.decoder, message) {
            (Decoder::Cdr(decoder), Ok(message)) => {
                decoder.decode(schema, time, message, batch).err().map(|fault| fault.to_string())
            }
            (Decoder::Protobuf(decoder), Ok(message)) => {
                decoder.decode(schema, time, message, batch).err().map(|fault| fault.to_string())
            }
            (Decoder::Json(json), Ok(message)) => {
                let ((fields, tape), mut writer) =
                    (&mut **json, batch.push(schema, self.event, time));
                let fault = tape.parse_object(message).err();
                if fault.is_none() {
                    fields.write(&schema[self.event], message, tape, &[], &mut writer).map_err(
                        |problem| {
                            let cause = format!(
                                "message {number} on {}: {problem}",
                                quoted(&self.topic.name)
                            );
                            Problem { cause, ..problem }
                        },
                    )?;
                }
                fault.map(|problem| problem.cause)
            }
            (_, message) => {
                batch.push(schema, self.event, time);
                message.err().map(str::to_owned)
            }
        };
        if let Some(fault) = fault.filter(|_| is_new) {
            self.malformed += 1;
            self.first_malformed.get_or_insert((number, fault));
        }
        Ok(())
    }

    pub fn has_come(&self) -> bool {
        self.messages > 0
    }

    #[inline]
    pub fn unrecorded(&self) -> &Unrecorded {
        match &self.decoder {
            Decoder::Signal => Unrecorded::NONE,
            Decoder::Cdr(decoder) => decoder.unrecorded(),
            Decoder::Protobuf(decoder) => &decoder.unrecorded,
            Decoder::Json(json) => &json.0.unrecorded,
        }
    }

    pub fn require_read(&self, schema: &Schema) -> Result<(), Problem> {
        match &self.decoder {
            Decoder::Json(json) => json.0.require_read(&schema[self.event]),
            _ => Ok(()),
        }
    }

    pub fn notes(&self, schema: &Schema) -> impl Iterator<Item = Note> {
        let (topic, event) = (quoted(&self.topic.name), &schema[self.event].name);
        let definition = self.unusable_definition.as_ref().map(|error| Note {
            message: format!("the recording's definition of {topic} cannot be read ({error})"),
            hint: Some(format!("the declared type of `{event}` gave the layout instead")),
        });
        let malformed = self.first_malformed.as_ref().map(|(number, fault)| Note {
            message: format!(
                "{} of {} messages on {topic} are malformed, so their fields are unknown; \
                 the first is message {number}: {fault}",
                self.malformed, self.messages
            ),
            hint: (self.topic.definition.is_none() && self.topic.encoding == "cdr").then(|| {
                let type_name = quoted(&self.topic.type_name);
                format!("the recording has no definitions, so `{event}` must list every field of {type_name} in order, with its exact type")
            }),
        });
        definition.into_iter().chain(malformed)
    }
}
