//! The positions from which the world can force a loss, found backwards from the lost ones.
//!
//! Z3 finds one such position at a time. The move that is made there becomes a formula of the
//! position, and the conditions on which that move works, with none to spare, are a whole *region*.

use std::time::Instant;

use rustc_hash::FxHashSet;

use super::Stop;
use super::arena::{Arena, Deed, Duty, Move};
use super::facts::facts;
use super::logic::{Binding, Id, Logic, Substitution, Sum, Value};
use super::oracle::{Oracle, Z3};
use super::point::Point;

const MAX_REGIONS: usize = 4000;

pub(super) enum Winner {
    Controller,
    World,
    /// The world wins, but perhaps only because the controller does nothing while time passes.
    WorldIfUnhurried,
}

pub(super) struct Losses {
    pub arena: Arena,
    z3: Z3,
    facts: Id,
    /// From each, the world can force the play into an earlier one.
    pub regions: Vec<Id>,
    /// Knows that the position is in none of them.
    outside: Oracle,
    answers: Vec<Answers>,
    /// Regions from which the world wins by waiting, and until when it waits.
    waits: Vec<(Id, Sum)>,
}

/// What is known of one of the controller's moves.
struct Answers {
    after: Substitution,
    /// That the move is allowed, and leads to none of the first `regions`.
    is_safe: Id,
    regions: usize,
    /// Knows `is_safe`, and that the position is in none of those regions.
    oracle: Oracle,
    /// Ways to choose the move's inputs that have served somewhere.
    tactics: Vec<Substitution>,
}

impl Losses {
    pub fn new(mut arena: Arena, z3: &Z3) -> Result<Losses, Stop> {
        let facts = facts(&mut arena, z3)?;
        let answers = arena.controller.iter().map(|it| Answers {
            after: it.next.clone().into(),
            is_safe: it.is_allowed,
            regions: 0,
            oracle: z3.oracle(&arena.logic, &[facts, it.is_allowed]),
            tactics: Vec::new(),
        });
        let (answers, outside) = (answers.collect(), z3.oracle(&arena.logic, &[facts]));
        let (regions, waits) = Default::default();
        Ok(Losses { arena, z3: z3.clone(), facts, regions, outside, answers, waits })
    }

    pub fn winner(&mut self) -> Result<Winner, Stop> {
        self.add(self.arena.is_lost)?;
        let mut afters: Vec<_> = self.arena.world.iter().map(|it| it.next.clone().into()).collect();
        let (mut traced, mut loser) = (0, Winner::World);
        loop {
            let known = self.regions.len();
            for duty in 0..self.arena.duties.len() {
                self.find_stranded(duty)?;
                while traced < self.regions.len() && !self.has_start() {
                    self.trace_new(&mut traced, &mut afters)?;
                }
            }
            if self.has_start() {
                return Ok(loser);
            } else if self.regions.len() > known {
                continue;
            } else if self.waits.is_empty() {
                return Ok(Winner::Controller);
            }
            let mut certain = self.unavoidable_waits()?;
            if certain.is_empty() {
                (certain, loser) = (self.waits.clone(), Winner::WorldIfUnhurried);
            }
            self.waits.retain(|wait| !certain.contains(wait));
            certain.into_iter().try_for_each(|wait| self.add(wait.0))?;
        }
    }

    /// Whether some play that the gate permits, however foolish, comes to where the duty cannot be
    /// met. The regions then lead there.
    pub fn can_strand(&mut self, duty: usize) -> Result<bool, Stop> {
        self.add(self.arena.is_lost)?;
        self.find_stranded(duty)?;
        let Arena { logic, world, controller, is_lost, .. } = &mut self.arena;
        world.extend(controller.iter().cloned());
        let mut afters: Vec<Substitution> = world.iter().map(|it| it.next.clone().into()).collect();
        for (each, after) in world.iter_mut().zip(&mut afters) {
            let loses = after.truth(logic, *is_lost);
            each.is_allowed = logic.and_not(each.is_allowed, loses);
        }
        let mut traced = 1;
        while traced < self.regions.len() && !self.has_start() {
            self.trace_new(&mut traced, &mut afters)?;
            std::mem::take(&mut self.waits).into_iter().try_for_each(|wait| self.add(wait.0))?;
        }
        Ok(self.has_start())
    }

