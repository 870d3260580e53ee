//! Time in a finite model. All its durations are whole steps, so each deadline follows a step at the
//! same instant, and a state keeps each clock as a number of steps from the present one.

use std::collections::HashMap;

use wai_gate::{CellRole, StateCell};
use wai_schema::{MAX_TIME, Seconds};

/// A cell beyond this holds no clock, but a mark such as "never".
const LAST_CLOCK: u64 = 2 * MAX_TIME as u64;

/// The durations in a file, in steps.
#[derive(Debug)]
pub(super) struct Spans {
    period: i64,
    /// The longest of all, if there is any.
    longest: Option<i64>,
    /// For how long it matters when an event came, by its name.
    of_events: HashMap<String, i64>,
}

impl Spans {
    pub fn new(period: i64) -> Spans {
        Spans { period, longest: None, of_events: HashMap::new() }
    }

    pub fn is_timed(&self) -> bool {
        self.longest.is_some()
    }

    /// Notes a duration that `owner` states, and that counts from the coming of `event` if from any.
    pub fn add(&mut self, owner: &str, time: i64, event: Option<&str>) -> Result<(), String> {
        let steps = in_steps(time, self.period).map_err(|why| format!("`{owner}` has {why}"))?;
        self.longest = self.longest.max(Some(steps));
        if let Some(event) = event {
            let longest = self.of_events.entry(event.to_owned()).or_default();
            *longest = steps.max(*longest);
        }
        Ok(())
    }

    pub fn clock(&self, cell: &StateCell) -> Clock {
        let longest = self.longest.unwrap_or(0);
        // One step past its longest duration, no comparison can tell a clock from an older one.
        let (oldest, latest) = match cell.role {
            CellRole::Timer => (1, longest),
            CellRole::Edge => (-1, longest),
            CellRole::Arrival => (self.of_events.get(&*cell.owner).map_or(0, |it| -1 - it), 0),
            _ => (-1 - longest, 0),
        };
        Clock {
            offset: cell.offset,
            oldest,
            marked: latest + 1,
            mark: Some(cell.initial as i64).filter(|it| it.unsigned_abs() > LAST_CLOCK),
            is_timer: cell.role == CellRole::Timer,
            step: 2 * self.period,
        }
    }
}

/// How many steps a duration is, or what is wrong with it.
pub(super) fn in_steps(time: i64, period: i64) -> Result<i64, String> {
    match time % period {
        0 => Ok(time / period),
        _ => Err(format!(
            "a time of {} s, which is no multiple of the step of {} s",
            Seconds(time),
            Seconds(period)
        )),
    }
}

/// A cell that holds a clock, in the gate's half nanoseconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Clock {
    pub offset: usize,
    /// The least and the greatest value of its slot. The latter stands for `mark`.
    pub oldest: i64,
    pub marked: i64,
    /// What the cell holds before it has a time, and a timer while it is idle.
    mark: Option<i64>,
    /// A timer's key is odd, and any other clock even.
    is_timer: bool,
    step: i64,
}

impl Clock {
    /// The slot's value once the deadlines at the even clock `now` have passed, if it has one.
    #[inline]
    pub fn to_slot(self, clock: i64, now: i64) -> Option<i64> {
        let is_idle = self.is_timer && (clock <= now + 1 || clock.unsigned_abs() > LAST_CLOCK);
        if is_idle || Some(clock) == self.mark {
            return Some(self.marked);
        }
        let ahead = clock.checked_sub(now + i64::from(self.is_timer))?;
        let steps = ahead / self.step;
        (ahead % self.step == 0 && steps < self.marked).then_some(steps.max(self.oldest))
    }

    /// The cell's value, where the present step is at time 0.
    #[inline]
    pub fn to_cell(self, slot: i64) -> i64 {
        let mark = self.mark.filter(|_| slot == self.marked);
        mark.unwrap_or(slot.saturating_mul(self.step).saturating_add(self.is_timer.into()))
    }
}
