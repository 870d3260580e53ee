//! Lets each slice hear the sensors behind the events that it reads, so that one robot's dead
//! sensor stops that robot, though the others still send on the same event.

use wai_analysis::Silence;
use wai_program::{Expr, IdSet, PathStep, Program, SlicingId};
use wai_schema::{EventId, Kind, Shape};

pub(super) fn bind_sensors(program: &mut Program) {
    let mut bound = program.slicings.iter().flat_map(|slicing| &slicing.bindings);
    if !bound.any(|binding| program.schema[binding.0].is_emitted) {
        return;
    }
    let silence = Silence::of(program);
    let bearing: IdSet<_> = silence.bearing_on_actions().iter().map(|it| it.event).collect();
    let mut wanted = Vec::new();
    for (id, slicing) in (0..).map(SlicingId).zip(&program.slicings) {
        for &(event, _) in slicing.bindings.iter().filter(|it| program.key_mask(id, it.0) != 0) {
            let sensors = silence.behind(event, None);
            let sensors = sensors.iter().map(|it| it.event).filter(|it| bearing.contains(it));
            wanted.extend(sensors.map(|sensor| (id, event, sensor)));
        }
    }
    for (id, event, sensor) in wanted {
        bind_like(program, id, event, sensor);
    }
}

/// Binds the sensor by the keys that `event` has, if it has fields of the same names and types.
fn bind_like(program: &mut Program, id: SlicingId, event: EventId, sensor: EventId) -> Option<()> {
    program.binding(id, sensor).is_empty().then_some(())?;
    let mut places = Vec::new();
    for (field, (name, key)) in program.binding(id, event).iter().zip(&program[id].keys) {
        let Some(field) = *field else {
            places.push(None);
            continue;
        };
        let at = program.schema[sensor].fields.iter().position(|slot| {
            slot.name == *name
                && matches!(&slot.shape, Shape::Scalar(own) if are_alike(&own.kind, &key.kind))
        })?;
        places.push(Some((PathStep::Member(at as u32), program.exprs.ty(field))));
    }
    let mut field = |(step, ty)| program.exprs.add(Expr::Field(sensor, [step].into()), ty);
    let fields = places.into_iter().map(|place| place.map(&mut field)).collect();
    program.slicings[id.0 as usize].bindings.push((sensor, fields));
    Some(())
}

fn are_alike(a: &Kind, b: &Kind) -> bool {
    a == b || matches!((a, b), (Kind::Int { .. }, Kind::Int { .. }))
}
