//! A local search that works backwards: from a root that is false, through the operations that make
//! it so, to one variable and the value that would mend it.

use fastrand::Rng;
use wai_ir::{Binary, Libm, Ty, Unary};

use crate::genetic::{distance, distances_at};
use crate::term::{Node, Range, Tape, Term, Terms};

/// A move that makes things worse is kept once in this many times.
const LENIENCE: u32 = 8;
/// After this many moves with no gain, the search goes back to its best point.
const PATIENCE: usize = 48;
/// Less than this is only creeping up on an edge.
const GAIN: f64 = 0.01;

/// What is asked of a term. Integers are exact, since they may be hashes of strings.
#[derive(Clone, Copy)]
enum Wish {
    Bool(bool),
    Int(i64),
    Float(f64),
}

struct Descent<'a> {
    terms: &'a Terms,
    tape: &'a Tape,
    distances: &'a [[f64; 2]],
    rng: &'a mut Rng,
}

/// A tape on which only what a move changes is worked out again.
struct Board<'t> {
    tape: &'t mut Tape,
    distances: Vec<[f64; 2]>,
    /// The terms that have each as an operand are `users[starts[at]..starts[at + 1]]`.
    users: Vec<u32>,
    starts: Vec<usize>,
    /// A bit for each term that has to be worked out again.
    due: Vec<u64>,
    /// What has been overwritten since the best point so far.
    journal: Vec<(usize, u64, [f64; 2])>,
}

impl Board<'_> {
    fn new(tape: &mut Tape) -> Board<'_> {
        let (len, mut uses) = (tape.terms.len(), Vec::new());
        for (at, (node, _)) in (0..).zip(tape.code()) {
            node.for_each_operand(|operand| uses.push((operand.0 as usize, at)));
        }
        let mut starts = vec![0; len + 1];
        uses.iter().for_each(|it| starts[it.0] += 1);
        (0..len).for_each(|at| starts[at + 1] += starts[at]);
        let (mut users, mut distances) = (vec![0; uses.len()], vec![[0.0; 2]; len]);
        for (operand, user) in uses {
            starts[operand] -= 1;
            users[starts[operand]] = user;
        }
        distance(tape, &mut distances);
        Board {
            tape,
            distances,
            users,
            starts,
            due: vec![0; len.div_ceil(64)],
            journal: Vec::new(),
        }
    }

    fn distance(&self) -> f64 {
        self.tape.roots.iter().map(|&root| self.distances[root][1]).sum()
    }

    /// Gives the number of terms that it worked out.
    fn set(&mut self, var: usize, bits: u64) -> usize {
        let (mut word, mut work) = (var / 64, 0);
        self.due[word] |= 1 << (var % 64);
        while word < self.due.len() {
            if self.due[word] == 0 {
                word += 1;
                continue;
            }
            let at = word * 64 + self.due[word].trailing_zeros() as usize;
            self.due[word] &= self.due[word] - 1;
            let old = (at, self.tape.values[at], self.distances[at]);
            self.tape.values[at] = bits;
            self.tape.run_at(at);
            self.distances[at] = distances_at(self.tape, &self.distances, at);
            work += 1;
            if old != (at, self.tape.values[at], self.distances[at]) {
                self.journal.push(old);
                for &user in &self.users[self.starts[at]..self.starts[at + 1]] {
                    self.due[user as usize / 64] |= 1 << (user % 64);
                }
            }
        }
        work
    }

    fn undo_to(&mut self, mark: usize) {
        for (at, bits, distances) in self.journal.drain(mark..).rev() {
            (self.tape.values[at], self.distances[at]) = (bits, distances);
        }
    }
}

/// Starts from the tape's values, and on success leaves the answer there. It gives up after so
/// many moves with no gain, or once it has worked out so many terms.
pub(crate) fn search(
    terms: &Terms,
    tape: &mut Tape,
    rng: &mut Rng,
    moves: usize,
    mut work: usize,
) -> bool {
    if tape.all_hold() || tape.vars.is_empty() {
        return tape.all_hold();
    }
    let mut board = Board::new(tape);
    let (mut present, mut idle) = (board.distance(), 0);
    let mut best = present;
    while idle < moves && work > 0 {
        let tape = &*board.tape;
        let broken: Vec<_> =
            tape.roots.iter().copied().filter(|&at| tape.values[at] == 0).collect();
        let Some(root) = rng.choice(broken) else { return true };
        idle += 1;
        let mut descent = Descent { terms, tape, distances: &board.distances, rng };
        if let Some((var, bits)) = descent.mend(root) {
            let mark = board.journal.len();
            work = work.saturating_sub(board.set(var, bits) + board.tape.roots.len());
            match board.distance() {
                after if after < best => {
                    idle = if after < best - GAIN { 0 } else { idle };
                    (best, present) = (after, after);
                    board.journal.clear();
                }
                after if after <= present || rng.u32(..LENIENCE) == 0 => present = after,
                _ => board.undo_to(mark),
            }
        }
        if idle % PATIENCE == 0 && present > best {
            board.undo_to(0);
            present = best;
        }
    }
    board.tape.all_hold()
}

