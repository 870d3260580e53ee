//! `realizable`: on cases with known answers, and against a search of the game on the real gate.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use wai::proof::{self, Answer, Options, Record, Standing};
use wai::{Happened, Monitor, Outcome, Program, Status, Value};

use super::{compile, monitor, replay};

fn options() -> Options {
    Options { warnings: false, timeout: Duration::from_secs(240), ..Options::default() }
}

fn answers(program: &Program) -> Vec<Answer> {
    proof::verify(program, &options()).unwrap()
}

fn realizable(program: &Program) -> Option<Answer> {
    wai_verify::realizability(program, &options()).unwrap()
}

/// Whether the gate blocks the trace's last record, or finds a check violated there.
fn ends_badly(monitor: &Monitor, trace: &[Record]) -> bool {
    replay(monitor, trace).iter().any(|what| match what {
        Happened::Action { decision, .. } => decision.outcome == Outcome::Blocked,
        Happened::Check { status, .. } => *status == Status::Violated,
        _ => false,
    })
}

/// The status and the checks. A witness must show the fault, and a rule that is offered must mend
/// the file when it is pasted into it.
fn verdict(source: &str) -> String {
    let program = compile(source);
    let Some(answer) = realizable(&program) else { return "not asked".into() };
    if answer.status == Standing::Refuted {
        assert!(ends_badly(&monitor(program), &answer.witness), "{source}\n{answer:?}");
    }
    let mut words = vec![answer.status.name()];
    words.extend(answer.checks.iter().map(|check| check.name.as_str()));
    if let Some(rule) = answer.message.split('`').find(|part| part.starts_with("hard rule")) {
        let mended = answers(&compile(&format!("{source}\n{rule}")));
        assert!(mended.iter().all(|it| it.status == Standing::Proved), "{mended:?}");
        words.extend(["with", rule.split_once(": ").unwrap().1]);
    }
    words.join(" ")
}

#[test]
fn each_case_gets_its_verdict() {
    for case in include_str!("realizable.txt").split("# ").skip(1) {
        let (title, rest) = case.split_once('\n').unwrap();
        let (source, expected) = rest.split_once("=> ").unwrap();
        assert_eq!(verdict(source), expected.trim(), "{title}");
    }
}

#[test]
fn the_aircraft_of_fret_hovers_in_twelve_steps_and_not_in_six() {
    let source = include_str!("studies/aircraft.wai");
    assert_eq!(verdict(source), "proved");
    let hasty = verdict(&source.replace("STEPS = 12", "STEPS = 6"));
    assert!(hasty.starts_with("refuted") && hasty.ends_with("reaches_hover"), "{hasty}");
}

#[test]
fn the_mixer_of_fret_cannot_both_start_and_stop() {
    let source = include_str!("studies/mixer.wai");
    assert_eq!(verdict(source), "refuted fills stops_first");
    assert_eq!(verdict(&source.replace("STOP_WINS = false", "STOP_WINS = true")), "proved");
}

#[test]
fn the_autopilot_of_fret_has_five_clashes() {
    let mut answers = answers(&compile(include_str!("studies/autopilot.wai")));
    answers.retain(|answer| answer.status != Standing::Proved);
    let clashes = [
        "yields_early engages",
        "evades yields",
        "yields_late recovers",
        "resumes fails",
        "trips rests",
    ];
    let lines: Vec<_> = answers.iter().map(super::line).collect();
    assert_eq!(lines, clashes.map(|it| format!("refuted dilemma_free {it}")));
}

fn random_formula(rng: &mut Rng, depth: u32, looks_ahead: bool) -> String {
    let (low, span) = (rng.u8(0..2), rng.u8(0..3));
    let bound = format!("[{low}:{}]", low + span);
    let choice = rng.u8(0..if depth == 0 { 4 } else { 10 });
    let mut part = |looks_ahead| random_formula(rng, depth - 1, looks_ahead);
    match choice {
        0 => "e.a".into(),
        1 => "(not e.a)".into(),
        2 => format!("(c.x == {span})"),
        3 => format!("(c.x != {span})"),
        4 => format!("({} or {})", part(looks_ahead), part(looks_ahead)),
        5 => format!("({} and {})", part(looks_ahead), part(looks_ahead)),
        _ if !looks_ahead => format!("(prev {})", part(false)),
        6 => format!("(next {})", part(true)),
        7 => format!("(eventually{bound} {})", part(true)),
        8 => format!("(always{bound} {})", part(true)),
        _ => format!("({} until{bound} {})", part(true), part(true)),
    }
}

fn random_file(rng: &mut Rng) -> String {
    let mut file = "event e { a: bool = false }\naction c { x: int in 0..2 = 0 }\n".to_owned();
    if rng.bool() {
        file += "hard rule slew: abs(c.x - (previous(c.x) ?? 0)) <= 1\n";
    }
    for number in 0..rng.u8(1..3) {
        let steps = if rng.bool() { "c" } else { "c, e" };
        let (cause, effect) = (random_formula(rng, 1, false), random_formula(rng, 2, true));
        let (operator, x) =
            (["next", "eventually[:2]", "always[:1]"][rng.usize(..3)], rng.u8(0..3));
        file += &format!(
            "hard property p{number} on {steps}: {cause} -> {operator} (c.x == {x} or {effect})\n"
        );
    }
    file
}

/// The game, played out on the compiled gate.
struct Search {
    monitor: Monitor,
    trace: Vec<Record>,
}

impl Search {
    fn survives(
        &mut self,
        (event, field, value): (&str, &str, Value),
        then: impl FnOnce(&mut Search) -> bool,
    ) -> bool {
        self.trace.push(Record {
            time: 0,
            event: Some(event.into()),
            fields: vec![(field.into(), value)],
        });
        let survives = !ends_badly(&self.monitor, &self.trace) && then(self);
        self.trace.pop();
        survives
    }

    fn can_command(&mut self, moves: usize) -> bool {
        (0..3).any(|x| self.survives(("c", "x", Value::Int(x)), |it| it.holds_out(moves)))
    }

    /// Whether some controller gets through this many of the world's moves.
    fn holds_out(&mut self, moves: usize) -> bool {
        let Some(left) = moves.checked_sub(1) else { return true };
        self.can_command(left)
            && [false, true].into_iter().all(|a| {
                self.survives(("e", "a", Value::Bool(a)), |it| {
                    it.holds_out(left) || it.can_command(left)
                })
            })
    }
}

#[test]
fn random_games_agree_with_a_search_on_the_gate() {
    const MOVES: usize = 5;
    let mut counts = [0; 2];
    for seed in 0..24 {
        let source = random_file(&mut Rng::with_seed(seed));
        let Ok(program): Result<Arc<Program>, _> = crate::compiled::compile_any(&source) else {
            continue;
        };
        let Some(answer) = realizable(&program) else { continue };
        let mut search = Search { monitor: monitor(program), trace: Vec::new() };
        match answer.status {
            Standing::Proved => assert!(search.holds_out(MOVES), "{source}"),
            Standing::Refuted => {
                assert!(ends_badly(&search.monitor, &answer.witness), "{source}\n{answer:?}");
                assert!(answer.witness.len() > MOVES || !search.holds_out(MOVES + 2), "{source}");
            }
            Standing::Undecided => panic!("{source}\n{}", answer.message),
        }
        counts[usize::from(answer.status == Standing::Proved)] += 1;
    }
    assert!(counts.iter().all(|&count| count >= 3), "{counts:?}");
}
