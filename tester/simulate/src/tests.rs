//! The estimator and its intervals, on chains whose exact answers are known.

use super::*;

pub(crate) fn experiment(steps: u64, runs: u64, ever: &[&str], expect: &[&str]) -> Experiment {
    let [ever, expect] = [ever, expect].map(|all| all.iter().map(|it| it.to_string()).collect());
    let (horizon, course) = (Horizon::Steps(steps), Course::EndOnly);
    let (overrides, sweeps) = Default::default();
    Experiment {
        ever,
        expect,
        overrides,
        sweeps,
        horizon,
        course,
        runs,
        precision: None,
        confidence: 0.95,
        seed: 0,
        threads: 0,
        exact_within: None,
    }
}

fn files(source: &str) -> [SourceFile; 1] {
    [SourceFile { path: "model.wai".into(), text: source.into() }]
}

pub(crate) fn try_all(source: &str, experiment: &Experiment) -> Result<Vec<Outcome>, Error> {
    let (mut outcomes, watch) =
        (Vec::new(), Watch { stop: &AtomicBool::new(false), progress: &|_| {} });
    simulate(&files(source), experiment, &watch, |outcome| outcomes.push(outcome))
        .map(|()| outcomes)
}

/// With intervals so sure that a test may rely on each.
fn surely(source: &str, experiment: Experiment) -> Outcome {
    try_all(source, &Experiment { confidence: 0.9999, ..experiment }).unwrap().remove(0)
}

pub(crate) fn covers(estimate: &Estimate, exact: f64) -> bool {
    estimate.interval.is_some_and(|[low, high]| low <= exact && exact <= high)
}

#[track_caller]
pub(crate) fn assert_ends(outcome: &Outcome, exact: &[f64]) {
    assert_eq!(outcome.series.len(), exact.len());
    for (series, &exact) in outcome.series.iter().zip(exact) {
        assert!(covers(series.end(), exact), "{exact} for {series:?}");
    }
}

/// A gambler with 3 of 6 coins wins each bet with 0.4.
const RUIN: &str = "
    event step every 1 s
    var coins: int in 0..6 = 3
    let wins = bernoulli(0.4)
    rule bet: if coins in 1..5 then set coins = coins + (if wins then 1 else -1)
    hard rule solvent: coins > 0";

/// The chance of each number of coins, for each step from 0.
fn ruin() -> impl Iterator<Item = [f64; 7]> {
    std::iter::successors(Some([0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]), |now| {
        let mut next = [now[0], 0.0, 0.0, 0.0, 0.0, 0.0, now[6]];
        for coins in 1..6 {
            next[coins + 1] += 0.4 * now[coins];
            next[coins - 1] += 0.6 * now[coins];
        }
        Some(next)
    })
}

/// For the check, `ever coins == 6`, `coins == 3`, `coins` and `2 * coins`.
fn ruin_answers(law: [f64; 7]) -> [f64; 5] {
    let mean = (0..).zip(law).map(|(coins, chance)| f64::from(coins) * chance).sum();
    [law[0], law[6], law[3], mean, 2.0 * mean]
}

fn ruin_plan(runs: u64) -> Experiment {
    experiment(10, runs, &["coins == 6"], &["coins == 3", "coins", "2 * coins"])
}

#[test]
fn a_ruin_is_estimated_at_every_time() {
    let outcome =
        surely(RUIN, Experiment { course: Course::Every(2_000_000_000), ..ruin_plan(20_000) });
    for (point, law) in ruin().step_by(2).take(6).enumerate().skip(1) {
        for (series, exact) in outcome.series.iter().zip(ruin_answers(law)) {
            assert!(covers(&series.course[point], exact), "{exact} at {point} of {series:?}");
        }
    }
    let methods = Vec::from_iter(outcome.series.iter().map(|it| it.end().method.name()));
    assert_eq!(methods, ["exact", "exact", "exact", "bounded", "normal"]);
    assert_eq!(Some(outcome.failed), outcome.series[0].end().hits);
}

/// How many of 300 simulations miss each answer.
fn misses(source: &str, experiment: &Experiment, exact: &[f64]) -> Vec<usize> {
    let (study, stop) =
        (Study::new(&files(source), experiment, &[]).unwrap(), AtomicBool::new(false));
    let model = sample::compile(&study).unwrap();
    let outcomes = Vec::from_iter((0..300).map(|seed| {
        let (experiment, watch) =
            (Experiment { seed, ..experiment.clone() }, Watch { stop: &stop, progress: &|_| {} });
        sample::sample(&study, &model, &experiment, Vec::new(), &watch).unwrap()
    }));
    let is_miss = |it: &Estimate, exact| it.interval.is_some() && !covers(it, exact);
    let count = |(at, &exact): (usize, &f64)| {
        outcomes.iter().filter(|it| is_miss(it.series[at].end(), exact)).count()
    };
    exact.iter().enumerate().map(count).collect()
}

