//! The prover: on cases with known answers, and against enumeration and random traces.

mod arguments;
mod diff;
mod edits;
mod enumeration;
mod interventions;
mod random;
mod random_edits;
mod realizable;
mod solve;
mod suite;

use std::sync::Arc;
use std::time::{Duration, Instant};

use wai::proof::{self, Answer, Options, Question, Record, Standing};
use wai::{Detail, Happened, Monitor, Program, Report, Verdict};

fn compile(source: &str) -> Arc<Program> {
    crate::compiled::compile_any(source).unwrap_or_else(|error| panic!("{source}\n{error}"))
}

fn monitor(program: Arc<Program>) -> Monitor {
    Monitor::compile(program, Detail::Causes).unwrap()
}

/// What the ordinary gate says at the last record.
fn replay(monitor: &Monitor, trace: &[Record]) -> Vec<Happened> {
    let (program, mut gate) = (monitor.program(), monitor.start().unwrap());
    let mut happened = Vec::new();
    for (index, Record { time, event, fields }) in trace.iter().enumerate() {
        happened.clear();
        let keep = |verdict: &Verdict<'_>| happened.push(Report::new(program, verdict).what);
        match event.as_ref().and_then(|name| program.schema.find(name)) {
            Some(event) => gate.feed_values(event, *time, fields, keep).unwrap(),
            None if index + 1 == trace.len() => gate.advance(*time, keep).unwrap(),
            None => {
                let mut batch = wai::Batch::new();
                batch.push_clock(*time);
                gate.feed(&batch, keep).unwrap()
            }
        }
    }
    happened
}

fn line(answer: &Answer) -> String {
    let status = if answer.question.is_warning() { "warning" } else { answer.status.name() };
    let names: String = answer.checks.iter().map(|check| format!(" {}", check.name)).collect();
    format!("{status} {}{names}", answer.question.name())
}

/// Each case is a title, rules, and after `=>` every answer but those that are proved.
#[test]
fn each_case_gets_its_answers() {
    let mut failures = Vec::new();
    for case in include_str!("cases.txt").split("# ").skip(1) {
        let (title, rest) = case.split_once('\n').unwrap();
        let mut parts = rest.split("=> ").map(str::trim);
        let (program, expected) = (compile(parts.next().unwrap()), parts.collect::<Vec<_>>());
        let mut answers = proof::verify(&program, &Options::default()).unwrap();
        answers.retain(|answer| answer.status != Standing::Proved || answer.question.is_warning());
        let got = answers.iter().enumerate().map(|(index, answer)| match expected.get(index) {
            Some(it) if it.contains(" with ") => {
                format!("{} with {}", line(answer), proof::show_situation(answer).join(", "))
            }
            _ => line(answer),
        });
        if got.clone().ne(expected.iter().copied()) {
            failures.push(format!("{title}: {:#?}", got.collect::<Vec<_>>()));
        }
        let dilemmas = answers.iter().filter(|it| it.question == Question::DilemmaFree);
        for dilemma in dilemmas.filter(|it| it.status == Standing::Refuted) {
            let is_shown = replay(&monitor(program.clone()), &dilemma.witness).iter().any(|what| {
                let Happened::Action { decision, .. } = what else { return false };
                decision
                    .failed()
                    .any(|(id, _)| dilemma.checks.iter().any(|it| it.name == program[id].item.name))
            });
            assert!(is_shown, "{title}: {dilemma:?}");
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// It fails only after a billion events.
const ENDLESS: &str = "
    event tick { }
    var n: int = 0
    rule count: if tick then set n = n + 1
    prove small: n < 1000000000";

#[test]
fn running_out_of_time_is_undecided() {
    let options = Options { timeout: Duration::from_millis(200), ..Options::default() };
    let answers = proof::verify(&compile(ENDLESS), &options).unwrap();
    assert!(answers.iter().map(line).any(|line| line == "undecided claim small"), "{answers:?}");
}

/// Its loops over slices, obligations and rows nest, so one step of it has countless terms.
#[test]
fn a_step_that_is_too_large_to_follow_is_undecided() {
    let program = compile(
        "event odom { x: f64, mode: int } stale 33 us
         event bump { x: f64 }
         event warn { id: int }
         event alert { x: f64, id: int }
         action cmd { v: f64, id: int } stale 6 us fallback { v: 1.5, id: warn.id }
         query modes: select mode from odom#length(3)
         query bumps: select x from bump(x >= -1) order by x
         var level: int = 2
         rule nudge: if once[:6 us] bumps(x > -1) then emit cmd { v: 1.5, id: 2 }
         rule tell: if previous(odom.x) != odom.x then emit alert { x: previous(bump.x), id: 4 }
         hard rule told for each id: once alert(x >= 1.5)
         hard property slow: warn.id < -1 -> cmd.v < 0.5 until[1 us:7 us] modes.mode == 2
         hard property moves: level >= 4 -> ((eventually[4 us:9 us] cmd.v > 0)
             until[:6 us] (age(cmd) <= 3 us until[:12 us] rises(modes.mode != 0)))",
    );
    let options = Options { timeout: Duration::from_millis(200), ..Options::default() };
    let answers = proof::verify(&program, &options).unwrap();
    assert!(answers.iter().any(|it| it.status == Standing::Undecided), "{answers:?}");
}

#[test]
fn a_job_can_be_cancelled() {
    let options = Options { timeout: Duration::from_secs(3600), ..Options::default() };
    let (cancel, started) = (options.cancel.clone(), Instant::now());
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(100));
        cancel.cancel();
    });
    assert!(matches!(proof::verify(&compile(ENDLESS), &options), Err(proof::Error::Cancelled)));
    assert!(started.elapsed() < options.timeout / 60);
}
