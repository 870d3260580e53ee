//! Whether a fallback can go out whenever a command has.

use rustc_hash::FxHashMap;
use wai_program::{
    Arithmetic, Check, CheckId, Class, Constant, Data, Effect, Expr, ExprId, Formula, IdSet, Item,
    PathStep, Program, Severity, Steps, Ty, Watch,
};
use wai_schema::{Domain, EventId, Kind, Scalar, Shape, Slot, Value};

use super::copy::Copier;
use super::{Linker, Source};
use crate::check::Fallback;
use crate::fold;

/// With `last_known`, an action goes out and stands only while its fallback can be worked out.
/// So there always is a last known one, and it is never older than the command.
pub(super) fn require_usable(
    linker: &mut Linker<'_>,
    source: &Source<'_>,
    action: EventId,
    fallback: &Fallback,
    copier: &mut Copier,
) {
    let Some(is_usable) = fallback.is_usable else { return };
    let formula = Formula::Expr(copier.expr(is_usable));
    let gates = IdSet::from_iter([action]);
    let watches = fallback.watches.iter();
    let watches =
        watches.filter_map(|it| Some(Watch { expr: copier.copied(it.expr)?, ..it.clone() }));
    let item = Item {
        name: format!("{}.fallback", source.name()),
        doc: "A command goes out only while the fallback that would stop it is known.".into(),
        location: source.location(),
        steps: Steps { events: gates.clone(), is_explicit: true, ..Steps::default() },
        watches: watches.collect(),
        ..Item::default()
    };
    let Program { checks, behaviours, .. } = &mut linker.program;
    behaviours[action.0 as usize].last_known = Some(CheckId(checks.len() as u32));
    let (severity, class) = (Severity::Hard, Class::Sat);
    checks.push(Check {
        item,
        severity,
        class,
        gates,
        is_precondition: true,
        formula,
        implied: None,
    });
}

/// The first field of the action's fallback that may fail to go out after a release, and why.
pub(super) fn weak_spot(program: &Program, action: EventId) -> Option<(String, &'static str)> {
    let behaviour = program.behaviour(action);
    let fallback = behaviour.fallback.as_ref().filter(|_| behaviour.last_known.is_none())?;
    let mut reach = Reach { program, action, memo: FxHashMap::default() };
    reach.in_fields(fallback, &program.schema[action].fields)
}

/// What an expression may come to.
#[derive(Clone, Copy)]
struct Values {
    is_always_known: bool,
    /// The ends of its known values, if it is a number.
    low: f64,
    high: f64,
}

impl Values {
    const ANY: Values =
        Values { is_always_known: false, low: f64::NEG_INFINITY, high: f64::INFINITY };
    const KNOWN: Values = Values { is_always_known: true, ..Values::ANY };

    fn of(scalar: &Scalar) -> Values {
        let (low, high) = match (scalar.domain, scalar.int_range()) {
            (Some(Domain::Float(low, high)), _) => (low, high),
            (_, (low, high)) if matches!(scalar.kind, Kind::Int { .. }) => {
                (low as f64, high as f64)
            }
            _ => return Values::ANY,
        };
        Values { low, high, ..Values::ANY }
    }

    /// Those that the gate releases in a field of this type.
    fn released(scalar: &Scalar) -> Values {
        let (all, most) = match scalar.kind {
            Kind::F32 => (Values::of(scalar), f32::MAX.into()),
            Kind::F64 => (Values::of(scalar), f64::MAX),
            _ => (Values::of(scalar), f64::INFINITY),
        };
        match scalar.may_be_nonfinite {
            true => all,
            false => {
                Values { is_always_known: true, low: all.low.max(-most), high: all.high.min(most) }
            }
        }
    }

    fn known_if(self, condition: bool) -> Values {
        Values { is_always_known: self.is_always_known && condition, ..self }
    }

    fn or(self, other: Values) -> Values {
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        Values { low, high, ..self.known_if(other.is_always_known) }
    }

    fn map(self, rising: impl Fn(f64) -> f64) -> Values {
        Values { low: rising(self.low), high: rising(self.high), ..self }
    }

