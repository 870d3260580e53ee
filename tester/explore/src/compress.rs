//! The compression operator in the action space: a few boxes around each class's actions.

use crate::map::Region;
use crate::probe::{Class, Sample};
use crate::space::Bounds;

/// A class is parted where its actions leave this share of an output's whole range empty.
const GAP: f64 = 0.15;
/// So each class has at most eight boxes.
const MAX_DEPTH: u32 = 3;

pub(crate) fn action_regions(samples: &[Sample]) -> Vec<Region> {
    let acted = || samples.iter().filter(|sample| sample.action.iter().any(|x| !x.is_nan()));
    let Some(whole) = hull(acted().map(|sample| &sample.action[..])) else { return Vec::new() };
    let mut regions = Vec::new();
    for class in Class::ALL.into_iter().rev() {
        let actions =
            acted().filter(|sample| sample.class == class).map(|sample| &sample.action[..]);
        let mut groups = vec![(actions.collect::<Vec<_>>(), 0)];
        while let Some((group, depth)) = groups.pop() {
            if let Some((axis, cut)) = widest_gap(&group, &whole).filter(|_| depth < MAX_DEPTH) {
                let (above, below) = group.into_iter().partition(|action| action[axis] > cut);
                groups.extend([(above, depth + 1), (below, depth + 1)]);
            } else if let Some(bounds) = hull(group.iter().copied()) {
                regions.push(Region {
                    class,
                    bounds,
                    samples: group.len(),
                    error: None,
                    is_pure: false,
                });
            }
        }
    }
    regions
}

fn hull<'a>(mut actions: impl Iterator<Item = &'a [f64]>) -> Option<Bounds> {
    let mut hull = Bounds::at(actions.next()?);
    actions.for_each(|action| hull.include(action));
    Some(hull)
}

fn widest_gap(actions: &[&[f64]], whole: &Bounds) -> Option<(usize, f64)> {
    let mut widest = (GAP, None);
    for (axis, [low, high]) in whole.0.iter().enumerate() {
        let mut line: Vec<_> = actions.iter().map(|action| action[axis]).collect();
        line.sort_unstable_by(f64::total_cmp);
        for pair in line.windows(2) {
            let gap = (pair[1] - pair[0]) / (high - low);
            if gap > widest.0 {
                widest = (gap, Some((axis, pair[0])));
            }
        }
    }
    widest.1
}
