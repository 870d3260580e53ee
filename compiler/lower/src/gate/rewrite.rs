//! `set`, `scale` and `limit` on an action.

use wai_emit::{Emitter, Truth, Val};
use wai_ir::{Binary, Contest, Ty, Value};
use wai_program::{Arithmetic, Effect, Expr, PathStep, RuleId, Trajectory};
use wai_schema::EventId;

use super::slower::Ratio;
use super::trajectory;
use crate::expr::number;
use crate::probe::Rival;
use crate::record::{Position, Record, Spot, leaf, store, walk};
use crate::step::{Firing, Writer, race};
use crate::{Lowering, probe};

/// What the rewriting rules ask for.
#[derive(Default)]
pub(super) struct Rewrites<'p> {
    sets: Vec<(&'p [PathStep], Writer)>,
    ratio: Option<Val>,
    limits: Vec<(&'p [PathStep], Limit)>,
}

#[derive(Clone, Copy)]
struct Limit {
    rule: RuleId,
    fires: Truth,
    ends: [Val; 2],
}

impl<'p> Rewrites<'p> {
    pub(super) fn new(e: &mut Emitter<impl Sized>, firings: &[Firing<'p>]) -> Rewrites<'p> {
        let (mut rewrites, mut factors) = (Rewrites::default(), Vec::new());
        for &Firing { rule, effect, fires, ref vals, .. } in firings {
            match effect {
                Effect::SetField(_, path, _) => {
                    rewrites.sets.push((path, Writer { rule, fires, val: vals[0] }))
                }
                Effect::Scale(..) => factors.push((fires, vals[0])),
                Effect::Limit { path, .. } => {
                    rewrites.limits.push((path, Limit { rule, fires, ends: [vals[0], vals[1]] }))
                }
                _ => {}
            }
        }
        rewrites.ratio = (!factors.is_empty()).then(|| ratio(e, &factors));
        rewrites
    }

    /// The factor of `scale`.
    pub(super) fn ratio(&self, e: &mut Emitter<impl Sized>) -> Val {
        self.ratio.unwrap_or_else(|| Val::number(e.b.float(1.0)))
    }

    /// The rewritten record, and whether every field that was rewritten is known.
    pub(super) fn rewrite(
        &self,
        cx: &mut Lowering<'_>,
        action: EventId,
        proposal: &Record,
    ) -> (Record, Value) {
        let (record, is_sound) = self.rewrite_fields(cx, action, proposal);
        let Some((parts, ratio)) = Trajectory::of(&cx.program.schema[action]).zip(self.ratio)
        else {
            return (record, is_sound);
        };
        let (is_valid, one) = (walk::validity(cx, action, &record).0, cx.b.float(1.0));
        let stretch = Ratio { times: ratio.value, over: one };
        let record = trajectory::retimed(cx, action, parts, &record, stretch);
        let (is_known, is_allowed) = (cx.is_known(ratio), self.allows(cx, action, &record));
        (record, cx.b.all([is_sound, is_valid, is_known, is_allowed]))
    }

    /// Whether the record is valid, and lies within every `limit` that may fire.
    pub(super) fn allows(&self, cx: &mut Lowering<'_>, action: EventId, record: &Record) -> Value {
        let mut each = vec![walk::validity(cx, action, record).0];
        if !self.limits.is_empty() {
            each.extend(walk::walk(cx, action, &mut [record.clone()], &mut |cx, spot| {
                self.is_within_limits(cx, spot, spot.vals[0])
            }));
        }
        cx.b.all(each)
    }

    /// All of the rewriting but the retiming of a trajectory.
    pub(super) fn rewrite_fields(
        &self,
        cx: &mut Lowering<'_>,
        action: EventId,
        proposal: &Record,
    ) -> (Record, Value) {
        let mut records = [editable(cx, action, proposal)];
        let each = walk::walk(cx, action, &mut records, &mut |cx, spot| {
            self.rewrite_scalar(cx, action, spot)
        });
        let [record] = records;
        (record, cx.b.all(each))
    }

    fn rewrite_scalar(&self, cx: &mut Lowering<'_>, action: EventId, spot: &mut Spot<'_>) -> Value {
        let (scalar, proposed) = (spot.scalar, spot.vals[0]);
        let mut val = leaf::confine(cx, scalar, proposed);
        let writers = self.sets.iter().filter_map(|&(path, writer)| {
            Some(Writer {
                fires: fires_at(cx, writer.fires, path, spot)?,
                val: leaf::narrow(cx, scalar, writer.val),
                ..writer
            })
        });
        let writers: Vec<_> = writers.collect();
        let is_not_set = cx.b.all(writers.iter().map(|writer| writer.fires.no));
        let contest = Contest::Field(action, probe::name_of(cx, action, spot));
        probe::probe_rewriters(cx, scalar, contest, writers.iter().map(Writer::rival).collect());
        val = race::race(cx, writers, val);
        val = leaf::confine(cx, scalar, val);

        let mut is_untouched = is_not_set;
        let is_scaled = scalar.is_rate() && Trajectory::of(&cx.program.schema[action]).is_none();
        if let Some(ratio) = self.ratio.filter(|_| is_scaled) {
            let [zero, one] = [0.0, 1.0].map(|constant| Val::number(cx.b.float(constant)));
            let (scaled, is_zero) =
                (number::arithmetic(cx, Arithmetic::Multiply, val, ratio), cx.are_equal(val, zero));
            let (scaled, is_whole) = (leaf::narrow(cx, scalar, scaled), cx.are_equal(ratio, one));
            (val, is_untouched) =
                (cx.choose(is_zero, val, scaled), cx.b.and(is_untouched, is_whole));
        }
        let limits = self.limits_at(cx, spot);
        let rivals =
            limits.iter().map(|it| Rival { rule: it.rule, fires: it.fires.yes, ends: it.ends });
        probe::probe_rewriters(
            cx,
            scalar,
            Contest::Limit(action, probe::name_of(cx, action, spot)),
            rivals.collect(),
        );
        for Limit { fires, ends, .. } in &limits {
            let clamped = number::clamp(cx, val, ends[0], ends[1]);
            let is_inside = cx.is_between(ends[0].value, val.value, ends[1].value);
            let moves = cx.b.and_not(fires.yes, is_inside);
            (val, is_untouched) =
                (cx.choose(moves, clamped, val), cx.b.and(is_untouched, fires.no));
        }
        // Clamping in turn ends inside every range exactly if they overlap.
        let is_within = is_within(cx, &limits, val);
        val = cx.only_if(val, is_within);
        if is_untouched == Value::TRUE {
            return Value::TRUE;
        }

        if scalar.may_be_nonfinite && cx.b.ty(val.value) == Ty::Float {
            let is_number = cx.is_known(proposed);
            let stays_nan = cx.b.and_not(is_not_set, is_number);
            is_untouched = cx.b.or(is_untouched, stays_nan);
        }
        spot.replacement = Some(cx.choose(is_untouched, proposed, val));
        let is_known = cx.is_known(val);
        cx.b.or(is_untouched, is_known)
    }

    /// Whether the value lies in every range that may apply at the spot.
    pub(super) fn is_within_limits(
        &self,
        cx: &mut Lowering<'_>,
        spot: &Spot<'_>,
        val: Val,
    ) -> Value {
        let limits = self.limits_at(cx, spot);
        is_within(cx, &limits, val)
    }

    /// For each float outside an array, its ranges, each with whether it certainly does not apply.
    pub(super) fn float_limits(
        &self,
        cx: &mut Lowering<'_>,
        action: EventId,
        record: &Record,
    ) -> Vec<Vec<(Value, [Value; 2])>> {
        let mut ranges = Vec::new();
        walk::walk(cx, action, &mut [record.clone()], &mut |cx, spot| {
            if spot.scalar.kind.is_float()
                && spot.path.iter().all(|step| matches!(step, Position::Member(_)))
            {
                let limits = self.limits_at(cx, spot).into_iter();
                ranges.push(
                    limits.map(|limit| (limit.fires.no, limit.ends.map(|end| end.value))).collect(),
                );
            }
            Value::TRUE
        });
        ranges
    }

    fn limits_at(&self, cx: &mut Lowering<'_>, spot: &Spot<'_>) -> Vec<Limit> {
        let limits = self.limits.iter().filter_map(|&(path, Limit { rule, fires, ends })| {
            Some(Limit {
                rule,
                fires: fires_at(cx, fires, path, spot)?,
                ends: ends.map(|end| leaf::narrow(cx, spot.scalar, end)),
            })
        });
        limits.collect()
    }
}

fn ratio(e: &mut Emitter<impl Sized>, factors: &[(Truth, Val)]) -> Val {
    let (zero, one) = (e.b.float(0.0), e.b.float(1.0));
    let ratio = factors.iter().fold(one, |ratio, (fires, factor)| {
        let factor = e.b.select(fires.yes, factor.value, one);
        e.b.min(ratio, factor)
    });
    let is_known = factors.iter().fold(Value::TRUE, |all, (fires, factor)| {
        let is_harmless = e.is_between(zero, ratio, factor.value);
        let is_harmless = e.b.and(is_harmless, factor.flag);
        let is_fine = e.b.or(fires.no, is_harmless);
        e.b.and(all, is_fine)
    });
    Val::new(ratio, is_known)
}

/// The rate nearest to `wanted` that lies between zero and `fastest`.
pub(super) fn no_faster(e: &mut Emitter<impl Sized>, wanted: Val, fastest: Val) -> Val {
    let zero = e.b.float(0.0);
    let [low, high] = [e.b.min(zero, fastest.value), e.b.max(zero, fastest.value)].map(Val::number);
    number::clamp(e, wanted, low, high)
}

/// A copy whose arrays can be changed. They are good until this code runs again.
pub(super) fn editable(cx: &mut Lowering<'_>, action: EventId, record: &Record) -> Record {
    let declared = &cx.program.schema[action];
    if !declared.has_tail {
        return record.clone();
    }
    let buffer = store::work_area(cx, "rewritten", action);
    Record {
        leaves: record.leaves.clone(),
        tail: store::copy_tail(cx, action, buffer, record.tail),
    }
}

fn is_within(e: &mut Emitter<impl Sized>, limits: &[Limit], val: Val) -> Value {
    limits.iter().fold(Value::TRUE, |all, &Limit { fires, ends: [low, high], .. }| {
        let is_between = e.is_between(low.value, val.value, high.value);
        let is_inside = e.b.all([is_between, low.flag, high.flag]);
        let is_fine = e.b.or(fires.no, is_inside);
        e.b.and(all, is_fine)
    })
}

/// Whether an effect on `path` fires at the spot; `None` if it is about another field.
fn fires_at(
    cx: &mut Lowering<'_>,
    fires: Truth,
    path: &[PathStep],
    spot: &Spot<'_>,
) -> Option<Truth> {
    path.iter().zip(spot.path).try_fold(fires, |fires, pair| match pair {
        (PathStep::Member(wanted), Position::Member(actual)) => (wanted == actual).then_some(fires),
        (PathStep::Element(wanted), &Position::Element(actual)) => {
            let Expr::Const(wai_program::Constant::Int(wanted)) = cx.exprs[*wanted] else {
                return Some(cx.both(fires, Truth::new(Value::FALSE, Value::FALSE)));
            };
            let is_it = cx.b.with(Binary::Equal, actual, wanted);
            let is_it = cx.certain(is_it);
            Some(cx.both(fires, is_it))
        }
        _ => None,
    })
}
