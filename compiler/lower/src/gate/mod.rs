//! The gate proper: what happens to a proposed or a standing action.

mod advance;
mod bearing;
mod claims;
mod halts;
pub(crate) mod judge;
mod keyed;
mod last_known;
mod moment;
mod orders;
mod probe;
mod propose;
mod reasons;
mod repair;
mod rewrite;
mod settle;
mod slower;
mod standing;
mod trajectory;

use std::collections::BTreeMap;

use wai_emit::{Emitter, Home};
use wai_ir::report::Part;
use wai_ir::{CellId, CellRole, FunctionId, Value};
use wai_program::CheckId;
use wai_schema::EventId;

pub(crate) use self::bearing::{Bearer, Bearing};
pub(crate) use self::claims::is_claim_judged_at;
use self::halts::Halts;
use self::last_known::LastKnown;
use self::moment::Moments;
use self::standing::Standing;
use crate::context::gate_home;
use crate::expr::Arrival;
use crate::expr::env::Env;
use crate::record::{Record, Store, walk};
use crate::step::Trigger;
use crate::{Lowering, report, step};

pub(crate) struct Actions {
    by_event: BTreeMap<EventId, ActionState>,
    halts: Halts,
    common_bearings: Vec<Bearing>,
    claim_moments: BTreeMap<CheckId, Moments>,
    /// Whether any standing action has to be judged again.
    unsettled: CellId,
    settle: FunctionId,
}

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

impl Actions {
    pub fn new(cx: &mut Lowering<'_>) -> Self {
        let mut actions = Actions {
            by_event: BTreeMap::new(),
            halts: Halts::new(cx),
            common_bearings: Bearing::common(cx),
            claim_moments: claims::moments(cx),
            unsettled: cx.bool_cell(&gate_home(), "unsettled", false),
            settle: cx.b.declare("settle".into(), &[], None),
        };
        for action in cx.analysis.action_ids() {
            let (program, home) = (cx.program, Home::new(&cx.program.schema[action].name));
            let gates =
                |&id: &CheckId| program[id].gates.contains(&action) && !cx.analysis.is_claim(id);
            let checks: Vec<_> = cx.analysis.check_ids().filter(gates).collect();
            let state = ActionState {
                is_rewritten: program.behaviour(action).repair.is_some()
                    || program.rules.iter().any(|rule| rule.rewrites(action)),
                outgoing: Store::new(cx, &home, "outgoing", action)
                    .with_role(cx, CellRole::Transient),
                release: cx.b.declare(format!("release_{}", home.owner), &[], None),
                standing: program
                    .behaviour(action)
                    .fallback
                    .is_some()
                    .then(|| Standing::new(cx, &home, action, &checks)),
                last_known: LastKnown::new(cx, &home, action),
                checks,
            };
            actions.by_event.insert(action, state);
        }
        actions
    }

    pub fn define(&self, cx: &mut Lowering<'_>) {
        for action in cx.analysis.action_ids() {
            let state = &self.by_event[&action];
            cx.function(state.release, |cx, _| {
                let record = state.outgoing.read(cx);
                step::step(cx, &Trigger::Event(Arrival::new(action, record, Value::TRUE)));
            });
            self.define_rejudge(cx, action);
        }
        self.halts.define(cx);
        cx.function(self.settle, |cx, _| self.settle(cx));
    }

    /// The fallback as it is now, and whether it can go out.
    fn fallback(&self, cx: &mut Lowering<'_>, action: EventId) -> Option<(Record, Value)> {
        self.fallback_for(cx, action, None)
    }

    fn fallback_for(
        &self,
        cx: &mut Lowering<'_>,
        action: EventId,
        replaced: Option<&Record>,
    ) -> Option<(Record, Value)> {
        let data = cx.program.behaviour(action).fallback.as_ref()?;
        let (mut record, is_there) = match &self.by_event[&action].last_known {
            Some(last) => (last.store.read(cx), cx.get(last.is_there)),
            None => {
                let mut env = Env::at_rest(cx, None);
                (Record::build(cx, &mut env, action, data), Value::TRUE)
            }
        };
        let keyed =
            self.by_event[&action].standing.as_ref().and_then(|standing| standing.keyed.as_ref());
        if let Some((keyed, replaced)) = keyed.zip(replaced) {
            keyed.address(&mut record, replaced);
        }
        let is_valid = walk::validity(cx, action, &record).0;
        Some((record, cx.b.and(is_valid, is_there)))
    }
}

impl ActionState {
    fn report_outgoing(&self, cx: &mut Lowering<'_>, condition: Value) {
        cx.when(condition, |cx| report::record(cx, Part::Released, &self.outgoing));
    }

    fn release(&self, e: &mut Emitter<impl Sized>, condition: Value) {
        e.when(condition, |e| {
            e.b.call(self.release, &[]);
        });
    }
}
