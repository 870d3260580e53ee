//! Every start and every step.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use wai::VarId;
use wai::model::{Failure, Finite, Ltl, Move};

fn finite(source: &str) -> Finite {
    Finite::compile(wai::compile(source).unwrap()).unwrap()
}

/// The moves from a state, or the starts.
fn moves<T>(finite: &Finite, from: Option<&[i64]>, read: impl Fn(&Move<'_>) -> T) -> Vec<T> {
    let (mut stepper, mut all) = (finite.stepper().unwrap(), Vec::new());
    let visit = |it: &Move<'_>| {
        all.push(read(it));
        ControlFlow::Continue(())
    };
    match from {
        Some(state) => stepper.successors(state, visit).unwrap(),
        None => stepper.initial(visit).unwrap(),
    }
    all
}

fn reachable(finite: &Finite) -> BTreeSet<Vec<i64>> {
    let (mut pending, mut seen) = (moves(finite, None, |it| it.state.to_vec()), BTreeSet::new());
    while let Some(state) = pending.pop() {
        let (mut packed, mut unpacked) = (vec![0; finite.words()], vec![0; state.len()]);
        finite.pack(&state, &mut packed);
        finite.unpack(&packed, &mut unpacked);
        assert_eq!(unpacked, state);
        if seen.insert(state.clone()) {
            pending.extend(moves(finite, Some(&state), |it| it.state.to_vec()));
        }
    }
    seen
}

const RING: &str = "
    const CELLS = 5
    event step every 1 s
    type Ant { at: int in 0..CELLS - 1, is_laden: bool }
    var ants: [Ant; 3] = [{ at: choose(0..CELLS - 1), is_laden: false } for i in 0..2]
    fn is_free(cell) = all(ant.at != cell for ant in ants)
    assume apart: start -> all(count(a.at == b.at for b in ants) == 1 for a in ants)
    let mover = choose_fairly(i for i, ant in ants if is_free((ant.at + 1) % CELLS))
    let finds = if ants[mover].at == 0 then bernoulli(0.5) else false
    let stride = if finds then 1 else choose(1..2)
    assume lands on step: is_free((ants[mover].at + stride) % CELLS)
    let keeps = ants[mover].is_laden and ants[mover].at != 3
    rule walk: set ants[mover] = { at: (ants[mover].at + stride) % CELLS, is_laden: finds or keeps }
    hard rule lonely: count(ant.is_laden for ant in ants) < 2
    prove fed: all(always eventually ant.is_laden for ant in ants)
    prove soon: start -> next (ants[0].at == 0 until ants[0].is_laden)
    prove drawn: always finds";

/// The same model, written out. Each move is a state, the mover, who could move, and a failure.
fn ring_moves(state: &[i64]) -> Vec<(Vec<i64>, f64, u64, bool)> {
    let is_free = |cell: i64| state.iter().step_by(2).all(|&at| at != cell % 5);
    let movers: Vec<_> = (0..3).filter(|ant| is_free(state[2 * ant] + 1)).collect();
    let (enabled, mut all) = (movers.iter().map(|ant| 1 << ant).sum(), Vec::new());
    for ant in movers {
        let at = state[2 * ant];
        for (finds, stride) in [(0, 1), (0, 2), (1, 1)] {
            if (finds == 0 || at == 0) && is_free(at + stride) {
                let mut next = state.to_vec();
                let keeps = state[2 * ant + 1] & i64::from(at != 3);
                (next[2 * ant], next[2 * ant + 1]) = ((at + stride) % 5, finds | keeps);
                let fails = next[1] + next[3] + next[5] >= 2;
                all.push((next, ant as f64, enabled, fails));
            }
        }
    }
    all
}

#[test]
fn the_successors_of_every_state_are_those_of_a_model_written_in_rust() {
    let finite = finite(RING);
    assert_eq!((finite.slots().len(), finite.words()), (6, 1));
    assert_eq!(moves(&finite, None, |_| ()).len(), 5 * 4 * 3);
    let (states, mover) = (reachable(&finite), 3);
    assert_eq!(finite.model().draws()[mover].name, "mover");
    assert!(states.len() > 120 && states.iter().any(|it| ring_moves(it).iter().any(|it| it.3)));
    let mut stepper = finite.stepper().unwrap();
    for state in states {
        let read = |it: &Move<'_>| {
            (it.state.to_vec(), it.drawn[mover], it.enabled[mover], it.failure.is_some())
        };
        assert_eq!(moves(&finite, Some(&state), read), ring_moves(&state));
        let truths = state[1] | state[3] << 1 | state[5] << 2 | i64::from(state[0] == 0) << 3;
        assert_eq!((stepper.atoms(&state), stepper.unknown_atoms()), (truths as u64, 0));
    }
}

#[test]
fn claims_are_formulas_over_states() {
    use Ltl::*;
    let finite = finite(RING);
    let fed = And((0..3).map(|ant| Always(Eventually(Atom(ant).into()).into())).collect());
    let soon = Or(vec![Not(Start.into()), Next(Until(Atom(3).into(), Atom(0).into()).into())]);
    assert_eq!(finite.claims()[..2], [Ok(fed), Ok(soon)]);
    assert!(finite.claims()[2].as_ref().unwrap_err().contains("`step` or its draws"));
}

#[test]
fn what_the_gate_remembers_is_part_of_the_state() {
    let finite = finite(
        "event step every 1 s
         action go { v: int in 0..2 } fallback zero
         var x: int in 0..6 = 0
         let wish = choose(0..2)
         rule world on step: { set x = min(x + (go.v ?? 0), 6), emit go { v: wish } }
         hard rule gently: go.v <= (previous(go.v) ?? 0) + 1
         hard rule wall: x + go.v <= 4",
    );
    let states = reachable(&finite);
    assert_eq!(states.iter().map(|state| state[0]).collect::<BTreeSet<_>>(), (0..=4).collect());
    // From rest, only a wish of 2 is too sudden.
    let first = moves(&finite, None, |it| it.state.to_vec());
    assert_eq!(moves(&finite, Some(&first[0]), |it| it.is_blocked), [false, false, true]);
}

#[test]
fn a_var_that_leaves_its_domain_fails_whatever_is_assumed_of_it() {
    let finite = finite(
        "event step every 1 s
         var x: int in 0..3 = 3
         let d = choose([-1, 0, 1])
         rule r: set x = x + d
         assume odd: x % 2 == 1",
    );
    let lost = Some(Failure::VarUnknown(VarId(0)));
    assert_eq!(moves(&finite, Some(&[3]), |it| it.failure), [None, lost]);
}

#[test]
fn a_model_without_a_list_of_states_is_refused_with_the_reason() {
    for (item, reason) in [
        ("let n = normal(0, 1)", "`n` is drawn from infinitely many values"),
        ("rule r every 1.5 s: set x = 1", "`r` has a time of 1.5 s, which is no multiple"),
        ("rule r on step: if now > 3 s then set x = 1", "`r` reads the time"),
        ("hard rule c on step: once[:3] x == 0", "`c` reads the time or has a bound"),
        ("hard property p on step: eventually x == 1", "`p` looks ahead"),
        ("var y: int = unknown", "`y` starts unknown"),
        ("event e { v: int } stale 300 ms", "`e` has a time of 0.3 s"),
    ] {
        let source = format!("event step every 1 s\nvar x: int = 0\n{item}");
        let error = Finite::compile(wai::compile(&source).unwrap()).unwrap_err().to_string();
        assert!(error.starts_with(reason), "{error}");
    }
}
