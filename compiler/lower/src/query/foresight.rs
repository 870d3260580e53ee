//! Tells whether releasing an action would give a query a row, perhaps by way of other queries.

use wai_emit::Truth;
use wai_ir::Value;
use wai_program::query::{Input, Pattern};
use wai_program::{QueryId, Stage};
use wai_schema::EventId;

use super::doubt::Lanes;
use super::{Engine, Machine, Turn};
use crate::expr::{Arrival, Env};
use crate::query::Queries;
use crate::query::doubt::AnyLanes;
use crate::record::leaf::Record;
use crate::{Lowering, query, silence};

impl<'p> Queries<'p> {
    /// Whether the query would have no row if the action in `env` were released.
    pub fn verdict(&'p self, cx: &mut Lowering<'p>, env: &Env, id: QueryId) -> Truth {
        let row = self.foreseen_row(cx, env, id);
        Truth::new(cx.b.not(row.may), row.yes)
    }

    /// Whether the arrival in `env`, if there is one, would give the query a row.
    pub(super) fn foreseen_row(&'p self, cx: &mut Lowering<'p>, env: &Env, id: QueryId) -> Lanes {
        let Some(arrival) = &env.arrival else { return Lanes::NO };
        let routes = cx.program.routes(arrival.event, id);
        // A proposal's own step has let time pass in the queries that select from it.
        let passed = usize::from(env.standing.is_none());
        for stage in routes.iter().flat_map(|route| &route[passed..]) {
            if let Some(machine) = self.machine(stage.query).filter(|it| it.timer.is_none()) {
                let turn = Turn::new(machine, Env::at_rest(cx, None), false);
                turn.let_time_pass(cx);
            }
        }
        routes.iter().fold(Lanes::NO, |any, route| {
            let row = self.foresee(cx, env, route);
            any.or(cx, row)
        })
    }

    fn machine(&self, id: QueryId) -> Option<&Machine<'p>> {
        self.machines.iter().find(|machine| machine.id == id)
    }

    /// Whether `env`'s arrival at the route's first query would give its last a row.
    fn foresee(&'p self, cx: &mut Lowering<'p>, env: &Env, route: &[Stage]) -> Lanes {
        let Stage { query, event } = route[0];
        let Some(machine) = self.machine(query) else { return Lanes::NO };
        let turn =
            Turn { onward: route[1..].to_vec(), ..Turn::new(machine, env.afresh(None), false) };
        let row = match &turn.engine {
            Engine::Direct => query::queue::foresee_in_queue(cx, &turn, None),
            Engine::Queue(queue) => query::queue::foresee_in_queue(cx, &turn, Some(queue)),
            Engine::Join(join) => join.foresee(cx, &turn, event),
            Engine::Pattern(matcher) => matcher.foresee(cx, &turn, event),
        };
        let is_silent = silence::is_any_silent(cx, env, &cx.analysis.silence.contents(turn.query));
        let could =
            if is_silent == Value::FALSE { is_silent } else { turn.could_have_row(cx, event) };
        let is_doubted = cx.b.and(is_silent, could);
        Lanes { may: cx.b.any([row.yes, row.may, is_doubted]), ..row }
    }
}

impl<'p> Turn<'p> {
    /// Whether the arriving event would make a row if the windows and matches held anything at all.
    fn could_have_row(&self, cx: &mut Lowering<'p>, event: EventId) -> Value {
        let (query, mut ways) = (self.query, Vec::new());
        if let Input::Pattern(pattern) = &query.from {
            for node in pattern.nodes() {
                if let &Pattern::Event { event: wanted, filter, .. } = node
                    && wanted == event
                {
                    ways.push(self.may_hold(cx, &mut self.env.clone(), filter));
                }
            }
            let (fits, may_have_row) = (cx.b.any(ways), self.may_have_row(cx, &self.env));
            return cx.b.and(fits, may_have_row);
        }
        let has_leader = query.streams().iter().any(|stream| stream.is_unidirectional);
        for (stream, source) in query.streams().iter().zip(&query.sources) {
            if source.event == event && stream.is_unidirectional == has_leader {
                let mut env = self.env.clone();
                let vals = query::values_of(cx, &mut env, &source.kept);
                query::bind_columns(cx, &mut env, &source.kept, &vals);
                let fits = self.may_hold(cx, &mut env, stream.filter);
                let may_have_row = self.may_have_row(cx, &env);
                ways.push(cx.b.and(fits, may_have_row));
            }
        }
        cx.b.any(ways)
    }

    /// Whether the row of what is in `env`, if it `exists`, would give the route's last query one.
    pub(super) fn foresee_onward(&self, cx: &mut Lowering<'p>, env: &Env, exists: Lanes) -> Lanes {
        let route = &self.onward;
        let handed = route
            .first()
            .and_then(|next| self.query.rows.iter().find(|(event, _)| *event == next.event));
        let Some((event, data)) = handed else { return exists };
        let last = AnyLanes::new(cx, self, Value::FALSE);
        let exists = Lanes { may: cx.b.or(exists.yes, exists.may), ..exists };
        cx.when(exists.may, |cx| {
            let (record, mut next) =
                (Record::build(cx, &mut env.clone(), *event, data), self.env.afresh(None));
            next.arrival = Some(Arrival::new(*event, record, Value::TRUE));
            let row = cx.parts.queries.foresee(cx, &next, route);
            last.include(cx, row);
        });
        let last = last.result(cx);
        exists.and(cx, last)
    }

    /// The same of a tuple or a match, in a query with no aggregate.
    pub(super) fn foresee_plain_row(&self, cx: &mut Lowering<'p>, env: &mut Env) -> Lanes {
        self.bind_keys(cx, env);
        let [passes, having] =
            [self.query.condition, self.query.having].map(|expr| self.condition(cx, env, expr));
        let exists = passes.and(cx, having);
        self.foresee_onward(cx, env, exists)
    }
}
