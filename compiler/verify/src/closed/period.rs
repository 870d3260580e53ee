//! One period of a model as terms: its start or its step, and the timers up to the next step.
//!
//! The gate only ever compares and subtracts clocks, unless the file reads `now`. So each period is
//! taken at time 0, and the clocks in its state are then moved back by its length. A sensor that
//! speaks at every step then has a constant stamp, and its timer folds away.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use wai_ir::report::{Status, offset};
use wai_ir::{Binary, Cell, CellRole, Module, Port, Probe, Ty};
use wai_program::{Constant, Draw, DrawKind, Expr, ExprId, Program, Watch};
use wai_schema::{Kind as Type, MAX_TIME, Value};

use super::goal::{Goal, Meaning, shown};
use crate::exec::{Reach, State};
use crate::input::Inputs;
use crate::model::Model;
use crate::system::{Kind, Seen, System, machine};
use crate::term::{Floats, Node, Range, Role, Term, Terms};

/// A cell beyond this holds no clock, but a mark such as "never".
pub(super) const LAST_CLOCK: i64 = 2 * MAX_TIME;

/// How a cell goes from one period to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Carry {
    /// It is written before it is read, or never read.
    Not,
    /// It counts steps, and so stays far from overflowing.
    Count,
    Clock,
    Value,
}

#[derive(Clone)]
pub(super) struct Period {
    pub before: State,
    pub after: State,
    pub time: Term,
    pub next_time: Term,
    pub inputs: Inputs,
    /// That the model can take it, and goes on from it.
    pub is_taken: Term,
    /// That no timer was left to fire.
    pub is_settled: Term,
    /// For each goal, that it fails in this period.
    pub fails: Vec<Term>,
}

pub(super) struct Plant<'m> {
    pub system: System<'m>,
    pub model: &'m Model,
    pub source: &'m wai_program::Model,
    pub goals: Vec<Goal>,
    pub carries: Vec<Carry>,
    /// Whether each period is taken at time 0.
    pub is_relative: bool,
    /// The cell of each variable of an arbitrary state, over which the next three are written.
    pub cells: FxHashMap<Term, usize>,
    /// What the gate is likely to guarantee, such as that a standing action meets its checks.
    pub guarantees: Vec<Term>,
    /// How many of them, which come first, take no arithmetic on floats.
    pub plain_guarantees: usize,
    /// The same with the claims and the checks on `var`s.
    pub guesses: Vec<Term>,
    /// Whether each of `watches` is known, and its value.
    shown: Vec<Term>,
    pub watches: Vec<Watch>,
    /// The name and the cell of each `var` that is a float.
    pub vars: Vec<(&'m str, usize)>,
}

impl<'m> Plant<'m> {
    pub fn new(models: &'m [Model], goals: Vec<Goal>) -> Option<Plant<'m>> {
        let (model, mut system) = (&models[0], System::new(models));
        let (program, module) = (&model.program, &model.probed.module);
        system.start = system.world.terms.int(0);
        let carries = module.cells.iter().enumerate().map(|(at, cell)| match cell.role {
            _ if !cell.is_live || cell.table.is_some() => Carry::Not,
            CellRole::Counter => Carry::Count,
            _ if at < Port::ALL.len() => Carry::Not,
            CellRole::Transient => Carry::Not,
            role if role.is_clock() => Carry::Clock,
            _ => Carry::Value,
        });
        let anywhere = system.arbitrary();
        let cells: FxHashMap<_, _> = anywhere[0].cells.iter().copied().zip(0..).collect();
        let (mut guarantees, mut values, mut vars) = (Vec::new(), Vec::new(), Vec::new());
        let mut var_parts = Vec::new();
        for (probe, each) in system.at_rest(&anywhere)[0].probes() {
            let fields = each.fields.iter().map(|field| field.1);
            match probe {
                Probe::Guesses => guarantees.extend(fields),
                Probe::Shown => values.extend(fields),
                Probe::Var(var) => {
                    var_parts.extend(system.world.terms.support(&fields.collect::<Vec<_>>()));
                    let cell = cells.get(&each.value(1)).copied();
                    let cell = cell.filter(|&cell| module.cells[cell].ty == Ty::Float);
                    vars.extend(cell.map(|cell| (&*program[*var].name, cell)));
                }
                _ => {}
            }
        }
        // What is about `var`s alone is a goal or a bound already.
        let guesses = guarantees.clone();
        guarantees.retain(|&guess| {
            let support = system.world.terms.support(&[guess]);
            support.iter().all(|var| cells.contains_key(var))
                && !support.iter().all(|var| var_parts.contains(var))
        });
        let terms = &mut system.world.terms;
        guarantees.extend(untouched(terms, module, &anywhere[0]));
        let (plain, others): (Vec<_>, Vec<_>) = guarantees.iter().partition(|&&guess| {
            terms.cone(&[guess]).into_iter().all(|it| {
                terms.ty(it) != Ty::Float
                    || matches!(terms[it], Node::Var(..) | Node::Const(_) | Node::Select(..))
            })
        });
        Some(Plant {
            plain_guarantees: plain.len(),
            guarantees: [plain, others].concat(),
            source: program.model.as_ref()?,
            is_relative: has_only_marked_clocks(model),
            carries: carries.collect(),
            watches: shown(program),
            shown: values,
            system,
            model,
            goals,
            cells,
            guesses,
            vars,
        })
    }

    pub fn terms(&mut self) -> &mut Terms {
        &mut self.system.world.terms
    }

    pub fn program(&self) -> &'m Program {
        &self.model.program
    }

