//! Puts a row's values in order, and gives each a register.

use rustc_hash::FxHashMap;
use wai_columns::simd::{Running, Test};
use wai_ir::{Binary, CellId, Libm, Module, Ty, Unary, Width};
use wai_program::Program;
use wai_schema::EventId;

use crate::carry::Carry;
use crate::graph::{FALSE, Graph, Id, Input, Node, TRUE};
use crate::group::{Group, groups};
use crate::unroll::{Calls, Settled, Unrolled, unroll};

/// How many selections deep a cell's value is left to be worked out for just one row.
const MAX_PEEK_DEPTH: usize = 3;
/// Each takes 8 KB.
const MAX_NUMBER_REGISTERS: usize = 4096;

/// Where a number lies. A bool is the index of a mask.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Const(u64),
    /// An index into [`Plan::cells`], of one that no row changes.
    Cell(usize),
    /// An index into [`Plan::inputs`].
    Input(usize),
    Register(usize),
}

/// One operation on every row of a block.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    Logic {
        to: usize,
        condition: usize,
        set: usize,
        clear: usize,
    },
    IsByte {
        to: usize,
        input: usize,
        byte: u8,
    },
    /// The first number is and-ed with `kept`, which can take its sign off.
    Test {
        to: usize,
        test: Test,
        a: Number,
        kept: u64,
        b: Number,
    },
    Flag {
        to: usize,
        cell: usize,
        if_false: usize,
        if_true: usize,
    },
    Number(usize, Calculation),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Calculation {
    Widen(usize, Width),
    Unary(Unary, Number),
    Floats(Binary, Number, Number),
    Integers(Binary, Number, Number),
    Libm(Libm, Number, Number),
    Select(usize, Number, Number),
    Scan { cell: usize, op: Running, keeps: usize, next: Number },
}

/// How to find a cell's value after one row.
#[derive(Clone, Debug)]
pub(crate) enum After {
    Unchanged,
    /// It rises by this much in every row.
    Counted(u64),
    /// It is what the last row that does not keep it gave it.
    Held {
        keeps: usize,
        next: Peek,
    },
    Running {
        op: Running,
        keeps: usize,
        next: Number,
        before: Number,
    },
    Flag {
        before: usize,
        if_false: usize,
        if_true: usize,
    },
}

#[derive(Clone, Debug)]
pub(crate) enum Peek {
    At(Number),
    Select(usize, Box<[Peek; 2]>),
}

#[derive(Debug)]
pub(crate) struct StateCell {
    pub offset: usize,
    pub bytes: usize,
    pub after: After,
}

/// The gate's code for one kind of row, as steps on whole blocks.
#[derive(Debug, Default)]
pub struct Plan {
    pub(crate) steps: Vec<Step>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) cells: Vec<StateCell>,
    pub(crate) groups: Vec<(Group, usize)>,
    /// The rows that need the compiled code.
    pub(crate) leaves: usize,
    pub(crate) numbers: usize,
    /// The first two are all false and all true.
    pub(crate) masks: usize,
}

impl Plan {
    /// For rows with a record of each of these events and sizes. `None` if lanes cannot run them.
    pub fn new(program: &Program, module: &Module, records: &[(EventId, usize)]) -> Option<Plan> {
        let plan = |calls| {
            let mut general = unroll(module, records, calls, &[])?;
            // Without these, code that only the first row could need would run for all.
            let settled = settled_cells(&mut general);
            let special = (!settled.is_empty()).then(|| unroll(module, records, calls, &settled));
            special
                .flatten()
                .into_iter()
                .chain([general])
                .find_map(|it| Planner::plan(program, module, it))
        };
        plan(Calls::NotRare).or_else(|| plan(Calls::InEveryRow))
    }
}

fn settled_cells(Unrolled { graph, cells, .. }: &mut Unrolled) -> Vec<Settled> {
    let settled = cells.iter().filter_map(|&(cell, after)| {
        let before = (graph.ty(after) == Ty::Bool).then(|| graph.add(Node::Before(cell), Ty::Bool));
        match Carry::new(graph, before?, after)? {
            Carry::Flag([value @ (FALSE | TRUE), other]) if value == other => Some((cell, value)),
            _ => None,
        }
    });
    settled.collect()
}

struct Planner {
    graph: Graph,
    /// By the node of the cell's value before the row.
    carries: FxHashMap<Id, Carry>,
    cells: Vec<(CellId, Id)>,
    places: FxHashMap<Id, Number>,
    plan: Plan,
}

