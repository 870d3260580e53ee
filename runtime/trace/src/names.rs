//! Comparing the names in a trace with the declared ones.

use strsim::osa_distance;
use wai_schema::{Shape, Slot};

/// Longer names are not compared, since the time that it takes grows with their square.
pub(crate) const MAX_NAME_BYTES: usize = 256;
/// How many undeclared names are remembered for suggestions.
pub(crate) const MAX_STRANGERS: usize = 1024;

/// A name without the differences that spreadsheets and typists add.
pub(crate) fn fold(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}

/// What ROS 1, ROS 2 and protobuf call the parts of a time.
const TIME_PARTS: [&[&str]; 2] =
    [&["sec", "secs", "seconds"], &["nanosec", "nsecs", "nsec", "nanos"]];

/// Its seconds and its nanoseconds, if it is a ROS time or duration.
pub(crate) fn time_parts(slot: &Slot) -> Option<[&Slot; 2]> {
    let Shape::Record(fields) = &slot.shape else { return None };
    let [whole, part] = &fields[..] else { return None };
    let is_time = TIME_PARTS[0].contains(&&*whole.name) && TIME_PARTS[1].contains(&&*part.name);
    is_time.then_some([whole, part])
}

/// The slot for a message's field: the one of its name, or else one that none of its `siblings`
/// takes and that is named as another version of the message would, such as `k` for ROS 1's `K`.
pub(crate) fn find_field<'a>(
    slots: &[Slot],
    name: &str,
    siblings: impl Iterator<Item = &'a str>,
) -> Option<usize> {
    let is_alike = |a: &str, b: &str| {
        a.eq_ignore_ascii_case(b) || TIME_PARTS.iter().any(|it| it.contains(&a) && it.contains(&b))
    };
    slots.iter().position(|slot| slot.name == name).or_else(|| {
        let index = slots.iter().position(|slot| is_alike(&slot.name, name))?;
        (siblings.filter(|it| is_alike(it, name)).count() == 1).then_some(index)
    })
}

/// The candidate most like `name`, if any is like it at all.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().filter_map(|candidate| {
        let (edits, len) = distance(candidate, name)?;
        let overlaps = candidate.contains(name) || name.contains(candidate);
        (edits <= len.div_ceil(2) || overlaps && !candidate.is_empty())
            .then_some((edits, candidate))
    });
    scored.min().map(|(_, candidate)| candidate)
}

/// Whether `found` is more likely a slip for `declared` than a name of its own.
pub fn is_misspelling(found: &str, declared: &str) -> bool {
    distance(found, declared)
        .is_some_and(|(edits, len)| edits < len && edits <= 1 + usize::from(len >= 8))
}

/// The edits between the parts of two dotted names that differ, and the length of those parts.
/// `found` may name just a record that holds `declared`.
fn distance(found: &str, declared: &str) -> Option<(usize, usize)> {
    if found.len().max(declared.len()) > MAX_NAME_BYTES {
        return None;
    }
    let (found, declared) = (found.to_lowercase(), declared.to_lowercase());
    let (mut found, mut declared) = (found.as_str(), declared.as_str());
    while let Some((a, b)) = found.split_once('.').zip(declared.split_once('.'))
        && a.0 == b.0
    {
        (found, declared) = (a.1, b.1);
    }
    let record = declared.split_once('.').filter(|_| !found.contains('.')).map(|parts| parts.0);
    let measure = |declared: &str| {
        (osa_distance(found, declared), found.chars().count().max(declared.chars().count()))
    };
    std::iter::once(declared).chain(record).map(measure).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_are_told_from_other_names() {
        for (found, declared) in
            [("angualr", "angular.z"), ("linear_y", "linear.y"), ("W", "w"), ("a.sped", "a.speed")]
        {
            assert!(is_misspelling(found, declared), "{found}");
        }
        for (found, declared) in [("x", "w"), ("linear.id", "linear.y"), ("note", "mode")] {
            assert!(!is_misspelling(found, declared), "{found}");
        }
        assert_eq!(nearest("/cmd_vel_raw", ["/odom", "/cmd_vel"]), Some("/cmd_vel"));
        assert_eq!(nearest("speed", ["battery"]), None);
    }
}
