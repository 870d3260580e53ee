//! The record of one move, with a variable for each field that is known and within its domain.

use num_traits::ToPrimitive;
use wai_ir::{Ty, Width};
use wai_program::{Path, PathStep, Program};
use wai_schema::{Domain, EventId, Kind, Scalar, Shape, Slot};

use super::logic::{Id, Sum};
use super::point::Point;
use super::reals::{Reals, decimal};
use crate::Record;
use crate::input::{Inputs, MAX_ELEMENTS};
use crate::term::{Range, Role, Term, Terms};

#[derive(Clone)]
pub(super) struct Field {
    /// As a rule spells it after the event's name.
    pub name: String,
    /// It is `None` within an array.
    pub path: Option<Path>,
    pub scalar: Scalar,
    pub var: Id,
    term: Term,
}

#[derive(Clone)]
pub(super) struct Fields {
    pub event: EventId,
    pub all: Vec<Field>,
    pub inputs: Inputs,
    /// The ends of the domains.
    pub ends: Vec<Sum>,
    pub within_domains: Vec<Id>,
}

impl Fields {
    pub fn new(program: &Program, event: EventId, terms: &mut Terms, reals: &mut Reals) -> Fields {
        let (all, inputs, ends, within_domains) = Default::default();
        let mut fields = Fields { event, all, inputs, ends, within_domains };
        fields.add_all(&program.schema[event].fields, "", Some(&[]), (terms, reals));
        fields
    }

    fn add_all(
        &mut self,
        slots: &[Slot],
        prefix: &str,
        path: Option<&[PathStep]>,
        (terms, reals): (&mut Terms, &mut Reals),
    ) {
        for (index, slot) in (0..).zip(slots) {
            let path = path.map(|path| [path, &[PathStep::Member(index)]].concat());
            self.add(slot, format!("{prefix}{}", slot.name), path.as_deref(), (terms, reals));
        }
    }

    fn add(
        &mut self,
        slot: &Slot,
        name: String,
        path: Option<&[PathStep]>,
        (terms, reals): (&mut Terms, &mut Reals),
    ) {
        self.inputs.0.insert(format!("{name}?"), Term::TRUE);
        match &slot.shape {
            _ if !slot.is_stored() => {}
            Shape::Record(slots) => self.add_all(slots, &format!("{name}."), path, (terms, reals)),
            Shape::Array(array) => {
                for index in 0..array.fixed_len.filter(|&len| len <= MAX_ELEMENTS).unwrap_or(0) {
                    self.add(&array.element, format!("{name}[{index}]"), None, (terms, reals));
                }
            }
            Shape::Scalar(scalar) => {
                let (low, high) = scalar.int_range();
                let (range, ends) = match (&scalar.kind, scalar.domain) {
                    (Kind::Bool, _) => (Range::full(Ty::Bool), None),
                    (Kind::F32 | Kind::F64, Some(Domain::Float(low, high))) => (
                        Range::of_width(Width::F64),
                        Some([low, high].map(|it| Sum::from(decimal(it)))),
                    ),
                    (Kind::F32 | Kind::F64, _) => (Range::of_width(Width::F64), None),
                    _ => (Range::Int(low, high), Some([low, high].map(Sum::from))),
                };
                let term = terms.var(Role::Input, range, 0);
                let var = reals.declare(terms, term);
                for (end, is_low) in ends.into_iter().flatten().zip([true, false]) {
                    if !reals.may_be_infinite(&end) {
                        let excess = if is_low {
                            end.minus(&var.into())
                        } else {
                            Sum::from(var).minus(&end)
                        };
                        self.within_domains.push(reals.logic.at_most_zero(&excess));
                        self.ends.push(end);
                    }
                }
                self.inputs.0.insert(name.clone(), term);
                self.all.push(Field {
                    name,
                    path: path.map(Path::from),
                    scalar: scalar.clone(),
                    var,
                    term,
                });
            }
        }
    }

    pub fn vars(&self) -> Vec<Id> {
        self.all.iter().map(|field| field.var).collect()
    }

    /// The record with the nearest values that the machine can hold.
    pub fn record(&self, program: &Program, terms: &Terms, time: i64, point: &Point) -> Record {
        let bits = self.all.iter().map(|field| {
            let value = point.get(field.var);
            let bits = match field.scalar.kind {
                Kind::F32 => value.to_f32().map(|it| f64::from(it).to_bits()),
                Kind::F64 => value.to_f64().map(f64::to_bits),
                _ => value.to_i64().map(|int| int as u64),
            };
            (field.term, bits.unwrap_or(0))
        });
        let event = &program.schema[self.event];
        let fields = self.inputs.read(terms, &bits.collect(), program, &event.fields, "");
        Record { time, event: Some(event.name.clone()), fields }
    }
}
