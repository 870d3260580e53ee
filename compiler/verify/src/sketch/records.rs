//! The fields of events and actions as atoms.

use wai_program::{Comparison, Constant, Data, Expr, ExprId, PathStep, Ty};
use wai_schema::{Event, Kind, Shape, Slot};

use super::{Frame, Sketch};

/// A valid record of an action.
#[derive(Clone, Default)]
pub(crate) struct Given {
    /// Its constants say what the record holds there. Any other part may be anything.
    pub data: Option<Data>,
    /// The positions of fields that `data` says nothing of.
    pub keys: Vec<u32>,
    /// Whether this is its own step, or it is being judged.
    pub is_arriving: bool,
    /// Whether the last release, if there was one, is the same record.
    pub is_repeat: bool,
}

pub(crate) fn slot_at<'e>(event: &'e Event, path: &[PathStep]) -> Option<&'e Slot> {
    let (PathStep::Member(first), rest) = path.split_first()? else { return None };
    rest.iter().try_fold(event.fields.get(*first as usize)?, |slot, step| {
        match (&slot.shape, step) {
            (Shape::Record(fields), PathStep::Member(at)) => fields.get(*at as usize),
            (Shape::Array(array), PathStep::Element(_)) => Some(&array.element),
            _ => None,
        }
    })
}

impl Sketch<'_> {
    /// What is stored for a [`Expr::Field`] or a [`Expr::Len`].
    pub(super) fn field(&mut self, mut node: Expr, ty: Ty, frame: &Frame) -> ExprId {
        node.map_operands(|index| self.value(index, frame));
        self.field_on_canvas(node, ty, frame)
    }

    fn field_on_canvas(&mut self, node: Expr, ty: Ty, frame: &Frame) -> ExprId {
        let (Expr::Field(event, ref path) | Expr::Len(event, ref path)) = node else {
            return self.canvas.atom(ty);
        };
        let given = self.given.get(&event).cloned();
        // Every slice that judges a record reads that record.
        let key = (self.slice_of(event, frame).filter(|_| given.is_none()), node.clone());
        if let Some(&value) = self.fields.get(&key) {
            return value;
        }
        let Some(slot) = slot_at(&self.program.schema[event], path) else {
            return self.canvas.atom(ty);
        };
        let data = given.as_ref().and_then(|given| {
            let is_key = matches!(path[0], PathStep::Member(at) if given.keys.contains(&at));
            given.data.as_ref().filter(|_| !is_key)
        });
        let value = data.and_then(|data| self.part(data, path, slot, ty)).unwrap_or_else(|| {
            let value = self.atom_for(slot, ty, given.is_some());
            let last = path.iter().rposition(|step| matches!(step, PathStep::Element(_)));
            let mut exists = self.canvas.bool(true);
            if let Some(at) = last
                && let PathStep::Element(index) = path[at]
            {
                let len = self.field_on_canvas(Expr::Len(event, path[..at].into()), Ty::Int, frame);
                self.reductions.note_index(len, index);
                exists = self.canvas.is_below(index, len);
                let is_known = self.canvas.known(value);
                self.canvas.note(&[is_known], exists);
            }
            let may_be_nan = matches!(&slot.shape, Shape::Scalar(it) if it.may_be_nonfinite);
            // What an array holds is lost if it exceeds its capacity.
            if given.is_some() && !may_be_nan && last.is_none() && matches!(node, Expr::Field(..)) {
                let is_known = self.canvas.known(value);
                self.canvas.note(&[exists], is_known);
            }
            value
        });
        self.fields.insert(key, value);
        value
    }

    fn atom_for(&mut self, slot: &Slot, ty: Ty, is_valid: bool) -> ExprId {
        let canvas = &mut self.canvas;
        match &slot.shape {
            Shape::Scalar(scalar) => {
                let atom = canvas.atom_in(scalar, ty);
                if is_valid && ty == Ty::Float && !scalar.may_be_nonfinite {
                    let (size, infinity) =
                        (canvas.add(Expr::Abs(atom), ty), canvas.float(f64::INFINITY));
                    let is_finite = canvas.compare(size, Comparison::Less, infinity);
                    canvas.note_unless_unknown(is_finite);
                }
                atom
            }
            Shape::Array(array) => {
                let len = match array.fixed_len {
                    Some(fixed) => {
                        let fixed = canvas.int(fixed.into());
                        canvas.one_of(vec![fixed], ty)
                    }
                    None => {
                        let (len, beyond) =
                            (canvas.atom(ty), canvas.int(i64::from(array.max_len()) + 1));
                        let fits = canvas.is_below(len, beyond);
                        canvas.note_unless_unknown(fits);
                        len
                    }
                };
                self.reductions.note_array(len, array.fixed_len);
                len
            }
            Shape::Record(_) => canvas.atom(ty),
        }
    }

    /// The scalar at the end of the path, or the length there, if the data has a constant for it.
    fn part(&mut self, data: &Data, path: &[PathStep], slot: &Slot, ty: Ty) -> Option<ExprId> {
        Some(match (data, path) {
            (&Data::Scalar(expr), []) => {
                let (exprs, Shape::Scalar(scalar)) = (&self.program.exprs, &slot.shape) else {
                    return None;
                };
                let Expr::Const(constant) = exprs[expr] else { return None };
                let is_plain = exprs.ty(expr) == ty && constant != Constant::Unknown;
                let value = is_plain.then(|| self.canvas.add(Expr::Const(constant), ty))?;
                match scalar.kind {
                    Kind::F32 => self.canvas.add(Expr::RoundToF32(value), ty),
                    _ => value,
                }
            }
            (Data::List(items), []) => self.canvas.int(items.len() as i64),
            (&Data::Array { len, ref element, .. }, _) => {
                let Expr::Const(Constant::Int(len)) = self.program.exprs[len] else { return None };
                let len = self.canvas.int(len);
                let &[PathStep::Element(index), ref rest @ ..] = path else { return Some(len) };
                let (exists, value) =
                    (self.canvas.is_below(index, len), self.part(element, rest, slot, ty)?);
                self.canvas.only_if(exists, value)
            }
            (Data::Record(fields), [PathStep::Member(at), rest @ ..]) => {
                self.part(fields.get(*at as usize)?, rest, slot, ty)?
            }
            (Data::List(items), &[PathStep::Element(index), ref rest @ ..]) => {
                let options = items.iter().map(|item| self.part(item, rest, slot, ty));
                let options = options.collect::<Option<_>>()?;
                self.canvas.add(Expr::Pick { index, options }, ty)
            }
            _ => return None,
        })
    }
}
