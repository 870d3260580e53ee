//! The CSV of Foxglove's plot panel, turned into a wide file.
//!
//! It has a row for each point, one series after another, so all of it is read before any is given.

use std::io::Write;
use std::ops::Range;

use rustc_hash::FxHashMap;
use wai_schema::Schema;

use super::header::{Header, MAX_COLUMNS};
use super::split::{Splitter, write_cell};
use crate::error::{Problem, TraceError};
use crate::names::fold;
use crate::text::{Input, TimeUnit};
use crate::trace::Options;

const MAX_HELD_BYTES: usize = 256 << 20;

struct Point {
    time: i64,
    /// Of the messages that its topic has at that time.
    rank: u32,
    series: u32,
    line: u64,
    value: Range<u32>,
}

#[derive(Default)]
struct Plot {
    labels: Vec<String>,
    places: FxHashMap<Vec<u8>, u32>,
    points: Vec<Point>,
    values: Vec<u8>,
}

pub(super) fn pivot(
    mut input: Input,
    header: &Header,
    schema: &Schema,
    options: &Options,
) -> Result<(Input, Header), TraceError> {
    let mut plot = Plot::default();
    // The series that a cut has lost are not known, so no start of the file can be trusted.
    plot.read(&mut input, header)
        .map_err(|it| input.locate(Problem { is_cut_short: false, ..it }))?;
    plot.sort();
    let names = plot.labels.iter().map(|label| column_name(label, schema, options));
    let names = ["time_ns".to_owned()].into_iter().chain(names).collect();
    let wide = Header { names, time: 0, unit: TimeUnit::new(1), event: None, ..header.clone() };
    let lines = plot.rows(0).map(|row| row[0].line).collect();
    let (mut done, delimiter) = (0, header.delimiter);
    let input = input.reordered(lines, move |out| {
        let Some(row) = plot.rows(done).next() else { return Ok(false) };
        done += row.len();
        plot.write(row, delimiter, out).map(|()| true)
    });
    Ok((input, wide))
}

/// `/scan.ranges[:]` plots each element of an array.
fn is_whole_array(label: &str) -> bool {
    label.ends_with("[:]")
}

fn column_name(label: &str, schema: &Schema, options: &Options) -> String {
    let name = label.strip_suffix("[:]").unwrap_or(label).replace('"', "");
    let renamed = schema.events.iter().find_map(|event| {
        let field = name.strip_prefix(&options.topic(event)).filter(|it| it.starts_with('.'))?;
        (options.topic(event) != Options::default().topic(event))
            .then(|| event.name.clone() + field)
    });
    // Any other slice must not pass for a unit in brackets.
    renamed.unwrap_or(name).replace(':', "] to [")
}

impl Plot {
    fn read(&mut self, input: &mut Input, header: &Header) -> Result<(), Problem> {
        let at = |wanted| header.names.iter().position(|name| fold(name) == wanted).unwrap_or(0);
        let (topic, value, mut splitter) =
            (at("topic"), at("value"), Splitter::new(header.delimiter));
        while let Some(len) = splitter.split_next(input)? {
            let row = splitter.row();
            if !header.is_filler(row) {
                let width = header.names.len();
                if row.len() <= topic.max(value).max(header.time) || !row.is_blank_from(width) {
                    return Err(Problem::new(format!(
                        "the row has {} cells, and the header {width}",
                        row.len()
                    )));
                }
                let (time, series) =
                    (header.unit.parse(row.text(header.time))?, self.series(row.text(topic))?);
                let start = self.values.len() as u32;
                self.values.extend_from_slice(row.text(value));
                let value = start..self.values.len() as u32;
                self.points.push(Point { time, rank: 0, series, line: input.line, value });
                if self.values.len() + self.points.len() * size_of::<Point>() > MAX_HELD_BYTES {
                    let cause =
                        format!("the plot's points take more than {} MiB", MAX_HELD_BYTES >> 20);
                    return Err(
                        Problem::new(cause).hint("replay the recording that it was made from")
                    );
                }
            }
            input.consume_lines(len);
        }
        Ok(())
    }

    fn series(&mut self, label: &[u8]) -> Result<u32, Problem> {
        if let Some(&series) = self.places.get(label) {
            return Ok(series);
        } else if self.labels.len() == MAX_COLUMNS || label.len() > 1024 {
            return Err(Problem::new(format!(
                "there are more than {MAX_COLUMNS} series, or a label has more than 1024 bytes"
            )));
        }
        self.labels.push(String::from_utf8_lossy(label).into_owned());
        Ok(*self.places.entry(label.to_vec()).or_insert(self.labels.len() as u32 - 1))
    }

    /// Where a series has several points at one time, each is another message.
    fn sort(&mut self) {
        self.points.sort_by_key(|point| (point.time, point.series));
        for run in self.points.chunk_by_mut(|a, b| (a.time, a.series) == (b.time, b.series)) {
            if !is_whole_array(&self.labels[run[0].series as usize]) {
                run.iter_mut().zip(0..).for_each(|(point, rank)| point.rank = rank);
            }
        }
        self.points.sort_by_key(|point| (point.time, point.rank, point.series));
    }

    /// The points of each row, from the point `first` on.
    fn rows(&self, first: usize) -> impl Iterator<Item = &[Point]> {
        self.points[first..].chunk_by(|a, b| (a.time, a.rank) == (b.time, b.rank))
    }

    fn write(&self, row: &[Point], delimiter: u8, out: &mut Vec<u8>) -> Result<(), Problem> {
        write!(out, "{}", row[0].time)?;
        let (mut columns, mut cell) = (0, Vec::new());
        for points in row.chunk_by(|a, b| a.series == b.series) {
            let column = points[0].series as usize + 1;
            out.resize(out.len() + column - std::mem::replace(&mut columns, column), delimiter);
            cell.clear();
            for (index, Point { value, .. }) in points.iter().enumerate() {
                let value = &self.values[value.start as usize..value.end as usize];
                cell.extend((index > 0).then_some(b' '));
                // An empty cell would leave the message out of the row.
                cell.extend(if value.is_empty() { b"nan" } else { value });
            }
            write_cell(out, &cell, delimiter);
        }
        out.resize(out.len() + self.labels.len() - columns, delimiter);
        out.push(b'\n');
        Ok(())
    }
}
