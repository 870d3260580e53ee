//! A gate that outlives its rules and its clock.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use wai_ir::Entry;
use wai_ir::report::{Detail, Outcome};
use wai_lower::{Handling, LiveModule, Loss, Order, Piece};
use wai_program::Program;
use wai_schema::{Batch, CLOCK_KIND, EventId, HEADER_BYTES, KIND_OFFSET, RecordRef, SIZE_OFFSET};

use super::{BuildError, FeedError, Gate, Monitor, trusted};
use crate::verdict::{Verdict, What};

/// A [`Monitor`] for a [`LiveGate`].
#[derive(Clone, Debug)]
pub struct LiveMonitor {
    monitor: Monitor,
    pieces: Arc<HashMap<u64, Piece>>,
    /// A gate refuses a longer time between two stamps, since it could not make up for the ticks.
    pub longest_gap: Option<i64>,
}

/// What a change of rules cannot carry over.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Handover {
    /// Actions that may be in force, and that the new rules would not know to revoke.
    pub abandoned: BTreeSet<String>,
    /// Changed items whose state cannot be made unknown, and so would start afresh.
    pub afresh: BTreeSet<String>,
    /// Whether what exists `for each` key would start afresh.
    pub loses_slices: bool,
    /// Whether the next gate would keep all the state that this one does.
    pub is_complete: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Fallback<'a> {
    pub action: EventId,
    /// `None` while it is unknown.
    pub record: Option<RecordRef<'a>>,
    /// Whether it would replace something else that is in force.
    pub stands: bool,
}

impl LiveMonitor {
    /// Refuses a program with [omissions](Program::omissions).
    pub fn compile(program: Arc<Program>, detail: Detail) -> Result<LiveMonitor, BuildError> {
        program.require_fit_for_robot()?;
        let LiveModule { mut module, pieces, longest_gap } =
            wai_lower::lower_live(&program, detail)?;
        super::add_singles(&program, &mut module);
        Ok(LiveMonitor {
            monitor: Monitor::new(program, &module, detail)?,
            pieces: Arc::new(pieces.into_iter().map(|piece| (piece.key, piece)).collect()),
            longest_gap,
        })
    }

    pub fn start(&self) -> Result<LiveGate, BuildError> {
        Ok(LiveGate { gate: self.monitor.start()?, monitor: self.clone() })
    }

    pub fn handover(&self, next: &LiveMonitor) -> Handover {
        let lost = |from: &LiveMonitor, to: &LiveMonitor, loss| -> BTreeSet<_> {
            let pieces = to.pieces.values().filter(|piece| piece.loss == loss);
            let lost = pieces.filter(|piece| from.source_of(piece).is_none());
            lost.map(|piece| piece.owner.to_string()).collect()
        };
        let [gone, new] = [(next, self), (self, next)].map(|(a, b)| lost(a, b, Loss::Afresh));
        let is_kept = |piece: &Piece| next.source_of(piece).is_some();
        let is_carried = |piece: &Piece| self.source_of(piece).is_some();
        let mut in_use = self.pieces.values().filter(|it| it.spans.iter().any(Option::is_some));
        Handover {
            abandoned: lost(next, self, Loss::Standing),
            afresh: &gone & &new,
            loses_slices: next.pieces.values().any(|it| it.holds_slices && !is_carried(it)),
            is_complete: in_use.all(|piece| {
                piece.loss == Loss::Unimportant
                    || is_kept(piece) && is_carried(&next.pieces[&piece.key])
            }),
        }
    }

    /// Its own piece that has all that `wanted` needs.
    fn source_of(&self, wanted: &Piece) -> Option<&Piece> {
        self.pieces.get(&wanted.key).filter(|own| {
            own.spans.len() == wanted.spans.len()
                && own.spans.iter().zip(&wanted.spans).all(|(own, wanted)| match (own, wanted) {
                    (Some(own), Some(wanted)) => own.len() == wanted.len(),
                    (_, wanted) => wanted.is_none(),
                })
        })
    }
}

/// A [`Gate`] that also takes an operator's orders. Each has a time, and what is due before that
/// time must have been fired already.
#[derive(Debug)]
pub struct LiveGate {
    pub gate: Gate,
    monitor: LiveMonitor,
}

