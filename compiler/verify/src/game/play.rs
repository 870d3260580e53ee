//! One play in which the world wins, against the controller that holds out longest.

use std::time::Instant;

use num_traits::ToPrimitive;
use wai_program::Program;

use super::Stop;
use super::arena::{Arena, Deed, Move};
use super::logic::{Binding, Id, Logic, Substitution};
use super::losses::Losses;
use super::oracle::Oracle;
use super::point::Point;
use crate::Record;

pub(super) fn play(
    losses: &mut Losses,
    program: &Program,
    deadline: Instant,
) -> Result<Option<Vec<Record>>, Stop> {
    let (oracle, regions) = (losses.oracle(deadline), &losses.regions);
    let Arena { logic, terms, start, now, world, controller, duties, is_lost, has_failed, .. } =
        &mut losses.arena;
    let (mut position, mut trace) = (start.clone(), Vec::new());
    loop {
        let Some(time) = position.sum(logic, now).to_i64() else { return Ok(None) };
        if position.holds(logic, *is_lost) {
            // A deadline fires once the trace has reached it.
            if !position.holds(logic, *has_failed)
                || trace.last().is_none_or(|last: &Record| last.time < time)
            {
                trace.push(Record { time, event: None, fields: Vec::new() });
            }
            return Ok(Some(trace));
        }
        let Some(rank) = regions.iter().position(|&it| position.holds(logic, it)) else {
            return Ok(None);
        };
        let (worse, mut table) =
            (&regions[..rank], Table { logic, oracle: &oracle, position: &position });
        let mut made = None;
        for duty in duties.iter() {
            let options: Vec<_> = duty.options.iter().map(|&at| &controller[at]).collect();
            if made.is_some()
                || !table.position.clone().holds(table.logic, duty.arises)
                || table.avoid(&options, worse)?.is_some()
            {
                continue;
            }
            made = table.hold_out(&options, worse)?;
            if let (None, Deed::Send(fields)) = (&made, &options[0].deed) {
                let any = oracle.find(table.logic, &fields.within_domains)?.unwrap_or_default();
                trace.push(fields.record(program, terms, time, &any));
                return Ok(Some(trace));
            }
        }
        let Some((chosen, mut point)) = (match made {
            None => table.press(&Vec::from_iter(world.iter()), worse)?,
            some => some,
        }) else {
            return Ok(None);
        };
        if let Deed::Send(fields) = &chosen.deed {
            trace.push(fields.record(program, terms, time, &point));
        }
        position =
            position.with(chosen.next.iter().map(|(&var, next)| (var, point.value(logic, next))));
    }
}

/// The moves that can be made in one position.
struct Table<'a> {
    logic: &'a mut Logic,
    oracle: &'a Oracle,
    position: &'a Point,
}

/// A move, and the position with the values that were chosen for it.
type Made<'m> = Option<(&'m Move, Point)>;

impl Table<'_> {
    fn lead_to<'m>(&mut self, moves: &[&'m Move], wanted: Id) -> Result<Made<'m>, Stop> {
        for &each in moves {
            let arrives = Substitution::from(each.next.clone()).truth(self.logic, wanted);
            let works = self.logic.all([each.is_allowed, arrives]);
            let mut state = self.logic.cone([works]);
            state.retain(|var| self.logic.is_var(*var) && !each.inputs.contains(var));
            let here: Binding = state
                .into_iter()
                .map(|var| (var, self.position.constant(self.logic, var)))
                .collect();
            let works = Substitution::from(here).truth(self.logic, works);
            if let Some(found) = self.oracle.find(self.logic, &[works])? {
                return Ok(Some((
                    each,
                    self.position.with(each.inputs.iter().map(|&it| (it, found.get(it)))),
                )));
            }
        }
        Ok(None)
    }

    fn avoid<'m>(&mut self, moves: &[&'m Move], regions: &[Id]) -> Result<Made<'m>, Stop> {
        let inside = self.logic.any(regions.to_vec());
        let outside = self.logic.not(inside);
        self.lead_to(moves, outside)
    }

    /// The move that avoids the most regions, counting from the first.
    fn hold_out<'m>(&mut self, moves: &[&'m Move], regions: &[Id]) -> Result<Made<'m>, Stop> {
        bisect(0, regions.len(), |count| self.avoid(moves, &regions[..count]))
    }

    /// The move to the earliest region.
    fn press<'m>(&mut self, moves: &[&'m Move], regions: &[Id]) -> Result<Made<'m>, Stop> {
        bisect(regions.len(), 0, |count| {
            let inside = self.logic.any(regions[..count].to_vec());
            self.lead_to(moves, inside)
        })
    }
}

/// The answer for the count that is nearest to `impossible`, from `easiest` on.
fn bisect<'m>(
    mut easiest: usize,
    mut impossible: usize,
    mut attempt: impl FnMut(usize) -> Result<Made<'m>, Stop>,
) -> Result<Made<'m>, Stop> {
    let mut best = attempt(easiest)?;
    while best.is_some() && easiest.abs_diff(impossible) > 1 {
        let middle = easiest.midpoint(impossible);
        match attempt(middle)? {
            None => impossible = middle,
            better => (best, easiest) = (better, middle),
        }
    }
    Ok(best)
}
