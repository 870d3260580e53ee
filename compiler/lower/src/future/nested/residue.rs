//! Obligations that outlive their steps, because an operator has no end.
//!
//! What is left of one is a monotone function of a few *carried* subformulas at the oldest step
//! that is kept. It is held as a truth table for each lane, and equal ones are merged.

use rustc_hash::FxHashMap;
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

impl Lowering<'_> {
    pub(super) fn residues(&mut self, ledger: &Ledger) -> Residues {
        let home = &ledger.home;
        let capacity = if home.unit.is_some() { MAX_RESIDUES_IN_A_SLICE } else { MAX_RESIDUES };
        Residues {
            list: self.ring(home, "residues", capacity, 32),
            count: self.int_cell(home, "residues", 0),
        }
    }

    pub(super) fn each_residue(&mut self, nested: &Nested, visit: impl FnOnce(&mut Self, Residue)) {
        let Some(residues) = &nested.residues else { return };
        let count = self.get(residues.count);
        self.each_index(count, |this, index| {
            let residue = this.residue_at(residues, index);
            visit(this, residue);
        });
    }

    /// Folds the oldest step into the residues, or stops the loop if it has to stay.
    pub(super) fn fold_or_stop(
        &mut self,
        ledger: &Ledger,
        (nested, residues): (&Nested, &Residues),
        head: Value,
        is_decided: Value,
    ) {
        let mut unrolling = Unrolling { ledger, nested, head, memo: FxHashMap::default() };
        let own = LANES.map(|lane| self.unroll(&mut unrolling, (ledger.formula, true), lane));
        let carried = LANES.map(|lane| {
            let literals = ledger.outlook.carried.iter();
            literals.map(|&literal| self.unroll(&mut unrolling, literal, lane)).collect::<Vec<_>>()
        });
        let (count, is_open) = (self.get(residues.count), self.b.not(is_decided));
        let has_room = self.b.with(Binary::Less, count, residues.list.capacity);
        let can_add = self.b.all([has_room, own[CERTAIN].is_valid, own[POSSIBLE].is_valid]);
        let (has_none, can_carry) = (
            self.b.with(Binary::Equal, count, 0),
            self.b.all(carried.iter().flatten().map(|it| it.is_valid)),
        );
        let conditions = [self.b.or(is_decided, can_add), self.b.or(has_none, can_carry)];
        let can_go = self.b.all(conditions);
        self.stop_unless(can_go);

        let zero = self.b.int(0);
        let kept = self.b.local(zero);
        self.each_residue(nested, |this, residue| {
            let tables = LANES.map(|lane| this.substitute(residue.tables[lane], 0, &carried[lane]));
            this.keep_unless_merged(residues, kept, Residue { tables, ..residue });
        });
        self.when(is_open, |this| {
            let residue =
                Residue { opened: this.opened_at(nested, head), tables: own.map(|it| it.table) };
            this.keep_unless_merged(residues, kept, residue);
        });
        let kept = self.b.read(kept);
        self.set(residues.count, kept);
    }

    /// Reports and drops those that are decided.
    pub(super) fn decide_residues(&mut self, env: &mut Env, ledger: &Ledger, nested: &Nested) {
        let Some(residues) = &nested.residues else { return };
        let [zero, ones] = [0, -1].map(|table| self.b.int(table));
        let kept = self.b.local(zero);
        self.each_residue(nested, |this, residue| {
            let [[holds, is_doomed], [is_safe, is_violated]] =
                this.judge_residue(ledger, nested, residue);
            let is_unknown = this.b.and(is_doomed, is_safe);
            let fails = this.b.or(is_violated, is_unknown);
            this.rarely(fails, |this| {
                this.report_failure(env, ledger, residue.opened, is_violated)
            });
            let tables = [
                this.b.select(is_doomed, zero, residue.tables[CERTAIN]),
                this.b.select(is_safe, ones, residue.tables[POSSIBLE]),
            ];
            let is_decided = this.b.or(holds, fails);
            let is_open = this.b.not(is_decided);
            this.when(is_open, |this| {
                this.keep_unless_merged(residues, kept, Residue { tables, ..residue })
            });
        });
        let kept = self.b.read(kept);
        self.set(residues.count, kept);
    }

    pub(super) fn residue_harm(
        &mut self,
        ledger: &Ledger,
        nested: &Nested,
        residue: Residue,
    ) -> Harm {
        let [[_, is_doomed], [_, violates]] = self.judge_residue(ledger, nested, residue);
        let could_hold = self.b.with(Binary::NotEqual, residue.tables[CERTAIN], 0);
        Harm { violates, endangers: self.b.and(could_hold, is_doomed) }
    }

    /// For each lane, whether it is true and whether it is false.
    fn judge_residue(
        &mut self,
        ledger: &Ledger,
        nested: &Nested,
        residue: Residue,
    ) -> [[Value; 2]; 2] {
        let (head, tail) = (self.get(nested.head), self.get(nested.tail));
        let has_step = self.b.less(head, tail);
        LANES.map(|lane| {
            let (mut least, mut most) = (Vec::new(), Vec::new());
            for &literal in &ledger.outlook.carried {
                let [is_true, is_false] = nested.circuit.decisions(literal, lane).map(|fact| {
                    let is_so = self.is_so(nested, fact, head);
                    self.b.and(has_step, is_so)
                });
                least.push(is_true);
                most.push(self.b.not(is_false));
            }
            let [at_least, at_most] = [least, most].map(|bits| {
                let row = self.b.bits(&bits);
                let shifted = self.b.binary(Binary::ShiftRight, residue.tables[lane], row);
                let bit = self.b.with(Binary::And, shifted, 1);
                self.b.with(Binary::NotEqual, bit, 0)
            });
            [at_least, self.b.not(at_most)]
        })
    }

    fn unroll(&mut self, unrolling: &mut Unrolling<'_>, literal: Literal, lane: usize) -> Unrolled {
        if let Some(&unrolled) = unrolling.memo.get(&(literal, lane)) {
            return unrolled;
        }
        let (outlook, nested) = (&unrolling.ledger.outlook, unrolling.nested);
        let [zero, ones] = [0, -1].map(|table| self.b.int(table));
        let carried = |this: &mut Self, literal: Literal| {
            let index = outlook.carried.iter().take_while(|&&other| other != literal).count();
            this.b.int(
                (0..64).filter(|row| row >> index & 1 == 1).fold(0, |table, row| table | 1 << row),
            )
        };
        let operands = self.exprs.literals_in(literal);
        let open = match self.exprs[literal.0] {
            _ if !outlook.endless.contains(&literal.0) => {
                Unrolled { table: zero, is_valid: Value::FALSE }
            }
            Expr::Next(_) => Unrolled { table: carried(self, operands[0]), is_valid: Value::TRUE },
            ref node => {
                let parts: Vec<_> =
                    operands.iter().map(|&it| self.unroll(unrolling, it, lane)).collect();
                let join = |is_and| if is_and { Binary::And } else { Binary::Or };
                let table = if matches!(node, Expr::Until(..)) {
                    let later = carried(self, literal);
                    let goes_on = self.b.binary(join(literal.1), parts[0].table, later);
                    self.b.binary(join(!literal.1), parts[1].table, goes_on)
                } else {
                    let op = join(self.exprs.is_conjunction(literal));
                    parts[1..]
                        .iter()
                        .fold(parts[0].table, |all, it| self.b.binary(op, all, it.table))
                };
                Unrolled { table, is_valid: self.b.all(parts.iter().map(|it| it.is_valid)) }
            }
        };
        let [is_true, is_false] = nested
            .circuit
            .decisions(literal, lane)
            .map(|fact| self.is_so(nested, fact, unrolling.head));
        let unless_true = self.b.select(is_false, zero, open.table);
        let unrolled = Unrolled {
            table: self.b.select(is_true, ones, unless_true),
            is_valid: self.b.any([is_true, is_false, open.is_valid]),
        };
        unrolling.memo.insert((literal, lane), unrolled);
        unrolled
    }

    /// The part of a monotone `table` that starts at `row`, with `inputs` put for its bools.
    fn substitute(&mut self, table: Value, row: i64, inputs: &[Unrolled]) -> Value {
        let Some((last, rest)) = inputs.split_last() else {
            let at_top = self.b.with(Binary::ShiftLeft, table, 63 - row);
            return self.b.with(Binary::ShiftRightSigned, at_top, 63);
        };
        let [without, with] =
            [row, row + (1 << rest.len())].map(|row| self.substitute(table, row, rest));
        let with = self.b.and(with, last.table);
        self.b.or(without, with)
    }

    /// Adds it to the first `kept` of the list, unless one of those is the same.
    fn keep_unless_merged(&mut self, residues: &Residues, kept: Place, residue: Residue) {
        let (count, is_new) = (self.b.read(kept), self.b.local(Value::TRUE));
        self.each_index(count, |this, index| {
            let other = this.residue_at(residues, index);
            let differences =
                LANES.map(|lane| this.b.not_equal(other.tables[lane], residue.tables[lane]));
            let differs = this.b.any(differences);
            this.update(is_new, Binary::And, differs);
        });
        let is_new = self.b.read(is_new);
        self.when(is_new, |this| {
            let entry = this.slot(residues.list, count);
            this.store_words(entry, &[residue.opened, residue.tables].concat());
            this.increment(kept);
        });
    }

    fn residue_at(&mut self, residues: &Residues, index: Value) -> Residue {
        let entry = self.slot(residues.list, index);
        let [clock, step, certain, possible] = self.load_words(entry);
        Residue { opened: [clock, step], tables: [certain, possible] }
    }
}
