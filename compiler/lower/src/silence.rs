//! Hides what silent sensors leave in doubt, wherever an action is judged.
//!
//! Nothing that is stored changes, so all of it counts again as soon as the sensor is back.

use std::collections::BTreeMap;

use wai_analysis::{Keys, Sensor, Sensors, Sliced, VarDoubt};
use wai_emit::{Emitter, Home, Truth, Val};
use wai_ir::{Binary, CellId, Unary, Value};
use wai_program::{Expr, ExprId, Looks, SlicingId, VarId};
use wai_schema::EventId;

use crate::expr::{Env, eval};
use crate::record::leaf;
use crate::step::{Writer, firing, race};
use crate::{Lowering, slice};

/// For each sensor whose silence in any slice matters, the slices in which it is silent.
pub(crate) struct SilentKeys {
    tallies: BTreeMap<(SlicingId, EventId), Tally>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally {
    count: CellId,
    /// Whether the slice is one of them.
    is_counted: CellId,
}

impl SilentKeys {
    fn tally(&self, slicing: SlicingId, event: EventId) -> Option<Tally> {
        self.tallies.get(&(slicing, event)).copied()
    }

    pub fn new(cx: &mut Lowering<'_>) -> Self {
        let mut tallies = BTreeMap::new();
        for &Sensor { event, keys } in cx.analysis.hiding.iter() {
            let Keys::Any(slicing) = keys else { continue };
            let name = &cx.program.schema[event].name;
            let tally = Tally {
                count: cx.int_cell(&Home::new(name), "silent_keys", 0),
                is_counted: cx.bool_cell(&cx.home_of(name, Some(slicing)), "silent", false),
            };
            tallies.insert((slicing, event), tally);
        }
        SilentKeys { tallies }
    }

