//! Finds out what a proposal would do by taking the step, and then undoing it.

use wai_emit::{Emitter, Home};
use wai_ir::{Address, Binary, CellId, Stmt, Value};

use super::Nested;
use super::circuit::FactId;
use crate::Lowering;
use crate::expr::Env;
use crate::future::{Harm, Ledger, Ring};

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

impl Trial {
    /// `facts` is how many there can be at all kept steps together.
    pub(super) fn new(e: &mut Emitter<impl Sized>, ledger: &Ledger, facts: i64) -> Trial {
        let home = Home::new(&ledger.home.owner);
        let [is_running, violates, endangers] =
            ["trial", "violates", "endangers"].map(|name| e.bool_cell(&home, name, false));
        let log = Ring::new(e, &home, "undo", (4 * facts).min(MAX_CHANGES), 16);
        Trial { is_running, log, changes: e.int_cell(&home, "changes", 0), violates, endangers }
    }
}

impl Nested {
    pub(in crate::future) fn harm(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        ledger: &Ledger,
    ) -> Harm {
        let [violates, endangers] = [Value::FALSE, Value::TRUE].map(|it| cx.b.local(it));
        let operands = ledger.operands(cx, env);
        let known: Vec<_> = operands.iter().map(|it| cx.is_known(it.val())).collect();
        let (is_full, all_known) = (self.has_no_room(cx), cx.b.all(known));
        let [has_room, any_unknown] = [is_full, all_known].map(|it| cx.b.not(it));
        cx.when(has_room, |cx| {
            let Some(trial) = &self.trial else { return };
            let harm = try_step(cx, env, ledger, (self, trial), false);
            cx.b.write(violates, harm.violates);
            cx.b.write(endangers, harm.endangers);
            // An obligation that can no longer hold must still not be put at risk.
            cx.rarely(any_unknown, |cx| {
                let worst = try_step(cx, env, ledger, (self, trial), true);
                let fails = cx.b.or(worst.violates, worst.endangers);
                cx.update(endangers, Binary::Or, fails);
            });
        });
        Harm { violates: cx.b.read(violates), endangers: cx.b.read(endangers) }
    }

    pub(super) fn note_harm(&self, e: &mut Emitter<impl Sized>, fact: FactId, is_so: Value) {
        let (Some(trial), circuit) = (&self.trial, &self.circuit) else { return };
        let harms = [(circuit.is_violated, trial.violates), (circuit.is_doomed, trial.endangers)];
        harms.into_iter().filter(|it| it.0 == fact).for_each(|(_, cell)| e.raise(cell, is_so));
    }

    /// Changes a word of a kept step. With no room to log that, it leaves the function instead.
    pub(super) fn write_field(
        &self,
        e: &mut Emitter<impl Sized>,
        position: Value,
        offset: u32,
        value: Value,
    ) {
        let entry = self.steps.slot(e, position);
        if let Some(trial) = &self.trial {
            let is_running = e.get(trial.is_running);
            e.when(is_running, |e| {
                let changes = e.get(trial.changes);
                let is_full = e.b.with(Binary::Equal, changes, trial.log.capacity);
                e.rarely(is_full, |e| {
                    e.set(trial.endangers, Value::TRUE);
                    e.b.push(Stmt::Return(None));
                });
                let (base, [old]) = (
                    e.b.with(Binary::Add, entry.base, offset.into()),
                    e.load_words(entry.plus(offset)),
                );
                let change = trial.log.slot(e, changes);
                e.store_words(change, &[base, old]);
                e.increment(e.place(trial.changes));
            });
        }
        e.store_words(entry.plus(offset), &[value]);
    }
}

fn try_step(
    cx: &mut Lowering<'_>,
    env: &mut Env,
    ledger: &Ledger,
    (nested, trial): (&Nested, &Trial),
    fears_worst: bool,
) -> Harm {
    let cells =
        [nested.tail, nested.failure_count].into_iter().chain(nested.unclosed.iter().copied());
    let saved: Vec<_> = cells.map(|cell| (cell, cx.get(cell))).collect();
    cx.set(trial.is_running, Value::TRUE);
    cx.set(trial.violates, Value::FALSE);
    cx.set(trial.endangers, Value::FALSE);
    let pass = nested.pass(false);
    let args = nested.step_args(cx, env, &pass, fears_worst);
    super::call_in_row(cx, pass.functions().append, &args);
    nested.each_residue(cx, |cx, residue| {
        let harm = nested.residue_harm(cx, ledger, residue);
        cx.raise(trial.violates, harm.violates);
        cx.raise(trial.endangers, harm.endangers);
    });

    let changes = cx.get(trial.changes);
    let last = cx.b.with(Binary::Subtract, changes, 1);
    cx.each_index(changes, |cx, index| {
        let index = cx.b.subtract(last, index);
        let change = trial.log.slot(cx, index);
        let ([base, old], steps) = (cx.load_words(change), cx.start_of(nested.steps.buffer));
        cx.store_words(Address { base, ..steps }, &[old]);
    });
    cx.set_int(trial.changes, 0);
    cx.set(trial.is_running, Value::FALSE);
    saved.into_iter().for_each(|(cell, value)| cx.set(cell, value));
    Harm { violates: cx.get(trial.violates), endangers: cx.get(trial.endangers) }
}
