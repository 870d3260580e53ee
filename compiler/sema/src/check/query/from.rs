//! The streams after `from`, and the names that they bring.

use crate::check::clause;
use crate::check::query;
use crate::check::query::keep;
use crate::check::query::pattern;
use crate::check::temporal;
use smol_str::SmolStr;
use wai_program::ExprId;
use wai_program::query::{Input, Source, Stream, Window};
use wai_schema::EventId;
use wai_syntax::ast::{self, Filtered, Name, Select};
use wai_syntax::{Code, Dimension, Problem};

use super::keep::{ARRIVING, stand_in};
use crate::check::number::NO_UNIT;
use crate::check::{Checker, Failed, Local, Res};
use crate::types::Type;
use crate::value::{Num, Place, Val};

const MAX_STREAMS: usize = 6;

/// The name that a stream goes by.
pub(super) fn name_of(source: &Filtered) -> &Name {
    source.alias.as_ref().unwrap_or(&source.event[source.event.len() - 1])
}

/// Leaves the sources' names in scope.
pub(super) fn query_input(cx: &mut Checker<'_>, select: &Select) -> Res<Input> {
    if let Some(pattern) = &select.pattern {
        return pattern::whole_pattern(cx, pattern).map(Input::Pattern);
    }
    if select.streams.len() > MAX_STREAMS {
        return cx.fail(Code::Limit, format!("a join has at most {MAX_STREAMS} streams"));
    }
    clause::refuse_repeats(cx, select.streams.iter().map(|stream| name_of(&stream.source)))?;
    let checked = cx.each(&select.streams, |checker, stream| {
        let place = checker.event_at(&stream.source.event)?;
        let stream = arriving(checker, &stream.source, &place, |c, filter| {
            self::stream(c, stream, filter, place.event)
        })?;
        Ok((stream, new_source(checker, &place)))
    })?;
    let (streams, places): (Vec<_>, Vec<_>) = checked.into_iter().unzip();
    require_joinable(cx, select, &streams)?;
    for (stream, place) in select.streams.iter().zip(&places) {
        let name = name_of(&stream.source).text.clone();
        cx.frame.locals.push(Local::Named(name, Ok(Val::Place(place.clone()))));
    }
    cx.frame.locals.extend(places.iter().map(|place| Local::Fields(Val::Place(place.clone()))));
    let fields = |place: &Place| match &place.ty {
        Type::Record(record) => record.fields.keys().cloned().collect(),
        _ => Vec::<SmolStr>::new(),
    };
    let mut seen = rustc_hash::FxHashSet::default();
    let shared = places.iter().flat_map(fields).filter(|name| !seen.insert(name.clone()));
    let help = "more than one stream has that field, so put the stream's name before it";
    cx.frame.locals.extend(shared.map(|name| Local::Refused(name, help)));
    Ok(Input::Streams(streams))
}

pub(super) fn new_source(cx: &mut Checker<'_>, place: &Place) -> Place {
    cx.query.sources.push(Source { event: place.event, kept: Vec::new() });
    Place { event: stand_in(cx.query.sources.len() - 1), ..place.clone() }
}

/// Runs `work` on the filter, with the fields of the arriving event in scope.
pub(super) fn arriving<'db, T>(
    cx: &mut Checker<'db>,
    source: &Filtered,
    place: &Place,
    work: impl FnOnce(&mut Checker<'db>, ExprId) -> Res<T>,
) -> Res<T> {
    let (outer, own) =
        (cx.frame.locals.len(), Val::Place(Place { event: ARRIVING, ..place.clone() }));
    cx.frame.locals.push(Local::Named(name_of(source).text.clone(), Ok(own.clone())));
    cx.frame.locals.push(Local::Fields(own));
    let result = cx.conditions(&source.filter).and_then(|all| {
        let filter = query::all(cx, &all)?;
        let filter = keep::with_columns(cx, filter, Some(place.event))?;
        work(cx, filter)
    });
    cx.frame.locals.truncate(outer);
    result
}

fn stream(
    cx: &mut Checker<'_>,
    stream: &ast::Stream,
    filter: ExprId,
    event: EventId,
) -> Res<Stream> {
    let window = match stream.window.as_ref().map(|window| &window.1) {
        None | Some(ast::Window::KeepAll) => Window::All,
        Some(ast::Window::LastEvent) => Window::Length(1),
        Some(&ast::Window::Time(id)) => Window::Time(time_period(cx, id)?),
        Some(&ast::Window::TimeBatch(id)) => Window::TimeBatch(time_period(cx, id)?),
        Some(&ast::Window::Length(id)) => Window::Length(count_of_events(cx, id)?),
        Some(&ast::Window::LengthBatch(id)) => Window::LengthBatch(count_of_events(cx, id)?),
        Some(ast::Window::Unique(keys)) => {
            query::require_few(cx, keys.len())?;
            Window::Unique(cx.each(keys, |checker, &key| {
                let key = query::scalar(checker, key)?;
                keep::with_columns(checker, key, Some(event))
            })?)
        }
    };
    Ok(Stream { filter, window, is_unidirectional: stream.is_unidirectional })
}

fn require_joinable(cx: &mut Checker<'_>, select: &Select, streams: &[Stream]) -> Res<()> {
    let is_join = streams.len() > 1;
    let directed = streams.iter().filter(|stream| stream.is_unidirectional).count();
    for (written, stream) in select.streams.iter().zip(streams) {
        let name = name_of(&written.source);
        let (code, message, help) = match (&written.window, stream.is_unidirectional) {
            (window, true) if window.is_some() || !is_join || directed > 1 => (
                Code::BadQuery,
                "`unidirectional` is for one stream of a join, which has no window",
                "its events meet what the other streams' windows hold",
            ),
            (None, false) if is_join => (
                Code::BadQuery,
                "a join needs a window on each stream",
                "add one, such as `#lastevent`, `#unique(id)` or `#time(1 s)`",
            ),
            _ if is_join && stream.window.is_batch() => (
                Code::Unsupported,
                "a batch window in a join is not supported",
                "give the batch a query of its own, and join that query",
            ),
            _ => continue,
        };
        return Err(cx.report(Problem::new(code, name.span, message).help(help)));
    }
    Ok(())
}

pub(super) fn count_of_events(cx: &mut Checker<'_>, id: ast::ExprId) -> Res<i64> {
    clause::whole_number(cx, id, "a number of events", 1..=1 << 30)
}

/// In nanoseconds. A bare number is seconds, as in EPL.
pub(super) fn time_period(cx: &mut Checker<'_>, id: ast::ExprId) -> Res<i64> {
    cx.with(id, |checker, value| {
        let mut number = checker.as_number(value)?;
        if *number.written_unit() == NO_UNIT {
            let unit = wai_syntax::Unit::si(Dimension::TIME);
            number = Num { unit, literal: None, ..checker.float(number)? };
        }
        match temporal::nanoseconds(checker, number)? {
            0 => checker.fail(Code::BadValue, "a length of time in a query is more than 0 s"),
            period => Ok::<_, Failed>(period),
        }
    })
}
