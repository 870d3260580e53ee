//! What operators do to values.

use std::cmp::Ordering;

use crate::model::{Cell, Kind, Place, Shape, Val};

pub const TRUE: Val = Val::Bool(true);
pub const FALSE: Val = Val::Bool(false);

impl Val {
    pub fn is_known(self) -> bool {
        !matches!(self, Val::Unknown | Val::Waiting)
    }

    pub fn truth(self) -> Option<bool> {
        if let Val::Bool(truth) = self { Some(truth) } else { None }
    }

    pub fn float(value: f64) -> Val {
        if value.is_nan() { Val::Unknown } else { Val::Float(value) }
    }

    /// An operator's result, which waits only if nothing but waiting operands make it unknown.
    pub fn given(self, operands: &[Val]) -> Val {
        match self {
            _ if self.is_known() => self,
            _ if operands.contains(&Val::Waiting) && !operands.contains(&Val::Unknown) => {
                Val::Waiting
            }
            _ => Val::Unknown,
        }
    }
}

impl Place {
    /// `value` in this place's precision.
    pub fn round(&self, value: Val) -> Val {
        match value {
            Val::Float(value) if self.kind == Kind::F32 => Val::Float(f64::from(value as f32)),
            _ => value,
        }
    }

    /// What is read from this place once `value` is put there.
    pub fn admit(&self, value: Val) -> Val {
        let value = self.round(value);
        let fits = match value {
            Val::Int(value) => self.kind != Kind::I8 || i8::try_from(value).is_ok(),
            Val::Float(value) => !value.is_nan(),
            _ => value.is_known(),
        };
        let is_inside = |(low, high)| within(value, self.round(low), self.round(high)) == TRUE;
        if fits && self.domain.is_none_or(is_inside) { value } else { Val::Unknown }
    }

    pub fn admit_cell(&self, cell: &Cell) -> Cell {
        match (cell, self.shape) {
            (Cell::One(value), _) => Cell::One(self.admit(*value)),
            (Cell::Many(all), Shape::Array(Some(len))) if all.len() != len => {
                Cell::One(Val::Unknown)
            }
            (Cell::Many(all), _) => Cell::Many(all.iter().map(|&one| self.admit(one)).collect()),
        }
    }
}

pub fn not(value: Val) -> Val {
    value.truth().map_or(value, |truth| Val::Bool(!truth))
}

pub fn and(a: Val, b: Val) -> Val {
    match (a, b) {
        (FALSE, _) | (_, FALSE) => FALSE,
        (TRUE, TRUE) => TRUE,
        _ => Val::Unknown.given(&[a, b]),
    }
}

pub fn or(a: Val, b: Val) -> Val {
    not(and(not(a), not(b)))
}

/// The value that all candidates have, else unknown.
pub fn common(candidates: &[Val]) -> Val {
    if candidates.iter().all(|&other| other == candidates[0]) {
        candidates[0]
    } else {
        Val::Unknown
    }
}

pub fn compare(word: &str, a: Val, b: Val) -> Val {
    let order = match (a, b) {
        (Val::Bool(a), Val::Bool(b)) => Some(a.cmp(&b)),
        (Val::Int(a), Val::Int(b)) => Some(a.cmp(&b)),
        (Val::Float(a), Val::Float(b)) => a.partial_cmp(&b),
        (Val::Text(a), Val::Text(b)) => Some(a.cmp(b)),
        _ => None,
    };
    let holds = match word {
        "<" => Ordering::is_lt,
        "<=" => Ordering::is_le,
        ">" => Ordering::is_gt,
        ">=" => Ordering::is_ge,
        "==" => Ordering::is_eq,
        _ => Ordering::is_ne,
    };
    order.map_or(Val::Unknown, |order| Val::Bool(holds(order)))
}

pub fn within(value: Val, low: Val, high: Val) -> Val {
    and(compare("<=", low, value), compare("<=", value, high))
}

