//! Tells whether releasing an action would give a query a row, perhaps by way of other queries.

use std::rc::Rc;

use wai_ir::Value;
use wai_program::query::{Input, Pattern};
use wai_program::{QueryId, Stage};
use wai_schema::EventId;

use super::doubt::Lanes;
use super::{Engine, Machine, Turn};
use crate::Lowering;
use crate::expr::{Arrival, Env, Truth};

impl<'p> Lowering<'p> {
    /// Whether the query would have no row if the action in `env` were released.
    pub fn query_verdict(&mut self, env: &Env, id: QueryId) -> Truth {
        let row = self.foreseen_row(env, id);
        Truth::new(self.b.not(row.may), row.yes)
    }

    /// Whether the arrival in `env`, if there is one, would give the query a row.
    pub(super) fn foreseen_row(&mut self, env: &Env, id: QueryId) -> Lanes {
        let Some(arrival) = &env.arrival else { return Lanes::NO };
        let routes = self.program.routes(arrival.event, id);
        // A proposal's own step has let time pass in the queries that select from it.
        let passed = usize::from(env.standing.is_none());
        for stage in routes.iter().flat_map(|route| &route[passed..]) {
            if let Some(machine) = self.machine(stage.query).filter(|it| it.timer.is_none()) {
                let turn = Turn::new(machine, self.at_rest(None), false);
                self.let_time_pass(&turn);
            }
        }
        routes.iter().fold(Lanes::NO, |any, route| {
            let row = self.foresee(env, route);
            self.either_lanes(any, row)
        })
    }

    fn machine(&self, id: QueryId) -> Option<Rc<Machine<'p>>> {
        self.queries.iter().find(|machine| machine.id == id).cloned()
    }

    /// Whether `env`'s arrival at the route's first query would give its last a row.
    fn foresee(&mut self, env: &Env, route: &[Stage]) -> Lanes {
        let Stage { query, event } = route[0];
        let Some(machine) = self.machine(query) else { return Lanes::NO };
        let turn =
            Turn { onward: route[1..].to_vec(), ..Turn::new(machine, env.afresh(None), false) };
        let row = match &turn.engine {
            Engine::Direct => self.foresee_in_queue(&turn, None),
            Engine::Queue(queue) => self.foresee_in_queue(&turn, Some(queue)),
            Engine::Join(join) => self.foresee_in_join(&turn, join, event),
            Engine::Pattern(matcher) => self.foresee_in_pattern(&turn, matcher, event),
        };
        let is_silent = self.is_any_silent(env, &self.silence.contents(turn.query));
        let could =
            if is_silent == Value::FALSE { is_silent } else { self.could_have_row(&turn, event) };
        let is_doubted = self.b.and(is_silent, could);
        Lanes { may: self.b.any([row.yes, row.may, is_doubted]), ..row }
    }

    /// Whether the arriving event would make a row if the windows and matches held anything at all.
    fn could_have_row(&mut self, turn: &Turn<'p>, event: EventId) -> Value {
        let (query, mut ways) = (turn.query, Vec::new());
        if let Input::Pattern(pattern) = &query.from {
            for node in pattern.nodes() {
                if let &Pattern::Event { event: wanted, filter, .. } = node
                    && wanted == event
                {
                    ways.push(self.may_hold(turn, &mut turn.env.clone(), filter));
                }
            }
            let (fits, may_have_row) = (self.b.any(ways), self.may_have_row(turn, &turn.env));
            return self.b.and(fits, may_have_row);
        }
        let has_leader = query.streams().iter().any(|stream| stream.is_unidirectional);
        for (stream, source) in query.streams().iter().zip(&query.sources) {
            if source.event == event && stream.is_unidirectional == has_leader {
                let mut env = turn.env.clone();
                let vals = self.values_of(&mut env, &source.kept);
                self.bind_columns(&mut env, &source.kept, &vals);
                let fits = self.may_hold(turn, &mut env, stream.filter);
                let may_have_row = self.may_have_row(turn, &env);
                ways.push(self.b.and(fits, may_have_row));
            }
        }
        self.b.any(ways)
    }

    /// Whether the row of what is in `env`, if it `exists`, would give the route's last query one.
    pub(super) fn foresee_onward(&mut self, turn: &Turn<'p>, env: &Env, exists: Lanes) -> Lanes {
        let route = &turn.onward;
        let handed = route
            .first()
            .and_then(|next| turn.query.rows.iter().find(|(event, _)| *event == next.event));
        let Some((event, data)) = handed else { return exists };
        let last = self.any_of(turn, Value::FALSE);
        let exists = Lanes { may: self.b.or(exists.yes, exists.may), ..exists };
        self.when(exists.may, |this| {
            let (record, mut next) =
                (this.build(&mut env.clone(), *event, data), turn.env.afresh(None));
            next.arrival = Some(Arrival::new(*event, record, Value::TRUE));
            let row = this.foresee(&next, route);
            this.include(&last, row);
        });
        let last = self.lanes_of(&last);
        self.both_lanes(exists, last)
    }

    /// The same of a tuple or a match, in a query with no aggregate.
    pub(super) fn foresee_plain_row(&mut self, turn: &Turn<'p>, env: &mut Env) -> Lanes {
        self.bind_keys(turn, env);
        let [passes, having] =
            [turn.query.condition, turn.query.having].map(|expr| self.condition(turn, env, expr));
        let exists = self.both_lanes(passes, having);
        self.foresee_onward(turn, env, exists)
    }
}
