//! Hands messages and orders to the gates, and their verdicts to the outlet and the ledger.

use wai::{Batch, EventId, FeedError, Outcome, Verdict, What};
use wai_gate::LiveGate;

use super::guard::Guard;
use super::panel::{Member, Panel, Seat};
use super::said::{Said, Statement};
use super::words::Words;
use super::{Judge, Origin, Outlet, refused};
use crate::Error;

/// Past this many deadlines between two stamps, the gates compare notes only at the end.
const MAX_DEADLINES_IN_STEP: usize = 10_000;

pub(super) type Sink<'a> = &'a mut dyn FnMut(&Verdict<'_>);

/// One gate, as the work that is done on each sees it.
pub(super) struct Turn<'a> {
    pub live: &'a mut LiveGate,
    /// The message in its intake.
    pub batch: &'a Batch,
    pub is_newest: bool,
}

impl Judge {
    /// Runs `work` on every gate at a steady `time`.
    pub(super) fn on_each(
        &mut self,
        time: i64,
        outlet: &mut impl Outlet,
        work: impl Fn(Turn<'_>, Sink<'_>) -> Result<(), FeedError>,
    ) -> Result<(), Error> {
        if self.guards.is_empty() {
            return self.alone(true, outlet, work);
        }
        self.together(time, None, outlet, |panel| each_member(panel, work))
    }

    /// Lets time pass up to a steady `time`, whose own deadlines are yet to come.
    pub(super) fn pass_time(&mut self, time: i64, outlet: &mut impl Outlet) -> Result<(), Error> {
        // Each gate must know what the others did at one deadline before it meets the next.
        for _ in 0..if self.guards.is_empty() { 0 } else { MAX_DEADLINES_IN_STEP } {
            // A gate may ask to be woken early, even at a time that has passed.
            let due = self.next_deadline().map(|due| due.max(self.earlier));
            let Some(due) = due.filter(|&due| due < time) else { break };
            self.on_each(due, outlet, |turn, sink| turn.live.gate.advance(due, sink))?;
        }
        let mut clock = Batch::new();
        clock.push_clock(time);
        self.ledger.follow(&clock);
        self.on_each(time, outlet, |turn, sink| turn.live.gate.feed(&clock, sink))
    }

    pub(super) fn next_deadline(&self) -> Option<i64> {
        let gates = self.guards.iter().map(|guard| &guard.live).chain([&self.live]);
        gates.filter_map(|live| live.gate.next_deadline()).min()
    }

    /// Judges the record in the intake, which was read from `bytes`. Unless it `is_sound`, no
    /// proposal of the controller's goes out. Guards take it as unknown unless it `is_trusted`.
    pub(super) fn feed(
        &mut self,
        time: i64,
        (event, bytes): (Option<EventId>, &[u8]),
        (is_sound, is_trusted): (bool, bool),
        outlet: &mut impl Outlet,
    ) -> Result<(), Error> {
        let feed = |turn: Turn<'_>, sink: Sink<'_>| turn.live.gate.feed(turn.batch, sink);
        if self.guards.is_empty() {
            self.ledger.follow(&self.intake.batch);
            return self.alone(is_sound, outlet, feed);
        }
        self.pass_time(time, outlet)?;
        self.ledger.follow(&self.intake.batch);
        let program = self.rules.program.clone();
        let event = event.map(|id| &program.schema[id]);
        let mut is_sound = is_sound;
        for guard in &mut self.guards {
            is_sound &=
                guard.intake.read_as(event.map(|it| it.name.as_str()), bytes, is_trusted, time);
        }
        let step = event.map(|_| self.live.gate.events());
        self.together(time, step, outlet, |panel| match event.filter(|it| it.is_action) {
            Some(action) => panel.propose(&action.name, is_sound),
            None => each_member(panel, feed),
        })?;
        event.inspect(|event| self.guards.iter_mut().for_each(|guard| guard.hear(&event.name)));
        Ok(())
    }

