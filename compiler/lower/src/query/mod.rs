//! Queries.
//!
//! Rows are what Esper gives, with unknown as null. Beside them a query that is a check, or that
//! something reads, follows what else *may* be so; see `doubt`.

mod aggregate;
mod doubt;
mod foresight;
mod group;
mod hold;
mod join;
mod keyed;
mod margin;
mod pattern;
mod queue;
mod row;
mod swap;
mod tree;

use wai_emit::{Emitter, FOREVER, Home, NEVER, Val};
use wai_ir::report::{Site, Status};
use wai_ir::{Binary, CellId, Ty, Value};
use wai_program::query::{Column, Input, Query, Window};
use wai_program::{ExprId, QueryId, Stage};

use self::doubt::{Lanes, Marks};
use self::group::Groups;
use self::hold::Pacing;
use self::join::Join;
use self::pattern::Matcher;
use self::queue::Queue;
use self::row::Outbox;
use crate::expr::Env;
use crate::step::Trigger;
use crate::{Lowering, report};

/// Entries of each window, groups, open matches, and rows that wait.
const DEFAULT_CAPACITY: u32 = 1 << 20;

/// The state of one query.
pub(crate) struct Machine<'p> {
    id: QueryId,
    query: &'p Query,
    owner: Owner,
    engine: Engine<'p>,
    groups: Groups,
    /// One for each stream, or for the pattern.
    marks: Vec<Marks>,
    pacing: Pacing,
    outbox: Option<Outbox>,
    /// Whether the present turn may have had a row that it did not give, and whether it gave one.
    is_doubted: CellId,
    has_row: CellId,
    timer: Option<CellId>,
}

/// What the parts of a query's state are made for.
struct Owner {
    home: Home,
    capacity: u32,
    /// Whether anything depends on what only may be so.
    is_strict: bool,
}

enum Engine<'p> {
    /// One stream of which no event is kept.
    Direct,
    Queue(Box<Queue>),
    Join(Box<Join>),
    Pattern(Matcher<'p>),
}

/// What one query does at one event, or at one instant.
struct Turn<'p> {
    machine: &'p Machine<'p>,
    env: Env,
    /// False at the release of an action, whose verdict has been given.
    reports: bool,
    /// If the turn is only foreseen, the queries that its rows would go through.
    onward: Vec<Stage>,
}

impl<'p> Turn<'p> {
    fn new(machine: &'p Machine<'p>, env: Env, reports: bool) -> Turn<'p> {
        Turn { machine, env, reports, onward: Vec::new() }
    }
}

impl<'p> std::ops::Deref for Turn<'p> {
    type Target = Machine<'p>;

    fn deref(&self) -> &Machine<'p> {
        self.machine
    }
}

/// The cells of a value that is kept: its value, its flag and whether it waits.
type Kept = [CellId; 3];

#[derive(Default)]
pub(crate) struct Queries<'p> {
    /// By name.
    machines: Vec<Machine<'p>>,
}

impl<'p> Queries<'p> {
    pub fn new(cx: &mut Lowering<'p>) -> Self {
        let mut queries = Queries::default();
        for (id, query) in (0..).map(QueryId).zip(&cx.program.queries) {
            let capacity = query.item.capacity.unwrap_or(DEFAULT_CAPACITY);
            let is_read = query.rows.iter().any(|row| cx.analysis.is_read(row.0));
            let home = Home::new(&query.item.name);
            let owner = Owner { home, capacity, is_strict: is_read || query.check.is_some() };
            let (groups, is_plain) = (Groups::new(cx, &owner, query), query.aggregates.is_empty());
            let engine = match (&query.from, query.streams()) {
                (Input::Pattern(pattern), _) => {
                    Engine::Pattern(Matcher::new(cx, &owner, query, pattern))
                }
                (_, [only])
                    if only.window == Window::All || is_plain && !only.window.is_batch() =>
                {
                    Engine::Direct
                }
                (_, [only]) if !matches!(only.window, Window::Unique(_)) => {
                    Engine::Queue(Queue::new(cx, &owner, query, &groups).into())
                }
                _ => Engine::Join(Join::new(cx, &owner, query, &groups).into()),
            };
            let marks = match query.streams() {
                [] => vec![Marks::new(cx, &owner, &Window::All)],
                streams => {
                    streams.iter().map(|stream| Marks::new(cx, &owner, &stream.window)).collect()
                }
            };
            let pacing = Pacing::new(cx, &owner, query);
            // Where no row depends on it, events leave a window only when the next one comes.
            let is_timed = pacing.period.is_some()
                || matches!(&engine, Engine::Pattern(matcher) if matcher.is_timed())
                || query.streams().iter().any(|stream| match stream.window {
                    Window::Time(_) => !query.is_per_event,
                    ref window => matches!(window, Window::TimeBatch(_)),
                });
            let machine = Machine {
                outbox: is_read.then(|| Outbox::new(cx, &owner, query)),
                is_doubted: cx.bool_cell(&owner.home, "doubted", false),
                has_row: cx.bool_cell(&owner.home, "has_row", false),
                timer: is_timed.then(|| cx.int_cell(&owner.home, "timer", NEVER)),
                id,
                query,
                owner,
                engine,
                groups,
                marks,
                pacing,
            };
            queries.machines.push(machine);
        }
        queries.machines.sort_by_key(|machine| &machine.query.item.name);
        queries
    }

