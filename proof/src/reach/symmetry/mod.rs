//! Finds a model's symmetries, and proves them.
//!
//! A symmetry is a map of the `var`s and the draws with which a step commutes, in every state,
//! reachable or not. It is guessed from names and samples. A guess is enough to look for a failure,
//! which is then run on the model itself, but an answer of `proved` waits for [`Symmetries::prove`].

mod canon;
mod circuit;
mod encode;
mod group;
mod guess;
mod permutation;
mod places;
mod prove;
mod start_filter;
mod starts;

use std::collections::BTreeSet;

use wai_model::Finite;
use wai_program::Constant;

use self::canon::Reordering;
use self::circuit::Wire;
use self::encode::Encoded;
pub use self::group::{Group, Reducer, Renamings};
use self::guess::Guesser;
pub use self::permutation::Permutation;
use self::places::Agents;
pub use self::places::{AXES, Map, Place};
use self::prove::Mapped;
use crate::reach::fairness::Fairness;
use crate::reach::formula::Property;
use crate::reach::limits::Limits;

const SAMPLES: usize = 256;

/// What a search is to settle.
#[derive(Clone, Debug)]
pub enum Subject {
    /// Something that no symmetry is known to keep.
    Dilemmas,
    Checks,
    Claim(Property),
}

impl Subject {
    pub fn claim(&self) -> Option<&Property> {
        if let Subject::Claim(claim) = self { Some(claim) } else { None }
    }
}

/// Maps that are used together or not at all.
#[derive(Clone, Debug)]
struct Symmetry {
    name: String,
    /// `Fixed` for one map of the geometry. Otherwise one rotation, or each [`Permutation::swap`].
    reordering: Reordering,
    maps: Vec<Map>,
    /// For each map and each atom, the atom that says the same of the mapped state.
    atoms: Vec<Vec<Option<usize>>>,
    keeps_checks: bool,
    keeps_start: bool,
    is_proved: bool,
}

#[derive(Default)]
pub struct Symmetries {
    analysis: Option<Analysis>,
    agents: Agents,
    found: Vec<Symmetry>,
}

struct Analysis {
    encoded: Encoded,
    /// Each has the classes of all nodes.
    samples: Vec<Vec<u16>>,
}

/// What the first gives on the mapped places must be what the second gives on the places.
type Pair = (Wire, Wire);

impl Symmetries {
    pub fn guess(finite: &Finite, limits: &Limits) -> Symmetries {
        let Some(encoded) = encode::encode(finite) else { return Symmetries::default() };
        let mut random = fastrand::Rng::with_seed(0);
        let samples = (0..SAMPLES).map(|_| {
            let inputs = encoded.places.iter().map(|place| random.u16(..place.values.len() as u16));
            let mut sample: Vec<_> = inputs.collect();
            sample.resize(encoded.circuit.nodes.len(), 0);
            encoded.circuit.evaluate(&mut sample);
            sample
        });
        let analysis = Analysis { samples: samples.collect(), encoded };
        let places = &analysis.encoded.places;
        let guesser =
            Guesser { places, looks_kept: &|map| !limits.is_late() && analysis.looks_kept(map) };
        let (agents, mut found) = (guesser.agents().unwrap_or_default(), Vec::new());
        if let Some(members) = agents.members.first() {
            let arrays = members.iter().map(|&at| &places[at]).filter(|place| place.is_var);
            let arrays: BTreeSet<_> = arrays.map(|place| place.array.as_str()).collect();
            let (arrays, count) = (Vec::from_iter(arrays).join(" and "), agents.members.len());
            let swaps: Vec<_> =
                (1..count).map(|at| agents.map(places, Permutation::swap(at - 1))).collect();
            if swaps.iter().all(|swap| analysis.looks_kept(swap)) {
                found.push(analysis.symmetry(
                    format!("orders of {arrays}"),
                    Reordering::Free,
                    swaps,
                ));
            }
            let rotation = vec![agents.map(places, Permutation::rotation(count, 1))];
            let name = format!("rotations of {arrays}");
            found.extend(
                (count > 2).then(|| analysis.symmetry(name, Reordering::Rotating, rotation)),
            );
        }
        let geometry = guesser.geometry(&agents.pointers).into_iter();
        found.extend(
            geometry.map(|(name, map)| analysis.symmetry(name, Reordering::Fixed, vec![map])),
        );
        Symmetries { analysis: Some(analysis), agents, found }
    }

