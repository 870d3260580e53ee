//! `x^n`, with the unit raised too.

use wai_program::{Arithmetic, Expr, Math};
use wai_syntax::ast::{self, ExprKind};
use wai_syntax::{Code, Dimension, Unit};

use super::number::{NO_UNIT, is_plain};
use super::{Checker, Failed, Res};
use crate::arena::PARAMETERS;
use crate::fold;
use crate::value::{Num, Val};

/// A whole exponent up to this is written out as products, which a prover can follow.
const MAX_PRODUCTS: f64 = 64.0;

pub(super) fn power(cx: &mut Checker<'_>, base: ast::ExprId, exponent: ast::ExprId) -> Res<Val> {
    if let ExprKind::Number { unit: Some(_), .. } = cx.frame.item[base].kind {
        let (span, text) = (cx.span(base), cx.text(cx.span(base)));
        let problem = cx
            .problem(Code::Syntax, format!("this may be a power of `{text}` or of its unit alone"))
            .help("put the quantity in brackets, or write the unit with no spaces, as in `2 m^2`");
        return Err(cx.report(problem.replace(span, format!("({text})"))));
    }
    let base = cx.number(base);
    let exponent = cx.with(exponent, |cx, value| {
        let number = cx.as_number(value)?;
        let number = cx.in_unit(number, &NO_UNIT)?;
        cx.float(number)
    });
    let (base, exponent) = (cx.in_si(base?)?, exponent?);
    let constant = cx.constant(exponent.id).map(fold::to_f64);
    let unit = Unit::si(raised_dimension(cx, &base, &exponent, constant)?);
    let base = Num { unit: NO_UNIT, literal: None, ..base };
    let result = match constant {
        Some(0.5) => cx.math(Math::Sqrt, vec![base])?,
        Some(n) if n.fract() == 0.0 && (1.0..=MAX_PRODUCTS).contains(&n) => {
            product(cx, &base, n as u32)?
        }
        Some(n) if n.fract() == 0.0 && (1.0..=MAX_PRODUCTS).contains(&-n) => {
            let base = cx.float(base)?;
            let divisor = product(cx, &base, -n as u32)?.id;
            let quotient = Expr::Arithmetic(Arithmetic::Divide, cx.float_literal(1.0), divisor);
            cx.computed(quotient, false, NO_UNIT)?
        }
        _ => cx.math(Math::Power, vec![base, exponent])?,
    };
    Ok(Val::Num(Num { unit, ..result }))
}

fn raised_dimension(
    cx: &mut Checker<'_>,
    base: &Num,
    exponent: &Num,
    constant: Option<f64>,
) -> Res<Dimension> {
    let unit = &base.unit;
    match constant.map(|power| (power, unit.dimension.raised(power))) {
        _ if is_plain(unit) => Ok(Dimension::NONE),
        Some((_, Some(dimension))) => Ok(dimension),
        Some((power, None)) => {
            cx.fail(Code::UnitMismatch, format!("`{unit}` to the power {power} is no unit"))
        }
        // Each call decides.
        None if cx.facts(exponent.id).names.contains(&PARAMETERS) => Err(Failed),
        None => cx.fail_with_help(
            Code::NotConstant,
            format!("the exponent of a number in `{unit}` must be a constant"),
            format!("divide it by `1 {unit}` first"),
        ),
    }
}

/// By squaring.
fn product(cx: &mut Checker<'_>, base: &Num, factors: u32) -> Res<Num> {
    let [left, right] = match factors {
        ..=1 => return Ok(base.clone()),
        _ if factors % 2 == 1 => [product(cx, base, factors - 1)?.id, base.id],
        _ => [product(cx, base, factors / 2)?.id; 2],
    };
    let product = Expr::Arithmetic(Arithmetic::Multiply, left, right);
    Ok(Num { truncated: base.truncated, ..cx.computed(product, base.is_int, NO_UNIT)? })
}
