//! A judge with all that surrounds it on a live system, whatever the transport.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, SystemTime};

use wai::Loaded;

use crate::audit::Recorder;
use crate::clock::{Jump, Stamps};
use crate::console::Console;
use crate::health::{Level, Notice};
use crate::intake::{Encoding, Reading};
use crate::judge::{Judge, Mode, Order, Outlet};
use crate::operator::{Fitting, Operator};
use crate::reload::News;
use crate::rules::Rules;
use crate::spool::{Shared, Spool};
use crate::state::Keeper;
use crate::{Ending, Error, Settings};

/// The longest that a transport sleeps, so that signals are heard soon.
pub(crate) const HEARTBEAT: Duration = Duration::from_millis(10);
/// How much output may wait for a reader that has stopped.
pub(crate) const CONSOLE_BYTES: usize = 8 << 20;
const REFUSED: &str = "reload-refused";

pub(crate) fn wall_time() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, nanoseconds)
}

pub(crate) fn nanoseconds(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}

/// A message as a transport got it.
pub(crate) struct Message<'a> {
    pub bytes: &'a [u8],
    /// The same bytes, if the audit log may keep them without a copy.
    pub shared: Option<Shared>,
    pub time: i64,
    /// How long it was held up.
    pub delay: Duration,
    /// False if it comes from a publisher of another type, or a deadline has overtaken it.
    pub is_trusted: bool,
}

pub(crate) struct Session {
    pub judge: Judge,
    pub settings: Settings,
    pub operator: Operator,
    console: Console,
    pub recorder: Option<Recorder>,
    /// The first failure to write to standard output that nobody has taken.
    pub output_error: Option<io::Error>,
    stamps: Stamps,
    keeper: Option<Keeper>,
}

/// Turns a panic into an error, so that the fallbacks still go out.
pub(crate) fn unless_it_panics<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    let result = catch_unwind(AssertUnwindSafe(work));
    result.unwrap_or_else(|_| Err(Error::Refused("the gate has panicked".into())))
}

impl Session {
    pub fn new(
        loaded: Loaded,
        settings: Settings,
        encoding: Encoding,
        fits: Fitting,
        out: impl Write + 'static,
    ) -> Result<Session, Error> {
        let rules = Rules::new(loaded, &settings.overrides, &settings.topics)?;
        fits(&rules, &settings).map_err(Error::Refused)?;
        let (operator, err) = (
            Operator::new(&rules, &settings, fits)?,
            Spool::new(CONSOLE_BYTES, || Ok(io::stderr())),
        );
        let console = Console { style: settings.style, out: Box::new(out), err: Box::new(err) };
        Session::with(rules, settings, encoding, operator, console)
    }

    pub fn with(
        rules: Rules,
        settings: Settings,
        encoding: Encoding,
        operator: Operator,
        console: Console,
    ) -> Result<Session, Error> {
        let Settings { policy, is_dry_run, state, record, .. } = &settings;
        let mode =
            Mode { encoding, policy: *policy, is_dry_run: *is_dry_run, is_first_format: false };
        let recorder =
            record.as_ref().map(|path| Recorder::new(path, &settings, encoding)).transpose()?;
        let kept = state.as_ref().map(|path| Keeper::open(path, &rules.program)).transpose()?;
        let ((keeper, notice), mut judge) = (kept.unzip(), Judge::new(rules, mode)?);
        notice.flatten().into_iter().for_each(|notice| judge.health.tell(notice));
        let stamps = Stamps::new(settings.max_delay);
        Ok(Session {
            judge,
            settings,
            operator,
            console,
            recorder,
            output_error: None,
            stamps,
            keeper,
        })
    }

    /// The gate's time, were it asked to go to `time`.
    pub fn at_least_now(&self, time: i64) -> i64 {
        self.judge.now.map_or(time, |now| now.max(time))
    }

