//! What every part of the lowering is handed: the emitter, the program with its analysis, and the
//! constructs, whose state is laid out before any code is written.

use std::cell::{Cell, OnceCell, RefCell};

use wai_analysis::{Analysis, Sliced, Timeline};
use wai_emit::{Emitter, Home, NEVER};
use wai_ir::report::Detail;
use wai_ir::{Builder, CellId, CellRole, Entry, Port, Ty};
use wai_program::{ExprId, Exprs, Location, Program};

use crate::automaton::Automata;
use crate::entry::Functions;
use crate::future::Futures;
use crate::gate::Actions;
use crate::live::Live;
use crate::margin::Gauges;
use crate::model::DrawRanges;
use crate::query::Queries;
use crate::record::Histories;
use crate::silence::SilentKeys;
use crate::slice::Slicings;
use crate::step::{Checks, Emitted, Halt, SharedSteps, Vars};
use crate::temporal::Monitors;
use crate::time::Timers;
use crate::{Conditions, Error, Interests, Refusal, Sampling, Unrepaired, entry, model};

pub(crate) type Lowering<'p> = Emitter<Context<'p>>;

/// What a host asks for beyond verdicts. Each only adds code to the one lowering.
#[derive(Clone, Copy, Default)]
pub(crate) struct Host<'p> {
    pub sampling: &'p Sampling,
    /// If it is a prover.
    pub conditions: Option<&'p Conditions>,
    /// If it drives a model.
    pub interests: Option<&'p Interests>,
    /// Whether it gates a live system.
    pub gives_orders: bool,
}

impl Host<'_> {
    /// Samples, probes and draws are told apart by the code that they stand in.
    pub fn may_share_code(&self) -> bool {
        self.sampling.is_empty() && self.conditions.is_none() && self.interests.is_none()
    }
}

pub(crate) struct Context<'p> {
    pub program: &'p Program,
    pub exprs: &'p Exprs,
    pub analysis: &'p Analysis<'p>,
    pub parts: &'p Parts<'p>,
    pub detail: Detail,
    pub host: Host<'p>,
    pub draw_ranges: DrawRanges,
    /// -1 while ticks and deadlines are handled, and otherwise 0.
    pub between_events: CellId,
    pub unrepaired: RefCell<Unrepaired>,
    /// How many expressions have been worked out.
    pub evaluations: Cell<usize>,
    error: OnceCell<Error>,
}

/// The constructs. Each keeps its cells to itself, and none changes once it is laid out.
#[derive(Default)]
pub(crate) struct Parts<'p> {
    pub halt: Part<Halt>,
    pub checks: Part<Checks>,
    pub slices: Part<Slicings>,
    pub vars: Part<Vars>,
    pub histories: Part<Histories>,
    pub silent_keys: Part<SilentKeys>,
    pub emitted: Part<Emitted>,
    pub past: Part<Monitors>,
    pub futures: Part<Futures>,
    pub automata: Part<Automata<'p>>,
    pub queries: Part<Queries<'p>>,
    pub gauges: Part<Gauges>,
    pub actions: Part<Actions>,
    pub timers: Part<Timers>,
    pub shared_steps: Part<SharedSteps>,
    pub live: Part<Option<Live>>,
}

/// A construct, once [`lay_out`] has come to it.
pub(crate) struct Part<T>(OnceCell<T>);

impl<T> Default for Part<T> {
    fn default() -> Part<T> {
        Part(OnceCell::new())
    }
}

impl<T> Part<T> {
    fn fill(&self, part: T) {
        self.0.get_or_init(|| part);
    }
}

impl<T> std::ops::Deref for Part<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.get().expect("a construct is laid out before those that need it")
    }
}

/// Room for the deepest expression that the front end lets through, in a debug build too.
const STACK_BYTES: usize = 64 << 20;

