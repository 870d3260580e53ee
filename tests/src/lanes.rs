//! Columns give what their records give, on random programs and at each level of vector code.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use wai::trace::Trace;
use wai::trace::table::{Bits, Column, Number, Numbers, Table, Values};
use wai::{ActionClass, Batch, ColumnSink, Detail, Group, Monitor, Outcome, Policy, Program, Rows};
use wai::{Summary, Tally, Value, Verdict, What};
use wai_columns::simd::{Level, with_level};

use crate::agreement::seeds;
use crate::compiled::compile_any;
use crate::line::fields;
use crate::random::Feature::{self, *};
use crate::random::Generator;

const ROWS: usize = 1500;
const LEVELS: [Level; 3] = [Level::Portable, Level::Avx2, Level::Avx512];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Records,
    Counts,
    Findings,
}

struct Sink<'p> {
    way: Way,
    tally: Tally<'p>,
    findings: Vec<String>,
    groups: usize,
}

impl ColumnSink for Sink<'_> {
    fn verdict(&mut self, verdict: &Verdict<'_>) {
        self.tally.record(verdict);
        let what = match verdict.what {
            What::Action(it)
                if (it.class(), it.outcome()) == (ActionClass::Efficient, Outcome::Passed) =>
            {
                return;
            }
            What::Action(it) => {
                format!("{:?} {:?} {}", it.class(), it.outcome(), it.failed().word(0))
            }
            What::Revoke(it) => format!("revoke {:?} {}", it.outcome(), it.failed().word(0)),
            What::Check { check, status } => format!("{check:?} {status:?}"),
            _ => String::new(),
        };
        self.findings.push(format!("{} {:?} {what}", verdict.time, verdict.step));
    }

    fn group(&mut self, group: Group, rows: Rows<'_>) {
        assert!(self.way == Way::Counts || group.is_plain());
        assert_eq!(rows.iter().count() as u64, rows.count());
        self.tally.record_group(group, rows.count());
        self.groups += 1;
    }

    fn wants_findings(&self) -> bool {
        self.way == Way::Findings
    }
}

/// The summary, the number of events, the findings, and how many groups came.
fn run(monitor: &Monitor, table: &Table, way: Way) -> (Summary, u64, Vec<String>, usize) {
    let (program, mut gate, mut batch) =
        (monitor.program(), monitor.start().unwrap(), Batch::new());
    let mut trace = Trace::from_table(table.clone(), "table", &program.schema).unwrap();
    let tally = Tally::new(program, Policy::default());
    let mut sink = Sink { way, tally, findings: Vec::new(), groups: 0 };
    loop {
        if let Some(columns) = (way != Way::Records).then(|| trace.next_columns()).flatten() {
            gate.feed_columns(&columns, &mut sink).unwrap();
        } else if trace.fill(&mut batch).unwrap() {
            gate.feed(&batch, |verdict| sink.verdict(verdict)).unwrap();
        } else {
            gate.finish(|verdict| sink.verdict(verdict)).unwrap();
            return (sink.tally.summary(), gate.events(), sink.findings, sink.groups);
        }
    }
}

/// Returns how many groups came.
fn agree(program: &Arc<Program>, table: &Table, context: &str) -> usize {
    let monitor = Monitor::compile(program.clone(), Detail::Causes).unwrap();
    let (summary, events, findings, _) = run(&monitor, table, Way::Records);
    let sifted = run(&monitor, table, Way::Findings);
    let first_difference = sifted.2.iter().zip(&findings).find(|(a, b)| a != b);
    assert_eq!((first_difference, sifted.2.len()), (None, findings.len()), "{context}");
    assert_eq!((&sifted.0, sifted.1), (&summary, events), "{context}");
    let count = |level| {
        let counted = with_level(level, || run(&monitor, table, Way::Counts));
        assert_eq!((&counted.0, counted.1), (&summary, events), "{level:?}, {context}");
        counted.3
    };
    LEVELS.map(count)[0]
}

fn bits(flags: impl Iterator<Item = bool>, first: usize) -> Bits {
    let flags = Vec::from_iter(std::iter::repeat_n(false, first).chain(flags));
    let byte =
        |flags: &[bool]| flags.iter().rev().fold(0, |byte, &flag| byte << 1 | u8::from(flag));
    Bits { bytes: Vec::from_iter(flags.chunks(8).map(byte)).into(), first }
}

fn numbers(kind: Number, bytes: impl Iterator<Item = u8>) -> Values {
    let (bytes, stride) = (Vec::from_iter(bytes).into(), kind.bytes() as isize);
    Values::Numbers(Numbers { kind, bytes, first: 0, stride })
}

/// As Arrow or NumPy would hold the values, or now and then as objects.
fn column(rng: &mut Rng, cells: &[Value]) -> Column {
    let known = cells.iter().find(|cell| **cell != Value::Unknown).filter(|_| rng.u8(..5) > 0);
    let flags = cells.iter().map(|cell| *cell == Value::Bool(true));
    let words = cells.iter().flat_map(|cell| match *cell {
        Value::Float(value) => value.to_ne_bytes(),
        Value::Int(value) => value.to_ne_bytes(),
        _ => [1; 8],
    });
    let values = match known {
        Some(Value::Float(_)) => numbers(Number::F64, words),
        Some(Value::Int(_)) => numbers(Number::I64, words),
        Some(Value::Bool(_)) if rng.bool() => numbers(Number::Bool, flags.map(u8::from)),
        Some(Value::Bool(_)) => Values::Bools(bits(flags, rng.usize(..20))),
        _ => return Column::new(cells.len(), Values::Owned(cells.into())),
    };
    let validity = bits(cells.iter().map(|cell| *cell != Value::Unknown), rng.usize(..20));
    Column { len: cells.len(), validity: vec![validity], values }
}

