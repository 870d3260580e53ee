//! Results in figures.

use std::path::PathBuf;

use maud::{Markup, html};
use wai::program::{Check, Severity};
use wai::{
    CheckCounts, Finding, Fleet, Health, Named, Outcome, Program, Recording, Status, Summary,
};
use wai_page::{Cell, Ink, figures, sortable_table};

use super::anchor;
use crate::text::{self, Scope, counted, printable};

const CHECK_COLUMNS: [&str; 5] = ["check", "kind", "violated", "unknown", "revoked"];
pub const UNKNOWN: Ink = Ink::Series(3);
/// How many of the files that were passed over are named.
const MAX_NAMED: usize = 200;

pub fn name(recording: &Recording) -> String {
    printable(&recording.path.to_string_lossy())
}

pub fn badge(health: Health) -> Markup {
    let ink = match health {
        Health::Clean => Ink::Good,
        Health::Findings => Ink::Bad,
        Health::CutShort => Ink::Doubtful,
        Health::Unusable => UNKNOWN,
    };
    html! { span.badge.(ink.class()) { (text::fleet::result(health)) } }
}

pub fn violation_ink(check: &Check) -> Ink {
    if matches!(check.severity, Severity::Soft { .. }) { Ink::Doubtful } else { Ink::Bad }
}

/// In that ink unless it is zero.
pub fn count(count: u64, ink: Ink) -> Cell {
    Cell::from(count).ink(if count == 0 { Ink::Muted } else { ink })
}

pub fn headline(program: &Program, summary: &Summary, events: u64, scope: Scope) -> Markup {
    let counts = &summary.counts;
    let failing = |it: &&CheckCounts| {
        it.status(Status::Violated) + it.status(Status::Unknown) + it.revoked > 0
    };
    let failed = counts.checks.iter().filter(failing).count();
    let mut shown = vec![
        ("events", events.into()),
        ("checks that failed", format!("{failed} of {}", counts.checks.len()).into()),
    ];
    if program.schema.events.iter().any(|event| event.is_action) {
        let outcomes = [
            ("actions passed", counts.outcome(Outcome::Passed), Ink::Good),
            ("modified", counts.outcome(Outcome::Modified), Ink::Doubtful),
            ("blocked", counts.outcome(Outcome::Blocked), Ink::Bad),
            ("tightened", counts.tightened, Ink::Doubtful),
            ("revoked", counts.revoked, Ink::Bad),
        ];
        shown.extend(outcomes.map(|(name, number, ink)| (name, count(number, ink))));
    }
    let is_counted = |kind| summary.findings.iter().chain(&summary.excused).any(|it| it.0 == kind);
    let others = Finding::ALL.iter().map(|&kind| (kind, counts.findings(program, kind)));
    let others = Vec::from_iter(others.filter(|&(kind, count)| count > 0 && !is_counted(kind)));
    html! {
        p.verdict {
            @if summary.findings.is_empty() {
                b.(if scope.is_complete { "good" } else { "doubtful" }) { "No findings" (scope.extent()) }
            } @else {
                b.bad { "Findings" (scope.extent()) ": " } (text::findings(&summary.findings))
            }
        }
        @if !others.is_empty() {
            p.muted { "Not counted under this " code { "--fail-on" } ": " (text::findings(&others)) }
        }
        @for note in text::warmup_notes(program, summary) { p.muted { (note) } }
        (figures(shown))
    }
}

pub fn passed_over(files: &[PathBuf]) -> Markup {
    html! {
        @if !files.is_empty() {
            details.skipped open[files.len() <= 10] {
                summary.doubtful { (counted(files.len() as u64, "file")) " skipped, for not being named like a recording" }
                ul {
                    @for file in files.iter().take(MAX_NAMED) { li { code { (printable(&file.to_string_lossy())) } } }
                    @if files.len() > MAX_NAMED { li { "and " (files.len() - MAX_NAMED) " more" } }
                }
            }
        }
    }
}

pub fn problems(recording: &Recording) -> Markup {
    html! {
        @if let Some(flaw) = &recording.flaw { p.bad { (printable(&flaw.to_string())) } }
        @for note in &recording.notes { p.doubtful { (printable(&note.message)) } }
    }
}

/// One cell for each of [`CHECK_COLUMNS`].
fn check_cells(name: Markup, check: &Check, counts: &CheckCounts, scope: Scope) -> Vec<Cell> {
    let note = scope.note(counts);
    vec![
        html! { (name) @if !note.is_empty() { " " span.badge.doubtful { (note) } } }.into(),
        Cell::from(check.severity.name()).ink(Ink::Muted),
        count(counts.status(Status::Violated), violation_ink(check)),
        count(counts.status(Status::Unknown), UNKNOWN),
        count(counts.revoked, Ink::Bad),
    ]
}

/// The recordings, and the checks over all of them. `is_shown` tells which have a part below.
pub fn fleet(program: &Program, fleet: &Fleet, is_shown: impl Fn(usize) -> bool) -> Markup {
    let recordings = fleet.recordings.iter().enumerate().map(|(index, recording)| {
        let name = html! {
            @if is_shown(index) { a href={ "#" (anchor(index)) } { (name(recording)) } } @else { (name(recording)) }
            (problems(recording))
        };
        let counts = text::fleet::counts(recording.events, &recording.summary);
        let cell = |number| match recording.health() {
            Health::Unusable => Cell::number("-"),
            _ if number == 0 => count(number, Ink::Muted),
            _ => number.into(),
        };
        [name.into(), badge(recording.health()).into()].into_iter().chain(counts.map(cell)).collect()
    });
    let usable = || fleet.recordings.iter().filter(|it| it.health() != Health::Unusable);
    let checks = program.checks.iter().enumerate().map(|(index, check)| {
        let (name, counts) = (html! { (check.item.name) }, &fleet.summary.counts.checks[index]);
        let mut cells = check_cells(name, check, counts, text::fleet::scope(fleet));
        let failing =
            usable().filter(|it| it.summary.counts.checks[index] != CheckCounts::default());
        cells.push(count(failing.count() as u64, violation_ink(check)));
        cells
    });
    let shown = (0..fleet.recordings.len()).filter(|&index| is_shown(index)).count();
    let total = text::fleet::counts(fleet.events, &fleet.summary).map(Cell::from);
    let total = ["total".into(), "".into()].into_iter().chain(total).collect();
    html! {
        h2 { (text::fleet::census(fleet)) }
        (sortable_table(&[&["recording", "result"], &text::fleet::COLUMNS[..]].concat(), recordings, Some(total)))
        h2 { "Checks" }
        (sortable_table(&[&CHECK_COLUMNS[..], &["recordings affected"]].concat(), checks, None))
        h2 { "In detail" }
        @if shown < usable().count() {
            p.muted { "There is room for the " (shown) " with the most findings. For another, report on it alone." }
        }
    }
}
