//! A map as JSON lines, traces and rules.

use serde_json::{Value as Json, json};
use wai::schema::Kind;
use wai::trace::json::{parse_value, write_value};
use wai::{EventId, Value};

use crate::cover::cover;
use crate::map::{Counterexample, Map, Region};
use crate::partition::RISK;
use crate::probe::{Class, Sample, records};
use crate::space::{Bounds, DIGITS, Input};

fn to_json(value: &Value) -> Json {
    let mut text = Vec::new();
    write_value(&mut text, value);
    serde_json::from_slice(&text).unwrap_or_default()
}

pub(crate) fn space_name(is_of_actions: bool) -> &'static str {
    if is_of_actions { "action" } else { "input" }
}

/// A value of an input as a rule spells it.
fn literal(input: &Input, number: f64) -> String {
    format!("{number} {}", input.scalar.unit).trim_end().to_owned()
}

impl Map {
    fn bounds_json(&self, bounds: &Bounds, is_of_actions: bool) -> Json {
        if is_of_actions {
            return self
                .space
                .outputs
                .iter()
                .zip(&bounds.0)
                .map(|(output, side)| (&output.name, json!(side)))
                .collect();
        }
        let sides = self.space.inputs.iter().zip(&bounds.0);
        sides
            .map(|(input, &side)| {
                (&input.name, json!(input.ends(side).map(|end| to_json(&input.value(end)))))
            })
            .collect()
    }

    /// The constraints of a box, leaving out those that every input meets.
    pub fn describe(&self, bounds: &Bounds, is_of_actions: bool) -> String {
        let parts: Vec<_> = if is_of_actions {
            let sides =
                self.space.outputs.iter().zip(&bounds.0).filter(|(_, side)| !side[0].is_nan());
            sides
                .map(|(output, [low, high])| format!("{} in {low:.4}..{high:.4}", output.name))
                .collect()
        } else if let Some(scenes) = &self.space.scenes {
            Vec::from_iter(scenes.describe(&self.space.inputs, bounds))
        } else {
            self.constraints(bounds, &|_| String::new(), false)
        };
        if parts.is_empty() { "everywhere".to_owned() } else { parts.join(" and ") }
    }

    /// `prefix` gives what stands before the variants of an enum.
    fn constraints(
        &self,
        bounds: &Bounds,
        prefix: &dyn Fn(&[String]) -> String,
        is_whole: bool,
    ) -> Vec<String> {
        let sides = self.space.inputs.iter().zip(&bounds.0).filter_map(|(input, &side)| {
            let ([low, high], name) = (input.ends(side), &input.name);
            // Beyond a domain that the file does not declare, nothing was explored.
            let is_open = !is_whole || input.is_declared;
            Some(match &input.scalar.kind {
                _ if is_open && low == input.low && high == input.high => return None,
                Kind::Bool if low != high => return None,
                Kind::Bool => format!("{}{name}", if low == 0.0 { "not " } else { "" }),
                Kind::Enum(names) => {
                    let tests = names[low as usize..=high as usize]
                        .iter()
                        .map(|variant| format!("{name} == {}{variant}", prefix(names)));
                    format!("({})", tests.collect::<Vec<_>>().join(" or "))
                }
                _ if is_open && low == input.low => format!("{name} <= {}", literal(input, high)),
                _ if is_open && high == input.high => format!("{name} >= {}", literal(input, low)),
                _ => format!("{name} in {}..{}", literal(input, low), literal(input, high)),
            })
        });
        sides.collect()
    }

