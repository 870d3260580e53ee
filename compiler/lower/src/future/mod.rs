//! Future operators. Each step opens an *obligation*, which is kept until it is decided.
//!
//! As with past operators there are two boolean lanes: [`CERTAIN`] counts an unknown operand against
//! the formula, and [`POSSIBLE`] for it. An obligation holds once the first is true, is violated
//! once the second is false, and is unknown once they are decided and differ.

mod flat;
mod nested;
mod queue;

use std::collections::BTreeMap;

use wai_analysis::Sliced;
use wai_emit::{Buffer, Emitter, FOREVER, Home, NEVER, Truth};
use wai_ir::report::{Part, Site, Status};
use wai_ir::{Address, Binary, CellId, Value, Width};
use wai_program::{CheckId, Clock, Expr, ExprId, Outlook};

use self::flat::Flat;
use self::nested::Nested;
use crate::expr::Env;
use crate::step::{Trigger, checks};
use crate::{Lowering, Refusal, report, silence};

const CERTAIN: usize = 0;
const POSSIBLE: usize = 1;
const LANES: [usize; 2] = [CERTAIN, POSSIBLE];

/// Obligations or steps that a property may keep, unless it says `capacity`.
const DEFAULT_CAPACITY: u64 = 1 << 20;
/// Slices share the default out between them, but each gets at least this.
const MIN_SLICE_CAPACITY: u64 = 64;

#[derive(Default)]
pub(crate) struct Futures {
    by_check: BTreeMap<CheckId, Future>,
}

#[derive(Debug)]
pub(crate) struct Future {
    ledger: Ledger,
    shape: Shape,
}

#[derive(Debug)]
enum Shape {
    Flat(Flat),
    Nested(Box<Nested>),
}

/// What a property keeps, whatever its shape.
#[derive(Debug)]
struct Ledger {
    check: CheckId,
    formula: ExprId,
    home: Home,
    outlook: Outlook,
    /// The last clock at which an operand was unknown without waiting.
    spoiled_at: CellId,
    /// Whether an obligation was given up for lack of room, so that it can no longer be enforced.
    has_overflowed: CellId,
    /// The next deadline, if any bound counts time.
    timer: Option<CellId>,
}

/// The clock and the step that opened an obligation.
type Opened = [Value; 2];

/// What a proposal would do to some obligation.
#[derive(Clone, Copy)]
struct Harm {
    violates: Value,
    /// Whether it violates one, or may for all that is known.
    endangers: Value,
}

/// Entries of equal size, addressed by positions that wrap round.
#[derive(Clone, Copy, Debug)]
struct Ring {
    buffer: Buffer,
    capacity: i64,
    entry_bytes: u32,
}

impl Futures {
    pub fn new(cx: &mut Lowering<'_>) -> Self {
        let mut futures = Futures::default();
        for check in
            cx.analysis.check_ids().filter(|&id| cx.analysis.looks_ahead(id)).collect::<Vec<_>>()
        {
            let (item, formula) = (&cx.program[check].item, cx.program[check].formula.roots()[0]);
            let Ok(outlook) = Outlook::of(cx.exprs, formula) else {
                cx.refuse(Refusal::Unmonitorable { item: item.name.clone() }, &item.location);
                continue;
            };
            let home = Home { capacity: item.capacity, ..cx.home_of(&item.name, item.slicing) };
            let has_deadlines = outlook.operators.iter().any(|operator| {
                matches!(cx.exprs[operator.0], Expr::Until(bound, ..)
                    if bound.clock == Clock::Nanoseconds && bound.to.is_some())
            });
            let ledger = Ledger {
                check,
                formula,
                outlook,
                spoiled_at: cx.int_cell(&home, "spoiled_at", NEVER),
                has_overflowed: cx.bool_cell(&home, "overflowed", false),
                timer: has_deadlines.then(|| cx.timer(&home, "deadline")),
                home,
            };
            let shape = match ledger.outlook.operators[..] {
                [operator] => Shape::Flat(Flat::new(cx, &ledger, operator)),
                _ => Shape::Nested(Nested::new(cx, &ledger).into()),
            };
            futures.by_check.insert(check, Future { ledger, shape });
        }
        futures
    }

    pub fn define(&self, cx: &mut Lowering<'_>) {
        for future in self.by_check.values() {
            if let Shape::Nested(nested) = &future.shape {
                nested.define(cx, &future.ledger);
            }
        }
    }

    /// Whether `env`, were it a step, would leave every obligation open or fulfilled.
    pub fn verdict(&self, cx: &mut Lowering<'_>, env: &mut Env, check: CheckId) -> Truth {
        let Some(future) = self.by_check.get(&check) else { return Truth::FALSE };
        let harm = match &future.shape {
            Shape::Flat(flat) => flat.harm(cx, env, &future.ledger),
            Shape::Nested(nested) => nested.harm(cx, env, &future.ledger),
        };
        let has_overflowed = cx.get(future.ledger.has_overflowed);
        let unheard = future.ledger.may_harm_unheard(cx, env);
        let fails = cx.b.any([harm.violates, harm.endangers, has_overflowed, unheard]);
        Truth::new(cx.b.not(fails), harm.violates)
    }

