//! The built-in functions.

use crate::check::reduce;
use crate::check::temporal;
use crate::check::{as_of, draw, explain, generate, iterate, unpack};
use wai_program::{Arithmetic, Expr, Math, Reduction, Ty};
use wai_syntax::ast::ExprId;
use wai_syntax::{Code, Dimension, Unit};

use super::draw::Law;
use super::model::Site;
use super::number::NO_UNIT;
use super::{Checker, Failed, Res};
use crate::value::{Num, Val};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Builtin {
    Abs,
    Clamp,
    Int,
    Float,
    Math(Math),
    Reduce(Reduction),
    Known,
    Len,
    Age,
    Dt,
    Previous,
    AsOf,
    Concat,
    Explain,
    Iterate,
    Single,
    Unpack,
    Held,
    Rises,
    Falls,
    Draw(Law),
}

/// Each with its number of arguments; `min` and `max` also take more.
const BUILTINS: &[(&str, Builtin, usize)] = &[
    ("abs", Builtin::Abs, 1),
    ("clamp", Builtin::Clamp, 3),
    ("int", Builtin::Int, 1),
    ("float", Builtin::Float, 1),
    ("sqrt", Builtin::Math(Math::Sqrt), 1),
    ("floor", Builtin::Math(Math::Floor), 1),
    ("sin", Builtin::Math(Math::Sin), 1),
    ("cos", Builtin::Math(Math::Cos), 1),
    ("tan", Builtin::Math(Math::Tan), 1),
    ("asin", Builtin::Math(Math::Asin), 1),
    ("acos", Builtin::Math(Math::Acos), 1),
    ("atan", Builtin::Math(Math::Atan), 1),
    ("exp", Builtin::Math(Math::Exp), 1),
    ("ln", Builtin::Math(Math::Ln), 1),
    ("hypot", Builtin::Math(Math::Hypot), 2),
    ("atan2", Builtin::Math(Math::Atan2), 2),
    ("min", Builtin::Reduce(Reduction::Min), 1),
    ("max", Builtin::Reduce(Reduction::Max), 1),
    ("sum", Builtin::Reduce(Reduction::Sum), 1),
    ("avg", Builtin::Reduce(Reduction::Average), 1),
    ("count", Builtin::Reduce(Reduction::Count), 1),
    ("all", Builtin::Reduce(Reduction::All), 1),
    ("any", Builtin::Reduce(Reduction::Any), 1),
    ("index_of", Builtin::Reduce(Reduction::IndexOf), 2),
    ("known", Builtin::Known, 1),
    ("len", Builtin::Len, 1),
    ("age", Builtin::Age, 1),
    ("dt", Builtin::Dt, 1),
    ("previous", Builtin::Previous, 1),
    ("as_of", Builtin::AsOf, 2),
    ("concat", Builtin::Concat, 2),
    ("explain", Builtin::Explain, 3),
    ("f32", Builtin::Single, 1),
    ("iterate", Builtin::Iterate, 3),
    ("unpack", Builtin::Unpack, 4),
    ("held", Builtin::Held, 2),
    ("rises", Builtin::Rises, 1),
    ("falls", Builtin::Falls, 1),
    ("choose", Builtin::Draw(Law::Choice { is_fair: false }), 1),
    ("choose_fairly", Builtin::Draw(Law::Choice { is_fair: true }), 1),
    ("normal", Builtin::Draw(Law::Normal), 2),
    ("uniform", Builtin::Draw(Law::Uniform), 2),
    ("bernoulli", Builtin::Draw(Law::Bernoulli), 1),
    ("binomial", Builtin::Draw(Law::Binomial), 2),
    ("categorical", Builtin::Draw(Law::Categorical), 1),
];

pub(super) fn names<'a>() -> impl Iterator<Item = &'a str> {
    BUILTINS.iter().map(|entry| entry.0)
}

pub(crate) fn is_builtin(name: &str) -> bool {
    named(name).is_some()
}

