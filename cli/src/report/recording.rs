//! The part of the page that is about one recording.

use maud::{Markup, html};
use wai::history::{Chart, Column, Failures, History, Limit};
use wai::program::{Formula, Item, QueryId};
use wai::trace::Options;
use wai::{CheckCounts, CheckId, Named, Program, Recording, Seconds, Status, Topic, show};
use wai_page::{Cell, Ink, Plot, table};

use super::findings::Findings;
use super::overview::{UNKNOWN, count, headline, problems, violation_ink};
use super::plots::{Plotter, Shade};
use super::timeline::{action_shades, check_shades, timeline};
use super::{Report, scene};
use crate::text::{Narrator, Scope, Sources, counted, printable};

/// How many checks have plots, and how many start unfolded.
const MAX_PLOTTED: usize = 300;
const MAX_UNFOLDED: usize = 12;
/// How many of a check's failing slices are named.
const MAX_SLICES: usize = 50;

struct Writer<'a, 'p> {
    report: &'a Report<'a>,
    program: &'a Program,
    chart: &'a Chart<'p>,
    plotter: Plotter<'a>,
    sources: Sources<'a>,
}

/// `options` are those with which the recording was read.
pub fn part<'a>(
    report: &'a Report<'_>,
    group: &str,
    (recording, options): (&Recording, &Options),
    history: History<'a>,
) -> Markup {
    let History { mut folder, chart, .. } = history;
    let (program, summary) = (&*report.loaded.program, &recording.summary);
    let mut narrator = Narrator::new(report.loaded);
    narrator.start = folder.start();
    let origin = narrator.origin();
    let plotter = Plotter::new(group, [origin, folder.start(), folder.end()], report.policy.warmup);
    let findings = Findings::new(report, narrator, (&mut folder, summary), &plotter);
    let scenes = scene::panel(report, group, (recording, options), &findings.moments, &plotter);
    let sources = Sources::new(&report.loaded.files);
    let mut writer = Writer { report, program, chart: &chart, plotter, sources };

    let counts = |id: CheckId| &summary.counts.checks[id.0 as usize];
    let anchor = |id: CheckId| format!("{group}-c{}", id.0);
    let mut checks: Vec<_> = (0..program.checks.len() as u32).map(CheckId).collect();
    checks.sort_by_key(|&id| *counts(id) == CheckCounts::default());
    let lanes = checks.iter().map(|&id| {
        let name = html! { a href={ "#" (anchor(id)) } { b { (program[id].item.name) } } };
        (id, html! { (name) (badges(program, id, counts(id))) })
    });
    let timeline = timeline((program, &chart), &mut writer.plotter, lanes);
    let (commands, queries) = (writer.commands(), writer.queries());
    let checks = html! {
        @for (rank, &id) in checks.iter().enumerate() {
            details.item id=(anchor(id)) open[rank < MAX_UNFOLDED] {
                summary { code { (program[id].item.name) } (badges(program, id, counts(id))) }
                (writer.check(id, rank < MAX_PLOTTED))
            }
        }
    };
    let scope = Scope { is_complete: recording.flaw.is_none(), is_total: false };
    html! {
        (problems(recording))
        (headline(program, summary, recording.events, scope))
        section.investigation data-group=(group) {
            (toolbar())
            aside {
                (findings.panel(group))
                (scenes)
                details.values open { summary { "Values at the cursor" } table { tbody {} } }
            }
            div.plots {
                h2 { "Timeline" }
                p.muted {
                    @if origin != 0 { "Times count from the first stamp, " time.origin { (Seconds(origin)) " s" } ". " }
                    span.mouse { "Click to choose an instant, drag to zoom, and drag with Shift to pan." }
                    span.touch { "Tap or slide to choose an instant, and use two fingers to zoom and pan." }
                    @if let Some(nanos) = writer.plotter.resolution {
                        " Away from findings, a signal that changes often is drawn as its range over every "
                        (format!("{:.3}", nanos.max(1_000_000) as f64 / 1e9)) " s or less."
                    }
                    @if writer.plotter.lacks_close_up { " There are so many findings that this holds round the later ones too." }
                }
                (timeline)
                (commands)
                @if !program.checks.is_empty() { h2 { "Checks" } (checks) }
                (queries)
            }
        }
        (writer.plotter.data())
    }
}

