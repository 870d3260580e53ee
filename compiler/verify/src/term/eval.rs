//! Working terms out exactly as the machine does, and putting terms for variables.

use rustc_hash::FxHashMap;
use wai_ir::{Binary, Ty, scalar};

use super::{Node, Term, Terms};

/// How many choices deep a comparison goes.
const MAX_CHOICES: u32 = 8;

type Test = (Binary, Term, Term);

/// The bits of variables. One that is left out has its default.
pub(crate) type Assignment = FxHashMap<Term, u64>;

/// Some terms and all that they depend on, laid out to be worked out many times.
pub(crate) struct Tape {
    /// Operands are positions on the tape. The type is that of the last operand.
    code: Vec<(Node, Ty)>,
    pub terms: Vec<Term>,
    pub values: Vec<u64>,
    /// Positions of the variables, and of the terms that were asked for.
    pub vars: Vec<usize>,
    pub roots: Vec<usize>,
}

impl Tape {
    pub fn load(&mut self, assignment: &Assignment) {
        for &at in &self.vars {
            if let Node::Var(_, default) = self.code[at].0 {
                self.values[at] = assignment.get(&self.terms[at]).copied().unwrap_or(default);
            }
        }
        self.run();
    }

    /// Works everything out from the variables' present values.
    pub fn run(&mut self) {
        for (at, (node, ty)) in self.code.iter().enumerate() {
            if !matches!(node, Node::Var(..)) {
                self.values[at] = apply(node, *ty, |operand| self.values[operand.0 as usize]);
            }
        }
    }

    /// Works one term out again from its operands.
    pub fn run_at(&mut self, at: usize) {
        let (node, ty) = &self.code[at];
        if !matches!(node, Node::Var(..)) {
            self.values[at] = apply(node, *ty, |operand| self.values[operand.0 as usize]);
        }
    }

    pub fn code(&self) -> &[(Node, Ty)] {
        &self.code
    }

    pub fn root(&self, index: usize) -> u64 {
        self.values[self.roots[index]]
    }

    pub fn all_hold(&self) -> bool {
        self.roots.iter().all(|&at| self.values[at] != 0)
    }

    pub fn assignment(&self) -> Assignment {
        self.vars.iter().map(|&at| (self.terms[at], self.values[at])).collect()
    }
}

impl Terms {
    /// The terms and all that they depend on, operands first.
    pub fn cone(&mut self, roots: &[Term]) -> Vec<Term> {
        self.walks += 1;
        let (mut pending, mut found) = (roots.to_vec(), Vec::new());
        while let Some(term) = pending.pop() {
            if std::mem::replace(&mut self.marks[term.0 as usize].0, self.walks) != self.walks {
                found.push(term);
                self[term].for_each_operand(|operand| pending.push(operand));
            }
        }
        found.sort_unstable();
        found
    }

    /// The variables that they depend on, sorted.
    pub fn support(&mut self, roots: &[Term]) -> Vec<Term> {
        let mut cone = self.cone(roots);
        cone.retain(|&term| self.role(term).is_some());
        cone
    }

    pub fn tape(&mut self, roots: &[Term]) -> Tape {
        let terms = self.cone(roots);
        (0..).zip(&terms).for_each(|(at, term)| self.marks[term.0 as usize].1 = at);
        let position = |term: Term| self.marks[term.0 as usize].1;
        let code = terms.iter().map(|&term| {
            let mut ty = self.ty(term);
            self[term].for_each_operand(|operand| ty = self.ty(operand));
            (self[term].map(|operand| Term(position(operand))), ty)
        });
        Tape {
            code: code.collect(),
            values: vec![0; terms.len()],
            vars: (0..terms.len()).filter(|&at| self.role(terms[at]).is_some()).collect(),
            roots: roots.iter().map(|&root| position(root) as usize).collect(),
            terms,
        }
    }

    pub fn values(&mut self, roots: &[Term], assignment: &Assignment) -> Vec<u64> {
        let mut tape = self.tape(roots);
        tape.load(assignment);
        (0..roots.len()).map(|index| tape.root(index)).collect()
    }

    /// A variable's value.
    pub fn value(&self, var: Term, assignment: &Assignment) -> u64 {
        match self[var] {
            Node::Var(_, bits) | Node::Const(bits) => assignment.get(&var).copied().unwrap_or(bits),
            _ => 0,
        }
    }

