//! Plots over the time of one recording.

use std::collections::HashMap;
use std::ptr;

use maud::{Markup, html};
use serde_json::{Value as Json, json};
use wai::history::{Curve, Lane, Piece, Strand, Track};
use wai::schema::{Kind, NANOS_PER_SECOND, Scalar};
use wai::show;
use wai_page::{Axis, Ink, Plot, Shape, data, number};

use crate::text::printable;

/// A lane with its name and its colour.
pub type Shade<'a> = (&'a str, Ink, &'a Lane);

/// Embeds each curve and lane once, however many plots show it.
pub struct Plotter<'a> {
    group: &'a str,
    /// The stamp that is shown as 0 s.
    origin: i64,
    start: i64,
    end: i64,
    warmup: i64,
    /// The id of the rows made from what lies at an address, times a factor.
    ids: HashMap<(usize, Option<u64>), String>,
    embedded: Vec<Markup>,
    /// The widest window in which a curve that is shown was thinned.
    pub resolution: Option<i64>,
    /// Whether one of them had no room to stay exact round some finding.
    pub lacks_close_up: bool,
}

impl<'a> Plotter<'a> {
    pub fn new(group: &'a str, [origin, start, end]: [i64; 3], warmup: i64) -> Plotter<'a> {
        let (ids, embedded) = Default::default();
        Plotter {
            group,
            origin,
            start,
            end,
            warmup,
            ids,
            embedded,
            resolution: None,
            lacks_close_up: false,
        }
    }

    pub fn seconds(&self, time: i64) -> f64 {
        time.saturating_sub(self.origin) as f64 / NANOS_PER_SECOND as f64
    }

    /// The rows that all the plots so far need.
    pub fn data(self) -> Markup {
        html! { @for rows in &self.embedded { (rows) } }
    }

    fn time(&self) -> Axis {
        Axis::new("time", "s").range(self.seconds(self.start), self.seconds(self.end))
    }

    /// Each with its name and its shades.
    pub fn lanes(&mut self, lanes: &[(Markup, Vec<Shade<'_>>)]) -> Plot {
        let plot = Plot::new(self.time(), Axis::new("", ""));
        let plot = lanes
            .iter()
            .fold(plot, |plot, (name, shades)| self.shaded(plot.lane(name.clone()), shades));
        self.finished(plot)
    }

    /// The track's curves over the shades.
    pub fn plot(&mut self, label: &str, track: &Track<'_>, shades: &[Shade<'_>]) -> Plot {
        let label = printable(&label.split_whitespace().collect::<Vec<_>>().join(" "));
        let (mut axis, mut height) = (Axis::new(&label, &track.scalar.unit), 140);
        if !track.levels.is_empty() {
            let name =
                |level: &Option<String>| level.as_deref().map_or("(other)".to_owned(), brief);
            let names: Vec<_> = track.levels.iter().map(name).collect();
            axis = axis.levels(names.iter().map(String::as_str));
            height = 36 + 20 * names.len().min(40) as u32;
        }
        let mut plot = self.shaded(Plot::new(self.time(), axis).height(height), shades);
        plot = self.finished(plot);
        let mut curves: Vec<_> = track.curves.iter().enumerate().collect();
        curves.sort_by_key(|(_, (strand, _))| *strand != Strand::OtherSlices);
        for (index, (strand, curve)) in curves {
            let (shape, name, ink) = match strand {
                Strand::Value => (Shape::Steps, String::new(), Ink::Series(0)),
                Strand::Slice(key) => {
                    (Shape::Steps, printable(&show::key(&key.0)), Ink::Series(index))
                }
                Strand::OtherSlices => (Shape::Samples, "other slices".to_owned(), Ink::Muted),
                Strand::Proposed => (Shape::Steps, "proposed".to_owned(), Ink::Series(1)),
                Strand::Released => (Shape::Steps, "released".to_owned(), Ink::Series(0)),
                Strand::Rows => (Shape::Samples, String::new(), Ink::Series(0)),
            };
            let shape = if track.is_momentary { Shape::Samples } else { shape };
            // The gaps of one slice would shade the others too.
            let is_alone = !matches!(strand, Strand::Slice(_) | Strand::OtherSlices);
            if is_alone && curve.pieces().iter().any(|piece| piece.has_unknown) {
                let name = match strand {
                    Strand::Released => "nothing released",
                    Strand::Proposed => "no proposal",
                    _ => "no value",
                };
                let id = self.embed(curve, None, |this| this.gaps(curve, shape));
                plot = plot.shared(Shape::Spans, name, Ink::Muted, &id);
            }
            plot = self.curve(plot, (shape, &name, ink), (curve, track.scalar), 1.0);
        }
        plot
    }

    pub fn fixed_limit(plot: Plot, value: f64, scalar: &Scalar) -> Plot {
        let value = as_written(value, scalar);
        let name = format!("limit {} {}", rounded(value, 12), scalar.unit);
        plot.limit(name.trim_end(), Ink::Bad, value)
    }

    pub fn moving_limit(
        &mut self,
        plot: Plot,
        label: &str,
        track: &Track<'_>,
        factor: f64,
    ) -> Plot {
        let label = brief(&label.split_whitespace().collect::<Vec<_>>().join(" "));
        track.curves.iter().fold(plot, |plot, (strand, curve)| {
            let (name, is_mingled) = match strand {
                Strand::Slice(key) => {
                    (format!("limit {label}, {}", brief(&show::key(&key.0))), false)
                }
                Strand::OtherSlices => (format!("limit {label}, other slices"), true),
                _ => (format!("limit {label}"), false),
            };
            let shape =
                if is_mingled || track.is_momentary { Shape::Samples } else { Shape::DashedSteps };
            self.curve(plot, (shape, &name, Ink::Bad), (curve, track.scalar), factor)
        })
    }

    fn shaded(&mut self, mut plot: Plot, shades: &[Shade<'_>]) -> Plot {
        for &(name, ink, lane) in shades.iter().filter(|shade| !shade.2.spans().is_empty()) {
            let id = self.embed(lane, None, |this| this.spans(lane));
            plot = plot.shared(Shape::Spans, name, ink, &id);
        }
        plot
    }

    fn finished(&self, mut plot: Plot) -> Plot {
        if self.warmup > 0 {
            let end = self.seconds(self.start.saturating_add(self.warmup));
            plot = plot.mark("end of the warm-up", Ink::Muted, end);
        }
        plot.linked(self.group)
    }

    fn curve(
        &mut self,
        plot: Plot,
        (shape, name, ink): (Shape, &str, Ink),
        (curve, scalar): (&Curve, &Scalar),
        factor: f64,
    ) -> Plot {
        self.resolution = self.resolution.max(curve.resolution());
        self.lacks_close_up |= curve.lacks_close_up();
        let id = self.embed(curve, Some(factor), |this| {
            let row = |time, piece: &Piece| {
                // A factor brings rounding errors that the recording does not have.
                let scaled = |value| {
                    if factor.abs() == 1.0 { value * factor } else { rounded(value * factor, 14) }
                };
                let [low, high] = [piece.low, piece.high].map(|it| scaled(as_written(it, scalar)));
                let ends = [low.min(high), low.max(high)];
                match low < high || high < low {
                    true => json!([
                        this.seconds(time),
                        number(rounded(ends[0], 7)),
                        number(rounded(ends[1], 7))
                    ]),
                    false => json!([this.seconds(time), number(low)]),
                }
            };
            let last = curve.pieces().last().filter(|_| shape != Shape::Samples);
            let rows = curve.pieces().iter().map(|piece| row(piece.time, piece));
            rows.chain(last.map(|piece| row(this.end, piece))).collect()
        });
        plot.shared(shape, name, ink, &id)
    }

    fn spans(&self, lane: &Lane) -> Json {
        let rows = lane.spans().iter().map(|span| {
            let (from, to) = (self.seconds(span.from), self.seconds(span.to));
            match span.count {
                1 => json!([from, to]),
                count => json!([from, to, format!("{count} times about now")]),
            }
        });
        rows.collect()
    }

    fn gaps(&self, curve: &Curve, shape: Shape) -> Json {
        let pieces = curve.pieces();
        let (mut rows, mut next) = (Vec::new(), 0);
        for run in pieces.chunk_by(|a, b| a.has_unknown == b.has_unknown) {
            next += run.len();
            let end = match shape {
                Shape::Samples => pieces[next - 1].time,
                _ => pieces.get(next).map_or(self.end, |piece| piece.time),
            };
            let (from, to) = (self.seconds(run[0].time), self.seconds(end));
            match run[0].has_unknown {
                true if run.iter().all(|piece| piece.low.is_nan()) => rows.push(json!([from, to])),
                true => rows.push(json!([from, to, "at times"])),
                false => {}
            }
        }
        rows.into()
    }

    fn embed<T>(
        &mut self,
        source: &T,
        factor: Option<f64>,
        rows: impl FnOnce(&Self) -> Json,
    ) -> String {
        let key = (ptr::from_ref(source).addr(), factor.map(f64::to_bits));
        if !self.ids.contains_key(&key) {
            let id = format!("{}-d{}", self.group, self.ids.len());
            self.embedded.push(data(&id, &rows(self)));
            self.ids.insert(key, id);
        }
        self.ids[&key].clone()
    }
}

/// An `f32` with the digits that it would be written with.
fn as_written(value: f64, scalar: &Scalar) -> f64 {
    if scalar.kind == Kind::F32 {
        (value as f32).to_string().parse().unwrap_or(value)
    } else {
        value
    }
}

/// To that many digits, but never a whole number to another.
fn rounded(value: f64, digits: usize) -> f64 {
    let text = format!("{value:.0$e}", digits - 1);
    text.parse().ok().filter(|_| value.abs() < 1e6).unwrap_or(value)
}

fn brief(text: &str) -> String {
    const MAX_CHARACTERS: usize = 80;
    let (start, dots) = wai::trace::shorten(text, MAX_CHARACTERS, "…");
    printable(start) + dots
}
