//! An entry for each event, so that one call costs less than a batch of one.
//!
//! It is that event's case of [`Entry::Feed`], cut out of the finished module. So it works on the
//! same state and gives the same reports, and no meaning is written twice.

use rustc_hash::FxHashSet;
use wai_schema::{EventId, Schema};

use crate::module::{Block, Entry, Function, FunctionId, Module, Stmt};
use crate::op::{Binary, Op, Place, Ty, Value};
use crate::report::Fault;

/// What a [`Single`] returns, having changed nothing, if time has to pass first.
pub const BEHIND: i64 = -1;
/// The most that a brief entry reports.
pub const MAX_BRIEF_BYTES: u64 = 1024;

const POSITION: Place = Place::Local(0);

/// A function whose input is one record of its event. The host vouches for the record's size.
///
/// Its parameter is 0, or else 1 after [`Module::add_reach`]'s function has come to its time.
#[derive(Clone, Copy, Debug)]
pub struct Single {
    pub function: FunctionId,
    /// The size of the record, unless it has arrays.
    pub record_bytes: Option<usize>,
    /// If it is *brief*, the most bytes that it reports. Given an empty buffer with that much room
    /// below the limit, it never drains.
    pub most_reported: Option<u64>,
}

impl Module {
    /// How many statements each event has in [`Entry::Feed`] itself.
    pub fn case_sizes(&self) -> Vec<usize> {
        let size = |case: &Block| {
            let mut count = 0;
            case.iter().for_each(|statement| statement.walk(&mut |_| count += 1));
            count
        };
        self.feed_loop().1.iter().map(size).collect()
    }

    /// Gives each of these events an entry in [`Module::singles`].
    pub fn add_singles(&mut self, schema: &Schema, events: impl IntoIterator<Item = EventId>) {
        self.singles.resize(self.feed_loop().1.len(), None);
        let (mut bounds, catch_up) = (vec![None; self.functions.len()], self.catch_up());
        for id in events {
            let (event, declared) = (id.0 as usize, &schema[id]);
            let function = self.cut_out(event, &declared.name, catch_up);
            let bytes = self.reported_by(&function.body, &mut bounds);
            self.singles[event] = Some(Single {
                function: self.add(function),
                record_bytes: (!declared.has_tail).then_some(declared.blank.len()),
                most_reported: (bytes <= MAX_BRIEF_BYTES).then_some(bytes),
            });
        }
    }

    /// Adds the function that lets time pass up to the event at the time that it is given.
    pub fn add_reach(&mut self) -> FunctionId {
        let [time, zero, fault] = [2, 3, 4].map(Value);
        let bools = [0, 1].map(|bit| (Op::Const(bit), Ty::Bool));
        let ints = [Op::Param(0), Op::Const(0), Op::Bound].map(|op| (op, Ty::Int));
        let call =
            Stmt::Call { function: self.catch_up(), args: vec![time, zero], result: Some(fault) };
        self.add(Function {
            name: "reach".into(),
            params: vec![Ty::Int],
            result: Some(Ty::Int),
            locals: Vec::new(),
            values: bools.into_iter().chain(ints).collect(),
            body: vec![Stmt::Let(time), Stmt::Let(zero), call, Stmt::Return(Some(fault))],
        })
    }

    /// For a host that has an entry for every event.
    pub fn drop_feed(&mut self) {
        self.functions[Entry::Feed as usize].body.clear();
    }

    pub fn single(&self, function: FunctionId) -> Option<Single> {
        self.singles.iter().flatten().copied().find(|single| single.function == function)
    }

    fn add(&mut self, function: Function) -> FunctionId {
        self.functions.push(function);
        FunctionId(self.functions.len() as u32 - 1)
    }

    /// The function that lets time pass, which is all that [`Entry::Advance`] calls.
    fn catch_up(&self) -> FunctionId {
        self.functions[Entry::Advance as usize].callees()[0]
    }

    /// The statements that lead to the choice of a case, and the case of each event.
    fn feed_loop(&self) -> (&[Stmt], &[Block]) {
        let parts = self.functions[Entry::Feed as usize].body.iter().find_map(|it| match it {
            Stmt::Loop(body) => match body.split_last()? {
                (Stmt::Switch(_, cases), before) => Some((before, cases.split_last()?.1)),
                _ => None,
            },
            _ => None,
        });
        parts.expect("`feed` is a loop that ends in a switch on the record's kind")
    }

