//! Keyed windows, a join and a pattern. No map frees a key, and the average is a plain running sum.

use std::collections::VecDeque;

use bench_common::{Result, Table, Tally, measure};
use rustc_hash::FxHashMap;

struct Reading {
    time: i64,
    id: i64,
    speed: f64,
}

pub fn aggregate(table: &Table, aggregate: &str, span: i64) -> Result<()> {
    let readings = table.map(["time", "id", "speed"], |[time, id, speed]| Reading {
        time: time as i64,
        id: id as i64,
        speed,
    })?;
    match aggregate {
        "avg" => measure(|| Ok(()), |()| Ok(average(&readings, span))),
        "min" => measure(|| Ok(()), |()| Ok(extreme(&readings, span, |new, old| new <= old))),
        "max" => measure(|| Ok(()), |()| Ok(extreme(&readings, span, |new, old| new >= old))),
        _ => Err(format!("there is no aggregate `{aggregate}`").into()),
    }
}

fn average(readings: &[Reading], span: i64) -> Tally<f64> {
    let mut tally = Tally::default();
    let mut indices = FxHashMap::<i64, usize>::default();
    let mut groups = Vec::<(f64, f64)>::new();
    let mut window = VecDeque::<(i64, usize, f64)>::new();
    for &Reading { time, id, speed } in readings {
        while let Some((_, index, speed)) = window.pop_front_if(|oldest| oldest.0 <= time - span) {
            let (sum, count) = groups[index];
            groups[index] = (sum - speed, count - 1.0);
        }
        let index = *indices.entry(id).or_insert_with(|| {
            groups.push((0.0, 0.0));
            groups.len() - 1
        });
        window.push_back((time, index, speed));
        let (sum, count) = &mut groups[index];
        (*sum, *count) = (*sum + speed, *count + 1.0);
        tally.row(*sum / *count);
    }
    tally
}

/// Keeps, for each key, only the readings that no later one beats.
fn extreme(readings: &[Reading], span: i64, beats: impl Fn(f64, f64) -> bool) -> Tally<f64> {
    let mut tally = Tally::default();
    let mut groups = FxHashMap::<i64, VecDeque<(i64, f64)>>::default();
    for &Reading { time, id, speed } in readings {
        let candidates = groups.entry(id).or_default();
        while candidates.pop_front_if(|oldest| oldest.0 <= time - span).is_some() {}
        while candidates.pop_back_if(|newest| beats(speed, newest.1)).is_some() {}
        candidates.push_back((time, speed));
        tally.row(candidates[0].1);
    }
    tally
}

/// Each event meets the latest one of the other stream that has its key.
pub fn join(table: &Table) -> Result<()> {
    keyed(table, |latest: &mut [Option<f64>; 2], side, x| {
        latest[side] = Some(x);
        Some(latest[0]? * latest[1]?)
    })
}

/// Each `pong` answers the `ping` with its key; the trace has at most one waiting for a key.
pub fn pattern(table: &Table) -> Result<()> {
    keyed(table, |ping: &mut Option<f64>, side, x| {
        if side == 0 {
            *ping = Some(x);
            return None;
        }
        Some(ping.take()? * x)
    })
}

fn keyed<S: Default>(table: &Table, row: impl Fn(&mut S, usize, f64) -> Option<f64>) -> Result<()> {
    let events = table.map(["event", "id", "x"], |[side, id, x]| (side as usize, id as i64, x))?;
    measure(
        || Ok(FxHashMap::<i64, S>::default()),
        |keys| {
            let mut tally = Tally::default();
            let rows = events
                .iter()
                .filter_map(|&(side, id, x)| row(keys.entry(id).or_default(), side, x));
            rows.for_each(|value| tally.row(value));
            Ok(tally)
        },
    )
}
