//! Labels and units for the sides of comparisons, which the source need not have named.

use wai_program::{
    Arithmetic, Constant, Expr, ExprId, Math, PathStep, Program, Reduction, Ty, Watch,
};
use wai_schema::{Kind, Scalar, Shape};

use super::signals::constant;

/// What lies deeper in a formula is left out of its label.
const MAX_DEPTH: u32 = 4;

pub(super) struct Names<'p> {
    pub program: &'p Program,
    /// The values that have a name in the source.
    pub given: Vec<Watch>,
}

pub(super) fn watch(label: String, expr: ExprId, scalar: Scalar) -> Watch {
    Watch { label, expr, scalar, explains: None }
}

/// The label of a value times a factor, such as `3 × wall.gap` or `-(a + b)`.
pub(super) fn scaled(label: &str, factor: f64) -> String {
    if factor == 1.0 {
        return label.to_owned();
    }
    let mut depth = 0;
    let is_formula = label.chars().any(|character| {
        depth += i32::from("([".contains(character)) - i32::from(")]".contains(character));
        depth == 0 && " +-".contains(character)
    });
    let label = if is_formula { format!("({label})") } else { label.to_owned() };
    // Factors that are worked out carry rounding errors in their last digits.
    let short = |value: f64| format!("{value:.11e}").parse().unwrap_or(value).to_string();
    let (sign, times, over) =
        (if factor < 0.0 { "-" } else { "" }, short(factor.abs()), short(1.0 / factor.abs()));
    match times.len() > over.len() + 2 {
        _ if factor == -1.0 => format!("-{label}"),
        true => format!("{sign}{label} / {over}"),
        false => format!("{sign}{times} × {label}"),
    }
}

