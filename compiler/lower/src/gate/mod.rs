//! The gate proper: what happens to a proposed or a standing action.

mod advance;
mod bearing;
mod judge;
mod keyed;
mod last_known;
mod moment;
mod orders;
mod probe;
mod propose;
mod repair;
mod rewrite;
mod standing;
mod unknown_rules;

use std::rc::Rc;

use wai_ir::report::Part;
use wai_ir::{FunctionId, Value};
use wai_program::CheckId;
use wai_schema::EventId;

pub(crate) use self::bearing::Bearer;
use self::last_known::LastKnown;
use self::standing::Standing;
use crate::Lowering;
use crate::expr::Arrival;
use crate::record::{Record, Store};
use crate::state::Home;
use crate::step::Trigger;

pub(crate) type Action = Rc<ActionState>;

#[derive(Debug)]
pub(crate) struct ActionState {
    /// Those that gate it.
    checks: Vec<CheckId>,
    is_rewritten: bool,
    /// What is about to be released.
    outgoing: Store,
    /// The step of a release, which takes its record from `outgoing`.
    release: FunctionId,
    /// If it has a fallback.
    standing: Option<Standing>,
    last_known: Option<LastKnown>,
}

impl Lowering<'_> {
    fn action_ids(&self) -> Vec<EventId> {
        self.program.schema.ids().filter(|&event| self.program.schema[event].is_action).collect()
    }

    pub fn allocate_actions(&mut self) {
        for action in self.action_ids() {
            let (program, home) =
                (self.program, Home::new(&self.program.schema[action].name, None));
            let gates = |&id: &CheckId| program[id].gates.contains(&action) && !self.is_claim(id);
            let checks: Vec<_> = self.check_ids().filter(gates).collect();
            let state = ActionState {
                is_rewritten: program.behaviour(action).is_repaired
                    || program.rules.iter().any(|rule| rule.rewrites(action)),
                outgoing: self.store_for(&home, "outgoing", action),
                release: self.b.declare(format!("release_{}", home.owner), &[], None),
                standing: program
                    .behaviour(action)
                    .fallback
                    .is_some()
                    .then(|| self.allocate_standing(&home, action, &checks)),
                last_known: self.allocate_last_known(&home, action),
                checks,
            };
            self.actions.insert(action, Rc::new(state));
        }
    }

    pub fn define_actions(&mut self) {
        for action in self.action_ids() {
            let state = self.actions[&action].clone();
            self.function(state.release, |this, _| {
                let record = this.stored(&state.outgoing);
                this.step(&Trigger::Event(Arrival::new(action, record, Value::TRUE)));
            });
            self.define_rejudge(action);
        }
        self.function(self.settle, |this, _| this.settle());
    }

    /// The fallback as it is now, and whether it can go out.
    fn fallback(&mut self, action: EventId) -> Option<(Record, Value)> {
        self.fallback_for(action, None)
    }

    fn fallback_for(
        &mut self,
        action: EventId,
        replaced: Option<&Record>,
    ) -> Option<(Record, Value)> {
        let data = self.program.behaviour(action).fallback.as_ref()?;
        let (mut record, is_there) = match &self.actions[&action].clone().last_known {
            Some(last) => (self.stored(&last.store), self.get(last.is_there)),
            None => {
                let mut env = self.at_rest(None);
                (self.build(&mut env, action, data), Value::TRUE)
            }
        };
        let keyed =
            self.actions[&action].standing.as_ref().and_then(|standing| standing.keyed.as_ref());
        if let Some((keyed, replaced)) = keyed.zip(replaced) {
            Self::address(keyed, &mut record, replaced);
        }
        let is_valid = self.validity(action, &record).0;
        Some((record, self.b.and(is_valid, is_there)))
    }

    fn report_outgoing(&mut self, state: &ActionState, condition: Value) {
        self.when(condition, |this| this.report_record(Part::Released, &state.outgoing));
    }

    fn release(&mut self, state: &ActionState, condition: Value) {
        self.when(condition, |this| {
            this.b.call(state.release, &[]);
        });
    }
}
