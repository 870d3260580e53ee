//! Which field a column's name means.

use wai_schema::{Event, MAX_ARRAY_LEN, Shape, Slot};

use crate::names::fold;

/// A name such as `odom.pose.x`, `ranges[3]`, `/cmd_vel/linear/x` or `speed [m/s]`.
pub(crate) struct Column<'a> {
    /// Each part of the name, as it is written and folded.
    pub segments: Vec<(&'a str, String)>,
    pub unit: Option<&'a str>,
}

/// A field that a column holds.
pub(crate) struct Target<'a> {
    /// The way down to it: a field's index in a record, or an element's in an array.
    pub steps: Vec<u32>,
    /// `None` if the column is named after the event itself.
    pub slot: Option<&'a Slot>,
    pub names_event: bool,
}

impl<'a> Column<'a> {
    pub fn new(name: &'a str) -> Column<'a> {
        let bracketed = name.strip_suffix([']', ')']).and_then(|name| name.rsplit_once(['[', '(']));
        let (name, unit) = match bracketed {
            Some((name, unit)) if !unit.bytes().all(|byte| byte.is_ascii_digit()) => {
                (name, Some(unit.trim()))
            }
            _ => (name, None),
        };
        let segments =
            segments(name.trim_start_matches('#')).map(|segment| (segment, fold(segment)));
        Column { segments: segments.collect(), unit }
    }

    /// Looks the name up in `event`. It starts with the event's name or topic, unless it `may_be_bare`.
    pub fn find<'e>(
        &self,
        event: &'e Event,
        may_be_bare: bool,
        in_any_case: bool,
    ) -> Option<Target<'e>> {
        let is_named = |(exact, folded): &(&str, String), name: &str| {
            *exact == name || in_any_case && folded.eq_ignore_ascii_case(name)
        };
        let descend = |path: &[(&str, String)], names_event| {
            let mut target = Target { steps: Vec::new(), slot: None, names_event };
            for segment in path {
                let fields = match target.slot.map(|slot| &slot.shape) {
                    None => &event.fields,
                    Some(Shape::Record(fields)) => fields,
                    Some(Shape::Array(array)) => {
                        target
                            .steps
                            .push(segment.0.parse().ok().filter(|&index| index < MAX_ARRAY_LEN)?);
                        target.slot = Some(&array.element);
                        continue;
                    }
                    Some(Shape::Scalar(_)) => return None,
                };
                let index = fields.iter().position(|field| is_named(segment, &field.name))?;
                target.steps.push(index as u32);
                target.slot = Some(&fields[index]);
            }
            Some(target)
        };
        let after = |prefix: &String| {
            let mut path = self.segments.iter();
            let starts_so =
                segments(prefix).all(|name| path.next().is_some_and(|s| is_named(s, name)));
            starts_so.then(|| descend(path.as_slice(), true))?
        };
        if self.segments.is_empty() {
            return None;
        }
        let bare = may_be_bare.then(|| descend(&self.segments, false)).flatten();
        bare.or_else(|| after(&event.name)).or_else(|| event.from.as_ref().and_then(after))
    }
}

fn segments(name: &str) -> impl Iterator<Item = &str> {
    name.split(['.', '/', '[', ']']).map(str::trim).filter(|segment| !segment.is_empty())
}
