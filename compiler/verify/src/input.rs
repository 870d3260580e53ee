//! One record whose fields are variables, and the values that an assignment gives it.

use std::collections::BTreeMap;

use wai_ir::{Ty, Unary, Width};
use wai_program::{Constant, Expr, PathStep, Program, Reduction};
use wai_schema::{
    Array, Event, Kind, MAX_RECORD_BYTES, SIZE_OFFSET, Scalar, Shape, Slot, Symbol, Value, encoding,
};

use crate::exec::{Content, Memory, World};
use crate::term::{Assignment, Range, Role, Term, Terms};

/// Arrays up to this long are followed element by element.
pub(crate) const MAX_ELEMENTS: u32 = 32;

/// The variables, by the path of their field. `?` after it says that it is known, `#` is a length.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs(pub BTreeMap<String, Term>);

/// How many elements are worth trying in a witness: one more than the program counts to.
pub(crate) fn elements_to_try(program: &Program) -> u32 {
    let exprs = &program.exprs;
    let number = |expr| if let Expr::Const(Constant::Int(int)) = exprs[expr] { int } else { 0 };
    let is_count = |expr| matches!(exprs[expr], Expr::Len(..) | Expr::Reduce { .. });
    let numbers = (0..exprs.len() as u32).map(|id| match &exprs[wai_program::ExprId(id)] {
        &Expr::Compare(_, a, b, _) if is_count(a) || is_count(b) => number(a).max(number(b)),
        Expr::Field(_, path) => path.iter().fold(0, |most, step| match *step {
            PathStep::Element(index) => most.max(number(index)),
            PathStep::Member(_) => most,
        }),
        _ => 0,
    });
    numbers.filter(|&number| number < MAX_ELEMENTS.into()).fold(1, i64::max) as u32 + 1
}

struct Writer<'a> {
    world: &'a mut World,
    inputs: &'a mut Inputs,
    memory: Memory,
    /// The most elements in an array of no declared length, or `None` for any array.
    elements: Option<u32>,
    end: u32,
    /// Where each array lies that is not followed.
    opaque: Vec<u32>,
}

/// The strings that the program has, if it may be looking them up in an array, as joints are.
pub(crate) fn roll_call(program: &Program) -> Option<Vec<Symbol>> {
    let exprs =
        || (0..program.exprs.len() as u32).map(|id| &program.exprs[wai_program::ExprId(id)]);
    let names = exprs().filter_map(|expr| match *expr {
        Expr::Const(Constant::Text(name)) if name != Symbol::of("") => Some(name),
        _ => None,
    });
    let names: Vec<_> = names.collect();
    let looks_up = exprs().any(|it| matches!(it, Expr::Reduce { op: Reduction::IndexOf, element: Some(element), .. } if program.exprs.ty(*element) == wai_program::Ty::Text));
    (looks_up && (2..=MAX_ELEMENTS as usize).contains(&names.len())).then_some(names)
}

impl Inputs {
    /// Each array of strings holds the names, each other array of scalars has an element for each
    /// name, and the rest have two.
    pub fn with_names(terms: &mut Terms, event: &Event, names: &[Symbol]) -> Inputs {
        let (mut inputs, mut pending) = (Inputs::default(), Vec::new());
        pending.extend(event.fields.iter().map(|slot| (slot, slot.name.clone())));
        while let Some((slot, path)) = pending.pop() {
            match &slot.shape {
                Shape::Record(slots) => {
                    pending.extend(slots.iter().map(|slot| (slot, format!("{path}.{}", slot.name))))
                }
                Shape::Array(array) if slot.is_stored() && !array.is_packed() => {
                    let scalar =
                        if let Shape::Scalar(it) = &array.element.shape { Some(it) } else { None };
                    let len =
                        array.fixed_len.map_or(scalar.map_or(2, |_| names.len()), |it| it as usize);
                    inputs.0.extend(
                        array
                            .fixed_len
                            .is_none()
                            .then(|| (format!("{path}#"), terms.int(len as i64))),
                    );
                    for (at, name) in names.iter().enumerate().take(len) {
                        let path = format!("{path}[{at}]");
                        match scalar {
                            Some(it) if it.kind == Kind::String => {
                                _ = inputs.0.insert(path, terms.int(name.0 as i64))
                            }
                            _ => pending.push((&array.element, path)),
                        }
                    }
                }
                _ => {}
            }
        }
        inputs
    }

