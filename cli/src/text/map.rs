//! The map of a controller.

use wai_explore::{Change, Class, Counterexample, Map, percent};

use super::{counted, printable};
use crate::output::Output;

/// How many entries of each list are shown.
const SHOWN: usize = 6;

pub fn map(out: &mut Output, map: &Map) {
    for class in Class::ALL.into_iter().rev().filter(|_| map.has_judged()) {
        let regions = map.inputs.iter().filter(|region| region.class == class).map(|region| {
            let doubt = region.error.map_or("no bound".to_owned(), |error| {
                format!("at most {} otherwise", percent(error))
            });
            vec![format!(
                "{}  ({} of the inputs, {doubt})",
                map.describe(&region.bounds, false),
                percent(region.bounds.volume())
            )]
        });
        list(
            out,
            &format!(
                "{} inputs: {}",
                class.name(),
                percent(map.share(|region| region.class == class))
            ),
            regions,
        );
    }
    let actions = map.actions.iter().map(|region| {
        vec![format!("{}: {}", region.class.name(), map.describe(&region.bounds, true))]
    });
    list(out, "actions", actions);

    let told = |heading: String, example: &Counterexample| {
        [heading]
            .into_iter()
            .chain(map.tell(example).into_iter().map(|step| format!("  {step}")))
            .collect()
    };
    let examples = map.examples.iter().map(|example| {
        let repeats = match example.replays {
            0 => "not sent again".to_owned(),
            replays => {
                format!("repeated {} of {}", example.confirmed, counted(replays.into(), "time"))
            }
        };
        told(format!("{}  ({}, {repeats})", map.headline(example), example.class().name()), example)
    });
    list(out, "examples", examples);
    let faults = map
        .faults
        .iter()
        .map(|(fault, example)| told(format!("{}: {}", fault.kind.name(), fault.message), example));
    list(out, &format!("faults of the controller: {}", map.fault_count), faults);
    for name in Change::NAMES {
        let changes = map.changes.iter().filter(|change| change.name == name);
        list(
            out,
            &format!("{name} since round {}", map.round - 1),
            changes.map(|change| {
                let remark = change.remark().map(|it| format!("  ({it})")).unwrap_or_default();
                vec![map.describe(&change.bounds, change.is_of_actions) + &remark]
            }),
        );
    }
    map.redrawing().into_iter().for_each(|sentence| out.line(sentence));
    let unjudged = map.never_checked.iter().map(|name| vec![name.clone()]);
    list(out, "hard checks that were never judged", unjudged);
    if !map.has_judged() {
        return out.line(format!("{}, and no map", counted(map.calls, "call")));
    }
    let pure = percent(map.share(|region| region.is_pure));
    out.line(format!(
        "{}; {pure} of the inputs lie in regions pure to ε = {}, each with 95% confidence",
        counted(map.calls, "call"),
        map.epsilon
    ));
    out.line(format!("the regions cover only {}", map.scope()));
}

fn list(out: &mut Output, heading: &str, entries: impl Iterator<Item = Vec<String>>) {
    let entries: Vec<_> = entries.collect();
    if entries.is_empty() {
        return;
    }
    out.line(out.palette.strong(heading));
    entries
        .iter()
        .take(SHOWN)
        .flatten()
        .for_each(|line| out.line(format!("  {}", printable(line))));
    if entries.len() > SHOWN {
        out.line(format!(
            "  and {} more, which --format json and --html show",
            entries.len() - SHOWN
        ));
    }
    out.line("");
}
