//! What `select` selects, and the events that its rows are.

use std::sync::Arc;

use smol_str::SmolStr;
use wai_program::Data;
use wai_program::query::Query;
use wai_schema::EventId;
use wai_syntax::ast::{self, Column, ExprKind, Item, ItemKind, Namespace, Select};
use wai_syntax::{Code, Span};

use crate::check::{Checker, Failed, Local, Output, Res};
use crate::db::{Def, OrderedMap, Target};
use crate::types::{RecordType, Type};
use crate::value::{Entry, Place, Val};

type Row = OrderedMap<SmolStr, Entry>;

/// The plain name after `insert into`, which the query declares unless something else does.
pub(crate) fn inserted_name(item: &Item) -> Option<&SmolStr> {
    let ItemKind::Query(_, select) = &item.kind else { return None };
    if let [name] = select.into.as_deref()? { Some(&name.text) } else { None }
}

fn has_array(ty: &Type) -> bool {
    match ty {
        Type::Scalar(_) => false,
        Type::Array(..) => true,
        Type::Record(record) => record.fields.values().any(|field| has_array(&field.0)),
    }
}

pub(super) fn selected(cx: &mut Checker<'_>, select: &Select) -> Res<Row> {
    let columns =
        cx.each(&select.columns, |checker, column| self::column(checker, column, select))?;
    let columns: Vec<_> = columns.into_iter().flatten().collect();
    let mut uses = OrderedMap::<&str, usize>::default();
    columns.iter().for_each(|(names, ..)| *uses.entry(&names[0]).or_default() += 1);
    let mut row = Row::default();
    for (names, value, span) in &columns {
        let name = &names[usize::from(uses[names[0].as_str()] > 1)];
        if row.insert(name.clone(), Entry::new(value.clone())).is_some() {
            let (message, help) =
                (format!("`{name}` is selected twice"), "give one another name with `as`");
            return cx.at(*span, |checker| checker.fail_with_help(Code::Duplicate, message, help));
        }
    }
    Ok(row)
}

/// Each value with its name, and the name that it takes if that one clashes.
fn column(
    cx: &mut Checker<'_>,
    column: &Column,
    select: &Select,
) -> Res<Vec<([SmolStr; 2], Val, Span)>> {
    let (span, whole) = match *column {
        Column::One(id, ref alias) => {
            let names = alias
                .as_ref()
                .map_or_else(|| names_for(cx, id), |it| [it.text.clone(), it.text.clone()]);
            return Ok(vec![(names, cx.expr(id)?, cx.span(id))]);
        }
        Column::All(span, Some(id)) => (span, cx.expr(id)?),
        Column::All(span, None) => {
            let named = cx.frame.locals.iter().filter_map(|local| match local {
                Local::Named(name, Ok(value)) => Some((name.clone(), Entry::new(value.clone()))),
                _ => None,
            });
            let named: Row = named.collect();
            (
                span,
                if select.streams.len() == 1 { named[0].value.clone() } else { cx.record(named)? },
            )
        }
    };
    let Some(names) = whole.field_names() else {
        return cx.at(span, |checker| checker.mismatch("a record before `.*`", &whole));
    };
    cx.map(&names, |c, name| Ok(([name.clone(), name.clone()], c.member(&whole, name)?, span)))
}

/// `a.id` is `id` or else `a_id`, and `sum(price)` is that text.
fn names_for(cx: &Checker<'_>, id: ast::ExprId) -> [SmolStr; 2] {
    let ast::Expr { span, kind } = &cx.frame.item[id];
    let is_plain = |c: &char| c.is_alphanumeric() || "_.,()[]*+-/%<>=?".contains(*c);
    let text: String = cx.text(*span).chars().filter(is_plain).collect();
    match kind {
        ExprKind::Member(_, name) => [name.text.clone(), text.replace('.', "_").into()],
        _ => [text.as_str().into(), text.into()],
    }
}