    fn cut_out(&self, event: usize, name: &str, catch_up: FunctionId) -> Function {
        let (feed, (before, cases)) = (&self.functions[Entry::Feed as usize], self.feed_loop());
        let mut function = Function {
            name: format!("on_{name}"),
            params: feed.params.clone(),
            result: feed.result,
            locals: feed.locals.clone(),
            values: feed.values.clone(),
            body: Block::new(),
        };
        for (op, _) in &mut function.values {
            if *op == Op::Read(POSITION) {
                *op = Op::Const(0);
            }
        }
        let outside = feed.body.iter().take_while(|it| !matches!(it, Stmt::Loop(_)));
        let lets = outside.chain(before).filter(|statement| matches!(statement, Stmt::Let(_)));
        let mut body: Block = lets.chain(&cases[event]).cloned().collect();
        body.retain(|it| !matches!(it, Stmt::Write(POSITION, _)) && !refuses_record(feed, it));
        decline_instead_of(catch_up, &mut function, &mut body);
        let fine = value(&mut function, Op::Const(0), Ty::Int);
        body.extend([Stmt::Let(fine), Stmt::Return(Some(fine))]);
        function.body = without_unused(&function, body);
        function
    }

    /// The most bytes that a block reports, which is `u64::MAX` if it does so in a loop.
    fn reported_by(&self, block: &Block, functions: &mut [Option<u64>]) -> u64 {
        let each = block.iter().map(|statement| match statement {
            Stmt::Report(report) => {
                let content = report.content.map(|it| self.regions[it.region.0 as usize].bytes);
                u64::from(report.bytes) + content.unwrap_or(0).next_multiple_of(8)
            }
            Stmt::Call { function, .. } => {
                let index = function.0 as usize;
                let bytes = functions[index]
                    .unwrap_or_else(|| self.reported_by(&self.functions[index].body, functions));
                *functions[index].insert(bytes)
            }
            _ => {
                let most = statement.blocks().map(|it| self.reported_by(it, functions)).max();
                let repeats = matches!(statement, Stmt::Loop(_) | Stmt::Fold(_));
                most.unwrap_or(0).saturating_mul(if repeats { u64::MAX } else { 1 })
            }
        });
        each.fold(0, u64::saturating_add)
    }
}

fn value(function: &mut Function, op: Op, ty: Ty) -> Value {
    function.values.push((op, ty));
    Value(function.values.len() as u32 - 1)
}

fn refuses_record(function: &Function, statement: &Stmt) -> bool {
    let Stmt::If { then, .. } = statement else { return false };
    let malformed = Op::Const(Fault::MalformedRecord as u64);
    matches!(then.last(), Some(&Stmt::Return(Some(fault))) if *function.op(fault) == malformed)
}

/// Leaves the passing of time to the host. With no call to come back from, a step needs no frame.
fn decline_instead_of(catch_up: FunctionId, function: &mut Function, body: &mut Block) {
    for block in body.iter_mut().flat_map(Stmt::blocks_mut) {
        let found = block.iter().enumerate().find_map(|(at, statement)| match *statement {
            Stmt::Call { function, result, .. } if function == catch_up => Some((at, result?)),
            _ => None,
        });
        let Some((at, fault)) = found else { continue };
        function.values[fault.0 as usize].0 = Op::Const(0);
        let [reached, behind] =
            [Op::Param(0), Op::Const(BEHIND as u64)].map(|op| value(function, op, Ty::Int));
        let condition = value(function, Op::Binary(Binary::Equal, reached, fault), Ty::Bool);
        let then = vec![Stmt::Let(behind), Stmt::Return(Some(behind))];
        let decline = Stmt::If { condition, then, otherwise: Block::new(), is_rare: false };
        let lets = [fault, reached, condition].map(Stmt::Let);
        block.splice(at..=at, lets.into_iter().chain([decline]));
        // What follows the call is a test of its fault.
        let is_test = |it: &Stmt| matches!(it, Stmt::If { then, .. } if returns(then, fault));
        block.retain(|statement| !is_test(statement));
    }
}

fn returns(block: &Block, value: Value) -> bool {
    matches!(block.last(), Some(&Stmt::Return(Some(it))) if it == value)
}

/// Drops the outermost values that only the loop needed.
fn without_unused(function: &Function, body: Block) -> Block {
    let (mut used, mut kept) = (FxHashSet::default(), Block::new());
    for statement in body.into_iter().rev() {
        if matches!(&statement, Stmt::Let(value) if !used.contains(value)) {
            continue;
        }
        statement.walk(&mut |inner| function.for_each_need(inner, |value| _ = used.insert(value)));
        kept.push(statement);
    }
    kept.reverse();
    kept
}
