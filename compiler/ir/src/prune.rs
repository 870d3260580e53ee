//! Drops the state and the code that no report and no port depends on.
//!
//! This is what makes an event pay only for what matters: the lowering stores every field and
//! updates every monitor, and whatever nobody reads again goes here.

use crate::module::{Block, Entry, Function, Module, Port, State, Stmt};
use crate::op::{Address, Memory, Op, Place, Value};

pub(crate) fn prune(module: &mut Module) {
    let mut live = Live {
        cells: vec![false; module.cells.len()],
        regions: vec![false; module.regions.len()],
        called: vec![false; module.functions.len()],
        has_effect: vec![false; module.functions.len()],
        changed: true,
    };
    Port::ALL.iter().for_each(|port| live.cells[port.cell().0 as usize] = true);
    Entry::ALL.iter().for_each(|entry| live.called[entry.function().0 as usize] = true);
    let mut uses: Vec<Uses> = module.functions.iter().map(Uses::new).collect();
    let mut reached = live.called.clone();
    reach(module, &mut reached);
    while std::mem::take(&mut live.changed) {
        for (index, function) in
            module.functions.iter().enumerate().filter(|(index, _)| reached[*index])
        {
            let has_effect = Marker { function, live: &mut live, uses: &mut uses[index] }
                .block(&function.body, false);
            live.changed |= has_effect && !std::mem::replace(&mut live.has_effect[index], true);
        }
    }
    for (index, function) in module.functions.iter_mut().enumerate() {
        let mut body = std::mem::take(&mut function.body);
        if live.called[index] {
            Marker { function, live: &mut live, uses: &mut uses[index] }.sweep(&mut body);
            function.body = body;
        }
    }
    module.cells.iter_mut().zip(live.cells).for_each(|(cell, is_live)| cell.is_live = is_live);
    module
        .regions
        .iter_mut()
        .zip(live.regions)
        .for_each(|(region, is_live)| region.is_live = is_live);
}

/// Extends `reached` with every function that one of them calls.
fn reach(module: &Module, reached: &mut [bool]) {
    let mut pending: Vec<usize> = (0..reached.len()).filter(|&index| reached[index]).collect();
    while let Some(index) = pending.pop() {
        let callees = module.functions[index].callees().into_iter().map(|callee| callee.0 as usize);
        pending.extend(callees.filter(|&callee| !std::mem::replace(&mut reached[callee], true)));
    }
}

struct Live {
    cells: Vec<bool>,
    regions: Vec<bool>,
    called: Vec<bool>,
    has_effect: Vec<bool>,
    changed: bool,
}

struct Uses {
    values: Vec<bool>,
    locals: Vec<bool>,
}

impl Uses {
    fn new(function: &Function) -> Uses {
        Uses {
            values: vec![false; function.values.len()],
            locals: vec![false; function.locals.len()],
        }
    }
}

struct Marker<'a> {
    function: &'a Function,
    live: &'a mut Live,
    uses: &'a mut Uses,
}

impl Marker<'_> {
    /// Marks what the block needs, and says whether it is needed. A `Break` is, once its loop is.
    fn block(&mut self, block: &Block, breaks_count: bool) -> bool {
        block
            .iter()
            .rev()
            .fold(false, |any, statement| self.statement(statement, breaks_count) | any)
    }

    fn statement(&mut self, statement: &Stmt, breaks_count: bool) -> bool {
        let is_needed = match statement {
            Stmt::Loop(body) => self.block(body, false) && self.block(body, true),
            Stmt::Break => breaks_count,
            Stmt::If { .. } | Stmt::Switch(..) => {
                statement.blocks().fold(false, |any, block| self.block(block, breaks_count) | any)
            }
            Stmt::IfLive(State::Cell(cell), body) => {
                self.live.cells[cell.0 as usize] && self.block(body, breaks_count)
            }
            Stmt::IfLive(State::Region(region), body) => {
                self.live.regions[region.0 as usize] && self.block(body, breaks_count)
            }
            _ => self.is_needed(statement),
        };
        if !is_needed {
            return false;
        }
        statement.for_each_use(|value| self.value(value));
        match statement {
            Stmt::Copy { from, .. } => self.memory(from.memory),
            Stmt::Report(report) => {
                report.content.iter().for_each(|span| self.memory(Memory::Region(span.region)))
            }
            Stmt::Call { function, .. } => self.live.called[function.0 as usize] = true,
            Stmt::Fold(fold) => {
                for accumulator in &fold.accumulators {
                    if self.is_used(accumulator.result) {
                        self.value(accumulator.input);
                    }
                }
                self.block(&fold.body, false);
            }
            _ => {}
        }
        true
    }

    /// For a statement that is not control flow.
    fn is_needed(&self, statement: &Stmt) -> bool {
        match statement {
            Stmt::Let(value) => self.is_used(*value),
            Stmt::Write(Place::Cell(cell) | Place::Row(cell, _), _) => {
                self.live.cells[cell.0 as usize]
            }
            Stmt::Write(Place::Local(local), _) => self.uses.locals[*local as usize],
            Stmt::Store(Address { memory, .. }, ..)
            | Stmt::Copy { to: Address { memory, .. }, .. } => {
                matches!(memory, Memory::Region(region) if self.live.regions[region.0 as usize])
            }
            Stmt::Call { function, .. } => self.live.has_effect[function.0 as usize],
            Stmt::Fold(fold) => {
                fold.accumulators.iter().any(|accumulator| self.is_used(accumulator.result))
            }
            _ => true,
        }
    }

    fn is_used(&self, value: Value) -> bool {
        self.uses.values[value.0 as usize]
    }

    fn value(&mut self, value: Value) {
        if self.is_used(value) {
            return;
        }
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            if std::mem::replace(&mut self.uses.values[value.0 as usize], true) {
                continue;
            }
            let op = self.function.op(value);
            op.for_each_operand(|operand| pending.push(operand));
            let flag = match *op {
                Op::Read(Place::Cell(cell) | Place::Row(cell, _)) => {
                    &mut self.live.cells[cell.0 as usize]
                }
                Op::Read(Place::Local(local)) => &mut self.uses.locals[local as usize],
                Op::Load(Address { memory: Memory::Region(region), .. }, _) => {
                    &mut self.live.regions[region.0 as usize]
                }
                _ => continue,
            };
            self.live.changed |= !std::mem::replace(flag, true);
        }
    }

    fn memory(&mut self, memory: Memory) {
        if let Memory::Region(region) = memory {
            self.live.changed |=
                !std::mem::replace(&mut self.live.regions[region.0 as usize], true);
        }
    }

    fn sweep(&mut self, block: &mut Block) {
        for mut statement in std::mem::take(block) {
            if !self.statement(&statement, true) {
                continue;
            }
            statement.blocks_mut().for_each(|inner| self.sweep(inner));
            if let Stmt::Fold(fold) = &mut statement {
                fold.accumulators.retain(|accumulator| self.is_used(accumulator.result));
            }
            match statement {
                Stmt::IfLive(_, body) => block.extend(body),
                _ => block.push(statement),
            }
        }
    }
}