    /// Traces back from the regions after the first `traced`, by each of the world's moves.
    fn trace_new(&mut self, traced: &mut usize, afters: &mut [Substitution]) -> Result<(), Stop> {
        let targets = self.arena.logic.any(self.regions[*traced..].to_vec());
        *traced = self.regions.len();
        afters.iter_mut().enumerate().try_for_each(|(at, it)| self.trace_back(at, it, targets))
    }

    fn has_start(&mut self) -> bool {
        let Arena { logic, start, .. } = &mut self.arena;
        self.regions.iter().any(|&region| start.holds(logic, region))
    }

    fn add(&mut self, region: Id) -> Result<(), Stop> {
        let elsewhere = self.arena.logic.not(region);
        self.outside.assert(&self.arena.logic, elsewhere);
        self.regions.push(region);

        if self.regions.len() > MAX_REGIONS { Err(Stop::Endless) } else { Ok(()) }
    }

    /// Adds the positions from which one of the world's moves leads to the `targets`.
    fn trace_back(&mut self, at: usize, after: &mut Substitution, targets: Id) -> Result<(), Stop> {
        let arrives = after.truth(&mut self.arena.logic, targets);
        while !self.has_start() {
            let (logic, Move { deed, inputs, is_allowed, .. }) =
                (&mut self.arena.logic, &self.arena.world[at]);
            let (wins, is_wait) = (logic.all([*is_allowed, arrives]), matches!(deed, Deed::Wait));
            let waits = logic.any(self.waits.iter().filter(|_| is_wait).map(|wait| wait.0));
            let is_new = logic.and_not(wins, waits);
            let Some(mut point) = self.outside.find(logic, &[is_new])? else { break };
            let chosen = point.choose(logic, wins, inputs);
            let works = Substitution::from(chosen.clone()).truth(logic, wins);
            let (reasons, fails) = (point.reasons(logic, works), logic.not(works));
            let region =
                logic.all(self.outside.rule_out(logic, &[fails], &reasons)?.unwrap_or(reasons));
            match is_wait {
                true if self.waits.len() > MAX_REGIONS => return Err(Stop::Endless),
                true => self.waits.push((region, chosen[&inputs[0]].number().clone())),
                false => self.add(region)?,
            }
        }
        Ok(())
    }

    /// Adds the positions at which the duty arises and each of its options loses.
    fn find_stranded(&mut self, duty: usize) -> Result<(), Stop> {
        let Duty { arises, options, .. } = &self.arena.duties[duty];
        let (arises, options, logic) = (*arises, options.clone(), &mut self.arena.logic);
        for &at in &options {
            self.answers[at].avoid(logic, &self.regions);
        }
        if self.outside.find(logic, &[arises])?.is_none() {
            return Ok(());
        }
        // What it is told only grows, so it keeps all that it has learnt.
        let known = logic.any(self.regions.clone());
        let is_new = logic.not(known);
        let (search, mut barred) =
            (self.z3.oracle(logic, &[self.facts, is_new, arises]), FxHashSet::default());
        while !self.has_start() {
            for way in self.ways(&options).into_iter().filter(|&way| barred.insert(way)) {
                let fails = self.arena.logic.not(way);
                search.assert(&self.arena.logic, fails);
            }
            let Some(point) = search.find(&self.arena.logic, &[])? else { break };
            if let Some(region) = self.stranded_around(point, arises, &options)? {
                self.add(region)?;
                let elsewhere = self.arena.logic.not(region);
                search.assert(&self.arena.logic, elsewhere);
            }
        }
        Ok(())
    }

    /// For each tactic so far, that it is safe.
    fn ways(&mut self, options: &[usize]) -> Vec<Id> {
        let (logic, mut ways) = (&mut self.arena.logic, Vec::new());
        for &at in options {
            let Answers { tactics, is_safe, .. } = &mut self.answers[at];
            ways.extend(tactics.iter_mut().map(|tactic| tactic.truth(logic, *is_safe)));
        }
        ways
    }