    /// Brings the counts up to date with the present slice.
    pub fn count(&self, cx: &mut Lowering<'_>, rest: &Env) {
        for ((slicing, event), Tally { count, is_counted }) in self.tallies.clone() {
            if rest.slicing != Some(slicing) {
                continue;
            }
            // Only slices that lack keys are ever copied, so none is counted twice.
            let (is_whole, is_heard) =
                (slice::is_whole_slice(cx), cx.parts.histories.presence(cx, rest, event, 0).flag);
            let is_silent = cx.b.and_not(is_whole, is_heard);
            let [new, old] =
                [is_silent, cx.get(is_counted)].map(|it| cx.b.unary(Unary::BoolToInt, it));
            let change = cx.b.subtract(new, old);
            cx.update(cx.place(count), Binary::Add, change);
            cx.set(is_counted, is_silent);
            let is_news = cx.b.not_equal(old, new);
            cx.when(is_news, |cx| cx.parts.actions.unsettle_keyed(cx));
        }
    }
}

/// From here on, `env` is one in which an action is judged.
pub fn mind_silence(cx: &Lowering<'_>, env: &mut Env) {
    if !env.minds_silence && !cx.analysis.hiding.is_empty() {
        *env = env.afresh(env.slicing);
        (env.minds_silence, env.doubts_occurrences) = (true, true);
    }
}

/// What the gate may take `expr` to be, whose value by what is stored is `val`.
pub fn veiled(cx: &mut Lowering<'_>, env: &mut Env, expr: ExprId, val: Val) -> Val {
    let silence = &cx.analysis.silence;
    let behind = |event| match env.arrival_of(event) {
        Some(_) => silence.behind_arrival(event, env.slicing),
        None => silence.behind(event, env.slicing),
    };
    let sensors = match cx.exprs[expr] {
        Expr::Var(var) => {
            return silence.var(var).map_or(val, |it| veiled_var(cx, env, var, it, val));
        }
        Expr::Past(_) => {
            return veiled_past(cx, env, expr, val.truth()).val();
        }
        Expr::Occurs(event) if env.standing.is_none() && env.arrival_of(event).is_some() => {
            behind(event)
        }
        Expr::Occurs(event) if env.doubts_occurrences => silence.sources(event, env.slicing),
        Expr::Field(event, _) | Expr::Len(event, _) => behind(event),
        Expr::Age(_) | Expr::Dt(_) | Expr::Previous(..) => silence.hidden(expr, env.slicing),
        Expr::Reduce { .. } => cx.analysis.reduced_event(expr).map(behind).unwrap_or_default(),
        _ => return val,
    };
    let is_silent = is_any_silent(cx, env, &sensors);
    unknown_if(cx, is_silent, val)
}

fn unknown_if(e: &mut Emitter<impl Sized>, condition: Value, val: Val) -> Val {
    let is_sure = e.b.not(condition);
    Val { waits: e.b.and(val.waits, is_sure), ..e.only_if(val, is_sure) }
}

fn veiled_past(cx: &mut Lowering<'_>, env: &mut Env, expr: ExprId, truth: Truth) -> Truth {
    let doubts =
        cx.analysis.silence.past(expr, env.slicing, &cx.analysis[env.timeline].pace.missed_steps);
    let [doubts_yes, mut doubts_no] = doubts.map(|it| is_any_silent(cx, env, &it));
    if let Expr::Past(past) = cx.exprs[expr]
        && past.looks() == Looks::AtAllTimes
    {
        let is_broken = env.truth(cx, past.cause()).no;
        doubts_no = cx.b.and_not(doubts_no, is_broken);
    }
    let [yes, no] = [(truth.yes, doubts_yes), (truth.no, doubts_no)]
        .map(|(lane, is_doubted)| cx.b.and_not(lane, is_doubted));
    Truth { yes, no, ..truth }
}

fn veiled_var(cx: &mut Lowering<'_>, env: &Env, var: VarId, doubt: &VarDoubt, stored: Val) -> Val {
    let mut rest = Env::at(env.clock, cx.program[var].slicing);
    let (mut writers, mut may_speak, mut is_spoken_for) =
        (Vec::new(), Value::FALSE, BTreeMap::new());
    for writer in &doubt.writers {
        let (condition, effect) = &cx.program[writer.rule].effects[writer.effect];
        let fires = rest.truth(cx, *condition);
        let firing = firing::firing(cx, &mut rest, writer.rule, effect, fires);
        writers.push(Writer { rule: writer.rule, fires: firing.fires, val: firing.vals[0] });
        for sensor in writer.speaks_for.iter() {
            let is_silent = is_any_silent(cx, env, &[*sensor]);
            let may = cx.b.and_not(is_silent, firing.fires.no);
            let is_known = cx.is_known(firing.vals[0]);
            let does = cx.b.and(firing.fires.yes, is_known);
            let so_far = is_spoken_for.entry(sensor).or_insert(Value::FALSE);
            (may_speak, *so_far) = (cx.b.or(may_speak, may), cx.b.or(*so_far, does));
        }
    }
    let restated = race::race(cx, writers, stored);
    let val = cx.choose(may_speak, restated, stored);

    let unheard = doubt.sensors.iter().map(|sensor| {
        let is_silent = is_any_silent(cx, env, &[*sensor]);
        cx.b.and_not(is_silent, is_spoken_for.get(sensor).copied().unwrap_or(Value::FALSE))
    });
    let unheard: Vec<_> = unheard.collect();
    let mut may_differ = cx.b.any(unheard);
    if let Some(constant) = doubt.only_write {
        let written = eval::constant(cx, constant, cx.b.ty(val.value));
        let written = leaf::narrow(cx, &cx.program[var].scalar, written);
        let is_same = cx.are_equal(val, written);
        may_differ = cx.b.and_not(may_differ, is_same);
    }
    unknown_if(cx, may_differ, val)
}

/// Whether the gate may now take the `var` to be something other than what is stored.
pub fn may_veil(cx: &mut Lowering<'_>, var: VarId) -> Value {
    let Some(doubt) = cx.analysis.silence.var(var) else { return Value::FALSE };
    let mut env = Env::at_rest(cx, cx.program[var].slicing);
    env.minds_silence = true;
    let spoken_for: Sensors =
        doubt.writers.iter().flat_map(|it| it.speaks_for.iter().copied()).collect();
    is_any_silent(cx, &env, &spoken_for)
}

/// Always false unless `env` minds silence.
pub fn is_any_silent(cx: &mut Lowering<'_>, env: &Env, sensors: &[Sensor]) -> Value {
    if !env.minds_silence {
        return Value::FALSE;
    }
    let each = sensors.iter().map(|&Sensor { event, keys }| {
        let slicing: Sliced = env.slicing.filter(|_| keys == Keys::Own);
        let is_heard = cx.parts.histories.presence(cx, &env.afresh(slicing), event, 0).flag;
        let tally = match keys {
            Keys::Any(slicing) => cx.parts.silent_keys.tally(slicing, event),
            Keys::All | Keys::Own => None,
        };
        let count = tally.map(|tally| cx.get(tally.count));
        let some_are = count.map(|count| cx.b.with(Binary::NotEqual, count, 0));
        cx.b.implies(is_heard, some_are.unwrap_or(Value::FALSE))
    });
    let each: Vec<_> = each.collect();
    cx.b.any(each)
}
