//! The halt and the `var`s by name, so that they mean the same under other versions of the rules.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use wai::program::{Effect, SlicingId, Var};
use wai::schema::{Kind, Scalar};
use wai::{Program, Value};
use wai_gate::{Halt, VarRow};

/// A `var`'s name, and its slice's [`key_text`], which is empty if it has no slice.
pub(super) type Entry = (String, String);
/// The values that are not their `var`'s first.
pub(crate) type Held = BTreeMap<Entry, Json>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Saved {
    pub halt: Halt,
    /// For each `var`, all that gives its values their meaning.
    pub declared: BTreeMap<String, Json>,
    pub values: BTreeMap<Entry, Json>,
}

/// Floats are written as text, which keeps every bit and the infinities.
pub(super) fn encode(value: &Value) -> Json {
    match value {
        Value::Bool(value) => json!(value),
        Value::Int(value) => json!(value),
        Value::Float(value) => json!(format!("{value:e}")),
        Value::Text(text) => json!(text),
        Value::Unknown | Value::List(_) | Value::Record(_) => Json::Null,
    }
}

fn decode(scalar: &Scalar, json: &Json) -> Option<Value> {
    Some(match json {
        Json::Null => Value::Unknown,
        Json::Bool(value) => Value::Bool(*value),
        Json::String(text) if scalar.kind.is_float() => Value::Float(text.parse().ok()?),
        Json::String(text) => Value::Text(text.clone()),
        _ => Value::Int(json.as_i64()?),
    })
}

pub(crate) fn key_text(key: &[Value]) -> String {
    Json::from_iter(key.iter().map(encode)).to_string()
}

/// As a gate reports it: an enum by name, and a float as one.
pub(crate) fn first_value(var: &Var) -> Value {
    match (&var.scalar.kind, &var.initial) {
        (Kind::Enum(names), &Value::Int(index)) => {
            names.get(index as usize).map_or(Value::Unknown, |name| Value::Text(name.clone()))
        }
        (Kind::F32, &Value::Float(float)) => Value::Float((float as f32).into()),
        (kind, &Value::Int(int)) if kind.is_float() => Value::Float(int as f64),
        (_, value) => value.clone(),
    }
}

pub(super) fn first_values(program: &Program) -> BTreeMap<String, Json> {
    program.vars.iter().map(|var| (var.name.clone(), encode(&first_value(var)))).collect()
}

fn type_of(scalar: &Scalar) -> Json {
    match &scalar.kind {
        Kind::Bool => json!("bool"),
        Kind::Int { bits, signed } => json!(format!("{}{bits}", if *signed { "i" } else { "u" })),
        Kind::F32 => json!(format!("f32<{}>", scalar.unit)),
        Kind::F64 => json!(format!("f64<{}>", scalar.unit)),
        Kind::String => json!("string"),
        Kind::Enum(names) => json!(names[..]),
    }
}

fn declaration(program: &Program, var: &Var) -> Json {
    let keys = var.slicing.iter().flat_map(|&id| &program[id].keys);
    let keys = Json::from_iter(keys.map(|(name, scalar)| json!([name, type_of(scalar)])));
    json!({"type": type_of(&var.scalar), "first": encode(&first_value(var)), "keys": keys})
}

fn vars_of(program: &Program, unit: Option<SlicingId>) -> impl Iterator<Item = &Var> {
    program.vars.iter().filter(move |var| var.slicing == unit)
}

/// Each of the row's `var`s with its value, or with none if the slice is gone.
pub(super) fn entries<'a>(
    program: &'a Program,
    row: &'a VarRow,
) -> impl Iterator<Item = (Entry, Option<Json>)> + 'a {
    let (unit, key, values) = match row {
        VarRow::Shared(_, values) => (None, String::new(), Some(values)),
        VarRow::Slice { slicing, key, values } => (Some(*slicing), key_text(key), values.as_ref()),
    };
    vars_of(program, unit).enumerate().map(move |(index, var)| {
        ((var.name.clone(), key.clone()), values.map(|values| encode(&values[index])))
    })
}

impl Saved {
    pub fn of(program: &Program, rows: &[VarRow]) -> Saved {
        let declared = program.vars.iter().map(|var| (var.name.clone(), declaration(program, var)));
        let values = rows.iter().flat_map(|row| entries(program, row));
        Saved {
            halt: if let [VarRow::Shared(halt, _), ..] = rows { *halt } else { Halt::default() },
            declared: declared.collect(),
            values: values.filter_map(|(entry, value)| Some((entry, value?))).collect(),
        }
    }

