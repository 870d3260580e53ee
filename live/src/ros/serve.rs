//! The node's loop: start-up, messages, deadlines and chores, all on one thread.

mod wiring;

use std::sync::mpsc::{Receiver, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use wai::schema::NANOS_PER_SECOND;
use wai_ros::cdr::Reader;
use wai_ros::{Node, Sample};

use super::diagnostics::Diagnostics;
use super::effects::Effects;
use super::inputs::{Inputs, Readiness};
use super::latency;
use super::log::Described;
use super::needs::{Phase, Role};
use super::outputs::Outputs;
use super::services::{Reply, Services};
use crate::Error;
use crate::health::{Level, Notice};
use crate::judge::Order;
use crate::session::{HEARTBEAT, Message, Session, nanoseconds, wall_time};

/// A reset that was held up for longer than this and the longest delay is not obeyed.
const RESET_PATIENCE: Duration = Duration::from_secs(1);

enum Clock {
    /// The wall time at an instant, carried forward so that it never jumps.
    Steady(i64, Instant),
    /// What `/clock` last said.
    Simulated(Option<i64>),
}

impl Clock {
    fn now(&self) -> Option<i64> {
        match *self {
            Clock::Steady(time, instant) => Some(time + nanoseconds(instant.elapsed())),
            Clock::Simulated(time) => time,
        }
    }
}

pub(super) struct RosGate<'n> {
    pub session: Session,
    node: &'n Node,
    inputs: Inputs,
    outputs: Outputs<'n>,
    described: Described,
    diagnostics: Diagnostics,
    /// A request that waits for the messages that came before it.
    reset: Option<(i64, Reply)>,
    /// The outcome of setting `const`s, and who waits for it.
    setter: Option<(Receiver<Result<(), String>>, Reply)>,
    services: Services,
    clock: Clock,
    phase: Phase,
    discovery_time: Duration,
    started: Instant,
    /// When the start-up is over, unless more latches are found.
    opens_at: Instant,
    wired_at: Instant,
    /// When the judge began, also as a wall time. What came before has waited for that.
    began: Option<(Instant, i64)>,
    is_closing: bool,
}

impl<'n> RosGate<'n> {
    pub fn new(node: &'n Node, session: Session, discovery_time: Duration) -> Result<Self, Error> {
        let (settings, started) = (&session.settings, Instant::now());
        Ok(RosGate {
            inputs: Inputs::default(),
            outputs: Outputs::new(node, &session.judge.rules, settings),
            described: Described::default(),
            diagnostics: Diagnostics::new(node, settings)?,
            reset: None,
            setter: None,
            services: Services::new(node, settings.has_simulated_time)?,
            clock: match settings.has_simulated_time {
                true => Clock::Simulated(None),
                false => Clock::Steady(wall_time(), started),
            },
            session,
            node,
            phase: Phase::Looking,
            discovery_time,
            started,
            opens_at: started + discovery_time,
            wired_at: started,
            began: None,
            is_closing: false,
        })
    }

    /// The judge's time, which there is none of until the start-up is over.
    fn now(&self) -> Option<i64> {
        self.clock.now().filter(|_| self.phase == Phase::Open)
    }

    /// Returns when the operator says to stop.
    pub fn serve(&mut self) -> Result<(), Error> {
        if let Err(error) = latency::lock_memory() {
            let message = format!("the gate's memory is not locked, so it may page: {error}");
            self.session.judge.health.tell(Notice::new(Level::Info, "unlocked", "", message));
        }
        let mut chores_at = Instant::now();
        loop {
            self.log_releases(self.session.judge.now);
            let instant = Instant::now();
            if instant >= chores_at {
                chores_at = instant + HEARTBEAT;
                if self.do_chores()? {
                    return self.hear_last_stops();
                }
            }
            self.reset = self.reset.take().or_else(|| self.services.resets.try_recv().ok());
            let until = self.reset.as_ref().map_or(i64::MAX, |(received, _)| *received);
            let is_halted = self.guards_halt()?;
            if self.handle_next(is_halted, until)? {
                continue;
            }
            if let Some((_, reply)) = self.reset.take() {
                drop(reply.send(self.answer_reset(until)?));
                continue;
            }
            let mut sleep = chores_at.saturating_duration_since(instant);
            if let (Clock::Steady(..), Some(now), Some(due)) =
                (&self.clock, self.now(), self.session.judge.wake_time())
            {
                if due <= now {
                    self.session.obey(due, Order::Tick, &mut self.outputs)?;
                    continue;
                }
                sleep = sleep.min(Duration::from_nanos(due.abs_diff(now)));
            }
            thread::park_timeout(sleep);
        }
    }

    /// A stop that has come must reach the saved state, even if the start-up is not over.
    fn hear_last_stops(&mut self) -> Result<(), Error> {
        self.is_closing = true;
        (self.phase, self.outputs.withholds_commands) = (Phase::Open, true);
        if self.began.is_none() {
            return self.tick();
        }
        self.hear_until(wall_time())
    }

