//! A gate between standard input and standard output, in JSON Lines.

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use wai::{EventId, Loaded};

use crate::clock::Pace;
use crate::health::{Level, Notice};
use crate::intake::Encoding;
use crate::judge::Order;
use crate::session::{HEARTBEAT, Message, Session, nanoseconds, unless_it_panics, wall_time};
use crate::stdout::{Stdout, is_ready};
use crate::{Ending, Error, Settings, Style};

/// No less than a pipe holds, so that one read empties it.
const READ_BYTES: usize = 1 << 20;
/// The rest of a longer line is passed over, which makes it malformed.
const MAX_LINE_BYTES: usize = 64 << 20;

/// Runs until the input ends or a signal stops it.
pub fn run(loaded: Loaded, settings: Settings) -> Result<Ending, Error> {
    let input = File::from(io::stdin().as_fd().try_clone_to_owned().map_err(unreadable)?);
    let is_file = input.metadata().map_err(unreadable)?.is_file();
    let is_real_time = !is_file && !settings.has_simulated_time;
    let (settings, out) =
        (Settings { style: Style::Json, ..settings }, BufWriter::new(Stdout::new()?));
    let session = Session::new(loaded, settings, Encoding::Json, |_, _| Ok(()), out)?;
    Lines::new(session, is_real_time).run_to_the_end(|lines| lines.serve(input))
}

fn unreadable(error: io::Error) -> Error {
    Error::Refused(format!("cannot read standard input: {error}"))
}

/// How long after their stamps lines arrive. The two clocks need not agree.
struct Transit {
    started: Instant,
    /// The gate's time at the last line, which only a restart turns back.
    time: i64,
    /// The least in each of the last two periods that had a line, and when the later began.
    least: [i64; 2],
    period: Instant,
}

impl Transit {
    const PERIOD: Duration = Duration::from_secs(5);

    fn new() -> Transit {
        let now = Instant::now();
        Transit { started: now, time: i64::MIN, least: [i64::MAX; 2], period: now }
    }

    /// How much later than the quickest of late a line with this stamp is, at the gate's time `now`.
    fn lag(&mut self, stamp: i64, now: i64) -> Duration {
        if now < std::mem::replace(&mut self.time, now) {
            self.least = [i64::MAX; 2];
        } else if self.period.elapsed() > Transit::PERIOD {
            (self.least, self.period) = ([i64::MAX, self.least[0]], Instant::now());
        }
        let transit = nanoseconds(self.started.elapsed()).saturating_sub(stamp);
        self.least[0] = self.least[0].min(transit);
        Duration::from_nanos(transit.abs_diff(self.least[0].min(self.least[1])))
    }
}

pub(crate) struct Lines {
    pub session: Session,
    /// Whether time passes between lines.
    is_real_time: bool,
    /// A time, and the instant at which it was so.
    anchor: (i64, Instant),
    is_stamped: bool,
    transit: Transit,
    pace: Pace,
    /// When the input was last read.
    read_at: Instant,
    /// The time just after the last deadline that fired in silence.
    fired: Option<i64>,
    /// The events whose first line has been looked over.
    heard: Vec<String>,
}

impl Lines {
    pub fn new(session: Session, is_real_time: bool) -> Lines {
        Lines {
            session,
            is_real_time,
            anchor: (wall_time(), Instant::now()),
            is_stamped: false,
            transit: Transit::new(),
            pace: Pace::default(),
            read_at: Instant::now(),
            fired: None,
            heard: Vec::new(),
        }
    }

    /// However `serve` ends, the fallbacks go out.
    pub fn run_to_the_end(
        &mut self,
        serve: impl FnOnce(&mut Lines) -> Result<(), Error>,
    ) -> Result<Ending, Error> {
        let served = unless_it_panics(|| serve(self));
        let (time, session) = (self.time().unwrap_or(0), &mut self.session);
        let stopped = session.stop(time, &mut ());
        session.flush();
        let ending = session.close();
        served.and(stopped)?;
        session.output_error.take().map_or(Ok(ending), |error| Err(Error::Output(error)))
    }

