//! Picks one state of each class of symmetric ones.
//!
//! The representative is the least of a state's images under the geometry (shifts, turns and
//! mirrors), with the agents sorted. Only a map that takes some agent to that agent's least image
//! can give it, so a table lists those few maps and the rest are not tried.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::Permutation;
use super::permutation::MAX_AGENTS;
use super::places::{Agents, Map, Place};

const MAX_GEOMETRY: usize = 4096;
const MAX_IMAGES: usize = 1 << 22;
/// An agent's key has the code of its orbit above this many bits for the rest of it.
const REST_BITS: u32 = 48;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reordering {
    #[default]
    Fixed,
    Rotating,
    Free,
}

/// Places that the geometry moves among themselves, whose values together make one code.
#[derive(Debug)]
struct Orbit {
    /// Each with its stride.
    places: Vec<(usize, usize)>,
    /// For each code, its image under each map.
    images: Vec<u16>,
    /// For each code, the maps that give its least image.
    anchors: Vec<Vec<u16>>,
}

/// A group of maps of the `var`s.
#[derive(Debug)]
pub struct Canon {
    pub reordering: Reordering,
    /// Only their `var`s.
    pub agents: Agents,
    /// Closed under composition. Each commutes with reordering.
    pub geometry: Vec<Map>,
    /// One for each agent, and then the others.
    orbits: Vec<Orbit>,
    /// For each agent, the places that the geometry leaves alone, with their strides.
    rests: Vec<Vec<(usize, u64)>>,
}

/// Room that a thread reuses.
#[derive(Default)]
pub struct Scratch {
    codes: Vec<usize>,
    best: Vec<u64>,
    keys: Vec<u64>,
    moved: Vec<u16>,
}

impl Canon {
    /// `None` if the group, or one agent, is too large.
    pub fn new(
        vars: &[Place],
        generators: &[Map],
        reordering: Reordering,
        agents: &Agents,
    ) -> Option<Canon> {
        let only_vars = |places: &[usize]| -> Vec<_> {
            places.iter().copied().filter(|&at| at < vars.len()).collect()
        };
        let agents = match reordering {
            Reordering::Fixed => Agents::default(),
            _ => Agents {
                members: agents.members.iter().map(|members| only_vars(members)).collect(),
                pointers: only_vars(&agents.pointers),
            },
        };
        let geometry = closure(vars, generators)?;
        let is_moved = |at: &usize| generators.iter().any(|map| map.moves(*at));
        let (mut orbits, mut rests) = (Vec::<Vec<usize>>::new(), Vec::new());
        for members in &agents.members {
            let (moved, rest): (Vec<_>, Vec<_>) = members.iter().copied().partition(is_moved);
            let mut stride = 1u64.checked_shl(agents.pointers.len() as u32)?;
            let rest = rest.into_iter().map(|at| {
                (at, (stride, stride = stride.saturating_mul(vars[at].values.len() as u64)).0)
            });
            rests.push(rest.collect());
            orbits.push(moved);
            (stride <= 1 << REST_BITS).then_some(())?;
        }
        let mut others = BTreeMap::<_, Vec<_>>::new();
        for at in (0..vars.len()).filter(is_moved) {
            if !agents.members.iter().flatten().any(|&member| member == at) {
                others.entry(vars[at].index).or_default().push(at);
            }
        }
        orbits.extend(others.into_values());
        let orbits = orbits.iter().map(|places| Orbit::new(vars, places, &geometry));
        let orbits: Vec<_> = orbits.collect::<Option<_>>()?;
        // Otherwise the geometry does not treat the agents alike.
        let members = &orbits[..agents.members.len()];
        let are_alike = members.iter().all(|orbit| orbit.images == members[0].images)
            && agents.pointers.iter().all(|at| !is_moved(at));
        are_alike.then_some(Canon { reordering, agents, geometry, orbits, rests })
    }

