//! The process that starts the node, plays the stimuli to it and keeps its clock.

mod lull;
mod stamps;
mod subject;
mod wiring;

use std::fs::File;
use std::io::{self, BufRead, Write};
use std::thread::{park_timeout, sleep};
use std::time::{Duration, Instant};

use rustix::process::{Signal, getpgrp, getpid, kill_current_process_group};
use serde_json::Value as Json;
use wai::schema::NANOS_PER_SECOND;
use wai::trace::Options;
use wai::{EventId, SourceFile};

use self::stamps::{set_every_stamp, set_stamp, stamp};
use self::subject::Subject;
use self::wiring::Wiring;
use crate::apart::REPLIES;
use crate::letters::{Reply, Setup, Trouble};

/// A node has so many timeouts to join.
const START_UP: u32 = 10;
/// Discovery is taken to be over once the graph has not changed for this long.
const DISCOVERY: Duration = Duration::from_millis(600);
/// How long a node is watched for commands that nothing asked for.
const VIGIL: Duration = Duration::from_millis(1200);
/// How often a wait for a message looks whether the node has ended.
const GLANCE: Duration = Duration::from_millis(20);
/// A node cannot be reset. The clock leaps this far instead, so that what it holds goes stale.
const INTERMISSION: i64 = 10 * NANOS_PER_SECOND;

type Actions = Vec<(EventId, Json)>;

/// Answers the tester's lines until they end, and then ends the node.
pub fn serve() -> io::Result<()> {
    let mut replies = File::options().write(true).open(REPLIES)?;
    let mut send = |reply: Reply| writeln!(replies, "{}", serde_json::to_string(&reply)?);
    let mut lines = io::stdin().lock().lines();
    let setup: Setup = serde_json::from_str(&lines.next().unwrap_or(Ok(String::new()))?)?;
    let habits = setup.habits;
    let served = match Stage::open(setup) {
        Ok(mut stage) => {
            let joined = stage.await_node().map(|()| String::new());
            send(stage.reply(joined)).and_then(|()| {
                lines.try_for_each(|line| {
                    let outcome = stage.answer(&line?);
                    send(stage.reply(outcome))
                })
            })
        }
        Err(trouble) => send(Reply { outcome: Err(trouble), habits, warnings: Vec::new() }),
    };
    // The tester may have died, and then nobody else would end what the node has started.
    if getpgrp() == getpid() {
        kill_current_process_group(Signal::KILL)?;
    }
    served
}

struct Stage {
    setup: Setup,
    subject: Subject,
    wiring: Wiring,
    /// The time on `/clock`, and how far that is ahead of the stimulus's own.
    clock: i64,
    offset: i64,
    has_played: bool,
    /// The first step that the node answered, and the actions that it did so with.
    answered: Option<(Json, Vec<EventId>)>,
    was_silent: bool,
    warnings: Vec<String>,
}

impl Stage {
    fn open(setup: Setup) -> Result<Stage, Trouble> {
        let files = setup.files.iter().cloned().map(|(path, text)| SourceFile { path, text });
        let rules = wai::compile_files(&Vec::from_iter(files), &setup.overrides)
            .map_err(|error| Trouble::Unusable(error.to_string()))?;
        let (remaps, namespace) = (setup.remaps.clone(), setup.namespace.clone());
        let topics = Options { remaps, namespace, ..Options::default() };
        let wiring = Wiring::new(wai_harness::whole(&rules.program.schema), topics)?;
        if setup.shares_network {
            sleep(2 * DISCOVERY);
            wiring.is_alone()?.then_some(()).ok_or(Trouble::Occupied)?;
        }
        Ok(Stage {
            subject: Subject::start(&setup.command)?,
            setup,
            wiring,
            clock: 0,
            offset: 0,
            has_played: false,
            answered: None,
            was_silent: false,
            warnings: Vec::new(),
        })
    }

    fn await_node(&mut self) -> Result<(), Trouble> {
        let (began, mut changed_at) = (Instant::now(), Instant::now());
        let (timeout, habits) = (self.setup.timeout, &mut self.setup.habits);
        loop {
            sleep(GLANCE);
            self.subject.require_alive()?;
            if self.wiring.update()? {
                changed_at = Instant::now();
            }
            let is_late = began.elapsed() > START_UP * timeout;
            if !self.wiring.is_connected() && is_late {
                let cause = self.wiring.mismatch()?;
                return Err(Trouble::Unusable(format!("after {:?}, {cause}", START_UP * timeout)));
            } else if self.wiring.is_connected() && (is_late || changed_at.elapsed() > DISCOVERY) {
                self.subject.threads.forget();
                habits.is_restless =
                    habits.is_restless || !self.subject.rests(habits.patience, 3 * timeout)?;
                if is_late || !self.wiring.update()? {
                    break;
                }
                changed_at = Instant::now();
            }
        }
        self.warnings = self.wiring.gaps()?;
        if habits.is_restless {
            let warning = "the node never sleeps, so it is given --patience for each message";
            self.warnings.push(warning.into());
        }
        Ok(())
    }

    fn reply(&mut self, outcome: Result<String, Trouble>) -> Reply {
        Reply { outcome, habits: self.setup.habits, warnings: std::mem::take(&mut self.warnings) }
    }

