//! A pattern's verdict on an action that stands.
//!
//! Its release may have moved the automaton, and it is not asked to be permitted twice. So until
//! something else moves the automaton, it may also be judged from the state that it left.

use wai_emit::{Emitter, Fading, Home, Truth};
use wai_ir::{Binary, CellId, Value};
use wai_program::{CheckId, Lasting, Pattern};
use wai_schema::EventId;

use super::{Monitor, Reading};
use crate::Lowering;

#[derive(Debug)]
pub(crate) struct Before {
    /// Each cell that a verdict reads, with the cell of what it held before that release.
    pairs: Vec<[CellId; 2]>,
    /// The channel, from 1, of the release that last moved the automaton; 0 if something else did.
    mover: CellId,
    /// For each channel, whether it is an action that stands.
    stands: Vec<bool>,
}

impl Before {
    pub(super) fn new(
        cx: &mut Lowering<'_>,
        home: &Home,
        id: CheckId,
        pattern: &Pattern,
        monitor: &Monitor,
    ) -> Option<Before> {
        let stands = |&event: &EventId| cx.program.lasting(id, event) > Lasting::Not;
        let stands = Some(Vec::from_iter(pattern.events.iter().map(stands)))
            .filter(|stands| stands.contains(&true))?;
        let cells = match monitor {
            Monitor::Finite(monitor) => monitor.cells(),
            Monitor::Stack(monitor) => monitor.cells(),
        };
        let pairs = cells.into_iter().map(|cell| {
            let twin = cx.cell(home, "before", cx.b.module().cells[cell.0 as usize].ty, 0);
            cx.fading.insert(twin, Fading::Always);
            [cell, twin]
        });
        Some(Before { pairs: pairs.collect(), mover: cx.int_cell(home, "mover", 0), stands })
    }

    /// Runs `take_step`, and notes whether and by what the automaton moved.
    pub(super) fn note_move<C>(
        &self,
        e: &mut Emitter<C>,
        reading: &Reading,
        take_step: impl FnOnce(&mut Emitter<C>),
    ) {
        let is_release = match self.stands[reading.index] {
            true => reading.verdict(e).yes,
            false => Value::FALSE,
        };
        let old: Vec<_> = self.pairs.iter().map(|pair| e.get(pair[0])).collect();
        take_step(e);
        let stays = self.pairs.iter().zip(&old).fold(Value::TRUE, |all, (pair, &old)| {
            let new = e.get(pair[0]);
            let is_same = e.are_identical(old, new);
            e.b.and(all, is_same)
        });
        let [none, own] = [0, reading.index as i64 + 1].map(|mover| e.b.int(mover));
        let mover = e.get(self.mover);
        let unless_released = e.b.select(stays, mover, none);
        e.set(self.mover, unless_released);
        e.when(is_release, |e| {
            self.pairs.iter().zip(old).for_each(|(pair, old)| e.set(pair[1], old));
            let mover = e.b.select(stays, none, own);
            e.set(self.mover, mover);
        });
    }

    pub(super) fn verdict(
        &self,
        cx: &mut Lowering<'_>,
        pattern: &Pattern,
        mut reading: Reading,
    ) -> Truth {
        // A filter that compares the action with its own past may come out either way.
        let (action, mut is_open, mut known) = (pattern.events[reading.index], false, Vec::new());
        for (&letter, fits) in &mut reading.fits {
            if cx.exprs.facts(pattern.letters[letter]).recalls.contains(&action) {
                (*fits, is_open) = (Truth::new(Value::FALSE, Value::FALSE), true);
            } else {
                known.push(cx.is_known(fits.val()));
            }
        }
        let now = reading.verdict(cx);
        let then = cx.with_aliases(&self.pairs, |cx| reading.verdict(cx));
        let mover = cx.get(self.mover);
        let has_moved_it = cx.b.with(Binary::Equal, mover, reading.index as i64 + 1);
        let then = cx.choose(has_moved_it, then.val(), Truth::FALSE.val()).truth();
        let truth = cx.both(now.not(), then.not()).not();
        let may_hold = cx.may(truth);
        let is_excused = cx.b.all(known.into_iter().chain([cx.b.bool(is_open), may_hold]));
        Truth::new(cx.b.or(truth.yes, is_excused), truth.no)
    }
}
