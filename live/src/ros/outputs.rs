//! The topics that the gate publishes on.

use std::rc::Rc;
use std::time::{Duration, Instant};

use wai::program::IdSet;
use wai::schema::Event;
use wai::trace::{Options, Stamp, encode_cdr, frame_id_slot, restamp_cdr};
use wai::{Datum, EventId, RecordRef};
use wai_ros::{Node, Publication};

use super::inputs::Inputs;
use super::needs::may_be_large;
use super::other_keys::OtherKeys;
use crate::Settings;
use crate::judge::{Origin, Outlet};
use crate::rules::Rules;
use crate::session::wall_time;

/// How often a fallback is sent again.
const REPEAT_PERIOD: Duration = Duration::from_millis(100);
/// How long an output that new rules no longer have goes on repeating its fallback.
const RETIREMENT: Duration = Duration::from_secs(1);

/// How many messages are kept for a subscriber that lags, and how many that may be large.
const DEPTH: usize = 256;
const DEPTH_IF_LARGE: usize = 32;

/// What last went out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sent {
    Nothing,
    Command,
    Fallback(Instant),
}

pub(super) struct Output {
    pub event: Event,
    pub topic: String,
    /// As declared, or else as a subscriber or the proposals have it.
    pub type_name: Option<String>,
    source: Option<String>,
    has_fallback: bool,
    publication: Option<Rc<Publication>>,
    sent: Sent,
    /// The last message that the gate encoded.
    message: Vec<u8>,
    /// The fields for each value of which the action stands, and their values in the last message.
    key_fields: IdSet<u32>,
    key: String,
    other_keys: OtherKeys,
    /// That of the last command, for a fallback that has none.
    frame_id: String,
}

pub(super) struct Outputs<'n> {
    /// One for each event; `None` where nothing is published.
    pub all: Vec<Option<Output>>,
    pub simulated_time: Option<i64>,
    /// Whether the rules have changed since this was last taken.
    pub is_rewired: bool,
    /// While this is set, an action that rules emit or rewrite gives way to its fallback.
    pub withholds_commands: bool,
    pub post: Post,
    retired: Vec<(Output, Instant)>,
    node: &'n Node,
    /// `None` in a dry run.
    topics: Option<Options>,
}

impl<'n> Outputs<'n> {
    pub fn new(node: &'n Node, rules: &Rules, settings: &Settings) -> Outputs<'n> {
        let mut outputs = Outputs {
            all: Vec::new(),
            simulated_time: settings.has_simulated_time.then_some(0),
            is_rewired: false,
            withholds_commands: false,
            post: Post::default(),
            retired: Vec::new(),
            node,
            topics: (!settings.is_dry_run).then(|| settings.topics.clone()),
        };
        outputs.rewire(rules);
        outputs
    }

    /// The outlet for while `proposal` is being judged.
    pub fn judging<'a>(&'a mut self, proposal: &'a [u8]) -> impl Outlet + use<'a, 'n> {
        Judging { outputs: self, proposal }
    }

    /// The time that messages are stamped with.
    pub fn stamp(&self) -> i64 {
        self.simulated_time.unwrap_or_else(wall_time)
    }

    /// The actions that have a fallback, and for which nothing has gone out yet.
    pub fn silent(&self) -> Vec<EventId> {
        let is_silent = |it: &Output| it.has_fallback && it.sent == Sent::Nothing;
        let outputs = (0..).map(EventId).zip(&self.all);
        outputs.filter(|(_, it)| it.as_ref().is_some_and(is_silent)).map(|(id, _)| id).collect()
    }

    /// Advertises those whose fields are written in the rule file, once their type can be seen.
    pub fn adopt_types(&mut self, inputs: &Inputs) -> Result<(), wai_ros::Error> {
        for output in self.all.iter_mut().flatten().filter(|output| output.type_name.is_none()) {
            let input = inputs.all.iter().find(|it| Some(&it.need.topic) == output.source.as_ref());
            let subscriber = self.node.subscribers(&output.topic)?.into_iter().next();
            output.type_name = (input.and_then(|input| input.type_name.clone()))
                .or(subscriber.map(|subscriber| subscriber.type_name));
        }
        self.advertise();
        Ok(())
    }

