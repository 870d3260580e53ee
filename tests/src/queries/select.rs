//! Windows, joins and aggregates by their definitions: every result is worked out afresh from the
//! whole trace.

use std::fmt;

use fastrand::Rng;

use super::{EVENTS, Event, Row};

#[derive(Clone, Copy, PartialEq)]
enum Window {
    All,
    Time(i64),
    Length(usize),
    TimeBatch(i64),
    LengthBatch(usize),
    Unique,
}

struct Stream {
    kind: usize,
    /// The filter is that `x` is above this.
    floor: Option<i64>,
    window: Window,
}

const AGGREGATES: [&str; 9] =
    ["count(*)", "count", "sum", "avg", "min", "max", "stddev", "first", "last"];

/// Aggregates and `where` are on the last stream's `x`, and groups on the first one's `id`.
pub struct Select {
    streams: Vec<Stream>,
    joins_on_id: bool,
    ceiling: Option<i64>,
    is_grouped: bool,
    has_plain_field: bool,
    aggregates: Vec<&'static str>,
    /// `having` is that the first aggregate is above this.
    floor: Option<i64>,
}

/// For each stream, the index of an event.
type Tuple = Vec<usize>;

impl Select {
    pub fn random(rng: &mut Rng) -> Select {
        use Window::*;
        let count = [1, 1, 1, 2, 2, 3][rng.usize(..6)];
        let stream = |_| {
            let (time, length) = (rng.i64(1..9), rng.usize(1..6));
            let windows = [
                Time(time),
                Time(time),
                Length(length),
                Unique,
                Length(1),
                All,
                TimeBatch(time),
                LengthBatch(length),
            ];
            let window = windows[rng.usize(..if count == 1 { 8 } else { 5 })];
            Stream { kind: rng.usize(..count), floor: rng.bool().then(|| rng.i64(0..3)), window }
        };
        let streams = (0..count).map(stream).collect();
        // The pairs of a join that come together have no first and no last.
        let choices = AGGREGATES.len() - if count > 1 { 2 } else { 0 };
        let aggregates: Vec<_> =
            (0..rng.usize(..4)).map(|_| AGGREGATES[rng.usize(..choices)]).collect();
        Select {
            streams,
            joins_on_id: rng.u8(..4) > 0,
            ceiling: (rng.u8(..3) == 0).then(|| rng.i64(2..6)),
            is_grouped: rng.bool(),
            has_plain_field: aggregates.is_empty() || rng.u8(..3) == 0,
            floor: (aggregates.first().is_some_and(|first| *first != "stddev") && rng.bool())
                .then(|| rng.i64(1..5)),
            aggregates,
        }
    }

    pub fn may_gate(&self) -> bool {
        match &self.streams[..] {
            [only] => match only.window {
                Window::TimeBatch(_) | Window::LengthBatch(_) => false,
                window => window != Window::Unique || self.aggregates.is_empty(),
            },
            all => self.aggregates.is_empty() && all.iter().filter(|it| it.kind == 0).count() < 2,
        }
    }

    pub fn rows(&self, trace: &[Event]) -> Vec<Row> {
        let (mut rows, mut before, mut count) = (Vec::new(), Vec::new(), 0);
        for time in trace[0].time..=trace[trace.len() - 1].time {
            let mut step = None;
            loop {
                let after = self.tuples(&trace[..count], time);
                rows.extend(
                    self.changes(trace, &before, &after)
                        .into_iter()
                        .map(|values| (time, step, values)),
                );
                before = after;
                if trace.get(count).is_none_or(|event| event.time > time) {
                    break;
                }
                (step, count) = (Some(count as u64), count + 1);
            }
        }
        rows
    }

    /// The choices of an event from each window that pass `where`.
    fn tuples(&self, past: &[Event], now: i64) -> Vec<Tuple> {
        let extend = |tuples: Vec<Tuple>, stream: &Stream| {
            let window = stream.content(past, now);
            tuples
                .iter()
                .flat_map(|tuple| window.iter().map(|&next| [&tuple[..], &[next]].concat()))
                .collect()
        };
        let mut tuples = self.streams.iter().fold(vec![Vec::new()], extend);
        tuples.retain(|tuple| {
            let are_joined =
                |pair: &[usize]| past[pair[0]].id.is_some() && past[pair[0]].id == past[pair[1]].id;
            let x = past[tuple[tuple.len() - 1]].x;
            (!self.joins_on_id || tuple.windows(2).all(are_joined))
                && self.ceiling.is_none_or(|ceiling| x.is_some_and(|x| x < ceiling))
        });
        tuples
    }

