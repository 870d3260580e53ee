//! Which topic each event reads.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use wai_msg::full_name;
use wai_schema::{Event, EventId, Schema};

use crate::error::quoted;
use crate::names::nearest;
use crate::trace::{Note, Options};

impl Options {
    /// The absolute topic that `event` reads, after the namespace and any remap.
    pub fn topic(&self, event: &Event) -> String {
        self.remapped(&self.declared_topic(event))
    }

    /// A topic made absolute, after the namespace and any remap.
    pub fn remapped(&self, topic: &str) -> String {
        let declared = self.resolve(topic);
        let remap = self.remaps.iter().find(|(from, _)| self.resolve(from) == declared);
        remap.map_or(declared, |(_, to)| self.resolve(to))
    }

    fn declared_topic(&self, event: &Event) -> String {
        self.resolve(&event.from.clone().unwrap_or_else(|| event.name.replace('.', "/")))
    }

    fn resolve(&self, topic: &str) -> String {
        let namespace = self.namespace.as_deref().unwrap_or_default().trim_matches('/');
        if topic.starts_with('/') || namespace.is_empty() {
            return absolute(topic);
        }
        format!("/{namespace}/{topic}")
    }
}

pub(crate) fn absolute(topic: &str) -> String {
    format!("/{}", topic.strip_prefix('/').unwrap_or(topic))
}

pub(crate) struct Subscriptions {
    options: Options,
    /// Events come before actions.
    readers: FxHashMap<String, Vec<EventId>>,
    /// The type of each topic in the files opened so far.
    pub recorded: BTreeMap<String, String>,
    /// The events that another file of the recording has.
    pub excused: Vec<EventId>,
}

impl Subscriptions {
    pub fn new(schema: &Schema, options: &Options) -> Subscriptions {
        let mut ids: Vec<EventId> = schema.ids().collect();
        ids.sort_by_key(|&id| schema[id].is_action);
        let mut readers = FxHashMap::<_, Vec<_>>::default();
        for id in ids {
            readers.entry(options.topic(&schema[id])).or_default().push(id);
        }
        Subscriptions {
            options: options.clone(),
            readers,
            recorded: BTreeMap::new(),
            excused: Vec::new(),
        }
    }

    pub fn readers(&self, topic: &str) -> &[EventId] {
        self.readers.get(&absolute(topic)).map_or(&[], Vec::as_slice)
    }

    /// Tells of remaps that match nothing, and of events that the recording has nothing for.
    pub fn notes(
        &self,
        schema: &Schema,
        is_cut: bool,
        is_silent: impl Fn(EventId) -> bool,
    ) -> Vec<Note> {
        let options = &self.options;
        let declared: Vec<String> =
            schema.events.iter().map(|event| options.declared_topic(event)).collect();
        let idle = options.remaps.iter().map(|(from, _)| options.resolve(from));
        let idle = idle.filter(|from| !declared.contains(from)).map(|from| Note {
            message: format!(
                "the remap of {} does nothing, since no event reads that topic",
                quoted(&from)
            ),
            hint: nearest(&from, declared.iter().map(String::as_str))
                .map(|near| format!("did you mean `{near}`?")),
        });
        let inputs = schema.ids().filter(|&id| !schema[id].is_emitted || schema[id].from.is_some());
        let lacking = inputs.filter(|id| !self.excused.contains(id)).filter_map(|id| {
            let (event, topic) = (&schema[id], options.topic(&schema[id]));
            let lack = match self.recorded.contains_key(&topic) {
                false if !is_cut => "no topic",
                false if !self.recorded.is_empty() => "up to the cut no topic",
                true if !is_cut && is_silent(id) => "no message on",
                _ => return None,
            };
            let message = format!(
                "the recording has {lack} {}, which `{}` reads",
                quoted(&topic),
                event.name
            );
            let hint = self.nearest_topic(event, &topic).map(|near| {
                let remap = quoted(format!("--remap {}:={near}", declared[id.0 as usize]));
                format!("the nearest is {}; to read it, use {remap}", quoted(near))
            });
            Some(Note { message, hint })
        });
        idle.chain(lacking).collect()
    }

    /// One of the right type if there is any, however it is named.
    fn nearest_topic(&self, event: &Event, topic: &str) -> Option<&str> {
        let others = || self.recorded.iter().filter(|(name, _)| *name != topic);
        let wanted = event.ros_type.as_deref().map(full_name);
        let typed = others().filter(|(_, found)| Some(full_name(found)) == wanted);
        let typed: Vec<&str> = typed.map(|(name, _)| name.as_str()).collect();
        nearest(topic, typed.iter().copied())
            .or(typed.first().copied())
            .or_else(|| nearest(topic, others().map(|(name, _)| name.as_str())))
    }
}
