//! Where a draw may stand, and the field of the model's step or start that it becomes.

use crate::check::clause;
use std::sync::Arc;

use smol_str::SmolStr;
use wai_program::{Constant, Draw, Expr, ExprId, PathStep, Ty};
use wai_schema::EventId;
use wai_syntax::ast::{self, ClauseKind, ItemKind, Name, Namespace};
use wai_syntax::{Code, Span};

use super::{Checker, Drawn, Failed, Output, Res, Turn};
use crate::db::{Db, Def, Module, OrderedMap, Part, Target, lookup, model_step, visible_names};
use crate::types::{Extent, RecordType, ScalarType, Type};
use crate::value::{Place, Val};

/// The name of the event that a model begins with.
pub(crate) const START: &str = "start";

/// A place in the value of a `let` or a `var`.
#[derive(Clone, Debug)]
pub(super) struct Site {
    path: Vec<Turn>,
    /// That every `if` on the way leads here.
    pub condition: ExprId,
}

/// A draw of the item that is being checked.
pub(super) struct Made {
    path: Vec<Turn>,
    span: Span,
    ty: Arc<ScalarType>,
    draw: Draw,
    is_possible: ExprId,
}

impl Site {
    pub fn element(&self, at: usize, len: usize) -> Site {
        self.after([Turn::Element { at: at as u32, len: len as u32 }])
    }

    pub fn field(&self, path: &[Name]) -> Site {
        self.after(path.iter().map(|name| Turn::Field(name.text.clone())))
    }

    fn after(&self, turns: impl IntoIterator<Item = Turn>) -> Site {
        Site { path: self.path.iter().cloned().chain(turns).collect(), condition: self.condition }
    }
}

pub(super) fn is_in_model(cx: &Checker<'_>) -> bool {
    model_step(cx.db, cx.frame.module.file(cx.db)).is_some()
}

/// The module's step or its start, if it is a model.
pub(super) fn model_event(cx: &Checker<'_>, module: Module, part: Part) -> Option<Res<Place>> {
    let name = model_step(cx.db, module.file(cx.db)).clone()?;
    Some(match &(Def { module, part, name }).checked(cx.db).output {
        Output::Event { place, .. } => Ok(place.clone()),
        _ => Err(Failed),
    })
}

pub(super) fn step_clauses<'db>(cx: &mut Checker<'db>) -> Vec<&'db ClauseKind> {
    if let ItemKind::Event { ty: Some(ty), .. } = &cx.frame.item.kind {
        let help = "its fields are the model's draws, such as `let wind = normal(0, 1)`";
        let message = "an event with `every` is a model's step, and declares no fields";
        let _ = cx.at(ty.span, |c| c.fail_with_help::<()>(Code::BadModel, message, help));
    }
    clause::clauses(cx, "a model's step", &["every"])
}

/// Says that the next expression is the item's whole value.
pub(super) fn allow_draws(cx: &mut Checker<'_>) {
    let whole = || Site { path: Vec::new(), condition: cx.truth_literal(true) };
    cx.site = is_in_model(cx).then(whole);
}

pub(super) fn expr_at(cx: &mut Checker<'_>, id: ast::ExprId, site: Option<Site>) -> Res<Val> {
    cx.site = site;
    cx.expr(id)
}

/// The site of the branch that an `if` takes when its condition is `side`.
pub(super) fn branch_site(
    cx: &mut Checker<'_>,
    site: Option<&Site>,
    condition: Res<ExprId>,
    side: bool,
) -> Res<Option<Site>> {
    let (Some(site), Ok(condition)) = (site, condition) else { return Ok(site.cloned()) };
    let own = if side { condition } else { cx.not(condition)? };
    let condition = match [site.condition, own].map(|id| cx.constant(id)) {
        [Some(Constant::Bool(false)), _] | [_, Some(Constant::Bool(true))] => site.condition,
        [_, Some(Constant::Bool(false))] => own,
        _ => cx.and(site.condition, own)?,
    };
    Ok(Some(Site { condition, ..site.clone() }))
}

pub(super) fn require_site(cx: &mut Checker<'_>, site: Option<Site>) -> Res<Site> {
    match site {
        Some(site) => Ok(site),
        None if !is_in_model(cx) => cx.fail_with_help(
            Code::BadModel,
            "only a model can draw or choose, and this file is none",
            "give it a step of its own: `event step every 100 ms`",
        ),
        None => cx.fail_with_help(
            Code::BadModel,
            "a draw needs a name, which is its field in a trace",
            "make it the value of a `let` or a `var`, or an entry or a branch of one",
        ),
    }
}

pub(super) fn is_initial(cx: &Checker<'_>) -> bool {
    matches!(cx.frame.item.kind, ItemKind::Var(_))
}

/// The field that holds what is drawn at the site.
pub(super) fn drawn_field(cx: &mut Checker<'_>, site: &Site, ty: Ty) -> Res<ExprId> {
    let part = if is_initial(cx) { Part::Start } else { Part::Item(Namespace::Value) };
    let event = model_event(cx, cx.def.module, part).ok_or(Failed)??.event;
    let key = (cx.def.clone(), site.path.clone());
    let number = cx.db.arena().borrow_mut().draws.insert_full(key).0;
    cx.add(Expr::Field(event, [PathStep::Member(number as u32)].into()), ty)
}

