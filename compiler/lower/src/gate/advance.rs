//! What the gate would say of a proposal, for a host that tries several.

use wai_ir::Value;

use crate::expr::{Arrival, Env};
use crate::gate::Actions;
use crate::gate::judge::Judgement;
use crate::record::walk;
use crate::{Lowering, margin};

impl Actions {
    /// The answer to [`crate::Question::Judge`].
    pub fn judge_in_advance(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        proposal: Arrival,
    ) -> [Value; 4] {
        let is_valid = walk::validity(cx, proposal.event, &proposal.record).0;
        let checks = self.by_event[&proposal.event].checks.iter().copied();
        let hard = checks.filter(|&id| cx.analysis.is_hard(id)).collect();
        env.arrival = Some(proposal);
        let judgement = Judgement::new(cx, env, hard);
        let [mut least, mut broken, no, yes] =
            [f64::INFINITY, -1.0, 0.0, 1.0].map(|value| cx.b.float(value));
        for (&id, &truth) in judgement.checks.iter().zip(&judgement.truths).rev() {
            let margin =
                if cx.has_margins() { margin::check_margin(cx, env, id, truth) } else { least };
            let number = cx.b.float(id.0.into());
            (least, broken) = (cx.b.min(least, margin), cx.b.select(truth.yes, broken, number));
        }
        let is_permitted = cx.b.and(judgement.is_permitted, is_valid);
        let is_violated = cx.b.any(judgement.truths.iter().map(|truth| truth.no));
        [cx.b.select(is_permitted, yes, no), cx.b.select(is_violated, yes, no), least, broken]
    }
}