fn table(rng: &mut Rng, columns: BTreeMap<String, Vec<Value>>) -> Table {
    let mut table = Table::default();
    for (name, cells) in columns {
        let (first, second) =
            cells.split_at(if rng.u8(..4) == 0 { rng.usize(..cells.len()) } else { 0 });
        table.push(&name, vec![column(rng, first), column(rng, second)]);
    }
    table
}

/// Rows of some events with ties, gaps and odd values. The last hold any of them, so that the
/// compiled code goes on from the state that the lanes leave.
fn random_table(rng: &mut Rng, generator: &mut Generator<'_>) -> Table {
    let program = generator.program().clone();
    let odd: Vec<_> = (0..3).flat_map(|_| generator.trace()).filter_map(|it| it.event).collect();
    let mut events = Vec::from_iter((0..program.events.len()).filter(|_| rng.u8(..4) > 0));
    events.extend(events.is_empty().then_some(0));
    let [oddness, inertia, gaps] =
        [[8, 300, 5000], [1, 3, 90], [40, 400, 5000]].map(|it| it[rng.usize(..3)]);
    let (mut columns, mut time) =
        (BTreeMap::<String, Vec<Value>>::new(), rng.i64(-9..9) * program.grain);
    let mut latest = Vec::from_iter(events.iter().map(|&event| generator.sound_record(event)));
    for row in 0..ROWS {
        time += program.grain * if rng.u32(..gaps) == 0 { rng.i64(2..30) } else { rng.i64(0..=1) };
        columns.entry("time_ns".into()).or_default().push(Value::Int(time));
        for (&event, latest) in events.iter().zip(&mut latest) {
            if rng.u32(..inertia) == 0 {
                *latest = generator.sound_record(event);
            }
            let odd = rng.choice(&odd).filter(|it| it.0 == event && rng.u32(..oddness) == 0);
            let (declared, is_held) = (&program.events[event], row + 40 < ROWS || rng.bool());
            columns.entry(declared.name.clone()).or_default().push(Value::Bool(is_held));
            for (name, value) in fields(declared, odd.map_or(latest, |it| &it.1)) {
                let cell = if is_held { value } else { Value::Unknown };
                columns.entry(format!("{}.{name}", declared.name)).or_default().push(cell);
            }
        }
    }
    table(rng, columns)
}

fn agree_on(features: &[Feature]) {
    let mut in_lanes = 0;
    for seed in seeds() {
        let (mut generator, mut rng) = (Generator::new(seed, features), Rng::with_seed(seed));
        let source = generator.program().source();
        let table = random_table(&mut rng, &mut generator);
        let groups =
            agree(&compile_any(&source).unwrap(), &table, &format!("seed {seed}:\n{source}"));
        in_lanes += usize::from(groups > 0);
    }
    println!("{in_lanes} of {} ran in lanes", seeds().count());
    assert!(in_lanes > 0, "no program ran in lanes");
}

macro_rules! agree_on {
    ($($name:ident: $($feature:ident)*;)*) => {$(
        #[test]
        fn $name() {
            agree_on(&[$($feature),*]);
        }
    )*};
}

agree_on! {
    numbers_and_names: Floats Math F32 Ints Names Actions History;
    deadlines: Stale Ages Floats Actions Fallbacks Plausible;
    rewriting: Rewrites Actions Fallbacks Floats Stale Vars Plausible;
    past_operators: StepBounds TimeBounds Held Stale Wide;
    effects: Floats Ints Stale Actions Vars Emits Halts Schedules Assumptions Fallbacks StepBounds
        Patterns Plausible;
}

/// What most people run on a table must not fall back to records unnoticed.
#[test]
fn everyday_rules_run_in_lanes() {
    let many: String =
        (0..150).map(|it| format!("hard rule r{it}: e.v < {it} / 75.0 or e.p\n")).collect();
    let action = "action e { v: f64, p: bool, q: bool }";
    let event = "event e { v: f64, p: bool, q: bool }";
    for (declared, items) in [
        (format!("{action} fallback none"), many.as_str()),
        (
            format!("{action} stale 500 ms fallback zero"),
            "hard rule a: abs(e.v) < 1.999\nsoft rule b: e.v < 3 or e.p",
        ),
        (
            format!("{action} stale 500 ms fallback zero"),
            "rule a: limit e.v in -1.0..1.0\nhard rule b: e.v < 1.5",
        ),
        (format!("{event} stale 1 s"), "hard property a: abs(e.v - previous(e.v)) < 1.9"),
        (event.into(), "hard property a: e.q -> historically[:10] not e.p"),
        (event.into(), "hard property a: e.q -> once[0 s:50 ms] e.p"),
        (event.into(), "hard property a: e.v > 1 -> (not e.p since[3:10] e.q)"),
        (event.into(), "hard property a: (e.q -> once[3:10] e.p) and not (not e.q since[10:] e.p)"),
    ] {
        let (mut rng, mut columns) = (Rng::with_seed(1), BTreeMap::<String, Vec<Value>>::new());
        for row in 0..2 * ROWS as i64 {
            let [p, q] = [rng.u8(..5) == 0, rng.u8(..7) == 0].map(Value::Bool);
            let v = Value::Float(if row % 700 == 699 { f64::NAN } else { 2.0 * rng.f64() });
            for (name, cell) in [("time_ms", Value::Int(10 * row)), ("v", v), ("p", p), ("q", q)] {
                columns.entry(name.into()).or_default().push(cell);
            }
        }
        let source = format!("{declared}\n{items}");
        let groups = agree(&wai::compile(&source).unwrap(), &table(&mut rng, columns), &source);
        assert!(groups > 0, "{source}");
    }
}
