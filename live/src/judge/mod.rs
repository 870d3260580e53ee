//! The part of a live gate that depends on nothing but its messages, its orders and their times.

mod dispatch;
mod guard;
mod handover;
mod ledger;
mod order;
mod panel;
mod said;
mod words;

use wai::schema::MAX_TIME;
use wai::{EventId, FeedError, Policy, RecordRef, Verdict, What};
use wai_gate::{Fallback, Halt, LiveGate};

use self::dispatch::{Sink, Turn};
use self::guard::Guard;
use self::ledger::Ledger;
pub(crate) use self::order::{Order, Succession};
use crate::health::{Health, Level, Notice};
use crate::intake::{Encoding, Intake, Reading};
use crate::rules::Rules;
#[cfg(feature = "ros2")]
use crate::state::{Held, Saved};
use crate::{Ending, Error};

/// How something that is released came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It is the message that is being judged.
    Passed,
    Rules,
    Fallback,
}

/// Where releases go, at once and before anything is written about them.
pub(crate) trait Outlet {
    fn release(&mut self, _event: EventId, _record: RecordRef<'_>, _origin: Origin) {}

    /// From here on, events are those of these rules.
    fn rewire(&mut self, _rules: &Rules) {}
}

/// For when the verdict lines are all that goes out.
impl Outlet for () {}

/// What does not change with the rules.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mode {
    pub encoding: Encoding,
    pub policy: Policy,
    pub is_dry_run: bool,
    /// Replays a log of the first format, whose gate started again when the clock jumped, and
    /// carried no `var` into slices that a reload had changed.
    pub is_first_format: bool,
}

pub(crate) struct Judge {
    /// The newest. All earlier rules that go on read only topics that these read.
    pub rules: Rules,
    pub intake: Intake,
    pub health: Health,
    /// The verdicts as JSON, for the caller to take.
    pub lines: Vec<u8>,
    /// `None` until the first message or order.
    pub now: Option<i64>,
    /// How far the gates' steady clock is ahead of `now`. Only a jump changes it.
    offset: i64,
    /// The steady time of the message or order before the present one.
    earlier: i64,
    mode: Mode,
    live: LiveGate,
    ledger: Ledger,
    /// The oldest first.
    guards: Vec<Guard>,
    /// For each event, whether a message has brought it.
    has_come: Vec<bool>,
    has_findings: bool,
}

impl Judge {
    pub fn new(rules: Rules, mode: Mode) -> Result<Judge, Error> {
        Ok(Judge {
            intake: Intake::new(&rules.program, mode.encoding),
            live: rules.monitor.start()?,
            ledger: Ledger::new(&rules.program, mode),
            has_come: vec![false; rules.program.schema.events.len()],
            rules,
            health: Health::default(),
            lines: Vec::new(),
            now: None,
            offset: 0,
            earlier: i64::MIN,
            mode,
            guards: Vec::new(),
            has_findings: false,
        })
    }

    /// The first time at which a tick has something to do.
    pub fn wake_time(&self) -> Option<i64> {
        self.next_deadline().map(|deadline| deadline + 1 - self.offset)
    }

    /// Judges what the intake has just read from `bytes`. If that is flawed or not trusted, its
    /// fields are unknown.
    pub fn take(
        &mut self,
        time: i64,
        (reading, bytes): (&Reading, &[u8]),
        is_trusted: bool,
        outlet: &mut impl Outlet,
    ) -> Result<(), Error> {
        let time = self.reach(time, outlet)?;
        self.guards.retain(|guard| !guard.is_done(time));
        reading.event.inspect(|event| self.has_come[event.0 as usize] = true);
        if is_trusted && reading.flaw.is_none() {
            self.intake.batch.restamp_first(time);
            return self.feed(time, (reading.event, bytes), (true, true), outlet);
        }
        let event = reading.event.map(|id| &self.rules.program.schema[id]);
        if let Some(flaw) = &reading.flaw {
            let name = event.map_or("", |event| &event.name);
            let message = match event {
                Some(_) => format!("a malformed `{name}` is taken as unknown: {flaw}"),
                None => format!("a malformed line names no declared event: {flaw}"),
            };
            self.health.mention(Notice::new(Level::Error, "malformed", name, message));
        }
        // An action that has no field to be unknown would pass.
        let is_bare = event.is_some_and(|event| event.is_action && event.leaves().is_empty());
        let event = reading.event.filter(|_| !is_bare);
        self.intake.blank(event, time);
        self.feed(time, (event, bytes), (false, is_trusted), outlet)?;
        reading.event.map_or(Ok(()), |event| self.withdraw(time, event, outlet))
    }

