//! The effects of production rules, but for those that rewrite an action.

use super::Evaluator;
use super::value::{FALSE, TRUE, common, or};
use super::world::World;
use crate::line::{Line, show_record};
use crate::model::{Cell, Place, Record, Val, Verb};

/// An effect whose condition is not false, with its values worked out.
pub struct Firing {
    pub rule: usize,
    pub priority: i64,
    pub condition: Val,
    pub values: Vec<Val>,
}

pub struct Emission {
    event: usize,
    record: Record,
    is_certain: bool,
}

/// What `place` holds after `writes` meet.
pub fn written(place: &Place, old: Val, writes: &[Firing]) -> Val {
    let certain = writes.iter().filter(|write| write.condition == TRUE);
    let floor = certain.map(|write| write.priority).max();
    let counted = writes.iter().filter(|write| floor.is_none_or(|floor| write.priority >= floor));
    let values = counted.map(|write| place.admit(write.values[0]));
    common(&values.chain(floor.is_none().then_some(old)).collect::<Vec<_>>())
}

impl Evaluator<'_> {
    pub fn firings(&self, rules: &[usize], verb: Verb, world: &World) -> Vec<Firing> {
        let mut firings = Vec::new();
        for &rule in rules {
            let (item, view) = (&self.program.items[rule], self.view(rule, world));
            for effect in item.effects.iter().filter(|effect| effect.verb == verb) {
                let values = effect.args.iter().map(|arg| view.value(arg)).collect();
                let then = (world.is_standing && verb.rewrites().is_some())
                    .then(|| self.at_moment(rule, world, |view| view.value(&item.formula)));
                let condition = then.flatten().into_iter().fold(view.value(&item.formula), or);
                firings.push(Firing { rule, priority: item.priority(), condition, values });
            }
        }
        firings.retain(|firing| firing.condition != FALSE);
        firings
    }

    pub fn written_vars(&self, rules: &[usize]) -> Vec<Val> {
        let value = |(var, place)| {
            let mut writes = self.firings(rules, Verb::SetVar(var), &self.world);
            writes
                .retain(|write| write.condition != Val::Waiting && write.values[0] != Val::Waiting);
            let (old, new) = (self.world.vars[var], written(place, self.world.vars[var], &writes));
            if self.world.is_certain() { new } else { common(&[new, old]) }
        };
        self.program.vars.iter().enumerate().map(value).collect()
    }

    pub fn store(&mut self, vars: Vec<Val>) {
        for (var, new) in vars.into_iter().enumerate() {
            let old = std::mem::replace(&mut self.world.vars[var], new);
            if old.is_known() && !new.is_known() {
                self.note(format!("var {} unknown", self.program.vars[var].name));
            }
        }
    }

    pub fn halt_or_resume(&mut self, rules: &[usize], world: &World) {
        let [halts, resumes] =
            [Verb::Halt, Verb::Resume].map(|verb| self.firings(rules, verb, world));

        if !halts.is_empty() {
            self.may_have_halted = true;
            self.disturb_actions(|_, _| true);
        }
        let (word, causes) = match self.is_halted {
            false => ("halt", halts),
            true if halts.is_empty() => ("resume", resumes),
            true => return,
        };
        let causes: Vec<_> = causes
            .into_iter()
            .filter(|cause| cause.condition == TRUE && world.is_certain())
            .collect();
        self.is_halted ^= !causes.is_empty();
        for cause in causes {
            self.note(format!("{word} by {}", self.program.items[cause.rule].name));
        }
    }

    /// What `rules` emit, in the order in which it is handled.
    pub fn emissions(&self, rules: &[usize]) -> Vec<Emission> {
        let (events, mut emissions) = (&self.program.events, Vec::new());
        for (event, declared) in events.iter().enumerate() {
            let mut firings = self.firings(rules, Verb::Emit(event), &self.world);
            firings.retain(|firing| declared.is_action || firing.condition != Val::Waiting);
            firings.sort_by_key(|firing| (firing.priority, &self.program.items[firing.rule].name));
            let top = firings.last().map(|firing| firing.priority);
            if declared.is_action {
                firings.retain(|firing| Some(firing.priority) == top);
                if firings.len() > 1 {
                    firings.truncate(1);
                    firings[0].condition = Val::Unknown;
                }
            }
            emissions.extend(firings.iter().map(|firing| {
                let is_certain = firing.condition == TRUE && self.world.is_certain();
                let cell = |(field, &value): (&Place, &Val)| {
                    Cell::One(if is_certain { field.round(value) } else { Val::Unknown })
                };
                let record = declared.fields.iter().zip(&firing.values).map(cell).collect();
                Emission { event, record, is_certain }
            }));
        }
        emissions.sort_by_key(|one| (events[one.event].is_action, &events[one.event].name));
        emissions
    }

    pub fn emit(&mut self, emissions: Vec<Emission>) {
        for Emission { event, record, is_certain } in emissions {
            let declared = &self.program.events[event];
            if !declared.is_action {
                let doubt = if is_certain { "" } else { "maybe " };
                let text =
                    format!("{doubt}emit {} {}", declared.name, show_record(declared, &record));
                self.lines.push(Line::output(self.world.time >> 1, self.step, text));
            }
            self.receive(event, &record, is_certain);
        }
    }
}
