//! Tells a clock's jumps from the passing of time.

use std::time::{Duration, Instant};

use wai::schema::NANOS_PER_SECOND;

use crate::session::nanoseconds;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Jump {
    /// The time that has really passed since the last stamp.
    pub elapsed: i64,
    /// How much of a recent leap ahead it takes back.
    pub overshoot: i64,
}

/// Follows the stamps of a clock that may jump back.
pub(crate) struct Stamps {
    /// A stamp that is early by no more than this is only out of order.
    tolerance: i64,
    latest: Option<i64>,
    /// The stamps before and after the last jump back.
    setback: Option<(i64, i64)>,
    /// The same for the last long step ahead.
    leap: Option<(i64, i64)>,
}

impl Stamps {
    pub fn new(tolerance: Duration) -> Stamps {
        Stamps { tolerance: nanoseconds(tolerance), latest: None, setback: None, leap: None }
    }

    pub fn follow(&mut self, stamp: i64) -> Option<Jump> {
        let last = self.latest.replace(stamp)?;
        let step = stamp.saturating_sub(last);
        if step < -self.tolerance {
            // The leap is in doubt if the clock comes back into it, and soon after.
            let is_undone = |&(from, to): &(i64, i64)| {
                stamp >= from.saturating_sub(self.tolerance) && last - to <= to - from
            };
            let overshoot =
                self.leap.take().filter(is_undone).map_or(0, |(_, to)| (to - stamp).max(0));
            self.setback = Some((last, stamp));
            return Some(Jump { elapsed: 0, overshoot });
        }
        self.latest = Some(last.max(stamp));
        // A clock that was set back may return to where it was. Only what lies beyond has passed.
        if let Some((from, to)) = self.setback.filter(|&(from, _)| last < from)
            && step > (from - to) / 2
        {
            self.setback = None;
            return Some(Jump { elapsed: (step - (from - to)).max(0), overshoot: 0 });
        }
        if step > self.tolerance {
            self.leap = Some((last, stamp));
        }
        None
    }

    /// The host has seen the clock jump to `stamp`.
    pub fn start_again(&mut self, stamp: i64) {
        (self.latest, self.setback, self.leap) = (Some(stamp), None, None);
    }
}

/// Compares stamps with real time, to see a clock jump ahead. Stamps that keep running ahead of
/// real time are a replay, in which a long gap is only a gap.
#[derive(Default)]
pub(crate) struct Pace {
    first: Option<Instant>,
    last: Option<(i64, Instant)>,
    /// How far the stamps have run ahead of late.
    lead: i64,
}

impl Pace {
    /// A step that gains more than this on real time is a jump, and a lead of more is a replay.
    const SLACK: i64 = NANOS_PER_SECOND;
    const MAX_LEAD: i64 = 60 * NANOS_PER_SECOND;
    /// Stamps that all come within this time show nothing of their pace.
    const WARM_UP: Duration = Duration::from_millis(50);

    /// A line with no stamp shows that time has kept its real pace so far.
    pub fn keep_real_time(&mut self, time: i64, came_at: Instant) {
        (self.first, self.last) = (came_at.checked_sub(Pace::WARM_UP), Some((time, came_at)));
    }

    pub fn is_jump(&mut self, stamp: i64, came_at: Instant) -> bool {
        let first = *self.first.get_or_insert(came_at);
        let Some((last, last_at)) = self.last.replace((stamp, came_at)) else { return false };
        // The extra tenth lets a lead fade, so a clock that runs a little fast is no replay.
        let real = nanoseconds((came_at - last_at).mul_f64(1.1));
        let gain = stamp.saturating_sub(last).max(0) - real;
        let is_live = self.lead <= Pace::SLACK && came_at - first >= Pace::WARM_UP;
        if is_live && gain > Pace::SLACK {
            return true;
        }
        self.lead = self.lead.saturating_add(gain).clamp(0, Pace::MAX_LEAD);
        false
    }
}
