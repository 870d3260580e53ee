//! Reductions over arrays and ranges.

use crate::check::unroll;
use crate::check::{draw, generate};
use wai_program::{Arithmetic, Comparison, Constant, Expr, ExprId, Reduction, Ty};
use wai_schema::MAX_ARRAY_LEN;
use wai_syntax::Code;
use wai_syntax::ast::{self, Collection};

use super::builtin::Builtin;
use super::draw::Law;
use super::model::Site;
use super::number::NO_UNIT;
use super::rule::watch_of;
use super::{Checker, Failed, Local, Res};
pub(super) use crate::value::Source;
use crate::value::{Num, Val};

/// Opens an index, and hands `work` its number and its value.
pub(super) fn with_index<'db, T>(
    cx: &mut Checker<'db>,
    work: impl FnOnce(&mut Checker<'db>, u32, ExprId) -> Res<T>,
) -> Res<T> {
    let index = cx.open_indices;
    if index == u32::BITS {
        return cx.fail(Code::Limit, format!("reductions nest at most {index} deep"));
    }
    let value = cx.add(Expr::Index(index), Ty::Int)?;
    cx.open_indices += 1;
    let result = work(cx, index, value);
    cx.open_indices -= 1;
    result
}

pub(super) fn comprehension(
    cx: &mut Checker<'_>,
    reduce: &ast::Reduce,
    site: Option<Site>,
) -> Res<Val> {
    let Some(function) = reduce.function else {
        return unroll::array_of(cx, reduce, site.as_ref());
    };
    let op = match cx.builtin_named(function) {
        Some(Builtin::Reduce(op)) if op != Reduction::IndexOf => op,
        Some(Builtin::Draw(Law::Choice { is_fair })) => {
            return draw::restricted_choice(cx, reduce, is_fair, site);
        }
        _ => {
            let message = "only `min`, `max`, `sum`, `avg`, `count`, `all` and `any` take a `for`";
            return cx.at(cx.span(function), |c| c.fail(Code::Arguments, message));
        }
    };
    let (source, reported) = (self::source(cx, reduce.source)?, cx.problems.len());
    let result = self::reduce(cx, op, &source, &|checker, at, element| {
        with_element(checker, reduce, at, element, |checker| {
            let filter = reduce.filter.map(|filter| checker.condition(filter)).transpose();
            let body = checker.expr(reduce.body);
            Ok((filter?, body?))
        })
    });
    // A loop cannot hold a temporal operator for each element, but a conjunction can.
    if cx.problems[reported..].iter().any(|problem| problem.code == Code::BadTemporal)
        && matches!(op, Reduction::All | Reduction::Any)
        && unroll::fixed_len(cx, &source).is_some_and(|len| len > 0)
    {
        cx.problems.truncate(reported);
        return unroll::spelt_out(cx, op, reduce, &source);
    }
    let result = result?;
    if let Val::Bool(whole) = result {
        watch_culprit(cx, whole, &source, &reduce.element.text)?;
    }
    Ok(result)
}

pub(super) fn source(cx: &mut Checker<'_>, collection: Collection) -> Res<Source> {
    match collection {
        Collection::Array(array) => unroll::array_or_variants(cx, array).map(Source::Array),
        Collection::Range(low, high) => range(cx, low, high),
    }
}

/// Runs `work` with the names of a `for` bound.
pub(super) fn with_element<'db, T>(
    cx: &mut Checker<'db>,
    each: &ast::Reduce,
    at: ExprId,
    element: Val,
    work: impl FnOnce(&mut Checker<'db>) -> T,
) -> T {
    let outer = cx.frame.locals.len();
    let index = each.index.iter().map(|name| (name, Val::Num(Num::new(at, true, NO_UNIT))));
    for (name, value) in index.chain([(&each.element, element)]) {
        cx.frame.locals.push(Local::Named(name.text.clone(), Ok(value)));
    }
    let result = work(cx);
    cx.frame.locals.truncate(outer);
    result
}

/// Lets findings show the first element that makes an `all` false or an `any` true.
fn watch_culprit(cx: &mut Checker<'_>, whole: ExprId, source: &Source, name: &str) -> Res<()> {
    let Expr::Reduce { op, index, len, element, filter, body } = cx.node(whole) else {
        return Ok(());
    };
    let facts = cx.facts(whole).clone();
    let is_shown = cx.frame.anchor.is_none() && facts.free_indices == 0;
    let is_new = cx.watches.iter().all(|watch| watch.1.id() != Some(whole));
    // Such an array has no places to name, and looking for one would take a slow pass.
    let is_generated =
        matches!(source, Source::Array(array) if matches!(array.sample(), Val::Generated(_)));
    if !is_shown || !is_new || is_generated || facts.has_past || facts.has_future {
        return Ok(());
    }
    let (decides, verb) =
        if op == Reduction::All { (cx.not(body)?, "fails") } else { (body, "holds") };
    let decides = cx.and(filter, decides)?;
    let body = cx.add(Expr::OrElse(decides, cx.truth_literal(false)), Ty::Bool)?;
    let (op, filter) = (Reduction::IndexOf, cx.truth_literal(true));
    let at = cx.add(Expr::Reduce { op, index, len, element, filter, body }, Ty::Int)?;
    let whole_number = |id| Val::Num(Num::new(id, true, NO_UNIT));
    let shown = match *source {
        Source::Array(ref array) => vec![
            (format!("first index at which it {verb}"), whole_number(at)),
            (format!("{name} there"), cx.element(array, at)?),
        ],
        Source::Range { first, .. } => {
            let number = cx.add(Expr::Arithmetic(Arithmetic::Add, first, at), Ty::Int)?;
            vec![(format!("first {name} for which it {verb}"), whole_number(number))]
        }
    };
    let watches = shown.into_iter().filter_map(|(label, it)| watch_of(label, &it, Some(whole)));
    cx.culprits.extend(watches);
    Ok(())
}