    /// A reload before the first message does not start the clock.
    pub fn obey(&mut self, time: i64, order: Order, outlet: &mut impl Outlet) -> Result<(), Error> {
        let order = match order {
            Order::Reload(rules, how) if self.now.is_none() => {
                return self.reload(None, (*rules, how), outlet);
            }
            Order::Jump { overshoot } => {
                self.jump(time, overshoot, outlet).map(|()| Order::Tick)?
            }
            order => order,
        };
        let time = self.reach(time, outlet)?;
        self.pass_time(time, outlet)?;
        match order {
            Order::Tick | Order::Jump { .. } => Ok(()),
            Order::Reset => {
                self.note_reset();
                self.on_each(time, outlet, |turn, sink| turn.live.reset(time, sink))
            }
            Order::Reload(rules, how) => self.reload(Some(time), (*rules, how), outlet),
            Order::Restore(saved) => self.restore(time, &saved, outlet),
            Order::Stop => {
                let finished = self.on_each(time, outlet, |turn, sink| match turn.is_newest {
                    true => turn.live.gate.finish(sink),
                    false => turn.live.gate.advance(time, sink),
                });
                self.fall_back(Some("shutdown"), |_| true, outlet).and(finished)
            }
        }
    }

    pub fn note_reset(&mut self) {
        self.health.clear(|notice| notice.subject == words::HALT);
        self.say("reset", "the operator has reset the gate".into());
    }

    /// The gates whose halt and `var`s must last, the newest first, and the time to ask them at.
    pub fn lasting_gates(&mut self) -> Option<(i64, impl Iterator<Item = &mut LiveGate>)> {
        let old = self.guards.iter_mut().filter(|it| it.has_old_rules()).map(|it| &mut it.live);
        Some((self.now? + self.offset, [&mut self.live].into_iter().chain(old)))
    }

    /// Whether a jump has set the rules' `now` apart from the clock, as a restart would not.
    pub fn is_clock_off(&self) -> bool {
        self.offset != 0
    }

    /// What the newest rules' `var`s hold other than their first values.
    #[cfg(feature = "ros2")]
    pub fn held_vars(&mut self) -> Result<Held, Error> {
        let Some(now) = self.now else { return Ok(Held::new()) };
        let rows = self.live.all_vars(now + self.offset).map_err(refused)?;
        Ok(Saved::of(&self.rules.program, &rows).held(&self.rules.program))
    }

    /// The least `stale` that any rules in force give the event.
    pub fn shortest_stale(&self, event: EventId) -> Option<i64> {
        let (program, old) = (&self.rules.program, self.guards.iter().map(|it| &it.rules.program));
        let name = &program.schema[event].name;
        let earlier = old.filter_map(|old| old.behaviour(old.schema.find(name)?).stale);
        earlier.chain(program.behaviour(event).stale).min()
    }

    /// Whether a halt is latched.
    pub fn is_halted(&mut self) -> Result<bool, Error> {
        let Some((time, mut gates)) = self.lasting_gates() else { return Ok(false) };
        gates.try_fold(false, |any, live| {
            Ok(any || live.shared_vars(time).map_err(refused)?.0 != Halt::default())
        })
    }

