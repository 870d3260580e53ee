//! The IR's text form, for tests and for people.

use std::fmt::{self, Display, Formatter};

use crate::module::{Block, Function, Module, Stmt};
use crate::op::{Address, Memory, Op, Place, Ty, Value};
use crate::report::{Part, Site};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let names = Names { module: self, function: &Function::default() };
        for (index, cell) in (0..).zip(&self.cells).filter(|(_, cell)| cell.is_live) {
            let place = names.place(Place::Cell(crate::CellId(index)));
            writeln!(f, "cell {place}: {} = {}", lower(cell.ty), constant(cell.ty, cell.initial))?;
        }
        for (index, region) in (0..).zip(&self.regions).filter(|(_, region)| region.is_live) {
            writeln!(
                f,
                "region {}: {} bytes",
                names.memory(Memory::Region(crate::RegionId(index))),
                region.bytes
            )?;
        }
        for function in self.functions.iter().filter(|function| !function.body.is_empty()) {
            let params: Vec<_> = function.params.iter().map(lower).collect();
            writeln!(f, "\nfn {}({}) {{", function.name, params.join(", "))?;
            Names { module: self, function }.block(f, &function.body, 1)?;
            writeln!(f, "}}")?;
        }
        Ok(())
    }
}

fn lower(name: impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

fn constant(ty: Ty, bits: u64) -> String {
    match ty {
        Ty::Bool => (bits != 0).to_string(),
        Ty::Int => (bits as i64).to_string(),
        Ty::Float => format!("{:?}", f64::from_bits(bits)),
    }
}

struct Names<'a> {
    module: &'a Module,
    function: &'a Function,
}

impl Names<'_> {
    fn block(&self, f: &mut Formatter<'_>, block: &Block, depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for statement in block {
            if matches!(statement, Stmt::Let(value) if matches!(self.function.op(*value), Op::Const(_)))
            {
                continue;
            }
            write!(f, "{indent}{}", self.head(statement))?;
            for (index, inner) in statement.blocks().enumerate() {
                match statement {
                    Stmt::If { .. } if index == 1 && inner.is_empty() => continue,
                    Stmt::If { .. } if index == 1 => write!(f, " else")?,
                    Stmt::Switch(_, cases) if index + 1 == cases.len() => write!(f, " default")?,
                    Stmt::Switch(..) => write!(f, " case {index}")?,
                    _ => {}
                }
                writeln!(f, " {{")?;
                self.block(f, inner, depth + 1)?;
                write!(f, "{indent}}}")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }

    fn head(&self, statement: &Stmt) -> String {
        match statement {
            Stmt::Let(value) => format!("v{} = {}", value.0, self.op(self.function.op(*value))),
            Stmt::Write(place, value) => {
                format!("{} <- {}", self.place(*place), self.value(*value))
            }
            Stmt::Store(address, width, value) => {
                format!("{}.{} <- {}", self.address(*address), lower(width), self.value(*value))
            }
            Stmt::Copy { to, from, bytes } => {
                format!(
                    "copy {} <- {}, {}",
                    self.address(*to),
                    self.address(*from),
                    self.value(*bytes)
                )
            }
            Stmt::If { condition, .. } => format!("if {}", self.value(*condition)),
            Stmt::Switch(value, _) => format!("switch {}", self.value(*value)),
            Stmt::Loop(_) => "loop".into(),
            Stmt::Break => "break".into(),
            Stmt::Return(value) => {
                format!("return {}", self.values(value.as_slice())).trim_end().into()
            }
            Stmt::Call { function, args, result } => {
                let result = result.map(|result| format!("v{} = ", result.0)).unwrap_or_default();
                format!(
                    "{result}{}({})",
                    self.module.functions[function.0 as usize].name,
                    self.values(args)
                )
            }
            Stmt::Fold(fold) => {
                let accumulators = fold.accumulators.iter().map(|accumulator| {
                    format!(
                        "v{} = {} {}",
                        accumulator.result.0,
                        lower(accumulator.op),
                        self.value(accumulator.input)
                    )
                });
                let accumulators = accumulators.collect::<Vec<_>>().join(", ");
                format!("fold {accumulators} for v{} below {}", fold.index.0, self.value(fold.len))
            }
            Stmt::Report(report) => {
                let site = match &self.module.sites[report.site.0 as usize] {
                    Site::Part(Part::Values(_)) => "Part(Values)".into(),
                    site => format!("{site:?}"),
                };
                let values: Vec<_> = report.fields.iter().map(|field| field.2).collect();
                format!("report {site}: {}", self.values(&values))
            }
            Stmt::IfLive(state, _) => format!("if live {state:?}"),
        }
    }

    fn op(&self, op: &Op) -> String {
        let name = match op {
            Op::Param(index) => return format!("param {index}"),
            Op::Read(place) => return self.place(*place),
            Op::Load(address, width) => {
                return format!("{}.{}", self.address(*address), lower(width));
            }
            Op::Unary(op, _) => lower(op),
            Op::Binary(op, ..) => lower(op),
            Op::Libm(function, ..) => function.name().into(),
            Op::Select(..) => "select".into(),
            Op::Bits(_) => "bits".into(),
            Op::Const(_) | Op::Bound => String::new(),
        };
        let mut operands = Vec::new();
        op.for_each_operand(|operand| operands.push(operand));
        format!("{name} {}", self.values(&operands))
    }

    fn value(&self, value: Value) -> String {
        match *self.function.op(value) {
            Op::Const(bits) => constant(self.function.ty(value), bits),
            _ => format!("v{}", value.0),
        }
    }

    fn values(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.value(value)).collect::<Vec<_>>().join(", ")
    }

    fn place(&self, place: Place) -> String {
        match place {
            Place::Cell(id) => {
                let cell = &self.module.cells[id.0 as usize];
                format!("{}.{}#{}", cell.owner, cell.name, id.0)
            }
            Place::Row(cell, row) => {
                format!("{}[{}]", self.place(Place::Cell(cell)), self.value(row))
            }
            Place::Local(index) => format!("local{index}"),
        }
    }

    fn memory(&self, memory: Memory) -> String {
        let Memory::Region(id) = memory else { return "input".into() };
        let region = &self.module.regions[id.0 as usize];
        format!("{}.{}#{}", region.owner, region.name, id.0)
    }

    fn address(&self, address: Address) -> String {
        format!(
            "{}[{} + {}]",
            self.memory(address.memory),
            self.value(address.base),
            address.offset
        )
    }
}
