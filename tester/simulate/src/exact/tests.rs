//! Exact results against closed forms, and against sampling. `tests/storm` holds them to Storm.

use crate::tests::{assert_ends, covers, experiment, try_all};
use crate::{Course, Ending, Error, Experiment, Horizon, Method, Outcome, Precision};

const FOREVER: u64 = u64::MAX;

fn plan(steps: u64, ever: &[&str], expect: &[&str]) -> Experiment {
    let horizon = if steps == FOREVER { Horizon::Forever } else { Horizon::Steps(steps) };
    Experiment { horizon, exact_within: Some(1 << 28), ..experiment(0, 1, ever, expect) }
}

fn attempt(source: &str, plan: &Experiment) -> Result<Outcome, Error> {
    Ok(try_all(&format!("event step every 1 s\n{source}"), plan)?.remove(0))
}

/// Each result at the end holds its true value, closely.
#[track_caller]
fn assert_exact(source: &str, plan: Experiment, truths: &[f64]) -> Outcome {
    let outcome = attempt(source, &plan).unwrap();
    assert_ends(&outcome, truths);
    assert_eq!(outcome.ending, Ending::Complete);
    for (series, truth) in outcome.series.iter().zip(truths) {
        assert!((series.end().value - truth).abs() <= 2e-6 * truth.abs(), "{truth}: {series:?}");
    }
    outcome
}

fn ruin(coins: u32, goal: u32, wins: f64) -> String {
    format!(
        "var coins: int in 0..{goal} = {coins}
         let wins = bernoulli({wins:?})
         rule bet: if coins in 1..{goal} - 1 then set coins = coins + (if wins then 1 else -1)"
    )
}

#[test]
fn a_short_game_has_the_chances_that_one_counts_by_hand() {
    let source = ruin(2, 4, 0.25) + "\nhard rule solvent: coins > 0";
    let plan = plan(4, &["coins == 3", "wins"], &["coins", "coins == 2", "wins"]);
    let [down, back, up] = [0.5625, 0.375, 0.0625];
    let mean = 4.0 * up * (1.0 + back) + 2.0 * back * back;
    let truths =
        [down * (1.0 + back), 0.25 + 0.1875 * 0.25, 1.0 - down * down, mean, back * back, 0.25];
    let listed = assert_exact(&source, plan, &truths).listed.unwrap();
    assert_eq!((listed.failed, listed.stuck), (truths[0], 0.0));
}

#[test]
fn a_game_with_no_end_is_solved_however_slow_or_unlikely() {
    assert_exact(&ruin(700, 2000, 0.5), plan(FOREVER, &["coins == 0"], &["coins"]), &[0.65, 700.0]);
    let wins = 2.0 / (3f64.powi(200) - 1.0);
    assert_exact(&ruin(1, 200, 0.25), plan(FOREVER, &["coins == 200"], &[]), &[wins]);
}

#[test]
fn choices_are_solved_however_slowly_a_run_leaves_them() {
    let cycle = "var s: int in 0..3 = 0
        let dares = choose([false, true])
        let leaves = bernoulli(1e-8)
        let wins = bernoulli(if not dares then 0.5 else if s == 0 then 0.75 else 0.25)
        rule go: if s < 2 then set s = if not leaves then 1 - s else if wins then 2 else 3";
    let mixed = |first: f64, second: f64| (first + (1.0 - 1e-8) * second) / (2.0 - 1e-8);
    assert_exact(cycle, plan(FOREVER, &["s == 2"], &[]), &[mixed(0.5, 0.25), mixed(0.75, 0.5)]);
    // A timid gambler is slow, and either way the game is fair.
    let timid = ruin(100, 400, 0.5).replace(
        "rule bet: if",
        "let bets = choose([0.5, 1.0])\nlet plays = bernoulli(bets)\nrule bet: if plays and",
    );
    assert_exact(&timid, plan(FOREVER, &["coins == 0"], &[]), &[0.75, 0.75]);
}

/// After Haddad and Monmege. Its iterates barely move, long before they are near one half.
#[test]
fn a_chain_that_fools_a_test_for_convergence_does_not() {
    let source = "var x: int in -60..60 = 0
        let goes_on = bernoulli(0.5)
        rule walk: if abs(x) < 60 then set x =
          if x == 0 then (if goes_on then 1 else -1) else if not goes_on then 0 else if x > 0 then x + 1 else x - 1";
    assert_exact(source, plan(FOREVER, &["x == 60"], &[]), &[0.5]);
}