    /// The rule file `source`, and after it rules that block every action in a few boxes around
    /// the unpermissible regions. `others` are the files that it uses.
    pub fn rules(&self, source: &str, others: &[&str]) -> String {
        let prefix = |variants: &[String]| {
            let declarations = [source]
                .into_iter()
                .chain(others.iter().copied())
                .flat_map(|text| text.split("enum ").skip(1));
            let mut named = declarations.filter_map(|rest| {
                let (name, rest) = rest.split_once('{')?;
                let listed =
                    rest.split('}').next()?.lines().filter_map(|line| line.split("//").next());
                let listed = listed
                    .flat_map(|line| line.split([',', ' ', '\t']))
                    .filter(|word| !word.is_empty());
                listed.eq(variants).then(|| format!("{}.", name.trim()))
            });
            named.next().unwrap_or_default()
        };
        let program = &self.program;
        let items = program
            .checks
            .iter()
            .map(|check| &check.item)
            .chain(program.rules.iter().map(|rule| &rule.item));
        let taken: Vec<_> = items.map(|item| &item.name).collect();
        let mut names = (1..)
            .map(|number| format!("unsafe_region_{number}"))
            .filter(|name| !taken.contains(&name));
        let mut text = format!("{}\n", source.trim_end());
        let regions: Vec<_> =
            self.inputs.iter().filter(|region| region.class == Class::Unpermissible).collect();
        let mut covers = cover(regions.iter().map(|region| &region.bounds), self.slack());
        let scenes = self.space.scenes.as_ref().inspect(|scenes| scenes.join(&mut covers));
        for mut cover in covers {
            cover.simplify(&self.space, self.slack());
            let parts = || cover.parts.iter().map(|&at| regions[at]);
            let bounded = parts().filter(|it| it.error.is_some()).map(|it| it.bounds.volume());
            let bounded = bounded.fold(0.0, |sum, it| sum + it) / cover.bounds.volume();
            let constraints = match scenes {
                Some(scenes) => scenes.conditions(&self.space.inputs, &cover.bounds),
                None => self.constraints(&cover.bounds, &prefix, true),
            };
            let place =
                scenes.map(|_| self.describe(&cover.bounds, false).replace(char::is_control, " "));
            if let Some(place) = place.as_ref().filter(|_| constraints.is_empty()) {
                text +=
                    &format!("\n// No field tells of this region, so it has no rule: {place}.\n");
                continue;
            }
            let condition =
                if constraints.is_empty() { "true".to_owned() } else { constraints.join(" and ") };
            for (action, name) in
                program.schema.events.iter().filter(|event| event.is_action).zip(&mut names)
            {
                text += &format!(
                    "\n/// The controller was unpermissible here in round {} of `wai explore`.\n",
                    self.round
                );
                text.extend(place.iter().map(|place| format!("/// It failed with {place}.\n")));
                if bounded.is_nan() || bounded < 0.5 {
                    text += &format!(
                        "/// Most of this box has no statistical bound: it rests on {} sample(s).\n",
                        parts().map(|region| region.samples).sum::<usize>()
                    );
                }
                text += &format!("hard rule {name} on {}:\n  not ({condition})\n", action.name);
            }
        }
        text
    }

    fn event_json(&self, (id, record): &(EventId, Value)) -> (&str, Json) {
        let mut text = Vec::new();
        self.space.write_event(&mut text, *id, record);
        (&self.program.schema[*id].name, serde_json::from_slice(&text).unwrap_or_default())
    }

    /// Those that its answer was to.
    fn events(&self, sample: &Sample) -> Json {
        let frame = self.space.frames(&sample.point, 0, sample.is_bare).nth(sample.earlier.len());
        let events = frame.map(|it| it.sent.unwrap_or(it.judged)).unwrap_or_default();
        events.iter().map(|event| self.event_json(event)).collect()
    }

    /// Records that `wai run` replays. What only the controller got is named `sent.EVENT`.
    pub fn trace(&self, example: &Counterexample) -> Vec<Json> {
        let mut trace = Vec::new();
        for (step, sample) in (0..).zip(&example.run) {
            let answers = sample.earlier.iter().chain([&sample.answer]);
            for (answer, frame) in
                answers.zip(self.space.frames(&sample.point, step * self.period, sample.is_bare))
            {
                let sent = frame.sent.iter().flatten().map(|event| ("sent.", event));
                let events = frame.judged.iter().map(|event| ("", event)).chain(sent);
                let events = events.map(|(prefix, event)| {
                    let (name, mut record) = self.event_json(event);
                    record["event"] = format!("{prefix}{name}").into();
                    record
                });
                let actions = records(&self.program, parse_value(answer).unwrap_or_default());
                for mut record in events.chain(actions.unwrap_or_default()) {
                    record["time"] = (frame.time as f64 / 1e9).into();
                    trace.push(record);
                }
            }
        }
        trace
    }

    pub fn violated(&self, example: &Counterexample) -> Vec<&str> {
        self.failed(example, true)
    }

    pub fn unknown(&self, example: &Counterexample) -> Vec<&str> {
        self.failed(example, false)
    }

    fn failed(&self, example: &Counterexample, is_violated: bool) -> Vec<&str> {
        let Sample { failed, violated, .. } = example.last();
        let checks = failed.iter().filter(|id| violated.contains(id) == is_violated);
        checks.map(|&id| self.program[id].item.name.as_str()).collect()
    }

    /// What its last answer does, and how a recording was varied.
    pub fn headline(&self, example: &Counterexample) -> String {
        match self.space.causes(example) {
            Some(words) => format!("{}: {words}", self.deed(example)),
            None => self.deed(example),
        }
    }

    fn deed(&self, example: &Counterexample) -> String {
        match (&*self.violated(example).join(", "), &*self.unknown(example).join(", ")) {
            _ if example.is_target => "gives the target".to_owned(),
            ("", "") => {
                "has a field that is missing, NaN, infinite or outside its domain".to_owned()
            }
            (violated, "") => format!("breaks {violated}"),
            ("", unknown) => format!("leaves {unknown} unknown"),
            (violated, unknown) => format!("breaks {violated} and leaves {unknown} unknown"),
        }
    }