    /// Takes a step or a deadline, and reports the obligations that it decides against.
    pub fn advance(&self, cx: &mut Lowering<'_>, env: &mut Env, trigger: &Trigger, check: CheckId) {
        let Some(future) = self.by_check.get(&check) else { return };
        let (ledger, item) = (&future.ledger, &cx.program[check].item);
        if item.slicing != env.slicing {
            return;
        }
        let is_step = !matches!(trigger, Trigger::Deadline(_));
        let applies = match is_step {
            true => trigger.is_step(cx, &item.steps),
            false => cx.is_due(ledger.timer.as_slice()),
        };
        cx.when(applies, |cx| {
            env.timeline = cx.analysis.timeline(item);
            if is_step {
                ledger.note_operands(cx, env);
                cx.parts.gauges.advance_hindsight(cx, env, trigger, check);
            }
            let is_idle = match &future.shape {
                Shape::Flat(flat) => flat.advance(cx, env, ledger, is_step),
                Shape::Nested(nested) => nested.advance(cx, env, ledger, is_step),
            };
            if ledger.home.rows.is_some() {
                let never = cx.b.int(NEVER);
                cx.set_if(is_idle, ledger.spoiled_at, never);
            }
        });
    }

    /// At the end of the trace, lists what is still open.
    pub fn report_pending(&self, cx: &mut Lowering<'_>, slicing: Sliced) {
        let program = cx.program;
        for future in
            self.by_check.values().filter(|it| program[it.ledger.check].item.slicing == slicing)
        {
            match &future.shape {
                Shape::Flat(flat) => flat.report_open(cx, &future.ledger),
                Shape::Nested(nested) => nested.report_open(cx, &future.ledger),
            }
        }
    }
}

impl Ledger {
    /// Whether the step may break an obligation that a silent sensor would have opened. It cannot
    /// if it gives every future operator what that asks for.
    fn may_harm_unheard(&self, cx: &mut Lowering<'_>, env: &mut Env) -> Value {
        let sensors = cx.analysis.silence.position(&cx.program[self.check]);
        let is_silent = silence::is_any_silent(cx, env, &sensors);
        if is_silent == Value::FALSE {
            return is_silent;
        }
        let demands = cx.exprs.demands_on_any_step(&self.outlook).into_iter().map(|options| {
            let options = options.into_iter().map(|(operand, is_positive)| {
                let truth = env.truth(cx, operand);
                if is_positive { truth.yes } else { truth.no }
            });
            let options: Vec<_> = options.collect();
            cx.b.any(options)
        });
        let demands: Vec<_> = demands.collect();
        let is_harmless = cx.b.all(demands);
        cx.b.and_not(is_silent, is_harmless)
    }

    fn operands(&self, cx: &mut Lowering<'_>, env: &mut Env) -> Vec<Truth> {
        self.outlook.operands.iter().map(|&operand| env.truth(cx, operand)).collect()
    }

    fn note_operands(&self, cx: &mut Lowering<'_>, env: &mut Env) {
        let operands = self.operands(cx, env);
        let spoiled: Vec<_> = operands.iter().map(|it| cx.is_spoiled(it.val())).collect();
        let waits = cx.b.any(operands.iter().map(|operand| operand.waits));
        // What is certainly awaited and never comes is no reason for quiet.
        let awaits = self.outlook.operators.iter().any(|&(operator, is_positive)| {
            is_positive && matches!(cx.exprs[operator], Expr::Until(..))
        });
        let is_demanded = if awaits && waits != Value::FALSE {
            assuming(cx, env, self.formula, Truth::FALSE).no
        } else {
            Value::FALSE
        };
        let is_overdue = cx.b.and(waits, is_demanded);
        let is_spoiled = cx.b.any(spoiled.into_iter().chain([is_overdue]));
        cx.rarely(is_spoiled, |cx| cx.set(self.spoiled_at, env.instant));
        let at_once = assuming(cx, env, self.formula, Truth::new(Value::FALSE, Value::FALSE));
        let is_judged = cx.b.implies(waits, at_once.yes);
        let is_judged = cx.b.or(is_judged, is_demanded);
        cx.parts.checks.mark_judged(cx, self.check, &mut None, is_judged);
    }

    fn report_opened(&self, cx: &mut Lowering<'_>, [clock, step]: Opened) {
        cx.parts.checks.mark_judged(cx, self.check, &mut None, Value::TRUE);
        let time = cx.b.with(Binary::ShiftRightSigned, clock, 1);
        report::part(cx, Part::Opened, vec![(0, Width::I64, time), (8, Width::I64, step)], None);
    }

