//! One or two gates as a transition system: a step is an event, or the firing of one timer.

use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use wai_ir::CellRole;

use wai_ir::report::{Site, offset};
use wai_ir::{Binary, Entry, FunctionId, Port, Probe, Ty, Width};
use wai_program::{CheckId, Expr, ExprId, Severity};
use wai_schema::{CLOCK_KIND, Event, HEADER_BYTES, KIND_OFFSET, MAX_TIME, TIME_OFFSET};

use crate::exec::{Content, Machine, Memory, Observation, Reach, State, World};
use crate::input::{Inputs, elements_to_try};
use crate::model::Model;
use crate::term::{Range, Role, Term, Terms};

/// No gate lives to take more steps.
const MAX_STEPS: i64 = 1 << 62;

/// A goal may be put to several systems, and tells steps apart by their `id`.
static LAST_STEP: AtomicUsize = AtomicUsize::new(0);

pub(crate) struct System<'m> {
    pub world: World,
    pub models: &'m [Model],
    /// Time first, then the events and the actions that a trace may hold.
    pub kinds: Vec<Kind>,
    /// The first stamp of every trace.
    pub start: Term,
    /// The most elements that a short array has.
    pub elements: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Timer,
    Event(String),
}

/// What one gate reports.
#[derive(Clone)]
pub(crate) struct Seen<'m> {
    pub sites: &'m [Site],
    pub observations: Vec<Observation>,
}

#[derive(Clone)]
pub(crate) struct Step<'m> {
    pub id: usize,
    pub kind: Kind,
    pub time: Term,
    pub inputs: Inputs,
    pub reach: Reach,
    /// That it can be taken, and breaks no assumption.
    pub legal: Term,
    pub seen: Vec<Seen<'m>>,
    pub after: Vec<State>,
    /// Terms before this one are older than the step.
    pub horizon: Term,
}

impl Observation {
    pub fn value(&self, index: usize) -> Term {
        self.fields[index].1
    }

    pub fn at(&self, offset: u32) -> Option<Term> {
        self.fields.iter().find(|field| field.0 == offset).map(|field| field.1)
    }
}

impl<'m> Seen<'m> {
    pub fn iter(&self) -> impl Iterator<Item = (&'m Site, &Observation)> {
        self.observations.iter().map(|each| (&self.sites[each.site.0 as usize], each))
    }

    pub fn probes(&self) -> impl Iterator<Item = (&'m Probe, &Observation)> {
        self.iter().filter_map(|(site, each)| match site {
            Site::Probe(probe) => Some((probe, each)),
            _ => None,
        })
    }