/// `is_possible` says whether the draw's field holds a value that it can give.
pub(super) fn keep_draw(
    cx: &mut Checker<'_>,
    site: Site,
    ty: Arc<ScalarType>,
    draw: Draw,
    is_possible: ExprId,
) -> Res<()> {
    let never = cx.truth_literal(false);
    let is_possible = cx.add(Expr::OrElse(is_possible, never), Ty::Bool)?;
    let is_possible = cx.add(Expr::Implies(site.condition, is_possible), Ty::Bool)?;
    let suffixes = site.path.iter().map(|turn| match turn {
        Turn::Field(name) => format!(".{name}"),
        Turn::Element { at, .. } => format!("[{at}]"),
    });
    let draw = Draw { name: suffixes.collect(), ..draw };
    cx.draws.push(Made { path: site.path, span: cx.here, ty, draw, is_possible });
    Ok(())
}

/// Whether it depends on this `var`'s own draws, and on nothing else.
pub(super) fn is_drawn_at_start(cx: &Checker<'_>, id: ExprId) -> bool {
    let Some(first) = cx.draws.first() else { return false };
    let facts = cx.facts(id);
    facts.names == cx.facts(first.draw.field).names
        && facts.vars.is_empty()
        && facts.occurs.is_empty()
        && !(facts.moves_with_time || facts.has_past || facts.has_future)
}

pub(super) fn drawn(cx: &mut Checker<'_>) -> Res<Option<Drawn>> {
    let all = std::mem::take(&mut cx.draws);
    if all.is_empty() {
        return Ok(None);
    }
    if ["event", "time"].contains(&cx.def.name.as_str()) {
        let message = format!("a draw cannot be called `{}`", cx.def.name);
        let help = "every line of a trace has a key of that name already";
        return cx.fail_with_help(Code::BadModel, message, help);
    }
    let ty = type_around(cx, &Vec::from_iter(&all), 0)?;
    let is_possible = Expr::And(all.iter().map(|made| made.is_possible).collect());
    let is_possible = cx.add(is_possible, Ty::Bool)?;
    let draws = all.into_iter().map(|made| (made.path, made.draw)).collect();
    Ok(Some(Drawn { ty, draws, is_possible }))
}

/// A type with a place for each of the draws, whose paths are the same for `depth` turns.
fn type_around(cx: &mut Checker<'_>, draws: &[&Made], depth: usize) -> Res<Type> {
    let first = draws[0];
    let is_unlike = |made: &&&Made| match (first.path.get(depth), made.path.get(depth)) {
        (None, None) => first.ty != made.ty,
        (Some(Turn::Field(_)), Some(Turn::Field(_))) => false,
        (Some(Turn::Element { len, .. }), Some(Turn::Element { len: own, .. })) => len != own,
        _ => true,
    };
    if let Some(other) = draws.iter().find(is_unlike) {
        let message = "this draw shares its field in a trace with one of another type";
        let help = "give each a `let` of its own";
        return cx.at(other.span, |c| c.fail_with_help(Code::BadModel, message, help));
    }
    match first.path.get(depth) {
        None => Ok(Type::Scalar(first.ty.clone())),
        Some(&Turn::Element { len, .. }) => {
            Ok(Type::Array(type_around(cx, draws, depth + 1)?.into(), Some(len)))
        }
        Some(Turn::Field(_)) => {
            let mut groups = OrderedMap::<SmolStr, Vec<&Made>>::default();
            for made in draws {
                if let Turn::Field(name) = &made.path[depth] {
                    groups.entry(name.clone()).or_default().push(made);
                }
            }
            let fields = cx.each(groups, |checker, (name, group)| {
                Ok((name, (type_around(checker, &group, depth + 1)?, group[0].span)))
            })?;
            Ok(record_of(cx.def.clone(), None, fields.into_iter().collect()))
        }
    }
}

/// For a model's step or start, the record of its draws, which a test may give.
pub(crate) fn scripted_type(db: &dyn Db, event: EventId) -> Option<Type> {
    let def = db.arena().borrow().events.get_index(event.0 as usize)?.clone();
    if model_step(db, def.module.file(db)).as_ref() != Some(&def.name) {
        return None;
    }
    let is_start = def.part == Part::Start;
    let fields = visible_names(db, def.module, Namespace::Value).iter().filter_map(|name| {
        let Some(Target::Def(item)) = lookup(db, def.module, Namespace::Value, name.clone()) else {
            return None;
        };
        let drawn = item.checked(db).drawn.as_ref()?;
        (drawn.draws[0].1.is_initial == is_start)
            .then(|| (name.clone(), (drawn.ty.clone(), Span::default())))
    });
    let name = if is_start { START.into() } else { def.name.clone() };
    Some(record_of(def.clone(), Some(name), fields.collect()))
}

fn record_of(def: Def, name: Option<SmolStr>, fields: OrderedMap<SmolStr, (Type, Span)>) -> Type {
    let extent = Extent::around(fields.values().map(|(ty, _)| ty.extent())).unwrap_or(Extent::MAX);
    Type::Record(Arc::new(RecordType { def, name, ros_type: None, fields, extent }))
}
