//! One version of the rules, ready to run.

use std::sync::Arc;

use serde_json::{Value, json};
use wai::trace::Options;
use wai::{Detail, EventId, Loaded, Program, SourceFile};
use wai_gate::LiveMonitor;

use crate::Error;

/// Each `const` that has been given another value, with that as an expression.
pub(crate) type Overrides = Vec<(String, String)>;

#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub program: Arc<Program>,
    pub files: Vec<SourceFile>,
    /// What they were compiled with.
    pub overrides: Overrides,
    #[cfg_attr(not(feature = "ros2"), expect(dead_code, reason = "only the node shows them"))]
    pub constants: Vec<wai::Const>,
    pub monitor: LiveMonitor,
    /// The topic that each event comes on, unless only rules emit it.
    pub sources: Vec<Option<String>>,
}

impl Rules {
    pub fn new(loaded: Loaded, overrides: &Overrides, topics: &Options) -> Result<Rules, Error> {
        let Loaded { program, files, constants, .. } = loaded;
        let sources = program.schema.events.iter().map(|event| {
            (event.is_action || !event.is_emitted || event.from.is_some())
                .then(|| topics.topic(event))
        });
        let sources = sources.collect();
        let monitor = LiveMonitor::compile(program.clone(), Detail::Costs)?;
        Ok(Rules { program, files, overrides: overrides.clone(), constants, monitor, sources })
    }

    /// The events that come on a topic, and after them the actions.
    pub fn readers(&self, topic: &str) -> Vec<EventId> {
        let schema = &self.program.schema;
        let reads = |id: &EventId| self.sources[id.0 as usize].as_deref() == Some(topic);
        let mut readers: Vec<_> = schema.ids().filter(reads).collect();
        readers.sort_by_key(|&id| schema[id].is_action);
        readers
    }
}

/// A list of pairs of strings; empty if it is anything else.
pub(crate) fn pairs(list: &Value) -> Vec<(String, String)> {
    serde_json::from_value(list.clone()).unwrap_or_default()
}

pub(crate) fn files_to_json(files: &[SourceFile]) -> Value {
    files.iter().map(|file| json!([file.path, file.text])).collect()
}

pub(crate) fn files_from_json(list: &Value) -> Vec<SourceFile> {
    pairs(list).into_iter().map(|(path, text)| SourceFile { path, text }).collect()
}
