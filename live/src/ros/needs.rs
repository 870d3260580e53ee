//! What the rules ask of each topic, and so which QoS the gate listens with.
//!
//! A publisher hears of every subscriber that asks for more than it offers, and logs it. So the gate
//! asks for what the publishers that it has seen offer, and guesses only where there are none.

use std::collections::BTreeSet;
use std::sync::Arc;

use wai::schema::{Event, Shape, Slot};
use wai::{EventId, Program};
use wai_ros::Delivery;

use super::effects::{self, Effects};
use crate::Settings;
use crate::rules::Rules;

#[derive(Clone)]
pub(super) enum Role {
    Events(Vec<EventId>),
    Clock,
    Reset,
}

/// How far the start-up has come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// Publishers that were there before the gate may not have been seen yet.
    Looking,
    /// Latched messages may be on their way.
    Listening,
    /// Commands are taken.
    Open,
}

#[derive(Clone)]
pub(super) struct Need {
    pub topic: String,
    pub role: Role,
    pub type_name: Option<String>,
    pub may_be_large: bool,
    /// Whether it is a command or a reset, and so of no use once it is old.
    pub is_order: bool,
    /// Whether one message may matter for long, as a stop that is sent once does.
    pub is_momentous: bool,
    /// Whether its publisher is likely to offer no more than best effort.
    pub is_stream: bool,
    pub effects: Effects,
}

/// `old` are the earlier rules that go on beside these, and hear the same messages.
pub(super) fn of_rules(
    rules: &Rules,
    old: &[Arc<Program>],
    settings: &Settings,
    node: &str,
) -> Vec<Need> {
    let own = |topic: &str, role, type_name: &str| Need {
        topic: settings.topics.remapped(topic),
        is_stream: matches!(role, Role::Clock),
        role,
        type_name: Some(type_name.to_owned()),
        may_be_large: false,
        is_order: true,
        is_momentous: false,
        effects: Effects::default(),
    };
    let mut needs = vec![own(&format!("{node}/reset"), Role::Reset, "std_msgs/msg/Empty")];
    if settings.has_simulated_time {
        needs.push(own("/clock", Role::Clock, "rosgraph_msgs/msg/Clock"));
    }
    let (program, mut all_effects) = (&rules.program, effects::of_events(&rules.program));
    for old in old {
        for (event, effects) in old.schema.events.iter().zip(effects::of_events(old)) {
            program.schema.find(&event.name).inspect(|id| all_effects[id.0 as usize] |= effects);
        }
    }
    for topic in rules.sources.iter().flatten().collect::<BTreeSet<_>>() {
        let (ids, mut effects) = (rules.readers(topic), Effects::default());
        ids.iter().for_each(|id| effects |= all_effects[id.0 as usize]);
        let events = || ids.iter().map(|&id| &program.schema[id]);
        let type_name = events().find_map(|event| event.ros_type.clone());
        let is_like_action = events().any(|event| event.is_action)
            || type_name.is_some()
                && program.schema.events.iter().any(|it| it.is_action && it.ros_type == type_name);
        // What may also be a stop must be heard from a latch, unless it is plainly a command.
        let may_stop = effects.has(Effects::STOPS);
        let is_order = effects.is_reset()
            || effects.has(Effects::CARRIES_COMMAND) && (is_like_action || !may_stop)
            || effects.has(Effects::TRIGGERS_COMMAND) && !may_stop;
        let is_periodic = ids.iter().all(|&id| program.behaviour(id).stale.is_some());
        let lasts = !is_periodic || may_stop || effects.has(Effects::IS_REMEMBERED);
        let is_sensor = type_name.as_ref().is_some_and(|name| name.starts_with("sensor_msgs/"));
        needs.push(Need {
            topic: topic.clone(),
            type_name,
            may_be_large: events().any(may_be_large),
            is_order,
            is_momentous: lasts && !is_order,
            is_stream: is_periodic && (is_sensor || !(lasts || is_order)),
            effects,
            role: Role::Events(ids),
        });
    }
    needs
}

pub(super) fn may_be_large(event: &Event) -> bool {
    fn is_unbounded(slot: &Slot) -> bool {
        match &slot.shape {
            Shape::Scalar(_) => false,
            Shape::Record(fields) => fields.iter().any(is_unbounded),
            Shape::Array(array) => array.fixed_len.is_none(),
        }
    }
    event.fields.is_empty() && event.ros_type.is_none() || event.fields.iter().any(is_unbounded)
}

impl Need {
    pub fn is_command(&self) -> bool {
        self.is_order && !self.effects.is_reset()
    }

    /// The readers that hear all that publishers with these `offers` can give.
    pub fn readers(&self, offers: &[Delivery], phase: Phase) -> Vec<Delivery> {
        if self.is_order && phase < Phase::Open {
            return Vec::new();
        }
        // A reliable reader that is there before the publisher gets even its first message.
        if offers.is_empty() {
            let guess = if self.is_stream { Delivery::BEST_EFFORT } else { Delivery::RELIABLE };
            return Vec::from_iter((phase > Phase::Looking).then_some(guess));
        }
        let latched = offers.iter().copied().filter(|offer| offer.is_latched && !self.is_order);
        let live = offers.iter().map(|&offer| Delivery { is_latched: false, ..offer });
        let mut readers: BTreeSet<_> = latched.chain(live).collect();
        if readers.contains(&Delivery::BEST_EFFORT) && !self.is_momentous {
            readers.remove(&Delivery::RELIABLE);
        }
        readers.into_iter().collect()
    }
}
