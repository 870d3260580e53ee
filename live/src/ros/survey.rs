//! Naming what in the ROS graph keeps the gate from doing its job.

use wai_ros::{Endpoint, Node};

use super::inputs::{Input, Inputs, is_redefined};
use super::needs::Role;
use super::outputs::{Output, Outputs};
use crate::Error;
use crate::health::{Health, Level, Notice};

const CODES: [&str; 6] = [
    "no-publisher",
    "no-subscriber",
    "wrong-type",
    "unmatched-qos",
    "rival-publisher",
    "latch-ignored",
];

/// Absences count only once discovery `is_settled`.
pub(super) fn report(
    node: &Node,
    inputs: &Inputs,
    outputs: &Outputs<'_>,
    is_settled: bool,
    health: &mut Health,
) -> Result<(), Error> {
    let mut found = Vec::new();
    for input in &inputs.all {
        found.extend(troubles_of_input(input));
        if is_settled && input.publishers.is_empty() && !matches!(input.need.role, Role::Reset) {
            found.push(no_publisher(node, inputs, input)?);
        }
    }
    for output in outputs.all.iter().flatten() {
        found.extend(troubles_of_output(node, output, is_settled)?);
    }
    let lasts =
        |old: &Notice| found.iter().any(|new| (new.code, &new.subject) == (old.code, &old.subject));
    for over in health.clear(|notice| CODES.contains(&notice.code) && !lasts(notice)) {
        if over.level > Level::Info {
            let message = format!("no longer so: {}", over.message);
            health.tell(Notice::new(Level::Info, "resolved", &over.subject, message));
        }
    }
    // Two troubles with one code and one topic would take turns to be told.
    found.sort_by(|a, b| (a.code, &a.subject).cmp(&(b.code, &b.subject)));
    found.dedup_by(|a, b| (a.code, &a.subject) == (b.code, &b.subject));
    found.into_iter().for_each(|notice| health.hold(notice));
    Ok(())
}

fn troubles_of_input(input: &Input) -> impl Iterator<Item = Notice> {
    let Input { need, publishers, misfits, .. } = input;
    let topic = &need.topic;
    let is_misfit = |it: &Endpoint| misfits.contains(&it.id);
    let wrong_type = (input.fault.as_ref().map(|error| format!("on `{topic}`: {error}")))
        .or_else(|| other_type(topic, ("publisher", publishers), &input.type_name, is_misfit))
        .map(|message| Notice::new(Level::Error, "wrong-type", topic, message));
    let has_latch = publishers.iter().any(|it| it.delivery.is_latched);
    let latch = (has_latch && need.is_order && !matches!(need.role, Role::Clock)).then(|| {
        let message =
            format!("`{topic}` carries commands or resets, so what was latched on it is not taken");
        Notice::new(Level::Info, "latch-ignored", topic, message)
    });
    wrong_type.into_iter().chain(latch)
}

fn no_publisher(node: &Node, inputs: &Inputs, input: &Input) -> Result<Notice, Error> {
    let topic = &input.need.topic;
    let mut message = format!("nobody publishes `{topic}`");
    for alike in node.topics_of_type(input.type_name.as_deref().unwrap_or_default())? {
        let is_free = inputs.all.iter().all(|input| input.need.topic != alike);
        if is_free
            && node.publishers(&alike).is_ok_and(|all| all.iter().any(|it| it.node != node.name))
        {
            message += &format!("; `{}` has that type", alike.escape_debug());
            break;
        }
    }
    Ok(Notice::new(Level::Warning, "no-publisher", topic, message))
}

fn troubles_of_output(
    node: &Node,
    output: &Output,
    is_settled: bool,
) -> Result<Vec<Notice>, Error> {
    let (topic, mut found) = (&output.topic, Vec::new());
    let mut note = |level, code, message| found.push(Notice::new(level, code, topic, message));
    let (mut publishers, mut subscribers) = (node.publishers(topic)?, node.subscribers(topic)?);
    subscribers.retain(|it| it.node != node.name);
    // A second gate may have this one's name.
    let own = publishers.iter().position(|it| it.node == node.name && output.is_advertised());
    let own = own.map(|index| publishers.swap_remove(index));
    let is_misfit = |it: &Endpoint| own.as_ref().is_some_and(|own| is_redefined(own, it));
    if let Some(message) =
        other_type(topic, ("subscriber", &subscribers), &output.type_name, is_misfit)
    {
        note(Level::Error, "wrong-type", message);
    }
    if let Some(policy) = subscribers.iter().find_map(|it| it.excess) {
        let message =
            format!("a subscriber of `{topic}` is cut off from the gate by its {policy} QoS");
        note(Level::Error, "unmatched-qos", message);
    }
    if output.event.is_action && is_settled && subscribers.is_empty() {
        note(Level::Warning, "no-subscriber", format!("nobody subscribes to `{topic}`"));
    }
    if output.event.is_action && !publishers.is_empty() {
        let message = format!("another node publishes on `{topic}`, and so bypasses the gate");
        note(Level::Error, "rival-publisher", message);
    }
    Ok(found)
}

fn other_type(
    topic: &str,
    (role, peers): (&str, &[Endpoint]),
    declared: &Option<String>,
    is_misfit: impl Fn(&Endpoint) -> bool,
) -> Option<String> {
    let declared = declared.as_ref()?;
    peers.iter().find_map(|peer| match peer.type_name.escape_debug() {
        found if peer.type_name != *declared => {
            Some(format!("a {role} of `{topic}` has `{found}`, but the gate has `{declared}`"))
        }
        _ => is_misfit(peer)
            .then(|| format!("a {role} of `{topic}` has another definition of `{declared}`")),
    })
}
