//! Follows the gates in force, and says what has changed in the state that is to be saved.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use wai::{FeedError, Value};
use wai_gate::{Halt, LiveGate, VarRow};

use super::saved::{self, Entry, Saved};

struct Reflection {
    saved: Saved,
    /// The shared `var`s, to tell quickly that none has changed.
    shared: Vec<Value>,
    initial: BTreeMap<String, Json>,
}

/// Only the newest rules' state is saved. Old rules do not run again after a restart, so while they
/// hold a halt or a value that the newest lack, it is saved as a halt that only a reset ends.
#[derive(Default)]
pub(super) struct Mirror {
    /// The newest first.
    gates: Vec<Reflection>,
    /// The `var`s in which only old rules hold something.
    at_risk: BTreeSet<Entry>,
    halt: Halt,
}

impl Reflection {
    fn new(live: &mut LiveGate, time: i64) -> Result<Reflection, FeedError> {
        let (rows, program) = (live.all_vars(time)?, live.gate.program());
        let vars = program.vars.iter();
        let initial =
            vars.map(|var| (var.name.clone(), saved::encode(&saved::first_value(var)))).collect();
        Ok(Reflection { saved: Saved::of(program, &rows), shared: Vec::new(), initial })
    }

    fn value(&self, entry: &Entry) -> Option<&Json> {
        self.saved.values.get(entry).or(self.initial.get(&entry.0))
    }

    /// Takes in the slices that have stepped and the shared `var`s, and adds what has changed.
    fn follow(
        &mut self,
        (live, time): (&mut LiveGate, i64),
        mut rows: Vec<VarRow>,
        changed: &mut BTreeSet<Entry>,
    ) -> Result<(), FeedError> {
        let (halt, values) = live.shared_vars(time)?;
        self.saved.halt = halt;
        if self.shared.is_empty() || !values.iter().zip(&self.shared).all(is_same) {
            self.shared.clone_from(&values);
            rows.push(VarRow::Shared(halt, values));
        }
        for (entry, value) in rows.iter().flat_map(|row| saved::entries(live.gate.program(), row)) {
            if self.saved.values.get(&entry) != value.as_ref() {
                changed.insert(entry.clone());
                match value {
                    Some(value) => self.saved.values.insert(entry, value),
                    None => self.saved.values.remove(&entry),
                };
            }
        }
        Ok(())
    }
}

/// Unlike `==`, it tells the two zeros apart.
fn is_same(pair: (&Value, &Value)) -> bool {
    match pair {
        (Value::Float(a), Value::Float(b)) => a.to_bits() == b.to_bits(),
        (a, b) => a == b,
    }
}

impl Mirror {
    /// What has changed since the last call, or after a reload the whole state.
    pub fn follow<'a>(
        &mut self,
        time: i64,
        gates: impl Iterator<Item = &'a mut LiveGate>,
    ) -> Result<Option<Json>, FeedError> {
        let gates: Vec<_> = gates.map(|live| (live.stepped_slices(), live)).collect();
        let (is_new, mut changed) = (gates[0].0.is_none(), BTreeSet::new());
        if is_new {
            let reflections = gates.into_iter().map(|(_, live)| Reflection::new(live, time));
            self.gates = reflections.collect::<Result<_, _>>()?;
            self.at_risk.clear();
            changed.extend(self.gates[1..].iter().flat_map(|it| it.saved.values.keys().cloned()));
        } else {
            for ((rows, live), reflection) in gates.into_iter().zip(&mut self.gates) {
                reflection.follow((live, time), rows.unwrap_or_default(), &mut changed)?;
            }
        }
        let (newest, old) = (&self.gates[0], &self.gates[1..]);
        for entry in &changed {
            let holds_more = |it: &Reflection| {
                it.value(entry) != it.initial.get(&entry.0)
                    && it.value(entry) != newest.value(entry)
            };
            match old.iter().any(holds_more) {
                true => self.at_risk.insert(entry.clone()),
                false => self.at_risk.remove(entry),
            };
        }
        let mut halt = newest.saved.halt;
        halt.by_host |= !self.at_risk.is_empty()
            || old.iter().any(|it| it.saved.halt.by_host || it.saved.halt.by_rule && !halt.by_rule);
        let has_changed = std::mem::replace(&mut self.halt, halt) != halt || !changed.is_empty();
        Ok(if is_new {
            Some(Saved { halt, ..newest.saved.clone() }.to_json())
        } else {
            let values = changed.iter().map(|entry| (entry, newest.saved.values.get(entry)));
            has_changed.then(|| saved::change(halt, values))
        })
    }
}