    /// Those that keep the subject too, with at most one that reorders, which comes first.
    pub fn keeping(&self, subject: &Subject, fairness: &Fairness) -> Vec<usize> {
        let keeps = |symmetry: &Symmetry| match subject {
            Subject::Dilemmas => false,
            Subject::Checks => symmetry.keeps_checks,
            Subject::Claim(claim) if symmetry.reordering == Reordering::Fixed => {
                let is_fixed = |atom: usize| symmetry.atoms[0][atom] == Some(atom);
                let mut fair = fairness.choices.iter();
                claim.atoms().into_iter().all(is_fixed)
                    && (claim.invariant.is_some()
                        || fair.all(|it| !symmetry.maps[0].moves(it.place)))
            }
            Subject::Claim(claim) => {
                symmetry.atoms.iter().all(|atoms| claim.is_kept(atoms))
                    && symmetry.maps.iter().all(|map| fairness.renamed(map).is_some())
            }
        };
        let mut kept: Vec<_> = (0..self.found.len()).filter(|&at| keeps(&self.found[at])).collect();
        kept.dedup_by(|later, _| self.found[*later].reordering != Reordering::Fixed);
        kept
    }

    /// Proves what was guessed of these symmetries, and drops what it cannot. True if nothing was dropped.
    pub fn prove(&mut self, used: &[usize], limits: &Limits) -> bool {
        let Some(analysis) = &self.analysis else { return true };
        let mut is_whole = true;
        for &at in used.iter().rev() {
            let guessed = &self.found[at];
            let Some(proved) = analysis.prove(guessed.clone(), limits) else {
                self.found.remove(at);
                is_whole = false;
                continue;
            };
            is_whole &= (&proved.atoms, proved.keeps_checks, proved.keeps_start)
                == (&guessed.atoms, guessed.keeps_checks, guessed.keeps_start);
            self.found[at] = proved;
        }
        is_whole
    }
}

impl Analysis {
    fn mapped(&self, map: &Map, sample: &[u16]) -> Vec<u16> {
        let mut mapped = vec![0; sample.len()];
        map.apply(sample, &mut mapped);
        self.encoded.circuit.evaluate(&mut mapped);
        mapped
    }

    fn looks_kept(&self, map: &Map) -> bool {
        self.samples.iter().all(|sample| {
            let mapped = self.mapped(map, sample);
            self.step(map).all(|pair| pair.is_some_and(|pair| agree(&pair, &mapped, sample)))
        })
    }

    /// The equalities that make a map a symmetry of the step. `None` is for a draw that has no
    /// counterpart under the map.
    fn step<'a>(&'a self, map: &'a Map) -> impl Iterator<Item = Option<Pair>> + 'a {
        let Encoded { next, draws, assumptions, .. } = &self.encoded;
        let vars = next.iter().enumerate().map(|(var, wire)| {
            let values = wire.values.iter().map(|&value| match value {
                Constant::Int(at) => Constant::Int(map.values[var][at as usize].into()),
                other => other,
            });
            Some((next[map.to[var]].clone(), Wire { node: wire.node, values: values.collect() }))
        });
        let draws = (next.len()..).zip(draws).flat_map(move |(place, law)| {
            let image = &draws[map.to[place] - next.len()];
            let options = map.values[place].iter().map(|&option| option as usize + 1);
            let positions = [0].into_iter().chain(options).zip(law);
            positions.map(|(at, wire)| {
                (image.len() == law.len()).then(|| (image[at].clone(), wire.clone()))
            })
        });
        vars.chain(draws).chain(fixed(assumptions).map(Some))
    }