    /// With no guard, a verdict goes out as soon as it is given.
    #[inline]
    fn alone(
        &mut self,
        is_sound: bool,
        outlet: &mut impl Outlet,
        work: impl FnOnce(Turn<'_>, Sink<'_>) -> Result<(), FeedError>,
    ) -> Result<(), Error> {
        let Judge { rules, live, ledger, intake, lines, health, offset, .. } = self;
        let mut sink = |verdict: &Verdict<'_>| {
            let release = match verdict.what {
                What::Action(it) => {
                    // Only an action whose every field may be NaN can pass with none known.
                    if !is_sound && !it.is_emitted() && it.outcome() != Outcome::Blocked {
                        return;
                    }
                    let origin = Origin::of(it.outcome(), !it.is_emitted());
                    it.released().map(|record| (it.action, record, origin))
                }
                What::Revoke(it) => {
                    it.released().map(|record| (it.action, record, Origin::of(it.outcome(), false)))
                }
                What::Emit { event, record, is_certain: true, .. } => {
                    Some((event, record, Origin::Rules))
                }
                _ => None,
            };
            if let Some((event, record, origin)) = release {
                outlet.release(event, record, origin);
                ledger.note_release(event, origin);
            }
            ledger.count(verdict);
            ledger.write(&Verdict { time: verdict.time - *offset, ..*verdict }, intake, lines);
            ledger.tell(Words::of(&rules.program, verdict), health);
        };
        work(Turn { live, batch: &intake.batch, is_newest: true }, &mut sink).map_err(refused)
    }

    fn together(
        &mut self,
        time: i64,
        step: Option<u64>,
        outlet: &mut impl Outlet,
        work: impl FnOnce(&mut Panel<'_>) -> Result<(), FeedError>,
    ) -> Result<(), Error> {
        let Judge { rules, live, ledger, intake, guards, offset, .. } = self;
        let program = &rules.program;
        let newest = Member { seat: Seat::Newest, program, live, intake, ledger, said: Vec::new() };
        let members = [newest].into_iter().chain(guards.iter_mut().map(Guard::member)).collect();
        let mut panel = Panel { members, time, offset: *offset, step };
        work(&mut panel).map_err(refused)?;
        panel
            .conclude()
            .map_err(refused)?
            .into_iter()
            .try_for_each(|said| self.carry_out(said, outlet))
    }

    fn carry_out(&mut self, said: Said, outlet: &mut impl Outlet) -> Result<(), Error> {
        let release = match said.what {
            Statement::Release(it) => it.record.map(|record| (it.action, record, it.origin)),
            Statement::Emit(event, record) => Some((event, record, Origin::Rules)),
            Statement::Halt | Statement::Other => None,
        };
        let (schema, mut batch) = (&self.rules.program.schema, Batch::new());
        if let Some((name, fields, origin)) = release
            && let Some(id) = schema.find(&name).filter(|&id| schema[id].goes_out())
        {
            batch.push_values(schema, id, 0, &fields).map_err(Error::Refused)?;
            for (_, record) in batch.records(schema).filter_map(|record| record.1) {
                outlet.release(id, record, origin);
            }
            self.ledger.note_release(id, origin);
        }
        self.lines.extend(said.line);
        self.ledger.tell(said.words, &mut self.health);
        Ok(())
    }
}

fn each_member(
    panel: &mut Panel<'_>,
    work: impl Fn(Turn<'_>, Sink<'_>) -> Result<(), FeedError>,
) -> Result<(), FeedError> {
    (0..panel.members.len()).try_for_each(|index| {
        panel
            .run(index, |live, batch, sink| work(Turn { live, batch, is_newest: index == 0 }, sink))
    })
}

impl Guard {
    fn member(&mut self) -> Member<'_> {
        let seat = if self.has_old_rules() { Seat::OldRules } else { Seat::AfterJump };
        let Guard { rules, live, intake, ledger, .. } = self;
        Member { seat, program: &rules.program, live, intake, ledger, said: Vec::new() }
    }
}
