//! Future operators. Each step opens an *obligation*, which is kept until it is decided.
//!
//! As with past operators there are two boolean lanes: [`CERTAIN`] counts an unknown operand against
//! the formula, and [`POSSIBLE`] for it. An obligation holds once the first is true, is violated
//! once the second is false, and is unknown once they are decided and differ.

mod flat;
mod nested;
mod queue;

use std::collections::BTreeMap;
use std::rc::Rc;

use wai_ir::report::{Part, Site, Status};
use wai_ir::{Address, Binary, CellId, Value, Width};
use wai_program::{CheckId, Clock, Expr, ExprId, Outlook};

use self::flat::Flat;
use self::nested::Nested;
use crate::expr::{Env, Truth};
use crate::state::{Buffer, Home};
use crate::step::{Trigger, formula_roots};
use crate::time::{FOREVER, NEVER};
use crate::{Lowering, Unit};

const CERTAIN: usize = 0;
const POSSIBLE: usize = 1;
const LANES: [usize; 2] = [CERTAIN, POSSIBLE];

/// Obligations or steps that a property may keep, unless it says `capacity`.
const DEFAULT_CAPACITY: u64 = 1 << 20;
/// Slices share the default out between them, but each gets at least this.
const MIN_SLICE_CAPACITY: u64 = 64;

pub(crate) type Futures = BTreeMap<CheckId, Rc<Future>>;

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

