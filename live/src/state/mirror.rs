//! Follows the gates in force, and says what has changed in the state that is to be saved.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use wai::program::{Effect, Expr, ExprId, Ty};
use wai::{FeedError, Program, Value};
use wai_gate::{Halt, LiveGate, VarRow};

use super::saved::{self, Entry, Saved};

struct Reflection {
    saved: Saved,
    /// The shared `var`s, to tell quickly that none has changed.
    shared: Vec<Value>,
    initial: BTreeMap<String, Json>,
    /// The `var`s that are set to something worked out from `now`.
    instants: BTreeSet<String>,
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
        Ok(Reflection {
            saved: Saved::of(program, &rows),
            shared: Vec::new(),
            initial: saved::first_values(program),
            instants: instants(program),
        })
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

fn instants(program: &Program) -> BTreeSet<String> {
    let mut timed = Vec::new();
    for id in (0..program.exprs.len() as u32).map(ExprId) {
        // Operands come before what uses them.
        let mut is_timed = program.exprs[id] == Expr::Now;
        program.exprs[id].for_each_operand(|operand| is_timed |= timed[operand.0 as usize]);
        timed.push(is_timed && program.exprs.ty(id) != Ty::Bool);
    }
    let effects = program.rules.iter().flat_map(|rule| &rule.effects);
    let vars = effects.filter_map(|(_, effect)| match *effect {
        Effect::SetVar(var, value) if timed[value.0 as usize] => Some(program[var].name.clone()),
        _ => None,
    });
    vars.collect()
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
        is_clock_off: bool,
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
        // After a restart, `now` would be the clock's again, and these would mean other times.
        let is_misdated = |(entry, value): (&Entry, &Json)| {
            newest.instants.contains(&entry.0) && newest.initial.get(&entry.0) != Some(value)
        };
        halt.by_host |= !self.at_risk.is_empty()
            || is_clock_off
                && !newest.instants.is_empty()
                && newest.saved.values.iter().any(is_misdated)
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
