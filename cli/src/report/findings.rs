//! A recording's episodes, as the terminal tells them with `--all`. `findings.js` lists them.

use maud::{Markup, html};
use serde_json::{Value as Json, json};
use wai::{Episode, Fields, Folder, Program, Seconds, Status, Summary, Topic, show};
use wai_page::{Ink, data};

use super::Report;
use super::overview::UNKNOWN;
use super::plots::Plotter;
use crate::text::{Narrator, Tone, printable};

pub struct Findings {
    /// In order of time.
    entries: Vec<Json>,
    /// The time of each.
    pub moments: Vec<i64>,
    /// What there was no room for, such as `slow violated 12 more times`.
    left_out: Vec<String>,
}

impl Findings {
    pub fn new<'p>(
        report: &'p Report<'_>,
        mut narrator: Narrator<'p>,
        (folder, summary): (&mut Folder<'p>, &Summary),
        plotter: &Plotter<'_>,
    ) -> Findings {
        let program = &*report.loaded.program;
        program.checks.iter().for_each(|check| narrator.never_quote(&check.item));
        let left_out = folder.left_out(summary).map(|(topic, count)| narrator.rest(topic, count));
        let (left_out, mut all) = (left_out.collect(), Vec::new());
        folder.take(true, |episode| {
            all.push((episode.first.time, entry(report, &mut narrator, episode, plotter)));
        });
        all.sort_by_key(|(time, _)| *time);
        let (moments, entries) = all.into_iter().unzip();
        Findings { entries, moments, left_out }
    }

    pub fn panel(self, group: &str) -> Markup {
        let json = json!({ "findings": self.entries, "left_out": self.left_out });
        html! {
            div.findings {
                article.finding aria-live="polite" {}
                select aria-label="Which findings to list" {}
                ol {}
                @if !self.left_out.is_empty() {
                    p.doubtful {
                        "Not listed, for lack of room: " (self.left_out.join(", ")) ". "
                        code { "wai run --all" } " prints them."
                    }
                }
            }
            (data(&format!("{group}-findings"), &json))
        }
    }
}

fn entry<'p>(
    report: &Report<'_>,
    narrator: &mut Narrator<'p>,
    episode: &Episode<'p>,
    plotter: &Plotter<'_>,
) -> Json {
    let (program, first) = (&*report.loaded.program, &episode.first);
    let mut story = narrator.story(episode);
    // The page gives the time of opening in its own way.
    story.details.retain(|(label, _)| *label != "opened");
    let ink = match (episode.topic, story.tone) {
        (Topic::Check(_, Status::Unknown), _) => UNKNOWN,
        (Topic::Check(_, Status::NeverChecked), _) | (_, Tone::Doubtful) => Ink::Doubtful,
        (_, Tone::Bad) => Ink::Bad,
        (_, Tone::Plain) => Ink::Muted,
    };
    let failed = first.decision().and_then(|decision| decision.failed().next());
    json!({
        "title": story.title,
        "when": story.when,
        "count": episode.count,
        "fails": episode.fails(program, report.policy.fail_on),
        "ink": ink.class(),
        "stamp": Seconds(first.time).to_string(),
        "step": first.step,
        "from": plotter.seconds(first.time),
        "to": plotter.seconds(episode.last_time),
        "opened": first.opened.map(|(time, _)| plotter.seconds(time)),
        "check": episode.check(program).or(failed.map(|it| it.0)).map(|check| check.0),
        "slice": slice(program, episode),
        "details": story.details,
    })
}

/// The key of its slice. A proposal brings the keys of every check that failed on it, and where
/// that leaves a doubt none is given.
fn slice(program: &Program, episode: &Episode<'_>) -> Option<String> {
    let is_own = |key: &&Fields| match episode.topic {
        Topic::Check(check, _) => program[check].item.slicing.is_some_and(|slicing| {
            program[slicing].keys.iter().map(|it| &it.0).eq(key.iter().map(|it| &it.0))
        }),
        _ => true,
    };
    let mut keys = episode.first.keys.iter().filter(is_own);
    let key = keys.next()?;
    keys.all(|other| other == key).then(|| printable(&show::key(key)))
}
