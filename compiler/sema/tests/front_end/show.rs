//! A compact text form of expressions.

use wai_program::{Constant, Expr, ExprId, Past, PathStep, Program};
use wai_schema::{EventId, Shape};

pub fn show(program: &Program, id: ExprId) -> String {
    let name = |event: EventId| &program.schema[event].name;
    let field = |event: EventId, path: &[PathStep]| {
        let (mut text, mut slots) = (name(event).clone(), &program.schema[event].fields[..]);
        for step in path {
            let slot = &slots[if let PathStep::Member(at) = *step { at as usize } else { 0 }];
            text += &match *step {
                PathStep::Member(_) => format!(".{}", slot.name),
                PathStep::Element(index) => format!("[{}]", show(program, index)),
            };
            slots = match &slot.shape {
                Shape::Record(fields) => fields,
                Shape::Array(array) => std::slice::from_ref(&array.element),
                Shape::Scalar(_) => &[],
            };
        }
        text
    };
    let head = match &program.exprs[id] {
        Expr::Const(Constant::Unknown) => return "unknown".into(),
        Expr::Const(Constant::Bool(value)) => return value.to_string(),
        Expr::Const(Constant::Int(value)) => return value.to_string(),
        Expr::Const(Constant::Float(bits)) => return format!("{:?}", f64::from_bits(*bits)),
        Expr::Const(Constant::Text(symbol)) => {
            return format!("{:?}", program.symbols.text(*symbol));
        }
        Expr::Field(event, path) => return field(*event, path),
        Expr::Len(event, path) => return format!("len({})", field(*event, path)),
        Expr::Var(var) => return program[*var].name.clone(),
        Expr::Key(key) => return format!("key{key}"),
        Expr::Column(column) => return format!("column{column}"),
        Expr::Index(index) => return format!("i{index}"),
        Expr::Occurs(event) => return name(*event).clone(),
        Expr::Age(event) => return format!("age({})", name(*event)),
        Expr::Compare(op, ..) => format!("{op:?}"),
        Expr::Arithmetic(op, ..) => format!("{op:?}"),
        Expr::Math(op, _) => format!("{op:?}"),
        Expr::Reduce { op, .. } => format!("Reduce{op:?}"),
        Expr::Past(Past::Since(bound, ..)) => {
            format!("Since[{:?} {} {:?}]", bound.clock, bound.from, bound.to)
        }
        Expr::Until(bound, ..) => format!("Until[{:?} {} {:?}]", bound.clock, bound.from, bound.to),
        Expr::Past(Past::Held(_, time)) => format!("Held[{time}]"),
        Expr::Past(Past::Prev(_)) => "Prev".into(),
        other => format!("{other:?}").chars().take_while(|c| c.is_alphanumeric()).collect(),
    };
    let mut operands = Vec::new();
    program.exprs[id].for_each_operand(|operand| operands.push(show(program, operand)));
    format!("{head}({})", operands.join(", "))
}
