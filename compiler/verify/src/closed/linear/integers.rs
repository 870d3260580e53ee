//! Integers. A result that is not linear, or that wraps round, may be anything in its range.

use wai_ir::{Binary, Unary};
use z3::ast::{Bool, Int};

use super::{Linear, and};
use crate::term::{Node, Range, Term, Terms};

impl Linear {
    pub(super) fn int(&mut self, terms: &Terms, term: Term) -> Int {
        if let Some(known) = self.ints.get(&term) {
            return known.clone();
        }
        let encoded = self.followed(terms, term).unwrap_or_else(|| self.any_int(terms, term));
        self.ints.insert(term, encoded.clone());
        self.tie(terms, term);
        encoded
    }

    fn any_int(&mut self, terms: &Terms, term: Term) -> Int {
        let int = Int::fresh_const("i");
        self.z3.assert(lies_in(&int, terms.range(term)));
        int
    }

    fn followed(&mut self, terms: &Terms, term: Term) -> Option<Int> {
        let zero = Int::from_i64(0);
        Some(match terms[term] {
            Node::Const(bits) => Int::from_i64(bits as i64),
            Node::Select(condition, a, b) => {
                self.bool(terms, condition).ite(&self.int(terms, a), &self.int(terms, b))
            }
            Node::Bits(ref bits) if bits.len() < 63 => {
                let weighed = (0..).zip(bits).map(|(index, &bit): (u32, _)| {
                    self.bool(terms, bit).ite(&Int::from_i64(1 << index), &zero)
                });
                Int::add(&weighed.chain([zero.clone()]).collect::<Vec<_>>())
            }
            Node::Unary(Unary::FloatToInt, a) => {
                let float = self.float(terms, a);
                let (floor, ceiling) = (float.value.to_int(), -(-&float.value).to_int());
                let whole = floor.ge(0).ite(&floor, &ceiling);
                let fits = and([&float.is_nan.not(), &lies_in(&whole, terms.range(term))]);
                fits.ite(&whole, &self.any_int(terms, term))
            }
            Node::Binary(op @ (Binary::Add | Binary::Subtract | Binary::Multiply), a, b) => {
                let exact = self.unwrapped(terms, op, a, b)?;
                let (low, high) = Range::unwrapped(op, terms.range(a), terms.range(b))?;
                if i64::try_from(low).is_ok() && i64::try_from(high).is_ok() {
                    return Some(exact);
                }
                lies_in(&exact, terms.range(term)).ite(&exact, &self.any_int(terms, term))
            }
            Node::Binary(op, a, b) => {
                let (x, y) = (self.int(terms, a), self.int(terms, b));
                match (op, terms.constant(b).map(|bits| bits as i64)) {
                    (Binary::Min, _) => x.le(&y).ite(&x, &y),
                    (Binary::Max, _) => x.le(&y).ite(&y, &x),
                    (Binary::Divide, Some(1..)) => x.ge(0).ite(&x.div(&y), &-(-&x).div(&y)),
                    (Binary::Remainder, Some(1..)) => {
                        x.ge(0).ite(&x.modulo(&y), &-(-&x).modulo(&y))
                    }
                    (Binary::And, Some(mask @ 0..=0xffff_ffff)) if mask & (mask + 1) == 0 => {
                        x.modulo(mask + 1)
                    }
                    (Binary::And, Some(-2)) => &x - x.modulo(2),
                    (Binary::Or, Some(1)) => &x - x.modulo(2) + 1,
                    (Binary::ShiftRightSigned, Some(count @ 0..63)) => x.div(1i64 << count),
                    (Binary::ShiftRight, _) => {
                        let (word, other) = (terms.constant(a)?, self.any_int(terms, term));
                        (0..64).fold(other, |rest, count| {
                            y.eq(count).ite(&Int::from_i64((word >> count) as i64), &rest)
                        })
                    }
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    fn unwrapped(&mut self, terms: &Terms, op: Binary, a: Term, b: Term) -> Option<Int> {
        let (x, y) = (self.int(terms, a), self.int(terms, b));
        match op {
            Binary::Add | Binary::AddOverflows => Some(x + y),
            Binary::Subtract | Binary::SubtractOverflows => Some(x - y),
            Binary::Multiply | Binary::MultiplyOverflows => {
                terms.constant(a).or(terms.constant(b)).map(|_| x * y)
            }
            _ => None,
        }
    }

    pub(super) fn compare_ints(&mut self, terms: &Terms, op: Binary, a: Term, b: Term) -> Bool {
        let (x, y) = (self.int(terms, a), self.int(terms, b));
        match op {
            Binary::LessEqual => x.le(&y),
            Binary::Equal => x.eq(&y),
            Binary::Below => x.lt(&y).xor(x.lt(0).xor(y.lt(0))),
            _ => match self.unwrapped(terms, op, a, b) {
                Some(exact) => lies_in(&exact, Range::Int(i64::MIN, i64::MAX)).not(),
                None => Bool::fresh_const("b"),
            },
        }
    }
}

fn lies_in(int: &Int, range: Range) -> Bool {
    let (low, high) = range.ints();
    and([&int.ge(Int::from_i64(low as i64)), &int.le(Int::from_i64(high as i64))])
}
