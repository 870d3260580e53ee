//! Compiling a program and running it.

mod columns;
mod live;
mod model;
#[allow(unsafe_code)]
mod trusted;
mod vars;

use std::sync::Arc;

use wai_codegen::{Brief, Checks, Code, Instance};
use wai_ir::report::{Detail, Fault, MAX_TICKS_IN_A_GAP};
use wai_ir::{Entry, Module, Port};
use wai_program::{CheckId, Program};
use wai_schema::{Batch, EventId, MAX_TIME, Seconds, Symbol, Symbols, Value};

pub use self::columns::ColumnSink;
pub use self::live::{Fallback, Handover, LiveGate, LiveMonitor};
pub use self::model::{Judged, ModelGate, ModelMonitor, StateCell, StateMap};
pub use self::vars::{Halt, VarRow};
use crate::inlet::{Inlet, InletError, Scalars};
use crate::margins::Margins;
use crate::parts::Context;
use crate::samples::Samples;
use crate::verdict::{self, Verdict};

/// Texts of strings are kept until they take this much, or twice what was last found to be in use.
const MIN_SYMBOL_BYTES: usize = 4 << 20;

/// The statements that are compiled once more, as events' own entries. A longer step gains little.
const MAX_REPEATED_STATEMENTS: usize = 4000;

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    Lower(#[from] wai_lower::Error),
    #[error(transparent)]
    Code(#[from] wai_codegen::Error),
    #[error(transparent)]
    Unfit(#[from] wai_program::Unfit),
}

/// Why a batch was not fed to its end. The records before `offset`, a count of bytes into the
/// batch, were handled, and the gate can go on.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FeedError {
    #[error("time runs backwards, from {} s to {} s", Seconds(*.now), Seconds(*.time))]
    TimeRanBackwards { offset: usize, now: i64, time: i64 },
    #[error("the time {} s is further from zero than {} s", Seconds(*.time), Seconds(MAX_TIME))]
    TimeOutOfRange { offset: usize, time: i64 },
    #[error(
        "time jumps from {} s to {} s, which is more than {MAX_TICKS_IN_A_GAP} ticks of an `every`",
        Seconds(*.now), Seconds(*.time)
    )]
    TooManyTicks { offset: usize, now: i64, time: i64 },
    #[error("a record was not written for this program's events")]
    MalformedRecord { offset: usize },
    #[error("the string {0:?} cannot be told from another that has the same hash")]
    SymbolCollision(String),
    #[error("{0}")]
    Misfit(String),
}

impl FeedError {
    /// Where in the batch the record at fault starts.
    pub fn offset(&self) -> Option<usize> {
        match *self {
            FeedError::TimeRanBackwards { offset, .. }
            | FeedError::TimeOutOfRange { offset, .. }
            | FeedError::TooManyTicks { offset, .. }
            | FeedError::MalformedRecord { offset } => Some(offset),
            FeedError::SymbolCollision(_) | FeedError::Misfit(_) => None,
        }
    }
}

/// A program compiled to machine code. Clones share the code, across threads too.
#[derive(Clone, Debug)]
pub struct Monitor {
    program: Arc<Program>,
    code: Arc<Code>,
    has_margins: bool,
    plans: Option<Arc<columns::Plans>>,
}

impl Monitor {
    pub fn compile(program: Arc<Program>, detail: Detail) -> Result<Monitor, BuildError> {
        let mut module = wai_lower::lower(&program, detail)?;
        add_singles(&program, &mut module);
        let monitor = Monitor::new(program, &module, detail)?;
        Ok(Monitor { plans: columns::Plans::new(module), ..monitor })
    }

    /// Its gates give [`Gate::feed_sampled`] the values of these signals at each step of their check.
    pub fn compile_sampled(
        program: Arc<Program>,
        detail: Detail,
        sampling: &wai_lower::Sampling,
    ) -> Result<Monitor, BuildError> {
        let module = wai_lower::lower_sampled(&program, detail, sampling)?;
        Monitor::new(program, &module, detail)
    }

    fn new(program: Arc<Program>, module: &Module, detail: Detail) -> Result<Monitor, BuildError> {
        Monitor::with_checks(program, module, detail, Checks::None)
    }

