//! Finds maps that look like symmetries on random samples. Nothing here is trusted.

use std::collections::BTreeSet;

use wai_program::Constant;

use super::Permutation;
use super::permutation::MAX_AGENTS;
use super::places::{AXES, Agents, Map, Place};

/// How many ways of carrying one idea to the other places are tried.
const MAX_VARIANTS: usize = 2048;
/// A place with more values is not taken for a direction.
const MAX_DIRECTIONS: usize = 5;

pub struct Guesser<'a> {
    pub places: &'a [Place],
    /// Whether a step commutes with the map in all samples.
    pub looks_kept: &'a dyn Fn(&Map) -> bool,
}

/// Every way to pick one index below each size, the first varying fastest.
fn variants(sizes: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    let count = sizes.iter().fold(1usize, |count, &size| count.saturating_mul(size));
    (0..count.min(MAX_VARIANTS)).map(|mut rest| {
        let digit = |&size: &usize| (rest % size, rest /= size).0;
        sizes.iter().map(digit).collect()
    })
}

impl Guesser<'_> {
    /// The places that have more than one value.
    fn varying(&self) -> impl Iterator<Item = (usize, &Place)> + Clone {
        self.places.iter().enumerate().filter(|(_, place)| place.values.len() > 1)
    }

    fn is_plausible(&self, map: &Map) -> bool {
        map.is_bijective()
            && self.varying().any(|(at, place)| place.is_var && map.moves(at))
            && self.varying().all(|(at, place)| self.places[map.to[at]].is_var == place.is_var)
            && (self.looks_kept)(map)
    }

    /// Arrays whose elements can at least be rotated together.
    pub fn agents(&self) -> Option<Agents> {
        let arrays: BTreeSet<_> = self.varying().map(|(_, place)| place.array.as_str()).collect();
        let arrays: Vec<_> = arrays.into_iter().filter_map(|array| self.elements(array)).collect();
        let counts: BTreeSet<_> = arrays.iter().map(Vec::len).collect();
        counts.into_iter().rev().find_map(|count| {
            let arrays: Vec<_> = arrays.iter().filter(|it| it.len() == count).collect();
            let is_pointer = |place: &Place| place.index.is_none() && place.values.len() == count;
            let pointers: Vec<_> = self.varying().filter(|it| is_pointer(it.1)).collect();
            variants(&vec![2; pointers.len() + arrays.len()]).find_map(|picks| {
                let (points, stays) = picks.split_at(pointers.len());
                let moving = arrays.iter().zip(stays).filter(|(_, stays)| **stays == 0);
                let members = |agent: usize| moving.clone().flat_map(move |it| &it.0[agent]);
                let pointers = pointers.iter().zip(points).filter(|(_, points)| **points == 1);
                let agents = Agents {
                    members: (0..count).map(|agent| members(agent).copied().collect()).collect(),
                    pointers: pointers.map(|(pointer, _)| pointer.0).collect(),
                };
                let rotation = agents.map(self.places, Permutation::rotation(count, 1));
                self.is_plausible(&rotation).then_some(agents)
            })
        })
    }

    /// The places of each element, if all elements have the same.
    fn elements(&self, array: &str) -> Option<Vec<Vec<usize>>> {
        let mut elements = Vec::<Vec<usize>>::new();
        for (at, place) in self.varying().filter(|(_, place)| place.array == array) {
            let index = place.index.filter(|&index| index < MAX_AGENTS)?;
            elements.resize(elements.len().max(index + 1), Vec::new());
            elements[index].push(at);
        }
        let shape = |element: &[usize]| -> Vec<_> {
            element.iter().map(|&at| (&self.places[at].member, &self.places[at].values)).collect()
        };
        let are_alike = elements.iter().all(|element| shape(element) == shape(&elements[0]));
        (elements.len() > 1 && are_alike).then_some(elements)
    }

    /// Maps that treat all agents alike and leave the `pointers` to them alone, each with its name.
    pub fn geometry(&self, pointers: &[usize]) -> Vec<(String, Map)> {
        let free: Vec<_> = self.varying().filter(|(at, _)| !pointers.contains(at)).collect();
        let named = |field: &'_ str| -> Vec<_> {
            free.iter().copied().filter(|(_, place)| place.field() == field).collect()
        };
        let mut found = Vec::new();
        let vars = free.iter().filter(|(_, place)| place.is_var);
        for field in vars.map(|(_, place)| place.field()).collect::<BTreeSet<_>>() {
            let mut shift = Map::identity(self.places);
            named(field).iter().for_each(|&(at, _)| shift.values[at].rotate_left(1));
            found.extend(self.is_plausible(&shift).then(|| (format!("shifts of {field}"), shift)));
        }
        for [first, second] in AXES {
            let (firsts, seconds) = (named(first), named(second));
            let others: Vec<_> = free
                .iter()
                .copied()
                .filter(|it| ![first, second].contains(&it.1.field()))
                .collect();
            let mirror = |axis: &[(usize, &Place)]| {
                let mut map = Map::identity(self.places);
                axis.iter().for_each(|&(at, _)| map.values[at].reverse());
                map
            };
            let mut turn = mirror(&firsts);
            for &(at, place) in &firsts {
                if let Some(&(beside, _)) = seconds.iter().find(|it| it.1.is_beside(place)) {
                    turn.to.swap(at, beside);
                }
            }
            if firsts.is_empty() || seconds.is_empty() {
                continue;
            }
            let turn = self.with_directions(&turn, &others, 4);
            // With a quarter turn, one mirror makes the other.
            let axes = [(first, &firsts), (second, &seconds)];
            let axes = &axes[..if turn.is_some() { 1 } else { 2 }];
            found.extend(turn.map(|turn| ("quarter turns".to_owned(), turn)));
            for (name, axis) in axes {
                let mirror = self.with_directions(&mirror(axis), &others, 2);
                found.extend(mirror.map(|mirror| (format!("mirrors of {name}"), mirror)));
            }
        }
        found
    }

    /// Completes a map of the coordinates: in each family of `others`, `period` values may go round.
    fn with_directions(
        &self,
        base: &Map,
        others: &[(usize, &Place)],
        period: usize,
    ) -> Option<Map> {
        let is_direction = |place: &Place| {
            (period..=MAX_DIRECTIONS).contains(&place.values.len())
                && !matches!(place.values[0], Constant::Bool(_))
        };
        let families = others.iter().filter(|(_, place)| is_direction(place));
        let families: BTreeSet<_> = families.map(|it| (it.1.family(), it.1.values.len())).collect();
        let options: Vec<_> = families.iter().map(|&(_, size)| cycles(size, period)).collect();
        let sizes: Vec<_> = options.iter().map(Vec::len).collect();
        let mut maps = variants(&sizes).map(|picks| {
            let mut map = base.clone();
            for ((&family, options), pick) in families.iter().zip(&options).zip(picks) {
                let members =
                    others.iter().filter(|it| (it.1.family(), it.1.values.len()) == family);
                members.for_each(|&(at, _)| map.values[at].clone_from(&options[pick]));
            }
            map
        });
        maps.find(|map| self.is_plausible(map))
    }
}

/// The identity on `size` values, and every permutation of them that is one cycle of that length.
fn cycles(size: usize, length: usize) -> Vec<Vec<u16>> {
    let identity: Vec<_> = (0..size as u16).collect();
    let mut all = vec![identity.clone()];
    for cycle in variants(&vec![size; length]) {
        if (1..length).all(|at| cycle[at] > cycle[0] && !cycle[..at].contains(&cycle[at])) {
            let mut values = identity.clone();
            (0..length).for_each(|at| values[cycle[at]] = cycle[(at + 1) % length] as u16);
            all.push(values);
        }
    }
    all
}