    /// Whether the goal has an answer of its own, and does not just serve the others.
    pub fn is_asked(&self, goal: usize) -> bool {
        match self.goals[goal] {
            Goal::Claim(..) => true,
            Goal::Check(id) => self.program()[id].gates.is_empty(),
            Goal::Known | Goal::Intact => false,
        }
    }

    /// Terms over the arbitrary state, in this one.
    pub fn in_state(&mut self, roots: &[Term], state: &State) -> Vec<Term> {
        let cells = &self.cells;
        self.system.world.terms.substitute(roots, |_, var| Some(state.cells[*cells.get(&var)?]))
    }

    /// Whether each watch is known in this state, and its value.
    pub fn shown_in(&mut self, state: &State) -> Vec<Term> {
        self.in_state(&self.shown.clone(), state)
    }

    /// The watches, given the bits of what [`Plant::shown_in`] gave.
    pub fn situation(&self, bits: &[u64]) -> Vec<(Watch, Value)> {
        let each = self.watches.iter().zip(bits.as_chunks().0).map(|(watch, &[is_known, bits])| {
            let value = match &watch.scalar.kind {
                _ if is_known == 0 => None,
                Type::Bool => Some(Value::Bool(bits != 0)),
                Type::Int { .. } => Some(Value::Int(bits as i64)),
                Type::F32 | Type::F64 => Some(Value::Float(f64::from_bits(bits))),
                Type::Enum(names) => names.get(bits as usize).cloned().map(Value::Text),
                Type::String => (self.program().symbols.text(wai_schema::Symbol(bits)))
                    .map(|text| Value::Text(text.into())),
            };
            (watch.clone(), value.unwrap_or(Value::Unknown))
        });
        each.collect()
    }

    pub fn start(&mut self, firings: usize) -> Period {
        let before = self.system.initial(Reach::Every).swap_remove(0);
        self.period(before, self.system.start, true, firings)
    }

    /// A step from cells that are given, or may hold anything, at any time.
    pub fn step_from(&mut self, given: Vec<Option<Term>>, firings: usize) -> Period {
        let mut before = self.system.arbitrary().swap_remove(0);
        let (latest, terms) = (MAX_TIME - self.source.period, &mut self.system.world.terms);
        let time = match self.is_relative {
            true => terms.int(0),
            false => terms.var(Role::State, Range::Int(0, latest), 0),
        };
        let cells = Rc::make_mut(&mut before.cells);
        cells.iter_mut().zip(given).for_each(|(cell, given)| *cell = given.unwrap_or(*cell));
        cells[CLOCK] = terms.binary(Binary::Add, time, time);
        self.period(before, time, false, firings)
    }

    pub fn step_after(&mut self, earlier: &Period, firings: usize) -> Period {
        self.period(earlier.after.clone(), earlier.next_time, false, firings)
    }

