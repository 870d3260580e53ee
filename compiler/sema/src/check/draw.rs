//! Free choices and random draws: their types, and which values each can give.

use crate::check::model;
use crate::check::reduce;
use crate::check::unroll;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use wai_program::Comparison::{Equal, Less, LessEqual};
use wai_program::{
    Comparison, Constant, Draw, DrawKind, Expr, ExprId, MAX_MASKED_OPTIONS, Ty, UnitScale,
};
use wai_schema::Kind;
use wai_syntax::ast::{self, Collection, ExprKind};
use wai_syntax::{Code, Unit};

use super::model::Site;
use super::number::NO_UNIT;
use super::{Checker, Failed, Res};
use crate::fold;
use crate::types::{ScalarType, Type};
use crate::value::Val;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Law {
    Choice { is_fair: bool },
    Normal,
    Uniform,
    Bernoulli,
    Binomial,
    Categorical,
}

/// A draw before it has a field.
struct Draft {
    ty: ScalarType,
    kind: DrawKind,
    is_fair: bool,
    parameters: Vec<ExprId>,
    /// Those of a choice.
    options: Vec<ExprId>,
}

pub(super) fn draw(
    cx: &mut Checker<'_>,
    law: Law,
    arguments: &[ast::ExprId],
    site: Option<Site>,
) -> Res<Val> {
    let site = model::require_site(cx, site)?;
    let (kind, ty, parameters) = match law {
        Law::Choice { is_fair } => {
            let source = reduce::source(
                cx,
                match cx.frame.item[arguments[0]].kind {
                    ExprKind::Range(low, high) => Collection::Range(low, high),
                    _ => Collection::Array(arguments[0]),
                },
            )?;
            let options = unroll::elements_of(cx, &source)?;
            return choice(cx, options, Vec::new(), is_fair, site);
        }
        Law::Normal | Law::Uniform => {
            let mut numbers = cx.each(arguments.iter().copied(), Checker::number)?;
            cx.unify(&mut numbers)?;
            let ty = ScalarType::new(Kind::F64, Unit::si(numbers[0].unit.dimension));
            let ends = cx.each(numbers, |checker, it| {
                let number = checker.in_si(it)?;
                Ok(checker.float(number)?.id)
            })?;
            (if law == Law::Normal { DrawKind::Normal } else { DrawKind::Uniform }, ty, ends)
        }
        Law::Bernoulli => {
            let chance = cx.with(arguments[0], ratio)?;
            (DrawKind::Bernoulli, ScalarType::plain(Kind::Bool), vec![chance])
        }
        Law::Binomial => {
            let trials = cx.with(arguments[0], Checker::as_int);
            let chance = cx.with(arguments[1], ratio);
            (DrawKind::Binomial, ScalarType::plain(Kind::INT), vec![trials?, chance?])
        }
        Law::Categorical => {
            let source = reduce::source(cx, Collection::Array(arguments[0]))?;
            let weights = unroll::elements_of(cx, &source)?;
            let weights = cx.map(&weights, |checker, it| ratio(checker, it.clone()))?;
            (DrawKind::Categorical, ScalarType::plain(Kind::INT), weights)
        }
    };
    make(cx, Draft { ty, kind, is_fair: false, parameters, options: Vec::new() }, site)
}

/// `choose(option for element in source if enabled)`
pub(super) fn restricted_choice(
    cx: &mut Checker<'_>,
    each: &ast::Reduce,
    is_fair: bool,
    site: Option<Site>,
) -> Res<Val> {
    let (site, source) = (model::require_site(cx, site)?, reduce::source(cx, each.source)?);
    let all =
        unroll::unrolled(cx, each, &source, |c, _, _, filter| Ok((c.expr(each.body)?, filter)))?;
    let (options, mut enabled): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    if enabled.iter().all(|&id| cx.constant(id) == Some(Constant::Bool(true))) {
        enabled.clear();
    }
    choice(cx, options, enabled, is_fair, site)
}

fn ratio(cx: &mut Checker<'_>, value: Val) -> Res<ExprId> {
    cx.store(value, &ScalarType::new(Kind::F64, NO_UNIT))
}

fn choice(
    cx: &mut Checker<'_>,
    mut options: Vec<Val>,
    enabled: Vec<ExprId>,
    is_fair: bool,
    site: Site,
) -> Res<Val> {
    if options.is_empty() && is_unreached(cx, &site) {
        return Ok(Val::Unknown);
    } else if options.is_empty() {
        return cx.fail(Code::BadValue, "there is nothing to choose from");
    } else if (is_fair || !enabled.is_empty()) && options.len() > MAX_MASKED_OPTIONS {
        let message = format!(
            "a choice that is fair or has a condition has at most {MAX_MASKED_OPTIONS} options"
        );
        return cx.fail(Code::Limit, message);
    }
    cx.align(&mut options)?;
    let ty = match &options[0] {
        Val::Num(number) if number.is_int => ScalarType::new(Kind::INT, number.unit.clone()),
        Val::Num(number) => ScalarType::new(Kind::F64, Unit::si(number.unit.dimension)),
        other => other.scalar_type().ok_or(Failed).or_else(|_| {
            let message = format!("an option is a single value, not `{other}`");
            cx.fail_with_help(Code::TypeMismatch, message, "choose an index into an array")
        })?,
    };
    let (whole, mut seen) = (Type::Scalar(Arc::new(ty.clone())), FxHashSet::default());
    let both = cx.map(&options, |checker, option| {
        let id = checker.store(option.clone(), &ty)?;
        let value = checker.constant_value(option.clone(), &whole, "an option")?;
        match checker.is_finite(id) {
            true if seen.insert(id) => Ok((id, value)),
            true => checker.fail(Code::BadValue, "an option is given twice"),
            false => checker.fail(Code::BadValue, "an option is unknown or infinite"),
        }
    })?;
    let (options, values) = both.into_iter().unzip();
    let kind = DrawKind::Choice(values);
    make(cx, Draft { ty, kind, is_fair, parameters: enabled, options }, site)
}

