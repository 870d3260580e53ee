//! What each column of a header holds, worked out once.

use std::collections::BTreeMap;

use wai_schema::{Event, EventId, Kind, Schema, Shape, Slot};

use super::columns::{Column, Target};
use super::header::{Header, Sole};
use super::owned::Owned;
use super::units::is_same_unit;
use crate::coverage::{Coverage, parts};
use crate::error::{Problem, quoted};
use crate::names::is_misspelling;
use crate::text::sole_event;
use crate::unrecorded::Unrecorded;

/// The most elements that one event's columns may skip. Every row pays for them.
const MAX_SKIPPED_ELEMENTS: u64 = 1 << 16;

/// How a row says which events it holds.
pub(crate) enum Layout {
    Long {
        column: usize,
        sole: Option<EventId>,
        owned: Vec<Owned>,
    },
    Sole(EventId),
    /// Events come before actions.
    Wide(Vec<EventId>),
}

/// The columns of one slot.
pub(crate) enum Source {
    Cell(usize),
    /// By the index of a field or an element.
    Parts(BTreeMap<u32, Source>),
}

#[derive(Default)]
pub(crate) struct EventPlan {
    /// Columns and offsets of the kinds that have a loop of their own.
    pub floats: Vec<(usize, u32)>,
    pub bools: Vec<(usize, u32)>,
    pub others: Vec<(Slot, Source)>,
    /// The columns of all its fields, stored or not, in order.
    pub columns: Vec<usize>,
    /// A column that is named after the event, and says whether a wide row holds it.
    pub marker: Option<usize>,
    pub unrecorded: Unrecorded,
    /// Why its records cannot be read. That only matters once one comes.
    pub refusal: Option<Problem>,
    pub has_come: bool,
}

type Claims<'a> = Vec<(usize, Target<'a>)>;

pub(crate) fn plan(header: &Header, schema: &Schema) -> Result<(Layout, Vec<EventPlan>), Problem> {
    let sole = match header.sole {
        Sole::Declared => sole_event(schema),
        Sole::Named(id) => Some(id),
        Sole::Nobody => None,
    };
    let columns: Vec<Column> = header.names.iter().map(|name| Column::new(name)).collect();
    refuse_twins(header)?;
    let (claims, strangers) = claim(header, &columns, schema, sole);
    let is_wide =
        header.event.is_none() && claims.iter().flatten().any(|(_, target)| target.names_event);
    let owned = if header.event.is_some() { owned(schema, &claims) } else { Vec::new() };
    let mut plans = Vec::new();
    for (event, claims) in schema.events.iter().zip(claims) {
        let prefix = if is_wide { event.name.as_str() } else { "" };
        let (mut plan, coverage) = EventPlan::new(event, claims, header, &columns)?;
        let is_absent = is_wide && plan.columns.is_empty() && plan.marker.is_none();
        if is_absent {
            refuse_misspelt_event(event, &strangers)?;
        }
        let usable = coverage.require_read(event, prefix, &strangers);
        plan.refusal =
            usable.and_then(|()| coverage.refuse_misspellings(event, prefix, &strangers)).err();
        if let Some(refusal) = plan.refusal.take_if(|_| is_wide && !is_absent) {
            return Err(refusal);
        }
        plans.push(plan);
    }
    let near_event = strangers.iter().find(|name| is_misspelling(name, "event"));
    let layout = match (header.event, sole, near_event) {
        (Some(column), ..) => Layout::Long { column, sole, owned },
        _ if is_wide => {
            let mut ids: Vec<EventId> = schema.ids().collect();
            ids.retain(|id| {
                !plans[id.0 as usize].columns.is_empty() || plans[id.0 as usize].marker.is_some()
            });
            ids.sort_by_key(|&id| schema[id].is_action);
            Layout::Wide(ids)
        }
        (_, None, _) if header.sole == Sole::Nobody => Layout::Wide(Vec::new()),
        (_, _, Some(near)) if header.dialect.is_none() && header.sole == Sole::Declared => {
            return Err(Problem::new(format!(
                "the header has no `event` column, only {}",
                quoted(near)
            )));
        }
        (_, Some(sole), _) => {
            plans[sole.0 as usize].refusal.take().map_or(Ok(Layout::Sole(sole)), Err)?
        }
        _ => {
            schema.events.iter().try_for_each(|event| refuse_misspelt_event(event, &strangers))?;
            return Err(Problem::new("the header does not say which event a row is").hint(
                "add an `event` column, or name the columns after their events, as in `odom.speed`; \
                for a file that is named after its topic, use `--merge`",
            ));
        }
    };
    Ok((layout, plans))
}

