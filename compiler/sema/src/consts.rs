//! The `const`s that a host may set, with the values that they have.

use wai_program::{Constant, Outline};
use wai_syntax::ast::Namespace;

use crate::check::Output;
use crate::db::{Database, Db, Def, Part};
use crate::exact::conversion;
use crate::load::{Graph, constants};
use crate::value::Val;

#[derive(Clone, Debug, PartialEq)]
pub struct Const {
    /// As `--set` takes it, such as `left.MARGIN`.
    pub name: String,
    /// The SI unit of its numbers, which is empty if they have no dimension.
    pub unit: String,
    pub value: ConstValue,
}

/// Numbers are in SI units.
#[derive(Clone, Debug, PartialEq)]
pub enum ConstValue {
    Bool(bool),
    Int(i64),
    Float(f64),
    List(Vec<ConstValue>),
    Record(Vec<(String, ConstValue)>),
    /// A string, an enum or `unknown`.
    Other,
}

impl ConstValue {
    fn field(&self, name: &str) -> Option<&ConstValue> {
        let ConstValue::Record(fields) = self else { return None };
        fields.iter().find(|field| field.0 == name).map(|field| &field.1)
    }

    /// The number in that field of a record.
    pub(crate) fn number(&self, name: &str) -> Option<f64> {
        match *self.field(name)? {
            ConstValue::Int(value) => Some(value as f64),
            ConstValue::Float(value) => Some(value),
            _ => None,
        }
    }

    /// If it is a `Zone` of `std.zones` that holds anything.
    pub fn outline(&self) -> Option<Outline> {
        let (radius, ConstValue::List(corners)) = (self.number("radius")?, self.field("corners")?)
        else {
            return None;
        };
        if radius > 0.0 {
            return Some(Outline::Circle(radius));
        }
        let corners = corners.iter().map(|it| Some([it.number("x")?, it.number("y")?]));
        corners.collect::<Option<Vec<_>>>().filter(|it| it.len() > 2).map(Outline::Polygon)
    }
}

pub(crate) fn list(db: &Database, graph: &Graph) -> Vec<Const> {
    let mut all = Vec::new();
    for instance in graph.instances.values().filter(|instance| !instance.is_inert) {
        for name in constants(db, instance.module) {
            let (module, part) = (instance.module, Part::Item(Namespace::Value));
            if let Output::Value(value) =
                &(Def { module, part, name: name.clone() }).checked(db).output
            {
                let name = format!("{}{name}", instance.prefix);
                all.push(Const { name, unit: unit(value), value: evaluate(db, value) });
            }
        }
    }
    all
}

fn unit(value: &Val) -> String {
    match value {
        Val::Num(number) => number.unit.dimension.to_string(),
        Val::List(all, _) => all.iter().map(unit).find(|unit| !unit.is_empty()).unwrap_or_default(),
        _ => String::new(),
    }
}

pub(crate) fn evaluate(db: &dyn Db, value: &Val) -> ConstValue {
    let constant = value.id().and_then(|id| db.arena().borrow().constant(id));
    let (number, unit) = match (value, constant) {
        (Val::List(all, _), _) => {
            let mut all = Vec::from_iter(all.iter().map(|value| evaluate(db, value)));
            if all.iter().any(|value| matches!(value, ConstValue::Float(_))) {
                for value in &mut all {
                    if let ConstValue::Int(whole) = *value {
                        *value = ConstValue::Float(whole as f64);
                    }
                }
            }
            return ConstValue::List(all);
        }
        (Val::Record(entries, _), _) => {
            let fields =
                entries.iter().map(|(name, it)| (name.to_string(), evaluate(db, &it.value)));
            return ConstValue::Record(fields.collect());
        }
        (_, Some(Constant::Bool(value))) => return ConstValue::Bool(value),
        (Val::Num(it), Some(Constant::Int(value))) if it.unit.is_si() => {
            return ConstValue::Int(value);
        }
        (Val::Num(it), Some(Constant::Int(value))) => (value as f64, &it.unit),
        (Val::Num(it), Some(Constant::Float(bits))) => (f64::from_bits(bits), &it.unit),
        _ => return ConstValue::Other,
    };
    let (multiply, divide) = conversion(unit, &wai_syntax::Unit::si(unit.dimension));
    ConstValue::Float(number * multiply / divide)
}