/// Of 300 at 80 %, 60 miss on average, give or take 7.
#[test]
fn intervals_miss_as_rarely_as_they_say() {
    let exact = ruin_answers(ruin().nth(10).unwrap());
    let misses = misses(RUIN, &Experiment { confidence: 0.8, ..ruin_plan(100) }, &exact);
    assert!(misses.iter().all(|&count| count <= 80), "{misses:?}");
    assert!(misses[0] >= 25 && misses[4] >= 40, "too wide: {misses:?}");
}

const ACCIDENT: &str = "
    const P = 0.002
    event step every 1 s
    var damage: f64 in 0..1000 = 0
    let crashes = bernoulli(P)
    rule crash: if crashes then set damage = 1000";

/// Most of these simulations see no accident at all. At 95 %, 15 may miss, give or take 4.
#[test]
fn a_rare_event_gets_a_sound_interval_or_none() {
    let experiment = experiment(1, 200, &["crashes"], &["damage", "damage + 1"]);
    let misses = misses(ACCIDENT, &experiment, &[0.002, 2.0, 3.0]);
    assert!(misses.iter().all(|&count| count <= 15), "{misses:?}");
}

#[test]
fn stopping_at_a_precision_keeps_the_confidence() {
    let overrides = vec![("P".into(), "0.3".into())];
    let precision = Some(Precision::Relative(0.18));
    let experiment = Experiment {
        overrides,
        precision,
        confidence: 0.8,
        ..experiment(1, 2000, &["crashes"], &[])
    };
    assert!(misses(ACCIDENT, &experiment, &[0.3])[0] <= 60);
    let outcome = try_all(ACCIDENT, &experiment).unwrap().remove(0);
    let end = outcome.series[0].end();
    assert!(outcome.ending == Ending::Complete && outcome.runs < 2000);
    assert!(end.interval.is_some_and(|[low, high]| high - low <= 0.36 * end.value));
    let experiment = Experiment { precision: Some(Precision::Absolute(1e-4)), ..experiment };
    assert_eq!(try_all(ACCIDENT, &experiment).unwrap()[0].ending, Ending::Imprecise);
}

#[test]
fn threads_do_not_change_the_result_and_seeds_do() {
    let experiment = Experiment { course: Course::Fine, ..ruin_plan(3001) };
    let on = |threads| try_all(RUIN, &Experiment { threads, ..experiment.clone() }).unwrap();
    assert_eq!(on(1), on(5));
    assert_ne!(on(1), try_all(RUIN, &Experiment { seed: 1, ..experiment.clone() }).unwrap());
}

#[test]
fn continuous_draws_far_from_zero_keep_their_digits() {
    let source = "
        event step every 100 ms
        var x: f64<km> = uniform(1e9 km, 1000000000.002 km)
        let push = normal(1 m, 2 m)
        rule walk: set x = x + push";
    let outcome = surely(source, experiment(4, 5000, &[], &["x", "push > 3 m"]));
    assert_ends(&outcome, &[1e9 + 0.005, 0.158655]);
    let deviation = outcome.series[0].end().deviation.unwrap();
    assert!((deviation / (0.001 * (16.0f64 + 1.0 / 3.0).sqrt()) - 1.0).abs() < 0.05, "{deviation}");
}

#[test]
fn unknown_runs_are_counted_and_widen_a_probability() {
    let source = "
        event step every 1 s
        var n: int in 0..2 = 0
        let die = categorical([1, 1, 1, 1])
        rule roll: set n = die
        hard rule small: n < 2";
    let outcome = surely(source, experiment(1, 4000, &["n == 2"], &["n == 2", "n + 0"]));
    for series in &outcome.series {
        assert!(
            series.end().unknown == outcome.lost_vars && outcome.lost_vars.abs_diff(1000) < 120
        );
    }
    assert_ends(&outcome, &[0.25, 0.25, 0.25, 1.0]);
    assert_ends(&outcome, &[0.5, 0.5, 0.5, 1.0]);
}

