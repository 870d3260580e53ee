//! A report as one page.

use std::collections::HashSet;

use maud::{Markup, html};
use serde_json::Value as Json;
use wai::schema::Kind;
use wai_page::{Axis, Cell, Circumstances, Ink, Page, Plot, Shape, figures, number, table};

use crate::diary::{Diary, Series};
use crate::path::{Finding, Path};
use crate::report::Report;

/// As many as there are colours.
const PLOTTED_PATHS: usize = 6;

impl Report {
    /// `circumstances` must have the report's warnings and doubts.
    pub fn html(&self, title: &str, circumstances: &Circumstances) -> String {
        let best =
            self.paths.first().map_or("none".into(), |it| format!("{:.2}", it.log_likelihood));
        let ink = if self.paths.is_empty() { Ink::Muted } else { Ink::Bad };
        let goals = self
            .goals
            .iter()
            .map(|it| vec![it.kind.into(), it.name.clone().into(), it.result().into()]);
        let plotted = &self.paths[..self.paths.len().min(PLOTTED_PATHS)];
        let fault = if let crate::Ending::Fault(error) = &self.ending { Some(error) } else { None };
        Page::new(format!("Stress test of {title}")).render(html! {
            (figures([
                ("paths", Cell::from(self.paths.len() as u64).ink(ink)),
                ("best log-likelihood", Cell::number(best)),
                ("calls", self.calls.into()),
                ("runs", self.runs.into()),
            ]))
            @if let Some(fault) = fault { p.bad { (fault.message) } }
            (circumstances)
            (table(&["goal", "of", "result"], goals))
            p.muted { "A search shows that a path exists. It does not prove that there is none, or none likelier." }
            @for (index, path) in self.paths.iter().enumerate() { (self.section(index, path)) }
            @if !plotted.is_empty() {
                h2 { "Over time" }
                (margins(plotted))
                h3 { "State" }
                (over_time(plotted, |diary| &diary.states, Shape::Line))
                h3 { "Draws" }
                (over_time(plotted, |diary| &diary.draws, Shape::Points))
            }
        })
    }

    fn section(&self, index: usize, path: &Path) -> Markup {
        let disturbances = path.disturbances();
        let rows = disturbances.iter().map(|it| {
            vec![
                it.name.clone().into(),
                Cell::number(format!("{:.2}", 0.0 - it.cost)),
                it.words().into(),
            ]
        });
        let values = path.values.iter().map(|(watch, value)| {
            vec![watch.label.clone().into(), wai::show::quantity(value, &watch.scalar).into()]
        });
        html! {
            h2 {
                span.badge.(Ink::Series(index).class()) { "path " (index + 1) }
                " " (path.title().replace('`', "")) ", log-likelihood " (format!("{:.2}", path.log_likelihood))
            }
            div.columns {
                @if let Finding::Dilemma(refusals) = &path.finding {
                    div.scroll {
                        (table(&["available action", "violates"], refusals.iter().map(|it| it.words(&self.program).map(Cell::from).into())))
                    }
                }
                @if disturbances.is_empty() {
                    p { "It takes no unlikely draw." }
                } @else {
                    div.scroll { (table(&["draw", "log-likelihood", "values"], rows)) }
                }
                @if !path.values.is_empty() { div.scroll { (table(&["at the end", "value"], values)) } }
            }
            @if let Some(map) = map(&path.diary).filter(|_| index < PLOTTED_PATHS) { (map) }
        }
    }
}

fn axis(series: &Series) -> Axis {
    let axis = Axis::new(&series.name, &series.scalar.unit);
    match &series.scalar.kind {
        Kind::Bool => axis.levels(["false", "true"]),
        Kind::Enum(names) => axis.levels(names.iter().map(String::as_str)),
        _ => axis,
    }
}

fn timeline(y: Axis) -> Plot {
    Plot::new(Axis::new("time", "s"), y).height(220).linked("time")
}

fn add(plot: Plot, shape: Shape, index: usize, points: &[(f64, f64)]) -> Plot {
    let rows = points.iter().map(|&(x, y)| Json::from_iter([x, y].map(number)));
    plot.layer(shape, &format!("path {}", index + 1), Ink::Series(index), rows.collect())
}

fn margins(paths: &[Path]) -> Plot {
    let plot = timeline(Axis::new("margin to the failure", "")).limit("", Ink::Bad, 0.0);
    paths
        .iter()
        .enumerate()
        .fold(plot, |plot, (index, it)| add(plot, Shape::Line, index, &it.diary.margins))
}

/// A plot of all the paths for each name, unless its value is always the same.
fn over_time(paths: &[Path], of: fn(&Diary) -> &[Series], shape: Shape) -> Markup {
    let all = || {
        paths
            .iter()
            .enumerate()
            .flat_map(|(index, path)| of(&path.diary).iter().map(move |it| (index, it)))
    };
    let mut seen = HashSet::new();
    let plots =
        all().filter(|(_, it)| seen.insert(&it.name)).filter_map(|(_, first)| {
            let alike = || all().filter(|(_, it)| it.name == first.name);
            let mut values = alike().flat_map(|(_, it)| &it.points).map(|point| point.1.to_bits());
            let start = values.next()?;
            values.find(|&value| value != start)?;
            let is_stepped = shape == Shape::Line && !first.scalar.kind.is_float();
            let shape = if is_stepped { Shape::Steps } else { shape };
            Some(alike().fold(timeline(axis(first)), |plot, (index, it)| {
                add(plot, shape, index, &it.points)
            }))
        });
    html! { div.columns { @for plot in plots.take(Series::MOST) { (plot) } } }
}

/// From above, whatever has an `x` and a `y` that are lengths. A ring is where it ends.
fn map(diary: &Diary) -> Option<Plot> {
    let lengths = || diary.states.iter().filter(|it| it.scalar.is_position);
    let pairs = lengths().filter_map(|x| {
        let name = x.name.strip_suffix(".x")?;
        let y = lengths()
            .find(|y| y.name.strip_suffix(".y") == Some(name) && y.scalar.unit == x.scalar.unit)?;
        Some((name, x, y))
    });
    let unit = &pairs.clone().next()?.1.scalar.unit;
    let mut plot = Plot::new(Axis::new("x", unit), Axis::new("y", unit)).equal_scales();
    let mut groups = Vec::new();
    for (name, x, y) in pairs.filter(|pair| pair.1.scalar.unit == *unit) {
        let places = x.points.iter().zip(&y.points).map(|(&(time, x), &(_, y))| {
            Json::from(vec![number(x), number(y), format!("{name} at {time} s").into()])
        });
        // The elements of an array share a colour.
        let group = name.split_once('[').map_or(name, |(array, _)| array);
        if groups.last() != Some(&group) {
            groups.push(group);
        }
        let (places, ink): (Vec<_>, _) = (places.collect(), Ink::Series(groups.len() - 1));
        let end = places.last().cloned().into_iter().collect();
        plot =
            plot.layer(Shape::Points, group, ink, places.into()).layer(Shape::Rings, "", ink, end);
    }
    Some(plot)
}