impl Planner {
    fn plan(program: &Program, module: &Module, unrolled: Unrolled) -> Option<Plan> {
        let Unrolled { mut graph, leaves, mut cells, verdicts } = unrolled;
        let sort =
            |it: &crate::unroll::Reported| groups(&mut graph, program, &module.sites[it.site], it);
        let groups: Vec<_> = verdicts.iter().flat_map(sort).collect();
        let mut carries = FxHashMap::default();
        for (cell, id) in &mut cells {
            let before = graph.add(Node::Before(*cell), graph.ty(*id));
            carries.insert(before, Carry::new(&mut graph, before, std::mem::replace(id, before))?);
        }
        let plan = Plan { masks: 2, ..Plan::default() };
        let mut planner = Planner { graph, carries, cells, places: FxHashMap::default(), plan };
        let mut roots = Vec::from_iter(groups.iter().map(|group| group.1).chain([leaves]));
        planner.cells.iter().for_each(|&(_, before)| planner.needed_after(before, &mut roots));
        let mut order = planner.order(&roots)?;
        planner.hasten_tests(&mut order);
        planner.allocate(&order, &roots)?;

        let offsets = module.layout().cells;
        let cells = planner.cells.iter().map(|&(cell, before)| StateCell {
            offset: offsets[cell.0 as usize] as usize,
            bytes: Width::of(planner.graph.ty(before)).bytes() as usize,
            after: planner.after(before),
        });
        let cells = cells.collect();
        let groups = groups.into_iter().map(|(group, rows)| (group, planner.mask(rows))).collect();
        let plan = Plan { cells, groups, leaves: planner.mask(leaves), ..planner.plan };
        (plan.numbers <= MAX_NUMBER_REGISTERS).then_some(plan)
    }

    /// What [`Planner::after`] reads.
    fn needed_after(&self, before: Id, roots: &mut Vec<Id>) {
        match self.carries[&before] {
            carry if self.count(carry).is_some() => {}
            Carry::Number { op: Running::Hold, keeps, next } => {
                roots.push(keeps);
                self.needed_to_peek(next, MAX_PEEK_DEPTH, roots);
            }
            carry => roots.extend(carry.operands().into_iter().chain([before])),
        }
    }

    fn needed_to_peek(&self, id: Id, depth: usize, roots: &mut Vec<Id>) {
        match self.graph.node(id) {
            Node::Select(condition, set, clear) if depth > 0 => {
                roots.push(condition);
                [set, clear].into_iter().for_each(|id| self.needed_to_peek(id, depth - 1, roots));
            }
            _ => roots.push(id),
        }
    }

    fn after(&self, before: Id) -> After {
        match self.carries.get(&before).copied() {
            None => After::Unchanged,
            Some(carry) if let Some(step) = self.count(carry) => After::Counted(step),
            Some(Carry::Number { op: Running::Hold, keeps, next }) => {
                After::Held { keeps: self.mask(keeps), next: self.peek(next, MAX_PEEK_DEPTH) }
            }
            Some(Carry::Number { op, keeps, next }) => {
                let (next, before) = (self.number(next), self.number(before));
                After::Running { op, keeps: self.mask(keeps), next, before }
            }
            Some(Carry::Flag(both)) => {
                let [if_false, if_true] = both.map(|id| self.mask(id));
                After::Flag { before: self.mask(before), if_false, if_true }
            }
        }
    }

    fn peek(&self, id: Id, depth: usize) -> Peek {
        match self.graph.node(id) {
            Node::Select(condition, set, clear) if depth > 0 => Peek::Select(
                self.mask(condition),
                [clear, set].map(|id| self.peek(id, depth - 1)).into(),
            ),
            _ => Peek::At(self.number(id)),
        }
    }

    fn count(&self, carry: Carry) -> Option<u64> {
        let Carry::Number { op: Running::Add, keeps: TRUE, next } = carry else { return None };
        self.graph.as_constant(next)
    }

    /// What the node's step reads.
    fn operands(&self, id: Id) -> Vec<Id> {
        match (self.graph.node(id), self.carries.get(&id)) {
            (_, Some(carry)) => carry.operands().into(),
            (Node::Test(_, a, b), _) => vec![self.unsigned(a).0, b],
            (node, _) => node.operands().collect(),
        }
    }

    /// A number and the bits to keep of it, so that an absolute value takes no step of its own.
    fn unsigned(&self, id: Id) -> (Id, u64) {
        if let Node::Unary(Unary::Abs, inner) = self.graph.node(id) {
            (inner, u64::MAX >> 1)
        } else {
            (id, u64::MAX)
        }
    }

    /// The nodes that the roots need, each after its operands. `None` if cells need each other.
    fn order(&self, roots: &[Id]) -> Option<Vec<Id>> {
        let (mut order, mut is_done) = (Vec::new(), FxHashMap::default());
        let mut open = Vec::from_iter(roots.iter().rev().map(|&id| (id, false)));
        while let Some((id, has_operands)) = open.pop() {
            match is_done.get(&id) {
                _ if has_operands => {
                    is_done.insert(id, true);
                    order.push(id);
                }
                Some(true) => {}
                Some(false) => return None,
                None => {
                    is_done.insert(id, false);
                    open.push((id, true));
                    open.extend(self.operands(id).into_iter().rev().map(|id| (id, false)));
                }
            }
        }
        Some(order)
    }