/// Writes all code, and hands `finish` the result.
pub(crate) fn lower_for<T>(
    program: &Program,
    detail: Detail,
    host: Host<'_>,
    finish: impl FnOnce(Lowering<'_>, Functions) -> T,
) -> Result<T, Error> {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, || {
        let mut asked = host.conditions.map(Conditions::roots).unwrap_or_default();
        asked.extend(host.interests.into_iter().flat_map(|it| it.roots(program)));
        let (analysis, parts) = (Analysis::of(program, asked), Parts::default());
        let mut b = entries_and_ports();
        if host.interests.is_some() {
            b.expect_small_integers();
        }
        let between_events = b.cell(&gate_home().owner, "between_events", None, Ty::Int, 0);
        b.give_role(between_events, CellRole::Timekeeping);
        let context = Context {
            program,
            exprs: &program.exprs,
            analysis: &analysis,
            parts: &parts,
            detail,
            host,
            draw_ranges: host.interests.map(|_| model::draw_ranges(program)).unwrap_or_default(),
            between_events,
            unrepaired: RefCell::default(),
            evaluations: Cell::new(0),
            error: OnceCell::new(),
        };
        let mut cx = Emitter::new(b, context);
        lay_out(&mut cx);
        let functions = entry::define_functions(&mut cx);
        match cx.error.get() {
            Some(error) => Err(error.clone()),
            None => Ok(finish(cx, functions)),
        }
    })
}

/// Owns the state that belongs to no event and no item.
pub(crate) fn gate_home() -> Home {
    Home::new("gate")
}

fn entries_and_ports() -> Builder {
    let (mut b, owner) = (Builder::default(), gate_home().owner);
    for (port, name) in Port::ALL.into_iter().zip(["clock", "wake", "events", "time", "position"]) {
        let initial = if matches!(port, Port::Clock | Port::Wake) { NEVER } else { 0 };
        b.cell(&owner, name, None, Ty::Int, initial as u64);
    }
    b.give_role(Port::Events.cell(), CellRole::Counter);
    for entry in Entry::ALL {
        b.declare(entry.name().into(), &[Ty::Int], Some(Ty::Int));
    }
    b
}

/// All state comes before any code, since one step writes what another reads.
fn lay_out(cx: &mut Lowering<'_>) {
    let parts = cx.parts;
    parts.halt.fill(Halt::new(cx));
    parts.checks.fill(Checks::new(cx.program.checks.len()));
    parts.slices.fill(Slicings::new(cx));
    parts.vars.fill(Vars::new(cx));
    parts.histories.fill(Histories::new(cx));
    parts.silent_keys.fill(SilentKeys::new(cx));
    parts.emitted.fill(Emitted::new(cx));
    parts.past.fill(Monitors::new(cx));
    parts.futures.fill(if crate::probe::leaves_obligations(cx) {
        Futures::default()
    } else {
        Futures::new(cx)
    });
    parts.automata.fill(Automata::new(cx));
    parts.queries.fill(Queries::new(cx));
    parts.gauges.fill(Gauges::new(cx));
    parts.actions.fill(Actions::new(cx));
    parts.timers.fill(Timers::new(cx));
    parts.shared_steps.fill(SharedSteps::new(cx));
    parts.slices.finish(cx);
    parts.live.fill(cx.host.gives_orders.then(|| Live::new(cx)));
}

impl Context<'_> {
    /// Where the state of an item or an event lies: in each slice if it has a `for each`.
    pub fn home_of(&self, owner: &str, slicing: Sliced) -> Home {
        Home { rows: slicing.map(|id| self.parts.slices.rows(id)), ..Home::new(owner) }
    }

    pub fn timeline_home(&self, timeline: Timeline) -> Home {
        let facts = &self.analysis[timeline];
        Home { capacity: facts.pace.capacity, ..self.home_of(&facts.owner, facts.pace.slicing) }
    }

    pub fn has_margins(&self) -> bool {
        self.detail >= Detail::Margins
    }

    pub fn ty(&self, expr: ExprId) -> Ty {
        match self.exprs.ty(expr) {
            wai_program::Ty::Bool => Ty::Bool,
            wai_program::Ty::Int | wai_program::Ty::Text => Ty::Int,
            wai_program::Ty::Float => Ty::Float,
        }
    }

    /// Only the first refusal is kept. The lowering goes on, and its result is dropped.
    pub fn refuse(&self, refusal: Refusal, location: &Location) {
        self.error.get_or_init(|| Error { refusal, location: location.clone() });
    }

    /// Blames the first item that has the expression.
    pub fn refuse_expr(&self, refusal: Refusal, expr: ExprId) {
        self.error.get_or_init(|| Error { refusal, location: self.analysis.location_of(expr) });
    }

    pub fn is_refused(&self) -> bool {
        self.error.get().is_some()
    }
}