fn toolbar() -> Markup {
    html! {
        nav.toolbar {
            span.stepper {
                button name="previous" aria-label="Previous finding" title="Previous finding (p)" { "‹" }
                button name="next" aria-label="Next finding" title="Next finding (n)" { "›" }
                output {}
            }
            label { input name="time" type="number" step="any" aria-label="Time"; " s" }
            span {
                button name="out" aria-label="Zoom out" { "−" }
                button name="in" aria-label="Zoom in" { "+" }
                button name="whole" aria-label="Show the whole recording" { "All" }
                button name="digits" aria-label="Show all digits" title="Show all digits" aria-pressed="false" { ".000" }
                button name="link" aria-label="Copy a link to this view" title="Copy a link to this view" { "Link" }
            }
        }
    }
}

fn badges(program: &Program, id: CheckId, counts: &CheckCounts) -> Markup {
    let failures = [
        (counts.status(Status::Violated), "violated", violation_ink(&program[id]).class()),
        (counts.status(Status::Unknown), "unknown", UNKNOWN.class()),
        (counts.revoked, "revoked", "bad"),
        (counts.status(Status::Pending), "pending", "muted"),
    ];
    html! {
        " " span.muted { (program[id].severity.name()) }
        @for (count, name, class) in failures { @if count > 0 { span.badge.(class) { (count) " " (name) } } }
        @if counts.status(Status::NeverChecked) > 0 { span.badge.doubtful { (Status::NeverChecked.name()) } }
        @if *counts == CheckCounts::default() { span.badge.good { "held" } }
    }
}

/// Whether it was ever anything but zero, empty or absent.
fn is_eventful(column: &Column<'_>) -> bool {
    let mut pieces = column.track.curves.iter().flat_map(|(_, curve)| curve.pieces());
    pieces.any(|piece| piece.low < 0.0 || piece.high > 0.0 || column.is_read && !piece.low.is_nan())
}

impl Writer<'_, '_> {
    fn source(&self, item: &Item) -> Markup {
        html! {
            pre {
                span.place.muted { (self.sources.place(&item.location)) }
                @for line in Sources::doc(item) { span.muted { (line) } "\n" }
                (self.sources.lines(&item.location).collect::<Vec<_>>().join("\n"))
            }
        }
    }

    fn check(&mut self, id: CheckId, is_plotted: bool) -> Markup {
        let (chart, signals) = (self.chart, &self.report.signals);
        let (views, left_out) = &signals.views[id.0 as usize];
        let (shades, source) =
            (check_shades(self.program, chart, id), self.source(&self.program[id].item));
        let rows = match self.program[id].formula {
            Formula::Query(query) if is_plotted => self.rows(query, &shades),
            _ => Vec::new(),
        };
        let slices = self.slices(id);
        let shown =
            views.iter().filter(|view| is_plotted && !chart.tracks[view.signal].curves.is_empty());
        let plots = shown.map(|view| {
            let track = &chart.tracks[view.signal];
            let plot = self.plotter.plot(&view.label, track, &shades);
            view.limits.iter().fold(plot, |plot, limit| match *limit {
                Limit::Fixed(value) => Plotter::fixed_limit(plot, value, track.scalar),
                Limit::Moving { ref label, signal, factor } => {
                    self.plotter.moving_limit(plot, label, &chart.tracks[signal], factor)
                }
            })
        });
        html! {
            (source)
            (slices)
            @for plot in rows.into_iter().chain(plots) { (plot) }
            @if !is_plotted {
                p.muted { "Only the first " (MAX_PLOTTED) " checks have plots." }
            } @else if *left_out > 0 {
                p.muted { "There is no room for " (counted(*left_out as u64, "more value")) "." }
            }
        }
    }

