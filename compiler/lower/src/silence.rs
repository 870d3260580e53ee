//! Hides what silent sensors leave in doubt, wherever an action is judged.
//!
//! Nothing that is stored changes, so all of it counts again as soon as the sensor is back.

use std::collections::BTreeMap;

use wai_analysis::{Keys, Sensor, VarDoubt};
use wai_ir::{Binary, CellId, Unary, Value};
use wai_program::{Expr, ExprId, SlicingId, VarId};
use wai_schema::EventId;

use crate::expr::{Env, Truth, Val};
use crate::state::Home;
use crate::step::Writer;
use crate::{Lowering, Unit};

/// For each sensor whose silence in any slice matters, the slices in which it is silent.
pub(crate) type SilentKeys = BTreeMap<(SlicingId, EventId), Tally>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally {
    count: CellId,
    /// Whether the slice is one of them.
    is_counted: CellId,
}

impl Lowering<'_> {
    pub fn allocate_silent_keys(&mut self) {
        for &Sensor { event, keys } in self.plan.hiding.clone().iter() {
            let Keys::Any(slicing) = keys else { continue };
            let name = &self.program.schema[event].name;
            let tally = Tally {
                count: self.int_cell(&Home::new(name, None), "silent_keys", 0),
                is_counted: self.bool_cell(&Home::new(name, Some(slicing)), "silent", false),
            };
            self.silent_keys.insert((slicing, event), tally);
        }
    }

    /// Brings the counts up to date with the present slice.
    pub fn count_silent_keys(&mut self, rest: &Env) {
        for ((slicing, event), Tally { count, is_counted }) in self.silent_keys.clone() {
            if rest.unit != Some(slicing) {
                continue;
            }
            // Only slices that lack keys are ever copied, so none is counted twice.
            let (is_whole, is_heard) = (self.is_whole_slice(), self.presence(rest, event, 0).flag);
            let is_silent = self.b.and_not(is_whole, is_heard);
            let [new, old] =
                [is_silent, self.get(is_counted)].map(|it| self.b.unary(Unary::BoolToInt, it));
            let change = self.b.subtract(new, old);
            self.update(self.place(count), Binary::Add, change);
            self.set(is_counted, is_silent);
        }
    }

    /// From here on, `env` is one in which an action is judged.
    pub fn mind_silence(&self, env: &mut Env) {
        if !env.minds_silence && !self.plan.hiding.is_empty() {
            *env = env.afresh(env.unit);
            env.minds_silence = true;
        }
    }

    /// Always false unless `env` minds silence.
    pub fn is_any_silent(&mut self, env: &Env, sensors: &[Sensor]) -> Value {
        if !env.minds_silence {
            return Value::FALSE;
        }
        let each = sensors.iter().map(|&Sensor { event, keys }| {
            let unit: Unit = env.unit.filter(|_| keys == Keys::Own);
            let is_heard = self.presence(&env.afresh(unit), event, 0).flag;
            let tally = match keys {
                Keys::Any(slicing) => self.silent_keys.get(&(slicing, event)).copied(),
                Keys::All | Keys::Own => None,
            };
            let count = tally.map(|tally| self.get(tally.count));
            let some_are = count.map(|count| self.b.with(Binary::NotEqual, count, 0));
            self.b.implies(is_heard, some_are.unwrap_or(Value::FALSE))
        });
        let each: Vec<_> = each.collect();
        self.b.any(each)
    }

    /// What the gate may take `expr` to be, whose value by what is stored is `val`.
    pub fn veiled(&mut self, env: &mut Env, expr: ExprId, val: Val) -> Val {
        let silence = self.silence.clone();
        let behind = |event| match env.arrival_of(event) {
            Some(_) => silence.behind_arrival(event, env.unit),
            None => silence.behind(event, env.unit),
        };
        let sensors = match self.exprs[expr] {
            Expr::Var(var) => {
                return silence.var(var).map_or(val, |it| self.veiled_var(env, var, it, val));
            }
            Expr::Prev(_) | Expr::Since(..) | Expr::Held(..) => {
                return self.veiled_past(env, expr, val.truth()).val();
            }
            // An event that was not heard would have had the action judged again.
            Expr::Occurs(event) if env.standing.is_some() => silence.sources(event, env.unit),
            Expr::Occurs(event) if env.arrival_of(event).is_some() => behind(event),
            Expr::Field(event, _) | Expr::Len(event, _) => behind(event),
            Expr::Age(_) | Expr::Dt(_) | Expr::Previous(..) => silence.hidden(expr, env.unit),
            Expr::Reduce { .. } => self.reduced_event(expr).map(behind).unwrap_or_default(),
            _ => return val,
        };
        let is_silent = self.is_any_silent(env, &sensors);
        self.unknown_if(is_silent, val)
    }

    fn unknown_if(&mut self, condition: Value, val: Val) -> Val {
        let is_sure = self.b.not(condition);
        Val { waits: self.b.and(val.waits, is_sure), ..self.only_if(val, is_sure) }
    }

    fn veiled_past(&mut self, env: &mut Env, expr: ExprId, truth: Truth) -> Truth {
        let doubts = self.silence.past(expr, env.unit, &self.plan[env.timeline].missed_steps);
        let [doubts_yes, mut doubts_no] = doubts.map(|it| self.is_any_silent(env, &it));
        if let Expr::Held(operand, _) = self.exprs[expr] {
            let is_broken = self.truth(env, operand).no;
            doubts_no = self.b.and_not(doubts_no, is_broken);
        }
        let [yes, no] = [(truth.yes, doubts_yes), (truth.no, doubts_no)]
            .map(|(lane, is_doubted)| self.b.and_not(lane, is_doubted));
        Truth { yes, no, ..truth }
    }

    fn veiled_var(&mut self, env: &Env, var: VarId, doubt: &VarDoubt, stored: Val) -> Val {
        let mut rest = Env::at(env.clock, self.program[var].slicing);
        let (mut writers, mut may_speak, mut is_spoken_for) =
            (Vec::new(), Value::FALSE, BTreeMap::new());
        for writer in &doubt.writers {
            let (condition, effect) = &self.program[writer.rule].effects[writer.effect];
            let fires = self.truth(&mut rest, *condition);
            let firing = self.firing(&mut rest, writer.rule, effect, fires);
            writers.push(Writer { rule: writer.rule, fires: firing.fires, val: firing.vals[0] });
            for sensor in writer.speaks_for.iter() {
                let is_silent = self.is_any_silent(env, &[*sensor]);
                let may = self.b.and_not(is_silent, firing.fires.no);
                let is_known = self.is_known(firing.vals[0]);
                let does = self.b.and(firing.fires.yes, is_known);
                let so_far = is_spoken_for.entry(sensor).or_insert(Value::FALSE);
                (may_speak, *so_far) = (self.b.or(may_speak, may), self.b.or(*so_far, does));
            }
        }
        let restated = self.race(writers, stored);
        let val = self.choose(may_speak, restated, stored);

        let unheard = doubt.sensors.iter().map(|sensor| {
            let is_silent = self.is_any_silent(env, &[*sensor]);
            self.b.and_not(is_silent, is_spoken_for.get(sensor).copied().unwrap_or(Value::FALSE))
        });
        let unheard: Vec<_> = unheard.collect();
        let mut may_differ = self.b.any(unheard);
        if let Some(constant) = doubt.only_write {
            let written = self.constant(constant, self.b.ty(val.value));
            let written = self.narrow(&self.program[var].scalar, written);
            let is_same = self.are_equal(val, written);
            may_differ = self.b.and_not(may_differ, is_same);
        }
        self.unknown_if(may_differ, val)
    }
}