    /// Sends again each fallback that is due.
    pub fn repeat(&mut self) {
        self.repeat_after(REPEAT_PERIOD);
        self.retired.retain(|(_, since)| since.elapsed() < RETIREMENT);
    }

    /// Gives the last fallbacks every chance to arrive.
    pub fn settle(&mut self) {
        for _ in 0..2 {
            std::thread::sleep(REPEAT_PERIOD / 5);
            self.repeat_after(Duration::ZERO);
        }
        std::thread::sleep(REPEAT_PERIOD / 5);
        let publications = self.all.iter().flatten().filter_map(|it| it.publication.as_ref());
        publications.for_each(|publication| publication.settle(3 * REPEAT_PERIOD));
    }

    fn repeat_after(&mut self, period: Duration) {
        let time = self.stamp();
        let retired = self.retired.iter_mut().map(|(output, _)| output);
        for output in self.all.iter_mut().flatten().chain(retired) {
            if matches!(output.sent, Sent::Fallback(at) if at.elapsed() >= period) {
                restamp_cdr(&mut output.message, &output.event, time);
                output.sent = Sent::Fallback(Instant::now());
                self.post.send(&output.publication, &output.topic, &output.message);
            }
            for message in output.other_keys.due(period) {
                restamp_cdr(message, &output.event, time);
                self.post.send(&output.publication, &output.topic, message);
            }
        }
    }

    /// Events that go to one topic share its publisher.
    fn advertise(&mut self) {
        for index in 0..self.all.len() {
            let Some(Output { event, topic, type_name: Some(name), publication: None, .. }) =
                &self.all[index]
            else {
                continue;
            };
            let others = self.all.iter().flatten().chain(self.retired.iter().map(|it| &it.0));
            let shared = others
                .filter(|other| other.topic == *topic && other.type_name.as_ref() == Some(name))
                .find_map(|other| other.publication.clone());
            let depth = if may_be_large(event) { DEPTH_IF_LARGE } else { DEPTH };
            let made =
                shared.map_or_else(|| self.node.advertise(topic, name, depth).map(Rc::new), Ok);
            match (made, &mut self.all[index]) {
                (Ok(publication), Some(output)) => output.publication = Some(publication),
                (made, _) => self.post.error = made.err(),
            }
        }
    }

    /// `original` is sent in place of the record, if there is one.
    fn publish(
        &mut self,
        id: EventId,
        record: RecordRef<'_>,
        origin: Origin,
        original: Option<&[u8]>,
    ) {
        let simulated_time = self.simulated_time;
        let Some(output) = &mut self.all[id.0 as usize] else { return };
        if self.withholds_commands && output.event.is_action && origin == Origin::Rules {
            output.sent = Sent::Nothing;
            return;
        }
        output.turn_to_key_of(record);
        if original.is_none() {
            let time = simulated_time.unwrap_or_else(wall_time);
            let stamp = Stamp { time, frame_id: &output.frame_id };
            encode_cdr(&mut output.message, &output.event, record, stamp);
        }
        self.post.send(&output.publication, &output.topic, original.unwrap_or(&output.message));
        if let Some(Datum::Text(frame_id)) = frame_id_slot(&output.event).map(|it| record.get(it))
            && !frame_id.is_empty()
        {
            frame_id.as_ref().clone_into(&mut output.frame_id);
        }
        output.sent =
            if origin == Origin::Fallback { Sent::Fallback(Instant::now()) } else { Sent::Command };
        // A fallback is repeated only until the next release on its topic.
        let Some(own) = output.publication.clone() else { return };
        let retired = self.retired.iter_mut().map(|(output, _)| Some(output));
        let others = self.all.iter_mut().map(Option::as_mut).chain(retired).enumerate();
        for other in others.filter_map(|(index, other)| other.filter(|_| index != id.0 as usize)) {
            if other.publication.as_ref().is_some_and(|theirs| Rc::ptr_eq(theirs, &own)) {
                if origin == Origin::Fallback && !other.key_fields.is_empty() {
                    other.keep_fallback();
                } else {
                    other.other_keys = OtherKeys::default();
                }
                other.sent = Sent::Command;
            }
        }
    }
}

