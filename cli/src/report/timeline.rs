//! One lane for each action and each check.

use maud::{Markup, html};
use wai::history::Chart;
use wai::{CheckId, EventId, Program, Status, Topic};
use wai_page::Ink;

use super::overview::{UNKNOWN, violation_ink};
use super::plots::{Plotter, Shade};

/// A plot is drawn only when it is in view, so a long timeline is made of several.
const LANES_TO_A_PLOT: usize = 16;
const STANDING: Ink = Ink::Plain;
const PENDING: Ink = Ink::Series(4);

/// The worst comes last, and so lies on top.
pub fn check_shades<'a>(program: &Program, chart: &'a Chart<'_>, id: CheckId) -> [Shade<'a>; 4] {
    let lane = |status| chart.lane(Topic::Check(id, status));
    [
        ("pending", PENDING, lane(Status::Pending)),
        ("unknown", UNKNOWN, lane(Status::Unknown)),
        ("revoked or tightened", STANDING, &chart.interventions[id.0 as usize]),
        ("violated", violation_ink(&program[id]), lane(Status::Violated)),
    ]
}

pub fn action_shades<'a>(chart: &'a Chart<'_>, action: EventId) -> [Shade<'a>; 4] {
    [
        ("modified", Ink::Doubtful, chart.lane(Topic::Modified(action))),
        ("tightened", STANDING, chart.lane(Topic::Tightened(action))),
        ("revoked", STANDING, chart.lane(Topic::Revoked(action))),
        ("blocked", Ink::Bad, chart.lane(Topic::Blocked(action))),
    ]
}

/// `checks` are in the order to show, each with its name and its counts.
pub fn timeline<'c>(
    (program, chart): (&Program, &'c Chart<'_>),
    plotter: &mut Plotter<'_>,
    checks: impl Iterator<Item = (CheckId, Markup)>,
) -> Markup {
    let mut lanes = Vec::new();
    let mut push = |name: &str, kind: &str, shades: &[Shade<'c>]| {
        if kind == "action" || shades.iter().any(|shade| !shade.2.spans().is_empty()) {
            lanes.push((html! { b { (name) } " " span.muted { (kind) } }, shades.to_vec()));
        }
    };
    let shade = |name, ink, topic| (name, ink, chart.lane(topic));
    for (id, event) in program.schema.ids().zip(&program.schema.events) {
        if event.is_action {
            push(&event.name, "action", &action_shades(chart, id));
        }
        let maybe = shade("may have been emitted", UNKNOWN, Topic::MaybeEmitted(id));
        push(&event.name, "emitted", &[shade("emitted", PENDING, Topic::Emitted(id)), maybe]);
    }
    for query in program.queries.iter().filter(|query| query.check.is_none()) {
        push(&query.item.name, "query", &[shade("row", PENDING, Topic::Row(query.event()))]);
    }
    push(
        "halt",
        "gate",
        &[shade("resumed", PENDING, Topic::Resume), shade("halted", Ink::Bad, Topic::Halt)],
    );
    push("var", "gate", &[shade("turned unknown", UNKNOWN, Topic::VarUnknown)]);
    push("capacity", "gate", &[shade("reached", Ink::Bad, Topic::Capacity)]);
    lanes.extend(checks.map(|(id, name)| (name, check_shades(program, chart, id).into())));
    let legend = [
        (Ink::Bad, "violated, blocked"),
        (Ink::Doubtful, "soft violated, modified"),
        (UNKNOWN, "unknown"),
        (STANDING, "revoked, tightened"),
        (PENDING, "pending, emitted, row"),
    ];
    html! {
        p.legend { @for (ink, name) in legend { span { span.(ink.class()) { "■ " } (name) } } }
        div.timeline { @for some in lanes.chunks(LANES_TO_A_PLOT) { (plotter.lanes(some)) } }
    }
}