    fn queries_at(&self, trigger: &Trigger) -> Vec<&Machine<'p>> {
        let hears = |machine: &&Machine| {
            trigger.event().is_some_and(|event| machine.query.item.steps.events.contains(&event))
        };
        self.machines.iter().filter(hears).collect()
    }

    /// Gives the step's event to the queries that select from it. Their rows wait for `hand_on_rows`.
    pub fn run(&'p self, cx: &mut Lowering<'p>, env: &Env, trigger: &Trigger) {
        for machine in self.queries_at(trigger) {
            let is_action = trigger.event().is_some_and(|event| cx.program.schema[event].is_action);
            let turn = Turn::new(machine, env.afresh(None), !is_action);
            if turn.timer.is_none() {
                turn.let_time_pass(cx);
            }
            let Trigger::Event(arrival) = trigger else {
                turn.say_if_full(cx);
                continue;
            };
            turn.gauge_arrival(cx);
            match &turn.engine {
                Engine::Direct => turn.arrive_directly(cx),
                Engine::Queue(queue) => queue.arrive(cx, &turn),
                Engine::Join(join) => join.arrive(cx, &turn, arrival.event),
                Engine::Pattern(matcher) => matcher.arrive(cx, &turn, arrival.event),
            }
            turn.end(cx);
        }
    }

    pub fn hand_on_rows(&self, e: &mut Emitter<impl Sized>, trigger: &Trigger) {
        if let Trigger::Event(_) = trigger {
            self.queries_at(trigger).iter().for_each(|machine| machine.deliver(e));
        }
    }

    /// At the end of the trace, lists the checks whose rows still wait in a batch, for `output` or
    /// for a pattern's timer.
    pub fn report_pending(&self, cx: &mut Lowering<'p>) {
        for machine in &self.machines {
            let Some(check) = machine.query.check else { continue };
            let mut waits = vec![machine.pacing.holds_rows(cx)];
            match &machine.engine {
                Engine::Queue(queue) => waits.push(queue.has_open_batch(cx)),
                Engine::Pattern(matcher) => {
                    for deadline in matcher.deadlines(cx) {
                        waits.push(cx.b.with(Binary::NotEqual, deadline, FOREVER));
                    }
                }
                Engine::Direct | Engine::Join(_) => {}
            }
            let (waits, status) = (cx.b.any(waits), cx.b.int(Status::Pending as i64));
            cx.when(waits, |cx| report::verdict(cx, Site::Check(check), Some(status)));
        }
    }

    pub fn start(&'p self, cx: &mut Lowering<'p>) {
        for machine in &self.machines {
            let turn = Turn::new(machine, Env::at_rest(cx, None), true);
            if let Engine::Pattern(matcher) = &turn.engine {
                matcher.start(cx, &turn);
                turn.rearm(cx);
            }
        }
    }

    /// Their keys are even, so they fire before the events of their instant.
    pub fn timers(&self) -> Vec<CellId> {
        self.machines.iter().filter_map(|machine| machine.timer).collect()
    }

    /// The shortest time after which a query may wake again and again with no event.
    pub fn shortest_period(&self) -> Option<i64> {
        let periods = self.machines.iter().flat_map(|machine| match &machine.engine {
            Engine::Pattern(matcher) => [machine.pacing.period, matcher.period()],
            _ => [machine.pacing.period, None],
        });
        periods.flatten().min()
    }

    pub fn wake(&'p self, cx: &mut Lowering<'p>) {
        let machines = &self.machines;
        let due: Vec<_> = machines.iter().map(|it| cx.is_due(it.timer.as_slice())).collect();
        for (machine, &is_due) in machines.iter().zip(&due) {
            cx.when(is_due, |cx| {
                let turn = Turn::new(machine, Env::at_rest(cx, None), true);
                turn.let_time_pass(cx);
                turn.end(cx);
                cx.parts.actions.unsettle_for_query(cx, machine.id);
            });
        }
        let any_due = cx.b.any(due);
        cx.when(any_due, |cx| {
            machines.iter().filter(|it| it.timer.is_some()).for_each(|it| it.deliver(cx));
            cx.parts.actions.settle_if_needed(cx);
        });
    }
}