    fn changes(&self, trace: &[Event], before: &[Tuple], after: &[Tuple]) -> Vec<Vec<Option<f64>>> {
        let key = |tuple: &Tuple| trace[tuple[0]].id.filter(|_| self.is_grouped);
        let x = |tuple: &Tuple| trace[tuple[tuple.len() - 1]].x.map(|x| x as f64);
        let mut causes: Vec<_> = after.iter().filter(|tuple| !before.contains(tuple)).collect();
        if !self.has_plain_field {
            causes.extend(before.iter().filter(|tuple| !after.contains(tuple)));
            causes.sort_by_key(|tuple| key(tuple));
            causes.dedup_by_key(|tuple| key(tuple));
        }
        let row = |cause: &Tuple| {
            let group: Vec<_> =
                after.iter().filter(|tuple| key(tuple) == key(cause)).map(x).collect();
            let mut row: Vec<_> =
                self.aggregates.iter().map(|name| aggregate(name, &group)).collect();
            let holds =
                self.floor.is_none_or(|floor| row[0].is_some_and(|value| value > floor as f64));
            row.extend(self.is_grouped.then(|| key(cause).map(|key| key as f64)));
            row.extend(self.has_plain_field.then(|| x(cause)));
            holds.then_some(row)
        };
        causes.into_iter().filter_map(row).collect()
    }
}

fn aggregate(name: &str, values: &[Option<f64>]) -> Option<f64> {
    let known = || values.iter().flatten().copied();
    let (count, sum) = (known().count() as f64, known().reduce(|sum, x| sum + x));
    match name {
        "count(*)" => Some(values.len() as f64),
        "count" => Some(count),
        "sum" => sum,
        "avg" => Some(sum? / count),
        "min" => known().reduce(f64::min),
        "max" => known().reduce(f64::max),
        "first" => *values.first()?,
        "last" => *values.last()?,
        _ => {
            let mean = sum.filter(|_| count > 1.0)? / count;
            Some((known().map(|x| (x - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt())
        }
    }
}

impl Stream {
    /// The indices of the events in the window, oldest first.
    fn content(&self, past: &[Event], now: i64) -> Vec<usize> {
        let passes = |event: &Event| {
            event.kind == self.kind && self.floor.is_none_or(|floor| event.x > Some(floor))
        };
        let all: Vec<_> = (0..past.len()).filter(|&at| passes(&past[at])).collect();
        let stays = |&(rank, &at): &(usize, &usize)| match self.window {
            Window::All => true,
            Window::Time(period) => now < past[at].time + period,
            Window::Length(length) => rank + length >= all.len(),
            Window::LengthBatch(length) => rank / length + 1 == all.len() / length,
            Window::TimeBatch(period) => {
                let batch = |time: i64| (time - past[all[0]].time) / period;
                batch(past[at].time) + 1 == batch(now)
            }
            Window::Unique => all[rank + 1..].iter().all(|&later| past[later].id != past[at].id),
        };
        all.iter().enumerate().filter(stays).map(|(_, &at)| at).collect()
    }
}

impl fmt::Display for Select {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let x = format!("s{}.x", self.streams.len() - 1);
        let call = |name: &&str| {
            if name.ends_with(')') { name.to_string() } else { format!("{name}({x})") }
        };
        let columns = (self.aggregates.iter().map(call))
            .chain(self.is_grouped.then(|| "s0.id".into()))
            .chain(self.has_plain_field.then(|| x.clone()));
        let columns: Vec<_> =
            columns.enumerate().map(|(at, value)| format!("{value} as v{at}")).collect();
        let stream = |(at, stream): (usize, &Stream)| {
            let window = match stream.window {
                Window::All => String::new(),
                Window::Time(period) => format!("#time({period} sec)"),
                Window::Length(length) => format!("#length({length})"),
                Window::TimeBatch(period) => format!("#time_batch({period} sec)"),
                Window::LengthBatch(length) => format!("#length_batch({length})"),
                Window::Unique => "#unique(id)".into(),
            };
            let filter = stream.floor.map(|floor| format!("(x > {floor})")).unwrap_or_default();
            format!("{}{filter}{window} as s{at}", EVENTS[stream.kind])
        };
        let streams: Vec<_> = self.streams.iter().enumerate().map(stream).collect();
        let joins = (1..streams.len())
            .filter(|_| self.joins_on_id)
            .map(|at| format!("s{}.id = s{at}.id", at - 1));
        let conditions: Vec<_> =
            joins.chain(self.ceiling.map(|ceiling| format!("{x} < {ceiling}"))).collect();
        write!(f, "select {} from {}", columns.join(", "), streams.join(", "))?;
        if !conditions.is_empty() {
            write!(f, " where {}", conditions.join(" and "))?;
        }
        if self.is_grouped {
            write!(f, " group by s0.id")?;
        }
        self.floor
            .map_or(Ok(()), |floor| write!(f, " having {} > {floor}", call(&self.aggregates[0])))
    }
}
