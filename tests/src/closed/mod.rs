//! Closed models: runs, exhaustive steps and replays must tell one story.

mod finite;
mod integers;
mod laws;
mod loops;
mod proofs;
mod random;
mod runs;

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use wai::model::{Model, Options};

fn rng(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

fn model(source: &str, observe: &[&str]) -> Model {
    let observe = observe.iter().map(|&label| label.into()).collect();
    let options = Options { observe, margins: true, ..Options::default() };
    Model::compile(wai::compile(source).unwrap(), &options).unwrap()
}
