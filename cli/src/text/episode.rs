//! Telling what happened, one episode at a time.

use std::collections::HashSet;

use wai::program::{Item, Reduction, Severity};
use wai::schema::NANOS_PER_SECOND;
use wai::{
    Absence, Cause, Decision, Episode, Fields, Happened, Lack, Loaded, Named, Outcome, Position,
    Program, Seconds, Status, Topic, Witness, show,
};

use super::{Sources, counted, printable};
use crate::output::Output;

const NO_VALUE: &str = "rewriting leaves a field no value: `set`s or `limit`s disagree, a factor is \
    negative, or the result is outside its domain";

/// The label of a line of source.
const QUOTE: &str = "|";

/// Labels, which may be empty, and their texts.
type Details = Vec<(&'static str, String)>;

#[derive(Clone, Copy)]
pub enum Tone {
    Bad,
    Doubtful,
    Plain,
}

/// An episode in words.
pub struct Story {
    pub title: String,
    pub tone: Tone,
    /// What follows the title, with its space.
    pub when: String,
    pub details: Details,
}

pub struct Narrator<'p> {
    program: &'p Program,
    sources: Sources<'p>,
    /// The items whose source has been shown.
    quoted: HashSet<&'p str>,
    /// The trace's first stamp.
    pub start: i64,
}

