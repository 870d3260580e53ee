//! Plots over the time of one recording.

use std::collections::HashMap;
use std::ptr;

use maud::{Markup, html};
use serde_json::{Value as Json, json};
use wai::history::{Curve, Lane, Piece, Strand, Track};
use wai::schema::{Kind, NANOS_PER_SECOND, Scalar};
use wai::show;
use wai_page::{Axis, Ink, Plot, Shape, data, number};

use super::overview::UNKNOWN;
use crate::text::{counted, printable};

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
}

impl<'a> Plotter<'a> {
    pub fn new(group: &'a str, [origin, start, end]: [i64; 3], warmup: i64) -> Plotter<'a> {
        let (ids, embedded) = Default::default();
        Plotter { group, origin, start, end, warmup, ids, embedded, resolution: None }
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

    pub fn ruler(&self) -> Plot {
        Plot::ruler(self.time()).linked(self.group)
    }

    pub fn strip(&mut self, shades: &[Shade<'_>]) -> Plot {
        self.shaded(Plot::strip(self.time()), shades)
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
            height = (40 + 18 * names.len() as u32).min(280);
        }
        let mut plot = self.shaded(Plot::new(self.time(), axis).height(height), shades);
        let mut curves: Vec<_> = track.curves.iter().enumerate().collect();
        curves.sort_by_key(|(_, (strand, _))| *strand != Strand::OtherSlices);
        for (index, (strand, curve)) in curves {
            let (shape, name, ink) = match strand {
                Strand::Value => (Shape::Steps, String::new(), Ink::Series(0)),
                Strand::Slice(key) => {
                    (Shape::Steps, printable(&show::key(key)), Ink::Series(index))
                }
                Strand::OtherSlices => (Shape::Samples, "other slices".to_owned(), Ink::Muted),
                Strand::Proposed => (Shape::Steps, "proposed".to_owned(), Ink::Series(1)),
                Strand::Released => (Shape::Steps, "released".to_owned(), Ink::Series(0)),
                Strand::Rows => (Shape::Samples, String::new(), Ink::Series(0)),
            };
            if curve.pieces().iter().any(|piece| piece.has_unknown) {
                let name =
                    if *strand == Strand::Released { "nothing released" } else { "no value" };
                let id = self.embed(curve, None, |this| this.gaps(curve, shape));
                plot = plot.shared(Shape::Spans, name, UNKNOWN, &id);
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
        let name = format!("limit {}", brief(label));
        track.curves.iter().fold(plot, |plot, (strand, curve)| {
            let shape =
                if *strand == Strand::OtherSlices { Shape::Samples } else { Shape::DashedSteps };
            self.curve(plot, (shape, &name, Ink::Bad), (curve, track.scalar), factor)
        })
    }

    fn shaded(&mut self, mut plot: Plot, shades: &[Shade<'_>]) -> Plot {
        for &(name, ink, lane) in shades.iter().filter(|shade| !shade.2.spans().is_empty()) {
            let id = self.embed(lane, None, |this| this.spans(lane));
            plot = plot.shared(Shape::Spans, name, ink, &id);
        }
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
        let id = self.embed(curve, Some(factor), |this| {
            let row = |time, piece: &Piece| {
                let [low, high] = [piece.low, piece.high].map(|it| as_written(it, scalar) * factor);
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
                count if span.is_unbroken => json!([from, to, format!("{count} in a row")]),
                count => json!([from, to, counted(count, "time")]),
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
