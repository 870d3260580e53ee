//! Random queries on random traces, against their definitions.

mod pattern;
mod select;

use fastrand::Rng;
use wai_gate::Detail;
use wai_schema::{EventId, Value};

use self::select::Select;
use crate::compiled::{Compiled, FEEDINGS, Input};
use crate::line::Line;

const SECOND: i64 = 1_000_000_000;
const EVENTS: [&str; 3] = ["a", "b", "c"];

/// Values are small whole numbers, so that sums are exact in any order.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Event {
    /// In seconds.
    time: i64,
    kind: usize,
    id: Option<i64>,
    x: Option<i64>,
}

/// A row's time in seconds, its step unless time alone made it, and its values.
type Row = (i64, Option<u64>, Vec<Option<f64>>);

fn trace(rng: &mut Rng, has_unknown: bool) -> Vec<Event> {
    let (mut time, keys) = (rng.i64(-3..3), rng.i64(1..9));
    let event = |_| {
        time += [0, 0, 1, 1, 1, 2, 7][rng.usize(..7)];
        let [id, x] =
            [keys, 6].map(|end| Some(rng.i64(0..end)).filter(|_| !has_unknown || rng.u8(..12) > 0));
        Event { time, kind: rng.usize(..4) % 3, id, x }
    };
    (0..40).map(event).collect()
}

fn compile(first: &str, header: &str, statement: &str) -> Compiled {
    let declare = |(kind, name)| {
        format!("{} {name} {{ id: int, x: f64 }}\n", if kind == 0 { first } else { "event" })
    };
    let source = format!(
        "{}{header} q: {statement}",
        EVENTS.iter().enumerate().map(declare).collect::<String>()
    );
    let program =
        crate::compiled::compile_any(&source).unwrap_or_else(|error| panic!("{source}\n{error}"));
    Compiled::new(&program, [Detail::Causes, Detail::Margins][statement.len() % 2]).unwrap()
}

fn run(compiled: &Compiled, trace: &[Event], rng: &mut Rng) -> Vec<Line> {
    let input = |event: &Event| -> Input {
        let (id, x) = (event.id.map(Value::Int), event.x.map(|x| Value::Float(x as f64)));
        let fields = [("id", id), ("x", x)]
            .map(|(name, value)| (name.into(), value.unwrap_or(Value::Unknown)));
        (event.time * SECOND, Some((EventId(event.kind as u32), fields.into())))
    };
    compiled.run(&trace.iter().map(input).collect::<Vec<_>>(), FEEDINGS[rng.usize(..3)]).unwrap()
}

fn rows(lines: &[Line]) -> Vec<Row> {
    let row = |line: &Line| {
        let fields = line.text.strip_prefix("q {")?.trim_end_matches('}').split(", ");
        Some((
            line.time / SECOND,
            line.step,
            fields.map(|field| field.rsplit(' ').next()?.parse().ok()).collect(),
        ))
    };
    lines.iter().filter_map(row).collect()
}

/// The rows of one step have no order, and a deviation is compared to nine places.
fn normal(rows: Vec<Row>) -> Vec<String> {
    let mut rows: Vec<_> =
        rows.iter().map(|(time, step, values)| (*time, *step, format!("{values:.9?}"))).collect();
    rows.sort();
    rows.iter().map(|row| format!("{row:?}")).collect()
}

/// A statement, its rows by definition, and whether it may gate `a`.
type Case = (String, Box<dyn Fn(&[Event]) -> Vec<Row>>, bool);

fn case(rng: &mut Rng, is_pattern: bool) -> Case {
    if is_pattern {
        let pattern = pattern::Whole::random(rng);
        (pattern.to_string(), Box::new(move |trace| pattern.rows(trace)), true)
    } else {
        let select = Select::random(rng);
        let (statement, may_gate) = (select.to_string(), select.may_gate());
        (statement, Box::new(move |trace| select.rows(trace)), may_gate)
    }
}

fn cases(count: u64, mut check: impl FnMut(&mut Rng, Case)) {
    let count = std::env::var("WAI_QUERY_CASES").map_or(count, |count| count.parse().unwrap());
    for seed in 0..count {
        let mut rng = Rng::with_seed(seed);
        let case = case(&mut rng, seed % 3 == 0);
        check(&mut rng, case);
    }
}

#[test]
fn rows_are_those_of_the_definition() {
    let mut total = 0;
    cases(150, |rng, (statement, literal, _)| {
        let compiled =
            compile("event", if rng.bool() { "query" } else { "hard query" }, &statement);
        for round in 0..10 {
            let trace = trace(rng, round % 2 == 1);
            let (found, expected) =
                (normal(rows(&run(&compiled, &trace, rng))), normal(literal(&trace)));
            total += found.len();
            assert_eq!(found, expected, "{statement}\n{trace:?}");
        }
    });
    assert!(total > 10_000, "only {total} rows were compared");
}

/// Whatever the unknown values really were, the check has said something by the first row.
#[test]
fn a_check_is_silent_only_while_no_row_is_possible() {
    cases(90, |rng, (statement, literal, _)| {
        // `count(x)` asks how many values are known, which an unknown one leaves in no doubt.
        let statement = Some(statement).filter(|statement| !statement.contains("having count(s"));
        let Some(statement) = statement else { return };
        let compiled = compile("event", "hard query", &statement);
        for round in 0..10 {
            let trace = trace(rng, round > 0);
            let lines = run(&compiled, &trace, rng);
            assert!(
                round > 0 || lines.iter().all(|line| line.text != "q unknown"),
                "{statement}\n{trace:?}"
            );
            let fill = |event: &Event| Event {
                id: event.id.or(Some(rng.i64(0..4))),
                x: event.x.or(Some(rng.i64(0..6))),
                ..*event
            };
            let truth: Vec<_> = trace.iter().map(fill).collect();
            if let Some(first) = literal(&truth).iter().map(|row| row.0).min() {
                let is_told =
                    lines.iter().any(|line| line.time <= first * SECOND && !line.is_output);
                assert!(is_told, "{statement}\nat {first}\n{trace:?}\n{truth:?}");
            }
        }
    });
}

/// An action is blocked exactly if it would make a row, given the actions that were let through.
#[test]
fn the_gate_blocks_the_actions_that_would_make_a_row() {
    cases(90, |rng, (statement, literal, may_gate)| {
        let Some(compiled) = may_gate.then(|| compile("action", "hard query", &statement)) else {
            return;
        };
        for _ in 0..4 {
            let (trace, mut released) = (trace(rng, false), Vec::new());
            let lines = run(&compiled, &trace, rng);
            for (step, &event) in (0..).zip(&trace) {
                released.push(event);
                let own = Some(released.len() as u64 - 1);
                let makes_row =
                    event.kind == 0 && literal(&released).iter().any(|row| row.1 == own);
                let is_blocked = lines
                    .iter()
                    .any(|line| line.step == Some(step) && line.text.contains("blocked"));
                assert_eq!(is_blocked, makes_row, "{statement}\nstep {step} of {trace:?}");
                if is_blocked {
                    // It still tells the time.
                    released.last_mut().unwrap().kind = EVENTS.len();
                }
            }
        }
    });
}
