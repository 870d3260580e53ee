//! What each past operator keeps, and how a step moves it on.

use wai_emit::{Emitter, Home, Truth};
use wai_ir::{CellId, CellRole, Value};
use wai_program::{Clock, ExprId, Past};

use super::held;
use super::since::{Lane, Update};
use crate::expr::Env;

/// Each has two lanes: what is certainly so, and what is possibly so.
#[derive(Debug)]
pub(super) enum Memory {
    Prev([CellId; 2]),
    /// `steps` counts the timeline's steps, if the bound does.
    Since {
        lanes: [Lane; 2],
        steps: Option<CellId>,
    },
    /// `starts` are the clocks since which the operand has been true.
    Held {
        operand: ExprId,
        starts: [CellId; 2],
        duration: i64,
    },
}

impl Memory {
    pub fn new(e: &mut Emitter<impl Sized>, home: &Home, past: Past, steps: CellId) -> Memory {
        match past {
            Past::Prev(_) => Memory::Prev([(); 2].map(|()| e.bool_cell(home, "prev", false))),
            Past::Since(bound, ..) => Memory::Since {
                lanes: [false, true].map(|errs_high| Lane::new(e, home, bound, steps, errs_high)),
                steps: (bound.clock == Clock::Steps).then_some(steps),
            },
            Past::Held(operand, duration) => {
                let starts = [(); 2].map(|()| e.int_cell(home, "held", held::NOT_HELD));
                starts.into_iter().for_each(|cell| e.b.give_role(cell, CellRole::Instant));
                Memory::Held { operand, starts, duration }
            }
        }
    }

    /// The cells of the two lanes, in pairs that are equal for as long as nothing is unknown.
    pub fn twins(&self) -> Vec<[CellId; 2]> {
        match self {
            Memory::Prev(cells) => vec![*cells],
            Memory::Since { lanes: [certain, possible], .. } => {
                certain.cells().into_iter().zip(possible.cells()).map(<[_; 2]>::from).collect()
            }
            Memory::Held { .. } => Vec::new(),
        }
    }

    /// If it watches its operand between steps, that operand and when its run of truth began.
    pub fn watched_between_steps(&self) -> Option<(ExprId, [CellId; 2])> {
        match *self {
            Memory::Prev(_) | Memory::Since { .. } => None,
            Memory::Held { operand, starts, .. } => Some((operand, starts)),
        }
    }

    /// The operator's truth if `env` were a step, and in `updates` what that step would change.
    pub fn step(
        &self,
        e: &mut Emitter<impl Sized>,
        env: &Env,
        operands: &[Truth],
        updates: &mut Vec<Update>,
    ) -> Truth {
        let inputs: Vec<_> =
            operands.iter().map(|&operand| [operand.yes, e.may(operand)]).collect();
        let [yes, may] = match self {
            Memory::Prev(cells) => [0, 1].map(|lane| {
                updates.push(Update::Set(cells[lane], inputs[0][lane]));
                e.get(cells[lane])
            }),
            Memory::Since { lanes, steps } => {
                let now = steps.map_or(env.instant, |steps| e.get(steps));
                [0, 1]
                    .map(|lane| lanes[lane].step(e, now, inputs[0][lane], inputs[1][lane], updates))
            }
            &Memory::Held { starts, duration, .. } => {
                return held::held(e, env, starts, operands[0], duration);
            }
        };
        Truth::new(yes, e.b.not(may))
    }

    /// The clocks at which its truth may change with no step.
    pub fn edges(&self, e: &mut Emitter<impl Sized>, clock: Value) -> Vec<Value> {
        match self {
            Memory::Prev(_) => Vec::new(),
            Memory::Since { lanes, .. } => {
                lanes.iter().flat_map(|lane| lane.ends(e, clock)).collect()
            }
            &Memory::Held { starts, duration, .. } => {
                held::maturities(e, starts, duration).to_vec()
            }
        }
    }
}
