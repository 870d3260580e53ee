//! Realizability as a game: the world sends events, and the controller has to keep the rules.
//!
//! The gate's steps are run on terms as for any proof, and read as exact arithmetic (`reals`).
//! With what is left of future obligations (`obligations`) they are the moves (`arena`). `losses`
//! works out who wins, `play` shows how the world does, and `cure` how to keep a controller safe.

mod arena;
mod cure;
mod facts;
mod fields;
mod logic;
mod losses;
mod obligations;
mod oracle;
mod play;
mod point;
mod reals;

use std::time::Instant;

use wai_program::{CheckId, Program};
use wai_schema::EventId;

use self::arena::Arena;
pub(crate) use self::cure::Spelt;
use self::logic::Sort;
use self::losses::{Losses, Winner};
use self::oracle::Z3;
use crate::Record;
use crate::model::Model;

/// How often the controller may send each action at a deadline, in the games that are tried.
const BURSTS: [i64; 2] = [1, 32];

/// Why there is no winner.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stop {
    /// With what the rules do that no game covers.
    Outside(&'static str),
    OutOfTime,
    Endless,
    /// It depends on how often the controller runs.
    Pace,
}

pub(crate) struct Game {
    losses: Losses,
    pub is_won: bool,
}

fn model_of(program: &Program) -> Result<Model, Stop> {
    // Silence blocks whatever the controller does, and `fallback_safe` asks about that.
    let mut program = program.clone();
    program.behaviours.iter_mut().for_each(|behaviour| behaviour.stale = None);
    Model::without_obligations(&program).map_err(|_| Stop::Outside("they are too large"))
}

/// A trace that the game permits, and that ends where it permits no value of the action.
pub(crate) fn way_into_dilemma(
    program: &Program,
    owed: &[CheckId],
    action: EventId,
    deadline: Instant,
) -> Option<Vec<Record>> {
    let arena = Arena::new(&[model_of(program).ok()?], owed, BURSTS[0]).ok()?;
    let duty = arena.duties.iter().position(|it| it.asked == Some(action))?;
    let mut losses = Losses::new(arena, &Z3::new(deadline)).ok()?;
    losses.can_strand(duty).ok()?.then_some(())?;
    play::play(&mut losses, program, deadline).ok()?
}

impl Game {
    /// `owed` are the properties whose obligations the controller has to meet.
    pub fn solve(program: &Program, owed: &[CheckId], deadline: Instant) -> Result<Game, Stop> {
        let models = [model_of(program)?];
        for burst in BURSTS {
            let mut losses = Losses::new(Arena::new(&models, owed, burst)?, &Z3::new(deadline))?;
            match losses.winner()? {
                Winner::Controller => return Ok(Game { losses, is_won: true }),
                _ if !losses.arena.is_exact => return Err(arena::NOT_FOLLOWED),
                Winner::World => return Ok(Game { losses, is_won: false }),
                Winner::WorldIfUnhurried if !losses.arena.has_deadlines => break,
                Winner::WorldIfUnhurried => {}
            }
        }
        Err(Stop::Pace)
    }

    /// Whether floats, which the game takes as exact numbers, have a part in it.
    pub fn has_floats(&self) -> bool {
        let Arena { logic, controller, is_lost, .. } = &self.losses.arena;
        let moves = controller.iter().chain(&self.losses.arena.world);
        let roots =
            moves.flat_map(|it| it.next.values().flat_map(|it| it.roots()).chain([it.is_allowed]));
        logic.cone(roots.chain([*is_lost])).into_iter().any(|id| logic.sort(id) == Sort::Real)
    }

    /// How the world wins.
    pub fn play(&mut self, program: &Program, deadline: Instant) -> Option<Vec<Record>> {
        play::play(&mut self.losses, program, deadline).ok().flatten()
    }

    /// Conditions on actions, added to the program's expressions, that may keep any controller safe.
    pub fn cures(&mut self, program: &mut Program, deadline: Instant) -> Vec<(EventId, Spelt)> {
        cure::cures(&mut self.losses, program, deadline).unwrap_or_default()
    }
}
