//! Putting a draft together, and holding it to its own recordings.

use std::collections::{BTreeMap, BTreeSet};

use wai::schema::NANOS_PER_SECOND;
use wai::trace::{Contents, Note, Options, TraceError};
use wai::{CheckId, Detail, Finding, Lasting, Monitor, Policy, Recording, Status, Summary};

use crate::declare::Types;
use crate::envelope::{Evidence, RATE_OF_CHANGE, Rule, clearance};
use crate::library::Library;
use crate::measure::{FINITE, Measurements, measure};
use crate::plan::Plan;
use crate::round::{approximately, duration};
use crate::source::Source;
use crate::topic::{Form, choose, merge};
use crate::words::{comment, listed, shown, wrapped};
use crate::{Error, timing};

/// A draft has no finding on its recordings from this long after their first stamps.
pub const WARMUP: i64 = 2 * NANOS_PER_SECOND;
/// About how many rules the events share, so that the draft can be read.
const EVENT_RULES: usize = 24;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The share by which limits lie beyond what was seen.
    pub margin: f64,
    /// The topics to declare. With none, the draft chooses.
    pub topics: Vec<String>,
    pub options: Options,
}

#[derive(Clone, Debug)]
pub struct Draft {
    /// A formatted rule file.
    pub text: String,
    pub notes: Vec<Note>,
    /// Of the recordings that were read only up to a cut, or not at all.
    pub flaws: Vec<TraceError>,
}

/// Learns a rule file from recordings. It fails if none of them can be read.
pub fn draft(sources: &[Source], settings: &Settings) -> Result<Draft, Error> {
    let (mut read, mut flaws) = (Vec::<(&Source, Contents)>::new(), Vec::new());
    for source in sources {
        match source.contents(&settings.options) {
            Ok(contents) => {
                flaws.extend(contents.cut.clone());
                read.push((source, contents));
            }
            Err(error) => flaws.push(error),
        }
    }
    let topics = merge(&Vec::from_iter(read.iter().map(|it| &it.1)));
    if topics.iter().all(|topic| topic.count() == 0) {
        let empty = || Error::refused("there is no message to learn from", None);
        return Err(flaws.into_iter().next().map_or_else(empty, Error::from));
    }
    if topics.len() > 1 && topics[0].listed.name.is_empty() {
        let has_unnamed = |it: &&(_, Contents)| it.1.topics.iter().any(|it| it.name.is_empty());
        let name = read.iter().find(has_unnamed).map(|it| it.0.name.display().to_string());
        let cause = format!(
            "{} has records that name no event, beside others that do",
            name.unwrap_or_default()
        );
        return Err(Error::refused(
            cause,
            Some("give each an `event`, or draft from them apart".into()),
        ));
    }
    let sources = Vec::from_iter(read.iter().map(|it| it.0));
    let unnamed = sources[0].stem();
    let chosen = settings.topics.iter().map(|name| choose(&topics, name, &unnamed));
    let mut chosen = chosen.collect::<Result<Vec<_>, _>>()?;
    chosen.sort_by_key(|topic| &topic.listed.name);
    chosen.dedup_by_key(|topic| &topic.listed.name);
    let mut library = Library::default();
    let plan = Plan::new(&topics, &chosen, &unnamed, &mut library);
    if plan.inputs.is_empty() {
        return Err(Error::refused(
            "there is no topic to declare",
            Some(left_out(&plan).join(" ")),
        ));
    }
    let mut measured = measure(&plan, &sources, &settings.options, &mut library)?;
    let mut notes = Vec::from_iter(read.iter().flat_map(|it| it.1.notes.clone()));
    notes.append(&mut measured.notes);
    let opening = opening(&read, settings.margin);
    let (doubts, softened) = Default::default();
    let mut writer =
        Writer { plan, measured, settings, library, doubts, softened, is_patient: false };
    writer.doubt_flawed_commands();
    Ok(Draft { text: writer.settle(&opening, &sources)?, notes, flaws })
}

fn opening(read: &[(&Source, Contents)], margin: f64) -> String {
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
         {margin} % or more and rounded. Read each rule, and put in the limits that your robot must keep."
    );
    comment("//", &format!("A draft by `wai init`, from {time} of {names}."))
        + "//\n"
        + &comment("//", &what)
}

fn left_out(plan: &Plan) -> Vec<String> {
    let each = |(why, names): (&String, &Vec<String>)| {
        format!("Not declared ({why}): {}.", listed(names, 12))
    };
    plan.left_out.iter().take(8).map(each).collect()
}

