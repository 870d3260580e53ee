//! The topics between the stage and the node, which follow what the node has.

use serde_json::Value as Json;
use wai::schema::{Event, NANOS_PER_SECOND};
use wai::trace::json::{parse_value, write_record};
use wai::trace::{CdrDecoder, JsonDecoder, Options, Problem, Stamp, Unrecorded, encode_cdr};
use wai::{Batch, EventId, Schema};
use wai_ros::{Delivery, Endpoint, Node, Publication, Subscription, cdr};

use crate::letters::Trouble;

const CLOCK: &str = "/clock";
/// Every node may have these, whatever it does.
const HOUSEKEEPING: [&str; 3] = [CLOCK, "/rosout", "/parameter_events"];
const DEPTH: usize = 64;

struct Input {
    event: EventId,
    topic: String,
    publication: Publication,
}

struct Output {
    action: EventId,
    topic: String,
    subscription: Subscription,
    decoder: CdrDecoder,
}

pub(super) struct Wiring {
    pub schema: Schema,
    topics: Options,
    decoder: JsonDecoder,
    clock: Publication,
    inputs: Vec<Input>,
    outputs: Vec<Output>,
    node: Node,
}

impl Wiring {
    pub fn new(schema: Schema, topics: Options) -> Result<Wiring, Trouble> {
        let node = Node::new("wai_explore", "", &[])?;
        let clock = node.advertise(CLOCK, "rosgraph_msgs/msg/Clock", DEPTH)?;
        let (decoder, inputs, outputs) = (JsonDecoder::new(&schema), Vec::new(), Vec::new());
        Ok(Wiring { schema, topics, decoder, clock, inputs, outputs, node })
    }

    /// The other nodes' publishers or subscribers of a topic.
    fn peers(&self, topic: &str, publish: bool) -> Result<Vec<Endpoint>, Trouble> {
        let mut all =
            if publish { self.node.publishers(topic) } else { self.node.subscribers(topic) }?;
        all.retain(|it| it.node != self.node.name);
        Ok(all)
    }

    /// The topics that other nodes publish, or subscribe to.
    fn topics_of_peers(&self, publish: bool) -> Result<Vec<String>, Trouble> {
        let mut found = Vec::new();
        for (topic, _) in self.node.topics()? {
            found.extend((!self.peers(&topic, publish)?.is_empty()).then_some(topic));
        }
        Ok(found)
    }

    pub fn is_alone(&self) -> Result<bool, Trouble> {
        Ok(self.topics_of_peers(true)?.is_empty() && self.topics_of_peers(false)?.is_empty())
    }

    pub fn is_connected(&self) -> bool {
        !self.inputs.is_empty() && !self.outputs.is_empty()
    }

    /// Where the node may have it. One that was never put behind a gate publishes on `to`.
    fn candidates(&self, event: &Event) -> Vec<String> {
        let mut found = Vec::new();
        for topics in [&self.topics, &Options::default()] {
            let to = event.to.as_ref().filter(|_| event.is_action).map(|to| topics.remapped(to));
            for topic in [topics.topic(event)].into_iter().chain(to) {
                found.extend((!found.contains(&topic) && topic != CLOCK).then_some(topic));
            }
        }
        found
    }

    fn unwired(&self) -> impl Iterator<Item = EventId> {
        self.schema.ids().filter(|&id| {
            (self.schema[id].is_action || !self.schema[id].is_emitted)
                && self.inputs.iter().all(|it| it.event != id)
                && self.outputs.iter().all(|it| it.action != id)
        })
    }

    /// Connects what the node has newly announced, and says whether the graph had changed.
    pub fn update(&mut self) -> Result<bool, Trouble> {
        if !self.node.has_graph_changed()? {
            return Ok(false);
        }
        for id in Vec::from_iter(self.unwired()) {
            for topic in self.candidates(&self.schema[id]) {
                let peers = self.peers(&topic, self.schema[id].is_action)?;
                if !peers.is_empty() {
                    self.connect(id, topic, &peers)?;
                    break;
                }
            }
        }
        Ok(true)
    }

    fn connect(&mut self, id: EventId, topic: String, peers: &[Endpoint]) -> Result<(), Trouble> {
        let event = &self.schema[id];
        let type_name = event.ros_type.as_ref().unwrap_or(&peers[0].type_name);
        if let Some(Endpoint { type_name: theirs, .. }) =
            peers.iter().find(|it| it.type_name != *type_name)
        {
            let name = &event.name;
            return Err(Trouble::Unusable(format!(
                "it has `{topic}` as `{theirs}`, but `{name}` is declared as `{type_name}`"
            )));
        }
        if event.is_action {
            let mut subscription = Subscription::new(&topic, type_name, DEPTH, false);
            let is_reliable = peers.iter().all(|it| it.delivery.is_reliable);
            subscription.request(&self.node, &[Delivery { is_reliable, is_latched: false }])?;
            let decoder = CdrDecoder::new(&self.schema, id, None).map_err(unusable)?;
            self.outputs.push(Output { action: id, topic, subscription, decoder });
            return Ok(());
        }
        if let Some(policy) = peers.iter().filter_map(|it| it.excess).find(|it| *it != "Durability")
        {
            let message = format!("it asks for a {policy} QoS on `{topic}`, which is not offered");
            return Err(Trouble::Unusable(message));
        }
        let is_latched = peers.iter().any(|it| it.delivery.is_latched);
        let delivery = Delivery { is_reliable: true, is_latched };
        let publication = self.node.advertise_as(&topic, type_name, delivery, DEPTH)?;
        self.inputs.push(Input { event: id, topic, publication });
        Ok(())
    }

