//! Each input's `stale`, from the gaps between its messages.

use wai::schema::NANOS_PER_SECOND as SECOND;

use crate::round::{approximately, duration, round_down, round_up};
use crate::topic::Topic;
use crate::words::messages;

/// A busy computer holds up any message for about this long.
const LEAST_FOR_EVENT: i64 = SECOND / 10;
/// Teleoperation repeats a held key about this often.
const LEAST_FOR_ACTION: i64 = SECOND / 2;
/// The language's durations end soon after.
const LONGEST: i64 = 100_000_000 * SECOND;

pub struct Stale {
    /// `None` for never.
    pub bound: Option<i64>,
    /// What it rests on, in sentences.
    pub evidence: String,
}

impl Stale {
    pub fn clause(&self) -> String {
        format!("stale {}", self.bound.map_or("never".into(), duration))
    }
}

fn mean_gap(topic: &Topic) -> Option<f64> {
    let gaps: u64 = topic.arrivals.iter().map(|it| it.count.saturating_sub(1)).sum();
    let span: f64 = topic.arrivals.iter().map(|it| (it.last - it.first) as f64).sum();
    (span > 0.0).then(|| span / gaps as f64)
}

/// The usual time between messages as a round number, or 0 if there is none.
pub fn period(topic: &Topic) -> i64 {
    // A little over, so that a period of 99.9 ms counts as 100.
    mean_gap(topic).map_or(0, |gap| round_down(gap * 1.05) as i64)
}

/// The longest time between two messages, and the longest from the last to a recording's end.
fn gaps(topic: &Topic, ends: &[i64]) -> (i64, i64) {
    let heard = topic.arrivals.iter().zip(ends).filter(|(it, _)| it.count > 0);
    heard.fold((0, 0), |(gap, tail), (it, end)| {
        (gap.max(it.longest_gap), tail.max(end.saturating_sub(it.last)))
    })
}

fn pace(topic: &Topic) -> String {
    match (topic.count(), mean_gap(topic)) {
        (count, None) => messages(count),
        (count, Some(gap)) => format!("{count} messages at {} Hz", approximately(1e9 / gap, 2)),
    }
}

/// Twice a short gap, and a quarter more than a long one.
fn beyond(gap: i64, least: i64) -> Option<i64> {
    let bound = gap.saturating_add(gap.min(SECOND).max(gap / 4)).max(least);
    (bound < LONGEST).then(|| round_up(bound as f64) as i64)
}

pub fn of_event(topic: &Topic, ends: &[i64]) -> Stale {
    let (gap, tail) = gaps(topic, ends);
    let span = topic.arrivals.iter().map(|it| it.last - it.first).max().unwrap_or(0);
    if span == 0 || tail > 5 * SECOND && tail / 10 > span {
        let evidence =
            format!("{}, and then no more, as on a latched topic.", messages(topic.count()));
        return Stale { bound: None, evidence };
    }
    let mut evidence = format!("{}, at most {} apart", pace(topic), duration(gap));
    if tail > gap {
        evidence += &format!(", and none in the last {}", duration(tail));
    }
    let least = LEAST_FOR_EVENT.max(period(topic).saturating_mul(3));
    Stale { bound: beyond(gap.max(tail), least), evidence: evidence + "." }
}

/// A command that is zero may stand for ever, so only the time after one that moves counts, unless
/// that is `None`.
pub fn of_action(topic: &Topic, ends: &[i64], longest_motion: Option<i64>) -> Stale {
    let (gap, tail) = gaps(topic, ends);
    let stood = longest_motion.unwrap_or(gap.max(tail));
    let what = if longest_motion.is_some() { "One that moves" } else { "One" };
    let mut evidence = match stood {
        0 => format!("{}.", pace(topic)),
        _ => format!("{}. {what} stood for at most {}.", pace(topic), duration(stood)),
    };
    if stood > SECOND {
        evidence += " If the controller dies, the robot drives on for all of `stale`: shorten it.";
    }
    Stale { bound: beyond(stood, LEAST_FOR_ACTION), evidence }
}
