//! Each way in which a program can be run, and the comparison of their verdicts.

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use wai::proof::Record;
use wai_analysis::with_all_sharing;
use wai_gate::{Detail, with_all_checks};

use super::Counts;
use crate::agreement::inputs;
use crate::built::{self, BackEnd};
use crate::compiled::{Compiled, FEEDINGS, Feeding, Input};
use crate::line::{Line, normalise};
use crate::literal::evaluate;
use crate::model::{Program, Stamped};
use crate::random::{Case, shrink};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// The code that users run, fed in each way.
    Replay(Detail),
    /// The same with every index tested.
    Checked(Detail),
    /// The same with as much code shared between events and actions as can be.
    Shared(Detail),
    /// The code of a live gate, with every index tested.
    Live(Detail),
    /// The prover's executor.
    Prover,
    Built(BackEnd, Detail),
}

/// What says which verdicts are right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    Literal,
    Replay,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    FrontEnd,
    BackEnd,
    Run,
    Verdicts,
}

struct Failure {
    stage: Stage,
    way: Way,
    trace: usize,
    message: String,
}

/// Panics with the seed and a shrunk case unless all the ways agree with the reference.
pub fn agree(
    seed: u64,
    program: &Program,
    traces: &[Vec<Stamped>],
    reference: Reference,
    ways: &[Way],
    counts: &mut Counts,
) {
    let program = &match reference {
        Reference::Literal => hiding_nothing(program),
        Reference::Replay => program.clone(),
    };
    let Err(failure) = compare(program, traces, reference, ways, counts) else { return };
    let again = |case: &Case| {
        let traces = std::slice::from_ref(&case.trace);
        compare(&case.program, traces, reference, &[failure.way], &mut Counts::default()).err()
    };
    // Any error would do for the front end, so its message must stay too.
    let headline = |it: &Failure| it.message.lines().next().map(String::from);
    let is_alike = |other: Failure| {
        other.stage == failure.stage
            && (other.stage == Stage::Verdicts || headline(&other) == headline(&failure))
    };
    let case = Case { program: program.clone(), trace: traces[failure.trace].clone() };
    let case = shrink(case, |case| again(case).is_some_and(is_alike));
    let message = again(&case).map_or(failure.message, |failure| failure.message);
    panic!(
        "WAI_SEED={seed} WAI_CASES=1: {:?} against {reference:?}\n{case}\n{message}",
        failure.way
    );
}

/// The evaluator does not know what silent sensors hide, so those that hide something lose their
/// `stale`. The other tests here and those in `silence` keep it.
fn hiding_nothing(program: &Program) -> Program {
    let mut program = program.clone();
    while let Ok(typed) = crate::compiled::compile_any(&program.source())
        && let Some(sensor) = wai_analysis::Silence::of(&typed).bearing_on_actions().first()
    {
        let name = &typed.schema[sensor.event].name;
        let event = program.events.iter_mut().find(|event| event.name == *name).unwrap();
        event.stale.take().unwrap();
    }
    program
}