impl Lowering<'_> {
    pub fn looks_ahead(&self, check: CheckId) -> bool {
        self.plan.check_facts[check.0 as usize].has_future
    }

    pub fn allocate_futures(&mut self) {
        for check in self.check_ids().filter(|&id| self.looks_ahead(id)).collect::<Vec<_>>() {
            let (item, formula) =
                (&self.program[check].item, formula_roots(&self.program[check])[0]);
            let Ok(outlook) = Outlook::of(self.exprs, formula) else {
                return self.refuse(format!("`{}` cannot be monitored", item.name));
            };
            let home = Home { capacity: item.capacity, ..Home::new(&item.name, item.slicing) };
            let has_deadlines = outlook.operators.iter().any(|operator| {
                matches!(self.exprs[operator.0], Expr::Until(bound, ..)
                    if bound.clock == Clock::Nanoseconds && bound.to.is_some())
            });
            let ledger = Ledger {
                check,
                formula,
                outlook,
                spoiled_at: self.int_cell(&home, "spoiled_at", NEVER),
                has_overflowed: self.bool_cell(&home, "overflowed", false),
                timer: has_deadlines.then(|| self.timer(&home, "deadline")),
                home,
            };
            let shape = match ledger.outlook.operators[..] {
                [operator] => Shape::Flat(self.allocate_flat(&ledger, operator)),
                _ => Shape::Nested(self.allocate_nested(&ledger).into()),
            };
            self.futures.insert(check, Rc::new(Future { ledger, shape }));
        }
    }

    pub fn define_futures(&mut self) {
        for future in self.futures.clone().values() {
            if let Shape::Nested(nested) = &future.shape {
                self.define_nested(&future.ledger, nested);
            }
        }
    }

    /// Whether `env`, were it a step, would leave every obligation open or fulfilled.
    pub fn future_verdict(&mut self, env: &mut Env, check: CheckId) -> Truth {
        let Some(future) = self.futures.get(&check).cloned() else { return Truth::FALSE };
        let harm = match &future.shape {
            Shape::Flat(flat) => self.flat_harm(env, &future.ledger, flat),
            Shape::Nested(nested) => self.nested_harm(env, &future.ledger, nested),
        };
        let has_overflowed = self.get(future.ledger.has_overflowed);
        let unheard = self.may_harm_unheard(env, &future.ledger);
        let fails = self.b.any([harm.violates, harm.endangers, has_overflowed, unheard]);
        Truth::new(self.b.not(fails), harm.violates)
    }

    /// Whether the step may break an obligation that a silent sensor would have opened. It cannot
    /// if it gives every future operator what that asks for.
    fn may_harm_unheard(&mut self, env: &mut Env, ledger: &Ledger) -> Value {
        let sensors = self.silence.position(&self.program[ledger.check]);
        let is_silent = self.is_any_silent(env, &sensors);
        if is_silent == Value::FALSE {
            return is_silent;
        }
        let demands = self.exprs.demands_on_any_step(&ledger.outlook).into_iter().map(|options| {
            let options = options.into_iter().map(|(operand, is_positive)| {
                let truth = self.truth(env, operand);
                if is_positive { truth.yes } else { truth.no }
            });
            let options: Vec<_> = options.collect();
            self.b.any(options)
        });
        let demands: Vec<_> = demands.collect();
        let is_harmless = self.b.all(demands);
        self.b.and_not(is_silent, is_harmless)
    }

    /// Takes a step or a deadline, and reports the obligations that it decides against.
    pub fn advance_future(&mut self, env: &mut Env, trigger: &Trigger, check: CheckId) {
        let Some(future) = self.futures.get(&check).cloned() else { return };
        let (ledger, item) = (&future.ledger, &self.program[check].item);
        if item.slicing != env.unit {
            return;
        }
        let is_step = !matches!(trigger, Trigger::Deadline(_));
        let applies = match is_step {
            true => self.is_step(&item.steps, trigger),
            false => self.is_due(ledger.timer.as_slice()),
        };
        self.when(applies, |this| {
            env.timeline = this.plan.timeline(item);
            if is_step {
                this.note_operands(env, ledger);
                this.advance_hindsight(env, trigger, check);
            }
            let is_idle = match &future.shape {
                Shape::Flat(flat) => this.advance_flat(env, ledger, flat, is_step),
                Shape::Nested(nested) => this.advance_nested(env, ledger, nested, is_step),
            };
            if ledger.home.unit.is_some() {
                let never = this.b.int(NEVER);
                this.set_if(is_idle, ledger.spoiled_at, never);
            }
        });
    }

    /// At the end of the trace, lists what is still open.
    pub fn report_pending(&mut self, unit: Unit) {
        for future in self.futures.clone().values().filter(|it| it.ledger.home.unit == unit) {
            match &future.shape {
                Shape::Flat(flat) => self.list_flat(&future.ledger, flat),
                Shape::Nested(nested) => self.list_nested(&future.ledger, nested),
            }
        }
    }

    fn operands(&mut self, env: &mut Env, ledger: &Ledger) -> Vec<Truth> {
        ledger.outlook.operands.iter().map(|&operand| self.truth(env, operand)).collect()
    }

    fn note_operands(&mut self, env: &mut Env, ledger: &Ledger) {
        let operands = self.operands(env, ledger);
        let spoiled: Vec<_> = operands.iter().map(|it| self.is_spoiled(it.val())).collect();
        let waits = self.b.any(operands.iter().map(|operand| operand.waits));
        // What is certainly awaited and never comes is no reason for quiet.
        let awaits = ledger.outlook.operators.iter().any(|&(operator, is_positive)| {
            is_positive && matches!(self.exprs[operator], Expr::Until(..))
        });
        let is_demanded = if awaits && waits != Value::FALSE {
            self.assuming(env, ledger.formula, Truth::FALSE).no
        } else {
            Value::FALSE
        };
        let is_overdue = self.b.and(waits, is_demanded);
        let is_spoiled = self.b.any(spoiled.into_iter().chain([is_overdue]));
        self.rarely(is_spoiled, |this| this.set(ledger.spoiled_at, env.instant));
        let at_once = self.assuming(env, ledger.formula, Truth::new(Value::FALSE, Value::FALSE));
        let is_judged = self.b.implies(waits, at_once.yes);
        let is_judged = self.b.or(is_judged, is_demanded);
        self.mark_judged(ledger.check, &mut None, is_judged);
    }

    /// The formula's truth if each outermost future operator had this one.
    fn assuming(&mut self, env: &mut Env, formula: ExprId, operator: Truth) -> Truth {
        self.assuming_with(env, formula, operator, &mut BTreeMap::new())
    }

    fn assuming_with(
        &mut self,
        env: &mut Env,
        expr: ExprId,
        operator: Truth,
        memo: &mut BTreeMap<ExprId, Truth>,
    ) -> Truth {
        if !self.exprs.facts(expr).has_future {
            return self.truth(env, expr);
        } else if matches!(self.exprs[expr], Expr::Next(_) | Expr::Until(..)) {
            return operator;
        } else if let Some(&truth) = memo.get(&expr) {
            return truth;
        }
        let is_conjunction = self.exprs.is_conjunction((expr, true));
        let operands = self.exprs.literals_in((expr, is_conjunction));
        let all = operands.into_iter().fold(Truth::TRUE, |all, (operand, is_positive)| {
            let truth = self.assuming_with(env, operand, operator, memo);
            self.both(all, if is_positive { truth } else { truth.not() })
        });
        *memo.entry(expr).or_insert(if is_conjunction { all } else { all.not() })
    }

    fn opened_now(&mut self, env: &Env) -> Opened {
        [env.instant, self.step_index()]
    }

    fn report_opened(&mut self, ledger: &Ledger, [clock, step]: Opened) {
        self.mark_judged(ledger.check, &mut None, Value::TRUE);
        let time = self.b.with(Binary::ShiftRightSigned, clock, 1);
        self.report_part(Part::Opened, vec![(0, Width::I64, time), (8, Width::I64, step)], None);
    }

    fn is_spoiled_since(&mut self, ledger: &Ledger, opened: Opened) -> Value {
        let spoiled_at = self.get(ledger.spoiled_at);
        self.b.less_equal(opened[0], spoiled_at)
    }

    /// Reports a violated or an unknown obligation, unless its operands were only waiting.
    fn report_failure(&mut self, env: &mut Env, ledger: &Ledger, opened: Opened, violated: Value) {
        let is_spoiled = self.is_spoiled_since(ledger, opened);
        let is_news = self.b.or(violated, is_spoiled);
        self.when(is_news, |this| {
            this.report_opened(ledger, opened);
            this.report_check(env, ledger.check, violated);
        });
    }

    /// One that unknown operands keep from ever holding is unknown, and any other is pending.
    fn report_open(&mut self, ledger: &Ledger, opened: Opened, can_hold: Value) {
        let is_spoiled = self.is_spoiled_since(ledger, opened);
        let is_unknown = self.b.and_not(is_spoiled, can_hold);
        self.report_undecided(ledger, opened, is_unknown);
    }

    fn report_undecided(&mut self, ledger: &Ledger, opened: Opened, is_unknown: Value) {
        let [unknown, pending] = [Status::Unknown, Status::Pending].map(|it| self.b.int(it as i64));
        let status = self.b.select(is_unknown, unknown, pending);
        self.report_opened(ledger, opened);
        self.report(Site::Check(ledger.check), Some(status));
    }

    fn report_capacity(&mut self, ledger: &Ledger) {
        self.set(ledger.has_overflowed, self.b.bool(!self.program[ledger.check].gates.is_empty()));
        self.report(Site::Capacity(ledger.home.owner.to_string()), None);
    }

    /// Sets the timer to a key, which is `FOREVER` if there is no deadline.
    fn await_deadline(&mut self, ledger: &Ledger, key: Value) {
        let Some(timer) = ledger.timer else { return };
        let is_idle = self.b.with(Binary::Equal, key, FOREVER);
        self.either(is_idle, |this| this.set_int(timer, NEVER), |this| this.arm(timer, key));
    }

    fn set_if(&mut self, condition: Value, cell: CellId, value: Value) {
        let old = self.get(cell);
        let new = self.b.select(condition, value, old);
        self.set(cell, new);
    }

    /// How many entries to keep, if no more than `needed` can ever be.
    fn room_for(&self, home: &Home, needed: Option<i64>) -> i64 {
        let allowed = match (self.rows_of(home), self.program.entries_per_slice) {
            (Some(_), Some(entries)) => entries.into(),
            (Some(rows), None) => {
                1 << (DEFAULT_CAPACITY / rows.count).max(MIN_SLICE_CAPACITY).ilog2()
            }
            (None, _) => home.capacity.map_or(DEFAULT_CAPACITY, u64::from),
        };
        needed.unwrap_or(FOREVER).min(allowed as i64)
    }

    fn ring(&mut self, home: &Home, name: &'static str, capacity: i64, entry_bytes: u32) -> Ring {
        let bytes = (capacity as u64).next_power_of_two() * u64::from(entry_bytes);
        Ring { buffer: self.buffer(home, name, bytes), capacity, entry_bytes }
    }

    fn slot(&mut self, ring: Ring, position: Value) -> Address {
        let mask = (ring.capacity as u64).next_power_of_two() as i64 - 1;
        let (start, index) = (self.start_of(ring.buffer), self.b.with(Binary::And, position, mask));
        let offset = self.b.with(Binary::Multiply, index, ring.entry_bytes.into());
        Address { base: self.b.add(start.base, offset), ..start }
    }

    fn load_words<const N: usize>(&mut self, address: Address) -> [Value; N] {
        std::array::from_fn(|word| self.b.load(address.plus(8 * word as u32), Width::I64))
    }

    fn store_words(&mut self, address: Address, words: &[Value]) {
        for (offset, &word) in (0..).step_by(8).zip(words) {
            self.b.store(address.plus(offset), Width::I64, word);
        }
    }

    /// Visits the positions from `from` up to `to`.
    fn each_position(&mut self, from: Value, to: Value, body: impl FnOnce(&mut Self, Value)) {
        let len = self.b.subtract(to, from);
        self.each_index(len, |this, index| {
            let position = this.b.add(from, index);
            body(this, position);
        });
    }
}