pub(super) fn named(name: &str) -> Option<Builtin> {
    BUILTINS.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

impl Checker<'_> {
    pub(super) fn builtin(
        &mut self,
        builtin: Builtin,
        name: &str,
        arguments: &[ExprId],
        site: Option<Site>,
    ) -> Res<Val> {
        match (builtin, arguments.len()) {
            (Builtin::Reduce(Reduction::Min), 2..) => {
                return self.extreme(Arithmetic::Min, arguments);
            }
            (Builtin::Reduce(Reduction::Max), 2..) => {
                return self.extreme(Arithmetic::Max, arguments);
            }
            (Builtin::Concat, 2..) => return generate::concat(self, arguments),
            (Builtin::Iterate, 3..) => return iterate::iterate(self, arguments),
            _ => {}
        }
        let wanted = BUILTINS.iter().find(|entry| entry.1 == builtin).map_or(1, |entry| entry.2);
        self.require_count(name, wanted, arguments.len())?;
        let first = arguments[0];
        let value = match builtin {
            Builtin::Abs | Builtin::Clamp | Builtin::Int | Builtin::Float | Builtin::Math(_) => {
                let numbers = self.each(arguments.iter().copied(), Self::number)?;
                return self.numeric(builtin, numbers).map(Val::Num);
            }
            Builtin::Draw(law) => return draw::draw(self, law, arguments, site),
            Builtin::Known => return self.with(first, Self::known),
            Builtin::Reduce(op) => reduce::whole_array(self, op, arguments)?,
            Builtin::Len => self.with(first, |checker, array| checker.len(&array))?,
            Builtin::Age | Builtin::Dt => {
                let event = self.with(first, Self::as_event)?.event;
                self.seconds(if builtin == Builtin::Age {
                    Expr::Age(event)
                } else {
                    Expr::Dt(event)
                })?
            }
            Builtin::AsOf => as_of::as_of(self, first, arguments[1])?,
            Builtin::Explain => explain::explain(self, arguments)?,
            Builtin::Single => return unpack::single(self, first),
            Builtin::Unpack => unpack::unpack(self, arguments)?,
            // These had enough arguments above, or have been refused.
            Builtin::Concat | Builtin::Iterate => return Err(Failed),
            Builtin::Previous => self.with(first, temporal::previous)?,
            Builtin::Held => Val::Bool(temporal::held(self, first, arguments[1])?),
            Builtin::Rises | Builtin::Falls => {
                Val::Bool(temporal::edge(self, first, builtin == Builtin::Rises)?)
            }
        };
        self.watch(self.here, &value);
        Ok(value)
    }

    fn known(&mut self, value: Val) -> Res<Val> {
        let value = if value.is_array() { self.len(&value)? } else { value };
        match value.id() {
            Some(id) => self.add(Expr::Known(id), Ty::Bool).map(Val::Bool),
            None if value == Val::Unknown => Ok(Val::Bool(self.truth_literal(false))),
            None => {
                let record = self.label(self.here);
                let help = match value.field_names().unwrap_or_default().first() {
                    Some(field) => format!(
                        "ask about a field, as in `known({record}.{field})`, which is false before its event has come and while that is stale"
                    ),
                    None => format!(
                        "write `once {record}` for whether it has come, or `age({record}) < 1 s` for whether it is fresh"
                    ),
                };
                let message = "`known` takes a single value or an array, not a record";
                self.fail_with_help(Code::TypeMismatch, message, help)
            }
        }
    }

    fn extreme(&mut self, op: Arithmetic, arguments: &[ExprId]) -> Res<Val> {
        let mut numbers = self.each(arguments.iter().copied(), Self::number)?;
        self.unify(&mut numbers)?;
        let extreme = numbers[1..].iter().try_fold(numbers[0].clone(), |best, next| {
            self.chosen(Expr::Arithmetic(op, best.id, next.id), &[best, next.clone()])
        });
        extreme.map(Val::Num)
    }

    fn numeric(&mut self, builtin: Builtin, mut numbers: Vec<Num>) -> Res<Num> {
        self.unify(&mut numbers)?;
        let first = numbers[0].clone();
        match builtin {
            Builtin::Math(Math::Floor) | Builtin::Int if first.is_int => {
                Ok(Num { truncated: None, ..first })
            }
            Builtin::Math(op) => self.math(op, numbers),
            Builtin::Int => self.computed(Expr::ToInt(first.id), true, first.unit),
            Builtin::Float => Ok(Num { is_whole: false, ..self.float(first)? }),
            Builtin::Clamp => {
                self.chosen(Expr::Clamp(first.id, numbers[1].id, numbers[2].id), &numbers)
            }
            _ => self.chosen(Expr::Abs(first.id), &numbers),
        }
    }

    pub(super) fn math(&mut self, op: Math, numbers: Vec<Num>) -> Res<Num> {
        let (own, angle) = (numbers[0].unit.clone(), Unit::si(Dimension::ANGLE));
        let (takes, gives) = match op {
            // `floor` rounds in the unit that its operand has.
            Math::Floor | Math::Hypot => (own.clone(), own),
            Math::Atan2 => (own, angle),
            Math::Sin | Math::Cos | Math::Tan => (angle, NO_UNIT),
            Math::Asin | Math::Acos | Math::Atan => (NO_UNIT, angle),
            Math::Exp | Math::Ln | Math::Power => (NO_UNIT, NO_UNIT),
            Math::Sqrt => match own.dimension.raised(0.5) {
                Some(root) => (Unit::si(own.dimension), Unit::si(root)),
                None => {
                    return self.fail(Code::UnitMismatch, format!("`{own}` has no square root"));
                }
            },
        };
        let operands = self.map(&numbers, |checker, number| {
            let number = checker.in_unit(number.clone(), &takes)?;
            Ok(checker.float(number)?.id)
        })?;
        let result = self.computed(Expr::Math(op, operands.into()), false, gives)?;
        Ok(Num { is_whole: op == Math::Floor, ..result })
    }
}
