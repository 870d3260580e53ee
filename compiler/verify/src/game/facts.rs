//! Simple facts that hold in every position of a play, so that the search can ignore the rest.

use super::Stop;
use super::arena::{Arena, Deed};
use super::logic::{Id, Sort, Substitution, Sum, Value};
use super::oracle::Z3;

/// Each pair of obligations is a guess.
const MAX_FLAGS: usize = 64;

/// Guesses what stays as it began, within some domain or equal, and which obligations are never
/// open together. Gives the guesses that no move can break while all of them hold.
pub(super) fn facts(arena: &mut Arena, z3: &Z3) -> Result<Id, Stop> {
    let mut guesses = guesses(arena);
    let Arena { logic, world, controller, given, .. } = arena;
    let moves = world.iter().chain(controller.iter());
    let mut moves: Vec<_> =
        moves.map(|it| (it.is_allowed, Substitution::from(it.next.clone()))).collect();
    let (oracle, mut unbroken) = (z3.oracle(logic, &[*given]), 0);
    for at in (0..moves.len()).cycle() {
        let (is_allowed, after) = &mut moves[at];
        let before = logic.all(guesses.clone());
        let still = after.truth(logic, before);
        let breaks = logic.and_not(before, still);
        if let Some(mut point) = oracle.find(logic, &[*is_allowed, breaks])? {
            guesses.retain(|&guess| {
                let still = after.truth(logic, guess);
                point.holds(logic, still)
            });
            unbroken = 0;
        } else {
            unbroken += 1;
        }
        if unbroken == moves.len() {
            break;
        }
    }
    Ok(logic.all(guesses.into_iter().chain([*given])))
}

fn guesses(arena: &mut Arena) -> Vec<Id> {
    let Arena { logic, start, cells, flags, world, controller, now, turns, .. } = arena;
    let mut guesses = vec![logic.at_most_zero(&(*turns).into())];
    let open: Vec<_> = flags.iter().map(|own| logic.any(own.clone())).collect();
    for group in flags.iter().chain([&open]).filter(|it| it.len() <= MAX_FLAGS) {
        for (at, &flag) in group.iter().enumerate() {
            for &other in &group[..at] {
                let both = logic.all([flag, other]);
                guesses.push(logic.not(both));
            }
        }
    }
    let any_is_open = logic.any(open);
    for &cell in cells.iter() {
        let (value, first) = (logic.value_of(cell), start.constant(logic, cell));
        let is_untouched = logic.same(&value, &first);
        guesses.push(is_untouched);

        let is_early = logic.all([any_is_open, is_untouched]);
        guesses.push(logic.not(is_early));
        // The two lanes of a past operator lie side by side.
        let others = cells.iter().filter(|&&it| it < cell && start.constant(logic, it) == first);
        let twins: Vec<_> = others.filter(|&&it| logic.sort(it) == logic.sort(cell)).collect();
        for &twin in twins.into_iter().rev().take(4) {
            guesses.push(logic.same(&value, &logic.value_of(twin)));
        }
        let Value::Number(own) = &value else { continue };
        let mut ends = vec![Sum::from(0)];
        for each in world.iter().chain(controller.iter()) {
            if let (Deed::Send(fields), Some(next)) = (&each.deed, each.next.get(&cell))
                && *next != value
            {
                ends.extend(fields.ends.iter().cloned());
            }
        }
        ends.extend((logic.sort(cell) == Sort::Int).then(|| now.plus(now)));
        for end in ends {
            for is_within in [logic.at_most(own, &end), logic.at_most(&end, own)] {
                guesses.push(logic.any([is_untouched, is_within]));
            }
        }
    }
    guesses.sort_unstable();
    guesses.dedup();
    guesses
}
