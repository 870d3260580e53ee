//! The topics that the gate listens to.

use std::collections::BTreeSet;

use wai::EventId;
use wai_ros::{Delivery, Graph, Id, Node, Sample, Subscription};

use crate::rules::Rules;
use crate::{Error, Settings};

/// How many messages of a topic can wait. Those with arrays may be large, so fewer are kept.
const DEPTH: i32 = 4096;
const DEPTH_WITH_ARRAYS: i32 = 64;

pub(super) enum Role {
    Events(Vec<EventId>),
    Clock,
    Reset,
}

pub(super) struct Input {
    pub topic: String,
    pub role: Role,
    /// As declared, or else as the first publisher has it.
    pub type_name: Option<String>,
    /// Publishers of another type.
    pub misfits: Vec<Id>,
    subscription: Option<Subscription>,
}

#[derive(Default)]
pub(super) struct Inputs {
    /// The order changes only with the rules.
    pub all: Vec<Input>,
}

/// What the rules ask of a topic.
struct Need {
    topic: String,
    role: Role,
    type_name: Option<String>,
    depth: i32,
    /// The most that is asked for. An old proposal or reset is never wanted.
    delivery: Delivery,
}

fn needs(node: &Node, rules: &Rules, settings: &Settings) -> Vec<Need> {
    let own = |topic: &str, role, type_name: &str, delivery| Need {
        topic: settings.topics.remapped(topic),
        role,
        type_name: Some(type_name.to_owned()),
        depth: DEPTH,
        delivery,
    };
    let reset = format!("{}/reset", node.settings.name);
    let mut needs = vec![own(&reset, Role::Reset, "std_msgs/msg/Empty", Delivery::Reliable)];
    if settings.has_simulated_time {
        needs.push(own("/clock", Role::Clock, "rosgraph_msgs/msg/Clock", Delivery::BestEffort));
    }
    for topic in rules.sources.iter().flatten().collect::<BTreeSet<_>>() {
        let ids = rules.readers(topic);
        let events = || ids.iter().map(|&id| &rules.program.schema[id]);
        let has_array = |event: &wai::schema::Event| event.fields.iter().any(has_array);
        needs.push(Need {
            topic: topic.clone(),
            type_name: events().find_map(|event| event.ros_type.clone()),
            depth: match events().any(|event| event.fields.is_empty() || has_array(event)) {
                true => DEPTH_WITH_ARRAYS,
                false => DEPTH,
            },
            delivery: match events().any(|event| event.is_action) {
                true => Delivery::Reliable,
                false => Delivery::Latched,
            },
            role: Role::Events(ids),
        });
    }
    needs
}

fn has_array(slot: &wai::schema::Slot) -> bool {
    match &slot.shape {
        wai::schema::Shape::Scalar(_) => false,
        wai::schema::Shape::Record(fields) => fields.iter().any(has_array),
        wai::schema::Shape::Array(array) => array.fixed_len.is_none(),
    }
}

impl Inputs {
    /// Subscribes to what the rules read, asking for the most that every publisher offers. A
    /// subscription that is still needed is kept, with the messages that wait in it.
    pub fn wire(
        &mut self,
        node: &Node,
        graph: &Graph,
        rules: &Rules,
        settings: &Settings,
    ) -> Result<(), Error> {
        let mut old = std::mem::take(&mut self.all);
        for Need { topic, role, type_name, depth, delivery } in needs(node, rules, settings) {
            let is_same = |input: &mut Input| {
                input.topic == topic && (type_name.is_none() || input.type_name == type_name)
            };
            let kept = old.extract_if(.., is_same).next();
            let (known, mut subscription) =
                kept.map(|it| (it.type_name, it.subscription)).unwrap_or_default();
            let publishers = || graph.publishers.iter().filter(|it| it.topic == topic);
            let type_name =
                type_name.or(known).or_else(|| Some(publishers().next()?.type_name.clone()));
            let (fitting, misfits): (Vec<_>, Vec<_>) =
                publishers().partition(|it| Some(&it.type_name) == type_name.as_ref());
            let offered = fitting.iter().map(|it| it.delivery.min(delivery)).min();
            match (&mut subscription, &type_name, offered) {
                (Some(subscription), _, Some(offered)) => subscription.request(offered)?,
                (None, Some(type_name), _) => {
                    let delivery = offered.unwrap_or(delivery.min(Delivery::Reliable));
                    subscription = Some(node.subscribe(&topic, type_name, delivery, depth)?);
                }
                _ => {}
            }
            let misfits = misfits.iter().map(|it| it.id).collect();
            self.all.push(Input { topic, role, type_name, misfits, subscription });
        }
        Ok(())
    }

    pub fn ids(&self) -> Vec<Id> {
        self.all.iter().filter_map(|input| Some(input.subscription.as_ref()?.id())).collect()
    }

    /// The message that came first, with the index of its input.
    pub fn take(&mut self, has_time: bool) -> Option<(usize, Sample)> {
        let inputs = self.all.iter_mut().enumerate();
        let arrivals =
            inputs.filter(|(_, input)| has_time || matches!(input.role, Role::Clock)).filter_map(
                |(index, input)| Some((input.subscription.as_mut()?.next_arrival()?, index)),
            );
        let (_, index) = arrivals.min()?;
        Some((index, self.all[index].subscription.as_mut()?.take()?))
    }
}
