//! The adaptation operator: a saved map, and what has changed since.

use serde_json::{Value as Json, json};
use wai::SourceFile;

use crate::Error;
use crate::cover::cover;
use crate::map::{Map, Region};
use crate::partition::{MAX_CELLS, locate};
use crate::probe::{Class, Sample};
use crate::space::{Bounds, Point, Space};

const VERSION: u64 = 1;
/// Stimuli that are saved besides the counterexamples and one from each region.
const SPARE_PROBES: usize = 100;
/// At most one call in so many goes to a saved stimulus.
pub(crate) const CALLS_PER_REPLAY: u64 = 3;

/// An earlier round's map.
pub struct Saved {
    pub(crate) round: u64,
    pub(crate) rules_text: String,
    pub(crate) inputs: Vec<(Class, Bounds)>,
    actions: Vec<(Class, Bounds)>,
    /// Stimuli with the class that they had, the most telling first.
    pub(crate) probes: Vec<(Class, Point)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// `mended`, `broken`, `lost` or `gained`.
    pub name: &'static str,
    pub is_of_actions: bool,
    pub bounds: Bounds,
    /// Stimuli in it that were sent in both rounds and changed class.
    pub replayed: usize,
}

fn signature(space: &Space) -> Json {
    let inputs =
        space.inputs.iter().map(|input| format!("{} in {}..{}", input.name, input.low, input.high));
    json!({"inputs": inputs.collect::<Vec<_>>(), "outputs": space.outputs.iter().map(|output| &output.name).collect::<Vec<_>>()})
}

/// What a saved map keeps of its rules, to tell whether a later round has the same: the files
/// without blank lines and lines of comment, and then the constants that were overridden.
pub fn rules_text(files: &[SourceFile], overrides: &[(String, String)]) -> String {
    let lines = files.iter().flat_map(|file| file.text.lines()).map(str::trim);
    let code = lines.filter(|line| !line.is_empty() && !line.starts_with("//"));
    let sets = overrides.iter().map(|(name, value)| format!("{name}={value}"));
    code.map(str::to_owned).chain(sets).collect::<Vec<_>>().join("\n")
}

impl Map {
    /// Why this map must not be saved over `saved`, the one that it started from, or as a new one.
    pub fn why_not_to_save(&self, saved: Option<&Saved>) -> Option<String> {
        if !self.has_judged() {
            return Some("no action was judged".to_owned());
        }
        let budget = saved.filter(|_| !self.is_retested)?.budget_to_retest();
        Some(format!("not all its stimuli were sent again, which takes a budget of {budget}"))
    }

    /// The text that [`Saved::read`] reads.
    pub fn save(&self) -> String {
        let boxes = |regions: &[Region]| -> Json {
            regions
                .iter()
                .map(|region| json!([region.class.name(), region.bounds.0.as_flattened()]))
                .collect()
        };
        let examples = self
            .examples
            .iter()
            .filter(|example| example.point().is_some())
            .map(|example| example.last());
        let witnesses = self.witnesses.iter().map(|&index| &self.samples[index]);
        let spare = self.samples.iter().step_by(self.samples.len() / SPARE_PROBES + 1);
        let probes = examples
            .chain(witnesses)
            .chain(spare)
            .map(|sample| json!([sample.class.name(), sample.point]));
        let saved = json!({
            "version": VERSION, "round": self.round, "space": signature(&self.space), "rules": self.rules_text,
            "inputs": boxes(&self.inputs), "actions": boxes(&self.actions), "probes": probes.collect::<Json>(),
        });
        format!("{saved}\n")
    }
}

impl Saved {
    pub fn read(text: &str, space: &Space) -> Result<Saved, Error> {
        let bad =
            |why: &str| Error::new("bad-map", why).help("name another file to start a new map");
        let saved: Json = serde_json::from_str(text)
            .map_err(|error| bad(&format!("it is not a saved map: {error}")))?;
        if saved["version"] != VERSION {
            return Err(bad(&format!("it is not a saved map of version {VERSION}")));
        } else if saved["space"] != signature(space) {
            return Err(bad("it is a map of other inputs, domains or actions"));
        }
        Saved::decode(&saved, space).ok_or_else(|| bad("the saved map is damaged"))
    }