    /// The same truths, with each comparison to a constant made inside the choices that it is of.
    /// A search then sees how near it is to the choice that would serve.
    pub fn with_tests_inside(&mut self, roots: &[Term]) -> Vec<Term> {
        let (mut changed, mut done) = (FxHashMap::default(), FxHashMap::default());
        for term in self.cone(roots) {
            let new = match self[term].map(|operand| *changed.get(&operand).unwrap_or(&operand)) {
                Node::Binary(op, a, b) if op.is_test() && self.ty(a) == Ty::Float => {
                    self.test_inside((op, a, b), MAX_CHOICES, &mut done)
                }
                node if node == self[term] => term,
                node => self.rebuilt(node),
            };
            changed.insert(term, new);
        }
        roots.iter().map(|root| changed[root]).collect()
    }

    fn test_inside(&mut self, test: Test, depth: u32, done: &mut FxHashMap<Test, Term>) -> Term {
        let (op, a, b) = test;
        let (condition, tests) = match (&self[a], &self[b]) {
            _ if let Some(&known) = done.get(&test) => return known,
            (&Node::Select(condition, x, y), Node::Const(_)) if depth > 0 => {
                (condition, [(op, x, b), (op, y, b)])
            }
            (Node::Const(_), &Node::Select(condition, x, y)) if depth > 0 => {
                (condition, [(op, a, x), (op, a, y)])
            }
            _ => return self.binary(op, a, b),
        };
        let [then, otherwise] = tests.map(|test| self.test_inside(test, depth - 1, done));
        *done.entry(test).or_insert(self.select(condition, then, otherwise))
    }

    /// For a node that has operands.
    fn rebuilt(&mut self, node: Node) -> Term {
        match node {
            Node::Const(_) | Node::Var(..) => unreachable!("no operand of it can have changed"),
            Node::Unary(op, a) => self.unary(op, a),
            Node::Binary(op, a, b) => self.binary(op, a, b),
            Node::Select(condition, a, b) => self.select(condition, a, b),
            Node::Libm(function, a, b) => self.libm(function, a, b),
            Node::Bits(bits) => self.bits(bits.into()),
        }
    }

    /// The roots, with each variable for which `replace` gives a term replaced.
    pub fn substitute(
        &mut self,
        roots: &[Term],
        mut replace: impl FnMut(&mut Terms, Term) -> Option<Term>,
    ) -> Vec<Term> {
        let mut changed = FxHashMap::default();
        for term in self.cone(roots) {
            let new = match self[term].map(|operand| *changed.get(&operand).unwrap_or(&operand)) {
                Node::Var(..) => replace(self, term).unwrap_or(term),
                node if node == self[term] => term,
                node => self.rebuilt(node),
            };
            if new != term {
                changed.insert(term, new);
            }
        }
        roots.iter().map(|root| *changed.get(root).unwrap_or(root)).collect()
    }
}

impl Node {
    fn map(&self, f: impl Fn(Term) -> Term) -> Node {
        match *self {
            Node::Const(_) | Node::Var(..) => self.clone(),
            Node::Unary(op, a) => Node::Unary(op, f(a)),
            Node::Binary(op, a, b) => Node::Binary(op, f(a), f(b)),
            Node::Select(condition, a, b) => Node::Select(f(condition), f(a), f(b)),
            Node::Libm(function, a, b) => Node::Libm(function, f(a), f(b)),
            Node::Bits(ref bits) => Node::Bits(bits.iter().map(|&bit| f(bit)).collect()),
        }
    }
}

/// The bits of a node, given those of its operands, the last of which is a `ty`.
#[inline]
pub(super) fn apply(node: &Node, ty: Ty, bits: impl Fn(Term) -> u64) -> u64 {
    match *node {
        Node::Const(bits) | Node::Var(_, bits) => bits,
        Node::Select(condition, a, b) => bits(if bits(condition) != 0 { a } else { b }),
        Node::Bits(ref all) => all.iter().rev().fold(0, |word, &bit| word << 1 | bits(bit)),
        Node::Unary(op, a) => scalar::unary(op, bits(a)),
        Node::Binary(op, a, b) if ty == Ty::Float => scalar::on_floats(op, bits(a), bits(b)),
        Node::Binary(op, a, b) => scalar::on_integers(op, bits(a), bits(b)),
        Node::Libm(function, a, b) => scalar::libm(function, bits(a), bits(b)),
    }
}