    /// A probe that a step makes at most once, though perhaps in one of several branches.
    pub fn single<T>(
        &self,
        terms: &mut Terms,
        select: impl Fn(&'m Probe) -> Option<T>,
    ) -> Option<(T, Observation)> {
        let found = self.probes().filter_map(|(probe, each)| Some((select(probe)?, each.clone())));
        found.reduce(|(key, mut all), (_, other)| {
            for (field, other_field) in all.fields.iter_mut().zip(other.fields) {
                field.1 = terms.select(other.guard, other_field.1, field.1);
            }
            all.guard = terms.or(all.guard, other.guard);
            (key, all)
        })
    }

    /// That such a probe reports true.
    pub fn affirms(&self, terms: &mut Terms, wanted: &Probe) -> Term {
        self.probes().filter(|(probe, _)| *probe == wanted).fold(Term::FALSE, |any, (_, each)| {
            let is_true = terms.and(each.guard, each.value(0));
            terms.or(any, is_true)
        })
    }

    /// That a check is reported, with this status if one is given.
    pub fn reports(&self, terms: &mut Terms, check: CheckId, status: Option<i64>) -> Term {
        let mut any = Term::FALSE;
        for (site, each) in self.iter() {
            // A report that works out its own site may be about any check.
            if matches!(site, Site::Check(it) if *it == check || each.at(offset::SITE).is_some()) {
                let has_status = status.zip(each.at(offset::STATUS));
                let has_status = has_status
                    .map_or(Term::TRUE, |(status, it)| terms.with(Binary::Equal, it, status));
                let is_it = terms.and(each.guard, has_status);
                any = terms.or(any, is_it);
            }
        }
        any
    }
}

impl<'m> System<'m> {
    pub fn new(models: &'m [Model]) -> System<'m> {
        let (mut world, programs) = (World::new(), || models.iter().map(|model| &model.program));
        let mut events: Vec<_> = programs().flat_map(|program| &program.schema.events).collect();
        // An event that rules emit comes from them alone, unless it has a topic too.
        events.retain(|event| event.is_action || !event.is_emitted || event.from.is_some());
        // A model's start comes first, so that the shortest traces are among its paths.
        let first = &models[0].program;
        let opening = first.model.as_ref().map(|model| &first.schema[model.start].name);
        events.sort_by_key(|event| (event.is_action, Some(&event.name) != opening));
        let mut kinds = vec![Kind::Timer];
        for kind in events.into_iter().map(|event| Kind::Event(event.name.clone())) {
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        let tells_time = programs().any(|program| {
            (0..program.exprs.len() as u32).any(|id| program.exprs[ExprId(id)] == Expr::Now)
        });
        let start = if tells_time { any_time(&mut world.terms) } else { world.terms.int(0) };
        let elements = programs().map(elements_to_try).max().unwrap_or_default();
        System { world, models, kinds, start, elements }
    }

    /// The states once time has started.
    pub fn initial(&mut self, reach: Reach) -> Vec<State> {
        self.initial_at(self.start, reach)
    }

    pub fn initial_at(&mut self, start: Term, reach: Reach) -> Vec<State> {
        let states = self.models.iter().map(|model| {
            let module = &model.probed.module;
            let cells =
                module.cells.iter().map(|cell| self.world.terms.literal(cell.ty, cell.initial));
            let cells = Rc::new(cells.collect());
            let zero = self.world.memories.add(Content::Zero);
            let memories = Rc::new(vec![zero; module.regions.len() + module.cells.len()]);
            let (mut state, args) = (State { cells, memories }, [start, self.world.terms.int(0)]);
            machine(&mut self.world, model, reach).call(
                model.probed.catch_up,
                &args,
                Term::TRUE,
                &mut state,
            );
            state
        });
        states.collect()
    }

    /// Any states at all, at one time.
    pub fn arbitrary(&mut self) -> Vec<State> {
        let World { terms, memories, .. } = &mut self.world;
        let clock = terms.var(Role::State, Range::Int(-2 * MAX_TIME, 2 * MAX_TIME + 1), 0);
        let states = self.models.iter().map(|model| {
            let module = &model.probed.module;
            let cells = module.cells.iter().map(|cell| match (cell.ty, cell.role) {
                (_, CellRole::Counter) => terms.var(Role::State, Range::Int(0, MAX_STEPS), 0),
                (Ty::Float, _) if f64::from_bits(cell.initial).is_nan() => {
                    terms.var(Role::State, Range::full(cell.ty), 0)
                }
                _ => terms.var(Role::State, Range::full(cell.ty), cell.initial),
            });
            let mut cells: Vec<_> = cells.collect();
            cells[Port::Clock.cell().0 as usize] = clock;
            let count = module.regions.len() + module.cells.len();
            let memories = (0..count).map(|_| memories.add(Content::Anything)).collect();
            State { cells: Rc::new(cells), memories: Rc::new(memories) }
        });
        states.collect()
    }

    pub fn at_rest(&mut self, states: &[State]) -> Vec<Seen<'m>> {
        let seen = self.models.iter().zip(states).map(|(model, state)| {
            let mut machine = machine(&mut self.world, model, Reach::Every);
            machine.call(model.probed.at_rest, &[], Term::TRUE, &mut state.clone());
            Seen { sites: &model.probed.module.sites, observations: machine.observations }
        });
        seen.collect()
    }

    /// With `is_short`, the record's arrays have few elements, which are followed.
    pub fn step(
        &mut self,
        kind: &Kind,
        before: &[State],
        reach: Reach,
        is_short: bool,
    ) -> Step<'m> {
        self.step_given(kind, before, reach, is_short, (None, Inputs::default()))
    }

    /// The same, where the time or some of the record's fields are given.
    pub fn step_given(
        &mut self,
        kind: &Kind,
        before: &[State],
        reach: Reach,
        is_short: bool,
        (time, inputs): (Option<Term>, Inputs),
    ) -> Step<'m> {
        let mut step = Step { inputs, ..self.begin(kind.clone(), before, reach) };
        step.time = time.unwrap_or_else(|| any_time(&mut self.world.terms));
        let (mut legal, mut written) = (Vec::new(), None::<(&Event, _)>);
        for (model, state) in self.models.iter().zip(&mut step.after) {
            let (schema, catch_up) = (&model.program.schema, model.probed.catch_up);
            let mut machine = machine(&mut self.world, model, reach);
            if let Kind::Event(name) = kind {
                let id = schema.find(name);
                let record = id.map(|id| &schema[id]).map(|event| match written {
                    Some((other, record)) if other.fields == event.fields => record,
                    _ => {
                        let elements = is_short.then_some(self.elements);
                        written.insert((event, step.inputs.write(machine.world, event, elements))).1
                    }
                });
                let header = machine.world.terms.int(HEADER_BYTES.into());
                let record = record.unwrap_or((machine.input, header));
                machine.feed(catch_up, step.time, id.map_or(CLOCK_KIND, |id| id.0), record, state);
            } else {
                machine.fire(catch_up, step.time, state);
            }
            legal.extend(machine.conditions);
            step.seen.push(Seen {
                sites: &model.probed.module.sites,
                observations: machine.observations,
            });
        }
        legal.push(self.is_covered(&step.seen));
        step.legal = self.world.terms.all(legal);
        step
    }