#[test]
fn the_long_run_is_an_average_over_time() {
    let cycle = "var x: int in 0..999 = 0\nrule turn on step: set x = (x + 1) % 1000";
    assert_exact(cycle, plan(FOREVER, &[], &["x", "x == 7", "3 - x"]), &[499.5, 0.001, -496.5]);
    let machine = "var is_up: bool = true
        let flips = bernoulli(if is_up then 1e-15 else 0.5)
        rule wear: if flips then set is_up = not is_up";
    assert_exact(
        machine,
        plan(FOREVER, &["not is_up"], &["not is_up"]),
        &[1.0, 1e-15 / (0.5 + 1e-15)],
    );
}

#[test]
fn a_choice_sees_only_the_draws_that_it_reads() {
    let game = |guess: &str| {
        format!(
            "var has_won: bool = false
             let coin = categorical([1, 1])
             let guess = {guess}
             rule play: set has_won = guess == coin"
        )
    };
    for horizon in [1, 5, FOREVER] {
        let ask = || plan(horizon, &[], &["has_won"]);
        assert_exact(&game("choose(i for i in 0..1 if has_won or i < 2)"), ask(), &[0.5, 0.5]);
        assert_exact(&game("choose(i for i in 0..2 if i < 2 or coin == 0)"), ask(), &[0.0, 1.0]);
    }
}

#[test]
fn a_run_without_end_is_fair_to_fair_choices_only() {
    let source = "var done: bool = false
        let turn = CHOOSE(0..1)
        let works = bernoulli(0.1)
        rule work: if turn == 1 and works then set done = true";
    let ask = |steps| plan(steps, &["done"], &["done"]);
    assert_exact(&source.replace("CHOOSE", "choose"), ask(FOREVER), &[0.0, 1.0, 0.0, 1.0]);
    assert_exact(&source.replace("CHOOSE", "choose_fairly"), ask(FOREVER), &[1.0; 4]);
    assert_exact(&source.replace("CHOOSE", "choose_fairly"), ask(2), &[0.0, 0.19, 0.0, 0.19]);
}

/// Counts, assumptions, a gated action, a dead end and values that may be unknown.
const BUSY: &str = "
    action go { speed: int in 0..9 } stale never fallback zero
    var waiting: int in 0..6 = binomial(6, 0.5)
    var energy: int = 0
    let leave = binomial(waiting, 0.3)
    let come = categorical([4, 2, 1])
    assume room on step: waiting - leave + come <= 6
    assume alive on step: energy > -3
    rule queue: { set waiting = waiting - leave + come
                  set energy = energy + leave - 1 }
    rule pilot on step: emit go { speed: come }
    hard rule slow: go.speed < 2 or waiting < 2
    soft rule busy: waiting > 0";

/// A sensor that goes stale, an action that is revoked, and a duration.
const TIMED: &str = "
    event ping { near: bool } stale 2 s
    action go { speed: int in 0..1 } stale 3 s fallback zero
    var heat: int in 0..3 = 0
    let pings = bernoulli(0.4)
    let near = bernoulli(0.3)
    let asks = bernoulli(0.5)
    let warms = bernoulli(0.6)
    rule sense: if pings then emit ping { near: near }
    rule pilot: if asks then emit go { speed: 1 }
    rule warm: set heat = clamp(heat + (if warms then 1 else -1), 0, 3)
    hard rule stop: if ping.near then go.speed == 0
    soft rule cools: not held(heat == 3, 2 s)";

#[test]
fn sampling_agrees_at_every_time() {
    let busy = BUSY.replace("assume alive on step: energy > -3", "");
    let expect = ["energy", "waiting", "leave", "go.speed == 1"];
    assert_like_sampling(&busy, plan(6, &["leave > 2", "go.speed == 2"], &expect));
    let expect = ["heat", "go.speed == 1", "ping.near", "age(ping) < 2 s"];
    assert_like_sampling(TIMED, plan(7, &["go.speed == 0", "heat == 3"], &expect));
}