    /// Replaces a state by its representative, and says where that took each agent.
    pub fn reduce(&self, state: &mut [u16], scratch: &mut Scratch) -> Permutation {
        let Scratch { codes, best, keys, moved } = scratch;
        let (count, maps) = (self.rests.len(), self.geometry.len());
        codes.clear();
        codes.extend(self.orbits.iter().map(|orbit| orbit.code(state)));
        let mut rests = [0; MAX_AGENTS];
        for (rest, places) in rests.iter_mut().zip(&self.rests) {
            *rest = places.iter().map(|&(at, stride)| u64::from(state[at]) * stride).sum();
        }
        for (bit, &pointer) in self.agents.pointers.iter().enumerate() {
            rests[state[pointer] as usize] |= 1 << bit;
        }
        let image =
            |orbit: usize, map: u16| self.orbits[orbit].images[codes[orbit] * maps + map as usize];
        let anchors = |orbit: usize| &self.orbits[orbit].anchors[codes[orbit]];
        let rank = |orbit: usize| (image(orbit, anchors(orbit)[0]), rests[orbit]);
        let leaders = match self.orbits.iter().position(|orbit| !orbit.places.is_empty()) {
            Some(first) if first >= count => first..first + 1,
            _ => 0..count.min(if maps == 1 { 1 } else { count }),
        };
        let is_ranked = leaders.len() > 1;
        let least = leaders.clone().filter(|_| is_ranked).map(rank).min();
        let mut chosen = (0, Permutation::SAME);
        best.clear();
        for leader in leaders.filter(|&orbit| !is_ranked || Some(rank(orbit)) == least) {
            for &map in anchors(leader) {
                keys.clear();
                keys.extend((0..self.orbits.len()).map(|orbit| {
                    u64::from(image(orbit, map)) << REST_BITS
                        | if orbit < count { rests[orbit] } else { 0 }
                }));
                let order = self.arrange(&mut keys[..count]);
                if best.is_empty() || keys < best {
                    std::mem::swap(best, keys);
                    chosen = (map, order);
                }
            }
        }
        moved.resize(state.len(), 0);
        self.geometry[chosen.0 as usize].apply(state, moved);
        self.reorder(chosen.1, moved, state);
        chosen.1
    }

    /// Puts the agents' keys in their least order.
    fn arrange(&self, keys: &mut [u64]) -> Permutation {
        let count = keys.len();
        if self.reordering == Reordering::Rotating {
            let from = |first: usize| keys[first..].iter().chain(&keys[..first]);
            let first = (0..count).min_by(|&a, &b| from(a).cmp(from(b))).unwrap_or(0);
            keys.rotate_left(first);
            return Permutation::rotation(count, count - first);
        }
        let (mut order, mut sorted) = (Permutation::SAME, [0; MAX_AGENTS]);
        for (agent, &key) in keys.iter().enumerate() {
            let before = keys[..agent].iter().filter(|&&other| other <= key).count();
            let place = before + keys[agent..].iter().filter(|&&other| other < key).count();
            (order, sorted[place]) = (order.with(agent, place), key);
        }
        keys.copy_from_slice(&sorted[..count]);
        order
    }

    pub fn reorder(&self, order: Permutation, from: &[u16], into: &mut [u16]) {
        into.copy_from_slice(from);
        for (agent, members) in self.agents.members.iter().enumerate() {
            for (&at, &to) in members.iter().zip(&self.agents.members[order.of(agent)]) {
                into[to] = from[at];
            }
        }
        for &pointer in &self.agents.pointers {
            into[pointer] = order.of(from[pointer] as usize) as u16;
        }
    }
}

impl Orbit {
    fn new(vars: &[Place], places: &[usize], geometry: &[Map]) -> Option<Orbit> {
        let mut count = 1usize;
        let strides = places
            .iter()
            .map(|&at| (at, (count, count = count.saturating_mul(vars[at].values.len())).0));
        let mut orbit =
            Orbit { places: strides.collect(), images: Vec::new(), anchors: Vec::new() };
        (count <= 1 << u16::BITS && count * geometry.len() <= MAX_IMAGES).then_some(())?;
        // What each value of each place adds to the image under each map.
        let mut parts = Vec::new();
        for &(at, _) in &orbit.places {
            let part = |value: usize, map: &Map| {
                let &(_, stride) = orbit.places.iter().find(|place| place.0 == map.to[at])?;
                Some(map.values[at][value] * stride as u16)
            };
            let of =
                |value| geometry.iter().map(|map| part(value, map)).collect::<Option<Vec<_>>>();
            parts.push((0..vars[at].values.len()).map(of).collect::<Option<Vec<_>>>()?);
        }
        orbit.images = vec![0; count * geometry.len()];
        for (code, images) in orbit.images.chunks_mut(geometry.len()).enumerate() {
            for (&(_, stride), parts) in orbit.places.iter().zip(&parts) {
                let part = &parts[code / stride % parts.len()];
                images.iter_mut().zip(part).for_each(|(image, part)| *image += part);
            }
            let least = images.iter().min();
            let anchors = (0..).zip(&*images).filter(|(_, image)| Some(*image) == least);
            orbit.anchors.push(anchors.map(|(map, _)| map).collect());
        }
        Some(orbit)
    }

    fn code(&self, state: &[u16]) -> usize {
        self.places.iter().map(|&(at, stride)| state[at] as usize * stride).sum()
    }
}

/// All products of the generators, the identity first.
fn closure(vars: &[Place], generators: &[Map]) -> Option<Vec<Map>> {
    let mut all = vec![Map::identity(vars)];
    let mut seen: FxHashSet<_> = all.iter().cloned().collect();
    for at in 0..MAX_GEOMETRY {
        let Some(map) = all.get(at).cloned() else { return Some(all) };
        let products = generators.iter().map(|generator| map.then(generator));
        all.extend(products.filter(|product| seen.insert(product.clone())));
    }
    None
}
