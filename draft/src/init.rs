//! Putting a draft together, and holding it to its own recordings.

use std::collections::BTreeSet;

use wai::schema::NANOS_PER_SECOND;
use wai::trace::{Contents, Note, Options, TraceError};
use wai::{CheckId, Detail, Finding, Lasting, Monitor, Policy, Recording, Status, Summary};

use crate::Error;
use crate::envelope::{Evidence, Rule, clearance};
use crate::inspect::joint_names;
use crate::library::Library;
use crate::measure::{Measurements, measure};
use crate::page::{Concessions, Page, left_out, opening};
use crate::plan::Plan;
use crate::source::Source;
use crate::topic::{choose, merge};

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
    let mut plan = Plan::new(&topics, &chosen, &unnamed, &mut library);
    if plan.inputs.is_empty() {
        return Err(Error::refused(
            "there is no topic to declare",
            Some(left_out(&plan).join(" ")),
        ));
    }
    for input in plan.inputs.iter_mut().filter(|input| input.topic.is_any("JointState")) {
        let first = sources.iter().zip(&input.topic.arrivals).find(|it| it.1.count > 0);
        let joints =
            first.and_then(|(source, _)| joint_names(source, &input.topic, &settings.options));
        input.split_joints(&joints.unwrap_or_default());
    }
    let mut measured = measure(&plan, &sources, &settings.options, &mut library)?;
    let mut notes = Vec::from_iter(read.iter().flat_map(|it| it.1.notes.clone()));
    notes.append(&mut measured.notes);
    let opening = opening(&read, settings.margin);
    let concessions = Concessions::default();
    let mut drafter = Drafter { plan, measured, settings, library, concessions };
    drafter.doubt_flawed_commands();
    Ok(Draft { text: drafter.settle(&opening, &sources)?, notes, flaws })
}

struct Drafter<'s> {
    plan: Plan,
    measured: Measurements,
    settings: &'s Settings,
    library: Library,
    concessions: Concessions,
}

impl Drafter<'_> {
    /// A gate blocks a command that is not finite, whatever the rules say.
    fn doubt_flawed_commands(&mut self) {
        for (index, measured) in self.measured.inputs.iter().enumerate() {
            let flawed = measured.series.iter().map(|series| series.flawed).max().unwrap_or(0);
            if flawed > 0 && self.plan.inputs[index].command.is_some() {
                let doubt =
                    format!("a gate would block {flawed} of them, which are unknown or infinite");
                self.concessions.doubts.insert(index, doubt);
            }
        }
    }

    /// Writes the draft, and gives way until its recordings have no finding. Each round gives up
    /// something, and most drafts need none.
    fn settle(&mut self, opening: &str, sources: &[&Source]) -> Result<String, Error> {
        let failed = |error: &dyn ToString| Error::refused(error.to_string(), None);
        loop {
            let (plan, measured, concessions) = (&self.plan, &self.measured, &self.concessions);
            let text = Page { plan, measured, concessions, rules: &self.rules() }
                .text(opening, &mut self.library);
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
            let actions = Vec::from_iter(
                commands.map(|it| it.0).filter(|it| !self.concessions.doubts.contains_key(it)),
            );
            match flaw {
                None if kinds.is_empty() => return Ok(text),
                None if !broken.is_subset(&self.concessions.softened) => {
                    self.concessions.softened.append(&mut broken)
                }
                None if kinds.contains(&Finding::Revoked) && !self.concessions.is_patient => {
                    self.concessions.is_patient = true
                }
                _ if !actions.is_empty() => {
                    let doubt = "a gate would not pass them all as they were recorded";
                    self.concessions
                        .doubts
                        .extend(actions.into_iter().map(|index| (index, doubt.into())));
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
        let quota = (EVENT_RULES / telling.max(1)).clamp(1, 12);
        let mut rules = gather(if telling == 0 { 2 } else { quota }, telling == 0).concat();
        let nearest = approaches.iter().zip(&self.measured.approaches);
        rules.extend(
            nearest.filter_map(|(&approach, &seen)| clearance(inputs, approach, seen, margin)),
        );
        rules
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