    fn period(&mut self, before: State, time: Term, is_start: bool, firings: usize) -> Period {
        let event = if is_start { self.source.start } else { self.source.step };
        let kind = Kind::Event(self.program().schema[event].name.clone());
        let (given, states) = ((Some(time), self.draws(is_start)), std::slice::from_ref(&before));
        let mut step = self.system.step_given(&kind, states, Reach::Every, true, given);
        let (mut after, at_step) = (step.after.swap_remove(0), step.seen.swap_remove(0));
        let length = self.source.period;
        let mut next_time = self.terms().with(Binary::Add, time, length);
        let (later, is_settled) = self.wait(&mut after, next_time, firings);
        if self.is_relative {
            next_time = time;
            self.move_back(&mut after);
        }
        let [impossible, excluded] = [Meaning::Impossible, Meaning::Excluded]
            .map(|meaning| self.means(&at_step, meaning, false));
        let is_covered = self.system.is_covered(std::slice::from_ref(&later));
        let is_stepped = self.system.is_covered(std::slice::from_ref(&at_step));
        let [lost, spoiled] = [Goal::Known, Goal::Intact]
            .map(|goal| [&at_step, &later].map(|seen| self.means(seen, Meaning::Lost(goal), true)));
        let terms = &mut self.system.world.terms;
        let fails = self.goals.iter().map(|goal| {
            let (reports, is_void) = match goal.check() {
                Some(check) => (
                    [&at_step, &later].map(|seen| seen.reports(terms, check, None)),
                    terms.or(impossible, excluded),
                ),
                None => (if *goal == Goal::Known { lost } else { spoiled }, impossible),
            };
            let is_reported = terms.any(reports);
            terms.and_not(is_reported, is_void)
        });
        let (fails, is_taken) = (fails.collect(), terms.and(is_stepped, is_covered));
        Period { before, after, time, next_time, inputs: step.inputs, is_taken, is_settled, fails }
    }

    /// That a report has this meaning. One that works out its own site counts if `in_doubt`.
    fn means(&mut self, seen: &Seen<'_>, meaning: Meaning, in_doubt: bool) -> Term {
        let (program, terms, mut any) = (self.program(), self.terms(), Term::FALSE);
        for (site, each) in seen.iter().filter(|it| in_doubt || it.1.at(offset::SITE).is_none()) {
            for status in [Status::Violated, Status::Unknown] {
                if Meaning::of(program, site, status) == meaning {
                    let has_status = each.at(offset::STATUS);
                    let has_status = has_status
                        .map_or(Term::TRUE, |it| terms.with(Binary::Equal, it, status as i64));
                    let is_it = terms.and(each.guard, has_status);
                    any = terms.or(any, is_it);
                }
            }
        }
        any
    }

    /// Fires up to `firings` timers that come before the events at `end`. Gives what they report,
    /// and that there are no more.
    fn wait(&mut self, state: &mut State, end: Term, firings: usize) -> (Seen<'m>, Term) {
        let (catch_up, from) = (self.model.probed.catch_up, state.cells[CLOCK]);
        let (until, zero) = (self.terms().binary(Binary::Add, end, end), self.terms().int(0));
        let mut machine = machine(&mut self.system.world, self.model, Reach::Every);
        let mut has_arrived = Term::FALSE;
        for fired in 0..=firings {
            machine.may_fire = fired < firings;
            machine.call(catch_up, &[end, zero], Term::TRUE, state);
            let (terms, clock) = (&mut machine.world.terms, state.cells[CLOCK]);
            has_arrived = terms.binary(Binary::LessEqual, until, clock);
            if has_arrived == Term::TRUE {
                break;
            }
            // This changes no clock, and shows its range.
            let clock = terms.binary(Binary::Max, clock, from);
            Rc::make_mut(&mut state.cells)[CLOCK] = terms.binary(Binary::Min, clock, until);
        }
        Rc::make_mut(&mut state.cells)[CLOCK] = until;
        let conditions = machine.conditions.into_iter().chain([has_arrived]);
        let is_settled = machine.world.terms.all(conditions);
        let sites = &self.model.probed.module.sites;
        (Seen { sites, observations: machine.observations }, is_settled)
    }

    fn move_back(&mut self, state: &mut State) {
        let (terms, cells) = (&mut self.system.world.terms, Rc::make_mut(&mut state.cells));
        let clocks = cells.iter_mut().zip(&self.carries).filter(|it| *it.1 == Carry::Clock);
        for (cell, _) in clocks {
            let clock = terms.with(Binary::Max, *cell, -LAST_CLOCK);
            let clock = terms.with(Binary::Min, clock, LAST_CLOCK);
            let moved = terms.with(Binary::Subtract, clock, 2 * self.source.period);
            let is_clock = terms.binary(Binary::Equal, clock, *cell);
            *cell = terms.select(is_clock, moved, *cell);
        }
        cells[CLOCK] = terms.int(0);
    }