    /// Why it is not connected.
    pub fn mismatch(&self) -> Result<String, Trouble> {
        let is_action = self.outputs.is_empty();
        let lacking = self.unwired().filter(|&id| self.schema[id].is_action == is_action);
        let wanted = Vec::from_iter(lacking.flat_map(|id| self.candidates(&self.schema[id])));
        let mut own = self.topics_of_peers(is_action)?;
        own.retain(|topic| !HOUSEKEEPING.contains(&topic.as_str()));
        let verb = if is_action { "publishes" } else { "subscribes to" };
        Ok(match &own[..] {
            _ if self.is_alone()? => "no node joined its domain".to_owned(),
            [] => format!("it {verb} none of {}", listed(&wanted)),
            _ => format!("it {verb} {}, and none of {}", listed(&own), listed(&wanted)),
        })
    }

    /// What the node lacks, and what it goes without.
    pub fn gaps(&self) -> Result<Vec<String>, Trouble> {
        let mut gaps = Vec::from_iter(self.unwired().filter_map(|id| {
            let (event, topics) = (&self.schema[id], self.candidates(&self.schema[id]));
            let verb = if event.is_action { "publish" } else { "subscribe to" };
            Some(format!("the node does not {verb} `{}`, for `{}`", topics.first()?, event.name))
        }));
        let mut unfed = self.topics_of_peers(false)?;
        let own = self.topics_of_peers(true)?;
        unfed.retain(|topic| {
            !HOUSEKEEPING.contains(&topic.as_str())
                && !own.contains(topic)
                && self.inputs.iter().all(|it| it.topic != *topic)
        });
        if !unfed.is_empty() {
            let topics = listed(&unfed);
            gaps.push(format!(
                "the node hears nothing on {topics}, since no event is declared there"
            ));
        }
        Ok(gaps)
    }

    pub fn tick(&self, time: i64) -> Result<(), Trouble> {
        let (sec, nanosec) = ((time / NANOS_PER_SECOND) as i32, (time % NANOS_PER_SECOND) as u32);
        let mut message = cdr::Writer::default();
        Ok(self
            .clock
            .send(&message.number(sec.to_le_bytes()).number(nanosec.to_le_bytes()).finish())?)
    }

    /// Takes each event's name, fields and stamp. Of those that share a topic, the first goes out.
    pub fn publish(&mut self, mut events: Vec<(String, Json, i64)>) -> Result<(), Trouble> {
        // A scan is the likeliest to make a node act, so the node has heard all else by then.
        events.sort_by_cached_key(|(_, fields, _)| fields.to_string().len());
        let (mut batch, mut message, mut used) = (Batch::new(), Vec::new(), Vec::new());
        for (name, mut fields, time) in events {
            let input = self.inputs.iter().find(|it| self.schema[it.event].name == name);
            let Some(input) = input.filter(|it| !used.contains(&&it.topic)) else { continue };
            used.push(&input.topic);
            fields["event"] = name.into();
            batch.clear();
            let line = fields.to_string();
            self.decoder.decode(line.as_bytes(), Some(0), &mut batch).map_err(unusable)?;
            for (id, record) in batch.records(&self.schema).filter_map(|it| it.1) {
                encode_cdr(&mut message, &self.schema[id], record, Stamp { time, frame_id: "" });
                input.publication.send(&message)?;
            }
        }
        Ok(())
    }

    /// The actions that the node has published since the last call.
    pub fn take(&mut self) -> Result<Vec<(EventId, Json)>, Trouble> {
        let (mut taken, mut batch) = (Vec::new(), Batch::new());
        for Output { action, topic, subscription, decoder } in &mut self.outputs {
            subscription.poll();
            while let Some(sample) =
                subscription.next_arrival(false).and_then(|_| subscription.take())
            {
                let (event, mut text) = (&self.schema[*action], Vec::new());
                batch.clear();
                decoder.decode(&self.schema, 0, &sample.bytes, &mut batch).map_err(|cause| {
                    let name = &event.name;
                    Trouble::Garbage(format!(
                        "a message on `{topic}` does not fit `{name}`: {cause}"
                    ))
                })?;
                for (_, record) in batch.records(&self.schema).filter_map(|it| it.1) {
                    write_record(&mut text, event, record, Unrecorded::NONE);
                }
                taken.push((*action, parse_value(&text).unwrap_or_default()));
            }
        }
        Ok(taken)
    }
}

fn listed(topics: &[String]) -> String {
    Vec::from_iter(topics.iter().map(|it| format!("`{}`", it.escape_debug()))).join(", ")
}

fn unusable(problem: Problem) -> Trouble {
    Trouble::Unusable(problem.in_one_line())
}
