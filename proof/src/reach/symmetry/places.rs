//! What a symmetry acts on: the `var`s and the draws of a step.

use wai_program::Constant;

/// One scalar. Its values are known by their index.
#[derive(Clone, Debug)]
pub struct Place {
    /// The name before the first index, as `robots` in `robots[2].goal.x`.
    pub array: String,
    pub index: Option<usize>,
    /// What follows that index, or the whole name if there is none.
    pub member: String,
    pub values: Vec<Constant>,
    pub is_var: bool,
}

impl Place {
    pub fn new(name: &str, values: Vec<Constant>, is_var: bool) -> Place {
        let indexed = name.split_once('[').and_then(|(array, rest)| {
            let (index, member) = rest.split_once(']')?;
            Some((array, Some(index.parse().ok()?), member))
        });
        let (array, index, member) = indexed.unwrap_or(("", None, name));
        Place { array: array.to_owned(), index, member: member.to_owned(), values, is_var }
    }

    /// What it shares with the same member of its array's other elements.
    pub fn family(&self) -> (&str, &str) {
        (&self.array, &self.member)
    }

    /// The last word of its name, as `x` in `robots[2].goal.x` and in `x[2]`.
    pub fn field(&self) -> &str {
        let name = if self.member.is_empty() { &self.array } else { &self.member };
        name.rsplit('.').next().unwrap_or(name)
    }

    /// Whether the two differ in nothing but their [`Place::field`].
    pub fn is_beside(&self, other: &Place) -> bool {
        let owner = |place: &Place| {
            let whole = format!("{}{}", place.array, place.member);
            whole[..whole.len() - place.field().len()].to_owned()
        };
        self.index == other.index && owner(self) == owner(other)
    }
}

/// The names of the two coordinates of a cell.
pub const AXES: [[&str; 2]; 3] = [["x", "y"], ["col", "row"], ["column", "row"]];

/// Moves the value `v` of each place `p` to the place `to[p]`, as `values[p][v]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Map {
    pub to: Vec<usize>,
    pub values: Vec<Vec<u16>>,
}

impl Map {
    pub fn identity(places: &[Place]) -> Map {
        let values = places.iter().map(|place| (0..place.values.len() as u16).collect());
        Map { to: (0..places.len()).collect(), values: values.collect() }
    }

    pub fn then(&self, next: &Map) -> Map {
        let values = self.values.iter().zip(&self.to).map(|(values, &to)| {
            values.iter().map(|&value| next.values[to][value as usize]).collect()
        });
        Map { to: self.to.iter().map(|&to| next.to[to]).collect(), values: values.collect() }
    }

    /// On the first places, which it keeps among themselves.
    pub fn truncated(&self, places: usize) -> Map {
        Map { to: self.to[..places].to_vec(), values: self.values[..places].to_vec() }
    }

    pub fn moves(&self, place: usize) -> bool {
        self.to[place] != place || (0..).zip(&self.values[place]).any(|(from, &to)| from != to)
    }

    /// Whether no two places, and no two values, end up as one.
    pub fn is_bijective(&self) -> bool {
        let mut is_hit = vec![false; self.to.len()];
        self.to.iter().zip(&self.values).all(|(&to, values)| {
            let mut sorted = values.clone();
            sorted.sort_unstable();
            !std::mem::replace(&mut is_hit[to], true)
                && sorted.into_iter().eq(0..self.values[to].len() as u16)
        })
    }

    pub fn apply(&self, from: &[u16], into: &mut [u16]) {
        for ((&to, values), &value) in self.to.iter().zip(&self.values).zip(from) {
            into[to] = values[value as usize];
        }
    }
}

/// How a permutation of agents acts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Agents {
    /// The places of each agent, in the same order for all.
    pub members: Vec<Vec<usize>>,
    /// Places whose value is an agent.
    pub pointers: Vec<usize>,
}

impl Agents {
    pub fn map(&self, places: &[Place], order: super::Permutation) -> Map {
        let mut map = Map::identity(places);
        for (agent, members) in self.members.iter().enumerate() {
            for (&from, &to) in members.iter().zip(&self.members[order.of(agent)]) {
                map.to[from] = to;
            }
        }
        for &pointer in &self.pointers {
            map.values[pointer].iter_mut().for_each(|it| *it = order.of(*it as usize) as u16);
        }
        map
    }
}
