//! Obligations that outlive their steps, because an operator has no end.
//!
//! What is left of one is a monotone function of a few *carried* subformulas at the oldest step
//! that is kept. It is held as a truth table for each lane, and equal ones are merged.

use rustc_hash::FxHashMap;
use wai_emit::Emitter;
use wai_ir::{Binary, CellId, Place, Value};
use wai_program::{Expr, Literal};

use super::Nested;
use crate::Lowering;
use crate::expr::Env;
use crate::future::{CERTAIN, Harm, LANES, Ledger, Opened, POSSIBLE, Ring};

const MAX_RESIDUES: i64 = 256;
const MAX_RESIDUES_IN_A_SLICE: i64 = 16;

/// Oldest first.
#[derive(Debug)]
pub(super) struct Residues {
    list: Ring,
    pub count: CellId,
}

#[derive(Clone, Copy)]
pub(super) struct Residue {
    pub opened: Opened,
    /// Bit `i` is the truth if the carried subformulas are as the bits of `i`.
    pub tables: [Value; 2],
}

/// A subformula at the oldest step, as a function of what is carried at the next.
#[derive(Clone, Copy)]
struct Unrolled {
    table: Value,
    /// False while a bounded part of it is open.
    is_valid: Value,
}

struct Unrolling<'a> {
    ledger: &'a Ledger,
    nested: &'a Nested,
    head: Value,
    memo: FxHashMap<(Literal, usize), Unrolled>,
}

impl Residues {
    pub(super) fn new(e: &mut Emitter<impl Sized>, ledger: &Ledger) -> Residues {
        let home = &ledger.home;
        let capacity = if home.rows.is_some() { MAX_RESIDUES_IN_A_SLICE } else { MAX_RESIDUES };
        Residues {
            list: Ring::new(e, home, "residues", capacity, 32),
            count: e.int_cell(home, "residues", 0),
        }
    }

    /// Adds it to the first `kept` of the list, unless one of those is the same.
    fn keep_unless_merged(&self, e: &mut Emitter<impl Sized>, kept: Place, residue: Residue) {
        let (count, is_new) = (e.b.read(kept), e.b.local(Value::TRUE));
        e.each_index(count, |e, index| {
            let other = self.residue_at(e, index);
            let differences =
                LANES.map(|lane| e.b.not_equal(other.tables[lane], residue.tables[lane]));
            let differs = e.b.any(differences);
            e.update(is_new, Binary::And, differs);
        });
        let is_new = e.b.read(is_new);
        e.when(is_new, |e| {
            let entry = self.list.slot(e, count);
            e.store_words(entry, &[residue.opened, residue.tables].concat());
            e.increment(kept);
        });
    }

    fn residue_at(&self, e: &mut Emitter<impl Sized>, index: Value) -> Residue {
        let entry = self.list.slot(e, index);
        let [clock, step, certain, possible] = e.load_words(entry);
        Residue { opened: [clock, step], tables: [certain, possible] }
    }
}

impl Nested {
    pub(super) fn each_residue<C>(
        &self,
        e: &mut Emitter<C>,
        visit: impl FnOnce(&mut Emitter<C>, Residue),
    ) {
        let Some(residues) = &self.residues else { return };
        let count = e.get(residues.count);
        e.each_index(count, |e, index| {
            let residue = residues.residue_at(e, index);
            visit(e, residue);
        });
    }

    /// Reports and drops those that are decided.
    pub(super) fn decide_residues(&self, cx: &mut Lowering<'_>, env: &mut Env, ledger: &Ledger) {
        let Some(residues) = &self.residues else { return };
        // Folding a step decides none, so that takes a carried subformula that is decided.
        let carried = ledger.outlook.carried.iter();
        let decisions = carried.flat_map(|&it| LANES.map(|lane| self.circuit.decisions(it, lane)));
        let (decisions, head): (Vec<_>, _) = (decisions.flatten().collect(), cx.get(self.head));
        let may_be_decided = self.is_any(cx, &decisions, head);
        cx.when(may_be_decided, |cx| self.sift_residues(cx, env, ledger, residues));
    }