    /// The record's memory, without its time and kind, and its size.
    pub fn write(
        &mut self,
        world: &mut World,
        event: &Event,
        elements: Option<u32>,
    ) -> (Memory, Term) {
        let (memory, end) = (world.memories.add(Content::Anything), event.blank.len() as u32);
        let mut writer = Writer { world, inputs: self, memory, elements, end, opaque: Vec::new() };
        event.fields.iter().for_each(|slot| writer.slot(slot, 0, &slot.name));
        let beyond = Range::Int(writer.end.into(), MAX_RECORD_BYTES.max(writer.end).into());
        let mut size = writer.world.terms.int(writer.end.into());
        for at in std::mem::take(&mut writer.opaque) {
            let start = writer.world.terms.havoc(beyond);
            writer.put(at, Width::U32, start);
            size = writer.world.terms.havoc(beyond);
        }
        if event.has_tail {
            writer.put(SIZE_OFFSET, Width::U32, size);
        }
        (writer.memory, size)
    }

    pub fn read(
        &self,
        terms: &Terms,
        assignment: &Assignment,
        program: &Program,
        slots: &[Slot],
        prefix: &str,
    ) -> Vec<(String, Value)> {
        let stored = slots.iter().filter(|slot| slot.is_stored());
        let read = |slot: &Slot| {
            self.value(terms, assignment, program, slot, &format!("{prefix}{}", slot.name))
        };
        stored.map(|slot| (slot.name.clone(), read(slot))).collect()
    }

    fn value(
        &self,
        terms: &Terms,
        given: &Assignment,
        program: &Program,
        slot: &Slot,
        path: &str,
    ) -> Value {
        let bits =
            |suffix| self.0.get(&format!("{path}{suffix}")).map(|&var| terms.value(var, given));
        match (&slot.shape, bits("")) {
            _ if bits("?") == Some(0) => Value::Unknown,
            (Shape::Record(slots), _) => {
                Value::Record(self.read(terms, given, program, slots, &format!("{path}.")))
            }
            (Shape::Array(array), _)
                if let Some(len) = bits("#").or(array.fixed_len.map(u64::from)) =>
            {
                let item = |index| {
                    self.value(terms, given, program, &array.element, &format!("{path}[{index}]"))
                };
                Value::List((0..len).map(item).collect())
            }
            (Shape::Scalar(scalar), Some(bits)) => match &scalar.kind {
                Kind::Bool => Value::Bool(bits != 0),
                Kind::F32 | Kind::F64 if f64::from_bits(bits).is_nan() => Value::Unknown,
                Kind::F32 | Kind::F64 => Value::Float(f64::from_bits(bits)),
                Kind::Int { .. } => Value::Int(bits as i64),
                Kind::Enum(names) => {
                    names.get(bits as usize).cloned().map_or(Value::Unknown, Value::Text)
                }
                Kind::String if Symbol(bits) == Symbol::UNKNOWN => Value::Unknown,
                Kind::String => {
                    let text = program.symbols.text(Symbol(bits));
                    let text = text.filter(|text| {
                        Symbol::of(text) == Symbol(bits) && !text.contains(char::is_control)
                    });
                    Value::Text(text.map_or_else(|| format!("text {bits:x}"), String::from))
                }
            },
            _ => Value::Unknown,
        }
    }
}