    fn hear_until(&mut self, time: i64) -> Result<(), Error> {
        self.inputs.poll();
        while self.guards_halt().and_then(|is_halted| self.handle_next(is_halted, time))? {}
        Ok(())
    }

    /// Sends the fallbacks.
    pub fn stop(&mut self) -> Result<(), Error> {
        self.described.update(&mut self.session, &self.inputs, &self.outputs);
        let stopped = self.session.stop(self.clock.now().unwrap_or(0), &mut self.outputs);
        self.outputs.settle();
        self.log_releases(self.session.judge.now);
        stopped
    }

    fn log_releases(&mut self, time: Option<i64>) {
        let Session { recorder, judge, .. } = &mut self.session;
        for (topic, bytes) in self.outputs.post.sent.iter_mut().flat_map(|sent| sent.drain(..)) {
            if let Some((recorder, time)) = recorder.as_mut().zip(time) {
                recorder.release(&judge.rules, time, &topic, &bytes);
            }
        }
    }

    /// Whether latches that could end a halt must wait. To ask the judge costs a little.
    fn guards_halt(&mut self) -> Result<bool, Error> {
        Ok(self.inputs.may_resume_from_latch() && self.session.judge.is_halted()?)
    }

    /// Says whether the halt is over.
    fn reset(&mut self, received: i64) -> Result<bool, Error> {
        // The latches that waited for the halt to end may hold a stop that is still pressed.
        while self.handle_next(false, received)? {}
        self.session.reset(self.now(), &mut self.outputs)
    }

    fn answer_reset(&mut self, received: i64) -> Result<Result<(), String>, Error> {
        if self.began.is_none() {
            return Ok(Err("the gate is still starting, and may not have heard every stop".into()));
        }
        let is_over = self.reset(received)?;
        Ok(is_over.then_some(()).ok_or("still halted, since a halt's condition holds".into()))
    }

    /// Says whether a message had come by `until`.
    fn handle_next(&mut self, is_halted: bool, until: i64) -> Result<bool, Error> {
        let readiness =
            Readiness { has_time: self.began.is_some(), is_halted, is_closing: self.is_closing };
        let Some((index, sample)) = self.inputs.take(readiness, until) else { return Ok(false) };
        let input = &self.inputs.all[index];
        let (need, is_trusted) = (&input.need, !input.misfits.contains(&sample.publisher));
        let patience = RESET_PATIENCE.max(self.session.settings.max_delay);
        let is_reset = matches!(need.role, Role::Reset) || need.effects.is_reset();
        match &need.role {
            _ if is_reset && (!is_trusted || sample.delay() > patience) => {
                let message = format!("a reset on `{}` is old or of another type", need.topic);
                let notice = Notice::new(Level::Error, "late", &need.topic, message);
                self.session.judge.health.mention(notice);
            }
            Role::Clock => self.set_clock(&sample.bytes)?,
            Role::Reset => _ = self.reset(sample.received)?,
            Role::Events(_) if sample.is_from_latch && need.effects.has(Effects::IS_REMEMBERED) => {
                self.judge_latch(index, &sample, is_trusted)?
            }
            Role::Events(_) => self.judge(index, &sample, is_trusted)?,
        }
        Ok(true)
    }

    /// It must be heard, since it may be a stop. But it is old, so if it takes away what a `var`
    /// held, an unknown message follows it, and leaves that `var` in doubt until a new one comes.
    fn judge_latch(
        &mut self,
        index: usize,
        sample: &Sample,
        is_trusted: bool,
    ) -> Result<(), Error> {
        let before = self.session.judge.held_vars()?;
        self.judge(index, sample, is_trusted)?;
        let (after, need) = (self.session.judge.held_vars()?, &self.inputs.all[index].need);
        let may_be_stop = |value: &serde_json::Value| {
            value.is_boolean() || value.is_null() || need.effects.has(Effects::LOOSENS)
        };
        // A bool that turns from unknown to other than its first value has not been released.
        let is_kept = |entry, value: &serde_json::Value| {
            after.get(entry).is_some_and(|now| now == value || value.is_null())
        };
        let Some((var, _)) = before.iter().find(|it| may_be_stop(it.1) && !is_kept(it.0, it.1))
        else {
            return Ok(());
        };
        let message = format!(
            "an old message latched on `{}` would clear `{}`, which is unknown until a new one comes",
            need.topic, var.0
        );
        self.session.judge.health.tell(Notice::new(
            Level::Info,
            "latch-ignored",
            &need.topic,
            message,
        ));
        self.judge(index, sample, false)
    }

