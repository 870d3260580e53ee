//! Follows the IR through one row, down every branch at once.

use rustc_hash::FxHashMap;
use wai_ir::report::Site;
use wai_ir::{
    Address, Binary, CellId, Entry, Function, FunctionId, Memory, Module, Op, Place, Port, Report,
    Stmt, Ty, Value, Width,
};
use wai_schema::{EventId, KIND_OFFSET, TIME_OFFSET};

use crate::graph::{FALSE, Graph, Id, Input, Node, TRUE};

/// Bounds on what is worth running in lanes: a plan takes time to make, and memory to run.
const MAX_NODES: usize = 1 << 18;
const MAX_WORK: usize = 1 << 23;
/// How often a loop is unrolled that some rows have left, and one that none has.
const MAX_PARTED_TURNS: usize = 2;
const MAX_TURNS: usize = 64;

/// Which calls lanes follow. The rows that reach any other are left to the compiled code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Calls {
    NotRare,
    InEveryRow,
}

/// What one row does.
pub(crate) struct Unrolled {
    pub graph: Graph,
    /// Whether it needs the compiled code. If so, nothing else here holds.
    pub leaves: Id,
    /// The next value of each cell that it may write.
    pub cells: Vec<(CellId, Id)>,
    pub verdicts: Vec<Reported>,
}

pub(crate) struct Reported {
    pub when: Id,
    pub site: usize,
    /// By offset.
    pub fields: FxHashMap<u32, Id>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Variable {
    Cell(CellId),
    /// With the depth of its call.
    Local(usize, u32),
    Result,
}

/// The rows that have come this far, and what they have written.
#[derive(Clone)]
struct Flow {
    when: Id,
    written: FxHashMap<Variable, Id>,
}

struct Frame<'m> {
    function: &'m Function,
    depth: usize,
    params: Vec<Id>,
    values: FxHashMap<Value, Id>,
    breaks: Vec<Flow>,
    returns: Vec<Flow>,
}

struct Unroller<'m> {
    module: &'m Module,
    calls: Calls,
    /// The function that lets time pass.
    catch_up: FunctionId,
    /// The index and the event of the record that is being fed.
    record: (usize, EventId),
    graph: Graph,
    leaves: Id,
    verdicts: Vec<Reported>,
    is_rare: bool,
    work: usize,
}

/// A bool cell, and the constant that every row leaves in it.
pub(crate) type Settled = (CellId, Id);

/// `records` has the event and the size of each record of the row. A row that finds one of the
/// `settled` cells otherwise needs the compiled code.
pub(crate) fn unroll(
    module: &Module,
    records: &[(EventId, usize)],
    calls: Calls,
    settled: &[Settled],
) -> Option<Unrolled> {
    let function = |id: FunctionId| &module.functions[id.0 as usize];
    let mut unroller = Unroller {
        module,
        calls,
        catch_up: *function(Entry::Advance.function()).callees().first()?,
        record: (0, records.first()?.0),
        graph: Graph::new(),
        leaves: FALSE,
        verdicts: Vec::new(),
        is_rare: false,
        work: 0,
    };
    let mut flow = unroller.start()?;
    for &(cell, value) in settled {
        let before = unroller.graph.add(Node::Before(cell), Ty::Bool);
        let differs = unroller.graph.binary(Binary::Xor, before, value);
        unroller.leaves = unroller.graph.or(unroller.leaves, differs);
        flow.written.insert(Variable::Cell(cell), value);
    }
    for (index, &(event, size)) in records.iter().enumerate() {
        unroller.record = (index, event);
        let size = unroller.graph.int(size as i64);
        flow = unroller.call(function(Entry::Feed.function()), vec![size], 0, flow)?;
    }
    let cells = flow.written.into_iter().filter_map(|(variable, id)| match variable {
        Variable::Cell(cell) => Some((cell, id)),
        Variable::Local(..) | Variable::Result => None,
    });
    let is_whole = !unroller.is_spent();
    let Unroller { graph, leaves, verdicts, .. } = unroller;
    (is_whole && leaves != TRUE).then(|| Unrolled {
        graph,
        leaves,
        cells: cells.collect(),
        verdicts,
    })
}

