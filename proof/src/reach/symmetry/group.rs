//! The symmetries that one search uses, as they act on states, atoms and fair options.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use wai_model::Finite;

use super::canon::{Canon, Reordering, Scratch};
use super::starts::Starts;
use super::{Permutation, Symmetries};
use crate::reach::fairness::Fairness;
use crate::reach::formula::Family;

/// The default has no symmetry.
#[derive(Default)]
pub struct Group {
    pub names: Vec<String>,
    canon: Option<Canon>,
    /// The slots that can change, each with its least value.
    lows: Vec<(usize, i64)>,
    /// For the rotation by one, or for each [`Permutation::swap`].
    generators: Vec<Renaming>,
    pub starts: Starts,
}

/// What each atom and each fair option is called once the agents are reordered.
#[derive(Clone, Debug)]
pub struct Renaming {
    pub atoms: Vec<usize>,
    pub options: Vec<usize>,
}

impl Renaming {
    pub fn options(&self, mask: u64) -> u64 {
        wai_replay::bits(mask).fold(0, |renamed, option| renamed | 1 << self.options[option])
    }
}

impl Group {
    /// The group of the `used` symmetries. If it is too large, the last ones are left out.
    pub fn new(finite: &Finite, fairness: &Fairness, all: &Symmetries, used: &[usize]) -> Group {
        let groups =
            (1..=used.len()).rev().map(|count| Group::of(finite, fairness, all, &used[..count]));
        groups.flatten().next().unwrap_or_default()
    }

    fn of(finite: &Finite, fairness: &Fairness, all: &Symmetries, used: &[usize]) -> Option<Group> {
        let encoded = &all.analysis.as_ref()?.encoded;
        let (vars, first) = (&encoded.places[..encoded.next.len()], &all.found[used[0]]);
        let used: Vec<_> = used.iter().map(|&at| &all.found[at]).collect();
        let (reordering, geometry) =
            used.split_at(usize::from(first.reordering != Reordering::Fixed));
        let maps: Vec<_> = geometry.iter().map(|it| it.maps[0].truncated(vars.len())).collect();
        let canon = Canon::new(vars, &maps, first.reordering, &all.agents)?;
        let generators = reordering.iter().flat_map(|it| it.maps.iter().zip(&it.atoms));
        let generators = generators.map(|(map, atoms)| Renaming {
            atoms: atoms.iter().enumerate().map(|(atom, image)| image.unwrap_or(atom)).collect(),
            options: fairness.renamed(map).unwrap_or_else(|| (0..u64::BITS as usize).collect()),
        });
        let whole = canon.geometry.iter().filter(|_| geometry.iter().all(|it| it.keeps_start));
        let keeping_start = used.iter().filter(|it| it.keeps_start).flat_map(|it| &it.maps);
        let varying = (0..vars.len()).filter(|&var| vars[var].values.len() > 1);
        Some(Group {
            names: used.iter().map(|symmetry| symmetry.name.clone()).collect(),
            lows: varying.map(|var| (var, finite.slots()[var].low)).collect(),
            generators: generators.collect(),
            starts: Starts::new(encoded, whole.chain(keeping_start)),
            canon: Some(canon),
        })
    }

    /// One for each thread.
    pub fn reducer(&self) -> Reducer<'_> {
        Reducer { group: self, indices: Vec::new(), scratch: Scratch::default() }
    }

    fn read(&self, state: &[i64], indices: &mut Vec<u16>) {
        indices.resize(state.len(), 0);
        self.lows.iter().for_each(|&(slot, low)| indices[slot] = (state[slot] - low) as u16);
    }

    /// Whether the geometry takes the state, with its agents in that order, to the other.
    pub fn leads_to(&self, state: &[i64], order: Permutation, other: &[i64]) -> bool {
        let Some(canon) = &self.canon else { return state == other };
        let [mut from, mut to] = [Vec::new(), Vec::new()];
        self.read(state, &mut from);
        self.read(other, &mut to);
        let mut reordered = from.clone();
        canon.reorder(order, &from, &mut reordered);
        canon.geometry.iter().any(|map| {
            map.apply(&reordered, &mut from);
            from == to
        })
    }
}

pub struct Reducer<'a> {
    group: &'a Group,
    indices: Vec<u16>,
    scratch: Scratch,
}

impl Reducer<'_> {
    /// Replaces a state by its representative, and says where that took each agent.
    #[inline]
    pub fn reduce(&mut self, state: &mut [i64]) -> Permutation {
        let Some(canon) = &self.group.canon else { return Permutation::SAME };
        self.group.read(state, &mut self.indices);
        let order = canon.reduce(&mut self.indices, &mut self.scratch);
        self.group
            .lows
            .iter()
            .for_each(|&(slot, low)| state[slot] = low + i64::from(self.indices[slot]));
        order
    }
}

/// The renaming of each order, worked out once.
pub struct Renamings<'a> {
    group: &'a Group,
    has_fairness: bool,
    known: FxHashMap<Permutation, Rc<Renaming>>,
}

impl Renamings<'_> {
    pub fn new<'a>(group: &'a Group, fairness: &Fairness) -> Renamings<'a> {
        Renamings { group, has_fairness: !fairness.choices.is_empty(), known: FxHashMap::default() }
    }

    pub fn has_fairness(&self) -> bool {
        self.has_fairness
    }

    pub fn of(&mut self, order: Permutation) -> Rc<Renaming> {
        let renaming = self.known.entry(order).or_insert_with(|| {
            let word = match self.group.canon.as_ref().map(|canon| canon.reordering) {
                Some(Reordering::Rotating) => vec![0; order.of(0)],
                _ => order.swaps(),
            };
            let same: Vec<_> = (0..u64::BITS as usize).collect();
            let mut renaming = Renaming { atoms: same.clone(), options: same };
            for generator in word.into_iter().map(|at| &self.group.generators[at]) {
                renaming
                    .atoms
                    .iter_mut()
                    .for_each(|it| *it = *generator.atoms.get(*it).unwrap_or(it));
                renaming.options.iter_mut().for_each(|it| *it = generator.options[*it]);
            }
            Rc::new(renaming)
        });
        renaming.clone()
    }

    /// What becomes of each of the family's frames. The group keeps the family.
    pub fn frames(&mut self, order: Permutation, family: &Family) -> Vec<u32> {
        let renaming = self.of(order);
        let images = family.frames.iter().map(|frame| {
            let image: Vec<_> = frame.iter().map(|&atom| renaming.atoms[atom]).collect();
            family.frames.get_index_of(&image).unwrap_or_default() as u32
        });
        images.collect()
    }
}