fn compare(
    program: &Program,
    traces: &[Vec<Stamped>],
    reference: Reference,
    ways: &[Way],
    counts: &mut Counts,
) -> Result<(), Failure> {
    let fail = |stage, way, trace| move |message| Failure { stage, way, trace, message };
    let typed = caught(|| {
        crate::compiled::compile_any(&program.source()).map_err(|error| error.to_string())
    })
    .map_err(fail(Stage::FrontEnd, ways[0], 0))?;
    let fed: Vec<_> = traces.iter().map(|trace| inputs(program, &typed, trace)).collect();
    let run = |compiled: &Compiled, way, trace: usize, feeding| {
        caught(|| compiled.run(&fed[trace], feeding).map_err(|error| error.to_string()))
            .map_err(fail(Stage::Run, way, trace))
    };
    let expected: Vec<_> = match reference {
        Reference::Literal => traces.iter().map(|it| normalise(evaluate(program, it))).collect(),
        Reference::Replay => {
            let compiled = caught(|| Compiled::new(&typed, Detail::Costs)).map_err(fail(
                Stage::BackEnd,
                ways[0],
                0,
            ))?;
            let each = (0..fed.len()).map(|at| run(&compiled, ways[0], at, Feeding::OneBatch));
            each.collect::<Result<_, _>>()?
        }
    };
    expected.iter().flatten().for_each(|line| counts.note(line));
    for &way in ways {
        let compiled = caught(|| match way {
            Way::Replay(detail) => Compiled::new(&typed, detail).map(Some),
            Way::Checked(detail) => with_all_checks(|| Compiled::new(&typed, detail)).map(Some),
            Way::Shared(detail) => {
                with_all_sharing(|| with_all_checks(|| Compiled::new(&typed, detail))).map(Some)
            }
            Way::Live(detail) => with_all_checks(|| Compiled::live(&typed, detail)).map(Some),
            Way::Prover | Way::Built(..) => Ok(None),
        });
        let Some(compiled) = compiled.map_err(fail(Stage::BackEnd, way, 0))? else {
            let difference = caught(|| match way {
                Way::Built(back_end, detail) => {
                    Ok(built::difference(&typed, detail, &fed, back_end))
                }
                _ => by_the_prover(&typed, &fed, counts),
            });
            match difference.map_err(fail(Stage::Run, way, 0))? {
                Some((trace, message)) => return Err(fail(Stage::Verdicts, way, trace)(message)),
                None => continue,
            }
        };
        for (trace, feeding) in (0..fed.len()).flat_map(|at| FEEDINGS.map(|it| (at, it))) {
            let found = run(&compiled, way, trace, feeding)?;
            same(program, &expected[trace], &found, compiled.detail)
                .map_err(|lines| format!("fed as {feeding:?}\n{lines}"))
                .map_err(fail(Stage::Verdicts, way, trace))?;
            counts.add("runs of machine code", 1);
        }
    }
    Ok(())
}

/// The first trace on which the executor and the machine code differ, and how.
fn by_the_prover(
    program: &Arc<wai::Program>,
    traces: &[Vec<Input>],
    counts: &mut Counts,
) -> Result<Option<(usize, String)>, String> {
    let record = |(time, event): &Input| {
        let (event, fields) = event.clone()?;
        Some(Record { time: *time, event: Some(program.schema[event].name.clone()), fields })
    };
    let traces: Vec<Vec<_>> =
        traces.iter().map(|it| it.iter().filter_map(record).collect()).collect();
    let found = wai_verify::crosscheck(program, &traces).map_err(|error| error.to_string())?;
    counts.add("records given to the prover's executor", traces.iter().map(Vec::len).sum());
    counts.add("records that it followed", found.iter().map(|it| it.records).sum());
    Ok(found.into_iter().enumerate().find_map(|(trace, it)| Some((trace, it.difference?))))
}

/// Turns a panic into an error, so that its case is shrunk like any other.
fn caught<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Err(format!("it panics\n{}", text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("")))
    })
}

fn same(
    program: &Program,
    expected: &[Line],
    found: &[Line],
    detail: Detail,
) -> Result<(), String> {
    let agreed = expected.iter().zip(found).take_while(|(a, b)| a.agrees(b, detail)).count();
    if agreed == expected.len().max(found.len()) {
        return Ok(());
    }
    // A slice is freed once it holds nothing, and a higher `Detail` gives it more to hold.
    let fills = |lines: &[Line]| {
        let step = lines[agreed..].chunk_by(|a, b| (a.time, a.step) == (b.time, b.step)).next();
        let full = step.into_iter().flatten().find(|line| line.text.contains(" at capacity"));
        full.map(|line| (line.time, line.step))
    };
    let has_few_slices =
        program.items.iter().any(|it| !it.keys.is_empty() && it.capacity.is_some());
    if has_few_slices && fills(expected) != fills(found) {
        return Ok(());
    }
    let mut text = String::new();
    let parts = [
        ("both", &expected[..agreed]),
        ("expected", &expected[agreed..]),
        ("found", &found[agreed..]),
    ];
    for (side, lines) in parts {
        lines.iter().for_each(|line| writeln!(text, "{side:>8}: {line}").unwrap());
    }
    Err(text)
}