impl<'p> Turn<'p> {
    fn let_time_pass(&self, cx: &mut Lowering<'p>) {
        match &self.engine {
            Engine::Direct => {}
            Engine::Queue(queue) => queue.expire(cx, self),
            Engine::Join(join) => join.expire(cx, self),
            Engine::Pattern(matcher) => matcher.expire(cx, self),
        }
    }

    fn end(&self, cx: &mut Lowering<'p>) {
        self.flush_groups(cx);
        self.release_held(cx);
        self.report_doubt(cx);
        self.rearm(cx);
    }

    fn rearm(&self, e: &mut Emitter<impl Sized>) {
        let Some(timer) = self.timer else { return };
        let mut keys = match &self.engine {
            Engine::Direct => Vec::new(),
            Engine::Queue(queue) => vec![e.get(queue.due)],
            Engine::Join(join) => join.deadlines(e, self),
            Engine::Pattern(matcher) => matcher.deadlines(e),
        };
        keys.extend(self.pacing.period.map(|_| e.get(self.pacing.due)));
        let forever = e.b.int(FOREVER);
        let key = keys.into_iter().fold(forever, |earliest, key| e.b.min(earliest, key));
        e.arm(timer, key);
    }

    fn arrive_directly(&self, cx: &mut Lowering<'p>) {
        let mut env = self.env.clone();
        let filter = self.admits(cx, &mut env, 0);
        cx.when(filter.yes, |cx| self.accumulate(cx, &mut env));
    }

    /// Whether the arriving event enters a stream's window. If that is open, it is doubted.
    fn admits(&self, cx: &mut Lowering<'p>, env: &mut Env, stream: usize) -> Lanes {
        let filter = self.filter(cx, env, self.query.streams()[stream].filter);
        let is_open = cx.b.and_not(filter.may, filter.yes);
        cx.rarely(is_open, |cx| self.doubt_event(cx, stream));
        filter
    }

    /// The clock that long after the present instant.
    fn after(&self, e: &mut Emitter<impl Sized>, nanoseconds: i64) -> Value {
        let now = e.whole(self.env.clock);
        e.b.with(Binary::Add, now, 2 * nanoseconds)
    }

    /// The next clock that is a whole number of periods after the first call.
    fn next_on_grid(&self, e: &mut Emitter<impl Sized>, anchor: CellId, period: i64) -> Value {
        let (now, first) = (e.whole(self.env.clock), e.get(anchor));
        let is_unset = e.b.with(Binary::Equal, first, NEVER);
        let first = e.b.select(is_unset, now, first);
        e.set(anchor, first);
        // Halved first, since two clocks may be further apart than an integer holds.
        let [to, from] = [now, first].map(|clock| e.b.with(Binary::ShiftRightSigned, clock, 1));
        let elapsed = e.b.subtract(to, from);
        let spent = e.b.with(Binary::Remainder, elapsed, period);
        let (whole, spent) = (self.after(e, period), e.b.add(spent, spent));
        e.b.subtract(whole, spent)
    }
}

fn kept_cells(cx: &mut Lowering<'_>, home: &Home, columns: &[Column]) -> Vec<Kept> {
    let cells = |column: &Column| {
        [cx.ty(column.name), Ty::Bool, Ty::Bool].map(|ty| cx.cell(home, "kept", ty, 0))
    };
    columns.iter().map(cells).collect()
}

fn load_kept(e: &mut Emitter<impl Sized>, cells: &[Kept], row: Value) -> Vec<Val> {
    let load = |cells: &Kept| {
        let [value, flag, waits] = cells.map(|cell| e.get_in(cell, row));
        Val { value, flag, waits }
    };
    cells.iter().map(load).collect()
}

fn store_kept(e: &mut Emitter<impl Sized>, cells: &[Kept], row: Value, vals: &[Val]) {
    for (cells, val) in cells.iter().zip(vals) {
        e.store_all(cells, row, &[val.value, val.flag, val.waits]);
    }
}

fn eval_all(
    cx: &mut Lowering<'_>,
    env: &mut Env,
    exprs: impl IntoIterator<Item = ExprId>,
) -> Vec<Val> {
    exprs.into_iter().map(|expr| env.eval(cx, expr)).collect()
}

fn values_of(cx: &mut Lowering<'_>, env: &mut Env, columns: &[Column]) -> Vec<Val> {
    eval_all(cx, env, columns.iter().map(|column| column.value))
}

/// Nothing that reads these columns may have been worked out in `env`.
fn bind_columns(e: &Emitter<impl Sized>, env: &mut Env, columns: &[Column], vals: &[Val]) {
    columns.iter().zip(vals).for_each(|(column, &val)| env.bind(column.name, val, e.b.scope()));
}
