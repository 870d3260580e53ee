//! The actions that a controller can choose from. A state in which none is allowed is a dilemma.

use serde_json::{Value as Json, json};
use wai_gate::{Monitor, What};
use wai_program::{Program, Severity};
use wai_schema::{Batch, EventId, Kind, Shape, Slot};
use wai_trace::{JsonDecoder, Problem};

/// The most actions in a menu, since each is judged at every step.
pub const MAX_OPTIONS: usize = 1024;

#[derive(Clone)]
pub struct Proposal {
    pub action: EventId,
    /// A record of a trace, without its time.
    pub record: Json,
    pub batch: Batch,
}

#[derive(Clone, Default)]
pub struct Menu {
    pub proposals: Vec<Proposal>,
}

impl Menu {
    /// From a list such as `[{"steer": {"way": "Left"}}, {"brake": {}}]`.
    pub fn read(program: &Program, list: &Json) -> Result<Menu, String> {
        let form = r#"the available actions must be a list such as [{"cmd": {"v": 0}}]"#;
        let list = list.as_array().ok_or(form)?;
        if list.len() > MAX_OPTIONS {
            return Err(format!("more than {MAX_OPTIONS} actions are available"));
        }
        let schema = &program.schema;
        let proposals = list.iter().map(|entry| {
            let members = entry.as_object().filter(|members| members.len() == 1);
            let (name, fields) = members.and_then(|members| members.iter().next()).ok_or(form)?;
            let action = schema.find(name).filter(|&id| schema[id].is_action);
            let action = action.ok_or_else(|| format!("`{name}` is not a declared action"))?;
            let mut record = Json::Object(fields.as_object().ok_or(form)?.clone());
            record["event"] = name.as_str().into();
            // A decoder of its own, so that a missing field is an error in each of them.
            let (mut decoder, mut batch) = (JsonDecoder::new(schema), Batch::new());
            let decoded = decoder.decode(record.to_string().as_bytes(), Some(0), &mut batch);
            decoded.and_then(|_| decoder.require_read(action)).map_err(Problem::in_one_line)?;
            Ok(Proposal { action, record, batch })
        });
        Ok(Menu { proposals: proposals.collect::<Result<_, String>>()? })
    }

    /// Refuses a menu in which a field is outside its domain. The gate would find that action's
    /// checks unknown in every state, which would hide every dilemma.
    /// `monitor` has [`wai_gate::Detail::Causes`].
    pub fn refuse_invalid(self, monitor: &Monitor) -> Result<Menu, String> {
        for (number, Proposal { action, record, batch }) in (1..).zip(&self.proposals) {
            let (action, mut invalid) = (&monitor.program().schema[*action], Vec::new());
            let mut gate = monitor.start().map_err(|error| error.to_string())?;
            let fed = gate.feed(batch, |verdict| {
                if matches!(verdict.what, What::Action(it) if !it.is_emitted()) {
                    invalid = verdict.parts.invalid_fields(action);
                }
            });
            fed.map_err(|error| error.to_string())?;
            // A field that no rule reads may be left out.
            let given = invalid.iter().find_map(|field| {
                let nested = record.pointer(&format!("/{}", field.replace('.', "/")));
                Some((field, nested.or(record.get(field))?))
            });
            if let Some((field, value)) = given {
                return Err(format!(
                    "`{}.{field}` is {value} in available action {number}, which is outside its domain",
                    action.name
                ));
            }
        }
        Ok(self)
    }

    /// What the declarations make available: a menu for each action that has few enough values, and
    /// one of all the actions that have no fields. Also gives the actions that have too many.
    pub fn declared(program: &Program) -> Result<(Vec<Menu>, Vec<EventId>), String> {
        let is_gated = |id: &EventId| {
            let mut hard = program.checks.iter().filter(|check| check.severity == Severity::Hard);
            hard.any(|check| check.gates.contains(id))
        };
        let schema = &program.schema;
        let actions = schema.ids().filter(|&id| schema[id].is_action);
        let (bare, others): (Vec<_>, Vec<_>) =
            actions.partition(|&id| schema[id].fields.is_empty());
        let (mut lists, mut endless) = (Vec::new(), Vec::new());
        for id in others.into_iter().filter(is_gated) {
            match records(&schema[id].fields) {
                Some(all) => {
                    lists.push(all.iter().map(|it| json!({ &schema[id].name: it })).collect())
                }
                None => endless.push(id),
            }
        }
        if bare.len() > 1 && bare.iter().all(is_gated) {
            lists.push(bare.iter().map(|&id| json!({ &schema[id].name: {} })).collect());
        }
        let menus = lists.iter().map(|list| Menu::read(program, list));
        Ok((menus.collect::<Result<_, _>>()?, endless))
    }

    /// Its actions, or all that are declared while it has none.
    pub fn name(&self, program: &Program) -> String {
        let (own, schema) = (self.actions(), &program.schema);
        let named =
            schema.ids().filter(|id| own.contains(id) || own.is_empty() && schema[*id].is_action);
        named.map(|id| &*schema[id].name).collect::<Vec<_>>().join(", ")
    }

    pub fn actions(&self) -> Vec<EventId> {
        let mut actions: Vec<_> = self.proposals.iter().map(|proposal| proposal.action).collect();
        actions.sort_unstable();
        actions.dedup();
        actions
    }
}

/// Every record of these fields, unless there are too many.
fn records(slots: &[Slot]) -> Option<Vec<Json>> {
    let tuples = product(slots.iter())?.into_iter();
    Some(tuples.map(|it| slots.iter().map(|slot| slot.name.clone()).zip(it).collect()).collect())
}

fn product<'a>(mut slots: impl Iterator<Item = &'a Slot>) -> Option<Vec<Vec<Json>>> {
    slots.try_fold(vec![Vec::new()], |starts: Vec<Vec<Json>>, slot| {
        let values = values(slot).filter(|it| it.len() * starts.len() <= MAX_OPTIONS)?;
        let longer = |start: Vec<Json>| {
            values.iter().map(move |it| [&start[..], std::slice::from_ref(it)].concat())
        };
        Some(starts.into_iter().flat_map(longer).collect())
    })
}

fn values(slot: &Slot) -> Option<Vec<Json>> {
    let scalar = match &slot.shape {
        Shape::Scalar(scalar) => scalar,
        Shape::Record(slots) => return records(slots),
        Shape::Array(array) => {
            let len = array.fixed_len.filter(|&len| len as usize <= MAX_OPTIONS)?;
            let lists = product(std::iter::repeat_n(&array.element, len as usize))?;
            return Some(lists.into_iter().map(Json::from).collect());
        }
    };
    let (low, high) = scalar.int_range();
    match &scalar.kind {
        Kind::Bool => Some(vec![false.into(), true.into()]),
        Kind::Enum(names) => {
            Some((low..=high).map(|at| names[at as usize].as_str().into()).collect())
        }
        Kind::Int { .. } if high.abs_diff(low) < MAX_OPTIONS as u64 => {
            Some((low..=high).map(Json::from).collect())
        }
        _ => None,
    }
}
