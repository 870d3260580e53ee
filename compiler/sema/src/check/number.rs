//! Numbers: literals, units, and arithmetic.

use std::sync::Arc;

use wai_program::{Arithmetic, Comparison, Constant, Expr, ExprId, Ty, UnitScale};
use wai_syntax::ast::{self, Binary, ExprKind};
use wai_syntax::{Code, Dimension, Problem, Span, Unit};

use super::{Checker, Failed, Res, duration, slips};
use crate::exact::{Exact, MAX_DIGITS, conversion};
use crate::fold;
use crate::value::{Literal, Num, Origin, Sources, Val};

pub(super) const NO_UNIT: Unit = Unit::si(Dimension::NONE);

pub(super) fn is_plain(unit: &Unit) -> bool {
    unit.dimension == Dimension::NONE && unit.is_si()
}

impl Checker<'_> {
    pub(super) fn number_literal(
        &mut self,
        digits: Span,
        unit: Option<Span>,
        is_negated: bool,
    ) -> Res<Val> {
        let text = self.text(digits);
        let Some(exact) = Exact::parse(text) else {
            let message =
                format!("a number has at most {MAX_DIGITS} digits, and no larger exponent");
            return self.fail(Code::Limit, message);
        };
        // A query may spell its units of time in capitals.
        let parse = |text: &str| Unit::parse(text).or_else(|| Unit::parse(&text.to_lowercase()));
        let written = unit.and_then(|unit| parse(self.text(unit))).unwrap_or(NO_UNIT);
        let exact = if is_negated { exact.negated() } else { exact }.of(&written);
        let is_whole = text.starts_with("0x") || !text.contains(['.', 'e', 'E']);
        let int = (is_whole && unit.is_none()).then(|| exact.to_i64()).flatten();
        let value = exact.to_f64().copysign(if is_negated { -1.0 } else { 1.0 });
        if !value.is_finite() {
            return self.fail_with_help(
                Code::BadValue,
                "no float is this large",
                "infinity is `inf`",
            );
        }
        let origin = self.origin(self.here);
        Ok(Val::Num(Num {
            id: int.map_or_else(|| self.float_literal(value), |int| self.int_literal(int)),
            is_int: int.is_some(),
            unit: Unit::si(written.dimension),
            fits_any_unit: unit.is_none() && value == 0.0,
            is_whole: is_whole && unit.is_some(),
            truncated: None,
            sources: Sources::CONSTANT,
            literal: Some(Arc::new(Literal { exact, unit: written, origin })),
        }))
    }

    pub(super) fn number(&mut self, id: ast::ExprId) -> Res<Num> {
        self.with(id, Self::as_number)
    }

    pub(super) fn as_number(&mut self, value: Val) -> Res<Num> {
        match duration::as_time(self, value)? {
            Val::Num(number) => Ok(number),
            Val::Unknown => Ok(Num {
                fits_any_unit: true,
                sources: Sources::CONSTANT,
                ..Num::new(self.literal(Constant::Unknown, Ty::Int), true, NO_UNIT)
            }),
            other => self.mismatch("a number", &other),
        }
    }

    /// An integer with no unit, as an index is.
    pub(super) fn as_int(&mut self, value: Val) -> Res<ExprId> {
        let number = self.as_number(value)?;
        let number = self.in_unit(number, &NO_UNIT)?;
        Ok(self.integer(number)?.id)
    }

    /// The result of an operation that makes a new number.
    pub(super) fn computed(&mut self, expr: Expr, is_int: bool, unit: Unit) -> Res<Num> {
        let id = self.add(expr, if is_int { Ty::Int } else { Ty::Float })?;
        let sources = if self.constant(id).is_some() { Sources::CONSTANT } else { Sources::OTHER };
        Ok(Num { sources, ..Num::new(id, is_int, unit) })
    }

    pub(super) fn float(&mut self, number: Num) -> Res<Num> {
        if !number.is_int {
            return Ok(number);
        }
        if let Some(dividend) = number.truncated {
            self.refuse_lost_remainder(dividend)?;
        }
        let id = self.add(Expr::ToFloat(number.id), Ty::Float)?;
        Ok(Num { id, is_int: false, truncated: None, ..number })
    }

    fn refuse_lost_remainder(&mut self, dividend: Origin) -> Res<()> {
        let message = "a division of whole numbers drops its remainder here, on its way into a \
                       float: `1/2` is 0";
        let help =
            "write `1.0/2` or `float(a) / b` to keep the fraction, or `int(a / b)` to drop it";
        let mut problem = self.problem(Code::LostRemainder, message).help(help);
        if let Some(span) = self.own_span(dividend).filter(|_| self.frame.anchor.is_none()) {
            let text = self.text(span);
            let is_digits = text.bytes().all(|byte| byte.is_ascii_digit());
            let float = if is_digits { format!("{text}.0") } else { format!("float({text})") };
            problem = Problem { span, ..problem }.replace(span, float);
        }
        self.refuse_mistake(problem)
    }

    fn may_leave_remainder(&self, [dividend, divisor]: &[Num; 2]) -> bool {
        match (self.constant(dividend.id), self.constant(divisor.id)) {
            _ if !dividend.is_int => false,
            (_, Some(Constant::Int(1 | -1))) => false,
            (Some(Constant::Int(a)), Some(Constant::Int(b))) => a.checked_rem(b).unwrap_or(0) != 0,
            _ => true,
        }
    }

    /// The number as an integer of its unit, which it must be already in all but type.
    pub(super) fn integer(&mut self, number: Num) -> Res<Num> {
        let id = match self.constant(number.id) {
            _ if number.is_int => return Ok(number),
            Some(Constant::Unknown) => Some(self.literal(Constant::Unknown, Ty::Int)),
            Some(_) => self.whole_constant(&number).map(|value| self.int_literal(value)),
            None if number.is_whole => Some(self.add(Expr::ToInt(number.id), Ty::Int)?),
            None => None,
        };
        let Some(id) = id else {
            let help = "`int(x)` drops the fraction, and `floor(x)` rounds down";
            return self.fail_with_help(
                Code::TypeMismatch,
                "expected an integer, found a float",
                help,
            );
        };
        Ok(Num { id, is_int: true, ..number })
    }

    fn whole_constant(&self, number: &Num) -> Option<i64> {
        self.exact(number, &number.unit)?.over(&number.unit).to_i64()
    }

    /// The exact amount of a finite constant that is wanted in the unit `to`.
    pub(super) fn exact(&self, number: &Num, to: &Unit) -> Option<Exact> {
        match (&number.literal, self.constant(number.id)?) {
            (Some(literal), _) => Some(literal.exact.clone()),
            (_, Constant::Int(value)) => Some(Exact::whole(value).of(&number.unit)),
            (_, constant) => Exact::recover(fold::to_f64(constant), &number.unit, to),
        }
    }

    /// Checks that `number` has the dimension of `unit`.
    pub(super) fn require_dimension(&mut self, number: &Num, unit: &Unit) -> Res<()> {
        if number.fits_any_unit || number.unit.dimension == unit.dimension {
            return Ok(());
        }
        let found = number.written_unit();
        if is_plain(found) && number.literal.is_some() {
            return self.missing_unit(number, unit);
        }
        let name = |unit: &Unit| {
            if is_plain(unit) { "a number with no unit".into() } else { format!("`{unit}`") }
        };
        let message = format!("units do not match: expected {}, found {}", name(unit), name(found));
        let mut problem = self.problem(Code::UnitMismatch, message);
        let differ_by =
            |power| found.dimension.times(Dimension::ANGLE, power) == Some(unit.dimension);
        if differ_by(1) || differ_by(-1) {
            problem = problem.help("an angle has a dimension: multiply or divide by `1 rad`");
        }
        Err(self.report(problem))
    }

    fn missing_unit<T>(&mut self, number: &Num, unit: &Unit) -> Res<T> {
        let written = number.literal.as_ref().and_then(|literal| self.own_span(literal.origin));
        let message = format!("expected `{unit}`, found a number with no unit");
        let mut problem = self.problem(Code::MissingUnit, message);
        if let Some(span) = written.filter(|_| self.frame.anchor.is_none()) {
            problem.span = span;
            problem = (problem.help(format!("did you mean `{} {unit}`?", self.text(span))))
                .replace(span.after(), format!(" {unit}"));
        }
        Err(self.report(problem))
    }

    /// Beside a percentage, a bare 20 would be 2000 %, which nobody means.
    pub(super) fn refuse_bare_ratio(&mut self, number: &Num, unit: &Unit) -> Res<()> {
        let is_bare = number.literal.as_ref().is_some_and(|literal| is_plain(&literal.unit));
        if is_bare && !number.fits_any_unit && unit.dimension == Dimension::NONE && !unit.is_si() {
            return self.missing_unit(number, unit);
        }
        Ok(())
    }

    pub(super) fn in_si(&mut self, number: Num) -> Res<Num> {
        let unit = Unit::si(number.unit.dimension);
        self.in_unit(number, &unit)
    }

    pub(super) fn in_unit(&mut self, number: Num, to: &Unit) -> Res<Num> {
        self.require_dimension(&number, to)?;
        if number.fits_any_unit {
            return Ok(Num { unit: to.clone(), literal: None, ..number });
        }
        if number.unit.has_scale_of(to) {
            return Ok(Num { unit: to.clone(), ..number });
        }
        if number.is_from_constants() {
            let number = self.float(number)?;
            let id = self.convert_constants(&number, to)?;
            let is_whole = number.is_whole && self.constant(id).is_some();
            return Ok(Num { id, unit: to.clone(), is_whole, ..number });
        }
        let (up, down) = conversion(&number.unit, to);
        if number.is_int && down == 1.0 && up.fract() == 0.0 && up < 1e15 {
            let product =
                Expr::Arithmetic(Arithmetic::Multiply, number.id, self.int_literal(up as i64));
            return Ok(Num {
                truncated: number.truncated,
                ..self.computed(product, true, to.clone())?
            });
        }
        let id = self.float(number)?.id;
        Ok(Num::new(self.rescale(id, (up, down))?, false, to.clone()))
    }

    fn rescale(&mut self, mut id: ExprId, (up, down): (f64, f64)) -> Res<ExprId> {
        for (op, factor) in [(Arithmetic::Multiply, up), (Arithmetic::Divide, down)] {
            if factor != 1.0 {
                id = self.add(Expr::Arithmetic(op, id, self.float_literal(factor)), Ty::Float)?;
            }
        }
        Ok(id)
    }

    /// Converts a constant exactly, and so each constant of a choice among them.
    fn convert_constants(&mut self, number: &Num, to: &Unit) -> Res<ExprId> {
        let mut node = self.node(number.id);
        match node {
            Expr::Const(constant) => Ok(self.exact(number, to).map_or(number.id, |exact| {
                self.float_literal(exact.over(to).to_f64().copysign(fold::to_f64(constant)))
            })),
            Expr::If(..) | Expr::Pick { .. } | Expr::Negate(_) => {
                let mut outcome = Ok(());
                node.map_operands(|id| {
                    if outcome.is_err() || self.ty(id) != Ty::Float {
                        return id;
                    }
                    let part = Num { id, literal: None, ..number.clone() };
                    self.convert_constants(&part, to)
                        .map_err(|failed| outcome = Err(failed))
                        .unwrap_or(id)
                });
                outcome.and_then(|()| self.add(node, Ty::Float))
            }
            _ => self.rescale(number.id, conversion(&number.unit, to)),
        }
    }

    /// Gives numbers one unit and one type. Constants take the unit of the others; if those have
    /// several, all become SI.
    pub(super) fn unify(&mut self, numbers: &mut [Num]) -> Res<()> {
        let rank = |number: &&Num| {
            let is_bare = number.literal.is_some() && is_plain(&number.unit);
            (number.fits_any_unit, is_bare, number.is_from_constants())
        };
        let Some(leader) = numbers.iter().min_by_key(rank) else { return Ok(()) };
        let mut peers = numbers.iter().filter(|number| rank(number) == rank(&leader));
        let is_shared = peers.all(|peer| peer.unit.has_scale_of(&leader.unit));
        let unit = if is_shared { leader.unit.clone() } else { Unit::si(leader.unit.dimension) };
        let named = leader.written_unit().clone();
        for number in numbers.iter_mut() {
            self.require_dimension(number, &named)?;
            *number = self.in_unit(number.clone(), &unit)?;
        }
        if numbers.iter().all(|number| number.is_int) {
            return Ok(());
        }
        let stays_int = numbers.iter().any(|number| number.is_int && !number.is_from_constants())
            && numbers
                .iter()
                .all(|it| it.is_int || it.is_whole && self.whole_constant(it).is_some());
        for number in numbers {
            let is_whole = number.is_whole || number.is_int;
            let converted =
                if stays_int { self.integer(number.clone()) } else { self.float(number.clone()) };
            *number = Num { is_whole, ..converted? };
        }
        Ok(())
    }

    /// The result of an operation that gives one of these unified numbers, or its negative.
    pub(super) fn chosen(&mut self, expr: Expr, among: &[Num]) -> Res<Num> {
        let first = among.first().ok_or(Failed)?;
        Ok(Num {
            fits_any_unit: among.iter().all(|number| number.fits_any_unit),
            is_whole: among.iter().all(|number| self.stays_whole(number)),
            truncated: among.iter().find_map(|number| number.truncated),
            sources: among.iter().fold(Sources::default(), |all, number| all.with(number.sources)),
            ..Num::new(self.add(expr, first.ty())?, first.is_int, first.unit.clone())
        })
    }

    /// Whether it is a whole number of the unit that it now has.
    fn stays_whole(&self, number: &Num) -> bool {
        let has_fraction = |constant| fold::to_f64(constant).fract().abs() > 0.0;
        number.is_int || number.is_whole && !self.constant(number.id).is_some_and(has_fraction)
    }

    pub(super) fn compare_numbers(&mut self, op: Comparison, left: Num, right: Num) -> Res<ExprId> {
        self.refuse_bare_ratio(&left, &right.unit)?;
        self.refuse_bare_ratio(&right, &left.unit)?;
        slips::refuse_percentage_of_fraction(self, &left, &right)?;
        slips::refuse_percentage_of_fraction(self, &right, &left)?;
        // Comparing an integer with 2.0 needs no floats.
        let mut sides = [left, right].map(|side| Num { is_whole: true, ..side });
        self.unify(&mut sides)?;
        let sources = sides[0].sources.with(sides[1].sources);
        for side in sides.iter_mut().filter(|side| side.sources.constant) {
            let overflows = |constant| (fold::to_f64(constant) as f32).is_infinite();
            if sources.f32 && !sources.other && !self.constant(side.id).is_some_and(overflows) {
                side.id = self.add(Expr::RoundToF32(side.id), Ty::Float)?;
            }
        }
        let unit = &sides[0].unit;
        let (up, down) = if unit.is_si() { (1.0, 1.0) } else { conversion(unit, &NO_UNIT) };
        let scale = UnitScale { multiply: up.to_bits(), divide: down.to_bits() };
        self.add(Expr::Compare(op, sides[0].id, sides[1].id, Some(scale)), Ty::Bool)
    }

    pub(super) fn negate(&mut self, operand: ast::ExprId) -> Res<Val> {
        if let ExprKind::Number { digits, unit } = self.frame.item[operand].kind {
            return self.number_literal(digits, unit, true);
        }
        let number = self.number(operand)?;
        let literal = number.literal.as_ref().map(|literal| {
            let (exact, unit) = (literal.exact.negated(), literal.unit.clone());
            Arc::new(Literal { exact, unit, origin: Default::default() })
        });
        let negated = self.chosen(Expr::Negate(number.id), &[number])?;
        Ok(Val::Num(Num { literal: literal.filter(|_| self.is_finite(negated.id)), ..negated }))
    }

    pub(super) fn arithmetic(
        &mut self,
        op: Binary,
        left: ast::ExprId,
        right: ast::ExprId,
    ) -> Res<Val> {
        let dividend = self.origin(self.span(left));
        let (left, right) = (self.number(left), self.number(right));
        let mut sides = [left?, right?];
        let op = match op {
            Binary::Add => Arithmetic::Add,
            Binary::Subtract => Arithmetic::Subtract,
            Binary::Multiply => Arithmetic::Multiply,
            Binary::Divide => Arithmetic::Divide,
            Binary::Remainder | Binary::OrElse => Arithmetic::Remainder,
        };
        let is_whole = |checker: &Self, sides: &[Num; 2]| {
            op != Arithmetic::Divide && sides.iter().all(|side| checker.stays_whole(side))
        };
        let (unit, is_whole) = if matches!(op, Arithmetic::Multiply | Arithmetic::Divide) {
            let unit =
                self.product_unit(&mut sides, if op == Arithmetic::Divide { -1 } else { 1 })?;
            let is_whole = is_whole(self, &sides);
            if sides[0].is_int != sides[1].is_int {
                let [left, right] = sides;
                sides = [self.float(left)?, self.float(right)?];
            }
            (unit, is_whole)
        } else {
            self.unify(&mut sides)?;
            (sides[0].unit.clone(), is_whole(self, &sides))
        };
        let expr = Expr::Arithmetic(op, sides[0].id, sides[1].id);
        let truncates = op == Arithmetic::Divide && self.may_leave_remainder(&sides);
        let truncated = sides[0].truncated.or(sides[1].truncated).or(truncates.then_some(dividend));
        Ok(Val::Num(Num { is_whole, truncated, ..self.computed(expr, sides[0].is_int, unit)? }))
    }

    /// The unit of `left * right^power`. A plain factor leaves the other side's unit as it is.
    fn product_unit(&mut self, [left, right]: &mut [Num; 2], power: i8) -> Res<Unit> {
        if is_plain(right.written_unit()) {
            return Ok(left.unit.clone());
        }
        if is_plain(left.written_unit()) && power == 1 {
            return Ok(right.unit.clone());
        }
        if power == -1 && left.unit.dimension == right.unit.dimension && right.is_from_constants() {
            *right = self.in_unit(right.clone(), &left.unit)?;
        }
        let Some(dimension) = left.unit.dimension.times(right.unit.dimension, power) else {
            return self.fail(Code::Limit, "the power of a unit is at most 127");
        };
        if power == 1 || !left.unit.has_scale_of(&right.unit) {
            (*left, *right) = (self.in_si(left.clone())?, self.in_si(right.clone())?);
        }
        Ok(Unit::si(dimension))
    }
}
