//! Source text, compiled to machine code in which every index is tested, and run.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use fastrand::Rng;
use wai_gate::{Detail, Gate, LiveMonitor, Monitor, with_all_checks};
use wai_schema::{Batch, Shape, Slot};

use crate::source::{ROOT, compile};

#[path = "../../../tests/src/built/trace.rs"]
mod trace;

/// Larger programs and records, and more timers, only take the fuzzer's time.
const MAX_EXPRS: usize = 5_000;
const MAX_LEAVES: u64 = 2_000;
const MAX_TIMERS: usize = 5_000;

const DETAILS: [Detail; 3] = [Detail::Holds, Detail::Values, Detail::Margins];

/// The source chooses the lowering and the trace, by its hash.
pub fn rules(bytes: &[u8]) {
    let Some(mut program) = compile(&[(ROOT, &String::from_utf8_lossy(bytes))]).program else {
        return;
    };
    let is_large = |slots: &[Slot]| slots.iter().any(|slot| leaves(slot) > MAX_LEAVES);
    if program.exprs.len() > MAX_EXPRS
        || program.schema.events.iter().any(|it| is_large(&it.fields))
    {
        return;
    }
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    // What a robot would lack must not keep the live gate's code from being tried.
    program.omissions.clear();
    let (program, mut rng) = (Arc::new(program), Rng::with_seed(hasher.finish()));
    let (detail, is_live) = (DETAILS[rng.usize(..DETAILS.len())], rng.bool());
    let started = with_all_checks(|| {
        let live = is_live.then(|| LiveMonitor::compile(program.clone(), detail).ok()).flatten();
        match live {
            Some(monitor) => monitor.start().map(|live| live.gate),
            None => Monitor::compile(program.clone(), detail)?.start(),
        }
    });
    match started {
        Ok(mut gate) => feed(&mut gate, &mut rng),
        // A lowering may refuse a program, and a machine its state.
        Err(error) => assert!(!error.to_string().contains("a bug in wai"), "{error}"),
    }
}

/// A few records have a byte changed, as a host that writes its own could do.
fn feed(gate: &mut Gate, rng: &mut Rng) {
    let (program, mut batch, mut timers) = (gate.program().clone(), Batch::new(), 0..MAX_TIMERS);
    for (time, event) in trace::random(&program.schema, rng.u64(..)) {
        while let Some(due) = gate.next_deadline().filter(|&due| due < time) {
            if timers.next().is_none() || gate.advance(due, |_| {}).is_err() {
                return;
            }
        }
        batch.clear();
        match event {
            Some((event, fields)) => {
                if batch.push_values(&program.schema, event, time, &fields).is_err() {
                    continue;
                }
                if rng.u8(..10) == 0 {
                    let mut record = batch.reopen(0);
                    // All but the time, since a jump could pass any number of timers.
                    let bytes = &mut record.bytes_mut()[size_of::<i64>()..];
                    bytes[rng.usize(..bytes.len())] = rng.u8(..);
                }
            }
            None => batch.push_clock(time),
        }
        // Time may run backwards, and a record may be malformed.
        _ = gate.feed(&batch, |_| {});
    }
    _ = gate.finish(|_| {});
}

/// The most scalars that [`trace::random`] gives a field.
fn leaves(slot: &Slot) -> u64 {
    match &slot.shape {
        Shape::Scalar(_) => 1,
        Shape::Record(slots) => slots.iter().map(leaves).fold(1, u64::saturating_add),
        Shape::Array(array) => {
            leaves(&array.element).saturating_mul(array.fixed_len.unwrap_or(12).into())
        }
    }
}