    fn judge(&mut self, index: usize, sample: &Sample, is_trusted: bool) -> Result<(), Error> {
        let (need, now) = (&self.inputs.all[index].need, self.now().unwrap_or(0));
        let (Role::Events(events), session) = (&need.role, &mut self.session) else {
            return Ok(());
        };
        let (mut delay, max_delay) = (sample.delay(), session.settings.max_delay);
        // The wall clock may step back, so this is believed only for a while.
        let is_backlog = (self.began)
            .is_some_and(|(at, time)| sample.received < time && at.elapsed() < self.discovery_time);
        if sample.is_from_latch || is_backlog && !need.is_order {
            // It has waited for the gate, which is no fault of its own. A stream has more to come.
            if !(sample.is_from_latch || need.is_momentous) && delay > max_delay {
                return Ok(());
            }
            delay = Duration::ZERO;
        } else if sample.missed > 0 {
            let message = format!("{} messages on `{}` were lost", sample.missed, need.topic);
            session.judge.health.mention(Notice::new(Level::Warning, "lost", &need.topic, message));
        }
        let withheld = self.outputs.withholds_commands;
        self.outputs.withholds_commands |=
            sample.is_from_latch && need.effects.has(Effects::PROMPTS_COMMAND);
        for &event in events {
            let reading = session.judge.intake.read_cdr(event, &sample.bytes);
            let declared = &session.judge.rules.program.schema[event];
            // An observation is as old as its delay, and a proposal is judged when it would go out.
            let is_dated = !declared.is_action && matches!(self.clock, Clock::Steady(..));
            let time = if is_dated { now.saturating_sub(nanoseconds(delay)) } else { now };
            // A command that rules pass on is as late as a proposal would be.
            let is_late = !declared.is_action && need.is_command() && delay > max_delay;
            if is_late {
                session.judge.health.mention(Notice::late(&declared.name, delay));
            }
            let is_trusted = is_trusted && !is_late;
            let message = Message {
                bytes: &sample.bytes,
                shared: Some(sample.bytes.clone()),
                time,
                delay,
                is_trusted,
            };
            session.take(&reading, &message, &mut self.outputs.judging(&sample.bytes))?;
        }
        self.outputs.withholds_commands = withheld;
        Ok(())
    }

    fn set_clock(&mut self, message: &[u8]) -> Result<(), Error> {
        let mut reader = Reader::new(message);
        let mut word = || reader.number().map(i32::from_le_bytes).map(i64::from);
        let Some((seconds, nanoseconds)) = word().zip(word()) else {
            let notice =
                Notice::new(Level::Error, "malformed", "/clock", "a malformed time".into());
            self.session.judge.health.mention(notice);
            return Ok(());
        };
        let time = seconds * NANOS_PER_SECOND + nanoseconds;
        (self.clock, self.outputs.simulated_time) = (Clock::Simulated(Some(time)), Some(time));
        self.session.follow(time, &mut self.outputs)?;
        self.tick()
    }

    fn tick(&mut self) -> Result<(), Error> {
        let Some(now) = self.now() else { return Ok(()) };
        if self.began.is_some() {
            return self.session.obey(now, Order::Tick, &mut self.outputs);
        }
        // The rules emit nothing until the judge has its saved state and all that has come.
        let (_, began) = *self.began.insert((Instant::now(), wall_time()));
        self.outputs.withholds_commands = true;
        self.outputs.post.sent = self.session.recorder.is_some().then(Vec::new);
        self.session.obey(now, Order::Tick, &mut self.outputs)?;
        self.hear_until(began)?;
        self.outputs.withholds_commands = false;
        Ok(())
    }

    /// Says whether to stop.
    fn do_chores(&mut self) -> Result<bool, Error> {
        if self.session.operator.reset.take() {
            _ = self.reset(wall_time())?;
        }
        if self.session.attend(self.now(), &mut self.outputs)? {
            return Ok(true);
        }
        self.follow_graph()?;
        self.set_constants();
        // Under a flood the queues are never empty, and deadlines must fire all the same.
        let overdue = self.now().map(|now| now - nanoseconds(self.session.settings.max_delay));
        if let Some(due) = self.session.judge.wake_time().filter(|&due| Some(due) <= overdue) {
            self.session.obey(overdue.unwrap_or(due), Order::Tick, &mut self.outputs)?;
        }
        let silent = self.outputs.silent();
        if self.began.is_some() && !silent.is_empty() {
            let is_silent = |action| silent.contains(&action);
            self.session.judge.fall_back(None, is_silent, &mut self.outputs)?;
        }
        self.outputs.repeat();
        self.log_releases(self.now());
        let health = &mut self.session.judge.health;
        let published = self.diagnostics.publish_if_due(health, self.outputs.stamp());
        if let Some(error) = self.outputs.post.error.take().or(published.err()) {
            health.mention(Notice::new(Level::Error, "not-sent", "", error.to_string()));
        }
        if let Some(error) = self.session.output_error.take() {
            let message = format!("lines are missing from standard output: {error}");
            health.hold(Notice::new(Level::Warning, "output-failed", "", message));
        }
        Ok(false)
    }

    fn set_constants(&mut self) {
        match self.setter.as_ref().map(|(outcome, reply)| (outcome.try_recv(), reply)) {
            Some((Err(TryRecvError::Empty), _)) => return,
            Some((Ok(outcome), reply)) => drop(reply.send(outcome)),
            Some((Err(TryRecvError::Disconnected), _)) | None => {}
        }
        let asked = self.services.settings.try_recv().ok();
        self.setter = asked.map(|(changes, reply)| (self.session.operator.set(changes), reply));
    }
}
