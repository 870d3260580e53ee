//! Identities that hold for every input. They turn addresses into constants and masks into logic.

use rustc_hash::FxHashMap;
use wai_ir::{Binary, Ty, Unary};

use super::eval::apply;
use super::{Node, Range, Term, Terms};

/// A test goes inside a choice between integers that lie no further apart than this.
const NARROW: i128 = 255;

impl Terms {
    pub(super) fn simplified(&mut self, node: &Node, ty: Ty) -> Option<Term> {
        let (mut is_closed, mut operand_ty) = (true, ty);
        node.for_each_operand(|operand| {
            is_closed &= self.constant(operand).is_some();
            operand_ty = self.ty(operand);
        });
        match *node {
            Node::Const(_) | Node::Var(..) => None,
            _ if is_closed => {
                let bits = apply(node, operand_ty, |operand| self.constant(operand).unwrap_or(0));
                Some(self.literal(ty, bits))
            }
            Node::Unary(op, a) => match (op, &self[a]) {
                (Unary::Not, &Node::Unary(Unary::Not, inner)) => Some(inner),
                (Unary::RoundToF32, _) if self.range(a).floats().is_f32 => Some(a),
                _ => None,
            },
            Node::Select(condition, a, b) => self.choice(condition, a, b),
            Node::Binary(op, a, b) => match operand_ty {
                Ty::Bool => self.logic(op, a, b),
                Ty::Int => self.integer(op, a, b).or_else(|| self.on_masks(op, a, b)),
                Ty::Float => self.comparison(op, a, b),
            },
            Node::Libm(..) | Node::Bits(_) => None,
        }
    }

    fn choice(&mut self, condition: Term, a: Term, b: Term) -> Option<Term> {
        Some(match (&self[condition], &self[a], &self[b]) {
            (&Node::Unary(Unary::Not, inner), ..) => self.select(inner, b, a),
            (_, &Node::Select(again, a, _), _) if again == condition => {
                self.select(condition, a, b)
            }
            (_, _, &Node::Select(again, _, b)) if again == condition => {
                self.select(condition, a, b)
            }
            _ if a == Term::TRUE => self.or(condition, b),
            _ if a == Term::FALSE => self.and_not(b, condition),
            _ if b == Term::TRUE => self.implies(condition, a),
            _ if b == Term::FALSE => self.and(condition, a),
            _ => return self.bitwise(a, b, |terms, a, b| terms.select(condition, a, b)),
        })
    }

    fn logic(&mut self, op: Binary, a: Term, b: Term) -> Option<Term> {
        let are_opposite = self[b] == Node::Unary(Unary::Not, a);
        let has_a =
            matches!(self[b], Node::Binary(inner, x, y) if inner == op && (x == a || y == a));
        Some(match (op, b) {
            (Binary::And, Term::FALSE) | (Binary::Or, Term::TRUE) => b,
            (Binary::And, Term::TRUE) | (Binary::Or | Binary::Xor, Term::FALSE) => a,
            (Binary::Xor, Term::TRUE) => self.not(a),
            (Binary::And | Binary::Or, _) if a == b || has_a => b,
            (Binary::Xor, _) if a == b => Term::FALSE,
            (Binary::And, _) if are_opposite => Term::FALSE,
            (Binary::Or | Binary::Xor, _) if are_opposite => Term::TRUE,
            _ => return None,
        })
    }