    /// Guesses what else these symmetries of the step keep.
    fn symmetry(&self, name: String, reordering: Reordering, maps: Vec<Map>) -> Symmetry {
        let Encoded { atoms, circuit, .. } = &self.encoded;
        let mut symmetry = Symmetry {
            name,
            reordering,
            atoms: Vec::new(),
            keeps_checks: true,
            keeps_start: true,
            is_proved: false,
            maps: Vec::new(),
        };
        for map in &maps {
            let mapped: Vec<_> =
                self.samples.iter().map(|sample| self.mapped(map, sample)).collect();
            let mut holds =
                |pair: &Pair| mapped.iter().zip(&self.samples).all(|(a, b)| agree(pair, a, b));
            let images = atoms.iter().enumerate().map(|(atom, before)| {
                let before = before.as_ref()?;
                let support = circuit.nodes[before.node].support.iter().map(|&place| map.to[place]);
                let support = support.collect();
                let is_image = |after: &Wire| {
                    circuit.nodes[after.node].support == support
                        && holds(&(after.clone(), before.clone()))
                };
                [atom]
                    .into_iter()
                    .chain(0..atoms.len())
                    .find(|&it| atoms[it].as_ref().is_some_and(is_image))
            });
            symmetry.atoms.push(images.collect());
            self.confirm(&mut symmetry, map, &mut holds);
        }
        Symmetry { maps, ..symmetry }
    }

    /// Withdraws from the symmetry the checks and the start, unless the map keeps them.
    fn confirm(&self, symmetry: &mut Symmetry, map: &Map, holds: &mut impl FnMut(&Pair) -> bool) {
        let mut keeps =
            |wires: Option<&Vec<Wire>>| wires.is_some_and(|it| fixed(it).all(|it| holds(&it)));
        symmetry.keeps_checks = symmetry.keeps_checks && keeps(self.encoded.checks.as_ref());
        symmetry.keeps_start = symmetry.keeps_start
            && self.encoded.start.as_ref().is_some_and(|start| {
                let is_drawn = |var: usize| start.draws.iter().any(|draw| draw.0 == var);
                let keeps_first = start.first.iter().enumerate().all(|(var, first)| {
                    let (to, values) = (map.to[var], &map.values[var]);
                    is_drawn(var) == is_drawn(to)
                        && first.iter().all(|&it| start.first[to].contains(&values[it as usize]))
                });
                keeps_first && keeps(Some(&start.assumptions)) && keeps(start.checks.as_ref())
            });
    }

    fn prove(&self, mut symmetry: Symmetry, limits: &Limits) -> Option<Symmetry> {
        if std::mem::replace(&mut symmetry.is_proved, true) {
            return Some(symmetry);
        }
        let Encoded { atoms, circuit, .. } = &self.encoded;
        for (at, map) in symmetry.maps.clone().iter().enumerate() {
            let mut mapped = Mapped::new(circuit, &self.samples, map, limits)?;
            let mut holds =
                |(after, before): &Pair| !limits.is_late() && mapped.gives(after, before);
            self.step(map).all(|pair| pair.is_some_and(|pair| holds(&pair))).then_some(())?;
            for (atom, image) in symmetry.atoms[at].iter_mut().enumerate() {
                let pair = image.and_then(|image| atoms[image].clone().zip(atoms[atom].clone()));
                *image = image.filter(|_| pair.is_some_and(|pair| holds(&pair)));
            }
            self.confirm(&mut symmetry, map, &mut holds);
        }
        Some(symmetry)
    }
}

fn fixed(wires: &[Wire]) -> impl Iterator<Item = Pair> {
    wires.iter().map(|wire| (wire.clone(), wire.clone()))
}

fn agree((after, before): &Pair, mapped: &[u16], sample: &[u16]) -> bool {
    after.values[mapped[after.node] as usize] == before.values[sample[before.node] as usize]
}