    fn serve(&mut self, mut input: File) -> Result<(), Error> {
        let (mut chunk, mut line) = (vec![0; READ_BYTES], Vec::new());
        let mut was_empty_at = Instant::now();
        while !self.session.attend(self.time(), &mut ())? {
            self.session.flush();
            if self.session.output_error.is_some() {
                break;
            }
            let (due, polled_at) = (self.due(), Instant::now());
            let patience = due.map_or(HEARTBEAT, |(_, wait)| wait.min(HEARTBEAT));
            if !is_ready(&input, PollFlags::IN, patience).map_err(unreadable)? {
                was_empty_at = polled_at;
                if let Some((time, Duration::ZERO)) = self.due() {
                    self.session.obey(time, Order::Tick, &mut ())?;
                    self.fired = Some(time);
                }
                continue;
            }
            self.read_at = Instant::now();
            let since = std::mem::replace(&mut was_empty_at, self.read_at);
            let count = input.read(&mut chunk).map_err(unreadable)?;
            if count == 0 {
                return self.take(&line, since);
            }
            for piece in chunk[..count].split_inclusive(|&byte| byte == b'\n') {
                line.extend(&piece[..piece.len().min(MAX_LINE_BYTES - line.len())]);
                if piece.ends_with(b"\n") {
                    self.take(&line, since)?;
                    line.clear();
                    if self.session.output_error.is_some() {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// The last stamp, or the wall clock, carried forward.
    fn running_time(&self) -> i64 {
        self.anchor.0.saturating_add(nanoseconds(self.anchor.1.elapsed()))
    }

    /// The time for an order. It does not run ahead of stamps, and starts with the first line.
    pub fn time(&self) -> Option<i64> {
        let now = self.session.judge.now?;
        Some(if self.is_stamped || !self.is_real_time { now } else { self.running_time() })
    }

    /// The next time that needs a tick, and how long it is until then.
    fn due(&self) -> Option<(i64, Duration)> {
        let time = self.session.judge.wake_time().filter(|_| self.is_real_time)?;
        Some((time, Duration::from_nanos(time.saturating_sub(self.running_time()).max(0) as u64)))
    }

    /// The line came at `since` or later.
    pub fn take(&mut self, line: &[u8], since: Instant) -> Result<(), Error> {
        let bytes = line.trim_ascii();
        if bytes.is_empty() {
            return Ok(());
        }
        let reading = self.session.judge.intake.read_line(bytes);
        let mut delay = if self.is_real_time { since.elapsed() } else { Duration::ZERO };
        let mut is_trusted = true;
        let time = match reading.stamp {
            // A line that cannot be read does not get to turn the clock back.
            Some(stamp) if reading.flaw.is_some() => stamp,
            Some(stamp) => {
                if self.is_real_time && self.pace.is_jump(stamp, self.read_at) {
                    let now = self.session.judge.now.unwrap_or(stamp);
                    self.session.leap(stamp, (self.running_time() - now).max(0), &mut ())?;
                }
                self.session.follow(stamp, &mut ())?;
                let now = self.session.at_least_now(stamp);
                // A restart leaves the old clock's deadlines behind.
                self.fired = self.fired.filter(|&fired| fired <= now);
                is_trusted = !self.is_overtaken(reading.event, stamp);
                if now != self.anchor.0 {
                    self.anchor = (now, Instant::now());
                }
                // Lines whose stamps run ahead of real time are a replay, and none of them is late.
                let lag = self.transit.lag(stamp, now);
                delay = if self.outlives(reading.event, lag) { lag } else { delay.min(lag) };
                self.is_stamped = true;
                stamp
            }
            None if self.is_stamped && !self.is_real_time => self.anchor.0,
            None if reading.flaw.is_some() => match self.time() {
                Some(time) => time,
                None => {
                    let message =
                        format!("a malformed first line: {}", reading.flaw.unwrap_or_default());
                    self.session.judge.health.mention(Notice::new(
                        Level::Error,
                        "malformed",
                        "",
                        message,
                    ));
                    return Ok(());
                }
            },
            None => self.running_time(),
        };
        if !self.is_stamped {
            self.pace.keep_real_time(time, self.read_at);
        }
        self.session.take(
            &reading,
            &Message { bytes, shared: None, time, delay, is_trusted },
            &mut (),
        )?;
        reading.event.filter(|_| reading.flaw.is_none()).inspect(|&event| self.look_over(event));
        Ok(())
    }

    /// Whether the event would be stale after that delay, wherever it was held up.
    fn outlives(&self, event: Option<EventId>, lag: Duration) -> bool {
        let stale = event.and_then(|id| self.session.judge.shortest_stale(id));
        self.is_real_time && stale.is_some_and(|stale| nanoseconds(lag) > stale)
    }

    /// Whether this is a proposal from before a deadline that has fired, which it then reports.
    fn is_overtaken(&mut self, event: Option<EventId>, stamp: i64) -> bool {
        let judge = &mut self.session.judge;
        let event = event.map(|id| &judge.rules.program.schema[id]);
        let is_before = self.fired.is_some_and(|fired| stamp < fired);
        let Some(action) = event.filter(|event| event.is_action && is_before) else { return false };
        let name = &action.name;
        let message = format!(
            "a `{name}` is stamped before a deadline that has fired, and is taken as unknown"
        );
        judge.health.mention(Notice::new(Level::Error, "late", name, message));
        true
    }

    /// Names the fields that an event's first line lacks.
    fn look_over(&mut self, event: EventId) {
        let judge = &mut self.session.judge;
        let name = &judge.rules.program.schema[event].name;
        if self.heard.contains(name) {
            return;
        }
        self.heard.push(name.clone());
        let mut warn = |message| {
            judge.health.tell(Notice::new(Level::Warning, "missing-field", name, message));
        };
        if let Err(problem) = judge.intake.require_read(event) {
            warn(format!("so far, {}; {}", problem.cause, problem.hint.unwrap_or_default()));
        }
        let unsent = judge.intake.unrecorded(event).names().join("`, `");
        if !unsent.is_empty() {
            warn(format!("`{name}` lacks `{unsent}`, which no rule reads and is released as null"));
        }
    }
}
