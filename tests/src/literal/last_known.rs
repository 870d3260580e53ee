//! `fallback last_known`.

use super::Evaluator;
use crate::model::{Expr, Item, Kind, Op, Place, Program, Role, Trigger, Ty, Val};

/// The program with the precondition of each such action written out.
pub fn with_preconditions(program: &Program) -> Program {
    let preconditions = program.events.iter().enumerate().filter_map(|(action, event)| {
        let fallback = event.fallback.as_ref().filter(|_| event.is_last_known)?;
        let each = event.fields.iter().zip(fallback).map(|(field, value)| fits(field, value));
        let always = Expr::literal(Ty::Bool, Val::Bool(true));
        Some(Item {
            name: format!("{}.fallback", event.name),
            schedule: Some(Trigger::Event(action)),
            role: Role::Hard,
            formula: each.fold(always, |all, next| Expr::new(Ty::Bool, Op::And, [all, next])),
            effects: Vec::new(),
            keys: &[],
            capacity: None,
        })
    });
    Program { items: preconditions.chain(program.items.clone()).collect(), ..program.clone() }
}

fn fits(field: &Place, value: &Expr) -> Expr {
    let widest = match field.kind {
        _ if matches!(value.op, Op::Literal(_)) => None,
        Kind::Int => Some((Val::Int(i64::MIN), Val::Int(i64::MAX))),
        Kind::I8 => Some((Val::Int(-128), Val::Int(127))),
        Kind::F32 | Kind::F64 | Kind::Position => {
            Some((Val::Float(f64::MIN), Val::Float(f64::MAX)))
        }
        Kind::Bool | Kind::Mode | Kind::Text => None,
    };
    let Some((low, high)) = widest.map(|widest| field.domain.unwrap_or(widest)) else {
        return Expr::new(Ty::Bool, Op::Compare("=="), [value.clone(), value.clone()]);
    };
    let [low, high] = [low, high].map(|end| Expr::literal(value.ty, end));
    Expr::new(Ty::Bool, Op::Within, [value.clone(), low, high])
}

impl Evaluator<'_> {
    pub fn keep_fallbacks(&mut self) {
        for action in 0..self.last_known.len() {
            if let Some(record) = self.present_fallback(action) {
                self.last_known[action] = Some(record);
            }
        }
    }
}
