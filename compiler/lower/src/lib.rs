//! Lowers a typed program into the IR. The meaning of every operator is written here, once.
//!
//! The lowering is naive on purpose: it stores every field and works out every detail of a verdict,
//! and the IR's builder drops what nothing reads. Times are *clocks*: twice the nanoseconds, plus
//! one in the deadline pass that follows the events of an instant.

mod automaton;
mod container;
mod control;
mod entry;
mod expr;
mod future;
mod gate;
mod live;
mod margin;
mod model;
mod probe;
mod query;
mod record;
mod report;
mod samples;
mod silence;
mod slice;
mod state;
mod step;
mod temporal;
mod time;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wai_analysis::Silence;
use wai_ir::report::Detail;
use wai_ir::{Builder, CellId, Entry, FunctionId, Module, Port, RegionId, TableId, Ty, Value};
use wai_program::{CheckId, ExprId, Exprs, Program, SlicingId};
use wai_schema::EventId;

use crate::automaton::Automata;
use crate::future::Futures;
use crate::gate::Action;
use crate::live::Live;
pub use crate::live::{
    Handling, Loss, Order, Piece, array_sources, only_holds_back, same_fallback, var_words,
};
use crate::margin::Gauges;
pub use crate::model::{Interests, Question, lower_model};
pub use crate::probe::{Conditions, Probed, lower_with_probes};
pub use crate::record::record_bytes;
use crate::record::{History, Store};
pub use crate::samples::{Sampling, lower_sampled};
use crate::silence::SilentKeys;
use crate::slice::{Fading, Slices};
use crate::state::{Buffer, Home};
use crate::step::Plan;
use crate::temporal::Monitors;
use crate::time::Timers;

/// A program that is well typed, but that cannot be monitored.
#[derive(Debug)]
pub struct Error(pub String);

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Room for the deepest expression that the front end lets through, in a debug build too.
const STACK_BYTES: usize = 64 << 20;

fn on_a_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, work)
}

pub fn lower(program: &Program, detail: Detail) -> Result<Module, Error> {
    lower_sampled(program, detail, &[])
}

#[derive(Debug)]
pub struct LiveModule {
    pub module: Module,
    pub pieces: Vec<Piece>,
    /// A longer time between two stamps is a fault.
    pub longest_gap: Option<i64>,
}

/// Lowers for a host that gives [`Order`]s, and carries pieces of state from other rules.
pub fn lower_live(program: &Program, detail: Detail) -> Result<LiveModule, Error> {
    if program.model.is_some() {
        return Err(Error("a model makes its own events, so it cannot gate a live system".into()));
    }
    on_a_deep_stack(|| {
        let mut lowering = Lowering::new(program, detail);
        lowering.allocate();
        lowering.allocate_live();
        lowering.define_functions();
        let (claims, longest_gap) = (lowering.claims(), lowering.longest_gap());
        let module = lowering.error.map_or_else(|| Ok(lowering.b.finish()), Err)?;
        let pieces = claims.place(&module);
        Ok(LiveModule { module, pieces, longest_gap })
    })
}

/// For an action and a check, why `repair nearest` cannot steer by all of that check.
pub type Unrepaired = BTreeMap<(EventId, CheckId), &'static str>;

pub fn unrepaired(program: &Program) -> Unrepaired {
    if !program.behaviours.iter().any(|behaviour| behaviour.is_repaired) {
        return Unrepaired::new();
    }
    on_a_deep_stack(|| {
        let mut lowering = Lowering::new(program, Detail::Holds);
        lowering.allocate();
        lowering.define_functions();
        lowering.unrepaired
    })
}

/// Items and state that exist once (`None`), or once for each slice.
pub(crate) type Unit = Option<SlicingId>;