    fn sift_residues(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        ledger: &Ledger,
        residues: &Residues,
    ) {
        let [zero, ones] = [0, -1].map(|table| cx.b.int(table));
        let kept = cx.b.local(zero);
        self.each_residue(cx, |cx, residue| {
            let [[holds, is_doomed], [is_safe, is_violated]] =
                self.judge_residue(cx, ledger, residue);
            let is_unknown = cx.b.and(is_doomed, is_safe);
            let fails = cx.b.or(is_violated, is_unknown);
            cx.rarely(fails, |cx| ledger.report_failure(cx, env, residue.opened, is_violated));
            let tables = [
                cx.b.select(is_doomed, zero, residue.tables[CERTAIN]),
                cx.b.select(is_safe, ones, residue.tables[POSSIBLE]),
            ];
            let is_decided = cx.b.or(holds, fails);
            let is_open = cx.b.not(is_decided);
            cx.when(is_open, |cx| {
                residues.keep_unless_merged(cx, kept, Residue { tables, ..residue })
            });
        });
        let kept = cx.b.read(kept);
        cx.set(residues.count, kept);
    }

    pub(super) fn residue_harm(
        &self,
        e: &mut Emitter<impl Sized>,
        ledger: &Ledger,
        residue: Residue,
    ) -> Harm {
        let [[_, is_doomed], [_, violates]] = self.judge_residue(e, ledger, residue);
        let could_hold = e.b.with(Binary::NotEqual, residue.tables[CERTAIN], 0);
        Harm { violates, endangers: e.b.and(could_hold, is_doomed) }
    }

    /// For each lane, whether it is true and whether it is false.
    fn judge_residue(
        &self,
        e: &mut Emitter<impl Sized>,
        ledger: &Ledger,
        residue: Residue,
    ) -> [[Value; 2]; 2] {
        let (head, tail) = (e.get(self.head), e.get(self.tail));
        let has_step = e.b.less(head, tail);
        LANES.map(|lane| {
            let (mut least, mut most) = (Vec::new(), Vec::new());
            for &literal in &ledger.outlook.carried {
                let [is_true, is_false] = self.circuit.decisions(literal, lane).map(|fact| {
                    let is_so = self.is_so(e, fact, head);
                    e.b.and(has_step, is_so)
                });
                least.push(is_true);
                most.push(e.b.not(is_false));
            }
            let [at_least, at_most] = [least, most].map(|bits| {
                let row = e.b.bits(&bits);
                let shifted = e.b.binary(Binary::ShiftRight, residue.tables[lane], row);
                let bit = e.b.with(Binary::And, shifted, 1);
                e.b.with(Binary::NotEqual, bit, 0)
            });
            [at_least, e.b.not(at_most)]
        })
    }
}

/// Folds the oldest step into the residues, or stops the loop if it has to stay.
pub(super) fn fold_or_stop(
    cx: &mut Lowering<'_>,
    ledger: &Ledger,
    (nested, residues): (&Nested, &Residues),
    head: Value,
    is_decided: Value,
) {
    let mut unrolling = Unrolling { ledger, nested, head, memo: FxHashMap::default() };
    let own = LANES.map(|lane| unrolling.unroll(cx, (ledger.formula, true), lane));
    let carried = LANES.map(|lane| {
        let literals = ledger.outlook.carried.iter();
        literals.map(|&literal| unrolling.unroll(cx, literal, lane)).collect::<Vec<_>>()
    });
    let (count, is_open) = (cx.get(residues.count), cx.b.not(is_decided));
    let has_room = cx.b.with(Binary::Less, count, residues.list.capacity);
    let can_add = cx.b.all([has_room, own[CERTAIN].is_valid, own[POSSIBLE].is_valid]);
    let (has_none, can_carry) = (
        cx.b.with(Binary::Equal, count, 0),
        cx.b.all(carried.iter().flatten().map(|it| it.is_valid)),
    );
    let conditions = [cx.b.or(is_decided, can_add), cx.b.or(has_none, can_carry)];
    let can_go = cx.b.all(conditions);
    cx.stop_unless(can_go);

    let zero = cx.b.int(0);
    let kept = cx.b.local(zero);
    nested.each_residue(cx, |cx, residue| {
        let tables = LANES.map(|lane| substitute(cx, residue.tables[lane], 0, &carried[lane]));
        residues.keep_unless_merged(cx, kept, Residue { tables, ..residue });
    });
    cx.when(is_open, |cx| {
        let residue =
            Residue { opened: nested.opened_at(cx, head), tables: own.map(|it| it.table) };
        residues.keep_unless_merged(cx, kept, residue);
    });
    let kept = cx.b.read(kept);
    cx.set(residues.count, kept);
}