/// Gives each event its columns, and lists the names that are left over.
fn claim<'a>(
    header: &Header,
    columns: &[Column],
    schema: &'a Schema,
    sole: Option<EventId>,
) -> (Vec<Claims<'a>>, Vec<String>) {
    let mut claims: Vec<Claims> = schema.ids().map(|_| Vec::new()).collect();
    let mut strangers = Vec::new();
    for (index, column) in
        columns.iter().enumerate().filter(|(index, _)| Some(*index) != header.event)
    {
        let mut offer = |in_any_case: bool| {
            let mut is_claimed = false;
            for id in
                schema.ids().filter(|&id| !matches!(header.sole, Sole::Named(own) if own != id))
            {
                let may_be_bare = header.event.is_some() || sole == Some(id);
                if let Some(target) = column.find(&schema[id], may_be_bare, in_any_case) {
                    claims[id.0 as usize].push((index, target));
                    is_claimed = true;
                }
            }
            is_claimed
        };
        if !offer(false) && !offer(true) && index != header.time && !header.names[index].is_empty()
        {
            strangers.push(header.names[index].clone());
        }
    }
    (claims, strangers)
}

fn owned(schema: &Schema, claims: &[Claims]) -> Vec<Owned> {
    let mut owned = BTreeMap::new();
    for (event, claims) in schema.events.iter().zip(claims) {
        // A column such as `battery` beside the event's own is likelier a field of another.
        let has_fields = claims.iter().any(|(_, target)| target.slot.is_some());
        for &(column, ref target) in claims {
            let is_marker = target.slot.is_none();
            if target.names_event && !(is_marker && has_fields) {
                let owner = event.name.clone();
                owned.insert(column, Owned { column, is_marker, owner, readers: Vec::new() });
            }
        }
    }
    for (id, claims) in schema.ids().zip(claims) {
        for (column, _) in claims {
            owned.entry(*column).and_modify(|it| it.readers.push(id));
        }
    }
    owned.into_values().collect()
}

fn refuse_twins(header: &Header) -> Result<(), Problem> {
    for name in [Some(header.time), header.event].into_iter().flatten().map(|at| &header.names[at])
    {
        if header.names.iter().filter(|other| *other == name).count() > 1 {
            return Err(Problem::new(format!("there are two columns {}", quoted(name))));
        }
    }
    Ok(())
}

/// Refuses `odmo.speed` in a header that has nothing of `odom`.
fn refuse_misspelt_event(event: &Event, strangers: &[String]) -> Result<(), Problem> {
    let fields: Vec<String> = event.leaves().into_iter().map(|(name, _)| name).collect();
    for found in strangers.iter().filter(|_| !event.is_emitted) {
        let mut meant = fields.iter().map(|field| format!("{}.{field}", event.name));
        if let Some(meant) = meant.find(|meant| found.contains('.') && is_misspelling(found, meant))
        {
            let cause =
                format!("{} is not declared, and no column holds `{}`", quoted(found), event.name);
            return Err(Problem::new(cause).hint(format!("did you mean `{meant}`?")));
        }
    }
    Ok(())
}