    /// Moves each test up to its operands, which are then still in the first-level cache.
    fn hasten_tests(&self, order: &mut [Id]) {
        let places: FxHashMap<Id, usize> = order.iter().copied().zip(1..).collect();
        let place = |id: Id| if self.graph.as_constant(id).is_some() { 0 } else { places[&id] };
        order.sort_by_cached_key(|&id| match self.graph.node(id) {
            Node::Test(..) => (self.operands(id).into_iter().map(place).max(), true),
            _ => (Some(place(id)), false),
        });
    }

    /// A register is used again after its last reader, so that few leave the cache.
    fn allocate(&mut self, order: &[Id], roots: &[Id]) -> Option<()> {
        let mut last_use = FxHashMap::default();
        for (index, &id) in order.iter().enumerate() {
            last_use.extend(self.operands(id).into_iter().map(|operand| (operand, index)));
        }
        last_use.extend(roots.iter().chain(&[FALSE, TRUE]).map(|&id| (id, usize::MAX)));
        let mut free = [Vec::new(), Vec::new()];
        for (index, &id) in order.iter().enumerate() {
            let is_mask = self.graph.ty(id) == Ty::Bool;
            let place = match self.graph.node(id) {
                Node::Const(bits) if is_mask => Number::Register(bits as usize),
                Node::Const(bits) => Number::Const(bits),
                Node::Input(
                    input @ (Input::Time | Input::Field { width: Width::I64 | Width::F64, .. }),
                ) => Number::Input(self.input(input)),
                Node::Before(cell) if !is_mask && !self.carries.contains_key(&id) => {
                    Number::Cell(self.cell(cell, id))
                }
                _ => {
                    let count = if is_mask { &mut self.plan.masks } else { &mut self.plan.numbers };
                    let to = free[usize::from(is_mask)].pop().unwrap_or(*count);
                    *count = (*count).max(to + 1);
                    let step = self.step(id, to)?;
                    self.plan.steps.push(step);
                    Number::Register(to)
                }
            };
            self.places.insert(id, place);
            for operand in self.operands(id) {
                if let Number::Register(register) = self.number(operand)
                    && last_use.get(&operand) == Some(&index)
                {
                    last_use.remove(&operand);
                    free[usize::from(self.graph.ty(operand) == Ty::Bool)].push(register);
                }
            }
        }
        Some(())
    }

    fn step(&mut self, id: Id, to: usize) -> Option<Step> {
        let calculation = match self.graph.node(id) {
            Node::Opaque | Node::Const(_) | Node::Input(Input::Time) => return None,
            Node::IsByte(input, byte) => {
                return Some(Step::IsByte { to, input: self.input(input), byte });
            }
            Node::Test(test, a, b) => {
                let (a, kept) = self.unsigned(a);
                return Some(Step::Test { to, test, a: self.number(a), kept, b: self.number(b) });
            }
            Node::Select(condition, set, clear) if self.graph.ty(id) == Ty::Bool => {
                let [condition, set, clear] = [condition, set, clear].map(|id| self.mask(id));
                return Some(Step::Logic { to, condition, set, clear });
            }
            Node::Before(cell) => {
                let cell = self.cell(cell, id);
                match self.carries.get(&id).copied().unwrap_or(Carry::Flag([FALSE, TRUE])) {
                    Carry::Flag(both) => {
                        let [if_false, if_true] = both.map(|id| self.mask(id));
                        return Some(Step::Flag { to, cell, if_false, if_true });
                    }
                    Carry::Number { op, keeps, next } => Calculation::Scan {
                        cell,
                        op,
                        keeps: self.mask(keeps),
                        next: self.number(next),
                    },
                }
            }
            Node::Input(input @ Input::Field { width, .. }) => {
                Calculation::Widen(self.input(input), width)
            }
            Node::Unary(op, a) => Calculation::Unary(op, self.number(a)),
            Node::Binary(op, a, b) if self.graph.ty(a) == Ty::Float => {
                Calculation::Floats(op, self.number(a), self.number(b))
            }
            Node::Binary(op, a, b) => Calculation::Integers(op, self.number(a), self.number(b)),
            Node::Libm(function, a, b) => {
                Calculation::Libm(function, self.number(a), self.number(b))
            }
            Node::Select(condition, set, clear) => {
                Calculation::Select(self.mask(condition), self.number(set), self.number(clear))
            }
        };
        Some(Step::Number(to, calculation))
    }

    fn input(&mut self, input: Input) -> usize {
        index_of(&mut self.plan.inputs, input)
    }

    fn cell(&mut self, cell: CellId, before: Id) -> usize {
        index_of(&mut self.cells, (cell, before))
    }

    fn number(&self, id: Id) -> Number {
        self.places[&id]
    }

    fn mask(&self, id: Id) -> usize {
        if let Some(&Number::Register(register)) = self.places.get(&id) {
            register
        } else {
            id.0 as usize
        }
    }
}

/// Adds the item if it is new.
fn index_of<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|other| *other == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}