/// An arithmetic operator or a function, by its spelling.
pub fn apply(name: &str, operands: &[Val]) -> Val {
    use Val::{Float, Int};
    let int = |result: Option<i64>| result.map_or(Val::Unknown, Int);
    match (name, operands) {
        _ if !operands.iter().all(|operand| operand.is_known()) => Val::Unknown,
        ("clamp", &[_, low, high]) if compare(">", low, high) == TRUE => Val::Unknown,
        ("clamp", &[x, low, high]) => apply("min", &[apply("max", &[x, low]), high]),
        ("+", &[Int(a), Int(b)]) => int(a.checked_add(b)),
        ("-", &[Int(a), Int(b)]) => int(a.checked_sub(b)),
        ("*", &[Int(a), Int(b)]) => int(a.checked_mul(b)),
        ("/", &[Int(a), Int(b)]) => int(a.checked_div(b)),
        ("%", &[Int(a), Int(b)]) => int(a.checked_rem(b)),
        ("min", &[Int(a), Int(b)]) => Int(a.min(b)),
        ("max", &[Int(a), Int(b)]) => Int(a.max(b)),
        ("-", &[Int(a)]) => int(a.checked_neg()),
        ("abs", &[Int(a)]) => int(a.checked_abs()),
        ("/" | "%", &[_, Float(0.0)]) => Val::Unknown,
        ("+", &[Float(a), Float(b)]) => Val::float(a + b),
        ("-", &[Float(a), Float(b)]) => Val::float(a - b),
        ("*", &[Float(a), Float(b)]) => Val::float(a * b),
        ("/", &[Float(a), Float(b)]) => Val::float(a / b),
        ("%", &[Float(a), Float(b)]) => Val::float(a % b),
        ("min", &[Float(a), Float(b)]) => Float(std::cmp::min_by(a, b, f64::total_cmp)),
        ("max", &[Float(a), Float(b)]) => Float(std::cmp::max_by(a, b, f64::total_cmp)),
        ("hypot", &[Float(a), Float(b)]) => Val::float(a.hypot(b)),
        ("atan2", &[Float(a), Float(b)]) => Val::float(a.atan2(b)),
        ("^3", &[Float(a)]) => Val::float(a * a * a),
        ("^-1.5", &[Float(0.0)]) => Val::Unknown,
        ("^-1.5", &[Float(a)]) => Val::float(a.powf(-1.5)),
        ("tan", &[Float(a)]) => Val::float(a.tan()),
        ("asin", &[Float(a)]) => Val::float(a.asin()),
        ("acos", &[Float(a)]) => Val::float(a.acos()),
        ("atan", &[Float(a)]) => Val::float(a.atan()),
        ("-", &[Float(a)]) => Float(-a),
        ("abs", &[Float(a)]) => Float(a.abs()),
        ("floor", &[Float(a)]) => Float(a.floor()),
        ("sqrt", &[Float(a)]) => Val::float(a.sqrt()),
        ("sin", &[Float(a)]) => Val::float(a.sin()),
        ("cos", &[Float(a)]) => Val::float(a.cos()),
        ("exp", &[Float(a)]) => Val::float(a.exp()),
        ("ln", &[Float(a)]) => Val::float(a.ln()),
        _ => panic!("`{name}` does not take {operands:?}"),
    }
}

/// Folds the filter and the body at each element. `zero` has the type of the result.
pub fn reduce(name: &str, zero: Val, rows: &[(Val, Val)]) -> Val {
    let bodies = |is_wanted: fn(Val) -> bool| -> Vec<Val> {
        rows.iter().filter(|(filter, _)| is_wanted(*filter)).map(|(_, body)| *body).collect()
    };
    let (certain, possible) =
        (bodies(|filter| filter == TRUE), bodies(|filter| !filter.is_known()));
    let add = |sum, body: &Val| apply("+", &[sum, *body]);
    match name {
        "all" => rows.iter().fold(TRUE, |all, &(filter, body)| and(all, or(not(filter), body))),
        "any" => rows.iter().fold(FALSE, |any, &(filter, body)| or(any, and(filter, body))),
        _ if certain.iter().chain(&possible).any(|body| !body.is_known()) => Val::Unknown,
        "count" if !possible.contains(&TRUE) => {
            Val::Int(certain.iter().filter(|&&body| body == TRUE).count() as i64)
        }
        "sum" if possible.iter().all(|&body| body == zero) => certain.iter().fold(zero, add),
        "avg" if possible.is_empty() => {
            apply("/", &[certain.iter().fold(zero, add), Val::Float(certain.len() as f64)])
        }
        "min" | "max" if !certain.is_empty() => {
            let better = |best, body: &Val| apply(name, &[best, *body]);
            let best = certain.iter().fold(certain[0], better);
            if possible.iter().fold(best, better) == best { add(zero, &best) } else { Val::Unknown }
        }
        _ => Val::Unknown,
    }
}
