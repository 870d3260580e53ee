//! Packs the truths of checks into a mask without branching.
//!
//! A vector comparison yields a mask directly, where a scalar one goes through the flags. So checks
//! on floats are judged in vector lanes, two at a time where they have the same shape.

use std::hash::{Hash, Hasher};

use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rustc_hash::{FxHashMap, FxHasher};
use wai_ir::{Address, Binary, Function, Memory, Op, Ty, Unary, Value, Width};

use crate::translate::Translator;
use crate::vector::is_lanewise;

/// Below this, what is left of a check is worked out in scalars.
const MAX_DEPTH: u32 = 6;

const MIN_CHAIN: usize = 2;
const MAX_CHAIN: usize = 64;
const HALF: usize = 32;

/// A check's shape, its index and its truth.
type Shaped = (u64, usize, Value);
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

        let (mut packed, mut pairs) = (Packed::default(), Vec::new());
        for pair in shaped.chunk_by(|a, b| a.0 == b.0).flat_map(in_twos) {
            let truths = self.pack(pair.map(|(.., bit)| bit), MAX_DEPTH, &mut packed);
            pairs.push((pair.map(|(_, index, _)| index), truths));
        }
        for half in [0, 1] {
            let inside = pairs.iter().copied().filter(|(indices, _)| indices[0] / HALF == half);
            if let Some(bits) = self.half_word(&inside.collect::<Vec<_>>()) {
                let placed = self.b.ins().ishl_imm_u(bits, (half * HALF) as i64);
                word = self.b.ins().bor(word, placed);
            }
        }
        word
    }

    /// Puts each truth at its index within a half of the word. Two pairs are narrowed into one
    /// vector first, so that four bits are placed at once.
    fn half_word(&mut self, pairs: &[([usize; 2], clif::Value)]) -> Option<clif::Value> {
        let mut lanes = None;
        for two in pairs.chunks(2) {
            let two = [two[0], two[two.len() - 1]];
            let [a, b] = two.map(|(_, truths)| self.reinterpret(types::I32X4, truths));
            let narrow = self.b.ins().snarrow(a, b);
            let truths = self.reinterpret(types::I64X2, narrow);
            let weights = two.map(|([a, b], _)| 1 << (a % HALF) | 1 << (b % HALF + HALF));
            let weights = self.vector_constant(types::I64X2, weights);
            let placed = self.b.ins().band(truths, weights);
            lanes = Some(lanes.map_or(placed, |lanes| self.b.ins().bor(lanes, placed)));
        }
        let lanes = lanes?;
        let [a, b] = [0, 1].map(|lane| self.b.ins().extractlane(lanes, lane));
        let both = self.b.ins().bor(a, b);
        let high = self.b.ins().ushr_imm_u(both, HALF as i64);
        let [low, high] = [both, high].map(|part| self.b.ins().ireduce(types::I32, part));
        let bits = self.b.ins().bor(low, high);
        Some(self.b.ins().uextend(types::I64, bits))
    }

    /// Whether two floats that are worked out alike, at some length, are equal.
    pub fn equal_side_by_side(&mut self, pair: [Value; 2]) -> Option<clif::Value> {
        let first_operands = |pair: &[Value; 2]| {
            let is_alike = is_lanewise(self.function, pair[0]) && are_alike(self.function, *pair);
            is_alike.then(|| pair.map(|value| operands(self.function, value)[0]))
        };
        let length = std::iter::successors(Some(pair), first_operands).take(MAX_CHAIN).count();
        (pair[0] != pair[1] && length > MIN_CHAIN).then(|| {
            let both = self.pack(pair, length as u32, &mut Packed::default());
            let [a, b] = [0, 1].map(|lane| self.b.ins().extractlane(both, lane));
            self.on_floats(Binary::Equal, a, b)
        })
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
            [&Op::Load(low, Width::F64), _]
                if self.wide_field(pair[1]).is_some_and(|high| high == low.plus(8)) =>
            {
                self.ending_with(low.plus(8))
            }
            _ if depth > 0 && is_lanewise(function, pair[0]) && are_alike(function, pair) => {
                let [left, right] = pair.map(|value| operands(function, value));
                let operands =
                    left.into_iter().zip(right).map(|(a, b)| self.pack([a, b], depth - 1, packed));
                let operands: Vec<_> = operands.collect();
                if let Op::Unary(Unary::Abs, _) = function.op(pair[0]) {
                    // Cranelift would build this mask anew for each use.
                    let magnitude = self.vector_constant(types::F64X2, [u64::MAX >> 1; 2]);
                    self.b.ins().band(operands[0], magnitude)
                } else {
                    self.lanewise(pair[0], &operands)
                }
            }
            _ if pair[0] != pair[1] || self.wide_field(pair[0]).is_some() => {
                let [a, b] = pair.map(|value| match self.wide_field(value) {
                    Some(address) => self.ending_with(address),
                    None => self.pack([value; 2], depth, packed),
                });
                self.high_lanes(a, b)
            }
            _ if is_bool => {
                let mask = self.mask(types::I64, self.get(pair[0]));
                self.b.ins().splat(types::I64X2, mask)
            }
            _ => {
                let value = self.get(pair[0]);
                self.b.ins().splat(types::F64X2, value)
            }
        };
        packed.insert(pair, vector);
        vector
    }

    /// A float of the input in the high lane. What lies before it is at worst its record's header.
    fn ending_with(&mut self, address: Address) -> clif::Value {
        self.check_bytes(address, -8..8);
        let ((pointer, offset), flags) = (self.pointer(address), self.load_flags(address));
        self.b.ins().load(types::F64X2, flags, pointer, offset - 8)
    }

    /// Where a float of the input lies, if it may be loaded together with its neighbour.
    fn wide_field(&self, value: Value) -> Option<Address> {
        field_of(self.function, value).filter(|_| self.may_load_across_fields())
    }

    fn high_lanes(&mut self, a: clif::Value, b: clif::Value) -> clif::Value {
        let ty = self.b.func.dfg.value_type(a);
        let [a, b] = [a, b].map(|vector| self.reinterpret(types::I8X16, vector));
        let bytes: Vec<u8> = (8..16).chain(24..32).collect();
        let order = self.b.func.dfg.immediates.push(bytes.into());
        let both = self.b.ins().shuffle(a, b, order);
        self.reinterpret(ty, both)
    }
}

/// Pairs checks whose bits lie in the same half of the word. One that is left over pairs with itself.
fn in_twos(alike: &[Shaped]) -> impl Iterator<Item = [Shaped; 2]> {
    let twos = alike.chunk_by(|a, b| a.1 / HALF == b.1 / HALF).flat_map(|near| near.chunks(2));
    twos.map(|two| [two[0], two[two.len() - 1]])
}

fn field_of(function: &Function, value: Value) -> Option<Address> {
    match *function.op(value) {
        Op::Load(address, Width::F64) if address.memory == Memory::Input => Some(address),
        _ => None,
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