/// The part of a monotone `table` that starts at `row`, with `inputs` put for its bools.
fn substitute(e: &mut Emitter<impl Sized>, table: Value, row: i64, inputs: &[Unrolled]) -> Value {
    let Some((last, rest)) = inputs.split_last() else {
        let at_top = e.b.with(Binary::ShiftLeft, table, 63 - row);
        return e.b.with(Binary::ShiftRightSigned, at_top, 63);
    };
    let [without, with] = [row, row + (1 << rest.len())].map(|row| substitute(e, table, row, rest));
    let with = e.b.and(with, last.table);
    e.b.or(without, with)
}

impl Unrolling<'_> {
    fn unroll<'p>(&mut self, cx: &mut Lowering<'p>, literal: Literal, lane: usize) -> Unrolled {
        if let Some(&unrolled) = self.memo.get(&(literal, lane)) {
            return unrolled;
        }
        let (outlook, nested) = (&self.ledger.outlook, self.nested);
        let [zero, ones] = [0, -1].map(|table| cx.b.int(table));
        let carried = |cx: &mut Lowering<'p>, literal: Literal| {
            let index = outlook.carried.iter().take_while(|&&other| other != literal).count();
            cx.b.int(
                (0..64).filter(|row| row >> index & 1 == 1).fold(0, |table, row| table | 1 << row),
            )
        };
        let operands = cx.exprs.literals_in(literal);
        let open = match cx.exprs[literal.0] {
            _ if !outlook.endless.contains(&literal.0) => {
                Unrolled { table: zero, is_valid: Value::FALSE }
            }
            Expr::Next(_) => Unrolled { table: carried(cx, operands[0]), is_valid: Value::TRUE },
            ref node => {
                let parts: Vec<_> = operands.iter().map(|&it| self.unroll(cx, it, lane)).collect();
                let join = |is_and| if is_and { Binary::And } else { Binary::Or };
                let table = if matches!(node, Expr::Until(..)) {
                    let later = carried(cx, literal);
                    let goes_on = cx.b.binary(join(literal.1), parts[0].table, later);
                    cx.b.binary(join(!literal.1), parts[1].table, goes_on)
                } else {
                    let op = join(cx.exprs.is_conjunction(literal));
                    parts[1..].iter().fold(parts[0].table, |all, it| cx.b.binary(op, all, it.table))
                };
                Unrolled { table, is_valid: cx.b.all(parts.iter().map(|it| it.is_valid)) }
            }
        };
        let decisions = nested.circuit.decisions(literal, lane);
        let [is_true, is_false] = decisions.map(|fact| nested.is_so(cx, fact, self.head));
        // An operand is decided at its own step.
        let is_decided = match cx.exprs.facts(literal.0).has_future {
            true => nested.is_any(cx, &decisions, self.head),
            false => Value::TRUE,
        };
        let unless_true = cx.b.select(is_false, zero, open.table);
        let unrolled = Unrolled {
            table: cx.b.select(is_true, ones, unless_true),
            is_valid: cx.b.or(is_decided, open.is_valid),
        };
        self.memo.insert((literal, lane), unrolled);
        unrolled
    }
}