impl<'p> Narrator<'p> {
    pub fn new(loaded: &'p Loaded) -> Narrator<'p> {
        let sources = Sources::new(&loaded.files);
        Narrator { program: &loaded.program, sources, quoted: HashSet::new(), start: 0 }
    }

    pub fn tell(&mut self, out: &mut Output, episode: &Episode<'p>) {
        let (Story { title, tone, when, details }, palette) = (self.story(episode), out.palette);
        let title = match tone {
            Tone::Bad => palette.bad(&title),
            Tone::Doubtful => palette.doubtful(&title),
            Tone::Plain => palette.strong(&title),
        };
        out.line(title + &when);
        for (label, text) in details {
            let (label, text) = match label {
                QUOTE => ("", format!("{} {text}", palette.faint(QUOTE))),
                _ => (label, text),
            };
            out.line(format!("  {} {text}", palette.faint(&format!("{label:9}"))));
        }
        out.line("");
    }

    pub fn story(&mut self, episode: &Episode<'p>) -> Story {
        let mut story = self.headline(episode);
        if !episode.is_sequel {
            let out = &mut story.details;
            for key in &episode.first.keys {
                detail(out, "for", &show::key(key));
            }
            if let Some((time, step)) = episode.first.opened {
                detail(out, "opened", &self.moment(time, step));
            }
            let is_alone = matches!(episode.topic, Topic::Check(..));
            for witness in &episode.witnesses {
                self.witness(out, witness, is_alone);
                let is_its = |at: &&Position| self.program[at.check].item.name == witness.item.name;
                episode.first.positions.iter().filter(is_its).for_each(|at| position(out, at));
            }
            self.consequences(out, episode);
        }
        story
    }

    /// For an item whose source is shown elsewhere.
    pub fn never_quote(&mut self, item: &'p Item) {
        self.quoted.insert(&item.name);
    }

    /// The stamp that times are best counted from: the first, if stamps are long.
    pub fn origin(&self) -> i64 {
        const LONG_STAMP: u64 = 1000 * NANOS_PER_SECOND as u64;
        if self.start.unsigned_abs() >= LONG_STAMP { self.start } else { 0 }
    }

    pub fn rest(&self, topic: Topic, count: u64) -> String {
        format!("{} {}", show::topic(self.program, topic), counted(count, "more time"))
    }

    /// Says how many verdicts of each topic were not shown.
    pub fn tell_rest(&self, out: &mut Output, rest: impl Iterator<Item = (Topic, u64)>) {
        let mut rest = rest.peekable();
        if rest.peek().is_some() {
            out.line("not shown without --all:");
            for (topic, count) in rest {
                out.line(format!("  {}", self.rest(topic, count)));
            }
            out.line("");
        }
    }

    fn headline(&self, episode: &Episode<'_>) -> Story {
        let first = &episode.first;
        let title = match &first.what {
            Happened::VarUnknown(_) | Happened::Capacity(_) => {
                show::happened(self.program, &first.what)
            }
            _ => show::topic(self.program, episode.topic),
        };
        let tone = match episode.topic {
            Topic::Check(_, Status::Pending) => Tone::Doubtful,
            Topic::Check(check, _)
                if matches!(self.program[check].severity, Severity::Soft { .. }) =>
            {
                Tone::Doubtful
            }
            Topic::Modified(_) | Topic::Tightened(_) => Tone::Doubtful,
            Topic::Emitted(_) | Topic::Row(_) | Topic::Resume => Tone::Plain,
            _ => Tone::Bad,
        };
        let from = self.moment(first.time, first.step);
        let to = self.moment(episode.last_time, episode.last_step);
        let so_far = if episode.is_open { " so far" } else { "" };
        let when = match (episode.topic, episode.count) {
            (Topic::Check(_, Status::NeverChecked), _) => String::new(),
            (Topic::Check(_, Status::Pending), 1) => " at the end".to_owned(),
            (Topic::Check(_, Status::Pending), count) => {
                format!(" {count} times at the end")
            }
            (_, 1) => format!(" at {from}"),
            (_, count) => format!(" {count} times{so_far}, from {from} to {to}"),
        };
        Story { title, tone, when, details: Vec::new() }
    }

    /// `1.5 s (step 7)`, with the time into the trace as well where stamps are long.
    fn moment(&self, time: i64, step: Option<u64>) -> String {
        let elapsed = (time - self.start) as f64 / NANOS_PER_SECOND as f64;
        let elapsed = (self.origin() != 0).then(|| format!("+{elapsed:.3} s"));
        let notes: Vec<_> =
            elapsed.into_iter().chain(step.map(|step| format!("step {step}"))).collect();
        match notes.as_slice() {
            [] => format!("{} s", Seconds(time)),
            _ => format!("{} s ({})", Seconds(time), notes.join(", ")),
        }
    }

    fn witness(&mut self, out: &mut Details, witness: &Witness<'p>, is_alone: bool) {
        let Witness { item, status, values, absent } = witness;
        let place = self.sources.place(&item.location);
        match status {
            _ if is_alone => detail(out, "rule", &place),
            Some(status) => {
                detail(out, "rule", &format!("{} {}, {place}", item.name, status.name()))
            }
            None => detail(out, "rule", &format!("{}, {place}", item.name)),
        }
        self.quote(out, item);
        for (index, (watch, value)) in values.iter().enumerate() {
            let label = watch.label.split_whitespace().collect::<Vec<_>>().join(" ");
            let text = format!("{} = {}", printable(&label), show::quantity(value, &watch.scalar));
            detail(out, if index == 0 { "values" } else { "" }, &text);
        }
        for (event, absence) in absent {
            let name = &self.program.schema[*event].name;
            let text = match *absence {
                Absence::NeverCame => format!("no {name} has come"),
                Absence::Stale { age, bound } => {
                    let (age, bound) = (Seconds(age), Seconds(bound));
                    format!("{name} goes stale after {bound} s, and the last came {age} s earlier")
                }
                Absence::MaybeForKey { bound } => format!(
                    "{name} may be silent for this key, which goes stale by itself after {} s",
                    Seconds(bound)
                ),
            };
            detail(out, "because", &text);
        }
        for (length, _) in values.iter().filter(|_| *status != Some(Status::Violated)) {
            if let Some(reduction) = length.empty_reduction(&self.program.exprs) {
                empty_array(out, &length.label, reduction);
            } else if length.is_of_blind_scan(&self.program.exprs) {
                blind_scan(out, &length.label);
            }
        }
    }

    fn quote(&mut self, out: &mut Details, item: &'p Item) {
        if self.quoted.insert(&item.name) {
            let lines = Sources::doc(item).chain(self.sources.lines(&item.location));
            out.extend(lines.map(|line| (QUOTE, line)));
        }
    }

    fn consequences(&self, out: &mut Details, episode: &Episode<'_>) {
        match &episode.first.what {
            Happened::Action { decision, proposed, is_emitted, is_lost_in_rewriting, .. } => {
                let label = if *is_emitted { "emitted" } else { "proposed" };
                detail(out, label, &self.record(decision, proposed));
                if *is_lost_in_rewriting && decision.unknown_rules.is_empty() {
                    detail(out, "because", NO_VALUE);
                }
                self.decision(out, decision, decision.outcome.name());
            }
            Happened::Revoke { decision, cause } => {
                if *cause == Cause::Silence {
                    let stale = self.program.behaviour(decision.action).stale.unwrap_or(0);
                    detail(
                        out,
                        "because",
                        &format!("nothing was proposed for {} s", Seconds(stale)),
                    );
                }
                let is_revoked = decision.outcome == Outcome::Blocked;
                self.decision(out, decision, if is_revoked { "revoked" } else { "tightened" });
            }
            Happened::Emit { event, fields, is_certain: true, .. } if !fields.is_empty() => {
                detail(out, "emitted", &show::record(&self.program.schema[*event], fields));
            }
            Happened::Row { query, fields } => {
                let event = &self.program.schema[self.program[*query].event()];
                detail(out, "row", &show::record(event, fields));
            }
            Happened::Emit { is_certain: false, .. } => {
                detail(out, "because", "the rule's condition is unknown");
            }
            Happened::Capacity(_) => {
                detail(
                    out,
                    "so",
                    "its checks are unknown where they need more room; raise its `capacity`",
                );
            }
            _ => {}
        }
    }

    fn decision(&self, out: &mut Details, decision: &Decision, outcome: &'static str) {
        if !decision.invalid_fields.is_empty() {
            let fields = decision.invalid_fields.join(", ");
            detail(
                out,
                "invalid",
                &format!("{fields}: missing, NaN, infinite or outside its domain"),
            );
        }
        if decision.is_halted {
            detail(out, "because", "a `halt` is in force, or its condition is unknown");
        }
        let is_repaired = decision.outcome == Outcome::Modified && decision.fired.is_empty();
        if let Some(repair) = self.program.behaviour(decision.action).repair.filter(|_| is_repaired)
        {
            detail(out, "by", repair.clause());
        }
        let is_blocked = decision.outcome == Outcome::Blocked;
        for &(rule, lack) in decision.unknown_rules.iter().filter(|_| is_blocked) {
            let what = if lack == Lack::Condition { "condition" } else { "value" };
            let rule = &self.program[rule].item.name;
            detail(out, "because", &format!("the {what} of the rule {rule} is unknown"));
        }
        let name = |&check: &wai::CheckId| self.program[check].item.name.as_str();
        if is_blocked && !decision.failed_after_rewriting.is_empty() {
            let names: Vec<_> = decision.failed_after_rewriting.iter().map(name).collect();
            detail(
                out,
                "because",
                &format!("once rewritten it does not meet {}", names.join(", ")),
            );
        }
        match (&decision.released, decision.outcome) {
            (Some(_), Outcome::Passed) => detail(out, outcome, "released as it is"),
            (Some(fields), _) => {
                detail(out, outcome, &format!("released {}", self.record(decision, fields)))
            }
            (None, _) if self.program.behaviour(decision.action).fallback.is_some() => detail(
                out,
                outcome,
                "released nothing, as the fallback is itself unknown or invalid",
            ),
            (None, _) => detail(out, outcome, "released nothing"),
        }
    }

    fn record(&self, decision: &Decision, fields: &Fields) -> String {
        show::record(&self.program.schema[decision.action], fields)
    }
}

/// Says why an empty array is no answer, and how a rule makes it one. `length` is `len(xs)`.
fn empty_array(out: &mut Details, length: &str, reduction: Reduction) {
    let guarded = match reduction {
        Reduction::Any => format!("{length} > 0 and any(...)"),
        Reduction::All => format!("{length} == 0 or all(...)"),
        Reduction::Count => format!("if {length} == 0 then 0 else count(...)"),
        Reduction::Sum => format!("if {length} == 0 then 0 else sum(...)"),
        Reduction::Min => format!("if {length} == 0 then inf else min(...)"),
        Reduction::Max => format!("if {length} == 0 then -inf else max(...)"),
        Reduction::Average | Reduction::IndexOf => format!("if {length} == 0 then ... else ..."),
    };
    let why = "an empty list gives no answer, since a failed sensor may send one too";
    detail(out, "because", &format!("{length} is 0, and {why}"));
    detail(out, "", &format!("if empty means that nothing is there, write `{guarded}`"));
}

/// `length` is `len(scan.ranges)`.
fn blind_scan(out: &mut Details, length: &str) {
    let beams = length.trim_start_matches("len(").trim_end_matches(')');
    let why = "where the rule looks, fewer than MIN_VALID_SHARE of";
    detail(out, "because", &format!("the scanner is blind: {why} {beams} are valid"));
    detail(
        out,
        "",
        "a beam is lost if it is NaN, 0, negative or above range_max; free space is +inf",
    );
}

fn position(out: &mut Details, Position { states, expected, .. }: &Position) {
    if states.is_empty() {
        return detail(out, "state", "unknown, since an earlier step left the stack in doubt");
    }
    detail(out, "state", &printable(&states.join(" or ")));
    let letters = if expected.is_empty() { "none of its letters" } else { &expected.join(", ") };
    detail(out, "expected", &printable(letters));
}

fn detail(out: &mut Details, label: &'static str, text: &str) {
    out.push((label, text.to_owned()));
}
