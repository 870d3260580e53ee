//! The map of a function.

use std::num::NonZeroU64;
use std::path::PathBuf;

use pyo3::prelude::*;
use wai::Loaded;
use wai_explore::{Footage, Options, Saved, Space, rules_text};
use wai_page::Circumstances;

use super::{lanes, refusal, words};
use crate::error::{bad_input, with_hint};
use crate::job::detached;
use crate::program::Program;
use crate::run::{duration, time_unit};

/// As many as a round has testers.
const LANES: usize = 8;

/// The options of `wai explore`, from a `wai._explore.Search`.
#[derive(FromPyObject)]
struct Search {
    recordings: Vec<PathBuf>,
    vary: Vec<String>,
    remaps: Vec<(String, String)>,
    namespace: Option<String>,
    #[pyo3(from_py_with = time_unit)]
    time_unit: Option<NonZeroU64>,
    domains: Vec<(String, [f64; 2])>,
    budget: Option<u64>,
    frugal: bool,
    batch: usize,
    seed: u64,
    epsilon: f64,
    steps: usize,
    period: String,
    checks: Vec<String>,
    target: Vec<(String, f64)>,
    tolerance: f64,
    constants: Vec<(String, String)>,
    /// The text of an earlier map.
    saved: Option<String>,
}

impl Search {
    fn space(&self, loaded: &Loaded, period: i64) -> PyResult<(Space, Vec<String>)> {
        if self.recordings.is_empty() {
            let space = Space::new(&loaded.program, &self.domains).map_err(refusal)?;
            let notes = space.warning().iter().map(words).collect();
            return Ok((space, notes));
        }
        let footage = Footage {
            recordings: self.recordings.clone(),
            topics: wai::trace::Options {
                remaps: self.remaps.clone(),
                namespace: self.namespace.clone(),
                time_unit: self.time_unit,
                ..Default::default()
            },
            vary: self.vary.clone(),
            steps: self.steps,
            period,
        };
        let (space, notes) =
            Space::of_recordings(&loaded.program, &footage, &self.domains).map_err(refusal)?;
        Ok((space, notes.iter().map(|note| with_hint(&note.message, &note.hint)).collect()))
    }
}

#[pyclass(frozen, module = "wai._native")]
pub struct Map {
    map: wai_explore::Map,
    sources: Vec<String>,
    why_not_to_save: Option<String>,
    #[pyo3(get)]
    notes: Vec<String>,
}

#[pymethods]
impl Map {
    /// Explores `controller`, which answers a list of stimuli.
    #[new]
    fn new(program: &Program, search: Search, controller: &Bound<'_, PyAny>) -> PyResult<Map> {
        let (loaded, period) = (&program.loaded, duration("period", &search.period)?);
        if loaded.program.model.is_some() {
            return Err(bad_input("the rules are a model, which has no controller to explore"));
        } else if !(1..=86_400 * wai::schema::NANOS_PER_SECOND).contains(&period) {
            return Err(bad_input("period must be above zero and at most a day"));
        }
        let (space, mut notes) = detached(controller.py(), |_| search.space(loaded, period))?;
        let saved = search.saved.as_deref().map(|text| Saved::read(text, &space));
        let saved = saved.transpose().map_err(refusal)?;
        let options = Options {
            budget: search.budget.unwrap_or(space.usual_budget(search.frugal)),
            seed: search.seed,
            epsilon: search.epsilon,
            steps: search.steps,
            period,
            has_shepherd: true,
            is_frugal: search.frugal,
            checks: search.checks,
            target: search.target,
            tolerance: search.tolerance,
            rules_text: rules_text(&loaded.files, &search.constants),
        };
        let count = if search.batch == 1 { 1 } else { LANES };
        let map = lanes::serve(controller, [count, search.batch], |mut lanes, stop| {
            let subject = (&loaded.program, &space);
            wai_explore::explore(subject, &mut lanes, &options, saved.as_ref(), stop, |_| {})
                .map_err(refusal)
        })?;
        if let Some((fault, _)) = map.faults.first() {
            return Err(bad_input(format!(
                "the controller's answer is unusable: {}",
                fault.message
            )));
        }
        notes.extend(map.warnings().iter().map(words));
        let sources = loaded.files.iter().map(|file| file.text.clone()).collect();
        Ok(Map { why_not_to_save: map.why_not_to_save(saved.as_ref()), map, sources, notes })
    }

    /// Whether `wai explore` would exit with 0.
    #[getter]
    fn ok(&self) -> bool {
        !self.map.has_findings() && self.map.doubts().is_empty()
    }

    fn lines(&self) -> Vec<String> {
        self.map.lines().iter().map(ToString::to_string).collect()
    }

    fn html(&self, title: &str, options: Vec<String>) -> String {
        self.map.html(title, &Circumstances { warnings: self.notes.clone(), options })
    }

    fn rules(&self) -> String {
        let texts = Vec::from_iter(self.sources.iter().map(String::as_str));
        self.map.rules(texts[0], &texts[1..])
    }

    fn save(&self) -> PyResult<String> {
        match &self.why_not_to_save {
            Some(why) => {
                Err(bad_input(format!("no later round can start from this map, since {why}")))
            }
            None => Ok(self.map.save()),
        }
    }
}
