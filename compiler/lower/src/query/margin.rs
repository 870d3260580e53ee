//! The margin of a query that is a check: how far it is from having a row.

use wai_emit::Emitter;
use wai_ir::Value;
use wai_program::{ExprId, QueryId};

use super::doubt::Lanes;
use super::{Engine, Turn};
use crate::expr::{Env, Margins};
use crate::query::Queries;
use crate::{Lowering, expr, margin, report};

impl<'p> Turn<'p> {
    pub(super) fn is_gauged(&self, cx: &Lowering<'p>) -> bool {
        cx.has_margins() && (self.query.check.is_some() || !self.onward.is_empty())
    }

    pub(super) fn condition_margin(
        &self,
        cx: &mut Lowering<'p>,
        env: &mut Env,
        expr: ExprId,
    ) -> Option<Value> {
        self.is_gauged(cx).then(|| env.signed_margin(cx, expr, &mut Margins::default()))
    }

    /// Before the event is taken in, so that all the conditions of its row count at once.
    pub(super) fn gauge_arrival(&self, cx: &mut Lowering<'p>) {
        if self.can_be_foreseen() && self.reports {
            let check = self.query.check.into_iter();
            check.for_each(|id| margin::gauge_check(cx, &mut self.env.clone(), id, Value::TRUE));
        }
    }

    /// A row that time or a batch brings about has only `having` left to meet.
    pub(super) fn gauge_row(&self, cx: &mut Lowering<'p>, having: Lanes) {
        let is_foreseen = self.env.arrival.is_some() && self.can_be_foreseen();
        let is_news = self.reports && !is_foreseen;
        if let (Some(check), Some(margin), true) = (self.query.check, having.margin, is_news) {
            let margin = expr::margin::opposite(cx, margin);
            report::margin(cx, check, margin);
        }
    }

    fn can_be_foreseen(&self) -> bool {
        let is_batched = self.query.streams().iter().any(|stream| stream.window.is_batch());
        let keeps_totals = matches!(self.engine, Engine::Direct | Engine::Queue(_));
        !is_batched && (keeps_totals || self.query.aggregates.is_empty())
    }
}

/// Lanes that no condition went into are beyond the reach of any value.
pub(super) fn margin_of(e: &mut Emitter<impl Sized>, lanes: Lanes) -> Value {
    lanes.margin.unwrap_or_else(|| {
        let [yes, no] = [f64::INFINITY, f64::NEG_INFINITY].map(|end| e.b.float(end));
        e.b.select(lanes.may, yes, no)
    })
}

impl<'p> Queries<'p> {
    pub fn margin(&'p self, cx: &mut Lowering<'p>, env: &Env, id: QueryId) -> Value {
        let row = self.foreseen_row(cx, env, id);
        let margin = margin_of(cx, row);
        expr::margin::opposite(cx, margin)
    }
}