    /// A variable for each draw whose values have constant bounds.
    pub fn draws(&mut self, is_start: bool) -> Inputs {
        let (program, mut inputs) = (self.program(), Inputs::default());
        let draws = &self.source.draws;
        for draw in draws.iter().filter(|draw| draw.is_initial == is_start) {
            let is_shared = draws.iter().filter(|other| other.field == draw.field).count() > 1;
            let is_certain =
                !is_shared && program.exprs[draw.condition] == Expr::Const(Constant::Bool(true));
            let arrays = draw.name.match_indices('[').map(|(at, _)| &draw.name[..at]);
            for path in arrays.chain(is_certain.then_some(&*draw.name)) {
                inputs.0.insert(format!("{path}?"), Term::TRUE);
            }
            let (range, least) = match range_of(program, draw).filter(|_| !is_shared) {
                Some(Range::Float(range)) => (
                    Range::Float(Floats { may_be_nan: !is_certain, ..range }),
                    0f64.clamp(range.low, range.high).to_bits(),
                ),
                Some(range) => (range, range.ints().0 as u64),
                None => continue,
            };
            inputs.0.insert(draw.name.clone(), self.terms().var(Role::Input, range, least));
        }
        inputs
    }
}

/// That an event which has not come has left its fields as they began.
fn untouched(terms: &mut Terms, module: &Module, state: &State) -> Vec<Term> {
    let cells = module.cells.iter().zip(state.cells.iter().copied());
    let with = |role| {
        cells.clone().filter(move |(it, _)| it.is_live && it.table.is_none() && it.role == role)
    };
    let mut is_initial = |(cell, value): (&Cell, Term)| {
        let first = terms.literal(cell.ty, cell.initial);
        terms.same(value, first)
    };
    let mut pairs = Vec::new();
    for stamp in with(CellRole::Arrival) {
        let fields = with(CellRole::Field).filter(|field| field.0.owner == stamp.0.owner);
        pairs.extend(fields.map(|field| [stamp, field].map(&mut is_initial)));
    }
    pairs.into_iter().map(|[never_came, is_blank]| terms.implies(never_came, is_blank)).collect()
}

const CLOCK: usize = Port::Clock as usize;

/// A parameter of a draw, if it is a constant.
pub(super) fn parameter(program: &Program, draw: &Draw, index: usize) -> Option<f64> {
    match program.exprs[*draw.parameters.get(index)?] {
        Expr::Const(Constant::Float(bits)) => Some(f64::from_bits(bits)),
        Expr::Const(Constant::Int(int)) => Some(int as f64),
        _ => None,
    }
}

fn range_of(program: &Program, draw: &Draw) -> Option<Range> {
    let floats = |low, high| Some(Range::Float(Floats::between(low, high)));
    match (&draw.kind, &draw.scalar.kind) {
        (DrawKind::Uniform, Type::F64) => {
            floats(parameter(program, draw, 0)?, parameter(program, draw, 1)?)
        }
        (DrawKind::Normal, Type::F64) => floats(f64::MIN, f64::MAX),
        (DrawKind::Choice(options), Type::F64) => {
            let each =
                options.iter().map(|it| if let Value::Float(it) = *it { Some(it) } else { None });
            let all: Vec<_> = each.collect::<Option<_>>()?;
            all.iter().all(|it| !it.is_nan()).then_some(())?;
            floats(all.iter().copied().reduce(f64::min)?, all.into_iter().reduce(f64::max)?)
        }
        (DrawKind::Choice(options), Type::Int { .. } | Type::Enum(_)) => {
            let each =
                options.iter().map(|it| if let Value::Int(it) = *it { Some(it) } else { None });
            let all: Vec<_> = each.collect::<Option<_>>()?;
            Some(Range::Int(*all.iter().min()?, *all.iter().max()?))
        }
        _ => None,
    }
}

/// Whether nothing reads the time itself, and each cell that holds a clock says so in its role.
fn has_only_marked_clocks(Model { program, probed, .. }: &Model) -> bool {
    let is_record =
        |role| matches!(role, CellRole::Field | CellRole::Proposal | CellRole::Transient);
    let mut exprs = (0..program.exprs.len() as u32).map(ExprId);
    probed.module.regions.iter().all(|it| !it.is_live || is_record(it.role))
        && probed.module.cells.iter().all(|it| !it.is_live || it.table.is_none())
        && program.queries.is_empty()
        && program.slicings.is_empty()
        && program
            .checks
            .iter()
            .flat_map(|it| it.formula.roots())
            .all(|&it| !program.exprs.facts(it).has_future)
        && exprs.all(|id| program.exprs[id] != Expr::Now)
}
