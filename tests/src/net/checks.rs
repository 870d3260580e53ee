//! Checked code stops at an index that is out of range, and no safe call hands it to other code.

use std::panic::{AssertUnwindSafe, catch_unwind};

use wai::{Batch, Detail, EventId, Value};
use wai_gate::{ForeignSnapshot, Interests, ModelGate, ModelMonitor};

/// It has hash indices, slices, a window and a kept array.
const RULES: &str = "
    event e { id: int, xs: [f64] } capacity 4
    event f { id: int }
    query sums capacity 8: select id, sum(id) as total from e#length(3) group by id
    hard rule r for each id capacity 4: f -> once e(xs[id] > 0)
    hard rule kept capacity 4 for each id: f -> e.xs[f.id] > 0";

fn start(owns_vars: bool) -> ModelGate {
    let (program, interests) =
        (crate::compiled::compile_any(RULES).unwrap(), Interests { values: vec![], owns_vars });
    ModelMonitor::compile(program, Detail::Holds, &interests).unwrap().start().unwrap()
}

fn feed(gate: &mut ModelGate, time: i64) {
    let (mut batch, id) = (Batch::new(), ("id".to_owned(), Value::Int(1)));
    let xs = ("xs".to_owned(), Value::List(vec![Value::Float(1.0); 2]));
    let schema = &gate.gate.program().schema;
    batch.push_values(schema, EventId(0), time, &[id.clone(), xs]).unwrap();
    batch.push_values(schema, EventId(1), time, &[id]).unwrap();
    _ = gate.gate.feed(&batch, |_| {});
}

#[test]
fn only_checked_code_lets_its_snapshots_be_changed() {
    assert!(start(false).save().bytes_mut().is_none());
    assert!(start(true).save().bytes_mut().is_some());
}

#[test]
fn a_snapshot_of_other_code_is_refused() {
    let (mut gate, other) = (start(false), start(false));
    assert_eq!(gate.restore(&other.save()), Err(ForeignSnapshot));
    assert_eq!(gate.restore(&gate.save()), Ok(()));
}

/// Without checks, most of these would read or write far outside the state.
#[test]
fn a_wild_index_in_the_state_is_caught() {
    let mut gate = start(true);
    feed(&mut gate, 0);
    let (mut snapshot, mut missed) = (gate.save(), Vec::new());
    let words = snapshot.bytes_mut().unwrap().as_chunks::<8>().0.iter().enumerate();
    // A small number other than zero is a count or an index, and the first five are for the host.
    let small = words.skip(5).filter(|it| (1..100).contains(&u64::from_le_bytes(*it.1)));
    for word in small.map(|it| it.0).collect::<Vec<_>>() {
        let swap = |snapshot: &mut wai_gate::Snapshot, new: [u8; 8]| {
            std::mem::replace(&mut snapshot.bytes_mut().unwrap().as_chunks_mut().0[word], new)
        };
        let old = swap(&mut snapshot, (1u64 << 40).to_le_bytes());
        gate.restore(&snapshot).unwrap();
        swap(&mut snapshot, old);
        let panic = catch_unwind(AssertUnwindSafe(|| feed(&mut gate, 1))).err();
        missed.extend(panic.map(|panic| *panic.downcast::<String>().unwrap()));
    }
    assert!(missed.iter().all(|it| it.starts_with("generated code reached outside")), "{missed:?}");
    assert!(missed.iter().any(|it| it.contains("the column sums.")), "{missed:?}");
}

#[test]
#[should_panic = "was replaced by one for other rules"]
fn a_live_gate_carries_no_state_of_other_rules() {
    let monitor = |source| {
        wai_gate::LiveMonitor::compile(crate::compiled::compile_any(source).unwrap(), Detail::Holds)
    };
    let [own, other] = ["event a", "event b"].map(|source| monitor(source).unwrap());
    let mut live = own.start().unwrap();
    live.gate = other.start().unwrap().gate;
    _ = live.reload(&own);
}

#[test]
#[should_panic = "generated code reached outside"]
fn a_program_that_was_changed_by_hand_gets_checked_code() {
    let mut program = wai::compile("event e { x: f64 } hard rule r: e.x > 0").unwrap();
    let mut batch = Batch::new();
    batch.push_values(&program.schema, EventId(0), 0, &[]).unwrap();
    assert!(program.is_sealed() && std::sync::Arc::get_mut(&mut program).is_none());
    std::sync::Arc::make_mut(&mut program).schema.events[0].fields[0].offset = 1 << 30;
    let mut gate = wai::Monitor::compile(program, Detail::Holds).unwrap().start().unwrap();
    _ = gate.feed(&batch, |_| {});
}
