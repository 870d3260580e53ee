//! Modules, functions and statements.

use std::sync::Arc;

use crate::op::{Address, Op, Place, Ty, Value, Width};
use crate::report::{Site, SiteId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CellId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegionId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TableId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(pub u32);

/// The functions that a host calls, which are a module's first. Each takes the size of the input
/// and returns a [`crate::report::Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// Its first local is the offset of the record that it has reached, which is checked to lie in
    /// the input before it is read.
    Feed,
    /// To [`Port::Time`].
    Advance,
    Finish,
}

impl Entry {
    pub fn name(self) -> &'static str {
        match self {
            Entry::Feed => "feed",
            Entry::Advance => "advance",
            Entry::Finish => "finish",
        }
    }

    pub const ALL: [Entry; 3] = [Entry::Feed, Entry::Advance, Entry::Finish];

    pub fn function(self) -> FunctionId {
        FunctionId(self as u32)
    }
}

/// The integer cells that a host may read, which are a module's first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    /// The time in half nanoseconds.
    Clock,
    /// No timer is due before this value of the clock.
    Wake,
    /// How many declared events were fed.
    Events,
    /// The time to advance to; after a fault, the time that was refused.
    Time,
    /// After a fault, where its record lies in the input.
    Position,
}

impl Port {
    pub const ALL: [Port; 5] = [Port::Clock, Port::Wake, Port::Events, Port::Time, Port::Position];

    pub fn cell(self) -> CellId {
        CellId(self as u32)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub cells: Vec<Cell>,
    /// How many rows each table has. A row holds that table's cells, which start as zero.
    pub tables: Vec<u64>,
    pub regions: Vec<Region>,
    pub functions: Vec<Function>,
    pub sites: Vec<Site>,
    /// By event, for those that [`Module::add_singles`] has given an entry of their own.
    pub singles: Vec<Option<crate::Single>>,
}

#[derive(Clone, Debug)]
pub struct Cell {
    /// The event or item whose state it is.
    pub owner: Arc<str>,
    /// For people to read. Nothing depends on it.
    pub name: &'static str,
    pub role: CellRole,
    pub ty: Ty,
    pub table: Option<TableId>,
    /// As in [`Op::Const`]. In a table it is up to the code to write it.
    pub initial: u64,
    /// Whether anything observable depends on it. Other cells take no room.
    pub is_live: bool,
}

/// What a cell or a region holds, as far as a prover or a search of states can make use of that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum CellRole {
    #[default]
    Other,
    /// Counts steps from 0.
    Counter,
    /// The clock at which its owner's latest event came, or its first value.
    Arrival,
    /// Another even clock that has passed, or its first value.
    Instant,
    Timer,
    /// The clock at which a stretch of a time bound begins or ends, or a mark for none.
    Edge,
    /// Whether time is passing between two events.
    Timekeeping,
    /// A piece of a record that an event brought.
    Field,
    /// A value that was worked out as the event came.
    Column,
    /// A piece of the proposal that a standing action came from.
    Proposal,
    /// It is written before it is read, or only a summary at the end reads it.
    Transient,
}

impl CellRole {
    /// Outside queries, slices, rings and future operators, no other cell holds a clock.
    pub fn is_clock(self) -> bool {
        matches!(self, CellRole::Arrival | CellRole::Instant | CellRole::Timer | CellRole::Edge)
    }
}

/// Bytes that start as zero. Containers fill them from the front, so untouched pages cost nothing.
#[derive(Clone, Debug)]
pub struct Region {
    pub owner: Arc<str>,
    pub name: &'static str,
    pub role: CellRole,
    pub bytes: u64,
    pub is_live: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    pub params: Vec<Ty>,
    pub result: Option<Ty>,
    pub locals: Vec<Ty>,
    pub values: Vec<(Op, Ty)>,
    /// Empty if nothing calls it.
    pub body: Block,
}

impl Function {
    pub fn op(&self, value: Value) -> &Op {
        &self.values[value.0 as usize].0
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.values[value.0 as usize].1
    }

    /// Visits every statement.
    pub fn walk<'a>(&'a self, mut visit: impl FnMut(&'a Stmt)) {
        self.body.iter().for_each(|statement| statement.walk(&mut visit));
    }

    /// Visits the values that a statement needs itself, apart from those in its blocks.
    pub fn for_each_need(&self, statement: &Stmt, mut visit: impl FnMut(Value)) {
        statement.for_each_use(&mut visit);
        match statement {
            Stmt::Let(value) => self.op(*value).for_each_operand(visit),
            Stmt::Fold(fold) => fold.accumulators.iter().for_each(|it| visit(it.input)),
            _ => {}
        }
    }

