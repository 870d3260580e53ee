//! Visits every scalar of one or more records of an event, side by side.

use wai_ir::{Address, Binary, Unary, Value};
use wai_schema::{EventId, Scalar, Shape, Slot};

use super::leaf::{Leaf, Record, leaves_of};
use crate::Lowering;
use crate::expr::Val;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Position {
    Member(u32),
    Element(Value),
}

/// One scalar, as each of the records has it.
pub(crate) struct Spot<'a> {
    pub scalar: &'a Scalar,
    pub path: &'a [Position],
    /// Not yet confined to the domain.
    pub vals: Vec<Val>,
    /// Set this to change the first record, whose arrays must then lie in the state.
    pub replacement: Option<Val>,
}

/// Says whether all is well at a spot.
type Visit<'v, 'p> = &'v mut dyn FnMut(&mut Lowering<'p>, &mut Spot<'_>) -> Value;

struct Walk<'v, 'p> {
    records: &'v mut [Record],
    visit: Visit<'v, 'p>,
    path: Vec<Position>,
}

impl<'p> Lowering<'p> {
    /// For each leaf of the fixed part, whether all is well with it. For an array that takes
    /// its being known, and equally long in every record.
    pub fn walk(
        &mut self,
        event: EventId,
        records: &mut [Record],
        visit: Visit<'_, 'p>,
    ) -> Vec<Value> {
        let (mut walk, mut verdicts) = (Walk { records, visit, path: Vec::new() }, Vec::new());
        self.walk_fields(&mut walk, &self.program.schema[event].fields, None, &mut verdicts);
        verdicts
    }

    fn walk_fields(
        &mut self,
        walk: &mut Walk<'_, 'p>,
        slots: &[Slot],
        frames: Option<&[Address]>,
        verdicts: &mut Vec<Value>,
    ) {
        for (index, slot) in (0..).zip(slots) {
            walk.path.push(Position::Member(index));
            self.walk_slot(walk, slot, frames, verdicts);
            walk.path.pop();
        }
    }

    fn walk_slot(
        &mut self,
        walk: &mut Walk<'_, 'p>,
        slot: &Slot,
        frames: Option<&[Address]>,
        verdicts: &mut Vec<Value>,
    ) {
        let leaves = |this: &mut Self| -> Vec<Leaf> {
            match frames {
                Some(frames) => frames
                    .iter()
                    .map(|frame| this.load_leaf(frame.plus(slot.offset), slot))
                    .collect(),
                None => walk.records.iter().map(|record| record.leaves[&slot.offset]).collect(),
            }
        };
        match &slot.shape {
            _ if !slot.is_stored() => {}
            Shape::Record(fields) => self.walk_fields(walk, fields, frames, verdicts),
            Shape::Scalar(scalar) => {
                let vals = leaves(self).into_iter().map(|leaf| self.decode(scalar, leaf)).collect();
                let mut spot = Spot { scalar, path: &walk.path, vals, replacement: None };
                verdicts.push((walk.visit)(self, &mut spot));
                let Some(leaf) = spot.replacement.map(|val| self.encode(scalar, val)) else {
                    return;
                };
                match frames {
                    Some(frames) => self.store_leaf(frames[0].plus(slot.offset), slot, leaf),
                    None => walk.records[0].leaves.extend([(slot.offset, leaf)]),
                }
            }
            Shape::Array(array) => {
                let arrays = leaves(self).into_iter().zip(&*walk.records);
                let arrays: Vec<_> =
                    arrays.map(|(leaf, record)| self.elements(array, leaf, record.tail)).collect();
                let are_alike = arrays.iter().fold(Value::TRUE, |so_far, other| {
                    let is_as_long = self.b.equal(other.len, arrays[0].len);
                    self.b.all([so_far, other.is_known, is_as_long])
                });
                let (is_well, zero) = (self.b.local(are_alike), self.b.int(0));
                let len = self.b.select(are_alike, arrays[0].len, zero);
                self.each_index(len, |this, index| {
                    let frames: Vec<_> = arrays
                        .iter()
                        .map(|elements| this.element(array, elements.first, index))
                        .collect();
                    let mut inner = Vec::new();
                    walk.path.push(Position::Element(index));
                    this.walk_slot(walk, &array.element, Some(&frames), &mut inner);
                    walk.path.pop();
                    let all = this.b.all(inner);
                    this.update(is_well, Binary::And, all);
                });
                verdicts.push(self.b.read(is_well));
            }
        }
    }

    /// Whether two records hold the same, with unknown the same as unknown.
    pub fn are_same_records(&mut self, event: EventId, a: &Record, b: &Record) -> Value {
        let each = self.walk(event, &mut [a.clone(), b.clone()], &mut |this, spot| {
            this.are_same(spot.vals[0], spot.vals[1])
        });
        self.b.all(each)
    }

    /// Whether an action may go out as far as its fields' types say, and the same for each leaf.
    pub fn validity(&mut self, action: EventId, record: &Record) -> (Value, Vec<Value>) {
        let each = self.walk(action, &mut [record.clone()], &mut |this, spot| {
            this.is_valid(spot.scalar, spot.vals[0])
        });
        // Zero times every plain float is zero only if they are all finite: one instruction each.
        let (zero, mut others) = (self.b.float(0.0), Vec::new());
        // Two products, so that the multiplications do not all wait for each other.
        let mut products = [zero; 2];
        for (slot, &is_valid) in
            leaves_of(&self.program.schema[action].fields).into_iter().zip(&each)
        {
            match &slot.shape {
                Shape::Scalar(scalar)
                    if scalar.kind.is_float()
                        && scalar.domain.is_none()
                        && !scalar.may_be_nonfinite =>
                {
                    products =
                        [products[1], self.b.multiply(products[0], record.leaves[&slot.offset][0])];
                }
                _ => others.push(is_valid),
            }
        }
        others.push(self.b.equal(products[0], products[1]));
        (self.b.all(others), each)
    }

    fn is_valid(&mut self, scalar: &Scalar, val: Val) -> Value {
        let confined = self.confine(scalar, val);
        if !scalar.kind.is_float() {
            return self.is_known(confined);
        }
        let (magnitude, infinity) =
            (self.b.unary(Unary::Abs, val.value), self.b.float(f64::INFINITY));
        let is_finite = self.b.less(magnitude, infinity);
        if scalar.may_be_nonfinite {
            self.b.implies(is_finite, confined.flag)
        } else {
            self.b.and(is_finite, confined.flag)
        }
    }
}