fn assert_like_sampling(source: &str, ask: Experiment) {
    let ask = Experiment { course: Course::Every(1_000_000_000), ..ask };
    let exact = attempt(source, &ask).unwrap();
    let sample = Experiment { exact_within: None, runs: 6000, confidence: 0.9999, ..ask };
    let sampled = attempt(source, &sample).unwrap();
    assert_eq!(exact.series.len(), 8);
    for (exact, sampled) in exact.series.iter().zip(&sampled.series) {
        assert_eq!(exact.measure, sampled.measure);
        for (exact, sampled) in exact.course.iter().zip(&sampled.course) {
            let is_same =
                exact.value == sampled.value || exact.value.is_nan() && sampled.value.is_nan();
            assert!(is_same || covers(sampled, exact.value), "{exact:?} {sampled:?}");
            assert_eq!(exact.doubt > Some(0.0), sampled.unknown > 0, "{exact:?} {sampled:?}");
        }
    }
}

#[test]
fn threads_change_no_digit() {
    let on =
        |threads| attempt(BUSY, &Experiment { threads, ..plan(12, &[], &["energy"]) }).unwrap();
    assert_eq!(on(1), on(3));
    assert!(on(1).listed.unwrap().stuck > 0.0);
}

#[test]
fn what_follows_a_dead_end_or_a_lost_var_is_unknown() {
    let walk = "var x: int in 0..1 = 0\nlet up = bernoulli(0.5)\nrule go: if up then set x = x + 1";
    let lost = attempt(walk, &plan(2, &["x == 1", "x == 5"], &["x"])).unwrap();
    let ends = Vec::from_iter(lost.series.iter().map(|it| (it.end().value, it.end().doubt)));
    assert_eq!(ends, [(0.75, Some(0.0)), (0.0, Some(0.25)), (2.0 / 3.0, Some(0.25))]);
    assert!(covers(lost.series[1].end(), 0.25) && lost.has_failed());
    let stuck = attempt(&format!("{walk}\nassume low on step: x == 0"), &plan(2, &[], &["x == 0"]))
        .unwrap();
    assert_eq!((stuck.series[0].end().value, stuck.listed.unwrap().stuck), (0.25, 0.5));
    assert!(stuck.is_undecided() && !stuck.has_failed());
}

#[test]
fn what_has_no_plain_answer_says_so() {
    let source = ruin(1, 2, 0.5)
        + "\nevent other { x: int } stale never\nsoft rule unheard: other.x > 0\nsoft rule fine: coins < 9";
    let outcome = attempt(&source, &plan(3, &[], &["1e308 * float(coins)"])).unwrap();
    assert_eq!(Vec::from_iter(outcome.series.iter().map(|it| it.never_checked)), [1, 0, 0]);
    assert_eq!(outcome.series[2].end().method, Method::Infinite);
    let finest = Experiment {
        precision: Some(Precision::Absolute(1e-18)),
        ..plan(FOREVER, &["coins == 0"], &[])
    };
    let outcome = attempt(&ruin(3, 10, 0.5), &finest).unwrap();
    assert!(outcome.ending == Ending::Imprecise && covers(outcome.series[0].end(), 0.7));
}

#[test]
fn a_model_that_cannot_be_listed_is_refused_with_the_cause() {
    let small = Experiment { exact_within: Some(1 << 20), ..plan(FOREVER, &[], &[]) };
    let tangled = "var x: int in 0..9 = 0
        let a = bernoulli(0.5)
        let b = choose(i for i in 0..2 if i < 2 or a)
        let c = bernoulli(0.5)
        assume odd on step: b == 0 or c
        rule go: set x = b";
    for (source, cause) in [
        ("var n: int = 0\nrule count on step: set n = n + 1", "`n` has no small domain"),
        ("var n: int = 0\nlet k = binomial(1000000000000, 0.5)\nrule go: set n = k", "--memory"),
        ("var x: f64 = 0.0\nlet k = normal(0.0, 1.0)\nrule go: set x = k", "infinitely many"),
        (tangled, "no one chance"),
    ] {
        let error = attempt(source, &small).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("to sample it"), "{error}");
    }
    let error = attempt(&ruin(1, 2, 0.5), &plan(3, &["now > 2 s"], &[])).unwrap_err().to_string();
    assert!(error.contains("`now > 2 s` reads the time"), "{error}");
}