    pub fn held(&self, program: &Program) -> Held {
        let first = first_values(program);
        let held = self.values.iter().filter(|(entry, value)| first.get(&entry.0) != Some(value));
        held.map(|(entry, value)| (entry.clone(), value.clone())).collect()
    }

    /// What the program can take, each slice after those that it extends, and why that is not all.
    pub fn rows(&self, program: &Program) -> (Vec<VarRow>, Option<String>) {
        let fits = |var: &&Var| self.declared.get(&var.name) == Some(&declaration(program, var));
        let vars: BTreeMap<_, _> =
            program.vars.iter().filter(fits).map(|it| (&it.name, it)).collect();
        let mut names = self.declared.keys().chain(program.vars.iter().map(|var| &var.name));
        let mut misfit = (names.find(|name| !vars.contains_key(name)))
            .map(|name| format!("`{name}` is not declared as it was"));
        let mut effects = program.rules.iter().flat_map(|rule| &rule.effects);
        if self.halt.by_rule && !effects.any(|(_, effect)| *effect == Effect::Halt) {
            misfit = Some("a rule had halted the gate, and now none halts".into());
        }

        let mut units = BTreeMap::from([((None, ""), BTreeMap::new())]);
        for ((name, key), json) in &self.values {
            let Some(var) = vars.get(name) else { continue };
            match decode(&var.scalar, json).filter(|_| key.is_empty() == var.slicing.is_none()) {
                Some(value) => _ = units.entry((var.slicing, key)).or_default().insert(name, value),
                None => misfit = Some(format!("`{name}` has a value that it cannot hold")),
            }
        }
        let mut rows = Vec::new();
        for ((unit, key), mut saved) in units {
            let values = vars_of(program, unit)
                .map(|var| saved.remove(&var.name).unwrap_or(first_value(var)));
            let Some(slicing) = unit else {
                rows.push(VarRow::Shared(self.halt, values.collect()));
                continue;
            };
            let parts: Vec<Json> = serde_json::from_str(key).unwrap_or_default();
            let keys = program[slicing].keys.iter().enumerate();
            match keys.map(|(index, (_, scalar))| decode(scalar, parts.get(index)?)).collect() {
                Some(key) => {
                    rows.push(VarRow::Slice { slicing, key, values: Some(values.collect()) })
                }
                None => misfit = Some(format!("{key} is no key of a slice")),
            }
        }
        rows.sort_by_key(|row| match row {
            VarRow::Shared(..) => 0,
            VarRow::Slice { key, .. } => 1 + key.iter().filter(|it| **it != Value::Unknown).count(),
        });
        (rows, misfit)
    }

    pub fn to_json(&self) -> Json {
        let values = self.values.iter().map(|(entry, value)| (entry, Some(value)));
        let mut json = change(self.halt, values);
        json["declared"] = Json::from_iter(self.declared.clone());
        json
    }

    pub fn from_json(json: &Json) -> Option<Saved> {
        let mut saved = Saved::default();
        json.get("declared").and_then(|_| saved.apply(json)).map(|()| saved)
    }

    /// Takes in a [`change`], or the whole of another state. `None` if it is neither.
    pub(super) fn apply(&mut self, json: &Json) -> Option<()> {
        if let Some(declared) = json.get("declared") {
            self.declared = declared.as_object()?.clone().into_iter().collect();
            self.values.clear();
        }
        self.halt = Halt { by_rule: json["halted"].as_bool()?, by_host: json["locked"].as_bool()? };
        for item in json["vars"].as_array()? {
            let entry = (item[0].as_str()?.to_owned(), item[1].as_str()?.to_owned());
            match item.get(2) {
                Some(value) => self.values.insert(entry, value.clone()),
                None => self.values.remove(&entry),
            };
        }
        Some(())
    }
}

/// The halt, and these `var`s. One with no value is gone.
pub(super) fn change<'a>(
    halt: Halt,
    values: impl Iterator<Item = (&'a Entry, Option<&'a Json>)>,
) -> Json {
    let vars = values.map(|((name, key), value)| {
        Json::from_iter([json!(name), json!(key)].into_iter().chain(value.cloned()))
    });
    json!({"halted": halt.by_rule, "locked": halt.by_host, "vars": Json::from_iter(vars)})
}