    fn negated(self) -> Values {
        Values { low: -self.high, high: -self.low, ..self }
    }

    fn is_finite(self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }

    fn combine(self, op: Arithmetic, other: Values) -> Values {
        let apply: fn(f64, f64) -> f64 = match op {
            Arithmetic::Min => f64::min,
            Arithmetic::Max => f64::max,
            _ if !self.is_finite() || !other.is_finite() => return Values::ANY,
            Arithmetic::Add => |a, b| a + b,
            Arithmetic::Subtract => |a, b| a - b,
            Arithmetic::Multiply => |a, b| a * b,
            Arithmetic::Divide if other.low > 0.0 || other.high < 0.0 => |a, b| a / b,
            Arithmetic::Divide | Arithmetic::Remainder => return Values::ANY,
        };
        let corners = [self.low, self.high].map(|a| [other.low, other.high].map(|b| apply(a, b)));
        let end = |pick: fn(f64, f64) -> f64| corners.into_iter().flatten().fold(f64::NAN, pick);
        Values { low: end(f64::min), high: end(f64::max), ..self.known_if(other.is_always_known) }
    }
}

struct Reach<'p> {
    program: &'p Program,
    action: EventId,
    memo: FxHashMap<ExprId, Values>,
}

impl<'p> Reach<'p> {
    fn in_fields(&mut self, data: &Data, slots: &[Slot]) -> Option<(String, &'static str)> {
        let Data::Record(parts) = data else { return None };
        parts.iter().zip(slots).find_map(|(part, slot)| {
            let (inner, why) = self.in_slot(part, slot)?;
            Some((format!("{}.{inner}", slot.name).trim_end_matches('.').to_owned(), why))
        })
    }

    fn in_slot(&mut self, data: &Data, slot: &Slot) -> Option<(String, &'static str)> {
        let why = match (data, &slot.shape) {
            (_, Shape::Record(fields)) => return self.in_fields(data, fields),
            (Data::List(parts), Shape::Array(array)) => {
                return parts.iter().find_map(|part| self.in_slot(part, &array.element));
            }
            (Data::Array { len, element, .. }, Shape::Array(array)) => {
                let len = self.values(*len);
                let is_other = |fixed| (len.low, len.high) != (f64::from(fixed), f64::from(fixed));
                if len.is_always_known && !array.fixed_len.is_some_and(is_other) {
                    return self.in_slot(element, &array.element);
                }
                "unknown"
            }
            (&Data::Scalar(expr), Shape::Scalar(scalar)) => self.fault(expr, scalar)?,
            _ => return None,
        };
        Some((String::new(), why))
    }

