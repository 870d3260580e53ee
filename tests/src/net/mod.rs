//! Programs in the whole language give the same verdicts however they are run.
//!
//! `scripts/soak` runs these tests on fresh seeds, and adds up what they count.

mod checks;
mod ways;

use std::collections::BTreeMap;

use wai_gate::Detail;

pub use self::ways::{Reference, Way, agree};
use crate::agreement::{inputs, seeds};
use crate::built::{self, BACK_ENDS};
use crate::compiled::DETAILS;
use crate::line::Line;
use crate::model::{Program, Stamped};
use crate::random::{Feature, Generator};

const TRACES: usize = 3;

#[derive(Debug, Default)]
pub struct Counts(BTreeMap<&'static str, usize>);

impl Counts {
    pub fn add(&mut self, what: &'static str, count: usize) {
        *self.0.entry(what).or_default() += count;
    }

    fn note(&mut self, line: &Line) {
        self.add("verdicts", 1);
        match line.text.split(' ').nth(2).filter(|_| line.is_output) {
            Some("passed" | "modified") => self.add("proposals released", 1),
            Some("blocked") => self.add("proposals blocked", 1),
            _ => {}
        }
    }

    pub fn of(&self, what: &str) -> usize {
        self.0.get(what).copied().unwrap_or(0)
    }

    /// In the form that `scripts/soak` looks for.
    pub fn print(&self, test: &str) {
        self.0.iter().for_each(|(what, count)| println!("\ncounted {count} {test}: {what}"));
    }
}

fn case(seed: u64) -> (Program, [Vec<Stamped>; TRACES]) {
    let features = Feature::mix(seed);
    let mut generator = Generator::new(seed, &features);
    let traces = [(); TRACES].map(|()| generator.trace());
    (generator.program().clone(), traces)
}

/// `times` as many seeds as other tests take.
fn more_seeds(times: u64) -> std::ops::Range<u64> {
    seeds().start..seeds().start + times * seeds().count() as u64
}

/// Whether there are too few programs to expect the usual shares.
fn is_sample_small() -> bool {
    seeds().count() < 10
}

#[test]
fn the_live_gate_and_every_replay_agree() {
    let mut counts = Counts::default();
    for seed in more_seeds(3) {
        let (program, traces) = case(seed);
        let detail = DETAILS[seed as usize % DETAILS.len()];
        let mut ways = vec![Way::Live(detail), Way::Shared(detail), Way::Replay(Detail::Holds)];
        ways.extend(DETAILS.map(Way::Checked));
        let reference = if program.is_literal() { Reference::Literal } else { Reference::Replay };
        agree(seed, &program, &traces, reference, &ways, &mut counts);
        counts.add("programs", 1);
    }
    counts.print("gates");
    let [released, blocked] = ["proposals released", "proposals blocked"].map(|it| counts.of(it));
    assert!(is_sample_small() || 3 * released > blocked && 10 * blocked > released, "{counts:?}");
}

#[test]
fn the_provers_executor_agrees() {
    let mut counts = Counts::default();
    for seed in more_seeds(2) {
        let (program, traces) = case(seed);
        agree(seed, &program, &traces[..1], Reference::Replay, &[Way::Prover], &mut counts);
        counts.add("programs", 1);
    }
    counts.print("prover");
    let [given, followed] = ["records given to the prover's executor", "records that it followed"]
        .map(|it| counts.of(it));
    assert!(is_sample_small() || 2 * followed > given, "{counts:?}");
}

/// All are linked into one program for each back end. Only after a difference is each tried alone.
#[test]
fn the_c_and_the_objects_agree() {
    let detail = |seed: u64| DETAILS[seed as usize % 3];
    let seeds = seeds().take(seeds().count().div_ceil(2));
    let cases: Vec<_> = seeds.map(|seed| (seed, case(seed))).collect();
    let built = cases.iter().map(|(seed, (program, traces))| {
        let typed = crate::compiled::compile_any(&program.source()).unwrap();
        let traces = traces.iter().map(|trace| inputs(program, &typed, trace)).collect();
        built::Case::new(&format!("seed{seed}"), typed, detail(*seed), traces)
    });
    let (built, mut counts) = (built.collect::<Vec<_>>(), Counts::default());
    if let Err(difference) = built::compare(&built, &BACK_ENDS) {
        for (seed, (program, traces)) in &cases {
            let way = Way::Built(difference.back_end, detail(*seed));
            agree(*seed, program, traces, Reference::Replay, &[way], &mut counts);
        }
        panic!("{difference:?}");
    }
    counts.add("programs", built.len());
    counts.print("C and objects");
}
