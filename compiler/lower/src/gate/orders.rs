//! What a live host asks of standing actions, and how they are carried into other rules.

use wai_ir::report::{Outcome, Site, offset};
use wai_ir::{Value, Width};
use wai_schema::EventId;

use crate::Lowering;
use crate::expr::Arrival;
use crate::expr::env::Env;
use crate::gate::Actions;
use crate::gate::judge::Judgement;
use crate::live::{Inventory, Loss, StateGroup};
use crate::record::Record;

impl Actions {
    pub fn tell_fallbacks(&self, cx: &mut Lowering<'_>) {
        self.each_standing(cx, |cx, action, standing| match &standing.keyed {
            Some(keyed) => keyed.each_in_force(cx, |cx, current| {
                self.tell_fallback(cx, action, Some(&current), Value::TRUE)
            }),
            None => {
                let stands = cx.get(standing.is_active);
                self.tell_fallback(cx, action, None, stands);
            }
        });
    }

    fn tell_fallback(
        &self,
        cx: &mut Lowering<'_>,
        action: EventId,
        replaced: Option<&Record>,
        stands: Value,
    ) {
        let Some((fallback, is_valid)) = self.fallback_for(cx, action, replaced) else { return };
        let (state, mut env) = (&self.by_event[&action], Env::at_rest(cx, None));
        state.outgoing.write(cx, &fallback);
        state.report_outgoing(cx, is_valid);
        let judgement = Judgement::new(cx, &mut env, Vec::new());
        let [blocked, passed] = [Outcome::Blocked, Outcome::Passed].map(|it| cx.b.int(it as i64));
        let fields = vec![(offset::OUTCOME, Width::U8, cx.b.select(stands, blocked, passed))];
        judgement.report(cx, Site::Revoke { action, checks: Vec::new() }, fields);
    }

    pub fn revoke_by_order(&self, cx: &mut Lowering<'_>, action: EventId) {
        let state = self.by_event.get(&action);
        let Some(standing) = state.as_ref().and_then(|state| state.standing.as_ref()) else {
            return;
        };
        cx.set_int(cx.between_events, -1);
        let stands = cx.get(standing.is_active);
        cx.when(stands, |cx| _ = cx.b.call(standing.rejudge, &[Value::TRUE]));
        self.settle_if_needed(cx);
        cx.set_int(cx.between_events, 0);
    }

    /// Takes it that the record has gone out in place of the standing action, and judges that again.
    pub fn follow_tightening(&self, cx: &mut Lowering<'_>, arrival: &Arrival) {
        let state = &self.by_event[&arrival.event];
        let Some(standing) = &state.standing else { return };
        standing.keyed.iter().for_each(|keyed| keyed.replace_in_force(cx, &arrival.record));
        state.outgoing.write(cx, &arrival.record);
        state.release(cx, Value::TRUE);
        standing.unsettle(cx, Value::TRUE);
    }

    pub fn review_standing(&self, cx: &mut Lowering<'_>) {
        self.each_standing(cx, |cx, action, standing| {
            if let Some((timer, stale)) = standing.silence.zip(cx.program.behaviour(action).stale) {
                let proposed_at = cx.get(cx.parts.histories.of(cx, action, None)[0].proposed_at);
                cx.arm_after(timer, proposed_at, stale);
            }
            standing.unsettle(cx, Value::TRUE);
        });
        self.settle_if_needed(cx);
    }

    pub fn list(&self, cx: &Lowering<'_>, inventory: &mut Inventory<'_>) {
        inventory.scratch.cells.push(self.unsettled);
        self.halts.list(inventory);
        for (&action, state) in &self.by_event {
            state.outgoing.list_as_scratch(inventory);
            let Some(standing) = &state.standing else { continue };
            let last_known = self.list_last_known(cx, inventory, action);
            let key =
                inventory.prints.of(("standing", inventory.prints.layout(action), last_known));
            let group = StateGroup::new(key, [standing.is_active, standing.is_overdue]);
            inventory.all.push(StateGroup {
                loss: Loss::Standing,
                needs_slices: standing.keyed.is_some(),
                ..group
            });
            inventory
                .scratch
                .cells
                .extend(standing.silence.into_iter().chain([standing.is_unsettled]));
            if let Some(pace) = standing.pace {
                let group = StateGroup::new(inventory.prints.of(("pace", key)), [pace]);
                inventory.all.push(StateGroup { loss: Loss::Standing, ..group });
            }
            standing.keyed.iter().for_each(|keyed| keyed.list(inventory));
            standing.proposal.list(cx, inventory, "proposal");
            for moments in standing.bearings.iter().filter_map(|it| it.moments.as_ref()) {
                moments.list(inventory);
            }
        }
    }
}
