//! The text of a draft.

use std::collections::{BTreeMap, BTreeSet};

use wai::trace::Contents;

use crate::declare::Types;
use crate::envelope::{RATE_OF_CHANGE, Rule};
use crate::library::Library;
use crate::measure::{FINITE, Measurements};
use crate::plan::Plan;
use crate::round::{approximately, duration};
use crate::source::Source;
use crate::timing;
use crate::topic::Form;
use crate::words::{comment, listed, shown, wrapped};

const GATING: &str = "To gate a robot, point its controller at a new topic. Then give each action \
    that as its `from`, and the motors' topic as its `to`.";

/// Where a draft gives way to its recordings.
#[derive(Default)]
pub struct Concessions {
    /// Why a command is declared as an event, by its place among the inputs.
    pub doubts: BTreeMap<usize, String>,
    /// The names of the rules that the recordings do not always meet.
    pub softened: BTreeSet<String>,
    /// Whether an action's `stale` covers all its gaps, and not just those after it moved.
    pub is_patient: bool,
}

pub struct Page<'a> {
    pub plan: &'a Plan,
    pub measured: &'a Measurements,
    pub concessions: &'a Concessions,
    pub rules: &'a [Rule],
}

/// The comment that says what a draft is.
pub fn opening(read: &[(&Source, Contents)], margin: f64) -> String {
    let names = Vec::from_iter(read.iter().map(|(source, _)| {
        source.name.file_name().unwrap_or(source.name.as_os_str()).to_string_lossy().into_owned()
    }));
    let spans = read.iter().filter_map(|(_, contents)| {
        let heard = || contents.topics.iter().map(|it| it.arrivals).filter(|it| it.count > 0);
        Some(heard().map(|it| it.last).max()?.saturating_sub(heard().map(|it| it.first).min()?))
    });
    let (names, time) = (listed(&names, 3), duration(spans.fold(0, i64::saturating_add)));
    let margin = approximately(margin * 100.0, 3);
    let what = format!(
        "It says what the robot did, not what is safe. Each limit is what was seen, widened by \
         {margin} % or more and rounded. Read each rule, and put in the limits that your robot must keep. \
         Replay with `--warmup 2s`, since commands may come before the sensors do."
    );
    comment("//", &format!("A draft by `wai init`, from {time} of {names}."))
        + "//\n"
        + &comment("//", &what)
}

/// A sentence for each reason for which topics are not declared.
pub fn left_out(plan: &Plan) -> Vec<String> {
    let each = |(why, names): (&String, &Vec<String>)| {
        format!("Not declared ({why}): {}.", listed(names, 12))
    };
    plan.left_out.iter().map(each).collect()
}

impl Page<'_> {
    /// Each declaration is followed by its rules.
    pub fn text(&self, opening: &str, library: &mut Library) -> String {
        let (mut types, mut names) = (Types::new(library), self.plan.names.clone());
        let mut body = String::new();
        for index in 0..self.plan.inputs.len() {
            body += &self.declaration(index, &mut types);
            for rule in self.rules.iter().filter(|rule| rule.input == index) {
                body += &self.rule(rule, &names.value(&rule.title));
            }
        }
        let is_used =
            |call: &str| self.rules.iter().any(|rule| rule.body.contains(&format!("{call}(")));
        let lidar = ["clearance", "sees"].into_iter().filter(|name| is_used(name));
        types.uses.extend(lidar.map(|name| format!("std.lidar.{name}")));
        let helpers = [("finite", FINITE), ("rate_of_change", RATE_OF_CHANGE)];
        let helpers = helpers.iter().filter(|it| is_used(it.0)).map(|it| format!("{}\n\n", it.1));
        let has_actions = (0..self.plan.inputs.len()).any(|index| self.fallback(index).is_some());
        let gating =
            if has_actions { format!("//\n{}", comment("//", GATING)) } else { String::new() };
        let closing = String::from_iter(left_out(self.plan).iter().map(|it| comment("//", it)));
        format!(
            "{opening}{gating}\n{}{}{body}{closing}",
            types.finish(),
            String::from_iter(helpers)
        )
    }

    /// `None` for an event.
    fn fallback(&self, index: usize) -> Option<&str> {
        let fallback = self.plan.inputs[index].command.as_deref();
        fallback.filter(|_| !self.concessions.doubts.contains_key(&index))
    }

    fn declaration(&self, index: usize, types: &mut Types) -> String {
        let (input, ends) = (&self.plan.inputs[index], &self.measured.ends);
        let reads = self.rules.iter().flat_map(|rule| &rule.reads).filter(|read| read.0 == index);
        let (declared, unread) =
            types.declaration(input, &Vec::from_iter(reads.map(|it| it.1.as_str())));
        let motion = Some(self.measured.inputs[index].longest_motion)
            .filter(|_| !self.concessions.is_patient);
        let stale = match self.fallback(index) {
            Some(_) => timing::of_action(&input.topic, ends, motion),
            None => timing::of_event(&input.topic, ends),
        };
        let mut about = vec![stale.evidence.clone()];
        let doubt = self.concessions.doubts.get(&index).map(String::as_str);
        if let Some(doubt) =
            doubt.or(input.is_other_command().then_some("only you know what stops them"))
        {
            about.push(format!("These look like commands, but {doubt}."));
            about.push("To gate them, make this an `action` with a `fallback`.".into());
        }
        if input.topic.form == Form::Opaque {
            let name = shown(&input.topic.type_name);
            about.push(format!(
                "The recording does not define {name}: source its workspace, and draft again."
            ));
        }
        about.extend((unread > 0).then(|| format!("`wai inspect` shows {unread} more fields.")));
        if !input.dropped.is_empty() {
            let names = listed(&input.dropped, 4);
            about.push(format!("No field can have the name or the values of {names}."));
        }
        let about = comment("///", &about.join(" "));
        match self.fallback(index) {
            Some(fallback) => {
                format!("{about}action {declared} {} fallback {fallback}\n\n", stale.clause())
            }
            None => format!("{about}event {declared} {}\n\n", stale.clause()),
        }
    }

    fn rule(&self, rule: &Rule, name: &str) -> String {
        let gates = self.fallback(rule.input).is_some();
        let mut arrivals =
            rule.reads.iter().flat_map(|read| &self.plan.inputs[read.0].topic.arrivals);
        let excuse = if rule.must_not_block && gates {
            Some("a blocked command would make the next step greater")
        } else if arrivals.any(|it| it.count == 0) {
            Some("not every recording has what it reads")
        } else {
            let is_softened = self.concessions.softened.contains(name);
            is_softened.then_some("the recordings do not always meet it: replay them to see where")
        };
        let (head, evidence) = match excuse {
            Some(why) => (
                format!("soft rule {name}:"),
                format!("{} It is soft, since {why}.", rule.evidence),
            ),
            None if gates => (format!("hard rule {name}:"), rule.evidence.clone()),
            None => (format!("hard rule {name} reports:"), rule.evidence.clone()),
        };
        comment("///", &evidence) + &wrapped(&head, &rule.body) + "\n"
    }
}
