//! Finds out what a proposal would do by taking the step, and then undoing it.

use wai_ir::{Address, Binary, CellId, Stmt, Value};

use super::Nested;
use super::circuit::FactId;
use crate::Lowering;
use crate::expr::Env;
use crate::future::{Harm, Ledger, Ring};
use crate::state::Home;

/// A proposal that changes more words than this is unknown.
const MAX_CHANGES: i64 = 1 << 22;

/// Holds nothing between proposals, so all slices share it.
#[derive(Debug)]
pub(super) struct Trial {
    is_running: CellId,
    /// Where each changed word lies, and what it held.
    log: Ring,
    changes: CellId,
    violates: CellId,
    endangers: CellId,
}

impl Lowering<'_> {
    /// `facts` is how many there can be at all kept steps together.
    pub(super) fn trial(&mut self, ledger: &Ledger, facts: i64) -> Trial {
        let home = Home::new(&ledger.home.owner, None);
        let [is_running, violates, endangers] =
            ["trial", "violates", "endangers"].map(|name| self.bool_cell(&home, name, false));
        let log = self.ring(&home, "undo", (4 * facts).min(MAX_CHANGES), 16);
        Trial { is_running, log, changes: self.int_cell(&home, "changes", 0), violates, endangers }
    }

    pub(in crate::future) fn nested_harm(
        &mut self,
        env: &mut Env,
        ledger: &Ledger,
        nested: &Nested,
    ) -> Harm {
        let [violates, endangers] = [Value::FALSE, Value::TRUE].map(|it| self.b.local(it));
        let operands = self.operands(env, ledger);
        let known: Vec<_> = operands.iter().map(|it| self.is_known(it.val())).collect();
        let (is_full, all_known) = (self.has_no_room(nested), self.b.all(known));
        let [has_room, any_unknown] = [is_full, all_known].map(|it| self.b.not(it));
        self.when(has_room, |this| {
            let Some(trial) = &nested.trial else { return };
            let harm = this.try_step(env, ledger, (nested, trial), false);
            this.b.write(violates, harm.violates);
            this.b.write(endangers, harm.endangers);
            // An obligation that can no longer hold must still not be put at risk.
            this.rarely(any_unknown, |this| {
                let worst = this.try_step(env, ledger, (nested, trial), true);
                let fails = this.b.or(worst.violates, worst.endangers);
                this.update(endangers, Binary::Or, fails);
            });
        });
        Harm { violates: self.b.read(violates), endangers: self.b.read(endangers) }
    }

    fn try_step(
        &mut self,
        env: &mut Env,
        ledger: &Ledger,
        (nested, trial): (&Nested, &Trial),
        fears_worst: bool,
    ) -> Harm {
        let cells =
            [nested.tail, nested.failure_count].into_iter().chain(nested.unclosed.iter().copied());
        let saved: Vec<_> = cells.map(|cell| (cell, self.get(cell))).collect();
        self.set(trial.is_running, Value::TRUE);
        self.set(trial.violates, Value::FALSE);
        self.set(trial.endangers, Value::FALSE);
        self.take_step(env, nested, fears_worst);
        self.each_residue(nested, |this, residue| {
            let harm = this.residue_harm(ledger, nested, residue);
            this.raise(trial.violates, harm.violates);
            this.raise(trial.endangers, harm.endangers);
        });

        let changes = self.get(trial.changes);
        let last = self.b.with(Binary::Subtract, changes, 1);
        self.each_index(changes, |this, index| {
            let index = this.b.subtract(last, index);
            let change = this.slot(trial.log, index);
            let ([base, old], steps) =
                (this.load_words(change), this.start_of(nested.steps.buffer));
            this.store_words(Address { base, ..steps }, &[old]);
        });
        self.set_int(trial.changes, 0);
        self.set(trial.is_running, Value::FALSE);
        saved.into_iter().for_each(|(cell, value)| self.set(cell, value));
        Harm { violates: self.get(trial.violates), endangers: self.get(trial.endangers) }
    }

    pub(super) fn note_harm(&mut self, nested: &Nested, fact: FactId) {
        let Some(trial) = &nested.trial else { return };
        self.raise(trial.violates, self.b.bool(fact == nested.circuit.is_violated));
        self.raise(trial.endangers, self.b.bool(fact == nested.circuit.is_doomed));
    }

    /// Changes a word of a kept step. With no room to log that, it leaves the function instead.
    pub(super) fn write_field(
        &mut self,
        nested: &Nested,
        position: Value,
        offset: u32,
        value: Value,
    ) {
        let entry = self.slot(nested.steps, position);
        if let Some(trial) = &nested.trial {
            let is_running = self.get(trial.is_running);
            self.when(is_running, |this| {
                let changes = this.get(trial.changes);
                let is_full = this.b.with(Binary::Equal, changes, trial.log.capacity);
                this.rarely(is_full, |this| {
                    this.set(trial.endangers, Value::TRUE);
                    this.b.push(Stmt::Return(None));
                });
                let (base, [old]) = (
                    this.b.with(Binary::Add, entry.base, offset.into()),
                    this.load_words(entry.plus(offset)),
                );
                let change = this.slot(trial.log, changes);
                this.store_words(change, &[base, old]);
                this.increment(this.place(trial.changes));
            });
        }
        self.store_words(entry.plus(offset), &[value]);
    }
}