    fn is_spoiled_since(&self, e: &mut Emitter<impl Sized>, opened: Opened) -> Value {
        let spoiled_at = e.get(self.spoiled_at);
        e.b.less_equal(opened[0], spoiled_at)
    }

    /// Reports a violated or an unknown obligation, unless its operands were only waiting.
    fn report_failure(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        opened: Opened,
        violated: Value,
    ) {
        let is_spoiled = self.is_spoiled_since(cx, opened);
        let is_news = cx.b.or(violated, is_spoiled);
        cx.when(is_news, |cx| {
            self.report_opened(cx, opened);
            checks::report_check(cx, env, self.check, violated);
        });
    }

    /// One that unknown operands keep from ever holding is unknown, and any other is pending.
    fn report_open(&self, cx: &mut Lowering<'_>, opened: Opened, can_hold: Value) {
        let is_spoiled = self.is_spoiled_since(cx, opened);
        let is_unknown = cx.b.and_not(is_spoiled, can_hold);
        self.report_undecided(cx, opened, is_unknown);
    }

    fn report_undecided(&self, cx: &mut Lowering<'_>, opened: Opened, is_unknown: Value) {
        let [unknown, pending] = [Status::Unknown, Status::Pending].map(|it| cx.b.int(it as i64));
        let status = cx.b.select(is_unknown, unknown, pending);
        self.report_opened(cx, opened);
        report::verdict(cx, Site::Check(self.check), Some(status));
    }

    fn report_capacity(&self, cx: &mut Lowering<'_>) {
        cx.set(self.has_overflowed, cx.b.bool(!cx.program[self.check].gates.is_empty()));
        report::verdict(cx, Site::Capacity(self.home.owner.to_string()), None);
    }

    /// Sets the timer to a key, which is `FOREVER` if there is no deadline.
    fn await_deadline(&self, e: &mut Emitter<impl Sized>, key: Value) {
        let Some(timer) = self.timer else { return };
        let is_idle = e.b.with(Binary::Equal, key, FOREVER);
        e.either(is_idle, |e| e.set_int(timer, NEVER), |e| e.arm(timer, key));
    }
}

/// The formula's truth if each outermost future operator had this one.
fn assuming(cx: &mut Lowering<'_>, env: &mut Env, formula: ExprId, operator: Truth) -> Truth {
    assuming_with(cx, env, formula, operator, &mut BTreeMap::new())
}

fn assuming_with(
    cx: &mut Lowering<'_>,
    env: &mut Env,
    expr: ExprId,
    operator: Truth,
    memo: &mut BTreeMap<ExprId, Truth>,
) -> Truth {
    if !cx.exprs.facts(expr).has_future {
        return env.truth(cx, expr);
    } else if matches!(cx.exprs[expr], Expr::Next(_) | Expr::Until(..)) {
        return operator;
    } else if let Some(&truth) = memo.get(&expr) {
        return truth;
    }
    let is_conjunction = cx.exprs.is_conjunction((expr, true));
    let operands = cx.exprs.literals_in((expr, is_conjunction));
    let all = operands.into_iter().fold(Truth::TRUE, |all, (operand, is_positive)| {
        let truth = assuming_with(cx, env, operand, operator, memo);
        cx.both(all, if is_positive { truth } else { truth.not() })
    });
    *memo.entry(expr).or_insert(if is_conjunction { all } else { all.not() })
}

fn opened_now(cx: &mut Lowering<'_>, env: &Env) -> Opened {
    [env.instant, report::step_index(cx)]
}

/// How many entries to keep, if no more than `needed` can ever be.
fn room_for(cx: &Lowering<'_>, home: &Home, needed: Option<i64>) -> i64 {
    let allowed = match (home.rows, cx.program.entries_per_slice) {
        (Some(_), Some(entries)) => entries.into(),
        (Some(rows), None) => 1 << (DEFAULT_CAPACITY / rows.count).max(MIN_SLICE_CAPACITY).ilog2(),
        (None, _) => home.capacity.map_or(DEFAULT_CAPACITY, u64::from),
    };
    needed.unwrap_or(FOREVER).min(allowed as i64)
}

impl Ring {
    fn new(
        e: &mut Emitter<impl Sized>,
        home: &Home,
        name: &'static str,
        capacity: i64,
        entry_bytes: u32,
    ) -> Ring {
        let bytes = (capacity as u64).next_power_of_two() * u64::from(entry_bytes);
        Ring { buffer: e.buffer(home, name, bytes), capacity, entry_bytes }
    }

    fn slot(self, e: &mut Emitter<impl Sized>, position: Value) -> Address {
        let mask = (self.capacity as u64).next_power_of_two() as i64 - 1;
        let (start, index) = (e.start_of(self.buffer), e.b.with(Binary::And, position, mask));
        let offset = e.b.with(Binary::Multiply, index, self.entry_bytes.into());
        Address { base: e.b.add(start.base, offset), ..start }
    }
}