impl Descent<'_> {
    /// A variable by its position on the tape, and its new bits.
    fn mend(&mut self, root: usize) -> Option<(usize, u64)> {
        let (mut at, mut wish) = (Term(root as u32), Wish::Bool(true));
        loop {
            let (node, ty) = &self.tape.code()[at.0 as usize];
            (at, wish) = match (node, wish) {
                (Node::Var(..), _) => return self.assign(at, wish),
                (Node::Const(_), _) => return None,
                (&Node::Select(condition, a, b), _) => self.through_choice(condition, [a, b], wish),
                (&Node::Unary(_, a), Wish::Bool(wanted)) => (a, Wish::Bool(!wanted)),
                (&Node::Binary(op, a, b), Wish::Bool(wanted)) if *ty == Ty::Bool => {
                    self.through_logic(op, [a, b], wanted)
                }
                (&Node::Binary(op, a, b), Wish::Bool(wanted)) => {
                    self.through_test(op, [a, b], wanted)
                }
                (Node::Bits(bits), Wish::Int(word)) => {
                    let each =
                        bits.iter().enumerate().map(|(index, &bit)| (bit, word >> index & 1 == 1));
                    let wrong: Vec<_> = each
                        .filter(|&(bit, it)| self.is_true(bit) != it && self.varies(bit))
                        .collect();
                    self.rng.choice(wrong).map(|(bit, wanted)| (bit, Wish::Bool(wanted)))?
                }
                (&Node::Binary(op, a, b), Wish::Int(wanted)) => {
                    self.through_ints(op, [a, b], wanted)
                }
                (&Node::Unary(_, a), Wish::Int(wanted)) => (a, Wish::Float(wanted as f64)),
                (_, Wish::Float(wanted)) => self.through_floats(node, wanted)?,
                _ => return None,
            };
        }
    }

    fn is_true(&self, at: Term) -> bool {
        self.tape.values[at.0 as usize] != 0
    }

    fn int(&self, at: Term) -> i64 {
        self.tape.values[at.0 as usize] as i64
    }

    fn float(&self, at: Term) -> f64 {
        f64::from_bits(self.tape.values[at.0 as usize])
    }

    fn varies(&self, at: Term) -> bool {
        !matches!(self.tape.code()[at.0 as usize].0, Node::Const(_))
    }

    fn range(&self, at: Term) -> Range {
        self.terms.range(self.tape.terms[at.0 as usize])
    }

    /// The operand to change, whether that is the first, and the other one.
    fn side(&mut self, [a, b]: [Term; 2]) -> (Term, bool, Term) {
        let is_lost = |it| self.range(it).ty() == Ty::Float && self.float(it).is_nan();
        let is_first = match (self.varies(a), self.varies(b)) {
            (true, true) if is_lost(a) != is_lost(b) => is_lost(a),
            (true, true) => self.rng.bool(),
            (first, _) => first,
        };
        if is_first { (a, true, b) } else { (b, false, a) }
    }

    fn assign(&self, at: Term, wish: Wish) -> Option<(usize, u64)> {
        let bits = match (wish, self.range(at)) {
            (Wish::Bool(bool), _) => bool.into(),
            (Wish::Int(int), Range::Int(low, high)) => int.clamp(low, high) as u64,
            (Wish::Float(float), Range::Float(range)) => {
                let float = if range.is_f32 { (float as f32).into() } else { float };
                (range.has(float) || float.is_nan() && range.may_be_nan)
                    .then_some(float.to_bits())?
            }
            _ => return None,
        };
        (bits != self.tape.values[at.0 as usize]).then_some((at.0 as usize, bits))
    }

    /// How far the term is from the wish, as far as one can tell at a glance.
    fn miss(&self, at: Term, wish: Wish) -> f64 {
        let miss = match wish {
            Wish::Bool(wanted) => self.distances[at.0 as usize][usize::from(wanted)],
            Wish::Int(wanted) => self.int(at).abs_diff(wanted) as f64,
            Wish::Float(wanted) => (self.float(at) - wanted).abs(),
        };
        if miss.is_nan() { f64::INFINITY } else { miss }
    }

    fn through_choice(&mut self, condition: Term, [a, b]: [Term; 2], wish: Wish) -> (Term, Wish) {
        let (taken, other) = if self.is_true(condition) { (a, b) } else { (b, a) };
        let odds = if self.miss(other, wish) < self.miss(taken, wish) { 4 } else { 1 };
        match !self.varies(taken) || self.rng.u32(..8) < odds {
            true => (condition, Wish::Bool(!self.is_true(condition))),
            false => (taken, wish),
        }
    }

    fn through_logic(&mut self, op: Binary, [a, b]: [Term; 2], wanted: bool) -> (Term, Wish) {
        let wish = Wish::Bool(wanted);
        let operand = match op {
            Binary::And | Binary::Or if self.is_true(a) == wanted => b,
            Binary::And | Binary::Or if self.is_true(b) == wanted => a,
            Binary::And | Binary::Or => {
                let (near, far) =
                    if self.miss(a, wish) <= self.miss(b, wish) { (a, b) } else { (b, a) };
                if self.rng.u32(..3) == 0 { far } else { near }
            }
            _ => {
                let operand = self.side([a, b]).0;
                return (operand, Wish::Bool(!self.is_true(operand)));
            }
        };
        (operand, wish)
    }

    fn through_test(&mut self, op: Binary, sides: [Term; 2], wanted: bool) -> (Term, Wish) {
        let (side, is_first, other) = self.side(sides);
        let is_order = matches!(op, Binary::Less | Binary::LessEqual | Binary::Below);
        let may_meet = match op {
            Binary::Equal | Binary::LessEqual => wanted,
            _ => !wanted,
        };
        let is_up = if is_order { is_first != wanted } else { self.rng.bool() };
        let sign = if may_meet && (!is_order || self.rng.u32(..3) == 0) {
            0
        } else if is_up {
            1
        } else {
            -1
        };
        if self.range(side).ty() == Ty::Int {
            let overflows = !is_order && !matches!(op, Binary::Equal | Binary::NotEqual);
            return (
                side,
                Wish::Int(if overflows { 0 } else { self.int(other).saturating_add(sign) }),
            );
        }
        let edge = self.float(other);
        let float = match () {
            // That is how a term is asked whether it is a number.
            _ if side == other && !wanted => f64::NAN,
            _ if edge.is_nan() || edge.is_infinite() && sign != 0 => self.rng.u8(..3).into(),
            _ => {
                let scale = if edge == 0.0 || edge.is_infinite() { 1.0 } else { edge.abs() };
                edge + sign as f64 * scale * [0.01, 0.1, 0.1, 0.5, 1.0, 3.0][self.rng.usize(..6)]
            }
        };
        (side, Wish::Float(float))
    }

    fn through_ints(&mut self, op: Binary, sides: [Term; 2], wanted: i64) -> (Term, Wish) {
        let (side, is_first, other) = self.side(sides);
        let other = self.int(other);
        let int = match op {
            Binary::Add => wanted.saturating_sub(other),
            Binary::Subtract if is_first => wanted.saturating_add(other),
            Binary::Subtract => other.saturating_sub(wanted),
            Binary::Multiply => wanted.checked_div(other).unwrap_or(1),
            Binary::Divide if is_first => wanted.saturating_mul(other),
            _ => wanted,
        };
        (side, Wish::Int(int))
    }

    fn through_floats(&mut self, node: &Node, wanted: f64) -> Option<(Term, Wish)> {
        let sign = if self.rng.bool() { 1.0 } else { -1.0 };
        let (operand, float) = match *node {
            Node::Unary(Unary::IntToFloat, a) => {
                return Some((a, Wish::Int(wanted.round() as i64)));
            }
            Node::Unary(Unary::Negate, a) => (a, -wanted),
            Node::Unary(Unary::Abs, a) if self.rng.u32(..4) == 0 => (a, sign * wanted.max(0.0)),
            Node::Unary(Unary::Abs, a) => (a, wanted.max(0.0).copysign(self.float(a))),
            Node::Unary(Unary::Sqrt, a) => (a, wanted * wanted.abs()),
            Node::Unary(_, a) => (a, wanted),
            Node::Binary(Binary::Multiply, a, b) if a == b => (a, sign * wanted.max(0.0).sqrt()),
            Node::Binary(op, a, b) => {
                let (side, is_first, other) = self.side([a, b]);
                let other = self.float(other);
                (
                    side,
                    match op {
                        Binary::Add => wanted - other,
                        Binary::Subtract if is_first => wanted + other,
                        Binary::Subtract => other - wanted,
                        Binary::Multiply => wanted / other,
                        Binary::Divide if is_first => wanted * other,
                        Binary::Divide => other / wanted,
                        _ => wanted,
                    },
                )
            }
            Node::Libm(function, a, b) => {
                let (side, _, other) = self.side([a, b]);
                let (within, other) = (wanted.clamp(-1.0, 1.0), self.float(other));
                (
                    side,
                    match function {
                        Libm::Sin if sign > 0.0 => within.asin(),
                        Libm::Sin => std::f64::consts::PI.copysign(within) - within.asin(),
                        Libm::Cos => sign * within.acos(),
                        Libm::Tan => wanted.atan(),
                        Libm::Asin => wanted.sin(),
                        Libm::Acos => wanted.cos(),
                        Libm::Atan => wanted.tan(),
                        Libm::Exp => wanted.ln(),
                        Libm::Log => wanted.exp(),
                        Libm::Hypot => sign * (wanted * wanted - other * other).max(0.0).sqrt(),
                        _ => self.float(side) + sign * self.rng.f64(),
                    },
                )
            }
            _ => return None,
        };
        // No value of this operand would do as things are, so it takes one that lets others count.
        let is_hopeless = wanted.is_finite() && !float.is_finite();
        Some((operand, Wish::Float(if is_hopeless { 1.0 } else { float })))
    }
}