    /// Takes a time from a clock that may jump back. Less than the longest delay is only disorder.
    pub fn follow(&mut self, stamp: i64, outlet: &mut impl Outlet) -> Result<(), Error> {
        self.stamps.follow(stamp).map_or(Ok(()), |jump| self.jump(stamp, jump, outlet))
    }

    /// The clock has jumped ahead to `stamp`, while really only `elapsed` has passed.
    pub fn leap(
        &mut self,
        stamp: i64,
        elapsed: i64,
        outlet: &mut impl Outlet,
    ) -> Result<(), Error> {
        self.stamps.start_again(stamp);
        self.jump(stamp, Jump { elapsed, overshoot: 0 }, outlet)
    }

    fn jump(&mut self, stamp: i64, jump: Jump, outlet: &mut impl Outlet) -> Result<(), Error> {
        let Some(now) = self.judge.now else { return Ok(()) };
        self.obey_and_record(now.saturating_add(jump.elapsed), Order::Tick, outlet)?;
        self.obey_and_record(stamp, Order::Jump { overshoot: jump.overshoot }, outlet)
    }

    /// Judges what the intake has just read from `message`.
    pub fn take(
        &mut self,
        reading: &Reading,
        message: &Message<'_>,
        outlet: &mut impl Outlet,
    ) -> Result<(), Error> {
        let (time, is_late) = (self.at_least_now(message.time), self.is_late(reading, message));
        let is_trusted = message.is_trusted && !is_late;
        self.restore(time, outlet)?;
        let taken = self.judge.take(time, (reading, message.bytes), is_trusted, outlet);
        if let Some(recorder) = &mut self.recorder {
            recorder.input(&self.judge.rules, time, reading.event, message, is_trusted);
        }
        self.save_and_report();
        taken
    }

    pub fn obey(&mut self, time: i64, order: Order, outlet: &mut impl Outlet) -> Result<(), Error> {
        let time = self.at_least_now(time);
        // A reload does not start the clock.
        if !matches!(order, Order::Reload(..)) {
            self.restore(time, outlet)?;
        }
        // A tick that shows nothing is implied by whatever comes next, unless it starts the clock.
        if !matches!(order, Order::Tick) || self.judge.now.is_none() {
            return self.obey_and_record(time, order, outlet);
        }
        let obeyed = self.judge.obey(time, order, outlet);
        if let Some(recorder) = self.recorder.as_mut().filter(|_| !self.judge.lines.is_empty()) {
            recorder.order(&self.judge.rules, time, &Order::Tick);
        }
        self.save_and_report();
        obeyed
    }

    /// Ends a halt, and says whether that has worked: one whose condition holds fires again.
    pub fn reset(&mut self, time: Option<i64>, outlet: &mut impl Outlet) -> Result<bool, Error> {
        if let Some(time) = time {
            self.obey(time, Order::Reset, outlet)?;
        } else {
            self.keeper.iter_mut().for_each(Keeper::end_halt);
            self.judge.note_reset();
        }
        Ok(!self.judge.is_halted()?)
    }

    /// Does what the operator has asked for, and says whether that was to stop. There is no `time`
    /// until the clock has started.
    pub fn attend(&mut self, time: Option<i64>, outlet: &mut impl Outlet) -> Result<bool, Error> {
        if self.operator.reset.take() {
            self.reset(time, outlet)?;
        }
        if let Ok(news) = self.operator.reloads.try_recv() {
            self.judge.health.clear(|notice| notice.code == REFUSED);
            match news {
                News::Ready(rules, succession, answer) => {
                    self.obey(time.unwrap_or(0), Order::Reload(rules, succession), outlet)?;
                    // Whoever asked may have given up.
                    answer.inspect(|answer| _ = answer.send(Ok(())));
                }
                News::Refused(message) => {
                    self.judge.health.hold(Notice::new(Level::Warning, REFUSED, "", message));
                }
            }
        }
        if let Some(time) = time {
            self.judge.health.reach(self.at_least_now(time));
        }
        self.report();
        Ok(self.operator.stop.take())
    }

