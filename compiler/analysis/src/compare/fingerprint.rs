//! Hashes of what parts of a program mean, which do not depend on where in it they stand.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};

use wai_program::{ExprId, Item, Program};
use wai_schema::EventId;

use super::structure::{Declared, Digest, Structure};

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

pub struct Fingerprints<'p> {
    pub program: &'p Program,
    events: Vec<u64>,
    exprs: Vec<u64>,
}

impl<'p> Fingerprints<'p> {
    pub fn new(program: &'p Program) -> Fingerprints<'p> {
        let mut prints = Fingerprints { program, events: Vec::new(), exprs: Vec::new() };
        for id in program.schema.ids() {
            let (event, stale) = (&program.schema[id], program.behaviour(id).stale);
            let print = prints.of((&event.name, &event.from, stale, Declared(&event.fields)));
            prints.events.push(print);
        }
        // Operands come before what uses them.
        for id in (0..program.exprs.len() as u32).map(ExprId) {
            let print = prints.of((&program.exprs[id], program.exprs.ty(id)));
            prints.exprs.push(print);
        }
        prints
    }

    pub fn of(&self, value: impl Structure) -> u64 {
        let mut digest = Digest { prints: self, hasher: DefaultHasher::new() };
        value.describe(&mut digest);
        digest.hasher.finish()
    }

    pub fn event(&self, id: EventId) -> u64 {
        self.events[id.0 as usize]
    }

    pub fn expr(&self, id: ExprId) -> u64 {
        self.exprs[id.0 as usize]
    }

    /// How the event's records lie in memory, and what their fields mean.
    pub fn layout(&self, id: EventId) -> u64 {
        let event = &self.program.schema[id];
        self.of((&event.name, &event.from, &event.to, &event.fields))
    }

    /// An owner of state that is no item: a `var`, or an event with all that is kept of it.
    pub fn owner(&self, name: &str) -> u64 {
        let program = self.program;
        let var = program.vars.iter().find(|var| var.name == name);
        let event = program.schema.find(name).map(|event| self.layout(event));
        self.of((var.map(|var| &var.scalar), event, &program.slicings))
    }

    /// The query, check or rule of that name.
    pub fn item(&self, name: &str) -> Option<(&'p Item, u64)> {
        let program = self.program;
        let query = program.queries.iter().find(|query| query.item.name == name);
        let query = query.map(|query| (&query.item, self.of(query)));
        let check = || program.checks.iter().find(|check| check.item.name == name);
        let rule = || program.rules.iter().find(|rule| rule.item.name == name);
        let (item, body) = query
            .or_else(|| check().map(|it| (&it.item, self.of((&it.formula, &it.gates)))))
            .or_else(|| rule().map(|rule| (&rule.item, self.of(&rule.effects))))?;
        let slicing = item.slicing.map(|slicing| &program[slicing]);
        Some((item, self.of((body, &item.steps, slicing, item.capacity))))
    }
}