pub(crate) struct Lowering<'p> {
    program: &'p Program,
    exprs: &'p Exprs,
    detail: Detail,
    b: Builder,
    error: Option<Error>,
    evaluations: usize,
    /// If there are probes, what they ask and the function for those between steps.
    probing: Option<(&'p Conditions, FunctionId)>,
    /// If the host drives a model, what it asks.
    interests: Option<&'p Interests>,
    /// Then also the field of each draw, with its range.
    draw_ranges: FxHashMap<ExprId, (i64, i64)>,
    /// Empty unless the host wants samples.
    sampling: &'p Sampling,
    plan: Plan,
    silence: Rc<Silence<'p>>,
    silent_keys: SilentKeys,

    /// Owns the state that belongs to no event and no item.
    home: Home,
    /// -1 while ticks and deadlines are handled, and otherwise 0.
    between_events: CellId,
    /// The first clock.
    started_at: CellId,
    halted: CellId,
    /// Whether a `halt` may have fired since standing actions were last judged.
    doubt: CellId,
    /// Whether any standing action has to be judged again.
    unsettled: CellId,
    settle: FunctionId,
    vars: Vec<[CellId; 2]>,
    histories: FxHashMap<(EventId, Unit), History>,
    /// Where an emitted record waits, and the function that handles it.
    emitted: FxHashMap<EventId, (Store, FunctionId)>,
    actions: FxHashMap<EventId, Action>,
    monitors: Monitors,
    futures: Futures,
    automata: Automata<'p>,
    /// By name.
    queries: Vec<Rc<query::Machine<'p>>>,
    gauges: Gauges,
    timers: Timers,
    live: Option<Live>,
    /// For each check, cells of which one is true once it has been judged.
    judged: Vec<Vec<CellId>>,
    slices: Vec<Rc<Slices>>,
    /// Cells of a slice that can stop mattering without going back to their first value.
    fading: FxHashMap<CellId, Fading>,
    buffers: Vec<Buffer>,
    /// Regions that hold a record only while it is being built.
    work_areas: Vec<RegionId>,
    unrepaired: Unrepaired,
    /// The rows that are being worked on.
    rows: Vec<(TableId, Value)>,
}

impl<'p> Lowering<'p> {
    fn new(program: &'p Program, detail: Detail) -> Lowering<'p> {
        let mut b = Builder::default();
        let owner = Arc::from("gate");
        for (port, name) in
            Port::ALL.into_iter().zip(["clock", "wake", "events", "time", "position"])
        {
            let initial = if matches!(port, Port::Clock | Port::Wake) { time::NEVER } else { 0 };
            b.cell(&owner, name, None, Ty::Int, initial as u64);
        }
        for entry in Entry::ALL {
            b.declare(format!("{entry:?}").to_lowercase(), &[Ty::Int], Some(Ty::Int));
        }
        let silence = Rc::new(Silence::of(program));
        Lowering {
            program,
            exprs: &program.exprs,
            detail,
            error: None,
            evaluations: 0,
            probing: None,
            interests: None,
            draw_ranges: FxHashMap::default(),
            sampling: &[],
            plan: Plan::of(program, &silence),
            silence,
            silent_keys: SilentKeys::new(),
            between_events: b.cell(&owner, "between_events", None, Ty::Int, 0),
            started_at: b.cell(&owner, "started_at", None, Ty::Int, 0),
            halted: b.cell(&owner, "halted", None, Ty::Bool, 0),
            doubt: b.cell(&owner, "doubt", None, Ty::Bool, 0),
            unsettled: b.cell(&owner, "unsettled", None, Ty::Bool, 0),
            settle: b.declare("settle".into(), &[], None),
            home: Home::new(&owner, None),
            b,
            vars: Vec::new(),
            histories: FxHashMap::default(),
            emitted: FxHashMap::default(),
            actions: FxHashMap::default(),
            monitors: Monitors::default(),
            futures: Futures::new(),
            automata: Automata::new(),
            queries: Vec::new(),
            gauges: Gauges::default(),
            timers: Timers::default(),
            live: None,
            judged: vec![Vec::new(); program.checks.len()],
            slices: Vec::new(),
            fading: FxHashMap::default(),
            buffers: Vec::new(),
            work_areas: Vec::new(),
            unrepaired: Unrepaired::new(),
            rows: Vec::new(),
        }
    }

    /// Lays out all state before any code, since one step writes what another reads.
    fn allocate(&mut self) {
        self.allocate_slices();
        self.allocate_vars();
        self.allocate_histories();
        self.allocate_silent_keys();
        self.allocate_emitted();
        self.allocate_monitors();
        self.allocate_futures();
        self.allocate_automata();
        self.allocate_queries();
        self.allocate_gauges();
        self.allocate_actions();
        self.allocate_timers();
        self.finish_slices();
    }

    fn refuse(&mut self, message: String) {
        self.error.get_or_insert(Error(message));
    }

    fn ty(&self, expr: ExprId) -> Ty {
        match self.exprs.ty(expr) {
            wai_program::Ty::Bool => Ty::Bool,
            wai_program::Ty::Int | wai_program::Ty::Text => Ty::Int,
            wai_program::Ty::Float => Ty::Float,
        }
    }
}
