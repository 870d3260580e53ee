//! What a place holds when several rules may write it.

use std::cmp::Reverse;

use wai_emit::{Truth, Val};
use wai_ir::Value;
use wai_program::RuleId;

use crate::Lowering;
use crate::probe::Rival;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Writer {
    pub rule: RuleId,
    pub fires: Truth,
    pub val: Val,
}

impl Writer {
    pub fn rival(&self) -> Rival {
        Rival { rule: self.rule, fires: self.fires.yes, ends: [self.val; 2] }
    }
}

/// The value that all candidates share. They are the writers that may fire, down to the
/// highest priority at which one certainly does, and `old` if none does.
pub fn race<'p>(cx: &mut Lowering<'p>, mut writers: Vec<Writer>, old: Val) -> Val {
    let program = cx.program;
    writers.sort_by_key(|writer| Reverse(program[writer.rule].priority));
    let (mut result, mut has_candidate, mut is_open) = (old, Value::FALSE, Value::TRUE);
    let mut admit = |cx: &mut Lowering<'p>, is_candidate: Value, val: Val| {
        let common = cx.common(result, val);
        let merged = cx.choose(has_candidate, common, val);
        result = cx.choose(is_candidate, merged, result);
        has_candidate = cx.b.or(has_candidate, is_candidate);
    };
    for level in writers.chunk_by(|a, b| program[a.rule].priority == program[b.rule].priority) {
        for writer in level {
            let is_candidate = cx.b.and_not(is_open, writer.fires.no);
            admit(cx, is_candidate, writer.val);
        }
        let is_decided = cx.b.any(level.iter().map(|writer| writer.fires.yes));
        is_open = cx.b.and_not(is_open, is_decided);
    }
    admit(cx, is_open, old);
    result
}
