//! Terms: the IR's pure operations, with their exact machine meaning, over variables.

mod eval;
mod range;
mod simplify;

use rustc_hash::FxHashMap;
use wai_ir::{Binary, Libm, Ty, Unary};

pub(crate) use eval::{Assignment, Tape};
pub(crate) use range::{Floats, Range};

/// Operands come before what uses them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Term(pub u32);

impl Term {
    pub const FALSE: Term = Term(0);
    pub const TRUE: Term = Term(1);
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Const(u64),
    /// With the value that it has where an assignment leaves it out.
    Var(Role, u64),
    Unary(Unary, Term),
    Binary(Binary, Term, Term),
    Select(Term, Term, Term),
    Libm(Libm, Term, Term),
    Bits(Box<[Term]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    /// A trace chooses it.
    Input,
    /// Part of an arbitrary state.
    State,
    /// The result of code that was not followed, which may be anything.
    Havoc,
}

impl Node {
    pub fn for_each_operand(&self, mut visit: impl FnMut(Term)) {
        match self {
            Node::Const(_) | Node::Var(..) => {}
            Node::Unary(_, a) => visit(*a),
            Node::Binary(_, a, b) | Node::Libm(_, a, b) => [*a, *b].into_iter().for_each(visit),
            Node::Select(a, b, c) => [*a, *b, *c].into_iter().for_each(visit),
            Node::Bits(all) => all.iter().copied().for_each(visit),
        }
    }
}

pub(crate) struct Terms {
    nodes: Vec<(Node, Range)>,
    /// What each node that was asked for came to.
    shared: FxHashMap<(Node, Ty), Term>,
    /// Scratch for walks: the number of the last walk that reached each term, and its position there.
    marks: Vec<(u32, u32)>,
    walks: u32,
}

impl std::ops::Index<Term> for Terms {
    type Output = Node;

    fn index(&self, term: Term) -> &Node {
        &self.nodes[term.0 as usize].0
    }
}

impl Terms {
    pub fn new() -> Terms {
        let mut terms =
            Terms { nodes: Vec::new(), shared: FxHashMap::default(), marks: Vec::new(), walks: 0 };
        terms.literal(Ty::Bool, 0);
        terms.literal(Ty::Bool, 1);
        terms
    }

    /// Later than every term so far.
    pub fn horizon(&self) -> Term {
        Term(self.nodes.len() as u32)
    }

    pub fn range(&self, term: Term) -> Range {
        self.nodes[term.0 as usize].1
    }

    pub fn ty(&self, term: Term) -> Ty {
        self.range(term).ty()
    }

    pub fn constant(&self, term: Term) -> Option<u64> {
        if let Node::Const(bits) = self[term] { Some(bits) } else { None }
    }

    pub fn role(&self, term: Term) -> Option<Role> {
        if let Node::Var(role, _) = self[term] { Some(role) } else { None }
    }

    pub fn var(&mut self, role: Role, range: Range, default: u64) -> Term {
        self.push(Node::Var(role, default), range)
    }

    pub fn havoc(&mut self, range: Range) -> Term {
        self.var(Role::Havoc, range, 0)
    }

    pub fn literal(&mut self, ty: Ty, bits: u64) -> Term {
        self.make(Node::Const(bits), ty)
    }

    pub fn int(&mut self, value: i64) -> Term {
        self.literal(Ty::Int, value as u64)
    }

    pub fn float(&mut self, value: f64) -> Term {
        self.literal(Ty::Float, value.to_bits())
    }

    pub fn unary(&mut self, op: Unary, a: Term) -> Term {
        match op {
            Unary::BoolToInt => self.bits(vec![a]),
            Unary::Not => self.make(Node::Unary(op, a), Ty::Bool),
            Unary::FloatToInt => self.make(Node::Unary(op, a), Ty::Int),
            _ => self.make(Node::Unary(op, a), Ty::Float),
        }
    }

    pub fn binary(&mut self, op: Binary, a: Term, b: Term) -> Term {
        use Binary::*;
        let commutes = matches!(op, Add | Multiply | Min | Max | And | Or | Xor | Equal | NotEqual);
        // One order serves sharing, and puts a constant last.
        let rank = |term| (self.constant(term).is_some(), term);
        let (a, b) = if commutes && rank(b) < rank(a) { (b, a) } else { (a, b) };
        self.make(Node::Binary(op, a, b), if op.is_test() { Ty::Bool } else { self.ty(a) })
    }

