//! A gate as a ROS 2 node.

mod diagnostics;
mod effects;
mod inputs;
#[cfg(target_os = "linux")]
mod latency;
#[cfg(not(target_os = "linux"))]
mod latency {
    pub fn take_short_turns() {}
    pub fn commit_memory() {}
    pub fn lock_memory() -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}
mod log;
mod needs;
mod other_keys;
mod outputs;
mod parameters;
mod serve;
mod services;
mod survey;

use std::io;
use std::time::Duration;

use wai::Loaded;
use wai::trace::Options;
use wai_ros::{Node, Value, is_valid_name};

use self::serve::RosGate;
use crate::intake::Encoding;
use crate::rules::Rules;
use crate::session::{CONSOLE_BYTES, Session, unless_it_panics};
use crate::spool::Spool;
use crate::{Ending, Error, Settings};

#[derive(Clone, Debug)]
pub struct NodeSettings {
    /// Without its namespace.
    pub name: String,
    /// Those after `--ros-args`.
    pub arguments: Vec<String>,
    /// How long the node looks for publishers and their latches before it takes a command.
    pub discovery_time: Duration,
}

/// Runs until a signal stops it.
pub fn run(loaded: Loaded, mut settings: Settings, own: &NodeSettings) -> Result<Ending, Error> {
    latency::take_short_turns();
    let node = join(&mut settings.topics, own)?;
    let loaded = take_parameters(&node, loaded, &mut settings)?;
    if settings.state.is_none() && !settings.is_dry_run {
        settings.state = Some(crate::state::default_path(&node.name)?);
    }
    let out = Spool::new(CONSOLE_BYTES, || Ok(io::stdout()));
    let session = Session::new(loaded, settings, Encoding::Cdr, fits, out)?;
    let mut gate = RosGate::new(&node, session, own.discovery_time)?;
    let served = unless_it_panics(|| gate.serve());
    let stopped = unless_it_panics(|| gate.stop());
    let ending = gate.session.close();
    served.and(stopped).map(|()| ending)
}

/// ROS works out the names, from wai's own options and its arguments. `topics` then says how.
fn join(topics: &mut Options, own: &NodeSettings) -> Result<Node, Error> {
    let remaps = topics.remaps.iter().flat_map(|(from, to)| ["-r".into(), format!("{from}:={to}")]);
    let arguments = Vec::from_iter(remaps.chain(own.arguments.iter().cloned()));
    let namespace = topics.namespace.as_deref().unwrap_or_default().trim_matches('/');
    let node = Node::new(&own.name, namespace, &arguments)?;
    let namespace = Some(node.namespace().to_owned()).filter(|it| !it.is_empty());
    *topics = Options { remaps: node.remaps.clone(), namespace, ..Options::default() };
    Ok(node)
}

/// The rules with the `const`s that parameters set, which win over `--set`.
fn take_parameters(node: &Node, loaded: Loaded, settings: &mut Settings) -> Result<Loaded, Error> {
    let (given, all) = (settings.overrides.len(), node.parameters()?);
    for (name, value) in all.own {
        match (name == parameters::SIMULATED_TIME, value) {
            (true, Value::Bool(is_simulated)) => settings.has_simulated_time = is_simulated,
            (true, _) => return Err(Error::Refused(format!("`{name}` must be true or false"))),
            (false, value) => {
                let expression = parameters::expression(&loaded.constants, &name, &value);
                settings.overrides.push((name, expression.map_err(Error::Refused)?));
            }
        }
    }
    if settings.overrides.len() > given {
        return wai::compile_files(&loaded.files, &settings.overrides).map_err(|mut error| {
            for diagnostic in &mut error.diagnostics {
                diagnostic.message.insert_str(0, "the rules do not take the parameters: ");
            }
            Error::Parameters(error)
        });
    }
    // ROS passes over a section with another node's name, and a limit in it would be lost.
    match all.foreign.iter().find(|it| loaded.constants.iter().any(|own| own.name == it.0)) {
        Some((name, other)) => Err(Error::Refused(format!(
            "`{name}` is set for the node `{other}`, and no `const` for this one, which is `{}`",
            node.name
        ))),
        None => Ok(loaded),
    }
}

/// Refuses rules that could not be wired up, or that would feed the gate its own output.
fn fits(rules: &Rules, settings: &Settings) -> Result<(), String> {
    let schema = &rules.program.schema;
    for (event, source) in schema.events.iter().zip(&rules.sources) {
        let (name, target) =
            (&event.name, event.to.as_ref().map(|to| settings.topics.remapped(to)));
        if let Some(topic) = source.iter().chain(&target).find(|topic| !is_valid_name(topic)) {
            return Err(format!("`{name}` is on {topic:?}, which ROS does not allow as a topic"));
        }
        if let Some(type_name) =
            event.ros_type.as_ref().filter(|_| source.is_some() || target.is_some())
        {
            wai_ros::require_type(type_name).map_err(|error| format!("for `{name}`: {error}"))?;
        }
        for other in source.iter().flat_map(|topic| rules.readers(topic)).map(|id| &schema[id]) {
            if let Some((own, others)) = event.ros_type.as_ref().zip(other.ros_type.as_ref())
                && own != others
            {
                let other = &other.name;
                return Err(format!(
                    "`{name}` and `{other}` read one topic as `{own}` and `{others}`"
                ));
            }
        }
        match target {
            _ if settings.is_dry_run => {}
            None if event.is_action => {
                return Err(format!(
                    "the action `{name}` needs `to \"topic\"` to say where it goes"
                ));
            }
            Some(topic) if rules.readers(&topic).iter().any(|&id| schema[id].is_action) => {
                return Err(format!(
                    "`{name}` goes to `{topic}`, which the gate takes proposals from"
                ));
            }
            _ => {}
        }
    }
    Ok(())
}