impl<'m> Frame<'m> {
    fn new(function: &'m Function, params: Vec<Id>, depth: usize) -> Frame<'m> {
        let (values, breaks, returns) = Default::default();
        Frame { function, depth, params, values, breaks, returns }
    }
}

impl<'m> Unroller<'m> {
    /// [`Port::Wake`] may be early, and is put right each time that it passes. A row starts with
    /// it just put right, so only a timer that is really due takes the row out of the lanes.
    fn start(&mut self) -> Option<Flow> {
        let function = &self.module.functions[self.catch_up.0 as usize];
        let body = function.body.iter().find_map(|statement| match statement {
            Stmt::Loop(body) => Some(body),
            _ => None,
        })?;
        let wake = Place::Cell(Port::Wake.cell());
        let end =
            body.iter().position(|it| matches!(it, Stmt::Write(place, _) if *place == wake))?;
        let flow = Flow { when: TRUE, written: FxHashMap::default() };
        self.block(&mut Frame::new(function, Vec::new(), 1), &body[..=end], flow)
    }

    fn is_spent(&self) -> bool {
        self.work > MAX_WORK || self.graph.len() > MAX_NODES
    }

    fn leave(&mut self, flow: &Flow) -> Option<Flow> {
        self.leaves = self.graph.or(self.leaves, flow.when);
        None
    }

    fn call(
        &mut self,
        function: &'m Function,
        params: Vec<Id>,
        depth: usize,
        flow: Flow,
    ) -> Option<Flow> {
        let (mut frame, when) = (Frame::new(function, params, depth), flow.when);
        let end = self.block(&mut frame, &function.body, flow);
        let mut flow = self.join(frame.returns.into_iter().chain(end))?;
        flow.written
            .retain(|variable, _| !matches!(variable, Variable::Local(own, _) if *own == depth));
        Some(Flow { when, ..flow })
    }

    /// `None` if no row comes out at its end.
    fn block(&mut self, frame: &mut Frame<'m>, block: &'m [Stmt], flow: Flow) -> Option<Flow> {
        block.iter().try_fold(flow, |flow, statement| {
            self.work += 1;
            if self.is_spent() { None } else { self.statement(frame, statement, flow) }
        })
    }

    fn statement(
        &mut self,
        frame: &mut Frame<'m>,
        statement: &'m Stmt,
        mut flow: Flow,
    ) -> Option<Flow> {
        match statement {
            Stmt::Let(value) => {
                let id = self.work_out(frame, *value, &flow);
                frame.values.insert(*value, id);
            }
            Stmt::Write(place, value) => match (variable(frame, *place), self.get(frame, *value)) {
                (Some(Variable::Cell(_)), id) if self.graph.node(id) == Node::Opaque => {
                    return self.leave(&flow);
                }
                (Some(variable), id) => _ = flow.written.insert(variable, id),
                (None, _) => return self.leave(&flow),
            },
            Stmt::If { condition, then, otherwise, is_rare } => {
                let condition = self.get(frame, *condition);
                return self.branch(frame, (condition, *is_rare), [then, otherwise], flow);
            }
            Stmt::Switch(value, cases) => {
                let value = self.get(frame, *value);
                let Some(index) = self.graph.as_constant(value) else { return self.leave(&flow) };
                return self.block(frame, cases.get(index as usize).or(cases.last())?, flow);
            }
            Stmt::Loop(body) => return self.repeat(frame, body, flow),
            Stmt::Break => {
                frame.breaks.push(flow);
                return None;
            }
            Stmt::Return(value) => {
                let result = value.map(|value| self.get(frame, value));
                if frame.depth == 0 && result.and_then(|id| self.graph.as_constant(id)) != Some(0) {
                    return self.leave(&flow);
                }
                flow.written.extend(result.map(|id| (Variable::Result, id)));
                frame.returns.push(flow);
                return None;
            }
            Stmt::Call { function, args, result } => {
                let is_followed =
                    flow.when == TRUE || self.calls == Calls::NotRare && !self.is_rare;
                if *function == self.catch_up || !is_followed {
                    return self.leave(&flow);
                }
                let args = args.iter().map(|&arg| self.get(frame, arg)).collect();
                flow = self.call(
                    &self.module.functions[function.0 as usize],
                    args,
                    frame.depth + 1,
                    flow,
                )?;
                frame.values.extend(result.zip(flow.written.remove(&Variable::Result)));
            }
            // Its results stay opaque.
            Stmt::Fold(_) => {}
            Stmt::Report(report) => return self.report(frame, report, flow),
            Stmt::Store(..) | Stmt::Copy { .. } | Stmt::IfLive(..) => return self.leave(&flow),
        }
        Some(flow)
    }

