//! The CSV that `rostopic echo -p` and `mcap cat` write, put into the plain form.

use std::io::Write;

use rustc_hash::FxHashSet;
use wai_schema::{NANOS_PER_SECOND, Schema, Seconds, Shape, Slot};

use super::columns::Column;
use super::header::Header;
use super::plan::unit;
use super::split::{Splitter, write_cell};
use crate::coverage::parts;
use crate::error::Problem;
use crate::names::{fold, time_parts};
use crate::text::{Input, TimeUnit};

/// The tools whose header gives them away.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Rostopic,
    McapCat,
    /// Foxglove's plot panel.
    Plot,
}

/// What becomes of a cell. These tools write a ROS time as one number.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Treatment {
    Kept,
    /// Into seconds and nanoseconds.
    Split,
    InSeconds,
}

impl Dialect {
    /// With the column of the time.
    pub fn of(names: &[String]) -> Option<(Dialect, usize)> {
        let at = |wanted: &str| names.iter().position(|name| fold(name) == wanted);
        let has = |wanted: [&str; 2]| wanted.iter().all(|name| at(name).is_some());
        let rostopic = at("%time").map(|time| (Dialect::Rostopic, time));
        let mcap = at("log_time").filter(|_| has(["publish_time", "sequence"]));
        let plot = at("receive_time").filter(|_| has(["topic", "value"]));
        (rostopic.or(mcap.map(|time| (Dialect::McapCat, time))))
            .or(plot.map(|time| (Dialect::Plot, time)))
    }

    pub fn translate(self, input: Input, mut header: Header, schema: &Schema) -> (Input, Header) {
        let mut declared = FxHashSet::default();
        schema.events.iter().for_each(|event| collect_names(&event.fields, &mut declared));
        if self == Dialect::Rostopic {
            name_as_fields(&mut header.names, &declared);
        } else {
            for own in ["publish_time", "sequence"] {
                header.names.iter_mut().find(|name| fold(name) == own).map(String::clear);
            }
            header.names.iter_mut().for_each(|name| *name = uncamel(name, &declared));
        }
        header.names[header.time] = "log_time".to_owned();

        let treatments =
            Vec::from_iter(header.names.iter().map(|name| self.treatment(name, schema)));
        if treatments.iter().all(|it| it.0 == Treatment::Kept) {
            return (input, header);
        }
        let mut plain = header.clone();
        plain.names = treatments.iter().flat_map(|it| it.1.clone()).collect();
        plain.time = treatments[..header.time].iter().map(|it| it.1.len()).sum();
        let treatments = treatments.into_iter().map(|it| it.0).collect();
        (rewrite_times(input, header, treatments), plain)
    }

    /// With the names of the columns that it becomes.
    fn treatment(self, name: &str, schema: &Schema) -> (Treatment, Vec<String>) {
        let column = Column::new(name);
        let slots = schema.events.iter().filter_map(|event| column.find(event, true, true)?.slot);
        for slot in slots.filter(|slot| slot.is_stored()) {
            if let Some(halves) = time_parts(slot) {
                return (
                    Treatment::Split,
                    halves.map(|half| format!("{name}.{}", half.name)).into(),
                );
            } else if slot.name == "stamp" && unit(slot) == Some("s") {
                return (Treatment::InSeconds, vec![name.to_owned()]);
            }
        }
        (Treatment::Kept, vec![name.to_owned()])
    }
}

fn collect_names(slots: &[Slot], names: &mut FxHashSet<String>) {
    for slot in slots {
        names.insert(slot.name.to_lowercase());
        if !matches!(slot.shape, Shape::Scalar(_)) {
            collect_names(parts(slot), names);
        }
    }
}

/// `field.poses0.x` becomes `poses[0].x`. An array shows itself by its element 0, unless a field is
/// declared with that very name.
fn name_as_fields(names: &mut [String], declared: &FxHashSet<String>) {
    let mut arrays = FxHashSet::default();
    let is_declared = |name: &str| declared.contains(&name.to_lowercase());
    let paths = Vec::from_iter(names.iter().map(|name| match name.split_once('.') {
        Some((first, path)) if fold(first) == "field" => path.to_owned(),
        _ => name.clone(),
    }));
    let ends = |path: &str| {
        Vec::from_iter(
            path.match_indices('.').map(|it| it.0).chain([path.len()]).take(wai_msg::MAX_DEPTH),
        )
    };
    for path in &paths {
        arrays.extend(ends(path).into_iter().filter_map(|end| path[..end].strip_suffix('0')));
    }
    for (name, path) in names.iter_mut().zip(&paths) {
        let mut start = 0;
        name.clear();
        for end in ends(path) {
            let digits =
                start + path[start..end].trim_end_matches(|c: char| c.is_ascii_digit()).len();
            let split = (digits..end).take(10).find(|&at| arrays.contains(&path[..at]));
            match split.filter(|_| !is_declared(path[start..end].trim_start_matches('.'))) {
                Some(at) => name.extend([&path[start..at], "[", &path[at..end], "]"]),
                None => name.push_str(&path[start..end]),
            }
            start = end;
        }
    }
}

/// Protobuf's JSON, which `mcap cat` flattens, writes `frame_id` as `frameId`.
fn uncamel(name: &str, declared: &FxHashSet<String>) -> String {
    let segments = name.split('.').map(|segment| {
        let letters = segment
            .chars()
            .flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase()));
        let snake: String = letters.collect();
        let is_meant = declared.contains(&snake) && !declared.contains(&segment.to_lowercase());
        if is_meant { snake } else { segment.to_owned() }
    });
    segments.collect::<Vec<_>>().join(".")
}

fn rewrite_times(input: Input, header: Header, treatments: Vec<Treatment>) -> Input {
    let (mut splitter, delimiter, unit) =
        (Splitter::new(header.delimiter), header.delimiter, TimeUnit::ros());
    input.rewritten(move |input, out| {
        let Some(len) = splitter.split_next(input)? else { return Ok(false) };
        let (row, is_cut) = (splitter.row(), input.ends_abruptly_at(len));
        for column in (0..row.len()).filter(|_| !header.is_filler(row)) {
            out.extend((column > 0).then_some(delimiter));
            let text = row.text(column);
            // Protobuf's JSON writes a duration as `1.5s`.
            let nanos = || match text.strip_suffix(b"s") {
                Some(seconds) => TimeUnit::seconds().parse(seconds),
                None => unit.parse(text),
            };
            match treatments.get(column) {
                None | Some(Treatment::Kept) => write_cell(out, text, delimiter),
                Some(Treatment::Split) if text.is_empty() => out.push(delimiter),
                Some(_) if text.is_empty() => {}
                Some(Treatment::InSeconds) => write!(out, "{}", Seconds(nanos()?))?,
                Some(Treatment::Split) => {
                    let (nanos, mark) = (nanos()?, char::from(delimiter));
                    let (whole, part) =
                        (nanos.div_euclid(NANOS_PER_SECOND), nanos.rem_euclid(NANOS_PER_SECOND));
                    write!(out, "{whole}{mark}{part}")?
                }
            }
        }
        out.extend((!is_cut).then_some(b'\n'));
        input.consume_lines(len);
        Ok::<_, Problem>(true)
    })
}