struct Writer<'s> {
    plan: Plan,
    measured: Measurements,
    settings: &'s Settings,
    library: Library,
    /// Why a command is declared as an event, by its place among the inputs.
    doubts: BTreeMap<usize, String>,
    /// The names of the rules that the recordings do not always meet.
    softened: BTreeSet<String>,
    /// Whether an action's `stale` covers all its gaps, and not just those after it moved.
    is_patient: bool,
}

impl Writer<'_> {
    /// A gate blocks a command that is not finite, whatever the rules say.
    fn doubt_flawed_commands(&mut self) {
        for (index, measured) in self.measured.inputs.iter().enumerate() {
            let flawed = measured.series.iter().map(|series| series.flawed).max().unwrap_or(0);
            if flawed > 0 && self.plan.inputs[index].command.is_some() {
                let doubt =
                    format!("a gate would block {flawed} of them, which are unknown or infinite");
                self.doubts.insert(index, doubt);
            }
        }
    }

    /// Writes the draft, and gives way until its recordings have no finding. Each round gives up
    /// something, and most drafts need none.
    fn settle(&mut self, opening: &str, sources: &[&Source]) -> Result<String, Error> {
        let failed = |error: &dyn ToString| Error::refused(error.to_string(), None);
        loop {
            let text = self.write(opening);
            let text = wai::format(&text).map_err(|error| failed(&error.message))?;
            let program = wai::compile(&text).map_err(|error| failed(&error))?;
            let monitor =
                Monitor::compile(program.clone(), Detail::Causes).map_err(|it| failed(&it))?;
            let policy = Policy { warmup: WARMUP, ..Policy::default() };
            let (mut broken, mut kinds, mut flaw) = (BTreeSet::new(), Vec::new(), None);
            for source in sources {
                let replayed =
                    Recording::replay(&monitor, source.path(), &self.settings.options, policy);
                let Recording { summary, flaw: own, .. } = replayed.map_err(|it| failed(&it))?;
                flaw = flaw.or(own.filter(|it| !it.is_cut_short).map(|it| source.blame(it)));
                kinds.extend(summary.findings.iter().map(|it| it.0));
                let checks = (0..).map(CheckId).zip(&program.checks);
                let checks = checks
                    .filter(|(id, _)| !summary.findings.is_empty() && is_broken(&summary, *id));
                broken.extend(checks.map(|(_, check)| check.item.name.to_string()));
            }
            let commands = self.plan.inputs.iter().enumerate().filter(|it| it.1.command.is_some());
            let actions =
                Vec::from_iter(commands.map(|it| it.0).filter(|it| !self.doubts.contains_key(it)));
            match flaw {
                None if kinds.is_empty() => return Ok(text),
                None if !broken.is_subset(&self.softened) => self.softened.append(&mut broken),
                None if kinds.contains(&Finding::Revoked) && !self.is_patient => {
                    self.is_patient = true
                }
                _ if !actions.is_empty() => {
                    let doubt = "a gate would not pass them all as they were recorded";
                    self.doubts.extend(actions.into_iter().map(|index| (index, doubt.into())));
                }
                Some(flaw) => return Err(flaw.into()),
                None => return Err(failed(&"no draft was found that the recordings meet")),
            }
        }
    }

    fn rules(&self) -> Vec<Rule> {
        let (Plan { inputs, approaches, .. }, margin) = (&self.plan, self.settings.margin);
        let gather = |quota, is_thorough| {
            let all = inputs.iter().zip(&self.measured.inputs).enumerate();
            let all =
                all.map(|(index, (input, measured))| Evidence { index, input, measured, margin });
            Vec::from_iter(all.map(|evidence| evidence.rules(quota, is_thorough)))
        };
        let telling = gather(1, false).iter().filter(|rules| !rules.is_empty()).count();
        let quota = (EVENT_RULES / telling.max(1)).clamp(1, 9);
        let mut rules = gather(if telling == 0 { 2 } else { quota }, telling == 0).concat();
        let nearest = approaches.iter().zip(&self.measured.approaches);
        rules.extend(
            nearest.filter_map(|(&approach, &seen)| clearance(inputs, approach, seen, margin)),
        );
        rules
    }

    fn write(&mut self, opening: &str) -> String {
        let rules = self.rules();
        let (mut types, mut names) = (Types::new(&mut self.library), self.plan.names.clone());
        let (mut body, mut has_actions) = (String::new(), false);
        for (index, input) in self.plan.inputs.iter().enumerate() {
            let (topic, ends) = (&input.topic, &self.measured.ends);
            let reads = rules.iter().flat_map(|rule| &rule.reads).filter(|read| read.0 == index);
            let (declared, unread) =
                types.declaration(input, &Vec::from_iter(reads.map(|it| it.1.as_str())));
            let fallback = input.command.as_ref().filter(|_| !self.doubts.contains_key(&index));
            let motion = (!self.is_patient).then_some(self.measured.inputs[index].longest_motion);
            let stale = match fallback {
                Some(_) => timing::of_action(topic, ends, motion),
                None => timing::of_event(topic, ends),
            };
            let mut about = vec![stale.evidence.clone()];
            about.extend(self.doubts.get(&index).map(|doubt| format!("These are commands, but {doubt}. To gate them, make this an `action` with a `fallback`.")));
            if topic.form == Form::Opaque {
                about.push(format!(
                    "The recording does not define {}: source its workspace, and draft again.",
                    shown(&topic.type_name)
                ));
            }
            about
                .extend((unread > 0).then(|| format!("`wai inspect` shows {unread} more fields.")));
            if !input.dropped.is_empty() {
                about.push(format!(
                    "No field can have the name or the values of {}.",
                    listed(&input.dropped, 4)
                ));
            }
            body += &comment("///", &about.join(" "));
            body += &match fallback {
                Some(fallback) => {
                    format!("action {declared} {} fallback {fallback}\n\n", stale.clause())
                }
                None => format!("event {declared} {}\n\n", stale.clause()),
            };
            has_actions |= fallback.is_some();
            for rule in rules.iter().filter(|rule| rule.input == index) {
                let name = names.value(&rule.title);
                let is_in_all = rule.reads.iter().all(|read| {
                    self.plan.inputs[read.0].topic.arrivals.iter().all(|it| it.count > 0)
                });
                let excuse = match () {
                    _ if rule.must_not_block && fallback.is_some() => {
                        " It is soft, since a blocked command would make the next step greater."
                    }
                    _ if !is_in_all => " It is soft, since not every recording has what it reads.",
                    _ if self.softened.contains(&name) => {
                        " It is soft, since the recordings do not always meet it: replay them to see where."
                    }
                    _ => "",
                };
                let head = match fallback {
                    _ if !excuse.is_empty() => format!("soft rule {name}:"),
                    Some(_) => format!("hard rule {name}:"),
                    None => format!("hard rule {name} reports:"),
                };
                body += &(comment("///", &(rule.evidence.clone() + excuse))
                    + &wrapped(&head, &rule.body)
                    + "\n");
            }
        }
        let is_used = |call: &str| rules.iter().any(|rule| rule.body.contains(&format!("{call}(")));
        types.uses.extend(
            ["clearance", "sees"]
                .into_iter()
                .filter(|it| is_used(it))
                .map(|it| format!("std.lidar.{it}")),
        );
        let helpers = [("finite", FINITE), ("rate_of_change", RATE_OF_CHANGE)];
        let helpers = String::from_iter(
            helpers.iter().filter(|it| is_used(it.0)).map(|it| format!("{}\n\n", it.1)),
        );
        let gating = "To gate a robot, point its controller at a new topic. Then give each action \
            that as its `from`, and the motors' topic as its `to`.";
        let gating =
            if has_actions { format!("//\n{}", comment("//", gating)) } else { String::new() };
        let closing = String::from_iter(left_out(&self.plan).iter().map(|it| comment("//", it)));
        format!("{opening}{gating}\n{}{helpers}{body}{closing}", types.finish())
    }
}

/// Whether a check failed after the warm-up, or was still failing at its end.
fn is_broken(summary: &Summary, check: CheckId) -> bool {
    let [all, early] = [&summary.counts, &summary.warmup].map(|counts| {
        let counts = counts.checks.get(check.0 as usize).copied().unwrap_or_default();
        counts.status(Status::Violated) + counts.status(Status::Unknown) + counts.revoked
    });
    let lasts =
        |(lasting, _): &(Lasting, i64)| matches!(lasting, Lasting::Check(it, _) if *it == check);
    let was_never_judged = summary.counts.checks[check.0 as usize].status(Status::NeverChecked) > 0;
    all > early || was_never_judged || summary.lasting.iter().any(lasts)
}