    fn with_checks(
        program: Arc<Program>,
        module: &Module,
        detail: Detail,
        checks: Checks,
    ) -> Result<Monitor, BuildError> {
        let code = Arc::new(trusted::compile(&program, module, checks)?);
        Ok(Monitor { program, code, has_margins: detail >= Detail::Margins, plans: None })
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// A gate that has seen no event.
    pub fn start(&self) -> Result<Gate, BuildError> {
        Ok(Gate {
            instance: Instance::new(self.code.clone())?,
            monitor: self.clone(),
            symbols: self.program.symbols.clone(),
            symbol_limit: MIN_SYMBOL_BYTES,
            scratch: Batch::new(),
            margins: self.has_margins.then(|| Margins::new(self.program.checks.len())),
            var_rows: None,
            lanes: None,
        })
    }
}

/// Gives the events with the shortest steps an entry of their own, as far as that compiles quickly.
fn add_singles(program: &Program, module: &mut Module) {
    let mut events: Vec<_> = module.case_sizes().into_iter().zip(program.schema.ids()).collect();
    events.retain(|&(_, id)| !program.schema[id].has_tail && !program.schema[id].is_emitted);
    events.sort_by_key(|&(size, _)| size);
    let chosen = events.into_iter().scan(MAX_REPEATED_STATEMENTS, |room, (size, id)| {
        *room = room.checked_sub(size)?;
        Some(id)
    });
    module.add_singles(&program.schema, chosen);
}

/// The state of one run. Each method hands the verdicts to `sink` in order before it returns.
#[derive(Debug)]
pub struct Gate {
    monitor: Monitor,
    instance: Instance,
    symbols: Symbols,
    symbol_limit: usize,
    scratch: Batch,
    margins: Option<Margins>,
    /// While a live host listens, what was last reported of `var`s.
    var_rows: Option<Vec<VarRow>>,
    lanes: Option<Box<columns::Lanes>>,
}

impl Gate {
    pub fn program(&self) -> &Arc<Program> {
        &self.monitor.program
    }

