//! A simulation as one page: each measure over time, and against the first sweep.

use maud::{Markup, html};
use wai::schema::NANOS_PER_SECOND;
use wai_page::{Axis, Cell, Circumstances, Ink, Page, Plot, figures, table};

use crate::outcome::{
    Estimate, FOREVER, Kind, Measure, Outcome, Series, by_measure, chance, show_time,
};
use crate::sweep::{describe, quantity};
use crate::{Crossing, Experiment, crossings};

/// There are no more colours.
const MAX_COURSES: usize = 6;

type Results<'a> = [(&'a Outcome, &'a Series)];

pub fn page(
    title: &str,
    experiment: &Experiment,
    outcomes: &[Outcome],
    circumstances: &Circumstances,
) -> String {
    let crossings = crossings(outcomes);
    let mut measures = by_measure(outcomes);
    measures.sort_by_key(|(measure, _)| !measure.is_asked);
    Page::new(format!("Simulation of {title}")).render(html! {
        (totals(experiment, outcomes))
        (circumstances)
        @if let Some(choices) = outcomes.iter().find_map(Outcome::choices) { p.doubtful { (choices) } }
        @for caveat in outcomes.iter().flat_map(Outcome::caveats) { p.doubtful { (caveat) } }
        @for (measure, results) in measures {
            h2 { (measure.title()) }
            @let crossings = Vec::from_iter(crossings.iter().filter(|it| it.measure == *measure));
            @for crossing in &crossings { p { (crossing) } }
            @let mut estimates = results.iter().flat_map(|(_, series)| &series.course);
            @if estimates.any(|it| it.hits != Some(0) || it.unknown > 0) {
                div.columns {
                    @if !experiment.sweeps.is_empty() { (against_sweep(experiment, measure, &results, &crossings)) }
                    @if results[0].0.time != FOREVER { (over_time(measure, &results)) }
                }
            }
            div.scroll { (at_the_end(experiment, &results)) }
        }
    })
}

fn totals(experiment: &Experiment, outcomes: &[Outcome]) -> Markup {
    let longest = outcomes.iter().map(|it| it.time).max().unwrap_or(0);
    let length = ("length of a run", Cell::from(show_time(longest)));
    let size = (experiment.size_name(), outcomes.iter().map(Outcome::size).sum::<u64>().into());
    let ink = if outcomes.iter().any(Outcome::has_failed) { Ink::Bad } else { Ink::Muted };
    if experiment.exact_within.is_some() {
        let failed =
            outcomes.iter().filter_map(|it| it.listed).fold(0.0, |most, it| it.failed.max(most));
        return html! {
            (figures([size, length, ("greatest probability of a failure", Cell::from(chance(failed)).ink(ink))]))
            p.muted { "These results are worked out from every state. An interval is the numerical error, and what is unknown." }
        };
    }
    html! {
        (figures([
            size,
            length,
            ("confidence of each interval", experiment.percent().into()),
            ("seed", experiment.seed.into()),
            ("failed", Cell::from(outcomes.iter().map(|it| it.failed).sum::<u64>()).ink(ink)),
        ]))
        p.muted { "A band is the interval of each point by itself, and has a gap where the runs give none." }
    }
}

fn value_axis(measure: &Measure) -> Axis {
    Axis::new(if measure.kind == Kind::Mean { &measure.name } else { "probability" }, &measure.unit)
}

/// A line in its band. Where there is no interval, the band has a gap.
fn curve(plot: Plot, name: &str, ink: Ink, points: &[(f64, &Estimate)]) -> Plot {
    let band = points.iter().map(|&(x, estimate)| {
        let [low, high] = estimate.interval.unwrap_or([f64::NAN; 2]);
        (x, low, high)
    });
    plot.band(name, ink, band).line(name, ink, points.iter().map(|&(x, it)| (x, it.value)))
}

/// Of many settings, a few that are evenly spread.
fn over_time(measure: &Measure, results: &Results<'_>) -> Plot {
    let shown = results.len().min(MAX_COURSES);
    (0..shown).fold(Plot::new(Axis::new("time", "s"), value_axis(measure)), |plot, index| {
        let (outcome, series) = results[index * (results.len() - 1) / (shown - 1).max(1)];
        let points = series.course.iter().map(|it| (it.time as f64 / NANOS_PER_SECOND as f64, it));
        curve(plot, &describe(&outcome.setting), Ink::Series(index), &Vec::from_iter(points))
    })
}

/// One curve for each setting of the other sweeps.
fn against_sweep(
    experiment: &Experiment,
    measure: &Measure,
    results: &Results<'_>,
    crossings: &[&Crossing],
) -> Plot {
    let sweep = &experiment.sweeps[0];
    let units: Option<Vec<_>> = sweep.values.iter().map(|it| Some(quantity(it)?.1)).collect();
    let unit = units.filter(|all| all.iter().all(|unit| *unit == all[0])).map(|all| all[0]);
    let axis = match unit {
        Some(unit) => Axis::new(&sweep.name, unit),
        None => Axis::new(&sweep.name, "").levels(sweep.values.iter().map(String::as_str)),
    };
    let place = |value: &String| match unit.and(quantity(value)) {
        Some((number, _)) => number,
        None => sweep.values.iter().take_while(|&other| other != value).count() as f64,
    };
    let mut plot = Plot::new(axis, value_axis(measure));
    for (index, line) in results.chunk_by(|a, b| a.0.setting[1..] == b.0.setting[1..]).enumerate() {
        let mut points =
            Vec::from_iter(line.iter().map(|(it, series)| (place(&it.setting[0].1), series.end())));
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (name, ink) = (describe(&line[0].0.setting[1..]), Ink::Series(index));
        plot = curve(plot, &name, ink, &points).points(
            &name,
            ink,
            points.iter().map(|it| (it.0, it.1.value)),
        );
    }
    if !crossings.is_empty() && unit.is_some() {
        plot = plot.limit("", Ink::Muted, 0.0);
        plot = crossings.iter().fold(plot, |plot, it| plot.mark("crosses 0", Ink::Muted, it.near));
    }
    plot
}

fn at_the_end(experiment: &Experiment, results: &Results<'_>) -> Markup {
    let names = experiment.sweeps.iter().map(|sweep| sweep.name.as_str());
    let headings =
        Vec::from_iter(names.chain([experiment.size_name(), "at the end", "interval", ""]));
    let rows = results.iter().map(|(outcome, series)| {
        let [value, interval, remarks] = series.cells(series.end());
        let setting = outcome.setting.iter().map(|(_, value)| Cell::number(value));
        let rest =
            [outcome.size().into(), Cell::number(value), Cell::number(interval), remarks.into()];
        setting.chain(rest).collect()
    });
    table(&headings, rows)
}
