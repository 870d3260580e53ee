//! Values of one row, each stored once and after its operands.
//!
//! Bools have one operation, the selection. An integer that is made of bools, such as a mask of
//! checks, also keeps a bool for each bit, so that it is never worked out as a number.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use wai_columns::simd::Test;
use wai_ir::{Binary, CellId, Libm, Ty, Unary, Width};

use wai_ir::scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Id(pub u32);

pub(crate) const FALSE: Id = Id(0);
pub(crate) const TRUE: Id = Id(1);
/// A test of a byte that has at most this many values on one side compares with each.
const MAX_BYTE_TESTS: usize = 4;

/// A piece of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    Time,
    /// In the row's record with that index.
    Field {
        record: usize,
        offset: usize,
        width: Width,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Const(u64),
    /// What lanes cannot work out. That only matters if it is needed.
    Opaque,
    Input(Input),
    IsByte(Input, u8),
    /// The cell's value before the row.
    Before(CellId),
    Unary(Unary, Id),
    /// It gives a number. That of a test is 0 or 1.
    Binary(Binary, Id, Id),
    Libm(Libm, Id, Id),
    Test(Test, Id, Id),
    Select(Id, Id, Id),
}

impl Node {
    pub fn operands(self) -> impl DoubleEndedIterator<Item = Id> {
        let (operands, count) = match self {
            Node::Const(_) | Node::Opaque | Node::Input(_) | Node::IsByte(..) | Node::Before(_) => {
                ([FALSE; 3], 0)
            }
            Node::Unary(_, a) => ([a; 3], 1),
            Node::Binary(_, a, b) | Node::Libm(_, a, b) | Node::Test(_, a, b) => ([a, b, b], 2),
            Node::Select(a, b, c) => ([a, b, c], 3),
        };
        operands.into_iter().take(count)
    }
}

pub(crate) struct Graph {
    nodes: Vec<(Node, Ty)>,
    ids: FxHashMap<(Node, Ty), Id>,
    bits: FxHashMap<Id, Rc<[Id; 64]>>,
}

