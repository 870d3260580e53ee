//! How often a check with `for each` failed in each of its slices.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use wai_gate::Verdict;
use wai_program::{CheckId, Program};
use wai_schema::Value;

use crate::report::{Fields, owned_key};

/// How many slices of one check are told apart.
const MAX_SLICES: usize = 1 << 14;

/// What names a slice.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Key(pub Fields);

/// No key is a float.
impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for (_, value) in &self.0 {
            match value {
                Value::Int(value) => value.hash(state),
                Value::Text(text) => text.hash(state),
                other => (*other == Value::Bool(true)).hash(state),
            }
        }
    }
}

impl Key {
    /// The slice in which a check with `for each` failed. `failed` are all the checks that the
    /// verdict names, each of which brings the key of one slice unless it could reach none.
    pub(super) fn of(
        program: &Program,
        verdict: &Verdict<'_>,
        check: CheckId,
        failed: impl Iterator<Item = CheckId>,
    ) -> Option<Key> {
        let names = |check: CheckId| {
            let keys = &program[program[check].item.slicing?].keys;
            Some(Vec::from_iter(keys.iter().map(|key| key.0.as_str())))
        };
        let own = names(check)?;
        let alike = Vec::from_iter(failed.filter(|&other| names(other).as_ref() == Some(&own)));
        let keys = verdict.parts.keys().filter(|key| key.iter().map(|it| &it.0).eq(&own));
        let mut keys = Vec::from_iter(keys);
        let at = match alike.iter().position(|&other| other == check) {
            Some(at) if keys.len() == alike.len() => at,
            _ if !keys.is_empty() && keys.iter().all(|key| *key == keys[0]) => 0,
            _ => return Some(Key::default()),
        };
        Some(Key(owned_key(keys.swap_remove(at))))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Failures {
    pub violated: u64,
    pub unknown: u64,
    pub revoked: u64,
    /// The time of the first.
    pub since: i64,
}

impl Failures {
    pub fn total(&self) -> u64 {
        self.violated + self.unknown + self.revoked
    }
}

/// The failures of one check.
#[derive(Clone, Debug, Default)]
pub struct SliceTally {
    by_key: HashMap<Key, Failures>,
    /// Those of the slices that there was no room to tell apart.
    pub untold: Failures,
}

impl SliceTally {
    pub(super) fn entry(&mut self, key: Key, time: i64) -> &mut Failures {
        if self.by_key.len() < MAX_SLICES || self.by_key.contains_key(&key) {
            self.by_key.entry(key).or_insert(Failures { since: time, ..Failures::default() })
        } else {
            &mut self.untold
        }
    }

    pub(super) fn total_of(&self, key: &Key) -> u64 {
        self.by_key.get(key).map_or(0, Failures::total)
    }

    /// The slices that failed, the worst first.
    pub fn ranking(&self) -> Vec<(&Key, Failures)> {
        let mut all = Vec::from_iter(self.by_key.iter().map(|(key, failures)| (key, *failures)));
        all.sort_by_cached_key(|(key, it)| (Reverse(it.total()), it.since, format!("{key:?}")));
        all
    }
}