fn is_unreached(cx: &Checker<'_>, site: &Site) -> bool {
    cx.constant(site.condition) == Some(Constant::Bool(false))
}

fn make(cx: &mut Checker<'_>, draft: Draft, site: Site) -> Res<Val> {
    let ty = Arc::new(draft.ty.clone());
    if is_unreached(cx, &site) {
        return Ok(Val::of(cx.literal(Constant::Unknown, ty.ty()), &ty));
    }
    for &id in draft.parameters.iter().chain([&site.condition]) {
        let facts = cx.facts(id).clone();
        if model::is_initial(cx) {
            cx.require_constant(id, "what a `var`'s first draw depends on")?;
        } else if facts.has_past || facts.has_future {
            let message = "a draw cannot depend on a temporal operator";
            return cx.fail_with_help(Code::BadTemporal, message, "keep it in a `var`");
        }
    }
    refuse_bad_parameters(cx, &draft)?;
    let field = model::drawn_field(cx, &site, ty.ty())?;
    let is_possible = can_give(cx, &draft, field)?;
    let draw = Draw {
        name: String::new(),
        field,
        scalar: ty.scalar.clone(),
        kind: draft.kind,
        is_initial: model::is_initial(cx),
        is_fair: draft.is_fair,
        condition: site.condition,
        parameters: draft.parameters,
        layer: 0,
    };
    model::keep_draw(cx, site, ty.clone(), draw, is_possible)?;
    Ok(Val::of(field, &ty))
}

/// Of those that are constants. The others are looked at in each state.
fn refuse_bad_parameters(cx: &mut Checker<'_>, draft: &Draft) -> Res<()> {
    let known: Vec<_> =
        draft.parameters.iter().map(|&id| cx.constant(id).map(fold::to_f64)).collect();
    let is_negative = |value: &Option<f64>| value.is_some_and(|value| value < 0.0);
    let is_unusable = |&id: &ExprId| cx.constant(id).is_some() && !cx.is_finite(id);
    let fault = match (&draft.kind, &known[..]) {
        _ if draft.parameters.iter().any(is_unusable) => "a parameter is unknown or infinite",
        (DrawKind::Normal, [_, sd]) if is_negative(sd) => "a standard deviation is not negative",
        (DrawKind::Uniform, [Some(low), Some(high)]) if low > high => {
            "the lower end of `uniform` comes first"
        }
        (DrawKind::Binomial, [n, _]) if is_negative(n) => "a number of trials is not negative",
        (DrawKind::Bernoulli | DrawKind::Binomial, [.., Some(p)]) if !(0.0..=1.0).contains(p) => {
            "a probability is from 0 to 1"
        }
        (DrawKind::Categorical, weights)
            if weights.iter().any(is_negative) || weights.iter().all(|it| *it == Some(0.0)) =>
        {
            "weights are not negative, and one is above zero"
        }
        _ => return Ok(()),
    };
    cx.fail(Code::BadValue, fault)
}

fn can_give(cx: &mut Checker<'_>, draft: &Draft, field: ExprId) -> Res<ExprId> {
    let [none, zero, one] = [cx.int_literal(0), cx.float_literal(0.0), cx.float_literal(1.0)];
    let whole = match (&draft.kind, &draft.parameters[..]) {
        (DrawKind::Choice(_), enabled) => {
            let always = cx.truth_literal(true);
            let options = cx.each(draft.options.iter().enumerate(), |c, (at, &option)| {
                let is_it = c.add(Expr::Compare(Equal, field, option, None), Ty::Bool)?;
                c.and(enabled.get(at).copied().unwrap_or(always), is_it)
            })?;
            Expr::Or(options.into())
        }
        (DrawKind::Uniform, &[low, high]) => {
            Expr::And(tests(cx, [(low, LessEqual, field), (field, LessEqual, high)])?.into())
        }
        (DrawKind::Bernoulli, &[p]) => {
            let sides = tests(cx, [(zero, Less, p), (p, Less, one)])?;
            Expr::If(field, sides[0], sides[1])
        }
        (DrawKind::Binomial, &[n, p]) => {
            let mut all = tests(cx, [(none, LessEqual, field), (field, LessEqual, n)])?;
            for end in
                [[(zero, Less, p), (field, Equal, none)], [(p, Less, one), (field, Equal, n)]]
            {
                let either = tests(cx, end)?;
                all.push(cx.add(Expr::Or(either.into()), Ty::Bool)?);
            }
            Expr::And(all.into())
        }
        (DrawKind::Categorical, weights) => {
            let weight = cx.add(Expr::Pick { index: field, options: weights.into() }, Ty::Float)?;
            Expr::And(tests(cx, [(zero, Less, weight)])?.into())
        }
        _ => {
            let (size, inf) =
                (cx.add(Expr::Abs(field), Ty::Float)?, cx.float_literal(f64::INFINITY));
            Expr::And(tests(cx, [(size, Less, inf)])?.into())
        }
    };
    cx.add(whole, Ty::Bool)
}

fn tests(
    cx: &mut Checker<'_>,
    all: impl IntoIterator<Item = (ExprId, Comparison, ExprId)>,
) -> Res<Vec<ExprId>> {
    cx.each(all, |c, (a, op, b)| c.add(Expr::Compare(op, a, b, Some(UnitScale::SI)), Ty::Bool))
}