impl Output {
    pub fn is_advertised(&self) -> bool {
        self.publication.is_some()
    }

    /// A release under one key does not replace the fallback of another.
    fn turn_to_key_of(&mut self, record: RecordRef<'_>) {
        if !self.key_fields.is_empty() {
            let slots = self.key_fields.iter().map(|&index| &self.event.fields[index as usize]);
            let key = format!("{:?}", Vec::from_iter(slots.map(|slot| record.get(slot))));
            self.keep_fallback();
            self.other_keys.forget(&key);
            self.key = key;
        }
    }

    fn keep_fallback(&mut self) {
        if let Sent::Fallback(at) = self.sent {
            self.other_keys.keep(self.key.clone(), self.message.clone(), at);
        }
    }
}

/// Sends, and remembers what became of it.
#[derive(Default)]
pub(super) struct Post {
    /// Each message that went out with its topic, if there is an audit log to take them.
    pub sent: Option<Vec<(String, Vec<u8>)>>,
    /// The first failure that nobody has taken.
    pub error: Option<wai_ros::Error>,
}

impl Post {
    /// With no publication there is no subscriber either, or its type would have been adopted.
    fn send(&mut self, publication: &Option<Rc<Publication>>, topic: &str, message: &[u8]) {
        match (publication.as_ref().map(|it| it.send(message)), &mut self.sent) {
            (Some(Err(error)), _) => _ = self.error.get_or_insert(error),
            (Some(Ok(())), Some(sent)) => sent.push((topic.to_owned(), message.to_vec())),
            _ => {}
        }
    }
}

impl Outlet for Outputs<'_> {
    fn release(&mut self, event: EventId, record: RecordRef<'_>, origin: Origin) {
        self.publish(event, record, origin, None);
    }

    fn rewire(&mut self, rules: &Rules) {
        let mut old: Vec<_> = std::mem::take(&mut self.all).into_iter().flatten().collect();
        let program = &rules.program;
        let outputs = program.schema.ids().map(|id| {
            let (event, source) =
                (program.schema[id].clone(), rules.sources[id.0 as usize].clone());
            let topic = self.topics.as_ref()?.remapped(event.to.as_ref()?);
            let has_fallback = program.behaviour(id).fallback.is_some();
            let key_fields = if has_fallback { program.key_fields(id) } else { IdSet::default() };
            let is_same = |it: &mut Output| {
                (&it.event.name, &it.topic, &it.event.ros_type)
                    == (&event.name, &topic, &event.ros_type)
                    && (it.has_fallback, &it.key_fields) == (has_fallback, &key_fields)
                    && frame_id_slot(&it.event).is_some() == frame_id_slot(&event).is_some()
            };
            let kept = old.extract_if(.., is_same).next();
            Some(match kept {
                // The fallback may have changed, so the one that is repeated is asked for anew.
                // For an action with keys, that would stop all those that stand.
                Some(kept) if kept.sent != Sent::Command && key_fields.is_empty() => {
                    Output { event, source, sent: Sent::Nothing, ..kept }
                }
                Some(kept) => Output { event, source, ..kept },
                None => Output {
                    type_name: event.ros_type.clone(),
                    event,
                    topic,
                    source,
                    has_fallback,
                    publication: None,
                    sent: Sent::Nothing,
                    message: Vec::new(),
                    key_fields,
                    key: String::new(),
                    other_keys: OtherKeys::default(),
                    frame_id: String::new(),
                },
            })
        });
        self.all = outputs.collect();
        self.retired.extend(old.into_iter().map(|output| (output, Instant::now())));
        self.is_rewired = true;
        self.advertise();
    }
}

struct Judging<'a, 'n> {
    outputs: &'a mut Outputs<'n>,
    proposal: &'a [u8],
}

impl Outlet for Judging<'_, '_> {
    fn release(&mut self, event: EventId, record: RecordRef<'_>, origin: Origin) {
        // Not every middleware can send big-endian CDR, so such a proposal is encoded anew.
        let is_as_is = origin == Origin::Passed && self.proposal.get(1) == Some(&1);
        self.outputs.publish(event, record, origin, is_as_is.then_some(self.proposal));
    }
}