    fn branch(
        &mut self,
        frame: &mut Frame<'m>,
        (condition, is_rare): (Id, bool),
        [then, otherwise]: [&'m [Stmt]; 2],
        flow: Flow,
    ) -> Option<Flow> {
        if let Some(bit) = self.graph.as_constant(condition) {
            return self.block(frame, if bit != 0 { then } else { otherwise }, flow);
        }
        self.work += flow.written.len();
        let (when, jumps) = (flow.when, frame.breaks.len() + frame.returns.len());
        let (was_rare, taken) =
            (self.is_rare, Flow { when: self.graph.and(when, condition), ..flow.clone() });
        self.is_rare |= is_rare;
        let taken = self.block(frame, then, taken);
        self.is_rare = was_rare;
        // What the rows that have left would do does not matter.
        let is_alone = taken.is_none() && jumps == frame.breaks.len() + frame.returns.len();
        let passed = Flow {
            when: if is_alone { when } else { self.graph.and_not(when, condition) },
            ..flow
        };
        let flow = match (taken, self.block(frame, otherwise, passed)) {
            (Some(taken), Some(passed)) => self.merge(condition, taken, passed),
            (taken, passed) => taken.or(passed)?,
        };
        let has_jumped = jumps < frame.breaks.len() + frame.returns.len();
        Some(if has_jumped { flow } else { Flow { when, ..flow } })
    }

    fn repeat(&mut self, frame: &mut Frame<'m>, body: &'m [Stmt], flow: Flow) -> Option<Flow> {
        let (outer, when, returns) =
            (std::mem::take(&mut frame.breaks), flow.when, frame.returns.len());
        let (mut staying, mut turns) = (Some(flow), 0);
        while let Some(flow) = staying {
            let most = if frame.breaks.is_empty() { MAX_TURNS } else { MAX_PARTED_TURNS };
            staying = if turns < most { self.block(frame, body, flow) } else { self.leave(&flow) };
            turns += 1;
        }
        let flow = self.join(std::mem::replace(&mut frame.breaks, outer).into_iter())?;
        Some(if frame.returns.len() > returns { flow } else { Flow { when, ..flow } })
    }

    fn join(&mut self, flows: impl DoubleEndedIterator<Item = Flow>) -> Option<Flow> {
        flows.rev().reduce(|later, earlier| self.merge(earlier.when, earlier, later))
    }

    fn merge(&mut self, condition: Id, set: Flow, mut clear: Flow) -> Flow {
        self.work += set.written.len();
        let only_clear = clear.written.keys().filter(|it| !set.written.contains_key(it));
        for variable in Vec::from_iter(set.written.keys().chain(only_clear).copied()) {
            let merged = match [&set, &clear].map(|flow| self.read(variable, flow)) {
                [Some(set), Some(clear)] => Some(self.graph.select(condition, set, clear)),
                [set, clear] => set.or(clear),
            };
            clear.written.extend(merged.map(|id| (variable, id)));
        }
        Flow { when: self.graph.or(set.when, clear.when), ..clear }
    }

    fn report(&mut self, frame: &Frame<'m>, report: &Report, flow: Flow) -> Option<Flow> {
        let site = report.site.0 as usize;
        let is_fixed = report.content.is_none() && report.fields.iter().all(|field| field.0 > 0);
        match self.module.sites[site] {
            // The details of a verdict are not counted.
            Site::Part(_) => {}
            Site::Action { .. } | Site::Revoke { .. } | Site::Check(_) if is_fixed => {
                let fields =
                    report.fields.iter().map(|&(at, _, value)| (at, self.get(frame, value)));
                let fields = fields.collect();
                self.verdicts.push(Reported { when: flow.when, site, fields });
            }
            _ => return self.leave(&flow),
        }
        Some(flow)
    }

    fn get(&mut self, frame: &Frame<'m>, value: Value) -> Id {
        let ty = frame.function.ty(value);
        let id = match *frame.function.op(value) {
            Op::Const(bits) => Some(self.graph.constant(ty, bits)),
            Op::Param(index) => frame.params.get(index as usize).copied(),
            _ => frame.values.get(&value).copied(),
        };
        id.unwrap_or_else(|| self.graph.add(Node::Opaque, ty))
    }

    fn read(&mut self, variable: Variable, flow: &Flow) -> Option<Id> {
        flow.written.get(&variable).copied().or_else(|| match variable {
            Variable::Cell(cell) => {
                Some(self.graph.add(Node::Before(cell), self.module.cells[cell.0 as usize].ty))
            }
            Variable::Local(..) | Variable::Result => None,
        })
    }

    fn work_out(&mut self, frame: &Frame<'m>, value: Value, flow: &Flow) -> Id {
        let (op, ty, mut ids) = (frame.function.op(value), frame.function.ty(value), Vec::new());
        op.for_each_operand(|operand| ids.push(self.get(frame, operand)));
        let id = match *op {
            Op::Const(_) | Op::Param(_) | Op::Bound => Some(self.get(frame, value)),
            Op::Unary(op, _) => Some(self.graph.unary(op, ids[0], ty)),
            Op::Binary(op, ..) => Some(self.graph.binary(op, ids[0], ids[1])),
            Op::Select(..) => Some(self.graph.select(ids[0], ids[1], ids[2])),
            Op::Libm(function, ..) => {
                Some(self.graph.add(Node::Libm(function, ids[0], ids[1]), ty))
            }
            Op::Bits(_) => Some(self.graph.pack(&ids)),
            Op::Read(place) => {
                variable(frame, place).and_then(|variable| self.read(variable, flow))
            }
            Op::Load(address, width) => self.load(address, ids[0], width),
        };
        id.unwrap_or_else(|| self.graph.add(Node::Opaque, ty))
    }

    fn load(&mut self, address: Address, base: Id, width: Width) -> Option<Id> {
        let base = self.graph.as_constant(base).filter(|_| address.memory == Memory::Input)?;
        let (offset, (record, event)) =
            (u32::try_from(base).ok()?.checked_add(address.offset)?, self.record);
        let field = |width| Node::Input(Input::Field { record, offset: offset as usize, width });
        Some(match (offset, width) {
            (TIME_OFFSET, Width::I64) => self.graph.add(Node::Input(Input::Time), Ty::Int),
            (KIND_OFFSET, Width::U32) => self.graph.int(event.0.into()),
            (..=KIND_OFFSET, _) => return None,
            (_, Width::Bool) => {
                let (byte, zero) = (self.graph.add(field(Width::U8), Ty::Int), self.graph.int(0));
                self.graph.binary(Binary::NotEqual, byte, zero)
            }
            _ => self.graph.add(field(width), width.ty()),
        })
    }
}

fn variable(frame: &Frame<'_>, place: Place) -> Option<Variable> {
    match place {
        Place::Cell(cell) => Some(Variable::Cell(cell)),
        Place::Local(index) => Some(Variable::Local(frame.depth, index)),
        Place::Row(..) => None,
    }
}
