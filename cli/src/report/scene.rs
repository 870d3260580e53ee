//! The view from above. `scene.js` draws it for the instant at the cursor.

use std::path::Path;

use maud::{Markup, html};
use serde_json::{Value as Json, json};
use wai::history::scene::{self, Held, PlacedBy, Request, Scanner, Scene};
use wai::program::{Outline, Zone};
use wai::trace::Options;
use wai::{ConstValue, Recording};
use wai_page::{data, number};

use super::Report;
use super::plots::Plotter;
use crate::text::printable;

/// The beams on one page, which take up to 4 bytes each.
const BEAMS: usize = 800_000;
const CIRCLE_CORNERS: u32 = 64;
/// What is read of a recording though the rules do not declare it.
const MESSAGES: &str = "use std.ros.{nav_msgs, tf2_msgs}
    event odometry: nav_msgs.Odometry
    event hops: tf2_msgs.TFMessage";

/// `moments` are the times of the findings.
pub fn panel(
    report: &Report<'_>,
    group: &str,
    (recording, options): (&Recording, &Options),
    moments: &[i64],
    plotter: &Plotter<'_>,
) -> Markup {
    let program = &*report.loaded.program;
    let can_reread = |path: &Path| path != "-" && (path.is_file() || path.is_dir());
    if !can_reread(&recording.path) || !options.merged.iter().all(|path| can_reread(path)) {
        return html! { p.muted { "A view from above needs a file, since it reads the recording again." } };
    }
    let is_ros = program.schema.events.iter().any(|event| event.ros_type.is_some());
    let standard = is_ros.then(|| wai::compile(MESSAGES).ok()).flatten();
    let messages = &standard.map(|it| it.schema.clone()).unwrap_or_default();
    let request = Request { program, messages, options, moments, room: BEAMS / report.room };
    let scenes = match scene::read(&recording.path, request) {
        Ok(scenes) if scenes.is_empty() => return html! {},
        Ok(scenes) => scenes,
        Err(error) => {
            return html! { p.muted { "There is no view from above: " (printable(&error.to_string())) } };
        }
    };
    let scenes = scenes.iter().map(|scene| of_scene(report, scene, plotter));
    html! {
        details.scene open {
            summary { "From above" }
            select aria-label="The view from above" {}
            figure {}
            p.muted {}
        }
        (data(&format!("{group}-scenes"), &scenes.collect()))
    }
}

/// To a tenth of a millimetre, or of a milliradian.
fn fine(value: f64) -> Json {
    number((value * 1e4).round() / 1e4)
}

/// `[from, until, ...]`, where the last message has no `until`.
fn row<T>(plotter: &Plotter<'_>, held: &Held<T>, rest: impl IntoIterator<Item = Json>) -> Json {
    let until = (held.until != i64::MAX).then(|| plotter.seconds(held.until));
    [plotter.seconds(held.time).into(), until.into()].into_iter().chain(rest).collect()
}

fn of_scene(report: &Report<'_>, scene: &Scene, plotter: &Plotter<'_>) -> Json {
    let poses = scene.path.iter().flat_map(|(_, poses)| poses.iter());
    let zones = scene.zones.iter().map(|zone| {
        let name = name(report, &scene.name, &zone.outline);
        json!({ "name": name, "isFixed": zone.fixed_at.is_some(), "corners": corners(zone) })
    });
    json!({
        "name": scene.name,
        "source": scene.path.as_ref().map(|(source, _)| printable(source)),
        "poses": Json::from_iter(poses.map(|it| row(plotter, it, it.value.map(fine)))),
        "scanners": Json::from_iter(scene.scanners.iter().map(|it| of_scanner(it, plotter))),
        "zones": Json::from_iter(zones),
    })
}

fn of_scanner(scanner: &Scanner, plotter: &Plotter<'_>) -> Json {
    let scans = scanner.scans.iter().map(|held| {
        let scan = &held.value;
        // In centimetres, with 0 for a beam that found nothing.
        let ranges = scan
            .ranges
            .iter()
            .map(|it| if it.is_nan() { 0 } else { ((it * 100.0).round() as u32).max(1) });
        let rest = json!({
            "robot": scan.robot.map(fine),
            "mount": scan.mount.map(|mount| mount.map(|part| part.map(fine))),
            "angles": [number(scan.angle_min), number(scan.angle_increment)],
            "ranges": Json::from_iter(ranges),
        });
        row(plotter, held, [rest])
    });
    let placed = match scanner.placed_by {
        PlacedBy::Rules => "placed as the rules say",
        PlacedBy::Tf => "placed by tf",
        PlacedBy::Nothing => "taken to look ahead from the robot's centre",
    };
    let stale = scanner.stale.map(|nanos| nanos as f64 / 1e9);
    json!({ "name": scanner.name, "placed": placed, "stale": stale, "scans": Json::from_iter(scans) })
}

fn corners(zone: &Zone) -> Json {
    let corners = match zone.outline {
        Outline::Polygon(ref corners) => corners.clone(),
        Outline::Circle(radius) => (0..CIRCLE_CORNERS)
            .map(|at| (f64::from(at) * std::f64::consts::TAU / f64::from(CIRCLE_CORNERS)).sin_cos())
            .map(|(sin, cos)| [radius * cos, radius * sin])
            .collect(),
    };
    let [x, y] = zone.fixed_at.unwrap_or_default();
    corners.iter().map(|corner| json!([fine(x + corner[0]), fine(y + corner[1])])).collect()
}

/// That of a `const` with this outline, or else a description.
fn name(report: &Report<'_>, instance: &str, outline: &Outline) -> String {
    fn find(value: &ConstValue, outline: &Outline) -> Option<String> {
        match value {
            _ if value.outline().as_ref() == Some(outline) => Some(String::new()),
            ConstValue::List(all) => {
                (0..).zip(all).find_map(|(at, it)| Some(format!("[{at}]{}", find(it, outline)?)))
            }
            ConstValue::Record(fields) => {
                fields.iter().find_map(|(name, it)| Some(format!(".{name}{}", find(it, outline)?)))
            }
            _ => None,
        }
    }
    let own = report.loaded.constants.iter().filter(|it| it.name.starts_with(instance));
    let names =
        Vec::from_iter(own.filter_map(|it| Some(it.name.clone() + &find(&it.value, outline)?)));
    match outline {
        _ if !names.is_empty() => names.join(", "),
        Outline::Circle(radius) => format!("circle of {} m", (radius * 1e3).round() / 1e3),
        Outline::Polygon(corners) => format!("zone of {} corners", corners.len()),
    }
}