    /// Those in which the check failed, the worst first.
    fn slices(&self, id: CheckId) -> Markup {
        let (tally, ink) = (&self.chart.slices[id.0 as usize], violation_ink(&self.program[id]));
        let (ranking, mut rest) = (tally.ranking(), tally.untold);
        let row = |name: String, it: &Failures, since: Cell| {
            let counts = [(it.violated, ink), (it.unknown, UNKNOWN), (it.revoked, Ink::Bad)];
            let counts = counts.map(|(number, ink)| count(number, ink));
            Vec::from_iter([name.into()].into_iter().chain(counts).chain([since]))
        };
        let mut rows = Vec::from_iter(ranking.iter().take(MAX_SLICES).map(|(key, it)| {
            let time = self.plotter.seconds(it.since);
            let since = html! { button data-time=(time) { ((time * 1e3).round() / 1e3) " s" } };
            row(printable(&show::key(&key.0)), it, Cell::number(since))
        }));
        for (_, it) in ranking.iter().skip(MAX_SLICES) {
            rest.violated += it.violated;
            rest.unknown += it.unknown;
            rest.revoked += it.revoked;
        }
        rows.extend((rest.total() > 0).then(|| row("all others".into(), &rest, "".into())));
        html! {
            @if !rows.is_empty() {
                div.slices.scroll { (table(&["slice", "violated", "unknown", "revoked", "first at"], rows)) }
            }
        }
    }

    fn commands(&mut self) -> Markup {
        let (schema, chart, mut plots) = (&self.program.schema, self.chart, Vec::new());
        for id in schema.ids().filter(|&id| schema[id].is_action) {
            for column in chart.columns[id.0 as usize].iter().filter(|it| is_eventful(it)) {
                let label = format!("{}.{}", schema[id].name, column.name);
                plots.push(self.plotter.plot(&label, &column.track, &action_shades(chart, id)));
            }
        }
        html! { @if !plots.is_empty() { h2 { "Proposed and released" } @for plot in &plots { (plot) } } }
    }

    fn rows(&mut self, id: QueryId, shades: &[Shade<'_>]) -> Vec<Plot> {
        let (query, limits) = (&self.program[id], &self.report.signals.row_limits[id.0 as usize]);
        let columns = self.chart.columns[query.event().0 as usize].iter();
        let plots =
            columns.filter(|column| is_eventful(column)).map(|Column { name, track, .. }| {
                let plot = self.plotter.plot(&format!("{}.{name}", query.item.name), track, shades);
                let limits = limits.iter().filter(|limit| limit.0 == *name);
                limits.fold(plot, |plot, limit| Plotter::fixed_limit(plot, limit.1, track.scalar))
            });
        plots.collect()
    }

    /// Those that are no checks.
    fn queries(&mut self) -> Markup {
        let queries = (0..).map(QueryId).zip(&self.program.queries);
        let plain = queries.filter(|(_, query)| query.check.is_none());
        let parts = plain.enumerate().map(|(rank, (id, query))| {
            let spans = self.chart.lane(Topic::Row(query.event())).spans();
            let rows = spans.iter().map(|span| span.count).sum();
            html! {
                details.item open[rank < MAX_UNFOLDED && rows > 0] {
                    summary { code { (query.item.name) } span.badge.muted { (counted(rows, "row")) } }
                    (self.source(&query.item))
                    @if rank < MAX_PLOTTED { @for plot in self.rows(id, &[]) { (plot) } }
                }
            }
        });
        let parts: Vec<_> = parts.collect();
        html! { @if !parts.is_empty() { h2 { "Queries" } @for part in parts { (part) } } }
    }
}
