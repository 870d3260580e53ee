//! Naming what in the ROS graph keeps the gate from doing its job.

use wai_ros::{Endpoint, Graph};

use super::inputs::{Inputs, Role};
use super::outputs::Outputs;
use crate::health::{Health, Level, Notice};

const CODES: [&str; 5] =
    ["no-publisher", "no-subscriber", "wrong-type", "unmatched-qos", "rival-publisher"];

/// Absences count only once discovery `is_settled`.
pub(super) fn report(
    graph: &Graph,
    inputs: &Inputs,
    outputs: &Outputs<'_>,
    is_settled: bool,
    health: &mut Health,
) {
    let mut found = Vec::new();
    for input in &inputs.all {
        let (topic, type_name) = (input.topic.as_str(), input.type_name.as_deref());
        let publishers = on(&graph.publishers, topic);
        found.extend(mismatches(&publishers, "publisher", type_name));
        if is_settled && publishers.is_empty() && !matches!(input.role, Role::Reset) {
            let is_free = |it: &&Endpoint| inputs.all.iter().all(|input| input.topic != it.topic);
            let alike = graph
                .publishers
                .iter()
                .filter(is_free)
                .find(|it| Some(&*it.type_name) == type_name);
            let hint = alike.map(|it| format!("; `{}` has that type", it.topic.escape_debug()));
            let message = format!("nobody publishes `{topic}`{}", hint.unwrap_or_default());
            found.push(Notice::new(Level::Warning, "no-publisher", topic, message));
        }
    }
    for output in outputs.all.iter().flatten() {
        let (topic, subscribers) = (output.topic.as_str(), on(&graph.subscribers, &output.topic));
        found.extend(mismatches(&subscribers, "subscriber", output.type_name.as_deref()));
        if output.event.is_action && is_settled && subscribers.is_empty() {
            let message = format!("nobody subscribes to `{topic}`");
            found.push(Notice::new(Level::Warning, "no-subscriber", topic, message));
        }
        if output.event.is_action && !on(&graph.publishers, topic).is_empty() {
            let message = format!("another node publishes on `{topic}`, and so bypasses the gate");
            found.push(Notice::new(Level::Error, "rival-publisher", topic, message));
        }
    }
    let lasts =
        |old: &Notice| found.iter().any(|new| (new.code, &new.subject) == (old.code, &old.subject));
    for over in health.clear(|notice| CODES.contains(&notice.code) && !lasts(notice)) {
        let message = format!("no longer so: {}", over.message);
        health.tell(Notice::new(Level::Info, "resolved", &over.subject, message));
    }
    found.into_iter().for_each(|notice| health.hold(notice));
}

fn on<'g>(endpoints: &'g [Endpoint], topic: &str) -> Vec<&'g Endpoint> {
    endpoints.iter().filter(|endpoint| endpoint.topic == topic).collect()
}

fn mismatches(
    peers: &[&Endpoint],
    role: &str,
    declared: Option<&str>,
) -> impl Iterator<Item = Notice> {
    let wrong_type = peers.iter().find_map(|Endpoint { topic, type_name, .. }| {
        let (declared, found) = (declared.filter(|it| it != type_name)?, type_name.escape_debug());
        let message = format!("a {role} of `{topic}` has `{found}`, but the gate has `{declared}`");
        Some(Notice::new(Level::Error, "wrong-type", topic, message))
    });
    let conflict = peers.iter().find_map(|Endpoint { topic, conflict, .. }| {
        let policy = conflict.as_ref()?;
        let message = format!("a {role} of `{topic}` is cut off from the gate by its {policy} QoS");
        Some(Notice::new(Level::Error, "unmatched-qos", topic, message))
    });
    wrong_type.into_iter().chain(conflict)
}
