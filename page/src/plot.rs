//! What a plot shows. `script/chart.js` hands it to plotly.js.

use maud::{Markup, Render, html};
use serde_json::{Value as Json, json};

use crate::page::script_text;

/// A colour that stays apart from the others with colour blindness, on light and on dark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ink {
    /// One of six, in turn.
    Series(usize),
    Good,
    Doubtful,
    Bad,
    Muted,
    /// That of text.
    Plain,
}

impl Ink {
    /// Its class in CSS.
    pub fn class(self) -> &'static str {
        const SERIES: [&str; 6] =
            ["series0", "series1", "series2", "series3", "series4", "series5"];
        match self {
            Ink::Series(index) => SERIES[index % SERIES.len()],
            Ink::Good => "good",
            Ink::Doubtful => "doubtful",
            Ink::Bad => "bad",
            Ink::Muted => "muted",
            Ink::Plain => "plain",
        }
    }
}

/// How a layer draws its rows. Each row may end with a text, which hovering shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `[x, y]`, joined in their order.
    Line,
    /// `[x, y]`
    Points,
    /// `[x, y]`, as larger rings.
    Rings,
    /// `[x, y]`: the corners of an area.
    Area,
    /// `[x, low, high]`, by rising `x`. A lone row is an error bar.
    Band,
    /// `[x, y]` or `[x, low, high]`, by rising `x`. Each holds until the next.
    Steps,
    /// Like `Steps`, but dashed.
    DashedSteps,
    /// Like `Steps`, but a `y` holds for no time and nothing is joined.
    Samples,
    /// `[y]`: a dashed line across.
    Limit,
    /// `[x]`: a dashed line up.
    Mark,
    /// `[from x, to x]`, at full height. However short, it is seen.
    Spans,
    /// `[from x, to x, from y, to y]`. However small, it is seen.
    Boxes,
}