#[test]
fn a_step_that_is_ruled_out_is_drawn_again_and_a_dead_end_is_unknown() {
    let source = "
        event step every 1 s
        var n: int in 0..9 = choose(0..3)
        let more = choose(1..4)
        assume first: start -> n != 1
        assume even on step: more % 2 == 0 and n != 3
        rule add: set n = n + more
        soft rule seen on step: more != 3";
    let outcome = surely(source, experiment(1, 150, &["n == 3"], &["n + 0"]));
    assert_eq!(outcome.series[0].end().hits, Some(0));
    assert_eq!(outcome.series[1].end().hits, Some(outcome.stuck));
    assert_eq!(outcome.series[2].end().unknown, outcome.stuck);
    assert_ends(&outcome, &[0.0, 1.0 / 3.0, 4.0]);
    assert!(outcome.redrawn > 0 && outcome.has_choices);
}

#[test]
fn gating_checks_and_deadlines_are_counted() {
    let source = "
        event step every 1 s
        action go { v: f64 }
        let wish = uniform(0, 1)
        let answers = bernoulli(0.5)
        rule pilot: emit go { v: wish }
        hard rule slow: go.v < 0.9
        soft property prompt on step: now == 1 s -> eventually[:2 s] answers
        soft property patient on step: eventually[:9 s] answers";
    let outcome = surely(source, experiment(3, 4000, &[], &[]));
    assert_ends(&outcome, &[1.0 - 0.729, 0.125, 0.0]);
    assert!(outcome.failed == 0 && outcome.series[2].pending.abs_diff(2000) < 150);
}

#[test]
fn bad_questions_and_laws_are_named() {
    for (ever, expect, words) in [
        (&["coins"][..], &[][..], "`--ever coins`: write a condition"),
        (&[], &["coins", "coin + 1"], "`--expect coin + 1`: "),
        (&[], &["coins +"], "`--expect coins +`: "),
        (&[], &["1) const X = (2"], "`--expect 1) const X = (2`: "),
        (&[], &[""], "`--expect `: "),
        (&["once coins == 1"], &[], "write a check"),
    ] {
        let error = try_all(RUIN, &experiment(1, 1, ever, expect)).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let source = "event step every 1 s  var p: f64 = 0  let b = bernoulli(p)  rule up: if b or not b then set p = p + 0.75";
    let error = try_all(source, &experiment(5, 9, &[], &[])).unwrap_err().to_string();
    assert!(error.starts_with("in run 0, at 3.0 s: `b` cannot be drawn"), "{error}");
}

/// What a robot has gained after some steps, from the chance of each state and age.
fn foraging_gain(finds: f64, steps: u32) -> f64 {
    let (mut states, mut gain) = ([[0.0; 50]; 5], 0.0);
    states[0][0] = 1.0;
    for _ in 0..steps {
        let [searching, grabbing, _, homing, resting] = states.map(|ages| ages.iter().sum::<f64>());
        let stays = [1.0 - finds, 0.1, 1.0, 1.0, 1.0];
        let leaves: [f64; 5] = std::array::from_fn(|state| states[state][49] * stays[state]);
        gain += 250.0 * leaves[2] - 50.0 * (searching + grabbing) - 4.0 * homing - 2.0 * resting;
        let enters = [
            leaves[4] + 0.1 * grabbing,
            finds * searching,
            0.8 * grabbing,
            leaves[0] + leaves[1],
            leaves[2] + leaves[3],
        ];
        states = std::array::from_fn(|state| {
            std::array::from_fn(|age| {
                if age == 0 { enters[state] } else { states[state][age - 1] * stays[state] }
            })
        });
    }
    gain
}

#[test]
fn the_foraging_swarm_gains_what_one_robot_does() {
    let sweeps = ["FINDS=0.02,0.9", "ROBOTS=100000"].map(|it| it.parse().unwrap()).into();
    let experiment = Experiment {
        sweeps,
        confidence: 0.9999,
        ..experiment(260, 60, &[], &["gain", "counted == ROBOTS"])
    };
    let outcomes =
        try_all(include_str!("../../../examples/swarm/foraging.wai"), &experiment).unwrap();
    for (outcome, finds) in outcomes.iter().zip([0.02, 0.9]) {
        let [.., gain, counted] = &outcome.series[..] else { panic!() };
        assert!(covers(gain.end(), foraging_gain(finds, 260)), "{gain:?}");
        assert_eq!(counted.end().value, 1.0);
    }
    assert_eq!(crossings(&outcomes)[0].between, [0.02, 0.9]);
    assert!(foraging_gain(0.64, 100_000) < 0.0 && foraging_gain(0.645, 100_000) > 0.0);
}