    fn fault(&mut self, expr: ExprId, scalar: &Scalar) -> Option<&'static str> {
        let (mut values, released) = (self.values(expr), Values::released(scalar));
        if scalar.kind == Kind::F32 {
            values = values.map(|end| (end as f32).into());
        }
        let is_inside = released.low <= values.low && values.high <= released.high;
        match &self.program.exprs[expr] {
            // The checker has seen to those.
            Expr::Const(_) => None,
            Expr::Field(event, _)
                if *event == self.action && scalar.may_be_nonfinite && is_inside =>
            {
                None
            }
            _ if !values.is_always_known => Some("unknown"),
            _ if is_inside => None,
            _ if values.is_finite() => Some("outside its domain"),
            _ => Some("infinite"),
        }
    }

    /// What lies at the end of a path, and whether every index on the way is in range.
    fn shape_at(&self, event: EventId, path: &[PathStep]) -> Option<(&'p Shape, bool)> {
        let (mut fields, mut is_there) = (&self.program.schema[event].fields[..], true);
        let mut shape: Option<&'p Shape> = None;
        for step in path {
            let slot = match (*step, shape) {
                (PathStep::Member(at), _) => fields.get(at as usize)?,
                (PathStep::Element(index), Some(Shape::Array(array))) => {
                    is_there &= match self.program.exprs[index] {
                        Expr::Const(Constant::Int(at)) => {
                            (0..array.fixed_len.unwrap_or(0).into()).contains(&at)
                        }
                        // Only the copy of a whole array has a bare index here.
                        ref other => matches!(other, Expr::Index(_)),
                    };
                    &array.element
                }
                _ => return None,
            };
            shape = Some(&slot.shape);
            if let Shape::Record(inner) = &slot.shape {
                fields = inner;
            }
        }
        Some((shape?, is_there))
    }

    fn values(&mut self, id: ExprId) -> Values {
        if let Some(&values) = self.memo.get(&id) {
            return values;
        }
        let values = self.work_out(id);
        *self.memo.entry(id).or_insert(values)
    }

    fn work_out(&mut self, id: ExprId) -> Values {
        /// Below this a float holds every integer, and none overflows.
        const EXACT: f64 = (1u64 << 53) as f64;
        let program = self.program;
        let exactly = |value| Values { low: value, high: value, ..Values::KNOWN };
        let is_int = program.exprs.ty(id) == Ty::Int;
        let checked = |values: Values| match is_int {
            true => values.known_if(values.low > -EXACT && values.high < EXACT).map(f64::trunc),
            false => values,
        };
        match &program.exprs[id] {
            Expr::Const(Constant::Unknown) => Values::ANY,
            Expr::Const(number @ (Constant::Int(_) | Constant::Float(_))) => {
                exactly(fold::to_f64(*number))
            }
            Expr::Const(_) | Expr::Known(_) => Values::KNOWN,
            Expr::Age(event) if !program.schema[*event].is_emitted => {
                Values { low: 0.0, ..Values::KNOWN }
            }
            // A fallback is needed only after a release, and the action's fields are then that.
            Expr::Field(event, path) | Expr::Len(event, path) => {
                match self.shape_at(*event, path) {
                    Some((Shape::Scalar(scalar), true)) if *event == self.action => {
                        Values::released(scalar)
                    }
                    Some((Shape::Scalar(scalar), _)) => Values::of(scalar),
                    Some((Shape::Array(array), is_there)) => (array.fixed_len)
                        .map_or(Values::KNOWN, |len| exactly(len.into()))
                        .known_if(is_there && *event == self.action),
                    _ => Values::ANY,
                }
            }
            &Expr::Var(var) => {
                let mut effects = program.rules.iter().flat_map(|rule| &rule.effects);
                let is_written =
                    effects.any(|it| matches!(it.1, Effect::SetVar(it, _) if it == var));
                let is_always_known = !is_written && program[var].initial != Value::Unknown;
                Values { is_always_known, ..Values::of(&program[var].scalar) }
            }
            &Expr::OrElse(value, default) => {
                let (value, default) = (self.values(value), self.values(default));
                let is_always_known = value.is_always_known || default.is_always_known;
                Values { is_always_known, ..value.or(default) }
            }
            &Expr::If(condition, a, b) => {
                self.values(a).or(self.values(b)).known_if(self.values(condition).is_always_known)
            }
            &Expr::Arithmetic(op, a, b) => checked(self.values(a).combine(op, self.values(b))),
            &Expr::Clamp(value, low, high) => {
                let (low, high) = (self.values(low), self.values(high));
                let above = self.values(value).combine(Arithmetic::Max, low);
                above.combine(Arithmetic::Min, high).known_if(low.high <= high.low)
            }
            &Expr::Negate(value) => checked(self.values(value).negated()),
            &Expr::Abs(value) => {
                let value = self.values(value);
                checked(Values { low: 0.0, ..value.or(value.negated()) })
            }
            &Expr::ToFloat(value) => self.values(value),
            &Expr::RoundToF32(value) => self.values(value).map(|end| (end as f32).into()),
            logic @ (Expr::Not(_)
            | Expr::And(_)
            | Expr::Or(_)
            | Expr::Implies(..)
            | Expr::Compare(..)) => {
                let mut are_known = true;
                logic.for_each_operand(|operand| are_known &= self.values(operand).is_always_known);
                Values::KNOWN.known_if(are_known)
            }
            _ => Values::ANY,
        }
    }
}