    pub fn callees(&self) -> Vec<FunctionId> {
        let mut callees = Vec::new();
        self.walk(|statement| {
            if let Stmt::Call { function, .. } = statement {
                callees.push(*function);
            }
        });
        callees
    }
}

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug)]
pub enum Stmt {
    /// Works out a value here.
    Let(Value),
    Write(Place, Value),
    Store(Address, Width, Value),
    /// The two ranges do not overlap.
    Copy {
        to: Address,
        from: Address,
        bytes: Value,
    },
    If {
        condition: Value,
        then: Block,
        otherwise: Block,
        is_rare: bool,
    },
    /// The block with that index, or the last one if there is none.
    Switch(Value, Vec<Block>),
    Loop(Block),
    Break,
    Return(Option<Value>),
    Call {
        function: FunctionId,
        args: Vec<Value>,
        result: Option<Value>,
    },
    Fold(Box<Fold>),
    Report(Box<Report>),
    /// Runs the block only if something else reads that state. A finished module has none of these.
    IfLive(State, Block),
}

#[derive(Clone, Copy, Debug)]
pub enum State {
    Cell(CellId),
    Region(RegionId),
}

/// A loop over `index` from 0 up to `len` whose only outcome is its accumulators, so that a back
/// end may take several indices at once.
#[derive(Clone, Debug)]
pub struct Fold {
    pub index: Value,
    pub len: Value,
    pub body: Block,
    pub accumulators: Vec<Accumulator>,
}

#[derive(Clone, Copy, Debug)]
pub struct Accumulator {
    pub op: FoldOp,
    pub input: Value,
    pub result: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoldOp {
    /// Of floats or integers. A NaN is passed over, and which zero results is left open.
    Min,
    Max,
    /// Of floats, in index order.
    Sum,
    /// Of bools.
    Any,
    Count,
}

impl FoldOp {
    /// The result for no index, as in [`Op::Const`].
    pub fn identity(self, ty: Ty) -> u64 {
        match (self, ty) {
            (FoldOp::Min, Ty::Float) => f64::INFINITY.to_bits(),
            (FoldOp::Max, Ty::Float) => f64::NEG_INFINITY.to_bits(),
            (FoldOp::Min, _) => i64::MAX as u64,
            (FoldOp::Max, _) => i64::MIN as u64,
            _ => 0,
        }
    }
}

/// Appends a report for the host; see [`crate::report`].
#[derive(Clone, Debug)]
pub struct Report {
    pub site: SiteId,
    /// A multiple of 8. With `content`, the least that the size can be.
    pub bytes: u32,
    pub fields: Vec<(u32, Width, Value)>,
    /// Copied to the report's content before the fields are written, and then gives its size.
    pub content: Option<Span>,
}

/// The first bytes of a region: a multiple of 8.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub region: RegionId,
    pub bytes: Value,
}

impl Stmt {
    /// Visits the values that it uses before any of its blocks run.
    pub fn for_each_use(&self, mut visit: impl FnMut(Value)) {
        match self {
            Stmt::Let(_) | Stmt::Loop(_) | Stmt::Break | Stmt::IfLive(..) => {}
            Stmt::Write(Place::Row(_, row), value) => [*row, *value].into_iter().for_each(visit),
            Stmt::Write(_, value) | Stmt::If { condition: value, .. } | Stmt::Switch(value, _) => {
                visit(*value)
            }
            Stmt::Store(address, _, value) => [address.base, *value].into_iter().for_each(visit),
            Stmt::Copy { to, from, bytes } => {
                [to.base, from.base, *bytes].into_iter().for_each(visit)
            }
            Stmt::Return(value) => value.iter().copied().for_each(visit),
            Stmt::Call { args, .. } => args.iter().copied().for_each(visit),
            Stmt::Fold(fold) => visit(fold.len),
            Stmt::Report(report) => {
                report
                    .fields
                    .iter()
                    .map(|field| field.2)
                    .chain(report.content.map(|span| span.bytes))
                    .for_each(visit);
            }
        }
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let (first, second): (&[Block], _) = match self {
            Stmt::If { then, otherwise, .. } => (std::slice::from_ref(then), Some(otherwise)),
            Stmt::Switch(_, cases) => (cases, None),
            Stmt::Loop(body) | Stmt::IfLive(_, body) => (&[], Some(body)),
            Stmt::Fold(fold) => (&[], Some(&fold.body)),
            _ => (&[], None),
        };
        first.iter().chain(second)
    }

    pub(crate) fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let (first, second): (&mut [Block], _) = match self {
            Stmt::If { then, otherwise, .. } => (std::slice::from_mut(then), Some(otherwise)),
            Stmt::Switch(_, cases) => (cases, None),
            Stmt::Loop(body) | Stmt::IfLive(_, body) => (&mut [], Some(body)),
            Stmt::Fold(fold) => (&mut [], Some(&mut fold.body)),
            _ => (&mut [], None),
        };
        first.iter_mut().chain(second)
    }

    /// Visits it and every statement inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt)) {
        visit(self);
        self.blocks().flatten().for_each(|inner| inner.walk(visit));
    }
}
