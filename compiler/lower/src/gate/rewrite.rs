//! `set`, `scale` and `limit` on an action.

use wai_ir::{Binary, Contest, Ty, Value};
use wai_program::{Arithmetic, Effect, Expr, PathStep, RuleId};
use wai_schema::EventId;

use crate::Lowering;
use crate::expr::{Truth, Val};
use crate::probe::Rival;
use crate::record::{Position, Record, Spot};
use crate::step::{Firing, Writer};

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

impl<'p> Lowering<'p> {
    pub(super) fn rewrites(&mut self, firings: &[Firing<'p>]) -> Rewrites<'p> {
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
        rewrites.ratio = (!factors.is_empty()).then(|| self.ratio(&factors));
        rewrites
    }

    fn ratio(&mut self, factors: &[(Truth, Val)]) -> Val {
        let (zero, one) = (self.b.float(0.0), self.b.float(1.0));
        let ratio = factors.iter().fold(one, |ratio, (fires, factor)| {
            let factor = self.b.select(fires.yes, factor.value, one);
            self.b.min(ratio, factor)
        });
        let is_known = factors.iter().fold(Value::TRUE, |all, (fires, factor)| {
            let is_harmless = self.is_between(zero, ratio, factor.value);
            let is_harmless = self.b.and(is_harmless, factor.flag);
            let is_fine = self.b.or(fires.no, is_harmless);
            self.b.and(all, is_fine)
        });
        Val::new(ratio, is_known)
    }

    /// A copy whose arrays can be changed. They are good until this code runs again.
    pub(super) fn editable(&mut self, action: EventId, record: &Record) -> Record {
        let declared = &self.program.schema[action];
        if !declared.has_tail {
            return record.clone();
        }
        let buffer = self.work_area("rewritten", action);
        Record { leaves: record.leaves.clone(), tail: self.copy_tail(action, buffer, record.tail) }
    }

    /// The rewritten record, and whether every field that was rewritten is known.
    pub(super) fn rewrite(
        &mut self,
        action: EventId,
        rewrites: &Rewrites<'_>,
        proposal: &Record,
    ) -> (Record, Value) {
        let mut records = [self.editable(action, proposal)];
        let each = self.walk(action, &mut records, &mut |this, spot| {
            this.rewrite_scalar(action, rewrites, spot)
        });
        let [record] = records;
        (record, self.b.all(each))
    }

    fn rewrite_scalar(
        &mut self,
        action: EventId,
        rewrites: &Rewrites<'_>,
        spot: &mut Spot<'_>,
    ) -> Value {
        let (scalar, proposed) = (spot.scalar, spot.vals[0]);
        let mut val = self.confine(scalar, proposed);
        let writers = rewrites.sets.iter().filter_map(|&(path, writer)| {
            Some(Writer {
                fires: self.fires_at(writer.fires, path, spot)?,
                val: self.narrow(scalar, writer.val),
                ..writer
            })
        });
        let writers: Vec<_> = writers.collect();
        let is_not_set = self.b.all(writers.iter().map(|writer| writer.fires.no));
        let contest = Contest::Field(action, self.name_of(action, spot));
        self.probe_rivals(None, contest, writers.iter().map(Writer::rival).collect());
        val = self.race(writers, val);
        val = self.confine(scalar, val);

        let mut is_untouched = is_not_set;
        if let Some(ratio) = rewrites.ratio.filter(|_| scalar.is_rate()) {
            let [zero, one] = [0.0, 1.0].map(|constant| Val::number(self.b.float(constant)));
            let (scaled, is_zero) =
                (self.arithmetic(Arithmetic::Multiply, val, ratio), self.are_equal(val, zero));
            let (scaled, is_whole) = (self.narrow(scalar, scaled), self.are_equal(ratio, one));
            (val, is_untouched) =
                (self.choose(is_zero, val, scaled), self.b.and(is_untouched, is_whole));
        }
        let limits = self.limits_at(rewrites, spot);
        let rivals =
            limits.iter().map(|it| Rival { rule: it.rule, fires: it.fires.yes, ends: it.ends });
        self.probe_rivals(
            None,
            Contest::Limit(action, self.name_of(action, spot)),
            rivals.collect(),
        );
        for Limit { fires, ends, .. } in &limits {
            let clamped = self.clamp(val, ends[0], ends[1]);
            let is_inside = self.is_between(ends[0].value, val.value, ends[1].value);
            let moves = self.b.and_not(fires.yes, is_inside);
            (val, is_untouched) =
                (self.choose(moves, clamped, val), self.b.and(is_untouched, fires.no));
        }
        // Clamping in turn ends inside every range exactly if they overlap.
        let is_within = self.is_within(&limits, val);
        val = self.only_if(val, is_within);
        if is_untouched == Value::TRUE {
            return Value::TRUE;
        }

        if scalar.may_be_nonfinite && self.b.ty(val.value) == Ty::Float {
            let is_number = self.is_known(proposed);
            let stays_nan = self.b.and_not(is_not_set, is_number);
            is_untouched = self.b.or(is_untouched, stays_nan);
        }
        spot.replacement = Some(self.choose(is_untouched, proposed, val));
        let is_known = self.is_known(val);
        self.b.or(is_untouched, is_known)
    }

    /// Whether the value lies in every range that may apply at the spot.
    pub(super) fn is_within_limits(
        &mut self,
        rewrites: &Rewrites<'_>,
        spot: &Spot<'_>,
        val: Val,
    ) -> Value {
        let limits = self.limits_at(rewrites, spot);
        self.is_within(&limits, val)
    }

    /// For each float outside an array, its ranges, each with whether it certainly does not apply.
    pub(super) fn float_limits(
        &mut self,
        action: EventId,
        rewrites: &Rewrites<'_>,
        record: &Record,
    ) -> Vec<Vec<(Value, [Value; 2])>> {
        let mut ranges = Vec::new();
        self.walk(action, &mut [record.clone()], &mut |this, spot| {
            if spot.scalar.kind.is_float()
                && spot.path.iter().all(|step| matches!(step, Position::Member(_)))
            {
                let limits = this.limits_at(rewrites, spot).into_iter();
                ranges.push(
                    limits.map(|limit| (limit.fires.no, limit.ends.map(|end| end.value))).collect(),
                );
            }
            Value::TRUE
        });
        ranges
    }

    fn is_within(&mut self, limits: &[Limit], val: Val) -> Value {
        limits.iter().fold(Value::TRUE, |all, &Limit { fires, ends: [low, high], .. }| {
            let is_between = self.is_between(low.value, val.value, high.value);
            let is_inside = self.b.all([is_between, low.flag, high.flag]);
            let is_fine = self.b.or(fires.no, is_inside);
            self.b.and(all, is_fine)
        })
    }

    fn limits_at(&mut self, rewrites: &Rewrites<'_>, spot: &Spot<'_>) -> Vec<Limit> {
        let limits = rewrites.limits.iter().filter_map(|&(path, Limit { rule, fires, ends })| {
            Some(Limit {
                rule,
                fires: self.fires_at(fires, path, spot)?,
                ends: ends.map(|end| self.narrow(spot.scalar, end)),
            })
        });
        limits.collect()
    }

    /// Whether an effect on `path` fires at the spot; `None` if it is about another field.
    fn fires_at(&mut self, fires: Truth, path: &[PathStep], spot: &Spot<'_>) -> Option<Truth> {
        path.iter().zip(spot.path).try_fold(fires, |fires, pair| match pair {
            (PathStep::Member(wanted), Position::Member(actual)) => {
                (wanted == actual).then_some(fires)
            }
            (PathStep::Element(wanted), &Position::Element(actual)) => {
                let Expr::Const(wai_program::Constant::Int(wanted)) = self.exprs[*wanted] else {
                    return Some(self.both(fires, Truth::new(Value::FALSE, Value::FALSE)));
                };
                let is_it = self.b.with(Binary::Equal, actual, wanted);
                let is_it = self.certain(is_it);
                Some(self.both(fires, is_it))
            }
            _ => None,
        })
    }
}
