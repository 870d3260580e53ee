//! Notes the constant zones that the standard library is asked about, and the frames that they lie
//! in. Inlining leaves no trace of either, and a report draws them.

use wai_program::{Arithmetic, Constant, Expr, ExprId, PathStep, Zone};
use wai_schema::EventId;

use super::{Checker, Local};
use crate::consts::evaluate;
use crate::db::Def;
use crate::exact::conversion;
use crate::stdlib;
use crate::value::Val;

/// Each takes a sensor or a map, a place, and a zone.
const SEARCHES: [(&str, &str); 5] = [
    ("std.zones", "points_in"),
    ("std.zones", "hits_in"),
    ("std.zones", "hits"),
    ("std.cloud", "points_in"),
    ("std.map", "touches"),
];

/// The zone in a call of `def`, if its outline and its frame can be told.
pub(super) fn asked_about(cx: &Checker<'_>, def: &Def, arguments: &[Local]) -> Option<Zone> {
    let is = |module, name| {
        def.name == name && stdlib::source(module) == Some(def.module.file(cx.db).text(cx.db))
    };
    let argument = |at| match arguments.get(at) {
        Some(Local::Named(_, Ok(value))) => Some(value),
        _ => None,
    };
    if is("std.zones", "contains") {
        let outline = evaluate(cx.db, argument(0)?).outline()?;
        let (event, origin) = position(cx, argument(1)?)?;
        return Some(Zone { outline, event, fixed_at: Some(origin), mount: None });
    }
    let (module, _) = SEARCHES.into_iter().find(|&(module, name)| is(module, name))?;
    let (outline, place) = (evaluate(cx.db, argument(2)?).outline()?, argument(1)?);
    // A scanner that is placed by the robot's position looks at a fixed zone, which `contains` notes.
    if module == "std.zones" && position(cx, place).is_some() {
        return None;
    }
    let place = evaluate(cx.db, place);
    let mount = || {
        let [x, y, yaw, pitch, roll] =
            ["x", "y", "yaw", "pitch", "roll"].map(|it| place.number(it));
        Some([x?, y?, yaw?, pitch?, roll?])
    };
    Some(Zone { outline, event: source(argument(0)?)?, fixed_at: None, mount: mount() })
}

/// `answer` is the value of that call.
pub(super) fn note(cx: &Checker<'_>, zone: Option<Zone>, answer: &Val) {
    let Some((zone, id)) = zone.zip(answer.id()) else { return };
    let mut arena = cx.db.arena().borrow_mut();
    if arena.constant(id).is_none() {
        arena.zones.insert(id, zone);
    }
}

fn source(value: &Val) -> Option<EventId> {
    match value {
        Val::Place(place) => Some(place.event),
        Val::Record(entries, _) => entries.values().find_map(|entry| source(&entry.value)),
        _ => None,
    }
}

/// For a spot that is an event's position plus something, that event, and the position at which
/// the spot is the origin.
fn position(cx: &Checker<'_>, spot: &Val) -> Option<(EventId, [f64; 2])> {
    let entries = match spot {
        Val::Place(place) => return is_plain(&place.path).then_some((place.event, [0.0; 2])),
        Val::Record(entries, _) => entries,
        _ => return None,
    };
    let [x, y] = ["x", "y"].map(|name| {
        let Val::Num(number) = &entries.get(name)?.value else { return None };
        let (event, origin) = coordinate(cx, number.id)?;
        let (times, over) = conversion(&number.unit, &wai_syntax::Unit::si(number.unit.dimension));
        Some((event, origin * times / over))
    });
    let (x, y) = x.zip(y).filter(|(x, y)| x.0 == y.0)?;
    Some((x.0, [x.1, y.1]))
}

fn coordinate(cx: &Checker<'_>, mut id: ExprId) -> Option<(EventId, f64)> {
    let (arena, mut origin) = (cx.db.arena().borrow(), 0.0);
    let constant = |id| match arena.constant(id) {
        Some(Constant::Float(bits)) => Some(f64::from_bits(bits)),
        _ => None,
    };
    loop {
        (id, origin) = match arena.exprs[id] {
            Expr::Field(event, ref path) => return is_plain(path).then_some((event, origin)),
            // What else is added looks ahead. What else is taken away may be another frame's origin.
            Expr::Arithmetic(Arithmetic::Add, a, b) => (a, origin - constant(b).unwrap_or(0.0)),
            Expr::Arithmetic(Arithmetic::Subtract, a, b) => (a, origin + constant(b)?),
            _ => return None,
        };
    }
}

/// Whether it leads through no array.
fn is_plain(path: &[PathStep]) -> bool {
    path.iter().all(|step| matches!(step, PathStep::Member(_)))
}