impl EventPlan {
    fn new(
        event: &Event,
        claims: Claims,
        header: &Header,
        columns: &[Column],
    ) -> Result<(EventPlan, Coverage), Problem> {
        let (mut plan, mut fields) = (EventPlan::default(), BTreeMap::new());
        for (column, target) in claims {
            let name = || quoted(&header.names[column]);
            let Some(slot) = target.slot else {
                plan.marker = Some(column);
                continue;
            };
            if let Some((found, declared)) = columns[column].unit.zip(unit(slot))
                && slot.is_stored()
                && !is_same_unit(found, declared)
            {
                let cause =
                    format!("the column {} is not in `{declared}`, its field's unit", name());
                return Err(Problem::new(cause)
                    .hint("convert the column, or declare the field in its unit"));
            }
            if !insert(&mut fields, &target.steps, column) {
                return Err(Problem::new(format!("the column {} repeats an earlier one", name())));
            }
            plan.columns.push(column);
        }
        if skipped_elements(&event.fields, &fields, false) > MAX_SKIPPED_ELEMENTS {
            let cause = format!(
                "the columns of `{}` skip more than {MAX_SKIPPED_ELEMENTS} elements of its arrays",
                event.name
            );
            return Err(Problem::new(cause).hint("number an array's columns from 0"));
        }
        let mut coverage = Coverage::new(&event.fields);
        cover(&mut coverage, &event.fields, &fields, false);
        plan.unrecorded = Unrecorded::new(event, &coverage);
        plan.flatten(&event.fields, fields);
        Ok((plan, coverage))
    }

    fn flatten(&mut self, slots: &[Slot], sources: BTreeMap<u32, Source>) {
        for (index, source) in sources {
            let slot = &slots[index as usize];
            match (&slot.shape, source) {
                _ if !slot.is_stored() => {}
                (Shape::Record(fields), Source::Parts(sources)) => self.flatten(fields, sources),
                (Shape::Scalar(scalar), Source::Cell(column)) if scalar.kind == Kind::F64 => {
                    self.floats.push((column, slot.offset))
                }
                (Shape::Scalar(scalar), Source::Cell(column)) if scalar.kind == Kind::Bool => {
                    self.bools.push((column, slot.offset))
                }
                (_, source) => self.others.push((slot.clone(), source)),
            }
        }
    }
}

pub(super) fn unit(slot: &Slot) -> Option<&str> {
    match &slot.shape {
        Shape::Scalar(scalar) => Some(scalar.unit.as_str()).filter(|unit| !unit.is_empty()),
        Shape::Array(array) => unit(&array.element),
        Shape::Record(_) => None,
    }
}

/// Fails if another column already holds that slot, a part of it or the whole that it is in.
fn insert(sources: &mut BTreeMap<u32, Source>, steps: &[u32], column: usize) -> bool {
    match steps {
        [] => false,
        [last] => sources.insert(*last, Source::Cell(column)).is_none(),
        [step, rest @ ..] => match sources.entry(*step).or_insert(Source::Parts(BTreeMap::new())) {
            Source::Parts(inner) => insert(inner, rest, column),
            Source::Cell(_) => false,
        },
    }
}

/// The elements that have no column, though a later one has.
fn skipped_elements(slots: &[Slot], sources: &BTreeMap<u32, Source>, is_array: bool) -> u64 {
    let last = sources.keys().next_back().filter(|_| is_array);
    let within = sources.iter().map(|(&index, source)| {
        match (&slots[if is_array { 0 } else { index as usize }], source) {
            (slot, Source::Parts(inner)) if slot.is_stored() => {
                skipped_elements(parts(slot), inner, matches!(slot.shape, Shape::Array(_)))
            }
            _ => 0,
        }
    });
    last.map_or(0, |&last| u64::from(last) + 1 - sources.len() as u64) + within.sum::<u64>()
}

fn cover(coverage: &mut Coverage, slots: &[Slot], sources: &BTreeMap<u32, Source>, is_array: bool) {
    for (&index, source) in sources {
        let index = if is_array { 0 } else { index as usize };
        let (slot, part) = (&slots[index], &mut coverage.parts[index]);
        part.is_recorded = true;
        match source {
            Source::Cell(_) => _ = part.record_all(),
            Source::Parts(inner) => {
                cover(part, parts(slot), inner, matches!(slot.shape, Shape::Array(_)))
            }
        }
    }
}