impl Graph {
    pub fn new() -> Graph {
        let (nodes, ids, bits) = Default::default();
        let mut graph = Graph { nodes, ids, bits };
        graph.constant(Ty::Bool, 0);
        graph.constant(Ty::Bool, 1);
        graph
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn node(&self, id: Id) -> Node {
        self.nodes[id.0 as usize].0
    }

    pub fn ty(&self, id: Id) -> Ty {
        self.nodes[id.0 as usize].1
    }

    pub fn as_constant(&self, id: Id) -> Option<u64> {
        if let Node::Const(bits) = self.node(id) { Some(bits) } else { None }
    }

    pub fn add(&mut self, node: Node, ty: Ty) -> Id {
        let is_opaque = node.operands().any(|id| self.node(id) == Node::Opaque);
        let entry = (if is_opaque { Node::Opaque } else { node }, ty);
        *self.ids.entry(entry).or_insert_with(|| {
            self.nodes.push(entry);
            Id(self.nodes.len() as u32 - 1)
        })
    }

    pub fn constant(&mut self, ty: Ty, bits: u64) -> Id {
        self.add(Node::Const(bits), ty)
    }

    pub fn int(&mut self, value: i64) -> Id {
        self.constant(Ty::Int, value as u64)
    }

    pub fn not(&mut self, a: Id) -> Id {
        self.select(a, FALSE, TRUE)
    }

    pub fn and(&mut self, a: Id, b: Id) -> Id {
        self.select(a.min(b), a.max(b), FALSE)
    }

    pub fn or(&mut self, a: Id, b: Id) -> Id {
        self.select(a.min(b), TRUE, a.max(b))
    }

    pub fn and_not(&mut self, a: Id, b: Id) -> Id {
        self.select(b, FALSE, a)
    }

    pub fn select(&mut self, condition: Id, set: Id, clear: Id) -> Id {
        let ty = self.ty(set);
        match self.node(condition) {
            Node::Const(bit) => return if bit != 0 { set } else { clear },
            _ if set == clear => return set,
            Node::Opaque => return self.add(Node::Opaque, ty),
            Node::Select(inner, FALSE, TRUE) => return self.select(inner, clear, set),
            _ => {}
        }
        let given = |id: Id, is_set: bool| match self.node(id) {
            _ if id == condition => Id(is_set.into()),
            Node::Select(inner, set, clear) if inner == condition => {
                [clear, set][usize::from(is_set)]
            }
            _ => id,
        };
        let (set, clear) = (given(set, true), given(clear, false));
        if set == clear || (set, clear) == (TRUE, FALSE) {
            return if set == clear { set } else { condition };
        }
        let id = self.add(Node::Select(condition, set, clear), ty);
        self.slice(id, [set, clear], |graph, set, clear| graph.select(condition, set, clear))
    }

    pub fn unary(&mut self, op: Unary, a: Id, ty: Ty) -> Id {
        match (op, self.node(a)) {
            (_, Node::Const(bits)) => self.constant(ty, scalar::unary(op, bits)),
            (Unary::Not, _) => self.not(a),
            (Unary::BoolToInt, _) => self.pack(&[a]),
            _ => self.add(Node::Unary(op, a), ty),
        }
    }

    pub fn binary(&mut self, op: Binary, a: Id, b: Id) -> Id {
        let (ty, constants) = (self.ty(a), self.as_constant(a).zip(self.as_constant(b)));
        if let Some((a, b)) = constants {
            let apply = if ty == Ty::Float { scalar::on_floats } else { scalar::on_integers };
            return self.constant(if op.is_test() { Ty::Bool } else { ty }, apply(op, a, b));
        }
        match ty {
            Ty::Bool => self.logic(op, a, b),
            Ty::Float if op.is_test() => self.test_floats(op, a, b),
            Ty::Int if op.is_test() => self.test_integers(op, a, b),
            Ty::Int if matches!(op, Binary::And | Binary::Or | Binary::Xor) => {
                let id = self.add(Node::Binary(op, a, b), ty);
                self.slice(id, [a, b], |graph, a, b| graph.logic(op, a, b))
            }
            _ => self.add(Node::Binary(op, a, b), ty),
        }
    }

    /// The node again, with other operands.
    pub fn rebuild(&mut self, id: Id, new: impl Fn(Id) -> Id) -> Id {
        let ty = self.ty(id);
        match self.node(id) {
            Node::Unary(op, a) => self.unary(op, new(a), ty),
            Node::Binary(op, a, b) if !op.is_test() => self.binary(op, new(a), new(b)),
            Node::Binary(op, a, b) => self.add(Node::Binary(op, new(a), new(b)), ty),
            Node::Libm(function, a, b) => self.add(Node::Libm(function, new(a), new(b)), ty),
            Node::Test(test, a, b) => self.add(Node::Test(test, new(a), new(b)), ty),
            Node::Select(a, b, c) => self.select(new(a), new(b), new(c)),
            Node::Const(_) | Node::Opaque | Node::Input(_) | Node::IsByte(..) | Node::Before(_) => {
                id
            }
        }
    }

    /// The integer whose bit `i` is bool `i`.
    pub fn pack(&mut self, bools: &[Id]) -> Id {
        let zero = self.int(0);
        bools.iter().enumerate().fold(zero, |lower, (index, &bit)| {
            let weight = self.int(1 << index);
            let own = self.select(bit, weight, zero);
            if index == 0 { own } else { self.binary(Binary::Or, lower, own) }
        })
    }

    pub fn bit(&mut self, id: Id, index: usize) -> Id {
        self.bits_of(id).map(|bits| bits[index]).unwrap_or_else(|| {
            let weight = self.int(1 << index);
            let masked = self.binary(Binary::And, id, weight);
            self.binary(Binary::Equal, masked, weight)
        })
    }

    fn bits_of(&self, id: Id) -> Option<Rc<[Id; 64]>> {
        match self.as_constant(id).filter(|_| self.ty(id) == Ty::Int) {
            Some(bits) => Some(std::array::from_fn(|index| Id((bits >> index & 1) as u32)).into()),
            None => self.bits.get(&id).cloned(),
        }
    }

    /// Notes the bits of `id`, if each follows from that bit of two integers whose bits are known.
    fn slice(
        &mut self,
        id: Id,
        [a, b]: [Id; 2],
        mut op: impl FnMut(&mut Graph, Id, Id) -> Id,
    ) -> Id {
        if let Some((a, b)) = self.bits_of(a).zip(self.bits_of(b)) {
            let bits = std::array::from_fn(|index| op(self, a[index], b[index]));
            self.bits.insert(id, bits.into());
        }
        id
    }

    fn logic(&mut self, op: Binary, a: Id, b: Id) -> Id {
        match op {
            Binary::And => self.and(a, b),
            Binary::Or => self.or(a, b),
            _ => {
                let (a, b) = (a.min(b), a.max(b));
                let [clear, set] = [0, 1].map(|a| {
                    let [clear, set] = [0, 1].map(|b| Id(scalar::on_integers(op, a, b) as u32));
                    self.select(b, set, clear)
                });
                self.select(a, set, clear)
            }
        }
    }

    /// The factors of a product that starts with zero. It is NaN unless they are all finite.
    fn factors_of_zero(&self, mut product: Id) -> Option<Vec<Id>> {
        let mut factors = Vec::new();
        while let Node::Binary(Binary::Multiply, rest, factor) = self.node(product) {
            factors.push(factor);
            product = rest;
        }
        (self.as_constant(product)? == 0).then_some(factors)
    }

    fn is_finite(&mut self, float: Id) -> Id {
        let magnitude = self.unary(Unary::Abs, float, Ty::Float);
        let infinity = self.constant(Ty::Float, f64::INFINITY.to_bits());
        self.binary(Binary::Less, magnitude, infinity)
    }

    fn test_floats(&mut self, op: Binary, a: Id, b: Id) -> Id {
        // In lanes a test costs less than a product, which has to be stored.
        if op == Binary::Equal
            && let Some((a, b)) = self.factors_of_zero(a).zip(self.factors_of_zero(b))
        {
            return a.into_iter().chain(b).fold(TRUE, |all, factor| {
                let is_finite = self.is_finite(factor);
                self.and(all, is_finite)
            });
        }
        let mut test = |test, a, b| self.add(Node::Test(test, a, b), Ty::Bool);
        match op {
            Binary::Less => test(Test::FloatLess, a, b),
            Binary::LessEqual => test(Test::FloatLessEqual, a, b),
            Binary::Equal => test(Test::FloatEqual, a, b),
            _ => {
                let (below, above) = (test(Test::FloatLess, a, b), test(Test::FloatLess, b, a));
                self.or(below, above)
            }
        }
    }

    fn test_integers(&mut self, op: Binary, a: Id, b: Id) -> Id {
        if let Some(test) = self.test_byte(op, a, b) {
            return test;
        }
        let opposite = match op {
            Binary::LessEqual => self.binary(Binary::Less, b, a),
            Binary::NotEqual => self.binary(Binary::Equal, a, b),
            Binary::Less if a == b && self.node(a) != Node::Opaque => return FALSE,
            Binary::Less => return self.add(Node::Test(Test::IntLess, a, b), Ty::Bool),
            Binary::Equal => match self.bits_of(a).zip(self.bits_of(b)) {
                None => return self.add(Node::Test(Test::IntEqual, a, b), Ty::Bool),
                Some((a, b)) => a.iter().zip(&*b).fold(FALSE, |any, (&a, &b)| {
                    let differs = self.logic(Binary::Xor, a, b);
                    self.or(any, differs)
                }),
            },
            _ => {
                let (number, zero) = (self.add(Node::Binary(op, a, b), Ty::Int), self.int(0));
                self.add(Node::Test(Test::IntEqual, number, zero), Ty::Bool)
            }
        };
        self.not(opposite)
    }

    /// A test of one byte of the row, as a stored bool is, by trying all its values.
    fn test_byte(&mut self, op: Binary, a: Id, b: Id) -> Option<Id> {
        let bound = self.as_constant(b)?;
        let (byte, inner, operand) = match self.node(a) {
            Node::Binary(inner, byte, operand) => (byte, inner, self.as_constant(operand)?),
            _ => (a, Binary::Add, 0),
        };
        let Node::Input(input @ Input::Field { width: Width::U8, .. }) = self.node(byte) else {
            return None;
        };
        let holds = |&byte: &u8| {
            scalar::on_integers(op, scalar::on_integers(inner, byte.into(), operand), bound) != 0
        };
        let (holding, failing): (Vec<u8>, Vec<u8>) = (0..=u8::MAX).partition(holds);
        let is_mostly_true = failing.len() < holding.len();
        let few = if is_mostly_true { failing } else { holding };
        let any =
            (few.len() <= MAX_BYTE_TESTS).then_some(few)?.into_iter().fold(FALSE, |any, byte| {
                let is_it = self.add(Node::IsByte(input, byte), Ty::Bool);
                self.or(any, is_it)
            });
        Some(if is_mostly_true { self.not(any) } else { any })
    }
}