/// `min(xs)` and the like, and `index_of(xs, x)`.
pub(super) fn whole_array(
    cx: &mut Checker<'_>,
    op: Reduction,
    arguments: &[ast::ExprId],
) -> Res<Val> {
    let array = cx.array(arguments[0]);
    let Some(&wanted) = arguments.get(1) else {
        return self::reduce(cx, op, &Source::Array(array?), &|_, _, element| Ok((None, element)));
    };
    let wanted = cx.expr(wanted)?;
    Ok(Val::Num(Num::new(search(cx, op, &array?, wanted)?, true, NO_UNIT)))
}

/// Reduces whether each element equals `wanted`.
pub(super) fn search(cx: &mut Checker<'_>, op: Reduction, array: &Val, wanted: Val) -> Res<ExprId> {
    let found = self::reduce(cx, op, &Source::Array(array.clone()), &|checker, _, element| {
        Ok((None, Val::Bool(checker.compare(Comparison::Equal, element, wanted.clone())?)))
    });
    found?.id().ok_or(Failed)
}

fn range(cx: &mut Checker<'_>, low: ast::ExprId, high: ast::ExprId) -> Res<Source> {
    let (first, last) = (cx.with(low, Checker::as_int), cx.with(high, Checker::as_int));
    let (first, last) = (first?, last?);
    let mut len = cx.add(Expr::Arithmetic(Arithmetic::Subtract, last, first), Ty::Int)?;
    for (op, operand) in [(Arithmetic::Add, 1), (Arithmetic::Max, 0)] {
        len = cx.add(Expr::Arithmetic(op, len, cx.int_literal(operand)), Ty::Int)?;
    }
    // No input may keep the gate in a loop for long.
    let most = cx.int_literal(MAX_ARRAY_LEN.into());
    let is_short = cx.compare_ints(Comparison::LessEqual, len, most)?;
    if cx.constant(is_short) == Some(Constant::Bool(false)) {
        return cx.fail(Code::Limit, format!("a range has at most {MAX_ARRAY_LEN} numbers"));
    }
    Ok(Source::Range { first, len: cx.only_if(is_short, len)? })
}

/// Takes the index and the element, and gives the filter and the body.
type Visit<'v, 'db> = &'v dyn Fn(&mut Checker<'db>, ExprId, Val) -> Res<(Option<ExprId>, Val)>;

fn reduce<'db>(
    cx: &mut Checker<'db>,
    op: Reduction,
    source: &Source,
    visit: Visit<'_, 'db>,
) -> Res<Val> {
    if let Some(result) = generate::for_each_choice(cx, source, |cx, it| reduce(cx, op, it, visit))
    {
        return result;
    }
    with_index(cx, |checker, index, at| {
        let (len, (value, is_there)) =
            (generate::span(checker, source)?, generate::at(checker, source, at)?);
        let own = value.id().filter(|_| matches!(source, Source::Array(_)));
        let element = match is_there {
            Some(is_there) => Some(generate::known_if(checker, is_there, own)?),
            None => own,
        };
        let (filter, body) = visit(checker, at, value)?;
        let filter = generate::both(checker, is_there, filter)?
            .unwrap_or_else(|| checker.truth_literal(true));
        fold(checker, op, body, |body| Expr::Reduce { op, index, len, element, filter, body })
    })
}

fn fold(
    cx: &mut Checker<'_>,
    op: Reduction,
    body: Val,
    reduce: impl Fn(ExprId) -> Expr,
) -> Res<Val> {
    let number = match op {
        Reduction::All | Reduction::Any => {
            let body = cx.as_truth(body)?;
            return cx.add(reduce(body), Ty::Bool).map(Val::Bool);
        }
        Reduction::Count | Reduction::IndexOf => {
            let counts = match (&body, body.id()) {
                (Val::Bool(id), _) => *id,
                // Any other value counts once it is known.
                (_, Some(_)) => cx.compare(Comparison::Equal, body.clone(), body)?,
                (_, None) => cx.truth_literal(true),
            };
            cx.computed(reduce(counts), true, NO_UNIT)?
        }
        Reduction::Min | Reduction::Max => {
            let body = cx.as_number(body)?;
            cx.chosen(reduce(body.id), &[body])?
        }
        Reduction::Sum | Reduction::Average => {
            let body = cx.as_number(body)?;
            let body = if op == Reduction::Average { cx.float(body)? } else { body };
            Num {
                truncated: body.truncated,
                ..cx.computed(reduce(body.id), body.is_int, body.unit)?
            }
        }
    };
    Ok(Val::Num(number))
}
