//! Conditional jumps.

use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use wai_ir::{Address, Binary, Function, Memory, Op, Unary, Value, Width};

use crate::translate::Translator;

const MAX_SPLIT_DEPTH: u32 = 8;
const WORD_BYTES: u32 = 4;

impl Translator<'_> {
    pub fn jump_if(&mut self, condition: Value, [yes, no]: [clif::Block; 2]) {
        if let Op::Unary(Unary::Not, inner) = *self.function.op(condition) {
            return self.jump_if(inner, [no, yes]);
        }
        let condition = self.get(condition);
        self.b.ins().brif(condition, yes, &[], no, &[]);
    }

    /// Each alternative of a rare condition is rare too, and gets a well-predicted branch of its
    /// own, which costs less than combining their flags.
    pub fn jump_rarely(&mut self, condition: Value, rare: clif::Block, usual: clif::Block) {
        let (mut alternatives, mut bools) = (Vec::new(), Vec::new());
        split(self.function, condition, true, MAX_SPLIT_DEPTH, &mut alternatives);
        alternatives.retain(|&(value, rare_truth)| {
            let stored = stored_bool(self.function, value)
                .filter(|_| !rare_truth && self.may_load_across_fields());
            bools.extend(stored);
            stored.is_none()
        });
        for (value, rare_truth) in alternatives {
            let next = self.new_block();
            self.jump_if(value, if rare_truth { [rare, next] } else { [next, rare] });
            self.enter(next);
        }
        bools.sort_unstable_by_key(|address| (address.base, address.offset));
        bools.dedup();
        while let Some(&last) = bools.last() {
            let is_apart =
                |it: &Address| it.base != last.base || it.offset + WORD_BYTES <= last.offset;
            let near = bools.split_off(bools.partition_point(is_apart));
            let (strays, next) = (self.stray_bits(&near, last), self.new_block());
            self.b.ins().brif(strays, rare, &[], next, &[]);
            self.enter(next);
        }
        self.b.ins().jump(usual, &[]);
    }

    /// Zero if each of these bytes is 1 or 2. The word that holds them ends with the last, so it
    /// starts inside the record, at worst in its header.
    fn stray_bits(&mut self, bytes: &[Address], last: Address) -> clif::Value {
        self.check_bytes(last, 1 - i64::from(WORD_BYTES)..1);
        let ((pointer, offset), flags) = (self.pointer(last), self.load_flags(last));
        let word = self.b.ins().load(types::I32, flags, pointer, offset + 1 - WORD_BYTES as i32);
        let ones = bytes.iter().map(|it| 1 << (8 * (it.offset + WORD_BYTES - 1 - last.offset)));
        let ones: i64 = ones.sum();
        let [ones, others] = [ones, ones * 0xfe].map(|bits| self.b.ins().iconst(types::I32, bits));
        let lessened = self.b.ins().isub(word, ones);
        self.b.ins().band(lessened, others)
    }
}

/// Lists the bools of which any, by having its truth, gives `condition` the truth `wanted`.
fn split(
    function: &Function,
    condition: Value,
    wanted: bool,
    depth: u32,
    into: &mut Vec<(Value, bool)>,
) {
    match (function.op(condition), wanted) {
        (&Op::Unary(Unary::Not, inner), _) => split(function, inner, !wanted, depth, into),
        (&Op::Binary(Binary::Or, a, b), true) | (&Op::Binary(Binary::And, a, b), false)
            if depth > 0 =>
        {
            [a, b].into_iter().for_each(|part| split(function, part, wanted, depth - 1, into))
        }
        _ => into.push((condition, wanted)),
    }
}

/// The byte of the input that `test` wants to be 1 or 2, as a known bool is.
fn stored_bool(function: &Function, test: Value) -> Option<Address> {
    let operand = |value, op, constant| match *function.op(value) {
        Op::Binary(it, a, b) if it == op && *function.op(b) == Op::Const(constant) => Some(a),
        _ => None,
    };
    match *function.op(operand(operand(test, Binary::Below, 2)?, Binary::Subtract, 1)?) {
        Op::Load(address, Width::U8) if address.memory == Memory::Input => Some(address),
        _ => None,
    }
}
