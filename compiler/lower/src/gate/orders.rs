//! What a live host asks of standing actions, and how they are carried into other rules.

use wai_ir::report::{Outcome, Site, offset};
use wai_ir::{Value, Width};
use wai_schema::EventId;

use crate::Lowering;
use crate::expr::Arrival;
use crate::live::{Claim, Claims, Loss};
use crate::record::Record;

impl Lowering<'_> {
    pub fn tell_fallbacks(&mut self) {
        self.each_standing(|this, action, standing| match &standing.keyed {
            Some(keyed) => this.each_in_force(keyed, |this, current| {
                this.tell_fallback(action, Some(&current), Value::TRUE)
            }),
            None => {
                let stands = this.get(standing.is_active);
                this.tell_fallback(action, None, stands);
            }
        });
    }

    fn tell_fallback(&mut self, action: EventId, replaced: Option<&Record>, stands: Value) {
        let Some((fallback, is_valid)) = self.fallback_for(action, replaced) else { return };
        let (state, mut env) = (self.actions[&action].clone(), self.at_rest(None));
        self.store(&state.outgoing, &fallback);
        self.report_outgoing(&state, is_valid);
        let judgement = self.judge(&mut env, Vec::new());
        let [blocked, passed] = [Outcome::Blocked, Outcome::Passed].map(|it| self.b.int(it as i64));
        let fields = vec![(offset::OUTCOME, Width::U8, self.b.select(stands, blocked, passed))];
        self.report_judgement(Site::Revoke { action, checks: Vec::new() }, &judgement, fields);
    }

    pub fn revoke_by_order(&mut self, action: EventId) {
        let state = self.actions.get(&action).cloned();
        let Some(standing) = state.as_ref().and_then(|state| state.standing.as_ref()) else {
            return;
        };
        self.set_int(self.between_events, -1);
        let stands = self.get(standing.is_active);
        self.when(stands, |this| _ = this.b.call(standing.rejudge, &[Value::TRUE]));
        self.settle_if_needed();
        self.set_int(self.between_events, 0);
    }

    /// Takes it that the record has gone out in place of the standing action, and judges that again.
    pub fn follow_tightening(&mut self, arrival: &Arrival) {
        let state = self.actions[&arrival.event].clone();
        let Some(standing) = &state.standing else { return };
        standing.keyed.iter().for_each(|keyed| self.replace_in_force(keyed, &arrival.record));
        self.store(&state.outgoing, &arrival.record);
        self.release(&state, Value::TRUE);
        self.unsettle(standing, Value::TRUE);
    }

    pub fn review_standing(&mut self) {
        self.each_standing(|this, action, standing| {
            if let Some((timer, stale)) = standing.silence.zip(this.program.behaviour(action).stale)
            {
                let proposed_at = this.get(this.history(action, None)[0].proposed_at);
                this.arm_after(timer, proposed_at, stale);
            }
            this.unsettle(standing, Value::TRUE);
        });
        self.settle_if_needed();
    }

    pub fn claim_actions(&self, claims: &mut Claims<'_>) {
        for (&action, state) in &self.actions {
            state.outgoing.claim_as_scratch(claims);
            let Some(standing) = &state.standing else { continue };
            let last_known = self.claim_last_known(claims, action);
            let key = claims.prints.of(("standing", claims.prints.layout(action), last_known));
            let claim = Claim::new(key, [standing.is_active, standing.is_overdue]);
            claims.all.push(Claim {
                loss: Loss::Standing,
                needs_slices: standing.keyed.is_some(),
                ..claim
            });
            claims
                .scratch
                .cells
                .extend(standing.silence.into_iter().chain([standing.is_unsettled]));
            self.claim_store(claims, &standing.proposal, "proposal");
            for moments in standing.bearings.iter().filter_map(|it| it.moments.as_ref()) {
                Self::claim_moments(claims, moments);
            }
        }
    }
}