impl Writer<'_> {
    fn slot(&mut self, slot: &Slot, frame: u32, path: &str) {
        match &slot.shape {
            _ if !slot.is_stored() => {}
            Shape::Scalar(scalar) => self.scalar(scalar, frame + slot.offset, path),
            Shape::Array(array) => self.array(array, frame + slot.offset, path),
            Shape::Record(slots) => slots
                .iter()
                .for_each(|slot| self.slot(slot, frame, &format!("{path}.{}", slot.name))),
        }
    }

    fn scalar(&mut self, scalar: &Scalar, at: u32, path: &str) {
        let default = match scalar.neutral() {
            Value::Bool(bool) => bool.into(),
            Value::Int(int) if scalar.kind.is_float() => (int as f64).to_bits(),
            Value::Int(int) => int as u64,
            Value::Float(float) if scalar.kind == Kind::F32 => f64::from(float as f32).to_bits(),
            Value::Float(float) => float.to_bits(),
            Value::Text(text) if scalar.kind == Kind::String => Symbol::of(&text).0,
            _ => 0,
        };
        let width = match scalar.kind {
            Kind::Bool => Width::Bool,
            Kind::F32 => Width::F32,
            Kind::F64 => Width::F64,
            _ => Width::I64,
        };
        let value = self.var(path.to_owned(), Range::of_width(width), default);
        match scalar.kind {
            Kind::Bool => {
                let (is_known, terms) = (self.is_known(path), &mut self.world.terms);
                let [yes, no, neither] =
                    [encoding::TRUE, encoding::FALSE, 0].map(|it| terms.int(it.into()));
                let byte = terms.select(value, yes, no);
                let byte = terms.select(is_known, byte, neither);
                self.put(at, Width::U8, byte);
            }
            Kind::Int { .. } | Kind::Enum(_) => {
                let is_known = self.is_known(path);
                let flag = self.world.terms.unary(Unary::BoolToInt, is_known);
                self.put(at, width, value);
                self.put(at + encoding::INT_KNOWN_OFFSET, Width::U8, flag);
            }
            _ => self.put(at, width, value),
        }
    }

    fn array(&mut self, array: &Array, at: u32, path: &str) {
        let is_nested = path.contains('[');
        let (room, len) = match (array.fixed_len, self.elements) {
            (_, Some(_)) if array.is_packed() => {
                (0, self.var(format!("{path}#"), Range::Int(0, 0), 0))
            }
            (Some(len), _) if len <= MAX_ELEMENTS && !array.is_packed() => {
                (len, self.world.terms.int(len.into()))
            }
            (Some(len), Some(_)) if !is_nested && len <= MAX_ELEMENTS * MAX_ELEMENTS => {
                (len, self.world.terms.int(len.into()))
            }
            (None, Some(_)) if let Some(len) = self.given_len(path) => {
                (len, self.world.terms.int(len.into()))
            }
            (None, Some(most)) => {
                let room = if is_nested { 2 } else { most };
                (room, self.var(format!("{path}#"), Range::Int(0, room.into()), 1))
            }
            _ => {
                self.opaque.push(at);
                (0, self.world.terms.havoc(Range::Int(0, array.max_len().into())))
            }
        };
        let (first, is_known, terms) = (self.end, self.is_known(path), &mut self.world.terms);
        let [start, unknown] = [first, encoding::UNKNOWN_LEN].map(|int| terms.int(int.into()));
        let len = terms.select(is_known, len, unknown);
        self.put(at, Width::U32, start);
        self.put(at + encoding::ARRAY_LEN_OFFSET, Width::U32, len);
        self.end += (room * array.stride).next_multiple_of(8);
        for index in 0..room {
            self.slot(&array.element, first + index * array.stride, &format!("{path}[{index}]"));
        }
    }

    fn given_len(&self, path: &str) -> Option<u32> {
        let len = self.inputs.0.get(&format!("{path}#"))?;
        self.world.terms.constant(*len).map(|len| len as u32)
    }

    fn is_known(&mut self, path: &str) -> Term {
        self.var(format!("{path}?"), Range::full(Ty::Bool), 1)
    }

    fn var(&mut self, path: String, range: Range, default: u64) -> Term {
        *self
            .inputs
            .0
            .entry(path)
            .or_insert_with(|| self.world.terms.var(Role::Input, range, default))
    }

    fn put(&mut self, at: u32, width: Width, value: Term) {
        let at = self.world.terms.int(at.into());
        self.memory = self.world.memories.store(self.memory, at, width, value);
    }
}