impl Shape {
    /// What `chart.js` and `page.css` call it.
    fn name(self) -> &'static str {
        match self {
            Shape::Line => "Line",
            Shape::Points => "Points",
            Shape::Rings => "Rings",
            Shape::Area => "Area",
            Shape::Band => "Band",
            Shape::Steps => "Steps",
            Shape::DashedSteps => "DashedSteps",
            Shape::Samples => "Samples",
            Shape::Limit => "Limit",
            Shape::Mark => "Mark",
            Shape::Spans => "Spans",
            Shape::Boxes => "Boxes",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Axis(Json);

impl Axis {
    /// It fits the data. The unit may be empty.
    pub fn new(name: &str, unit: &str) -> Axis {
        Axis(json!({ "name": name, "unit": unit }))
    }

    pub fn range(mut self, low: f64, high: f64) -> Axis {
        self.0["range"] = json!([low, high]);
        self
    }

    /// Names the values 0, 1 and so on.
    pub fn levels<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Axis {
        self.0["levels"] = names.into_iter().collect();
        self
    }

    /// For a script's `showPlot`.
    pub fn json(self) -> Json {
        self.0
    }
}

/// Layers on two axes, later ones on top. NaN leaves a gap, and an infinity lies on the edge.
/// The legend has each name once, and leaves out empty ones. Put it in [`html!`] to show it.
#[derive(Clone, Debug)]
pub struct Plot {
    settings: Json,
    layers: Vec<Json>,
    /// The names of its lanes.
    lanes: Vec<Markup>,
}

/// In pixels, as `page.css` and `chart.js` have them: a lane with its name, and the axis below.
const LANE_HEIGHT: u32 = 38;
const AXIS_HEIGHT: u32 = 22;

/// A float as plots read it: NaN is `null`, and an infinity `"inf"` or `"-inf"`.
pub fn number(value: f64) -> Json {
    match value {
        f64::INFINITY => "inf".into(),
        f64::NEG_INFINITY => "-inf".into(),
        _ => value.into(),
    }
}

fn rows<const N: usize>(rows: impl IntoIterator<Item = impl Into<[f64; N]>>) -> Json {
    rows.into_iter().map(|row| Json::from_iter(row.into().map(number))).collect()
}

impl Plot {
    pub fn new(x: Axis, y: Axis) -> Plot {
        let settings = json!({ "x": x.0, "y": y.0, "height": 340 });
        Plot { settings, layers: Vec::new(), lanes: Vec::new() }
    }

    /// Adds a named bar below any others, in which the [`Shape::Spans`] that follow lie. A plot
    /// with lanes has nothing else, and must be [linked](Plot::linked).
    pub fn lane(mut self, name: Markup) -> Plot {
        self.lanes.push(name);
        let count = self.lanes.len() as u32;
        self.set("lanes", count).height(count * LANE_HEIGHT + AXIS_HEIGHT)
    }

    /// In pixels. It is as wide as what holds it.
    pub fn height(self, pixels: u32) -> Plot {
        self.set("height", pixels)
    }

    /// A unit is as long across as up, as on a map.
    pub fn equal_scales(self) -> Plot {
        self.set("hasEqualScales", true)
    }

    /// Plots of one group line up, zoom together along `x` and share a cursor, and `y` fits what is in view.
    pub fn linked(self, group: &str) -> Plot {
        self.set("group", group)
    }

    pub fn line(self, name: &str, ink: Ink, points: impl IntoIterator<Item = (f64, f64)>) -> Plot {
        self.layer(Shape::Line, name, ink, rows(points))
    }

    pub fn points(
        self,
        name: &str,
        ink: Ink,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Plot {
        self.layer(Shape::Points, name, ink, rows(points))
    }

    /// From `(x, low, high)`, by rising `x`.
    pub fn band(
        self,
        name: &str,
        ink: Ink,
        band: impl IntoIterator<Item = (f64, f64, f64)>,
    ) -> Plot {
        self.layer(Shape::Band, name, ink, rows(band))
    }

    pub fn limit(self, name: &str, ink: Ink, y: f64) -> Plot {
        self.layer(Shape::Limit, name, ink, rows([[y]]))
    }

    pub fn mark(self, name: &str, ink: Ink, x: f64) -> Plot {
        self.layer(Shape::Mark, name, ink, rows([[x]]))
    }

    /// Any shape, from an array of its rows with each float as [`number`] gives it.
    pub fn layer(mut self, shape: Shape, name: &str, ink: Ink, rows: Json) -> Plot {
        let mut layer = json!({ "shape": shape.name(), "name": name, "ink": ink.class() });
        layer["rows"] = rows;
        if let Some(lane) = self.lanes.len().checked_sub(1) {
            layer["lane"] = lane.into();
        }
        self.layers.push(layer);
        self
    }

    /// A layer whose rows [`crate::data`] embedded as `id`, once for all the plots that show them.
    pub fn shared(self, shape: Shape, name: &str, ink: Ink, id: &str) -> Plot {
        self.layer(shape, name, ink, id.into())
    }

    /// For a script's `showPlot`.
    pub fn json(&self) -> Json {
        let mut json = self.settings.clone();
        json["layers"] = self.layers.clone().into();
        json
    }

    fn set(mut self, key: &str, value: impl Into<Json>) -> Plot {
        self.settings[key] = value.into();
        self
    }
}

impl Render for Plot {
    fn render(&self) -> Markup {
        html! {
            figure.plot data-group=[self.settings["group"].as_str()]
                style={ "min-height:" (self.settings["height"].to_string()) "px" } {
                @if !self.lanes.is_empty() { div.lanes { @for name in &self.lanes { div { (name) } } } }
                script type="application/json" { (script_text(&self.json())) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_and_infinite_values_stay_apart() {
        let points = [(0.0, f64::NAN), (1.0, f64::INFINITY), (2.0, f64::NEG_INFINITY), (3.0, 0.5)];
        let plot = Plot::new(Axis::new("x", ""), Axis::new("y", "")).line("", Ink::Good, points);
        let expected = json!([[0.0, null], [1.0, "inf"], [2.0, "-inf"], [3.0, 0.5]]);
        assert_eq!(plot.json()["layers"][0]["rows"], expected);
    }
}