impl Names<'_> {
    /// The label and unit of a value that the source names, or of a field or a `var`.
    pub fn find(&self, expr: ExprId) -> Option<Watch> {
        let program = self.program;
        if let Some(given) = self.given.iter().find(|given| given.expr == expr) {
            return Some(given.clone());
        }
        let (event, path) = match &program.exprs[expr] {
            &Expr::Var(var) => {
                return Some(watch(program[var].name.clone(), expr, program[var].scalar.clone()));
            }
            Expr::Field(event, path) => (&program.schema[*event], path),
            _ => return None,
        };
        let (mut label, mut shape) = (event.name.clone(), None::<&Shape>);
        for step in path {
            let slot = match (*step, shape) {
                (PathStep::Member(at), None) => event.fields.get(at as usize)?,
                (PathStep::Member(at), Some(Shape::Record(fields))) => fields.get(at as usize)?,
                (PathStep::Element(index), Some(Shape::Array(array))) => {
                    (label, shape) =
                        (format!("{label}[{}]", self.index(index)), Some(&array.element.shape));
                    continue;
                }
                _ => return None,
            };
            (label, shape) = (format!("{label}.{}", slot.name), Some(&slot.shape));
        }
        let Shape::Scalar(scalar) = shape? else { return None };
        Some(watch(label, expr, scalar.clone()))
    }

    /// A constant, or the name that `index_of` looks for.
    fn index(&self, index: ExprId) -> String {
        let program = self.program;
        if let Expr::Reduce { op: Reduction::IndexOf, body, .. } = program.exprs[index]
            && let Expr::Compare(_, _, wanted, _) = program.exprs[body]
            && let Expr::Const(Constant::Text(symbol)) = program.exprs[wanted]
            && let Some(name) = program.symbols.text(symbol)
        {
            return format!("{name:?}");
        }
        constant(program, index).map_or("…".to_owned(), |index| index.to_string())
    }

    /// The label and unit of any number. One with no name is labelled with its formula.
    pub fn describe(&self, expr: ExprId) -> Watch {
        self.find(expr).unwrap_or_else(|| {
            let kind = if self.program.exprs.ty(expr) == Ty::Int { Kind::INT } else { Kind::F64 };
            let unit = self.unit(expr, MAX_DEPTH).unwrap_or_default();
            watch(self.label(expr, MAX_DEPTH, 0), expr, Scalar { unit, ..Scalar::new(kind) })
        })
    }

    /// In brackets unless it binds as tightly as `binding`.
    fn label(&self, expr: ExprId, depth: u32, binding: u8) -> String {
        if let Some(label) = self.find(expr).map(|found| found.label) {
            return label;
        } else if let Some(value) = constant(self.program, expr) {
            return value.to_string();
        }
        let Some(depth) = depth.checked_sub(1) else { return "…".to_owned() };
        let node = &self.program.exprs[expr];
        let call = |name: &str| {
            let mut operands = Vec::new();
            node.for_each_operand(|operand| operands.push(self.label(operand, depth, 0)));
            format!("{name}({})", operands.join(", "))
        };
        let infix = |left, sign, right, own: u8| {
            let (left, right) = (self.label(left, depth, own), self.label(right, depth, own + 1));
            if own < binding {
                format!("({left} {sign} {right})")
            } else {
                format!("{left} {sign} {right}")
            }
        };
        match *node {
            Expr::Arithmetic(Arithmetic::Add, a, b) => infix(a, "+", b, 2),
            Expr::Arithmetic(Arithmetic::Subtract, a, b) => infix(a, "-", b, 2),
            Expr::Arithmetic(Arithmetic::Multiply, a, b) => infix(a, "*", b, 3),
            Expr::Arithmetic(Arithmetic::Divide, a, b) => infix(a, "/", b, 3),
            Expr::Arithmetic(Arithmetic::Remainder, a, b) => infix(a, "%", b, 3),
            Expr::OrElse(a, b) => infix(a, "??", b, 1),
            Expr::Arithmetic(Arithmetic::Min, ..) => call("min"),
            Expr::Arithmetic(Arithmetic::Max, ..) => call("max"),
            Expr::Math(function, _) => call(function_label(function)),
            Expr::Reduce { op, body, .. } => {
                format!("{}({})", reduction_label(op), self.label(body, depth, 0))
            }
            Expr::Abs(_) => call("abs"),
            Expr::Clamp(..) => call("clamp"),
            Expr::Previous(..) => call("previous"),
            Expr::AsOf(_, inner) => self.label(inner, depth, binding),
            Expr::Age(event) => format!("age({})", self.program.schema[event].name),
            Expr::Dt(event) => format!("dt({})", self.program.schema[event].name),
            Expr::Now => "now".to_owned(),
            Expr::Negate(inner) => format!("-{}", self.label(inner, depth, 4)),
            Expr::ToFloat(inner) | Expr::RoundToF32(inner) => self.label(inner, depth + 1, binding),
            _ => "…".to_owned(),
        }
    }

    /// Operands that are added or compared have the same unit, and so has their result.
    fn unit(&self, expr: ExprId, depth: u32) -> Option<String> {
        if let Some(found) = self.find(expr) {
            return Some(found.scalar.unit);
        }
        let depth = depth.checked_sub(1)?;
        let unit = |operand| self.unit(operand, depth);
        use Arithmetic::{Add, Max, Min, Subtract};
        match self.program.exprs[expr] {
            Expr::Arithmetic(Add | Subtract | Min | Max, a, b)
            | Expr::OrElse(a, b)
            | Expr::If(_, a, b) => unit(a).or_else(|| unit(b)),
            Expr::Abs(a) | Expr::Negate(a) | Expr::Clamp(a, ..) | Expr::Previous(_, a) => unit(a),
            Expr::Reduce {
                op: Reduction::Min | Reduction::Max | Reduction::Sum | Reduction::Average,
                body,
                ..
            } => unit(body),
            Expr::Math(Math::Hypot, ref operands) => operands.iter().copied().find_map(unit),
            Expr::Age(_) | Expr::Dt(_) | Expr::Now => Some("s".to_owned()),
            _ => None,
        }
    }
}

fn function_label(function: Math) -> &'static str {
    match function {
        Math::Sqrt => "sqrt",
        Math::Floor => "floor",
        Math::Sin => "sin",
        Math::Cos => "cos",
        Math::Exp => "exp",
        Math::Ln => "ln",
        Math::Hypot => "hypot",
        Math::Atan2 => "atan2",
        Math::Tan => "tan",
        Math::Asin => "asin",
        Math::Acos => "acos",
        Math::Atan => "atan",
        Math::Power => "power",
    }
}

fn reduction_label(reduction: Reduction) -> &'static str {
    match reduction {
        Reduction::Min => "min",
        Reduction::Max => "max",
        Reduction::Sum => "sum",
        Reduction::Average => "average",
        Reduction::Count => "count",
        Reduction::All => "all",
        Reduction::Any => "any",
        Reduction::IndexOf => "indexof",
    }
}
