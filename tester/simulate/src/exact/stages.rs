//! The order in which the draws of a step are settled. Free choices come before random draws, so
//! that none can foresee its luck, except for the draws that a choice itself reads.

use std::collections::HashSet;

use wai::Program;
use wai::model::{Draw, DrawKind};
use wai::program::Expr;

/// Indices among the model's draws: some choices, and the random draws that follow them.
#[derive(Clone, Default)]
pub(super) struct Stage {
    pub choices: Vec<usize>,
    pub randoms: Vec<usize>,
}

pub(super) fn is_choice(draw: &Draw) -> bool {
    matches!(draw.kind, DrawKind::Choice(_))
}

/// There is at least one.
pub(super) fn stages(program: &Program, draws: &[Draw]) -> Vec<Stage> {
    let read = Vec::from_iter(draws.iter().map(|draw| read_by(program, draws, draw)));
    // How many stages earlier than the draw `at` the draw `before` must be, which it reads.
    let lead =
        |at: usize, before: usize| usize::from(is_choice(&draws[at]) && !is_choice(&draws[before]));
    let mut places = vec![0; draws.len()];
    for at in 0..draws.len() {
        let earliest = read[at].iter().map(|&before| places[before] + lead(at, before)).max();
        places[at] = earliest.unwrap_or(0);
    }
    // Each choice stays as early as it can be, and each random draw moves as late.
    let last = places.iter().copied().max().unwrap_or(0);
    (0..draws.len()).filter(|&at| !is_choice(&draws[at])).for_each(|at| places[at] = last);
    for at in (0..draws.len()).rev() {
        for &before in &read[at] {
            places[before] = places[before].min(places[at] - lead(at, before));
        }
    }
    let mut stages = vec![Stage::default(); last + 1];
    for (at, draw) in draws.iter().enumerate() {
        let Stage { choices, randoms } = &mut stages[places[at]];
        if is_choice(draw) { choices } else { randoms }.push(at);
    }
    stages
}

/// The draws that its condition and its parameters read.
fn read_by(program: &Program, draws: &[Draw], draw: &Draw) -> Vec<usize> {
    let mut pending = [&draw.parameters[..], &[draw.condition]].concat();
    let (mut seen, mut read) = (HashSet::new(), Vec::new());
    while let Some(id) = pending.pop() {
        if !seen.insert(id) {
            continue;
        }
        program.exprs[id].for_each_operand(|operand| pending.push(operand));
        let Expr::Field(event, path) = &program.exprs[id] else { continue };
        // An element at a computed index may be any of its `let`.
        let is_plain = draws.iter().any(|other| other.field == id);
        let may_be = |other: &Draw| match &program.exprs[other.field] {
            Expr::Field(theirs, steps) if !is_plain => {
                (theirs, steps.first()) == (event, path.first())
            }
            _ => other.field == id,
        };
        read.extend(
            (0..draws.len()).filter(|&at| draws[at].layer < draw.layer && may_be(&draws[at])),
        );
    }
    read
}