    /// Sends the fallbacks, whatever went wrong before.
    pub fn stop(&mut self, time: i64, outlet: &mut impl Outlet) -> Result<(), Error> {
        unless_it_panics(|| self.obey(time, Order::Stop, outlet)).or_else(|error| {
            unless_it_panics(|| self.judge.fall_back(Some("shutdown"), |_| true, outlet))?;
            self.report();
            Err(error)
        })
    }

    /// Writes the summary, and closes the state file and the log.
    pub fn close(&mut self) -> Ending {
        if let Some(notice) = self.keeper.take().and_then(Keeper::close) {
            self.judge.health.hold(notice);
        }
        let mut ending = self.judge.sum_up(true);
        self.report();
        if let Some(Err(notice)) = self.recorder.take().map(Recorder::close) {
            self.judge.health.tell(notice);
            self.report();
            ending = Ending::Findings;
        }
        self.flush();
        // Standard error may be the same unread pipe, so this must not be left to the caller to print.
        if self.output_error.as_ref().is_some_and(|error| error.kind() == io::ErrorKind::TimedOut) {
            let message = "nobody reads standard output, so its last lines are lost".to_owned();
            self.judge.health.tell(Notice::new(Level::Warning, "output-failed", "", message));
            self.report();
            (self.output_error, ending) = (None, Ending::Findings);
        }
        ending
    }

    pub fn flush(&mut self) {
        self.output_error = self.output_error.take().or(self.console.out.flush().err());
    }

    fn obey_and_record(
        &mut self,
        time: i64,
        order: Order,
        outlet: &mut impl Outlet,
    ) -> Result<(), Error> {
        if let Some(recorder) = &mut self.recorder {
            recorder.order(&self.judge.rules, time, &order);
        }
        let obeyed = self.judge.obey(time, order, outlet);
        self.save_and_report();
        obeyed
    }

    /// As the clock starts, takes up what an earlier run has left.
    fn restore(&mut self, time: i64, outlet: &mut impl Outlet) -> Result<(), Error> {
        let saved = self.keeper.as_mut().and_then(|keeper| keeper.pending.take());
        saved.map_or(Ok(()), |saved| {
            self.obey_and_record(time, Order::Restore(saved.into()), outlet)
        })
    }

    /// A proposal is late after the longest delay, and an event once it would be stale.
    fn is_late(&mut self, reading: &Reading, message: &Message<'_>) -> bool {
        let (Some(id), program) = (reading.event, &self.judge.rules.program) else { return false };
        let (event, max_delay) = (&program.schema[id], nanoseconds(self.settings.max_delay));
        let limit = match self.judge.shortest_stale(id) {
            _ if event.is_action => max_delay,
            Some(stale) => stale.max(max_delay),
            None => return false,
        };
        let is_late = nanoseconds(message.delay) > limit;
        if is_late {
            self.judge.health.mention(Notice::late(&event.name, message.delay));
        }
        is_late
    }

    /// Whoever sees a verdict can count on the state behind it having been saved.
    fn save_and_report(&mut self) {
        self.keeper.iter_mut().for_each(|keeper| keeper.follow(&mut self.judge));
        self.report();
    }

    /// Passes on what the judge has written.
    fn report(&mut self) {
        let Judge { lines, health, now, .. } = &mut self.judge;
        if !(lines.is_empty() && health.news.is_empty()) {
            let shown = self.console.show(health.now, lines, &mut health.news);
            self.output_error = self.output_error.take().or(shown.err());
        }
        if let Some(Err(notice)) = self.recorder.as_mut().map(|it| it.verdicts(*now, lines)) {
            health.hold(notice);
            // What it has taken is still written, but the gate must not wait for that.
            let recorder = self.recorder.take();
            std::thread::spawn(move || drop(recorder));
        }
        lines.clear();
    }
}
