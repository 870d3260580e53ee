//! The adaptation operator: the saved map that a later round starts from.

use serde_json::{Value as Json, json};
use wai::SourceFile;

use crate::Error;
use crate::map::{Map, Region};
use crate::partition::{MAX_CELLS, locate};
use crate::probe::{Class, Sample};
use crate::space::{Bounds, Point, Space, distance};

const VERSION: u64 = 1;
/// Stimuli that are saved besides the counterexamples and the regions' witnesses.
const SPARE_PROBES: usize = 100;
/// One stimulus in so many is saved for lying next to a failure, and no more than so many in all.
const SAMPLES_PER_CLOSE_CALL: usize = 16;
const MAX_CLOSE_CALLS: usize = 400;
/// They are looked for among this many of the permissible stimuli, and a quarter as many failures.
const MAX_COMPARED: usize = 4000;
/// At most one call in so many goes to a saved stimulus.
pub(crate) const CALLS_PER_REPLAY: u64 = 3;

/// An earlier round's map.
pub struct Saved {
    pub(crate) round: u64,
    pub(crate) rules_text: String,
    pub(crate) inputs: Vec<(Class, Bounds)>,
    pub(crate) actions: Vec<(Class, Bounds)>,
    /// Stimuli with the class that they had, the most telling first.
    pub(crate) probes: Vec<(Class, Point)>,
}

fn signature(space: &Space) -> Json {
    let inputs =
        space.inputs.iter().map(|input| format!("{} in {}..{}", input.name, input.low, input.high));
    let mut signature = json!({"inputs": inputs.collect::<Vec<_>>(), "outputs": space.outputs.iter().map(|output| &output.name).collect::<Vec<_>>()});
    if let Some(scenes) = &space.scenes {
        signature["scenes"] = scenes.signature().into();
    }
    signature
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

    /// Permissible stimuli that are the first to fail if a border moves. An unpermissible region
    /// reaches past its true border, so nothing else would show what broke within it.
    fn close_calls(&self) -> Vec<&Sample> {
        let thinned = |is_failure: bool, most: usize| {
            let all =
                self.samples.iter().filter(|it| (it.class == Class::Unpermissible) == is_failure);
            Vec::from_iter(all.clone().step_by(all.count() / most + 1))
        };
        let failures = thinned(true, MAX_COMPARED / 4);
        let near = thinned(false, MAX_COMPARED).into_iter().filter_map(|sample| {
            let gap =
                failures.iter().map(|it| distance(&it.point, &sample.point)).reduce(f64::min)?;
            let regions = self.inputs.iter().map(|region| (region.class, &region.bounds));
            Some((gap, locate(regions, sample.class, &sample.point)?, sample))
        });
        let (mut near, mut counts) = (Vec::from_iter(near), vec![0.0; self.inputs.len()]);
        near.sort_by(|a, b| a.0.total_cmp(&b.0));
        // Each region's nearest comes before the others, so that they spread along the border.
        for (rank, region, _) in &mut near {
            *rank = counts[*region];
            counts[*region] += 1.0;
        }
        near.sort_by(|a, b| a.0.total_cmp(&b.0));
        let count = MAX_CLOSE_CALLS.min(self.samples.len() / SAMPLES_PER_CLOSE_CALL);
        near.into_iter().take(count).map(|it| it.2).collect()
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
            .filter(|example| example.point().is_some() && !example.last().is_bare)
            .map(|example| example.last());
        let witnesses = self.witnesses.iter().map(|&index| &self.samples[index]);
        let spare = self.samples.iter().step_by(self.samples.len() / SPARE_PROBES + 1);
        let probes = examples
            .chain(witnesses)
            .chain(self.close_calls())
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
            return Err(bad(
                "it is a map of other inputs, domains or actions, or of other recordings",
            ));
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
}