    /// Fires the next timer, if one is due by `time`.
    pub fn wait(&mut self, before: &[State], time: i64) -> Step<'m> {
        let (mut step, one) =
            (self.begin(Kind::Timer, before, Reach::Some), self.world.terms.int(1));
        step.time = self.world.terms.int(time);
        let mut legal = Vec::new();
        for (model, state) in self.models.iter().zip(&mut step.after) {
            let mut machine =
                Machine { may_fire: true, ..machine(&mut self.world, model, Reach::Some) };
            machine.succeed(model.probed.catch_up, &[step.time, one], state);
            legal.extend(machine.conditions);
            step.seen.push(Seen {
                sites: &model.probed.module.sites,
                observations: machine.observations,
            });
        }
        legal.push(self.is_covered(&step.seen));
        step.legal = self.world.terms.all(legal);
        step
    }

    /// A step in which nothing has happened yet.
    fn begin(&mut self, kind: Kind, before: &[State], reach: Reach) -> Step<'m> {
        Step {
            id: LAST_STEP.fetch_add(1, Ordering::Relaxed) + 1,
            kind,
            horizon: self.world.terms.horizon(),
            time: self.start,
            inputs: Inputs::default(),
            reach,
            legal: Term::TRUE,
            seen: Vec::new(),
            after: before.to_vec(),
        }
    }

    /// One gate is asked only about steps that break no assumption.
    pub fn is_covered(&mut self, seen: &[Seen<'_>]) -> Term {
        let ([model], [seen]) = (self.models, seen) else { return Term::TRUE };
        let broken = seen.iter().filter(|(site, each)| {
            matches!(site, Site::Check(id) if model.program[*id].severity == Severity::Assumption)
                && each.at(offset::SITE).is_none()
        });
        let is_broken = self.world.terms.any(broken.map(|(_, each)| each.guard));
        self.world.terms.not(is_broken)
    }
}

fn any_time(terms: &mut Terms) -> Term {
    terms.var(Role::Input, Range::Int(-MAX_TIME, MAX_TIME), 0)
}

pub(crate) fn machine<'a>(world: &'a mut World, model: &'a Model, reach: Reach) -> Machine<'a> {
    Machine {
        input: world.memories.add(Content::Zero),
        world,
        module: &model.probed.module,
        reach,
        catch_up: model.probed.catch_up,
        may_fire: false,
        observations: Vec::new(),
        conditions: Vec::new(),
        fold_depth: 0,
    }
}

impl Machine<'_> {
    /// Fires the next timer if it lies at `time`, or moves there if none lies before.
    fn fire(&mut self, catch_up: FunctionId, time: Term, state: &mut State) {
        let (one, clock) = (self.world.terms.int(1), Port::Clock.cell().0 as usize);
        let doubled = self.world.terms.binary(Binary::Add, time, time);
        let end = self.world.terms.binary(Binary::Add, doubled, one);
        self.conditions.push(self.world.terms.binary(Binary::LessEqual, state.cells[clock], end));
        self.may_fire = true;
        self.succeed(catch_up, &[time, one], state);
        self.conditions.push(self.world.terms.binary(
            Binary::LessEqual,
            doubled,
            state.cells[clock],
        ));
        // Timers are set to odd clocks, so this only spells the same number more simply.
        let is_even = self.world.terms.binary(Binary::Equal, doubled, state.cells[clock]);
        Rc::make_mut(&mut state.cells)[clock] = self.world.terms.select(is_even, doubled, end);
    }

    /// Handles a record, given that no timer lies before it.
    fn feed(
        &mut self,
        catch_up: FunctionId,
        time: Term,
        kind: u32,
        record: (Memory, Term),
        state: &mut State,
    ) {
        let [clock, wake] = [Port::Clock, Port::Wake].map(|port| port.cell().0 as usize);
        let World { terms, memories, .. } = self.world;
        let (doubled, zero, kind) =
            (terms.binary(Binary::Add, time, time), terms.int(0), terms.int(kind.into()));
        let far = terms.int(2 * MAX_TIME + 2);
        self.conditions.push(terms.binary(Binary::LessEqual, state.cells[clock], doubled));
        self.input = memories.store(record.0, terms.int(TIME_OFFSET.into()), Width::I64, time);
        self.input = memories.store(self.input, terms.int(KIND_OFFSET.into()), Width::U32, kind);
        self.succeed(catch_up, &[time, zero], state);
        let cells = Rc::make_mut(&mut state.cells);
        (cells[clock], cells[wake]) = (doubled, far);
        self.succeed(Entry::Feed.function(), &[record.1], state);
        Rc::make_mut(&mut state.cells)[clock] = doubled;
    }

    fn succeed(&mut self, function: FunctionId, args: &[Term], state: &mut State) {
        let fault = self.call(function, args, Term::TRUE, state);
        self.conditions.push(self.world.terms.with(Binary::Equal, fault, 0));
    }
}