    fn decode(saved: &Json, space: &Space) -> Option<Saved> {
        let rows = |key: &str, len: usize| -> Option<Vec<(Class, Point)>> {
            let rows = saved[key].as_array()?.iter().map(|row| {
                let class = Class::ALL.into_iter().find(|class| row[0] == class.name())?;
                let numbers = row[1].as_array().filter(|numbers| numbers.len() == len)?;
                Some((class, numbers.iter().map(|x| x.as_f64().unwrap_or(f64::NAN)).collect()))
            });
            rows.collect()
        };
        let boxes = |key: &str, axes: usize| -> Option<Vec<(Class, Bounds)>> {
            Some(
                rows(key, 2 * axes)?
                    .into_iter()
                    .map(|(class, ends)| (class, Bounds(ends.as_chunks().0.to_vec())))
                    .collect(),
            )
        };
        let (inputs, probes) =
            (boxes("inputs", space.inputs.len())?, rows("probes", space.inputs.len())?);
        let volume: f64 = inputs.iter().map(|(_, bounds)| bounds.volume()).sum();
        let mut sides = inputs.iter().flat_map(|(_, bounds)| &bounds.0);
        let is_sound = (inputs.is_empty() || (volume - 1.0).abs() < 1e-6)
            && inputs.len() <= MAX_CELLS
            && sides.all(|&[low, high]| 0.0 <= low && low <= high && high <= 1.0)
            && probes.iter().flat_map(|probe| &probe.1).all(|x| (0.0..=1.0).contains(x));
        let (round, actions) = (saved["round"].as_u64()?, boxes("actions", space.outputs.len())?);
        let rules_text = saved["rules"].as_str().unwrap_or_default().to_owned();
        is_sound.then_some(Saved { round, rules_text, inputs, actions, probes })
    }

    /// The least budget on which all its stimuli are sent again.
    fn budget_to_retest(&self) -> u64 {
        CALLS_PER_REPLAY * self.probes.len() as u64
    }

    /// Boundaries shift a little from round to round, so a change is reported only where a
    /// stimulus shows it. `replays` pair an old class with the new sample.
    pub(crate) fn changes(&self, map: &Map, replays: &[(Class, Sample)]) -> Vec<Change> {
        if !map.has_judged() || map.has_other_rules {
            return Vec::new();
        }
        let was_at = |class, point: &[f64]| {
            let boxes = self.inputs.iter().map(|(class, bounds)| (*class, bounds));
            locate(boxes, class, point).map(|at| &self.inputs[at])
        };
        let unmapped = map.examples.iter().filter_map(|example| {
            let meets = |(class, bounds): &(Class, Bounds)| {
                *class >= example.class() && bounds.intersection(&example.hull).is_some()
            };
            let was = was_at(example.class(), example.point()?)?.0;
            (!self.inputs.iter().any(meets)).then_some((was, example.last(), 0))
        });
        let mut changes: Vec<Change> = Vec::new();
        for (was, sample, replayed) in
            replays.iter().map(|(was, sample)| (*was, sample, 1)).chain(unmapped)
        {
            let name = match (was, sample.class) {
                (was, is) if was == is => continue,
                (Class::Unpermissible, _) => "mended",
                (_, Class::Unpermissible) => "broken",
                (Class::Efficient, _) => "lost",
                _ => "gained",
            };
            let boxes = map.inputs.iter().map(|region| (region.class, &region.bounds));
            let is = locate(boxes, sample.class, &sample.point).map(|at| &map.inputs[at]);
            let both = was_at(was, &sample.point)
                .zip(is)
                .and_then(|(was, is)| was.1.intersection(&is.bounds));
            let Some(bounds) = both else { continue };
            match changes.iter_mut().find(|change| change.name == name && change.bounds == bounds) {
                Some(change) => change.replayed += replayed,
                None => changes.push(Change { name, is_of_actions: false, bounds, replayed }),
            }
        }
        // The two rounds' cuts part one change into many pieces, which are joined again.
        changes.sort_by_key(|change| change.name);
        let joined = changes.chunk_by(|a, b| a.name == b.name).flat_map(|pieces| {
            let covers = cover(pieces.iter().map(|piece| &piece.bounds), map.slack());
            covers.into_iter().map(|cover| Change {
                replayed: cover.parts.iter().map(|&at| pieces[at].replayed).sum(),
                bounds: cover.bounds,
                ..pieces[0]
            })
        });
        let mut changes: Vec<_> = joined.collect();

        let now: Vec<_> =
            map.actions.iter().map(|region| (region.class, region.bounds.clone())).collect();
        for (these, those, names) in
            [(&self.actions, &now, ["lost", "mended"]), (&now, &self.actions, ["gained", "broken"])]
        {
            for (class, bounds) in these.iter().filter(|_| map.is_retested && !now.is_empty()) {
                if !those
                    .iter()
                    .any(|other| other.0 == *class && other.1.intersection(bounds).is_some())
                {
                    let name = names[usize::from(*class == Class::Unpermissible)];
                    changes.push(Change {
                        name,
                        is_of_actions: true,
                        bounds: bounds.clone(),
                        replayed: 0,
                    });
                }
            }
        }
        changes
    }
}