    /// Sends the fallbacks of the chosen actions, as the oldest rules in force have them. With a
    /// `cause`, it reports a revocation of each that stood.
    pub fn fall_back(
        &mut self,
        cause: Option<&str>,
        is_chosen: impl Fn(EventId) -> bool,
        outlet: &mut impl Outlet,
    ) -> Result<(), Error> {
        let (Some(time), mut stuck) = (self.now, Vec::new()) else { return Ok(()) };
        let oldest = self.guards.iter_mut().find(|guard| guard.has_old_rules());
        let live = oldest.map_or(&mut self.live, |guard| &mut guard.live);
        let (program, schema) = (live.gate.program().clone(), &self.rules.program.schema);
        // Rules that run together lay their actions out alike.
        let told = live.fallbacks(time + self.offset, |Fallback { action, record, stands }| {
            let action = schema.find(&program.schema[action].name);
            let Some(action) = action.filter(|&action| is_chosen(action)) else { return };
            let Some(record) = record else {
                return stuck.extend((stands || self.ledger.stands(action)).then_some(action));
            };
            outlet.release(action, record, Origin::Fallback);
            if let Some(cause) = cause
                && (self.ledger.forget(action) || stands)
            {
                self.ledger.note_fallback(time, action, record, cause, &mut self.lines);
            }
        });
        stuck.dedup();
        for action in stuck.into_iter().filter(|_| cause.is_some()) {
            let name = &self.rules.program.schema[action].name;
            let message = format!("`{name}` stays in force, since its fallback is unknown");
            self.health.mention(Notice::new(Level::Error, "no-fallback", name, message));
        }
        told.map_err(refused)
    }

    /// A proposal that could not be read may have been meant to replace what stands, under any
    /// key. So that must go even if no rule says so.
    fn withdraw(
        &mut self,
        time: i64,
        action: EventId,
        outlet: &mut impl Outlet,
    ) -> Result<(), Error> {
        let mut stands = self.ledger.stands(action);
        self.live
            .fallbacks(time, |it| stands |= it.action == action && it.stands)
            .map_err(refused)?;
        if !stands {
            return Ok(());
        }
        self.fall_back(Some("unknown"), |other| other == action, outlet)?;
        let name = self.rules.program.schema[action].name.clone();
        self.on_each(time, outlet, |turn, sink| turn.revoke_quietly(time, |it| it == name, sink))
    }

    /// Writes the summary of the newest rules.
    pub fn sum_up(&mut self, is_complete: bool) -> Ending {
        let events = self.live.gate.events();
        self.health.tell_repeats(i64::MAX);
        self.has_findings |=
            self.ledger.sum_up(events, is_complete, &mut self.lines, &mut self.health);
        match self.has_findings || self.health.has_had_errors {
            true => Ending::Findings,
            false => Ending::Clean,
        }
    }

    /// Moves `now` to `time`, and gives that on the steady clock. A leap over more ticks than the
    /// gates could make up for is a jump.
    #[inline]
    fn reach(&mut self, time: i64, outlet: &mut impl Outlet) -> Result<i64, Error> {
        self.health.reach(time);
        let all = self.guards.iter().map(|guard| &guard.rules).chain([&self.rules]);
        let longest = all.filter_map(|rules| rules.monitor.longest_gap).min().unwrap_or(i64::MAX);
        let is_too_far =
            |now| time.saturating_sub(now) > longest || time.saturating_add(self.offset) > MAX_TIME;
        if self.now.is_some_and(is_too_far) {
            self.jump(time, 0, outlet)?;
        }
        self.earlier = self.now.replace(time).map_or(i64::MIN, |now| now + self.offset);
        Ok(time.saturating_add(self.offset))
    }

    fn say(&mut self, code: &'static str, message: String) {
        self.health.tell(Notice::new(Level::Info, code, "", message));
    }
}

impl Turn<'_> {
    /// The host has sent the fallbacks of these actions. The gate must know, or it would go on to
    /// tighten what has been stopped.
    fn revoke_quietly(
        self,
        time: i64,
        is_chosen: impl Fn(&str) -> bool,
        sink: Sink<'_>,
    ) -> Result<(), FeedError> {
        let program = self.live.gate.program().clone();
        let is_chosen = |id: EventId| is_chosen(&program.schema[id].name);
        let mut follow = |verdict: &Verdict<'_>| match verdict.what {
            What::Revoke(revoke) if is_chosen(revoke.action) => {}
            _ => sink(verdict),
        };
        let mut actions =
            program.schema.ids().filter(|&id| program.schema[id].is_action && is_chosen(id));
        actions.try_for_each(|action| self.live.revoke(time, action, &mut follow))
    }
}

fn refused(error: FeedError) -> Error {
    Error::Refused(error.to_string())
}