    /// Handles a batch of records, which may hold just one.
    #[inline]
    pub fn feed(&mut self, batch: &Batch, sink: impl FnMut(&Verdict<'_>)) -> Result<(), FeedError> {
        if batch.symbols().bytes() > 0 {
            self.learn(batch.symbols())?;
        }
        self.feed_records(None, batch.bytes(), sink)
    }

    /// The way in for one event at a time, to this gate and to any other of its monitor. `fields`
    /// has a dotted name, such as `linear.x`, for each value of an `F` in turn.
    pub fn inlet<F: Scalars>(&self, event: &str, fields: &[&str]) -> Result<Inlet<F>, InletError> {
        Inlet::new(self.program(), &self.instance, event, fields)
    }

    /// Handles one event, whose fields are those that the inlet was made for.
    #[inline(always)]
    pub fn step<F: Scalars>(
        &mut self,
        inlet: &mut Inlet<F>,
        time: i64,
        fields: &F,
        sink: impl FnMut(&Verdict<'_>),
    ) -> Result<(), FeedError> {
        let (brief, program, record) = inlet.fill(time, fields);
        self.feed_records(Some((brief, program)), record, sink)
    }

    /// Most single events give no verdict or one, and then nothing is set up to hand them over.
    #[inline(always)]
    fn feed_records(
        &mut self,
        inlet: Option<(&Brief, &Arc<Program>)>,
        input: &[u8],
        mut sink: impl FnMut(&Verdict<'_>),
    ) -> Result<(), FeedError> {
        let Some(reports) = self.instance.run_briefly(inlet.map(|it| it.0), input) else {
            if inlet.is_some_and(|(_, program)| !Arc::ptr_eq(program, self.program())) {
                return Err(FeedError::MalformedRecord { offset: 0 });
            }
            return self.feed_at_length(input, sink);
        };
        if !reports.is_empty() {
            let Monitor { program, code, .. } = &self.monitor;
            let context = Context { program, sites: code.sites(), symbols: &self.symbols, input };
            if self.margins.is_some()
                || verdict::hand_over_lone(&context, reports, &mut sink).is_none()
            {
                let listeners = (&mut self.margins, &mut self.var_rows);
                hand_over_apart(
                    (&self.monitor, &self.symbols, input),
                    reports,
                    listeners,
                    &mut sink,
                );
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn feed_at_length(
        &mut self,
        input: &[u8],
        sink: impl FnMut(&Verdict<'_>),
    ) -> Result<(), FeedError> {
        self.run(Entry::Feed, input, sink)
    }

    #[inline]
    pub fn feed_sampled(
        &mut self,
        batch: &Batch,
        sink: impl FnMut(&Verdict<'_>),
        sampler: impl FnMut(&Samples<'_>),
    ) -> Result<(), FeedError> {
        if batch.symbols().bytes() > 0 {
            self.learn(batch.symbols())?;
        }
        self.run_sampled(Entry::Feed, batch.bytes(), sink, sampler)
    }

    /// Handles one event given as owned values.
    pub fn feed_values(
        &mut self,
        event: EventId,
        time: i64,
        fields: &[(String, Value)],
        sink: impl FnMut(&Verdict<'_>),
    ) -> Result<(), FeedError> {
        let mut batch = std::mem::take(&mut self.scratch);
        batch.clear();
        let pushed = batch.push_values(&self.monitor.program.schema, event, time, fields);
        let fed = pushed.map_err(FeedError::Misfit).and_then(|()| self.feed(&batch, sink));
        self.scratch = batch;
        fed
    }

    /// Fires ticks and deadlines up to and including `time`.
    pub fn advance(&mut self, time: i64, sink: impl FnMut(&Verdict<'_>)) -> Result<(), FeedError> {
        self.instance.set_time(time);
        self.run(Entry::Advance, &[], sink)
    }

    /// Ends the trace at its last stamp: fires what is due, then reports what is pending and what
    /// was never checked.
    pub fn finish(&mut self, sink: impl FnMut(&Verdict<'_>)) -> Result<(), FeedError> {
        self.run(Entry::Finish, &[], sink)
    }

    /// No tick or deadline lies before this time, so a live gate may sleep until then.
    #[inline]
    pub fn next_deadline(&self) -> Option<i64> {
        Some(self.instance.read(Port::Wake) >> 1)
            .filter(|time| (-MAX_TIME..=MAX_TIME).contains(time))
    }

    /// The least margin of each check that was judged since the last call, whether it gates or only
    /// reports. It is negative if the check failed a proposal or was reported as violated or
    /// unknown, and positive otherwise. Needs [`Detail::Margins`].
    pub fn take_margins(&mut self) -> Vec<(CheckId, f64)> {
        let checks = (0..self.program().checks.len() as u32).map(CheckId);
        checks.filter_map(|check| Some((check, self.take_margin(check)?))).collect()
    }

    /// The same for one check, with no allocation.
    #[inline]
    pub fn take_margin(&mut self, check: CheckId) -> Option<f64> {
        self.margins.as_mut()?.take(check)
    }

    /// How many declared events were fed.
    pub fn events(&self) -> u64 {
        self.instance.read(Port::Events) as u64
    }

    #[inline]
    fn run(
        &mut self,
        entry: Entry,
        input: &[u8],
        sink: impl FnMut(&Verdict<'_>),
    ) -> Result<(), FeedError> {
        self.run_sampled(entry, input, sink, |_| {})
    }

    #[inline]
    fn run_sampled(
        &mut self,
        entry: Entry,
        input: &[u8],
        mut sink: impl FnMut(&Verdict<'_>),
        mut sampler: impl FnMut(&Samples<'_>),
    ) -> Result<(), FeedError> {
        let Monitor { program, code, .. } = &self.monitor;
        let context = Context { program, sites: code.sites(), symbols: &self.symbols, input };
        let fault = self.instance.run(entry, input, &mut |reports| {
            let listeners = (&mut self.margins, &mut self.var_rows);
            hand_over(&context, reports, listeners, &mut sink, &mut sampler);
        });
        if fault == 0 { Ok(()) } else { Err(self.explain(fault)) }
    }

    #[cold]
    fn explain(&self, fault: i64) -> FeedError {
        let offset = self.instance.read(Port::Position) as usize;
        let (now, time) = (self.instance.read(Port::Clock) >> 1, self.instance.read(Port::Time));
        match fault {
            _ if fault == Fault::TimeRanBackwards as i64 => {
                FeedError::TimeRanBackwards { offset, now, time }
            }
            _ if fault == Fault::TimeOutOfRange as i64 => {
                FeedError::TimeOutOfRange { offset, time }
            }
            _ if fault == Fault::TooManyTicks as i64 => {
                FeedError::TooManyTicks { offset, now, time }
            }
            _ => FeedError::MalformedRecord { offset },
        }
    }

    /// Takes in new texts. So that ever-new strings do not pile up, those whose symbol appears
    /// nowhere in the state are forgotten from time to time.
    fn learn(&mut self, texts: &Symbols) -> Result<(), FeedError> {
        if self.symbols.bytes() > self.symbol_limit {
            let mut kept = self.monitor.program.symbols.clone();
            let words = self
                .instance
                .state()
                .as_chunks()
                .0
                .iter()
                .map(|word| Symbol(u64::from_le_bytes(*word)));
            for text in words
                .filter(|symbol| symbol.is_hashed())
                .filter_map(|symbol| self.symbols.text(symbol))
            {
                kept.intern(&text);
            }
            self.symbol_limit =
                MIN_SYMBOL_BYTES.max(2 * kept.bytes()).max(self.instance.state().len() / 16);
            self.symbols = kept;
        }
        self.symbols.merge(texts).map_err(|text| FeedError::SymbolCollision(text.to_owned()))
    }
}

/// It makes a context of its own, so that its caller's can stay in registers.
#[inline(never)]
fn hand_over_apart(
    (Monitor { program, code, .. }, symbols, input): (&Monitor, &Symbols, &[u8]),
    reports: &[u8],
    listeners: Listeners<'_>,
    sink: &mut impl FnMut(&Verdict<'_>),
) {
    let context = Context { program, sites: code.sites(), symbols, input };
    hand_over(&context, reports, listeners, sink, &mut |_| {});
}

/// What reads reports beside the sink.
type Listeners<'a> = (&'a mut Option<Margins>, &'a mut Option<Vec<VarRow>>);

#[inline]
fn hand_over(
    context: &Context<'_>,
    reports: &[u8],
    (margins, var_rows): Listeners<'_>,
    sink: &mut impl FnMut(&Verdict<'_>),
    sampler: &mut impl FnMut(&Samples<'_>),
) {
    if let Some(margins) = margins {
        margins.read(context, reports);
    }
    if let Some(rows) = var_rows {
        vars::read(context, reports, rows);
    }
    verdict::decode(context, reports, sink, sampler);
}