    fn integer(&mut self, op: Binary, x: Term, y: Term) -> Option<Term> {
        use Binary::*;
        let ((a, b), (c, d)) = (self.range(x).ints(), self.range(y).ints());
        let right = self.constant(y).map(|bits| bits as i64);
        Some(match (op, right) {
            (NotEqual, _) => {
                let equal = self.binary(Equal, x, y);
                self.not(equal)
            }
            (Below, _) if a >= 0 && c >= 0 => self.binary(Less, x, y),
            (Less, _) => {
                let opposite = self.binary(LessEqual, y, x);
                self.not(opposite)
            }
            (LessEqual | Equal, _) if x == y => Term::TRUE,
            (LessEqual, _) if b <= c => Term::TRUE,
            (LessEqual | Equal, _) if a > d => Term::FALSE,
            (Equal, _) if b < c => Term::FALSE,
            (Subtract, _) if x == y => self.int(0),
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight, Some(0)) => x,
            (Multiply | Divide, Some(1)) | (And, Some(-1)) => x,
            (Min, _) if b <= c => x,
            (Min, _) if d <= a => y,
            (Max, _) if b <= c => y,
            (Max, _) if d <= a => x,
            (And, Some(-2)) if let Some(half) = self.half(x) => self.binary(Add, half, half),
            (ShiftRightSigned, Some(1)) if let Some(half) = self.half(x) => half,
            (AddOverflows | SubtractOverflows | MultiplyOverflows, _) => {
                let (low, high) = Range::unwrapped(op, self.range(x), self.range(y))?;
                (low >= i64::MIN.into() && high <= i64::MAX.into()).then_some(Term::FALSE)?
            }
            (LessEqual | Equal, Some(_)) if let Some((condition, p, q)) = self.narrow_choice(x) => {
                let [p, q] = [p, q].map(|arm| self.binary(op, arm, y));
                self.select(condition, p, q)
            }
            (LessEqual, _) if a == b => {
                let (condition, p, q) = self.narrow_choice(y)?;
                let [p, q] = [p, q].map(|arm| self.binary(op, x, arm));
                self.select(condition, p, q)
            }
            _ => return None,
        })
    }

    /// `t`, if the term is `2t` or `2t + 1` without wrapping, as a clock is.
    fn half(&self, term: Term) -> Option<Term> {
        match self[term] {
            _ if self.range(term) == Range::full(Ty::Int) => None,
            Node::Binary(Binary::Add, a, b) if a == b => Some(a),
            Node::Binary(Binary::Add, even, one) if self.constant(one) == Some(1) => {
                self.half(even).filter(|&half| self[even] == Node::Binary(Binary::Add, half, half))
            }
            _ => None,
        }
    }

    /// The term wherever it is at most `limit`, with fewer choices.
    pub fn without_above(
        &mut self,
        term: Term,
        limit: i64,
        done: &mut FxHashMap<Term, Term>,
    ) -> Term {
        let (low, high) = self.range(term).ints();
        match self[term] {
            _ if low > limit.into() => self.int(limit.min(0)),
            _ if let Some(&known) = done.get(&term) => known,
            Node::Select(condition, a, b) if high > limit.into() => {
                let [a, b] = [a, b].map(|arm| self.without_above(arm, limit, done));
                *done.entry(term).or_insert(self.select(condition, a, b))
            }
            _ => term,
        }
    }

    fn narrow_choice(&self, term: Term) -> Option<(Term, Term, Term)> {
        let Node::Select(condition, a, b) = self[term] else { return None };
        let (low, high) = self.range(term).ints();
        let has_constant = self.constant(a).or(self.constant(b)).is_some();
        (high - low <= NARROW || has_constant).then_some((condition, a, b))
    }

    fn on_masks(&mut self, op: Binary, a: Term, b: Term) -> Option<Term> {
        match op {
            Binary::And | Binary::Or | Binary::Xor => {
                self.bitwise(a, b, |terms, a, b| terms.binary(op, a, b))
            }
            Binary::Equal => {
                let pairs = self.paired_bits(a, b)?;
                let each: Vec<_> = pairs.into_iter().map(|(a, b)| self.same(a, b)).collect();
                Some(self.all(each))
            }
            _ => None,
        }
    }

    fn bitwise(
        &mut self,
        a: Term,
        b: Term,
        mut each: impl FnMut(&mut Terms, Term, Term) -> Term,
    ) -> Option<Term> {
        let bits = self.paired_bits(a, b)?.into_iter().map(|(a, b)| each(self, a, b)).collect();
        Some(self.bits(bits))
    }

    /// The bits of two masks, of which one may be a constant.
    fn paired_bits(&self, a: Term, b: Term) -> Option<Vec<(Term, Term)>> {
        let bit = |term, index: usize| match &self[term] {
            Node::Bits(bits) => Some(bits.get(index).copied().unwrap_or(Term::FALSE)),
            Node::Const(word) => Some(Term((word >> index & 1) as u32)),
            _ => None,
        };
        [a, b].iter().find(|&&side| matches!(self[side], Node::Bits(_)))?;
        (0..64).map(|index| bit(a, index).zip(bit(b, index))).collect()
    }

    fn comparison(&mut self, op: Binary, x: Term, y: Term) -> Option<Term> {
        use Binary::*;
        let (a, b) = (self.range(x).floats(), self.range(y).floats());
        let is_nan = |term| self.constant(term).is_some_and(|bits| f64::from_bits(bits).is_nan());
        let (always, never) = match op {
            Less => (a.high < b.low, a.low >= b.high || x == y),
            LessEqual => (a.high <= b.low || x == y, a.low > b.high),
            Equal => (x == y, a.high < b.low || b.high < a.low),
            NotEqual => (a.high < b.low || b.high < a.low, x == y),
            _ => return None,
        };
        if never || is_nan(x) || is_nan(y) {
            return Some(Term::FALSE);
        }
        (always && !a.may_be_nan && !b.may_be_nan).then_some(Term::TRUE)
    }
}