impl LiveGate {
    /// Gives each action's fallback as it is now, or one for each key that stands. It changes nothing.
    pub fn fallbacks(
        &mut self,
        time: i64,
        mut sink: impl FnMut(Fallback<'_>),
    ) -> Result<(), FeedError> {
        self.order(Order::TellFallbacks, time, |verdict| {
            if let What::Revoke(revoke) = verdict.what {
                let stands = revoke.outcome() == Outcome::Blocked;
                sink(Fallback { action: revoke.action, record: revoke.released(), stands });
            }
        })
    }

    /// Revokes all of the action that stands, whatever the rules say.
    pub fn revoke(
        &mut self,
        time: i64,
        action: EventId,
        sink: impl FnMut(&Verdict<'_>),
    ) -> Result<(), FeedError> {
        self.order(Order::Revoke(action), time, sink)
    }

    /// Feeds one proposal as one of several gates that must agree on it.
    pub fn handle(
        &mut self,
        (time, proposal): (i64, &Batch),
        handling: Handling,
        mut sink: impl FnMut(&Verdict<'_>),
    ) -> Result<(), FeedError> {
        self.order(Order::Handle(handling), time, &mut sink)?;
        let fed = self.gate.feed(proposal, &mut sink);
        self.order(Order::Handle(Handling::default()), time, sink).and(fed)
    }

    /// Ends a halt, and judges the `halt`s again. Past operators that a reload left unknown take it
    /// that nothing went before.
    pub fn reset(&mut self, time: i64, sink: impl FnMut(&Verdict<'_>)) -> Result<(), FeedError> {
        self.order(Order::Reset, time, sink)
    }

    /// A gate for other rules, with the state of all that is unchanged, and the owners of the state
    /// that is unknown instead. Call [`LiveGate::review`] on it next.
    pub fn reload(&self, next: &LiveMonitor) -> Result<(LiveGate, BTreeSet<String>), BuildError> {
        self.succeed(next, true)
    }

    /// Arms the timers, and judges standing actions again.
    pub fn review(&mut self, time: i64, sink: impl FnMut(&Verdict<'_>)) -> Result<(), FeedError> {
        self.order(Order::Review, time, sink)
    }

    /// A gate whose clock has not started. It keeps a halt and the `var`s, and every input that has
    /// come is unknown, whatever its default.
    pub fn restart(&self) -> Result<LiveGate, BuildError> {
        Ok(self.succeed(&self.monitor, false)?.0)
    }

    fn succeed(
        &self,
        next: &LiveMonitor,
        keeps_clock: bool,
    ) -> Result<(LiveGate, BTreeSet<String>), BuildError> {
        let is_own = Arc::ptr_eq(&self.gate.monitor.code, &self.monitor.monitor.code);
        assert!(is_own, "a live gate's `gate` was replaced by one for other rules");
        let (mut heir, mut unknown) = (next.start()?, BTreeSet::new());
        let (old, new) = (self.gate.instance.state(), &mut heir.gate.instance);
        let was_there = |key| {
            let is_true = |piece: &Piece| piece.spans.iter().flatten().all(|at| old[at.start] != 0);
            self.monitor.pieces.get(&key).is_some_and(is_true)
        };
        for piece in next.pieces.values() {
            let source = self.monitor.source_of(piece).filter(|_| keeps_clock || piece.is_timeless);
            let is_unknown = match piece.loss {
                Loss::UnknownAfter(key) => was_there(key),
                Loss::Blind => keeps_clock,
                Loss::Harmless | Loss::Unimportant | Loss::Standing | Loss::Afresh => false,
            };
            if let Some(source) = source {
                for spans in source.spans.iter().zip(&piece.spans) {
                    if let (Some(from), Some(to)) = spans {
                        trusted::carry(new, to.start, &old[from.clone()]);
                    }
                }
            } else if is_unknown && piece.spans.iter().any(Option::is_some) {
                for (at, bits) in &piece.unknown {
                    trusted::carry(new, at.start, &bits.to_le_bytes()[..at.len()]);
                }
                unknown.insert(piece.owner.to_string());
            }
        }
        // A text that collides with one of the new constants reads as that constant either way.
        let _ = heir.gate.symbols.merge(&self.gate.symbols);
        Ok((heir, unknown))
    }

    pub(super) fn order(
        &mut self,
        order: Order,
        time: i64,
        sink: impl FnMut(&Verdict<'_>),
    ) -> Result<(), FeedError> {
        self.gate.run(Entry::Feed, &order_record(order, time), sink)
    }
}

pub(super) fn order_record(order: Order, time: i64) -> [u8; HEADER_BYTES as usize] {
    let mut record = [0; HEADER_BYTES as usize];
    record[..8].copy_from_slice(&time.to_le_bytes());
    record[KIND_OFFSET as usize..][..4].copy_from_slice(&CLOCK_KIND.to_le_bytes());
    record[SIZE_OFFSET as usize..].copy_from_slice(&order.code().to_le_bytes());
    record
}
