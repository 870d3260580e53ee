//! Packs the truths of checks into a mask without branching.
//!
//! A vector comparison yields a mask directly, where a scalar one goes through the flags. So checks
//! on floats are judged in vector lanes, two at a time where they have the same shape.

use std::hash::{Hash, Hasher};

use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rustc_hash::{FxHashMap, FxHasher};
use wai_ir::{Function, Op, Ty, Value};

use crate::translate::Translator;
use crate::vector::is_lanewise;

/// Below this, what is left of a check is worked out in scalars.
const MAX_DEPTH: u32 = 6;

type Packed = FxHashMap<[Value; 2], clif::Value>;

impl Translator<'_> {
    pub fn bits(&mut self, bits: &[Value]) -> clif::Value {
        let mut word = self.b.ins().iconst(types::I64, 0);
        let mut shaped = Vec::new();
        for (index, &bit) in bits.iter().enumerate().filter(|(_, bit)| **bit != Value::FALSE) {
            let mut shape = FxHasher::default();
            if hash_shape(self.function, bit, MAX_DEPTH, &mut shape) {
                shaped.push((shape.finish(), index, bit));
            } else {
                let bool = self.get(bit);
                let low = self.b.ins().uextend(types::I64, bool);
                let placed = self.b.ins().ishl_imm_u(low, index as i64);
                word = self.b.ins().bor(word, placed);
            }
        }
        shaped.sort_unstable();

        let (mut packed, mut lanes) = (Packed::default(), None);
        for pair in shaped.chunk_by(|a, b| a.0 == b.0).flat_map(|alike| alike.chunks(2)) {
            let pair = [pair[0], pair[pair.len() - 1]];
            let truths = self.pack(pair.map(|(.., bit)| bit), MAX_DEPTH, &mut packed);
            let weights = self.vector_constant(types::I64X2, pair.map(|(_, index, _)| 1 << index));
            let placed = self.b.ins().band(truths, weights);
            lanes = Some(lanes.map_or(placed, |lanes| self.b.ins().bor(lanes, placed)));
        }
        for (lanes, lane) in lanes.into_iter().flat_map(|lanes| [(lanes, 0), (lanes, 1)]) {
            let half = self.b.ins().extractlane(lanes, lane);
            word = self.b.ins().bor(word, half);
        }
        word
    }

    /// A vector of two bools or two floats.
    fn pack(&mut self, pair: [Value; 2], depth: u32, packed: &mut Packed) -> clif::Value {
        if let Some(&vector) = packed.get(&pair) {
            return vector;
        }
        let function = self.function;
        let is_bool = function.ty(pair[0]) == Ty::Bool;
        let vector = match pair.map(|value| function.op(value)) {
            [&Op::Const(a), &Op::Const(b)] if !is_bool => {
                self.vector_constant(types::F64X2, [a, b])
            }
            [&Op::Const(a), _] | [_, &Op::Const(a)] if !is_bool => {
                let lane = u8::from(matches!(function.op(pair[0]), Op::Const(_)));
                let (both, other) =
                    (self.vector_constant(types::F64X2, [a; 2]), self.get(pair[usize::from(lane)]));
                self.b.ins().insertlane(both, other, lane)
            }
            _ if depth > 0
                && is_lanewise(function, pair[0])
                && (is_bool || pair[0] != pair[1])
                && are_alike(function, pair) =>
            {
                let [left, right] = pair.map(|value| operands(function, value));
                let operands =
                    left.into_iter().zip(right).map(|(a, b)| self.pack([a, b], depth - 1, packed));
                let operands: Vec<_> = operands.collect();
                self.lanewise(pair[0], &operands)
            }
            _ => {
                let [a, b] = pair.map(|value| {
                    if is_bool { self.mask(types::I64, self.get(value)) } else { self.get(value) }
                });
                let ty = if is_bool { types::I64X2 } else { types::F64X2 };
                let both = self.b.ins().splat(ty, a);
                if pair[0] == pair[1] { both } else { self.b.ins().insertlane(both, b, 1) }
            }
        };
        packed.insert(pair, vector);
        vector
    }
}

fn operands(function: &Function, value: Value) -> Vec<Value> {
    let mut operands = Vec::new();
    function.op(value).for_each_operand(|operand| operands.push(operand));
    operands
}

fn are_alike(function: &Function, pair: [Value; 2]) -> bool {
    match pair.map(|value| function.op(value)) {
        [Op::Unary(left, _), Op::Unary(right, _)] => left == right,
        [Op::Binary(left, a, _), Op::Binary(right, b, _)] => {
            left == right && function.ty(*a) == function.ty(*b)
        }
        _ => false,
    }
}

/// Hashes a bool's logic down to its comparisons, and says whether one of those is on floats.
fn hash_shape(function: &Function, bool: Value, depth: u32, hasher: &mut FxHasher) -> bool {
    if depth == 0 || !is_lanewise(function, bool) {
        hasher.write_u8(u8::MAX);
        return false;
    }
    match *function.op(bool) {
        Op::Binary(op, a, b) => {
            op.hash(hasher);
            [a, b].map(|operand| matches!(function.op(operand), Op::Const(_))).hash(hasher);
            op.is_test()
                || hash_shape(function, a, depth - 1, hasher)
                    | hash_shape(function, b, depth - 1, hasher)
        }
        Op::Unary(_, a) => {
            hasher.write_u8(u8::MAX - 1);
            hash_shape(function, a, depth - 1, hasher)
        }
        _ => false,
    }
}
