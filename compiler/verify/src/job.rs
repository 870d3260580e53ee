//! One run of `wai verify`: its tasks, each within the limits.

use serde::{Deserialize, Serialize};
use wai_program::Program;

use crate::limits::{Limits, Stop};
use crate::model::Model;
use crate::prover::Prover;
use crate::questions::{Task, conclude};
use crate::{Answer, Error, Options, Question};

/// Tasks are given by their position.
#[derive(Serialize, Deserialize)]
enum Progress {
    /// The program cannot be lowered.
    Refused,
    Begun(usize),
    Done(usize, Vec<Answer>),
}

/// The part of `wai verify` that Z3 answers, which is all of it but the search of a finite model.
pub fn prove(program: &Program, options: &Options) -> Result<Vec<Answer>, Error> {
    answer(program, Task::all(program, options.warnings), options)
}

/// That question alone, for its tests.
pub fn realizability(program: &Program, options: &Options) -> Result<Option<Answer>, Error> {
    let answers = answer(program, Task::for_realizability(program), options)?;
    Ok(answers.into_iter().find(|it| it.question == Question::Realizable))
}

fn answer(program: &Program, tasks: Vec<Task>, options: &Options) -> Result<Vec<Answer>, Error> {
    let limits = Limits::new(options);
    let mut results: Vec<Option<Vec<Answer>>> = vec![None; tasks.len()];
    // A task that has to be ended takes its process with it, so the rest start afresh.
    while results.iter().any(Option::is_none) {
        let open = tasks.iter().copied().enumerate().filter(|&(at, _)| results[at].is_none());
        let open: Vec<_> = open.collect();
        let earlier = results.iter().flatten().flatten().cloned().collect();
        let (progress, stop) = limits.run(|send| work(program, &open, earlier, &limits, send))?;
        let mut present = None;
        for each in progress {
            match each {
                Progress::Refused => _ = Model::new(program)?,
                Progress::Begun(at) => present = Some(at),
                Progress::Done(at, answers) => (present, results[at]) = (None, Some(answers)),
            }
        }
        let stop = stop.unwrap_or(Stop::Crash);
        for (at, task) in open {
            if stop == Stop::Time || present.is_none_or(|present| present == at) {
                results[at].get_or_insert_with(|| task.give_up(program, stop.reason()));
            }
        }
    }
    Ok(conclude(program, tasks.into_iter().zip(results.into_iter().flatten())))
}

fn work(
    program: &Program,
    tasks: &[(usize, Task)],
    mut earlier: Vec<Answer>,
    limits: &Limits<'_>,
    send: &dyn Fn(Progress),
) {
    let Ok(models) = Model::new(program).map(|model| [model]) else {
        return send(Progress::Refused);
    };
    let mut prover = Prover::new(&models, limits);
    for &(at, task) in tasks {
        send(Progress::Begun(at));
        let answers = task.ask(&mut prover, &earlier, limits);
        earlier.extend(answers.iter().cloned());
        send(Progress::Done(at, answers));
    }
    // The process ends here, which is quicker than freeing it all.
    std::mem::forget(prover);
}