    /// Learns tactics near the point until one serves there, or it is seen that none can.
    fn stranded_around(
        &mut self,
        mut point: Point,
        arises: Id,
        options: &[usize],
    ) -> Result<Option<Id>, Stop> {
        'learning: loop {
            let (ways, logic) = (self.ways(options), &mut self.arena.logic);
            let has_way = logic.any(ways);
            let is_stuck = logic.and_not(arises, has_way);
            if !point.holds(logic, is_stuck) {
                return Ok(None);
            }
            let (reasons, mut needed) = (point.reasons(logic, is_stuck), Vec::new());
            for &at in options {
                let answers = &mut self.answers[at];
                match answers.oracle.rule_out(logic, &needed, &reasons)? {
                    Ok(mut core) => {
                        answers.oracle.widen(logic, &needed, &mut core)?;
                        needed.extend(core);
                    }
                    Err(mut near) => {
                        let chosen =
                            near.choose(logic, answers.is_safe, &self.arena.controller[at].inputs);
                        answers.tactics.push(chosen.into());

                        continue 'learning;
                    }
                }
            }
            let is_spared = logic.not(arises);
            let rest =
                self.outside.rule_out(logic, &[&needed[..], &[is_spared]].concat(), &reasons)?;
            needed.extend(rest.unwrap_or(reasons));
            return Ok(Some(logic.all(needed)));
        }
    }

    /// The waits that no command in the meantime can escape or put off.
    fn unavoidable_waits(&mut self) -> Result<Vec<(Id, Sum)>, Stop> {
        let Arena { logic, world, controller, turns, .. } = &mut self.arena;
        let Some(wait) = world.iter().find(|it| matches!(it.deed, Deed::Wait)) else {
            return Ok(Vec::new());
        };
        let (moment, mut waits) = (Sum::from(wait.inputs[0]), self.waits.clone());
        let mut waiting = Substitution::from(wait.next.clone());
        let mut resting =
            Substitution::from(Binding::from_iter([(*turns, Value::Number(0.into()))]));
        let lost = logic.any(self.regions.clone());
        let mut at = 0;
        while let Some((region, until)) = waits.get(at).cloned() {
            let mut escapes = Vec::new();
            for command in controller.iter().filter(|it| matches!(it.deed, Deed::Send(_))) {
                let (mut sending, mut caught) =
                    (Substitution::from(command.next.clone()), Vec::new());
                let mut afterwards = |logic: &mut Logic, value: Value| {
                    [&mut resting, &mut sending, &mut waiting]
                        .into_iter()
                        .fold(value, |it, put| put.value(logic, &it))
                };
                caught.push(afterwards(logic, Value::Truth(lost)).truth());
                for (other, then) in &waits {
                    let then = afterwards(logic, Value::Number(then.clone()));
                    let both = [
                        afterwards(logic, Value::Truth(*other)).truth(),
                        logic.at_most(then.number(), &until),
                    ];
                    caught.push(logic.all(both));
                }
                let (is_allowed, is_caught) =
                    (waiting.truth(logic, command.is_allowed), logic.any(caught));
                escapes.push(logic.and_not(is_allowed, is_caught));
            }
            let wanted =
                [region, wait.is_allowed, logic.at_most(&moment, &until), logic.any(escapes)];
            match self.outside.find(logic, &wanted)? {
                Some(_) => (_, at) = (waits.remove(at), 0),
                None => at += 1,
            }
        }
        Ok(waits)
    }

    pub fn oracle(&self, deadline: Instant) -> Oracle {
        self.z3.deadline.set(deadline);
        self.z3.oracle(&self.arena.logic, &[self.facts])
    }
}

impl Answers {
    fn avoid(&mut self, logic: &mut Logic, regions: &[Id]) {
        let new = logic.any(regions[self.regions..].to_vec());
        let arrives = self.after.truth(logic, new);
        let avoids = logic.not(arrives);
        let is_outside = logic.not(new);
        [avoids, is_outside].into_iter().for_each(|fact| self.oracle.assert(logic, fact));
        (self.is_safe, self.regions) = (logic.all([self.is_safe, avoids]), regions.len());
    }
}