    /// An operation whose second operand is an integer constant.
    pub fn with(&mut self, op: Binary, a: Term, constant: i64) -> Term {
        let b = self.int(constant);
        self.binary(op, a, b)
    }

    pub fn select(&mut self, condition: Term, a: Term, b: Term) -> Term {
        match condition {
            _ if a == b => a,
            Term::TRUE => a,
            Term::FALSE => b,
            _ => self.make(Node::Select(condition, a, b), self.ty(a)),
        }
    }

    pub fn libm(&mut self, function: Libm, a: Term, b: Term) -> Term {
        self.make(Node::Libm(function, a, if function.arity() == 1 { a } else { b }), Ty::Float)
    }

    pub fn bits(&mut self, mut bools: Vec<Term>) -> Term {
        while bools.pop_if(|last| *last == Term::FALSE).is_some() {}
        self.make(Node::Bits(bools.into()), Ty::Int)
    }

    pub fn not(&mut self, a: Term) -> Term {
        self.unary(Unary::Not, a)
    }

    pub fn and(&mut self, a: Term, b: Term) -> Term {
        self.binary(Binary::And, a, b)
    }

    pub fn or(&mut self, a: Term, b: Term) -> Term {
        self.binary(Binary::Or, a, b)
    }

    pub fn and_not(&mut self, a: Term, b: Term) -> Term {
        let not_b = self.not(b);
        self.and(a, not_b)
    }

    pub fn implies(&mut self, a: Term, b: Term) -> Term {
        let not_a = self.not(a);
        self.or(not_a, b)
    }

    pub fn all(&mut self, terms: impl IntoIterator<Item = Term>) -> Term {
        terms.into_iter().fold(Term::TRUE, |all, term| self.and(all, term))
    }

    pub fn any(&mut self, terms: impl IntoIterator<Item = Term>) -> Term {
        terms.into_iter().fold(Term::FALSE, |any, term| self.or(any, term))
    }

    /// Whether they are equal, or both NaN.
    pub fn same(&mut self, a: Term, b: Term) -> Term {
        if self.ty(a) == Ty::Bool {
            let differ = self.binary(Binary::Xor, a, b);
            return self.not(differ);
        }
        let numbers = [a, b].map(|side| self.binary(Binary::Equal, side, side));
        let (either, equal) = (self.any(numbers), self.binary(Binary::Equal, a, b));
        if a == b { Term::TRUE } else { self.implies(either, equal) }
    }

    /// The parts of a conjunction, each once.
    pub fn conjuncts(&mut self, roots: &[Term]) -> Vec<Term> {
        let (mut pending, mut found) = (roots.to_vec(), Vec::new());
        let mut seen = rustc_hash::FxHashSet::from_iter([Term::TRUE]);
        pending.reverse();
        while let Some(term) = pending.pop() {
            match self[term] {
                _ if !seen.insert(term) => {}
                Node::Binary(Binary::And, a, b) => pending.extend([b, a]),
                Node::Unary(Unary::Not, inner)
                    if let Node::Binary(Binary::Or, a, b) = self[inner] =>
                {
                    pending.extend([self.not(b), self.not(a)])
                }
                _ => found.push(term),
            }
        }
        found
    }

    fn make(&mut self, node: Node, ty: Ty) -> Term {
        let key = (node, ty);
        if let Some(&term) = self.shared.get(&key) {
            return term;
        }
        let term = self.simplified(&key.0, ty).unwrap_or_else(|| {
            let range = Range::of(&key.0, ty, |operand| self.range(operand));
            match range {
                Range::Int(low, high) if low == high && !matches!(key.0, Node::Const(_)) => {
                    self.int(low)
                }
                _ => self.push(key.0.clone(), range),
            }
        });
        self.shared.insert(key, term);
        term
    }

    fn push(&mut self, node: Node, range: Range) -> Term {
        self.nodes.push((node, range));
        self.marks.push((0, 0));
        Term(self.nodes.len() as u32 - 1)
    }
}