    fn answer(&mut self, line: &str) -> Result<String, Trouble> {
        let step: Json =
            serde_json::from_str(line).map_err(|error| Trouble::Unusable(error.to_string()))?;
        self.wiring.update()?;
        if !self.wiring.take()?.is_empty() && self.setup.habits.has_wall_timer == Some(false) {
            let warning = "a command came after its step had ended, and was not judged; others may \
                have been judged a step late, so raise --patience";
            self.warnings.push(warning.into());
        }
        if step["reset"] == true {
            self.require_voice()?;
            self.offset = self.clock + INTERMISSION - time_of(&step);
        }
        let mut actions = self.play(&step)?;
        if self.answered.is_none() && !actions.is_empty() {
            if self.setup.habits.has_wall_timer.is_none() && self.shows_wall_timer()? {
                actions = self.wait(self.setup.timeout, &[])?;
            }
            self.answered = Some((step, actions.iter().map(|it| it.0).collect()));
        }
        self.was_silent = actions.is_empty();
        let mut answer = serde_json::Map::new();
        for (id, mut record) in actions {
            if let Some(time) = stamp(&record).filter(|&time| time != 0) {
                set_stamp(&mut record, time - self.offset);
            }
            let name = self.wiring.schema[id].name.clone();
            match answer.entry(name).or_insert(Json::Null) {
                first @ Json::Null => *first = record,
                Json::Array(all) => all.push(record),
                second => *second = vec![second.take(), record].into(),
            }
        }
        Ok(Json::Object(answer).to_string())
    }

    /// Publishes one step, lets a period pass so that timers fire, and gives what came of both.
    fn play(&mut self, step: &Json) -> Result<Actions, Trouble> {
        let now = time_of(step) + self.offset;
        self.tick(now)?;
        // What a timer has made of the messages before is no answer to these.
        self.wiring.take()?;
        let events = step["events"].as_object().into_iter().flatten().map(|(name, fields)| {
            let own = stamp(fields).filter(|_| self.setup.has_stamps);
            let (time, mut fields) = (own.map_or(now, |own| own + self.offset), fields.clone());
            set_every_stamp(&mut fields, time);
            (name.clone(), fields, time)
        });
        self.wiring.publish(events.collect())?;
        self.rest()?;
        if self.setup.habits.has_wall_timer == Some(true) {
            self.wiring.take()?;
        }
        self.tick(now + self.setup.period)?;

        let (began, patience) = (Instant::now(), self.setup.habits.patience);
        let is_first = !std::mem::replace(&mut self.has_played, true);
        let usual = self.answered.as_ref().map_or(Vec::new(), |it| it.1.clone());
        let actions =
            self.wait(if is_first { self.setup.timeout.max(patience) } else { patience }, &usual)?;
        if is_first && !actions.is_empty() {
            self.setup.habits.patience = patience.max(2 * began.elapsed());
        }
        Ok(actions)
    }

    fn tick(&mut self, time: i64) -> Result<(), Trouble> {
        if time > self.clock {
            self.clock = time;
            self.wiring.tick(time)?;
            self.rest()?;
        }
        Ok(())
    }

    fn rest(&mut self) -> Result<(), Trouble> {
        let Setup { habits, timeout, .. } = self.setup;
        let limit = if habits.is_restless { habits.patience } else { timeout };
        match self.subject.rests(habits.patience, limit)? || habits.is_restless {
            true => Ok(()),
            false => Err(Trouble::Hang(format!("it was still busy after {timeout:?}"))),
        }
    }

    /// Waits up to `limit` for some action, and for each of those that are `expected`.
    fn wait(&mut self, limit: Duration, expected: &[EventId]) -> Result<Actions, Trouble> {
        let (began, mut actions) = (Instant::now(), self.wiring.take()?);
        let is_whole = |actions: &Actions| {
            !actions.is_empty() && expected.iter().all(|id| actions.iter().any(|it| it.0 == *id))
        };
        if is_whole(&actions) {
            return Ok(actions);
        }
        while !is_whole(&actions) && began.elapsed() < limit {
            park_timeout(GLANCE.min(limit));
            self.subject.require_alive()?;
            actions.extend(self.wiring.take()?);
        }
        self.rest()?;
        actions.extend(self.wiring.take()?);
        Ok(actions)
    }

    /// Whether commands keep coming while the clock stands still. If so, a step waits for one.
    fn shows_wall_timer(&mut self) -> Result<bool, Trouble> {
        let has_timer = !self.wait(VIGIL, &[])?.is_empty();
        self.setup.habits.has_wall_timer = Some(has_timer);
        if has_timer {
            let began = Instant::now();
            self.wait(2 * VIGIL, &[])?;
            self.setup.habits.patience = self.setup.habits.patience.max(3 * began.elapsed());
            let warning = "the node publishes by the wall clock, so each step waits for it; if it \
                takes `use_sim_time`, set that";
            self.warnings.push(warning.into());
        }
        Ok(has_timer)
    }

    /// A node that has hung in its sleep looks like one that has nothing to say, which is
    /// efficient. So after a silence it must still answer the step that it answered first.
    fn require_voice(&mut self) -> Result<(), Trouble> {
        let Some((step, _)) = self.answered.clone().filter(|_| self.was_silent) else {
            return Ok(());
        };
        let began = Instant::now();
        while began.elapsed() < self.setup.timeout {
            self.offset = self.clock - time_of(&step);
            if !self.play(&step)?.is_empty() {
                return Ok(());
            }
        }
        Err(Trouble::Mute)
    }
}

fn time_of(step: &Json) -> i64 {
    (step["time"].as_f64().unwrap_or(0.0) * NANOS_PER_SECOND as f64).round() as i64
}