    /// Each step as its stimulus and its answer.
    pub fn tell(&self, example: &Counterexample) -> Vec<String> {
        let steps = example.run.iter().map(|sample| {
            let absent = if sample.is_bare { self.space.obstacle_axes() } else { Vec::new() };
            let inputs = self.space.inputs.iter().zip(&sample.point).enumerate();
            let values = inputs.filter(|it| !absent.contains(&it.0)).map(|(_, (input, &unit))| {
                let value = to_json(&input.value(input.number(unit, DIGITS)));
                format!("{} = {value} {}", input.name, input.scalar.unit)
            });
            let stimulus =
                values.map(|value| value.trim_end().to_owned()).collect::<Vec<_>>().join(", ");
            if sample.is_fault {
                stimulus
            } else {
                format!("{stimulus} -> {}", shown_answer(sample))
            }
        });
        steps.collect()
    }

    fn region_json(&self, region: &Region, is_of_actions: bool) -> Json {
        let mut line = json!({
            "kind": "region", "space": space_name(is_of_actions), "class": region.class.name(),
            "bounds": self.bounds_json(&region.bounds, is_of_actions), "samples": region.samples,
        });
        if !is_of_actions {
            (line["share"], line["error"], line["pure"]) =
                (region.bounds.volume().into(), region.error.into(), region.is_pure.into());
        }
        if self.space.is_recorded() && !is_of_actions {
            line["words"] = self.describe(&region.bounds, false).into();
        }
        line
    }

    /// Adds the parameters that a recording was varied by.
    fn with_variation(&self, example: &Counterexample, mut line: Json) -> Json {
        if self.space.is_recorded() {
            let names = self.space.inputs.iter().map(|input| &input.name);
            let Sample { point, is_bare, .. } = example.last();
            line["variation"] = names.zip(self.space.numbers(point, *is_bare)).collect();
            line["words"] = self.space.causes(example).as_deref().unwrap_or("everywhere").into();
        }
        line
    }

    /// What `--format json` prints.
    pub fn lines(&self) -> Vec<Json> {
        let mut lines: Vec<_> =
            self.inputs.iter().map(|region| self.region_json(region, false)).collect();
        lines.extend(self.actions.iter().map(|region| self.region_json(region, true)));
        lines.extend(self.examples.iter().map(|example| self.with_variation(example, json!({
            "kind": match example.class() {
                _ if example.is_target => "target",
                Class::Unpermissible => "counterexample",
                _ => "inefficiency",
            },
            "class": example.class().name(), "events": self.events(example.last()), "answer": answer(example.last()),
            "violated": self.violated(example), "unknown": self.unknown(example),
            "steps": example.steps(), "replays": example.replays, "confirmed": example.confirmed,
            "encloses": example.point().map(|_| self.bounds_json(&example.hull, false)), "trace": self.trace(example),
        }))));
        lines.extend(self.faults.iter().map(|(fault, example)| self.with_variation(example, json!({
            "kind": "fault", "fault": fault.kind.name(), "message": fault.message,
            "events": self.events(example.last()), "steps": example.steps(), "trace": self.trace(example),
        }))));
        lines.extend(self.changes.iter().map(|change| json!({
            "kind": "change", "change": change.name, "space": space_name(change.is_of_actions),
            "bounds": self.bounds_json(&change.bounds, change.is_of_actions), "replayed": change.replayed,
        })));
        lines.extend(
            self.never_checked.iter().map(|name| json!({"kind": "never_checked", "check": name})),
        );
        lines.push(self.summary());
        lines
    }

    fn summary(&self) -> Json {
        let shares =
            Class::ALL.map(|class| (class.name(), self.share(|region| region.class == class)));
        json!({
            "kind": "summary", "round": self.round, "calls": self.calls, "faults": self.fault_count,
            "epsilon": self.epsilon, "confidence": 1.0 - RISK, "shares": Json::from_iter(shares),
            "pure": self.share(|region| region.is_pure),
            "ending": self.ending.name(), "redrawn": self.redrawn,
        })
    }
}

fn answer(sample: &Sample) -> Json {
    parse_value(&sample.answer).unwrap_or_default()
}

/// On one line, and as it was written if it has a word such as `NaN`.
fn shown_answer(sample: &Sample) -> String {
    match serde_json::from_slice::<Json>(&sample.answer) {
        Ok(answer) => answer.to_string(),
        Err(_) => String::from_utf8_lossy(&sample.answer).trim().to_owned(),
    }
}