fn type_of(cx: &mut Checker<'_>, value: &Val) -> Res<Type> {
    Ok(match (value.scalar_type(), value.sample()) {
        (Some(ty), _) => Type::Scalar(Arc::new(ty)),
        (_, Val::Place(place)) => place.ty.clone(),
        (_, Val::List(items, _)) if !items.is_empty() => {
            let mut items = items.to_vec();
            cx.align(&mut items)?;
            Type::Array(Arc::new(type_of(cx, &items[0])?), Some(items.len() as u32))
        }
        (_, &Val::Record(ref entries, extent)) => {
            let field = |(name, entry): (&SmolStr, &Entry)| {
                Ok((name.clone(), (type_of(cx, &entry.value)?, cx.here)))
            };
            let (fields, def) = (entries.iter().map(field).collect::<Res<_>>()?, cx.def.clone());
            Type::Record(Arc::new(RecordType { def, name: None, ros_type: None, fields, extent }))
        }
        _ => {
            return cx
                .fail(Code::TypeMismatch, "a selected value needs a type, and `null` has none");
        }
    })
}

fn event_for(cx: &Checker<'_>, def: Def, ty: Type) -> Place {
    let id = cx.db.arena().borrow_mut().events.insert_full(def).0;
    Place { event: EventId(id as u32), path: Vec::new(), ty }
}

/// The query's own event, and the row as a record of each event that it goes to.
pub(super) fn row_events(
    cx: &mut Checker<'_>,
    row: Row,
    select: &Select,
) -> Res<(Place, Vec<(EventId, Data)>)> {
    let row = cx.record(row)?;
    let Type::Record(record) = type_of(cx, &row)? else { return Err(Failed) };
    let record = RecordType { name: Some(cx.def.name.clone()), ..Arc::unwrap_or_clone(record) };
    let own = event_for(cx, cx.def.clone(), Type::Record(Arc::new(record)));
    let mut rows = vec![(own.event, cx.data(row.clone(), &own.ty)?)];
    let Some(path) = &select.into else { return Ok((own, rows)) };
    let target = match cx.find(cx.frame.module, Namespace::Value, &path[0]) {
        Some(Target::Def(def)) if def == cx.def => return Ok((own, rows)),
        Some(Target::Def(def))
            if def.module == cx.def.module
                && def.item(cx.db).is_some_and(|it| it == cx.frame.item) =>
        {
            event_for(cx, def, own.ty.clone())
        }
        _ => cx.event_at(path)?,
    };
    cx.at(ast::path_span(path), |checker| {
        let def = checker.event_def(target.event);
        let is_rows = def
            .item(checker.db)
            .is_some_and(|it| matches!(it.kind, ItemKind::Query(..)) && it.name.text == def.name);
        let is_action = def
            .item(checker.db)
            .is_some_and(|it| matches!(it.kind, ItemKind::Event { is_action: true, .. }));
        if is_rows || is_action {
            let help = "insert into an event; a `rule` at the query's rows can `emit` an action";
            return checker.fail_with_help(
                Code::BadQuery,
                "rows cannot go into an action or a query",
                help,
            );
        }
        let Type::Record(wanted) = &target.ty else { return Err(Failed) };
        // What is left out is null, as in EPL, and not neutral, as in `emit`.
        let fields = checker.given(&row, wanted)?;
        let fields = checker
            .map(&fields, |c, it| c.data(it.value.clone().unwrap_or(Val::Unknown), it.ty))?;
        rows.push((target.event, Data::Record(fields)));
        Ok((own, rows))
    })
}

/// The event that this query's `insert into` declares.
pub(super) fn inserted_event(cx: &mut Checker<'_>) -> Res<Output> {
    let query = Def { name: cx.frame.item.name.text.clone(), ..cx.def.clone() };
    let Output::Query { place, .. } = &query.checked(cx.db).output else {
        return Err(Failed);
    };
    Ok(Output::Event { place: event_for(cx, cx.def.clone(), place.ty.clone()), is_action: false })
}

/// A row's arrays are good only while its event is the latest.
pub(super) fn refuse_arrays(cx: &mut Checker<'_>, query: &Query, ty: &Type) -> Res<()> {
    let is_prompt = matches!(query.streams(), [only] if !only.window.is_batch());
    let is_held = query.rate.is_some() || !query.is_per_event;
    if !has_array(ty) || is_prompt && !is_held {
        return Ok(());
    }
    let message = "an array can be selected only from the event that has just come";
    cx.fail_with_help(
        Code::Unsupported,
        message,
        "select single values, such as `xs[0]` or `min(xs)`",
    )
}
