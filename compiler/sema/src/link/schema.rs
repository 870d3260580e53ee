//! The schema: which fields are needed, and where they lie.

use wai_program::{Effect, Expr, ExprId, PathStep};
use wai_schema::{Array, Event, STAMP, Shape, Slot, Usage};
use wai_syntax::Dimension;

use super::Linker;
use crate::types::Type;

pub(crate) fn event(name: String, is_action: bool, ty: &Type) -> Event {
    let ros_type = if let Type::Record(record) = ty { record.ros_type.clone() } else { None };
    // A `.msg` file of no known package is matched by its fields, like a type written here.
    let ros_type = ros_type.filter(|name| name.contains('/'));
    let mut whole = shape(ty);
    if is_action && ty.find(&|scalar| scalar.is_position).is_some() {
        keep_times(ty, &mut whole);
    }
    let fields = if let Shape::Record(fields) = whole { fields } else { Vec::new() };
    Event { name, is_action, ros_type, fields, ..Event::default() }
}

/// A time beside a position may say when that is due, so a shorter one would be faster.
fn keep_times(ty: &Type, shape: &mut Shape) {
    match (ty, shape) {
        (Type::Scalar(ty), Shape::Scalar(scalar)) => {
            scalar.is_position |= ty.unit.dimension == Dimension::TIME;
        }
        (Type::Record(record), Shape::Record(slots)) => {
            let fields = record.fields.iter().zip(slots);
            fields.for_each(|((_, (ty, _)), slot)| keep_times(ty, &mut slot.shape));
        }
        (Type::Array(element, _), Shape::Array(array)) => {
            keep_times(element, &mut array.element.shape);
        }
        _ => {}
    }
}

pub(super) fn shape(ty: &Type) -> Shape {
    let slot = |name: &str, ty| Slot::new(name, shape(ty), Usage::Skipped);
    match ty {
        Type::Scalar(ty) => Shape::Scalar(ty.scalar.clone()),
        Type::Record(record) => {
            Shape::Record(record.fields.iter().map(|(name, (ty, _))| slot(name, ty)).collect())
        }
        Type::Array(element, fixed_len) => Shape::Array(Box::new(Array {
            element: slot("", element),
            fixed_len: *fixed_len,
            stride: 0,
        })),
    }
}

fn inner(slot: &mut Slot) -> &mut [Slot] {
    match &mut slot.shape {
        Shape::Scalar(_) => &mut [],
        Shape::Record(fields) => fields,
        Shape::Array(array) => std::slice::from_mut(&mut array.element),
    }
}

fn raise(slots: &mut [Slot], usage: Usage) {
    for slot in slots {
        slot.usage = slot.usage.max(usage);
        raise(inner(slot), usage);
    }
}

/// Marks each slot along the path as read, and returns what lies within the last.
fn read<'a>(event: &'a mut Event, path: &[PathStep]) -> &'a mut [Slot] {
    path.iter().fold(&mut event.fields[..], |slots, step| {
        let slot = &mut slots[if let PathStep::Member(at) = *step { at as usize } else { 0 }];
        slot.usage = Usage::Read;
        inner(slot)
    })
}

/// Marks the field that an event's `for each` names, and the stamp that tells a new element from a
/// repeated one.
pub(super) fn mark_key(event: &mut Event, [array, field]: [usize; 2]) {
    let path = [PathStep::Member(array as u32), PathStep::Element(ExprId(0))];
    let key = &mut read(event, &path)[field];
    key.usage = Usage::Read;
    if let Shape::Scalar(scalar) = &mut key.shape {
        scalar.is_key = true;
    }
    let stamp = STAMP.iter().try_fold(read(event, &path), |slots, name| {
        let slot = slots.iter_mut().find(|slot| slot.name == *name)?;
        slot.usage = Usage::Read;
        Some(inner(slot))
    });
    for slot in stamp.into_iter().flatten() {
        if let Shape::Scalar(scalar) = &mut slot.shape {
            (slot.usage, scalar.may_be_missing) = (Usage::Read, true);
        }
    }
}

impl Linker<'_> {
    pub(super) fn mark_emitted(&mut self) {
        let events = &mut self.program.schema.events;
        for (_, effect) in self.program.rules.iter().flat_map(|rule| &rule.effects) {
            if let Effect::Emit(event, _) = effect {
                events[event.0 as usize].is_emitted = true;
            }
        }
        for (event, _) in self.program.queries.iter().flat_map(|query| &query.rows) {
            events[event.0 as usize].is_emitted = true;
        }
    }

    pub(super) fn lay_out(&mut self) {
        let (exprs, events) = (&self.program.exprs, &mut self.program.schema.events);
        for id in (0..exprs.len() as u32).map(ExprId) {
            if let Expr::Field(event, path) | Expr::Len(event, path) = &exprs[id] {
                read(&mut events[event.0 as usize], path);
            }
            if let Expr::Unpack { byte, .. } = exprs[id]
                && let Expr::Field(event, path) = &exprs[byte]
                && let [Slot { shape: Shape::Scalar(byte), .. }] =
                    read(&mut events[event.0 as usize], &path[..path.len() - 1])
            {
                byte.is_packed = true;
            }
        }
        for (_, effect) in self.program.rules.iter().flat_map(|rule| &rule.effects) {
            match effect {
                Effect::SetField(action, path, _) | Effect::Limit { action, path, .. } => {
                    raise(read(&mut events[action.0 as usize], path), Usage::Read);
                }
                _ => {}
            }
        }
        for query in &self.program.queries {
            raise(&mut events[query.event().0 as usize].fields, Usage::Read);
        }
        for event in events {
            if event.is_action || event.is_emitted {
                raise(&mut event.fields, Usage::Carried);
            }
            event.lay_out();
        }
    }
}
